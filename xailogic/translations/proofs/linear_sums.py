"""Prove two threshold gates equal by showing that one's sum is a linear function of the other's.

Two correct translations need not have the same summands. One may weigh each leaf of a tree, and the
other each node, by what it adds to its parent. So the gates' difference is rewritten until all but
a constant has cancelled:

1. Summands that sweeping has merged cancel at once.
2. Each remaining summand becomes a weighted sum of *cubes*, which are boxes of instances.
3. Each cube becomes a weighted sum of *monomials*: cubes that bound features from below only. A
   function has just one such form, so whatever can cancel now does.

Z3 proves each rewrite, and then that gates whose sums are so related fire together.
"""

from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from typing import TypeVar

from xailogic.features.space import CellSet, spans
from xailogic.models.semantics.boolean_circuit import TRUE
from xailogic.translations.proofs.cones import Cones, Cube
from xailogic.translations.proofs.smt import smt_integer

K = TypeVar("K")
CubeSum = dict[Cube, int]
"""A function of the instance: the total weight of the cubes that hold it."""

_EVERYWHERE: Cube = ()
_MOST_PRODUCTS = 20_000
"""A term is not written as cubes if one multiplication would intersect more pairs than this."""
_MOST_REWRITES = 4_000_000
"""Cubes are not written as monomials if that takes more steps than this."""


class _TooLarge(Exception):
    """Raised when a function has no small form as a sum of cubes."""


class LinearSums:
    """Compares the sums of threshold gates, and remembers the cubes of the terms that it meets."""

    def __init__(self, cones: Cones) -> None:
        self._cones, self._axes = cones, cones.terms.space.axes
        self._cubes: dict[int, CubeSum] = {TRUE: {_EVERYWHERE: 1}}

    def equal(self, first: int, second: int, slope: Fraction) -> bool:
        """Return whether Z3 proves two sum terms equal, either of which may be negated.

        `slope` is a guess at how much the second's sum rises when the first's rises by 1.
        """
        factors = {first: -slope.numerator, second: slope.denominator}
        try:
            constant = self._constant(_collected(self._summands(factors)))
        except _TooLarge:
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
        total = _collected(
            (cube, weight * factor)
            for node, factor in weights.items()
            for cube, weight in self._cubes[node].items()
        )
        monomials, sets_used = self._as_monomials(total)
        if monomials.keys() - {_EVERYWHERE}:
            return None
        # Nothing is asked of Z3 until it is known that the rewrites lead to a constant.
        if not all(self._cones.adds_up(node, self._cubes[node]) for node in weights):
            return None
        for feature, cells in sets_used:
            within = self._cones.terms.within(feature, cells)
            if not self._cones.adds_up(within, self._steps(feature, cells)):
                return None
        return monomials.get(_EVERYWHERE, 0)

    def _write_as_cubes(self, roots: Iterable[int]) -> None:
        """Work out the cubes of some nodes, and on the way those of the nodes below them."""
        waiting = list(roots)
        while waiting:
            if waiting[-1] in self._cubes:
                waiting.pop()
                continue
            kind, parts, numbers = self._cones.definition(waiting[-1])
            if kind == "sum":
                raise _TooLarge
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
                self._cubes[waiting.pop()] = _collected(pairs)

    def _conjunction(self, parts: Iterable[int]) -> CubeSum:
        """Multiply out the cubes of some terms."""
        product = {_EVERYWHERE: 1}
        for factor in map(self._signed, parts):
            if len(product) * len(factor) > _MOST_PRODUCTS:
                raise _TooLarge
            product = _collected(
                (both, weight * other_weight)
                for cube, weight in product.items()
                for other, other_weight in factor.items()
                if (both := _intersection(cube, other)) is not None
            )
        return product

    def _signed(self, term: int) -> CubeSum:
        """Return the cubes of a node, or of its negation."""
        if term > 0:
            return self._cubes[term]
        kind, _, numbers = self._cones.terms[term]
        if kind == "input":
            feature, cells = numbers
            return {((feature, self._axes[feature].everything & ~cells),): 1}
        negated = [(cube, -weight) for cube, weight in self._cubes[-term].items()]
        return _collected([(_EVERYWHERE, 1), *negated])

    def _as_monomials(self, total: CubeSum) -> tuple[CubeSum, list[tuple[int, CellSet]]]:
        """Rewrite cubes as monomials. Also return the sets of cells that were replaced by steps.

        The cubes with the most features go first, one feature at a time, so that sibling leaves
        cancel before they are multiplied out.
        """
        steps: dict[tuple[int, CellSet], CubeSum] = {}
        by_length: dict[int, CubeSum] = {}
        for cube, weight in total.items():
            by_length.setdefault(len(cube), {})[cube] = weight
        monomials: CubeSum = {}
        work = 0
        for length in range(max(by_length, default=0), -1, -1):
            cubes, shorter = by_length.get(length, {}), by_length.setdefault(length - 1, {})
            for place in range(length):
                rewritten: Counter[Cube] = Counter()
                for cube, weight in cubes.items():
                    if not weight:
                        continue
                    if cube[place] not in steps:
                        steps[cube[place]] = self._steps(*cube[place])
                    for step, sign in steps[cube[place]].items():
                        result = cube[:place] + step + cube[place + 1 :]
                        into = rewritten if step else shorter
                        into[result] = into.get(result, 0) + sign * weight
                cubes, work = rewritten, work + len(rewritten)
                if work > _MOST_REWRITES:
                    raise _TooLarge
            monomials.update(_collected(cubes.items()))
        return monomials, list(steps)

    def _steps(self, feature: int, cells: CellSet) -> CubeSum:
        """Write a set of cells as steps: up by 1 where a run starts, and down where it ends."""
        axis, steps = self._axes[feature], {}
        for run in spans(cells):
            for cell, sign in zip(run, (1, -1), strict=True):
                if cell < axis.size:
                    from_here = axis.everything >> cell << cell
                    steps[((feature, from_here),) if cell else _EVERYWHERE] = sign
        return steps


def _intersection(first: Cube, second: Cube) -> Cube | None:
    """Return the cube that two cubes share, or `None` if they are disjoint."""
    allowed = dict(first)
    for feature, cells in second:
        allowed[feature] = cells & allowed.get(feature, cells)
        if not allowed[feature]:
            return None
    return tuple(sorted(allowed.items()))


def _collected(pairs: Iterable[tuple[K, int]]) -> dict[K, int]:
    """Add up the weights of equal keys, and drop the keys whose weights cancel."""
    found: dict[K, int] = {}
    for key, weight in pairs:
        found[key] = found.get(key, 0) + weight
    return {key: weight for key, weight in found.items() if weight}
