"""What the leaves of a sum of trees must add up to for a class, with room for rounding.

The search has its own account of this. Nothing here uses it, so that a fault in one shows.
"""

import math
from collections.abc import Callable, Collection
from fractions import Fraction
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Array, Floats, Ints
from xailogic.models.body import Body
from xailogic.models.sums import Ensemble, Vote
from xailogic.models.trees import LEAF, DecisionTree

_BITS = 35
"""About how many bits a sum of rounded leaves spans. It bears on no proof's soundness."""
_ORDERED = ("identity", "margin", "logits", "sigmoid", "softmax")
"""The links for which `_blur` is known."""


class Need(NamedTuple):
    """A condition on scores. Where it holds, the weights of the leaves reach `bound`."""

    trees: list[int]
    """Those that the condition depends on. The leaves of the others weigh nothing."""
    weights: Array
    bound: int
    fails: Callable[[Ints], bool]
    """Given one leaf of each tree, true only if it fails in the model's own arithmetic."""


def ways(body: Body, wanted: Collection[int]) -> list[list[Need]] | None:
    """Each instance of a wanted class meets all the needs of some way. `None` for other models."""
    if isinstance(body, DecisionTree):
        return [[exact(np.isin(body.label, [*wanted]).astype(np.int64), 1, 1)]]
    if isinstance(body, Vote):
        sides = {0: (-body.weighted, 1), 1: (body.weighted, 0)}
        return [[exact(*sides[k], len(body.trees))] for k in sides if k in wanted]
    if not isinstance(body, Ensemble) or not _is_tame(body):
        return None
    if body.cutoffs is None:
        # The class is the first greatest output, so it beats every class that is not wanted.
        rivals = [k for k in range(len(body.base)) if k not in wanted]
        winners = [k for k in range(len(body.base)) if k in wanted]
        return [[_beats(body, winner, rival) for rival in rivals] for winner in winners]
    cuts, found = body.cutoffs.cuts, []
    for place, label in enumerate(body.cutoffs.labels):
        if label in wanted:
            above = [_passes(body, 1, cut) for cut in cuts[:place][-1:]]
            found.append(above + [_passes(body, -1, cut) for cut in cuts[place:][:1]])
    return found


def exact(weights: Array, bound: int, count: int) -> Need:
    """That whole weights reach a bound, over so many trees."""

    def fails(leaves: Ints) -> bool:
        return sum(weights[leaves].tolist()) < bound

    return _reduced(Need([*range(count)], weights, bound, fails))


def _reduced(need: Need) -> Need:
    """A sum of whole numbers is whole, so the bound rounds up when all are divided."""
    common = abs(int(np.gcd.reduce(need.weights))) or 1
    return need._replace(weights=need.weights // common, bound=-(-need.bound // common))


@lru_cache(maxsize=32)
def _passes(body: Ensemble, sign: int, cut: float) -> Need:
    """The score is above a cut if `sign` is 1, and otherwise at most the cut."""
    assert body.cutoffs is not None
    output = body.cutoffs.output

    def fails(leaves: Ints) -> bool:
        return (float(body.scores(leaves[None])[0, output]) > cut) != (sign > 0)

    return _rounded(body, {output: sign}, sign * Fraction(cut), sign > 0, Fraction(0), True, fails)


@lru_cache(maxsize=32)
def _beats(body: Ensemble, winner: int, rival: int) -> Need:
    """One output is above another, or equals it and comes first."""
    link, strict, blur = body.link, rival < winner, _blur(body)
    offsets = [Fraction(float(body.base.dtype.type(x))) for x in link.offsets] or None
    level = (offsets[rival] - offsets[winner]) * _unit(body) if offsets else Fraction(0)

    def fails(leaves: Ints) -> bool:
        scores = body.scores(leaves[None])
        if link.function != "softmax":
            ours, theirs = link(scores)[0, [winner, rival]].tolist()
            return bool(ours <= theirs if strict else ours < theirs)
        # A softmax rounds by all the scores, and only these two may be relied on.
        ours, theirs = map(Fraction, scores[0, [winner, rival]].tolist())
        return bool(ours <= theirs if strict and not level else ours - theirs < level - blur)

    return _rounded(body, {winner: 1, rival: -1}, level, strict, blur, not level, fails)


def _rounded(
    body: Ensemble,
    signs: dict[int, int],
    level: Fraction,
    strict: bool,
    blur: Fraction,
    sharp: bool,
    fails: Callable[[Ints], bool],
) -> Need:
    """Signed float scores reach `level - blur`. If `sharp`, those that differ from the level by
    nothing or by more than `blur` reach the level itself, or pass it if `strict`."""
    sums = [_sum(body, output) for output in signs]
    size, error = sum(each.size for each in sums), blur + sum(each.error for each in sums)
    scale = 2.0 ** min(900, _BITS - math.frexp(size + error)[1])
    # Multiples of this add up with no error, and differ by more than `blur`.
    quantum = 2.0 ** math.frexp(max(size * _epsilon(body), blur, 1 / Fraction(scale)))[1]
    weights, inexact = np.zeros(len(body.trees.test), np.int64), np.zeros(len(body.values), bool)
    for (output, sign), each in zip(signs.items(), sums, strict=True):
        weights += np.ceil(sign * each.values * scale).astype(np.int64)
        inexact |= np.fmod(each.values, quantum) != 0
        level -= sign * Fraction(base := float(body.base[output]))
        sharp &= math.fmod(base, quantum) == 0
    level *= Fraction(scale)
    bound = math.floor(level) + 1 if strict else math.ceil(level)
    slack, trees = math.ceil(error * Fraction(scale)) + 2, sorted({*sums[0].trees, *sums[-1].trees})
    # Exact leaves need no slack, so that the bound settles a forest's many ties.
    leaves = body.trees.leaves
    if sharp and np.bincount(body.trees.tree[leaves], ~inexact[leaves]).all():
        return _reduced(Need(trees, weights + slack * inexact, bound, fails))
    return Need(trees, weights, bound - slack, fails)


class _Sum(NamedTuple):
    """One score: the trees that add to it, and what each node adds."""

    trees: list[int]
    values: Floats
    size: Fraction
    """No exact partial sum is larger."""
    error: Fraction
    """The float sum is no further than this from the exact one."""


@lru_cache(maxsize=32)
def _sum(body: Ensemble, output: int) -> _Sum:
    shape, wide = body.trees, body.values.shape[1] > 1
    adds = np.full(len(shape), True) if wide else body.group == output
    counted = adds[shape.tree] & (shape.test == LEAF)
    values = np.where(counted, body.values[:, output if wide else 0], 0).astype(np.float64)
    largest = np.maximum.reduceat(abs(values), shape.roots)[adds].tolist()
    partial = list(accumulate(map(Fraction, [abs(float(body.base[output])), *largest])))
    # Each addition errs by at most `half` of its result, which the earlier errors have enlarged
    # by at most (1 + half)**n <= 1 / (1 - n * half).
    half = _epsilon(body) / 2
    error = half * sum(partial[1:]) / (1 - len(largest) * half)
    return _Sum(np.flatnonzero(adds).tolist(), values, partial[-1], error)


@lru_cache(maxsize=2)
def _blur(body: Ensemble) -> Fraction:
    """A gap between two shifted scores past which the link gives the higher the greater output.

    Its division, multiplication and addition each err by half an epsilon of each score's size.
    """
    link, unit = body.link, _unit(body)
    size = 2 * max(_sum(body, output).size for output in range(len(body.base)))
    size += Fraction(max(map(abs, link.offsets), default=0.0)) * unit
    flatness = Fraction(0 if link.function != "softmax" else 1)
    if link.function == "sigmoid":
        flatness = Fraction(1 + math.exp(min(float(size / unit), 100))) * (1 + size / unit // 100)
    # Outputs too small for full precision are multiples of the least float.
    least = Fraction(float(np.finfo(body.base.dtype).smallest_subnormal))
    return 8 * (_epsilon(body) * (size + flatness * unit) + least * (unit + Fraction(link.divisor)))


def _unit(body: Ensemble) -> Fraction:
    """The score that the link's function reads as 1."""
    kind = body.base.dtype.type
    return Fraction(float(kind(body.link.divisor))) / Fraction(float(kind(body.link.scale)))


def _epsilon(body: Ensemble) -> Fraction:
    return Fraction(float(np.finfo(body.base.dtype).eps))


@lru_cache(maxsize=2)
def _is_tame(body: Ensemble) -> bool:
    """Whether the bounds on its errors hold: nothing overflows, and the link is a known one."""
    if not 0 < len(body.trees) * _epsilon(body) < 1 or body.base.itemsize not in (4, 8):
        return False
    limit, link = float(np.finfo(body.base.dtype).max) ** 0.25, body.link
    numbers = [float(_sum(body, k).values.max()) for k in range(len(body.base))]
    numbers += [float(_sum(body, k).values.min()) for k in range(len(body.base))]
    numbers += body.base.tolist()
    if body.cutoffs is not None:
        known = all(map(math.isfinite, body.cutoffs.cuts))
    else:
        known = link.function in _ORDERED
        numbers += [*link.offsets, link.divisor, 1 / link.divisor, link.scale, 1 / link.scale]
    return known and all(abs(number) < limit for number in numbers)
