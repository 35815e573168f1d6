"""Running the first steps of a Pipeline on raw rows, for a model that is loaded with `after=`.

These steps may be any code, so nothing is proved about them. They are only run, as the Pipeline
runs them, and the model's features are their output columns. `xailogic.rows.transformed` says how a
raw row is told from one that is in those columns already.
"""

import copy
import pickle
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from xailogic.errors import DataError
from xailogic.features.feature import fold
from xailogic.rows.containers import as_list, field_names, is_sparse
from xailogic.rows.frames import Frame, is_frame
from xailogic.rows.headers import WrongColumns, match_names

MARK_ADVICE = "a row that is in the step's output columns must be given as xl.Transformed(values)"


@dataclass(frozen=True, eq=False)
class Preparation:
    """Some fitted steps, with what is known of the raw rows that they take."""

    step: str
    """The name of the last step."""
    pickled_steps: bytes = field(repr=False)
    """The list of steps. Fitting the user's Pipeline again cannot change this copy, and a batch's
    workers, which are given transformed rows, never need to open it."""
    takes: Literal["columns", "texts", "dicts"] = "columns"
    """What a raw row is: some columns, one text, or a dict with any keys."""
    names: tuple[str, ...] = ()
    """The raw columns, if the first step stores their names."""
    width: int | None = None
    """The number of raw columns, if the first step stores it."""
    types: Mapping[Any, Any] = field(default_factory=dict)
    """The type of each column of `data`, if that was a pandas frame: a name, or a category type."""

    @cached_property
    def steps(self) -> list[Any]:
        steps: list[Any] = pickle.loads(self.pickled_steps)
        return steps

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "steps"}

    def run(self, rows: Any) -> Any:
        """Return the steps' output for a raw table in any container."""
        table = self.as_table(rows)
        count = row_count(table)
        # A step may write into the table that it is given.
        output = copy.deepcopy(table)
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "X (has|does not have valid) feature names")
                for step in self.steps:
                    output = step.transform(output)
        except Exception as error:
            # The steps are the user's own code, which may raise anything.
            cause = f"{type(error).__name__}: {error}".strip().partition("\n")[0][:200]
            raise DataError(f"the steps up to {self.step!r} fail on this: {cause}") from error
        if not (is_frame(output) or is_sparse(output)):
            output = np.asarray(output)
        if len(output.shape) != 2 or output.shape[0] != count:
            raise DataError(
                f"the steps up to {self.step!r} must give a table with a row for each of the"
                f" {count:,} that they are given, but its shape is {output.shape}"
            )
        return output.tocsr() if is_sparse(output) else output

    def as_table(self, rows: Any) -> Any:
        """Put a raw table into the container, and the order of columns, that the steps take."""
        if isinstance(rows, str | Mapping) or not (is_sparse(rows) or hasattr(rows, "__len__")):
            raise DataError(f"expected a table of rows, not {type(rows).__name__}")
        if self.takes == "texts":
            return _texts(rows)
        if self.takes == "dicts":
            return rows.to_dict("records") if is_frame(rows) else list(map(dict, rows))
        if is_frame(rows):
            return self._in_order(rows)
        if is_sparse(rows) or (isinstance(rows, np.ndarray) and not rows.dtype.names):
            return self._from_matrix(rows) if rows.ndim == 2 else rows
        if all(isinstance(row, str) for row in rows):
            return rows
        return self._from_rows(list(rows))

    def table_of(self, row: Any) -> Any:
        """Return a table that holds one raw row."""
        if is_frame(row) or is_sparse(row) or (isinstance(row, np.ndarray) and row.ndim == 2):
            if row_count(row) != 1:
                raise DataError(f"expected one row, but the table has {row_count(row)}")
            return row
        if isinstance(row, np.ndarray) and self.takes == "columns":
            return row[None]
        return [row]

    def _in_order(self, frame: Any) -> Any:
        """Return a frame's raw columns under their own names, and without any others."""
        if not self.names:
            return frame
        table = Frame(frame)
        if table.header == list(self.names):
            return frame
        chosen = table.selected([table.header[place] for place in self._places(table.header)])
        if table.is_pandas:
            return chosen.set_axis(self.names, axis=1)
        import narwhals.stable.v2 as narwhals

        known = narwhals.from_native(chosen)
        return known.rename(dict(zip(known.columns, self.names, strict=True))).to_native()

    def _places(self, header: list[Any]) -> list[int]:
        try:
            return match_names(list(self.names), header)
        except WrongColumns as error:
            raise WrongColumns(f"{error}; rows are given raw, and {MARK_ADVICE}") from None

    def _from_matrix(self, matrix: Any) -> Any:
        self._check_width(matrix.shape[1])
        if self.names and not is_sparse(matrix):
            return self.frame(self.names, matrix)
        return matrix

    def _from_rows(self, rows: list[Any]) -> Any:
        """Make one table of rows that are lists, dicts, named tuples or pandas Series."""
        header, values = list(self.names) or header_of(rows[0]), []
        for row in rows:
            entries, own = entries_of(row), header_of(row)
            if own and own != header:
                places = self._places(own) if self.names else match_names(header, own)
                entries = [entries[place] for place in places]
            self._check_width(len(entries))
            values.append(entries)
        if len(set(map(len, values))) > 1:
            raise DataError("the rows differ in length")
        if not header and len(self.types) == len(values[0]):
            header = list(self.types)
        if header:
            # A Series of floats keeps its own type, which may be float32.
            is_float = all(getattr(row, "dtype", np.dtype(object)).kind == "f" for row in rows)
            return self.frame(header, np.array(rows) if is_float and own == header else values)
        has_text = any(isinstance(entry, str) for entries in values for entry in entries)
        return np.array(values if has_text else rows, dtype=object if has_text else None)

    def _check_width(self, width: int) -> None:
        if self.width not in (None, width):
            raise DataError(
                f"the row has {width} values, but a raw row has {self.width}; {MARK_ADVICE}"
            )

    def frame(self, header: Sequence[Any], rows: Any) -> Any:
        """Make a pandas frame, whose columns have the types of `data` where that loses nothing."""
        try:
            import pandas
        except ImportError:
            raise DataError("rows by name need pandas here; or give a data frame") from None
        frame = pandas.DataFrame(rows, columns=list(header)).infer_objects()
        types = {fold(name): kind for name, kind in self.types.items()}
        for name in frame.columns if frame.columns.is_unique else ():
            column, kind = frame[name], types.get(fold(name))
            if kind is not None and str(column.dtype) != str(kind):
                with suppress(TypeError, ValueError, OverflowError):
                    cast = column.astype(kind)
                    if ((cast == column) | (cast.isna() & column.isna())).all():
                        frame[name] = cast
        return frame


def row_count(table: Any) -> int:
    """Count the rows of a table, which may be a sparse matrix."""
    return int(table.shape[0]) if is_sparse(table) else len(table)


def rows_at(table: Any, start: int, stop: int) -> Any:
    """Return a run of a table's rows, in the same container."""
    if hasattr(table, "iloc"):
        return table.iloc[start:stop]
    return (table.tocsr() if is_sparse(table) else table)[start:stop]


def header_of(row: Any) -> list[Any]:
    """Return the names of a row's entries, or nothing if it has none."""
    return as_list(row.keys()) if hasattr(row, "keys") else list(field_names(row))


def entries_of(row: Any) -> list[Any]:
    """Return the entries of one raw row."""
    if isinstance(row, str | bytes | set) or not hasattr(row, "__iter__"):
        raise DataError(f"expected one row of values, not {type(row).__name__}")
    return as_list(row.values() if isinstance(row, Mapping) else row)


def _texts(rows: Any) -> list[str | bytes]:
    """Return the documents of a list, a Series or a table of one column."""
    if is_frame(rows):
        frame = Frame(rows)
        named = [place for place, name in enumerate(frame.header) if fold(name) == "text"]
        if len(frame.header) > 1 and not named:
            raise DataError("the steps take texts, so give one column, or call that column 'text'")
        rows = frame.values(named[0] if named else 0)
    texts = []
    for row in as_list(rows):
        entries = [row] if isinstance(row, str | bytes | float | None) else entries_of(row)
        if len(entries) != 1 or not isinstance(entries[0], str | bytes):
            raise DataError(f"a raw row is one text, not {row!r:.40}; {MARK_ADVICE}")
        texts.append(entries[0])
    return texts
