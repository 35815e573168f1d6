"""Ground a logic program once, and solve it incrementally on clingo, Z3, PySAT or others.

This package knows nothing of classifiers. `open_session` is the entry point. A call passes down
through these layers:

- a *session* (`session`) logs what was added to the program, so that it can start again;
- its *host* (`hosts`) runs the rest in this process, or in a worker that can be killed (`isolate`);
- a *panel* (`panel`) holds the ground program (`grounding`) and one or more engines;
- `loading` gives each engine the program, as it is or as its completion (`completion`);
- an *engine* (`engine`) is the adapter of one solver.

`optimisation` minimises on top of a session, and `export` writes a program as a solver's file.
"""

from xailogic.solvers.deadline import NEVER, Deadline, OutOfTime
from xailogic.solvers.interface import Answer, Arguments, Ladder, Session, Term
from xailogic.solvers.registry import solver_names
from xailogic.solvers.session import check_solver, open_session
from xailogic.solvers.statistics import Statistics, recording

__all__ = [
    "NEVER",
    "Answer",
    "Arguments",
    "Deadline",
    "Ladder",
    "OutOfTime",
    "Session",
    "Statistics",
    "Term",
    "check_solver",
    "open_session",
    "recording",
    "solver_names",
]
