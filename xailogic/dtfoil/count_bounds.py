"""Turn a query into an event, so that `counting.bounds` can bound its number of answers.

A *box* gives each feature a set of *cells*, which are the ranges of values that nothing tells
apart. An *event* is a property of an instance, with proved bounds on the share of a box in which it
holds.

The boxes are sets of values of the query's one unknown. If that may be a partial instance, each
feature has one more cell, its last, which stands for "undefined". Any part of the formula that has
no event is left unknown, which weakens the bounds and never falsifies them.
"""

import math
from functools import cache

import numpy as np

from xailogic.counting import Wanted, events, model_events
from xailogic.counting.bounds import BoundSearch
from xailogic.counting.boxes import Boxes, Grid
from xailogic.counting.events import Chance, Event
from xailogic.dtfoil.count_planner import cells_and_rest, is_full, with_cell
from xailogic.dtfoil.language.cardinalities import total
from xailogic.dtfoil.language.formulas import (
    CountConstraint,
    Formula,
    HasClass,
    Junction,
    pieces,
)
from xailogic.dtfoil.language.partials import UNDEFINED, Partial
from xailogic.dtfoil.solving.answers import QueryCall
from xailogic.dtfoil.solving.compiler import Assignment
from xailogic.encode.knowledge import Knowledge
from xailogic.features.space import CellSet, mask_of, members
from xailogic.solvers import Deadline


def assignment_count(call: QueryCall) -> int:
    """Return how many values the query's unknowns can take together, which bounds its answers."""
    sizes = call.query.space.sizes.tolist()
    return math.prod(
        size if is_full(call, unknown) else size + 1
        for unknown in call.query.unknowns
        for size in sizes
    )


def is_decided_by_boxes(call: QueryCall) -> bool:
    """Return whether every part of a query has an event, so that its bounds can meet."""
    return all(
        isinstance(piece, HasClass) or (isinstance(piece, CountConstraint) and not piece.modulus)
        for piece in pieces(call.query.formula)
        if call.query.unknowns[0] in piece.terms
    )


def bound_search(call: QueryCall, known: Assignment, deadline: Deadline) -> BoundSearch:
    """Start the search for bounds on the answers of a query that has one unknown."""
    (unknown,) = call.query.unknowns
    space, is_full_instance = call.query.space, is_full(call, unknown)
    cells = [
        [*range(axis.size)] if is_full_instance else [*range(axis.size), UNDEFINED]
        for axis in space.axes
    ]
    grid = Grid(list(map(len, cells)))
    allowed, conjuncts = cells_and_rest(call, known, cells)
    start = [mask_of(place for place, flag in enumerate(flags) if flag) for flags in allowed]
    knowledge = Knowledge(space, call.evaluator.structure.workspace.constraints)
    for feature, allowed_cells in knowledge.within.items():
        undefined = 1 << space.axes[feature].size
        start[feature] &= allowed_cells | undefined
    parts = []
    if is_full_instance:
        parts = model_events.admissible(grid, knowledge, deadline)
    elif knowledge.tangled or not all(knowledge.within.values()):
        parts = [events.unknown]
    translator = _Translator(call, known, grid, cells, deadline)
    # The conjuncts that read no model come first, since they are the quickest to rule out a box.
    conjuncts.sort(key=lambda part: not isinstance(part, CountConstraint))
    return BoundSearch(grid, start, events.conjunction([*parts, *map(translator.event, conjuncts)]))


class _Translator:
    """Builds the events of a query's subformulas. `cells` lists what each feature's bits mean."""

    def __init__(
        self,
        call: QueryCall,
        known: Assignment,
        grid: Grid,
        cells: list[list[int]],
        deadline: Deadline,
    ) -> None:
        self._evaluator, self._query, self._known = call.evaluator, call.query, known
        self._grid, self._cells, self._deadline = grid, cells, deadline
        self._unknown = call.query.unknowns[0]
        self._is_full = is_full(call, self._unknown)
        self.event = cache(self._event)

    def _event(self, formula: Formula) -> Event:
        """Return the event that a formula holds of the unknown."""
        self._deadline.check()
        if isinstance(formula, Junction):
            join = events.conjunction if formula.conjunctive else events.disjunction
            return join(list(map(self.event, formula.parts)))
        if isinstance(formula, CountConstraint) and not formula.modulus:
            return self._count(formula)
        if not isinstance(formula, HasClass):
            return events.unknown
        if not formula.positive:
            return events.negation(self.event(formula.negation))
        if not self._is_full:
            return self._class_of_partial(formula)
        wanted = Wanted(self._query.models[formula.model], {formula.about})
        return model_events.has_class(self._grid, self._query.space, wanted, self._deadline)

    def _count(self, constraint: CountConstraint) -> Event:
        """Write a count of features as a sum of trees that read one feature each."""
        trees = []
        for feature, cells in enumerate(self._cells):
            self._deadline.check()
            feature_counts = [
                c._replace(features=c.features & 1 << feature) for c in constraint.counts
            ]
            if any(count.features for count in feature_counts):
                instances = (with_cell(len(self._cells), feature, cell) for cell in cells)
                weights = (
                    total(feature_counts, {**self._known, self._unknown: x}) for x in instances
                )
                trees.append(model_events.stump(feature, weights))
        return events.reaching(self._grid, trees, constraint.bound)

    def _class_of_partial(self, formula: HasClass) -> Event:
        """Return the event that every completion of a partial instance has a class.

        Defining more features keeps that true. So it holds throughout a box if it holds of what all
        the box's instances share, and fails throughout if it fails of one that extends them all.
        """
        inner, axes = self._query.models[formula.model].inner, self._query.space.axes
        tested = [inner.conditions[number].feature for number in inner.body.reads.tolist()]
        by_use = np.argsort(-np.bincount(tested, minlength=len(axes)), kind="stable").tolist()

        def holds(cells: list[CellSet]) -> bool:
            """Decide the formula on the instance that defines the features with one cell."""
            instance = Partial(
                next(members(feature_cells)) if feature_cells.bit_count() == 1 else UNDEFINED
                for feature_cells in cells
            )
            return self._evaluator.holds(formula, {formula.term: instance})

        def chance(boxes: Boxes) -> Chance:
            low, high, split = events.unknown(boxes)
            for row, box in enumerate(map(self._grid.cells, boxes)):
                defined = [
                    feature_cells & axis.everything
                    for feature_cells, axis in zip(box, axes, strict=True)
                ]
                shared = [
                    feature_cells if feature_cells == box_cells else 0
                    for feature_cells, box_cells in zip(defined, box, strict=True)
                ]
                if holds(shared):
                    low[row] = 1
                elif all(feature_cells.bit_count() <= 1 for feature_cells in defined) and not holds(
                    defined
                ):
                    high[row] = 0
                else:
                    feature = next(f for f in by_use if box[f].bit_count() > 1)
                    split[row] = self._grid.literal(feature, 1 << next(members(box[feature])))
            return Chance(low, high, split)

        return chance
