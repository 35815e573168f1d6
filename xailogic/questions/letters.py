"""Choosing and wording the reasons of one decline letter.

What is ranked is a *unit*: one of the Explainer's groups, or a feature that is in none. A unit is a
*cause* if it is in some minimal *contrast*, which is a set of units whose change can give a wanted
class. Each reason is shown with a smallest such contrast, and a *witness* that changes just that.
"""

from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from typing import Any

from xailogic.algorithms.grouping import over_units
from xailogic.algorithms.leverage import leverage
from xailogic.algorithms.neighbourhood import Neighbourhood
from xailogic.algorithms.problem import ExplanationProblem
from xailogic.algorithms.responsibility import Cause, CauseFinder, causes
from xailogic.answering import class_sentence
from xailogic.arrays import Floats
from xailogic.backends.oracle import FeatureSet
from xailogic.backends.workspace import Case
from xailogic.display import enumerated
from xailogic.features.extents import plain
from xailogic.features.space import members
from xailogic.linear import causes as linear_causes
from xailogic.linear.grouped import bounds_for, unit_gains
from xailogic.linear.oracle import Gains
from xailogic.linear.workspace import LinearCase
from xailogic.questions.intervals import working_intervals
from xailogic.questions.letter_changes import advisable, changed_features, changes_text, witness
from xailogic.results import PrincipalReason
from xailogic.solvers.deadline import Deadline


class Letter:
    """Chooses the reasons of one letter, and words them.

    `ungrouped` is the row without the groups of dummy columns, in which a dummy can move alone.
    `around` has the changes that may be shown.
    """

    def __init__(
        self,
        ungrouped: Case,
        around: Neighbourhood,
        target: int | None,
        excluded: FeatureSet,
        codes: Mapping[int, str],
        harm: Floats | None,
        deadline: Deadline,
    ) -> None:
        self._ungrouped, self._around, self._case = ungrouped, around, around.origin
        self._target, self._codes, self._harm, self._deadline = target, codes, harm, deadline
        self._nameable = self._case.bearing & ~excluded
        self._usable = self._nameable & ~around.frozen
        self._by_features = advisable(around)
        units = self._case.workspace.units
        self._units = units and units.without(excluded)
        self.avoids_special_codes = self._by_features is not self._case and around.limits is None
        self.ranked_groups: list[str] = []
        """With groups, the name of the unit of each entry so far."""
        self._shown: dict[FeatureSet, tuple[list[Any] | None, PrincipalReason | None]] = {}
        """The witness of each contrast that was tried, and the first entry that showed it."""

    def _features(self, units: FeatureSet) -> FeatureSet:
        return units if self._units is None else self._units.features_of(units)

    def _units_with(self, features: FeatureSet) -> list[int]:
        return list(members(features if self._units is None else self._units.touching(features)))

    @cached_property
    def _problem(self) -> ExplanationProblem:
        """The search over units, in which no frozen feature changes."""
        if self._units is None:
            return self._by_features
        parts = self._by_features, self._units, self._around.frozen
        return over_units(*parts, bounds_for(*parts))

    @cached_property
    def _gains(self) -> Gains | None:
        """For a linear model, the gain of each unit, if those alone decide what a change can do."""
        case = self._by_features
        if not isinstance(case, LinearCase):
            return None
        row = case.closed_forms.closed_form(self._around.wanted)
        if row is None or self._units is None:
            return row
        return unit_gains(row, self._units, self._around.frozen)

    def _leverage(self, features: FeatureSet) -> dict[int, float]:
        """Return how far each of some features alone can move the score."""
        if isinstance(self._ungrouped, LinearCase):
            return linear_causes.leverage(self._ungrouped, self._target)
        return leverage(self._ungrouped, members(features), self._target, self._deadline)

    @cached_property
    def _moves(self) -> dict[int, float]:
        return self._leverage(self._nameable)

    def _unit_harm(self, unit: int) -> float:
        """Add up the harms of a unit's features."""
        assert self._harm is not None
        return sum(map(self._harm.item, members(self._features(1 << unit))))

    def _worst_first(self, unit: int) -> list[int]:
        """List a unit's features by their harm, or without data by how far they move the score."""
        weight = self._moves.__getitem__ if self._harm is None else self._harm.item
        return sorted(members(self._features(1 << unit) & self._nameable), key=weight, reverse=True)

    def entries(self, every: bool) -> Generator[PrincipalReason, None, None]:
        """Yield the reasons in order. A reason code is named once.

        One that helped is named only if no other is, or if `every` reason was asked for.
        """
        return self._most_responsible() if self._harm is None else self._most_harmful(every)

    def _most_responsible(self) -> Generator[PrincipalReason, None, None]:
        """Rank the causes. Ties go to the unit whose best feature moves the score furthest."""
        moves = {unit: self._moves[self._worst_first(unit)[0]] for unit in self._usable_units}
        order = sorted(moves, key=moves.__getitem__, reverse=True)
        named: set[str | int] = set()
        with closing(self._ranked_causes(order)) as found:
            for unit, contrast in found:
                if self._code(unit) not in named and (entry := self._entry(unit, contrast)):
                    named.add(self._code(unit))
                    yield entry

    def _most_harmful(self, every: bool) -> Generator[PrincipalReason, None, None]:
        """Rank by harm. Only the worst, and those with an action, may lack a contrast."""
        named: set[str | int] = set()
        harm = {unit: self._unit_harm(unit) for unit in self._units_with(self._nameable)}
        order, has_other = sorted(harm, key=harm.__getitem__, reverse=True), False
        usable = self._usable_units
        with closing(self._finder()) as finder:
            for unit in order:
                if harm[unit] < 0 and has_other and not every:
                    return
                if self._code(unit) in named:
                    continue
                contrast = finder.smallest_with([unit]) if unit in usable else None
                entry = None if contrast is None else self._entry(unit, contrast)
                is_limited = self._features(1 << unit) & self._limited
                if entry is None and harm[unit] > 0 and (unit == order[0] or is_limited):
                    other = finder.smallest_with(usable)
                    entry = self._without_own_change(unit, other, is_cause=contrast is not None)
                if entry is not None:
                    named.add(self._code(unit))
                    has_other |= harm[unit] >= 0
                    yield entry

    @cached_property
    def _usable_units(self) -> list[int]:
        return self._units_with(self._usable)

    @cached_property
    def _limited(self) -> FeatureSet:
        """The features that have an action."""
        actions = self._case.workspace.actions
        return 0 if actions is None else actions.fixed | actions.up | actions.down

    def _code(self, unit: int) -> str | int:
        """Return the wording of a unit's reason code, or else the unit."""
        return self._codes.get(self._worst_first(unit)[0], unit)

    def _ranked_causes(self, order: list[int]) -> Generator[Cause, None, None]:
        """Yield the units of `order` that are causes, the most responsible first."""
        if self._gains is not None:
            return linear_causes.causes(self._gains, order, self._deadline)
        return causes(self._problem, self._around.wanted, order, self._deadline)

    def _finder(self) -> "CauseFinder | _RankedFinder":
        if self._gains is not None:
            return _RankedFinder(self._ranked_causes(self._usable_units))
        return CauseFinder(self._problem, self._around.wanted, self._usable_units, self._deadline)

    def _witness(self, contrast: FeatureSet) -> list[Any] | None:
        if contrast not in self._shown:
            features = self._features(contrast) & self._usable
            found = witness(self._around, self._by_features, features, self._deadline)
            self._shown[contrast] = found, None
        return self._shown[contrast][0]

    def _entry(self, unit: int, contrast: FeatureSet) -> PrincipalReason | None:
        """Word a reason whose own change is needed in a contrast, if that can be advised."""
        if (instance := self._witness(contrast)) is None:
            return None
        case, first = self._case, self._shown[contrast][1]
        changed = changed_features(case, instance)
        own = [feature for feature in self._worst_first(unit) if changed >> feature & 1]
        label = case.workspace.confirm(instance, self._around.wanted)
        needs_type = case.workspace.needed_number_type(instance, self._around.wanted)
        outcome = class_sentence(case.model, label) + (f" (in {needs_type})" if needs_type else "")
        if first is None:
            others = [feature for feature in members(changed) if feature not in own]
            sentence = f"With {changes_text(case, instance, own + others)}, {outcome}."
            intervals = working_intervals(self._around, instance, changed, label)
        else:
            shown_for, intervals = plain(first.group or first.feature), first.intervals
            changes = changes_text(case, instance, own)
            sentence = f"With {changes}, as part of the change shown for {shown_for}, {outcome}."
        if self._harm is not None and (harm := self._unit_harm(unit)) <= 0:
            effect = "helped towards another outcome" if harm else "did no harm"
            sentence = f"Its value {effect}. {sentence}"
        entry = self._made(unit, own[0], contrast, instance, sentence, intervals)
        self._shown[contrast] = instance, first or entry
        return entry

    def _without_own_change(
        self, unit: int, other: FeatureSet | None, is_cause: bool
    ) -> PrincipalReason | None:
        """Word a reason that hurt and has no contrast, given the smallest contrast of all."""
        case, feature = self._case, self._worst_first(unit)[0]
        instance = None if other is None else self._witness(other)
        value = f"{plain(case.workspace.names[feature])} {plain(case.row.values[feature])}"
        verdict = f"{value} counted towards this outcome"
        if other is None or instance is None:
            if not self._limited:
                return None
            sentence = f"{verdict}, and the letter has no allowed change to offer."
            return self._made(unit, feature, 0, list(case.row.values), sentence, {})
        changed = changed_features(case, instance)
        label = case.workspace.confirm(instance, self._around.wanted)
        excuse = "No minimal change that is allowed needs it"
        if self._around.frozen >> feature & 1:
            excuse = "It cannot change"
        elif is_cause:
            excuse = "The change that was found for it cannot be advised"
        others = enumerated(case.workspace.named(changed))
        sentence = f"{verdict}. {excuse}, but a change of {others} can outweigh it."
        intervals = working_intervals(self._around, instance, changed, label)
        return self._made(unit, feature, other, instance, sentence, intervals)

    def _made(
        self,
        unit: int,
        feature: int,
        contrast: FeatureSet,
        instance: list[Any],
        sentence: str,
        intervals: dict[str, tuple[float, float]],
    ) -> PrincipalReason:
        """Put an entry together. `feature` speaks for the unit, and `contrast` is of units."""
        workspace, code, changed = self._case.workspace, self._code(unit), contrast
        group = code if isinstance(code, str) else None
        if self._units is not None:
            name = self._units.names[unit]
            self.ranked_groups.append(name)
            group = group or (name if name in self._units.groups else None)
            changed = changed_features(self._case, instance)
        return PrincipalReason(
            feature=workspace.names[feature],
            group=group,
            harm=None if self._harm is None else self._unit_harm(unit),
            changes=contrast.bit_count(),
            contrast=workspace.named(changed),
            score_change=self._moves[feature],
            witness=list(instance),
            sentence=sentence,
            intervals=intervals,
        )


class _RankedFinder:
    """Does what `CauseFinder` does, by reading on in a ranking of all the causes."""

    def __init__(self, ranking: Generator[Cause, None, None]) -> None:
        self._ranking = ranking
        self._known: dict[int, FeatureSet] = {}

    def smallest_with(self, features: Sequence[int]) -> FeatureSet | None:
        while not (found := [self._known[f] for f in features if f in self._known]):
            if (cause := next(self._ranking, None)) is None:
                return None
            self._known[cause.feature] = cause.contrast
        return min(found, key=int.bit_count)

    def close(self) -> None:
        self._ranking.close()
