"""Read a solver's name, such as `pysat:cadical195:adder`, into a solver and its settings.

A name starts with a built-in solver, a format of outside program, or a solver that another package
registers. Options, or the program's command, follow after colons.
"""

import math
import shlex
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from xailogic.errors import SolverError

ALL = "all"
PORTABLE = "mixed"
"""The name of the portable optimiser, which is xailogic's own and runs on every solver."""
THEORY = "theory"
"""The option with which a solver sees only a query's own rules, and takes the model as a theory."""
_ROUTES = ("grounded", THEORY)
ENTRY_POINTS = "xailogic.solvers"


@dataclass(frozen=True)
class Solver:
    """A solver that a name can choose, with its options and the limits on where it runs."""

    name: str
    adapter: str
    """Its `Engine` class, as `module:name`. The module is imported on first use."""
    options: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The values that each setting can take. The first is the default."""
    in_process: int = -1
    """The longest program, in characters, that it loads in the caller's process."""
    most_weights: float = math.inf
    """Past this many distinct weights its own optimiser is slow, and runs only if it is named."""

    @property
    def outside(self) -> bool:
        """Whether it is not built in. It then runs in the worker, and its models are checked."""
        return self not in BUILT_IN


BUILT_IN = (
    Solver(
        "clingo",
        "xailogic.solvers.clingo_engine:ClingoEngine",
        {
            "configuration": ("tuned", "tweety", "trendy", "frumpy", "crafty", "jumpy", "handy"),
            "optimiser": ("usc", "bb", PORTABLE),
            "route": _ROUTES,
        },
        in_process=400_000,
    ),
    Solver(
        "z3",
        "xailogic.solvers.z3_engine:Z3Engine",
        {"core": ("sat", "smt"), "optimiser": ("optimize", PORTABLE), "route": _ROUTES},
        in_process=100_000,
        most_weights=64,
    ),
    Solver(
        "pysat",
        "xailogic.solvers.pysat_engine:PySatEngine",
        {
            "engine": (
                "cadical153",
                "glucose4",
                "glucose3",
                "glucose42",
                "cadical195",
                "cadical300",
                "maplesat",
                "minisat22",
            ),
            "encoding": ("binmerge", "watchdog", "mixedradix", "adder"),
            "optimiser": ("rc2", PORTABLE),
            "route": _ROUTES,
        },
        in_process=100_000,
        most_weights=64,
    ),
)

PROGRAMS = (
    Solver("dimacs", "xailogic.solvers.outside_engines:SatProgram"),
    Solver("wcnf", "xailogic.solvers.outside_engines:MaxSatProgram"),
    Solver("opb", "xailogic.solvers.outside_engines:PseudoBooleanProgram"),
    Solver("smtlib", "xailogic.solvers.outside_engines:SmtProgram"),
)
"""The formats of outside programs. Each is followed by a command, and not by options."""


@dataclass(frozen=True)
class Setup:
    """A solver with a value for each of its settings."""

    solver: Solver
    settings: Mapping[str, str]
    most_weights: float = math.inf
    """An objective with more distinct weights goes to the portable optimiser."""


def choose(name: str) -> list[Setup]:
    """Return the solver that a name stands for, with its settings. For `all` there are three.

    Raises `SolverError` for an unknown solver, option or program.
    """
    if name == ALL:
        return [setup for solver in BUILT_IN for setup in choose(solver.name)]
    family, colon, rest = str(name).partition(":")
    solver = _named(family, name)
    if solver in PROGRAMS:
        if not (command := words(rest)):
            raise SolverError(f"{family} needs a command after it, as in dimacs:cadical")
        if shutil.which(command[0]) is None:
            raise SolverError(f"there is no program {command[0]!r} to run for {name!r}")
        return [Setup(solver, {"command": rest})]
    options, given = colon + rest, {}
    if family == "clingo" and ":-" in options:
        # clingo's own command-line options come last, and start with a dash.
        options, _, raw = options.partition(":-")
        given["raw"] = f"-{raw}"
    setting_of = {value: key for key, values in solver.options.items() for value in values}
    for option in options.split(":")[1:]:
        if option.startswith("kissat") and family == "pysat":
            raise SolverError("PySAT's Kissat ignores assumptions: use the program, dimacs:kissat")
        if option not in setting_of:
            known = f": choose {', '.join(setting_of)}" if setting_of else ""
            raise SolverError(f"{family} has no option {option!r}{known}")
        if given.setdefault(setting_of[option], option) != option:
            raise SolverError(f"{name!r} sets {family}'s {setting_of[option]} twice")
    settings = {key: values[0] for key, values in solver.options.items()} | given
    if settings.get("optimiser") == PORTABLE:
        return [Setup(solver, settings, 0)]
    return [Setup(solver, settings, math.inf if "optimiser" in given else solver.most_weights)]


@cache
def has_theory_option(name: str) -> bool:
    """Say whether a name is that of a built-in solver with the option `theory`."""
    is_built_in = any(name.partition(":")[0] == solver.name for solver in BUILT_IN)
    return is_built_in and choose(name)[0].settings["route"] == THEORY


def words(line: str) -> list[str]:
    """Split a command line into words as a shell would. No shell ever runs it."""
    try:
        return shlex.split(line.replace("\\", "\\\\") if sys.platform == "win32" else line)
    except ValueError as error:
        raise SolverError(f"cannot read the command line {line!r}: {error}") from None


def _named(family: str, name: str) -> Solver:
    """Return the solver called `family`, which is the first part of the full `name`."""
    for solver in (*BUILT_IN, *PROGRAMS):
        if solver.name == family:
            return solver
    if family in _entry_points():
        return _installed(family)
    known = ", ".join([*(solver.name for solver in BUILT_IN), *_entry_points()])
    programs = ", ".join(f"{solver.name}:" for solver in PROGRAMS)
    raise SolverError(
        f"unknown solver {name!r}: choose {known} or {ALL}, or a command after one of {programs}"
    )


@cache
def _entry_points() -> dict[str, Any]:
    """Return the solvers that installed packages register, by name, without importing them."""
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group=ENTRY_POINTS)}


def _installed(name: str) -> Solver:
    """Import and return a solver that another package registers."""
    point = _entry_points()[name]
    try:
        adapter = point.load()
    except Exception as error:
        raise SolverError(f"cannot load the solver {name} from {point.value}: {error!r}") from error
    return Solver(name, point.value, getattr(adapter, "options", {}))


def solver_names() -> list[str]:
    """List the built-in and installed solvers, alone and with each option that is not a default.

    Returns
    -------
    list of str
        Names that `solver=` accepts. Options can also be combined.

    Examples
    --------
    >>> from xailogic.solvers import solver_names
    >>> {"clingo", "clingo:bb", "z3", "pysat:glucose4"} <= set(solver_names())
    True
    """
    names = []
    for solver in (*BUILT_IN, *map(_installed, _entry_points())):
        names.append(solver.name)
        for _default, *others in solver.options.values():
            names += [f"{solver.name}:{option}" for option in others]
    return names
