"""Turning the rows that a user gives into rows of a model's features.

Every row from a user passes through `GivenRows` before `Columns` reads it. For most models that
changes nothing. For one that is loaded with `after=`, it runs the Pipeline's first steps on each
raw row. The instances that the library makes up are never raw, and go straight to `Columns`.
"""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from xailogic.arrays import Floats
from xailogic.errors import DataError
from xailogic.features.feature import fold
from xailogic.rows.columns import Columns, Row
from xailogic.rows.containers import FullValues, is_always_full, is_sparse
from xailogic.rows.frames import Frame, is_frame
from xailogic.rows.preparation import (
    MARK_ADVICE,
    Preparation,
    entries_of,
    header_of,
    rows_at,
)
from xailogic.rows.transformed import Transformed, has_answers, is_answer


@dataclass(frozen=True)
class GivenRows:
    """Reads a user's rows, after running a model's preparation on them if it has one."""

    columns: Columns
    preparation: Preparation | None = None

    def row(self, row: Any, partial: bool = False) -> Row:
        """Read one row. `partial` is as in `Columns.row`."""
        if self.preparation is None or is_marked(row):
            return self.columns.row(row, partial)
        if partial and _leaves_undefined(row):
            raise DataError(f"the steps cannot run on a partial row; {MARK_ADVICE}")
        read = self.columns.row(self.output(self.preparation.table_of(row)))
        if self.columns.depends_on_types:
            return read
        # The user never sees that a step gives float32, so answers are in float64.
        return Row(FullValues(read.values), read.point, read.defined)

    def table(self, rows: Any) -> Floats:
        """Return the points of many rows."""
        if self.preparation is None:
            return self.columns.table(rows)
        if has_marked_rows(rows):
            return np.concatenate([self._point(row) for row in rows])
        if isinstance(rows, list) and not rows:
            return self.columns.table(rows)
        return self.columns.table(self.output(rows))

    def _point(self, row: Any) -> Floats:
        assert self.preparation is not None
        if is_marked(row):
            return self.columns.table([row])
        return self.table(self.preparation.table_of(row))

    def output(self, rows: Any) -> Any:
        """Return a raw table in the model's columns.

        A table by name may show that it is in those columns already, by holding all of them, among
        which is one that no raw row has. If it holds the raw columns too, the two must agree.
        """
        assert self.preparation is not None
        if not self._names_new_columns(rows):
            output = self.preparation.run(rows)
            self._warn_of_copied_answers(rows, output)
            return output
        if not self._raw_names <= set(map(fold, _header(rows))):
            return rows
        output = self.preparation.run(rows)
        as_given, computed = self.columns.table(rows), self.columns.table(output)
        if not np.allclose(as_given, computed, rtol=1e-12, atol=0, equal_nan=True):
            raise DataError(
                "this holds both the raw columns and those after the step"
                f" {self.preparation.step!r}, and the steps give other values for them; leave out"
                f" the new columns to give it raw, or else {MARK_ADVICE}"
            )
        return output

    @cached_property
    def _raw_names(self) -> set[str]:
        assert self.preparation is not None
        return set(map(fold, self.preparation.names or self.preparation.types))

    @cached_property
    def _new_names(self) -> set[str]:
        return set(map(fold, self.columns.names))

    def _names_new_columns(self, rows: Any) -> bool:
        if not self._raw_names or self._new_names <= self._raw_names:
            return False
        return self._new_names <= set(map(fold, _header(rows)))

    def _warn_of_copied_answers(self, rows: Any, output: Any) -> None:
        """Warn of a raw row that is an answer's instance without its mark, if that matters."""
        if not has_answers() or is_sparse(rows) or is_sparse(output):
            return
        for number, values in enumerate(_rows_of_width(rows, len(self.columns.features))):
            if not is_answer(values):
                continue
            after = next(_rows_of_width(rows_at(output, number, number + 1), len(values)), ())
            if not is_answer(after):
                warnings.warn(
                    "a row equals the instance of an earlier answer, but is read as a raw row, so"
                    f" the steps run on it; {MARK_ADVICE}",
                    stacklevel=5,
                )
                return


def is_marked(row: Any) -> bool:
    """Tell whether a row is known not to be raw: it is marked so, or has already been read."""
    return isinstance(row, Transformed | Row | FullValues)


def has_marked_rows(rows: Any) -> bool:
    """Tell whether a table is a list with some row that is not raw."""
    return isinstance(rows, list | tuple) and any(map(is_marked, rows))


def _header(rows: Any) -> list[Any]:
    """Return the names of a table's columns, or nothing if it has none."""
    if is_frame(rows):
        return Frame(rows).header
    return header_of(rows[0]) if isinstance(rows, list | tuple) and rows else []


def _leaves_undefined(row: Any) -> bool:
    """Tell whether a list or a dict holds None, which in a binding stands for any value."""
    is_plain = isinstance(row, list | tuple | dict) and not is_always_full(row)
    return is_plain and any(entry is None for entry in entries_of(row))


def _rows_of_width(rows: Any, width: int) -> Iterator[Sequence[Any]]:
    """Yield the values of each row of a table, if its rows have this many."""
    if is_frame(rows):
        frame = Frame(rows)
        if len(frame.header) == width:
            yield from zip(*map(frame.values, range(width)), strict=True)
        return
    for row in rows.tolist() if isinstance(rows, np.ndarray) else rows:
        if isinstance(row, str | bytes) or len(row) != width:
            return
        yield entries_of(row)
