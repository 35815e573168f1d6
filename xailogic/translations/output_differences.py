"""Whether two regressors' outputs ever differ by more than a tolerance.

For each of the two directions, a model of the *difference* says where one output exceeds the other
by more. Where both outputs are linear in their sums, that model is first approximated by one sum of
trees, in which the trees that the two share cancel. It has room for all rounding, so it can prove
that there is no difference. What it leaves open goes to an exact combination of the two models.
"""

import math
import time
from collections.abc import Hashable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.backends.oracle import Found
from xailogic.backends.workspace import Workspace, anywhere
from xailogic.encode.weights import real
from xailogic.errors import ModelError, QueryError
from xailogic.features.conditions import Condition
from xailogic.features.space import Space
from xailogic.formats.population import read_population
from xailogic.models.alignment import aligned, feature_places
from xailogic.models.combinations import Combination, Member
from xailogic.models.model import Model
from xailogic.models.output_names import amount
from xailogic.models.outputs import scored
from xailogic.models.regression import output_name, uncut
from xailogic.models.sums import Cutoffs, Ensemble, Link
from xailogic.models.trees import LEAF, Trees
from xailogic.population.dummies import DummyGroup
from xailogic.results import EquivalenceResult, Status
from xailogic.scope import Scope
from xailogic.solvers.deadline import Deadline, OutOfTime
from xailogic.translations.affected_rows import AffectedRows

_EXCEEDS = frozenset({1})


def equivalent_outputs(
    a: Model, b: Model, tolerance: Any, deadline: Deadline, data: Any = None
) -> EquivalenceResult:
    """Prove that two regressors differ by at most a tolerance, or find a row where they do not."""
    started = time.perf_counter()
    if isinstance(tolerance, bool) or not 0 <= real(tolerance) < math.inf:
        raise QueryError(f"tolerance must be a finite number from 0, not {tolerance!r:.60}")
    if output_name(a) is None or output_name(b) is None:
        raise ModelError("outputs are compared between two regressors, and one is a classifier")
    a, b, tolerance = uncut(a), uncut(b), real(tolerance)
    left, right, space = aligned(a, b)
    counted: dict[str, Any] = {}
    groups: tuple[DummyGroup, ...] = ()
    if data is not None:
        rows = AffectedRows(data, a, b)
        population = rows.population(left.features, feature_places(a, b))
        first, second = (_on_rows(model, data, population.positions) for model in (a, b))
        counted = population.affected(abs(first - second) > tolerance)
        groups = population.dummy_groups
    space = space.with_missing.refined(test for group in groups for test in group.conditions)
    result = EquivalenceResult(
        "equivalence",
        Status.UNKNOWN,
        None,
        "Time ran out: no difference was found, and none is ruled out.",
        names=tuple(left.inner.columns.names),
        scope=_scope(left, right, space, groups),
        question={"tolerance": tolerance},
        solver="auto",
        **counted,
    )
    if counted.get("rows_affected"):
        summary = f"The outputs differ{_by_more(tolerance)} on some of the data's rows."
        result = replace(result, status=Status.SOLVED, holds=False, summary=summary)
    with suppress(OutOfTime):
        cells = _Search(left, right, space, groups, tolerance).find(deadline)
        if cells is not None:
            result = _refuted(result, left, right, space.values(cells), tolerance)
        elif result.holds is None:
            within = f"within {amount(tolerance)} of each other" if tolerance else "equal"
            summary = f"The outputs are {within}: proved for every input in scope that both accept."
            result = replace(result, status=Status.SOLVED, holds=True, summary=summary)
    return replace(result, seconds=time.perf_counter() - started)


def _on_rows(model: Model, data: Any, positions: Ints) -> Floats:
    """Compute a regressor's output on some of the data's rows, as it reads them itself."""
    own = read_population(data, model)
    return model.inner.outputs(own.points[np.isin(own.positions, positions)])


def _by_more(tolerance: float) -> str:
    return f" by more than {amount(tolerance)}" if tolerance else ""


def _scope(left: Model, right: Model, space: Space, groups: tuple[DummyGroup, ...]) -> Scope:
    read = np.union1d(left.inner.features_read, right.inner.features_read)
    names = left.inner.columns.names
    dummies = {f"{group.prefix}*": [names[f] for f in group.features] for group in groups}
    return Scope.of(space, read.tolist()).within_data(dummies=dummies)


def _refuted(
    result: EquivalenceResult, left: Model, right: Model, witness: list[Any], tolerance: float
) -> EquivalenceResult:
    point = left.inner.columns.row(witness).point[None]
    first, second = (model.inner.outputs(point).item(0) for model in (left, right))
    assert abs(first - second) > tolerance
    summary = (
        f"The outputs differ{_by_more(tolerance)}: on the witness the first gives"
        f" {amount(first)}, and the second {amount(second)}."
    )
    return replace(
        result,
        status=Status.SOLVED,
        holds=False,
        summary=summary,
        witnesses=[witness],
        outputs=[first, second],
    )


@dataclass(frozen=True)
class _Search:
    """The search for an instance on which two aligned regressors differ past a tolerance."""

    left: Model
    right: Model
    space: Space
    groups: tuple[DummyGroup, ...]
    tolerance: float

    def find(self, deadline: Deadline) -> Ints | None:
        """Return the cells of such an instance, or None if there is none. Raises `OutOfTime`."""
        conditions, (first, second) = _on_shared_conditions(self.left, self.right)
        if _are_identical(first, second):
            return None
        directions = [(first, second), (second, first)]
        # A hard proof in one direction must not keep an easy witness in the other from being found.
        for is_exact, share in ((False, 0.25), (False, 0.5), (True, 0.25), (True, 1.0)):
            for pair in list(directions):
                body = (_exact if is_exact else _approximate)(*pair, self.tolerance)
                if body is None:
                    continue
                model = Model(self.left.features, (0, 1), conditions, body)
                with suppress(OutOfTime):
                    cells = self._exceeding(model, deadline.share(share))
                    if cells is None:
                        directions = [other for other in directions if other is not pair]
                    elif self._differs(cells):
                        return cells
        if directions:
            raise OutOfTime
        return None

    def _exceeding(self, model: Model, deadline: Deadline) -> Ints | None:
        with closing(Workspace(model)) as workspace:
            found = workspace.keeping(self.groups).oracle(self.space)
            answer = found.find(anywhere(self.space), _EXCEEDS, deadline)
        return answer.cells if isinstance(answer, Found) else None

    def _differs(self, cells: Ints) -> bool:
        point = self.space.point(cells)[None]
        first, second = (model.inner.outputs(point).item(0) for model in (self.left, self.right))
        return abs(first - second) > self.tolerance


def _on_shared_conditions(*models: Model) -> tuple[tuple[Condition, ...], list[Ensemble]]:
    """Renumber the models' trees, so that equal conditions have one number in all of them."""
    numbers: dict[Condition, int] = {}
    bodies = []
    for model in models:
        body = scored(model.inner.body)
        if not isinstance(body, Ensemble):
            raise ModelError(
                "outputs are compared between trees or sums of trees only; to compare a linear"
                " regressor, load both models with the same above="
            )
        own = [numbers.setdefault(test, len(numbers)) for test in model.inner.conditions]
        test = np.array([*own, LEAF])[body.trees.test]
        bodies.append(replace(body, trees=replace(body.trees, test=test)))
    return tuple(numbers), bodies


def _each_tree(body: Ensemble) -> Iterator[tuple[Hashable, Trees, Floats]]:
    """Yield each tree with its nodes' values, after a key that equal shapes share."""
    for index in range(len(body.trees)):
        tree, nodes = body.trees.some(slice(index, index + 1))
        values = np.where(tree.test == LEAF, body.values[nodes, 0], 0).astype(np.float64)
        yield (tree.test.tobytes(), tree.low.tobytes()), tree, values


def _are_identical(first: Ensemble, second: Ensemble) -> bool:
    """Tell whether two sums take the same steps in the same arithmetic."""
    parts = [
        (body.link, body.base.tobytes(), [(key, own.tobytes()) for key, _, own in _each_tree(body)])
        for body in (first, second)
    ]
    return parts[0] == parts[1]


def _approximate(higher: Ensemble, lower: Ensemble, tolerance: float) -> Ensemble | None:
    """Build a sum whose class 1 holds wherever one output exceeds the other past the tolerance.

    Return None unless both outputs are linear in their sums.
    """
    merged: dict[Hashable, tuple[Trees, Floats]] = {}
    start = error = 0.0
    for sign, body in ((1, higher), (-1, lower)):
        if body.link.function != "identity" or body.link.target_steps:
            return None
        unit, offset = body.link.scale / body.link.divisor, sum(body.link.offsets)
        start += sign * (float(body.base[0]) * unit + offset)
        # Each addition and each step of the link rounds, here and in the model.
        (sums,) = body.partial_sums
        error += 4 * body.epsilon * (len(sums) + 4) * (float(sums[-1]) * unit + abs(offset))
        for key, tree, values in _each_tree(body):
            earlier = merged[key][1] if key in merged else 0.0
            merged[key] = tree, earlier + sign * unit * values
    parts = [part for part in merged.values() if part[1].any()] or list(merged.values())[:1]
    trees, values = Trees.joined([tree for tree, _ in parts]), np.hstack([own for _, own in parts])
    group, cutoffs = np.zeros(len(trees), np.int64), Cutoffs((tolerance - error,))
    return Ensemble(trees, values[:, None], group, np.array([start]), Link(), cutoffs)


def _exact(higher: Ensemble, lower: Ensemble, tolerance: float) -> Combination:
    """Build the body whose class 1 says that one output exceeds the other past the tolerance."""
    members = [Member.of(body, "outputs") for body in (higher, lower)]
    weights, cutoffs = np.array([[1.0, -1.0]]), Cutoffs((tolerance,))
    return Combination.of([higher, lower], members, weights, np.zeros(1), Link(), cutoffs)
