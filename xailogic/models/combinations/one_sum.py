"""One model under a monotone calibrator, whose cut-offs can move onto its one sum of trees.

That sum is searched faster than a combination, and it can be translated.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from xailogic.arrays import Array, Bools
from xailogic.features.floats import last_score
from xailogic.models.calibrators import Calibrator
from xailogic.models.combinations.combination import Combination
from xailogic.models.combinations.member import Member
from xailogic.models.sums import Cutoffs, Ensemble, Link, Scored

_MOST_TRIED = 1 << 16
"""How many float32 are tried one by one, where a calibrator wavers around a cut-off."""


def as_combination(body: Ensemble) -> Combination:
    """An ensemble whose link has a calibrator, as the probabilities of its two classes."""
    plain = replace(body, link=replace(body.link, calibrator=None), cutoffs=None)
    member = Member.of(plain, "probabilities", body.link.calibrator)
    return Combination.of([plain], [member], np.eye(2), np.zeros(2), Link())


def as_one_sum(body: Scored) -> Scored:
    """The same classes and probabilities from an `Ensemble`, or else the body as it is.

    It stays a combination if the calibrator's rounding goes back and forth across a cut-off.
    """
    if not isinstance(body, Combination) or len(body.seats) > 1:
        return body
    own, calibrator = body.seats[0].body, body.members[0].calibrator
    plain = body.link == Link() and np.array_equal(body.weights, np.eye(2)) and not body.base.any()
    if calibrator is None or not (plain and calibrator.rising):
        return body
    rule = body.cutoffs or Cutoffs((0.5,), (0, 1), 1)
    base, cuts = own.base[-1:], []
    for cut in rule.cuts if rule.output else rule.cuts[::-1]:
        if (end := _last_output(calibrator, partial(_is_below, cut, rule.output), base)) is None:
            return body
        cuts.append(last_score(partial(_gives_at_most, own.link, end), base))
    function = "identity" if own.link.function == "margin" else own.link.function
    return replace(
        own,
        values=own.values[:, -1:],
        base=base,
        link=replace(own.link, function=function, calibrator=calibrator),
        cutoffs=_occupied(cuts, rule.labels if rule.output else rule.labels[::-1]),
    )


def _is_below(cut: float, output: int, probabilities: Array) -> Bools:
    """Whether the second class's probability is on the low side of a cut-off on either's."""
    second = probabilities.astype(np.float64).clip(max=1.0)
    return np.asarray(second <= cut if output else 1 - second > cut)


def _gives_at_most(link: Link, end: float, scores: Array) -> Bools:
    return link(scores) <= end


def _last_output(
    calibrator: Calibrator, passes: Callable[[Array], Bools], base: Array
) -> float | None:
    """The model's greatest output whose probability passes a test, if all lower ones do too."""
    surely = last_score(lambda outputs: passes(calibrator.extreme(outputs, 1)), base)
    perhaps = last_score(lambda outputs: passes(calibrator.extreme(outputs, -1)), base)
    if surely == perhaps:
        return surely
    if base.dtype != np.float32 or not 0 < surely < perhaps < math.inf:
        return None
    # Positive floats are in the order of their bits.
    first, last = np.array([surely, perhaps], np.float32).view(np.int32).tolist()
    if last - first > _MOST_TRIED:
        return None
    outputs = np.arange(first, last + 1, dtype=np.int32).view(np.float32)
    count = int((passed := passes(calibrator(outputs))).sum())
    return float(outputs[count - 1]) if passed[:count].all() else None


def _occupied(cuts: list[float], labels: tuple[int, ...]) -> Cutoffs:
    """Without the intervals that hold no score."""
    ends = zip([-math.inf, *cuts], [*cuts, math.inf], labels, strict=True)
    kept = {end: label for start, end, label in ends if start < end}
    return Cutoffs(tuple(kept)[:-1], tuple(kept.values()))
