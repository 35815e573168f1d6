"""The checker against edited, forged and damaged claims, and their clausal proofs."""

import copy
import json
import random
import subprocess
import sys
from unittest.mock import ANY, patch

import pytest

import xailogic as xl
from tests.certificates.helpers import forgery, in_this_process, resealed, stumps
from tests.fuzz import FUZZ
from tests.mutations import mutated, places
from tests.random_models import random_model
from xailogic import checking
from xailogic.certificates import document, drat

ROW = [1, 1, 1, 1, 0]
REASON, MINIMUM, CHANGE, ROBUST, FRAGILE, MONOTONE, UNFAIR, RULE, NONE = range(9)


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
        with patch("xailogic.prover.proofs._on_trees", return_value=None):
            return json.loads(json.dumps(xl.certify(explainer, results).to_dict()))


@pytest.fixture
def forged(genuine, monkeypatch):
    """The verdict on an edit by someone who also recomputes every hash and checksum."""
    monkeypatch.setattr(checking, "run", in_this_process)
    monkeypatch.setattr(drat, "_fingerprint", lambda clauses: ANY)

    def verdict(number, path=(), value=None):
        parts = copy.deepcopy({**genuine, "claims": [genuine["claims"][number]]})
        holder = parts if path[:1] == ("model",) else parts["claims"][0]
        for key in path[:-1]:
            holder = holder[key]
        if path:
            holder[path[-1]] = value(holder[path[-1]]) if callable(value) else value
        return xl.check(resealed(parts))

    return verdict


def test_the_unedited_claims_pass(genuine, forged):
    verdict = xl.check(genuine, stumps())
    assert verdict.holds and "assuming (x1 = 1 or x2 = 1 or x0 = 0)" in verdict.claims[0].scope
    assert all(forged(number).holds for number in range(9))


def is_zero(name):
    return {"feature": name, "cuts": [0.0], "below": True, "missing": False}


REAL = {"point": "p", "cells": ROW, "leaves": [2, 5, 8, 11, 13]}
FORGERIES = {
    "model": (RULE, ("model", "body", "cutoffs", "cuts"), [0.15], "fails"),
    "row": (REASON, ("row", "values", 0), 0, "the row has class 0"),
    "row, same class": (ROBUST, ("row", "values"), [0, 1, 1, 1, 0], "fails"),
    "row against the knowledge": (REASON, ("row", "values"), [1, 0, 0, 1, 0], "row breaks"),
    "row in words": (REASON, ("row", "values", 0), "1", "cannot be '1'"),
    "row of truth values": (REASON, ("row", "values", 0), True, "cannot be True"),
    "no row": (REASON, ("row",), None, "row is absent"),
    "prediction": (REASON, ("row", "class"), 0, "the row has class 1"),
    "lightest": (REASON, ("answer", "lightest"), True, "proofs should be"),
    "unknown kind": (REASON, ("kind",), "necessary", "no certificate"),
    "assumption": (UNFAIR, ("scope", "assume"), [is_zero("x0")], "breaks a constraint"),
    "assumption as text": (UNFAIR, ("scope", "assume"), "x[0] = 0", "cannot be"),
    "missing": (REASON, ("scope", "missing"), ["x0"], "cannot be missing"),
    "limits on a reason": (REASON, ("scope", "changes"), {"x0": [1]}, "cannot limit changes"),
    "weights": (MINIMUM, ("question", "weights", "x0"), -1, "a weight cannot be"),
    "weights outside the answer": (CHANGE, ("question", "weights", "x3"), 0.001, "fails"),
    "excluded": (REASON, ("question", "exclude"), ["x0"], "excluded feature"),
    "frozen": (CHANGE, ("question", "frozen"), ["x0"], "barred"),
    "thawed": (NONE, ("question", "frozen"), [], "fails"),
    "where": (CHANGE, ("question", "where"), [is_zero("x0")], "breaks a constraint"),
    "target": (CHANGE, ("question", "classes"), [0], "has class 1"),
    "larger radius": (ROBUST, ("question", "radius"), 2, "fails"),
    "smaller radius": (FRAGILE, ("question", "radius"), 0.5, "outside the radius"),
    "direction": (MONOTONE, ("question", "increasing"), False, "fails"),
    "direction as text": (MONOTONE, ("question", "increasing"), "false", "cannot be"),
    "feature": (MONOTONE, ("question", "feature"), "x4", "fails"),
    "protected": (UNFAIR, ("question", "features"), ["x4"], "another feature"),
    "condition": (RULE, ("question", "when"), [is_zero("x4")], "fails"),
    "no class": (RULE, ("question", "never"), [], "forbids no class"),
    "verdict": (FRAGILE, ("answer",), None, "proofs should be"),
    "rule": (REASON, ("answer", "rule", 0), is_zero("x0"), "row breaks the rule"),
    "rule's cut": (REASON, ("answer", "rule", 0, "cuts"), [0.5], "no set of cells"),
    "distance": (CHANGE, ("answer", "distance"), 0.5, "not as stated"),
    "bound": (CHANGE, ("answer", "bound"), 9, "the bound cannot be"),
    "instance": (CHANGE, ("answer", "instance"), {"x2": 1}, "has class 0"),
    "witness": (UNFAIR, ("answer", "witnesses"), lambda pair: [pair[0]] * 2, "refute nothing"),
    "no example": (REASON, ("examples",), lambda all: all[1:], "examples"),
    "same class": (REASON, ("examples", 0), {}, "has class 1"),
    "outside the reason": (REASON, ("examples", 1), {"x0": 0}, "barred"),
    "no contrasts": (MINIMUM, ("examples",), lambda all: all[:3], "fails"),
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


def test_no_object_may_have_an_unknown_key(genuine, monkeypatch):
    monkeypatch.setattr(checking, "run", in_this_process)
    tried = 0
    for claim in genuine["claims"]:
        parts = copy.deepcopy({**genuine, "claims": [claim]})
        holders = {id(holder): holder for holder, _ in places(parts) if isinstance(holder, dict)}
        # These are hashed, and never read or printed. A stale exclusion is proved afresh.
        unread = ("absent", "leaves")
        for holder in (own for own in holders.values() if not own.keys() & set(unread)):
            holder["note"] = "approved by the regulator"
            assert xl.check(resealed(parts)).holds is False
            del holder["note"]
            tried += 1
    assert tried > 100


def test_no_object_may_have_a_key_twice(genuine, tmp_path):
    xl.Certificate(stumps(), tuple(genuine["claims"])).save(path := tmp_path / "proof.json")
    text = path.read_text()
    for key in ('"increasing":', '"classes": ', '"version": '):
        path.write_text(text.replace(key, f"{key}false,{key}", 1))
        with pytest.raises(xl.DataError, match="same key twice"):
            xl.check(path)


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
        (RULE, "when", [is_zero("x4")]),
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
        (b'{"format": "xailogic-certificate", "version": 4}', "version 4"),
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
from xailogic.certificates.verify import verify
print(verify(sys.argv[1]).summary)
"""
    command = [sys.executable, "-c", script, tmp_path / "file"]
    ended = subprocess.run(command, capture_output=True, text=True, env={"PYTHONHASHSEED": "7"})
    assert ended.stdout == "The certificate is valid.\n", ended.stderr
