"""Boundaries among floats, against the numbers that they were made from."""

import math

import numpy as np
import pytest

from xailogic.models.features import Feature
from xailogic.models.floats import last_score
from xailogic.models.portable import portable_ends, portable_range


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
    least, most = portable_ends(feature, np.array([1.5, 2e30]), np.array([2.5, math.inf]))
    assert (least[0], most[0]) == portable_range(feature, 1.5, 2.5) == (1.5, 2.5)
    assert least[1] > most[1]
    first, last = portable_range(feature, 2e30, math.inf)
    assert not first <= last
