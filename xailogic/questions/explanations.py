"""Enumerating a row's explanations: its minimal reasons (AXps) and minimal contrasts (CXps).

A reason is a set of features that fixes the class. A contrast is a set whose change can alter it.
"""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from xailogic.algorithms.deletion import minimal_contrast
from xailogic.algorithms.enumeration import minimal_contrasts, minimal_reasons
from xailogic.algorithms.neighbourhood import float32_safe_change
from xailogic.answering import Answering, about_row, class_text
from xailogic.arrays import Floats, Ints
from xailogic.backends.oracle import Classes, FeatureSet, Found, Region
from xailogic.backends.workspace import Case
from xailogic.encode.domain import Domain
from xailogic.encode.knowledge import holds
from xailogic.features.space import members
from xailogic.linear.neighbourhood import LinearNeighbourhood, neighbourhood
from xailogic.linear.workspace import LinearCase
from xailogic.questions.options import Against, Exclude, Smallest, Target, Weights
from xailogic.questions.properties import caveat
from xailogic.questions.question import Essence, Listing, R
from xailogic.questions.reason import reason_result, ruled_out, weight_of
from xailogic.questions.units import ByUnits
from xailogic.results import ContrastResult, ReasonResult, Result, ResultStream, Status
from xailogic.solvers.deadline import Deadline

_NO_ADVICE = " The instance shown is no advice, since it has a special code or a value beside one."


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
        """Read the options, and return them with the function that makes each result.

        The first three values are the search over *units*, which are features or groups of them,
        the cost of each unit, and the units that are excluded.
        """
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
                    instance, remarks = _witness(case, point, features, wanted, deadline)
                    outcome = class_text(case.model, case.workspace.confirm(instance, wanted))
                    yield answer(
                        Status.SOLVED,
                        features,
                        summary=f"Minimal contrast: changing {by.share_text(changed)}"
                        f" can give {outcome}.{remarks}",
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
) -> tuple[list[Any], str]:
    """Return an instance that changes just a contrast, and any sentences that qualify it.

    A contrast describes the model, so it is listed even if only a special code makes it work. But
    its instance has ordinary values wherever the data's range has some that will do.
    """
    instance, is_safe = _any_witness(case, cells, contrast, wanted, deadline)
    domain, remark = case.workspace.domain, ""
    if domain and _special_changes(case, domain, instance, contrast):
        with neighbourhood(case, wanted, domain=domain) as around:
            ordinary = around.changing(contrast, deadline)
            if ordinary is None:
                instance = _on_codes(case, domain, instance, contrast, wanted)
                remark = _NO_ADVICE
            else:
                instance = around.answer(ordinary, deadline).instance
        is_safe = case.workspace.is_float32_safe(instance, wanted)
    return instance, remark + caveat(is_safe)


def _any_witness(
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


def _special_changes(
    case: Case, domain: Domain, instance: list[Any], contrast: FeatureSet
) -> dict[int, float]:
    """Return an instance's new values, encoded, that are special codes or lie beside one."""
    coded = [feature for feature in members(contrast) if feature in domain.special]
    if not coded:
        return {}
    point = case.model.inner.columns.row(instance).point
    moved = {f: point.item(f) for f in coded if point[f] != case.row.point[f]}
    return {f: value for f, value in moved.items() if domain.is_special(f, value)}


def _on_codes(
    case: Case, domain: Domain, instance: list[Any], contrast: FeatureSet, wanted: Classes
) -> list[Any]:
    """Move each value that is beside a special code onto that code, if the class stays wanted."""
    model, moved = case.model, list(instance)
    for feature, value in _special_changes(case, domain, instance, contrast).items():
        codes = np.array(domain.special[feature])
        moved[feature] = model.features[feature].decode(codes[abs(codes - value).argmin()].item())
    point = model.inner.columns.row(moved).point
    is_admitted = all(holds(part, point) for part in case.workspace.constraints)
    return moved if is_admitted and model.inner.decide(point[None])[0] in wanted else instance
