"""The checker against edited, forged and damaged claims, and their clausal proofs."""

import copy
import json
import random
import subprocess
import sys
from unittest.mock import ANY, patch

import numpy as np
import pytest

import xailogic as xl
from tests.certificates.test_rup import forgery
from tests.fuzz import FUZZ
from tests.mutations import mutated
from tests.random_models import boolean_inputs, random_model
from xailogic.certificates import checker, document, drat
from xailogic.features.conditions import Condition
from xailogic.formats import saved
from xailogic.models.model import Model
from xailogic.models.storage import model_hash
from xailogic.models.sums import Cutoffs, Ensemble, Link
from xailogic.models.trees import LEAF, DecisionTree, Trees

ROW = [1, 1, 1, 1, 0]
REASON, MINIMUM, CHANGE, ROBUST, FRAGILE, MONOTONE, UNFAIR, RULE, NONE = range(9)


def stumps():
    """Class 1 where 0.3 x0 + 0.1 (x1 + x2 + x3) - 0.2 x4 > 0.3, in float32.

    There 0.3 is a tie, and three tenths are too, so the rounding band holds real instances.
    """
    nodes = np.arange(15)
    trees, _ = Trees.build(nodes[::3], np.where(nodes % 3, LEAF, nodes // 3), nodes + 1, nodes + 2)
    values = np.array([[0, 0, v] for v in (0.3, 0.1, 0.1, 0.1, -0.2)], np.float32).reshape(-1, 1)
    cutoffs = Cutoffs((float(np.float32(0.3)),))
    body = Ensemble(trees, values, np.zeros(5, int), np.zeros(1, np.float32), Link(), cutoffs)
    features, conditions = boolean_inputs(5)
    return Model(features, (0, 1), conditions, body)


@pytest.fixture(scope="module")
def genuine():
    with xl.Explainer(stumps(), assume="x[1] = 1 or x[2] = 1 or x[0] = 0") as explainer:
        results = [
            explainer.reason(ROW),
            explainer.reason(ROW, minimum=True, weights={"x4": 3, "x1": 2}),
            explainer.counterfactual(
                [0, 1, 0, 0, 1], distance="l1", weights={"x2": 0.3, "x4": 0.7}
            ),
            explainer.robustness([0, 1, 0, 0, 1], 1, "l0"),
            explainer.robustness(ROW, 1, "l0"),
            explainer.monotonicity("x0"),
            explainer.fairness(["x3"]),
            explainer.check_rule("x[0] = 0", never=1),
            explainer.counterfactual([0, 1, 0, 0, 1], frozen=["x0"]),
        ]
        with patch("xailogic.prover._on_trees", return_value=None):
            return json.loads(json.dumps(xl.certify(explainer, results).to_dict()))


@pytest.fixture
def forged(genuine, monkeypatch):
    """The verdict on an edit by someone who also recomputes every hash and checksum."""
    monkeypatch.setattr(checker, "run", lambda function, *given, **limits: function(*given))
    monkeypatch.setattr(drat, "_fingerprint", lambda clauses: ANY)

    def verdict(number, path=(), value=None):
        parts = copy.deepcopy({**genuine, "claims": [genuine["claims"][number]]})
        holder = parts if path[:1] == ("model",) else parts["claims"][0]
        for key in path[:-1]:
            holder = holder[key]
        if path:
            holder[path[-1]] = value(holder.get(path[-1])) if callable(value) else value
        parts["model hash"] = model_hash(saved.read(parts["model"]))
        return xl.check({**parts, "checksum": document.checksum(parts)})

    return verdict


def test_the_unedited_claims_pass(genuine, forged):
    verdict = xl.check(genuine, stumps())
    assert verdict.holds and "assume: x[1] = 1 or" in verdict.details["claim 0"]
    assert all(forged(number).holds for number in range(9))


def without(dropped):
    return lambda given: {key: value for key, value in given.items() if key != dropped}


REAL = {"point": "p", "cells": ROW, "leaves": [2, 5, 8, 11, 13]}
FORGERIES = {
    "model": (RULE, ("model", "body", "cutoffs", "cuts"), [0.15], "fails"),
    "row": (REASON, ("row", 0), 0, "prediction"),
    "row, same class": (ROBUST, ("row",), [0, 1, 1, 1, 0], "fails"),
    "row against the knowledge": (REASON, ("row",), [1, 0, 0, 1, 0], "row breaks"),
    "kind": (REASON, ("kind",), "minimum-reason", "proofs should be"),
    "unknown kind": (REASON, ("kind",), "necessary", "no certificate"),
    "assumption": (UNFAIR, ("question", "assume"), "x[0] = 0", "breaks the assumptions"),
    "weights": (MINIMUM, ("question", "weights", "x0"), 9, "cost"),
    "weights outside the answer": (CHANGE, ("question", "weights", "x3"), 0.001, "fails"),
    "excluded": (REASON, ("question", "exclude"), ["x0"], "excluded feature"),
    "frozen": (CHANGE, ("question", "frozen"), ["x0"], "barred"),
    "thawed": (NONE, ("question",), without("frozen"), "fails"),
    "where": (CHANGE, ("question", "where"), ["x[0] = u[0]"], "breaks a constraint"),
    "target": (CHANGE, ("question", "target"), 0, "has the class 1"),
    "larger radius": (ROBUST, ("question", "radius"), 2, "fails"),
    "smaller radius": (FRAGILE, ("question", "radius"), 0.5, "barred"),
    "direction": (MONOTONE, ("question", "increasing"), False, "fails"),
    "feature": (MONOTONE, ("question", "feature"), "x4", "fails"),
    "protected": (UNFAIR, ("question", "features"), ["x4"], "another feature"),
    "condition": (RULE, ("question", "when"), ["x[4] = 0"], "fails"),
    "prediction": (REASON, ("answer", "prediction"), 0, "prediction"),
    "verdict": (FRAGILE, ("answer", "holds"), True, "proofs should be"),
    "features": (REASON, ("answer", "features"), ["x0"], "features"),
    "rule's text": (REASON, ("answer", "rule", "x0", "text"), "x0 = 0", "rule"),
    "rule's cells": (REASON, ("answer", "rule", "x0", "cells"), [0, 1], "not the row's"),
    "missing": (REASON, ("answer", "possibly missing"), ["x0"], "possibly missing"),
    "cost": (CHANGE, ("answer", "cost"), 0.5, "cost"),
    "cost of a reason": (MINIMUM, ("answer", "cost"), 1, "cost"),
    "instance": (CHANGE, ("answer", "instances"), [{"x2": 1}], "has the class 0"),
    "witness": (UNFAIR, ("answer", "instances"), lambda pair: [pair[0]] * 2, "features"),
    "no counterexample": (REASON, ("counterexamples",), lambda all: all[1:], "one counterexample"),
    "same class": (REASON, ("counterexamples", 0), {}, "has the class 1"),
    "outside the reason": (REASON, ("counterexamples", 1), {"x0": 0}, "barred"),
    "no contrasts": (MINIMUM, ("counterexamples",), lambda all: all[:3], "fails"),
    "no proof": (REASON, ("proofs",), {}, "proofs should be"),
    "no exclusion": (RULE, ("proofs", "the rule", "excluded"), [], "fails"),
    "real exclusion": (RULE, ("proofs", "the rule", "excluded"), [REAL], "fails"),
    "empty proof": (CHANGE, ("proofs", "optimality", "drat"), ["0"], "fails"),
    "unfinished proof": (CHANGE, ("proofs", "optimality", "drat"), lambda p: p[:-1], "fails"),
    "no DRAT": (CHANGE, ("proofs", "optimality", "drat"), ["trust me"], "not DRAT"),
}


@pytest.mark.parametrize("name", FORGERIES)
def test_a_forgery_is_rejected_on_its_merits(forged, name):
    *edit, cause = FORGERIES[name]
    verdict = forged(*edit)
    assert verdict.holds is False
    assert cause in verdict.summary


def test_a_rule_may_name_every_category_as_version_1_did():
    tree = Trees.build([0], [0, LEAF, LEAF], [1, 1, 2], [2, 1, 2])[0]
    feature = xl.Feature("colour", "categorical", categories=tuple("abcd"))
    model = Model(
        (feature,), (0, 1), (Condition.among(0, [3]),), DecisionTree(tree, np.array([0, 0, 1]))
    )
    parts = xl.certify(model, xl.Explainer(model).inflated_reason(["a"])).to_dict()
    for text, true in [("colour in {a, b, c}", True), ("colour in {a, b, d}", False)]:
        parts["claims"][0]["answer"]["rule"]["colour"]["text"] = text
        assert xl.check({**parts, "checksum": document.checksum(parts)}).holds is true


def test_the_hash_ties_a_certificate_to_its_model(genuine):
    assert "not the one stated" in xl.check({**genuine, "model hash": "0" * 64}).summary
    assert "not the model given" in xl.check(genuine, random_model(0, "dt")).summary


def renumbered(parts):
    """As a release with other encodings would have written it."""
    parts = copy.deepcopy(parts)
    for claim in parts["claims"]:
        for proof in claim["proofs"].values():
            proof |= {"formula": "other", "drat": ["999999 0", "0"]}
    return {**parts, "checksum": document.checksum(parts)}


def test_a_true_claim_whose_proof_does_not_fit_is_proved_afresh(genuine):
    assert "afresh" not in str(xl.check(genuine))
    verdict = xl.check(renumbered(genuine))
    assert verdict.holds and "proved afresh" in verdict.summary
    assert "sufficiency in claim 0" in verdict.details["proved afresh"]


@pytest.mark.parametrize("edit", [{"leaves": [2, 5, 8, 11, 14]}, {"cells": [-1, 0, 0, 0, 0]}])
def test_an_exclusion_that_does_not_replay_is_not_used(forged, edit):
    verdict = forged(RULE, ("proofs", "the rule", "excluded"), lambda all: [all[0] | edit])
    assert verdict.details["proved afresh"] == ["the rule in claim 0"]


def false_claims(genuine):
    for number, option, value in [
        (ROBUST, "radius", 2),
        (MONOTONE, "increasing", False),
        (RULE, "when", ["x[4] = 0"]),
        (NONE, "frozen", []),
    ]:
        claim = copy.deepcopy(genuine["claims"][number])
        claim["question"][option] = value
        yield claim


def test_a_false_claim_is_not_proved_afresh(genuine):
    for claim in false_claims(genuine):
        verdict = xl.check(renumbered({**genuine, "claims": [claim]}))
        assert verdict.holds is False and "proving it afresh fails" in verdict.summary


def test_no_forged_proof_shows_a_false_claim(genuine, forged):
    rng = random.Random(0)
    for claim in false_claims(genuine):
        for _ in range(10 * FUZZ):
            for proof in claim["proofs"].values():
                proof["drat"] = forgery(rng, rng.randint(5, 40), [])
            parts = {**genuine, "claims": [claim]}
            verdict = xl.check({**parts, "checksum": document.checksum(parts)})
            assert verdict.holds is False and "fails" in verdict.summary


def test_no_damage_passes_or_raises_anything_else(genuine):
    rng = random.Random(0)
    for _ in range(300 * FUZZ):
        parts = {**genuine, "claims": [rng.choice(genuine["claims"])]}
        parts["checksum"] = document.checksum(parts)
        try:
            verdict = xl.check(mutated(parts, rng))
        except xl.DataError as error:
            assert "\n" not in str(error)
        else:
            assert verdict.holds is False and verdict.summary.isprintable()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"format": "xailogic-certificate", "vers', "damaged"),
        (b"\xff\xfe\xfd", "damaged"),
        (b"[" * 100_000, "damaged"),
        (b"[]", "not in the format"),
        (b'{"format": "xailogic-certificate", "version": 3}', "version 3"),
        (b'{"format": "xailogic-certificate", "version": 1}', "no model"),
        (None, "cannot read"),
    ],
    ids=range(7),
)
def test_a_file_that_is_no_certificate_is_a_clear_error(tmp_path, content, message):
    if content is not None:
        (tmp_path / "file").write_bytes(content)
    with pytest.raises(xl.DataError, match=message):
        xl.check(tmp_path / "file")


def test_a_fresh_process_checks_a_file_without_the_search(genuine, tmp_path):
    xl.Certificate(stumps(), tuple(genuine["claims"])).save(tmp_path / "file")
    script = """
import sys
sys.modules["xailogic.algorithms"] = sys.modules["xailogic.backends"] = None
sys.modules["pysat.solvers"] = None
from xailogic.certificates import checker
checker.run = lambda function, *given, **limits: function(*given)
print(checker.check(sys.argv[1]).summary)
"""
    command = [sys.executable, "-c", script, tmp_path / "file"]
    ended = subprocess.run(command, capture_output=True, text=True, env={"PYTHONHASHSEED": "7"})
    assert ended.stdout == "The certificate is valid.\n", ended.stderr
