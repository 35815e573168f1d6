"""The counter against `predict` on every combination of cells, and against known counts."""

import itertools
import math
import random

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier

import xailogic as xl
from tests.fuzz import FUZZ
from tests.random_circuits import CIRCUITS, random_circuit
from tests.random_models import FAMILIES, all_rows, random_model
from xailogic.counting import Effort, TooHard, Wanted, count_instances
from xailogic.dtfoil.language.knowledge import constraints
from xailogic.models.circuits import Circuit, Gate
from xailogic.models.formulas import Dnnf, DnnfNode
from xailogic.models.model import boolean_model

NO_DIAGRAM = Effort(nodes=0, visits=0)


@pytest.mark.parametrize("family", [*FAMILIES, *CIRCUITS])
def test_weighted_counts_under_constraints(family):
    for seed in range(6 * FUZZ):
        rng, make = random.Random(seed), random_model if family in FAMILIES else random_circuit
        model = make(seed, family, classes=2 + seed % 2)
        space, text = model.inner.space, rng.choice(["true", 'x.colour = "red" or x.member = 1'])
        stated = [part.constraint for part in constraints(text, model)]
        weights = {f: [rng.choice([0, 1, 1, 7]) for _ in range(space.sizes[f])] for f in (0, 2)}
        rows, cells = all_rows(space), itertools.product(*map(range, space.sizes))
        masses = [
            weights[0][c[0]] * weights[2][c[2]] * (text == "true" or row[2] == "red" or row[3])
            for row, c in zip(rows, cells, strict=True)
        ]
        assert count_instances(space, (), stated, weights) == sum(masses)
        for label in model.classes:
            expected = np.dot(masses, model.predict(rows) == label)
            assert count_instances(space, [Wanted(model, {label})], stated, weights) == expected


@pytest.mark.parametrize(
    "estimator",
    [
        RandomForestClassifier(4, max_depth=3, random_state=0),
        GradientBoostingClassifier(n_estimators=3, max_depth=2, random_state=0),
    ],
)
def test_trained_ensembles_with_ties(estimator):
    model = xl.load(estimator.fit(*load_iris(return_X_y=True)))
    expected = np.bincount(estimator.predict(all_rows(model.inner.space)), minlength=3).tolist()
    assert [
        count_instances(model.inner.space, [Wanted(model, {label})]) for label in range(3)
    ] == expected


@pytest.mark.parametrize(
    "families", [("boosted", "forest"), ("dt", "dt"), ("interval", "bt", "dt")]
)
def test_several_models_at_once(families):
    for seed in range(4 * FUZZ):
        models = [random_model(seed + n, family, 5, 3) for n, family in enumerate(families)]
        rows, space = all_rows(models[0].inner.space), models[0].inner.space
        expected = np.all([model.predict(rows) != 1 for model in models], axis=0).sum()
        wanted = [Wanted(model, set(model.classes) - {1}) for model in models]
        assert count_instances(space, wanted) == expected


def test_a_deterministic_dnnf_takes_one_pass():
    """Forty blocks of `a ? b : not c`, each with 4 models of 8."""
    nodes, blocks = [], []
    for a in range(1, 120, 3):
        at = len(nodes)
        nodes += [DnnfNode("literal", (literal,)) for literal in (a, a + 1, -a, -a - 2)]
        nodes += [DnnfNode("conjunction", (at, at + 1)), DnnfNode("conjunction", (at + 2, at + 3))]
        nodes.append(DnnfNode("disjunction", (at + 4, at + 5)))
        blocks.append(at + 6)
    model = boolean_model(120, Dnnf((*nodes, DnnfNode("conjunction", tuple(blocks))), len(nodes)))
    assert count_instances(model.inner.space, [Wanted(model, {1})], effort=NO_DIAGRAM) == 4**40


def test_past_its_effort_it_gives_up():
    model = random_model(0, "boosted", boolean=8)
    with pytest.raises(TooHard):
        count_instances(model.inner.space, [Wanted(model, {1})], effort=NO_DIAGRAM)


def test_a_probable_reason_is_exact_past_what_can_be_listed():
    """At least 21 of 41 inputs, of which the row has all."""
    model = boolean_model(41, Circuit("th", 41, (Gate.counting(range(41), [1] * 41, 21),), 41))
    result = xl.Explainer(model).probable_reason([1] * 41, share=0.9)
    kept = len(result.indices)

    def share(kept):
        return sum(math.comb(41 - kept, n) for n in range(21 - kept, 42)) / 2 ** (41 - kept)

    assert result.details["share"] == share(kept) >= 0.9 > share(kept - 1)
    assert "confidence" not in result.details


def test_a_combination_is_counted():
    rows = np.random.default_rng(0).integers(2, size=(200, 4))
    forest = RandomForestClassifier(3, max_depth=2, random_state=0)
    estimator = CalibratedClassifierCV(forest, cv=2).fit(rows, rows[:, 0] & rows[:, 1])
    model = xl.load(estimator)
    expected = estimator.predict(all_rows(model.inner.space)).sum()
    assert count_instances(model.inner.space, [Wanted(model, {1})]) == expected
    assert xl.Explainer(model).count("Full(x) and Pos(x)").count == expected


def test_a_probable_reason_counts_a_combination():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(200, 8))
    forest = RandomForestClassifier(4, max_depth=3, random_state=0)
    labels = rows[:, 0] + rows[:, 1] * rows[:, 2] > 0
    estimator = CalibratedClassifierCV(forest, cv=2).fit(rows, labels)
    explainer = xl.Explainer(estimator)
    result, axes = explainer.probable_reason(rows[0], 0.6), explainer.model.inner.space.axes
    drawn = np.array(
        [[axis.typical(rng.integers(axis.size)) for axis in axes] for _ in range(2000)]
    )
    drawn[:, result.indices] = rows[0, result.indices]
    share = np.mean(estimator.predict(drawn) == result.prediction)
    assert "confidence" not in result.details
    assert share == pytest.approx(result.details["share"], abs=0.08)
