import itertools
import math
import random
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest

import xailogic as xl
from tests.fuzz import FUZZ
from tests.random_circuits import LANGUAGES, random_circuit, truth_table
from tests.translations.checks import defined_table
from xailogic.errors import Undecided
from xailogic.models import families
from xailogic.models.circuits import Circuit, Gate
from xailogic.models.model import boolean_model
from xailogic.translations import drawing
from xailogic.translations.constructions.small_weights import by_carries, by_obdd, smallest
from xailogic.translations.map import pair_table
from xailogic.translations.proofs.carry_chains import equal_digit_by_digit
from xailogic.translations.proofs.gate_by_gate import equal_gate_by_gate
from xailogic.translations.proofs.obligations import SmtProof
from xailogic.translations.translate import BuildRequest, build

CIRCUITS = ["th", "th-small", "th-unit", "bmp", "bnn"]
FIGURE_1 = [
    *[("dt", "cnf"), ("dt", "dnf"), ("cnf", "rf"), ("dnf", "rf"), ("rf", "bt")],
    *[("bt", "th"), ("dnf", "dnnf"), ("dnnf", "th")],
]


def test_polynomial_routes_are_the_closure_of_figure_1():
    known = {*FIGURE_1, ("bt", "brt"), ("brt", "bt"), *itertools.product(CIRCUITS, repeat=2)}
    known |= {(language, language) for language in LANGUAGES}
    for middle, source, target in itertools.product(LANGUAGES, repeat=3):
        if {(source, middle), (middle, target)} <= known:
            known.add((source, target))
    for pair in itertools.product(LANGUAGES, repeat=2):
        way = xl.route(*pair)
        assert way.polynomial == (pair in known) == (way.separation is None), pair
        languages = [pair[0], *(step.target for step in way.steps)]
        assert [*(step.source for step in way.steps), pair[1]] == languages


@pytest.mark.parametrize(
    ("source", "to", "witness"),
    [
        ("rf", "dt", "majority"),
        ("brt", "rf", "p(X, Y)"),
        ("bnn", "bt", "parity"),
        ("dnf", "cnf", "an OR of n disjoint pairs"),
        ("cnf", "dnf", "an AND of n disjoint clauses"),
        ("rf", "dnnf", "an expander CNF"),
    ],
)
def test_each_lower_bound_names_its_witness(source, to, witness):
    assert witness in str(xl.route(source, to))


def test_the_table_and_the_drawings():
    header, *rows = pair_table()
    marks = {(row[0], to): mark for row in rows for to, mark in zip(header, row, strict=True)}
    assert (marks["dt", "bnn"], marks["bnn", "brt"], marks["rf", "rf"]) == ("P", "par", "=")
    assert {link[:2] for link in drawing.hasse_edges() if not link[2]} == set(FIGURE_1)
    assert '"dnnf" -> "th";' in drawing.dot()
    assert set(LANGUAGES) <= {element.text for element in ET.fromstring(drawing.svg()).iter()}


def rows(count):
    return itertools.product([0, 1], repeat=count)


@pytest.mark.parametrize("n", range(1, 7))
def test_families_are_the_functions_they_name(n):
    assert truth_table(families.majority(n)) == [sum(row) >= n // 2 for row in rows(n)]
    assert truth_table(families.parity(n)) == [sum(row) % 2 for row in rows(n)]
    both = [(1, 1) in zip(row[::2], row[1::2], strict=True) for row in rows(2 * n)]
    assert truth_table(families.disjoint_pairs(n)) == both


@pytest.mark.parametrize("n", [1, 2, 3])
def test_p_is_the_papers_function(n):
    rng, model = random.Random(0), families.goldmann_hastad_razborov(n)
    for _ in range(100):
        row = [rng.randint(0, 1) for _ in model.features]
        x = [[1 - 2 * bit for bit in row[4 * n * i : 4 * n * (i + 1)]] for i in range(n)]
        y = [1 - 2 * bit for bit in row[4 * n * n :]]
        pairs = itertools.product(range(n), range(2 * n))
        total = 1 + sum(2 ** (i + 1) * y[j] * (x[i][2 * j] + x[i][2 * j + 1]) for i, j in pairs)
        assert model.predict([row])[0] == (total < 0)


@pytest.mark.parametrize("n", [4, 8, 16, 32])
def test_sizes_stay_within_the_papers_bounds(n):
    def nodes(model):
        return len(model.inner.body.trees.test)

    forest, pairs = families.majority(n), families.disjoint_pairs(n)
    assert forest.size == 3 * n
    assert families.parity(n).size <= 12 * n
    assert nodes(families.goldmann_hastad_razborov(n)) == 28 * n * n + 1
    assert xl.translate(pairs, "rf").size <= 3 * pairs.size
    assert xl.translate(families.parity(n), "th").inner.body.edges <= 14 * n

    # Proposition 6 is quadratic, and Proposition 14 linear.
    regression = random_circuit(n, "brt", boolean=n)
    boosted = xl.translate(regression, "bt")
    assert nodes(boosted) <= nodes(regression) ** 2
    assert xl.translate(boosted, "th").inner.body.edges <= 3 * nodes(boosted)

    # Propositions 7 and 10 add at most depth × edges gates, and Proposition 9 one layer.
    circuit = xl.translate(families.parity(n // 2), "th-unit")
    depth, edges, gates = (
        max(circuit.inner.body.depths),
        circuit.inner.body.edges,
        len(circuit.inner.body.gates),
    )
    perceptron, binarised = (xl.translate(circuit, to).inner.body.layers for to in ("bmp", "bnn"))
    assert len(perceptron) == depth and len(binarised) <= depth + 1
    assert sum(len(layer.thresholds) for layer in perceptron) <= gates + depth * edges
    assert len(binarised[0].thresholds) <= 2 * (2 * n + 1) * len(perceptron[0].thresholds)


@pytest.mark.parametrize("n", [4, 6, 8, 10])
def test_sizes_meet_the_lower_bounds(n):
    assert xl.translate(families.parity(n), "dt").size == 2 ** (n + 1) - 1
    assert len(xl.translate(families.majority(n), "dnf").inner.body.parts) == math.comb(n, n // 2)
    assert len(xl.translate(families.disjoint_pairs(n), "cnf").inner.body.parts) == 2**n


def random_gate(rng, inputs, bits):
    weights = tuple(rng.choice([-1, 1]) * (1 + rng.getrandbits(bits)) for _ in range(inputs))
    tie = sum(rng.choice([-1, 1]) * weight for weight in weights)
    return Gate(tuple(range(inputs)), weights, max(tie, 2 - sum(map(abs, weights))))


def circuit(inputs, gates):
    return Circuit("th", inputs, tuple(gates), inputs + len(gates) - 1)


def wires(gates):
    return sum(len(gate.sources) for gate in gates)


@pytest.mark.parametrize("seed", range(24))
def test_both_constructions_of_proposition_8(seed):
    rng = random.Random(seed)
    inputs, bits = 1 + seed % 6, rng.choice([3, 70])
    gate = random_gate(rng, inputs, bits)
    source = circuit(inputs, [gate])
    for gates in (by_obdd(gate, inputs), by_carries(gate, inputs, 2), by_carries(gate, inputs, 7)):
        built = circuit(inputs, gates)
        assert truth_table(boolean_model(inputs, built)) == defined_table(
            boolean_model(inputs, source)
        )
        if bits == 3:
            assert equal_gate_by_gate(SmtProof(), source, built, [*range(inputs), built.output])
    carries, diagram = wires(by_carries(gate, inputs, 2)), wires(by_obdd(gate, inputs))
    assert max(carries, diagram) <= 6 * (inputs + 1) ** 2 * (bits + inputs)
    if bits == 70:
        assert wires(smallest(gate, inputs, inputs, unit=True)) == min(carries, diagram)


@pytest.mark.parametrize("seed", range(30 * FUZZ))
def test_a_chain_of_carries_is_proved_only_when_it_is_right(seed):
    rng, radix = random.Random(seed), (2, 3, 26)[seed % 3]
    # A translation divides out a common factor before it builds the chain.
    drawn = (random_gate(rng, 5, rng.choice([2, 6, 70])) for _ in itertools.count())
    gate = next(gate for gate in drawn if math.gcd(*gate.weights) == 1)
    gates, expected = (
        by_carries(gate, 5, radix),
        defined_table(boolean_model(5, circuit(5, [gate]))),
    )
    assert equal_digit_by_digit(SmtProof(), gate, circuit(5, gates), 4 + len(gates), radix)
    for _ in range(6):
        broken = list(gates)
        sources, weights, threshold = gates[which := rng.randrange(len(gates))]
        faults = [
            (weights, threshold + rng.choice([-2, 2])),
            ((-weights[0], *weights[1:]), threshold),
        ]
        broken[which] = Gate(sources, *rng.choice(faults))
        if equal_digit_by_digit(SmtProof(), gate, circuit(5, broken), 4 + len(gates), radix):
            assert defined_table(boolean_model(5, circuit(5, broken))) == expected


def test_a_wide_gate_with_70_bit_weights_is_proved():
    model = boolean_model(40, circuit(40, [random_gate(random.Random(0), 40, 70)]))
    small = xl.translate(model, "th-small")
    assert max(abs(weight) for gate in small.inner.body.gates for weight in gate.weights) <= 1600


def test_small_weights_are_cloned_into_a_forest():
    trees = random_circuit(1, "rf", boolean=5)
    weights = (6, -4, 0, 2)[: len(trees.inner.body.trees)]
    boosted = boolean_model(
        5, type(trees.inner.body)(trees.inner.body.trees, "bt", trees.inner.body.values, weights)
    )
    assert len(xl.translate(boosted, "rf").inner.body.trees) == sum(map(abs, weights)) // 2


@pytest.mark.parametrize(
    ("model", "to", "words"),
    [
        (families.majority(40), "dt", "majority .* 2\\^Ω"),
        (families.majority(40), "cnf", "majority"),
        (families.parity(40), "bt", "parity .*Proposition 16"),
        (families.disjoint_pairs(30), "cnf", "disjoint pairs"),
        (families.goldmann_hastad_razborov(20), "rf", "p\\(X, Y\\) .*Proposition 4"),
    ],
)
def test_a_refusal_names_the_lower_bound(model, to, words):
    with pytest.raises(xl.LimitError, match=f"limit of 200,000.*{words}"):
        build(model, BuildRequest(to, 200_000))


def test_a_polynomial_translation_has_the_limit_too():
    with pytest.raises(xl.LimitError, match="rf to bnn: fully connected layers"):
        xl.translate(families.majority(30), "bnn", size_limit=200)


def test_an_unfinished_proof_is_no_success():
    with pytest.raises(Undecided, match="time ran out"):
        xl.translate(families.majority(5), "th", time_limit=0)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: xl.route("dt", "obdd"), "no language 'obdd'"),
        (lambda: xl.translate(families.parity(2), ["th"]), "no language"),
        (lambda: xl.translate("model.json", "th"), "xl.load"),
        (
            lambda: xl.translate(random_circuit(0, "dt", classes=3), "cnf"),
            "two classes.* 3.*label=",
        ),
        (lambda: xl.translate(families.parity(2), "th", time_limit=-1), "time_limit"),
        (lambda: xl.translate(families.parity(2), "th", size_limit=0), "size limit"),
        (lambda: families.majority(0), "positive"),
    ],
)
def test_bad_requests(call, words):
    with pytest.raises(xl.XailogicError, match=words):
        call()


def test_the_manuals_picture_is_current():
    assert (Path(__file__).parents[2] / "docs/images/map.svg").read_text() == drawing.svg()
