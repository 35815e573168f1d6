"""Prove two threshold gates equal by showing that one's sum is a linear function of the other's.

Two correct translations need not have the same summands. One may weigh each leaf of a tree, and the
other each node, by what it adds to its parent. So the gates' difference is rewritten until all but
a constant has cancelled:

1. Summands that sweeping has merged cancel at once.
2. Each remaining summand becomes a weighted sum of *cubes*, which are boxes of instances.
3. The cubes are reduced to a normal form, in which whatever can cancel does. See `cubes.py`.

Z3 proves each rewrite, and then that gates whose sums are so related fire together.
"""

from collections.abc import Iterable
from fractions import Fraction
from functools import reduce

from xailogic.models.semantics.boolean_circuit import TRUE
from xailogic.translations.proofs.cones import Cones
from xailogic.translations.proofs.cubes import (
    EVERYWHERE,
    CubeSum,
    Reduction,
    TooLarge,
    collected,
    product,
)
from xailogic.translations.proofs.smt import smt_integer


class LinearSums:
    """Compares the sums of threshold gates, and remembers the cubes of the terms that it meets."""

    def __init__(self, cones: Cones) -> None:
        self._cones, self._axes = cones, cones.terms.space.axes
        self._cubes: dict[int, CubeSum] = {TRUE: {EVERYWHERE: 1}}

    def equal(self, first: int, second: int, slope: Fraction) -> bool:
        """Return whether Z3 proves two sum terms equal, either of which may be negated.

        `slope` is a guess at how much the second's sum rises when the first's rises by 1.
        """
        factors = {first: -slope.numerator, second: slope.denominator}
        try:
            constant = self._constant(collected(self._summands(factors)))
        except TooLarge:
            return False
        if constant is None:
            return False
        scaled, fires = [], []
        for name, (term, factor) in zip(("c0", "c1"), factors.items(), strict=True):
            bound = smt_integer(self._cones.terms[term].numbers[-1])
            scaled.append(f"(* {smt_integer(factor)} {name})")
            fires.append(f"({'>=' if term > 0 else '<'} {name} {bound})")
        related = f"(= (+ {' '.join(scaled)}) {smt_integer(constant)})"
        lemma = f"(and {related} (distinct {' '.join(fires)}))"
        return self._cones.proof.refutes(lemma, ("c0", "c1"), limited=True)

    def _summands(self, factors: dict[int, int]) -> Iterable[tuple[int, int]]:
        """Yield (node, weight) for some gates' sums, each multiplied by its factor."""
        for gate, factor in factors.items():
            _, parts, numbers = self._cones.definition(gate)
            for part, weight in zip(parts, numbers, strict=False):
                if part > 0:
                    yield part, factor * weight
                else:
                    yield from ((TRUE, factor * weight), (-part, -factor * weight))

    def _constant(self, weights: dict[int, int]) -> int | None:
        """Return the value of a weighted sum of nodes if Z3 proves it constant, or else `None`."""
        self._write_as_cubes(weights)
        total = collected(
            (cube, weight * factor)
            for node, factor in weights.items()
            for cube, weight in self._cubes[node].items()
        )
        reduction = Reduction(self._axes)
        monomials = reduction.as_monomials(reduction.joined(total))
        if monomials.keys() - {EVERYWHERE}:
            return None
        # Nothing is asked of Z3 until it is known that the rewrites lead to a constant.
        identities = [(node, self._cubes[node]) for node in weights]
        identities += [(self._cones.terms.within(*limit), cubes) for limit, cubes in reduction.used]
        if not all(self._cones.adds_up(*identity) for identity in identities):
            return None
        return monomials.get(EVERYWHERE, 0)

    def _write_as_cubes(self, roots: Iterable[int]) -> None:
        """Work out the cubes of some nodes, and on the way those of the nodes below them."""
        waiting = list(roots)
        while waiting:
            if waiting[-1] in self._cubes:
                waiting.pop()
                continue
            kind, parts, numbers = self._cones.definition(waiting[-1])
            if kind == "sum":
                raise TooLarge
            if missing := [abs(part) for part in parts if abs(part) not in self._cubes]:
                waiting += missing
            elif kind == "input":
                self._cubes[waiting.pop()] = {((numbers[0], numbers[1]),): 1}
            elif kind == "all":
                self._cubes[waiting.pop()] = self._conjunction(parts)
            else:
                test, high, low = parts
                branches = self._conjunction((test, high)), self._conjunction((-test, low))
                pairs = (pair for branch in branches for pair in branch.items())
                self._cubes[waiting.pop()] = collected(pairs)

    def _conjunction(self, parts: Iterable[int]) -> CubeSum:
        """Multiply out the cubes of some terms."""
        return reduce(product, map(self._signed, parts), {EVERYWHERE: 1})

    def _signed(self, term: int) -> CubeSum:
        """Return the cubes of a node, or of its negation."""
        if term > 0:
            return self._cubes[term]
        kind, _, numbers = self._cones.terms[term]
        if kind == "input":
            feature, cells = numbers
            return {((feature, self._axes[feature].everything & ~cells),): 1}
        negated = [(cube, -weight) for cube, weight in self._cubes[-term].items()]
        return collected([(EVERYWHERE, 1), *negated])
