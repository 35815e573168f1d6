"""Choosing the oracle that the solver "auto" uses for each kind of model.

A single tree is searched along its paths. Several trees go to the compiled branch and bound (the
*kernel*), unless that cannot be loaded. Every other model goes to clingo.
"""

import logging
from functools import cache

from xailogic.backends.branch_and_bound.combination_oracle import CombinationOracle
from xailogic.backends.branch_and_bound.movement_oracle import MovementOracle
from xailogic.backends.branch_and_bound.oracle import BranchingOracle
from xailogic.backends.oracle import CellOracle
from xailogic.backends.solver_oracle import SolverOracle
from xailogic.backends.tree_oracle import TreeOracle
from xailogic.features.space import Space
from xailogic.kernel import extension
from xailogic.models.combinations.separable_forest import SeparableForest
from xailogic.models.model import Model
from xailogic.pairs import Movement


def fastest_oracle(model: Model, space: Space) -> CellOracle:
    """Build the fastest oracle for a model. It knows nothing of background knowledge."""
    if model.inner.body.is_one_tree:
        return TreeOracle(model, space)
    solver = SolverOracle(model, space, "clingo")
    if model.inner.tree_body is None:
        return solver
    if extension.PROBLEM:
        _warn(extension.PROBLEM)
        return solver
    if isinstance(model.inner.body, Movement):
        return MovementOracle(model, model.inner.body, space)
    if isinstance(model.inner.body, SeparableForest):
        return CombinationOracle(model, model.inner.body, space)
    return BranchingOracle(model, space, solver)


@cache
def _warn(problem: str) -> None:
    """Log a warning once in each process. By default it is one line on standard error."""
    logging.getLogger("xailogic").warning("xailogic: %s", problem)
