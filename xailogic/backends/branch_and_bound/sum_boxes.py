"""Boxes in the space of a combination's sums, for the search in `spatial.py`.

Each inequality of a combination, here a *need*, is separable. It has several *addends*, each a sum
of trees with a non-decreasing *gain*, and the gains must add up to a level. A vector of sums is
*good* if it may meet every need. A *scaled* sum is a share of its addend's range, from 0 to 1.

A box gives each addend an interval of sums. Within it, each gain is rounded up to a step function
(`Rungs`), which is refined when the box is split.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.backends.branch_and_bound.goals import BITS
from xailogic.backends.branch_and_bound.separation import Gains
from xailogic.models.combinations.separable import Rungs, Separable
from xailogic.models.sums import Comparison

_RUNGS = 256
"""The number of steps that each gain has at first."""
_RISES = np.append(0.0, np.geomspace(1e-5, 1, 80))
"""The amounts that `shortfall` tries."""

SumBox = tuple[Rungs, ...]
"""For each addend, the steps of its gain over its sums in the box."""


class Needs:
    """Separable inequalities that must all hold. Their addends are numbered through all of them."""

    def __init__(self, separables: Sequence[Separable]) -> None:
        self._separables = separables
        self._addends = addends = [addend for need in separables for addend in need.addends]
        self._need = np.repeat(np.arange(len(separables)), [len(s.addends) for s in separables])
        self._levels = np.array([separable.level for separable in separables])
        self._range = np.array([max(1, addend.most) for addend in addends])
        self._weights = np.array([addend.weights for addend in addends]) / self._range[:, None]
        # For each addend, whether it uses each tree.
        self._uses = np.zeros((len(addends), max(a.trees.max() for a in addends) + 1), dtype=bool)
        for uses, addend in zip(self._uses, addends, strict=True):
            uses[addend.trees] = True
        self.whole: SumBox = tuple(addend.rungs(0, addend.most, _RUNGS) for addend in addends)
        self.resolution = 8 * (self._uses.shape[1] + 4) / 2**BITS
        """The least difference in scaled sums that the kernel is sure to see."""

    def scaled_sums(self, leaves: Ints) -> Floats:
        """Return each addend's scaled sum at a point that reaches these leaves."""
        return np.asarray(self._weights.take(leaves, axis=1).sum(axis=1))

    def _possible(self, sums: Ints) -> bool:
        """Say whether some sums are good, by the true gains and not their steps."""
        return all(
            separable.possible(sums[None, self._need == need])[0]
            for need, separable in enumerate(self._separables)
        )

    def _surplus(self, gains: Sequence[float] | Floats) -> Floats:
        """Return how far the gains of each need's addends lie above its level."""
        return np.asarray(np.bincount(self._need, gains) - self._levels)

    def _gains(self, box: SumBox, sums: Ints) -> Floats:
        """Look up each addend's rounded gain at some sums inside a box."""
        pairs = zip(box, sums.tolist(), strict=True)
        return np.array(
            [rungs.gains[rungs.starts.searchsorted(total, "right") - 1] for rungs, total in pairs]
        )

    def _inside(self, box: SumBox, scaled: Floats) -> Ints:
        """Turn scaled sums into whole ones, rounded safely up and then clipped to a box."""
        sums = ((scaled + 2 * self.resolution) * self._range).astype(np.int64)
        return np.asarray(sums.clip([rungs.starts[0] for rungs in box], _ends(box)))

    def looks_good(self, scaled: Floats) -> bool:
        """Test scaled sums quickly. It errs only by passing some that are nearly good."""
        gains = self._gains(self.whole, self._inside(self.whole, scaled))
        return bool(self._surplus(gains).min() >= 0)

    def shortfall(self, box: SumBox, scaled: Floats) -> float:
        """Estimate how far all the scaled sums must rise together to be good in a box."""
        tried = (scaled + _RISES[:, None]) * self._range
        surplus = np.tile(-self._levels, (len(_RISES), 1))
        for need, (starts, gains, _), tried_sums in zip(self._need, box, tried.T, strict=True):
            surplus[:, need] += np.append(-np.inf, gains)[starts.searchsorted(tried_sums, "right")]
        return float(_RISES[np.count_nonzero(surplus[:-1].min(axis=1) < 0)])

    def reduced(self, box: SumBox, ceilings: Floats) -> SumBox | None:
        """Shrink a box by propagating bounds, or return `None` if it holds no good sums.

        It drops the sums above the scaled ceilings, and those too low whatever the other sums are.
        """
        limits = np.ceil(ceilings * self._range).astype(np.int64).tolist()
        if any(limit < rungs.starts[0] for rungs, limit in zip(box, limits, strict=True)):
            return None
        box = tuple(
            rungs.split(limit)[0] if limit < rungs.end else rungs
            for rungs, limit in zip(box, limits, strict=True)
        )
        tops = np.array([rungs.gains[-1] for rungs in box])
        surplus = self._surplus(tops)
        if surplus.min() < 0 or (surplus.min() < 1e-4 and not self._possible(_ends(box))):
            return None
        least_gains = (tops - surplus[self._need]).tolist()
        return tuple(map(_from_gain, box, least_gains))

    def table(self, box: SumBox) -> Gains:
        """Tabulate a box's steps for the linear program. A short row repeats its last entry."""
        sums, gains = np.empty((2, len(box), max(len(rungs.gains) for rungs in box)))
        for row, (starts, step_gains, _) in enumerate(box):
            sums[row], gains[row] = starts[-1], step_gains[-1]
            sums[row, : len(step_gains)], gains[row, : len(step_gains)] = starts, step_gains
        return Gains(sums / self._range[:, None], gains, self._need, self._levels)

    def half_space(self, shares: Floats, least: float) -> Comparison:
        """Return `shares @ scaled sums >= least` in whole weights, rounded outwards.

        The shares total 1 at most. No sum is `sure`, so the kernel climbs as high as it can.
        """
        weights = np.ceil(2.0 ** (BITS - 1) * shares @ self._weights).astype(np.int64)
        trees = np.flatnonzero(self._uses[(shares > 0) | ~shares.any()].any(axis=0))
        return Comparison(trees, weights, _bound(least), sure=2 ** (BITS + 1))

    def one_sum(self, addend: int, least: float) -> Comparison:
        """Return the half-space in which one addend's scaled sum is at least some level."""
        return replace(self._single_sums[addend], bound=_bound(least))

    @cached_property
    def _single_sums(self) -> list[Comparison]:
        return [self.half_space(shares, 0.0) for shares in np.eye(len(self._addends))]

    def halves(self, box: SumBox, scaled: Floats, relaxed_gains: Floats) -> list[SumBox] | None:
        """Split a box at some sums, on the addend whose gain the relaxation overrates most there.

        Return `None` if those sums are good. Return no halves if they are the box's greatest, since
        the box then holds no good sums.
        """
        cuts, ends = self._inside(box, scaled), _ends(box)
        gains_there = self._gains(box, cuts)
        steps_too_coarse = self._surplus(gains_there).min() >= 0
        if steps_too_coarse:
            if self._possible(cuts):
                return None
            gains_there = np.array([a.gain(cuts[n, None])[0] for n, a in enumerate(self._addends)])
        else:
            cuts = np.array(list(map(_end_of_step, box, cuts)))
        if (cuts == ends).all():
            return []
        errors = (
            relaxed_gains
            - gains_there
            + 1e-3 * (np.array([rungs.gains[-1] for rungs in box]) - gains_there)
        )
        worst = int(np.where(cuts < ends, errors, -np.inf).argmax())
        sides: Sequence[Rungs] = box[worst].split(cuts.item(worst))
        if steps_too_coarse:
            rungs = self._addends[worst].rungs
            sides = tuple(rungs(side.starts.item(0), side.end, _RUNGS // 4) for side in sides)
        return [(*box[:worst], side, *box[worst + 1 :]) for side in sides]


def _bound(least: float) -> int:
    """Turn a level of scaled sums into a bound on whole weights, rounded safely down."""
    return math.floor(2.0 ** (BITS - 1) * min(max(least, -1.0), 2.0)) - 2


def _from_gain(rungs: Rungs, least: float) -> Rungs:
    """Drop the steps whose gain is under some least one, but never the last step."""
    first = min(int(rungs.gains.searchsorted(least)), len(rungs.gains) - 1)
    return Rungs(rungs.starts[first:], rungs.gains[first:], rungs.end)


def _end_of_step(rungs: Rungs, total: int) -> int:
    """Return the greatest sum that lies on the same step as this one."""
    following = rungs.starts.searchsorted(total, "right")
    return int(rungs.starts[following]) - 1 if following < len(rungs.starts) else rungs.end


def _ends(box: SumBox) -> Ints:
    """Return the greatest sum of each addend in a box."""
    return np.array([rungs.end for rungs in box])
