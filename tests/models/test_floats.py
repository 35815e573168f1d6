"""Boundaries among floats, against the numbers that they were made from."""

import math
from decimal import ROUND_CEILING

import numpy as np
import pytest

from xailogic.features.feature import Feature
from xailogic.features.float32_safe import float32_safe_ends, float32_safe_range
from xailogic.features.floats import last_score, rounded, rounded_up


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_the_last_score_that_passes_is_the_threshold_itself(kind):
    info, rng = np.finfo(kind), np.random.default_rng(0)
    spread = rng.normal(size=40) * 10.0 ** rng.integers(-30, 30, 40)
    ends = [info.min, np.nextafter(info.max, kind(0)), 0, info.smallest_subnormal, -info.tiny]
    for level in np.array([*spread, *ends], kind):
        assert last_score(lambda s, level=level: s <= level, np.zeros(1, kind)) == level
    assert last_score(lambda s: s <= info.max, np.zeros(1, kind)) == math.inf
    assert last_score(lambda s: s < info.min, np.zeros(1, kind)) == -math.inf


def test_a_range_that_float32_misreads_to_its_end_holds_no_portable_number():
    feature = Feature("x", float32_differs=((1e30, math.inf),))
    least, most = float32_safe_ends(feature, np.array([1.5, 2e30]), np.array([2.5, math.inf]))
    assert (least[0], most[0]) == float32_safe_range(feature, 1.5, 2.5) == (1.5, 2.5)
    assert least[1] > most[1]
    first, last = float32_safe_range(feature, 2e30, math.inf)
    assert not first <= last


def test_many_numbers_round_up_as_decimals_do():
    rng = np.random.default_rng(0)
    spread = rng.normal(size=4000) * 10.0 ** rng.integers(-12, 18, 4000)
    short = [float(f"{value:.{rng.integers(1, 16)}g}") for value in spread]
    tens = [float(f"{first}e{power}") for power in range(-12, 18) for first in (1, 1 - 1e-15)]
    values = np.array([*spread, *short, *tens, 0, 1e-320, 1e308, math.inf, math.nan])
    values = np.concatenate([values, np.nextafter(values, 0), np.nextafter(values, math.inf)])
    for own in (values, -values):
        expected = [rounded(value, 15, ROUND_CEILING) for value in own]
        np.testing.assert_array_equal(rounded_up(own, 15), expected)
