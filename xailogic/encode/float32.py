"""A model as its source sees the rows that come in float32.

The *source* is the trained object that the model was loaded from. A *cut* is a threshold of the
model, and a row's *form* is its container together with its columns' types.

A model's cuts are exact for float64. A user who keeps rows in float32 stores a changed value in
float32 too, and a Pipeline then scales it in float32, so the class changes at slightly different
values. To find the nearest change on such a row's own number type, the cuts are moved to those
values, and the search runs as usual.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from xailogic.arrays import Floats
from xailogic.errors import DataError
from xailogic.features.conditions import Condition
from xailogic.features.feature import Feature
from xailogic.features.floats import LARGEST_SINGLE, single_cuts
from xailogic.features.intake import RowForm
from xailogic.models.model import Model, altered
from xailogic.rows import Row
from xailogic.rows.containers import FullValues
from xailogic.rows.float32 import as_float64


def float32_columns(features: Sequence[Feature], form: RowForm) -> tuple[int, ...]:
    """Return the numeric features that a row of this form holds in float32."""
    return tuple(
        index
        for index, number_type in enumerate(form.types)
        if number_type == "float32" and features[index].kind == "numeric"
    )


def as_given(features: Sequence[Feature], row: Row) -> Row:
    """Return a row with the user's own numbers, where reading it put float64s in their place."""
    if row.given is None:
        return row
    values = list(row.values)
    for index in np.flatnonzero((row.given < row.point) | (row.given > row.point)).tolist():
        values[index] = features[index].decode(row.given.item(index))
    return replace(row, values=FullValues(values), point=row.given, given=None)


@dataclass(frozen=True)
class Float32Reading:
    """How the source reads the numbers of rows that have one form."""

    form: RowForm
    rounded: tuple[int, ...]
    """The features that are stored in float32."""
    rescaled: tuple[int, ...]
    """The features on which a Pipeline computes in float32, so that `float32_differs` applies."""

    @classmethod
    def of(cls, features: Sequence[Feature], row: Row) -> Self | None:
        """Work out the reading of a row's form.

        It is None if the row has no float32, or if its mix of types is not the one for which the
        model was loaded, so that the source's rounding is unknown.
        """
        rounded = float32_columns(features, row.form)
        if not rounded:
            return None
        # One value from a range that float32 reads otherwise shows whether those ranges apply.
        probe = row.point.copy()
        for index, feature in enumerate(features):
            if ranges := _misread_ranges(feature):
                probe[index] = ranges[0][1]
        try:
            read = as_float64(features, probe[None], row.form)[0]
        except DataError:
            return None
        moved = np.flatnonzero((read < probe) | (read > probe)).tolist()
        return cls(row.form, rounded, tuple(f for f in moved if _misread_ranges(features[f])))

    def applied(self, model: Model) -> Model:
        """Return the model that classifies each number as the source does in this form.

        The model itself is returned if no cut moves, as with every source that casts its input to
        float32 before anything else.
        """
        affected = {*self.rounded, *self.rescaled}
        conditions = tuple(
            self._moved(condition, model.features[condition.feature])
            if condition.feature in affected
            else condition
            for condition in model.inner.conditions
        )
        return (
            model if conditions == model.inner.conditions else altered(model, conditions=conditions)
        )

    def _moved(self, condition: Condition, feature: Feature) -> Condition:
        """Move each cut of a condition to the greatest number that is read as at most that cut."""
        ranges = _misread_ranges(feature) if condition.feature in self.rescaled else []
        cuts: set[float] = set()
        for cut in condition.cuts:
            read_above = [low for low, _, read in ranges if low < cut < read]
            read_below = [high for _, high, read in ranges if read <= cut < high]
            moved = min(read_above) if read_above else max(read_below, default=cut)
            if abs(moved) < LARGEST_SINGLE:
                moved = single_cuts(np.array([moved])).item()
            # Two cuts that meet have no number between them, and cancel.
            cuts ^= {moved}
        return condition._replace(cuts=tuple(sorted(cuts)))

    def read(self, features: Sequence[Feature], point: Floats) -> Floats:
        """Store a point in this form, and return the float64 codes that the source treats alike."""
        stored, columns = point.copy(), list(self.rounded)
        with np.errstate(over="ignore"):
            stored[columns] = point[columns].astype(np.float32)
        return np.asarray(as_float64(features, stored[None], self.form)[0])


def _misread_ranges(feature: Feature) -> list[tuple[float, ...]]:
    """List each finite `(low, high, read)` in which a float32 is treated as the float64 `read`."""
    return [
        interval
        for interval in feature.float32_differs
        if len(interval) == 3 and all(map(math.isfinite, interval))
    ]
