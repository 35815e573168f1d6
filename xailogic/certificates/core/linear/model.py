"""A saved linear model, as the checker reads and runs it.

The band is the classical bound for an inner product (Higham, "Accuracy and Stability of Numerical
Algorithms", section 3.1). If no term passes through more than n roundings of unit roundoff u, the
error in any order of addition is at most exp(nu) - 1 times the sum of the terms' sizes.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple, Self, cast

import numpy as np

from xailogic.certificates.core import bodies
from xailogic.certificates.core.bodies import read_record
from xailogic.certificates.core.features import Condition, Floats
from xailogic.certificates.core.forest import Forest
from xailogic.certificates.core.linear.curves import Curve
from xailogic.certificates.core.model import Goal, Library, Model, refined_axes
from xailogic.certificates.core.parsing import Rejected, number, one_of, require, typed, value_text

Exact = tuple[Fraction, ...]
"""One exact number for each score."""

_ROUNDOFF = {"float64": 2.0**-53, "float32": 2.0**-24}
_UNDERFLOW = {"float64": 1e-300, "float32": 1e-36}
"""More than all that can be lost where products are too small for the type."""
_KEYS = "tests", "numbers", "weights", "sizes", "base", "base_sizes", "roundings", "link", "cutoffs"


class Term(NamedTuple):
    """Weights that count where a condition holds, with the *size* of each before any cancelling."""

    condition: Condition
    weights: Exact
    sizes: Exact


class Lead(NamedTuple):
    """The inequality that the scores, each times its factor, add up to more than a level."""

    factors: tuple[int, ...]
    level: Fraction = Fraction(0)

    def of(self, scores: Sequence[Fraction]) -> Fraction:
        """Return the sum of some scores times the factors."""
        pairs = zip(self.factors, scores, strict=True)
        return sum((factor * score for factor, score in pairs if factor), Fraction(0))


def _exact(values: Floats) -> Exact:
    return tuple(map(Fraction, values.tolist()))


def _total(*parts: Exact) -> Exact:
    return tuple(sum(column, Fraction(0)) for column in zip(*parts, strict=True))


class LinearModel(Model):
    """A model whose scores are linear in a curve of each number, within that number's range."""

    def __init__(self, saved: Any, load_library: Callable[[Any], Library]) -> None:
        super().__init__(saved, load_library)
        body = read_record(saved["body"], "Linear", *_KEYS, "arithmetic")
        tests, numbers, weights, sizes, base, base_sizes, roundings, link, cutoffs, kind = body
        tables = [bodies.read_array(own, ["float64"], dimensions=2) for own in (weights, sizes)]
        self.base, self.base_sizes = (
            _exact(bodies.read_array(b, ["float64"])) for b in (base, base_sizes)
        )
        count, tests = len(self.base), bodies.read_array(tests).tolist()
        require(
            count and all(own.shape == (len(tests), count) for own in tables), "the weights misfit"
        )
        require(min(tests, default=0) >= 0 and len(numbers) <= len(tests), "the terms misfit")
        self.roundings = int(number(typed(roundings, int, "roundings"), "roundings", 1, 2**22))
        self.kind = one_of(kind, "the arithmetic", *_ROUNDOFF)
        self.cutoffs = None if cutoffs is None else bodies.read_cutoffs(cutoffs, count)
        labels = self.cutoffs.labels if self.cutoffs else range(count)
        require(set(labels) <= set(range(len(self.classes))), "it gives a class that it lacks")
        require(count == 1 or not self.cutoffs, "the cut-offs need one score")
        self.link = None if link["function"] == "probit" else bodies.read_link(link, count)
        """The link, unless only the library can compute it."""
        self.constants: list[list[Term]] = [[] for _ in self.features]
        """Each feature's terms that add just their weights, as for a category or a bin."""
        self.slopes: dict[int, Term] = {}
        """The term of each feature that adds its weights times a curve of the number."""
        self.curves: dict[int, Curve] = {}
        self.ranges: dict[int, tuple[float, float]] = {}
        for place, (test, *rows) in enumerate(zip(tests, *tables, strict=True)):
            term = Term(self.conditions[test], *map(_exact, rows))
            if place < len(numbers):
                self._add_number(term, numbers[place])
            else:
                self.constants[term.condition.feature].append(term)

    def _add_number(self, term: Term, given: Any) -> None:
        """Read the curve and the range of a term that weights a number."""
        index = term.condition.feature
        ends, _ = read_record(given, "Number", "range", "origin", optional=["curve"])
        kind = self.features[index].kind
        is_single = index not in self.slopes and not term.condition.missing
        require(is_single and kind != "categorical", "a weighted number is malformed")
        low, high = (0.0, 1.0) if kind == "boolean" else (number(end, "a range") for end in ends)
        require(low <= high, "a range is empty")
        self.slopes[index], self.ranges[index] = term, (low, high)
        self.curves[index] = Curve.read(given["curve"]) if "curve" in given else Curve()

    def around(self, row: Sequence[float], rule: Iterable[Condition] = ()) -> Self:
        """Return the model for one claim, whose row widens the ranges and refines the cells.

        Each weighted number of the row gets a cell that holds no other value in its range. Keeping
        that cell is then keeping that very value. The cuts of a `rule` are added too.
        """
        model, cuts = copy(self), list(rule)
        model.ranges = dict(self.ranges)
        for index, (low, high) in self.ranges.items():
            if len(row) and not math.isnan(code := row[index]):
                require(math.isfinite(code), "a weighted number is infinite")
                model.ranges[index] = min(low, code), max(high, code)
                below = [math.nextafter(code, -math.inf)] if low < code else []
                above = [code] if code < high else []
                cuts.append(Condition(index, (*below, *above), False, False))
        model._axes, model.space = (
            refined_axes(self._axes, cuts),
            lru_cache(maxsize=4)(model._space),
        )
        vars(model).pop("band", None)
        return model

    def line(self, feature: int, code: float) -> tuple[Exact, Exact | None]:
        """Return what a feature adds in the cell of a code, and its weights there if it has any."""
        added = [term.weights for term in self.constants[feature] if term.condition.holds(code)]
        zero = (Fraction(0),) * len(self.base)
        slope = self.slopes.get(feature)
        weights = slope.weights if slope and slope.condition.holds(code) else None
        return _total(zero, *added), weights

    def share(self, feature: int, code: float) -> Exact:
        """Return what one value adds to each score."""
        added, weights = self.line(feature, code)
        if weights is None:
            return added
        value = Fraction(self.curves[feature](code))
        return tuple(own + weight * value for own, weight in zip(added, weights, strict=True))

    def scores(self, point: Floats) -> Exact:
        """Return the exact scores of a point, which must lie within the ranges."""
        for index, (low, high) in self.ranges.items():
            if point[index] < low or point[index] > high:
                raise Rejected(f"a value of {self.features[index]} is outside its range")
        shares = map(self.share, range(len(point)), point.tolist())
        return _total(self.base, *shares)

    @cached_property
    def band(self) -> Exact:
        """The bound on each score's rounding error, for all the instances within the ranges."""
        roundoff = _ROUNDOFF[self.kind]
        spans, errors = {}, {}
        for index, curve in self.curves.items():
            error = curve.error(*self.ranges[index], roundoff + _ROUNDOFF["float64"])
            errors[index] = Fraction(error)
            spans[index] = (
                Fraction(max(abs(curve(end)) for end in self.ranges[index])) + errors[index]
            )
        growth = Fraction(math.expm1(self.roundings * roundoff * (1 + 1e-15)))
        at_cuts = Fraction(self._error_at_cuts() + _UNDERFLOW[self.kind])

        def size(term: Term, score: int) -> Fraction:
            return max(term.sizes[score], abs(term.weights[score]))

        band = []
        for score, base in enumerate(self.base):
            sizes, carried = max(self.base_sizes[score], abs(base)), Fraction(0)
            for axis, terms in zip(self._axes, self.constants, strict=True):
                codes = [*axis.greatest, math.inf, math.nan] if terms else [0.0]
                sizes += max(
                    sum(size(t, score) for t in terms if t.condition.holds(c)) for c in codes
                )
            for index, term in self.slopes.items():
                sizes += size(term, score) * spans[index]
                carried += size(term, score) * errors[index]
            band.append(growth * sizes + carried + at_cuts)
        return tuple(band)

    @property
    def output_error(self) -> float:
        """By what share of its size the source may misround an output, given its score."""
        return 8 * _ROUNDOFF[self.kind]

    def _error_at_cuts(self) -> float:
        """Bound how far a cut-off moves, in units of the score, if the source cuts an output."""
        if self.cutoffs is None:
            return self.output_error
        link, errors = self.saved["body"]["link"], [0.0]
        is_value = link["function"] in ("identity", "margin", "exp")
        for cut in self.cutoffs.cuts:
            level = self.output(cut)
            # A probability may be computed as 1 minus another.
            size = (abs(level) if is_value else 1.0) + (1.0 if link.get("calibrator") else 0.0)
            below, above = (
                self.score_at(level + way * size * self.output_error) for way in (-1, 1)
            )
            # On its other side, an isotonic calibrator may be flat, and is then not rounded at all.
            moves = [abs(move) for move in (cut - below, above - cut) if math.isfinite(move)]
            errors.append(2 * min(moves, default=0.0) + self.output_error * abs(cut))
        return max(errors)

    def output(self, score: float) -> float:
        """Return the output at the only score. It never falls as the score rises."""
        if self.link is None or self.link.is_extended:
            link = cast(Any, self.library).model.inner.body.link
            return float(link(np.array([[score]])).item())
        return float(self.link(np.array([score]))[0])

    @cached_property
    def score_at(self) -> Callable[[float], float]:
        """Gives the greatest score whose output is at most some level, or an infinity."""

        @lru_cache(maxsize=64)
        def bisected(level: float) -> float:
            low, high = -1e30, 1e30
            if not self.output(low) <= level < self.output(high):
                return math.inf if self.output(high) <= level else -math.inf
            while low < (middle := (low + high) / 2) < high and high - low > 1e-305:
                low, high = (middle, high) if self.output(middle) <= level else (low, middle)
            return low

        return bisected

    def allowance(self, lead: Lead) -> Fraction:
        """Return the band of one inequality."""
        return Lead(tuple(map(abs, lead.factors))).of(self.band)

    def ways(self, goal: Goal) -> list[list[Lead]]:
        """List the ways to meet a goal, each as inequalities on the source's scores."""
        count = len(self.base)
        if self.cutoffs is None:
            rivals = [score for score in range(count) if score not in goal.classes]
            ways = [
                [Lead(tuple((k == own) - (k == rival) for k in range(count))) for rival in rivals]
                for own in sorted(goal.classes.intersection(range(count)))
            ]
        else:
            intervals = pairwise([-math.inf, *self.cutoffs.cuts, math.inf])
            pairs = zip(self.cutoffs.labels, intervals, strict=True)
            ways = [
                way for label, ends in pairs if label in goal.classes for way in _between(*ends)
            ]
        if goal.probability is None:
            return ways
        label, least = goal.probability
        require(count == 1, "a probability among more than two classes has no certificate")
        link, rule = self.saved["body"]["link"], self.cutoffs
        is_probability = link.get("calibrator") or link["function"] in ("sigmoid", "probit")
        is_threshold = rule and rule.labels == (0, 1) and not rule.of_value
        require(is_probability and is_threshold, "the model's classes have no probability")
        # The level is lowered by the output's own rounding. `meets` raises it again.
        if label == 1:
            likely = _between(self.score_at(least - self.output_error), math.inf)
        else:
            likely = _between(-math.inf, self.score_at(1 - least + self.output_error))
        return [way + more for way in ways for more in likely]

    def meets(self, goal: Goal, point: Floats) -> bool:
        """Return whether a point meets a goal, however the source rounds."""
        scores = self.scores(point)
        if not any(self._is_certain(way, scores) for way in self.ways(goal)):
            return False
        if goal.probability is None:
            return True
        label, least = goal.probability
        if label == 1:
            return self.output(float(scores[0] - self.band[0])) >= least
        return 1 - self.output(float(scores[0] + self.band[0])) >= least

    def _is_certain(self, way: list[Lead], scores: Exact) -> bool:
        return all(lead.of(scores) - lead.level > self.allowance(lead) for lead in way)

    def decide(self, point: Floats) -> int:
        """Return the index of a point's class, or raise `Rejected` if that is not certain."""
        scores = self.scores(point)
        for label in range(len(self.classes)):
            if any(self._is_certain(way, scores) for way in self.ways(Goal(frozenset({label})))):
                return label
        raise Rejected("an instance lies within rounding error of the model's boundary")

    @cached_property
    def sums(self) -> bodies.Sums | None:
        """The same as `intercepts`, unless only the library can compute the link."""
        return None if self.link is None or self.link.is_extended else self.intercepts

    @cached_property
    def intercepts(self) -> bodies.Sums | None:
        """The intercepts and the link as a sum of no trees, which names the outputs."""
        link = self.link
        if link is None or link.function in ("margin", "logits"):
            return None
        none, base = np.zeros(0, np.int64), np.array(self.base, float)
        return bodies.Sums(
            Forest((), none, none, none), np.zeros((0, 1)), none, base, link, self.cutoffs
        )

    def outputs(self, point: Floats) -> list[float]:
        """Return the outputs that a gap limits, at a point's exact scores."""
        scores = np.array(self.scores(point), float)
        if self.sums is None:
            return self.library.outputs(point)
        return [float(self.sums.link(scores)[index]) for index in self.output_names]

    def with_parts(self, **parts: Any) -> "LinearModel":
        model = LinearModel({**self.saved, **parts}, self.load_library)
        model.kind = self.kind
        return model

    def scope_text(self) -> str:
        """Return the ranges and the band in words."""
        ranges = [
            f"{self.features[index]} in [{value_text(low)}, {value_text(high)}]"
            for index, (low, high) in sorted(self.ranges.items())
            if self.features[index].kind == "numeric"
        ]
        within = f"with {', '.join(ranges)}; " if ranges else ""
        band = float(max(self.band))
        return f"{within}allowing {band:.2g} for the rounding of a score in {self.kind}"


def _between(low: float, high: float) -> list[list[Lead]]:
    """Return the one way for the only score to lie in an interval, or none if it is empty."""
    if not low < high:
        return []
    ends = [((1,), low), ((-1,), -high)]
    return [[Lead(factors, Fraction(level)) for factors, level in ends if math.isfinite(level)]]
