"""What a result holds. `display.py` says how that reads, and `result.py` joins the two."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from xailogic.features.extents import Extent


class Status(StrEnum):
    SOLVED = "solved"
    """Final."""
    NO_SOLUTION = "no-solution"
    """Proved that none exists."""
    FEASIBLE = "feasible"
    """Valid, but time ran out before it was proved best."""
    UNKNOWN = "unknown"
    """Time ran out with nothing."""


@dataclass(frozen=True, repr=False)
class Findings:
    """An answer, with what is proved about it. Fields that a question has no use for are empty."""

    kind: str
    """The question, such as "reason" or "counterfactual"."""
    status: Status
    holds: bool | None
    summary: str = ""
    """The answer in a sentence, including what is proved and what is not."""
    features: tuple[str, ...] = ()
    indices: tuple[int, ...] = ()
    rule: tuple[Extent, ...] = ()
    """For a reason, the values that each of `features` may take."""
    instance: list[Any] | None = None
    witnesses: list[list[Any]] = field(default_factory=list)
    values: Mapping[str, list[Any]] = field(default_factory=dict)
    cells: Mapping[str, list[Extent | None]] = field(default_factory=dict)
    cost: float | None = None
    bound: float | None = None
    count: int | None = field(default=None, kw_only=True)
    """The exact number of answers, where that was asked."""
    prediction: Hashable = None
    outcome: str = ""
    """What a rule concludes, or the class of `instance`, in words."""
    row: list[Any] | None = None
    """The row that the question was about."""
    names: tuple[str, ...] = ()
    """All the model's features, which label `row`, `instance`, `witnesses` and `values`."""
    possibly_missing: tuple[str, ...] = ()
    """The features whose cells included "missing"."""
    assumptions: tuple[str, ...] = ()
    """The background knowledge that the answer rests on."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """What is particular to this kind of question, as JSON values."""
    solver: str = ""
    seconds: float = 0.0
    question: Mapping[str, Any] = field(default_factory=dict)
    """The call's arguments besides the row, and `assume`, as JSON values. Features go by name."""
    decimals: Mapping[str, int] = field(default_factory=dict)
    """The population's decimal places, to which the text rounds the bounds of `rule`."""

    @property
    def final(self) -> bool:
        """Whether the search ran to its end."""
        return self.status in (Status.SOLVED, Status.NO_SOLUTION)

    @property
    def is_rule(self) -> bool:
        """Whether it reads as "if every condition of `rule` holds, then `outcome`"."""
        return bool(self.outcome and self.holds) and self.instance is None

    def conditions(self) -> list[str]:
        """The rule, one condition for each feature."""
        values = [self.row[index] if self.row else None for index in self.indices]
        pairs = zip(self.rule, values, strict=False)
        return [e.describe(value, self.decimals.get(e.feature.name)) for e, value in pairs]
