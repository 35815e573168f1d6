"""Boxes in the space of a combination's sums, and the half-spaces that cover their good sums."""

import math
from collections.abc import Sequence

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.backends.branch_and_bound.goals import BITS
from xailogic.backends.branch_and_bound.separation import Gains
from xailogic.models.combinations.separable import Rungs, Separable
from xailogic.models.sums import Comparison

_RUNGS = 256
_RISES = np.append(0.0, np.geomspace(1e-5, 1, 80))

SumBox = tuple[Rungs, ...]
"""For each addend, the steps of its gain over its sums in the box."""


class Needs:
    """Some separable inequalities that must all hold, with their addends laid in a row.

    Sums are *good* where all may hold. *Scaled* sums are shares of each addend's range.
    """

    def __init__(self, separables: Sequence[Separable]) -> None:
        self._separables = separables
        self._addends = addends = [a for separable in separables for a in separable.addends]
        self._need = np.repeat(np.arange(len(separables)), [len(s.addends) for s in separables])
        self._levels = np.array([separable.level for separable in separables])
        self._range = np.array([max(1, addend.most) for addend in addends])
        self._weights = np.array([addend.weights for addend in addends]) / self._range[:, None]
        self._uses = np.zeros((len(addends), max(a.trees.max() for a in addends) + 1), dtype=bool)
        for uses, addend in zip(self._uses, addends, strict=True):
            uses[addend.trees] = True
        self.whole: SumBox = tuple(addend.rungs(0, addend.most, _RUNGS) for addend in addends)
        self.resolution = 8 * (self._uses.shape[1] + 4) / 2**BITS
        """The least gap in scaled sums that the kernel is sure to see."""

    def scaled_sums(self, leaves: Ints) -> Floats:
        return np.asarray(self._weights.take(leaves, axis=1).sum(axis=1))

    def _possible(self, sums: Ints) -> bool:
        own = ((s, sums[None, self._need == n]) for n, s in enumerate(self._separables))
        return all(separable.possible(row)[0] for separable, row in own)

    def _spare(self, gains: Sequence[float] | Floats) -> Floats:
        return np.asarray(np.bincount(self._need, gains) - self._levels)

    def _gains(self, box: SumBox, sums: Ints) -> Floats:
        pairs = zip(box, sums.tolist(), strict=True)
        return np.array(
            [gains[starts.searchsorted(s, "right") - 1] for (starts, gains, _), s in pairs]
        )

    def _inside(self, box: SumBox, scaled: Floats) -> Ints:
        sums = ((scaled + 2 * self.resolution) * self._range).astype(np.int64)
        return np.asarray(sums.clip([rungs.starts[0] for rungs in box], _ends(box)))

    def looks_good(self, scaled: Floats) -> bool:
        """A quick test of scaled sums, which errs only by passing some that are nearly good."""
        return bool(
            self._spare(self._gains(self.whole, self._inside(self.whole, scaled))).min() >= 0
        )

    def shortfall(self, box: SumBox, scaled: Floats) -> float:
        """About how far all scaled sums must rise together to be good in a box."""
        tried = (scaled + _RISES[:, None]) * self._range
        spare = np.tile(-self._levels, (len(_RISES), 1))
        for need, (starts, gains, _), own in zip(self._need, box, tried.T, strict=True):
            spare[:, need] += np.append(-np.inf, gains)[starts.searchsorted(own, "right")]
        return float(_RISES[np.count_nonzero(spare[:-1].min(axis=1) < 0)])

    def narrowed(self, box: SumBox, ceilings: Floats) -> SumBox | None:
        """Without the sums above scaled ceilings, or too low whatever the others are."""
        limits = np.ceil(ceilings * self._range).astype(np.int64).tolist()
        if any(limit < rungs.starts[0] for rungs, limit in zip(box, limits, strict=True)):
            return None
        box = tuple(r.split(n)[0] if n < r.end else r for r, n in zip(box, limits, strict=True))
        tops = np.array([rungs.gains[-1] for rungs in box])
        spare = self._spare(tops)
        if spare.min() < 0 or (spare.min() < 1e-4 and not self._possible(_ends(box))):
            return None
        firsts = zip(box, (tops - spare[self._need]).tolist(), strict=True)
        places = [min(int(own.gains.searchsorted(low)), len(own.gains) - 1) for own, low in firsts]
        return tuple(Rungs(s[n:], g[n:], end) for (s, g, end), n in zip(box, places, strict=True))

    def table(self, box: SumBox) -> Gains:
        sums, gains = np.empty((2, len(box), max(len(rungs.gains) for rungs in box)))
        for row, (starts, own, _) in enumerate(box):
            sums[row], gains[row] = starts[-1], own[-1]
            sums[row, : len(own)], gains[row, : len(own)] = starts, own
        return Gains(sums / self._range[:, None], gains, self._need, self._levels)

    def half_space(self, shares: Floats, least: float) -> Comparison:
        """`shares @ scaled sums >= least` in whole weights, rounded outwards.

        The shares total 1 at most. No sum is `sure`, so the kernel climbs as high as it can.
        """
        weights = np.ceil(2.0 ** (BITS - 1) * shares @ self._weights).astype(np.int64)
        bound = math.floor(2.0 ** (BITS - 1) * min(max(least, -1.0), 2.0)) - 2
        trees = np.flatnonzero(self._uses[(shares > 0) | ~shares.any()].any(axis=0))
        return Comparison(trees, weights, bound, sure=2 ** (BITS + 1))

    def halves(self, box: SumBox, scaled: Floats, hoped: Floats) -> list[SumBox] | None:
        """Split at some sums, on the addend whose gain there falls furthest short of the hope.

        It gives `None` if those sums are good.
        """
        cuts, ends = self._inside(box, scaled), _ends(box)
        real = self._gains(box, cuts)
        if coarse := self._spare(real).min() >= 0:
            if self._possible(cuts):
                return None
            real = np.array([a.gain(cuts[n, None])[0] for n, a in enumerate(self._addends)])
        else:
            cuts = np.array(
                [
                    np.append(s, end + 1)[s.searchsorted(cut, "right")] - 1
                    for (s, _, end), cut in zip(box, cuts, strict=True)
                ]
            )
        if (cuts == ends).all():
            return []
        errors = hoped - real + 1e-3 * (np.array([rungs.gains[-1] for rungs in box]) - real)
        worst = int(np.where(cuts < ends, errors, -np.inf).argmax())
        sides: Sequence[Rungs] = box[worst].split(cuts.item(worst))
        if coarse:
            rungs = self._addends[worst].rungs
            sides = tuple(rungs(side.starts.item(0), side.end, _RUNGS // 4) for side in sides)
        return [(*box[:worst], side, *box[worst + 1 :]) for side in sides]


def _ends(box: SumBox) -> Ints:
    return np.array([rungs.end for rungs in box])
