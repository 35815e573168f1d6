"""Counting the instances that have a partner: one that differs only in some features, and clashes.

The pair is one point of a space with a copy of each such feature. The copies are then quantified
away (projected model counting), so that an instance counts once however many partners it has.
"""

from collections.abc import Iterable, Mapping
from functools import cache

from xailogic.counting import constraint_term
from xailogic.counting.effort import Effort
from xailogic.counting.unfolding import Wanted, one_tree
from xailogic.encode.knowledge import Knowledge
from xailogic.encode.self_composition import joint_knowledge
from xailogic.features.space import members
from xailogic.models.boolean_circuit import FALSE, TRUE
from xailogic.models.model import Model
from xailogic.models.terms import Terms
from xailogic.pairs import MOVED
from xailogic.solvers.deadline import Deadline

_UNFOLDED = 32
"""A node of an unfolded tree becomes terms in Python, and so costs this many of a diagram's."""


class PairCounter:
    """Both instances satisfy the knowledge. Its methods raise `TooHard` past the effort."""

    def __init__(
        self, knowledge: Knowledge, features: int, deadline: Deadline, effort: Effort
    ) -> None:
        self._joint, self._own = joint_knowledge(knowledge, features), list(members(features))
        self._space, self._deadline, self._effort = self._joint.space, deadline, effort
        self._terms = Terms(self._space)
        self._copies = range(len(knowledge.space), len(self._space))
        self._known = [constraint_term(self._terms, part) for part in self._joint.parts]
        pairs = list(zip(self._own, self._copies, strict=True))
        self._swap = dict(pairs) | {copy: feature for feature, copy in pairs}

    def by_class(self, model: Model, direction: int, places: int) -> int:
        """Partners whose classes are more than `places` apart, against the direction if any."""
        labels = range(len(model.classes))

        @cache
        def from_on(label: int) -> tuple[int, int]:
            return self._giving(Wanted(model, labels[label:]))

        return self._count(
            self._terms.all_of(
                [
                    from_on(high)[side],
                    -from_on(high - places)[1 - side],
                    self._after(side, direction),
                ]
            )
            for high in labels[1 + places :]
            for side in (0, 1)
        )

    def by_movement(self, movements: Iterable[tuple[Model, int]]) -> int:
        """Partners that some `movement_model`, made with the direction beside it, finds moved."""
        return self._count(
            self._terms.all_of([moved, self._after(side, direction)])
            for model, direction in movements
            for side, moved in enumerate(self._giving(Wanted(model, MOVED)))
        )

    def _giving(self, wanted: Wanted) -> tuple[int, int]:
        """Where a model gives a wanted class, and the same with the two instances swapped."""
        (model, classes), terms, axes = wanted, self._terms, self._space.axes
        if model.body.sums_floats:
            effort = self._effort._replace(nodes=self._effort.nodes // _UNFOLDED)
            box = [self._joint.within.get(f, axis.everything) for f, axis in enumerate(axes)]
            model, classes = one_tree([wanted], self._space, self._deadline, effort, box), {1}

        def term(renamed: Mapping[int, int]) -> int:
            inputs = [
                terms.within(renamed.get(c.feature, c.feature), axes[c.feature].cells(c))
                for c in model.conditions
            ]
            given = model.body.terms(terms, inputs, staircase=True)
            return terms.any_of([given.get(label, FALSE) for label in classes])

        return term({}), term(self._swap)

    def _after(self, side: int, direction: int) -> int:
        """That the other instance's one feature is a number which lies that way of this one's."""
        if not direction:
            return TRUE
        low, high = (self._own[0], self._copies[0])[:: -direction if side else direction]
        numbers, within = self._space.axes[low].present, self._terms.within
        return self._terms.any_of(
            self._terms.all_of([within(low, 1 << cell), within(high, numbers & -2 << cell)])
            for cell in members(numbers)
        )

    def _count(self, clashes: Iterable[int]) -> int:
        goal = self._terms.all_of([self._terms.any_of(clashes), *self._known])
        from xailogic.counting.diagrams import diagram_mass

        weights = [[1] * axis.size for axis in self._space.axes]
        return diagram_mass(self._terms, goal, weights, self._deadline, self._effort, self._copies)
