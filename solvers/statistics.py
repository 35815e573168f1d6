"""Measure sizes and times, for one session or for all the sessions that a block of code opens."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import astuple, dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Statistics:
    """The sizes, times and counts of one session, or the sum of several.

    Attributes
    ----------
    atoms, rules : int
        The size of the ground program. clingo reports its rules only after the first call.
    clauses, constraints : int
        The clauses and pseudo-Boolean constraints that the solver holds, besides any rules.
    grounding, encoding, solving : float
        The seconds on the clock spent in gringo, in making clauses, and in the solver.
    calls : int
        How often the solver was called. One `minimize` makes several calls.
    loads : int
        How often a program was loaded: once for each session, and again for each rebuild.
    portable : int
        How many minimisations the portable optimiser made, in place of the solver's own.
    """

    atoms: int = 0
    rules: int = 0
    clauses: int = 0
    constraints: int = 0
    grounding: float = 0.0
    encoding: float = 0.0
    solving: float = 0.0
    calls: int = 0
    loads: int = 0
    portable: int = 0

    def __add__(self, other: "Statistics") -> "Statistics":
        pairs = zip(astuple(self), astuple(other), strict=True)
        return Statistics(*(ours + theirs for ours, theirs in pairs))


class EngineUsage(NamedTuple):
    """What a panel reports with each answer: its size, and its seconds of encoding so far."""

    atoms: int = 0
    rules: int = 0
    clauses: int = 0
    constraints: int = 0
    encoding: float = 0.0
    retired: int = 0
    """The literals in clauses that an engine's own optimiser has finished with."""


class Meter:
    """One session's running figures. An open `recording` keeps them after the session closes."""

    def __init__(self) -> None:
        self._usage = EngineUsage()
        self._grounding = self._encoding = self._solving = 0.0
        self._calls = self._loads = self.portable = 0
        for meters in _recordings.get():
            meters.append(self)

    def loaded(self, seconds: float, usage: EngineUsage | None) -> None:
        """Record a load of the program. What was not spent on encoding counts as grounding."""
        self._usage = (usage or self._usage)._replace(encoding=0.0)
        self._grounding += seconds - self._encoded(usage)
        self._loads += 1

    def called(self, seconds: float, usage: EngineUsage | None) -> None:
        """Record a call of the engine. What was not spent on encoding counts as solving."""
        self._solving += seconds - self._encoded(usage)
        self._calls += 1

    def read(self) -> Statistics:
        """Return the figures so far."""
        times = self._grounding, self._encoding, self._solving
        return Statistics(*self._usage[:4], *times, self._calls, self._loads, self.portable)

    def _encoded(self, usage: EngineUsage | None) -> float:
        """Take in a report, and return the seconds of encoding since the last one.

        A call that failed makes no report.
        """
        if usage is None:
            return 0.0
        seconds = usage.encoding - self._usage.encoding
        self._usage = usage
        self._encoding += seconds
        return seconds


class Recording:
    """The figures of the sessions that one `recording` block has opened."""

    def __init__(self, meters: list[Meter]) -> None:
        self._meters = meters

    def total(self) -> Statistics:
        """Return the sum so far over those sessions, whether they are closed or not."""
        return sum((meter.read() for meter in self._meters), Statistics())


_recordings: ContextVar[tuple[list[Meter], ...]] = ContextVar("recordings", default=())


@contextmanager
def recording() -> Iterator[Recording]:
    """Collect the statistics of every session that this thread opens inside a `with` block.

    Yields
    ------
    Recording
        An object whose ``total()`` gives the summed `Statistics`, during the block or after it.

    Examples
    --------
    >>> from xailogic.solvers import open_session, recording
    >>> with recording() as sessions:
    ...     answer = open_session("{ a }.").solve()
    >>> sessions.total().calls
    1
    """
    meters: list[Meter] = []
    token = _recordings.set((*_recordings.get(), meters))
    try:
        yield Recording(meters)
    finally:
        _recordings.reset(token)
