"""The solvers, and the options that may follow their names."""

from collections.abc import Mapping
from dataclasses import dataclass

from xailogic.errors import SolverError


@dataclass(frozen=True)
class Solver:
    name: str
    module: str
    """The adapter, imported on first use. It has a class `Adapter`."""
    options: Mapping[str, tuple[str, ...]]
    """The values of each setting; the first is the default."""
    in_process: int
    """The length of the longest program text that is grounded in the caller's process."""


SOLVERS = (
    Solver(
        "clingo",
        "xailogic.solvers.clingo_engine",
        {
            "configuration": ("tuned", "tweety", "trendy", "frumpy", "crafty", "jumpy", "handy"),
            "optimiser": ("mixed", "usc", "bb"),
        },
        in_process=400_000,
    ),
    Solver(
        "z3",
        "xailogic.solvers.z3_engine",
        {"core": ("sat", "smt"), "optimiser": ("mixed", "usc", "bb")},
        in_process=100_000,
    ),
    Solver(
        "pysat",
        "xailogic.solvers.pysat_engine",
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
            "optimiser": ("mixed", "usc", "bb"),
        },
        in_process=100_000,
    ),
)

ALL = "all"


@dataclass(frozen=True)
class Choice:
    """A solver with a value for each of its settings."""

    solver: Solver
    settings: Mapping[str, str]


def choose(name: str) -> list[Choice]:
    """The solvers that a name such as `pysat:cadical195:adder` or `all` stands for."""
    if name == ALL:
        return [choice for solver in SOLVERS for choice in choose(solver.name)]
    family, *options = str(name).split(":")
    solver = next((solver for solver in SOLVERS if solver.name == family), None)
    if solver is None:
        known = ", ".join(solver.name for solver in SOLVERS)
        raise SolverError(f"unknown solver {name!r}: choose {known} or {ALL}")
    setting_of = {value: key for key, values in solver.options.items() for value in values}
    given: dict[str, str] = {}
    for option in options:
        if option.startswith("kissat") and family == "pysat":
            raise SolverError("Kissat cannot be used: it ignores assumptions")
        if option not in setting_of:
            raise SolverError(f"{family} has no option {option!r}: choose {', '.join(setting_of)}")
        if given.setdefault(setting_of[option], option) != option:
            raise SolverError(f"{name!r} sets {family}'s {setting_of[option]} twice")
    return [Choice(solver, {key: values[0] for key, values in solver.options.items()} | given)]


def check_solver(name: str) -> None:
    """Raise `SolverError` unless the name is a solver's. Loads no solver."""
    choose(name)


def solver_names() -> list[str]:
    """Each solver, alone and with each option that is not its default."""
    return [
        solver.name + suffix
        for solver in SOLVERS
        for suffix in ["", *(f":{v}" for values in solver.options.values() for v in values[1:])]
    ]
