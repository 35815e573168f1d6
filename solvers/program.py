"""A ground program as plain values, with the definition of its answer sets.

A set of atoms is an answer set if it satisfies every rule and has no *unfounded* atom: one that the
rules cannot derive without already assuming it.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from xailogic.solvers.constraints import AtLeast

GroundRule = tuple[bool, Sequence[int], Sequence[int]]
"""Whether the head is a choice, the head's atoms, and the body's literals."""


@dataclass(frozen=True)
class GroundProgram:
    """Ground rules over the atoms 1 to `top`. An external has become a fact, a choice or false."""

    top: int
    facts: frozenset[int]
    rules: Sequence[GroundRule]
    sums: Mapping[int, AtLeast]
    """The body of each weight rule, named by an atom of its own that heads no rule."""

    def positive_edges(self) -> dict[int, list[int]]:
        """Return the positive dependency graph: the atoms that each can be derived from."""
        edges: dict[int, list[int]] = defaultdict(list)
        for _, head, body in self.rules:
            if head and (needed := [literal for literal in body if literal > 0]):
                for atom in head:
                    if atom not in self.facts:
                        edges[atom] += needed
        for atom, (terms, _, _) in self.sums.items():
            edges[atom] = [literal for _, literal in terms if literal > 0]
        return dict(edges)

    def unfounded(self, atoms: Collection[int], is_true: Callable[[int], bool]) -> set[int]:
        """Return those of `atoms` that are true in a model but that the rules cannot derive.

        The values of all other atoms are taken as given. A disjunction derives an atom only if that
        is its one true atom, which is right for programs without head cycles.
        """
        left = {atom for atom in atoms if atom not in self.facts and is_true(atom)}
        # Each way to derive an atom is a weighted sum. A plain body needs all of its literals.
        derivations = [
            (atom, [(1, literal) for literal in body], len(body))
            for choice, head, body in self.rules
            for atom in head
            if atom in left
            and (choice or not any(is_true(other) for other in head if other != atom))
        ]
        derivations += [
            (atom, list(terms), bound)
            for atom, (terms, bound, _) in self.sums.items()
            if atom in left
        ]
        # `missing` is the weight that each still lacks, and `waiting` says who needs each atom.
        waiting: dict[int, list[tuple[int, int]]] = defaultdict(list)
        missing = []
        for index, (_, terms, bound) in enumerate(derivations):
            for weight, literal in terms:
                if literal in left:
                    waiting[literal].append((index, weight))
                elif is_true(literal):
                    bound -= weight
            missing.append(bound)
        ready = [index for index, bound in enumerate(missing) if bound <= 0]
        while ready:
            atom, _, _ = derivations[ready.pop()]
            if atom in left:
                left.remove(atom)
                for index, weight in waiting[atom]:
                    missing[index] -= weight
                    if missing[index] <= 0:
                        ready.append(index)
        return left

    def fault(self, true_atoms: Iterable[int]) -> str | None:
        """Return why some atoms are not an answer set, or `None` if they are one.

        The atoms that name sums must be left out, since their values are worked out here.
        """
        true = set(true_atoms)

        def is_true(literal: int) -> bool:
            return (abs(literal) in true) == (literal > 0)

        for atom, (terms, bound, _) in self.sums.items():
            if sum(weight for weight, literal in terms if is_true(literal)) >= bound:
                true.add(atom)
        if not self.facts <= true:
            return "a fact is false"
        for choice, head, body in self.rules:
            if not choice and true.isdisjoint(head) and all(map(is_true, body)):
                return "a rule is broken"
        return "an atom is true without support" if self.unfounded(true, is_true) else None


def loops(edges: Mapping[int, Sequence[int]]) -> Iterator[list[int]]:
    """Yield the strongly connected components of a graph that hold a cycle.

    This is Tarjan's algorithm without recursion. A node's index is its place on the stack, and
    `low` has the lowest place that it is known to reach.
    """
    done = len(edges) + 1
    low: dict[int, int] = {}
    stack: list[int] = []
    for root in edges:
        if root in low:
            continue
        low[root] = 0
        stack.append(root)
        path = [(root, 0, iter(edges[root]))]
        while path:
            node, place, successors = path[-1]
            for successor in successors:
                if successor in low:
                    low[node] = min(low[node], low[successor])
                elif successor in edges:
                    low[successor] = len(stack)
                    path.append((successor, len(stack), iter(edges[successor])))
                    stack.append(successor)
                    break
            else:
                path.pop()
                if low[node] < place:
                    parent = path[-1][0]
                    low[parent] = min(low[parent], low[node])
                    continue
                component = stack[place:]
                del stack[place:]
                for member in component:
                    low[member] = done
                if len(component) > 1 or node in edges[node]:
                    yield component
