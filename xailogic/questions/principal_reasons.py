"""Principal reasons: the few features that a decline letter names.

With a population, features are ranked by their harm, which `harm.py` measures. Without one, they
are ranked by causal responsibility, which `algorithms.responsibility` computes, and ties go to the
feature that alone can move the score furthest. Each reason comes with the nearest change that shows
its part. What is ranked is a *unit*: one of the Explainer's groups, or a feature that is in none.
"""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Annotated, Any

from xailogic.algorithms.grouping import over_units
from xailogic.algorithms.leverage import leverage
from xailogic.algorithms.neighbourhood import Neighbourhood
from xailogic.algorithms.responsibility import Cause, CauseFinder, causes
from xailogic.answering import about_row, class_sentence, class_text
from xailogic.arrays import Floats
from xailogic.backends.oracle import FeatureSet
from xailogic.backends.workspace import Case, Workspace
from xailogic.display import enumerated
from xailogic.errors import QueryError
from xailogic.features.extents import plain
from xailogic.features.space import members
from xailogic.linear import causes as linear_causes
from xailogic.linear.workspace import LinearCase
from xailogic.questions.counterfactual import Counterfactual
from xailogic.questions.harm import harms, reference
from xailogic.questions.intervals import working_intervals
from xailogic.questions.letters import advisable, changed_features, changes_text, witness
from xailogic.questions.options import Exclude, Features, Form, Limit, Option, Target, check_limit
from xailogic.questions.question import AboutRow, Essence
from xailogic.questions.reason import ruled_out
from xailogic.results import PrincipalReason, PrincipalReasonsResult, Status
from xailogic.solvers.deadline import Deadline, OutOfTime


@dataclass(frozen=True, kw_only=True)
class PrincipalReasons(AboutRow[PrincipalReasonsResult]):
    """Asks for the features that counted most against a row, in order."""

    kind = "principal-reasons"
    relies_on_population = True

    limit: Limit = 4
    exclude: Exclude = ()
    groups: Annotated[
        Mapping[str, Features] | None,
        Option(Form.NAMED_GROUPS, "A reason code's wording, and the features that it covers"),
    ] = None
    target: Target = None

    def check(self, workspace: Workspace, row: Any, deadline: Deadline) -> None:
        super().check(workspace, row, deadline)
        self._codes(workspace)

    def answer(self, case: Case, deadline: Deadline) -> PrincipalReasonsResult:
        check_limit(self.limit)
        wanted, _ = ruled_out(case, self.target)
        target = None if self.target is None else min(wanted)
        rows, own_type = reference(case.workspace, wanted), case.in_own_number_type()
        grouped = own_type.keeping_dummies()
        workspace, codes = grouped.workspace, self._codes(case.workspace)
        excluded = workspace.features_named(self.exclude)
        entries: list[PrincipalReason] = []
        harm, letter, final = None, None, False
        with suppress(OutOfTime), ExitStack() as stack:
            harm = None if rows is None else harms(case, target, rows, deadline)
            if self.limit != 0:
                nearby = Counterfactual(target=self.target, distance="l1")
                around = stack.enter_context(nearby.recourse(grouped, deadline).around)
                letter = _Letter(own_type, around, target, excluded, codes, harm, deadline)
                found = stack.enter_context(closing(letter.entries(every=self.limit is None)))
                for entry in islice(found, self.limit):
                    entries.append(entry)  # Those found so far are kept if time runs out.
            final = True
        answer = about_row(
            PrincipalReasonsResult,
            grouped,
            limit=self.limit,
            exclude=workspace.named(excluded),
            groups=_by_code(workspace, codes),
            target=self.target,
            order=None if rows is None else "harm",
            **workspace.stated_policy,
            **({"special codes": "avoided"} if letter and letter.avoids_special_codes else {}),
        )
        status, summary = self._verdict(case, entries, final)
        read, names = members(case.workspace.read), workspace.names
        result = answer(
            status,
            summary=summary,
            ranking=entries,
            harms={} if harm is None else {names[f]: harm.item(f) for f in read},
            data=None if rows is None else f"harm is measured against {rows.text}",
            groups=tuple(letter.ranked_groups) if letter else (),
        )
        features = tuple(entry.feature for entry in entries)
        return replace(result, indices=tuple(map(names.index, features)), features=features)

    def essence(self, results: Sequence[PrincipalReasonsResult], complete: bool) -> Essence:
        (result,) = results
        names = result.groups or result.features
        return tuple(zip(names, (entry.changes for entry in result.ranking), strict=True))

    def _codes(self, workspace: Workspace) -> dict[int, str]:
        """Check `groups`, and return the reason code's wording for each feature that has one."""
        if not isinstance(self.groups, Mapping | None):
            raise QueryError("groups must map each reason code's wording to its features")
        codes: dict[int, str] = {}
        for wording, features in (self.groups or {}).items():
            for feature in members(workspace.features_named(features)):
                if codes.setdefault(feature, str(wording)) != str(wording):
                    raise QueryError(f"{workspace.names[feature]!r} is in two groups")
        return codes

    def _verdict(
        self, case: Case, entries: list[PrincipalReason], final: bool
    ) -> tuple[Status, str]:
        """Return the status and the summary for a ranking."""
        subject, count = f"Principal reasons for {class_text(case.model, case.label)}", len(entries)
        if not final and count:
            return Status.FEASIBLE, f"{subject}. Time ran out after the first {count}."
        if not final:
            return Status.UNKNOWN, "Time ran out before the first principal reason was proved."
        if count == self.limit:
            return Status.SOLVED, f"{subject}, in order."
        if count and self.limit is not None and (entries[-1].harm or 0) > 0:
            return Status.SOLVED, f"{subject}, in order. There are no others that hurt."
        if count:
            return Status.SOLVED, f"{subject}, in order. There are no others."
        return (
            Status.NO_SOLUTION,
            "No principal reason: no change that is allowed alters the class.",
        )


class _Letter:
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
    def _problem(self) -> Any:
        """The search over units, in which no frozen feature changes."""
        if self._units is None:
            return self._by_features
        return over_units(self._by_features, self._units, self._around.frozen)

    @cached_property
    def _has_closed_form(self) -> bool:
        return isinstance(self._problem, LinearCase)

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

        One that did no harm is named only if no other is, or if `every` reason was asked for.
        """
        named: set[str | int] = set()
        if self._harm is None:
            for cause in self._by_responsibility():
                unit = cause.feature
                if self._code(unit) not in named and (entry := self._entry(*cause)):
                    named.add(self._code(unit))
                    yield entry
            return
        harm = {unit: self._unit_harm(unit) for unit in self._units_with(self._nameable)}
        order, has_hurt = sorted(harm, key=harm.__getitem__, reverse=True), False
        usable = self._usable_units
        with closing(self._finder()) as finder:
            for unit in order:
                if harm[unit] <= 0 and has_hurt and not every:
                    return
                if self._code(unit) in named:
                    continue
                contrast = finder.smallest_with([unit]) if unit in usable else None
                entry = None if contrast is None else self._entry(unit, contrast)
                is_limited = self._features(1 << unit) & self._limited
                if entry is None and harm[unit] > 0 and (unit == order[0] or is_limited):
                    entry = self._without_own_change(unit, finder.smallest_with(usable))
                if entry is not None:
                    named.add(self._code(unit))
                    has_hurt |= harm[unit] > 0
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

    def _ranked_causes(self, order: list[int]) -> Iterator[Cause]:
        search = linear_causes.causes if self._has_closed_form else causes
        with closing(search(self._problem, self._around.wanted, order, self._deadline)) as found:
            yield from found

    def _by_responsibility(self) -> Iterator[Cause]:
        moves = {unit: self._moves[self._worst_first(unit)[0]] for unit in self._usable_units}
        return self._ranked_causes(sorted(moves, key=moves.__getitem__, reverse=True))

    def _finder(self) -> "CauseFinder | _RankedFinder":
        if self._has_closed_form:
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
            intervals = working_intervals(case, instance, changed, label, self._around.domain)
        else:
            shown_for, intervals = plain(first.group or first.feature), first.intervals
            changes = changes_text(case, instance, own)
            sentence = f"With {changes}, as part of the change shown for {shown_for}, {outcome}."
        if self._harm is not None and (harm := self._unit_harm(unit)) <= 0:
            sentence = f"Its value {'helped' if harm else 'did no harm'}. {sentence}"
        entry = self._made(unit, own[0], contrast, instance, sentence, intervals)
        self._shown[contrast] = instance, first or entry
        return entry

    def _without_own_change(self, unit: int, other: FeatureSet | None) -> PrincipalReason | None:
        """Word a reason that hurt and has no contrast, given the smallest contrast of all."""
        case, feature = self._case, self._worst_first(unit)[0]
        instance = None if other is None else self._witness(other)
        value = f"{plain(case.workspace.names[feature])} {plain(case.row.values[feature])}"
        if other is None or instance is None:
            if not self._limited:
                return None
            sentence = f"{value} hurt, and the letter has no allowed change to offer."
            return self._made(unit, feature, 0, list(case.row.values), sentence, {})
        changed = changed_features(case, instance)
        label = case.workspace.confirm(instance, self._around.wanted)
        is_fixed = self._around.frozen >> feature & 1
        excuse = "It cannot change" if is_fixed else "No minimal change that is allowed needs it"
        others = enumerated(case.workspace.named(changed))
        sentence = f"{value} hurt. {excuse}, but a change of {others} can make up for it."
        intervals = working_intervals(case, instance, changed, label, self._around.domain)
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

    def __init__(self, ranking: Iterator[Cause]) -> None:
        self._ranking = ranking
        self._known: dict[int, FeatureSet] = {}

    def smallest_with(self, features: Sequence[int]) -> FeatureSet | None:
        while not (found := [self._known[f] for f in features if f in self._known]):
            if (cause := next(self._ranking, None)) is None:
                return None
            self._known[cause.feature] = cause.contrast
        return min(found, key=int.bit_count)

    def close(self) -> None:
        pass


def _by_code(workspace: Workspace, codes: Mapping[int, str]) -> dict[str, list[str]] | None:
    """List the features of each reason code by name, for the result's record of the question."""
    groups: dict[str, list[str]] = {}
    for feature, wording in codes.items():
        groups.setdefault(wording, []).append(workspace.names[feature])
    return groups or None
