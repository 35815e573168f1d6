import pickle

import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingClassifier

import xailogic as xl
from tests.regression.prices import (
    GRID,
    LEARNERS,
    PRICES,
    ROWS,
    explainer,
    fitted,
    predicted,
    xgboost,
)

ROW = [2, 1, 3, 0]
CHANGES = (GRID != ROW).sum(axis=1)


def agreeing(kept):
    return (GRID[:, list(kept)] == np.take(ROW, kept)).all(axis=1)


@pytest.mark.parametrize("name", LEARNERS)
def test_questions_about_a_row_take_a_cutoff(name):
    source, ex = fitted(name), explainer(fitted(name), data=ROWS)
    outputs, (own,) = predicted(source, GRID), predicted(source, [ROW])
    median = np.median(predicted(source, ROWS))
    ranges = [
        ({"above": own - 9000}, outputs > own - 9000),
        ({"above": own}, outputs <= own),
        ({"above": own - 9000, "below": own + 9000}, abs(outputs - own) < 9000),
    ]
    cutoff = ex.reason(ROW).question["cut-off"]["below"]
    assert ((predicted(source, ROWS) < cutoff) == (predicted(source, ROWS) < median)).all()
    results = []
    for options, same in [*ranges, ({}, (outputs < cutoff) == (own < cutoff))]:
        results.append(reason := ex.reason(ROW, **options))
        kept = set(reason.indices)
        assert reason.prediction == own and same[agreeing(list(kept))].all()
        assert not any(same[agreeing(np.array([*kept - {n}], int))].all() for n in kept)
    results.append(change := ex.counterfactual(ROW, above=own + 30_000))
    assert predicted(source, [change.instance]) > own + 30_000
    assert change.cost == CHANGES[outputs > own + 30_000].min()
    assert ex.counterfactual(ROW, above=own - 1).changes == {}
    furthest = abs(outputs - own)[abs(GRID - ROW).max(axis=1) <= 1].max()
    results += [ex.robustness(ROW, 1, tolerance=furthest + slack) for slack in (1e-6, -1e-6)]
    assert [result.holds for result in results[-2:]] == [True, False]
    assert xl.check(xl.certify(ex, [*results, ex.reasons(ROW, above=own - 9000)])).holds


def test_the_text_speaks_in_the_targets_units():
    ex = explainer(fitted("tree"), data=ROWS)
    assert "THEN the price is above 100,000\n" in str(ex.reason(ROW, above=100_000))
    assert "the data's median price" in ex.reason(ROW).summary
    assert ex.counterfactual(ROW, below=90_000).outcome == "price < 90,000"
    assert (
        "has price within 1,000,000 of the row's." in ex.robustness(ROW, 9, tolerance=1e6).summary
    )
    assert "gives price more than 0.5 from the row's." in ex.safe_radius(ROW, tolerance=0.5).summary
    assert set(ex.explain_many(ROWS[:3], above=1).to_frame()["prediction"]) == set(
        predicted(fitted("tree"), ROWS[:3])
    )


@pytest.mark.parametrize("name", LEARNERS)
def test_audits_are_about_the_output_itself(name):
    ex, outputs = explainer(fitted(name)), predicted(fitted(name), GRID).reshape([5] * 4)
    results = [ex.monotonicity(feature) for feature in range(4)]
    assert [r.holds for r in results] == [(np.diff(outputs, axis=n) >= 0).all() for n in range(4)]
    widest = np.ptp(outputs, axis=1).max()
    results += [ex.fairness([1], gap=widest + 1), ex.fairness([1], gap=max(0, widest - 1))]
    assert [result.holds for result in results[-2:]] == [True, widest == 0]
    matters = tuple(n for n in range(4) if np.ptp(outputs, axis=n).any())
    assert ex.dependence().indices == matters
    for claim in xl.check(xl.certify(ex, [*results[:2], results[-1]])).claims:
        assert "class" not in claim.statement


@pytest.mark.parametrize("name", ["xgboost", "forest", "log"])
def test_two_regressors_are_compared_within_a_tolerance(name):
    other = xgboost(n_estimators=7).fit(ROWS, PRICES)
    a, b = (xl.load(source, integers=range(4)) for source in (fitted(name), other))
    # Integers that lie in one cell of each model reach every pair of outputs. NaN reaches others.
    grid = np.vstack([np.where(mask, np.nan, GRID) for mask in np.ndindex(2, 2, 2, 2)])
    apart = abs(predicted(fitted(name), grid) - predicted(other, grid))
    assert xl.equivalent(a, a).holds and xl.equivalent(a, b, tolerance=apart.max()).holds
    result = xl.equivalent(a, b, tolerance=apart.max() - 0.001, data=ROWS)
    assert result.holds is False and abs(np.subtract(*result.outputs)) == apart.max()


def test_a_classifier_takes_a_cutoff_on_its_probability():
    source = GradientBoostingClassifier(n_estimators=9, random_state=0).fit(ROWS, PRICES > 130_000)
    ex = xl.Explainer(xl.load(source, integers=range(4)))
    change = ex.counterfactual(ROW, above=0.6)
    assert change.cost == CHANGES[source.predict_proba(GRID)[:, 1] > 0.6].min()
    assert change.prediction == source.predict([ROW])[0]
    assert xl.check(xl.certify(ex, change)).holds


@pytest.mark.parametrize(
    "ask, message",
    [
        (lambda ex: ex.reason(ROW), "give above or below, or give data"),
        (lambda ex: ex.reason(ROW, above="high"), "finite number"),
        (lambda ex: ex.reason(ROW, above=2, below=1), "no output is above"),
        (lambda ex: ex.robustness(ROW, 1, tolerance=-1), "tolerance must be"),
        (lambda ex: ex.robustness(ROW, 1, tolerance=1, above=2), "either a tolerance"),
        (lambda ex: ex.output_range(label=1), "no class"),
        (lambda ex: ex.output_range(at_least=2, at_most=1), "no output is"),
        (lambda ex: ex.check_rule(then=1), "a regressor has none"),
        (lambda ex: ex.query("true"), "a regressor has none"),
        (lambda ex: ex.rectify("x.x0 > 1", 1), "a regressor has none"),
        (lambda ex: xl.translate(ex.model, "cnf"), "a regressor has no classes"),
    ],
)
def test_a_bad_question_names_its_cause(ask, message):
    with pytest.raises(xl.XailogicError, match=message):
        ask(explainer(fitted("tree")))


def test_a_pickled_median_serves_only_its_own_regressor():
    ex = explainer(fitted("tree"), data=ROWS)
    restored = pickle.loads(pickle.dumps(ex))
    assert not restored.data.has_rows
    assert restored.reason(ROW).summary == ex.reason(ROW).summary
    with pytest.raises(xl.DataError, match="median"):
        explainer(fitted("lightgbm"), data=restored.data).reason(ROW)
