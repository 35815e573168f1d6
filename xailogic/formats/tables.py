"""A data file's rows, as values of a model's features."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import filterfalse
from pathlib import Path
from typing import Any

import numpy as np

from xailogic.errors import DataError
from xailogic.features.feature import Feature, fold, is_missing
from xailogic.features.intake import RowForm
from xailogic.formats.entries import EntryReader, decimal_marks, number_in
from xailogic.formats.sheets import PREAMBLE, Sheet, is_blank, read_sheets, sheet_of
from xailogic.models.model import Model
from xailogic.rows.one_hot import category_codes

_ID = re.compile(r"|id|.*[_.-]id|index|row|unnamed:.0|__index_level_0__")
_TOTAL = re.compile(r"((grand_)?totals?|sum|average|mean):?")
_LABEL = re.compile(r"label|class|target|y|outcome|prediction")


@dataclass(frozen=True)
class Record:
    """One data row: its values in the model's order, or why it has none."""

    number: int
    """From 0, not counting the header, titles or blank rows."""
    id: str | None
    values: tuple[Any, ...] | None
    error: DataError | None = None


@dataclass(frozen=True)
class Table:
    records: tuple[Record, ...]
    id_column: str | None

    def __len__(self) -> int:
        return len(self.records)

    def __iter__(self) -> Iterator[Record]:
        return iter(self.records)


def read_table(source: Any, model: Model) -> Table:
    """The rows of a file or a data frame. A bad entry spoils its own row and no other."""
    layout = find_layout(source, model)
    named = [p for p, name in enumerate(layout.header) if _ID.fullmatch(fold(name))]
    ids = [p for p in named if p not in layout.places and any(map(_id, layout.entries(p)))]
    # An unnamed first column is usually a frame's index, which says less than a named id.
    place = min(ids, key=lambda p: fold(layout.header[p]) != "id", default=None)
    records = []
    for number, row in enumerate(layout.sheet.rows):
        name = None
        if place is not None and isinstance(row, list) and place < len(row):
            name = _id(row[place])
        try:
            values = model.columns.row(layout.values(row), form=layout.form).values
            records.append(Record(number, name, values))
        except DataError as error:
            records.append(Record(number, name, None, DataError(f"row {number}: {error}")))
    id_column = None if place is None else str(layout.header[place]).strip() or "id"
    return Table(tuple(records), id_column)


def _id(entry: Any) -> str | None:
    if is_missing(entry) or is_blank(entry):
        return None
    return str(int(entry) if isinstance(entry, float) and entry.is_integer() else entry).strip()


@dataclass(frozen=True)
class Layout:
    """Where a model's features are in a sheet that holds only data rows."""

    model: Model
    sheet: Sheet
    header: Sequence[Any]
    """The columns' names, or their positions where they have none."""
    places: Sequence[int]

    def entries(self, place: int) -> list[Any]:
        rows = self.sheet.rows
        return [row[place] for row in rows if isinstance(row, list) and place < len(row)]

    @cached_property
    def types(self) -> list[str]:
        """The name of each feature's column type, which is empty where the format has none."""
        return [self.sheet.types[place] if self.sheet.types else "" for place in self.places]

    @cached_property
    def form(self) -> RowForm:
        return RowForm(self.sheet.container, self.types)

    @cached_property
    def readers(self) -> list[EntryReader]:
        """A column's own numbers settle its decimal mark, or else the other columns' do."""
        features = self.model.features
        texts = [
            [entry for entry in self.entries(p) if isinstance(entry, str)] for p in self.places
        ]
        own = [
            set() if any(isinstance(c, str) for c in feature.categories) else decimal_marks(entries)
            for feature, entries in zip(features, texts, strict=True)
        ]
        overall, readers = set().union(*own), []
        container = self.sheet.container
        typed = container != "file" or bool(self.sheet.types)
        for feature, entries, marks in zip(features, texts, own, strict=True):
            doubt = self.sheet.delimiter == ";" or "," in "".join(entries)
            marks = marks or overall or ({".", ","} if doubt else {"."})
            readers.append(EntryReader(feature, "".join(sorted(marks)), container, typed))
        return readers

    @cached_property
    def _width(self) -> int:
        """The header's length, without the empty entries that spreadsheets leave after it."""
        named = [place for place, name in enumerate(self.header) if not is_blank(name)]
        return max([*named, *self.places], default=-1) + 1

    def values(self, row: list[Any] | DataError) -> tuple[Any, ...]:
        if isinstance(row, DataError):
            raise row
        if len(row) < self._width or not all(map(is_blank, row[len(self.header) :])):
            raise DataError(f"it has {len(row)} cells, but the table has {self._width} columns")
        first = next(filterfalse(is_blank, row), None) if row is self.sheet.rows[-1] else None
        if isinstance(first, str) and _TOTAL.fullmatch(fold(first)):
            categories = (c for feature in self.model.features for c in feature.categories)
            if fold(first) not in map(fold, categories):
                raise DataError(
                    f"it starts with {first!r}, so it is a summary and not a row of data"
                )
        return tuple(map(EntryReader.value, self.readers, map(row.__getitem__, self.places)))


def find_layout(source: Any, model: Model) -> Layout:
    """Find the header and the features' columns, in the first sheet that has them."""
    if not isinstance(source, str | os.PathLike):
        return _lay_out(sheet_of(model.columns.dense(source)), model)
    errors = []
    for sheet in read_sheets(Path(source)):
        try:
            if sheet.rows:
                return _lay_out(sheet, model)
        except DataError as error:
            errors.append(str(error))
    raise DataError(f"{os.fspath(source)}: {errors[0] if errors else 'there are no rows'}")


def categories_in(data: Any, model: Model, indices: Iterable[int]) -> list[list[Any]]:
    """Some features' categories, as their column's type lists them or else in sorted order."""
    layout = find_layout(data, model)
    found = []
    for place in (layout.places[index] for index in indices):
        entries = {
            entry for entry in layout.entries(place) if not (is_missing(entry) or is_blank(entry))
        }
        found.append(layout.sheet.categories.get(place) or sorted(entries, key=str))
    return found


def is_anonymous(model: Model) -> bool:
    return all(f.name == f"x{index}" for index, f in enumerate(model.features))


def _lay_out(sheet: Sheet, model: Model) -> Layout:
    header = sheet.header
    if header is None:
        header, start = _find_header(sheet, model)
        sheet = replace(sheet, rows=sheet.rows[start:])
    for feature in model.features:
        header, sheet = _with_group(feature, header, sheet)
    layout = Layout(model, sheet, header, range(len(header)))
    names = {fold(feature.name) for feature in model.features}
    numbered = list(header) == list(range(len(header)))
    if names <= set(map(fold, header)) or not (numbered or is_anonymous(model)):
        return replace(layout, places=model.columns.match(header))
    return replace(layout, places=_in_order(layout))


def _with_group(feature: Feature, header: list[Any], sheet: Sheet) -> tuple[list[Any], Sheet]:
    """Put first a column for a group that the sheet has only as the source's one-hot columns."""
    places = {fold(name): place for place, name in enumerate(header)} if feature.one_hot else {}
    found = [places[fold(c.name)] for c in feature.one_hot if fold(c.name) in places]
    if fold(feature.name) in places or not found or len(found) < len(feature.one_hot):
        return header, sheet

    def extended(row: list[Any] | DataError) -> list[Any] | DataError:
        if isinstance(row, DataError):
            return row
        try:
            bits = np.array([[number_in(row[p]) if p < len(row) else None for p in found]], float)
            return [feature.decode(category_codes(feature, bits).item()), *row]
        except DataError as error:
            return error

    return [feature.name, *header], replace(
        sheet,
        rows=list(map(extended, sheet.rows)),
        types=sheet.types and ["", *sheet.types],
        categories={place + 1: listed for place, listed in sheet.categories.items()},
    )


def _find_header(sheet: Sheet, model: Model) -> tuple[list[Any], int]:
    """The header, and where the data rows start. Whatever is above them is a title."""
    top = {n: row for n, row in enumerate(sheet.rows[: 2 * PREAMBLE]) if isinstance(row, list)}
    if not top:
        raise DataError(f"no row can be read: {sheet.rows[0]}")
    names = {fold(feature.name) for feature in model.features}
    named = {number: len(names & set(map(fold, row))) for number, row in top.items()}
    best = max(named, key=named.__getitem__)
    for number, row in top.items():
        # pandas writes two-level column names on two lines.
        levels = list(zip(row, top.get(number + 1, ()), strict=False))
        if len(names & set(map(fold, levels))) > named[best]:
            return [" ".join(map(str, pair)).strip() for pair in levels], number + 2
    if named[best]:
        return top[best], best + 1
    filled = {number: sum(not is_blank(entry) for entry in row) for number, row in top.items()}
    usual = Counter(map(len, top.values())).most_common()
    width = max(usual, key=lambda pair: (pair[1], pair[0]))[0]
    for number, row in top.items():
        numbers = [number_in(entry) for entry in row if not is_blank(entry)]
        is_text = set(numbers) == {None}
        if is_text and (len(row) < width or 2 * filled[number] <= max(filled.values())):
            continue
        # pandas calls unnamed columns 0, 1, 2, ...
        counted = (len(numbers) > 3 or is_blank(row[0])) and numbers == list(range(len(numbers)))
        if counted:
            return [
                "" if is_blank(entry) else f"x{number_in(entry):g}" for entry in row
            ], number + 1
        if is_text and not _is_data(row, model):
            return row, number + 1
        return list(range(width)), number
    raise DataError("no row has as many values as the model has features")


def _is_data(row: list[Any], model: Model) -> bool:
    return any(entry in f.categories for entry, f in zip(row, model.features, strict=False))


def _in_order(layout: Layout) -> list[int]:
    """The features' columns where names cannot tell: all but an id and a label, in order."""
    count, names = len(layout.model.features), list(map(fold, layout.header))
    places = [p for p in layout.places if names[p] not in ("", "id", "unnamed:_0")]
    if len(places) > count:
        places = [p for p in places if not all(map(is_blank, layout.entries(p)))]
    for pattern in (_ID, _LABEL):
        rest = [place for place in places if not pattern.fullmatch(names[place])]
        places = rest if len(rest) >= count else places

    def holds_labels(place: int) -> bool:
        classes = layout.model.classes
        known = {*map(fold, classes), *map(number_in, classes)} - {None}
        return all(
            fold(entry) in known or number_in(entry) in known for entry in layout.entries(place)
        )

    if len(places) == count + 1 and holds_labels(places[-1]) and not holds_labels(places[0]):
        places.pop()
    if len(places) != count:
        raise DataError(
            f"the rows have {len(places)} values, but the model has {count} features"
            + "; call an extra column 'id' or 'label'" * (len(places) > count)
        )
    return places
