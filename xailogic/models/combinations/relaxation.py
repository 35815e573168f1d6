"""Relaxing an inequality between a combination's scores to a separable one.

A combination's *scores* are weighted sums of *columns*, the numbers that its member ensembles hand
on. A *separable* inequality has several *addends*, each an integer sum of leaves with a
non-decreasing function called its *gain*, and the gains must add up to a level. A gain takes the
addend's *excess*, which is its sum in units of score, less the bound of its `Comparison`.

Every rounding here is in the inequality's favour, so that no true solution is lost. Throughout,
`bits` is the precision of the integer sums.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Array, Bools, Floats, Ints
from xailogic.errors import LimitError
from xailogic.models.combinations.member import Submodel
from xailogic.models.combinations.separable import Addend, Separable
from xailogic.models.sums import Comparison, Inequality
from xailogic.models.trees import Trees

_MOST_ERROR = 300
"""The largest error in the logarithm of a probability. Much more would overflow the odds."""
_LEAST_PROBABILITY = 1e-30
"""Below this, a softmax probability may have lost digits to underflow."""


class _Part(NamedTuple):
    """The columns that follow one score of one member, as it moves in an inequality's favour."""

    places: Ints
    """Their positions among all the members' columns."""
    values: Callable[[Floats], Array]
    """Gives their most favourable values from the addend's excess."""
    addend: Addend


def addend_of(trees: Trees, comparison: Comparison, gain: Callable[[Floats], Floats]) -> Addend:
    """Make an addend from an integer sum and its gain.

    The weights are shifted so that each tree's lowest leaf is 0, and divided by any common factor.
    """
    leaves, starts = trees.leaves, np.searchsorted(trees.leaves, trees.roots)
    floors = np.minimum.reduceat(comparison.weights[leaves], starts)
    weights = np.zeros_like(comparison.weights)
    weights[leaves] = comparison.weights[leaves] - floors[trees.tree[leaves]]
    common = int(np.gcd.reduce(weights)) or 1
    most = int(np.maximum.reduceat(weights, trees.roots).sum()) // common
    zero = (comparison.bound - int(floors.sum())) / comparison.scale
    return Addend(comparison.trees, weights // common, most, common / comparison.scale, zero, gain)


def _parts(
    trees: Trees, submodels: Sequence[Submodel], shares: Floats, bits: int
) -> Iterator[_Part]:
    """Group the columns by the score that they follow, given their weights in the inequality."""
    start = 0
    for submodel in submodels:
        moved: dict[tuple[int, int], list[int]] = {}
        for column, (score, sign) in enumerate(submodel.sources):
            if share := shares[start + column]:
                moved.setdefault((score, sign if share > 0 else -sign), []).append(column)
        for (score, sign), columns in moved.items():
            places, values = np.add(columns, start), partial(submodel.columns_within, sign, columns)
            gain = partial(_weighed, values, shares[places])
            yield _Part(
                places, values, addend_of(trees, submodel.bounding_sum(score, sign, bits), gain)
            )
        start += len(submodel.sources)


def _weighed(values: Callable[[Floats], Array], shares: Floats, excess: Floats) -> Floats:
    return np.asarray(values(excess) @ shares)


def weighted_columns(
    trees: Trees,
    submodels: Sequence[Submodel],
    rows: Floats,
    level: float,
    epsilon: float,
    holds: Callable[[Array], Bools],
    bits: int,
) -> Separable:
    """Relax the inequality that one weighted sum of the columns leads another by `level`.

    `rows` holds the two rows of weights, and each ends with a constant. `holds` tests columns in
    the library's own steps, each of which can err by `epsilon`.
    """
    shares, has_shared_column = rows[0] - rows[1], rows[:, :-1].all(axis=0).any()
    parts = list(_parts(trees, submodels, shares, bits))
    largest = np.concatenate([*(submodel.largest for submodel in submodels), [1.0]])
    error = 4 * (len(largest) + 4) * epsilon * (float(abs(rows).sum(axis=0) @ largest) + abs(level))

    def exactly(sums: Ints) -> Bools:
        """Run the library's own test on the most favourable columns that the sums allow."""
        columns = np.zeros((len(sums), len(largest) - 1))
        for part, addend_sums in zip(parts, sums.T, strict=True):
            columns[:, part.places] = part.values(part.addend.excess(addend_sums))
        return holds(columns)

    # A column in both rows moves both scores. Their roundings can then differ either way, so the
    # library's own test is not monotone in the sums, and cannot be used.
    addends = tuple(part.addend for part in parts) or (_constant(trees),)
    return Separable(
        addends, level - shares[-1] - error, None if has_shared_column or not parts else exactly
    )


def _constant(trees: Trees) -> Addend:
    """Return an addend that always gains 0."""
    nothing = np.zeros(len(trees.test), dtype=np.int64)
    return Addend(np.arange(1), nothing, 0, 1.0, 0.0, np.zeros_like)


def always(trees: Trees) -> Separable:
    """Return a separable inequality that holds everywhere."""
    return Separable((_constant(trees),), 0.0)


def step(trees: Trees, comparison: Comparison) -> Separable:
    """Return the separable inequality that one sum reaches its bound."""
    return Separable((addend_of(trees, comparison, lambda excess: np.heaviside(excess, 1.0)),), 0.5)


def softmax_error(submodel: Submodel) -> float:
    """Bound how much rounding can change the logarithm of one of a member's probabilities."""
    link, body = submodel.member.link, submodel.body
    magnitude, slope = max(sums[-1] for sums in body.partial_sums), link.scale / link.divisor
    return link.tolerance(magnitude, body.epsilon) * slope + (len(body.base) + 8) * body.epsilon


def softmax(trees: Trees, submodel: Submodel, inequality: Inequality, bits: int) -> Separable:
    """Relax a comparison of a softmax probability with a level, or with another probability.

    With scores s, the probability of class c is above t where the sum of exp(s[j] - s[c]) over the
    other classes j is below 1/t - 1. So each difference of two scores is an addend.
    """
    plus, minus, level, _ = inequality
    if plus is not None and minus is not None:
        return step(trees, submodel.comparison(inequality, bits, of_classes=True))
    class_index, sign = (plus, 1) if minus is None else (minus, -1)
    assert class_index is not None
    if sign > 0 and level < _LEAST_PROBABILITY:
        return always(trees)
    link, body = submodel.member.link, submodel.body
    slope, inverse = link.scale / link.divisor, 1 / max(sign * level, _LEAST_PROBABILITY)
    error = sign * softmax_error(submodel)
    if error > _MOST_ERROR:
        raise LimitError(
            "the model's scores are so large that rounding can decide any probability, "
            "as when its training has diverged"
        )
    odds = inverse * math.exp(error) - 1
    # Past this a single addend settles the matter, and larger numbers would only lose precision.
    cap = math.log(2 * abs(odds) + _LEAST_PROBABILITY)

    def gain(shift: float, excess: Floats) -> Floats:
        return np.asarray(-sign * np.exp(np.minimum((shift - sign * excess) * slope, cap)))

    addends = []
    for other in (other for other in range(len(body.base)) if other != class_index):
        first, second = (class_index, other) if sign > 0 else (other, class_index)
        lead = Inequality(first, second, 0.0, strict=False)
        shift = link.shift(other) - link.shift(class_index)
        addends.append(addend_of(trees, submodel.comparison(lead, bits), partial(gain, shift)))
    return Separable(tuple(addends), -sign * odds)
