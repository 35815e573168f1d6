"""What answers share that range over groups of features, or that advise changes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from xailogic.display import Note
from xailogic.features.extents import plain
from xailogic.results.result import Result, detail
from xailogic.results.saving import ValueReader

Intervals = dict[str, tuple[Any, Any]]
"""For some features by name, a least and a greatest value. Each is a number, or a date."""


@dataclass(frozen=True, repr=False)
class OverGroups(Result):
    """An answer that ranges over the Explainer's groups of features, if it has any."""

    groups: tuple[str, ...] = detail("groups", ())

    @classmethod
    def _restored_details(cls, saved: Mapping[str, Any], reader: ValueReader) -> dict[str, Any]:
        return super()._restored_details(saved, reader) | {"groups": tuple(saved.get("groups", ()))}

    def _notes(self) -> list[Note]:
        actions = self.question.get("actions", {})
        words = ", ".join(f"{plain(name)} {plain(word)}" for name, word in actions.items())
        return [*super()._notes(), ("actions", words)] if actions else super()._notes()


def restored_intervals(saved: Mapping[str, Any], reader: ValueReader) -> Intervals:
    """Read saved intervals, in which a date or an infinite end is text."""

    def restored(name: str, end: Any) -> Any:
        return float(end) if end in ("Infinity", "-Infinity") else reader.value(name, end)

    return {
        name: (restored(name, low), restored(name, high)) for name, (low, high) in saved.items()
    }


def intervals_text(intervals: Intervals) -> str:
    """Say for which values a plan keeps working. It is empty if no number has any room."""
    texts = [
        f"{plain(name)} {_interval_text(low, high)}"
        for name, (low, high) in intervals.items()
        if low != high
    ]
    others = ", while the other changes are as shown" if texts and len(intervals) > 1 else ""
    return ", and for ".join(texts) + others


def _interval_text(low: Any, high: Any) -> str:
    if low == -math.inf:
        return "at any value" if high == math.inf else f"up to {plain(high)}"
    return f"from {plain(low)} up" if high == math.inf else f"from {plain(low)} to {plain(high)}"
