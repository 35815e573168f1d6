"""Constraints on one instance, read over the cells of a space.

A *cell* is a range of one feature's values that no condition tells apart. A constraint's atoms are
*conditions*, which test one feature, and *relations*, which are linear inequalities on several.

One cell for each feature is *admissible* when some real point in those cells satisfies the
constraints. A condition is true or false throughout a cell, so without linear relations that is a
plain evaluation. A relation can be true in one part of the cells and false in another. The search
then chooses a truth value for each relation, and asks `linear_systems` whether any numbers keep the
choice, as a lazy SMT solver does.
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
from xailogic.features.float32_safe import ROOM
from xailogic.features.space import Axis, CellSet, Space, mask_of

Box = dict[int, CellSet]
"""The cells that some features may take."""

Choice = dict[Relation, bool]
"""A truth value for each of some relations."""

Value = TypeVar("Value")
_FALSE, _OPEN, _TRUE = 0b00, 0b01, 0b11
"""Kleene's truth values. The bits say "surely" and "possibly", so `&` is and, and `|` is or."""


def evaluate(
    constraint: Constraint,
    atom: Callable[[Condition | Relation], Value],
    negation: Callable[[Value], Value],
    conjunction: Callable[[list[Value]], Value],
    disjunction: Callable[[list[Value]], Value],
) -> Value:
    """Compute a constraint's value from those of its parts. It works at any depth."""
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
    """Tell whether a real point satisfies a constraint."""

    def atom(test: Condition | Relation) -> bool:
        if isinstance(test, Condition):
            return test.holds(point.item(test.feature))
        return test.holds({feature: point.item(feature) for feature in test.features})

    return evaluate(constraint, atom, operator.not_, all, any)


def conditions_in(constraints: Iterable[Constraint]) -> list[Condition]:
    """List the conditions in some constraints."""
    return [
        part
        for whole in constraints
        for part in subconstraints(whole)
        if isinstance(part, Condition)
    ]


def relations_in(constraints: Iterable[Constraint]) -> list[Relation]:
    """List the linear relations in some constraints, each once."""
    parts = (part for whole in constraints for part in subconstraints(whole))
    return list(dict.fromkeys(part for part in parts if isinstance(part, Relation)))


def related_in(constraints: Iterable[Constraint]) -> list[int]:
    """List the features of the linear relations in some constraints."""
    return sorted({f for relation in relations_in(constraints) for f in relation.features})


def features_in(constraints: Sequence[Constraint]) -> int:
    """Return the features that some constraints mention, as a bit mask."""
    if not constraints:
        return 0
    tested = (condition.feature for condition in conditions_in(constraints))
    return mask_of(tested) | mask_of(related_in(constraints))


def conjuncts(constraints: Iterable[Constraint]) -> Iterator[Constraint]:
    """Split some constraints into the smallest parts that must each hold."""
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
    """Evaluate a constraint on bit masks, of which `full` is the one for "true"."""
    return evaluate(
        constraint,
        atom,
        negation,
        lambda parts: reduce(operator.and_, parts, full),
        lambda parts: reduce(operator.or_, parts, 0),
    )


def _chosen(choice: Choice) -> list[Relation]:
    """List the relations that must hold under a choice."""
    return [relation if truth else relation.negated() for relation, truth in choice.items()]


class Knowledge:
    """Some constraints, sorted by how hard they are. Their cuts must be among those of `space`."""

    def __init__(self, space: Space, constraints: Iterable[Constraint]) -> None:
        self.space, self.parts = space, list(conjuncts(constraints))
        self.within: Box = {}
        """The cells that are allowed by the parts which speak of a single feature."""
        self.tangled: list[Constraint] = []
        """The other parts, which tie several features together."""
        for part in self.parts:
            tested = {condition.feature for condition in conditions_in([part])}
            if len(tested) == 1 and not relations_in([part]):
                (feature,) = tested
                self.within[feature] = self.within.get(feature, -1) & self._cells(part, feature)
            else:
                self.tangled.append(part)
        self.relational = [part for part in self.tangled if relations_in([part])]
        """Those of the tangled parts that have a linear relation."""
        self.relations = relations_in(self.relational) if self.relational else []
        self.related = related_in(self.relations)
        """The features of the relations."""

    @property
    def relaxed(self) -> bool:
        """Whether the ASP encoding may admit cells in which the relations cannot be satisfied.

        The encoding is exact only with no relation, or with one that merely orders two features.
        """
        return len(self.relations) > 1 or not all(map(is_order, self.relations))

    def _cells(self, part: Constraint, feature: int) -> CellSet:
        """Return the cells in which a part about a single feature holds."""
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
    def relational_features(self) -> list[int]:
        """The features that the `relational` parts mention, in their relations or conditions."""
        return sorted({*self.related, *(c.feature for c in conditions_in(self.relational))})

    def ranges(self, cells: Sequence[int]) -> Ranges:
        """Return the ends of the cell of each related feature that is not missing."""
        axes = self.space.axes
        return {f: axes[f].ends(cells[f]) for f in self.related if cells[f] <= len(axes[f].cuts)}

    def _truth(
        self, part: Constraint, cells: Sequence[int], choice: Mapping[Relation, bool]
    ) -> int:
        """Evaluate a part in some cells. A relation that is not in `choice` is open."""

        def atom(test: Condition | Relation) -> int:
            if isinstance(test, Condition):
                holding = self.space.axes[test.feature].cells(test)
                return _TRUE if holding >> cells[test.feature] & 1 else _FALSE
            if test not in choice:
                return _OPEN
            return _TRUE if choice[test] else _FALSE

        return _bitwise(part, atom, lambda value: value if value == _OPEN else value ^ _TRUE, _TRUE)

    def _possible(self, ranges: Ranges, choice: Choice) -> bool:
        """Tell whether any numbers in the ranges keep a choice."""
        return System(_chosen(choice), ranges, self.steps).feasible()

    def _forced(self, ranges: Ranges) -> Choice:
        """Find the relations that have one truth value throughout some ranges."""
        forced = {}
        for relation in self.relations:
            if not ranges.keys() >= set(relation.features):
                forced[relation] = False
            else:
                options = [t for t in (False, True) if self._possible(ranges, {relation: t})]
                if len(options) == 1:
                    forced[relation] = options[0]
        return forced

    def choices(
        self, cells: Sequence[int], conflicts: list[Choice] | None = None
    ) -> Iterator[list[Relation]]:
        """Yield each list of relations that satisfies the relational parts in some cells.

        Some numbers in the cells keep each list, and every admissible point keeps one of the lists.
        A choice that fails only because no numbers keep it is appended to `conflicts`.
        """
        ranges = self.ranges(cells)
        forced = self._forced(ranges)
        if conflicts is not None:
            # ASP already knows the cells that force an order, so only the others are reported.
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
        """Drop each relation from an impossible choice if the rest stay impossible without it."""
        for relation in list(conflict):
            rest = {other: truth for other, truth in conflict.items() if other != relation}
            if not self._possible(ranges, rest):
                conflict = rest
        return conflict

    def ruled_out(self, cells: Sequence[int], conflict: Choice) -> Box:
        """Widen some cells to a box in all of which no numbers keep an impossible choice."""
        ranges, box = self.ranges(cells), {}
        for feature in related_in(conflict):
            axis, cell = self.space.axes[feature], cells[feature]
            box[feature] = 1 << cell
            below = (1 << cell) - 1
            above = axis.present & ~below & ~(1 << cell)
            downwards = {**ranges, feature: (axis.ends(0)[0], ranges[feature][1])}
            if not self._possible(downwards, conflict):
                ranges, box[feature] = downwards, box[feature] | below
            upwards = {**ranges, feature: (ranges[feature][0], axis.ends(len(axis.cuts))[1])}
            if not self._possible(upwards, conflict):
                ranges, box[feature] = upwards, box[feature] | above
        return box

    def objection(self, cells: Sequence[int]) -> Box | None:
        """If some cells break a tangled part, return a box around them in which all cells do."""
        forced = self._forced(self.ranges(cells))
        for part in self.tangled:
            if self._truth(part, cells, forced) == _FALSE:
                return self._alike([part], cells, forced)
        if self.relations and next(self.choices(cells), None) is None:
            return self._alike(self.relational, cells, {})
        return None

    def _alike(self, parts: list[Constraint], cells: Sequence[int], forced: Choice) -> Box:
        """Return a box in which every atom of some parts has the truth that it has in `cells`."""
        axes, limits = self.space.axes, []
        for condition in conditions_in(parts):
            feature = condition.feature
            same = axes[feature].cells(condition)
            if not same >> cells[feature] & 1:
                same ^= axes[feature].everything
            limits.append((feature, same))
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
        """Choose codes in admissible cells that satisfy the constraints.

        They are those of `near` where possible, and float32-safe where possible.
        """
        listed = cells.tolist()
        preferred = [math.nan] * len(listed) if near is None else near.tolist()
        codes = list(map(Axis.typical, self.space.axes, listed, preferred))
        if not (ranges := self.ranges(listed)):
            return codes
        usable = {}
        for feature in ranges:
            least, most = self.space.axes[feature].usable(listed[feature])
            usable[feature] = min(least, codes[feature]), max(most, codes[feature])
        targets = {feature: (codes[feature], 1.0) for feature in ranges}
        for ends in (usable, ranges):
            for relations in self.choices(listed):
                system = System(relations, ends, self.steps)
                for feature in (f for f in ranges if codes[f] == preferred[f]):
                    kept = replace(system, ranges={**system.ranges, feature: (codes[feature],) * 2})
                    system = kept if kept.feasible() else system
                if (values := system.nearest(targets, "l2", ROOM)) is not None:
                    return [values.get(feature, code) for feature, code in enumerate(codes)]
        raise LimitError("the linear constraints hold only of numbers that no float can be")


def is_order(relation: Relation) -> bool:
    """Tell whether a relation bounds one feature by a multiple of another, which ASP can use."""
    return len(relation.terms) == 2 and relation.terms[0][1] * relation.terms[1][1] < 0
