"""Nearest counterfactuals in closed form, where there is no curve and no constraint.

A *deficit* is what the row lacks in an inequality that leads to a wanted class. Each method of
`Changes` returns None where its formula does not apply, and the general search takes over.
"""

import math
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Bools, Floats
from xailogic.backends.oracle import Classes
from xailogic.encode.distances import FAR
from xailogic.linear.oracle import LinearOracle
from xailogic.linear.pieces import Pieces, onto_grid
from xailogic.linear.problem import Cost, Inequalities

_BAND_ROOM = 1.001
"""A move aims at this multiple of the band, so that its own rounding cannot leave it inside."""
_RADII, _ROUNDS = 32, 5
"""How many radii are tried at once, and how often. Together they give about seven digits."""


def rounded_onwards(values: Floats, moves: Floats, digits: int) -> Floats:
    """Round values further in the direction of their moves, keeping so many digits of each move."""
    sizes = np.maximum(abs(moves) * 10.0**-digits, abs(values) * 1e-15).clip(1e-22, 0.5)
    # A value that is past a round number by a rounding error, like 0.1 + 0.2, goes back to it.
    noise = np.sign(moves) * np.minimum(abs(values) * 1e-15, abs(moves) * 1e-12)
    return onto_grid(values - noise, 10.0 ** np.floor(-np.log10(sizes)), np.sign(moves))


class Changes(NamedTuple):
    """The changes to one row that may reach a wanted class, and the band that they must clear."""

    oracle: LinearOracle
    pieces: Pieces
    wanted: Classes
    band: Floats
    """The bound on each score's rounding error. If it is negated, the band counts as reached."""
    digits: int
    """How many digits of a move are kept, where there is no grid."""

    def one_change(self, rates: Floats, is_number: Bools) -> Floats | None:
        """Return the least move of one feature that suffices, if any does."""
        oracle, pieces, form = self.oracle, self.pieces, self.oracle.box.form
        row, owner, low, high = oracle.gains(self.wanted), pieces.owner, pieces.low, pieces.high
        if row is None or not len(owner):
            return None
        # The arrays have a row for each piece, and some have a column for each inequality. A
        # change enters a piece at its `near` end, and goes on from there to make up the deficit.
        code = oracle.point[owner]
        is_measured = is_number[owner] & ~np.isnan(code + low)
        near = np.minimum(np.maximum(np.where(is_measured, code, 0.0), low), high)
        slopes = form.slopes[pieces.place] @ row.factors
        lost = (oracle.shares[owner] - form.points[pieces.place]) @ row.factors
        lost -= slopes * np.where(np.isnan(near), 0.0, near)[:, None]
        deficits = lost + (_BAND_ROOM * self.band @ abs(row.factors) - row.leads)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            codes = near[:, None] + np.where(deficits > 0, deficits / slopes, 0.0)
            if pieces.has_grid:
                codes = onto_grid(codes, pieces.scale[:, None], np.sign(slopes))
            moves = np.where(is_measured[:, None], abs(codes - code[:, None]), 1.0)
            is_inside = (low[:, None] <= codes) & (codes <= high[:, None]) | (deficits <= 0)
            moves = np.where(is_inside, moves * rates[owner, None], math.inf)
        piece, way = divmod(int(moves.argmin()), moves.shape[1])
        if moves.item(piece, way) == math.inf:
            return None
        point, value = oracle.point.copy(), codes.item(piece, way)
        move = value - near.item(piece)
        if abs(move) > 0 and not pieces.scale.item(piece):
            unit = 10.0 ** min(22, max(0, self.digits - 1 - math.floor(math.log10(abs(move)))))
            short = (math.ceil if move > 0 else math.floor)(value * unit) / unit
            value = min(max(short, low.item(piece)), high.item(piece))
        point[owner.item(piece)] = value
        return point

    def spread_out(self, norm: str, rates: Floats) -> Floats | None:
        """Return the nearest point in L1, L2 or Linf, if every feature is one interval of reals.

        L1 moves the features as far as they go, the most effective first. In the other norms all
        move together at fixed speeds, and each stops at the end of its range ("water-filling").
        """
        oracle, pieces, form = self.oracle, self.pieces, self.oracle.box.form
        row, owner = oracle.gains(self.wanted), pieces.owner
        code, rates = oracle.point[owner], rates[owner]
        is_free = (pieces.low <= code) & (code <= pieces.high) & (rates > 0)
        if row is None or len(row.leads) > 1 or pieces.has_grid or not is_free.all():
            return None
        band, slopes = (self.band @ abs(row.factors)).item(), (form.slopes @ row.factors)[:, 0]
        slopes, deficit = slopes[pieces.place], _BAND_ROOM * band - row.leads.item()
        if deficit <= 0 or (np.diff(owner) == 0).any():
            return None
        useful = np.flatnonzero(slopes)
        signs, steepness, rates = np.sign(slopes[useful]), abs(slopes[useful]), rates[useful]
        room = np.where(signs > 0, (pieces.high - code)[useful], (code - pieces.low)[useful])
        if steepness @ room <= deficit:
            return None
        speeds = 1 / rates if norm == "linf" else steepness / rates**2
        order = (rates / steepness if norm == "l1" else room / speeds).argsort(kind="stable")
        gains = (steepness * room)[order]
        # What the features that stop earlier have made up, by the time that each one stops.
        spent = gains.cumsum() - gains
        if norm == "l1":
            moves = np.empty(len(order))
            moves[order] = (deficit - spent).clip(0, gains) / steepness[order]
        else:
            still_moving = (steepness * speeds)[order][::-1].cumsum()[::-1]
            moves = np.minimum(room, speeds * ((deficit - spent) / still_moving).max())
        point, values = oracle.point.copy(), code[useful] + signs * moves
        values = np.where(moves > 0, rounded_onwards(values, signs * moves, self.digits), values)
        point[owner[useful]] = values.clip(pieces.low[useful], pieces.high[useful])
        return point


def radii_around_least(pieces: Pieces, goal: Inequalities, cost: Cost) -> list[float]:
    """Guess the least Linf radius that meets one inequality without curves, for a bisection.

    It returns the radii to try, on both sides of that one, or none if it has no guess. What each
    feature can add grows with the radius, and many radii are tried in one array operation.
    """
    owner, is_missing = pieces.owner, np.isnan(pieces.low)
    levels, slopes = goal.points[pieces.place, 0], goal.weights[pieces.place, 0]
    is_measured = cost.is_number[owner] & ~is_missing
    low, high = np.where(is_missing, 0.0, [pieces.low, pieces.high])
    origin, signs = np.where(is_measured, cost.anchor[owner], 0.0), np.sign(slopes)
    rates = cost.rates[owner]
    # A piece comes within reach at the radius `entry`, and has given all that it can at `full`.
    to_near = np.where(is_measured, abs(origin.clip(low, high) - origin), 1.0)
    entry = rates * to_near * ~pieces.holding(cost.anchor)
    full = rates * abs(np.where(signs > 0, high, low) - origin) * (is_measured & (signs != 0))
    speeds = signs / np.where(is_measured, rates, 0.0).clip(1 / FAR)
    above = min(FAR, 2 * max(entry.max(), full.max()))
    below, fractions = above * 1e-12, np.arange(1, _RADII + 1)[:, None] / _RADII
    for _ in range(_ROUNDS if below else 0):
        radii = below * (above / below) ** fractions
        codes = np.minimum(np.maximum(origin + speeds * radii, low), high)
        codes = onto_grid(codes, pieces.scale, -signs)
        added = np.where(entry <= radii, levels + slopes * codes, -math.inf)
        too_small = np.count_nonzero(pieces.maxima(added.T).sum(axis=0) + goal.offsets < 0)
        if too_small == _RADII:
            return []
        below, above = radii.item(too_small - 1) if too_small else below, radii.item(too_small)
    # A round radius, such as the 1 at which categories may change, is likely to be the very least.
    short = float(f"{above:.6g}")
    around = [above * (1 + 1e-9), below * (1 - 1e-9)]
    return [short, *around] if below < short <= around[0] else around
