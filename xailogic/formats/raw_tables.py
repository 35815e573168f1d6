"""Reading a table of raw rows, for a model that is loaded with `after=`.

Such a model reads the output of some steps of a Pipeline, which are its *preparation*. The *raw*
rows are those that go into the steps.

The steps that take these rows may be any code, so no feature says what a column of a file should
hold. A column gets the type that it had in `data`, if that was a frame. Otherwise it holds numbers
if all its entries are numbers, as in pandas, and text if not.
"""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from pathlib import Path
from typing import Any

import numpy as np

from xailogic.errors import DataError
from xailogic.features.feature import fold, is_missing
from xailogic.formats.sheets import (
    ID_NAME,
    LABEL_NAME,
    TOP_ROWS,
    TOTAL,
    Sheet,
    SheetRow,
    is_blank,
    read_sheets,
    sheet_of,
)
from xailogic.rows import spelling
from xailogic.rows.containers import is_sparse
from xailogic.rows.frames import is_frame
from xailogic.rows.headers import match_names
from xailogic.rows.preparation import Preparation, row_count, rows_at

Run = Callable[[Any], Any]
"""Runs the steps on a raw table, and raises a `DataError` if the model cannot use the output."""

_TRIED_ROWS = 5
_INTEGER = re.compile(r"\s*[-+]?\d{1,18}\s*")
_TRUTH = {"true": True, "false": False}


@dataclass(frozen=True)
class RawTable:
    """Raw rows in a form that the steps take, with the file or frame that they came from."""

    table: Any
    """The rows that could be read."""
    sheet: Sheet | None = None
    """Every row with all its columns, if they have names. A `DataError` is not in `table`."""


def read_raw(source: Any, preparation: Preparation, run: Run) -> RawTable:
    """Read a file of raw rows. A table in memory stays as it is."""
    if isinstance(source, dict):
        sheet = sheet_of(source)
        rows = [dict(zip(sheet.header or (), row, strict=True)) for row in _readable(sheet)]
        return RawTable(rows, sheet)
    if not isinstance(source, str | os.PathLike):
        if not (is_sparse(source) or isinstance(source, Iterable)):
            raise DataError(f"expected a table of rows, not {type(source).__name__}")
        source = source if is_sparse(source) or isinstance(source, Sized) else list(source)
        return RawTable(source, sheet_of(source) if is_frame(source) else None)
    errors = []
    for sheet in read_sheets(Path(source)):
        try:
            if sheet.rows:
                return _from_sheet(_with_header(sheet, preparation), Path(source), preparation, run)
        except DataError as error:
            errors.append(str(error))
    raise DataError(f"{os.fspath(source)}: {errors[0] if errors else 'there are no rows'}")


def outputs(table: Any, run: Run) -> Iterator[Any]:
    """Yield the output for a table in parts, with a `DataError` in place of each row that fails."""
    count = row_count(table)
    try:
        output = run(table)
    except DataError as error:
        if count <= 1:
            yield error
        else:
            yield from outputs(rows_at(table, 0, count // 2), run)
            yield from outputs(rows_at(table, count // 2, count), run)
    else:
        yield output


def _readable(sheet: Sheet) -> list[list[Any]]:
    return [row for row in sheet.rows if isinstance(row, list)]


def _with_header(sheet: Sheet, preparation: Preparation) -> Sheet:
    """Find the header below any titles, and put an error in place of each row that is no data."""
    header, rows = sheet.header, sheet.rows
    if header is None:
        top = {n: row for n, row in enumerate(rows[:TOP_ROWS]) if isinstance(row, list)}
        if not top:
            raise DataError(f"no row can be read: {rows[0]}")
        names = set(map(fold, preparation.names or preparation.types)) or {"text"}
        filled = {n: sum(not is_blank(entry) for entry in row) for n, row in top.items()}
        usual_width = Counter(filled.values()).most_common(1)[0][0]
        header_row = max(
            top, key=lambda n: (len(names & {*map(fold, top[n])}), 2 * filled[n] > usual_width)
        )
        header, rows = top[header_row], rows[header_row + 1 :]
        has_numbers = any(spelling.number_in(entry) is not None for entry in header)
        is_counting = [e for e in header if not is_blank(e)] == list(
            map(str, range(filled[header_row]))
        )
        if has_numbers and not is_counting and not names & {*map(fold, header)}:
            header, rows = list(range(len(header))), sheet.rows[header_row:]
    width = len(header)

    def checked(row: SheetRow) -> SheetRow:
        """Trim a row to the header's width, or return the error that makes it no data."""
        if isinstance(row, DataError):
            return row
        if len(row) < width or not all(map(is_blank, row[width:])):
            return DataError(f"it has {len(row)} cells, but the table has {width} columns")
        if row is rows[-1] and width > 1 and TOTAL.fullmatch(fold(row[0])):
            return DataError(f"it starts with {row[0]!r}, so it is a summary and not a row of data")
        return row[:width]

    return replace(sheet, header=header, rows=list(map(checked, rows)))


def _from_sheet(sheet: Sheet, path: Path, preparation: Preparation, run: Run) -> RawTable:
    """Make the table that the steps take from the rows of a file."""
    header = sheet.header or []
    if len(header) == 1 and sheet.delimiter not in ("", ","):
        # What looked like a delimiter is the punctuation of a single column of texts.
        sheet = _with_header(read_sheets(path, delimiters=",")[0], preparation)
    if sheet.encoding_is_guessed:
        raise DataError(
            'it is not in UTF-8, so the steps may get other text; save it as "CSV UTF-8"'
        )
    rows = _readable(sheet)
    inputs = [p for p, name in enumerate(header) if not ID_NAME.fullmatch(fold(name))]
    inputs = [p for p in inputs if not LABEL_NAME.fullmatch(fold(header[p]))]
    text_columns = [p for p in inputs if fold(header[p]) == "text" or len(inputs) == 1]
    texts = [str(row[text_columns[0]]) for row in rows] if text_columns else []
    if preparation.takes == "texts" and not text_columns:
        raise DataError("the steps take texts, so give one column, or call that column 'text'")
    if preparation.takes == "texts":
        return RawTable(texts, sheet)
    if preparation.names:
        match_names(list(preparation.names), header)
    by_position = not preparation.names and preparation.width is not None
    places = inputs if by_position and len(header) != preparation.width else range(len(header))
    table = _typed_table(sheet, places, preparation, run)
    if texts and not preparation.names and not _runs(table, run) and _runs(texts, run):
        return RawTable(texts, sheet)
    return RawTable(table, sheet)


def _runs(table: Any, run: Run) -> bool:
    """Tell whether the steps take any of a table's first few rows."""
    parts = outputs(rows_at(table, 0, _TRIED_ROWS), run)
    return any(not isinstance(part, DataError) for part in parts)


def _typed_table(sheet: Sheet, places: Sequence[int], preparation: Preparation, run: Run) -> Any:
    """Give each column of a file its type. Where two types fit, the steps show which they take."""
    rows, header = _readable(sheet), [(sheet.header or [])[place] for place in places]
    types = {fold(name): _value_type(kind) for name, kind in preparation.types.items()}
    kinds = [types.get(fold(name), "") for name in header]
    texts = [[_or_missing(row[place]) for row in rows] for place in places]

    def table(columns: list[list[Any]]) -> Any:
        values = list(map(list, zip(*columns, strict=True)))
        if header == list(range(len(header))) or (preparation.width and not preparation.names):
            return values
        return preparation.frame(header, values)

    if sheet.types:
        return table([[row[place] for row in rows] for place in places])
    marks = spelling.decimal_marks(e for column in texts for e in column if isinstance(e, str))
    marks = marks or ({".", ","} if sheet.delimiter == ";" else {"."})
    columns = [
        _dates(column) if kind.startswith("datetime") else _numbers(column, marks)
        for column, kind in zip(texts, kinds, strict=True)
    ]
    for index, (column, kind) in enumerate(zip(columns, kinds, strict=True)):
        if kind in ("str", "string", "object") and not _are_truths(column):
            columns[index] = texts[index]
    undecided = [index for index, kind in enumerate(kinds) if not kind]
    if not _runs(table(columns), run):
        dated = [_dates(c) if n in undecided else c for n, c in enumerate(columns)]
        columns = dated if _runs(table(dated), run) else columns
    for index in undecided:
        # Words among numbers are mistakes, or else the whole column is text, as 1, 2 and 3+ are.
        word_rows = [n for n, entry in enumerate(columns[index]) if isinstance(entry, str)]
        as_text = [*columns[:index], texts[index], *columns[index + 1 :]]
        if word_rows and _runs(
            table([[c[n] for n in word_rows[:_TRIED_ROWS]] for c in as_text]), run
        ):
            columns = as_text
    return table(columns)


def _value_type(kind: Any) -> str:
    """Return the name of a column's type, or for a category type that of its values."""
    return str(kind.categories.dtype if hasattr(kind, "categories") else kind)


def _are_truths(column: list[Any]) -> bool:
    return all(isinstance(entry, bool) or is_missing(entry) for entry in column)


def _or_missing(entry: Any) -> Any:
    return np.nan if entry is None or spelling.says_missing(entry) else entry


def _numbers(column: list[Any], marks_in_file: set[str]) -> list[Any]:
    """Read each entry that is a number, True or False. Other entries stay as they are."""
    own_marks = spelling.decimal_marks(entry for entry in column if isinstance(entry, str))
    marks = "".join(sorted(own_marks or marks_in_file))

    def number(entry: Any) -> Any:
        """Read one entry as a number or a truth value, or return it unchanged."""
        if not isinstance(entry, str):
            return entry
        if _INTEGER.fullmatch(entry):
            return int(entry)
        if marks == "." and spelling.PLAIN_DECIMAL.fullmatch(entry):
            return float(entry)
        if not any(map(str.isdigit, entry)):
            return _TRUTH.get(fold(entry), entry)
        with suppress(DataError):
            if (found := spelling.number_in(entry, marks)) is not None:
                return found
        return entry

    return list(map(number, column))


def _dates(column: list[Any]) -> list[Any]:
    """Read each entry that is a date. Other entries stay as they are."""
    orders = spelling.date_orders(entry for entry in column if isinstance(entry, str))

    def day(entry: Any) -> Any:
        with suppress(DataError):
            entry = (spelling.date_in(entry, orders) or entry) if isinstance(entry, str) else entry
        return datetime.combine(entry, time()) if type(entry) is date else entry

    return list(map(day, column))
