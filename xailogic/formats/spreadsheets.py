"""Writing CSV whose text stays text when a spreadsheet opens it."""

import csv
import io
from collections.abc import Iterable
from typing import Any

from xailogic.features.extents import plain

MARK = "\N{BYTE ORDER MARK}"
"""A CSV file starts with this. Without it, Excel reads UTF-8 in the local code page."""

_STARTS_A_FORMULA = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def csv_line(cells: Iterable[Any]) -> str:
    """Write one row of CSV. It is always one line, since control characters are escaped."""
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerow(
        map(_not_a_formula, cells)
    )
    return line.getvalue()


def _not_a_formula(cell: Any) -> Any:
    """Put an apostrophe before any text that a spreadsheet would run as a formula."""
    if cell is None or cell == "" or isinstance(cell, int | float):
        return cell
    text = ", ".join(map(plain, cell)) if isinstance(cell, tuple) else plain(cell)
    return f"'{text}" if text.startswith(_STARTS_A_FORMULA) else text
