import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import GradientBoostingClassifier
from xgboost import XGBClassifier

import xailogic as xl
from tests.fuzz import FUZZ
from tests.random_models import all_rows, random_model
from tests.translations.checks import exact_labels, labels
from xailogic.translations.rounding.meet_in_the_middle import band_points


@pytest.mark.parametrize("family", ["forest", "boosted"])
def test_every_combination_that_rounding_decides_is_listed(family):
    decided = 0
    for seed in range(60 * FUZZ):
        model = random_model(seed, family)
        space = model.inner.whole_space

        def leaves(points, model=model):
            return set(
                map(tuple, model.inner.body.trees.reach(model.inner.table.on(points)).tolist())
            )

        differs = np.array(exact_labels(model)) != labels(model)
        if differs.any():
            wanted = leaves(model.inner.columns.table(all_rows(space))[differs])
            listed = np.concatenate(list(band_points(model, space)))
            assert wanted <= leaves(space.point(listed))
            decided += 1
    assert decided


def test_twenty_trees_are_proved_to_have_no_tie():
    rows, target = load_breast_cancer(return_X_y=True)
    estimator = GradientBoostingClassifier(n_estimators=20, random_state=0).fit(rows, target)
    model = xl.load(estimator)
    translated = xl.translate(model, "bt")
    assert xl.equivalent(translated, model).holds
    assert translated.predict(rows).tolist() == estimator.predict(rows).tolist()


def test_a_tie_tells_a_model_from_its_exact_sum():
    rows, target = load_breast_cancer(return_X_y=True)
    estimator = XGBClassifier(n_estimators=20, max_depth=3, n_jobs=1).fit(rows, target)
    exact = xl.translate(model := xl.load(estimator), "brt", exact_sums=True)
    witnesses = xl.equivalent(model, exact).witnesses
    assert estimator.predict(witnesses) != exact.predict(witnesses)
