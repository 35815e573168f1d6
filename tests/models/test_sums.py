from dataclasses import replace

import numpy as np
import pytest

import xailogic as xl
from tests.exhaustive import SOLVERS
from tests.fuzz import FUZZ
from tests.random_models import all_rows, boolean_inputs, random_model
from xailogic.models.model import altered
from xailogic.models.sums import Cutoffs, Ensemble, Link
from xailogic.models.trees import LEAF, Trees


def stumps(count):
    """Tree `t` reads condition `t`."""
    nodes = np.arange(3 * count)
    return Trees.build(nodes[::3], np.where(nodes % 3, LEAF, nodes // 3), nodes + 1, nodes + 2)[0]


@pytest.mark.parametrize("bits", [4, 10, 22, 36])
@pytest.mark.parametrize("family", ["forest", "boosted", "interval", "brt"])
def test_rounded_comparisons_enclose_the_truth(family, bits):
    for seed in range(10 * FUZZ):
        model = random_model(seed, family, boolean=5, classes=2 + seed % 2)
        body = model.inner.body
        leaves = body.trees.reach(
            model.inner.table.on(model.inner.columns.table(all_rows(model.inner.space)))
        )
        for label in model.classes:
            possible = certain = np.zeros(len(leaves), dtype=bool)
            for way in body.ways({label}):
                parts = [body.comparison(need, bits) for need in way.needs]
                sums = [(part, part.weights[leaves].sum(axis=1)) for part in parts]
                possible = possible | np.all([total >= part.bound for part, total in sums], axis=0)
                certain = certain | np.all([total >= part.sure for part, total in sums], axis=0)
            truth = body.label(leaves) == label
            assert (certain <= truth).all()
            assert (truth <= possible).all()


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("order", "flips"), [((4, 2**-23, -4), False), ((4, -4, 2**-23), True)])
def test_the_order_of_a_float32_sum_decides(order, flips, solver):
    values = np.array(
        [[v] for leaf in order for v in (0, leaf if abs(leaf) == 4 else 0, leaf)], np.float32
    )
    body = Ensemble(
        stumps(3), values, np.zeros(3, int), np.zeros(1, np.float32), Link(), Cutoffs((0.0,))
    )
    features, conditions = boolean_inputs(3)
    explainer = xl.Explainer(xl.Model(features, (0, 1), conditions, body), solver)
    assert explainer.counterfactual("000").holds is flips
    assert explainer.reason("000").indices == ((2,) if flips else ())


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_exact_ties_of_pure_leaves_need_no_replay(solver):
    # A tie gives class 0, and there are more ties than replay could exclude one by one.
    values = np.tile([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]], (40, 1))
    body = Ensemble(stumps(40), values, np.zeros(40, int), np.zeros(2), Link(divisor=40))
    features, conditions = boolean_inputs(40)
    explainer = xl.Explainer(xl.Model(features, (0, 1), conditions, body), solver)
    assert len(explainer.reason("0" * 40).indices) == 20
    assert len(explainer.reason("1" * 40).indices) == 21


def test_a_weight_of_thousands_of_digits_survives_as_facts(tmp_path):
    model = random_model(0, "bt", boolean=3)
    weights = (10**5000, *model.inner.body.weights[1:])
    altered(model, body=replace(model.inner.body, weights=weights)).save(tmp_path / "model.lp")
    assert xl.load(tmp_path / "model.lp").inner.body.weights == weights


@pytest.mark.parametrize(
    ("low", "message"), [([1, 0, 0], "two parents"), ([0, 0, 0], "cycle"), ([7, 0, 0], "node 7")]
)
def test_what_is_not_a_tree_is_refused(low, message):
    with pytest.raises(xl.ModelError, match=message):
        Trees.build([0], [0, LEAF, LEAF], low, [1, 0, 0])
