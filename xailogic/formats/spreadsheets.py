"""CSV whose text stays text when a spreadsheet opens it."""

import csv
import io
from collections.abc import Iterable
from typing import Any

from xailogic.features.extents import plain

MARK = "\N{BYTE ORDER MARK}"
"""Without it, Excel reads UTF-8 in the local code page."""

_STARTS_A_FORMULA = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def csv_line(cells: Iterable[Any]) -> str:
    """One record, always on one line: control characters are written as escapes."""
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerow(map(_inert, cells))
    return line.getvalue()


def _inert(cell: Any) -> Any:
    if cell is None or cell == "" or isinstance(cell, int | float):
        return cell
    text = ", ".join(map(plain, cell)) if isinstance(cell, tuple) else plain(cell)
    return f"'{text}" if text.startswith(_STARTS_A_FORMULA) else text
