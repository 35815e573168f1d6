"""Answers about small models, against every cell run through the library's own predict()."""

import itertools

import numpy as np
import pytest

import xailogic as xl
from tests.exhaustive import SOLVERS, Exhaustive
from tests.fuzz import FUZZ
from tests.importers.onnx_sources import converted, run
from tests.importers.sources import (
    CASES,
    REGRESSORS,
    fitted,
    frame_like,
    loaded,
    needs_positive,
    predictions,
)

pytestmark = pytest.mark.filterwarnings("ignore")


def grid(name, space):
    """Both ends of every cell of every feature, in every combination."""
    columns = []
    for axis in space.axes:
        codes = [end for cell in range(len(axis.cuts) + 1) for end in axis.ends(cell)]
        codes = sorted({code for code in codes if abs(code) < 1e30}) or [1.0]
        codes = [code for code in codes if code > 0 or not needs_positive(name, axis.feature)]
        columns.append(codes + [np.nan] * axis.missing)
    return np.array(list(itertools.product(*columns)))


@pytest.mark.parametrize("name", CASES)
def test_reasons_are_sufficient_and_minimal_and_counterfactuals_are_nearest(name):
    estimator, frame = fitted(name, 2, 2)
    options = {}
    if name in REGRESSORS:
        options["above"] = float(np.unique(predictions(estimator, frame))[1])
    model = loaded(name, 2, 2, **options)

    def predict(rows):
        found = predictions(estimator, frame_like(frame, rows))
        return found.astype(float) > options["above"] if options else found

    explainer = xl.Explainer(model)
    for row in frame.astype(object).to_numpy()[: 3 * FUZZ].tolist():
        named = dict(zip(frame.columns, row, strict=True))
        point = model.inner.columns.row(named).point
        space = model.inner.space.admitting(point)
        points = grid(name, space)
        rows = np.empty(points.shape, dtype=object)
        differs = np.empty(points.shape, dtype=bool)
        for index, axis in enumerate(space.axes):
            codes, places = np.unique(points[:, index], return_inverse=True)
            rows[:, index] = np.array(list(map(axis.feature.decode, codes)), dtype=object)[places]
            differs[:, index] = np.array(list(map(axis.cell, codes)))[places] != axis.cell(
                point[index]
            )
        label = predict([row])[0]
        other = predict(rows) != label

        kept = list(explainer.reason(named).indices)
        assert differs[other][:, kept].any(axis=1).all()
        for index in kept:
            assert not differs[other][:, [k for k in kept if k != index]].any(axis=1).all()

        reachable = other & ~(np.isnan(points) & differs).any(axis=1)
        found = explainer.counterfactual(named)
        assert found.holds == reachable.any()
        if found.holds:
            assert predict([found.instance])[0] != label
            assert found.cost == differs[reachable].sum(axis=1).min()


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("xgboost regressor", {"above": 1.3, "below": 1.7}),
        ("forest regressor", {"above": 1e9}),
        ("forest of three classes", {"above": 0.3, "below": 0.6, "label": 1}),
        ("lightgbm", {"above": 0.7, "label": 0}),
    ],
)
def test_answers_about_an_interval_of_outputs(name, options, solver):
    estimator, frame = fitted(name, 3, 2)
    model = loaded(name, 3, 2, **options)

    def predict(rows):
        rows = frame_like(frame, rows)
        label = options.get("label")
        values = (
            estimator.predict(rows) if label is None else estimator.predict_proba(rows)[:, label]
        )
        return (values > options["above"]) & (values < options.get("below", np.inf))

    assert_exact(xl.Explainer(model, solver), frame, predict)


@pytest.mark.parametrize("name", ["forest", "xgboost softprob", "lightgbm"])
def test_answers_about_onnx_trees(name):
    proto = converted(name)
    explainer = xl.Explainer(xl.load(proto))
    assert_exact(explainer, fitted(name)[1], lambda rows: run(proto, np.array(rows)))


def assert_exact(explainer, frame, predict):
    for row in frame.to_numpy()[: 2 * FUZZ].tolist():
        truth = Exhaustive(explainer.model, row, predict)
        assert truth.minimal(explainer.reason(row).indices)
        found = explainer.counterfactual(row)
        assert found.cost == truth.nearest()
        assert not found.holds or predict([found.instance])[0] != truth.label
