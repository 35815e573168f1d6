"""Dates and durations that a source takes for numbers."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import xailogic as xl
from xailogic.errors import DataError


def stays(unit):
    days = np.arange(40)
    start = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    X = pd.DataFrame({"start": start.as_unit(unit), "length": pd.to_timedelta(days % 4, "D")})
    return X, (days >= 20) & (days % 4 >= 2)


def scaled():
    steps = make_column_transformer((StandardScaler(), ["start"]), (StandardScaler(), ["length"]))
    return make_pipeline(steps, DecisionTreeClassifier(random_state=0))


@pytest.mark.parametrize("unit", ["s", "ns"])
def test_times_are_read_and_printed_as_times(unit, tmp_path):
    X, y = stays(unit)
    pipeline = scaled().fit(X, y)
    xl.load(pipeline, X).save(tmp_path / "model.json")
    ex = xl.Explainer(xl.load(tmp_path / "model.json"), data=X)
    assert (ex.model.predict(X) == y).all() and (xl.load(pipeline).predict(X) == y).all()
    reason = ex.reason({"start": datetime(2024, 2, 5), "length": timedelta(days=3)})
    assert reason.conditions() == ["start >= 2024-01-23", "length >= 2 days"]
    change = ex.counterfactual(X.iloc[-1])
    changed = pd.DataFrame([change.instance], columns=X.columns).astype(X.dtypes)
    assert not pipeline.predict(changed)[0]
    assert ex.query(
        'forall x: (Full(x) and x.start > "2024-01-25" and x.length >= "2 days" -> Class(x, 1))'
    ).holds
    assert xl.check(xl.certify(ex, [reason, change]), ex.model)
    X.to_csv(tmp_path / "rows.csv", index=False)
    assert [r.prediction for r in ex.explain_many(tmp_path / "rows.csv")] == y.tolist()


def test_a_time_that_the_source_would_misread_is_refused():
    X, y = stays("s")
    model = xl.load(scaled().fit(X, y), X)
    with pytest.raises(DataError, match="counts a column's own units"):
        model.predict(stays("ns")[0])
    with pytest.raises(DataError, match="NaT"):
        model.predict(X.assign(start=X.start.shift()))


def test_a_date_that_a_step_turns_into_a_number_still_prints_as_a_date():
    X, y = stays("us")
    counts = FunctionTransformer(lambda rows: rows.astype("int64"))
    pipeline = make_pipeline(counts, DecisionTreeClassifier(random_state=0)).fit(X, y)
    ex = xl.Explainer(xl.load(pipeline, X, after="functiontransformer"))
    assert ex.reason(X.iloc[-1]).conditions() == ["start >= 2024-01-23", "length >= 2 days"]
    changed = ex.model.source_rows([ex.counterfactual(X.iloc[-1]).instance])
    assert not pipeline[-1].predict(pd.DataFrame(changed, columns=X.columns))[0]


@pytest.mark.parametrize(
    ("convert", "condition"),
    [
        (lambda X: X.to_numpy(), "x0 >= 2024-01-21"),
        (
            lambda X: X.assign(start=X.start.dt.tz_localize("Etc/GMT-1")),
            "start >= 2024-01-21 00:00:00+00:00",
        ),
    ],
)
def test_a_matrix_of_dates_and_dates_with_a_time_zone(convert, condition):
    X, y = convert(stays("us")[0][["start"]]), np.arange(40) >= 20
    ex = xl.Explainer(DecisionTreeClassifier().fit(X, y), data=X)
    assert (ex.model.predict(X) == y).all()
    assert ex.reason(X[-1:]).conditions() == [condition]
    assert not ex.reason(ex.counterfactual(X[-1:]).instance).prediction
