"""The answer that gives the least and the greatest output of a model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from xailogic.display import Note
from xailogic.features.extents import plain
from xailogic.results.claims import Claim, ClaimWriter
from xailogic.results.result import Result, detail
from xailogic.results.saving import ValueReader

_NUMBERS = ("low", "high", "low bound", "high bound")


@dataclass(frozen=True, repr=False)
class OutputRangeResult(Result):
    """The least and the greatest output over some instances. `witnesses` reach them, in that order.

    With `at_least` or `at_most`, `holds` says whether every output keeps to those limits.

    Attributes
    ----------
    low, high : float or None
        The least and the greatest output that an instance was found to have. They are None if
        there is no such instance, or time ran out first.
    low_bound, high_bound : float or None
        What is proved: no output is below the one or above the other. They equal `low` and `high`
        unless time ran out.
    """

    KINDS = ("output-range",)

    low: float | None = detail("low")
    high: float | None = detail("high")
    low_bound: float | None = detail("low bound")
    high_bound: float | None = detail("high bound")

    @property
    def exact(self) -> bool:
        """Whether `low` and `high` are proved to be the ends of the range."""
        ends = self.low, self.high
        return None not in ends and ends == (self.low_bound, self.high_bound)

    @property
    def low_witness(self) -> list[Any] | None:
        """An instance whose output is `low`."""
        return None if self.low is None else self.witnesses[0]

    @property
    def high_witness(self) -> list[Any] | None:
        """An instance whose output is `high`."""
        return None if self.high is None else self.witnesses[-1]

    def _columns(self) -> dict[str, list[str]]:
        ends = {"least": self.low_witness, "greatest": self.high_witness}
        return {name: list(map(plain, own)) for name, own in ends.items() if own is not None}

    def _claims_all(self) -> bool:
        return True

    def _note(self, key: str, value: Any) -> Note | None:
        return None if key in _NUMBERS else super()._note(key, value)

    @classmethod
    def _restored_details(cls, saved: Mapping[str, Any], reader: ValueReader) -> dict[str, Any]:
        # JSON holds an infinite bound as text.
        numbers = {key: float(saved[key]) for key in _NUMBERS if saved.get(key) is not None}
        return super()._restored_details({**saved, **numbers}, reader)

    def _claim(self, writer: ClaimWriter) -> Claim:
        # The prover has made a model whose one forbidden class is "outside the range".
        return writer.rule(None)
