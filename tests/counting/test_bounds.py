"""Bounds on counts, against brute force at every point at which the search can be cut off."""

import itertools
import random
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier, VotingClassifier

import xailogic as xl
from tests.dtfoil.brute_force import random_formula, text
from tests.dtfoil.settings import SETTINGS, cases, pick
from tests.fuzz import FUZZ
from tests.random_models import FAMILIES, all_rows, random_model
from xailogic.counting import Wanted, bounds
from xailogic.counting.bounds import BoundSearch
from xailogic.counting.boxes import NO_SPLIT, Grid, Leaf, SumOfTrees
from xailogic.counting.model_events import has_class
from xailogic.dtfoil import counts
from xailogic.dtfoil.count_bounds import bound_search
from xailogic.features.space import members
from xailogic.kernel import extension
from xailogic.kernel.moments import LeafTable, measure_boxes
from xailogic.solvers.deadline import NEVER


@pytest.fixture
def small_rounds(monkeypatch):
    monkeypatch.setattr(bounds, "_LEAST_A_ROUND", 1)


def every_cut_off(search):
    found = [search.bounds]
    while not search.finished:
        search.split_round(NEVER)
        found.append(search.bounds)
    return found


def check_classes(model, labels):
    space = model.inner.space
    for size in (1, 2):
        for classes in itertools.combinations(range(len(model.classes)), size):
            expected = np.isin(labels, [model.classes[c] for c in classes]).sum()
            grid = Grid(space.sizes.tolist())
            event = has_class(grid, space, Wanted(model, classes), NEVER)
            found = every_cut_off(BoundSearch(grid, [a.everything for a in space.axes], event))
            assert all(least <= expected <= most for least, most in found)
            assert found[-1] == (expected, expected)


def random_leaves(rng, sizes, path, depth):
    feature = rng.randrange(len(sizes))
    allowed = path.get(feature, (1 << sizes[feature]) - 1)
    cells = allowed & rng.getrandbits(sizes[feature])
    if not depth or cells in (0, allowed):
        return [Leaf(path, rng.randrange(-(2**30), 2**30))]
    halves = (path | {feature: half} for half in (cells, allowed ^ cells))
    return [leaf for half in halves for leaf in random_leaves(rng, sizes, half, depth - 1)]


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("seed", range(5 * FUZZ))
def test_the_moments_are_those_of_the_instances(seed, compiled, monkeypatch):
    if not compiled:
        monkeypatch.setattr(extension, "LeafTable", LeafTable)
        monkeypatch.setattr(extension, "measure_boxes", measure_boxes)
    rng, sizes = random.Random(seed), [3, 130, 2, 4]
    grid, trees = Grid(sizes), [random_leaves(rng, sizes, {}, 4) for _ in range(5)]
    box = [rng.getrandbits(size) or 1 for size in sizes]
    sums = [
        sum(
            weight
            for path, weight in itertools.chain(*trees)
            if all(cells >> point[feature] & 1 for feature, cells in path.items())
        )
        for point in itertools.product(*map(members, box))
    ]
    mean = Fraction(sum(sums), len(sums))
    variance = sum((value - mean) ** 2 for value in sums) / len(sums)
    moments, split = SumOfTrees(grid, trees).measure(grid.box(box))
    least, most, mean_low, mean_high, variance_low, variance_high = np.ravel(moments).tolist()
    assert least <= min(sums) <= max(sums) <= most and (least == most) == (split == NO_SPLIT)
    assert mean_low <= mean - int(least) <= mean_high == pytest.approx(mean_low, rel=1e-5)
    assert variance_low <= variance <= variance_high == pytest.approx(variance_low, rel=1e-4)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_classes_of_random_models(family, small_rounds):
    for seed in range(4 * FUZZ):
        model = random_model(seed, family, boolean=seed % 2 * 6, classes=2 + seed // 2 % 2)
        check_classes(model, model.predict(all_rows(model.inner.space)))


BOOSTED = GradientBoostingClassifier(n_estimators=6, random_state=0)
FOREST = RandomForestClassifier(6, max_depth=4, random_state=0)
VOTING = VotingClassifier([("boosted", BOOSTED), ("forest", FOREST)], voting="soft")


@pytest.mark.parametrize(
    ("estimator", "classes"), [(BOOSTED, 2), (BOOSTED, 3), (FOREST, 2), (FOREST, 3), (VOTING, 2)]
)
def test_the_classes_of_trained_models(estimator, classes, small_rounds):
    X, y = make_classification(200, 5, n_informative=3, n_classes=classes, random_state=classes)
    model = xl.load(estimator.fit(X.round().clip(-1, 1), y))
    check_classes(model, estimator.predict(np.array(all_rows(model.inner.space))))


@pytest.mark.parametrize("setting", SETTINGS)
def test_random_queries(setting, small_rounds, monkeypatch):
    found, world, checked = [], None, 0

    def record(call, deadline):
        known = call.known(call.evaluator, deadline)
        # A bound row that simplifies away does not bring the cell of its missing value.
        same_cells = call.query.space.axes[0].size == len(world.cells[0])
        found[:] = every_cut_off(bound_search(call, known, deadline)) if same_cells else []
        return counts._Counted(0, "bounds")

    monkeypatch.setattr(counts, "_of_query", record)
    for rng, world, explainer, choices in cases(setting, "auto", 1):
        for number in range(12):
            formula = random_formula(rng, world, ["u", "x"], 3, int(number > 9))
            whole = ("Full", "x") if number % 2 else ("<=", "x", "x")
            label = ("Class", "x", rng.randrange(len(world.model.classes)))
            formula = ("and", whole, (rng.choice(["and", "or"]), label, formula))
            u = pick(rng, world, choices)
            explainer.count(text(formula), u=world.values(u))
            expected = len(world.answers(formula, {"u": u}, ["x"]))
            assert all(least <= expected <= most for least, most in found), text(formula)
            checked += len(found)
    assert checked >= 12


@pytest.fixture(scope="module")
def large():
    X, y = make_classification(500, 20, n_informative=10, random_state=0)
    return GradientBoostingClassifier(n_estimators=30, max_depth=4, random_state=0).fit(X, y), X[0]


def test_a_count_that_is_out_of_reach_is_bounded_and_not_listed(large, monkeypatch):
    monkeypatch.setattr(bounds, "_MOST_WORDS", 20_000)
    monkeypatch.setattr(counts, "_listed", None)
    explainer = xl.Explainer(large[0], time_limit=None)
    positive, negative = explainer.count("Pos(x)"), explainer.count("Neg(x)")
    total = explainer.count("Full(x)").count
    assert (positive.status, positive.count, positive.solver) == ("unknown", None, "bounds")
    assert 0 < positive.at_least <= total - negative.at_least < total
    assert total - negative.at_most <= positive.at_most < total
    words = positive.summary.split()
    assert Decimal(words[2]) <= positive.at_least and positive.at_most <= Decimal(words[6])


def test_the_neighbours_of_a_row_are_counted_exactly_on_a_large_ensemble(large):
    estimator, row = large
    explainer = xl.Explainer(estimator)
    space, neighbours = explainer.model.inner.space, [row]
    for feature, axis in enumerate(space.axes):
        for cell in set(range(axis.size)) - {axis.cell(row[feature])}:
            neighbours.append([*row[:feature], axis.typical(cell), *row[feature + 1 :]])
    result = explainer.count("Pos(x) and Hamming(u, x) <= 1", u=row)
    assert result.count == estimator.predict(np.array(neighbours)).sum()
