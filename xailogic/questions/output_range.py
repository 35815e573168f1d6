"""The range of an output: the least and the greatest that any instance of some kind can have.

The output is a regressor's value, or the probability of one of a classifier's classes. Where the
data shows groups of dummy columns, the instances keep to them.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, ROUND_FLOOR
from typing import Annotated, Any

import numpy as np

from xailogic.algorithms.extremes import End, Extremes
from xailogic.answering import about_model, recorded, scope_of
from xailogic.backends.workspace import Workspace
from xailogic.encode.weights import real
from xailogic.errors import Disagreement, QueryError
from xailogic.features.constraints import Statement
from xailogic.features.extents import plain
from xailogic.features.float32_safe import copies
from xailogic.features.floats import rounded
from xailogic.linear.extremes import LinearExtremes
from xailogic.linear.workspace import LinearWorkspace
from xailogic.models.output_names import amount
from xailogic.models.regression import Output
from xailogic.questions.options import UNREAD, Form, Option, statement
from xailogic.questions.question import AboutModel, Essence
from xailogic.results import OutputRangeResult, Status
from xailogic.solvers.deadline import Deadline, OutOfTime

_SHOWN_DIGITS = 6


@dataclass(frozen=True, kw_only=True)
class OutputRange(AboutModel[OutputRangeResult]):
    """The question of `Explainer.output_range`."""

    kind = "output-range"
    needs_classes = False

    when: Annotated[str | None, Option(Form.FORMULA, "The instances x to range over")] = None
    label: Hashable = None
    """The class whose probability is meant. A command line has its --label already."""
    at_least: Annotated[float | None, Option(Form.NUMBER, "No output may be below this")] = None
    at_most: Annotated[float | None, Option(Form.NUMBER, "No output may be above this")] = None

    def __post_init__(self) -> None:
        for name, limit in (("at_least", self.at_least), ("at_most", self.at_most)):
            if limit is not None and (isinstance(limit, bool) or not math.isfinite(real(limit))):
                raise QueryError(f"{name} must be a finite number, not {limit!r:.60}")
        floor, ceiling = self._limits
        if floor > ceiling:
            raise QueryError(f"no output is at least {self.at_least} and at most {self.at_most}")

    @property
    def _limits(self) -> tuple[float, float]:
        floor = -math.inf if self.at_least is None else real(self.at_least)
        return floor, math.inf if self.at_most is None else real(self.at_most)

    def check(self, workspace: Workspace, row: Any, deadline: Deadline) -> None:
        Output.of(workspace.model, self.label)
        statement("when", self.when, workspace.model, deadline)

    def essence(self, results: Sequence[OutputRangeResult], complete: bool) -> Essence:
        (result,) = results
        return result.holds, result.low, result.high

    def answer(self, workspace: Workspace, deadline: Deadline) -> OutputRangeResult:
        output = Output.of(workspace.model, self.label)
        label = None if output.model.inner.is_regressor else output.model.classes[output.index]
        arguments: dict[str, Any] = {"when": self.when, "label": label}
        arguments |= {"at_least": self.at_least, "at_most": self.at_most}
        answer = about_model(OutputRangeResult, workspace, **arguments)
        try:
            when = statement("when", self.when, workspace.model, deadline)
            workspace = _keeping_dummies(workspace, when, deadline)
        except OutOfTime:
            return answer(Status.UNKNOWN, summary=UNREAD)
        space = workspace.space_for(when)
        answer = replace(answer, question=recorded(workspace, **arguments))
        answer = answer.within(scope_of(workspace, space))
        search: Extremes | LinearExtremes
        if isinstance(workspace, LinearWorkspace):
            search = LinearExtremes(workspace, output, space, when.constraints, self._limits)
            answer = answer.within(scope_of(workspace, space).beyond_rounding(workspace.names))
        else:
            search = Extremes(workspace, output, space, when.constraints)
        low, high = search.ends(deadline)
        condition = plain(" and ".join(stated.text for stated in when.parts))
        if search.is_empty:
            summary = f"There is no range: no instance meets the condition, {condition}."
            return answer(Status.NO_SOLUTION, holds=None, summary=summary, solver=search.solver)
        found = [end for end in (low, high) if end.witness is not None]
        witnesses = [workspace.with_named_categories(end.witness or [], when) for end in found]
        remark = _replayed(output, witnesses, [end.reached for end in found])
        if isinstance(search, LinearExtremes):
            # The scope says that a linear model's ends are exact only apart from rounding.
            remark = ""
        is_exact = low.reached == low.bound and high.reached == high.bound
        holds, verdict = self._verdict(output, low, high, is_exact)
        status = Status.FEASIBLE if witnesses else Status.UNKNOWN
        subject = f"When {condition}, the {output.name}" if when.parts else f"The {output.name}"
        return answer(
            status if holds is None else Status.SOLVED,
            holds=holds,
            summary=f"{verdict}{subject} {_range_text(low, high, is_exact)}{remark}",
            witnesses=witnesses,
            low=low.reached,
            high=high.reached,
            low_bound=low.bound,
            high_bound=high.bound,
            solver=search.solver,
        )

    def _verdict(
        self, output: Output, low: End, high: End, is_exact: bool
    ) -> tuple[bool | None, str]:
        """Decide whether the limits hold, and say so. Without any, an exact range holds."""
        if self.at_least is None and self.at_most is None:
            return is_exact or None, ""
        floor, ceiling = self._limits
        reached = [end.reached for end in (low, high) if end.reached is not None]
        if min(reached, default=floor) < floor:
            return False, f"The limit is broken: the {output.name} can be below {amount(floor)}. "
        if max(reached, default=ceiling) > ceiling:
            return False, f"The limit is broken: the {output.name} can be above {amount(ceiling)}. "
        limits = {"at least": floor, "at most": ceiling}.items()
        words = " and ".join(f"{side} {amount(own)}" for side, own in limits if math.isfinite(own))
        if reached and floor <= low.bound and high.bound <= ceiling:
            return True, f"The limit holds: the {output.name} is {words}. "
        return None, f"It is not decided whether the {output.name} is {words}. "


def _keeping_dummies(workspace: Workspace, when: Statement, deadline: Deadline) -> Workspace:
    """Keep to the data's groups of dummy columns, except any that the condition asks to break."""
    groups = workspace.population.dummy_groups if workspace.population else ()

    def can_be_met(narrower: Workspace) -> bool:
        return narrower.satisfiable(narrower.space_for(when), when.constraints, deadline)

    if not groups or can_be_met(workspace.keeping(groups)):
        return workspace.keeping(groups)
    kept = workspace
    for group in groups:
        if can_be_met(narrower := workspace.keeping([*kept.dummies, group])):
            kept = narrower
    return kept


def _replayed(output: Output, witnesses: list[list[Any]], reached: list[float | None]) -> str:
    """Check the witnesses as the user will see them, and return any remark that they need."""
    model, remark = output.model, ""
    for witness, expected in zip(witnesses, reached, strict=True):
        point = model.inner.columns.row(witness).point
        own, *others = output.at(np.vstack([point, copies(model.features, point)])).tolist()
        if own != expected:
            raise Disagreement("the search found an output that the model contradicts")
        if any(other != own for other in others):
            remark = " Use the values exactly, as float64: float32 may give another output."
    return remark


def _range_text(low: End, high: End, is_exact: bool) -> str:
    """Say what is proved of the range. Each number is rounded so that the sentence stays true."""
    down, up = _shown(low.bound, ROUND_FLOOR), _shown(high.bound, ROUND_CEILING)
    if is_exact:
        return f"is from {down} to {up}. This is proved, and both ends are reached."
    text = f"is proved to be from {down} to {up}. Time ran out before"
    if low.reached is None or high.reached is None:
        return f"{text} its ends were found."
    least, greatest = _shown(low.reached, ROUND_CEILING), _shown(high.reached, ROUND_FLOOR)
    return f"{text} that was narrowed to its ends; it reaches {least} and {greatest}."


def _shown(number: float, rounding: str) -> str:
    return amount(rounded(number, _SHOWN_DIGITS, rounding) if math.isfinite(number) else number)
