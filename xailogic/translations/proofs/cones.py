"""State small lemmas about terms, and have Z3 prove them.

A term's *cone* is all the nodes that it depends on. A lemma defines some nodes of a cone, which are
then *open*, and leaves the others free. Names are given in the order of first use, and a feature's
cuts are numbered by their rank. So lemmas of the same shape get the same text, and one proof.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Mapping

from xailogic.features.space import CellSet, spans
from xailogic.models.semantics.boolean_circuit import FALSE, TRUE, Operation
from xailogic.models.semantics.terms import Terms
from xailogic.translations.proofs.cubes import Cube
from xailogic.translations.proofs.obligations import SmtProof
from xailogic.translations.proofs.smt import apply, smt_integer

_MOST_WIRES = 30_000
"""A lemma whose open nodes have more parts than this is not small, and is not tried."""
_MOST_SUMMANDS = 600
"""The same limit for the parts of its sums, which cost Z3 far more."""


class Cones:
    """Terms, together with the equalities between them that Z3 has proved so far."""

    def __init__(self, terms: Terms, proof: SmtProof) -> None:
        self.terms, self.proof = terms, proof
        self.merged: dict[int, int] = {}
        """For some nodes, an equal term that is earlier and is not itself merged."""

    def representative(self, term: int) -> int:
        """Return the earliest term that is known to equal this one."""
        return self.merged.get(term, term) if term > 0 else -self.merged.get(-term, -term)

    def definition(self, node: int) -> Operation:
        """Return a node's operation, with each part replaced by its representative."""
        kind, parts, numbers = self.terms[node]
        return Operation(kind, tuple(map(self.representative, parts)), numbers)

    def equal(self, first: int, second: int) -> bool:
        """Return whether a small lemma proves two terms equal.

        The first attempt stops at the nodes that both cones share, and leaves them free. The second
        goes down to the features, since the terms may be equal only through what lies below.
        """
        for whole in (False, True):
            opened = self._opened(first, second, whole)
            if opened is None:
                return False
            lemma = _Lemma(self, opened)
            if lemma.refutes(f"(distinct {lemma.name(first)} {lemma.name(second)})"):
                return True
        return False

    def adds_up(self, term: int, cubes: Mapping[Cube, int]) -> bool:
        """Return whether a small lemma proves a term, as 0 or 1, equal to a sum of cubes."""
        opened = self._opened(term, TRUE, whole=True)
        if opened is None:
            return False
        lemma = _Lemma(self, opened, cubes)
        addends = [
            f"(ite {lemma.inside(cube)} {smt_integer(weight)} 0)" for cube, weight in cubes.items()
        ]
        return lemma.refutes(f"(distinct (ite {lemma.name(term)} 1 0) {apply('+', addends, '0')})")

    def _opened(self, first: int, second: int, whole: bool) -> list[int] | None:
        """Return the nodes to open for two terms, in order, or `None` if they are too many."""
        # Going from later nodes to earlier ones, all of a node's readers are met before it is.
        sides: dict[int, set[int]] = defaultdict(set)
        sides[abs(first)].add(0)
        sides[abs(second)].add(1)
        waiting, opened = sorted(-node for node in sides), []
        wires = summands = 0
        while waiting:
            node = -heapq.heappop(waiting)
            is_cut_point = len(sides[node]) == 2 or self.terms[node].kind == "input"
            if node == TRUE or (is_cut_point and not whole):
                continue
            kind, parts, _ = self.definition(node)
            wires += len(parts)
            summands += len(parts) if kind == "sum" else 0
            if wires > _MOST_WIRES or summands > _MOST_SUMMANDS:
                return None
            opened.append(node)
            for part in map(abs, parts):
                if part not in sides:
                    heapq.heappush(waiting, -part)
                sides[part] |= sides[node]
        return opened[::-1]


class _Lemma:
    """The SMT-LIB text that defines some open nodes, and that can also speak of some cubes.

    Each free node is an integer's being positive. Each feature is an integer too: the number of the
    lemma's cuts of that feature that lie at or below its cell.
    """

    def __init__(self, cones: Cones, opened: list[int], cubes: Iterable[Cube] = ()) -> None:
        self._proof, self._axes = cones.proof, cones.terms.space.axes
        self._names = {TRUE: "true", FALSE: "false"}
        self._integers: dict[tuple[str, int], str] = {}
        self._scopes: list[str] = []
        definitions = {node: cones.definition(node) for node in opened}
        self._inputs = {
            node: numbers for node, (kind, _, numbers) in definitions.items() if kind == "input"
        }
        self._cuts: dict[int, set[int]] = defaultdict(set)
        for feature, cells in [*self._inputs.values(), *(pair for cube in cubes for pair in cube)]:
            self._cuts[feature].update(*spans(cells))
        for node, operation in definitions.items():
            if node not in self._inputs:
                name = f"g{len(self._scopes)}"
                self._scopes.append(f"(let (({name} {self._value(operation)})) ")
                self._bind(node, name)

    def _bind(self, term: int, name: str) -> None:
        self._names[term], self._names[-term] = name, f"(not {name})"

    def _integer(self, kind: str, number: int) -> str:
        return self._integers.setdefault((kind, number), f"c{len(self._integers)}")

    def name(self, term: int) -> str:
        """Return the expression for a term."""
        if term not in self._names:
            if abs(term) in self._inputs:
                self._bind(abs(term), self._within(*self._inputs[abs(term)]))
            else:
                self._bind(term, f"(> {self._integer('node', abs(term))} 0)")
        return self._names[term]

    def inside(self, cube: Cube) -> str:
        """Return the expression that says that an instance lies in one of the lemma's cubes."""
        return apply("and", sorted(self._within(*pair) for pair in cube), "true")

    def _within(self, feature: int, cells: CellSet) -> str:
        """Write in SMT-LIB that a feature lies in some cells, with each cut given by its rank."""
        name, size = self._integer("feature", feature), self._axes[feature].size
        cuts = sorted(self._cuts[feature] | {0})
        runs = []
        for first, end in spans(cells):
            bounds = [f"(>= {name} {cuts.index(first)})"] if first else []
            if end < size:
                bounds.append(f"(not (>= {name} {cuts.index(end)}))")
            runs.append(apply("and", bounds, "true"))
        return apply("or", runs, "false")

    def _value(self, operation: Operation) -> str:
        """Write a conjunction, a decision or a threshold gate in SMT-LIB, over its parts' names."""
        kind, parts, numbers = operation
        names = list(map(self.name, parts))
        if kind == "all":
            return apply("and", sorted(names), "true")
        if kind == "decision":
            return f"(ite {' '.join(names)})"
        *weights, bound = map(smt_integer, numbers)
        addends = [f"(ite {name} {weight} 0)" for name, weight in zip(names, weights, strict=True)]
        return f"(>= {apply('+', addends, '0')} {bound})"

    def refutes(self, claim: str) -> bool:
        """Return whether Z3 refutes a claim about the lemma's terms, with a limited effort."""
        formula = "".join(self._scopes) + claim + ")" * len(self._scopes)
        return self._proof.refutes(formula, list(self._integers.values()), limited=True)
