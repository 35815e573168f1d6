"""Give the lemma loop and the grounded model turns at one search, where either could be quicker.

For full instances the loop is usually far quicker. But it learns of the model one box at a time, so
it is slow to prove what a solver could read off the trees, such as that two models never differ.
Both routes keep what they have learnt between turns, and the turns double in length. So a long
search takes only a small multiple of the time that the better route would.

The *lemma loop* leaves the model out of the solver's program, and asks it about each candidate
(see `theory`). The *grounded* route gives the solver the model's own rules.
"""

import math
from collections.abc import Callable

from xailogic.dtfoil.solving.routes import THEORY, Route
from xailogic.dtfoil.solving.structure import Structure
from xailogic.errors import LimitError
from xailogic.results import Result
from xailogic.solvers import Deadline

_OVERTAKING = Route("grounded", "that did better in turns with the model as a theory")

_SECONDS_A_NODE = 2e-4
"""About the time that grounding the model and a first search take, for each node of its trees."""
_LEAST_SECONDS = 0.5


def in_turns(
    attempt: Callable[[Route, Deadline], Result], structure: Structure, deadline: Deadline
) -> Result:
    """Return the first final result of either route, or the best one when time runs out.

    The loop goes first, for about as long as grounding the model would take. A solver that was
    named for the loop takes no turns.
    """
    if structure.has_theory_option:
        return attempt(THEORY, deadline)
    seconds = max(_LEAST_SECONDS, _SECONDS_A_NODE * structure.tree_nodes)
    results: list[Result] = []
    while True:
        for route in (THEORY, _OVERTAKING):
            try:
                results.append(attempt(route, deadline.within(seconds)))
            except LimitError:
                if route is THEORY:
                    raise
                # The program is too large to ground with the model, so the loop has all the time.
                seconds = math.inf
            if results[-1].final:
                return results[-1]
            if not deadline.remaining:
                return min(results, key=_shortfall)
        seconds *= 2


def _shortfall(result: Result) -> tuple[bool, float]:
    """Rank an unfinished result: one with an answer comes first, and then one near its bound."""
    if result.cost is None or result.bound is None:
        return not result.holds, math.inf
    return False, abs(result.cost - result.bound)
