import itertools
import math
import time

import numpy as np
import pytest

import xailogic as xl
from tests.algorithms.questions import models, some_row
from tests.exhaustive import SOLVERS, Exhaustive
from tests.random_models import all_rows, random_model
from xailogic.algorithms import relevance, sensitivity


def minimal_sets(count, holds):
    found = []
    for size in range(count + 1):
        for subset in itertools.combinations(range(count), size):
            if not any(set(smaller) <= set(subset) for smaller in found) and holds(subset):
                found.append(subset)
    return found


def explanations(truth, against=None):
    """The minimal reasons and the minimal contrasts, each from its own definition."""
    bad = truth.labels != truth.label if against is None else truth.labels == against
    changes, count = truth.differs[bad], len(truth.row)
    return (
        minimal_sets(count, lambda kept: changes[:, list(kept)].any(axis=1).all()),
        minimal_sets(count, lambda free: not np.delete(changes, list(free), 1).any(axis=1).all()),
    )


@pytest.mark.parametrize("solver", SOLVERS)
def test_every_reason_and_contrast_is_listed_once(solver):
    ordered = 0
    for rng, model in models(solver):
        explainer, row = xl.Explainer(model, solver), some_row(rng, model)
        truth = Exhaustive(model, row)
        other = rng.choice([label for label in model.classes if label != truth.label])
        weights = {index: rng.choice([0, 0.1, 1, 2.5]) for index in range(len(row))}
        for smallest, against in zip((False, True), rng.sample([None, other], 2), strict=True):
            exclude = rng.sample(range(len(row)), rng.randint(0, 1))
            options = {"smallest": smallest, "weights": weights, "exclude": exclude}
            reasons = explainer.reasons(row, against=against, **options)
            contrasts = explainer.contrasts(row, target=against, **options)
            for found, sets in zip((reasons, contrasts), explanations(truth, against), strict=True):
                expected = [subset for subset in sets if not set(subset) & set(exclude)]
                assert sorted(result.indices for result in found) == sorted(expected)
                assert found.complete
                costs = [math.fsum(weights[index] for index in r.indices) for r in found]
                assert costs == [result.cost for result in found]
                if smallest:
                    assert costs == sorted(costs)
                    ordered += len(set(costs)) > 1
            for contrast in contrasts:
                label = model.predict([contrast.instance])[0]
                assert label != truth.label if against is None else label == against
                assert all(
                    contrast.instance[i] is row[i]
                    or contrast.instance[i] == row[i]
                    or (row[i] != row[i] and contrast.instance[i] != contrast.instance[i])
                    for i in range(len(row))
                    if i not in contrast.indices
                )
    assert ordered


@pytest.mark.parametrize("solver", SOLVERS)
def test_relevance_necessity_and_attribution_follow_from_the_reasons(solver, monkeypatch):
    for rng, model in models(solver):
        # Without patience every feature is decided alone, as the last ones of a large model are.
        monkeypatch.setattr(relevance, "_PATIENCE", rng.choice([0, 0, 12]))
        monkeypatch.setattr(
            sensitivity, "_MOST_MOVES", 5 if len(model.inner.conditions) % 3 == 0 else 5_000
        )
        explainer, row = xl.Explainer(model, solver), some_row(rng, model)
        reasons = list(map(set, Exhaustive(model, row).reasons()))
        relevant, necessary = explainer.relevant(row), explainer.necessary(row)
        assert (relevant.status, set(relevant.indices)) == ("solved", set.union(*reasons))
        assert (necessary.status, set(necessary.indices)) == ("solved", set.intersection(*reasons))
        shares = {
            model.features[index].name: sum(index in reason for reason in reasons) / len(reasons)
            for index in relevant.indices
        }
        whole = explainer.attribution(row, limit=len(reasons))
        assert whole.status == "solved"
        assert whole.details == {"shares": shares, "reasons": len(reasons), "complete": True}
        if len(reasons) > 1:
            part = explainer.attribution(row, limit=1)
            assert (part.status, part.details["complete"]) == ("feasible", False)


@pytest.mark.parametrize("solver", SOLVERS)
def test_ranked_groups_and_one_rival_class(solver):
    for rng, model in models(solver):
        explainer, row = xl.Explainer(model, solver), some_row(rng, model)
        truth = Exhaustive(model, row)
        against = rng.choice([None, *(label for label in model.classes if label != truth.label)])
        reasons, _ = explanations(truth, against)
        shuffled = rng.sample(range(len(row)), len(row))
        groups = [shuffled[:2], shuffled[2:3], shuffled[3:]]

        def counts(reason, groups=groups):
            return [len(set(reason) & set(group)) for group in reversed(groups)]

        best = explainer.reason(row, minimum=True, rank=groups[:2], against=against)
        assert best.indices in reasons
        assert counts(best.indices) == min(map(counts, reasons))
        first = explainer.reason(row, rank=groups[:2], against=against).indices
        assert first in reasons
        assert not any(set(r) & set(groups[2]) < set(first) & set(groups[2]) for r in reasons)
        assert ("!=" in best.outcome) == (against is not None)


def test_an_enumeration_is_lazy_and_counts_only_its_own_time(monkeypatch):
    model = xl.BNN([([[1] * 7], [1])])
    explainer, row = xl.Explainer(model, time_limit=30), [1] * 7
    few = explainer.reasons(row, limit=2)
    assert (len(list(few)), few.complete) == (2, False)
    assert next(iter(few)).indices == explainer.reason(row).indices
    reasons, clock, idle = explainer.reasons(row), time.monotonic, [0]
    monkeypatch.setattr(time, "monotonic", lambda: clock() + idle[0])
    for _ in reasons:
        idle[0] += 100
    assert (len(list(reasons)), reasons.complete) == (math.comb(7, 4), True)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda ex, row: ex.reasons(row, limit=-1), "limit must be"),
        (lambda ex, row: ex.contrasts(row, exclude="nope"), "no feature 'nope'"),
        (lambda ex, row: ex.reason(row, rank="age"), "rank must be a list"),
        (lambda ex, row: ex.reason(row, rank=[["age"], "age"]), "age in two groups"),
        (lambda ex, row: ex.reason(row, against=ex.model.predict([row])[0]), "has the class"),
        (lambda ex, row: ex.probable_reason(row, 0), "share must be"),
        (lambda ex, row: ex.inflated_reason(row, data=[]), "no rows"),
        (lambda ex, row: ex.counterfactuals(row, distance="l3"), "unknown distance"),
        (lambda ex, row: ex.counterfactual(row, where=3), "where must be text"),
        (lambda ex, row: ex.counterfactual(row, probability=2), "probability must be"),
        (lambda ex, row: ex.robustness(row, math.nan), "radius must be"),
        (lambda ex, row: ex.monotonicity("colour"), "no order"),
        (lambda ex, row: ex.fairness([]), "at least one"),
        (lambda ex, row: ex.check_rule("x.age < 3"), "either then or never"),
        (lambda ex, row: ex.rectify("x.age < x.size", 0), "cannot compare"),
    ],
)
def test_a_bad_question_is_refused_at_once(ask, message):
    model = random_model(0, "boosted")
    with pytest.raises(xl.XailogicError, match=message):
        ask(xl.Explainer(model), all_rows(model.inner.space)[0])
