"""Lazy enumerations of a row's minimal reasons (AXps) and minimal contrasts (CXps).

A *reason* is a set of features whose values in the row rule out the `wanted` classes, and a
*contrast* is a set whose change can reach one of them. `duality.py` does the search.
"""

from collections.abc import Generator
from contextlib import closing

import numpy as np

from xailogic.algorithms.duality import Duality, Side
from xailogic.algorithms.problem import ExplanationProblem
from xailogic.algorithms.reasons import deletion_order
from xailogic.arrays import Floats
from xailogic.backends.oracle import Classes, FeatureSet, Found, unpack
from xailogic.solvers.deadline import Deadline


def all_features(problem: ExplanationProblem) -> Duality:
    """Start a search for the explanations of the row's class, with no feature excluded."""
    order = deletion_order(problem, problem.everything, None, complete=True)
    return Duality(problem, problem.others, order)


def minimal_reasons(
    problem: ExplanationProblem,
    wanted: Classes,
    deadline: Deadline,
    smallest: bool,
    excluded: FeatureSet,
    costs: Floats,
) -> Generator[FeatureSet, None, None]:
    """Enumerate the minimal reasons that avoid `excluded`; with `smallest`, by increasing cost."""
    order = deletion_order(problem, problem.everything & ~excluded, costs)
    with closing(Duality(problem, wanted, order)) as duality:
        if smallest:
            yield from duality.cheapest_reasons(costs, deadline)
        else:
            yield from duality.lazily(Side.REASON, deadline)


def minimal_contrasts(
    problem: ExplanationProblem,
    wanted: Classes,
    deadline: Deadline,
    smallest: bool,
    excluded: FeatureSet,
    costs: Floats,
) -> Generator[Found, None, None]:
    """Enumerate the minimal contrasts that avoid `excluded`; with `smallest`, by increasing cost.

    Each comes as a wanted point that changes exactly the features of the contrast.
    """
    order = deletion_order(problem, problem.everything & ~excluded, costs)
    with closing(Duality(problem, wanted, order, fixed=excluded)) as duality:
        if smallest:
            contrasts = duality.cheapest_contrasts(costs, deadline)
        else:
            contrasts = duality.lazily(Side.CONTRAST, deadline)
        for contrast in contrasts:
            found = duality.find(contrast, deadline)
            assert isinstance(found, Found)
            # The oracle was free to move the features that have no bearing on the class.
            in_contrast = unpack(contrast, len(problem.anchor))
            yield Found(np.where(in_contrast, found.point, problem.anchor), contrast)
