import itertools
import random
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import z3
from sklearn.datasets import make_classification
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier

import xailogic as xl
from tests.fuzz import FUZZ
from tests.random_models import random_model
from tests.translations.checks import damaged, defined_table, labels
from tests.translations.samples import varied
from xailogic.models.circuits import Circuit, Gate
from xailogic.models.model import altered, boolean_model
from xailogic.translations.constructions.asp_rules import OwnRules
from xailogic.translations.proofs import cubes, linear_sums, miter, simulation, sweeping
from xailogic.translations.proofs.miter import Miter
from xailogic.translations.proofs.obligations import obligations_script
from xailogic.translations.rounding.exact_sums import with_exact_sums
from xailogic.translations.translate import BuildRequest, build

EXAMPLES = Path(__file__).parents[2] / "examples" / "translations"
LANGUAGES = {
    "gate_per_leaf": ("brt", "th"),
    "gate_per_node": ("brt", "th"),
    "tree_per_leaf": ("brt", "bt"),
    "gate_per_tree": ("rf", "th-unit"),
}


def request(name, *changes):
    text = (EXAMPLES / f"{name}.lp").read_text(encoding="utf-8")
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    return BuildRequest(LANGUAGES[name][1], rules=OwnRules(name, text))


def compared(left, right):
    return Miter(left, right, left.inner.whole_space)


@pytest.fixture
def no_search(monkeypatch):
    """Whatever is decided is decided without giving Z3 the whole miter."""
    monkeypatch.setattr(miter, "Search", None)


@pytest.fixture(scope="module")
def table():
    return make_classification(600, 10, n_informative=6, flip_y=0.1, random_state=0)


@pytest.fixture(scope="module")
def boosted(table):
    trained = GradientBoostingClassifier(n_estimators=25, max_depth=4, random_state=0).fit(*table)
    return with_exact_sums(xl.load(trained))


@pytest.mark.parametrize("name", LANGUAGES)
def test_natural_rules_agree_with_brute_force_and_so_do_their_mutants(name):
    rng, refuted = random.Random(0), 0
    for seed in range(6 * FUZZ):
        trained = seed % 2 and LANGUAGES[name][0] == "brt"
        model = random_model(seed, "boosted") if trained else varied(LANGUAGES[name][0], seed)
        model = with_exact_sums(model)
        target, _ = build(model, request(name))
        assert labels(target) == labels(model)
        for _ in range(4):
            mutant = altered(target, body=damaged(target.inner.body, rng))
            same = labels(mutant) == labels(model)
            assert same or not compared(model, mutant).equal_by_sweeping
            assert (compared(model, mutant).witness() is None) == same
            refuted += not same
    assert refuted


def rewired(circuit, rng):
    """The same function, with gates negated, scaled and rebuilt as an OR of their true rows."""
    gates, place = [], {signal: (signal, 1) for signal in range(circuit.inputs)}

    def add(gate):
        gates.append(gate)
        return circuit.inputs + len(gates) - 1

    for signal, gate in enumerate(circuit.gates, circuit.inputs):
        sources = [place[source][0] for source in gate.sources]
        weights = [weight * place[source][1] for source, weight in gate.wires]
        if rng.random() < 0.5:
            rows = itertools.product([-1, 1], repeat=len(sources))
            true = [row for row in rows if np.dot(row, weights) >= gate.threshold]
            sources = [add(Gate.counting(sources, row, len(row))) for row in true]
            new = Gate.counting(sources, [1] * len(true), 1)
        else:
            new = Gate(tuple(sources), tuple(3 * w for w in weights), 3 * gate.threshold)
        if signal != circuit.output and rng.random() < 0.5:
            negated = Gate(new.sources, tuple(-w for w in new.weights), 1 - new.threshold)
            place[signal] = add(negated), -1
        else:
            place[signal] = add(new), 1
    return replace(circuit, gates=tuple(gates), output=place[circuit.output][0])


@pytest.mark.parametrize("blind", [False, True])
def test_random_circuits_against_brute_force(blind, monkeypatch):
    """A simulation that is blind suggests many false pairs, and must lead to no false proof."""
    if blind:
        monkeypatch.setattr(simulation.Simulation, "_evaluate", lambda *_: 0)
    rng, refuted = random.Random(blind), 0
    for _ in range(25 * FUZZ):
        gates = []
        for signal in range(5, 12):
            sources = tuple(rng.sample(range(max(0, signal - 7), signal), rng.randint(2, 4)))
            weights = tuple(rng.choice([-3, -2, -1, 1, 2, 3]) for _ in sources)
            gates.append(Gate(sources, weights, rng.randint(-2, 2)))
        circuit = Circuit("th", 5, tuple(gates), 11)
        model, other = boolean_model(5, circuit), boolean_model(5, rewired(circuit, rng))
        assert defined_table(model) == defined_table(other)
        assert blind or compared(model, other).equal_by_sweeping
        mutant = boolean_model(5, damaged(other.inner.body, rng))
        if defined_table(mutant) != defined_table(model):
            refuted += 1
            assert not compared(model, mutant).equal_by_sweeping
    assert refuted


@pytest.mark.parametrize("name", ["gate_per_leaf", "gate_per_node", "tree_per_leaf"])
def test_a_trained_ensemble_is_proved_in_small_lemmas(name, boosted, table, no_search):
    target, _ = build(boosted, request(name))
    assert (target.predict(table[0]) == boosted.predict(table[0])).all()


def test_deep_trees_are_proved_in_small_lemmas(table, no_search):
    forest = xl.load(RandomForestClassifier(5, random_state=0).fit(*table))
    target, _ = build(forest, request("gate_per_leaf"))
    assert (target.predict(table[0]) == forest.predict(table[0])).all()


def test_two_translations_are_compared_without_their_source(boosted):
    leaves, nodes = (
        build(boosted, request(name), verify=False)[0]
        for name in ("gate_per_leaf", "gate_per_node")
    )
    assert xl.equivalent(leaves, nodes).holds


ONE_LEAF = "odd(L) :- L = #min { M : leaf(M, _), M > 400 }. "
WEIGHTS = "w(L, W) :- leaf(L, W), not odd(L). w(L, @times(W, 2)) :- leaf(L, W), odd(L). "


@pytest.mark.parametrize(
    "changes",
    [
        [("leaf(L, W).", "w(L, W)."), ("to(gate(sum", ONE_LEAF + WEIGHTS + "to(gate(sum")],
        [
            (
                "to(gate(L, Tests)) :- ",
                ONE_LEAF + "to(gate(L, 99)) :- odd(L). to(gate(L, Tests)) :- not odd(L), ",
            )
        ],
        [("gate(sum, 0)", f'gate(sum, "{2**52}")')],
    ],
    ids=["one weight", "one leaf's threshold", "the sum's threshold"],
)
def test_a_slight_fault_is_refuted_without_a_search(changes, boosted, no_search):
    wrong = request("gate_per_leaf", *changes)
    with pytest.raises(xl.Mismatch) as refusal:
        build(boosted, wrong)
    row, target = [refusal.value.witness], build(boosted, wrong, verify=False)[0]
    assert target.predict(row) != boosted.predict(row)


def test_sums_of_cubes_keep_their_values_and_cancel_when_constant():
    space, rng = random_model(0, "boosted").inner.whole_space, random.Random(0)
    axes = [axis for axis in space.axes if axis.size > 1][:3]
    points = list(itertools.product(*(range(axis.size) for axis in axes)))

    def values(total):
        return [
            sum(w for cube, w in total.items() if all(cells >> p[f] & 1 for f, cells in cube))
            for p in points
        ]

    def cube():
        chosen = [f for f in range(len(axes)) if rng.random() < 0.5]
        return tuple((f, rng.randrange(1, axes[f].everything)) for f in chosen)

    for _ in range(40 * FUZZ):
        total = cubes.collected((cube(), rng.choice([-1, 1])) for _ in range(12))
        reduction = cubes.Reduction(axes)
        joined = reduction.joined(total)
        monomials = reduction.as_monomials(joined)
        assert values(joined) == values(monomials) == values(total)
        assert monomials == reduction.as_monomials(total)


def test_totals_are_exact_past_the_precision_of_floats():
    rng = random.Random(0)
    weights, table = [rng.getrandbits(200) for _ in range(9)], np.tri(9, dtype=bool)
    assert simulation.totals(weights, table).tolist() == [sum(weights[k:]) for k in range(9)]


@pytest.mark.parametrize("fault", ["product", "steps", "z3"])
def test_nothing_is_merged_on_arithmetic_that_z3_has_not_confirmed(fault, boosted, monkeypatch):
    """Each fault makes everything cancel, as it should, but for a wrong reason."""
    target, _ = build(boosted, request("gate_per_node"), verify=False)
    if fault == "product":
        right = cubes.product
        monkeypatch.setattr(linear_sums, "product", lambda *sums: right(*sums) and {})
        monkeypatch.setattr(cubes.Reduction, "as_monomials", lambda *_: {})
    elif fault == "steps":
        monkeypatch.setattr(cubes.Reduction, "joined", lambda _, total: total)
        monkeypatch.setattr(cubes.Reduction, "_steps", lambda *_: {})
    else:
        monkeypatch.setattr(z3.Solver, "check", lambda *_: z3.unknown)
    monkeypatch.setattr(sweeping, "_MOST_ABANDONED", 0)
    assert not compared(boosted, target).equal_by_sweeping


@pytest.mark.skipif(not shutil.which("cvc5"), reason="cvc5 is not installed")
def test_cvc5_confirms_the_lemmas(tmp_path, no_search):
    proofs = []
    for name, (source, _) in LANGUAGES.items():
        model = random_model(1, "boosted") if source == "brt" else varied(source, 1)
        proofs += build(model, request(name))[1]
    (path := tmp_path / "proof.smt2").write_text(text := obligations_script(proofs), "utf-8")
    assert "(let ((g0" in text
    ran = subprocess.run(["cvc5", path], capture_output=True, text=True, check=True, timeout=120)
    assert ran.stdout.split() == ["unsat"] * text.count("(check-sat)")
