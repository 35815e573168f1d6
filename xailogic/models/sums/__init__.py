"""Sums of trees: forests and boosted trees, in exact integers or in a library's floats.

A *body* is the part of a model that turns the truth of its conditions into a class. Two bodies here
hold many trees: `Vote` adds integers, and `Ensemble` adds floats as a trained model does. They
build on three abstract ones:

- `Forest`: the class follows from inequalities between scores.
- `TreeSum`: the scores are sums of leaves, so solvers get linear constraints.
- `Scored`: the scores are floats, with a link function and cut-offs.
"""

from functools import partial
from typing import Literal

from xailogic.models.body import Body, Family
from xailogic.models.facts.parsing import FactTables
from xailogic.models.sums.ensemble import Ensemble
from xailogic.models.sums.inequalities import Comparison, Inequality, Way
from xailogic.models.sums.links import Function, Link
from xailogic.models.sums.scored import Cutoffs, Scored
from xailogic.models.sums.scored_tree import ScoredTree
from xailogic.models.sums.tree_sum import TreeSum
from xailogic.models.sums.vote import Vote

__all__ = [
    "FAMILY",
    "Comparison",
    "Cutoffs",
    "Ensemble",
    "Function",
    "Inequality",
    "Link",
    "Scored",
    "ScoredTree",
    "TreeSum",
    "Vote",
    "Way",
]


def _boosted(language: Literal["bt", "brt"], facts: FactTables, inputs: int) -> Body:
    """Read boosted trees from facts: as floats if they name an arithmetic, and else as integers."""
    read = Ensemble.from_facts if facts.has("arithmetic", 1) else Vote.from_facts
    return read(language, facts, inputs)


FAMILY = Family(
    (ScoredTree, Vote, Ensemble),
    {
        "rf": partial(Vote.from_facts, "rf"),
        "bt": partial(_boosted, "bt"),
        "brt": partial(_boosted, "brt"),
    },
)
