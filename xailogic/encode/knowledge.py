"""Constraints on one instance, read over the cells of a space.

A box of cells is *admissible* when some real point in it satisfies the constraints. Conditions are
sets of cells, so only linear relations between features make that more than an evaluation.
"""

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property, reduce
from typing import TypeVar

from xailogic.arrays import Floats, Ints
from xailogic.encode.linear_systems import Ranges, System
from xailogic.errors import LimitError
from xailogic.features.conditions import Condition
from xailogic.features.constraints import AllOf, AnyOf, Constraint, Not, Relation, subconstraints
from xailogic.features.feature import Feature
from xailogic.features.portable import ROOM
from xailogic.features.space import Axis, CellSet, Space, mask_of

Box = dict[int, CellSet]
"""The cells that some features may take."""

Choice = dict[Relation, bool]
"""The truth of some relations in which no feature is missing."""

Value = TypeVar("Value")
_FALSE, _OPEN, _TRUE = 0b00, 0b01, 0b11
"""Three truth values, as bits for "possibly" and "surely", on which `&` and `|` work."""


def evaluate(
    constraint: Constraint,
    atom: Callable[[Condition | Relation], Value],
    negation: Callable[[Value], Value],
    conjunction: Callable[[list[Value]], Value],
    disjunction: Callable[[list[Value]], Value],
) -> Value:
    """A constraint's value from those of its parts, without recursion."""
    stack: list[Value] = []
    for part in reversed(list(subconstraints(constraint))):
        if isinstance(part, Not):
            stack.append(negation(stack.pop()))
        elif isinstance(part, AllOf | AnyOf):
            join = conjunction if isinstance(part, AllOf) else disjunction
            stack.append(join([stack.pop() for _ in part.parts]))
        else:
            stack.append(atom(part))
    return stack.pop()


def with_atoms(
    constraint: Constraint, rewritten: Callable[[Condition | Relation], Constraint]
) -> Constraint:
    """Replace each condition and relation of a constraint."""
    return evaluate(
        constraint,
        rewritten,
        Not,
        lambda parts: AllOf(tuple(parts)),
        lambda parts: AnyOf(tuple(parts)),
    )


def holds(constraint: Constraint, point: Floats) -> bool:
    """Whether a real point satisfies a constraint."""

    def atom(test: Condition | Relation) -> bool:
        if isinstance(test, Condition):
            return test.holds(point.item(test.feature))
        return test.holds({feature: point.item(feature) for feature in test.features})

    return evaluate(constraint, atom, operator.not_, all, any)


def conditions_in(constraints: Iterable[Constraint]) -> list[Condition]:
    return [
        part
        for whole in constraints
        for part in subconstraints(whole)
        if isinstance(part, Condition)
    ]


def relations_in(constraints: Iterable[Constraint]) -> list[Relation]:
    parts = (part for whole in constraints for part in subconstraints(whole))
    return list(dict.fromkeys(part for part in parts if isinstance(part, Relation)))


def related_in(constraints: Iterable[Constraint]) -> list[int]:
    """The features of the relations in some constraints."""
    return sorted({f for relation in relations_in(constraints) for f in relation.features})


def features_in(constraints: Sequence[Constraint]) -> int:
    """Return the features that some constraints mention, as a bit mask."""
    tested = (condition.feature for condition in conditions_in(constraints))
    return mask_of(tested) | mask_of(related_in(constraints))


def conjuncts(constraints: Iterable[Constraint]) -> Iterator[Constraint]:
    """The smallest parts of some constraints that must each hold."""
    waiting = list(constraints)[::-1]
    while waiting:
        part = waiting.pop()
        if isinstance(part, AllOf):
            waiting += part.parts[::-1]
        elif isinstance(part, Not) and isinstance(part.part, AnyOf):
            waiting += map(Not, part.part.parts[::-1])
        elif isinstance(part, Not) and isinstance(part.part, Not):
            waiting.append(part.part.part)
        else:
            yield part


def _bitwise(
    constraint: Constraint,
    atom: Callable[[Condition | Relation], int],
    negation: Callable[[int], int],
    full: int,
) -> int:
    return evaluate(
        constraint,
        atom,
        negation,
        lambda parts: reduce(operator.and_, parts, full),
        lambda parts: reduce(operator.or_, parts, 0),
    )


def _chosen(choice: Choice) -> list[Relation]:
    return [relation if truth else relation.negated() for relation, truth in choice.items()]


class Knowledge:
    """Constraints whose conditions are all sets of cells of `space`."""

    def __init__(self, space: Space, constraints: Iterable[Constraint]) -> None:
        self.space, self.parts = space, list(conjuncts(constraints))
        self.within: Box = {}
        """What the parts about a single feature say."""
        self.tangled: list[Constraint] = []
        """The other parts."""
        for part in self.parts:
            tested = {condition.feature for condition in conditions_in([part])}
            if len(tested) == 1 and not relations_in([part]):
                (feature,) = tested
                self.within[feature] = self.within.get(feature, -1) & self._cells(part, feature)
            else:
                self.tangled.append(part)
        self.relational = [part for part in self.tangled if relations_in([part])]
        self.relations = relations_in(self.relational) if self.relational else []
        self.related = related_in(self.relations)

    @property
    def relaxed(self) -> bool:
        """Whether its rules admit cells in which no numbers keep the relations."""
        return len(self.relations) > 1 or not all(map(is_order, self.relations))

    def _cells(self, part: Constraint, feature: int) -> CellSet:
        axis = self.space.axes[feature]

        def atom(test: Condition | Relation) -> CellSet:
            assert isinstance(test, Condition)
            return axis.cells(test)

        return _bitwise(part, atom, axis.everything.__xor__, axis.everything)

    @cached_property
    def features(self) -> list[Feature]:
        return [axis.feature for axis in self.space.axes]

    @cached_property
    def steps(self) -> dict[int, Fraction]:
        """The related features that take only whole numbers, each with the step 1."""
        return {f: Fraction(1) for f in self.related if self.features[f].discrete}

    @cached_property
    def entangled(self) -> list[int]:
        """The features whose cells bear on the values that the related ones may take."""
        return sorted({*self.related, *(c.feature for c in conditions_in(self.relational))})

    def ranges(self, cells: Sequence[int]) -> Ranges:
        """The numbers in the cells of the related features, leaving out any that is missing."""
        axes = self.space.axes
        return {f: axes[f].ends(cells[f]) for f in self.related if cells[f] <= len(axes[f].cuts)}

    def _truth(
        self, part: Constraint, cells: Sequence[int], choice: Mapping[Relation, bool]
    ) -> int:
        def atom(test: Condition | Relation) -> int:
            if isinstance(test, Condition):
                return _TRUE * (
                    self.space.axes[test.feature].cells(test) >> cells[test.feature] & 1
                )
            return _TRUE * choice[test] if test in choice else _OPEN

        return _bitwise(part, atom, lambda value: value if value == _OPEN else value ^ _TRUE, _TRUE)

    def _possible(self, ranges: Ranges, choice: Choice) -> bool:
        return System(_chosen(choice), ranges, self.steps).feasible()

    def _forced(self, ranges: Ranges) -> Choice:
        """The relations that have one truth value throughout a box."""
        forced = {}
        for relation in self.relations:
            if not ranges.keys() >= set(relation.features):
                forced[relation] = False
            else:
                options = [t for t in (False, True) if self._possible(ranges, {relation: t})]
                forced.update({relation: options[0]} if len(options) == 1 else {})
        return forced

    def choices(
        self, cells: Sequence[int], conflicts: list[Choice] | None = None
    ) -> Iterator[list[Relation]]:
        """Sets of relations in a box, all those of one of which every admissible point keeps.

        Each can be kept, and satisfies the parts with relations. The choices that fail only
        because no numbers keep them go to `conflicts`.
        """
        ranges = self.ranges(cells)
        forced = self._forced(ranges)
        if conflicts is not None:
            loose = (r for r in forced if not is_order(r) and ranges.keys() >= set(r.features))
            conflicts += [{relation: not forced[relation]} for relation in loose]
        waiting: list[tuple[Choice, list[Constraint]]] = [({}, self.relational)]
        while waiting:
            choice, parts = waiting.pop()
            known = forced | choice
            truths = [self._truth(part, cells, known) for part in parts]
            parts = [part for part, truth in zip(parts, truths, strict=True) if truth == _OPEN]
            if _FALSE in truths:
                continue
            if not self._possible(ranges, choice):
                if conflicts is not None:
                    conflicts.append(self._shrunk(ranges, choice))
            elif parts:
                relation = next(r for r in relations_in(parts[:1]) if r not in known)
                waiting += [(choice | {relation: truth}, parts) for truth in (False, True)]
            else:
                yield _chosen(choice)

    def _shrunk(self, ranges: Ranges, conflict: Choice) -> Choice:
        for relation in list(conflict):
            rest = {other: truth for other, truth in conflict.items() if other != relation}
            conflict = conflict if self._possible(ranges, rest) else rest
        return conflict

    def ruled_out(self, cells: Sequence[int], conflict: Choice) -> Box:
        """A wide box around some cells, in all of which no numbers keep a choice of relations."""
        ranges, box = self.ranges(cells), {}
        for feature in related_in(conflict):
            axis, cell = self.space.axes[feature], cells[feature]
            box[feature] = 1 << cell
            for side, beyond in enumerate(((1 << cell) - 1, axis.present & -2 << cell)):
                ends = list(ranges[feature])
                ends[side] = axis.ends(side * len(axis.cuts))[side]
                if not self._possible(wider := {**ranges, feature: (ends[0], ends[1])}, conflict):
                    ranges, box[feature] = wider, box[feature] | beyond
        return box

    def objection(self, cells: Sequence[int]) -> Box | None:
        """A box around these cells that breaks the tangled parts; `None` if they do not."""
        forced = self._forced(self.ranges(cells))
        for part in self.tangled:
            if self._truth(part, cells, forced) == _FALSE:
                return self._alike([part], cells, forced)
        if self.relations and next(self.choices(cells), None) is None:
            return self._alike(self.relational, cells, {})
        return None

    def _alike(self, parts: list[Constraint], cells: Sequence[int], forced: Choice) -> Box:
        """The box on which every test in some parts stands as it does on these cells."""
        axes, limits = self.space.axes, []
        for condition in conditions_in(parts):
            axis = axes[feature := condition.feature]
            same = axis.cells(condition)
            limits.append((feature, same if same >> cells[feature] & 1 else axis.everything ^ same))
        for relation in relations_in(parts):
            if absent := [f for f in relation.features if cells[f] > len(axes[f].cuts)]:
                limits.append((absent[0], 1 << cells[absent[0]]))
            elif relation in forced:
                limits += self.ruled_out(cells, {relation: not forced[relation]}).items()
            else:
                limits += [(feature, 1 << cells[feature]) for feature in relation.features]
        box: Box = {}
        for feature, allowed in limits:
            box[feature] = box.get(feature, -1) & allowed
        return box

    def realise(self, cells: Ints, near: Floats | None = None) -> list[float]:
        """Codes in an admissible box that satisfy the constraints, those of `near` if possible."""
        listed = cells.tolist()
        wishes = [math.nan] * len(listed) if near is None else near.tolist()
        codes = list(map(Axis.typical, self.space.axes, listed, wishes))
        if not (ranges := self.ranges(listed)):
            return codes
        usable = {f: self.space.axes[f].usable(listed[f]) for f in ranges}
        usable = {f: (min(a, codes[f]), max(b, codes[f])) for f, (a, b) in usable.items()}
        targets = {feature: (codes[feature], 1.0) for feature in ranges}
        for ends in (usable, ranges):
            for relations in self.choices(listed):
                system = System(relations, ends, self.steps)
                for feature in (f for f in ranges if codes[f] == wishes[f]):
                    kept = replace(system, ranges={**system.ranges, feature: (codes[feature],) * 2})
                    system = kept if kept.feasible() else system
                if (values := system.nearest(targets, "l2", ROOM)) is not None:
                    return [values.get(feature, code) for feature, code in enumerate(codes)]
        raise LimitError("the linear constraints hold only of numbers that no float can be")


def is_order(relation: Relation) -> bool:
    """Whether it keeps one feature below some multiple of another, which rules can propagate."""
    return len(relation.terms) == 2 and relation.terms[0][1] * relation.terms[1][1] < 0
