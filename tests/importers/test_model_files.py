"""Boosters and saved files, against the library's own reading of them."""

import json
import pickle
import re
import subprocess
import sys

import catboost
import joblib
import lightgbm
import numpy as np
import pytest
import skops.io
import xgboost
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import xailogic as xl
from tests.fuzz import FUZZ
from tests.importers.sources import CLASSIFIERS, fitted, loaded, predictions, table, telling_rows
from xailogic import files

pytestmark = pytest.mark.filterwarnings("ignore")


def named(library):
    return [name for name in CLASSIFIERS if name.startswith(library)]


def assert_same(name, model, predict):
    rows = telling_rows(name, model, fitted(name)[1])
    np.testing.assert_array_equal(model.predict(rows), np.ravel(predict(rows)))


def labels(outputs):
    return outputs.argmax(axis=1) if outputs.ndim == 2 else outputs > 0.5


@pytest.mark.parametrize("suffix", ["json", "ubj"])
@pytest.mark.parametrize("name", named("xgboost"))
def test_xgboost_files(name, suffix, tmp_path):
    path = tmp_path / f"model.{suffix}"
    fitted(name)[0].save_model(path)
    again = xgboost.XGBClassifier(enable_categorical=True)
    again.load_model(path)
    assert_same(name, xl.load(path), again.predict)


@pytest.mark.parametrize("name", named("xgboost"))
def test_an_xgboost_booster_uses_every_tree(name):
    booster = fitted(name)[0].get_booster()

    def predict(rows):
        outputs = booster.predict(xgboost.DMatrix(rows, enable_categorical=True))
        return outputs if "softmax" in name else labels(outputs)

    model = xl.load(booster)
    assert len(model.inner.body.trees) == len(booster.get_dump()) or "vector" in name
    assert_same(name, model, predict)


@pytest.mark.parametrize("name", named("lightgbm"))
def test_lightgbm_boosters_and_text(name, tmp_path):
    path = tmp_path / "model.txt"
    fitted(name)[0].booster_.save_model(path)
    booster = lightgbm.Booster(model_file=path)
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    for source in (path, booster):
        assert_same(name, xl.load(source), lambda rows: labels(booster.predict(rows)))


@pytest.mark.parametrize("form", ["cbm", "json"])
@pytest.mark.parametrize("name", named("catboost"))
def test_catboost_files(name, form, tmp_path):
    estimator, frame = fitted(name)
    estimator.save_model(str(path := tmp_path / f"model.{form}"), format=form)
    assert_same(name, xl.load(path, frame), estimator.predict)


def test_catboost_json_with_a_pool_names_its_categories(tmp_path):
    estimator, frame = fitted("catboost categories")
    pool = catboost.Pool(frame, cat_features=["colour", "code"])
    estimator.save_model(str(path := tmp_path / "model.json"), format="json", pool=pool)
    model = xl.load(path)
    assert {"green", "(other)"} <= set(model.features[3].categories)
    np.testing.assert_array_equal(model.predict(frame), estimator.predict(frame))


@pytest.mark.parametrize("classes", [["no", "yes"], [False, True], [1.5, 4.0], [5, -2, 9]])
def test_catboost_labels_threshold_scale_and_bias(classes):
    frame, codes = table(classes=len(classes))
    estimator = catboost.CatBoostClassifier(6, depth=3, verbose=0, allow_writing_files=False)
    estimator.fit(frame, np.array(classes)[codes])
    estimator.set_scale_and_bias(1.7, [0.02] if len(classes) == 2 else [0.02, 0.0, -0.01])
    if len(classes) == 2:
        estimator.set_probability_threshold(0.55)
    model = xl.load(estimator)
    assert [(c, type(c)) for c in model.classes] == [(c, type(c)) for c in sorted(classes)]
    assert list(map(str, model.predict(frame))) == list(map(str, predictions(estimator, frame)))


def test_files_load_without_any_training_library(tmp_path):
    fitted("xgboost categories")[0].save_model(tmp_path / "x.json")
    fitted("xgboost categories")[0].save_model(tmp_path / "x.ubj")
    fitted("lightgbm categories")[0].booster_.save_model(tmp_path / "l.txt")
    fitted("catboost")[0].save_model(str(tmp_path / "c.json"), format="json")
    fitted("xgboost categories")[1].to_csv(tmp_path / "rows.csv")
    script = (
        "import sys, xailogic\n"
        "for name in ('x.json', 'x.ubj', 'l.txt', 'c.json'): xailogic.load(name, 'rows.csv')\n"
        "heavy = {'xgboost', 'lightgbm', 'catboost', 'sklearn', 'pandas', 'scipy'}\n"
        "print(*heavy & set(sys.modules))"
    )
    ran = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert (ran.returncode, ran.stdout.strip(), ran.stderr) == (0, b"", b"")


def test_xgboost_files_in_later_layouts_are_read_or_refused(tmp_path):
    estimator = fitted("xgboost dart", 9, 3)[0]
    document = json.loads(estimator.get_booster().save_raw("json"))
    booster = document["learner"]["gradient_booster"]
    stored = booster.get("gbtree", booster)["model"]
    stored["weight_drop"] = booster.get("weight_drop") or stored["weight_drop"]
    document["learner"]["gradient_booster"] = {"name": "gbtree", "model": stored}
    (path := tmp_path / "model.json").write_text(json.dumps(document))
    np.testing.assert_array_equal(
        xl.load(path).inner.body.values, xl.load(estimator).inner.body.values
    )
    stored["tree_scales"] = [2.0]
    path.write_text(json.dumps(document))
    with pytest.raises(xl.ModelError, match="saves 'tree_scales', which is not known"):
        xl.load(path)


def test_non_ascii_xgboost_categories_come_from_the_data():
    frame, codes = table("typed")
    names = {"red": "röd", "green": "grön", "blue": "blå", "teal": "青"}
    frame = frame.assign(colour=frame.colour.cat.rename_categories(names))
    estimator = xgboost.XGBClassifier(n_estimators=4, enable_categorical=True).fit(frame, codes)
    if cut_short := tuple(map(int, xgboost.__version__.split(".")[:2])) < (3, 4):
        with pytest.raises(xl.ModelError, match="non-ASCII category names of 'colour'"):
            xl.load(estimator)
    model = xl.load(estimator, frame if cut_short else None)
    assert set(model.features[3].categories) == set(names.values())
    np.testing.assert_array_equal(model.predict(frame), estimator.predict(frame))


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_categories_given_as_codes(library):
    frame, codes = table("mixed")
    matrix = frame[["a", "code"]].to_numpy()
    if library == "xgboost":
        options = {"feature_types": ["q", "c"], "enable_categorical": True}
        estimator = xgboost.XGBClassifier(n_estimators=5, **options).fit(matrix, codes)
    else:
        estimator = lightgbm.LGBMClassifier(
            n_estimators=9, verbose=-1, n_jobs=1, min_data_per_group=5
        )
        estimator.fit(matrix, codes, categorical_feature=[1])
    model = xl.load(estimator)
    assert [feature.kind for feature in model.features] == ["numeric", "categorical"]
    rows = np.array([[a, code] for a in matrix[:50, 0] for code in [*range(-2, 40), np.nan]])
    np.testing.assert_array_equal(model.predict(rows), estimator.predict(rows))


def test_xgboost_knows_whole_and_boolean_columns():
    frame, codes = table()
    frame = frame.assign(a=frame.a > 0).astype({"count": int})
    estimator = xgboost.XGBClassifier(n_estimators=4).fit(frame, codes)
    for source in (estimator, estimator.get_booster()):
        kinds = [(feature.kind, feature.integer) for feature in xl.load(source).features]
        assert kinds == [("boolean", False), ("numeric", True), ("numeric", False)]


def test_catboost_in_a_pipeline_takes_category_names_from_the_data():
    frame, codes = table("mixed")
    steps = make_column_transformer((StandardScaler(), ["a"]), ("passthrough", ["colour"]))
    last = clone(fitted("catboost")[0]).set_params(cat_features=[1])
    pipeline = make_pipeline(steps, last).fit(frame, codes)
    np.testing.assert_array_equal(xl.load(pipeline, frame).predict(frame), pipeline.predict(frame))


def test_lightgbm_ordered_categories_that_fit_one_column_only():
    frame, codes = table("typed")
    frame = frame.assign(colour=frame.colour.cat.as_ordered()).rename(columns={"a": "the a"})
    estimator = lightgbm.LGBMClassifier(n_estimators=9, verbose=-1, n_jobs=1).fit(frame, codes)
    for data in (None, frame):
        model = xl.load(estimator, data)
        np.testing.assert_array_equal(model.predict(frame), estimator.predict(frame))


def test_a_model_fitted_on_a_sparse_matrix_reads_dense_rows():
    frame, codes = table()
    sparse = pytest.importorskip("scipy.sparse").csr_matrix(frame.to_numpy())
    estimator = xgboost.XGBClassifier(n_estimators=5).fit(sparse, codes)
    rows = sparse.toarray()
    np.testing.assert_array_equal(xl.load(estimator).predict(rows), estimator.predict(rows))


@pytest.mark.parametrize(
    "name",
    [
        "tree",
        "boosting",
        "histogram categories",
        "search",
        "tuned threshold",
        "logarithm",
        "target",
    ],
)
def test_skops_files(name, tmp_path):
    estimator = fitted(name)[0]
    skops.io.dump(estimator, path := tmp_path / "model.skops")
    assert_same(name, xl.load(path), estimator.predict)


def test_a_skops_file_with_other_types_needs_trust(tmp_path):
    estimator = fitted("xgboost")[0]
    skops.io.dump(estimator, path := tmp_path / "model.skops")
    with pytest.raises(xl.ModelError, match=r"holds xgboost.*trust_pickle=True or --trust-pickle"):
        xl.load(path)
    assert_same("xgboost", xl.load(path, trust_pickle=True), estimator.predict)


@pytest.mark.parametrize(
    ("field", "value"), [("left_child", 9999), ("left_child", 0), ("feature", 99)]
)
def test_a_skops_tree_is_checked_before_anything_walks_it(field, value, tmp_path):
    estimator = pickle.loads(pickle.dumps(fitted("tree")[0]))
    estimator.tree_.__getstate__()["nodes"][field][0] = value
    skops.io.dump(estimator, path := tmp_path / "model.skops")
    with pytest.raises(xl.ModelError, match=r"does not exist|cycle|feature 99"):
        xl.load(path)


class Marker:
    """Makes a file when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize("name", ["model.pkl", "model.joblib", "model.json", "model"])
def test_a_pickle_is_never_read_without_trust(name, tmp_path):
    (path := tmp_path / name).write_bytes(pickle.dumps(Marker(tmp_path / "ran")))
    with pytest.raises(xl.ModelError, match=r"runs code.*trust_pickle=True or --trust-pickle"):
        xl.load(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["model.joblib", "model.joblib.gz"])
def test_a_trusted_pickle_loads(name, tmp_path):
    estimator = fitted("one-hot")[0]
    joblib.dump(estimator, path := tmp_path / name, compress=3)
    assert_same("one-hot", xl.load(path, trust_pickle=True), estimator.predict)


@pytest.mark.parametrize("name", ["one-hot dropped", "tree", "adaboost", "catboost categories"])
def test_an_imported_model_survives_saving(name, tmp_path):
    loaded(name).save(path := tmp_path / "model.json")
    assert_same(name, xl.load(path), fitted(name)[0].predict)


FOIL = {
    "feature_names": ["p", "q"],
    "class_names": ["yes", "no"],
    "positive": "yes",
    "nodes": {
        "7": {"type": "leaf", "class": "no"},
        "0": {"type": "internal", "feature_index": 1, "id_left": 7, "id_right": 3},
        "3": {"type": "leaf", "class": "yes"},
    },
}


def test_a_foil_tree_has_its_positive_class_second(tmp_path):
    (path := tmp_path / "tree.json").write_text(json.dumps(FOIL), encoding="utf-8-sig")
    model = xl.load(path)
    assert model.classes == ("no", "yes")
    assert model.predict(["10", "01"]).tolist() == ["no", "yes"]


def saved_files(folder):
    fitted("xgboost categories", 2, 2)[0].save_model(folder / "x.json")
    fitted("lightgbm categories", 2, 2)[0].booster_.save_model(folder / "l.txt")
    fitted("catboost", 2, 2)[0].save_model(str(folder / "c.json"), format="json")
    (folder / "f.json").write_text(json.dumps(FOIL))
    return sorted(folder.iterdir())


def assert_one_line(path):
    with pytest.raises(xl.XailogicError) as caught:
        xl.load(path)
    assert str(path) in str(caught.value)
    assert "\n" not in str(caught.value)


def test_a_file_cut_short_is_one_clear_line(tmp_path):
    saved_files(tmp_path)
    fitted("xgboost")[0].save_model(tmp_path / "x.ubj")
    fitted("catboost")[0].save_model(str(tmp_path / "c.cbm"))
    skops.io.dump(fitted("tree")[0], tmp_path / "s.skops")
    for path in sorted(tmp_path.iterdir()):
        content = path.read_bytes()
        for length in (0, 3, 40, len(content) // 4, len(content) // 2, len(content) - 9):
            path.write_bytes(content[:length])
            assert_one_line(path)
    assert_one_line(tmp_path / "absent.json")
    assert_one_line(tmp_path)


def test_a_file_with_one_value_changed_loads_or_is_refused(tmp_path):
    random = np.random.default_rng(0)
    refused = 0
    for path in saved_files(tmp_path):
        text = path.read_text()
        spots = [found.span() for found in re.finditer(r"-?\d[\d.eE+-]*", text)]
        for start, end in random.permutation(spots)[: 60 * FUZZ]:
            odd = random.choice(["-1", "-7", "0", "99", "1e999", "4000000000", "null", "[]", "NaN"])
            path.write_text(text[:start] + odd + text[end:])
            try:
                model = xl.load(path)
            except xl.XailogicError:
                refused += 1
            else:
                assert model.inner.decide(np.zeros((1, len(model.features))))[0] < len(
                    model.classes
                )
    assert refused > 20


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "LARGEST_FILE", 10)
    (path := tmp_path / "tree.json").write_text(json.dumps(FOIL))
    with pytest.raises(xl.LimitError, match="larger than the limit"):
        xl.load(path)
