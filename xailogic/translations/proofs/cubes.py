"""Arithmetic on weighted sums of *cubes*, which are boxes of instances.

A cube is a product of *limits*, each of which is 1 where a feature lies in some set of cells. A
*monomial* is a cube whose limits are all lower bounds. Every function of an instance is a sum of
monomials in just one way, so that form shows whether a sum of cubes is constant.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from xailogic.features.space import Axis, CellSet, spans

K = TypeVar("K")
Limit = tuple[int, CellSet]
Cube = tuple[Limit, ...]
"""Limits on different features, in the order of the features."""
CubeSum = dict[Cube, int]
"""A function of the instance: the total weight of the cubes that hold it."""

EVERYWHERE: Cube = ()
_MOST_PRODUCTS = 20_000
"""Two sums are not multiplied if they have more pairs of cubes than this."""
_MOST_REWRITES = 500_000
"""Cubes are not written as monomials if that takes more steps than this."""


class TooLarge(Exception):
    """Raised when a function has no small form as a sum of cubes."""


def product(first: CubeSum, second: CubeSum) -> CubeSum:
    """Multiply two sums of cubes out."""
    if len(first) * len(second) > _MOST_PRODUCTS:
        raise TooLarge
    return collected(
        (both, weight * other_weight)
        for cube, weight in first.items()
        for other, other_weight in second.items()
        if (both := _intersection(cube, other)) is not None
    )


def _intersection(first: Cube, second: Cube) -> Cube | None:
    """Return the cube that two cubes share, or `None` if they are disjoint."""
    allowed = dict(first)
    for feature, cells in second:
        allowed[feature] = cells & allowed.get(feature, cells)
        if not allowed[feature]:
            return None
    return tuple(sorted(allowed.items()))


def collected(pairs: Iterable[tuple[K, int]]) -> dict[K, int]:
    """Add up the weights of equal keys, and drop the keys whose weights cancel."""
    totals: dict[K, int] = {}
    for key, weight in pairs:
        totals[key] = totals.get(key, 0) + weight
    return {key: weight for key, weight in totals.items() if weight}


class Reduction:
    """Rewrites sums of cubes one limit at a time, and records the identities that it relies on."""

    def __init__(self, axes: Sequence[Axis]) -> None:
        self._axes = axes
        self.used: list[tuple[Limit, CubeSum]] = []
        """Some limits, each with a sum of limits on its feature that was taken to equal it."""

    def joined(self, total: CubeSum) -> CubeSum:
        """Join pairs of cubes that differ in one limit and add up to one cube, while there are any.

        This folds a deep tree up from its leaves, whose monomials would be far too many.
        """
        total, waiting = dict(total), sorted(total, key=len)
        # Each cube that has been looked at is filed under what is left of it without one limit.
        filed: dict[Cube, list[Cube]] = defaultdict(list)
        while waiting:
            cube = waiting.pop()
            if cube not in total:
                continue
            rests = [cube, *(cube[:place] + cube[place + 1 :] for place in range(len(cube)))]
            pairs = ((rest, other) for rest in rests for other in filed[rest] if other in total)
            join = next((j for pair in pairs for j in self._joins(total, cube, *pair)), None)
            if join is None:
                for rest in rests:
                    filed[rest].append(cube)
                continue
            other, result, weight = join
            del total[cube], total[other]
            if weight := weight + total.pop(result, 0):
                total[result] = weight
                waiting.append(result)
        return total

    def _joins(
        self, total: CubeSum, cube: Cube, rest: Cube, other: Cube
    ) -> Iterator[tuple[Cube, Cube, int]]:
        """Yield `other`, and the weighted cube that it makes with `cube`, if they make just one.

        Each of the two is `rest` with at most one more limit.
        """
        if cube == other or abs(total[cube]) != abs(total[other]):
            return
        extras = [dict(set(each) - set(rest)) for each in (cube, other)]
        feature, *more = extras[0].keys() | extras[1].keys()
        if more:
            return
        everything = self._axes[feature].everything
        ours, theirs = (extra.get(feature, everything) for extra in extras)
        if total[cube] == total[other]:
            if ours & theirs:
                return
            whole, weight = ours | theirs, total[cube]
        elif ours | theirs in (ours, theirs):
            whole = ours | theirs
            weight = total[cube if whole == ours else other]
        else:
            return
        # Of the two sets and the result, the largest is the disjoint union of the other two.
        result = ours ^ theirs
        halves = {ours, theirs, result} - {whole}
        self.used.append(((feature, whole), {((feature, half),): 1 for half in halves}))
        yield (
            other,
            rest if result == everything else tuple(sorted((*rest, (feature, result)))),
            weight,
        )

    def as_monomials(self, total: CubeSum) -> CubeSum:
        """Rewrite a sum of cubes as a sum of monomials.

        The limits that the fewest cubes share are replaced first. They come from the lowest tests
        of a tree, so that much cancels before the common paths are multiplied out.
        """
        uses = Counter(limit for cube in total for limit in cube)
        steps = {limit: self._steps(*limit) for limit in sorted(uses, key=uses.__getitem__)}
        replaced = [limit for limit in steps if steps[limit] != {(limit,): 1}]
        turns = {limit: turn for turn, limit in enumerate(replaced)}
        # Each cube waits for the first turn that changes it. The monomials come after all turns.
        waiting: list[CubeSum] = [{} for _ in range(len(replaced) + 1)]

        def add(cube: Cube, weight: int) -> None:
            turn = min([turns[limit] for limit in cube if limit in turns], default=len(replaced))
            waiting[turn][cube] = waiting[turn].get(cube, 0) + weight

        for cube, weight in total.items():
            add(cube, weight)
        rewrites = 0
        for limit, cubes in zip(replaced, waiting, strict=False):
            rewrites += len(cubes) * len(steps[limit])
            if rewrites > _MOST_REWRITES:
                raise TooLarge
            self.used.append((limit, steps[limit]))
            for cube, weight in collected(cubes.items()).items():
                place = cube.index(limit)
                for step, sign in steps[limit].items():
                    add(cube[:place] + step + cube[place + 1 :], sign * weight)
            cubes.clear()
        return collected(waiting[-1].items())

    def _steps(self, feature: int, cells: CellSet) -> CubeSum:
        """Write a limit as lower bounds: 1 where each run of cells starts, and -1 at its end."""
        axis, steps = self._axes[feature], {}
        for run in spans(cells):
            for cell, sign in zip(run, (1, -1), strict=True):
                if cell < axis.size:
                    from_here = axis.everything >> cell << cell
                    steps[((feature, from_here),) if cell else EVERYWHERE] = sign
        return steps
