"""Nearest counterfactuals in closed form, for straight lines with no constraint across features.

Each function returns None where its formula does not apply, and the general search takes over.
"""

import math
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Bools, Floats
from xailogic.backends.oracle import Classes
from xailogic.linear.oracle import LinearOracle
from xailogic.linear.pieces import Pieces, onto_grid

_MORE = 1.001
"""A move aims at this multiple of the band, so that its own rounding cannot leave it inside."""


def rounded_onwards(values: Floats, moves: Floats, digits: int) -> Floats:
    """Round values further in the direction of their moves, keeping so many digits of each move."""
    sizes = np.maximum(abs(moves) * 10.0**-digits, abs(values) * 1e-15).clip(1e-22, 0.5)
    return onto_grid(values, 10.0 ** np.floor(-np.log10(sizes)), np.sign(moves))


class Changes(NamedTuple):
    """The changes to one row that may reach a wanted class, and the band that they must clear."""

    oracle: LinearOracle
    pieces: Pieces
    wanted: Classes
    band: Floats
    digits: int
    """How many digits of a move are kept, where there is no grid."""

    def one_change(self, rates: Floats, is_measured: Bools) -> Floats | None:
        """Return the least move of one feature that suffices, if any does."""
        oracle, pieces, form = self.oracle, self.pieces, self.oracle.box.form
        row, owner, low, high = oracle.gains(self.wanted), pieces.owner, pieces.low, pieces.high
        if row is None or not len(owner):
            return None
        code = oracle.point[owner]
        is_measured = is_measured[owner] & (code == code) & (low == low)
        near = np.minimum(np.maximum(np.where(is_measured, code, 0.0), low), high)
        at_near = np.where(near == near, near, 0.0)[:, None]
        slopes = form.slopes[pieces.place] @ row.factors
        own = (oracle.shares[owner] - form.points[pieces.place]) @ row.factors
        lacks = own - slopes * at_near + (_MORE * self.band @ abs(row.factors) - row.leads)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            codes = near[:, None] + np.where(lacks > 0, lacks / slopes, 0.0)
            if pieces.has_grid:
                codes = onto_grid(codes, pieces.scale[:, None], np.sign(slopes))
            moves = np.where(is_measured[:, None], abs(codes - code[:, None]), 1.0)
            is_inside = (low[:, None] <= codes) & (codes <= high[:, None]) | (lacks <= 0)
            moves = np.where(is_inside, moves * rates[owner, None], math.inf)
        piece, way = divmod(int(moves.argmin()), moves.shape[1])
        if moves.item(piece, way) == math.inf:
            return None
        point, value = oracle.point.copy(), codes.item(piece, way)
        if not pieces.scale.item(piece) and (move := value - near.item(piece)) and move == move:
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
        slopes, lack = slopes[pieces.place], _MORE * band - row.leads.item()
        if band > 1e-4 * lack or (np.diff(owner) == 0).any():
            return None
        useful = np.flatnonzero(slopes)
        signs, steepness, rates = np.sign(slopes[useful]), abs(slopes[useful]), rates[useful]
        room = np.where(signs > 0, (pieces.high - code)[useful], (code - pieces.low)[useful])
        if steepness @ room <= lack:
            return None
        speeds = 1 / rates if norm == "linf" else steepness / rates**2
        order = (rates / steepness if norm == "l1" else room / speeds).argsort(kind="stable")
        gains = (steepness * room)[order]
        spent = gains.cumsum() - gains
        if norm == "l1":
            moves = np.empty(len(order))
            moves[order] = (lack - spent).clip(0, gains) / steepness[order]
        else:
            still_moving = (steepness * speeds)[order][::-1].cumsum()[::-1]
            moves = np.minimum(room, speeds * ((lack - spent) / still_moving).max())
        point, values = oracle.point.copy(), code[useful] + signs * moves
        values = np.where(moves > 0, rounded_onwards(values, signs * moves, self.digits), values)
        point[owner[useful]] = values.clip(pieces.low[useful], pieces.high[useful])
        return point
