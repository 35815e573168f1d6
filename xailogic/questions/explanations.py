"""Enumerating a row's explanations: its minimal reasons (AXps) and minimal contrasts (CXps).

A reason is a set of features that fixes the class. A contrast is a set whose change can alter it.
"""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from xailogic.algorithms.deletion import minimal_contrast
from xailogic.algorithms.enumeration import minimal_contrasts, minimal_reasons
from xailogic.algorithms.neighbourhood import float32_safe_change
from xailogic.answering import Answering, about_row, class_text
from xailogic.arrays import Floats, Ints
from xailogic.backends.oracle import Classes, FeatureSet, Found, Region
from xailogic.backends.workspace import Case
from xailogic.linear.neighbourhood import LinearNeighbourhood
from xailogic.linear.workspace import LinearCase
from xailogic.questions.options import Against, Exclude, Smallest, Target, Weights
from xailogic.questions.properties import caveat
from xailogic.questions.question import Essence, Listing, R
from xailogic.questions.reason import reason_result, ruled_out, weight_of
from xailogic.questions.units import ByUnits
from xailogic.results import ContrastResult, ReasonResult, Result, ResultStream, Status
from xailogic.solvers.deadline import Deadline


@dataclass(frozen=True, kw_only=True)
class _Explanations(Listing[R]):
    """The options that the two enumerations share."""

    smallest: Smallest = False
    weights: Weights = None
    exclude: Exclude = ()

    def essence(self, results: Sequence[Result], complete: bool) -> Essence:
        if complete:
            return tuple(sorted(result.indices for result in results))
        return tuple(result.cost for result in results) if self.smallest else (len(results),)

    def _preferences(
        self, result_class: type[R], case: Case, **more: Any
    ) -> tuple[ByUnits, Floats, FeatureSet, Answering[R]]:
        """Read the options: the units, their costs, the excluded ones, and what makes results."""
        workspace = case.workspace
        weights, excluded = (
            workspace.weights_named(self.weights),
            workspace.features_named(self.exclude),
        )
        by, more = ByUnits.of(case, excluded), more | workspace.stated_groups
        costs = by.costs(weights)
        answer = about_row(
            result_class, case, weights=weights, exclude=workspace.named(excluded), **more
        )
        return by, costs, by.touching(excluded), answer


@dataclass(frozen=True, kw_only=True)
class Reasons(_Explanations[ReasonResult]):
    """Asks for every minimal reason."""

    kind = "reasons"
    gives_reasons = True

    against: Against = None

    def answers(self, case: Case, deadline: Deadline) -> ResultStream[ReasonResult]:
        case = case.as_printed()
        wanted, outcome = ruled_out(case, self.against)
        by, costs, excluded, answer = self._preferences(ReasonResult, case, against=self.against)
        found = minimal_reasons(by.problem(), wanted, deadline, self.smallest, excluded, costs)

        def results() -> ResultStream[ReasonResult]:
            with closing(found):
                for kept in found:
                    cost = weight_of(kept, costs)
                    yield reason_result(answer, by, kept, True, outcome=outcome, cost=cost)
            return True

        return results()


@dataclass(frozen=True, kw_only=True)
class Contrasts(_Explanations[ContrastResult]):
    """Asks for every minimal set of features whose change can give another class."""

    kind = "contrasts"

    target: Target = None

    def answers(self, case: Case, deadline: Deadline) -> ResultStream[ContrastResult]:
        case = case.as_printed().keeping_dummies()
        wanted, _ = ruled_out(case, self.target)
        by, costs, excluded, answer = self._preferences(ContrastResult, case, target=self.target)
        found = minimal_contrasts(by.problem(), wanted, deadline, self.smallest, excluded, costs)

        def results() -> ResultStream[ContrastResult]:
            with closing(found):
                for cells, changed in found:
                    features = by.features(changed)
                    point = _fewest_within(case, features, wanted, deadline) if by.units else cells
                    instance, is_safe = _witness(case, point, features, wanted, deadline)
                    outcome = class_text(case.model, case.workspace.confirm(instance, wanted))
                    yield answer(
                        Status.SOLVED,
                        features,
                        summary=f"Minimal contrast: changing {by.share_text(changed)}"
                        f" can give {outcome}.{caveat(is_safe)}",
                        groups=by.groups(changed),
                        instance=instance,
                        outcome=outcome,
                        cost=weight_of(changed, costs),
                    )
            return True

        return results()


def _fewest_within(case: Case, free: FeatureSet, wanted: Classes, deadline: Deadline) -> Ints:
    """Return a wanted point that changes no more of the `free` features than it needs to."""
    found = case.oracle.find(Region(case.anchor, case.everything ^ free), wanted, deadline)
    assert isinstance(found, Found)
    return minimal_contrast(case.oracle, case.anchor, wanted, found, deadline).point


def _witness(
    case: Case, cells: Ints, contrast: FeatureSet, wanted: Classes, deadline: Deadline
) -> tuple[list[Any], bool]:
    """Return an instance that changes just a contrast, and whether it is float32-safe."""
    instance = case.workspace.instance(case.space, cells, case.row)
    if not isinstance(case, LinearCase):
        return float32_safe_change(case, instance, contrast, wanted, deadline)
    # The oracle's own point is a far corner of the ranges.
    around = LinearNeighbourhood(
        case, wanted, frozen=case.everything ^ contrast, any_may_go_missing=True
    )
    if (near := around.inside(math.inf, deadline).cells) is not None:
        instance = around.answer(near, deadline).instance
    return instance, case.workspace.is_float32_safe(instance, wanted)
