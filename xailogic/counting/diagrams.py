"""Boolean circuits as binary decision diagrams (BDDs) in OxiDD, whose counts are exact integers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, reduce
from itertools import accumulate
from operator import or_

from oxidd.bcdd import BCDDFunction as Function
from oxidd.bcdd import BCDDManager
from oxidd.util import DDMemoryError

from xailogic.counting.effort import Effort, TooHard
from xailogic.counting.passes import CellWeights
from xailogic.features.space import spans
from xailogic.models.boolean_circuit import BooleanCircuit
from xailogic.models.terms import Terms
from xailogic.solvers.deadline import Deadline

_STEP = 4
"""A step taken in Python counts as this many nodes."""

Quantifiers = Mapping[int, tuple[bool, Sequence[int]]]
"""For some nodes, whether they quantify universally, and the inputs that they quantify."""


class Diagrams:
    """Functions of some variables, which are tested in the order of their numbers."""

    def __init__(self, variables: int, deadline: Deadline, effort: Effort) -> None:
        self._manager = BCDDManager(effort.nodes, effort.nodes >> 3, 1)
        self._manager.add_vars(variables)
        self._deadline, self._steps_left = deadline, effort.nodes // _STEP
        self.true, self.variable = self._manager.true(), self._manager.var

    def of(
        self,
        circuit: BooleanCircuit,
        goal: int,
        inputs: Callable[[int], Function],
        quantifiers: Quantifiers | None = None,
        care: Function | None = None,
    ) -> Function:
        """With `care`, it is right only where that holds, which can keep every step small."""

        def node(term: int, parts: list[Function]) -> Function:
            self._deadline.check()
            kind, _, numbers = circuit[term]
            if quantifiers and term in quantifiers:
                universal, bound = quantifiers[term]
                variables = self.conjunction([inputs(name) for name in bound])
                found = (parts[0].forall if universal else parts[0].exists)(variables)
            elif kind == "input":
                return inputs(term)
            elif kind == "decision":
                found = parts[0].ite(*parts[1:])
            elif kind == "all":
                found = self.conjunction(parts)
            else:
                found = self._at_least(parts, numbers[:-1], numbers[-1])
            return found & care if care is not None and parts else found

        return circuit.evaluate(goal, node, Function.__invert__)

    def conjunction(self, parts: Sequence[Function]) -> Function:
        found = self.true
        for part in sorted(parts, key=_level, reverse=True):
            self._deadline.check()
            found &= part
        return found

    def _at_least(self, parts: list[Function], weights: Sequence[int], bound: int) -> Function:
        """By dynamic programming over what is still needed after each part."""
        ordered = sorted(zip(parts, weights, strict=True), key=lambda entry: _level(entry[0]))
        needs, left = [{bound}], sum(weights)
        for _, weight in ordered:
            left -= weight
            needs.append({n for need in needs[-1] for n in (need, need - weight) if 0 < n <= left})
            self._steps_left -= len(needs[-1])
            if self._steps_left < 0:
                raise TooHard("a weighted sum has too many partial sums")
        below: dict[int, Function] = {}
        settled = ~self.true, self.true
        for (part, weight), level in zip(reversed(ordered), reversed(needs[:-1]), strict=True):
            above = {}
            for need in level:
                self._deadline.check()
                sides = (below.get(rest, settled[rest <= 0]) for rest in (need - weight, need))
                above[need] = part.ite(*sides)
            below = above
        return below[bound]

    def below(self, digits: range, limit: int) -> Function:
        """That these variables, highest digit first, spell a number below the limit."""
        found = self.true if limit >> len(digits) else ~self.true
        for place, digit in enumerate(reversed(digits)) if not limit >> len(digits) else ():
            zero = ~self.variable(digit)
            found = zero | found if limit >> place & 1 else zero & found
        return found


def _level(function: Function) -> int:
    level = function.node_level()
    return -1 if level is None else level


@contextmanager
def within_memory() -> Iterator[None]:
    try:
        yield
    except DDMemoryError:
        raise TooHard("the decision diagram grew too large") from None


def features_in_order(
    circuit: BooleanCircuit, roots: Sequence[int], feature: Callable[[int], int]
) -> list[int]:
    """As a depth-first walk meets them at the inputs, which keeps those that interact close."""
    met: dict[int, None] = {}
    seen, waiting = set(), [abs(root) for root in reversed(roots)]
    while waiting:
        if (term := waiting.pop()) not in seen:
            seen.add(term)
            if circuit[term].kind == "input":
                met[feature(term)] = None
            waiting += map(abs, reversed(circuit[term].parts))
    return list(met)


def diagram_mass(
    terms: Terms,
    goal: int,
    weights: CellWeights,
    deadline: Deadline,
    effort: Effort,
    hidden: Sequence[int] = (),
) -> int:
    """Each feature is a number in binary, and each cell has as many numbers as it weighs.

    The `hidden` features are not counted: some cell of each must meet the goal.
    """
    met = features_in_order(terms, [goal], lambda term: terms[term].numbers[0])
    starts = [list(accumulate(own, initial=0)) for own in weights]
    digits, count = {}, 0
    for feature in dict.fromkeys([*met, *range(len(weights))]):
        digits[feature] = range(count, count := count + (starts[feature][-1] - 1).bit_length())
    with within_memory():
        diagrams = Diagrams(count, deadline, effort)

        @cache
        def before(feature: int, cell: int) -> Function:
            return diagrams.below(digits[feature], starts[feature][cell])

        def inside(term: int) -> Function:
            feature, cells = terms[term].numbers
            runs = (before(feature, end) & ~before(feature, first) for first, end in spans(cells))
            return reduce(or_, runs)

        valid = diagrams.conjunction([before(feature, -1) for feature in digits])
        bound = [diagrams.variable(digit) for feature in hidden for digit in digits[feature]]
        meeting = (valid & diagrams.of(terms, goal, inside)).exists(diagrams.conjunction(bound))
        return meeting.sat_count(count) >> len(bound)
