"""What the leaves of a sum of trees must add up to, with room for the rounding of floats.

A *need* says that whole-number weights of the leaves reached add up to at least a bound. A *way* is
a list of needs. Every instance that meets a goal meets all the needs of some way, so a proof that
no instance does the second shows that none does the first. The bounds on the error of a float sum
are the usual ones: Higham, "Accuracy and Stability of Numerical Algorithms", chapter 4.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from xailogic.certificates.core.bodies import Array, Sums, Tree, Vote
from xailogic.certificates.core.features import Floats, Ints
from xailogic.certificates.core.forest import LEAF
from xailogic.certificates.core.model import Goal, Model

BITS = 35
"""About how many bits a sum of rounded leaves spans. It bears on no proof's soundness."""
Fails = Callable[[Ints], bool]
"""Given one leaf of each tree, it is true only if a condition fails in the model's own floats."""


class Need(NamedTuple):
    """A condition on the leaves. Where it holds, their `weights` add up to at least `bound`."""

    trees: list[int]
    """The trees that the condition depends on. The leaves of the others weigh nothing."""
    weights: Array
    bound: int
    fails: Fails


def ways(model: Model, goal: Goal) -> list[list[Need]] | None:
    """Return the ways to a goal, or `None` if the model or the goal is beyond this module."""
    body = model.body
    if goal.probability is not None and model.sums is None:
        return None
    if isinstance(body, Tree):
        return [[_leaf_meets(model, body, goal)]]
    if isinstance(body, Vote):
        sides = [(-body.added, 1), (body.added, 0)]
        return [[exact(*sides[k], len(body.forest.roots))] for k in (0, 1) if k in goal.classes]
    if body is None or not is_tame(body):
        return None
    to_class = _ways_to_class(body, goal.classes)
    if goal.probability is None:
        return to_class
    if body.link.function == "softmax":
        return None
    return [[*own, *way] for own in _ways_to_reach(body, *goal.probability) for way in to_class]


@lru_cache(maxsize=8)
def _leaf_meets(model: Model, body: Tree, goal: Goal) -> Need:
    """Return the need that a single tree reaches a leaf that meets a goal."""
    meets = np.isin(body.labels, list(goal.classes))
    if goal.probability is not None and model.sums is not None:
        label, least = goal.probability
        for leaf in np.argwhere(meets):
            meets[leaf] = model.sums.probability(model.sums.scores(leaf), label) >= least
    return exact(meets.astype(np.int64), 1, 1)


def _ways_to_class(body: Sums, wanted: frozenset[int]) -> list[list[Need]]:
    if body.cutoffs is None:
        # The class is the first greatest output, so it beats every class that is not wanted.
        rivals = [k for k in range(len(body.base)) if k not in wanted]
        winners = [k for k in range(len(body.base)) if k in wanted]
        return [[_beats(body, winner, rival) for rival in rivals] for winner in winners]
    cuts, score, found = body.cutoffs.cuts, body.cutoffs.output, []
    for band, label in enumerate(body.cutoffs.labels):
        if label in wanted:
            above = [_passes(body, score, 1, cuts[band - 1])] if band else []
            below = [_passes(body, score, -1, cuts[band])] if band < len(cuts) else []
            found.append(above + below)
    return found


@lru_cache(maxsize=8)
def _ways_to_reach(body: Sums, label: int, probability: float) -> list[list[Need]]:
    """Find the score at which a class reaches a probability, by bisection over all floats."""
    kind, bits = body.base.dtype, f"int{8 * body.base.itemsize}"
    sign = -1 if len(body.base) == 1 and label == 0 else 1

    def score(rank: int) -> float:
        return math.copysign(np.array(abs(rank), bits).view(kind).item(), rank)

    def reaches(rank: int) -> bool:
        return body.probability(np.full_like(body.base, score(rank)), label) >= probability

    # The probability rises from the score of rank `short` to that of rank `enough`.
    enough = sign * np.array(np.finfo(kind).max / 4, kind).view(bits).item()
    short = -enough
    if reaches(short) or not reaches(enough):
        return [[]] if reaches(short) else []
    while abs(enough - short) > 1:
        middle = (short + enough) // 2
        short, enough = (short, middle) if reaches(middle) else (middle, enough)
    return [[_passes(body, min(label, len(body.base) - 1), sign, score(min(short, enough)))]]


def exact(weights: Array, bound: int, count: int) -> Need:
    """Return the need that whole weights, in so many trees, add up to at least a bound."""
    if weights.dtype == object and abs(weights).sum() < 2**60:
        weights = weights.astype(np.int64)
    trees = list(range(count))
    return _reduced(Need(trees, weights, bound, lambda at: sum(weights[at].tolist()) < bound))


def _reduced(need: Need) -> Need:
    """Divide the weights by their common factor. Their sum is whole, so the bound rounds up."""
    common = abs(int(np.gcd.reduce(need.weights))) or 1
    return need._replace(weights=need.weights // common, bound=-(-need.bound // common))


@lru_cache(maxsize=32)
def _passes(body: Sums, score: int, sign: int, cut: float) -> Need:
    """Return the need that a score is above a cut if `sign` is 1, and otherwise at most the cut."""

    def fails(leaves: Ints) -> bool:
        return (float(body.scores(leaves)[score]) > cut) != (sign > 0)

    return _summed(body, {score: sign}, sign * Fraction(cut), sign > 0, fails)


@lru_cache(maxsize=32)
def _beats(body: Sums, winner: int, rival: int) -> Need:
    """Return the need that one output is above another, or equals it and comes first."""
    link, strict, blur = body.link, rival < winner, link_blur(body)
    offsets = [Fraction(float(body.base.dtype.type(offset))) for offset in link.offsets]
    level = (offsets[rival] - offsets[winner]) * unit(body) if offsets else Fraction(0)

    def fails(leaves: Ints) -> bool:
        scores = body.scores(leaves)
        if link.function != "softmax":
            ours, theirs = link(scores)[[winner, rival]].tolist()
            return bool(ours <= theirs if strict else ours < theirs)
        # A softmax rounds by all the scores, and only these two may be relied on.
        ours, theirs = map(Fraction, scores[[winner, rival]].tolist())
        return bool(ours <= theirs if strict and not level else ours - theirs < level - blur)

    return _summed(body, {winner: 1, rival: -1}, level, strict, fails)


def _summed(body: Sums, signs: dict[int, int], level: Fraction, strict: bool, fails: Fails) -> Need:
    """Return the need that one score or two, each times its sign, reach a level, or pass it.

    Two are compared through the link, which may *blur* a small difference. The comparison is
    *sharp* if a total that equals the level, or differs by more than that, is decided exactly.
    """
    blur, sharp = (link_blur(body), not level) if len(signs) > 1 else (Fraction(0), True)
    sums = [one_sum(body, score) for score in signs]
    size, error = sum(each.size for each in sums), blur + sum(each.error for each in sums)
    scale = 2.0 ** min(900, BITS - math.frexp(size + error)[1])
    # Multiples of this add up with no error, and differ by more than `blur`.
    quantum = 2.0 ** math.frexp(max(size * epsilon(body), blur, 1 / Fraction(scale)))[1]
    weights, inexact = np.zeros(len(body.values), np.int64), np.zeros(len(body.values), bool)
    for (score, sign), each in zip(signs.items(), sums, strict=True):
        weights += np.ceil(sign * each.values * scale).astype(np.int64)
        inexact |= np.fmod(each.values, quantum) != 0
        level -= sign * Fraction(float(body.base[score]))
        sharp &= math.fmod(float(body.base[score]), quantum) == 0
    level *= Fraction(scale)
    bound = math.floor(level) + 1 if strict else math.ceil(level)
    slack, trees = math.ceil(error * Fraction(scale)) + 2, sorted({*sums[0].trees, *sums[-1].trees})
    # Where only the inexact leaves carry the slack, the bound itself settles a forest's many ties.
    leaves = body.forest.test == LEAF
    if sharp and np.bincount(body.forest.tree[leaves], ~inexact[leaves]).all():
        return _reduced(Need(trees, weights + slack * inexact, bound, fails))
    return Need(trees, weights, bound - slack, fails)


class OneSum(NamedTuple):
    """A score's trees, what each node adds, and bounds on its partial sums and its float error."""

    trees: list[int]
    values: Floats
    size: Fraction
    error: Fraction


@lru_cache(maxsize=32)
def one_sum(body: Sums, score: int) -> OneSum:
    """Bound the size of one score, and the error of adding it up in floats."""
    adds = np.flatnonzero((body.group == score) | (body.values.shape[1] > 1))
    values = body.added(score).astype(np.float64)
    largest = np.maximum.reduceat(abs(values), body.forest.roots)[adds].tolist()
    partial = list(accumulate(map(Fraction, [abs(float(body.base[score])), *largest])))
    # Each addition errs by at most `half` of its result, which the earlier errors have enlarged
    # by at most (1 + half)**n <= 1 / (1 - n * half).
    half = epsilon(body) / 2
    error = half * sum(partial[1:]) / (1 - len(largest) * half)
    return OneSum(adds.tolist(), values, partial[-1], error)


@lru_cache(maxsize=2)
def link_blur(body: Sums, flattens: bool = True) -> Fraction:
    """Bound how far apart two shifted scores can be while the link gives them equal outputs.

    Its division, multiplication and addition each err by half an epsilon of each score's size. A
    sigmoid or a softmax then `flattens` a further difference away.
    """
    link, one = body.link, unit(body)
    size = 2 * max(one_sum(body, score).size for score in range(len(body.base)))
    size += Fraction(max(map(abs, link.offsets), default=0.0)) * one
    flatness = Fraction(1 if flattens and link.function == "softmax" else 0)
    if flattens and link.function == "sigmoid":
        flatness = Fraction(1 + math.exp(min(float(size / one), 100))) * (1 + size / one // 100)
    # Outputs too small for full precision are multiples of the least float.
    least = Fraction(float(np.finfo(body.base.dtype).smallest_subnormal))
    return 8 * (epsilon(body) * (size + flatness * one) + least * (one + Fraction(link.divisor)))


def unit(body: Sums) -> Fraction:
    """Return the score that the link's function reads as 1."""
    kind = body.base.dtype.type
    return Fraction(float(kind(body.link.divisor))) / Fraction(float(kind(body.link.scale)))


def epsilon(body: Sums) -> Fraction:
    """Return the spacing at 1 of the model's float type."""
    return Fraction(float(np.finfo(body.base.dtype).eps))


@lru_cache(maxsize=2)
def is_tame(body: Sums) -> bool:
    """Return whether these bounds hold: nothing overflows, and the link is a known one."""
    limit, link = float(np.finfo(body.base.dtype).max) ** 0.25, body.link
    numbers = [float(abs(body.values).max(initial=0)), *body.base.tolist(), *link.offsets]
    numbers += [link.divisor, 1 / link.divisor, link.scale, 1 / link.scale]
    if body.cutoffs is not None:
        known = all(map(math.isfinite, body.cutoffs.cuts))
    else:
        known = link.function not in ("samme", "exp")
    is_short = 0 < len(body.forest.roots) * epsilon(body) < 1
    return known and is_short and all(abs(number) < limit for number in numbers)
