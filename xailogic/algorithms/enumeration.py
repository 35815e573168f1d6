"""All the minimal reasons (AXps) or minimal contrasts (CXps) of a row, lazily."""

from collections.abc import Generator
from contextlib import closing

import numpy as np

from xailogic.algorithms.duality import Duality, Side
from xailogic.algorithms.reasons import deletion_order
from xailogic.arrays import Floats
from xailogic.backends.oracle import Classes, FeatureSet, Found, unpack
from xailogic.backends.workspace import Case
from xailogic.solvers.deadline import Deadline


def all_features(case: Case) -> Duality:
    """The duality of a row's plain reasons and contrasts."""
    return Duality(case, case.others, deletion_order(case, case.everything, None, whole=True))


def minimal_reasons(
    case: Case,
    wanted: Classes,
    deadline: Deadline,
    smallest: bool,
    excluded: FeatureSet,
    costs: Floats,
) -> Generator[FeatureSet, None, None]:
    """Those without the excluded features; with `smallest`, by increasing cost."""
    order = deletion_order(case, case.everything & ~excluded, costs)
    with closing(Duality(case, wanted, order)) as duality:
        if smallest:
            yield from duality.cheapest_reasons(costs, deadline)
        else:
            yield from duality.lazily(Side.REASON, deadline)


def minimal_contrasts(
    case: Case,
    wanted: Classes,
    deadline: Deadline,
    smallest: bool,
    excluded: FeatureSet,
    costs: Floats,
) -> Generator[Found, None, None]:
    """The same for contrasts, each as a point that changes just its features."""
    order = deletion_order(case, case.everything & ~excluded, costs)
    with closing(Duality(case, wanted, order, excluded)) as duality:
        if smallest:
            contrasts = duality.cheapest_contrasts(costs, deadline)
        else:
            contrasts = duality.lazily(Side.CONTRAST, deadline)
        for changed in contrasts:
            found = duality.find(changed, deadline)
            assert isinstance(found, Found)
            yield Found(
                np.where(unpack(changed, len(case.space)), found.cells, case.cells), changed
            )
