"""Reading a data file or a frame into rows of entries, before anything is known of the model."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from xailogic.errors import DataError
from xailogic.features.intake import Container
from xailogic.files import content_of
from xailogic.rows.frames import Frame, is_frame

TOP_ROWS = 100
"""How many rows are examined to find the delimiter and the header."""
ID_NAME = re.compile(r"|id|.*[_.-]id|index|row|unnamed:.0|__index_level_0__")
"""The names of a column of identifiers, once normalised. The first choice is the empty name."""
LABEL_NAME = re.compile(r"label|class|target|y|outcome|prediction")
TOTAL = re.compile(r"((grand_)?totals?|sum|average|mean):?")
"""The first entry of a row that sums up the others."""

_DELIMITERS = "\t;|,"
"""A tie goes to the earlier one, since a file with semicolons may have as many decimal commas."""

SheetRow = list[Any] | DataError
"""The entries of one row, or the reason why that row cannot be read."""


@dataclass(frozen=True)
class Sheet:
    """A table of raw entries, without its blank rows."""

    rows: list[SheetRow]
    header: list[Any] | None = None
    """The column names, if the format keeps them apart from the rows."""
    types: list[str] = field(default_factory=list)
    """The name of each column's type, if the format has types."""
    categories: dict[int, list[Any]] = field(default_factory=dict)
    """The categories of each column whose type lists them, by the column's position."""
    delimiter: str = ""
    container: Container = "file"
    encoding_is_guessed: bool = False
    """Whether the file was not Unicode, so that letters outside ASCII may have been misread."""

    def entries(self, place: int) -> list[Any]:
        """Return the entries of one column, from the rows that reach it."""
        if place not in self._columns:
            column = [row[place] for row in self.rows if isinstance(row, list) and place < len(row)]
            if any(issubclass(kind, DataError) for kind in set(map(type, column))):
                column = [entry for entry in column if not isinstance(entry, DataError)]
            self._columns[place] = column
        return self._columns[place]

    @cached_property
    def _columns(self) -> dict[int, list[Any]]:
        """What `entries` has given so far."""
        return {}


def read_sheets(path: Path, delimiters: str = _DELIMITERS) -> list[Sheet]:
    """Return the tables in a file. Only a workbook can have more than one."""
    content = content_of(path, DataError)
    read = _READERS_BY_SUFFIX.get(path.suffix.lower(), partial(_read_delimited, delimiters))
    try:
        return read(content)
    except DataError as error:
        raise DataError(f"{path}: {error}") from None


def sheet_of(table: Any) -> Sheet:
    """Return the sheet of a data frame, a matrix, a dict of columns or a list of rows."""
    if is_frame(table):
        frame = Frame(table)
        columns = map(frame.values, range(len(frame.header)))
        rows: list[SheetRow] = list(map(list, zip(*columns, strict=True)))
        container: Container = "frame" if frame.is_pandas else "arrow"
        return Sheet(rows, frame.header, frame.types, frame.categories, container=container)
    if isinstance(table, dict) or (isinstance(table, list) and table and type(table[0]) is dict):
        records = _records_from_columns(table) if isinstance(table, dict) else table
        return replace(_sheet_of_records(records), container="frame")
    matrix = table if isinstance(table, np.ndarray) else np.array(table, dtype=object)
    if matrix.ndim != 2:
        raise DataError("data must be a file, a data frame, or rows of one length")
    header = list(range(matrix.shape[1]))
    if isinstance(table, np.ndarray):
        return Sheet(matrix.tolist(), header, [matrix.dtype.name] * len(header), container="matrix")
    # A list has no column types, whatever its values happen to be.
    return Sheet(matrix.tolist(), header, container="list")


def is_blank(entry: Any) -> bool:
    return isinstance(entry, str) and not entry.strip()


def _without_blanks(rows: Iterable[list[Any]]) -> Iterator[list[Any]]:
    return (row for row in rows if not all(map(is_blank, row)))


def _decode(content: bytes) -> tuple[str, bool]:
    """Return a file's text, and whether its encoding is only a guess.

    UTF-8 and UTF-16 can be recognised. Other bytes are read in the Western code page of Windows or
    of old Macs, which is wrong for a file from elsewhere.
    """
    from ftfy import guess_bytes

    advice = 'save it as UTF-8, which spreadsheets call "CSV UTF-8"'
    try:
        text, encoding = guess_bytes(content)
    except UnicodeDecodeError:
        raise DataError(f"it starts as UTF-16 text, but is damaged; {advice}") from None
    if "\0" in text:
        raise DataError(f"it holds zero bytes, so it is not text in a known encoding; {advice}")
    return text.removeprefix("\N{BYTE ORDER MARK}"), not encoding.startswith("utf")


def _read_delimited(delimiters: str, content: bytes) -> list[Sheet]:
    """Read CSV and its like, with the delimiter that gives the most rows of one width."""
    text, guessed = _decode(content)

    def split(delimiter: str, strict: bool = False) -> Iterator[list[str]]:
        lines = io.StringIO(text, newline="")
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
        return _without_blanks(rows)

    def rows_of_one_width(delimiter: str) -> int:
        widths = Counter(len(row) for row in islice(split(delimiter), TOP_ROWS) if len(row) > 1)
        return max(widths.values(), default=0)

    try:
        delimiter = max(delimiters, key=rows_of_one_width)
        # Without `strict`, a quote that is never closed would swallow the rows after it.
        rows: list[SheetRow] = list(split(delimiter, strict=True))
    except csv.Error as error:
        raise DataError(f"a quotation mark is unpaired or a cell is too long: {error}") from None
    return [Sheet(rows, delimiter=delimiter, encoding_is_guessed=guessed)]


def _read_workbook(content: bytes) -> list[Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook, CellError

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        pages = [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names]
    except CalamineError as error:
        raise DataError(f"the workbook is damaged or locked: {error}") from None

    def entries(row: list[Any]) -> list[Any]:
        """Keep a formula's error, such as #DIV/0!, as text, so that it is no missing value."""
        return [entry.value if isinstance(entry, CellError) else entry for entry in row]

    return [
        Sheet(list(_without_blanks(map(entries, page.to_python(preserve_errors=True)))))
        for page in pages
    ]


def _read_parquet(content: bytes) -> list[Sheet]:
    try:
        import pyarrow.parquet
    except ImportError:
        raise DataError("reading Parquet needs pyarrow; install xailogic[parquet]") from None
    try:
        sheet = sheet_of(pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content)).read())
    except (pyarrow.ArrowException, OSError) as error:
        raise DataError(f"the Parquet file is damaged: {error}") from None
    return [replace(sheet, container="file")]


def _read_json(content: bytes) -> list[Sheet]:
    """Read one array of rows, one object of columns, or else a row from each line."""
    text, guessed = _decode(content)
    whole = _json_or_error(text)
    if isinstance(whole, dict):
        records = _records_from_columns(whole)
    elif isinstance(whole, list) and whole and isinstance(whole[0], dict | list):
        records = whole
    else:
        records = [_json_or_error(line) for line in io.StringIO(text, newline=None) if line.strip()]
    return [replace(_sheet_of_records(records), encoding_is_guessed=guessed)]


def _json_or_error(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        return DataError(f"not valid JSON: {error}")


def _records_from_columns(columns: dict[Any, Any]) -> list[dict[Any, Any]]:
    """Turn a dict of columns into a dict for each row.

    A column is a sequence, or a dict by index as pandas writes it. A dict of single values is one
    row.
    """
    columns = {
        name: list(column) if isinstance(column, tuple) or _is_array(column) else column
        for name, column in columns.items()
    }
    if not all(isinstance(column, dict | list) for column in columns.values()):
        return [columns]
    lengths = {len(column): name for name, column in columns.items() if isinstance(column, list)}
    if len(lengths) > 1:
        short, long = min(lengths), max(lengths)
        raise DataError(
            f"the column {lengths[short]!r} has {short} values, but {lengths[long]!r} has {long}"
        )
    records: dict[Any, dict[Any, Any]] = {}
    for name, column in columns.items():
        for index, entry in column.items() if isinstance(column, dict) else enumerate(column):
            records.setdefault(index, {})[name] = entry
    return list(records.values())


def _is_array(column: Any) -> bool:
    """Tell whether something is an array or a Series, and not one of numpy's single values."""
    return hasattr(column, "shape") and column.shape != ()


def _sheet_of_records(records: list[Any]) -> Sheet:
    """Line up rows that are dicts, where an absent key is a missing value, or that are lists."""
    keys = list({key: None for record in records if isinstance(record, dict) for key in record})

    def row(record: Any) -> SheetRow:
        if isinstance(record, dict):
            return [record.get(key) for key in keys]
        if isinstance(record, DataError) or (isinstance(record, list) and not keys):
            return record
        return DataError(f"expected a JSON object, not {json.dumps(record, default=str)[:30]}")

    return Sheet(list(map(row, records)), keys or None)


_READERS_BY_SUFFIX: dict[str, Callable[[bytes], list[Sheet]]] = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], _read_workbook),
    **dict.fromkeys([".parquet", ".pq"], _read_parquet),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], _read_json),
}
