"""The tools, what each can be asked, and their environments."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import lightgbm
import sklearn
import xgboost

from benchmarks.peers.workloads import Workload

OURS = "xailogic"


class Tool(NamedTuple):
    name: str
    package: str
    adapter: str
    answers: Callable[[Workload], bool]
    python: tuple[int, int] = (3, 11)


def _recourse(workload):
    return workload.task in ("l0", "l1") and workload.learner != "DT"


def _veritas(workload):
    return workload.task == "minimal" and workload.learner != "DT"


def _pyxai(workload):
    return workload.learner == "DT" or (workload.task == "l0" and workload.learner[0] == "X")


_ADAPTERS = "benchmarks.peers.adapters"
TOOLS = (
    Tool(OURS, OURS, f"{_ADAPTERS}.xailogic", lambda workload: True),
    Tool("Veritas", "dtai-veritas", f"{_ADAPTERS}.veritas", _veritas),
    Tool("PyXAI", "pyxai", f"{_ADAPTERS}.pyxai", _pyxai),
    Tool("OCEAN", "oceanpy", f"{_ADAPTERS}.ocean", _recourse, python=(3, 12)),
    Tool("treecf", "treecf", f"{_ADAPTERS}.treecf", _recourse),
)


def interpreter(tool, environments, python) -> Path:
    """The Python of the tool's environment, which `python` creates if it is absent."""
    if tool.name == OURS:
        return Path(sys.executable)
    home = environments / tool.package
    if not home.exists():
        _create(tool, home, python)
    return home / "bin" / "python"


def _create(tool, home, python):
    if subprocess.run(
        [python, "-c", f"import sys; exit(sys.version_info < {tool.python})"]
    ).returncode:
        needed = ".".join(map(str, tool.python))
        sys.exit(f"{tool.name} needs Python {needed}: name one with --python, or choose --tools")
    print(f"installing {tool.package} in {home}", file=sys.stderr)
    # Models travel as pickles, which only the versions that wrote them are sure to read alike.
    packages = [f"scikit-learn=={sklearn.__version__}", f"xgboost=={xgboost.__version__}", "pandas"]
    packages.append(f"lightgbm=={lightgbm.__version__}")
    try:
        subprocess.run([python, "-m", "venv", home], check=True)
        install = [home / "bin" / "python", "-m", "pip", "install", "--quiet"]
        subprocess.run([*install, tool.package, *packages], check=True, stdout=sys.stderr)
    except BaseException:
        shutil.rmtree(home, ignore_errors=True)
        raise


def version(tool, python):
    code = f"from importlib.metadata import version; print(version({tool.package!r}))"
    return subprocess.run([python, "-c", code], capture_output=True, text=True).stdout.strip()
