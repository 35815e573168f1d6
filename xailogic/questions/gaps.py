"""The option `gap` of fairness and monotonicity: what it limits, and how that reads."""

import math
from collections.abc import Hashable
from typing import Annotated, Any

from xailogic.algorithms.breaches import Insensitivity, Steadiness
from xailogic.arrays import Floats
from xailogic.backends.oracle import FeatureSet
from xailogic.backends.workspace import Workspace
from xailogic.encode.weights import real
from xailogic.errors import QueryError
from xailogic.features.extents import plain
from xailogic.pairs import Measure
from xailogic.questions.options import Form, Option

Gap = Annotated[
    float | None,
    Option(Form.NUMBER, "How far the probability may move, or from 1 how many places the class"),
]


def checked(gap: Any) -> float | None:
    if gap is None:
        return None
    if isinstance(gap, bool) or not 0 <= real(gap) < math.inf:
        raise QueryError(f"gap must be a finite number from 0, not {gap!r:.60}")
    return real(gap) + 0.0


def invariant(
    workspace: Workspace, features: FeatureSet, direction: int, gap: float | None
) -> Insensitivity:
    """That changing the features moves nothing by more than the gap, or else no class at all."""
    if gap is None:
        return Insensitivity(workspace, features, direction)
    measure = Measure.of(workspace.model)
    if measure is not None and (gap < 1 or not measure.is_probability):
        return Steadiness(workspace, features, direction, gap, measure=measure)
    if not gap.is_integer():
        why = "the model has no probability" if measure is None else "no probability moves past 1"
        raise QueryError(
            f"{why}, so gap counts places in its list of classes and must be whole, not {gap}"
        )
    return Insensitivity(workspace, features, direction, gap)


def forbidden(invariant: Insensitivity, whose: str = "the") -> str:
    """What must never happen, such as "lowers the probability of class 1 by more than 0.1"."""
    verb, contrary = {0: ("changes", ""), 1: ("lowers", "raises"), -1: ("raises", "lowers")}[
        invariant.direction
    ]
    limit = f" by more than {plain(invariant.gap)}" * bool(invariant.gap)
    if not isinstance(invariant, Steadiness):
        return f"{verb} {whose} class{limit}" + (" place" + "s" * (invariant.gap > 1)) * bool(limit)
    *earlier, last = invariant.measure.names.values()
    if not earlier:
        return f"{verb} {last}{limit}"
    if invariant.direction:
        return f"{verb} {last} or {contrary} {earlier[0]}{limit}"
    return f"{verb} the probability of any class{limit}"


def happening(
    invariant: Insensitivity, pair: Floats, classes: list[Hashable]
) -> tuple[str, dict[str, Any]]:
    """What happens between two witnesses, in words and as fields of the result."""
    if not isinstance(invariant, Steadiness):
        return f"turns class {' into '.join(map(plain, classes))}", {"classes": classes}
    measure = invariant.measure
    values = measure.at(pair)
    place = int(measure.moves(values[0], values[1], invariant.direction).argmax())
    before, after = values[:, place].tolist()
    details: dict[str, Any] = {"classes": classes}
    if len(measure.outputs) > 1:
        details["probability_of"] = measure.model.classes[place]
    details["probabilities" if measure.is_probability else "outputs"] = [before, after]
    # As few digits as still show that the gap is passed.
    for digits in range(3, 18):
        start, end = (float(f"{value:.{digits}g}") for value in (before, after))
        if abs(start - end) > invariant.gap + 1e-9 * max(abs(start), abs(end)):
            break
    name = measure.names[measure.outputs[place]]
    verb = "raises" if after > before else "lowers"
    return f"{verb} {name} from {plain(start)} to {plain(end)}", details
