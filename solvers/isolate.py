"""A worker process for work that cannot be interrupted: a deadline or Ctrl-C kills it.

It is a plain subprocess that speaks pickle over a pipe. Unlike `multiprocessing`, it neither
imports the caller's script nor minds being started by a daemonic process.
"""

import os
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable
from itertools import count
from multiprocessing.connection import Connection
from socket import socketpair
from typing import Any, TypeVar

from xailogic.errors import LimitError, SolverError
from xailogic.solvers.deadline import NEVER, Deadline, OutOfTime
from xailogic.solvers.worker import OUT_OF_MEMORY, Request

__all__ = ["Request", "Worker", "run"]

Result = TypeVar("Result")

_START = (
    "import sys; sys.path[:] = sys.argv[4:]; from xailogic.solvers.worker import serve; serve()"
)
_current = threading.local()


class Worker:
    """One process, which can keep objects between calls. It lives no longer than this object."""

    def __init__(self) -> None:
        near, far = socketpair()
        lifeline, held = os.pipe()
        self._owner = os.getpid()
        arguments = [str(far.fileno()), str(lifeline), str(self._owner), *map(str, sys.path)]
        with far, open(lifeline):
            # In a session of its own, a terminal's Ctrl-C reaches only the caller.
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, *arguments],
                stdin=subprocess.DEVNULL,
                pass_fds=(far.fileno(), lifeline),
                start_new_session=True,
            )
        self._connection = Connection(near.detach())
        self._lock = threading.Lock()
        self._keys = count(1)
        self._dropped: list[int] = []
        self.kill = weakref.finalize(self, _end, self.process, self._connection, held, self._owner)

    @classmethod
    def shared(cls) -> "Worker":
        """This thread's worker, started if need be."""
        worker: Worker | None = getattr(_current, "worker", None)
        if worker is None or not worker.alive:
            worker = _current.worker = cls()
        return worker

    @property
    def alive(self) -> bool:
        """False too in a forked child, to which the process does not belong."""
        return self._owner == os.getpid() and self.process.poll() is None

    def new_key(self) -> int:
        return next(self._keys)

    def drop(self, key: int) -> None:
        """Have the next request free a kept object. Safe inside the garbage collector."""
        self._dropped.append(key)

    def ask(self, request: Request, deadline: Deadline) -> Any:
        with self._lock:
            try:
                dropped = [self._dropped.pop() for _ in range(len(self._dropped))]
                self._connection.send((request, dropped))
                while not self._connection.poll(min(deadline.remaining, 0.25)):
                    deadline.check()
                failed, outcome = self._connection.recv()
            except (EOFError, OSError):
                raise self._death(request) from None
            except BaseException:
                self.kill()
                raise
        if failed:
            if isinstance(outcome, LimitError):
                # gringo never frees a symbol.
                self.kill()
            raise outcome
        return outcome

    def _death(self, request: Request) -> Exception:
        self.kill()
        status = self.process.returncode
        if status == OUT_OF_MEMORY and request.memory:
            return LimitError(f"the work needs more than {request.memory / 2**30:g} GB of memory")
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return SolverError(f"the solver's process died ({cause})")


def _end(process: "subprocess.Popen[bytes]", connection: Connection, held: int, owner: int) -> None:
    if owner == os.getpid():
        process.kill()
        process.wait()
    connection.close()
    os.close(held)


def run(
    function: Callable[..., Result],
    *arguments: object,
    deadline: Deadline = NEVER,
    memory: int | None = None,
) -> Result:
    """Call an importable function in the worker. What it returns or raises comes back by pickle.

    Raises `OutOfTime` at the deadline, `LimitError` if the worker grows by more than `memory`
    bytes, and `SolverError` if it dies.
    """
    if not deadline.remaining:
        raise OutOfTime
    result: Result = Worker.shared().ask(Request(function, arguments, memory=memory), deadline)
    return result
