"""Where models are kept: MLflow folders, gzipped files and strings, and what is only recognised."""

import gzip
import io
import pickle
import tarfile
import zipfile

import lightgbm
import numpy as np
import pytest
import skops.io
import xgboost

import xailogic as xl
from tests.importers.sources import fitted, table
from xailogic.importers import registry

pytestmark = pytest.mark.filterwarnings("ignore")

KEPT = {
    "model.ubj": ("xgboost", "xgboost", "data", lambda model, path: model.save_model(path)),
    "model.lgb": ("lightgbm", "lightgbm", "data", lambda m, path: m.booster_.save_model(path)),
    "model.cb": ("catboost", "catboost", "data", lambda model, path: model.save_model(str(path))),
    "model.skops": ("forest", "sklearn", "pickled_model", skops.io.dump),
    "model.pkl": (
        "forest",
        "sklearn",
        "pickled_model",
        lambda m, p: p.write_bytes(pickle.dumps(m)),
    ),
}


def describe(folder, flavor, setting="data", file="model"):
    (folder / "MLmodel").write_text(
        f"flavors:\n  python_function:\n    env: conda.yaml\n  {flavor}:\n    {setting}: {file}\n"
    )


def assert_same(name, model):
    estimator, frame = fitted(name)
    np.testing.assert_array_equal(model.predict(frame), estimator.predict(frame))


@pytest.mark.parametrize("file", KEPT)
def test_a_model_in_an_mlflow_folder_or_gzipped(file, tmp_path):
    name, flavor, setting, save = KEPT[file]
    save(fitted(name)[0], tmp_path / file)
    describe(tmp_path, flavor, setting, file)
    (packed := tmp_path / "packed.gz").write_bytes(gzip.compress((tmp_path / file).read_bytes()))
    for path in (tmp_path, tmp_path / "MLmodel", packed):
        if trust := file == "model.pkl":
            with pytest.raises(xl.ModelError, match="runs code"):
                xl.load(path)
        assert_same(name, xl.load(path, trust_pickle=trust))


@pytest.mark.parametrize(
    ("flavor", "file", "cause"),
    [
        ("keras", "model", "flavor python_function, keras is not supported"),
        ("spark", "model", "Spark ML models are not supported; convert"),
        ("h2o", "model", "H2O models are not supported; convert"),
        ("xgboost", "../model.json", "outside the folder"),
        ("xgboost", "absent.json", "cannot read .*absent.json"),
        ("xgboost", "[", "MLmodel is not YAML"),
    ],
)
def test_an_mlflow_folder_that_cannot_be_read(flavor, file, cause, tmp_path):
    describe(tmp_path, flavor, file=file)
    with pytest.raises(xl.ModelError, match=cause):
        xl.load(tmp_path)


def test_a_gzipped_file_keeps_its_suffix_and_its_limit(tmp_path, monkeypatch):
    (path := tmp_path / "or.cnf.gz").write_bytes(packed := gzip.compress(b"p cnf 2 1\n1 2 0\n"))
    assert xl.load(path).predict(["00", "01"]).tolist() == [0, 1]
    path.write_bytes(packed[:-6])
    with pytest.raises(xl.ModelError, match="is damaged"):
        xl.load(path)
    path.write_bytes(packed)
    monkeypatch.setattr(registry, "LARGEST_FILE", 10)
    with pytest.raises(xl.LimitError, match="unpacks to more than the limit"):
        xl.load(path)


def test_a_lightgbm_model_string():
    text = fitted("lightgbm categories")[0].booster_.model_to_string()
    assert_same("lightgbm categories", xl.load(text))
    with pytest.raises(xl.ModelError, match=r"^the LightGBM model string: .* cut short$"):
        xl.load(text[:900])


def zipped(name):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(name, "")
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'<?xml version="1.0"?>\n<!-- a tree -->\n<PMML version="4.4">', "PMML .* ONNX"),
        (b'<PMML xmlns="http://www.dmg.org/PMML-4_4">', "PMML .* ONNX"),
        (zipped("model.ini"), "H2O .* ONNX"),
        (zipped("bundle.json"), "Spark .* ONNX"),
        (b"\0\0\0?" + bytes(140) + b"binary:logistic" + bytes(8) + b"gbtree", "old binary format"),
        (gzip.compress(tarfile.TarInfo("model").tobuf()), "tar archive; unpack it"),
        (b'[\n  { "nodeid": 0, "leaf": 0.5 }]', "XGBoost's dump_model .* save_model"),
        (b'{"name": "tree", "tree_info": []}', "LightGBM's dump_model .* save_model"),
    ],
    ids=range(8),
)
def test_an_unsupported_file_is_named_with_the_way_around(content, cause, tmp_path):
    (path := tmp_path / "model").write_bytes(content)
    with pytest.raises(xl.ModelError, match=cause):
        xl.load(path)


def test_spark_and_h2o_are_named(tmp_path):
    (tmp_path / "metadata").mkdir()
    (tmp_path / "metadata/part-00000").write_text('{"sparkVersion": "3.5.0"}')
    spark = type("GBTClassificationModel", (), {"__module__": "pyspark.ml.classification"})
    h2o = type("H2OGradientBoostingEstimator", (), {"__module__": "h2o.estimators.gbm"})
    for source, name in [(tmp_path, "Spark"), (spark(), "Spark"), (h2o(), "H2O")]:
        with pytest.raises(xl.ModelError, match=f"{name} .* ONNX"):
            xl.load(source)


def test_a_cv_booster_is_named_and_its_boosters_load(tmp_path):
    options = {"objective": "binary", "verbose": -1, "num_threads": 1}
    found = lightgbm.cv(options, lightgbm.Dataset(*table()), 2, nfold=2, return_cvbooster=True)
    (folds := found["cvbooster"]).save_model(path := tmp_path / "folds.json")
    for source in (folds, path):
        with pytest.raises(xl.ModelError, match=r"CVBooster .* one of its boosters"):
            xl.load(source)
    frame, first = table()[0], folds.boosters[0]
    np.testing.assert_array_equal(xl.load(first).predict(frame), first.predict(frame) > 0.5)


@pytest.mark.parametrize("saved_by", ["wrapper", "booster"])
@pytest.mark.parametrize("loaded_as", ["sklearn.XGBClassifier", "core.Booster", None])
def test_mlflows_model_class_decides_whether_xgboost_stops_early(saved_by, loaded_as, tmp_path):
    random = np.random.default_rng(0)
    rows, labels = random.normal(size=(400, 3)), random.integers(0, 2, 400)
    source = xgboost.XGBClassifier(n_estimators=30, early_stopping_rounds=8, n_jobs=1)
    source.fit(rows[:200], labels[:200], eval_set=[(rows[200:], labels[200:])], verbose=False)
    (source if saved_by == "wrapper" else source.get_booster()).save_model(tmp_path / "model.json")
    setting = f"\n    model_class: xgboost.{loaded_as}" if loaded_as else ""
    describe(tmp_path, "xgboost", file="model.json" + setting)
    wrapper, booster = xgboost.XGBClassifier(), xgboost.Booster(model_file=tmp_path / "model.json")
    wrapper.load_model(tmp_path / "model.json")
    stopping, whole = wrapper.predict(rows), booster.predict(xgboost.DMatrix(rows)) > 0.5
    assert (stopping != whole).any()
    expected = stopping if loaded_as == "sklearn.XGBClassifier" else whole
    np.testing.assert_array_equal(xl.load(tmp_path).predict(rows), expected)


def test_a_model_class_from_elsewhere_is_refused(tmp_path):
    fitted("xgboost")[0].save_model(tmp_path / "model.json")
    describe(tmp_path, "xgboost", file="model.json\n    model_class: flaml.default.XGBClassifier")
    with pytest.raises(xl.ModelError, match="not XGBoost's own"):
        xl.load(tmp_path)
