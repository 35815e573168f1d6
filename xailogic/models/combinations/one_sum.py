"""Converting between two forms of one ensemble under a calibrator.

One form is a `Combination` whose only member is calibrated, and the other is an `Ensemble` whose
link (the function from its sum to its output) ends in the calibrator.

If the calibrator is monotone, a cut-off on its probability can move onto the ensemble's one sum of
trees. That form is searched faster than a combination, and can be translated.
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
"""How many float32 outputs may be tried one by one, where rounding blurs a cut-off."""


def as_combination(body: Ensemble) -> Combination:
    """Convert an ensemble whose link has a calibrator to a combination with two probabilities."""
    plain = replace(body, link=replace(body.link, calibrator=None), cutoffs=None)
    member = Member.of(plain, "probabilities", body.link.calibrator)
    return Combination.of([plain], [member], np.eye(2), np.zeros(2), Link())


def as_one_sum(body: Scored) -> Scored:
    """Convert a combination of one calibrated member to an equivalent `Ensemble`.

    Any other body is returned unchanged. So is one whose calibrator, through rounding, goes back
    and forth across a cut-off.
    """
    if not isinstance(body, Combination) or len(body.submodels) > 1:
        return body
    ensemble, calibrator = body.submodels[0].body, body.members[0].calibrator
    only_calibrates = (
        body.link == Link() and np.array_equal(body.weights, np.eye(2)) and not body.base.any()
    )
    if calibrator is None or not (only_calibrates and calibrator.rising):
        return body
    rule = body.cutoffs or Cutoffs((0.5,), (0, 1), 1)
    base, cuts = ensemble.base[-1:], []
    # The first class's probability falls as the sum rises, which reverses cut-offs on it.
    for cut in rule.cuts if rule.output else rule.cuts[::-1]:
        end = _last_output(calibrator, partial(_is_below, cut, rule.output), base)
        if end is None:
            return body
        cuts.append(last_score(partial(_gives_at_most, ensemble.link, end), base))
    function = "identity" if ensemble.link.function == "margin" else ensemble.link.function
    return replace(
        ensemble,
        values=ensemble.values[:, -1:],
        base=base,
        link=replace(ensemble.link, function=function, calibrator=calibrator),
        cutoffs=_without_empty_intervals(cuts, rule.labels if rule.output else rule.labels[::-1]),
    )


def _is_below(cut: float, output: int, probabilities: Array) -> Bools:
    """Tell whether the second class's probability is on the low side of a cut-off.

    The cut-off is on the probability of the class `output`, which may be either of the two.
    """
    second = probabilities.astype(np.float64).clip(max=1.0)
    return np.asarray(second <= cut if output else 1 - second > cut)


def _gives_at_most(link: Link, end: float, scores: Array) -> Bools:
    return link(scores) <= end


def _last_output(
    calibrator: Calibrator, passes: Callable[[Array], Bools], base: Array
) -> float | None:
    """Find the greatest output whose probability passes a test, as those of all lower ones do.

    Return None if there is no such boundary, or if it is too costly to find.
    """
    last_sure = last_score(lambda outputs: passes(calibrator.extreme(outputs, 1)), base)
    last_possible = last_score(lambda outputs: passes(calibrator.extreme(outputs, -1)), base)
    if last_sure == last_possible:
        return last_sure
    if base.dtype != np.float32 or not 0 < last_sure < last_possible < math.inf:
        return None
    # Positive floats are in the order of their bits.
    first, last = np.array([last_sure, last_possible], np.float32).view(np.int32).tolist()
    if last - first > _MOST_TRIED:
        return None
    outputs = np.arange(first, last + 1, dtype=np.int32).view(np.float32)
    passed = passes(calibrator(outputs))
    count = int(passed.sum())
    return float(outputs[count - 1]) if passed[:count].all() else None


def _without_empty_intervals(cuts: list[float], labels: tuple[int, ...]) -> Cutoffs:
    """Build cut-offs from cuts and labels, leaving out each interval that holds no score."""
    ends = zip([-math.inf, *cuts], [*cuts, math.inf], labels, strict=True)
    kept = {end: label for start, end, label in ends if start < end}
    return Cutoffs(tuple(kept)[:-1], tuple(kept.values()))
