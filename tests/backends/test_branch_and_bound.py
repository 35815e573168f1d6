"""The kernel against brute force, on ensembles tangled enough to need bounds and branching."""

import importlib
import itertools
import pkgutil
import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import xailogic as xl
from tests.backends.brute_force import check_against_brute_force
from tests.backends.ensembles import KINDS, tangled
from tests.fuzz import FUZZ
from tests.random_models import boolean_inputs, random_trees
from xailogic import kernel
from xailogic.algorithms.leverage import leverage
from xailogic.backends.auto import fastest_oracle
from xailogic.backends.branch_and_bound import driver
from xailogic.backends.branch_and_bound.hitting_sets import HittingSearch
from xailogic.backends.hitting_sets import HittingSets
from xailogic.backends.oracle import Found, Region
from xailogic.features.space import members
from xailogic.kernel import extension, memory
from xailogic.kernel.memory import FOUND
from xailogic.models.model import Model
from xailogic.models.sums import Cutoffs, Ensemble, Link
from xailogic.models.trees import LEAF, Trees
from xailogic.solvers.deadline import NEVER, OutOfTime


@pytest.fixture(params=["messages", "both", "bit vectors", "masks"])
def method(request, monkeypatch):
    """Masks and bit vectors would settle all these small models before any message was passed."""
    allowances = {"messages": (0, 0), "both": (0, 800)}.get(request.param, (100, 800))
    monkeypatch.setattr(driver, "_ALLOWANCES", allowances)
    if request.param != "masks":
        monkeypatch.setattr("xailogic.backends.branch_and_bound.oracle._MASK_ROOM", 0)
    return request.param


@pytest.mark.parametrize("kind", KINDS)
def test_points_cores_and_optima(kind, method):
    checked = Counter()
    for seed in range(4 * FUZZ):
        rng = random.Random(f"{method} {seed}")
        # Every fourth has trees with more leaves than a word has bits.
        model = tangled(rng, kind, *((24, 4) if seed % 4 else (8, 11)))
        oracle = fastest_oracle(model, model.inner.space)
        checked += check_against_brute_force(rng, model, oracle, 12)
    by_kernel = {(call, answer) for call, answer, name in checked if name == "branch-and-bound"}
    assert by_kernel >= {*itertools.product(["find", "cheapest", "FewChanges"], ["Found", "Empty"])}
    assert by_kernel >= {
        ("QuickSearch", "Found"),
        ("NearSearch", "Found"),
        ("SingleChanges", "ChangeScores"),
    }
    if len(model.classes) == 2:
        assert ("ReasonByDeletion", "int") in by_kernel
        assert {name for *_, name in checked} == {"branch-and-bound"}
        assert "NoneType" not in {answer for _, answer, _ in checked}
    else:
        # One class among several needs a conjunction, for which there is no shortcut. The kernel
        # must settle most of those itself, or this would only be a test of clingo.
        conjunctions = sum(
            n for key, n in checked.items() if key[:2] == ("SingleChanges", "NoneType")
        )
        for call in ("find", "cheapest"):
            by_clingo = checked[call, "Found", "clingo"] + checked[call, "Empty", "clingo"]
            assert by_clingo < conjunctions / 2


@pytest.mark.parametrize("kind", KINDS)
def test_a_feature_s_leverage_is_its_best_single_change(kind):
    for seed in range(6 * FUZZ):
        model = tangled(rng := random.Random(seed), kind)
        space = model.inner.space
        row = space.values(np.array([rng.randrange(len(axis.cuts) + 1) for axis in space.axes]))
        case = xl.Explainer(model).workspace.case(row)
        features, points = space.moved(case.cells, np.arange(space.offsets[-1]))
        margins = model.inner.body.margin(model.inner.table.on(space.point(points)), case.label)
        falls = margins[case.cells[0]] - margins
        falls[np.isnan(space.point(points)).any(axis=1)] = 0
        expected = {f: falls[features == f].max() for f in range(len(space))}
        assert leverage(case, range(len(space)), None, NEVER) == expected


class Checked:
    """An array as the C code sees it, except that a stray index or an overflow is an error."""

    def __init__(self, view):
        self.view = view

    def __getitem__(self, index):
        assert index >= 0
        return self.view[index]

    def __setitem__(self, index, value):
        assert index >= 0
        self.view[index] = value


def checked(function):
    def run(*arguments):
        tables = [vars(each) for each in arguments if isinstance(each, memory.Memory | memory.Sets)]
        views = [{n: v for n, v in table.items() if isinstance(v, memoryview)} for table in tables]
        for table, own in zip(tables, views, strict=True):
            table.update({name: Checked(view) for name, view in own.items()})
        try:
            return function(*(Checked(a) if isinstance(a, memoryview) else a for a in arguments))
        finally:
            for table, own in zip(tables, views, strict=True):
                table.update(own)

    return run


def uncompile(monkeypatch):
    for module in pkgutil.iter_modules(kernel.__path__):
        if f"{module.name}.py" in extension._loaded.CHECKSUMS:
            source = vars(importlib.import_module(f"xailogic.kernel.{module.name}"))
            for name in extension._loaded.ENTRIES.keys() & source.keys():
                entry = source[name]
                monkeypatch.setattr(extension, name, entry if name.istitle() else checked(entry))
    assert extension.Memory is memory.Memory


def test_the_kernel_is_compiled_from_this_source():
    assert extension.PROBLEM is None


def test_an_extension_from_other_source_is_not_used(monkeypatch):
    monkeypatch.setitem(extension._loaded.CHECKSUMS, "search.py", 0)
    assert "compiled from other source" in extension._load()


@pytest.mark.parametrize("kind", KINDS)
def test_the_source_stays_inside_its_arrays(kind, method, monkeypatch):
    uncompile(monkeypatch)
    for seed in range(FUZZ):
        rng = random.Random(f"{method} {seed}")
        model = tangled(rng, kind, *((3, 10) if kind == "real" else (9, 4)))
        checked = check_against_brute_force(rng, model, fastest_oracle(model, model.inner.space), 3)
        assert any(name == "branch-and-bound" for *_, name in checked)


def test_the_source_and_the_extension_give_the_same_points(monkeypatch):
    # Past 32 and 64 features, a shift of the wrong width would show.
    rng = random.Random(0)
    features, conditions = boolean_inputs(140)
    trees = random_trees(rng, 30, len(conditions), 3)
    values = np.random.default_rng(0).normal(size=(len(trees.test), 1))
    body = Ensemble(trees, values, np.zeros(30, int), np.zeros(1), Link("sigmoid"))
    model = Model(features, (0, 1), conditions, replace(body, cutoffs=Cutoffs((0.0,))))
    row = [rng.randrange(2) for _ in features]

    def answers():
        explainer = xl.Explainer(model)
        return explainer.reason(row).indices, explainer.counterfactual(row).instance

    compiled = answers()
    uncompile(monkeypatch)
    assert answers() == compiled
    assert max(compiled[0]) > 64


def test_calls_too_short_to_lay_a_forest_out_add_up():
    class OneLook:
        looks = 0

        def check(self):
            self.looks += 1
            if self.looks > 1:
                raise OutOfTime

    rng = random.Random(0)
    model = tangled(rng, "real")
    oracle = fastest_oracle(model, model.inner.space)
    for _ in range(2):
        with pytest.raises(OutOfTime):
            oracle._ready(OneLook())
    oracle._ready(OneLook())
    check_against_brute_force(rng, model, oracle, 3)


def test_lower_bounds_on_the_way_to_an_optimum_are_true(monkeypatch):
    monkeypatch.setattr(driver, "_EFFORT", 1)
    monkeypatch.setattr(driver, "_ALLOWANCES", (0, 0))
    bounds = []
    for seed in range(10 * FUZZ):
        rng = random.Random(seed)
        model = tangled(rng, "real", count=40)
        oracle, space = fastest_oracle(model, model.inner.space), model.inner.space
        anchor = np.zeros(len(space), dtype=np.int64)
        costs = np.array([rng.random() for _ in range(space.offsets[-1])])
        costs[space.offsets[:-1]] = 0
        *steps, last = oracle._improvements(Region(anchor), frozenset({1}), costs, NEVER)
        assert all(step.bound <= last.bound for step in steps)
        bounds += [step.bound for step in steps]
    assert max(bounds) > 0


def test_a_refused_point_is_not_offered_again_for_features_off_its_paths(monkeypatch):
    # The best sum is a hair under the cut-off. It takes the first leaf of each tree, and the forks
    # beside those leaves read features that it leaves free.
    count = 30
    test = np.concatenate([[13 + tree, LEAF, tree % 13, LEAF, LEAF] for tree in range(count)])
    nodes = np.arange(len(test))
    trees, old = Trees.build(nodes[::5], test, nodes + 1, nodes + 2)
    values = np.concatenate([[0, 0.1, 0, -1 - tree % 5, -3] for tree in range(count)])
    values = values.astype(np.float32)[old, None]
    best = float(np.full(count, 0.1, np.float32).cumsum()[-1])
    body = Ensemble(trees, values, np.zeros(count, int), np.zeros(1, np.float32), Link())
    features, conditions = boolean_inputs(13 + count)
    model = Model(features, (0, 1), conditions, replace(body, cutoffs=Cutoffs((best,))))
    oracle, outcomes = fastest_oracle(model, model.inner.space), []
    entry = extension.search_boxes
    monkeypatch.setattr(
        extension, "search_boxes", lambda *given: outcomes.append(entry(*given)) or outcomes[-1]
    )
    answer = oracle.find(Region(np.zeros(len(features), np.int64)), frozenset({1}), NEVER)
    assert not isinstance(answer, Found)
    assert outcomes.count(FOUND) == 2


@pytest.mark.parametrize("compiled", [True, False])
def test_hitting_sets_that_arrive_during_the_search(compiled, monkeypatch):
    if not compiled:
        uncompile(monkeypatch)
    for seed in range((40 if compiled else 5) * FUZZ):
        rng = random.Random(seed)
        elements = [63, *rng.sample([*range(63), *range(64, 130)], 9)]
        weights = [rng.choice([1] if seed % 2 else [0, 1, 2, 7]) for _ in range(130)]
        sets = [
            sum(1 << e for e in rng.sample(elements, rng.randint(2, 5)))
            for _ in range(600 if seed < 2 else 25)
        ]

        def weight(chosen, weights=weights):
            return sum(weights[element] for element in members(chosen))

        search, ceiling = HittingSearch(weights), 1000
        for features in sets[25:]:
            search.add(features)
        while (chosen := search.lighter_than(ceiling, NEVER)) is not None:
            assert weight(chosen) < ceiling
            if missed := [features for features in sets if not features & chosen]:
                search.add(missed[0])
            else:
                ceiling = weight(chosen)
        subsets = map(sum, itertools.product(*([0, 1 << element] for element in elements)))
        assert ceiling == min(weight(s) for s in subsets if all(s & features for features in sets))


@pytest.mark.parametrize("solver", ["auto", "clingo"])
def test_hitting_sets_come_by_weight_whichever_search_finds_them(solver):
    for seed in range(10 * FUZZ):
        rng = random.Random(seed)
        weights = [rng.choice([1] if seed % 2 else [1, 2, 7]) for _ in range(9)]
        sets = [sum(1 << e for e in rng.sample(range(9), rng.randint(2, 4))) for _ in range(12)]
        hitting, found = HittingSets(weights, solver), []
        while (hit := hitting.cheapest(NEVER)) is not None:
            assert hit.bound == hitting.weight(hit.chosen)
            if missed := [features for features in sets if not features & hit.chosen]:
                hitting.add(missed[0])
            else:
                hitting.block(hit.chosen)
                found.append(hit.chosen)
        hits = {chosen for chosen in range(512) if all(chosen & features for features in sets)}
        assert sorted(found) == sorted(
            h for h in hits if not hits & {h ^ 1 << e for e in members(h)}
        )
        assert found == sorted(found, key=hitting.weight)


def test_clingo_answers_alike_where_the_kernel_is_not_compiled(monkeypatch, caplog):
    model = tangled(random.Random(1), "real")
    row = [axis.feature.decode(axis.typical(0)) for axis in model.inner.space.axes]
    built = xl.Explainer(model)
    expected = built.reason(row), built.reason(row, minimum=True), built.counterfactual(row)
    uncompile(monkeypatch)
    monkeypatch.setattr(extension, "PROBLEM", "no compiler")
    unbuilt = xl.Explainer(model)
    found = unbuilt.reason(row), unbuilt.reason(row, minimum=True), unbuilt.counterfactual(row)
    assert (expected[0].solver, found[0].solver) == ("branch-and-bound", "clingo")
    assert expected[0].indices == found[0].indices
    assert [result.cost for result in expected] == [result.cost for result in found]
    assert caplog.messages == ["xailogic: no compiler"]
