import itertools
import math
import random
from dataclasses import replace

import numpy as np
import pytest

import xailogic as xl
from tests.algorithms.grids import Grid, ordered_model, random_statement
from tests.algorithms.questions import models, some_row
from tests.exhaustive import SOLVERS, Exhaustive
from tests.fuzz import FUZZ
from tests.random_models import FAMILIES, all_rows, random_model
from xailogic.algorithms import rectification
from xailogic.models.model import boolean_model
from xailogic.models.sums import Vote
from xailogic.models.trees import LEAF, DecisionTree, Trees


def table(model):
    """The class of every combination of cells, with an axis for each feature."""
    return model.predict(all_rows(model.inner.space)).reshape(model.inner.space.sizes)


def ranks(model, rows):
    """What monotonicity orders: the class, or for a band the side of each cut-off."""
    cutoffs = getattr(model.inner.body, "cutoffs", None)
    if cutoffs is None or len(cutoffs.cuts) < 2:
        return model.predict(rows)
    leaves = model.inner.body.trees.reach(model.inner.table.on(model.inner.columns.table(rows)))
    return (model.inner.body.scores(leaves).astype(float) > cutoffs.cuts).sum(axis=1)


def constant(labels, axes):
    return bool((labels.min(axis=tuple(axes)) == labels.max(axis=tuple(axes))).all())


def differing(first, second):
    return {
        i
        for i, (a, b) in enumerate(zip(first, second, strict=True))
        if a != b and (a == a or b == b)
    }


@pytest.mark.parametrize("solver", SOLVERS)
def test_monotonicity_fairness_and_dependence_match_the_whole_table(solver):
    verdicts = set()
    for rng, model in models(solver):
        explainer, labels, width = xl.Explainer(model, solver), table(model), len(model.features)
        depends = explainer.dependence()
        assert depends.indices == tuple(f for f in range(width) if not constant(labels, [f]))
        for feature, sign in itertools.product(
            rng.sample([0, 1, 3], 2 if solver == "auto" else 1), (1, -1)
        ):
            ordered = ranks(model, all_rows(model.inner.space)).reshape(labels.shape)
            numbers = ordered.take(
                range(len(model.inner.space.axes[feature].cuts) + 1), axis=feature
            )
            result = explainer.monotonicity(feature, increasing=sign > 0)
            assert (result.status, result.holds) == (
                "solved",
                (np.diff(numbers, axis=feature) * sign >= 0).all(),
            )
            verdicts.add(result.holds)
            if not result.holds:
                low, high = result.witnesses
                assert differing(low, high) == {feature} and low[feature] < high[feature]
                assert np.diff(ranks(model, [low, high]))[0] * sign < 0
        protected, row = rng.sample(range(width), 2), some_row(rng, model)
        anywhere, here = explainer.fairness(protected), explainer.fairness(protected, row)
        assert anywhere.holds == constant(labels, protected)
        assert here.holds == Exhaustive(model, row).sufficient(set(range(width)) - {*protected})
        for pair in filter(None, (anywhere.witnesses, here.witnesses and [row, *here.witnesses])):
            assert differing(*pair) <= {*protected}
            assert len(set(model.predict(pair))) == 2
    assert verdicts == {True, False}


@pytest.mark.parametrize("solver", SOLVERS)
def test_every_question_honours_the_knowledge(solver):
    for seed in range((28 if solver == "auto" else 7) * FUZZ):
        rng, model = random.Random(f"{seed} {solver}"), ordered_model(seed)
        known, when = random_statement(rng, 2), random_statement(rng, 1)
        if not len((grid := Grid(model, known)).points):
            continue
        explainer, feature = xl.Explainer(model, solver, assume=known.text), rng.randrange(4)
        points = np.nan_to_num(grid.points, nan=99)
        rest = np.delete(points, feature, axis=1) @ [1, 1000, 10**6]
        order = np.lexsort([points[:, feature], rest])
        alike = np.diff(rest[order]) == 0
        steps = np.diff(grid.labels[order]) * alike
        rises = np.diff(ranks(model, grid.points)[order]) * alike
        numbers = points[order[1:], feature] < 99
        for result, broken in [
            (explainer.fairness(feature), steps.any()),
            (explainer.monotonicity(feature), (rises[numbers] < 0).any()),
            (
                explainer.check_rule(when.text, never=0),
                (grid.labels[when.test(grid.points.T)] == 0).any(),
            ),
        ]:
            is_vacuous = result.kind == "rule" and not when.test(grid.points.T).any()
            assert result.holds == (None if is_vacuous else not broken), (known.text, result)
            assert all(map(known.test, result.witnesses))
            if len(result.witnesses) == 2:
                assert differing(*result.witnesses) == {feature}
                is_fairness = result.kind == "fairness"
                pair = result.witnesses
                assert len(set(model.predict(pair) if is_fairness else ranks(model, pair))) == 2
            elif result.witnesses:
                assert when.test(result.witnesses[0]) and model.predict(result.witnesses)[0] == 0
        row, space = rng.choice(grid.points), explainer.workspace.space
        changes = (grid.cells(space) != space.cells(row))[grid.labels != model.predict([row])[0]]
        changes = np.unique(changes, axis=0)
        subsets = [s for size in range(5) for s in itertools.combinations(range(4), size)]
        enough = [set(s) for s in subsets if changes[:, list(s)].any(axis=1).all()]
        reasons = [s for s in enough if not any(smaller < s for smaller in enough)]
        assert sorted(sorted(r.indices) for r in explainer.reasons(row)) == sorted(
            map(sorted, reasons)
        )
        assert set(explainer.reason(row).indices) in reasons
        assert explainer.reason(row, minimum=True).cost == min(map(len, reasons))
        assert set(explainer.relevant(row).indices) == set.union(*reasons)
        assert set(explainer.necessary(row).indices) == set.intersection(*reasons)
        assert all(known.test(contrast.instance) for contrast in explainer.contrasts(row))


RULES = {
    'x.age < 30 and x.colour != "red"': lambda x: x[1] < 30 and x[2] != "red",
    "x.size > 0.5 or x.member = 1 and x.age >= 41": lambda x: x[0] > 0.5 or (x[3] and x[1] >= 41),
    "not (-2 < x.size <= 3)": lambda x: not -2 < x[0] <= 3,
    "true": lambda x: True,
}
ROWS = [
    list(row)
    for row in itertools.product(
        [-3, -1.5, 0, 1, 2.75, 4, math.nan], [10, 25, 35, 50], ["red", "green", "blue"], [0, 1]
    )
]


@pytest.mark.parametrize("solver", SOLVERS)
def test_stated_rules(solver):
    for rng, model in models(solver):
        if model.features[0].name == "size":
            text, label = rng.choice(list(RULES)), rng.choice(model.classes)
            rows = [
                r for r in ROWS if RULES[text](r) and (r[0] == r[0] or model.features[0].missing)
            ]
            labels, explainer = model.predict(rows), xl.Explainer(model, solver)
            assert explainer.check_rule(text, then=label).holds == (labels == label).all()
            result = explainer.check_rule(text, never=label)
            assert result.holds == (labels != label).all()
            assert all(
                RULES[text](row) and model.predict([row])[0] == label for row in result.witnesses
            )
    assert "no instance meets" in explainer.check_rule("x[1] > 1 and x[1] < 1", then=0).summary


@pytest.mark.parametrize("family", FAMILIES)
def test_a_rectified_model_obeys_its_rule_and_is_otherwise_unchanged(family, tmp_path):
    for seed in range(12 * FUZZ):
        rng, model = random.Random(seed), random_model(seed, family, classes=2 + seed % 2)
        text, label = rng.choice(list(RULES)), rng.choice(model.classes)
        explainer = xl.Explainer(model, SOLVERS[seed % 4])
        explainer.rectify(text, label).save(tmp_path / "model.json")
        rectified = xl.load(tmp_path / "model.json")
        expected = np.where([bool(RULES[text](row)) for row in ROWS], label, model.predict(ROWS))
        assert rectified.predict(ROWS).tolist() == expected.tolist()
        assert rectified.language == model.language
        assert xl.Explainer(rectified).check_rule(text, then=label).holds


def test_the_proof_of_a_rectification_can_fail(monkeypatch):
    graft = rectification._graft

    def careless(model, body, space, premise, *rest):
        return graft(model, body, space, replace(premise, parts=premise.parts[:1]), *rest)

    monkeypatch.setattr(rectification, "_graft", careless)
    with pytest.raises(xl.Disagreement):
        xl.Explainer(random_model(0, "boosted")).rectify("x.age < 30 and x.member = 1", 1)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_monotone_ensemble_is_proved_so_and_a_free_one_refuted(solver):
    from xgboost import XGBClassifier

    rng = np.random.default_rng(0)
    rows = rng.normal(size=(400, 6))
    labels = rows.sum(axis=1) + 2 * rng.normal(size=400) > 0
    for constraints in ("(1,0,0,0,0,0)", None):
        source = XGBClassifier(n_estimators=12, max_depth=3, monotone_constraints=constraints)
        result = xl.Explainer(source.fit(rows, labels), solver).monotonicity(0)
        assert result.holds == bool(constraints)
        assert result.holds or source.predict(np.array(result.witnesses)).tolist() == [1, 0]


def test_dependence_on_a_very_deep_tree():
    """A conjunction of 5,000 features, of which the last is tested to no effect."""
    nodes = np.arange(10_001)
    test = np.where((nodes % 2 == 1) | (nodes == 10_000), LEAF, nodes // 2)
    trees, old = Trees.build([0], test, nodes + 1, nodes + 2)
    model = boolean_model(5000, DecisionTree(trees, (old >= 9999).astype(int)))
    assert xl.Explainer(model).dependence().indices == tuple(range(4999))


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("residue", [0, 1000])
def test_trees_that_read_no_protected_feature_cancel(solver, residue):
    """Two stumps on x0 offset each other up to a residue, beside 40 on other features."""
    weights = [5000, residue - 5000, *random.Random(0).sample(range(1000, 9000), 40)]
    nodes = np.arange(3 * len(weights))
    test = np.where(nodes % 3, LEAF, np.maximum(nodes // 3 - 1, 0))
    trees, old = Trees.build(nodes[::3], test, nodes + 1, nodes + 2)
    values = np.where(old % 3 == 2, 1, -1).astype(object)
    model = boolean_model(41, Vote(trees, "bt", values, tuple(weights)))
    assert xl.Explainer(model, solver).fairness([0]).holds is (residue == 0)
