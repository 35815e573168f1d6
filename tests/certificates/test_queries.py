"""Certificates of queries, and forgeries of them, against the logic's semantics by brute force."""

import copy
import random
import subprocess
import sys

import pytest

import xailogic as xl
from tests.certificates.helpers import stumps
from tests.dtfoil.brute_force import World, random_formula, text
from tests.fuzz import FUZZ
from tests.random_models import random_model
from xailogic.prover.statements import Asked, Statement

TREE, MAJORITY = random_model(3, "dt", boolean=4), random_model(1, "rf", boolean=4)
ROW = [1, 0, 1, 1]
REASON, CHANGED = ("SR", "u", "x"), ("and", ("Full", "x"), ("not", ("Same", "u", "x")))
NEAREST = ("min", "x", CHANGED, [("distance", "u")])
GUARDED = ("forall", "y", ("->", ("NegLeaf", "y"), ("not", ("Cons", "x", "y"))))
BOTH = ("and", ("Pos", "x"), ("Neg", "x"))


def accepted(model, claim):
    """With a new checksum, so that only the evidence can give a forgery away."""
    return xl.check(xl.Certificate(model, (claim,))).holds


def forged(claim, part, model=TREE, **changes):
    """Partial instances are given as lists."""
    claim = copy.deepcopy(claim)
    for key in changes.keys() & {"values", "bindings"}:
        changes[key] = Statement(model, Asked({}))._partial_instances(changes[key])
    claim[part] |= changes
    return claim


def is_true(world, formula, claim, row):
    unknowns = ["x"] if claim["answer"]["values"] or not claim["answer"]["holds"] else []
    answers = world.answers(formula, {"u": world.locate(row), "x": 0}, unknowns)
    if not claim["answer"]["holds"]:
        return not answers
    rows = ([own.get(f"x{n}") for n in range(4)] for own in claim["answer"]["values"].values())
    return tuple(map(world.locate, rows)) in answers


@pytest.mark.parametrize(
    ("model", "formula"),
    [
        (TREE, ("min", "x", REASON, ["size"])),
        (TREE, ("and", GUARDED, ("≺", "x", "u"))),
        (TREE, ("and", REASON, ("at most", "x", 0))),
        (TREE, ("exists", "x", ("and", REASON, ("≺", "x", "u")))),
        (TREE, ("forall", "x", ("->", ("<=", "x", "u"), REASON))),
        (TREE, ("min", "x", REASON, [("rank", 2)])),
        (MAJORITY, NEAREST),
        (MAJORITY, ("and", REASON, ("≺", "x", "u"))),
        (MAJORITY, ("exists", "x", ("and", BOTH, ("<=", "x", "u")))),
        (random_model(5, "boosted", boolean=4), NEAREST),
        (random_model(2, "forest", boolean=4, classes=3), NEAREST),
    ],
)
def test_a_true_claim_checks_and_its_false_forgeries_do_not(model, formula):
    world, explainer = World(model), xl.Explainer(model)
    (claim,) = xl.certify(explainer, explainer.query(text(formula), u=ROW)).claims
    assert is_true(world, formula, claim, ROW) and accepted(model, claim)
    answer = claim["answer"]
    assert not accepted(model, forged(claim, "answer", holds=not answer["holds"]))
    if answer["values"]:
        assert not accepted(model, forged(claim, "answer", holds=False, values={}, cost=None))
        assert not accepted(model, forged(claim, "answer", cost=(answer["cost"] or 0) - 1))
    if answer["values"] or formula[0] in ("exists", "forall"):
        assert not accepted(model, forged(claim, "question", query=f"not {text(formula)}"))
    rows = [row for row in world.rows.values() if not is_true(world, formula, claim, row)]
    for row in rows[:2]:
        assert not accepted(model, forged(claim, "question", bindings={"u": row}))
    for index in range(0, len(world.domain), 27) if answer["values"] else ():
        other = forged(claim, "answer", values={"x": world.values(index)})
        assert is_true(world, formula, other, ROW) or not accepted(model, other)


def test_an_answer_that_is_not_the_cheapest_fails_by_its_proof():
    explainer = xl.Explainer(TREE)
    (claim,) = xl.certify(explainer, explainer.query("MinimumSR(u, x)", u=ROW)).claims
    assert claim["answer"]["cost"] < 4
    verdict = xl.check(xl.Certificate(TREE, (forged(claim, "answer", values={"x": ROW}, cost=4),)))
    assert verdict.holds is False and "proving it afresh fails" in verdict.summary


@pytest.mark.parametrize("seed", range(8 * FUZZ))
def test_random_sentences_are_certified_only_as_they_are(seed):
    rng = random.Random(seed)
    family = ["dt", "boosted", "dt", "forest"][seed % 4]
    model = random_model(seed, family, boolean=0 if seed % 8 in (2, 5) else 3)
    assume = "x[0] = 1 -> x[1] = 1" if seed % 8 in (4, 7) else None
    world = World(model, lambda row: not assume or row[0] <= row[1])
    explainer, certified = xl.Explainer(model, assume=assume), 0
    for _ in range(4):
        body = random_formula(rng, world, ["u", "x"], 3, 1)
        formula = (rng.choice(["exists", "forall"]), "x", body)
        index = rng.choice(range(len(world.domain)))
        result = explainer.query(text(formula), u=world.values(index))
        try:
            (claim,) = xl.certify(explainer, result).claims
        except xl.QueryError as refusal:
            assert "refinement" in str(refusal)
            continue
        certified += 1
        assert claim["answer"]["holds"] == bool(world.answers(formula, {"u": index}, []))
        assert accepted(model, claim)
        assert not accepted(model, forged(claim, "answer", holds=not result.holds))
        other = rng.choice(range(len(world.domain)))
        if bool(world.answers(formula, {"u": other}, [])) != result.holds:
            rebound = forged(claim, "question", model, bindings={"u": world.values(other)})
            assert not accepted(model, rebound)
    assert certified


def test_a_tie_in_floats_is_settled_by_the_model():
    model, tie = stumps(), [1, 0, 0, 0, 0]
    assert model.predict([tie])[0] == 0
    result = xl.Explainer(model).query("Pos(x) and x = u", u=tie)
    (claim,) = xl.certify(model, result).claims
    assert claim["proofs"]["universal 0"]["excluded"] and accepted(model, claim)
    assert not accepted(model, forged(claim, "question", query="Neg(x) and x = u"))
    assert not accepted(model, forged(claim, "answer", model, holds=True, values={"x": tie}))


def test_what_is_assumed_is_part_of_the_claim():
    explainer = xl.Explainer(TREE, assume="x[0] = 1")
    (claim,) = xl.certify(explainer, explainer.query("x[0] = 0")).claims
    (shown,) = xl.check(xl.Certificate(TREE, (claim,))).claims
    assert shown.statement.endswith("has no answer") and shown.scope.endswith("assuming x0 = 1")
    for assume in ("x[1] = 1", "x[0] = 1 and x[0] = 0"):
        assert not accepted(TREE, forged(claim, "question", assume=assume))


def test_a_universal_quantifier_inside_a_proof_is_never_taken_for_false():
    explainer = xl.Explainer(TREE)
    (claim,) = xl.certify(explainer, explainer.query("Pos(x) and Neg(x)")).claims
    assert not accepted(TREE, forged(claim, "question", query="forall y: x <= y or Pos(y)"))


def test_the_rest_is_refused_by_name():
    explainer = xl.Explainer(MAJORITY)
    for answer, cause in [
        (explainer.query("MinimumSR(u, x)", u=ROW), "needs refinement"),
        (explainer.query("Pos(x) and old.Neg(x)", old=TREE), "several models"),
        (explainer.answers("Pos(x)", limit=2), "an enumeration"),
        (explainer.count("Pos(x)"), "a count"),
        (explainer.run("instance(x)."), "the kind program"),
    ]:
        with pytest.raises(xl.QueryError, match=cause):
            xl.certify(explainer, answer)


def test_the_command_line_writes_a_certificate_whose_proof_can_be_exported(tmp_path):
    TREE.save(model := tmp_path / "model.json")
    proof, folder = tmp_path / "proof.json", tmp_path / "out"
    arguments = ["query", model, "MinimumSR(u, x)", "--let", "u=1011", "--certificate", proof]
    subprocess.run([sys.executable, "-m", "xailogic", *arguments], check=True)
    verdict = xl.check(proof, export=folder)
    assert verdict.summary == "The certificate is valid."
    assert "has the answer" in verdict.details["claim 0"]
    assert sorted(path.suffix for path in folder.iterdir()) == [".cnf", ".drat"]
