import itertools
import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fuzz import FUZZ
from xailogic.features.conditions import Condition, ConditionTable
from xailogic.features.feature import Feature
from xailogic.features.space import Space

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60 * FUZZ)
numbers = st.floats(-1e30, 1e30) | st.sampled_from([0.0, -0.0, 0.5, 1.0, 2.0, 2.5, 5e-324])
conditions = st.builds(
    Condition,
    st.just(0),
    st.lists(numbers, max_size=3, unique=True).map(sorted).map(tuple),
    st.booleans(),
    st.booleans(),
)


def beside(values):
    return [math.nextafter(v, toward) for v in values for toward in (-math.inf, v, math.inf)]


@seeded
@given(st.lists(conditions, min_size=1, max_size=4), st.booleans())
def test_cells_and_conditions_agree_at_every_cut(some, integer):
    feature = Feature("f", missing=True, accepts_missing=True, integer=integer)
    space = Space.of([feature], some)
    (axis,) = space.axes
    codes = beside([0.0, *(cut for condition in some for cut in condition.cuts)])
    if integer:
        codes = [float(whole(code)) for code in codes for whole in (math.floor, math.ceil)]
    truth = ConditionTable(some, 1).on(np.array([*codes, math.nan])[:, None]).matrix()
    for code, row in zip([*codes, math.nan], truth, strict=True):
        cell = axis.cell(code)
        assert space.cells(np.array([code])).tolist() == [cell]
        assert code in axis.extent(1 << cell)
        for condition, vectorised in zip(some, row, strict=True):
            flips = sum(cut < code for cut in condition.cuts)
            expected = condition.missing if math.isnan(code) else condition.below ^ (flips % 2)
            assert bool(axis.cells(condition) >> cell & 1) == vectorised == expected
        for other in range(axis.size):
            assert axis.cell(axis.typical(other, code)) == other


@seeded
@given(st.lists(numbers, min_size=1, max_size=3, unique=True), numbers)
def test_a_printed_condition_holds_of_its_row_and_of_nothing_outside_its_cell(cuts, value):
    (axis,) = Space.of([Feature("f")], [Condition(0, tuple(sorted(cuts)))]).axes
    for code in [value, *beside(cuts)]:
        text = axis.extent(1 << axis.cell(code)).describe(code).replace(" = ", " == ")
        # Read numbers as floats, as a reader would: Python compares long integers exactly.
        text = re.sub(r"-?\d[\d.e+-]*", lambda number: repr(float(number[0])), text)
        assert eval(text, {"f": code})
        for other in beside(beside(cuts)):
            assert not eval(text, {"f": other}) or axis.cell(other) == axis.cell(code)


@pytest.mark.parametrize(
    ("feature", "cuts", "cell", "text"),
    [
        (Feature("age", integer=True), (40.5,), 0, "age <= 40"),
        (Feature("age", integer=True), (39.5, 40.5), 1, "age = 40"),
        (Feature("size"), (2.5,), 1, "size >= 2.500001"),
        (Feature("size"), (16.79999828338623,), 1, "size >= 16.8"),
        (Feature("a\x1b[31m"), (1.0, 2.0), 1, "1.000001 <= 'a\\x1b[31m' <= 2"),
        (Feature("home", "categorical", categories=("own", "rent")), (), 1, "home = rent"),
    ],
)
def test_how_cells_read(feature, cuts, cell, text):
    (axis,) = Space.of([feature], [Condition(0, cuts)]).axes
    assert str(axis.extent(1 << cell)) == text


def test_each_pattern_of_gaps_and_unseen_categories_gets_its_own_cells():
    traits = {"categories": ("a", "b"), "accepts_missing": True, "accepts_unseen": True}
    space = Space.of([Feature(name, "categorical", **traits) for name in "xyz"], ())
    for codes in [*itertools.product([0, 2, math.nan], repeat=3)] * 2:
        axes = space.admitting(np.array(codes)).axes
        assert [axis.missing for axis in axes] == list(map(math.isnan, codes))
        assert [axis.size for axis in axes] == [2 + (code != 0) for code in codes]


def test_portable_ends_found_together_are_those_found_for_each_feature_alone():
    rng = np.random.default_rng(0)
    features = [
        Feature("a"),
        Feature("b", integer=True),
        Feature("c", "categorical", categories=("x", "y")),
        Feature("d", missing=True, accepts_missing=True),
        Feature("e", float32_differs=((0.25, 0.75),)),
        Feature("f", integer=True),
    ]
    conditions = [Condition(f, (cut,)) for f in (0, 1, 3, 4) for cut in rng.normal(0, 3, f + 2)]
    together, alone = (Space.of(features, conditions) for _ in range(2))
    expected = [axis.float32_safe for axis in alone.axes]
    np.testing.assert_array_equal(together.float32_safe, np.hstack(expected))
    for axis, own in zip(together.axes, expected, strict=True):
        np.testing.assert_array_equal(axis.float32_safe, own)
