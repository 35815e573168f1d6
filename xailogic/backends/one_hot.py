"""An oracle that keeps to groups of dummy columns.

Enforcing "one city at a time" as a constraint would make the search branch on every column. So each
group is *collapsed* instead: the model is rewritten to read one categorical feature, whose category
says which column is 1. An ordinary oracle searches that model, and its answers are written back in
the columns. The category takes the place of the group's first column, and the other columns stay as
features that nothing reads, so that all the features keep their numbers.

The oracle of the collapsed model is called the *base*. A *plain* feature is one in no group, and a
region's *anchor* is the row being explained.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from xailogic.arrays import Array, Floats, Ints
from xailogic.backends.boxes import allowed_cells
from xailogic.backends.oracle import (
    ALL_FEATURES,
    CellOracle,
    Cheapest,
    Classes,
    Empty,
    FeatureSet,
    FewChanges,
    Found,
    NearSearch,
    QuickSearch,
    Region,
    Shortcut,
)
from xailogic.features.conditions import Condition
from xailogic.features.feature import Feature
from xailogic.features.space import CellSet, Space, mask_of
from xailogic.models.model import Model, altered
from xailogic.population.dummies import DummyGroup
from xailogic.solvers.deadline import Deadline


def collapsed(model: Model, groups: Sequence[DummyGroup]) -> Model:
    """Rewrite a model to read each group as one categorical feature.

    Category `n` stands for a 1 in the group's column `n`. If the group allows all zeros, one more
    category stands for that.
    """
    features, positions = list(model.features), {}
    for group in groups:
        first = group.features[0]
        for position, column in enumerate(group.features):
            features[column], positions[column] = Feature(features[column].name), (first, position)
        categories = tuple(range(_category_count(group)))
        features[first] = Feature(features[first].name, "categorical", categories=categories)

    def rewritten(condition: Condition) -> Condition:
        if condition.feature not in positions:
            return condition
        first, position = positions[condition.feature]
        at_zero, at_one = condition.holds(0), condition.holds(1)
        if at_zero == at_one:
            return Condition(first, below=at_zero)
        if position == 0:
            return Condition(first, (0.0,), below=at_one)
        return Condition(first, (position - 1.0, float(position)), below=at_zero)

    conditions = tuple(map(rewritten, model.inner.conditions))
    return altered(model, features=tuple(features), conditions=conditions)


def _category_count(group: DummyGroup) -> int:
    """Count a group's categories: one for each column, and one more if all may be 0."""
    return len(group.features) if group.exactly_one else len(group.features) + 1


class _Group:
    """One group's columns in the cells of a space, beside the categories that stand for them."""

    def __init__(self, group: DummyGroup, space: Space) -> None:
        self.space, self.exactly_one = space, group.exactly_one
        self.first, self.mask = group.features[0], mask_of(group.features)
        self.columns, self._column_list = np.array(group.features), group.features
        self.all_zeros = len(group.features)
        """The category in which no column is 1. It exists unless `exactly_one` is set."""
        self.zero_cells = np.array([space.axes[column].cell(0) for column in group.features])
        self.one_cells = np.array([space.axes[column].cell(1) for column in group.features])
        self._cells = np.column_stack([self.columns, self.zero_cells, self.one_cells]).tolist()

    def category(self, cells: Ints) -> int | None:
        """Return the category of a point, or None if the point breaks the group."""
        column_cells = cells[self.columns]
        nonzero = np.flatnonzero(column_cells != self.zero_cells).tolist()
        if not nonzero:
            return None if self.exactly_one else self.all_zeros
        position: int = nonzero[0]
        return (
            position
            if len(nonzero) == 1 and column_cells[position] == self.one_cells[position]
            else None
        )

    def allowed(self, region: Region) -> CellSet:
        """Return the categories whose columns all lie in a region."""
        categories = (1 << self.all_zeros + (not self.exactly_one)) - 1
        if not region.kept & self.mask and region.within.keys().isdisjoint(self._column_list):
            return categories
        for position, (column, zero_cell, one_cell) in enumerate(self._cells):
            cells = allowed_cells(self.space, region, column)
            if not cells >> zero_cell & 1:
                categories &= 1 << position
            if not cells >> one_cell & 1:
                categories &= ~(1 << position)
        return categories

    def costs(self, cell_costs: Floats) -> Floats:
        """Give each category the total cost of its columns' cells."""
        starts = self.space.offsets[self.columns]
        at_zero, at_one = cell_costs[starts + self.zero_cells], cell_costs[starts + self.one_cells]
        total = at_zero.sum()
        costs: Floats = (total - at_zero).clip(min=0) + at_one
        return costs if self.exactly_one else np.append(costs, total)


class OneHotOracle(CellOracle):
    """Finds only the points that keep to some groups of dummy columns.

    In `space`, 0 and 1 must lie in different cells of each column. `model` is the collapsed model,
    and `oracle_for` returns its oracle over some cells. That is called anew for each question,
    because the owner of the oracle may have closed the last one.
    """

    def __init__(
        self,
        space: Space,
        groups: Sequence[DummyGroup],
        model: Model,
        oracle_for: Callable[[Space], CellOracle],
    ) -> None:
        self.space, self._oracle_for = space, oracle_for
        self._groups = [_Group(group, space) for group in groups]
        self._dummies = mask_of(column for group in groups for column in group.features)
        self._base_space = Space(
            tuple(
                model.inner.space.axes[feature] if self._dummies >> feature & 1 else axis
                for feature, axis in enumerate(space.axes)
            )
        )
        is_plain = np.array([not self._dummies >> feature & 1 for feature in range(len(space))])
        self._is_plain = is_plain
        self._zero_cells = np.zeros(len(space), dtype=np.int64)
        for collapsed_group in self._groups:
            self._zero_cells[collapsed_group.columns] = collapsed_group.zero_cells
        self._plain_cells = is_plain.repeat(space.sizes)
        self._base_plain_cells = is_plain.repeat(self._base_space.sizes)
        self._anchors: tuple[Ints, Ints, bool] | None = None
        """The last anchor, its collapsed form, and whether it keeps to the groups."""
        self.name = self._base.name

    @property
    def _base(self) -> CellOracle:
        return self._oracle_for(self._base_space)

    def find(self, region: Region, wanted: Classes, deadline: Deadline) -> Found | Empty:
        base_region = self._base_region(region)
        if isinstance(base_region, Empty):
            return base_region
        return self._in_columns(self._base.find(base_region, wanted, deadline), region)

    def cheapest(
        self, region: Region, wanted: Classes, costs: Floats, deadline: Deadline
    ) -> Cheapest:
        base_region = self._base_region(region)
        if isinstance(base_region, Empty):
            return Cheapest(None, np.inf, final=True)
        best = self._base.cheapest(base_region, wanted, self._base_costs(costs), deadline)
        return best if best.cells is None else best._replace(cells=self._expanded(best.cells))

    def shortcut(
        self, request: Shortcut[Any], region: Region, wanted: Classes, deadline: Deadline
    ) -> Any:
        """Pass on the searches for one point."""
        if isinstance(request, FewChanges):
            return self._few_changes(request, region, wanted, deadline)
        if not isinstance(request, QuickSearch | NearSearch):
            return None
        base_region = self._base_region(region)
        if isinstance(base_region, Empty):
            return base_region
        search: Shortcut[Any] = request
        answer = self._base.shortcut(search, base_region, wanted, deadline)
        return self._in_columns(answer, region) if isinstance(answer, Found | Empty) else answer

    def sole_causes(
        self, anchor: Array, features: Iterable[int], wanted: Classes, deadline: Deadline
    ) -> Iterator[int]:
        """Let the base test the plain features. Where one column must be 1, none changes alone."""
        listed = list(features)
        if not self._is_valid(anchor):
            return super().sole_causes(anchor, listed, wanted, deadline)
        plain = [feature for feature in listed if not self._dummies >> feature & 1]
        optional = sum(group.mask for group in self._groups if not group.exactly_one)
        columns = [feature for feature in listed if optional >> feature & 1]
        causes = {
            *self._base.sole_causes(self._base_anchor(anchor), plain, wanted, deadline),
            *super().sole_causes(anchor, columns, wanted, deadline),
        }
        return (feature for feature in listed if feature in causes)

    def fewest_changes(
        self, region: Region, moved: FeatureSet, wanted: Classes, at_least: int, deadline: Deadline
    ) -> Found | Empty | None:
        """Try one size, and prove the region empty if no size will do."""
        answer = super().fewest_changes(region, moved, wanted, at_least, deadline)
        if answer is not None:
            return answer
        anything = self.find(self._moving(region, moved), wanted, deadline)
        return anything if isinstance(anything, Empty) else None

    def _few_changes(
        self, request: FewChanges, region: Region, wanted: Classes, deadline: Deadline
    ) -> Found | Empty | None:
        """Search among the points with few changed columns, or return None if that is not easy.

        The base counts a new category as one change, where it is usually two. So its proof that no
        point exists holds here, and its point serves if that has few enough changes here too.
        """
        if not self._is_valid(region.anchor):
            return None
        base_region = self._base_region(region, one_column=request.most == 1)
        if isinstance(base_region, Empty):
            return Empty(ALL_FEATURES)
        costs = None if request.costs is None else self._base_costs(request.costs)
        answer = self._base.shortcut(FewChanges(request.most, costs), base_region, wanted, deadline)
        if not isinstance(answer, Found):
            return None if answer is None else Empty(ALL_FEATURES)
        found = Found.at(self._expanded(answer.cells), region.anchor)
        return found if found.changed.bit_count() <= request.most else None

    def _base_anchor(self, anchor: Ints) -> Ints:
        """Return the same array for the same anchor, so that the base keeps what it has learnt."""
        if self._anchors is None or self._anchors[0] is not anchor:
            base_anchor = anchor.copy()
            categories = [group.category(anchor) for group in self._groups]
            for group, category in zip(self._groups, categories, strict=True):
                base_anchor[group.columns] = 0
                base_anchor[group.first] = category or 0
            self._anchors = anchor, base_anchor, None not in categories
        return self._anchors[1]

    def _is_valid(self, anchor: Ints) -> bool:
        """Tell whether an anchor itself keeps to the groups."""
        self._base_anchor(anchor)
        return self._anchors is not None and self._anchors[2]

    def _base_region(self, region: Region, one_column: bool = False) -> Region | Empty:
        """Collapse a region. With `one_column`, no group may change two of its columns."""
        anchor = self._base_anchor(region.anchor)
        kept = region.kept | self._dummies
        within = {f: cells for f, cells in region.within.items() if not self._dummies >> f & 1}
        for group in self._groups:
            categories, anchor_category = group.allowed(region), anchor.item(group.first)
            if one_column and anchor_category != group.all_zeros:
                categories &= 1 << anchor_category | 1 << group.all_zeros
            if not categories:
                return Empty(group.mask)
            if categories != 1 << anchor_category:
                kept &= ~(1 << group.first)
                within[group.first] = categories
        return Region(anchor, kept, within)

    def _base_costs(self, costs: Floats) -> Floats:
        """Lay the costs of cells out for the collapsed model."""
        offsets = self._base_space.offsets
        base_costs = np.zeros(offsets[-1])
        base_costs[self._base_plain_cells] = costs[self._plain_cells]
        for group in self._groups:
            base_costs[offsets[group.first] : offsets[group.first + 1]] = group.costs(costs)
        return base_costs

    def _expanded(self, base_cells: Ints) -> Ints:
        """Write a point of the collapsed model in the columns."""
        cells = np.where(self._is_plain, base_cells, self._zero_cells)
        for group in self._groups:
            category = base_cells.item(group.first)
            if category != group.all_zeros:
                cells[group.columns[category]] = group.one_cells[category]
        return cells

    def _in_columns(self, answer: Found | Empty, region: Region) -> Found | Empty:
        """Translate the base's answer. A core that has a category has all its columns."""
        if isinstance(answer, Found):
            return Found.at(self._expanded(answer.cells), region.anchor)
        core = answer.core & ~self._dummies
        for group in self._groups:
            if answer.core >> group.first & 1:
                core |= group.mask
        return Empty(core)
