"""The answers that say what would change a row's class, or that nothing nearby does."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from xailogic.display import Note
from xailogic.errors import QueryError
from xailogic.results.advice import Intervals, OverGroups, intervals_text, restored_intervals
from xailogic.results.claims import Claim, ClaimWriter
from xailogic.results.result import Result, detail
from xailogic.results.saving import ValueReader


@dataclass(frozen=True, repr=False)
class ContrastResult(OverGroups):
    """A minimal set of features whose change can give a row another class.

    `features` names them, `instance` shows one such change, and `cost` is their total weight. The
    other fields are those of `Result`.

    Attributes
    ----------
    groups : tuple of str
        If the Explainer has groups, those in the answer. A feature in no group is its own.
    """

    KINDS = ("contrast", "contrasts")

    def _claim(self, writer: ClaimWriter) -> Claim:
        raise QueryError("contrasts have a certificate only as an enumeration that is complete")


@dataclass(frozen=True, repr=False)
class _AroundRow(Result):
    """An answer about the instances near a row, in which frozen features keep their values."""

    needs_type: str | None = detail("needs type")

    def _note(self, key: str, value: Any) -> Note | None:
        # The summary already says which number type is needed.
        return None if key == "needs type" else super()._note(key, value)

    def _fixed_features(self) -> Collection[str]:
        return frozenset(self.question.get("frozen", ()))


@dataclass(frozen=True, repr=False)
class CounterfactualResult(_AroundRow, OverGroups):
    """The nearest instance that has another class. It is in `instance`.

    `cost` is its distance, and no allowed instance is nearer than `bound`. In a final answer the
    two are equal, unless a number was moved a float32 step past its threshold.

    Attributes
    ----------
    intervals : dict of str to (float, float)
        For each changed number, the least and the greatest of the values that are proved to give
        the same outcome, while the rest of `instance` stays as it is.
    groups : tuple of str
        If the Explainer has groups, those in the answer. A feature in no group is its own.
    blocked_by : list of str
        Where no counterfactual exists, the constraints that rule every one out.
    needs_type : {"float64", "float32"} or None
        The number type in which `instance` must reach the source, if it matters.
    """

    KINDS = ("counterfactual", "counterfactuals")

    intervals: Intervals = detail("intervals", dict)
    blocked_by: list[str] = detail("blocked by", list)

    def _note(self, key: str, value: Any) -> Note | None:
        if key == "intervals":
            text, margin = intervals_text(value), self.question.get("margin")
            return (
                ("works for", text + (", without the margin" if margin else "")) if text else None
            )
        return super()._note(key, value)

    @classmethod
    def _restored_details(cls, saved: Mapping[str, Any], reader: ValueReader) -> dict[str, Any]:
        intervals = restored_intervals(saved.get("intervals", {}), reader)
        return super()._restored_details(saved, reader) | {"intervals": intervals}

    @property
    def distance(self) -> float | None:
        """How far the counterfactual is from the row; None if there is none."""
        return self.cost

    @property
    def changes(self) -> dict[str, Any]:
        """The new value of each feature that changes."""
        if self.instance is None:
            return {}
        return {self.names[index]: self.instance[index] for index in self.indices}

    @property
    def meaning(self) -> list[str]:
        """Sentences that explain the change to a reader who does not know the field's terms."""
        if self.final and self.instance is not None and "diverse" not in self.question:
            return [*super().meaning, "No smaller change that is allowed does so."]
        return super().meaning

    def _claim(self, writer: ClaimWriter) -> Claim:
        changes = None if self.instance is None else self.changes
        return writer.nearest(changes, self.cost, self.bound)


@dataclass(frozen=True, repr=False)
class RobustnessResult(_AroundRow):
    """Whether every instance within a radius has the row's class.

    If not, `instance` is one that has another, and `cost` is its distance.

    Attributes
    ----------
    needs_type : {"float64", "float32"} or None
        The number type in which `instance` must reach the source, if it matters.
    """

    KINDS = ("robustness",)

    def _claim(self, writer: ClaimWriter) -> Claim:
        return writer.robustness(None if self.holds else self.instance)


@dataclass(frozen=True, repr=False)
class SafeRadiusResult(_AroundRow):
    """The distance from a row to the nearest instance of another class.

    Attributes
    ----------
    boundary : dict of str to object
        The new values that reach another class at exactly `radius`.
    needs_type : {"float64", "float32"} or None
        The number type in which `instance` must reach the source, if it matters.
    """

    KINDS = ("safe-radius",)

    boundary: dict[str, Any] = detail("boundary", dict)

    @property
    def radius(self) -> float:
        """The row is proved robust at every radius below this.

        If the result is `final`, it is robust at no larger one. The radius is infinite if no
        change gives another class.
        """
        return self.bound or 0.0

    def _note(self, key: str, value: Any) -> Note | None:
        # The table shows the same change, with all its digits.
        return None if key == "boundary" else super()._note(key, value)

    @classmethod
    def _restored_details(cls, saved: Mapping[str, Any], reader: ValueReader) -> dict[str, Any]:
        boundary = {name: reader.value(name, v) for name, v in saved.get("boundary", {}).items()}
        return super()._restored_details(saved, reader) | {"boundary": boundary}

    @property
    def meaning(self) -> list[str]:
        """Sentences that explain the radius to a reader who does not know the field's terms."""
        if self.final and self.instance is not None:
            return [*super().meaning, "No change within the safe radius does so."]
        return super().meaning

    def _claim(self, writer: ClaimWriter) -> Claim:
        return writer.nearest(self.boundary or None, self.radius, self.radius)
