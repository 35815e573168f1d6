"""Where a session's backend lives: in the caller's process, or in the worker."""

import weakref
from typing import Any, Protocol

from xailogic.solvers.deadline import Deadline

MAX_GROUNDING_MEMORY = 2**31
"""The most bytes that loading a program written by a user may take."""

# An engine that minds the deadline itself keeps what it has learned, so it gets time to do so.
_GRACE = 0.5


class Host(Protocol):
    @property
    def alive(self) -> bool: ...

    def call(self, method: str, arguments: tuple[object, ...], deadline: Deadline) -> Any:
        """Call a method of the `Backend`."""

    def close(self) -> None: ...


def _backend(program: str, solver: str, untrusted: bool, alone: bool) -> object:
    from xailogic.solvers.backend import Backend

    return Backend(program, solver, untrusted, alone)


class InProcess:
    alive = True

    def __init__(self, program: str, solver: str) -> None:
        self._backend = _backend(program, solver, untrusted=False, alone=False)

    def call(self, method: str, arguments: tuple[object, ...], deadline: Deadline) -> Any:
        return getattr(self._backend, method)(*arguments)

    def close(self) -> None:
        self._backend = None


class InWorker:
    def __init__(self, program: str, solver: str, untrusted: bool, deadline: Deadline) -> None:
        from xailogic.solvers.isolate import Request, Worker

        self._request = Request
        self._worker = Worker.shared()
        self._key = self._worker.new_key()
        self._drop = weakref.finalize(self, self._worker.drop, self._key)
        memory = MAX_GROUNDING_MEMORY if untrusted else None
        arguments = (program, solver, untrusted, True)
        self._worker.ask(Request(_backend, arguments, self._key, memory), deadline)

    @property
    def alive(self) -> bool:
        return self._worker.alive

    def call(self, method: str, arguments: tuple[object, ...], deadline: Deadline) -> Any:
        request = self._request(method, arguments, self._key)
        return self._worker.ask(request, Deadline(deadline.at + _GRACE))

    def close(self) -> None:
        self._drop()
