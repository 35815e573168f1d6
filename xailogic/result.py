"""What every question returns, and how it reads."""

import html
import math
from collections.abc import Generator, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any

import numpy as np

from xailogic.models.extents import Extent, plain

FORMAT = 1
"""The version of `Result.to_dict()`."""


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
class Result:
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

    @property
    def final(self) -> bool:
        """Whether the search ran to its end."""
        return self.status in (Status.SOLVED, Status.NO_SOLUTION)

    def to_dict(self) -> dict[str, Any]:
        """As strict JSON values. A missing value is the text "NaN", and undefined is `None`."""
        entries = {f.name: getattr(self, f.name) for f in fields(self)}
        return {"format": FORMAT, **{name: jsonable(value) for name, value in entries.items()}}

    def conditions(self) -> list[str]:
        """The rule, one condition for each feature."""
        values = [self.row[index] if self.row else None for index in self.indices]
        return [extent.describe(value) for extent, value in zip(self.rule, values, strict=False)]

    def table(self) -> list[list[str]]:
        """The instances of the answer, side by side under a header; empty if it has none."""
        if self.instance is not None and self.row is not None:
            changes = [[self.names[i], self.row[i], self.instance[i]] for i in self.indices]
            return [["feature", "from", "to"], *([*map(plain, change)] for change in changes)]
        columns = {
            name: list(map(self._cell, self.values[name], self.cells[name])) for name in self.cells
        }
        for number, witness in enumerate(self.witnesses, 1):
            name = "witness" if len(self.witnesses) == 1 else f"witness {number}"
            columns[name] = [plain(value) for value in witness]
        lines = [
            [plain(name), *texts]
            for name, *texts in zip(self.names, *columns.values(), strict=False)
            if set(texts) - {"_"}
        ]
        return [["feature", *columns], *lines] if lines else []

    @staticmethod
    def _cell(value: Any, extent: Extent | None) -> str:
        if extent is None:
            return "_"
        cuts = [end for interval in extent.intervals for end in interval if math.isfinite(end)]
        binary = len(cuts) == 1 and 0 <= cuts[0] < 1 and value in (0, 1)
        return plain(value) if binary or not cuts else f"{plain(value)}  [{extent.describe(value)}]"

    def remarks(self) -> list[str]:
        """The details and the assumptions, a line each."""
        lines = []
        for name, detail in self.details.items():
            if isinstance(detail, Mapping):
                lines += [f"{name}:", *(f"  {plain(k)}: {_brief(v)}" for k, v in detail.items())]
            else:
                lines.append(f"{name}: {_brief(detail)}")
        if self.possibly_missing:
            lines.append(f"possibly missing: {_brief(self.possibly_missing[:8])}")
            lines[-1] += f" and {len(self.possibly_missing) - 8} more" * (
                len(self.possibly_missing) > 8
            )
        return lines + [f"assuming: {plain(text)}" for text in self.assumptions]

    def __str__(self) -> str:
        lines = [self.summary]
        if self.outcome and self.instance is None and self.holds:
            conditions = self.conditions() or ["anything"]
            lines += [f"  {'AND ' if n else 'IF  '} {text}" for n, text in enumerate(conditions)]
            lines.append(f"  THEN {self.outcome}")
        elif table := self.table():
            widths = [max(map(len, column)) for column in zip(*table, strict=True)]
            lines += ["  " + "  ".join(map(str.ljust, line, widths)).rstrip() for line in table]
        return "\n".join(lines + [f"  {line}" for line in self.remarks()])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self))}</pre>"


def _brief(detail: Any) -> str:
    if isinstance(detail, list | tuple):
        return ", ".join(map(_brief, detail)) or "none"
    return f"{detail:.6g}" if isinstance(detail, float) else plain(detail)


def jsonable(value: Any) -> Any:
    """A value as strict JSON has it."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Extent):
        return {"text": str(value), **jsonable(value.to_dict())}
    if isinstance(value, Mapping):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value if value is None or type(value) in (bool, int, float) else str(value)


class Enumeration:
    """Results found as they are asked for. Iterating again repeats those found so far.

    Its source yields results, and returns whether it stopped because nothing was left.
    """

    def __init__(self, source: Generator[Result, None, bool]) -> None:
        self._source: Generator[Result, None, bool] | None = source
        self._found: list[Result] = []
        self._position = 0
        self.complete = False
        """Whether it ended because nothing was left, and not at a limit."""

    def _extend(self) -> bool:
        if self._source is not None:
            try:
                self._found.append(next(self._source))
                return True
            except StopIteration as stop:
                self._source, self.complete = None, bool(stop.value)
        return False

    def __iter__(self) -> Iterator[Result]:
        position = 0
        while position < len(self._found) or self._extend():
            yield self._found[position]
            position += 1

    def __next__(self) -> Result:
        if self._position == len(self._found) and not self._extend():
            raise StopIteration
        self._position += 1
        return self._found[self._position - 1]

    def __repr__(self) -> str:
        state = "complete" if self.complete else "more may follow" if self._source else "cut short"
        return f"<enumeration: {len(self._found)} found, {state}>"
