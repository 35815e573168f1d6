"""The rows on which two models differ, summed up in rules like those for a class.

Each change of class, such as "good becomes bad", takes the place of the class.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from xailogic.algorithms.covering.precise import PreciseSearch
from xailogic.algorithms.covering.selection import cover, in_order_of_gain
from xailogic.algorithms.covering.table import Table
from xailogic.algorithms.covering.wording import as_read, worded
from xailogic.arrays import Bools
from xailogic.encode.knowledge import Box
from xailogic.features.space import Space
from xailogic.population.population import SMALLEST_GROUP, Population
from xailogic.results.rules import ClassRule
from xailogic.solvers.deadline import Deadline

Changed = tuple[str, Box]
"""A change of class in words, and a box in which it happens."""


class ChangeRules:
    """Finds and words rules for `changes`, which marks the population's rows of each change."""

    def __init__(self, space: Space, population: Population, changes: Mapping[str, Bools]) -> None:
        written, self._in_float32 = as_read(population.features, population.points)
        self._table, self._changes = Table(space, written), changes
        self._population = population

    def with_exceptions(self, limit: int, precision: float, deadline: Deadline) -> list[Changed]:
        """Find boxes for each change in turn, and keep those that cover the most rows."""
        found, table = [], self._table
        for place, (change, rows) in enumerate(self._changes.items()):
            soon = deadline.share(1 / (len(self._changes) - place))
            boxes = cover(PreciseSearch(table, rows, precision), limit, soon).boxes
            found += [(change, box) for box in boxes]
        held = [table.inside(box) & self._changes[change] for change, box in found]
        return [found[place] for place in in_order_of_gain(held)[:limit]]

    def worded(self, boxes: Sequence[Changed], proved: bool) -> tuple[list[ClassRule], int]:
        """Write the boxes that single nobody out as rules, and count the changes that they hold."""
        rules, covered = [], np.zeros(len(self._table), dtype=bool)
        population = self._population
        for change, box in boxes:
            if change not in self._changes:
                continue
            target, safe = self._changes[change], self._in_float32 if proved else ()
            rule, rows = worded(
                self._table, box, target, population.decimals, change, safe, population
            )
            # Rows beyond a linear model's ranges can meet the text of a rule, and not its proof.
            if rule.rows >= SMALLEST_GROUP and not (proved and rule.exceptions):
                rules.append(replace(rule, proved=proved))
                covered |= rows & target
        return rules, int(covered.sum())
