"""Reading the rows of a data file or a frame as values of a model's features."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from xailogic.errors import DataError
from xailogic.features.feature import fold, is_missing
from xailogic.formats.layout import Layout as Layout
from xailogic.formats.layout import find_layout as find_layout
from xailogic.formats.layout import is_anonymous as is_anonymous
from xailogic.formats.sheets import ID_NAME, is_blank
from xailogic.models.model import Model


@dataclass(frozen=True)
class Record:
    """One row of a table: its values, or the reason why it has none.

    Attributes
    ----------
    number : int
        The row's number from 0, not counting the header, titles or blank rows.
    id : str or None
        The row's entry in the column of identifiers, if there is one.
    values : tuple or None
        The values in the order of the model's features, or None if the row cannot be read.
    error : DataError or None
        Why the row cannot be read.
    """

    number: int
    id: str | None
    values: tuple[Any, ...] | None
    error: DataError | None = None


@dataclass(frozen=True)
class Table:
    """The rows that `read_table` found. Iterating over it gives each `Record`.

    Attributes
    ----------
    records : tuple of Record
        The rows in their original order, including those that cannot be read.
    id_column : str or None
        The name of the column of identifiers, if there is one.
    """

    records: tuple[Record, ...]
    id_column: str | None

    def __len__(self) -> int:
        return len(self.records)

    def __iter__(self) -> Iterator[Record]:
        return iter(self.records)


def read_table(source: Any, model: Model) -> Table:
    """Read the rows of a data file or a frame for a model.

    Columns match the features by name, and other columns are ignored. A bad entry spoils its own
    row and no other.

    Parameters
    ----------
    source : path, data frame, matrix, dict of columns or list of rows
        The table. A file may be CSV or other delimited text, a workbook, Parquet or JSON.
    model : Model
        The model whose features are to be read.

    Returns
    -------
    Table
        A `Record` for each row, with its values or its error.

    Raises
    ------
    DataError
        If the file cannot be read, or lacks a column that the model needs.
    LimitError
        If the file is larger than 1 GiB.

    Examples
    --------
    >>> import xailogic as xl
    >>> from xailogic.formats.tables import read_table
    >>> model = xl.BNN([([[1, 1]], [2])], features=["owner", "insured"])
    >>> columns = {"ID": ["A1", "A2"], "Insured": ["yes", "maybe"], "Owner": [0, 1]}
    >>> good, bad = read_table(columns, model)
    >>> good.id, good.values
    ('A1', (0, 1))
    >>> print(bad.error)
    row 1: 'insured' must be a number, not 'maybe'
    """
    layout = find_layout(source, model)
    id_place = _find_id_column(layout)
    records = []
    for number, (row, read) in enumerate(zip(layout.sheet.rows, layout.read(), strict=True)):
        row_id = None
        if id_place is not None and isinstance(row, list) and id_place < len(row):
            row_id = _id_text(row[id_place])
        if isinstance(read, DataError):
            records.append(Record(number, row_id, None, DataError(f"row {number}: {read}")))
        else:
            records.append(Record(number, row_id, read.values))
    id_column = None if id_place is None else str(layout.header[id_place]).strip() or "id"
    return Table(tuple(records), id_column)


def _find_id_column(layout: Layout) -> int | None:
    """Return the position of a column of identifiers that is no feature and is not empty."""
    candidates = [
        place
        for place, name in enumerate(layout.header)
        if ID_NAME.fullmatch(fold(name))
        and place not in layout.places
        and any(map(_id_text, layout.entries(place)))
    ]
    # An unnamed first column is usually a frame's index, which says less than one called "id".
    return min(candidates, key=lambda place: fold(layout.header[place]) != "id", default=None)


def _id_text(entry: Any) -> str | None:
    if is_missing(entry) or is_blank(entry):
        return None
    return str(int(entry) if isinstance(entry, float) and entry.is_integer() else entry).strip()


def categories_in(data: Any, model: Model, indices: Iterable[int]) -> list[list[Any]]:
    """Return the categories that the data shows for each of some features.

    They come in the order of their column's type, or else sorted. Text that a guessed encoding may
    have garbled is left out, so that it never becomes the name of a category.
    """
    layout = find_layout(data, model)
    categories = []
    for index in indices:
        place = layout.places[index]
        entries = {
            entry for entry in layout.entries(place) if not (is_missing(entry) or is_blank(entry))
        }
        if layout.sheet.encoding_is_guessed:
            entries = {entry for entry in entries if str(entry).isascii()}
        categories.append(layout.sheet.categories.get(place) or sorted(entries, key=str))
    return categories
