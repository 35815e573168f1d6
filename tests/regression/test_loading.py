import numpy as np
import pandas as pd
import pytest
from sklearn import preprocessing
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline

import xailogic as xl
from tests.regression.prices import (
    GRID,
    LEARNERS,
    PRICES,
    ROWS,
    catboost,
    fitted,
    lightgbm,
    xgboost,
)

TARGETS = {
    "log1p": {"func": np.log1p, "inverse_func": np.expm1},
    "log10": {"func": np.log10, "inverse_func": lambda y: 10**y},
    "root": {"func": np.sqrt, "inverse_func": np.square},
    "thousands": {
        "func": lambda y: y / 1000 + 1,
        "inverse_func": lambda y: (y - 1) * np.int64(1000),
    },
    "standard": {"transformer": preprocessing.StandardScaler()},
    "min-max": {"transformer": preprocessing.MinMaxScaler()},
    "robust": {"transformer": preprocessing.RobustScaler()},
    "yeo-johnson": {"transformer": preprocessing.PowerTransformer()},
    "box-cox": {"transformer": preprocessing.PowerTransformer("box-cox")},
    "quantiles": {
        "transformer": preprocessing.QuantileTransformer(
            n_quantiles=20, output_distribution="normal"
        )
    },
}


@pytest.mark.parametrize("suffix", ["json", "lp"])
@pytest.mark.parametrize("name", LEARNERS)
def test_a_regressor_predicts_its_numbers_also_when_saved(name, suffix, tmp_path):
    xl.load(fitted(name), output_name="price").save(tmp_path / f"model.{suffix}")
    model = xl.load(tmp_path / f"model.{suffix}")
    assert (model.predict(GRID) == fitted(name).predict(GRID)).all()
    assert xl.load(model, above=5).classes == ("price <= 5", "price > 5")


@pytest.mark.parametrize("learner", [xgboost, lightgbm])
@pytest.mark.parametrize("name", TARGETS)
def test_a_transformed_target_is_predicted_in_its_units(name, learner):
    source = TransformedTargetRegressor(learner(), **TARGETS[name]).fit(ROWS, PRICES)
    assert xl.load(source).predict(GRID) == pytest.approx(source.predict(GRID), rel=1e-12)


@pytest.mark.parametrize("name", ["log1p", "standard"])
def test_a_linear_model_takes_a_transformed_target(name):
    source = TransformedTargetRegressor(Ridge(), **TARGETS[name]).fit(ROWS, PRICES)
    change = xl.Explainer(source, data=ROWS).counterfactual([4, 1, 1, 1], below=100_000)
    assert len(change.changes) == 1 and source.predict([change.instance]) < 100_000


@pytest.mark.parametrize(
    "functions",
    [
        (np.negative, np.negative),
        (np.log, lambda y: np.where(y == 11.5, 0, np.exp(y))),
        (lambda y: y - 150_000, lambda y: y**2),
    ],
)
def test_a_target_that_may_not_be_increasing_is_refused(functions):
    func, inverse = functions
    source = TransformedTargetRegressor(xgboost(), func=func, inverse_func=inverse)
    with pytest.raises(xl.ModelError, match="increasing"):
        xl.load(source.set_params(check_inverse=False).fit(ROWS, PRICES))


@pytest.mark.parametrize("loss", ["Poisson", "Tweedie:variance_power=1.5"])
def test_catboost_predicts_the_exponential(loss, tmp_path):
    source = catboost(loss).fit(ROWS, PRICES / 1e5)
    source.save_model(tmp_path / "model.cbm")
    source.save_model(tmp_path / "model.json", format="json")
    for given in (source, tmp_path / "model.cbm", tmp_path / "model.json"):
        assert xl.load(given).predict(GRID) == pytest.approx(source.predict(GRID), rel=1e-14)


@pytest.mark.parametrize(
    "learner",
    [
        xgboost,
        lambda: xgboost(multi_strategy="multi_output_tree"),
        lambda: catboost("MultiRMSE"),
        lambda: make_pipeline(preprocessing.StandardScaler(), RandomForestRegressor(3)),
        lambda: MultiOutputRegressor(lightgbm()),
        lambda: TransformedTargetRegressor(xgboost(), transformer=preprocessing.StandardScaler()),
    ],
)
def test_one_of_several_outputs_is_picked(learner):
    source = learner().fit(ROWS, np.column_stack([PRICES, ROWS[:, 3] * 7]))
    for position, expected in enumerate(source.predict(GRID).T):
        assert (xl.load(source, output=position).predict(GRID) == expected).all()
    for wrong in (None, 2, "price"):
        with pytest.raises(xl.ModelError, match="has 2 outputs"):
            xl.load(source, output=wrong)


@pytest.mark.parametrize(
    "learner",
    [
        lambda: xgboost(objective="reg:quantileerror", quantile_alpha=[0.1, 0.9]),
        lambda: catboost("MultiQuantile:alpha=0.1,0.9"),
    ],
)
def test_a_quantile_is_picked_by_its_level(learner):
    source = learner().fit(ROWS, PRICES)
    assert (xl.load(source, output=0.9).predict(GRID) == source.predict(GRID)[:, 1]).all()


def test_an_output_that_the_model_lacks_is_refused():
    with pytest.raises(xl.ModelError, match="no such output"):
        xl.load(fitted("tree"), output=1)


def test_a_scorecard_is_cut_off_in_its_points():
    optbinning = pytest.importorskip("optbinning", reason="install xailogic[test-optbinning]")
    rows, grid = (pd.DataFrame(own, columns=list("abcd")) for own in (ROWS, GRID))
    source = optbinning.Scorecard(
        optbinning.BinningProcess(list("abcd")),
        LogisticRegression(),
        scaling_method="min_max",
        scaling_method_params={"min": 300, "max": 850},
        rounding=True,
    ).fit(rows, (PRICES > 130_000).astype(int))
    assert (xl.load(source, output="points").predict(grid) == source.score(grid)).all()
    cut = xl.load(source, above=600, classes=[False, True])
    assert (cut.predict(grid) == (source.score(grid) > 600)).all()
