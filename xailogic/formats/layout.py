"""Finding the header and a model's columns in a sheet, and reading its rows.

A *sheet* is a table of raw entries, read without knowing the model (see `sheets.py`). A *place* is
a column's position in it. A model that was loaded with `after=` has a *preparation*: the steps that
turn *raw* rows into the columns that the model reads.
"""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import filterfalse
from pathlib import Path
from typing import Any, cast

import numpy as np

from xailogic.errors import DataError
from xailogic.features.feature import Feature, fold
from xailogic.features.intake import RowForm
from xailogic.formats.raw_tables import outputs, read_raw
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
from xailogic.models.model import Model
from xailogic.rows import Row
from xailogic.rows.containers import require_time_types
from xailogic.rows.given import has_marked_rows
from xailogic.rows.headers import are_default_names
from xailogic.rows.one_hot import category_codes
from xailogic.rows.preparation import row_count
from xailogic.rows.spelling import Notation, date_orders, decimal_marks, number_in
from xailogic.rows.values import ValueReader


@dataclass(frozen=True)
class Layout:
    """A sheet that holds only data rows, and where a model's features are in it."""

    model: Model
    sheet: Sheet
    header: Sequence[Any]
    """The columns' names, or their positions if they have none."""
    places: Sequence[int]
    """The position of each feature's column."""

    def entries(self, place: int) -> list[Any]:
        """Return the entries of one column, from the rows that reach it."""
        return self.sheet.entries(place)

    @cached_property
    def types(self) -> list[str]:
        """The name of each feature's column type, which is empty if the format has no types."""
        return [self.sheet.types[place] if self.sheet.types else "" for place in self.places]

    @cached_property
    def form(self) -> RowForm:
        return RowForm(self.sheet.container, self.types if self.sheet.types else ())

    @cached_property
    def readers(self) -> list[ValueReader]:
        """A reader for each feature's column."""
        container = self.sheet.container
        typed = container != "file" or bool(self.sheet.types)
        return [
            ValueReader(feature, container, notation, typed)
            for feature, notation in zip(self.model.features, self._notations(), strict=True)
        ]

    def _notations(self) -> list[Notation]:
        """Work out how each feature's column is written.

        A column's own numbers settle its decimal mark. If they do not, the other columns do.
        """
        features = self.model.features
        texts = [_texts_among(self.entries(place)) for place in self.places]
        marks_by_column = [
            decimal_marks(entries) if _holds_numbers(feature) else set()
            for feature, entries in zip(features, texts, strict=True)
        ]
        marks_in_sheet = set().union(*marks_by_column)
        notations = []
        for feature, entries, own_marks in zip(features, texts, marks_by_column, strict=True):
            may_use_commas = self.sheet.delimiter == ";" or "," in "".join(entries)
            marks = own_marks or marks_in_sheet or ({".", ","} if may_use_commas else {"."})
            orders = date_orders(entries if feature.latest_date or feature.intake.time else ())
            guessed = self.sheet.encoding_is_guessed
            notations.append(Notation("".join(sorted(marks)), orders, guessed))
        return notations

    def read(self) -> list[Row | DataError]:
        """Read the sheet's rows. A row that cannot be read gives an error that says why."""
        errors = [self._fault_in(row) for row in self.sheet.rows]
        whole = [row for row, error in zip(self.sheet.rows, errors, strict=True) if error is None]
        read = iter(self._read_whole(cast(list[list[Any]], whole)))
        return [error or next(read) for error in errors]

    def _read_whole(self, rows: list[list[Any]]) -> list[Row | DataError]:
        """Read rows column by column. If that fails, read each half, to find the rows at fault."""
        if not rows:
            return []
        try:
            columns = [
                reader.read_column([row[place] for row in rows])
                for reader, place in zip(self.readers, self.places, strict=True)
            ]
            return [*self.model.inner.columns.from_columns(columns, len(rows), self.form)]
        except DataError as error:
            if len(rows) == 1:
                return [error]
        middle = len(rows) // 2
        return self._read_whole(rows[:middle]) + self._read_whole(rows[middle:])

    def _fault_in(self, row: SheetRow) -> DataError | None:
        """Say what is wrong with a row as a whole, if anything is."""
        if isinstance(row, DataError):
            return row
        if row and isinstance(row[0], DataError):
            return row[0]
        if len(row) < self._width or not all(map(is_blank, row[len(self.header) :])):
            return DataError(f"it has {len(row)} cells, but the table has {self._width} columns")
        if row is self.sheet.rows[-1] and (word := self._word_for_total(row)):
            return DataError(f"it starts with {word!r}, so it is a summary and not a row of data")
        return None

    @cached_property
    def _width(self) -> int:
        """The header's length, without the empty entries that spreadsheets leave after it."""
        named = [place for place, name in enumerate(self.header) if not is_blank(name)]
        return max([*named, *self.places], default=-1) + 1

    def _word_for_total(self, row: list[Any]) -> str | None:
        """Return a row's first entry if it is a word such as "Total", and is no category."""
        first = next(filterfalse(is_blank, row), None)
        if not (isinstance(first, str) and TOTAL.fullmatch(fold(first))):
            return None
        categories = (category for f in self.model.features for category in f.categories)
        return None if fold(first) in map(fold, categories) else first


def _texts_among(entries: list[Any]) -> list[str]:
    """List the distinct texts of a column."""
    kinds = set(map(type, entries))
    if not any(issubclass(kind, str) for kind in kinds):
        return []
    texts = entries if len(kinds) == 1 else (entry for entry in entries if isinstance(entry, str))
    return list(dict.fromkeys(texts))


def _holds_numbers(feature: Feature) -> bool:
    return not any(isinstance(category, str) for category in feature.categories)


def find_layout(source: Any, model: Model) -> Layout:
    """Find the header and the features' columns in a table, or in a file's first fitting sheet."""
    if model.inner.preparation is not None:
        return _lay_out_raw(source, model)
    if not isinstance(source, str | os.PathLike):
        sheet = sheet_of(model.inner.columns.dense(source))
        if isinstance(source, np.ndarray) and source.dtype.kind in "Mm":
            # Times have become objects, which no longer show their unit.
            sheet = replace(sheet, types=[source.dtype.name] * len(sheet.types))
        return _lay_out(sheet, model)
    errors = []
    for sheet in read_sheets(Path(source)):
        try:
            if sheet.rows:
                return _lay_out(sheet, model)
        except DataError as error:
            advice = '; the file is not in UTF-8, so try saving it as "CSV UTF-8"'
            may_be_misread = sheet.encoding_is_guessed and not str(error).isascii()
            errors.append(f"{error}{advice}" if may_be_misread else str(error))
    raise DataError(f"{os.fspath(source)}: {errors[0] if errors else 'there are no rows'}")


def is_anonymous(model: Model) -> bool:
    """Tell whether a model's features have no names of their own."""
    return are_default_names(model.inner.columns.names)


def _lay_out(sheet: Sheet, model: Model) -> Layout:
    """Match a sheet's columns with the features: by name if both have names, and else in order."""
    header = sheet.header
    if header is None:
        header, first_data_row = _find_header(sheet, model)
        sheet = replace(sheet, rows=sheet.rows[first_data_row:])
    for feature in model.features:
        if feature.one_hot:
            header, sheet = _with_category_column(feature, header, sheet)
    every_column = Layout(model, sheet, header, range(len(header)))
    has_all_names = set(map(fold, model.inner.columns.names)) <= set(map(fold, header))
    lacks_names = list(header) == list(range(len(header))) or is_anonymous(model)
    if lacks_names and not has_all_names:
        return replace(every_column, places=_places_in_order(every_column))
    layout = replace(every_column, places=model.inner.columns.match(header))
    if sheet.container != "file":
        require_time_types(model.features, layout.types)
    return layout


def _lay_out_raw(source: Any, model: Model) -> Layout:
    """Run a model's preparation on a raw table. The features' columns come before the raw ones."""
    given, names = model.inner.given, model.inner.columns.names
    assert given.preparation is not None

    def usable(table: Any) -> Any:
        return given.columns.table(given.output(table))

    raw = read_raw(source, given.preparation, usable)
    rows: list[SheetRow] = []
    part_sheet, types = Sheet([]), [""] * len(names)
    for part in _raw_parts(raw.table, model):
        if isinstance(part, DataError):
            rows.append(part)
            continue
        layout = _lay_out(sheet_of(given.columns.dense(part)), model)
        part_sheet, types = layout.sheet, layout.types
        rows += (
            [cast(list[Any], row)[place] for place in layout.places] for row in part_sheet.rows
        )
    if rows and all(isinstance(row, DataError) for row in rows) and len(rows) > 1:
        raise cast(DataError, rows[0])
    if not given.columns.depends_on_types:
        types = [kind.replace("float32", "float64") for kind in types]
    raw_header: list[Any] = []
    if raw.sheet is not None:
        raw_header, readable = raw.sheet.header or [], iter(rows)
        rows = [
            _joined(next(readable), r, len(names)) if isinstance(r, list) else r
            for r in raw.sheet.rows
        ]
    sheet = Sheet(rows, types=[*types, *[""] * len(raw_header)], container=part_sheet.container)
    return Layout(model, sheet, [*names, *raw_header], range(len(names)))


def _raw_parts(table: Any, model: Model) -> Iterator[Any]:
    """Yield a raw table in the model's columns, in parts, with an error for each row that fails."""
    given = model.inner.given
    if not has_marked_rows(table):
        yield from outputs(table, given.output) if row_count(table) else ()
        return
    for row in table:
        try:
            yield [dict(zip(given.columns.names, given.row(row).values, strict=True))]
        except DataError as error:
            yield error


def _joined(features: SheetRow, raw: list[Any], width: int) -> SheetRow:
    """Add its raw entries to a row of features. A row that failed keeps them too, for its id."""
    return [*([features] * width if isinstance(features, DataError) else features), *raw]


def _with_category_column(
    feature: Feature, header: list[Any], sheet: Sheet
) -> tuple[list[Any], Sheet]:
    """Add a first column with a feature's category, if the sheet has only its one-hot columns."""
    place_by_name = {fold(name): place for place, name in enumerate(header)}
    indicators = [fold(indicator.name) for indicator in feature.one_hot]
    if fold(feature.name) in place_by_name or not place_by_name.keys() >= set(indicators):
        return header, sheet
    places = [place_by_name[name] for name in indicators]

    def extended(row: SheetRow) -> SheetRow:
        """Put before a row the category that its one-hot columns stand for."""
        if isinstance(row, DataError):
            return row
        try:
            bits = [number_in(row[place]) if place < len(row) else None for place in places]
            return [feature.decode(category_codes(feature, np.array([bits], float)).item()), *row]
        except DataError as error:
            return error

    return [feature.name, *header], replace(
        sheet,
        rows=list(map(extended, sheet.rows)),
        types=["", *sheet.types] if sheet.types else [],
        categories={place + 1: listed for place, listed in sheet.categories.items()},
    )


def _find_header(sheet: Sheet, model: Model) -> tuple[list[Any], int]:
    """Return the header and the number of the first data row. Rows above the header are titles.

    The header is the row, or the pair of rows, that names the most features.
    """
    top = {number: row for number, row in enumerate(sheet.rows[:TOP_ROWS]) if isinstance(row, list)}
    if not top:
        raise DataError(f"no row can be read: {sheet.rows[0]}")
    names = set(map(fold, model.inner.columns.names))

    def features_named(labels: Sequence[Any]) -> int:
        return len(names & set(map(fold, labels)))

    best = max(top, key=lambda number: features_named(top[number]))
    most_named = features_named(top[best])
    for number, row in top.items():
        # pandas writes column names with two levels on two lines.
        levels = list(zip(row, top.get(number + 1, ()), strict=False))
        if features_named(levels) > most_named:
            return [" ".join(map(str, pair)).strip() for pair in levels], number + 2
    return (top[best], best + 1) if most_named else _find_header_by_shape(top, model)


def _find_header_by_shape(top: dict[int, list[Any]], model: Model) -> tuple[list[Any], int]:
    """Do the work of `_find_header` where no row names a feature.

    The first row that is not a title is the header if it holds only text or counts the columns.
    Otherwise there is no header.
    """
    filled = {number: sum(not is_blank(entry) for entry in row) for number, row in top.items()}
    rows_by_width = Counter(map(len, top.values()))
    usual_width = max(rows_by_width, key=lambda width: (rows_by_width[width], width))
    for number, row in top.items():
        numbers = [number_in(entry) for entry in row if not is_blank(entry)]
        is_text = set(numbers) == {None}
        is_short = len(row) < usual_width or 2 * filled[number] <= max(filled.values())
        if is_text and is_short:
            continue
        # pandas calls unnamed columns 0, 1, 2, and so on. A short row of data can look the same.
        if numbers == list(range(len(numbers))) and (len(numbers) > 3 or is_blank(row[0])):
            header = ["" if is_blank(entry) else f"x{number_in(entry):g}" for entry in row]
            return header, number + 1
        pairs = zip(row, model.features, strict=False)
        if is_text and not any(entry in feature.categories for entry, feature in pairs):
            return row, number + 1
        return list(range(usual_width)), number
    raise DataError("no row has as many values as the model has features")


def _places_in_order(layout: Layout) -> list[int]:
    """Return the features' columns where names cannot tell: all but an id and a label, in order."""
    count, names = len(layout.model.features), list(map(fold, layout.header))
    places = [place for place in layout.places if names[place] not in ("", "id", "unnamed:_0")]
    if len(places) > count:
        places = [place for place in places if not all(map(is_blank, layout.entries(place)))]
    for pattern in (ID_NAME, LABEL_NAME):
        others = [place for place in places if not pattern.fullmatch(names[place])]
        if len(others) >= count:
            places = others

    def holds_labels(place: int) -> bool:
        classes = layout.model.classes
        labels = {*map(fold, classes), *map(number_in, classes)} - {None}
        entries = layout.entries(place)
        return all(fold(entry) in labels or number_in(entry) in labels for entry in entries)

    if len(places) == count + 1 and holds_labels(places[-1]) and not holds_labels(places[0]):
        places.pop()
    if len(places) != count:
        advice = "; call an extra column 'id' or 'label'" if len(places) > count else ""
        raise DataError(
            f"the rows have {len(places)} values, but the model has {count} features{advice}"
        )
    return places
