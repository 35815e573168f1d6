"""The option `gap` of fairness and monotonicity: what it limits, and how that is put in words.

Without a gap, the class must not move at all. With one, a probability or a regressor's output must
not move by more. A regressor has no class, so its gap is 0 by default. Where the model has
neither, the gap counts places in its list of classes.
"""

import math
from collections.abc import Callable, Hashable
from typing import Annotated, Any

from xailogic.algorithms.pair_invariants import ClassStability, OutputStability
from xailogic.arrays import Floats
from xailogic.backends.pairs.variation import Variation
from xailogic.backends.workspace import Workspace
from xailogic.encode.weights import real
from xailogic.errors import QueryError
from xailogic.features.extents import plain
from xailogic.linear.audits import LinearClassStability, LinearOutputStability
from xailogic.models.output_names import amount
from xailogic.pairs import Measure
from xailogic.questions.options import Form, Option

Gap = Annotated[
    float | None,
    Option(Form.NUMBER, "How far the output or probability may move, or the class in places"),
]

_WRONG_MOVE = {0: "changes", 1: "lowers", -1: "raises"}
"""The move that breaks a claim, by the claim's direction."""


def checked(gap: Any) -> float | None:
    """Return a user's gap as a float, or refuse it."""
    if gap is None:
        return None
    if isinstance(gap, bool) or not 0 <= real(gap) < math.inf:
        raise QueryError(f"gap must be a finite number from 0, not {gap!r:.60}")
    return abs(real(gap))


def _invariant_types(workspace: Workspace) -> tuple[Callable[..., ClassStability], ...]:
    """Return the invariants of the class and of an output, for this workspace's kind of model."""
    if workspace.model.inner.body.has_cells:
        return ClassStability, OutputStability
    return LinearClassStability, LinearOutputStability


def invariant(workspace: Workspace, variation: Variation, gap: float | None) -> ClassStability:
    """Return the invariant that a variation moves nothing by more than a gap."""
    of_class, of_output = _invariant_types(workspace)
    if gap is None and workspace.model.inner.is_regressor:
        gap = 0.0
    if gap is None:
        return of_class(workspace, variation)
    measure = Measure.of(workspace.model)
    if measure is not None and (gap < 1 or not measure.is_probability):
        return of_output(workspace, variation, gap, measure=measure)
    if not gap.is_integer():
        why = "the model has no probability" if measure is None else "no probability moves past 1"
        raise QueryError(
            f"{why}, so gap counts places in its list of classes and must be whole, not {gap}"
        )
    return of_class(workspace, variation, gap)


def forbidden(invariant: ClassStability, whose: str = "the") -> str:
    """Say what must never happen, such as "lowers the probability of class 1 by more than 0.1"."""
    verb, gap = _WRONG_MOVE[invariant.direction], invariant.gap
    limit = f" by more than {amount(gap)}" if gap else ""
    if invariant.measure is None:
        unit = "" if not gap else " place" if gap == 1 else " places"
        return f"{verb} {whose} class{limit}{unit}"
    *earlier, last = invariant.measure.names.values()
    if not earlier:
        return f"{verb} {last}{limit}"
    if invariant.direction:
        return f"{verb} {last} or {_WRONG_MOVE[-invariant.direction]} {earlier[0]}{limit}"
    return f"{verb} the probability of any class{limit}"


def happening(
    invariant: ClassStability, pair: Floats, classes: list[Hashable]
) -> tuple[str, dict[str, Any]]:
    """Say what happens between two witnesses, in words and as fields of a `PairResult`."""
    measure, fields = invariant.measure, dict[str, Any](classes=classes)
    if measure is None:
        return f"turns class {plain(classes[0])} into {plain(classes[1])}", fields
    if measure.model.inner.is_regressor:
        del fields["classes"]
    values = measure.at(pair)
    furthest = int(measure.moves(values[0], values[1], invariant.direction).argmax())
    before, after = values[:, furthest].tolist()
    if len(measure.outputs) > 1:
        fields["probability_of"] = measure.model.classes[furthest]
    fields["probabilities" if measure.is_probability else "outputs"] = [before, after]
    start, end = _shortened(before, after, invariant.gap)
    verb, name = "raises" if after > before else "lowers", measure.names[measure.outputs[furthest]]
    return f"{verb} {name} from {amount(start)} to {amount(end)}", fields


def _shortened(before: float, after: float, gap: float) -> tuple[float, float]:
    """Round two numbers to as few digits as still show that they are more than a gap apart."""
    for digits in range(3, 17):
        start, end = (float(f"{value:.{digits}g}") for value in (before, after))
        if abs(start - end) > gap + 1e-9 * max(abs(start), abs(end)):
            return start, end
    return before, after
