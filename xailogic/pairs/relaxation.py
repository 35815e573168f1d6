"""Inequalities that hold wherever an output falls by more than a gap between two instances.

A solver cannot reason about a sigmoid of rounded sums, so it is given a *relaxation*: inequalities
over whole-number weights that every real fall meets. If nothing meets them, there is no fall. Each
is *separable*: non-decreasing functions of a few sums of trees must add up to a level.

A fall needs three things, each with room for the library's rounding:

- *Apart*: the two instances' outputs, each bounded from its own sums, lie that far apart.
- *Different*: the differences of the sums, in which shared leaves cancel, would make up the gap at
  the steepest slope of the link (the function from scores to outputs).
- *Gaining*: some tree favours the first instance, since floating-point addition is monotone.

The first is the claim itself. The second proves most gaps, and the third settles a gap of 0.
Throughout, `bits` is the number of binary digits to which weights are rounded.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from xailogic.arrays import Array, Bools, Floats, Ints
from xailogic.models.calibrators import Sigmoid
from xailogic.models.combinations.member import Submodel
from xailogic.models.combinations.relaxation import addend_of, softmax_error, weighted_columns
from xailogic.models.combinations.separable import Addend, Separable
from xailogic.models.sums import Comparison, Inequality, Link, target_steps
from xailogic.pairs.difference_trees import DifferenceTrees
from xailogic.pairs.measure import Measure

_APART, _DIFFERENT, _GAINING, _WITHIN = (float(number) for number in range(4))
"""Tags for the three needs, and for the contrary of the first. Solvers know a need by an
`Inequality`, so the tag goes in its `level`, and `Fall.relaxed` gives the real inequality."""
_LOGISTIC = ("sigmoid", "samme")
"""Over a distance d, such a link rises by at most tanh(d times its steepest slope)."""


@dataclass(frozen=True, eq=False)
class Fall:
    """The event that one output is more than `gap` lower on the second instance of a pair."""

    measure: Measure
    difference_trees: DifferenceTrees
    output: int
    gap: float

    def least_differences(self, bits: int) -> Iterator[Comparison]:
        """Yield linear inequalities, of which every fall meets at least one.

        Meeting one never proves a fall, so its `sure` level is beyond reach.
        """
        for needs in self.ways():
            # A need with a single addend is a threshold on one sum. "Gaining" always is one.
            steps = (self.relaxed(need, bits) for need in needs[1:])
            (step,) = next(own.addends for own in steps if len(own.addends) == 1)
            starts, gains, _ = step.rungs(0, step.most, 2)
            if gains[-1]:
                least = starts.item(gains.argmax())
                yield Comparison(step.trees, step.weights, least, step.most + 1)

    def ways(self) -> Iterator[tuple[Inequality, ...]]:
        """Yield the ways in which the output can fall, each as needs that must all be met.

        A softmax falls only where its score loses ground to a rival's, so it has a way for each.
        """
        if not self._gaining.any():
            return
        apart, gaining = self.apart, Inequality(self.output, None, _GAINING, True)
        if self.is_softmax and self._least_lead > 0:
            for rival in self._rivals:
                yield apart, Inequality(self.output, rival, _DIFFERENT, True), gaining
        elif self.is_softmax or any(s.member.response == "vote" for s in self._submodels):
            yield apart, gaining
        else:
            yield apart, Inequality(self.output, None, _DIFFERENT, True), gaining

    @property
    def apart(self) -> Inequality:
        """The need that the two outputs lie more than the gap apart."""
        return Inequality(self.output, None, _APART, True)

    @property
    def within(self) -> Inequality:
        """What a pair needs in order not to pass the gap."""
        return Inequality(self.output, None, _WITHIN, False)

    def relaxed(self, need: Inequality, bits: int) -> Separable:
        """Return the inequality over the difference trees that a need stands for."""
        if need.level == _GAINING:
            return self._above(self._comparison(self._gaining.astype(np.int64), 0, 1.0), 0.0)
        if need.level == _APART:
            return self._paired(
                self._apart(bits), self.difference_trees.first, self.difference_trees.second
            )
        if need.level == _WITHIN:
            # A slope bounds only a positive gap, so the level goes, and the exact test stays.
            contrary = replace(self, gap=math.nextafter(-self.gap, -math.inf))._apart(bits)
            loose = replace(contrary, level=-math.inf)
            return self._paired(loose, self.difference_trees.second, self.difference_trees.first)
        if need.minus is None:
            return self._differences(bits)
        lead, lag = self._lead(need.plus, need.minus, bits), self._lead(need.minus, need.plus, bits)
        return self._above(self._difference(lead, lag), self._least_lead)

    @property
    def _submodels(self) -> list[Submodel]:
        return self.measure.body.submodels

    @cached_property
    def _gaining(self) -> Bools:
        """The leaves at which a tree may favour the first instance."""
        rankings = self.measure.body.move_rankings({(self.output, 1)})
        nowhere = np.zeros(len(self.difference_trees.trees.test), dtype=bool)
        return np.asarray(np.any([nowhere, *map(self.difference_trees.gaining, rankings)], axis=0))

    def _comparison(self, weights: Ints, bound: int, scale: float) -> Comparison:
        """Compare a sum of weights on the difference trees with a bound."""
        used = np.unique(self.difference_trees.trees.tree[weights != 0])
        return Comparison(used if len(used) else np.arange(1), weights, bound, bound, scale)

    def _above(self, difference: Comparison, least: float) -> Separable:
        """Return the inequality that a difference of scores is above `least`."""
        step = addend_of(
            self.difference_trees.trees, difference, lambda d: np.where(d > least, 1.0, 0.0)
        )
        return Separable((step,), 0.5)

    def _difference(self, up: Comparison, down: Comparison) -> Comparison:
        """Bound a score on the first instance less that on the second.

        `up` bounds the score from above, and `down` bounds its negation from above.
        """
        source = self.difference_trees.source
        rounding = int(np.maximum.reduceat(up.weights + down.weights, source.roots).sum())
        bound = up.bound + down.bound - rounding
        return self._comparison(self.difference_trees.difference(up.weights), bound, up.scale)

    def _apart(self, bits: int) -> Separable:
        """Return "apart" over the source's trees, with the higher instance's addends first."""
        return self._softmaxes(bits) if self.is_softmax else self._outputs(bits)

    def _paired(self, apart: Separable, *lifts: Callable[[Ints], Ints]) -> Separable:
        """Move an inequality from the source's trees to the difference trees.

        `lifts` move the weights of the first half of its addends, and of the second half. Each tree
        is then shifted so that its lowest leaf weighs 0, as addends require.
        """
        trees, half = self.difference_trees.trees, max(1, len(apart.addends) // 2)
        addends, floors = [], []
        for number, addend in enumerate(apart.addends):
            weights = lifts[number // half](addend.weights)
            leaves = trees.leaves
            lowest = np.minimum.reduceat(weights[leaves], leaves.searchsorted(trees.roots))
            weights[leaves] -= lowest[trees.tree[leaves]]
            most = int(np.maximum.reduceat(weights, trees.roots).sum())
            floor = int(lowest.sum())
            floors.append(floor)
            used, curve = self._comparison(weights, 0, 1.0).trees, partial(_gain, addend)
            addends.append(Addend(used, weights, most, 1.0, float(-floor), curve))
        tops, exactly = [addend.most for addend in apart.addends], apart.exactly
        if exactly is None:
            return Separable(tuple(addends), apart.level)
        return Separable(tuple(addends), apart.level, lambda s: exactly((s + floors).clip(0, tops)))

    def _outputs(self, bits: int) -> Separable:
        """Return "apart" for any link but a softmax, as a sum over both instances' members."""
        body = self.measure.body

        def holds(columns: Array) -> Bools:
            first, second = (body.link(body.weighed(own)) for own in np.hsplit(columns, 2))
            return np.asarray(
                first[:, self.output].astype(float) - second[:, self.output] > self.gap
            )

        weights = body.weights[self.output].astype(np.float64)
        rows = np.column_stack([np.kron(np.eye(2), weights), body.base[[self.output] * 2]])
        level, submodels = self._least_score, self._submodels * 2
        return weighted_columns(body.trees, submodels, rows, level, body.epsilon, holds, bits)

    @cached_property
    def _least_score(self) -> float:
        """How far the combination's own score must fall, before its link."""
        body = self.measure.body
        largest = np.concatenate([submodel.largest for submodel in self._submodels])
        reach = float(abs(body.weights[self.output]) @ largest + abs(body.base[self.output]))
        slope, error = _steepest(body.link, reach, body.epsilon)
        if not math.isfinite(slope + error):
            return -math.inf
        least = self.gap - error
        if body.link.function in _LOGISTIC and 0 < least < 1:
            least = math.atanh(least)
        return least / slope - 4 * (len(largest) + 4) * body.epsilon * reach

    def _differences(self, bits: int) -> Separable:
        """Return "different" for any link but a softmax.

        Each member moves the score by at most its steepest slope times the difference of its sum.
        """
        shares, rises = iter(self.measure.body.weights[self.output].tolist()), []
        for submodel in self._submodels:
            pulls = Counter[tuple[int, int]]()
            for (score, sign), share in zip(submodel.sources, shares, strict=False):
                pulls[score, sign if share > 0 else -sign] += abs(share)
            for (score, sign), share in pulls.items():
                if not share:
                    continue
                both = (submodel.bounding_sum(score, way, bits) for way in (sign, -sign))
                rises.append((self._difference(*both), _rise(submodel, share)))
        addends = tuple(addend_of(self.difference_trees.trees, *rise) for rise in rises)
        # Where no member rises at all, rounding cannot make the output rise.
        level = max(self._least_score, math.ulp(0.0))
        if len(addends) > 1:
            return Separable(addends, level)
        ((_, curve),) = rises
        step = replace(addends[0], curve=lambda d: np.where(curve(d) >= level, 1.0, 0.0))
        return Separable((step,), 0.5)

    @property
    def is_softmax(self) -> bool:
        return self._submodels[0].member.link.function == "softmax"

    @property
    def _rivals(self) -> list[int]:
        return [k for k in range(len(self.measure.body.base)) if k != self.output]

    def _lead(self, plus: int | None, minus: int | None, bits: int) -> Comparison:
        """Bound from above how far one score of a softmax leads another."""
        return self._submodels[0].comparison(Inequality(plus, minus, 0.0, strict=False), bits)

    @cached_property
    def _least_move(self) -> float:
        """How far a softmax must fall in exact arithmetic."""
        return self.gap - 4 * softmax_error(self._submodels[0])

    @property
    def _least_lead(self) -> float:
        """How far a softmax's score must lose ground to some rival's, for it to fall that far.

        Its log-odds fall by no more than some lead does. A fall of d in the log-odds lowers the
        probability by at most tanh(d / 4).
        """
        link = self._submodels[0].member.link
        return 4 * math.atanh(max(0.0, self._least_move)) * link.divisor / link.scale * (1 - 1e-9)

    def _softmaxes(self, bits: int) -> Separable:
        """Return "apart" for a softmax, from duels: probabilities against one rival at a time.

        The first instance's probability is at most the mean of its duels. The second's is at least
        1 less the sum of its rivals' duels.
        """
        link, own, count = self._submodels[0].member.link, self.output, len(self._rivals)
        pairs = [*((own, k) for k in self._rivals), *((k, own) for k in self._rivals)]
        shifts = [link.shift(plus) - link.shift(minus) for plus, minus in pairs]

        def odds(shift: float, excess: Floats) -> Floats:
            return np.asarray(np.exp(((excess + shift) * link.scale / link.divisor).clip(-99, 99)))

        def duel(shift: float, share: float, excess: Floats) -> Floats:
            return share / (1 + 1 / odds(shift, excess))

        shares, trees = [1 / count] * count + [1.0] * count, self.difference_trees.source
        addends: Sequence[Addend] = [
            addend_of(trees, self._lead(*pair, bits), partial(duel, shift, share))
            for pair, shift, share in zip(pairs, shifts, shares, strict=True)
        ]

        def exactly(sums: Ints) -> Bools:
            every_odds = [
                odds(shift, addend.excess(own))
                for shift, addend, own in zip(shifts, addends, sums.T, strict=True)
            ]
            ours, theirs = np.split(np.array(every_odds), 2)
            highest, lowest = 1 / (1 + (1 / ours).sum(axis=0)), 1 / (1 + theirs.sum(axis=0))
            return np.asarray(highest - lowest > self._least_move)

        return Separable(tuple(addends), 1 + self._least_move, exactly)


def _gain(addend: Addend, sums: Floats) -> Floats:
    return addend.gain(sums.clip(0, addend.most).astype(np.int64))


def _steepest(link: Link, reach: float, epsilon: float) -> tuple[float, float]:
    """Return a link's greatest slope on scores up to `reach`, and twice its rounding error."""
    unit = link.scale / link.divisor
    raw = reach * unit + max(map(abs, link.offsets), default=0.0)
    slopes = {"sigmoid": 0.25, "samme": 0.5, "exp": math.exp(min(raw, 700.0))}
    slope = slopes.get(link.function, 1.0)
    error = 16 * epsilon * slope * (raw + 4)
    if link.target_steps:
        further, error = target_steps.steepest(link.target_steps, max(raw, slope), error, epsilon)
        slope *= further
    return slope * unit * (1 + 1e-9), error


def _rise(submodel: Submodel, share: float) -> Callable[[Floats], Floats]:
    """Return the function that bounds how far a member's outputs, times `share`, can rise.

    Its argument is the rise of the member's score. A calibrator that is not quite monotone lets the
    outputs rise a little even where the score does not.
    """
    reach, epsilon = 2 * max(sums[-1] for sums in submodel.body.partial_sums), submodel.body.epsilon
    slope, error = _steepest(submodel.member.link, reach, epsilon)
    calibrator, rise_from_rounding = submodel.member.calibrator, 0.0
    if calibrator is not None and not calibrator.is_monotone:
        rise_from_rounding = error * calibrator.steepest + 32 * epsilon

    def most(rise: Floats) -> Floats:
        moved = slope * rise
        moved = (np.tanh(moved) if submodel.member.link.function in _LOGISTIC else moved) + error
        if calibrator is not None:
            moved *= calibrator.steepest
            moved = (np.tanh(moved) if isinstance(calibrator, Sigmoid) else moved) + 32 * epsilon
        return share * np.where(rise > 0, moved + 4 * epsilon, rise_from_rounding)

    return most
