"""Every estimator against its own predict(), on rows at its thresholds."""

import numpy as np
import pytest

import xailogic as xl
from tests.formats.sources import (
    CLASSIFIERS,
    NUMBERS,
    REGRESSORS,
    fitted,
    loaded,
    predictions,
    telling_rows,
)
from xailogic.models.outputs import scored

pytestmark = pytest.mark.filterwarnings("ignore")


def sums(model, rows):
    body = scored(model.body)
    return body.scores(body.trees.reach(model.table.on(model.columns.table(rows))))


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_labels_and_probabilities_are_the_librarys(name):
    estimator, frame = fitted(name)
    model = loaded(name)
    assert [feature.name for feature in model.features] == list(frame.columns)
    assert len(set(model.predict(frame))) > 1
    for rows in (frame, telling_rows(name, model, frame)):
        np.testing.assert_array_equal(model.predict(rows), predictions(estimator, rows))
        link = scored(model.body).link
        if link.function != "margin":
            ours = link(sums(model, rows))
            theirs = estimator.predict_proba(rows)[:, -ours.shape[1] :]
            np.testing.assert_array_max_ulp(ours, theirs.astype(ours.dtype), 2)


RAW = {
    "xgboost": lambda estimator, rows: estimator.predict(rows, output_margin=True),
    "lightgbm": lambda estimator, rows: estimator.predict(rows, raw_score=True),
    "boosting": lambda estimator, rows: estimator.decision_function(rows),
    "histogram": lambda estimator, rows: estimator.decision_function(rows),
}


@pytest.mark.parametrize("name", [name for name in CLASSIFIERS if name.split()[0] in RAW])
def test_sums_are_equal_to_the_last_bit(name):
    estimator, frame = fitted(name)
    model = loaded(name)
    rows = telling_rows(name, model, frame)
    theirs = RAW[name.split()[0]](estimator, rows)
    np.testing.assert_array_equal(sums(model, rows), theirs.reshape(len(rows), -1))


@pytest.mark.parametrize("name", [name for name in CLASSIFIERS if name.startswith("catboost")])
def test_catboost_sums_are_equal_to_the_last_bit(name):
    estimator, frame = fitted(name)
    model = loaded(name)
    rows = telling_rows(name, model, frame)
    theirs = estimator.predict(rows, prediction_type="RawFormulaVal").reshape(len(rows), -1)
    link = model.body.link
    np.testing.assert_array_equal(sums(model, rows) * link.scale + link.offsets, theirs)


@pytest.mark.parametrize("name", REGRESSORS)
def test_a_regressor_is_cut_exactly_at_values_that_it_gives(name):
    estimator, frame = fitted(name)
    rows = telling_rows(name, loaded(name, above=1), frame)
    values = predictions(estimator, rows).astype(float)
    low, high = np.unique(values)[[2, -3]].tolist()
    for options, expected in [
        ({"above": low}, values > low),
        ({"above": np.nextafter(low, -np.inf)}, values >= low),
        ({"below": high}, values < high),
        ({"above": low, "below": high}, (values > low) & (values < high)),
        ({"above": 1e9}, values > 1e9),
    ]:
        model = loaded(name, **options)
        np.testing.assert_array_equal(model.predict(rows) == model.classes[1], expected)


@pytest.mark.parametrize(
    "name",
    [
        *("tree", "forest", "forest of three classes", "bagging", "adaboost", "boosting from zero"),
        *("histogram", "xgboost", "lightgbm forest", "lightgbm one against all", "catboost"),
        "imputed, encoded and scaled",
    ],
)
def test_a_probability_is_cut_exactly_at_values_that_it_takes(name):
    estimator, frame = fitted(name)
    model = loaded(name)
    rows = telling_rows(name, model, frame)
    for label, values in zip(model.classes, estimator.predict_proba(rows).T, strict=True):
        values = values.astype(float)
        levels = np.unique(values)
        for level in levels[:: max(1, len(levels) // 4)].tolist():
            for side, expected in [("above", values > level), ("below", values < level)]:
                cut = xl.load(model, label=label, **{side: level})
                np.testing.assert_array_equal(cut.predict(rows) == cut.classes[1], expected)


@pytest.mark.parametrize("name", [name for name in CLASSIFIERS if "stopped early" in name])
def test_early_stopping_cases_do_stop(name):
    model = loaded(name)
    assert len(model.body.trees) < 8 * len(model.body.base)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((name, ("a", "size")) for name in ("forest", "extra trees", "histogram")),
        # NaN in "a" goes right, as it does in a model that never saw one.
        ("xgboost", ("size",)),
        *((name, ("a", "size")) for name in ("lightgbm gaps", "catboost", "imputer")),
        *((name, ()) for name in ("forest of three classes", "extra tree", "xgboost exact")),
        *((name, ()) for name in ("xgboost softmax", "xgboost missing=0", "lightgbm")),
    ],
)
def test_a_feature_may_be_missing_where_training_had_gaps(name, expected):
    assert loaded(name).space.possibly_missing == expected


@pytest.mark.parametrize(
    "name",
    [
        *("standard scaler", "min-max scaler", "two scalers", "power", "quantiles", "logarithm"),
        *("binarizer", "bins", "imputed, encoded and scaled"),
    ],
)
def test_float32_data_gives_the_float32_reading_of_a_pipeline(name):
    estimator, frame = fitted(name)
    single = dict.fromkeys(NUMBERS, np.float32)
    model = xl.load(estimator, frame.astype(single))
    rows = telling_rows(name, model, frame).astype(single)
    rows = rows[rows["size"] > 0]
    np.testing.assert_array_equal(model.predict(rows), predictions(estimator, rows))


def test_a_float32_row_is_refused_where_the_float64_reading_differs(tmp_path):
    estimator, frame = fitted("standard scaler")
    loaded("standard scaler").save(tmp_path / "model.json")
    model = xl.load(tmp_path / "model.json")
    rows = telling_rows("standard scaler", model, frame).astype(np.float32)
    theirs = predictions(estimator, rows)
    differs = theirs != model.predict(rows.astype(float))
    assert differs.any()
    for number in np.flatnonzero(differs):
        for row in (rows.iloc[number], rows[number : number + 1], list(rows.to_numpy()[number])):
            with pytest.raises(xl.DataError, match="differently in float32 and float64"):
                model.columns.row(row)
    with pytest.raises(xl.DataError, match="differently in float32 and float64"):
        model.predict(rows)
    ordinary = frame.astype(np.float32)
    np.testing.assert_array_equal(model.predict(ordinary), predictions(estimator, ordinary))
