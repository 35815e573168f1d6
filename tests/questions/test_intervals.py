"""The interval of a plan's changed number, against the source model at every whole number."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier

import xailogic as xl

LIMITS = {
    None: lambda rows: rows.a == rows.a,
    "x.a >= 8 and x.b <= 24": lambda rows: (rows.a >= 8) & (rows.b <= 24),
    "x.a + 2 * x.b < 70": lambda rows: rows.a + 2 * rows.b < 70,
    "x.a <= 12 or x.a >= 2 * x.b - 9": lambda rows: (rows.a <= 12) | (rows.a >= 2 * rows.b - 9),
}


@pytest.fixture(scope="module", params=[2, 3], ids=["two classes", "three classes"])
def trained(request):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(0, 31, (600, 3)), columns=list("abc"))
    score = np.sin(data.a / 5) + data.b / 15 + data.c / 30 + rng.normal(0, 0.2, len(data))
    labels = pd.qcut(score, request.param, labels=False)
    return LGBMClassifier(n_estimators=15, verbose=-1).fit(data, labels), data


@pytest.mark.parametrize("limit", LIMITS)
@pytest.mark.parametrize("option", ["where", "assume"])
def test_an_interval_is_the_longest_that_keeps_the_class_and_the_limits(trained, limit, option):
    model, data = trained
    explainer = xl.Explainer(model, data=data, assume=limit if option == "assume" else None)
    seen = 0
    for _, row in data[LIMITS[limit](data)].head(12).iterrows():
        plan = explainer.counterfactual(row, where=limit if option == "where" else None)
        changed = pd.DataFrame([plan.instance], columns=data.columns)
        for name, (low, high) in plan.intervals.items():
            line = changed.loc[[0] * 31].assign(**{name: range(31)})
            works = (model.predict(line) == model.predict(changed)) & LIMITS[limit](line).to_numpy()
            assert low <= plan.changes[name] <= high
            assert works[low : high + 1].all()
            assert low == 0 or not works[low - 1]
            assert high == 30 or not works[high + 1]
            seen += 1
    assert seen >= 12


def test_the_text_does_not_offer_two_needed_changes_as_a_choice():
    data = pd.DataFrame([(a, b) for a in range(10) for b in range(10)] * 3, columns=["a", "b"])
    model = LGBMClassifier(verbose=-1).fit(data, (data.a >= 5) & (data.b >= 7))
    plan = xl.Explainer(model, data=data).counterfactual({"a": 0, "b": 0})
    assert (
        "works for: a from 5 to 9, and for b from 7 to 9, while the other changes are as shown"
    ) in str(plan)
