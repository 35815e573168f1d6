"""The completions of a probable reason, for a linear model. Their share is always sampled."""

from fractions import Fraction

import numpy as np

from xailogic.algorithms.probable import Completions, Share
from xailogic.arrays import Bools, Floats
from xailogic.backends.oracle import FeatureSet
from xailogic.encode.knowledge import holds
from xailogic.errors import QueryError
from xailogic.features.space import members
from xailogic.linear.workspace import LinearCase
from xailogic.population.population import Population
from xailogic.solvers.deadline import Deadline


class LinearCompletions(Completions):
    """Completions in which each free feature takes the value of a random row of the population."""

    case: LinearCase

    def __init__(
        self, case: LinearCase, population: Population | None, share: Fraction, risk: float
    ) -> None:
        if population is None:
            raise QueryError(
                "a probable reason of a linear model needs data, since real numbers have no cells"
                " to count; give it to the Explainer, or as data"
            )
        self.case, self.share, self.risk, self.estimates_made = case, share, risk, 0
        self._rows, self._rng = population.points, np.random.default_rng(0)

    def reaching(self, kept: FeatureSet, deadline: Deadline) -> Share | None:
        return self._sample(list(members(self.case.bearing & ~kept)), deadline)

    def _drawn(self, free: list[int], count: int) -> tuple[Bools, Bools]:
        case = self.case
        points: Floats = np.tile(case.row.point, (count, 1))
        for feature in free:
            points[:, feature] = self._rng.choice(self._rows[:, feature], count)
        admitted = ~((points < case.box.ranges[0]) | (points > case.box.ranges[1])).any(axis=1)
        for constraint in case.workspace.constraints:
            admitted &= [holds(constraint, point) for point in points]
        return admitted, admitted & (case.model.inner.decide(points) == case.label)
