"""DRAT proofs: PySAT's Glucose writes them, and dratify, which shares no code with it, checks."""

import gc
import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

import dratify
import numpy as np

from xailogic.certificates.claims import Rejected, require
from xailogic.certificates.obligations import Exclusion, Obligation
from xailogic.solvers.constraints import Clause

_LONG = 2000

Proof = dict[str, Any]
"""The `form` refuted, what is `excluded`, the hash of that `formula`, and the `drat` lines."""


def refute(obligation: Obligation) -> Proof | None:
    """`None` if the formula has a solution that replay cannot exclude."""
    for name, form in obligation.forms().items():
        if (proof := _refuted(form)) is not None:
            return {"form": name, **proof}
    return None


def _refuted(obligation: Obligation) -> Proof | None:
    from pysat.solvers import Glucose4

    clauses = list(obligation.formula().clauses)
    excluded: list[Exclusion] = []
    with Glucose4(bootstrap_with=clauses, with_proof=True) as solver:
        while solver.solve():
            true, before = set(solver.get_model()), len(excluded)
            for candidate in obligation.candidates(true.__contains__):
                lemmas = obligation.lemmas(candidate)
                if any(map(true.isdisjoint, lemmas)):
                    excluded.append(candidate)
                    clauses += lemmas
                    solver.append_formula(lemmas)
            if len(excluded) == before:
                return None
        lines = solver.get_proof()
    # Glucose leaves out the empty clause when it meets it while reading the formula.
    lines = lines[: lines.index("0")] if "0" in lines else lines
    # Most deletions are of the formula's own clauses. They only pay in a long proof.
    if sum(not line.startswith("d") for line in lines) < _LONG:
        lines = [line for line in lines if not line.startswith("d")]
    return {"excluded": excluded, "formula": _fingerprint(clauses), "drat": [*lines, "0"]}


def verify(obligation: Obligation, proof: Proof, what: str) -> None:
    """Raises `Rejected` unless the proof refutes the formula that the obligation builds."""
    obligation = obligation.forms()[proof["form"]]
    formula = obligation.formula()
    clauses = list(formula.clauses)
    for number, exclusion in enumerate(proof["excluded"]):
        lemmas = obligation.lemmas(exclusion)
        require(lemmas, f"exclusion {number} of the proof of {what} is a real instance")
        clauses += lemmas
    with _no_collection():
        cnf = dratify.CNF(formula.variables)
        inner = [dratify.from_dimacs(v) if v else 0 for v in range(formula.variables + 1)]
        inner += [dratify.from_dimacs(v) for v in range(-formula.variables, 0)]
        cnf.clauses = [tuple({inner[literal] for literal in clause}) for clause in clauses]
        try:
            verdict = dratify.check_proof(cnf, "\n".join(proof["drat"]))
        except ValueError as error:
            raise Rejected(f"the proof of {what} is not DRAT: {error}") from None
    same = proof["formula"] == _fingerprint(clauses)
    require(same, f"the proof of {what} was written for another formula than this claim's")
    require(verdict.ok, f"the proof of {what} fails: {verdict.reason}")


def _fingerprint(clauses: Sequence[Clause]) -> str:
    """It is never relied on: it tells a formula that has changed from a proof that has."""
    literals = np.fromiter(chain.from_iterable((*clause, 0) for clause in clauses), dtype="<i4")
    return hashlib.sha256(literals.tobytes()).hexdigest()


@contextmanager
def _no_collection() -> Iterator[None]:
    """The checker's millions of small lists hold no cycles, and scanning them doubles its time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
