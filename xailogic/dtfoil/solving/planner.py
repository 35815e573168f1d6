"""Recognise the queries that have algorithms of their own, and send them to those algorithms.

These are the minimal and minimum sufficient reasons, the fewest changes to another class, the most
changes within a class, and the minimal determinant feature set. They are recognised from the
simplified formula, so it does not matter how the user spelled them.

A `Case` is one full row with its cells, its class and the oracle that searches around it.
"""

from collections.abc import Generator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from xailogic.algorithms.counterfactuals import farthest
from xailogic.algorithms.dependence import influential_features
from xailogic.algorithms.enumeration import minimal_reasons
from xailogic.algorithms.reasons import find_reason
from xailogic.answering import class_text
from xailogic.backends.oracle import Classes, FeatureSet, Region, unpack
from xailogic.backends.pairs.search import PairSearch
from xailogic.backends.workspace import Case, Workspace
from xailogic.dtfoil.language import cardinalities, formulas
from xailogic.dtfoil.language.expansion import Optimum
from xailogic.dtfoil.language.formulas import Determinant, Formula, HasClass, parts_of
from xailogic.dtfoil.language.partials import UNDEFINED, Partial
from xailogic.dtfoil.language.queries import ParsedQuery
from xailogic.features.space import members
from xailogic.models.alignment import MAIN_MODEL
from xailogic.rows import Row
from xailogic.solvers import Deadline, OutOfTime
from xailogic.solvers.registry import has_theory_option


class Planned(NamedTuple):
    """What one of those algorithms found."""

    found: Partial | None
    """The answer, or None if it is proved that there is none."""
    final: bool
    fields: Mapping[str, Any]
    """The fields that the algorithm adds to the result."""


@dataclass(frozen=True)
class ReasonSearch:
    """The search for a minimal or a minimum sufficient reason that avoids some features."""

    minimum: bool
    excluded: FeatureSet

    def one(self, case: Case, deadline: Deadline) -> Planned:
        """Find one such reason for the row."""
        found = find_reason(case, case.others, deadline, self.minimum, self.excluded)
        if found is None:
            return Planned(None, True, {"solver": case.oracle.name})
        bound = found.kept.bit_count() if found.final else int(found.bound)
        return self._planned(case, found.kept, found.final, bound if self.minimum else None)

    def every(self, case: Case, deadline: Deadline) -> Generator[Planned, None, None]:
        """Yield every minimal reason, or with `minimum` every reason of the least size."""
        least, costs = None, np.ones(len(case.space))
        for kept in minimal_reasons(
            case, case.others, deadline, self.minimum, self.excluded, costs
        ):
            if self.minimum and least not in (None, kept.bit_count()):
                return
            least = kept.bit_count()
            yield self._planned(case, kept, True, None)

    def _planned(self, case: Case, kept: FeatureSet, final: bool, bound: int | None) -> Planned:
        """Describe the reason that keeps these features of the row."""
        fields = {
            "indices": tuple(members(kept)),
            "rule": case.rule_of(kept),
            "outcome": class_text(case.model, case.label),
            "prediction": case.model.classes[case.label],
            "row": list(case.row.values),
            "solver": case.oracle.name,
            "cost": kept.bit_count(),
            "bound": bound,
        }
        cells = np.where(unpack(kept, len(case.space)), case.cells, UNDEFINED)
        return Planned(Partial(cells.tolist()), final, fields)


@dataclass(frozen=True)
class ChangeSearch:
    """The search for the fewest changes that give a wanted class, or the most that keep one."""

    wanted: Classes
    fewest: bool

    def one(self, case: Case, deadline: Deadline) -> Planned:
        """Find the best such change of the row. Raise `OutOfTime` if none is found in time."""
        if self.fewest:
            costs = case.space.changes(case.cells)
            best = case.oracle.cheapest(Region(case.cells), self.wanted, costs, deadline)
        else:
            best = farthest(case, deadline)
        fields: dict[str, Any] = {"solver": case.oracle.name}
        fields["prediction"] = case.model.classes[case.label]
        if best.cells is None and not best.final:
            raise OutOfTime
        if best.cells is None:
            return Planned(None, True, fields)
        changed = tuple(np.flatnonzero(best.cells != case.cells).tolist())
        fields |= {"indices": changed, "cost": len(changed), "bound": int(best.bound)}
        fields["row"] = list(case.row.values)
        return Planned(Partial(best.cells.tolist()), best.final, fields)


def _shrinks(goal: Optimum, everything: int) -> bool:
    """Say whether a goal's order is `subset` or `size`."""
    order = goal.order
    by_size = order.levels == (cardinalities.size(goal.term, everything),)
    return order.trusted and by_size and not order.needs_full


@dataclass(frozen=True)
class _Shape:
    """A `min` over one variable, whose one parameter, `row`, is full and has class `label`."""

    goal: Optimum
    row: str
    label: int
    classes: int
    everything: int

    def algorithm(self) -> ReasonSearch | ChangeSearch | None:
        """Return the algorithm that answers this `min`, or None if it has none."""
        # With the row's class filled in, it no longer matters how the formula spelled that.
        facts = [HasClass.of(self.row, c, c == self.label) for c in range(self.classes)]
        body = formulas.given(self.goal.body, [formulas.full(self.row, self.everything), *facts])
        conjuncts = set(parts_of(formulas.in_context(body)))
        return self._reasons(conjuncts) or self._changes(conjuncts)

    def _reasons(self, conjuncts: set[Formula]) -> ReasonSearch | None:
        """Recognise `x <= row` with the row's class, and perhaps `x.f = _` for some features."""
        x = self.goal.term
        reason = {formulas.subsumed(x, self.row, self.everything), HasClass.of(x, self.label)}
        if not _shrinks(self.goal, self.everything) or not reason <= conjuncts:
            return None
        features = members(self.everything) if conjuncts > reason else ()
        undefined = {formulas.within(x, feature).negation: feature for feature in features}
        if not conjuncts - reason <= undefined.keys():
            return None
        excluded = sum(1 << undefined[part] for part in conjuncts - reason)
        return ReasonSearch(self.goal.order.by_cost, excluded)

    def _changes(self, conjuncts: set[Formula]) -> ChangeSearch | None:
        """Recognise a full `x` with some classes, ordered by its distance from the row."""
        x, order = self.goal.term, self.goal.order
        class_atoms = [
            part
            for part in conjuncts
            if isinstance(part, HasClass) and (part.term, part.model) == (x, MAIN_MODEL)
        ]
        if conjuncts != {formulas.full(x, self.everything), *class_atoms}:
            return None
        known_full = {x, self.row, self.goal.rival}
        if not (order.trusted and order.by_cost and known_full.issuperset(order.needs_full)):
            return None
        labels = range(self.classes)
        wanted = frozenset(
            c for c in labels if all((c == p.about) == p.positive for p in class_atoms)
        )
        changes = cardinalities.merged(cardinalities.clashes(self.row, x, self.everything))
        if order.levels == (changes,) and wanted:
            return ChangeSearch(wanted, fewest=True)
        if order.levels == (cardinalities.scaled(changes, -1),) and wanted == {self.label}:
            return ChangeSearch(wanted, fewest=False)
        return None


class Plan:
    """How one query is answered. Its shape is worked out once for each class of the row."""

    def __init__(self, workspace: Workspace, query: ParsedQuery) -> None:
        self.query, self._workspace = query, workspace
        self._goal = query.goal if len(query.unknowns) == 1 and not query.axioms else None
        if has_theory_option(workspace.solver) and query.parameters:
            # The option is there to compare solvers on the lemma loop, so no algorithm replaces it.
            self._goal = None
        self._everything = query.space.everything
        self._algorithms: dict[int, ReasonSearch | ChangeSearch | None] = {}
        self._determinant: Planned | None = None

    def one(self, rows: Mapping[str, Row], deadline: Deadline) -> Planned | None:
        """Find one answer by a special algorithm, or return None if the query has none.

        Raises `OutOfTime` if time runs out before anything is found.
        """
        if not self.query.parameters:
            self._determinant = self._determinant or self._features_that_matter(deadline)
            return self._determinant
        case = self._case(rows)
        algorithm = None if case is None else self._algorithm(case)
        return None if case is None or algorithm is None else algorithm.one(case, deadline)

    def every(
        self, rows: Mapping[str, Row], deadline: Deadline
    ) -> Generator[Planned, None, None] | None:
        """Start listing the answers by a special algorithm, or return None if it has none."""
        case = self._case(rows)
        if case is None or not isinstance(algorithm := self._algorithm(case), ReasonSearch):
            return None
        return algorithm.every(case, deadline)

    def has_algorithm(self, rows: Mapping[str, Row]) -> bool:
        """Say whether `one` answers the query for these rows, without running it."""
        if not self.query.parameters:
            return self._asks_for_determinant()
        case = self._case(rows)
        return case is not None and self._algorithm(case) is not None

    def _asks_for_determinant(self) -> bool:
        """Say whether the query is `MinimalDFS` or `MinimumDFS`, with no background knowledge."""
        goal, workspace = self._goal, self._workspace
        if goal is None or workspace.knowledge or self.query.space is not workspace.space:
            return False
        dfs = Determinant.of(goal.term, (self._everything, len(workspace.model.classes)))
        return goal.body is dfs and _shrinks(goal, self._everything)

    def _case(self, rows: Mapping[str, Row]) -> Case | None:
        """Return the row of a `min` that has one parameter, or None if it has no full row."""
        if self._goal is None or len(self.query.parameters) != 1:
            return None
        row = rows[self.query.parameters[0]]
        return self._workspace.case(row, self.query.space) if row.defined.all() else None

    def _algorithm(self, case: Case) -> ReasonSearch | ChangeSearch | None:
        """Return the query's algorithm for rows of this row's class, if it has one."""
        if case.label not in self._algorithms and self._goal is not None:
            row, classes = self.query.parameters[0], len(case.model.classes)
            shape = _Shape(self._goal, row, case.label, classes, self._everything)
            algorithm = shape.algorithm()
            is_usable = case.model.inner.body.has_cells or isinstance(algorithm, ReasonSearch)
            self._algorithms[case.label] = algorithm if is_usable else None
        return self._algorithms[case.label]

    def _features_that_matter(self, deadline: Deadline) -> Planned | None:
        """Answer `MinimalDFS` or `MinimumDFS`, or return None if the query is neither.

        Without background knowledge, a minimal determinant set holds just the features that can
        change some instance's class.
        """
        if not self._asks_for_determinant():
            return None
        workspace = self._workspace
        influential = influential_features(workspace, deadline)
        cells = np.where(unpack(influential, len(workspace.names)), 0, UNDEFINED)
        fields = {"solver": PairSearch.of(workspace).name, "indices": tuple(members(influential))}
        costs = dict.fromkeys(["cost", "bound"], influential.bit_count())
        return Planned(Partial(cells.tolist()), True, fields | costs)
