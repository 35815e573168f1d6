"""Calibrated folds, votes, stacks and softmax cut-offs, against the source's own predict()."""

import functools
import itertools

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn import clone, ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier, XGBRegressor

import xailogic as xl
from tests.exhaustive import SOLVERS, Exhaustive
from tests.fuzz import FUZZ
from tests.random_models import all_rows

pytestmark = pytest.mark.filterwarnings("ignore")

SIZES = (4, 3, 3, 2)


def xgb():
    return XGBClassifier(n_estimators=3, max_depth=2, n_jobs=1)


def lgb():
    return LGBMClassifier(n_estimators=3, num_leaves=4, learning_rate=0.5, verbose=-1, n_jobs=1)


def cat():
    return CatBoostClassifier(
        iterations=3, depth=2, verbose=0, allow_writing_files=False, thread_count=1
    )


def forest(seed=0, depth=3):
    return ensemble.RandomForestClassifier(2, max_depth=depth, random_state=seed)


def boosting():
    return ensemble.GradientBoostingClassifier(n_estimators=3, max_depth=2, random_state=0)


def adaboost():
    return ensemble.AdaBoostClassifier(n_estimators=4, random_state=0)


def named(*members):
    return [(f"m{number}", member) for number, member in enumerate(members)]


def soft(*members, **options):
    return ensemble.VotingClassifier(named(*members), voting="soft", **options)


def stack(*members, **options):
    return ensemble.StackingClassifier(named(*members), cv=2, **options)


def regressors():
    trees = ensemble.RandomForestRegressor(2, max_depth=2, random_state=0)
    return named(XGBRegressor(n_estimators=3, max_depth=2, n_jobs=1), trees)


CASES = {
    "sigmoid forest": (CalibratedClassifierCV(forest()), 2, {}),
    "sigmoid xgboost": (CalibratedClassifierCV(xgb()), 2, {}),
    "sigmoid adaboost": (CalibratedClassifierCV(adaboost(), cv=2), 2, {}),
    "isotonic xgboost": (CalibratedClassifierCV(xgb(), method="isotonic"), 2, {}),
    "isotonic lightgbm": (CalibratedClassifierCV(lgb(), method="isotonic"), 2, {}),
    "threshold": (
        FixedThresholdClassifier(CalibratedClassifierCV(boosting(), cv=2), threshold=0.3),
        2,
        {},
    ),
    "calibrated range": (CalibratedClassifierCV(lgb(), cv=2), 2, {"above": 0.3, "below": 0.6}),
    "soft": (soft(xgb(), forest(), cat(), adaboost(), weights=[2, 1, 0.5, 1]), 2, {}),
    "soft in float32": (soft(xgb(), xgb().set_params(max_depth=1)), 2, {}),
    "soft with ties": (soft(forest(0, None), forest(1, None)), 2, {}),
    "soft of three classes": (soft(forest(), DecisionTreeClassifier(max_depth=2)), 3, {}),
    "hard": (ensemble.VotingClassifier(named(xgb(), forest(0, None), lgb(), adaboost())), 2, {}),
    "stack": (stack(xgb(), forest(), "drop", lgb()), 2, {}),
    "stack of margins": (
        stack(
            boosting(),
            adaboost(),
            stack_method="decision_function",
            final_estimator=RidgeClassifier(),
        ),
        2,
        {},
    ),
    "stack of three classes": (stack(forest(), forest(1)), 3, {}),
    "mean of regressors": (ensemble.VotingRegressor(regressors()), 3, {"above": 1.0}),
    "stack of regressors": (ensemble.StackingRegressor(regressors(), cv=2), 3, {"below": 1.0}),
    "softmax xgboost": (xgb(), 3, {"above": 0.35, "label": 1}),
    "softmax lightgbm": (lgb(), 3, {"above": 0.2, "below": 0.4, "label": 0}),
    "softmax catboost": (cat(), 3, {"above": 0.33, "label": 0}),
    "softmax of logits": (boosting(), 3, {"below": 0.33, "label": 2}),
}
NAMED = [("isotonic lightgbm", "clingo"), ("hard", "pysat"), ("softmax xgboost", "z3")]
EVERYWHERE = list(itertools.product(CASES, SOLVERS)) if FUZZ > 1 else []


def sample(classes, seed=0):
    rng = np.random.default_rng(seed)
    rows = rng.integers(SIZES, size=(200, 4)).astype(float)
    score = rows @ [0.6, -0.7, 0.3, 0.5] + (rows[:, 2] == 1) * rows[:, 3] + rng.normal(0, 0.5, 200)
    return rows, np.digitize(score, np.quantile(score, np.arange(1, classes) / classes))


@functools.cache
def fitted(name, seed):
    estimator, classes, _ = CASES[name]
    return clone(estimator).fit(*sample(classes, seed))


@functools.cache
def loaded(name, seed=0):
    """The model, and the source's own label for some rows."""
    source, options = fitted(name, seed), CASES[name][2]
    model = xl.load(source, **options)

    def predict(rows):
        rows = np.array(rows, dtype=float)
        if not options:
            return source.predict(rows)
        chances = hasattr(source, "predict_proba")
        output = (
            source.predict_proba(rows)[:, options.get("label", 1)]
            if chances
            else source.predict(rows)
        )
        output = output.astype(float)
        inside = (options.get("above", -np.inf) < output) & (output < options.get("below", np.inf))
        return np.array(model.classes)[inside.astype(int)]

    return model, predict


def some_rows(model, count):
    rows = all_rows(model.inner.space)
    return [list(rows[n]) for n in np.random.default_rng(1).choice(len(rows), count * FUZZ)]


@pytest.mark.parametrize("name", CASES)
def test_it_predicts_as_its_source_does_before_and_after_saving(name, tmp_path):
    model, predict = loaded(name)
    rows = all_rows(model.inner.space)
    assert model.language == "combination"
    assert len(set(expected := predict(rows))) > 1
    assert list(model.predict(rows)) == list(expected)
    for suffix in ("json", "lp"):
        model.save(tmp_path / f"model.{suffix}")
        again = xl.load(tmp_path / f"model.{suffix}")
        assert again.facts() == model.facts()
        assert list(again.predict(rows)) == list(expected)


@pytest.mark.parametrize(
    ("name", "solver"),
    EVERYWHERE or [*NAMED, *((name, "auto") for name in CASES)],
)
def test_reasons_are_minimal_and_counterfactuals_are_nearest(name, solver):
    for seed in range(FUZZ):
        model, predict = loaded(name, seed)
        explainer = xl.Explainer(model, solver=solver)
        for row in some_rows(model, 1):
            truth = Exhaustive(model, row, predict)
            assert {found.indices for found in explainer.reasons(row)} == set(truth.reasons())
            for target in set(model.classes) - {truth.label}:
                found = explainer.counterfactual(row, target, weights={0: 1.5, 2: 0.7})
                assert found.cost == pytest.approx(truth.nearest("l0", {0: 1.5, 2: 0.7}, target))
                assert found.instance is None or predict([found.instance])[0] == target


def truth_table(name):
    """Every row of whole numbers in the range of training, which meets every cell."""
    model, predict = loaded(name)
    rows = np.array(list(np.ndindex(*SIZES)), dtype=float)
    return xl.load(model, integers=model.inner.columns.names), rows, predict(rows).reshape(SIZES)


@pytest.mark.parametrize(
    ("name", "solver"),
    EVERYWHERE or [*NAMED, ("soft of three classes", "auto")],
)
def test_questions_about_the_whole_model_and_queries(name, solver):
    model, rows, labels = truth_table(name)
    explainer = xl.Explainer(model, solver=solver)
    ranks = np.vectorize(model.classes.index)(labels)
    for feature in range(4 if FUZZ > 1 else 1):
        steps = np.diff(ranks, axis=feature)
        assert explainer.monotonicity(feature).holds == (steps >= 0).all()
        assert explainer.fairness([feature]).holds == (steps == 0).all()
    inside = (rows[:, 0] > 2.5) & (rows[:, 1] < 0.5)
    last = (ranks.ravel() == len(model.classes) - 1)[inside]
    assert explainer.check_rule("x.x0 >= 3 and x.x1 <= 0", model.classes[-1]).holds == last.all()
    if len(model.classes) == 2:
        text = "exists x: Pos(x) and x.x0 <= 0 and x.x1 >= 2 and x.x3 <= 0"
        inside = (rows[:, 0] < 0.5) & (rows[:, 1] > 1.5) & (rows[:, 3] < 0.5)
        assert explainer.query(text).holds == ranks.ravel()[inside].any()


@pytest.mark.parametrize("name", CASES if FUZZ > 1 else ["hard"])
def test_rectifying_and_equivalence(name):
    model, rows, labels = truth_table(name)
    assert xl.equivalent(model, model).holds
    row = rows[len(rows) // 2]
    label = model.predict([row])[0]
    when = " and ".join(f"x.x{n} = {value:.0f}" for n, value in enumerate(row))
    # Other leaves with the same class, and then one cell of another class.
    assert xl.equivalent(model, xl.Explainer(model).rectify(when, label)).holds
    other = next(c for c in labels.ravel() if c != label)
    changed = xl.Explainer(model).rectify(when, other)
    assert list(np.flatnonzero(changed.predict(rows) != labels.ravel())) == [len(rows) // 2]
    found = xl.equivalent(model, changed)
    assert found.holds is False
    assert list(found.witnesses[0]) == list(row)


@pytest.mark.parametrize("name", ["sigmoid xgboost", "stack", "softmax lightgbm"])
def test_a_counterfactual_can_ask_for_a_probability(name):
    source = fitted(name, 0)
    model = xl.load(source)
    rows = np.array(all_rows(model.inner.space), dtype=float)
    chances, row = source.predict_proba(rows)[:, 0], list(rows[source.predict(rows) != 0][0])
    level = float(np.median(chances[source.predict(rows) == 0]))

    def likely(rows):
        rows = np.array(rows, dtype=float)
        return (source.predict(rows) == 0) & (source.predict_proba(rows)[:, 0] >= level)

    for solver in ("auto", "clingo"):
        found = xl.Explainer(model, solver=solver).counterfactual(row, 0, probability=level)
        assert likely([found.instance])[0]
        assert found.cost == Exhaustive(model, row, likely).nearest()


def test_a_probability_at_which_an_isotonic_calibrator_wavers():
    isotonic = CalibratedClassifierCV(xgb(), method="isotonic", ensemble=False, cv=2)
    rows = np.array(list(itertools.product(*map(range, SIZES))), float)
    chances = isotonic.fit(*sample(2)).predict_proba(rows).astype(float)
    # Its rounding goes back and forth around the level of each of its flat parts.
    heights = isotonic.calibrated_classifiers_[0].calibrators[0].y_thresholds_.astype(float)
    flat = next(a for a, b in itertools.pairwise(heights) if 0.1 < a == b)
    for threshold, level in ((0.5, flat), (0.05, flat), (flat, 0.9), (flat, 0.05)):
        source = FixedThresholdClassifier(isotonic, threshold=threshold).fit(*sample(2))
        ex, labels = xl.Explainer(xl.load(source, integers=range(4))), source.predict(rows)
        for target, least in enumerate([1 - level, level]):
            row, wanted = rows[labels != target][0], labels == target
            wanted &= chances[:, target] >= least
            found = ex.counterfactual(row, target, probability=least)
            assert found.cost == min((rows[wanted] != row).sum(axis=1), default=None)


@pytest.mark.parametrize(
    ("estimator", "classes"),
    [(xgb(), 2), (forest(), 3), *[(xgb(), 3), (soft(xgb(), forest()), 2)] * (FUZZ > 1)],
)
def test_a_probability_holds_throughout_a_margin(estimator, classes):
    source = clone(estimator).fit(*sample(classes))
    rows = np.array(list(itertools.product(*(range(-1, size + 1) for size in SIZES))), float)
    labels, chances = source.predict(rows), source.predict_proba(rows).astype(float)
    near = abs(rows[:, None] - rows).max(axis=2) <= 1
    model = xl.load(source, integers=range(4))
    for target, solver in ((0, "auto"), (classes - 1, "auto"), (1, "pysat")):
        row, ex = rows[labels != target][0], xl.Explainer(model, solver)
        levels = np.unique(chances[labels == target, target])
        for level in (0.1, levels[len(levels) // 2]):
            wanted = (labels == target) & (chances[:, target] >= level)
            wanted = ~(near & ~wanted).any(axis=1)
            found = ex.counterfactual(row, target, probability=level, margin=1)
            assert found.cost == min((rows[wanted] != row).sum(axis=1), default=None)


def test_a_reason_has_a_certificate():
    model, _ = loaded("hard")
    reason = xl.Explainer(model).reason(some_rows(model, 1)[0])
    assert xl.check(xl.certify(model, reason), model).holds


def test_each_fold_may_have_its_own_steps_categories_and_float32_rounding():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"size": rng.normal(size=200).round(1), "town": rng.choice(list("abc"), 200)}
    )
    frame.loc[0, "town"] = "rare"
    labels = (frame["size"] + (frame.town == "b") + rng.normal(0, 0.5, 200) > 0).astype(int)
    steps = make_column_transformer(
        (StandardScaler(), ["size"]), (OneHotEncoder(handle_unknown="ignore"), ["town"])
    )
    source = CalibratedClassifierCV(make_pipeline(steps, xgb()), cv=3).fit(frame, labels)
    model = xl.load(source)
    cuts = np.array(model.inner.space.axes[0].cuts)
    for kind in (np.float64, np.float32):
        sizes = np.concatenate(
            [np.nextafter(cuts.astype(kind), kind(end)) for end in (-9, 9)] + [cuts.astype(kind)]
        )
        rows = pd.DataFrame({"size": sizes.repeat(5), "town": [*"abc", "rare", "new"] * len(sizes)})
        scores = model.inner.body.scores(
            model.inner.body.trees.reach(model.inner.table.on(model.inner.columns.table(rows)))
        )
        assert np.allclose(model.inner.body.link(scores), source.predict_proba(rows), atol=1e-6)


@pytest.mark.parametrize(
    ("estimator", "classes", "cause"),
    [
        (CalibratedClassifierCV(forest(), cv=2), 3, "CalibratedClassifierCV of 3 classes"),
        (ensemble.VotingClassifier(named(forest(), xgb())), 3, "a vote among 3 classes"),
        (soft(forest(), xgb()), 3, "XGBClassifier of 3 classes"),
        (soft(forest(), CalibratedClassifierCV(forest(), cv=2)), 2, "combines several"),
        (stack(forest(), passthrough=True), 2, "passthrough"),
        (stack(forest(), final_estimator=forest()), 2, "must be linear"),
    ],
)
def test_the_rest_is_refused_by_name(estimator, classes, cause):
    with pytest.raises(xl.ModelError, match=cause):
        xl.load(estimator.fit(*sample(classes)))
