"""Make one categorical feature of each group of 0/1 columns that `one_hot=` names.

The delicate case is the *all-zero row*, in which none of a group's columns is 1. After
`get_dummies(drop_first=True)` it stands for the dropped category, and otherwise it is impossible.
The columns' names do not tell which. So the all-zero row is a category of its own if the user, the
data or the trees show that it occurs. Otherwise it is the feature's unseen category, which a row
may still have, and which a result names if it leaves it out.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from xailogic.arrays import Bools, Floats
from xailogic.errors import ModelError
from xailogic.features.conditions import Condition
from xailogic.features.feature import Feature, Indicator, locate, locate_all
from xailogic.features.intake import Intake
from xailogic.importers.tested_columns import OTHER, TestedColumn, columns_of, with_columns
from xailogic.models.model import Model
from xailogic.models.outputs import scored
from xailogic.models.trees import LEAF

OneHot = Mapping[str, Sequence[str | int] | Mapping[Hashable, str | int | None] | str]
"""For each group's name: a prefix, a list of columns, or each category's column."""


@dataclass(frozen=True)
class Group:
    """The columns that together encode one categorical feature."""

    name: str
    columns: dict[Hashable, int | None]
    """The index of each category's column, or None for a category whose column was dropped."""

    @property
    def places(self) -> list[int]:
        """The indices of the group's columns."""
        return [place for place in self.columns.values() if place is not None]

    def fits(self, points: Floats) -> Bools:
        """Tell for each row whether the group's columns hold 0s and at most one 1."""
        bits = points[:, self.places]
        return np.asarray(np.isin(bits, (0, 1)).all(axis=1) & (bits.sum(axis=1) <= 1))


def located_groups(model: Model, one_hot: OneHot | None) -> list[Group]:
    """Find the columns of each group, and check that no column is in two groups."""
    if not isinstance(one_hot, Mapping | None):
        raise ModelError("one_hot must map each group's name to its prefix or its columns")
    groups = []
    ungrouped = set(model.inner.columns.groups.places)
    for name, members in (one_hot or {}).items():
        group = Group(str(name), _columns_by_category(model.features, name, members))
        if not group.places:
            raise ModelError(f"the one-hot group {name!r} has no column")
        if len(ungrouped.intersection(group.places)) < len(group.places):
            raise ModelError(f"the group {name!r} has a column that is already in a group")
        ungrouped -= set(group.places)
        groups.append(group)
    return groups


def _columns_by_category(
    features: Sequence[Feature], name: str, members: Any
) -> dict[Hashable, int | None]:
    """Find the column of each category, from a prefix, a list of columns or a mapping."""
    if isinstance(members, str):
        names = [feature.name for feature in features if feature.name.startswith(members)]
        members = {column.removeprefix(members): column for column in names}
    elif not isinstance(members, Mapping):
        names = [features[index].name for index in locate_all(features, members)]
        prefixed = all(column.startswith((f"{name}_", f"{name}=")) for column in names)
        members = {column[len(name) + 1 :] if prefixed else column: column for column in names}
    return {
        category: None if column is None else locate(features, column)
        for category, column in members.items()
    }


def with_groups(model: Model, groups: Sequence[Group], points: Floats | None) -> Model:
    """Replace each group's columns by one feature. `points` are the data's rows, if any."""
    if not groups:
        return model
    by_place = dict(enumerate(columns_of(model)))
    for group in groups:
        members = {place: by_place.pop(place) for place in group.places}
        if None not in group.columns.values() and _has_all_zero_rows(model, group, points):
            dropped = OTHER if OTHER not in group.columns else f"({OTHER})"
            group = replace(group, columns={**group.columns, dropped: None})
        by_place[min(members)] = _grouped_column(model, group, members)
    return with_columns(model, [by_place[place] for place in sorted(by_place)])


def _grouped_column(
    model: Model, group: Group, members: Mapping[int, TestedColumn]
) -> TestedColumn:
    """Build a group's feature, and restate the tests of its columns as tests of its categories."""
    hot_places = list(group.columns.values())
    feature = Feature(
        group.name,
        "categorical",
        categories=tuple(group.columns),
        accepts_unseen=None not in hot_places,
        one_hot=tuple(
            Indicator(code, model.inner.columns.groups.places[place], model.features[place].name)
            for code, place in enumerate(hot_places)
            if place is not None
        ),
        intake=Intake(absent=model.features[group.places[0]].intake.absent),
    )
    if feature.accepts_unseen:
        hot_places.append(None)
    tests: dict[int, Condition] = {}
    for place, column in members.items():
        codes = [column.feature.encode(float(place == hot)) for hot in hot_places]
        tests |= column.before_table(feature, codes, 0.0).tests
    return TestedColumn(feature, tests)


def _has_all_zero_rows(model: Model, group: Group, points: Floats | None) -> bool:
    """Tell whether the all-zero row is known to occur, in the data or in training."""
    if len(group.places) == 1:
        return True
    if points is not None and (points[:, group.places] == 0).all(axis=1).any():
        return True
    return _has_all_zero_leaf(model, group)


def _has_all_zero_leaf(model: Model, group: Group) -> bool:
    """Tell whether some leaf was fitted that only the group's all-zero row can reach.

    This walks down all trees at once, and keeps for each node the columns that could still be 1.
    """
    body, places = scored(model.inner.body), group.places
    if body is None or not set(places) <= set(model.inner.features_read.tolist()):
        return False
    # For each condition, its column's position in the group, and its truth on 0 and on 1.
    position = np.full(len(model.inner.conditions), -1)
    on_zero, on_one = np.zeros((2, len(model.inner.conditions)), dtype=bool)
    for number, condition in enumerate(model.inner.conditions):
        if condition.feature in places:
            encode = model.features[condition.feature].encode
            position[number] = places.index(condition.feature)
            on_zero[number], on_one[number] = (condition.holds(encode(bit)) for bit in (0, 1))
    trees, nodes = body.trees, body.trees.roots
    could_be_one = np.ones((len(nodes), len(places)), dtype=bool)
    while len(nodes):
        is_leaf = trees.test[nodes] == LEAF
        # CatBoost's symmetric trees have leaves that no row reached, whose values are 0.
        if body.leaf_values[nodes[is_leaf & ~could_be_one.any(axis=1)]].any():
            return True
        nodes, could_be_one = nodes[~is_leaf], could_be_one[~is_leaf]
        test = trees.test[nodes]
        in_group = position[test] >= 0
        separates = np.flatnonzero(in_group & (on_zero[test] != on_one[test]))
        could_be_one[separates, position[test[separates]]] = False
        # The all-zero row takes one branch at a test of the group, and may take both elsewhere.
        goes_high, goes_low = ~in_group | on_zero[test], ~in_group | ~on_zero[test]
        nodes = np.concatenate([trees.high[nodes[goes_high]], trees.low[nodes[goes_low]]])
        could_be_one = np.concatenate([could_be_one[goes_high], could_be_one[goes_low]])
    return False
