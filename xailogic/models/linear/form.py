"""A linear model arranged by feature, with the bound on its rounding error.

The bound is the classical one for an inner product (Higham, "Accuracy and Stability of Numerical
Algorithms", section 3.1). If no term passes through more than n roundings of unit roundoff u, the
error in any order of addition is at most nu / (1 - nu) times the sum of the terms' sizes.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from xailogic.arrays import Bools, Floats, Ints
from xailogic.errors import ModelError
from xailogic.features.conditions import Condition
from xailogic.features.floats import last_score
from xailogic.features.space import Space
from xailogic.models.linear.body import Linear, NumberType
from xailogic.models.linear.curves import Curve

ROUNDOFF = {"float64": 2.0**-53, "float32": 2.0**-24}
_UNDERFLOW = {"float64": 1e-300, "float32": 1e-36}
"""More than all that can be lost where products are too small for the type."""
LARGEST_TERM = 1e140
"""The limit on a weighted number, after its curve, which keeps sums and squares finite."""
_OVERFLOWS_FLOAT32 = 1e36


@dataclass(frozen=True, eq=False)
class Way:
    """One way to get a class: every entry of `scores @ factors` is above its level."""

    factors: Floats
    """A row for each score, and a column for each inequality."""
    levels: Floats
    label: int = -1
    """The class. Inequalities that a search makes for its own purposes have none."""

    @classmethod
    def beyond(cls, level: float, sign: int) -> "Way":
        """Make the inequality that a model's only score, times `sign`, is above a level."""
        return cls(np.array([[float(sign)]]), np.array([level]))

    def leads(self, scores: Floats) -> Floats:
        """Return by how much some scores pass each inequality. A lead is negative if they fail."""
        return np.asarray(scores @ self.factors - self.levels)

    def bands(self, band: Floats) -> Floats:
        """Turn the bound on each score's error into one for each inequality."""
        return np.asarray(band @ abs(self.factors))


class LinearForm:
    """What each feature adds to each score: `points[cell] + weights[feature] * curve(value)`.

    The cells are those of `space`, with one feature's after another's. A cell's position in that
    order is its *place*. The second part counts only in the `sloped` cells, which hold numbers and
    not a missing value. Each array of weights has a column for each score.
    """

    def __init__(self, body: Linear, conditions: Sequence[Condition], space: Space) -> None:
        self.body, self.space = body, space
        count, cells, scores = len(space), space.offsets.item(-1), len(body.base)
        self.points: Floats = np.zeros((cells, scores))
        """What each cell adds to each score, whatever the value in it, as on a scorecard."""
        self.weights: Floats = np.zeros((count, scores))
        self.sloped: Bools = np.zeros(cells, dtype=bool)
        self.curves: dict[int, Curve] = {}
        """The curves that are not the identity, by feature."""
        self.ranges: Floats = np.full((2, count), math.nan)
        """Two rows: the least and the greatest value of each weighted number, and else NaN."""
        self.origins: dict[int, str] = {}
        """Where the range of each weighted number came from. Its keys list those numbers."""
        self._weight_sizes = np.zeros((count, scores))
        point_sizes = np.zeros((cells, scores))
        for term, test in enumerate(body.tests.tolist()):
            condition = conditions[test]
            feature, axis = condition.feature, space.axes[condition.feature]
            # The condition holds from its first flip to its second, from its third, and so on.
            start, flips = space.offsets.item(feature), [*axis.flips(condition), axis.size]
            spans = [slice(start + a, start + b) for a, b in list(pairwise(flips))[::2]]
            # The weighted numbers come first. Each later term adds a constant where it holds.
            if term >= len(body.numbers):
                for span in spans:
                    self.points[span] += body.weights[term]
                    point_sizes[span] += body.sizes[term]
                continue
            number = body.numbers[term]
            if axis.feature.categories or condition.missing or feature in self.origins:
                raise ModelError(
                    f"{axis.feature.name!r} is weighted as one number, so it cannot have"
                    " categories; give those when the source is first loaded"
                )
            for span in spans:
                self.sloped[span] = True
            self.weights[feature] = body.weights[term]
            self._weight_sizes[feature] = body.sizes[term]
            ends = (0.0, 1.0) if axis.feature.kind == "boolean" else number.range
            self.ranges[:, feature], self.origins[feature] = ends or math.nan, number.origin
            if number.curve.steps:
                self.curves[feature] = number.curve
        largest = np.maximum.reduceat(point_sizes, space.offsets[:-1])
        self._fixed_sizes = largest.sum(axis=0) + body.base_sizes
        self._has_cuts = cells > count
        self.has_bins = any(axis.cuts and not axis.feature.discrete for axis in space.axes)
        """Whether some real number is cut into cells."""
        self.slopes: Floats = self.weights.repeat(space.sizes, axis=0) * self.sloped[:, None]
        """The weights that count in each cell."""
        self._ways: dict[frozenset[int], list[Way]] = {}
        self._cut_errors: dict[str, float] = {}

    def places(self, point: Floats) -> Ints:
        """Return the place of each feature's cell, for one point."""
        starts = self.space.offsets[:-1]
        return starts + self.space.cells(point) if self._has_cuts else starts

    def shares(self, point: Floats) -> Floats:
        """Return what each feature of a point adds to each score."""
        if not (self._has_cuts or self.curves) and len(self.origins) == len(point):
            return np.asarray(self.points + self.weights * point[:, None])
        places = self.places(point)
        curved = point.copy()
        for feature, curve in self.curves.items():
            curved[feature] = curve(point[feature : feature + 1]).item()
        numbers = np.where(self.sloped[places], curved, 0.0)
        return np.asarray(self.points[places] + self.weights * numbers[:, None])

    def scores(self, point: Floats) -> Floats:
        """Return the scores of one point."""
        return np.asarray(self.shares(point).sum(axis=0) + self.body.base)

    def band(self, ranges: Floats, number_type: NumberType = "float64") -> Floats:
        """Bound each score's rounding error, for all instances within some ranges of numbers.

        `number_type` is the type of the rows. The bound also covers this library's own sums in
        float64, the folding of the weights, and the rounding of a probability at a cut-off.
        """
        kind = "float32" if self.body.arithmetic == "float32" else number_type
        roundoff = ROUNDOFF[kind]
        magnitudes = np.nan_to_num(abs(ranges).max(axis=0), posinf=math.inf)
        errors = np.zeros(len(magnitudes))
        for feature, curve in self.curves.items():
            if not math.isnan(ranges[0, feature]):
                low, high = ranges[:, feature].tolist()
                errors[feature] = curve.error(low, high, roundoff + ROUNDOFF["float64"])
                magnitudes[feature] = abs(curve(ranges[:, feature])).max() + errors[feature]
        our_growth = 4 * (self.body.roundings + len(magnitudes)) * ROUNDOFF["float64"]
        growth = math.expm1(self.body.roundings * roundoff + our_growth)
        sizes = magnitudes @ self._weight_sizes + self._fixed_sizes
        if kind == "float32" and max(magnitudes.max(), sizes.max()) > _OVERFLOWS_FLOAT32:
            # The source may overflow. A band wider than any score leaves no class certain.
            growth = 4.0
        band = growth * sizes + errors @ self._weight_sizes
        return np.asarray(band + self._cut_error(kind) + _UNDERFLOW[kind])

    def _cut_error(self, kind: str) -> float:
        """Bound how far the rounding of an output can move a cut-off, in units of the score."""
        if kind not in self._cut_errors:
            cuts = self.body.cutoffs.cuts if self.body.cutoffs else ()
            errors = [self._moved_by_rounding(cut, 16 * ROUNDOFF[kind]) for cut in cuts]
            # A softmax can round the highest score and one just below it to the same output.
            self._cut_errors[kind] = max(errors, default=16 * ROUNDOFF[kind])
        return self._cut_errors[kind]

    def _moved_by_rounding(self, cut: float, share: float) -> float:
        """Return how far a score must leave a cut for its output to change by some share."""
        link, base = self.body.link, self.body.base
        level = link(np.array([[cut]])).item()
        # A probability may be computed as 1 minus another.
        error = share * (abs(level) if link.function in ("identity", "margin", "exp") else 1.0)
        error += share * (link.calibrator is not None)
        below, above = (
            last_score(lambda scores, end=end: link(scores[:, None])[:, 0] <= end, base)  # type: ignore[misc]
            for end in (level - error, level + error)
        )
        # Take the smaller move: an isotonic calibrator's flat side is far, but is not rounded.
        moves = [move for move in (cut - below, above - cut) if math.isfinite(move)]
        return 2 * min(moves, default=0.0) + share * abs(cut)

    def ways(self, wanted: Collection[int]) -> list[Way]:
        """List the ways to get a wanted class.

        With several scores, a wanted class only has to beat those that are not wanted. The winner
        is then a wanted one, though perhaps another.
        """
        key = frozenset(wanted)
        if key not in self._ways:
            self._ways[key] = self._list_ways(key)
        return self._ways[key]

    def ways_to_each(self) -> list[Way]:
        """List the ways to every class by itself. With one score, they are in its order."""
        if self.body.cutoffs is not None:
            return self.ways(self.body.cutoffs.labels)
        return [way for label in range(len(self.body.base)) for way in self.ways([label])]

    def _list_ways(self, wanted: frozenset[int]) -> list[Way]:
        cutoffs, count = self.body.cutoffs, len(self.body.base)
        if cutoffs is None:
            unit, rivals = np.eye(count), [k for k in range(count) if k not in wanted]
            return [
                Way(unit[:, [k]] - unit[:, rivals], np.zeros(len(rivals)), k)
                for k in sorted(wanted)
            ]
        ways = []
        intervals = pairwise([-math.inf, *cutoffs.cuts, math.inf])
        for label, (low, high) in zip(cutoffs.labels, intervals, strict=True):
            if label in wanted:
                levels = np.array([low, -high])
                finite = np.isfinite(levels)
                ways.append(Way(np.array([[1.0, -1.0]])[:, finite], levels[finite], label))
        return ways

    def is_certain(self, scores: Floats, band: Floats, wanted: Collection[int]) -> bool:
        """Tell whether some scores give a wanted class, however they are rounded."""
        if (cutoffs := self.body.cutoffs) is not None:
            score, error = scores.item(), band.item()
            interval = bisect_left(cutoffs.cuts, score - error)
            is_clear = interval == bisect_right(cutoffs.cuts, score + error)
            return is_clear and cutoffs.labels[interval] in wanted and math.isfinite(score + error)
        return any((way.leads(scores) > way.bands(band)).all() for way in self.ways(wanted))
