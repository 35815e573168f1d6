"""The oracle that `auto` uses for each kind of model."""

from xailogic.models.model import Model
from xailogic.models.space import Space
from xailogic.models.sums import TreeSum
from xailogic.models.trees import DecisionTree
from xailogic.search.oracle import Oracle
from xailogic.search.solver_oracle import SolverOracle
from xailogic.search.tree_oracle import TreeOracle


def fastest_oracle(model: Model, space: Space) -> Oracle:
    """For a model without background knowledge."""
    if isinstance(model.body, DecisionTree):
        return TreeOracle(model, space)
    solver = SolverOracle(model, space, "clingo")
    if not isinstance(model.body, TreeSum):
        return solver
    # llvmlite is slow to import, and other models have no use for it.
    from xailogic.search.branching.oracle import BranchingOracle

    return BranchingOracle(model, space, solver)
