"""Boosters that were trained with a loss of the user's own."""

import lightgbm
import numpy as np
import pytest
import xgboost
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import xailogic as xl
from tests.importers.exactness import assert_exact_everywhere
from tests.importers.sources import table

pytestmark = pytest.mark.filterwarnings("ignore")


def entropy(labels, margins):
    if margins.ndim == 1:
        chances, wanted = expit(margins), labels
    else:
        chances, wanted = softmax(margins, axis=1), np.eye(3)[labels.astype(int)]
    return chances - wanted, chances * (1 - chances)


def for_a_booster(margins, rows):
    return entropy(rows.get_label(), margins)


def training(classes):
    frame, labels = table(classes=classes)
    return frame.to_numpy(), labels


def by_margin(margins):
    return margins.argmax(axis=1) if margins.ndim == 2 else (margins > 0).astype(int)


@pytest.mark.parametrize("classes", [2, 3])
def test_an_xgboost_classifier(classes, tmp_path):
    rows, labels = training(classes)
    estimator = xgboost.XGBClassifier(n_estimators=2, max_depth=2, n_jobs=1, objective=entropy)
    estimator.fit(rows, labels).save_model(path := tmp_path / "model.json")
    np.testing.assert_array_equal(xl.load(path).predict(rows), estimator.predict(rows))
    model = xl.load(estimator)
    assert_exact_everywhere(model, rows, lambda some: estimator.predict(np.array(some)), tmp_path)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_lightgbm_classifier_takes_its_label_from_the_raw_scores(classes, tmp_path):
    (rows, labels), names = training(classes), np.array(["a", "b", "c"])
    options = {"n_estimators": 2, "max_depth": 2, "n_jobs": 1, "verbose": -1}
    estimator = lightgbm.LGBMClassifier(objective=entropy, **options).fit(rows, names[labels])

    def predict(some):
        return names[by_margin(estimator.predict(np.array(some)))]

    assert_exact_everywhere(xl.load(estimator), rows, predict, tmp_path)
    scaled = make_pipeline(StandardScaler(), clone(estimator)).fit(rows, labels)
    np.testing.assert_array_equal(xl.load(scaled).predict(rows), by_margin(scaled.predict(rows)))
    if classes == 2:
        cut = xl.load(estimator, above=0.1).predict(rows)
        np.testing.assert_array_equal(cut == "output > 0.1", estimator.predict(rows) > 0.1)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_a_booster_and_its_file_give_raw_scores(library, classes, tmp_path):
    rows, labels = training(classes)
    options = {"nthread": 1, "max_depth": 2} | ({"num_class": 3} if classes == 3 else {})
    if library == "xgboost":
        options["disable_default_eval_metric"] = True
        booster = xgboost.train(options, xgboost.DMatrix(rows, labels), 3, obj=for_a_booster)
        margins = booster.predict(xgboost.DMatrix(rows), output_margin=True)
    else:
        options |= {"objective": for_a_booster, "verbose": -1}
        booster = lightgbm.train(options, lightgbm.Dataset(rows, labels), 3)
        margins = booster.predict(rows)
    booster.save_model(path := tmp_path / "model.json")
    for source in (booster, path):
        model = xl.load(source, above=0) if classes == 2 else xl.load(source)
        np.testing.assert_array_equal(model.inner.decide(rows), by_margin(margins))
