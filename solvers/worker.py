"""The far side of `isolate`: the loop that a worker process runs."""

import fcntl
import math
import os
import pickle
import resource
import sys
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from xailogic.errors import LimitError, SolverError

OUT_OF_MEMORY = 77


class Request(NamedTuple):
    function: Callable[..., Any] | str
    """A function, or the name of a method of the object kept under `key`."""
    arguments: tuple[object, ...]
    key: int | None = None
    """With a function, where to keep its result in place of returning it."""
    memory: int | None = None
    """By how many bytes the process may grow."""


class _Watchdog(threading.Thread):
    """Ends the process when its parent is gone or its memory passes the ceiling."""

    def __init__(self, parent: int) -> None:
        super().__init__(daemon=True)
        self._parent = parent
        self.ceiling = math.inf

    def run(self) -> None:
        while os.getppid() == self._parent:
            if _peak_memory() > self.ceiling:
                os._exit(OUT_OF_MEMORY)
            time.sleep(0.1)
        os._exit(0)


def _peak_memory() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def serve() -> None:
    channel, lifeline, parent = map(int, sys.argv[1:4])
    # When the parent's end closes, Linux ends this process by SIGIO, even while a library holds
    # the interpreter's lock and so stalls the watchdog.
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    watchdog = _Watchdog(parent)
    watchdog.start()
    connection = Connection(channel)
    kept: dict[int, object] = {}
    try:
        while True:
            connection.send_bytes(_reply(connection.recv_bytes(), kept, watchdog))
    except (EOFError, OSError):
        os._exit(0)


def _reply(message: bytes, kept: dict[int, object], watchdog: _Watchdog) -> bytes:
    try:
        (function, arguments, key, memory), dropped = pickle.loads(message)
        for unused in dropped:
            kept.pop(unused, None)
        if memory is not None:
            watchdog.ceiling = _peak_memory() + memory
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
            pickle.loads(failure := pickle.dumps((True, error)))
        except Exception:
            return pickle.dumps((True, SolverError(f"{type(error).__name__}: {error}")))
        return failure
    finally:
        watchdog.ceiling = math.inf
