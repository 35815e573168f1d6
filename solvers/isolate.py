"""Start, watch and end worker processes. No other module does.

Work that cannot be interrupted runs in a worker, where a deadline or Ctrl-C can kill it. So do the
jobs of a batch and the trials of a comparison. `run` calls a function there, and `Remote` keeps an
object there. A worker ends with its parent, however that ends: it watches the *lifeline*, a pipe
that only the parent holds open.

The standard library starts the process and carries its messages, and psutil watches it. The usual
alternatives do not fit. `multiprocessing`'s own processes would import the caller's script, and
refuse to start inside a Dask worker. Importing loky breaks the copy of it that scikit-learn uses,
and that copy is slow to start.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import count
from multiprocessing.connection import Pipe, wait
from typing import Any, TypeVar

from xailogic.errors import LimitError, SolverError
from xailogic.solvers.deadline import NEVER, Deadline, OutOfTime
from xailogic.solvers.worker import Request

__all__ = ["Remote", "Request", "Worker", "run"]

Returned = TypeVar("Returned")
Watch = Callable[["Worker"], None]
"""A function that is called ten times a second while a worker is busy. Raising kills the worker."""

_START = (
    "import sys; sys.path[:] = sys.argv[4:]; from xailogic.solvers.worker import serve; serve()"
)
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2"}
"""Keeps libraries to one thread, and glibc from reserving 64 MB for each that does start."""
_current = threading.local()


class Worker:
    """One worker process, which can keep objects between calls.

    The process ends when `kill` is called, and at the latest when this object is collected.
    """

    def __init__(self) -> None:
        self._connection, far = Pipe()
        lifeline, held = Pipe(duplex=False)
        folder = os.path.join(tempfile.gettempdir(), f"xailogic-{os.urandom(16).hex()}")
        with far, lifeline:
            self.process = _start([far.fileno(), lifeline.fileno()], folder)
        self._owner = os.getpid()
        self._lock = threading.Lock()
        self._keys = count(1)
        self._dropped: list[int] = []
        ends = (self._connection, held)
        self.kill = weakref.finalize(self, _end, self.process, ends, folder, self._owner)

    @classmethod
    def shared(cls) -> "Worker":
        """Return this thread's worker, and start a new one if it has none that is alive."""
        worker: Worker | None = getattr(_current, "worker", None)
        if worker is None or not worker.alive:
            worker = _current.worker = cls()
        return worker

    @staticmethod
    def first_done(workers: Iterable["Worker"]) -> list["Worker"]:
        """Wait until some of the workers have replied or died, and return those."""
        ends = {worker._connection: worker for worker in workers}
        ready = wait(list(ends))
        return [worker for end, worker in ends.items() if end in ready]

    @property
    def alive(self) -> bool:
        """Whether the process is running and is ours. A forked child does not own its parent's."""
        return self._owner == os.getpid() and self.process.poll() is None

    def memory(self) -> int:
        """Return the bytes of memory that the process and its descendants now occupy."""
        return sum(_for_family(self.process, lambda member: member.memory_info().rss))

    def new_key(self) -> int:
        """Return an unused key under which the process can keep an object."""
        return next(self._keys)

    def drop(self, key: int) -> None:
        """Have the next request free a kept object. This is safe inside the garbage collector."""
        self._dropped.append(key)

    def send(self, request: Request) -> None:
        """Start a call without waiting for it. If the process is dead, `receive` says so."""
        dropped = [self._dropped.pop() for _ in range(len(self._dropped))]
        with suppress(OSError):
            self._connection.send((request, dropped))

    def receive(self) -> Any:
        """Wait for the call that `send` started, and return or raise what it did."""
        return self._unpack(self._reply(NEVER, None))

    def ask(self, request: Request, deadline: Deadline = NEVER, watch: Watch | None = None) -> Any:
        """Make a call and return its result. Anything that stops the wait kills the process."""
        with self._lock:
            try:
                self.send(request)
                reply = self._reply(deadline, watch)
            except BaseException:
                self.kill()
                raise
        return self._unpack(reply)

    def _reply(self, deadline: Deadline, watch: Watch | None) -> Any:
        """Wait for the next reply, and raise `SolverError` if the process dies first."""
        try:
            while not self._connection.poll(min(deadline.remaining, 0.1)):
                deadline.check()
                if watch is not None:
                    watch(self)
            return self._connection.recv()
        except (EOFError, OSError):
            self.kill()
            status = self.process.returncode
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            raise SolverError(f"its worker process died ({cause})") from None

    def _unpack(self, reply: tuple[bool, Any]) -> Any:
        """Return the result in a reply, or raise the exception in it."""
        failed, outcome = reply
        if not failed:
            return outcome
        if isinstance(outcome, LimitError):
            # gringo never frees a symbol, so only a new process gets the memory back.
            self.kill()
        raise outcome


class Remote:
    """A handle on an object that is made in a worker, by `make(*arguments)`, and stays there.

    The object is freed when `close` is called or the handle is collected. `memory` limits how many
    bytes making it may take.
    """

    def __init__(
        self,
        worker: Worker,
        make: Callable[..., object],
        *arguments: object,
        deadline: Deadline = NEVER,
        memory: int | None = None,
    ) -> None:
        self.worker, self._key = worker, worker.new_key()
        self.close = weakref.finalize(self, worker.drop, self._key)
        worker.ask(Request(make, arguments, self._key), deadline, _growth_limit(memory))

    def call(
        self, method: str, *arguments: object, deadline: Deadline, watch: Watch | None = None
    ) -> Any:
        """Call a method of the object by its name, and return the result."""
        return self.worker.ask(Request(method, arguments, self._key), deadline, watch)


def run(
    function: Callable[..., Returned],
    *arguments: object,
    deadline: Deadline = NEVER,
    memory: int | None = None,
) -> Returned:
    """Call an importable function in the worker, and return or raise what it does.

    Arguments and results travel by pickle. Raises `OutOfTime` at the deadline, `LimitError` if the
    worker grows by more than `memory` bytes, and `SolverError` if it dies.
    """
    if not deadline.remaining:
        raise OutOfTime
    request = Request(function, arguments)
    returned: Returned = Worker.shared().ask(request, deadline, _growth_limit(memory))
    return returned


def _growth_limit(most: int | None) -> Watch | None:
    """Return a watch that raises `LimitError` once a worker has grown by `most` bytes.

    Growth counts from the first look, so that a short call costs no look at all.
    """
    if most is None:
        return None
    first = None

    def watch(worker: Worker) -> None:
        """Raise `LimitError` if the worker has grown by too much since it was first measured."""
        nonlocal first
        now = worker.memory()
        first = first or now
        if now - first > most:
            raise LimitError(f"the work needs more than {most / 2**30:g} GB of memory")

    return watch


def _start(handles: Sequence[int], folder: str) -> subprocess.Popen[bytes]:
    """Start a worker that inherits two pipe handles, and may keep files in `folder`.

    It gets a process group of its own, so that a terminal's Ctrl-C reaches only the caller.
    """
    apart: dict[str, Any]
    if sys.platform == "win32":
        for handle in handles:
            os.set_handle_inheritable(handle, True)
        inherited = subprocess.STARTUPINFO(lpAttributeList={"handle_list": handles})
        apart = {"startupinfo": inherited, "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    else:
        apart = {"pass_fds": handles, "start_new_session": True}
    command = [sys.executable, "-P", "-c", _START, *map(str, [*handles, folder, *sys.path])]
    environment = _ONE_THREAD | dict(os.environ)
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, env=environment, **apart)


def _end(process: subprocess.Popen[bytes], ends: Iterable[Any], folder: str, owner: int) -> None:
    """Kill a worker with its descendants and remove its files, if this process is its `owner`."""
    if owner == os.getpid() and process.returncode is None:
        if sys.platform == "win32":
            _for_family(process, lambda member: member.kill())
        else:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    if owner == os.getpid():
        shutil.rmtree(folder, ignore_errors=True)
    for end in ends:
        end.close()


def _for_family(process: subprocess.Popen[bytes], act: Callable[[Any], Returned]) -> list[Returned]:
    """Apply `act` to a process and to its descendants, skipping any that end meanwhile."""
    import psutil

    results = []
    with suppress(psutil.Error):
        head = psutil.Process(process.pid)
        for member in (head, *head.children(recursive=True)):
            with suppress(psutil.Error):
                results.append(act(member))
    return results
