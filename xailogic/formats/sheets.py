"""Data files and frames as rows of entries, before anything is known of the model."""

import csv
import io
import json
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from xailogic.errors import DataError
from xailogic.features.intake import Container
from xailogic.files import content_of
from xailogic.rows.frames import Frame, is_frame

PREAMBLE = 50
"""How many rows may come before the header."""

_DELIMITERS = "\t;|,"
"""In order of preference: a file with semicolons may have as many commas, as decimal marks."""


@dataclass(frozen=True)
class Sheet:
    """Rows of entries, or the error that stands for a row. None of them is blank."""

    rows: list[list[Any] | DataError]
    header: list[Any] | None = None
    """The column names, where the format keeps them apart from the rows."""
    types: list[str] = field(default_factory=list)
    """The name of each column's type, where the format has types."""
    categories: dict[int, list[Any]] = field(default_factory=dict)
    """For the columns whose type lists them."""
    delimiter: str = ""
    container: Container = "file"


def read_sheets(path: Path) -> list[Sheet]:
    """The tables in a file: one, or each sheet of a workbook."""
    content = content_of(path, DataError)
    try:
        return _READERS.get(path.suffix.lower(), _delimited)(content)
    except DataError as error:
        raise DataError(f"{path}: {error}") from None


def sheet_of(table: Any) -> Sheet:
    """A data frame, a matrix or a list of rows."""
    if is_frame(table):
        frame = Frame(table)
        columns = map(frame.values, range(len(frame.header)))
        rows: list[list[Any] | DataError] = list(map(list, zip(*columns, strict=True)))
        container: Container = "frame" if frame.is_pandas else "arrow"
        return Sheet(rows, frame.header, frame.types, frame.categories, container=container)
    if isinstance(table, dict) or (isinstance(table, list) and table and type(table[0]) is dict):
        records = _records(_by_row(table) if isinstance(table, dict) else table)
        return replace(records, container="frame")
    # A list has no column types, whatever its values happen to be.
    is_matrix = isinstance(table, np.ndarray)
    matrix = table if is_matrix else np.array(table, dtype=object)
    if matrix.ndim != 2:
        raise DataError("data must be a file, a data frame, or rows of one length")
    header, types = list(range(matrix.shape[1])), [matrix.dtype.name] * matrix.shape[1]
    if is_matrix:
        return Sheet(matrix.tolist(), header, types, container="matrix")
    return Sheet(matrix.tolist(), header, container="list")


def is_blank(entry: Any) -> bool:
    return isinstance(entry, str) and not entry.strip()


def _filled(rows: Any) -> Iterator[list[Any]]:
    return (row for row in rows if not all(map(is_blank, row)))


def _text(content: bytes) -> str:
    fix = 'save it as UTF-8, which spreadsheets call "CSV UTF-8"'
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise DataError(f"line {line} is not text in the encoding UTF-8; {fix}") from None
    if "\0" in text:
        raise DataError(f"it holds zero bytes, so it is not text in the encoding UTF-8; {fix}")
    return text


def _delimited(content: bytes) -> list[Sheet]:
    text = _text(content)

    def rows(delimiter: str, strict: bool = False) -> Iterator[list[str]]:
        lines = io.StringIO(text, newline="")
        return _filled(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict))

    def evenness(delimiter: str) -> int:
        widths = Counter(len(row) for row in islice(rows(delimiter), 2 * PREAMBLE) if len(row) > 1)
        return max(widths.values(), default=0)

    try:
        delimiter = max(_DELIMITERS, key=evenness)
        # A quote that is never closed would otherwise swallow the rows after it.
        return [Sheet(list(rows(delimiter, strict=True)), delimiter=delimiter)]
    except csv.Error as error:
        raise DataError(f"a quotation mark is unpaired or a cell is too long: {error}") from None


def _workbook(content: bytes) -> list[Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook, CellError

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = [
            book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
        ]
    except CalamineError as error:
        raise DataError(f"the workbook is damaged or locked: {error}") from None

    def entries(row: list[Any]) -> list[Any]:
        """A formula's error as its text, such as #DIV/0!, so that it is not taken for a gap."""
        return [entry.value if isinstance(entry, CellError) else entry for entry in row]

    return [Sheet(list(_filled(map(entries, s.to_python(preserve_errors=True))))) for s in sheets]


def _parquet(content: bytes) -> list[Sheet]:
    try:
        import pyarrow.parquet
    except ImportError:
        raise DataError("reading Parquet needs pyarrow; install xailogic[parquet]") from None
    try:
        sheet = sheet_of(pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content)).read())
    except (pyarrow.ArrowException, OSError) as error:
        raise DataError(f"the Parquet file is damaged: {error}") from None
    return [replace(sheet, container="file")]


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        return DataError(f"not valid JSON: {error}")


def _json(content: bytes) -> list[Sheet]:
    """One array of rows, one object of columns, or else a row on each line."""
    text = _text(content)
    rows = _parsed(text)
    if isinstance(rows, dict):
        rows = _by_row(rows)
    elif not (isinstance(rows, list) and rows and isinstance(rows[0], dict | list)):
        rows = [_parsed(line) for line in io.StringIO(text, newline=None) if line.strip()]
    return [_records(rows)]


def _by_row(given: dict[Any, Any]) -> list[dict[Any, Any]]:
    """The rows of columns that are lists, or objects by index as pandas writes them; or one row."""
    if not all(isinstance(column, dict | list) for column in given.values()):
        return [given]
    rows: dict[Any, dict[Any, Any]] = {}
    for name, column in given.items():
        for index, entry in column.items() if isinstance(column, dict) else enumerate(column):
            rows.setdefault(index, {})[name] = entry
    return list(rows.values())


def _records(records: list[Any]) -> Sheet:
    """Objects by key, where an absent key is a missing value; or lists by position."""
    keys = list({key: None for record in records if isinstance(record, dict) for key in record})

    def row(record: Any) -> list[Any] | DataError:
        if isinstance(record, dict):
            return [record.get(key) for key in keys]
        if isinstance(record, DataError) or (isinstance(record, list) and not keys):
            return record
        return DataError(f"expected a JSON object, not {json.dumps(record, default=str)[:30]}")

    return Sheet(list(map(row, records)), keys or None)


_READERS: dict[str, Callable[[bytes], list[Sheet]]] = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], _workbook),
    **dict.fromkeys([".parquet", ".pq"], _parquet),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], _json),
}
"""By a file's suffix. Any other file is delimited text."""
