"""Groups of dummy columns are found from names and values."""

import itertools

import numpy as np
import pandas as pd
import pytest

from xailogic.encode.knowledge import holds
from xailogic.features.feature import Feature
from xailogic.population.dummies import DummyGroup, dummy_groups, groups_kept_by

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "plan": RNG.choice(["a", "b_1", "b_2"], 200),
        "plan_type": RNG.choice(["x", "y", "z z"], 200),
        "city": RNG.choice(["east", "north", "south", "west"], 200),
    }
)


def found(frame):
    features = [Feature(name) for name in frame.columns]
    groups = dummy_groups(features, frame.to_numpy(float))
    return {(tuple(frame.columns[list(g.features)]), g.exactly_one) for g in groups}


@pytest.mark.parametrize("start", ["", "cat__"])
@pytest.mark.parametrize("separator", ["_", "=", ": "])
def test_each_encoded_column_is_one_group(start, separator):
    parts = [pd.get_dummies(TABLE[[c]], prefix=start + c, prefix_sep=separator) for c in TABLE]
    assert found(pd.concat(parts, axis=1)) == {(tuple(part), True) for part in parts}


def test_a_dropped_category_leaves_at_most_one():
    table = TABLE.replace({"b_1": "b", "b_2": "c"})
    parts = [pd.get_dummies(table[[column]], drop_first=True) for column in table]
    assert found(pd.concat(parts, axis=1)) == {(tuple(part), False) for part in parts}


def test_a_group_is_named_by_all_that_its_columns_share():
    frame = pd.get_dummies(TABLE[["plan_type", "city"]]).add_prefix("cat__")
    groups = dummy_groups([Feature(name) for name in frame.columns], frame.to_numpy(float))
    assert [group.prefix for group in groups] == ["cat__plan_type_", "cat__city_"]


def test_flags_and_numbers_with_the_same_prefix_stay_out():
    cities = pd.get_dummies(TABLE[["city"]])
    flags = {name: RNG.integers(0, 2, 200) for name in ("city_is_big", "has_car", "has_phone")}
    assert found(cities.assign(city_size=RNG.integers(0, 3, 200), **flags)) == {
        (tuple(cities), True)
    }
    assert not found(cities.set_axis(["x0", "x1", "x2", "x3"], axis=1))
    assert found(cities.set_axis(["Soil1", "Soil2", "Soil3", "Soil4"], axis=1))


@pytest.mark.parametrize("exactly_one", [False, True])
def test_a_group_and_its_constraint_admit_the_same_points(exactly_one):
    group = DummyGroup("g_", (0, 1, 2, 3, 4), exactly_one)
    points = np.array(list(itertools.product([0, 0.5, 1, np.nan], repeat=5)))
    valid = np.eye(6, 5)[: 5 if exactly_one else 6].tolist()
    expected = [point in valid for point in points.tolist()]
    assert group.holds(points).tolist() == expected
    assert [holds(group.constraint, point) for point in points] == expected


def test_a_row_may_always_stay_as_it_is():
    groups = [DummyGroup("g_", (0, 1), True)]
    assert groups_kept_by(groups, np.array([0.0, 1.0])) == tuple(groups)
    assert groups_kept_by(groups, np.zeros(2)) == (DummyGroup("g_", (0, 1), False),)
    assert groups_kept_by(groups, np.ones(2)) == ()
