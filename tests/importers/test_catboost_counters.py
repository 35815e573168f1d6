"""CatBoost's default categorical features, against its own scores."""

import json
from functools import cache

import catboost
import numpy as np
import pandas as pd
import pytest

import xailogic as xl
from tests.importers.exactness import assert_exact_everywhere
from xailogic.formats.tables import read_table
from xailogic.importers import catboost_counters, joint_splits

CATEGORICAL = ["town", "sex", "plan"]
KINDS = {
    "simple_ctr": ["Borders:TargetBorderCount=3", "Counter:Prior=3"],
    "combinations_ctr": [
        "Buckets:TargetBorderCount=2:Prior=-1",
        "BinarizedTargetMeanValue:TargetBorderCount=3",
        "Counter:Prior=30",
    ],
}
SETUPS = {
    "single": (2, {"max_ctr_complexity": 1}),
    "combined": (2, {}),
    "three classes": (3, {}),
    "lossguide": (2, {"grow_policy": "Lossguide", "max_ctr_complexity": 1}),
    "every kind": (0, KINDS),
}


def table(seed, towns=("east", "north", "", "west")):
    random = np.random.default_rng(seed)
    town, sex, plan = (random.choice(own, 400) for own in (towns, ["f", "m"], [3, 7, 9]))
    age = random.choice([20.0, 30.0, 40.0, np.nan], 400)
    signal = ((town == "east") ^ (plan == 7) ^ (sex == "f")) + 0.6 * ((age > 25) ^ (town == "west"))
    frame = pd.DataFrame({"age": age, "town": town, "sex": sex, "plan": plan})
    return frame, signal + random.normal(0, 0.2, 400)


@cache
def fitted(name):
    classes, options = SETUPS[name]
    frame, signal = table(0)
    kind = catboost.CatBoostClassifier if classes else catboost.CatBoostRegressor
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    # Below 200 trees, CatBoost combines features only when it is asked to.
    options = {"max_ctr_complexity": 4, "learning_rate": 0.5, "depth": 4, **quiet, **options}
    options["model_size_reg"] = 0
    estimator = kind(25, cat_features=CATEGORICAL, **options)
    return estimator.fit(frame, pd.qcut(signal, classes, labels=False) if classes else signal)


def predictor(estimator):
    return lambda rows: estimator.predict([list(row) for row in rows])


def assert_same_scores(model, estimator):
    rows = table(1, ("east", "north", "", "west", "elsewhere"))[0]
    body = model.inner.body
    scores = body.scores(body.trees.reach(model.inner.table.on(model.inner.columns.table(rows))))
    expected = estimator.predict(rows, prediction_type="RawFormulaVal")
    np.testing.assert_array_equal((scores + body.link.offsets).ravel(), expected.ravel())


def test_the_models_have_every_kind_of_counter_and_of_part(tmp_path):
    kinds, parts = set(), set()
    for name in ("combined", "three classes", "every kind"):
        fitted(name).save_model(str(path := tmp_path / "model.json"), format="json")
        counters = json.loads(path.read_text())["features_info"]["ctrs"]
        assert max(len(counter["elements"]) for counter in counters) > 1
        kinds |= {counter["ctr_type"] for counter in counters}
        parts |= {part["combination_element"] for own in counters for part in own["elements"]}
    assert kinds == {"Borders", "Buckets", "BinarizedTargetMeanValue", "Counter"}
    assert parts == {"cat_feature_value", "cat_feature_exact_value", "float_feature"}


@pytest.mark.parametrize("name", SETUPS)
def test_counters_give_catboosts_scores(name):
    cut = {} if SETUPS[name][0] else {"above": 0.5}
    assert_same_scores(xl.load(fitted(name), table(0)[0], **cut), fitted(name))


def test_names_come_from_a_pool_a_csv_or_a_list(tmp_path):
    estimator, frame = fitted("combined"), table(0)[0]
    pool = catboost.Pool(frame, cat_features=CATEGORICAL)
    estimator.save_model(str(path := tmp_path / "model.json"), format="json", pool=pool)
    assert_same_scores(xl.load(path), estimator)
    estimator.save_model(str(path := tmp_path / "model.cbm"))
    frame.to_csv(rows := tmp_path / "rows.csv")
    assert_same_scores(xl.load(path, rows), estimator)
    listed = {name: frame[name].unique() for name in CATEGORICAL}
    assert_same_scores(xl.load(path, categories=listed), estimator)


@pytest.mark.parametrize("name", ["single", "combined"])
def test_a_category_that_the_data_lacks_is_not_taken_for_unseen(name):
    frame = table(0)[0]
    with pytest.raises(xl.ModelError, match="only hashes of the categories"):
        xl.load(fitted(name), frame[frame.town != "north"])


@pytest.mark.parametrize("name", ["single", "combined"])
def test_without_names_a_model_has_stand_ins_that_catboost_takes(name, tmp_path):
    estimator, frame = fitted(name), table(0)[0]
    with pytest.warns(UserWarning, match="pass the training data"):
        model = xl.load(estimator)
    rows = frame.to_numpy(object).tolist()
    assert_exact_everywhere(model, rows, predictor(estimator), tmp_path)
    assert model.inner.columns.row(rows[0]).values[1:] == tuple(rows[0][1:])
    for loaded in (model, xl.load(tmp_path / "saved.json"), xl.load(tmp_path / "saved.lp")):
        assert_same_scores(loaded, estimator)
    frame.to_csv(path := tmp_path / "rows.csv")
    read = [record.values for record in read_table(path, model)]
    np.testing.assert_array_equal(model.predict(read), estimator.predict(frame))


def test_combinations_too_wide_to_list_at_once(monkeypatch):
    monkeypatch.setattr(catboost_counters, "_GRID", 1)
    assert_same_scores(xl.load(fitted("combined"), table(0)[0]), fitted("combined"))


def test_combinations_past_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr(joint_splits, "MOST_NODES", 100)
    with pytest.raises(xl.LimitError, match=r"more than 100 nodes.*max_ctr_complexity=1"):
        xl.load(fitted("combined"), table(0)[0])


def test_a_model_clearly_past_the_limit_is_refused_from_a_sample(monkeypatch):
    source, frame = catboost.sum_models([fitted("combined")] * 20), table(0)[0]
    nodes = len(xl.load(source, frame).inner.body.trees.test)
    monkeypatch.setattr(joint_splits, "MOST_NODES", nodes)
    assert len(xl.load(source, frame).inner.body.trees.test) == nodes
    monkeypatch.setattr(joint_splits, "MOST_NODES", nodes * 2 // 3)
    with pytest.raises(xl.LimitError, match=r"need about [\d,]+ nodes.*max_ctr_complexity=1"):
        xl.load(source, frame)


def test_answers_about_combinations(tmp_path):
    estimator, frame = fitted("combined"), table(0)[0]
    model = xl.load(estimator, frame)
    assert_exact_everywhere(model, frame.to_numpy(object).tolist(), predictor(estimator), tmp_path)
