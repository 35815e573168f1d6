"""Sizes and times, of one session or of all that a block opens."""

from dataclasses import astuple, dataclass


@dataclass(frozen=True)
class Statistics:
    atoms: int = 0
    rules: int = 0
    clauses: int = 0
    constraints: int = 0
    grounding: float = 0.0
    encoding: float = 0.0
    solving: float = 0.0
    calls: int = 0

    def __add__(self, other: "Statistics") -> "Statistics":
        return Statistics(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))
