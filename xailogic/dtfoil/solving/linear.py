"""Queries and programs about a bound row of a linear model, on the lemma loop.

The model has no cells that decide its class. But a *part* of a row needs none: each feature either
keeps the row's value or is free. So each weighted number of a bound row gets a cell of its own, and
the model's search says whether some instance of a set of cells has a class. Anything that needs the
class of a wider cell is refused.

The *lemma loop* solves a query without the model's rules, and asks the model about each
candidate (see `theory`). A *code* is the float that stands for a value, and an `anchor` holds
the cells of the row around which a search runs.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NoReturn, cast

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.backends.oracle import (
    Classes,
    Empty,
    FeatureOracle,
    FeatureSet,
    Found,
    Region,
    pack,
)
from xailogic.backends.workspace import Workspace
from xailogic.dtfoil.language.partials import UNDEFINED, Partial
from xailogic.dtfoil.solving.structure import Structure
from xailogic.errors import ModelError
from xailogic.features.conditions import Condition
from xailogic.features.space import Space
from xailogic.linear.box import WithinRounding
from xailogic.linear.oracle import NAME, LinearOracle
from xailogic.linear.workspace import LinearWorkspace
from xailogic.models.body import needs_cells
from xailogic.models.linear import Linear
from xailogic.models.model import Model, altered
from xailogic.solvers import Deadline
from xailogic.solvers.rules import rules


def refusal(subject: str) -> ModelError:
    """Make the error that refuses a query about a linear model, and says what to ask instead."""
    return ModelError(
        f"{needs_cells(subject)}. As it is, it answers queries about the parts of one bound row,"
        " and counterfactual, robustness, fairness and equivalent answer about other instances"
    )


def around_rows(workspace: LinearWorkspace, rows: Mapping[str, Any]) -> Workspace:
    """Return a workspace in which the bound rows' numbers are cells, and lie within the ranges."""
    points = [workspace.model.inner.columns.row(row, partial=True) for row in rows.values()]
    values = {
        (feature, row.point.item(feature))
        for row in points
        for feature in workspace.form.origins
        if row.defined[feature] and math.isfinite(row.point[feature])
    }
    make = partial(_pinned_workspace, workspace, sorted(values))
    return workspace.resource(("around rows", frozenset(values)), make)


def _pinned_workspace(workspace: LinearWorkspace, values: list[tuple[int, float]]) -> Workspace:
    """Return a workspace whose model has a cell for exactly each of these values.

    Each value is a feature with its code. The feature's range is widened to hold it.
    """
    model = workspace.model
    body, conditions = cast(Linear, model.inner.body), model.inner.conditions
    numbers = list(body.numbers)
    terms = {conditions[test].feature: n for n, test in enumerate(body.tests[: len(numbers)])}
    for feature, code in values:
        if ends := numbers[terms[feature]].range:
            wider = min(ends[0], code), max(ends[1], code)
            numbers[terms[feature]] = replace(numbers[terms[feature]], range=wider)
    pins = (Condition(f, (math.nextafter(code, -math.inf), code), False) for f, code in values)
    body = replace(body, numbers=tuple(numbers))
    pinned: Model = altered(model, body=body, conditions=(*conditions, *pins))
    return workspace.variant(pinned, pinned)


class PartOracle(FeatureOracle):
    """Decides which changes to a row can give a class. Its points are the cells of a space."""

    name = NAME

    def __init__(self, workspace: LinearWorkspace, space: Space) -> None:
        self._space, self.box = space, workspace.box(space)
        self._rows: dict[bytes, LinearOracle] = {}

    def codes(self, cells: Sequence[int]) -> Floats:
        """Return a point in some cells, or refuse a weighted number's cell that has two values."""
        point = self.box.centre.copy()
        for feature, cell in enumerate(cells):
            axis = self._space.axes[feature]
            if cell == UNDEFINED:
                continue
            point[feature] = axis.typical(cell)
            if feature in self.box.form.origins and cell <= len(axis.cuts):
                least, most = self._space.exact[:, self._space.offsets[feature] + cell].tolist()
                if least != most:
                    raise refusal(f"an instance whose {axis.feature.name!r} is not a bound row's")
                point[feature] = least
        return point

    def _around(self, cells: Ints) -> LinearOracle:
        """Return the oracle of the row that has these cells."""
        if (key := cells.tobytes()) not in self._rows:
            point = self.codes(cells.tolist())
            self._rows[key] = LinearOracle(self.box, point, self.box.form.shares(point))
        return self._rows[key]

    def _in_cells(self, answer: Any, anchor: Ints) -> Any:
        """Turn a point of codes into cells. A change within the row's cell counts as none."""
        if not isinstance(answer, Found):
            return answer
        return Found.at(self._space.cells(answer.point), anchor)

    def find(self, region: Region, wanted: Classes, deadline: Deadline) -> Found | Empty:
        """Find an instance of a wanted class in the region, by the linear oracle of its row."""
        assert not region.within
        answer = self._around(region.anchor).find(region, wanted, deadline)
        return cast(Found | Empty, self._in_cells(answer, region.anchor))

    def lightest_change(
        self,
        region: Region,
        moved: FeatureSet,
        wanted: Classes,
        weights: Floats,
        deadline: Deadline,
    ) -> Found | Empty:
        """Pass the question to the linear oracle of the region's row, and answer in cells."""
        oracle = self._around(region.anchor)
        answer = oracle.lightest_change(region, moved, wanted, weights, deadline)
        return cast(Found | Empty, self._in_cells(answer, region.anchor))

    def completed(self, cells: Sequence[int], wanted: Classes, deadline: Deadline) -> Found | None:
        """Find a completion of a partial instance that has a wanted class."""
        point = self.codes(cells)
        is_defined = np.array(cells) != UNDEFINED
        node = LinearOracle(self.box, point, self.box.form.shares(point)).keeping(pack(is_defined))
        found = self.box.find(node, wanted, point, deadline)
        return None if found is None else Found.at(self._space.cells(found), np.array(cells))


class LinearStructure(Structure):
    """A linear model over cells in which each number of a bound row stands alone."""

    has_theory_option = True  # The lemma loop is the only route.

    @cached_property
    def oracle(self) -> Any:
        return PartOracle(cast(LinearWorkspace, self.workspace), self.space)

    def require_cells(self, subject: str) -> NoReturn:
        raise refusal(subject)

    def _classifier(self) -> str:
        """Return only the declarations that users' programs rely on. The model has no rules."""
        return rules("theory.lp", "class_by_witness.lp")

    def completion(
        self, partial: Partial, without: int | None, deadline: Deadline, near: Ints | None = None
    ) -> Found | None:
        wanted = self.workspace.model.inner.classes_but(without)
        return cast(Found | None, self.oracle.completed(partial.cells, wanted, deadline))

    def shared_class(self, partial: Partial, deadline: Deadline) -> int | None:
        labels = range(len(self.workspace.model.classes))
        return next((c for c in labels if self.completion(partial, c, deadline) is None), None)

    def label(self, cells: Sequence[int] | Ints) -> int:
        """Return the class of a full instance, or refuse one whose class rounding could change."""
        point, box = self.oracle.codes(list(cells)), self.oracle.box
        label = int(self.workspace.model.inner.decide(point[None])[0])
        if not box.is_certain(point, {label}):
            raise WithinRounding(
                "the class of a bound row is not certain: its score lies within rounding error"
                " of the model's boundary"
            )
        return label
