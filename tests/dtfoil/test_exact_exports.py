"""Files about models that sum floats have exactly the true answers, or say that they may not."""

import random
import shutil
import subprocess

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import GradientBoostingClassifier

import xailogic as xl
from tests.dtfoil.brute_force import World, text
from tests.dtfoil.settings import CELLS, RELATED
from tests.dtfoil.stock_solvers import by_depqbf, by_pysat, by_z3, count_by_pysat, projected_count
from tests.fuzz import FUZZ
from tests.random_models import all_rows, random_model
from xailogic.counting import relations
from xailogic.counting.effort import FULL
from xailogic.counting.unfolding import class_tree
from xailogic.solvers.deadline import NEVER
from xailogic.solvers.export import export

pytestmark = pytest.mark.filterwarnings("error:This file is a relaxation")

FLOATS = ["forest", "boosted", "interval"]
TWO_RELATIONS = "x.age <= x.size and x.size <= x.age + 5"


@pytest.mark.parametrize("family", FLOATS)
def test_an_ensemble_unfolds_into_a_tree_of_its_classes(family):
    for seed in range(10 * FUZZ):
        model = random_model(seed, family, classes=2 + seed % 3)
        tree, rows = class_tree(model, model.inner.space, NEVER, FULL), all_rows(model.inner.space)
        assert tree.inner.body.is_one_tree and list(tree.predict(rows)) == list(model.predict(rows))


@pytest.mark.parametrize("knowledge", [None, CELLS, RELATED])
@pytest.mark.parametrize("family", FLOATS)
def test_every_format_has_exactly_the_answers(family, knowledge):
    assume, admits = knowledge or (None, lambda row: True)
    for seed in range(2 * FUZZ):
        rng, model = random.Random(seed), random_model(seed, family, classes=2 + seed % 2)
        world, explainer = World(model, admits), xl.Explainer(model, assume=assume)
        label = ("Class", "x", rng.randrange(len(model.classes)))
        side = ("test", "x", rng.choice(list(world.tests)))
        formula = ("and", ("Full", "x"), ("or", rng.choice([label, ("not", label)]), side))
        if not assume and seed % 2:
            formula = ("or", label, ("and", side, ("at most", "x", 2)))
        expected = len(world.answers(formula, {}, ["x"]))
        assert count_by_pysat(explainer.compile(text(formula), "cnf")) == expected
        assert projected_count(explainer.compile(text(formula), "lp")) == expected
        for to, run in {"smt2": by_z3, "wcnf": by_pysat, "qdimacs": by_depqbf}.items():
            assert (run(explainer.compile(text(formula), to)) is not None) == (expected > 0)


@pytest.mark.parametrize("family", FLOATS)
def test_a_minimum_reason_on_an_ensemble_is_a_maxsat_problem(family):
    explainer, row = xl.Explainer(random_model(4, family, boolean=5)), [1, 0, 1, 1, 0]
    atoms = by_pysat(explainer.compile("MinimumSR(u, x)", "wcnf", u=row))
    assert len(atoms) == len(explainer.reason(row, minimum=True).features)


def test_a_program_still_reads_the_ensembles_own_trees():
    explainer = xl.Explainer(model := random_model(0, "boosted", boolean=4))
    program = "instance(x). :- not all_pos(x). 1 { chosen(T) : root(T, _) } 1."
    expected = len(World(model).answers(("AllPos", "x"), {}, ["x"])) * len(model.inner.body.trees)
    assert count_by_pysat(explainer.compile(program, "cnf", program=True)) == expected > 0
    assert projected_count(explainer.compile(program, "lp", program=True)) == expected


def test_a_second_model_is_exact_too():
    new, old = (random_model(seed, "boosted", boolean=4) for seed in (0, 1))
    rows = all_rows(new.inner.space)
    expected = (np.equal(new.predict(rows), 1) & np.equal(old.predict(rows), 0)).sum()
    file = xl.Explainer(new).compile("Pos(x) and old.Neg(x)", "cnf", old=old)
    assert count_by_pysat(file) == expected > 0


def test_several_relations_are_exact_unless_their_cells_are_too_many(monkeypatch):
    explainer = xl.Explainer(random_model(0, "dt"), assume=TWO_RELATIONS)
    listed = len(list(explainer.answers("Full(x)")))
    assert count_by_pysat(explainer.compile("Full(x)", "cnf")) == listed
    assert explainer.count("Full(x)").count == listed
    monkeypatch.setattr(relations, "_MOST_COMBINATIONS", 1)
    with pytest.warns(UserWarning, match="relaxation"):
        assert count_by_pysat(explainer.compile("Full(x)", "cnf")) >= listed


def test_a_model_that_does_not_unfold_is_called_a_relaxation():
    X, y = make_classification(500, 20, n_informative=10, random_state=0)
    estimator = GradientBoostingClassifier(n_estimators=30, max_depth=4, random_state=0).fit(X, y)
    explainer = xl.Explainer(estimator)
    with pytest.warns(UserWarning, match="relaxation"):
        assert "% This file is a relaxation" in explainer.compile("Pos(x)", "lp")
    assert "relaxation" not in explainer.compile("Full(x)", "lp").partition("Run with")[0]


def test_a_counter_sees_only_the_unknowns():
    explainer = xl.Explainer(random_model(3, "dt", boolean=4))
    for query in ("AllPos(x) and exists y: x < y and Pos(y)", "exists y: Pos(y)"):
        assert count_by_pysat(explainer.compile(query, "cnf")) == explainer.count(query).count > 0


def test_a_programs_own_file_counts_its_answer_sets():
    assert count_by_pysat(export("{ a(1..6) } 3. #show.", "dimacs")) == 1 + 6 + 15 + 20


@pytest.mark.skipif(not shutil.which("cvc5"), reason="cvc5 is not installed")
def test_a_script_without_an_objective_runs_on_another_smt_solver():
    explainer, row = xl.Explainer(random_model(4, "boosted", boolean=5)), [1, 0, 1, 1, 0]
    least = len(explainer.reason(row, minimum=True).features)
    for size, verdict in ((least, "sat"), (least - 1, "unsat")):
        file = explainer.compile(f"SR(u, x) and |x| <= {size}", "smt2", u=row)
        ended = subprocess.run(["cvc5", "--lang=smt2"], input=file, capture_output=True, text=True)
        assert ended.stdout.split()[-1] == verdict


@pytest.mark.parametrize("family", FLOATS)
def test_the_classes_of_partial_instances_are_exact(family):
    for seed in range(3 * FUZZ):
        world = World(model := random_model(seed, family, boolean=seed % 2 * 5, classes=3))
        for query in (("Class", "x", 0), ("not", ("Class", "x", 1))):
            file = xl.Explainer(model).compile(text(query), "cnf")
            assert count_by_pysat(file) == len(world.answers(query, {}, ["x"]))
