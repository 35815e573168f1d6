"""The exact solution of a search with one inequality, whose numbers lie on grids.

That is a multiple-choice knapsack problem. Branching on it is slow, since a fine grid has very many
points of almost the same cost. So it is solved by dynamic programming over its *core* (Pisinger,
"A minimal algorithm for the multiple-choice knapsack problem", EJOR 1995).

Take the multiplier of the linear relaxation. A value's *reduced cost* is its cost less the
multiplier times what it adds to the inequality, and is counted from the feature's best value. An
answer costs at least the Lagrangian bound plus its reduced costs. So an answer that is within some
*gap* of the bound uses only values whose reduced costs add up to at most that gap, and those are
few. The gap grows until it holds the best answer.

A *piece* is an interval of one feature's values, and a *code* is a number in it. Its *grid* has the
codes with the data's decimal places. A code's *Lagrangian* is its cost less the multiplier times
what it adds, and a piece's *ideal* code has the least Lagrangian if the grid is ignored.
"""

import math
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.linear.pieces import nearest_on_grid, onto_grid
from xailogic.linear.relaxation import Relaxation
from xailogic.solvers.deadline import Deadline

_MOST_VALUES, _MOST_STATES = 4000, 20_000
"""It gives up if it would list more values of one feature, or form more states in one step."""
_FIRST_COMBINATIONS = 2.0**24
"""The first gap is narrowed until the core's values have at most so many combinations."""
_NARROWEST = 1e-9
"""No gap is narrowed to less than this share of the cost."""
_SLACK = 1e-11
"""What a rounded point aims to leave in the inequality, as a share of its size."""
_GROWTH = 4
"""The factor by which the gap grows."""


class Solution(NamedTuple):
    """What is known when the dynamic program has finished, or has given up."""

    point: Floats | None
    """The cheapest point that was found below the cutoff. It may fail by a rounding error."""
    bound: float
    """A lower bound on the cost of every answer."""


class _Core(NamedTuple):
    """For each piece, the run of codes whose reduced costs may be within a gap."""

    first: Floats
    """The least code of the run."""
    lengths: Floats
    """How many codes it has. That is infinite for an interval of real numbers."""
    counts: Floats
    """How many codes each feature has in all its pieces."""
    last_feature: int
    """The feature with the most codes. It is chosen last, by a formula, and is never listed."""

    @property
    def listed_counts(self) -> Floats:
        """The counts of the features that have to be listed, and 1 for the last feature."""
        counts = self.counts.copy()
        counts[self.last_feature] = 1
        return counts


class Knapsack:
    """The problem of a relaxation that has one inequality, with its grids put back.

    The multiplier must be positive. Any will do, but the relaxation's own gives the smallest core.
    """

    def __init__(self, relaxed: Relaxation, multiplier: float) -> None:
        self._relaxed, self._multiplier = relaxed, multiplier
        pieces = self._pieces = relaxed.pieces
        self._levels, self._slopes = relaxed.levels[:, 0], relaxed.slopes[:, 0]
        # The sums are rounded in favour of a point, so that the bound holds in exact arithmetic.
        # The added term bounds the float error of one sum, whose terms are scaled to add up to 1.
        self._offset = relaxed.offsets.item() + (pieces.width + 4) * 2.0**-51
        pulls, every = multiplier * self._slopes, np.arange(len(pieces.owner))
        self._ideal = relaxed.ideal_codes(pulls)
        beside = onto_grid(self._ideal, pieces.scale, np.array([[-1.0], [1.0]]))
        self._grid_lagrangian = self._lagrangian(every, beside).min(axis=0)
        """Each piece's least Lagrangian on its grid, which is beside its ideal code."""
        self._least = pieces.minima(self._grid_lagrangian)
        """Each feature's least Lagrangian, from which its reduced costs are counted."""
        self._bound = float(self._least.sum()) - multiplier * self._offset
        self._ideal_reduced = self._lagrangian(every, self._ideal) - self._least[pieces.owner]
        # A step of t from its ideal code adds at least `linear * t + square * t**2` to a value's
        # reduced cost.
        if relaxed.power == 2:
            self._square = relaxed.rates**2
            self._linear = abs(2 * self._square * (self._ideal - relaxed.origin) - pulls)
        else:
            self._square, self._linear = 0 * pulls, abs(relaxed.rates - abs(pulls))
        self._has_trade_off = (self._slopes != 0) & (relaxed.rates > 0)
        """Whether a move in a piece both costs and adds. If not, its ideal code is the best."""

    def _added(self, piece: Ints, codes: Floats) -> Floats:
        return np.asarray(self._levels[piece] + self._slopes[piece] * codes)

    def _lagrangian(self, piece: Ints, codes: Floats) -> Floats:
        """Return the cost of some codes, less the multiplier times what they add."""
        return self._relaxed.costs(piece, codes) - self._multiplier * self._added(piece, codes)

    def solve(self, cutoff: float, tolerance: float, deadline: Deadline) -> Solution:
        """Find the cheapest point below a finite cutoff, to within a share of its cost."""
        best, bound, is_squared = None, self._bound, self._relaxed.power == 2
        if is_squared and (rounded := self._rounded_in_turn())[1] < cutoff:
            best, cutoff = rounded
        gap = cutoff - self._bound
        if gap <= tolerance * cutoff:
            return Solution(best, bound)
        core = self._core(gap)
        if core.listed_counts.max() == math.inf:
            return Solution(best, bound)
        while gap > max(tolerance, _NARROWEST) * cutoff and _is_large(core):
            gap /= _GROWTH
            core = self._core(gap)
        if is_squared and _is_large(core):
            # Very many points are then about as good, and a branch or two will round to one.
            return Solution(best, bound)
        while deadline.remaining:
            if (found := self._cheapest_in(core, gap)) is None:
                break
            if found[1] < cutoff:
                best, cutoff = found
            bound = cutoff if gap >= cutoff - self._bound else self._bound + gap
            if bound >= cutoff * (1 - tolerance):
                break
            gap = min(gap * _GROWTH, cutoff - self._bound)
            core = self._core(gap)
        return Solution(best, bound)

    def _rounded_in_turn(self) -> tuple[Floats, float]:
        """Round a sum of squares one feature at a time, the coarsest first (Babai's nearest plane).

        The features that are left make up for each rounding, so on fine grids the point is often
        within the tolerance at once. Its cost is infinite if it misses the inequality.
        """
        relaxed, chosen = self._relaxed, self._pieces.least(self._grid_lagrangian)
        ideal, scale, slopes = self._ideal[chosen], self._pieces.scale[chosen], self._slopes[chosen]
        low, high, codes = relaxed.low[chosen], relaxed.high[chosen], nearest_on_grid(ideal, scale)
        free = np.flatnonzero(self._has_trade_off[chosen] & (low < ideal) & (ideal < high))
        steps = np.divide(abs(slopes), scale, out=np.zeros(len(scale)), where=scale > 0)
        free = free[(-steps[free]).argsort()]
        codes[free] = ideal[free]
        deficit = _SLACK - self._added(chosen, codes).sum() - relaxed.offsets.item()
        # A deficit costs least if each feature moves in proportion to its speed.
        speeds = slopes[free] / self._square[chosen[free]]
        # A share is a feature's move for a unit of deficit, split with the features after it.
        shares = speeds / (speeds * slopes[free])[::-1].cumsum()[::-1]
        for feature, share in zip(free.tolist(), shares.tolist(), strict=True):
            code, slope = ideal.item(feature) + share * deficit, slopes.item(feature)
            if per_unit := scale.item(feature):
                onwards = math.ceil if slope > 0 else math.floor
                code = (onwards if feature == free[-1] else round)(code * per_unit) / per_unit
            codes[feature] = code = min(max(code, low.item(feature)), high.item(feature))
            deficit -= slope * (code - ideal.item(feature))
        point, cost = self._priced(chosen, codes)
        return point, cost if deficit < _SLACK / 2 else math.inf

    def _priced(self, chosen: Ints, codes: Floats) -> tuple[Floats, float]:
        """Return the point that has these codes in these pieces, and its cost."""
        cost = float(self._relaxed.costs(chosen, codes).sum())
        return np.where(np.isnan(self._pieces.low[chosen]), math.nan, codes), cost

    def _core(self, gap: float) -> _Core:
        """Return runs that hold every useful code whose reduced cost is at most a gap."""
        relaxed, scale, room = self._relaxed, self._pieces.scale, gap - self._ideal_reduced
        with np.errstate(divide="ignore", invalid="ignore"):
            # Solve square * t**2 + linear * t = room, in a form that allows square to be 0.
            root = np.sqrt(self._linear**2 + 4 * self._square * room)
            reach = np.where(self._has_trade_off & (room > 0), 2 * room / (self._linear + root), 0)
        first = onto_grid(np.maximum(self._ideal - reach, relaxed.low), scale, -1)
        last = onto_grid(np.minimum(self._ideal + reach, relaxed.high), scale, 1)
        lengths = np.round((last - first) * scale) + 1
        lengths[(scale == 0) & (first < last)] = math.inf
        lengths[room < 0] = 0
        counts = np.add.reduceat(lengths, self._pieces.starts)
        return _Core(first, lengths, counts, int(counts.argmax()))

    def _cheapest_in(self, core: _Core, gap: float) -> tuple[Floats, float] | None:
        """Return the core's cheapest point and its cost, or None if there are too many states.

        The cost is infinite if no point of the core meets the inequality.
        """
        pieces = self._pieces
        if core.listed_counts.max() > _MOST_VALUES:
            return None
        piece, codes, reduced = self._listed(core, gap)
        owner, added = pieces.owner[piece], self._added(piece, codes)
        counts = np.bincount(owner, minlength=pieces.width)
        if np.count_nonzero(counts) < pieces.width - 1:
            # The gap is so narrow that rounding errors have cost a feature its best value.
            return None
        starts = counts.cumsum() - counts
        # A state chooses a value for the features so far. It is known by its reduced cost and its
        # sum, and starts with the features that have only one value.
        is_only = counts[owner] == 1
        state_reduced = reduced[is_only].sum(keepdims=True)
        state_sums = added[is_only].sum(keepdims=True) + self._offset
        history = []
        for feature in counts.argsort(kind="stable")[np.count_nonzero(counts < 2) :].tolist():
            values = slice(starts.item(feature), starts.item(feature) + counts.item(feature))
            if len(state_sums) * counts.item(feature) > _MOST_STATES:
                return None
            all_reduced = (state_reduced[:, None] + reduced[values]).ravel()
            all_sums = (state_sums[:, None] + added[values]).ravel()
            kept = self._undominated(all_reduced, all_sums, gap)
            state_reduced, state_sums = all_reduced[kept], all_sums[kept]
            history.append((feature, kept))
        chosen = np.zeros(pieces.width, dtype=np.int64)
        point = np.zeros(pieces.width)
        if not len(state_sums):
            return point, math.inf
        last_piece, last_codes, last_costs = self._last_values(core.last_feature, state_sums)
        state = int((state_reduced + self._multiplier * state_sums + last_costs).argmin())
        if last_costs[state] == math.inf:
            return point, math.inf
        chosen[core.last_feature], point[core.last_feature] = last_piece[state], last_codes[state]
        # From here on, `starts` has the index of each feature's chosen value.
        for feature, kept in reversed(history):
            state, place = divmod(kept.item(state), counts.item(feature))
            starts[feature] += place
        is_listed = counts > 0
        chosen[is_listed], point[is_listed] = piece[starts[is_listed]], codes[starts[is_listed]]
        return self._priced(chosen, point)

    def _listed(self, core: _Core, gap: float) -> tuple[Ints, Floats, Floats]:
        """List the core's values, but not the last feature's: pieces, codes and reduced costs."""
        pieces = self._pieces
        lengths = np.where(pieces.owner == core.last_feature, 0, core.lengths).astype(np.int64)
        piece = np.arange(len(lengths)).repeat(lengths)
        steps = np.arange(len(piece)) - (lengths.cumsum() - lengths).repeat(lengths)
        first, scale = core.first[piece], pieces.scale[piece]
        codes = np.divide(np.round(first * scale) + steps, scale, out=first, where=scale > 0)
        reduced = self._lagrangian(piece, codes) - self._least[pieces.owner[piece]]
        is_near = reduced <= gap
        return piece[is_near], codes[is_near], reduced[is_near]

    def _undominated(self, reduced: Floats, sums: Floats, gap: float) -> Ints:
        """Choose the states within a gap for which no other has a higher sum at no more cost."""
        kept = np.flatnonzero(reduced <= gap)
        kept = kept[(-sums[kept]).argsort(kind="stable")]
        costs = reduced[kept] + self._multiplier * sums[kept]
        is_cheapest = np.ones(len(kept), dtype=bool)
        is_cheapest[1:] = costs[1:] < np.minimum.accumulate(costs)[:-1]
        return kept[is_cheapest]

    def _last_values(self, feature: int, sums: Floats) -> tuple[Ints, Floats, Floats]:
        """Give one feature, for each sum, the cheapest value that brings that sum up to 0.

        It returns pieces, codes and costs. A cost is infinite where no value will do.
        """
        relaxed, piece = self._relaxed, np.flatnonzero(self._pieces.owner == feature)
        scale, slopes, lacks = self._pieces.scale[piece], self._slopes[piece], -sums[:, None]
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            edge = ((lacks - self._levels[piece]) / slopes).clip(-1e200, 1e200)
        low, high = relaxed.low[piece], relaxed.high[piece]
        low = np.where(slopes > 0, np.maximum(low, onto_grid(edge, scale, 1)), low)
        high = np.where(slopes < 0, np.minimum(high, onto_grid(edge, scale, -1)), high)
        suffices = (low <= high) & ((slopes != 0) | (self._levels[piece] >= lacks))
        nearest = nearest_on_grid(relaxed.origin[piece], scale)
        codes = np.minimum(np.maximum(nearest, low), high)
        costs = np.where(suffices, relaxed.costs(piece, np.where(suffices, codes, 0.0)), math.inf)
        best = np.arange(len(sums)), costs.argmin(axis=1)
        return piece[best[1]], codes[best], costs[best]


def _is_large(core: _Core) -> bool:
    """Tell whether a core has too many values, or too many combinations, to start with."""
    # A run is rounded outwards, so its two ends are seldom within the gap.
    counts = (core.listed_counts - 2).clip(1)
    return bool(counts.max() > _MOST_VALUES or np.log(counts).sum() > math.log(_FIRST_COMBINATIONS))
