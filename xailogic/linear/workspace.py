"""The workspace and the case of a linear model, through which the usual questions are asked."""

import math
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from cachetools import LRUCache

from xailogic.arrays import Array, Floats
from xailogic.backends.oracle import FeatureSet
from xailogic.backends.workspace import Case, Workspace
from xailogic.encode.knowledge import holds, related_in
from xailogic.errors import DataError, Disagreement, QueryError
from xailogic.features.constraints import Constraint
from xailogic.features.extents import Extent, plain
from xailogic.features.float32_safe import copies
from xailogic.features.space import Space, members
from xailogic.linear.box import Box, WithinRounding
from xailogic.linear.oracle import LinearOracle
from xailogic.linear.pieces import Pieces
from xailogic.linear.pseudo_boolean import SolverOracle
from xailogic.models.body import needs_cells
from xailogic.models.linear import LinearForm, NumberType
from xailogic.models.linear.form import LARGEST_TERM
from xailogic.rows import Row
from xailogic.rows.float32 import SHORT_INTEGERS
from xailogic.scope import Origin, Scope
from xailogic.solvers.deadline import Deadline
from xailogic.solvers.registry import ALL

_COMPUTED_IN_FLOAT32 = frozenset({"float32", *SHORT_INTEGERS}) - {"bool"}
"""The column types that can make the source compute in float32."""
_KEPT = 64
"""How many boxes are cached, and how many scopes."""


class LinearWorkspace(Workspace):
    """A workspace whose searches are over a `Box` of real numbers. It has no oracle over cells."""

    _last_replayed: tuple[list[Any], tuple[Floats, Floats, Box]] | None = None

    @cached_property
    def form(self) -> LinearForm:
        """The model, arranged by feature."""
        form = self.model.inner.linear
        assert form is not None
        return form

    @cached_property
    def is_number(self) -> Array:
        """Whether each feature is numeric."""
        return np.array([feature.kind == "numeric" for feature in self.model.features])

    @cached_property
    def _boxes(self) -> LRUCache[tuple[Space, NumberType], Box]:
        return LRUCache(_KEPT)

    @cached_property
    def _scopes(self) -> LRUCache[tuple[int, Box], tuple[Scope, Scope]]:
        return LRUCache(_KEPT)

    def box(self, space: Space | None = None, number_type: NumberType = "float64") -> Box:
        """Return the instances in the cells of the workspace's space, or of a finer one."""
        key = self.space if space is None else space, number_type
        box = self._boxes.get(key)
        if box is None:
            cells = Pieces.of(self.form, key[0])
            box = self._boxes[key] = Box(
                self.form, cells, self.form.ranges, self._all_constraints, number_type
            )
        return box

    def bounded(self, scope: Scope, box: Box | None = None) -> Scope:
        """Add the ranges of a box to a scope, each with where it came from."""
        box = box or self.box()
        # The entry holds the scope itself, so that no other scope can take over its id.
        if (id(scope), box) not in self._scopes:
            is_widened = (box.ranges != self.form.ranges).any(axis=0).tolist()
            ends = list(zip(*box.ranges.tolist(), strict=True))
            ranges: dict[Origin, dict[str, tuple[float, float]]] = {
                Origin.DECLARED: {},
                Origin.ROW: {},
                Origin.DATA: {},
            }
            for feature, origin in self.form.origins.items():
                source = Origin.ROW if is_widened[feature] else Origin(origin)
                ranges[source][self.names[feature]] = ends[feature]
            ranged = scope.within_ranges(ranges)
            if box.number_type == "float32":
                ranged = ranged.in_float32(self.names[feature] for feature in self.form.origins)
            self._scopes[id(scope), box] = scope, ranged
        return self._scopes[id(scope), box][1]

    def case(self, row: Any, space: Space | None = None) -> "LinearCase":
        """Read a user's row, and refuse one whose own class is not certain."""
        started, form = time.perf_counter(), self.form
        parsed = self._as_written(self.model.inner.given.row(row))
        if self.knowledge:
            self.check_row(parsed)
        point = parsed.point
        space = (self.space if space is None else space).admitting(point)
        box = self.box(space, _number_type(parsed))
        if not box.holds(point):
            box = box.widened(point)
            self._require_finite(box, parsed)
        shares = form.shares(point)
        scores = shares.sum(axis=0) + form.body.base
        label = form.body.classify(scores[None]).item(0)
        if not form.is_certain(scores, box.band, (label,)):
            raise WithinRounding(
                "the class of this row is not certain: its score lies within rounding error"
                f" ({box.band.max():.2g}) of the model's boundary, so the source's own predict may"
                " give either class"
            )
        oracle = self.row_oracle(box, point, shares)
        order = self.model.inner.features_read
        if (gains := oracle.gains(self.model.inner.classes_but(label))) is not None:
            # Deletion first tries the features that can do least to change the class.
            order = order[(gains.gains[order] / -gains.leads).max(axis=1).argsort(kind="stable")]
        return LinearCase(
            self, parsed, space, space.cells(point), label, order.tolist(), started, oracle
        )

    def _as_written(self, row: Row) -> Row:
        """Read each weighted float32 as the shortest decimal that rounds to it, such as 0.01.

        The band for float32 rows covers that rounding. Read exactly, 0.01 would be 0.0099999998,
        which lies off the data's precision and outside a range that starts at 0.01.
        """
        if "float32" not in row.form.types:
            return row
        features = [f for f in self.form.origins if row.form.types[f] == "float32"]
        point = row.point.copy()
        with np.errstate(over="ignore"):
            singles = point[features].astype(np.float32)
        point[features] = np.where(
            singles == point[features], singles.astype(str).astype(float), point[features]
        )
        # A number must not cross the edge of a bin.
        point = np.where(self.form.places(point) == self.form.places(row.point), point, row.point)
        values = (
            code if abs(code - old) > 0 else value
            for value, code, old in zip(row.values, point.tolist(), row.point.tolist(), strict=True)
        )
        return self.model.inner.columns.full_row(values, point, row.form, row.given)

    def row_oracle(
        self, box: Box, point: Floats, shares: Floats, is_cautious: bool = False
    ) -> LinearOracle:
        """Make the oracle of one row: the closed form, or else the solver that was named."""
        if self.solver in ("auto", ALL):
            return LinearOracle(box, point, shares, is_cautious)
        return SolverOracle(box, point, shares, is_cautious, self.solver)

    def _require_finite(self, box: Box, row: Row) -> None:
        """Refuse a row that widens a range to where the model has no finite score."""
        for feature in np.flatnonzero(~np.isnan(box.ranges[0])).tolist():
            ends, curve = box.ranges[:, feature], self.form.curves.get(feature)
            if not (abs(curve(ends) if curve else ends) <= LARGEST_TERM).all():
                raise DataError(
                    f"the linear model has no finite score where {self.names[feature]!r} is"
                    f" {plain(row.values[feature])}"
                )

    # The band covers float32, so a linear model needs no variant for it.

    def for_number_type(self, row: Row) -> Workspace:
        return self

    @property
    def float32_safe(self) -> Workspace:
        return self

    def oracle(self, space: Space) -> NoReturn:
        raise needs_cells("this question")

    def constrained(self, space: Space, constraints: Sequence[Constraint] = ()) -> NoReturn:
        raise needs_cells("this question")

    def check_knowledge(self, deadline: Deadline) -> None:
        if not self.satisfiable(self.space, (), deadline):
            raise QueryError("assume is contradictory: no instance within the ranges satisfies it")

    def satisfiable(self, space: Space, more: Sequence[Constraint], deadline: Deadline) -> bool:
        box = self.box(space)
        return box.any_instance(box.node.under(more), deadline) is not None

    def _replayed(self, instance: list[Any]) -> tuple[Floats, Floats, Box]:
        """Read an answer as the user will see it. Return its point, its scores and its box."""
        # An answer is confirmed, and then at once asked about its number type.
        if self._last_replayed is None or self._last_replayed[0] != instance:
            point = self.model.inner.columns.row(instance).point
            replayed = point, self.form.scores(point), self.box().widened(point)
            self._last_replayed = list(instance), replayed
        return self._last_replayed[1]

    def confirm(self, instance: list[Any], wanted: Collection[int]) -> int:
        point, scores, box = self._replayed(instance)
        is_admitted = all(holds(part, point) for part in self._all_constraints)
        if not (is_admitted and self.form.is_certain(scores, box.band, wanted)):
            raise Disagreement("the search found an instance that the model contradicts")
        return self.form.body.classify(scores[None]).item(0)

    def is_float32_safe(self, instance: list[Any], wanted: Collection[int] | None = None) -> bool:
        return self._is_safe(*self._replayed(instance), wanted)

    def is_safe(self, point: Floats) -> bool:
        """Tell whether a point keeps its class in float32 and in 15 digits."""
        return self._is_safe(point, self.form.scores(point), self.box().widened(point), None)

    def _is_safe(
        self, point: Floats, scores: Floats, box: Box, wanted: Collection[int] | None
    ) -> bool:
        form = self.form
        wanted = wanted or form.body.classify(scores[None]).tolist()
        if not form.is_certain(scores, box.float32_band, wanted):
            return False
        if not form.has_bins:
            return True
        places = form.places(point)
        return all(
            (form.places(copy) == places).all() for copy in copies(self.model.features, point)
        )

    def instance(
        self, space: Space, cells: Array, near: Row | None = None, where: Sequence[Constraint] = ()
    ) -> list[Any]:
        """Turn a point that a search found into users' values."""
        return self.decoded(cells.tolist(), near)


def _number_type(row: Row) -> NumberType:
    """Return the shortest type in which the source may compute on a row."""
    return "float64" if _COMPUTED_IN_FLOAT32.isdisjoint(row.form.types) else "float32"


@dataclass(frozen=True, eq=False)
class LinearCase(Case):
    """One row of a linear model. Its `cells` are only those of its categories and bins."""

    workspace: LinearWorkspace
    closed_forms: LinearOracle
    """The row's oracle. It is `oracle` too, which other models' cases declare with another type."""

    @property
    def box(self) -> Box:
        """The instances that questions about this row range over."""
        return self.closed_forms.box

    @property
    def oracle(self) -> Any:
        return self.closed_forms

    @property
    def anchor(self) -> Any:
        return self.row.point

    def bounded(self, scope: Scope) -> Scope:
        return self.workspace.bounded(scope, self.box)

    def cautious(self) -> "LinearCase":
        """Return the case whose oracle takes an instance within the band for one of any class."""
        usual = self.closed_forms
        oracle = self.workspace.row_oracle(usual.box, usual.point, usual.shares, is_cautious=True)
        return replace(self, closed_forms=oracle)

    def rule_of(self, kept: FeatureSet) -> tuple[Extent, ...]:
        """Describe each kept feature: by its value if that matters, and else by its cell."""
        codes, axes, cells = self.row.point.tolist(), self.space.axes, self.cells.tolist()
        is_exact = self.box.form.origins.keys() | related_in(self.workspace.constraints)
        rule = []
        for index in members(kept):
            feature, code = axes[index].feature, codes[index]
            if index in is_exact and feature.kind == "numeric" and math.isfinite(code):
                below = code - 1 if feature.integer else math.nextafter(code, -math.inf)
                rule.append(Extent(feature, ((below, code),)))
            else:
                rule.append(axes[index].extent(1 << cells[index]))
        return tuple(rule)

    def as_printed(self) -> Case:
        return self

    def _placed_in(self, workspace: Workspace, row: Row) -> Case:
        if workspace is self.workspace:
            return self
        return replace(workspace.case(row), started=self.started)
