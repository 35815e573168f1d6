"""The lemma loop against brute force, on random formulas and random logic programs."""

import itertools
import random

import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingClassifier

import xailogic as xl
from tests.dtfoil.brute_force import World, random_atom, random_order, text
from tests.dtfoil.settings import CELLS, FLAGS, RELATED
from tests.fuzz import FUZZ
from tests.random_models import random_model
from xailogic.dtfoil.solving.routes import NO_CLASS, NO_ROW
from xailogic.dtfoil.solving.theory.loop import LemmaLoop
from xailogic.models.families import majority
from xailogic.solvers import OutOfTime

LOOPS = ("clingo:theory", "z3:theory", "pysat:theory")
SETTINGS = {
    "forest": ("forest", 5, 2, None),
    "three classes": ("boosted", 4, 3, None),
    "assuming": ("boosted", 4, 2, FLAGS),
    "mixed, three classes": ("boosted", 0, 3, None),
    "mixed, assuming": ("forest", 0, 2, CELLS),
    "mixed, related": ("boosted", 0, 2, RELATED),
    "tree": ("dt", 0, 3, None),
}


def side_condition(rng, world, names, size):
    if size > 1:
        parts = (side_condition(rng, world, names, size // 2) for _ in range(2))
        return (rng.choice(["and", "or", "or", "->"]), *parts)
    while "DFS" in text(atom := random_atom(rng, world, names)):
        pass
    return ("not", atom) if rng.random() < 0.4 else atom


def placed(rng, world, name, names):
    """A formula that makes an instance full or a part of `u`, and says something of its class."""
    place = rng.choice([("Full", name), ("<=", name, "u")])
    claim = rng.choice([("Same", "u", name), ("Class", name, rng.randrange(2))])
    claim = ("old", claim) if world.old and rng.random() < 0.3 else claim
    claim = ("not", claim) if rng.random() < 0.5 else claim
    side = side_condition(rng, world, [*names, name], rng.choice([1, 2, 4]))
    return ("and", ("and", place, claim), side)


@pytest.mark.parametrize("solver", LOOPS)
@pytest.mark.parametrize("setting", SETTINGS)
def test_random_formulas(setting, solver):
    family, boolean, classes, knowledge = SETTINGS[setting]
    assume, admits = knowledge or (None, lambda row: True)
    routes = []
    for seed in range(FUZZ):
        rng = random.Random(f"{setting} {solver} {seed}")
        world, old = (
            World(random_model(rng.randrange(10**6), family, boolean, classes), admits)
            for _ in range(2)
        )
        world.old = old if boolean else None
        explainer = xl.Explainer(world.model, solver, assume=assume)
        for _ in range(5):
            formula = placed(rng, world, "x", ["u"])
            if rng.random() < 0.3:
                inner = ("exists", "y", placed(rng, world, "y", ["u", "x"]))
                formula = ("and", formula, rng.choice([inner, ("not", inner)]))
            if rng.random() < 0.7:
                order = random_order(rng, world, ["u"])
                formula = (rng.choice(["min", "min", "max"]), "x", formula, order)
                if rng.random() < 0.3:
                    formula = ("and", formula, side_condition(rng, world, ["u", "x"], 1))
            u = rng.choice(np.flatnonzero(world.full).tolist())
            written, given = f"{text(formula)} and u = u", {"u": world.values(u), "old": old.model}
            expected = world.answers(formula, {"u": u}, ["x"])
            result = explainer.query(written, **given)
            routes.append(result.route if result.route == "theory" else result.route_reason)
            assert result.final and result.holds == bool(expected), (written, given)
            assert not expected or (world.locate(result.values["x"]),) in expected, written
            if len(expected) < 10:
                listed = explainer.answers(written, **given)
                found = [(world.locate(answer.values["x"]),) for answer in listed]
                assert listed.complete and sorted(found) == sorted(expected), (written, given)
    # A formula may simplify until no class or no row is left in it.
    assert {"theory"} <= set(routes) <= {"theory", NO_CLASS.reason, NO_ROW.reason}


WIDTH, VALUES = 6, 4
GRID = np.array(list(itertools.product(range(VALUES), repeat=WIDTH)))
"""Every instance of the boosted models below, whose cells are just these values."""


@pytest.fixture(scope="module", params=[2, 3], ids="{} classes".format)
def boosted(request):
    """Two boosted models that mostly agree, each with the class that it gives every instance."""
    rng, pairs = np.random.default_rng(0), []
    scores = GRID @ rng.normal(size=WIDTH) + GRID[:, 0] * GRID[:, 1] / 3
    for _ in range(2):
        noisy = scores + rng.normal(size=len(GRID))
        cuts = np.quantile(noisy, [0.8] if request.param == 2 else [0.4, 0.8])
        fitted = GradientBoostingClassifier(
            n_estimators=25, max_depth=4, max_features=2, random_state=0
        )
        fitted.fit(GRID[::5], np.digitize(noisy, cuts)[::5])
        pairs.append((xl.load(fitted), fitted.predict(GRID)))
    assert all(pairs[0][0].inner.space.sizes == VALUES)
    return pairs


def rules_about_changes(rng, u, labels, old_labels):
    """Random rules about a full instance `x`, each with the instances that it allows."""
    (a, b), changed, label = rng.sample(range(WIDTH), 2), u != GRID, rng.randrange(labels.max() + 1)
    home, count = (~changed).all(axis=1).argmax(), rng.randint(2, 5)
    return {
        f":- changed({a}).": ~changed[:, a],
        f":- changed({a}), changed({b}).": ~(changed[:, a] & changed[:, b]),
        f":- changed({a}), not changed({b}).": ~changed[:, a] | changed[:, b],
        f":- value(x, {b}, C), value(u, {b}, D), C < D.": GRID[:, b] >= u[b],
        ":- value(x, F, C), value(u, F, D), |C - D| > 1.": (abs(GRID - u) <= 1).all(axis=1),
        f":- value(x, {a}, C), value(x, {b}, C).": GRID[:, a] != GRID[:, b],
        f":- value(x, {a}, 1).": GRID[:, a] != 1,
        f":- not {count} {{ changed(F) }}.": changed.sum(axis=1) >= count,
        f":- not class(x, {label}).": labels == label,
        f":- class(old, x, {label}).": old_labels != label,
        ":- class(old, u, C), class(old, x, C).": old_labels != old_labels[home],
        ":- class(old, x, C), class(x, C).": old_labels != labels,
    }


@pytest.mark.parametrize("solver", LOOPS)
def test_random_programs_about_full_instances(boosted, solver):
    (model, labels), (old, old_labels) = boosted
    explainer, rng = xl.Explainer(model, solver), random.Random(solver)
    for _ in range(5 * FUZZ):
        u = GRID[home := rng.randrange(len(GRID))]
        rules = dict(rng.sample(list(rules_about_changes(rng, u, labels, old_labels).items()), 2))
        if rng.random() < 0.8:
            rules[":- class(u, C), class(x, C)."] = labels != labels[home]
        objective, costs = rng.choice(
            [
                ("1, F : changed(F)", (u != GRID).sum(axis=1)),
                ("-1, F : changed(F)", -(u != GRID).sum(axis=1)),
                ("F + 1, F : changed(F)", (u != GRID) @ np.arange(1, WIDTH + 1)),
                ("|C - D|, F : value(x, F, C), value(u, F, D)", abs(GRID - u).sum(axis=1)),
            ]
        )
        program = f"""instance(x). :- not full(x). changed(F) :- value(x, F, C), not value(u, F, C).
            {" ".join(rules)} #minimize {{ {objective} }}."""
        allowed = np.logical_and.reduce(list(rules.values()))
        best = GRID[allowed & (costs == costs[allowed].min(initial=99))].tolist()
        result = explainer.run(program, u=u, old=old)
        assert (result.route, result.final, result.holds) == ("theory", True, bool(best)), program
        assert not best or result.cost == costs[allowed].min(), (program, u)
        if len(best) < 8:
            listed = explainer.answers(program, program=True, u=u, old=old)
            found = [
                np.ceil(np.float32(r.values["x"]) - 0.5).clip(0, VALUES - 1).tolist()
                for r in listed
            ]
            assert listed.complete and sorted(found) == best, (program, u)


@pytest.mark.parametrize("solver", ["auto", *LOOPS[1:]])
def test_random_programs_about_parts_of_a_row(boosted, solver):
    (model, labels), (old, old_labels) = boosted
    explainer, rng = xl.Explainer(model, solver), random.Random(solver)
    kept = np.array(list(itertools.product([False, True], repeat=WIDTH)))
    for _ in range(5 * FUZZ):
        u, (a, b) = GRID[home := rng.randrange(len(GRID))], rng.sample(range(WIDTH), 2)
        completes = ((u == GRID) | ~kept[:, None]).all(axis=2)
        reason, old_reason = (
            ~(completes & (c != c[home])).any(axis=1) for c in (labels, old_labels)
        )
        side = {
            f":- defined(x, {a}), defined(x, {b}).": ~(kept[:, a] & kept[:, b]),
            f":- not value(x, {a}, {u[a]}).": kept[:, a],
            f"ok :- class(x, _). ok :- defined(x, {a}). :- not ok.": reason | kept[:, a],
            ":- class(old, x, _).": ~old_reason,
            ":- class(old, u, C), not class(old, x, C).": old_reason,
        }
        polarity = {":- class(u, C), not class(x, C).": reason, ":- class(x, C).": ~reason}
        rules = dict([*rng.sample(list(side.items()), 2), rng.choice(list(polarity.items()))])
        sign = rng.choice([1, -1])
        within = rng.choice([":- not subsumed(x, u).", ":- value(x, F, C), not value(u, F, C)."])
        program = f"""instance(x). {within} {" ".join(rules)}
            #minimize {{ {sign} * (F / 2), F : defined(x, F) }}."""
        allowed, costs = (
            np.logical_and.reduce(list(rules.values())),
            sign * kept @ (np.arange(WIDTH) // 2),
        )
        best = kept[allowed & (costs == costs[allowed].min(initial=99))].tolist()
        listed = list(explainer.answers(program, program=True, u=u, old=old))
        found = [[value is not None for value in result.values["x"]] for result in listed]
        assert sorted(found) == best, (program, u)
        assert all(result.route == "theory" for result in listed)


def test_a_priority_that_costs_nothing_for_this_row_is_still_reported(boosted):
    (model, _), _ = boosted
    program = """instance(x). :- not subsumed(x, u). :- class(u, C), not class(x, C).
        #minimize { 1@2 : value(x, 0, 3); 1@1, F : defined(x, F) }."""
    by_loop, grounded = (xl.Explainer(model, s).run(program, u=GRID[0]) for s in ("auto", "clingo"))
    assert (by_loop.route, grounded.route) == ("theory", "grounded")
    assert by_loop.costs == grounded.costs and by_loop.costs[0] == 0


@pytest.mark.parametrize(
    ("solver", "query", "route", "reason"),
    [
        ("auto", "MinimumSR(u, x)", "algorithm", "built-in"),
        ("z3:theory", "MinimumSR(u, x)", "theory", "part of a bound row"),
        ("auto", "min x: SR(u, x) and |x| <= 5 by subset", "theory", "part of a bound row"),
        ("z3", "SR(u, x)", "grounded", "named solver"),
        ("auto", "Same(x, x) and |x| <= |u|", "grounded", "x is not required to be full"),
        ("auto", "Full(x) and Class(x, 0)", "grounded", "no bound row"),
    ],
)
def test_a_result_says_which_route_ran(boosted, solver, query, route, reason):
    (model, _), _ = boosted
    result = xl.Explainer(model, solver).query(query, u=GRID[100])
    assert result.final and result.route == route and reason in result.route_reason
    assert xl.Result.from_dict(result.to_dict()).route == route


def test_the_grounded_model_takes_its_turn_when_the_loop_is_slow(boosted, monkeypatch):
    (model, labels), _ = boosted

    def out_of_time(*_):
        raise OutOfTime

    monkeypatch.setattr(LemmaLoop, "solve", out_of_time)
    explainer, fewest = (
        xl.Explainer(model),
        (GRID[0] != GRID)[labels != labels[0]].sum(axis=1).min(),
    )
    query = "min x: Full(x) and not Same(u, x) and Hamming(u, x) < 6 by distance(u)"
    program = """instance(x). :- not full(x). :- class(u, C), class(x, C).
        #minimize { 1, F : value(u, F, C), not value(x, F, C) }."""
    for result in (explainer.query(query, u=GRID[0]), explainer.run(program, u=GRID[0])):
        assert (result.route, result.cost, result.final) == ("grounded", fewest, True)


def test_the_fewest_changes_are_right_when_they_are_many():
    # Of 14 true votes, a majority is lost only when 8 change.
    explainer = xl.Explainer(xl.translate(majority(14), "rf"), "clingo:theory")
    query = "min x: Full(x) and not Same(u, x) and x[0] = u[0] by distance(u)"
    result = explainer.query(query, u=[1] * 14)
    assert result.final and result.cost == 8
