import random

import numpy as np
import pytest

import xailogic as xl
from tests.fuzz import FUZZ
from tests.random_circuits import LANGUAGES, truth_table
from tests.translations.checks import assert_well_formed, damaged, defined_table, labels
from tests.translations.samples import PAIRS, STEPS, varied
from xailogic.formats import facts
from xailogic.models.circuits import Circuit, Gate
from xailogic.models.formulas import NormalForm
from xailogic.models.model import altered, boolean_model
from xailogic.models.sums import Vote
from xailogic.models.trees import LEAF, DecisionTree, Trees
from xailogic.translations.constructions import asp_rules
from xailogic.translations.constructions.small_weights import Rewired
from xailogic.translations.constructions.steps import Builder
from xailogic.translations.errors import Mismatch
from xailogic.translations.map import SIZE_LIMIT, route
from xailogic.translations.stages import Stage
from xailogic.translations.translate import BuildRequest, build


def translated(model, to):
    """As `xl.translate` does it, but in this process."""
    return build(model, BuildRequest(to))[0]


@pytest.mark.parametrize(("source", "to"), PAIRS)
def test_every_pair_keeps_the_truth_table(source, to):
    for seed in range(2 * FUZZ):
        model = varied(source, seed, boolean=3 + seed % 3)
        result = translated(model, to)
        assert_well_formed(result, to)
        assert truth_table(result) == defined_table(model)


@pytest.mark.parametrize("to", LANGUAGES)
@pytest.mark.parametrize("source", ["dt", "bt", "dnnf", "bnn"])
def test_numeric_categorical_and_missing_features_are_kept(source, to):
    for seed in range(FUZZ):
        model = varied(source, seed)
        result = xl.translate(model, to)
        assert (result.features, result.classes) == (model.features, model.classes)
        assert labels(result) == labels(model)


def stump_sum(kind, values, weights):
    """A stump on each input but the last, which is unused."""
    count = len(weights)
    test = [*range(count), *[LEAF] * 2 * count]
    low = count + 2 * np.arange(3 * count)
    trees, old = Trees.build(range(count), test, low, low + 1)
    leaves = np.array([0] * count + values, dtype=object)[old]
    return boolean_model(count + 1, Vote(trees, kind, leaves, weights))


def typed(language, body, inputs=2):
    features = "".join(f'feature({index},"x{index}").' for index in range(inputs))
    return facts.read(f'language("{language}"). {features} {body}')


BIG = 2**70
EDGE_CASES = {
    "no clauses": boolean_model(2, NormalForm("cnf", ())),
    "an empty clause": boolean_model(2, NormalForm("cnf", ((1,), ()))),
    "a clause that always holds": boolean_model(2, NormalForm("cnf", ((1, -1), (2, 2)))),
    "no terms": boolean_model(2, NormalForm("dnf", ())),
    "an empty term": boolean_model(2, NormalForm("dnf", ((),))),
    "a contradictory term": boolean_model(2, NormalForm("dnf", ((1, -1), (2,)))),
    "no inputs": boolean_model(0, NormalForm("dnf", ((),))),
    "one leaf": typed("dt", "root(0,0). leaf(0,0)."),
    "an input read twice": typed(
        "dt", "root(0,a). decision(a,0,b,c). decision(b,0,d,e). leaf(c,1). leaf(d,0). leaf(e,1)."
    ),
    "no trees": typed("rf", ""),
    "a tied vote": stump_sum("rf", [-1, 1] * 2, (1, 1)),
    "weights of 0": stump_sum("bt", [-1, 1] * 2, (0, 0)),
    "tied 70-bit trees": stump_sum("bt", [-1, 1] * 3, (BIG + 1, -BIG, -1)),
    "tied 70-bit leaves": stump_sum("brt", [0, BIG + 1, -BIG, 0, -1, 1], (1, 1, 1)),
    "a false dnnf": typed("dnnf", "disjunction(a). output(a)."),
    "a lone literal": typed("dnnf", "literal(a,1,0). output(a)."),
    "a gate with no wires": typed("th-unit", "gate(g,1). output(g)."),
    "a gate after the output": typed(
        "th",
        "gate(0,0). wire(0,input(1),-3). wire(0,input(0),0). gate(1,0). wire(1,0,9). output(0).",
    ),
    "a tied 70-bit gate": boolean_model(
        4, Circuit("th", 4, (Gate((0, 1, 2), (3**44, -(3**44) + 1, -1), 0),), 4)
    ),
    "fractions": xl.BMP([([["1/3", "-1/6", 0.5, 0]], ["2/3"])]),
}


@pytest.mark.parametrize("name", EDGE_CASES)
def test_constants_ties_and_unused_inputs(name):
    model = EDGE_CASES[name]
    expected = defined_table(model)
    assert truth_table(model) == expected
    for to in LANGUAGES:
        result = translated(model, to)
        assert_well_formed(result, to)
        assert truth_table(result) == expected, to


@pytest.mark.parametrize("step", STEPS, ids=lambda step: f"{step.source} to {step.target}")
def test_a_broken_stage_is_caught_with_a_true_witness(step):
    rng, caught = random.Random(0), 0
    for seed in range(40 * FUZZ):
        before = model = varied(step.source, seed, boolean=3)
        for stage in Builder(model, SIZE_LIMIT).stages(step, model.inner.body):
            body, partners = stage if isinstance(stage, Rewired) else (stage, None)
            broken = altered(model, body=damaged(body, rng))
            if truth_table(broken) == truth_table(model):
                Stage("under test", before, broken, partners).prove()
            else:
                with pytest.raises(Mismatch, match="under test is wrong") as refusal:
                    Stage("under test", before, broken, partners).prove()
                row = [refusal.value.witness]
                assert broken.predict(row) != model.predict(row)
                caught += 1
            before = altered(model, body=body)
        if caught >= 3 * FUZZ:
            return
    pytest.fail("no fault changed the function")


@pytest.mark.parametrize(
    ("source", "to", "right", "wrong"),
    [
        ("dt", "rf", "2 * C - 1", "1 - 2 * C"),
        ("dt", "cnf", "1 - V", "V"),
        ("cnf", "rf", "constant(1..M, -1)", "constant(3..M, -1)"),
        ("brt", "bt", "leaf(constant, 1)", "leaf(constant, -1)"),
        ("bt", "th", "gate(top, 0)", "gate(top, 1)"),
        ("dnnf", "th", "2 - @children", "3 - @children"),
        ("th-small", "th-unit", "copy(S, I), Sign", "copy(S, I), 1"),
        ("th-unit", "bnn", "Below, 1))", "Below, -1))"),
    ],
)
def test_a_wrong_rule_stops_the_translation(source, to, right, wrong, monkeypatch):
    rules = asp_rules.rules
    monkeypatch.setattr(asp_rules, "rules", lambda *names: rules(*names).replace(right, wrong))
    for seed in range(30):
        model = varied(source, seed, boolean=3)
        if source == "th-small":
            model = boolean_model(
                6, Circuit(source, 6, (Gate((*range(6),), (2, -2, 1, 1, 1, 1), 1),), 6)
            )
        unproved = build(model, BuildRequest(to), verify=False)[0]
        if truth_table(unproved) != truth_table(model):
            with pytest.raises(Mismatch, match="is wrong"):
                build(model, BuildRequest(to))
            return
    pytest.fail("the wrong rule changed nothing")


def test_a_fault_on_one_input_in_a_trillion_is_found():
    """Sampling would never meet it, and the gate-by-gate proof must not pass it."""
    weights = tuple(2**power for power in range(40))
    model = boolean_model(40, Circuit("th", 40, (Gate(tuple(range(40)), weights, 12345),), 40))
    other = altered(model, body=Circuit("th", 40, (Gate(tuple(range(40)), weights, 12347),), 40))
    (stage,) = Builder(other, SIZE_LIMIT).stages(route("th", "th-small").steps[0], other.inner.body)
    with pytest.raises(Mismatch) as refusal:
        Stage("under test", model, altered(model, body=stage.circuit), stage.partners).prove()
    signs = [2 * bit - 1 for bit in refusal.value.witness]
    assert sum(w * s for w, s in zip(weights, signs, strict=True)) == 12345


def test_a_tree_5000_deep():
    depth = 5000
    test = [*range(depth), *[LEAF] * (depth + 1)]
    nodes = np.arange(2 * depth + 1)
    trees, old = Trees.build([0], test, nodes + depth + 1, nodes + 1)
    model = boolean_model(depth, DecisionTree(trees, (nodes % 2)[old]))
    rows = np.tri(depth, dtype=int)[[0, 1, 2500, 2501, 4998, 4999]]
    assert xl.translate(model, "th").predict(rows).tolist() == model.predict(rows).tolist()
