"""Compile Boolean circuits into binary decision diagrams (BDDs; Bryant, 1986), with OxiDD.

This is the one builder of diagrams. `bdd_counts` counts their solutions, and the translations
write them out as trees and formulas.

OxiDD aborts its process when it cannot reserve memory, and overflows the stack on a very deep
diagram. So a `DiagramBuilder` must only be used in a worker process (see `solvers.isolate`).
"""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from oxidd.bcdd import BCDDFunction, BCDDManager
from oxidd.util import DDMemoryError

from xailogic.counting.effort import TooHard
from xailogic.models.semantics.boolean_circuit import BooleanCircuit
from xailogic.solvers.deadline import NEVER, Deadline

Function = BCDDFunction
"""A Boolean function, as a diagram with complemented edges."""

Quantifiers = Mapping[int, tuple[bool, Sequence[int]]]
"""For each quantifier node of a circuit: whether it is universal, and the inputs that it binds."""

_THREAD_STACK_BYTES = 2 << 20
"""The stack of OxiDD's idle pool thread. The default, 1 GiB, does not fit under `ulimit -v`."""
_LEAST_CACHE, _MOST_CACHE = 1 << 10, 1 << 20
_BELOW_EVERY_LEVEL = 2**62


class DiagramBuilder:
    """Builds diagrams over the variables 0, 1, 2, ..., which are tested in that order.

    It may hold `nodes` nodes, and take `steps` steps in Python, which are far slower than OxiDD's.
    Inside `within_node_limit`, passing either limit raises `TooHard`.
    """

    def __init__(self, variables: int, nodes: int, steps: int, deadline: Deadline = NEVER) -> None:
        os.environ.setdefault("OXIDD_STACK_SIZE", str(_THREAD_STACK_BYTES))
        cache_entries = min(max(nodes // 8, _LEAST_CACHE), _MOST_CACHE)
        self._manager = BCDDManager(nodes, cache_entries, 1)
        self._manager.add_vars(variables)
        self._deadline = deadline
        self.steps_left = steps
        self.true, self.false = self._manager.true(), self._manager.false()

    def variable(self, number: int) -> Function:
        """Return the function that is true where this variable is."""
        return self._manager.var(number)

    def spend(self, steps: int) -> None:
        """Charge some steps to the budget, and raise `TooHard` if that exhausts it."""
        self.steps_left -= steps
        if self.steps_left < 0:
            raise TooHard("the decision diagram takes too many steps to build")

    def compile(
        self,
        circuit: BooleanCircuit,
        goal: int,
        inputs: Callable[[int], Function],
        *,
        quantifiers: Quantifiers | None = None,
        care: Function | None = None,
        possible: Function | None = None,
    ) -> Function:
        """Return the diagram of the term `goal`, where `inputs` gives that of each input term.

        With `care` or `possible`, the result is only right where that function holds. Every gate
        is restricted to `care`, which keeps the diagrams small if it rules out most assignments.
        `possible` is for inputs that depend on each other, as thresholds on one feature do:
        weighted sums then skip the partial sums that no possible assignment reaches.
        """

        def compile_node(term: int, parts: list[Function]) -> Function:
            """Return the diagram of one node, given those of its parts."""
            self._deadline.check()
            kind, _, numbers = circuit[term]
            if quantifiers and term in quantifiers:
                universal, bound_inputs = quantifiers[term]
                variables = self.conjunction([inputs(name) for name in bound_inputs])
                quantify = parts[0].forall if universal else parts[0].exists
                function = quantify(variables)
            elif kind == "input":
                return inputs(term)
            elif kind == "decision":
                test, if_true, if_false = parts
                function = test.ite(if_true, if_false)
            elif kind == "all":
                function = self.conjunction(parts)
            elif possible is None:
                function = self._at_least(parts, numbers[:-1], numbers[-1])
            else:
                function = self._at_least_within(possible, parts, numbers[:-1], numbers[-1])
            return function & care if care is not None and parts else function

        return circuit.evaluate(goal, compile_node, Function.__invert__)

    def conjunction(self, parts: Sequence[Function]) -> Function:
        """Return the AND of some functions. The deepest go first, so each step adds on top."""
        function = self.true
        for part in sorted(parts, key=top_level, reverse=True):
            self._deadline.check()
            function &= part
        return function

    def _at_least(self, parts: list[Function], weights: Sequence[int], bound: int) -> Function:
        """Return the function "the weights of the true parts add up to at least `bound`".

        This is dynamic programming over the weight that is still needed after each part (Eén and
        Sörensson, 2006). A first pass lists those amounts, and a second builds from the bottom up.
        """
        ordered = sorted(zip(parts, weights, strict=True), key=lambda entry: top_level(entry[0]))
        needs_before, remaining = [{bound}], sum(weights)
        for _, weight in ordered:
            remaining -= weight
            after = {rest for need in needs_before[-1] for rest in (need, need - weight)}
            needs_before.append({need for need in after if 0 < need <= remaining})
            self.spend(len(needs_before[-1]))

        def reaching(need: int, unsettled: Mapping[int, Function]) -> Function:
            return self.true if need <= 0 else unsettled.get(need, self.false)

        below: dict[int, Function] = {}
        for (part, weight), needs in zip(ordered[::-1], needs_before[-2::-1], strict=True):
            above = {}
            for need in needs:
                self._deadline.check()
                above[need] = part.ite(reaching(need - weight, below), reaching(need, below))
            below = above
        return below[bound]

    def _at_least_within(
        self, possible: Function, parts: list[Function], weights: Sequence[int], bound: int
    ) -> Function:
        """Return the same function as `_at_least`, restricted to the `possible` assignments.

        Each part in turn, heaviest first, splits those assignments into regions by the weight that
        they still need. Empty regions are dropped, so only partial sums that occur are followed.
        """
        ordered = sorted(
            zip(weights, parts, strict=True), key=lambda entry: (-entry[0], -top_level(entry[1]))
        )
        reached, remaining = self.false, sum(weights)
        regions = {bound: possible}
        for weight, part in ordered:
            self.spend(len(regions) - 1)
            remaining -= weight
            following: dict[int, Function] = {}
            for needed, region in regions.items():
                for need, half in ((needed - weight, region & part), (needed, region & ~part)):
                    if need <= 0:
                        reached |= half
                    elif need <= remaining and half.satisfiable():
                        following[need] = following.get(need, self.false) | half
            regions = following
        return reached

    def less_than(self, digits: range, limit: int) -> Function:
        """Return the function "these variables, highest digit first, spell less than `limit`"."""
        if limit >= 2 ** len(digits):
            return self.true
        function = self.false
        for place, digit in enumerate(reversed(digits)):
            is_zero = ~self.variable(digit)
            function = is_zero | function if limit >> place & 1 else is_zero & function
        return function


def top_level(function: Function) -> int:
    """Return the first variable that a function tests. For a constant it is past them all."""
    level = function.node_level()
    return _BELOW_EVERY_LEVEL if level is None else level


@contextmanager
def within_node_limit() -> Iterator[None]:
    """Turn OxiDD's error for a full table of nodes into `TooHard`."""
    try:
        yield
    except DDMemoryError:
        raise TooHard("the decision diagram grew too large") from None


def inputs_by_feature(
    circuit: BooleanCircuit, roots: Sequence[int], feature_of: Callable[[int], int]
) -> dict[int, list[int]]:
    """Group the input terms under `roots` by feature, in a good order for a diagram's variables.

    Features come as a depth-first walk meets them, which keeps those that interact close together.
    The walk visits the heaviest parts of a weighted sum first, since they decide the most.
    """
    groups: dict[int, list[int]] = {}
    seen: set[int] = set()
    waiting = [abs(root) for root in reversed(roots)]
    while waiting:
        term = waiting.pop()
        if term in seen:
            continue
        seen.add(term)
        kind, parts, numbers = circuit[term]
        if kind == "input":
            groups.setdefault(feature_of(term), []).append(term)
        elif kind == "sum":
            heaviest_first = sorted(zip(numbers[:-1], parts, strict=True), reverse=True)
            parts = tuple(part for _, part in heaviest_first)
        waiting += map(abs, reversed(parts))
    return groups
