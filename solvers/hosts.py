"""The two places where a session's engines can live: the caller's process, or the worker.

Calls in the caller's process are cheaper. Calls in the worker can be killed at a deadline.
"""

from typing import Any, Protocol

from xailogic.solvers.deadline import Deadline

MAX_GROUNDING_MEMORY = 2**31
"""The most bytes that loading a program written by a user may take."""

_GRACE = 0.5
"""Seconds from a deadline to the kill. An engine that stops itself keeps what it has learned."""


class Host(Protocol):
    """Holds a session's `Panel`, which is its set of engines, and passes calls on to it."""

    @property
    def alive(self) -> bool:
        """Whether the panel still exists. It is lost when its worker dies."""

    def call(self, method: str, arguments: tuple[object, ...], deadline: Deadline) -> Any:
        """Call a method of the panel by its name, and return the result."""

    def close(self) -> None:
        """Free the panel."""


def _panel(program: str, solver: str, untrusted: bool, alone: bool) -> object:
    """Make a panel. The import is late, so that only the process that holds it loads clingo."""
    from xailogic.solvers.panel import Panel

    return Panel(program, solver, untrusted, alone)


class InProcess:
    """A host in the caller's own process."""

    alive = True

    def __init__(self, program: str, solver: str) -> None:
        self._panel = _panel(program, solver, untrusted=False, alone=False)

    def call(self, method: str, arguments: tuple[object, ...], deadline: Deadline) -> Any:
        return getattr(self._panel, method)(*arguments)

    def close(self) -> None:
        self._panel = None


class InWorker:
    """A host in this thread's worker process, which is killed if a call overruns its deadline."""

    def __init__(self, program: str, solver: str, untrusted: bool, deadline: Deadline) -> None:
        from xailogic.solvers.isolate import Remote, Worker

        memory = MAX_GROUNDING_MEMORY if untrusted else None
        arguments = (program, solver, untrusted, True)
        self._remote = Remote(Worker.shared(), _panel, *arguments, deadline=deadline, memory=memory)

    @property
    def alive(self) -> bool:
        return self._remote.worker.alive

    def call(self, method: str, arguments: tuple[object, ...], deadline: Deadline) -> Any:
        return self._remote.call(method, *arguments, deadline=Deadline(deadline.at + _GRACE))

    def close(self) -> None:
        self._remote.close()
