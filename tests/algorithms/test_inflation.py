import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from catboost import CatBoostClassifier

import xailogic as xl
from tests.algorithms.questions import models, some_row
from tests.exhaustive import SOLVERS, Exhaustive
from tests.random_models import all_rows
from xailogic.algorithms import probable


@pytest.mark.parametrize("solver", SOLVERS)
def test_an_inflated_reason_is_sufficient_and_cannot_grow(solver):
    for rng, model in models(solver):
        row = some_row(rng, model)
        truth, data = Exhaustive(model, row), rng.choices(all_rows(model.inner.space), k=30)
        result = xl.Explainer(model, solver).inflated_reason(row, data=data)
        assert result.status == "solved"
        assert truth.minimal(result.indices)
        rule = dict(zip(result.indices, result.rule, strict=True))
        meets = {f: np.array([other[f] in rule[f] for other in truth.rows]) for f in rule}
        assert all(row[f] in rule[f] for f in rule)
        assert (truth.labels[np.all([*meets.values()], axis=0)] == truth.label).all()
        covered = sum(all(other[f] in rule[f] for f in rule) for other in data)
        assert result.details == {"coverage": covered / 30, "rows covered": covered}
        for f, extent in rule.items():
            axis, taken = truth.space.axes[f], set(truth.cells[meets[f], f])
            rest = np.all([meets[g] | (g == f) for g in rule], axis=0)
            numbers = taken - {len(axis.cuts) + 1}
            assert len(extent.intervals) <= 1
            for cell in set(range(axis.size)) - taken:
                apart = numbers and not {cell - 1, cell + 1} & numbers and cell <= len(axis.cuts)
                if not (apart and axis.feature.kind == "numeric"):
                    assert (truth.labels[rest & (truth.cells[:, f] == cell)] != truth.label).any()


def share(truth, kept, data=None, admitted=True):
    masses = np.ones(len(truth.cells), dtype=np.int64) * admitted
    for f in set(range(len(truth.row))) - set(kept) if data else ():
        cells = [truth.space.axes[f].cell(truth.model.inner.columns.row(r).point[f]) for r in data]
        masses *= np.bincount(cells, minlength=truth.space.sizes[f])[truth.cells[:, f]]
    masses *= ~truth.differs[:, list(kept)].any(axis=1)
    return Fraction(int(masses[truth.labels == truth.label].sum()), int(masses.sum()))


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_probable_reason_has_its_exact_share_and_no_spare_feature(solver):
    for rng, model in models(solver):
        row, least = some_row(rng, model), rng.choice(["0.5", "0.75", "0.9", "1"])
        truth = Exhaustive(model, row)
        data = rng.choice([None, rng.choices(truth.rows, k=20)])
        result = xl.Explainer(model, solver).probable_reason(row, float(least), data=data)
        assert result.status == "solved"
        assert result.details["share"] == float(exact := share(truth, result.indices, data))
        assert exact >= Fraction(least)
        for fewer in itertools.combinations(result.indices, max(0, len(result.indices) - 1)):
            assert fewer == result.indices or share(truth, fewer, data) < Fraction(least)


def test_a_probable_reason_is_conditioned_on_the_knowledge():
    boolean = [(rng, model) for rng, model in models("clingo") if len(model.features) == 5]
    assert boolean
    for rng, model in boolean:
        row = [1, 1, 0, *rng.choices([0, 1], k=2)]
        truth = Exhaustive(model, row)
        admitted = (truth.cells[:, 0] <= truth.cells[:, 1]) & (truth.cells[:, 2] == 0)
        explainer = xl.Explainer(model, assume="(x[0] = 1 -> x[1] = 1) and x[2] = 0")
        result = explainer.probable_reason(row, 0.7)
        assert result.details["share"] == float(share(truth, result.indices, None, admitted))
        assert result.details["share"] >= 0.7


def test_a_sampled_share_is_within_its_stated_bound(monkeypatch):
    """A majority of 41, whose true shares are binomial."""

    def refuse(*_):
        raise probable.TooHard("as on a large ensemble")

    monkeypatch.setattr(probable, "count_instances", refuse)
    result = xl.Explainer(xl.BNN([([[1] * 41], [1])])).probable_reason([1] * 41, 0.9)
    free = 41 - len(result.indices)
    true = (
        sum(math.comb(free, ones) for ones in range(21 - len(result.indices), free + 1)) / 2**free
    )
    assert 0.9 <= result.details["least share"] <= true
    assert (len(result.indices), result.details["confidence"]) == (8, 0.999)


@pytest.mark.parametrize("trials", [10, 200])
def test_the_lower_bound_fails_no_more_often_than_its_risk(trials):
    for true in (0.05, 0.5, 0.9, 0.99):
        wrong = [k for k in range(trials + 1) if probable.lower_bound(k, trials, 0.05) > true]
        assert (
            sum(math.comb(trials, k) * true**k * (1 - true) ** (trials - k) for k in wrong) <= 0.05
        )
    assert probable.lower_bound(trials, trials, 0.05) == pytest.approx(0.05 ** (1 / trials))


def test_a_missing_value_on_catboost_is_joined_by_real_values():
    rows = np.append(np.arange(100) / 10, [math.nan] * 30)[:, None]
    source = CatBoostClassifier(30, depth=2, verbose=0, allow_writing_files=False, thread_count=1)
    source.fit(rows, ~(rows[:, 0] <= 7) * 1)
    rule = xl.Explainer(source).inflated_reason([math.nan], data=rows)
    assert rule.details["rows covered"] == source.predict(rows).sum() > 30
