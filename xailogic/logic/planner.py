"""Recognises the queries that have algorithms of their own, and sends them to those."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from xailogic.logic import formulas
from xailogic.logic.expansion import Goal
from xailogic.logic.formulas import Determinant, Formula, HasClass, parts_of
from xailogic.logic.optima import Candidate
from xailogic.logic.partials import UNDEFINED, Partial
from xailogic.logic.queries import Query
from xailogic.models.rows import Row
from xailogic.models.space import members
from xailogic.result import Status
from xailogic.search import reasons
from xailogic.search.oracle import Classes, Region
from xailogic.search.workspace import Case, Workspace
from xailogic.solvers import Deadline, OutOfTime


class Planned(NamedTuple):
    candidate: Candidate | None
    """None when it is proved that there is no answer."""
    fields: Mapping[str, Any]
    """What the algorithm adds to the result."""


Algorithm = Callable[[Case, Deadline], Planned]


@dataclass(frozen=True)
class _Shape:
    """A `min` over one variable, with one parameter, which is a full instance of a known class."""

    goal: Goal
    row: str
    label: int
    classes: int
    everything: int

    def conjuncts(self) -> set[Formula]:
        """What the formula asks of the variable, whichever way it spelled the row's class."""
        facts = [HasClass.of(self.row, c, c == self.label) for c in range(self.classes)]
        body = formulas.given(self.goal.body, [formulas.full(self.row, self.everything), *facts])
        return set(parts_of(formulas.in_context(body)))

    def algorithm(self) -> Algorithm | None:
        x, order, parts = self.goal.term, self.goal.order, self.conjuncts()
        changes = formulas.merged(formulas.clashes(self.row, x, self.everything))
        if order.by_cost and order.levels in [(changes,), (formulas.scaled(changes, -1),)]:
            wanted = self._wanted(parts - {formulas.full(x, self.everything)})
            whole = formulas.full(x, self.everything) in parts
            if whole and wanted and set(order.needs_full) <= {x, self.row, self.goal.rival}:
                return partial(_changed, x, wanted, order.levels == (changes,))
        reason = {formulas.subsumed(x, self.row, self.everything), HasClass.of(x, self.label)}
        if _shrinks(self.goal, self.everything) and reason <= parts:
            undefined = (
                {formulas.within(x, f).negation: f for f in members(self.everything)}
                if parts > reason
                else {}
            )
            if parts - reason <= undefined.keys():
                excluded = sorted(undefined[part] for part in parts - reason)
                return partial(_reason, x, order.by_cost, excluded)
        return None

    def _wanted(self, parts: set[Formula]) -> Classes | None:
        """The classes that these conjuncts leave to a full instance, if that is all they say."""
        about = [p for p in parts if isinstance(p, HasClass) and p.term == self.goal.term]
        if len(about) < len(parts):
            return None
        return frozenset(
            c for c in range(self.classes) if all((c == p.about) == p.positive for p in about)
        )


def _shrinks(goal: Goal, everything: int) -> bool:
    """Whether the order is `subset` or `size`."""
    order = goal.order
    by_size = order.levels == (formulas.size(goal.term, everything),)
    return order.trusted and by_size and not order.needs_full


class Plan:
    """How one query is answered. Its shape is worked out once for each class of the row."""

    def __init__(self, workspace: Workspace, query: Query) -> None:
        self.query, self._workspace = query, workspace
        self._everything = (1 << len(query.space)) - 1
        self._algorithms: dict[int, Algorithm | None] = {}

    def answer(self, rows: Mapping[str, Row], deadline: Deadline) -> Planned | None:
        """None if the query takes the general path. Raises `OutOfTime` when it has nothing."""
        query, workspace = self.query, self._workspace
        if (goal := query.goal) is None or len(query.unknowns) > 1 or query.laws:
            return None
        if not query.parameters:
            return self._determinant(goal, deadline)
        if len(query.parameters) > 1 or not (row := rows[query.parameters[0]]).defined.all():
            return None
        case = workspace.case(row, query.space)
        if case.label not in self._algorithms:
            classes = len(workspace.model.classes)
            shape = _Shape(goal, query.parameters[0], case.label, classes, self._everything)
            self._algorithms[case.label] = shape.algorithm()
        algorithm = self._algorithms[case.label]
        return algorithm and algorithm(case, deadline)

    def _determinant(self, goal: Goal, deadline: Deadline) -> Planned | None:
        """Without background knowledge there is one minimal DFS: the features that matter."""
        body, workspace = goal.body, self._workspace
        minimal = isinstance(body, Determinant) and body.positive and body.term == goal.term
        if not minimal or not _shrinks(goal, self._everything) or workspace.knowledge:
            return None
        return None


def _reason(x: str, minimum: bool, excluded: list[int], case: Case, deadline: Deadline) -> Planned:
    found = reasons.reason(case, deadline, minimum=minimum, exclude=excluded)
    if found.status is Status.UNKNOWN:
        raise OutOfTime
    if not found.holds:
        return Planned(None, {"solver": found.solver})
    cells = [UNDEFINED] * len(case.space)
    for feature in found.indices:
        cells[feature] = case.cells.item(feature)
    bound = None if found.bound is None else int(found.bound)
    kept = ("indices", "rule", "outcome", "prediction", "row", "solver")
    fields = {name: getattr(found, name) for name in kept}
    return Planned(Candidate({x: Partial(cells)}, found.final, bound), fields)


def _changed(x: str, wanted: Classes, fewest: bool, case: Case, deadline: Deadline) -> Planned:
    """The wanted instance that changes the fewest of the row's cells, or keeps the fewest."""
    space, oracle = case.space, case.oracle
    costs = np.full(space.offsets[-1], float(fewest))
    costs[space.offsets[:-1] + case.cells] = float(not fewest)
    best = oracle.cheapest(Region(case.cells), wanted, costs, deadline)
    fields = {"solver": oracle.name, "prediction": case.model.classes[case.label]}
    if best.cells is None and not best.final:
        raise OutOfTime
    if best.cells is None:
        return Planned(None, fields)
    bound = int(best.bound) - len(space) * (not fewest)
    return Planned(Candidate({x: Partial(best.cells.tolist())}, best.final, bound), fields)
