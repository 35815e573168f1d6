"""The answers that say why a row has its class."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

from xailogic.display import Note
from xailogic.errors import QueryError
from xailogic.features.extents import Extent, plain
from xailogic.results.advice import Intervals, OverGroups, intervals_text, restored_intervals
from xailogic.results.claims import Claim, ClaimWriter
from xailogic.results.result import Result, detail
from xailogic.results.saving import ValueReader

_MINIMAL_REASON = (
    "A minimal reason is a set of the row's values that fixes the class, with none spare."
)


@dataclass(frozen=True, repr=False)
class ReasonResult(OverGroups):
    """A sufficient reason: some of a row's features, which fix its class whatever the others are.

    `features` names them, and `conditions()` gives the rule as text. `cost` is their total weight.
    The other fields are those of `Result`.

    Attributes
    ----------
    groups : tuple of str
        If the Explainer has groups, those in the answer. A feature in no group is its own.
    """

    KINDS: ClassVar[tuple[str, ...]] = ("reason", "minimum-reason", "reasons")

    def _fixed_features(self) -> Collection[str]:
        return self.features

    @property
    def meaning(self) -> list[str]:
        """Sentences that explain the rule to a reader who does not know the field's terms."""
        if not self.is_rule:
            return []
        limited = " and is in the scope" if self.scope_line or self.assumptions else ""
        sentences = [
            f"Every instance that meets the conditions below{limited} has {self.outcome},"
            " whatever its other values are."
        ]
        if self.final and self.rule:
            sentences.append(f"No {'group' if self.groups else 'condition'} can be dropped.")
        return sentences

    def _rule_by_index(self) -> dict[int, Extent] | None:
        return dict(zip(self.indices, self.rule, strict=True)) if self.holds else None

    def _claim(self, writer: ClaimWriter) -> Claim:
        return writer.reason(self._rule_by_index(), lightest=self.kind == "minimum-reason")


@dataclass(frozen=True, repr=False)
class InflatedReasonResult(ReasonResult):
    """A reason as a rule whose conditions are as wide as they can be.

    Attributes
    ----------
    coverage : float or None
        The share of the data's rows that meet the rule. It is None without data.
    rows_covered : int or None
        The number of those rows.
    """

    KINDS = ("inflated-reason",)

    coverage: float | None = detail("coverage")
    rows_covered: int | None = detail("rows covered")

    def _fixed_features(self) -> Collection[str]:
        # A wide condition spans many values, and the scope says which of them were proved.
        return ()

    def _claim(self, writer: ClaimWriter) -> Claim:
        return writer.reason(self._rule_by_index(), widest=True)


@dataclass(frozen=True, repr=False)
class ProbableReasonResult(Result):
    """Features of a row under which most completions, but perhaps not all, have its class.

    Attributes
    ----------
    share : float or None
        The share of the completions that have the class. It is an estimate if `confidence` is set.
    least_share : float or None
        For an estimate, the share that holds with that confidence.
    confidence : float or None
        The confidence of an estimate. It is None where the share is exact.
    distribution : str or None
        How the free features are distributed, in words.
    """

    KINDS = ("probable-reason",)

    share: float | None = detail("share")
    least_share: float | None = detail("least share")
    confidence: float | None = detail("confidence")
    distribution: str | None = detail("distribution")

    def _fixed_features(self) -> Collection[str]:
        return self.features


@dataclass(frozen=True)
class PrincipalReason:
    """One feature in a ranking of principal reasons, with the change that proves its part.

    Attributes
    ----------
    feature : str
        The feature's name.
    group : str or None
        The wording of the reason code that covers the feature, if `groups` gave one, or else the
        name of the Explainer's group that has it.
    harm : float or None
        How much the score would gain, on average, if this value were that of a row with the wanted
        class. A group has the sum of its features'. It is None without data.
    changes : int
        The fewest features or groups, this one among them, whose change gives another class and
        needs it.
    contrast : list of str
        The features that change. A feature that hurt may be in no such change that is allowed.
        These are then the fewest that make up for it, or none if nothing can.
    score_change : float
        How far this feature alone can move the score towards another class.
    witness : list
        The row with the features of `contrast` changed.
    sentence : str
        The change and its outcome, in words.
    intervals : dict of str to (float, float)
        For each changed number, the least and the greatest of the values that are proved to give
        the same outcome, while the rest of `witness` stays as it is.
    """

    feature: str
    group: str | None = field(default=None, kw_only=True)
    harm: float | None = field(default=None, kw_only=True)
    changes: int
    contrast: list[str]
    score_change: float
    witness: list[Any]
    sentence: str
    intervals: Intervals = field(default_factory=dict, kw_only=True)

    def _saved(self) -> dict[str, Any]:
        """Write the entry as `details["ranking"]` holds it."""
        named = {name.replace("_", " "): value for name, value in vars(self).items()}
        return {key: value for key, value in named.items() if value not in (None, {})}

    @classmethod
    def _restored(cls, saved: Mapping[str, Any], reader: ValueReader) -> Self:
        """Read back what `_saved` wrote."""
        named = {key.replace(" ", "_"): value for key, value in saved.items()}
        named["witness"] = reader.instance(saved["witness"])
        named["intervals"] = restored_intervals(saved.get("intervals", {}), reader)
        return cls(**named)


@dataclass(frozen=True, repr=False)
class PrincipalReasonsResult(OverGroups):
    """The features that counted most against a row, in order.

    Attributes
    ----------
    ranking : list of PrincipalReason
        The reasons, the most harmful first. Without data, the most responsible is first.
    harms : dict of str to float
        The harm of every feature that the model reads, in the model's raw score. It is positive
        where the feature hurt, and negative where it helped. It is empty without data.
    groups : tuple of str
        If the Explainer has groups, those in the answer. A feature in no group is its own.
    data : str or None
        How the population was used, in words. It is None without one.
    """

    KINDS = ("principal-reasons",)

    ranking: list[PrincipalReason] = detail("ranking", list, always=True)
    harms: dict[str, float] = detail("harms", dict)
    data: str | None = detail("data")

    @property
    def details(self) -> dict[str, Any]:
        """The fields that are particular to this kind of result, by the keys that save them."""
        return super().details | {"ranking": [entry._saved() for entry in self.ranking]}

    @classmethod
    def _restored_details(cls, saved: Mapping[str, Any], reader: ValueReader) -> dict[str, Any]:
        ranking = [PrincipalReason._restored(entry, reader) for entry in saved.get("ranking", ())]
        return super()._restored_details(saved, reader) | {"ranking": ranking}

    def _redacted_fields(self) -> dict[str, Any]:
        ranking = [
            replace(own, witness=self._with_placeholders(own.witness)) for own in self.ranking
        ]
        return super()._redacted_fields() | {"ranking": ranking}

    def _ranking(self) -> list[tuple[str, str]]:
        items, shown = [], []
        for entry in self.ranking:
            sentence = entry.sentence
            room = intervals_text(entry.intervals)
            if room and entry.feature in entry.contrast and entry.contrast not in shown:
                shown.append(entry.contrast)
                sentence += f" That holds for {room}."
            items.append((plain(entry.group or entry.feature), sentence))
        return items

    def _note(self, key: str, value: Any) -> Note | None:
        return None if key in ("ranking", "harms", "groups") else super()._note(key, value)

    @property
    def meaning(self) -> list[str]:
        """Sentences that explain the ranking to a reader who does not know the field's terms."""
        if not self.ranking:
            return []
        order = "A feature ranks higher when fewer changes, its own among them, give another class."
        if self.harms:
            order = (
                "A feature ranks higher when the score would gain more, on average, if its value"
                " were that of a row with the wanted outcome."
            )
        changes = "the change of every group" if self.groups else "every change"
        return [order, f"In each sentence below, {changes} is needed."]

    def _claim(self, writer: ClaimWriter) -> Claim:
        entries = [(entry.feature, entry.contrast, entry.witness) for entry in self.ranking]
        if "order" not in self.question or not entries:
            return writer.ranking(entries, complete=len(entries) != self.question.get("limit"))
        # Harm comes from the data, so only the contrasts are claimed, the smallest first.
        own = sorted((entry for entry in entries if entry[0] in entry[1]), key=lambda e: len(e[1]))
        if not own:
            raise QueryError("no reason of this letter has a contrast of its own to certify")
        return writer.ranking(own, complete=False)


@dataclass(frozen=True, repr=False)
class _AboutMinimalReasons(OverGroups):
    @property
    def meaning(self) -> list[str]:
        """A sentence that says what a minimal reason is."""
        return [_MINIMAL_REASON]


@dataclass(frozen=True, repr=False)
class RelevantResult(_AboutMinimalReasons):
    """The features that are in some minimal reason of a row.

    Attributes
    ----------
    relevant : list of str
        The features that are proved to be.
    undecided : list of str
        The features for which time ran out.
    """

    KINDS = ("relevant",)

    relevant: list[str] = detail("relevant", list, always=True)
    undecided: list[str] = detail("undecided", list)


@dataclass(frozen=True, repr=False)
class NecessaryResult(_AboutMinimalReasons):
    """The features that are in every minimal reason of a row.

    Attributes
    ----------
    necessary : list of str
        The features that are proved to be.
    undecided : list of str
        The features for which time ran out.
    """

    KINDS = ("necessary",)

    necessary: list[str] = detail("necessary", list, always=True)
    undecided: list[str] = detail("undecided", list)


@dataclass(frozen=True, repr=False)
class AttributionResult(_AboutMinimalReasons):
    """Each feature's share of a row's minimal reasons.

    Attributes
    ----------
    shares : dict of str to float
        For each feature in some reason, the share of the reasons that have it, the largest first.
    reasons : int
        How many reasons the shares are taken over.
    complete : bool
        Whether those are all the minimal reasons.
    """

    KINDS = ("attribution",)

    shares: dict[str, float] = detail("shares", dict, always=True)
    reasons: int = detail("reasons", 0, always=True)
    complete: bool = detail("complete", False, always=True)
