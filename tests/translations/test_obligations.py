import itertools
import random
import shutil
import subprocess

import pytest
import z3

import xailogic as xl
from tests.fuzz import FUZZ
from tests.random_circuits import random_circuit
from tests.translations.samples import STEPS, varied
from xailogic.models import families
from xailogic.models.circuits import Gate
from xailogic.models.semantics.terms import Terms
from xailogic.translations.proofs.obligations import SmtProof, obligations_script
from xailogic.translations.proofs.windows import equal_in_window
from xailogic.translations.stages import Chain
from xailogic.translations.translate import BuildRequest, build

needs_cvc5 = pytest.mark.skipif(not shutil.which("cvc5"), reason="cvc5 is not installed")


def stages():
    """Every construction, and those for several classes."""
    for step in STEPS:
        if not step.polynomial and step.source not in ("bt", "bnn"):
            continue
        chain = Chain(varied(step.source, 0, boolean=3), 10**6)
        chain.follow(step.target)
        yield from chain.stages
    chain = Chain(random_circuit(0, "bnn", classes=3, boolean=3), 10**6)
    chain.follow("th-unit")
    yield from chain.stages


def cvc5(path):
    ran = subprocess.run(["cvc5", path], capture_output=True, text=True, check=True, timeout=120)
    return ran.stdout.split()


def test_no_stage_passes_unless_z3_says_so(monkeypatch):
    monkeypatch.setattr(z3.Solver, "check", lambda *_: z3.unknown)
    monkeypatch.setattr(z3.Solver, "reason_unknown", lambda *_: "incomplete")
    for stage in stages():
        with pytest.raises(xl.SolverError, match="Z3"):
            stage.prove()


@pytest.mark.parametrize("operation", ["decision", "_sum", "_conjunction"])
def test_a_wrong_normal_form_proves_nothing(operation, monkeypatch):
    """It errs alike on both sides, so they still pair up."""
    right = getattr(Terms, operation)
    monkeypatch.setattr(Terms, operation, lambda *given: -right(*given))
    model = {"decision": families.parity(3), "_sum": families.majority(5)}.get(operation)
    if operation == "decision":
        model = xl.translate(model, "rf")
    model = model or xl.translate(families.disjoint_pairs(2), "rf")
    with pytest.raises(xl.SolverError, match="did not confirm"):
        build(model, BuildRequest("bt"))


@needs_cvc5
def test_cvc5_confirms_every_obligation(tmp_path):
    proofs = [stage.prove() for stage in stages()]
    assert all(proof.obligations for proof in proofs)
    distinct = SmtProof()
    distinct.obligations = [*{o(): o for proof in proofs for o in proof.obligations}.values()]
    (path := tmp_path / "all.smt2").write_text(obligations_script([distinct]), encoding="utf-8")
    assert cvc5(path) == ["unsat"] * len(distinct.obligations)


@needs_cvc5
def test_written_obligations_are_not_vacuous(tmp_path):
    model, path = xl.BMP([([[3**k for k in range(6)]], [1])]), tmp_path / "proof.smt2"
    xl.translate(model, "bnn", obligations=path)
    text = path.read_text(encoding="utf-8")
    assert cvc5(path) == ["unsat"] * text.count("(check-sat)") and "th-unit → bnn" in text
    path.write_text(text.replace("(distinct ", "(= "), encoding="utf-8")
    assert cvc5(path) == ["sat"] * text.count("(check-sat)")


@pytest.mark.parametrize("seed", range(4 * FUZZ))
def test_a_window_is_proved_only_when_its_gates_agree(seed):
    rng, proof, proved = random.Random(seed), SmtProof(), 0

    def gate(signals):
        sources = rng.choices(signals, k=rng.randrange(4))
        return Gate(tuple(sources), tuple(rng.randint(-3, 3) for _ in sources), rng.randint(-3, 3))

    def value(gate, signs):
        total = sum(w * signs[s] for s, w in zip(gate.sources, gate.weights, strict=True))
        return 1 if total >= gate.threshold else -1

    for _ in range(150):
        rung = gate(range(3))
        gates = {3 + k: rung._replace(threshold=rung.threshold + 2 * k) for k in range(2)}
        gates[5] = gate(range(5))
        left, right = gate(range(6)), Gate((3, 4, rng.randrange(6)), (1, 1, 2), rng.randint(-3, 3))
        if equal_in_window(proof, left, right, gates):
            proved += 1
            for signs in map(list, itertools.product([-1, 1], repeat=3)):
                for inner in gates.values():
                    signs.append(value(inner, signs))
                assert value(left, signs) == value(right, signs)
    assert proved


def test_obligations_need_a_proof(tmp_path):
    with pytest.raises(xl.QueryError, match="not verified"):
        xl.translate(families.parity(2), "th", verify=False, obligations=tmp_path / "a.smt2")
