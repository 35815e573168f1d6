"""The kernel's machine code, compiled once for each machine and kept in the user's cache.

numba takes longer to start than most answers take. So it runs only in the process that builds the
object file, and everyone else loads that file through llvmlite alone.
"""

import atexit
import ctypes
import hashlib
import math
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite
import platformdirs
from llvmlite import binding

from xailogic.solvers.deadline import Deadline

Entry = Callable[[int, int], int]
"""Takes the address of a table of array addresses, and an order."""

_WORTH_WAITING = 45.0
"""A call with this many seconds left waits for the build, and so answers as later runs will."""


class Kernel(NamedTuple):
    run: Entry
    hit: Entry
    engine: Any
    """Owns the code."""


def target_machine() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding.Target.from_default_triple().create_target_machine(
        binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten(), opt=2, jit=True
    )


@cache
def _location() -> Path:
    here = Path(__file__).parent
    sources = sorted([here / "memory.py", here / "build.py", *here.glob("kernel/*.py")])
    machine = [
        llvmlite.__version__,
        binding.get_process_triple(),
        binding.get_host_cpu_features().flatten(),
    ]
    key = hashlib.sha256(
        b"".join([*(path.read_bytes() for path in sources), str(machine).encode()])
    )
    path = platformdirs.user_cache_path("xailogic") / f"kernel-{key.hexdigest()[:24]}.o"
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=path.parent).close()
    except OSError:
        path = Path(tempfile.mkdtemp(prefix="xailogic-")) / path.name
        atexit.register(shutil.rmtree, path.parent, ignore_errors=True)
    return path


@cache
def _builder() -> subprocess.Popen[bytes]:
    """Starts the build. It outlives a caller that is in a hurry, for the sake of the next one."""
    if sys.stderr is not None and sys.stderr.isatty():
        print("Compiling the search kernel, once for this machine.", file=sys.stderr)
    command = [sys.executable, "-P", "-m", f"{__package__}.build", str(_location())]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    quiet: dict[str, Any] = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
    return subprocess.Popen(command, env=environment, start_new_session=True, **quiet)


@cache
def _load() -> Kernel:
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), target_machine())
    engine.add_object_file(binding.ObjectFileRef.from_data(_location().read_bytes()))
    engine.finalize_object()
    entry = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64)
    run, hit = (entry(engine.get_function_address(f"xailogic_{name}")) for name in ("run", "hit"))
    return Kernel(run, hit, engine)


def kernel(deadline: Deadline) -> Kernel | None:
    """`None` while it is being built, or if it cannot be. A solver then answers in its place."""
    if not _load.cache_info().currsize and not _location().exists():
        builder = _builder()
        if deadline.remaining >= _WORTH_WAITING:
            try:
                builder.wait(None if deadline.remaining == math.inf else deadline.remaining * 2 / 3)
            except subprocess.TimeoutExpired:
                return None
        if not _location().exists():
            return None
    return _load()
