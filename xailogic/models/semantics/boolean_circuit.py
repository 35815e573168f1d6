"""A Boolean circuit with structural hashing, in which equal parts are built only once.

A *term* is a non-zero integer that names a node, and is negative for the node's negation. A node's
parts have smaller numbers than the node. Subclasses add their own inputs: one states the meaning of
models for SMT solvers, and another compiles queries.
"""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple, TypeVar

TRUE, FALSE = 1, -1
T = TypeVar("T")


class Operation(NamedTuple):
    """A node: an input, a conjunction, an if-then-else, or a weighted sum against a bound."""

    kind: Literal["input", "all", "decision", "sum"]
    parts: tuple[int, ...] = ()
    """Its operands. A decision has its test, its value where that holds, and its other value."""
    numbers: tuple[int, ...] = ()
    """For an input, the numbers that identify it. For a sum, the weights and then the bound."""


class BooleanCircuit:
    """A growing set of nodes. Each builder simplifies constants away, and returns a term."""

    def __init__(self) -> None:
        self._nodes = [Operation("all")]
        self._numbers: dict[Operation, int] = {}

    def __getitem__(self, term: int) -> Operation:
        return self._nodes[abs(term) - 1]

    @property
    def size(self) -> int:
        """The number of nodes, which is also the greatest term."""
        return len(self._nodes)

    def _intern(self, node: Operation) -> int:
        """Return the term of a node, and add the node if it is new."""
        number = self._numbers.setdefault(node, len(self._nodes) + 1)
        if number > len(self._nodes):
            self._nodes.append(node)
        return number

    def cone(self, roots: Iterable[int]) -> list[int]:
        """Return the nodes that some terms depend on, with each node's parts before it."""
        needed = set(map(abs, roots))
        for number in range(max(needed, default=0), 0, -1):
            if number in needed:
                needed.update(map(abs, self[number].parts))
        return sorted(needed)

    def evaluate(self, goal: int, node: Callable[[int, list[T]], T], negate: Callable[[T], T]) -> T:
        """Compute a value for a term from the bottom up, such as its formula in another library.

        `node` gives a node's value from its term and its parts' values, and `negate` gives the
        value of a negation. Each value is dropped after its last use, to save memory.
        """
        cone, known = self.cone([goal]), dict[int, T]()
        last_use = {abs(part): term for term in cone for part in self[term].parts}
        for term in cone:
            parts = self[term].parts
            known[term] = node(term, [known[p] if p > 0 else negate(known[-p]) for p in parts])
            for part in parts:
                if last_use[abs(part)] == term:
                    known.pop(abs(part), None)
        return known[goal] if goal > 0 else negate(known[-goal])

    def any_of(self, parts: Iterable[int]) -> int:
        """Build the disjunction of some terms."""
        return -self.all_of([-part for part in parts])

    def all_of(self, parts: Iterable[int]) -> int:
        """Build the conjunction of some terms."""
        found = set(parts) - {TRUE}
        if FALSE in found or any(-part in found for part in found):
            return FALSE
        if len(found) < 2:
            return found.pop() if found else TRUE
        return self._conjunction(tuple(sorted(found)))

    def _conjunction(self, parts: tuple[int, ...]) -> int:
        return self._intern(Operation("all", parts))

    def at_least(self, weighted: Iterable[tuple[int, int]], bound: int) -> int:
        """Build the term that the weights of the true terms add up to at least the bound.

        Each pair is (weight, term). A sum that amounts to a disjunction or a conjunction becomes
        one.
        """
        # Give each node one weight. A negated term counts as 1 less the term itself.
        merged: dict[int, int] = {}
        for weight, term in weighted:
            if term < 0:
                weight, term, bound = -weight, -term, bound - weight
            merged[term] = merged.get(term, 0) + weight
        # Then make every weight positive, by negating the terms with negative ones.
        bound -= merged.pop(TRUE, 0) + sum(weight for weight in merged.values() if weight < 0)
        parts = [term if merged[term] > 0 else -term for term in sorted(merged) if merged[term]]
        weights = [abs(merged[abs(part)]) for part in parts]
        total = sum(weights)
        if not 0 < bound <= total:
            return TRUE if bound <= 0 else FALSE
        if bound <= min(weights):
            return self.any_of(parts)
        if bound > total - min(weights):
            return self.all_of(parts)
        return self._sum(tuple(parts), weights, bound)

    def _sum(self, parts: tuple[int, ...], weights: list[int], bound: int) -> int:
        return self._intern(Operation("sum", parts, (*weights, bound)))
