"""What is remembered from one row to the next changes no answer, and leaves in no pickle."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier

import xailogic as xl
from xailogic.features.extents import Extent
from xailogic.features.float32_safe import float32_safe_ends, float32_safe_range


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "income": np.where(rng.random(400) < 0.1, np.nan, rng.normal(50, 9, 400).round(2)),
            "age": rng.integers(18, 80, 400),
            "home": pd.Categorical(rng.choice(["own", "rent", "other"], 400)),
            "grade": pd.Categorical(rng.choice([1, 2, 7], 400)),
        }
    )
    score = rows.income.fillna(45) + rows.age / 3 + 8 * (rows.home == "own") - 6 * (rows.grade == 7)
    labels = score + rng.normal(0, 3, 400) > 67
    return LGBMClassifier(n_estimators=15, verbose=-1, n_jobs=1).fit(rows, labels), rows


def saved(result):
    return result.to_dict() | {"seconds": 0, "text": str(result)}


@pytest.mark.parametrize("kind", ["reason", "counterfactual", "principal_reasons"])
def test_an_answer_does_not_depend_on_the_rows_before_it(fitted, kind):
    model, data = fitted
    rows = data[:40]
    forwards = xl.Explainer(model, data=data).explain_many(rows, kind)
    backwards = xl.Explainer(model, data=data).explain_many(rows[::-1], kind)
    assert list(map(saved, forwards)) == list(map(saved, backwards))[::-1]
    for number in (13, 26, 39):
        alone = getattr(xl.Explainer(model, data=data), kind)(rows[number : number + 1])
        assert saved(alone) == saved(forwards[number])


def test_a_pickled_model_does_not_show_which_row_was_asked_about(fitted):
    pickles = []
    for row in ([35.5, 20, "houseboat", 7], [math.nan, 75, "own", 1], [61.0, 50, "rent", 2]):
        explainer = xl.Explainer(fitted[0], data=fitted[1])
        str(explainer.reason(dict(zip(fitted[1].columns, row, strict=True))))
        pickles.append(pickle.dumps(explainer.model))
    for trace in (b"houseboat", b"Extent", b"_admitted"):
        assert not any(trace in own for own in pickles)


@pytest.mark.parametrize("decimals", [None, 0, 2])
def test_a_shared_print_is_the_one_that_the_value_would_get_alone(decimals):
    rng, feature = np.random.default_rng(1), xl.Feature("x")
    for _ in range(300):
        low = float(np.float32(round(rng.normal() * 10.0 ** rng.integers(-2, 5), rng.integers(6))))
        high = low + max(abs(low), 1) * 10.0 ** rng.integers(-8, 2)
        extent = Extent(feature, ((low, high),))
        shares = 10 ** rng.uniform(-9, 0, 4)
        values = [math.nextafter(low, high), high, *(low + (high - low) * shares).tolist()]
        for value in values + (high - (high - low) * shares).tolist():
            own = extent.printed_intervals(value, decimals)
            assert extent.describe(value, decimals) == extent._written(own)
            assert extent.needs_float64(value, decimals) == extent._leaves_in_float32(own)


@pytest.mark.parametrize("integer", [False, True])
def test_one_range_has_the_safe_ends_that_it_has_among_many(integer):
    feature = xl.Feature("x", integer=integer)
    sizes = np.r_[0:12, 0.1, 29.85, 999_999, 2**24 - 3 : 2**24 + 4, 123_456_789]
    ends = np.r_[sizes, -sizes]
    firsts, lasts = float32_safe_ends(feature, ends, ends + 1000)
    alone = [float32_safe_range(feature, end, end + 1000) for end in ends.tolist()]
    assert alone == list(zip(firsts, lasts, strict=True))
