"""The oracle for a combination of sums of trees, such as a vote, a stack or calibrated folds.

A *way* to a class is a conjunction of inequalities on the sums, which are called its *needs*. Each
way to a wanted class gets its own spatial branch and bound, which `spatial.py` describes. A *miss*
is a point that such a search found, but that has an unwanted class. Misses guide later searches
around the same *anchor*, which is the row being explained.
"""

import math
from collections.abc import Iterator
from contextlib import suppress

from xailogic.arrays import Floats, Ints
from xailogic.backends.branch_and_bound.driver import Driver
from xailogic.backends.branch_and_bound.half_spaces import HalfSpaces, Miss
from xailogic.backends.branch_and_bound.layout import lay_out
from xailogic.backends.branch_and_bound.region_splits import RegionSplitter
from xailogic.backends.branch_and_bound.spatial import SpatialSearch
from xailogic.backends.branch_and_bound.sum_boxes import Needs
from xailogic.backends.oracle import CellOracle, Cheapest, Classes, Empty, Found, Region, unpack
from xailogic.features.space import Space, mask_of
from xailogic.models.combinations.combination import SEARCH_BITS
from xailogic.models.combinations.relaxation import always
from xailogic.models.combinations.separable_forest import SeparableForest
from xailogic.models.model import Model
from xailogic.models.sums import Way
from xailogic.solvers.deadline import Deadline, OutOfTime

_REMEMBERED = 30
"""How many misses of each way are kept for the next call about the same anchor."""


class CombinationOracle(CellOracle):
    """Searches each way to a wanted class in turn."""

    name = "branch-and-bound"

    def __init__(self, model: Model, body: SeparableForest, space: Space) -> None:
        self.model, self.body, self.space = model, body, space
        self._driver = Driver(space, lay_out(model, space))
        self._splitter = RegionSplitter(model, body.trees, space)
        self._needs: dict[Way, Needs] = {}
        self._anchor: Ints | None = None
        self._misses: dict[tuple[Classes, Way], list[Miss]] = {}

    def _searches(
        self, region: Region, wanted: Classes, costs: Floats | None, deadline: Deadline
    ) -> Iterator[SpatialSearch]:
        """Yield a search for each way, which starts with the earlier misses in the region."""
        if region.anchor is not self._anchor:
            # Starting afresh keeps an answer independent of the rows before it.
            self._anchor, self._misses = region.anchor, {}
        kept = unpack(region.kept, len(self.space))
        for way in self.body.ways(wanted):
            deadline.check()
            if way not in self._needs:
                separables = [self.body.separable(need, SEARCH_BITS) for need in way.needs]
                self._needs[way] = Needs(separables or [always(self.body.trees)])
            needs, misses = self._needs[way], self._misses.setdefault((wanted, way), [])
            half_spaces = HalfSpaces(
                self.model, self.body, self._driver, needs, wanted, misses, deadline, costs
            )
            inside = [miss for miss in misses if not (miss.cells != region.anchor)[kept].any()]
            misses[:] = [
                miss._replace(cost=half_spaces.cost(miss.cells)) for miss in inside[-_REMEMBERED:]
            ]
            yield SpatialSearch(half_spaces, region, self._splitter)

    def find(self, region: Region, wanted: Classes, deadline: Deadline) -> Found | Empty:
        """Return the first point that any way's search finds, or else the union of their cores."""
        core = mask_of(region.within)
        for search in self._searches(region, wanted, None, deadline):
            for cells in search.points():
                return Found.at(cells, region.anchor)
            core |= search.half_spaces.core & region.kept
        return Empty(core)

    def cheapest(
        self, region: Region, wanted: Classes, costs: Floats, deadline: Deadline
    ) -> Cheapest:
        """Search the ways in turn, each for points cheaper than the best so far."""
        best, best_cost, searches = None, math.inf, []
        with suppress(OutOfTime):
            searches = list(self._searches(region, wanted, costs, deadline))
            for search in searches:
                search.half_spaces.least = best_cost
                for cells in search.points():
                    best, best_cost = cells, search.half_spaces.least
                    if best_cost == 0:
                        return Cheapest(best, best_cost, final=True)
            return Cheapest(best, best_cost, final=True)
        lower_bound = min((search.floor for search in searches), default=0.0)
        return Cheapest(best, min(best_cost, lower_bound), final=False)
