import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import xailogic as xl
from tests.fuzz import FUZZ
from tests.random_circuits import LANGUAGES, random_circuit
from tests.random_models import all_rows, random_model
from tests.translations.checks import copies, exact_labels, exact_scores, labels
from xailogic.translations.errors import Mismatch
from xailogic.translations.via import translated_for_solvers

ROWS, TARGET = load_breast_cancer(return_X_y=True)


def rounding_matters(model):
    return exact_labels(model) != labels(model)


@pytest.mark.parametrize("family", ["forest", "boosted"])
def test_a_float_tie_is_never_hidden(family):
    models = [random_model(seed, family) for seed in range(60 * FUZZ)]
    tied = list(filter(rounding_matters, models))[: 3 * FUZZ]
    assert tied
    for model in models[: 6 * FUZZ] + tied:
        exact = xl.translate(model, "th", exact_sums=True)
        assert labels(exact) == exact_labels(model)
        if not rounding_matters(model):
            assert labels(xl.translate(model, "th")) == labels(model)
            continue
        for verify in (True, False):
            with pytest.raises(Mismatch, match="exact_sums=True") as refusal:
                xl.translate(model, "th", verify=verify)
            assert exact.predict([refusal.value.witness]) != model.predict([refusal.value.witness])


@pytest.mark.parametrize("to", ["th", "cnf"])
def test_a_range_of_scores_translates(to):
    for seed in range(4 * FUZZ):
        model = random_model(seed, "interval")
        low, high = model.inner.body.cutoffs.cuts
        between = [int(low < sums[0] <= high) for sums in exact_scores(model)]
        assert labels(xl.translate(model, to, exact_sums=True)) == between


@pytest.mark.parametrize(
    ("estimator", "targets"),
    [
        (DecisionTreeClassifier(max_depth=3, random_state=0), LANGUAGES),
        (RandomForestClassifier(6, random_state=0), ["bt", "rf", "th-unit", "bmp"]),
        (AdaBoostClassifier(n_estimators=6, random_state=0), ["brt", "dt", "th-small"]),
        (XGBClassifier(n_estimators=3, max_depth=2, n_jobs=1), ["bt", "cnf", "dnnf", "bmp"]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_trained_models_keep_their_rows_and_labels(estimator, targets):
    named = TARGET if isinstance(estimator, XGBClassifier) else np.array(["no", "yes"])[TARGET]
    model = xl.load(estimator.fit(ROWS, named))
    for to in targets:
        assert xl.translate(model, to).predict(ROWS).tolist() == estimator.predict(ROWS).tolist()


def test_retraining_is_located_and_a_refit_is_the_same():
    def fit(rows):
        return XGBClassifier(n_estimators=20, max_depth=3, n_jobs=1).fit(ROWS[:rows], TARGET[:rows])

    old, new = fit(500), fit(569)
    assert xl.equivalent(xl.load(old), xl.load(fit(500))).holds
    result = xl.equivalent(xl.load(old), xl.load(new))
    assert old.predict(result.witnesses) != new.predict(result.witnesses)
    assert 0 < len(result.features) < ROWS.shape[1]


def test_a_tie_is_found_among_many_trees():
    estimator = XGBClassifier(n_estimators=100, max_depth=2, n_jobs=1).fit(ROWS, TARGET)
    model = xl.load(estimator)
    with pytest.raises(Mismatch) as refusal:
        xl.translate(model, "bt")
    rows = copies(refusal.value.witness)
    exact = xl.translate(model, "bt", exact_sums=True)
    assert (estimator.predict(rows) != exact.predict(rows)).all()


def answers(model, row, **settings):
    explainer = xl.Explainer(model, **settings)
    reasons = sorted(reason.indices for reason in explainer.reasons(row))
    return explainer.reason(row).indices, reasons, explainer.counterfactual(row).cost


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.slow
def test_explaining_via_a_translation_gives_the_same_answers(language):
    tied = next(filter(rounding_matters, (random_model(s, "boosted", 4) for s in range(999))))
    forest = random_model(1, "forest", 4)
    # Float weights make a wide bnn, and one of those is enough.
    for model in [random_circuit(3, "rf"), tied, forest][: 3 - (language == "bnn")]:
        rows = all_rows(model.inner.space)
        assert translated_for_solvers(model, language).language == language
        for row in rows[:: len(rows) // 3]:
            assert answers(model, row, via=language) == answers(model, row)


def test_via_keeps_the_models_own_class_on_every_tie():
    for seed in range(12 * FUZZ):
        model = random_model(seed, ("boosted", "forest")[seed % 2], 4)
        direct, through = xl.Explainer(model), xl.Explainer(model, via="th")
        for row in all_rows(model.inner.space):
            assert through.reason(row).indices == direct.reason(row).indices
