"""The loop that a worker process runs: read a request, carry it out, and send the reply.

`isolate` is the parent's side. A reply is a pair: whether the call failed, and its result or its
exception.
"""

import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from xailogic.errors import LimitError, SolverError

if sys.platform == "win32":
    from multiprocessing.connection import PipeConnection as Connection
else:
    import fcntl
    from multiprocessing.connection import Connection


class Request(NamedTuple):
    """One call for a worker to make."""

    function: Callable[..., Any] | str
    """A function, or the name of a method of the object kept under `key`."""
    arguments: tuple[object, ...]
    key: int | None = None
    """For a method, its object. For a function, where to keep its result, which is then not sent.
    """


def scratch_folder() -> Path:
    """Return a folder for the worker's files, which the parent removes when the worker ends."""
    folder = Path(sys.argv[3])
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def serve() -> None:
    """Answer requests until the parent goes away. The command line names the two pipes."""
    channel, lifeline = map(int, sys.argv[1:3])
    if sys.platform == "linux":
        # When the parent's end closes, SIGIO ends this process and its children, even while a
        # library holds the interpreter's lock and so stalls the thread below.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    threading.Thread(target=_end_with_parent, args=(lifeline,), daemon=True).start()
    connection = Connection(channel)
    kept: dict[int, object] = {}
    with suppress(EOFError, OSError):
        while True:
            connection.send_bytes(_reply(connection.recv_bytes(), kept))
    _exit()


def _end_with_parent(handle: int) -> None:
    """Wait until the lifeline closes or the parent changes, and then end this process.

    Nothing is ever sent on the lifeline. A fork of the parent may keep it open, which is why the
    parent's id is watched too.
    """
    lifeline, parent = Connection(handle, writable=False), os.getppid()
    with suppress(OSError):
        while os.getppid() == parent and not lifeline.poll(0.2):
            pass
    _exit()


def _exit() -> NoReturn:
    """End this process at once, with every program that it has started."""
    if sys.platform != "win32":
        os.killpg(os.getpid(), signal.SIGKILL)
    os._exit(0)


def _reply(message: bytes, kept: dict[int, object]) -> bytes:
    """Carry out one pickled request, and return the pickled reply. It never raises."""
    try:
        (function, arguments, key), dropped = pickle.loads(message)
        for unused in dropped:
            kept.pop(unused, None)
        if isinstance(function, str):
            return pickle.dumps((False, getattr(kept[key], function)(*arguments)))
        result = function(*arguments)
        if key is not None:
            kept[key], result = result, None
        return pickle.dumps((False, result))
    except MemoryError:
        return pickle.dumps((True, LimitError("the work needs more memory than there is")))
    except Exception as error:
        try:
            # Some exceptions pickle but cannot be rebuilt, which the parent must not find out.
            failure = pickle.dumps((True, error))
            pickle.loads(failure)
        except Exception:
            return pickle.dumps((True, SolverError(f"{type(error).__name__}: {error}")))
        return failure
