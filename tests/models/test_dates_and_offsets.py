"""Dates as categories, and rows that carry an offset to their score."""

import json
from datetime import date, datetime

import catboost
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import xailogic as xl
from xailogic.formats.tables import read_table

MONTHS = pd.date_range("2020-01-01", periods=4, freq="MS")
LABELS = [0, 1, 0, 1]
COLUMNS = {
    **{unit: MONTHS.as_unit(unit) for unit in ("s", "ms", "us", "ns")},
    "time zone": MONTHS.tz_localize("Europe/Paris"),
    "times of day": MONTHS + pd.Timedelta("09:30:00.25"),
    "date objects": MONTHS.date,
    "category type": pd.Categorical(MONTHS.as_unit("ns")),
}


def fitted(frame):
    steps = OneHotEncoder(handle_unknown="ignore"), DecisionTreeClassifier(random_state=0)
    return make_pipeline(*steps).fit(frame, LABELS)


@pytest.mark.parametrize("column", COLUMNS)
def test_dates_work_from_frames_and_files_and_can_be_saved(column, tmp_path):
    frame = pd.DataFrame({"month": COLUMNS[column]})
    source = fitted(frame)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    models = [xl.load(source, data=data) for data in (frame, tmp_path / "rows.csv", None)]
    for name in ("model.json", "model.lp"):
        models[0].save(tmp_path / name)
        models.append(xl.load(tmp_path / name))
    for model in models:
        assert model.features[0].categories == tuple(frame.month)
        from_file = [record.values for record in read_table(tmp_path / "rows.csv", model)]
        for rows in (frame, frame.to_numpy(), pl.from_pandas(frame), from_file):
            assert model.predict(rows).tolist() == LABELS
    change = xl.Explainer(models[-1]).counterfactual(frame.iloc[0])
    assert source.predict(pd.DataFrame([change.instance], columns=["month"])).tolist() == [1]
    assert str(change.instance[0])[:10] in json.dumps(change.to_dict())


@pytest.fixture(scope="module")
def monthly():
    return xl.load(fitted(pd.DataFrame({"month": MONTHS})))


def test_every_unit_is_the_same_date(monthly):
    for unit in ("M", "D", "h", "s", "ns"):
        matrix = MONTHS.to_numpy().astype(f"datetime64[{unit}]")[:, None]
        assert monthly.predict(matrix).tolist() == LABELS
        assert monthly.predict(list(matrix)).tolist() == LABELS
        assert monthly.predict([[value] for value in matrix.flat]).tolist() == LABELS
    assert monthly.predict(pl.DataFrame({"month": list(MONTHS.date)})).tolist() == LABELS


@pytest.mark.parametrize("value", ["2020-02-01", date(2020, 2, 1), 18293])
def test_a_date_of_another_type_is_never_silently_unseen(monthly, value):
    with pytest.raises(xl.DataError, match="'month'"):
        monthly.predict(pd.DataFrame({"month": [value]}))


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        (["2020/2/1", "2020-02-01T00:00", "01.02.2020"], datetime(2020, 2, 1)),
        (["01/02/2020", "31/12/2020"], datetime(2020, 2, 1)),
        (["2/1/2020 0:00", "12/31/2020 0:00"], datetime(2020, 2, 1)),
        (["01/02/2020"], "could be 2020-01-02 or 2020-02-01; write the year first"),
        (["01/02/2020", "31/12/2020", "12/31/2020"], "could be 2020-01-02 or 2020-02-01"),
        (["Feb-20"], "must be a date such as 2024-12-31, not 'Feb-20'"),
        (["2020-02-01 00:00+01:00"], "has no category 2020-02-01 00:00:00+01:00"),
    ],
)
def test_dates_as_spreadsheets_write_them(monthly, entries, expected, tmp_path):
    (path := tmp_path / "rows.csv").write_text("\n".join(["month", *entries]))
    first = read_table(path, monthly).records[0]
    assert expected in (first.values or str(first.error))


def test_rows_with_an_offset_are_refused_wherever_they_are_read():
    rows = np.array([[0.0], [1.0], [2.0], [3.0]])
    source = DecisionTreeClassifier(random_state=0).fit(rows, LABELS)
    explainer = xl.Explainer(source)
    readers = [
        explainer.model.predict,
        explainer.reason,
        lambda data: xl.load(source, data=data),
        lambda data: xl.Explainer(explainer.model, data=data),
    ]
    with_offsets = {
        "base_margin": xgboost.DMatrix(rows[1:2], base_margin=[0.0]),
        "baseline": catboost.Pool(rows[1:2], [1], baseline=[0.5]),
    }
    for name, data in with_offsets.items():
        for read in readers:
            with pytest.raises(xl.DataError, match=f"has a {name}, an offset"):
                read(data)
    for data in (xgboost.DMatrix(rows), catboost.Pool(rows)):
        assert explainer.model.predict(data).tolist() == LABELS
