"""An auditor has only the certificate and the model's original file."""

import copy

import numpy as np
import pandas as pd
import pytest

import xailogic as xl
from tests.certificates.helpers import resealed
from xailogic.certificates.document import model_hash


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "age": rng.integers(18, 80, 300),
            "net pay": np.where(rng.random(300) < 0.1, np.nan, rng.normal(50, 10, 300).round(1)),
            "owner": rng.random(300) < 0.5,
            "town": pd.Categorical(rng.choice(["east", "north", "west"], 300)),
        }
    )
    good = (rows.age > 40) & (rows.town != "north") | rows.owner & (rows["net pay"] > 55)
    return rows, good.astype(int)


def lightgbm_file(rows, labels, path):
    source = pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=4, verbose=-1, n_jobs=1)
    source.fit(rows, labels.map({0: "bad", 1: "good"})).booster_.save_model(path)
    return source


def xgboost_file(rows, labels, path):
    xgboost = pytest.importorskip("xgboost")
    source = xgboost.XGBClassifier(n_estimators=4, enable_categorical=True, n_jobs=1)
    source.fit(rows, labels).save_model(path)
    return source


def catboost_file(rows, labels, path):
    catboost = pytest.importorskip("catboost")
    quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    source = catboost.CatBoostClassifier(4, depth=3, cat_features=["town"], **quiet)
    source.fit(rows, labels).save_model(str(path), format="json")
    return source


@pytest.mark.parametrize("save", [lightgbm_file, xgboost_file, catboost_file])
def test_whatever_data_was_given_the_file_is_enough(people, save, tmp_path):
    (rows, labels), path = people, tmp_path / "model.json"
    for source in (save(rows, labels, path), path):
        explainer = xl.Explainer(source, data=rows)
        certificate = xl.certify(explainer, explainer.reason(rows.iloc[0]))
        verdict = xl.check(certificate, model=path)
        assert verdict.holds, verdict.summary
        assert verdict.model_hash == model_hash(explainer.model)
        assert "whole numbers for age" in verdict.claims[0].scope
    save(rows[:200], labels[:200], path)
    assert "not the model given" in xl.check(certificate, model=path).summary


def test_names_that_the_file_lacks_are_printed_as_declared(people, tmp_path):
    rows, labels = people[0].drop(columns="town").astype(float), people[1]
    lightgbm_file(rows.to_numpy(), labels, path := tmp_path / "model.txt")
    explainer = xl.Explainer(xl.load(path, rows, classes=["bad", "good"]))
    verdict = xl.check(xl.certify(explainer, explainer.reason(rows.iloc[0])), model=path)
    assert verdict.declared == [
        'the classes 0, 1 are called "bad", "good"',
        'the columns are, in order, "age", "net pay", "owner"',
    ]
    assert all(text in str(verdict) for text in verdict.declared)
    assert xl.Result.from_dict(verdict.to_dict()).claims == verdict.claims


def swap_names(model):
    first, second = model["features"][:2]
    first["name"], second["name"] = second["name"], first["name"]


def move_a_cut(model):
    next(own for own in model["conditions"] if own[0] == 0)[1][0] += 1


def flip_missing(model):
    condition = next(own for own in model["conditions"] if own[0] == 1)
    condition[3] = not condition[3]


EDITS = [
    swap_names,
    move_a_cut,
    flip_missing,
    lambda model: model["features"][0]["intake"].update(coding="positions"),
    lambda model: model["classes"].reverse(),
    lambda model: model["features"][3].update(categories=["north", "east", "west"]),
    lambda model: model["features"][3]["categories"].pop(),
]


@pytest.mark.parametrize("edit", EDITS)
def test_a_model_that_reads_rows_otherwise_is_not_the_one_given(people, edit, tmp_path):
    rows, labels = people
    lightgbm_file(rows, labels, path := tmp_path / "model.txt")
    explainer = xl.Explainer(path, data=rows)
    parts = copy.deepcopy(xl.certify(explainer, explainer.fairness(["owner"])).to_dict())
    edit(parts["model"])
    assert "not the model given" in xl.check(resealed(parts), model=path).summary


def test_the_hash_covers_how_rows_are_read(people, tmp_path):
    explainer = xl.Explainer(lightgbm_file(*people, tmp_path / "model.txt"))
    parts = xl.certify(explainer, explainer.fairness(["owner"])).to_dict()
    parts["model"]["features"][0]["intake"]["placeholders"] = [750]
    assert "not the one stated" in xl.check(parts).summary
