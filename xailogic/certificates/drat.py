"""Writing and checking clausal proofs, in the DRAT format.

PySAT's Glucose writes a proof, and `rup`, which shares no code with it, checks it. The formula is
never taken from the file: `obligations` builds it from the model and the claim.

An *absence* is the claim that something does not exist, and its *obligation* is a formula that has
a solution for each such thing. The formula is rounded outwards, so a solution can be *spurious*. A
proof lists those as *exclusions*, and the clauses that remove one are its *lemmas*.
"""

import gc
import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from xailogic.certificates import rup
from xailogic.certificates.core.absences import Absence
from xailogic.certificates.core.parsing import Rejected, fields, one_of
from xailogic.certificates.obligations import Exclusion, Obligation, obligation_of
from xailogic.files import write_text
from xailogic.solvers.competitions import dimacs
from xailogic.solvers.constraints import Clause

_LONG = 2000
"""A proof that adds fewer clauses than this is stored without its deletions."""

Proof = dict[str, Any]
"""The `form` refuted, what is `excluded`, the hash of that `formula`, and the `drat` lines."""


class Satisfiable(Rejected):
    """A formula has a solution that running the model does not show to be spurious."""

    def __init__(self, instances: list[Exclusion]) -> None:
        super().__init__("it is for another formula, and proving it afresh fails")
        self.instances = instances


def refute(absence: Absence) -> Proof:
    """Find a clausal proof of an absence, or raise `Satisfiable`."""
    *quicker, (last, whole) = obligation_of(absence).forms().items()
    for name, form in quicker:
        with suppress(Satisfiable):
            return {"form": name, **_refuted(form)}
    return {"form": last, **_refuted(whole)}


def _refuted(obligation: Obligation) -> Proof:
    """Solve a formula, and exclude each spurious solution, until none is left."""
    from pysat.solvers import Glucose4

    clauses = list(obligation.formula().clauses)
    excluded: list[Exclusion] = []
    with Glucose4(bootstrap_with=clauses, with_proof=True) as solver:
        while solver.solve():
            true, before = set(solver.get_model()), len(excluded)
            candidates = obligation.candidates(true.__contains__)
            for candidate in candidates:
                lemmas = obligation.lemmas(candidate)
                if any(map(true.isdisjoint, lemmas)):
                    excluded.append(candidate)
                    clauses += lemmas
                    solver.append_formula(lemmas)
            if len(excluded) == before:
                raise Satisfiable(candidates)
        lines = solver.get_proof()
    # Glucose leaves out the empty clause when it meets it while reading the formula.
    lines = lines[: lines.index("0")] if "0" in lines else lines
    # Most deletions are of the formula's own clauses. They only pay in a long proof.
    if sum(not line.startswith("d") for line in lines) < _LONG:
        lines = [line for line in lines if not line.startswith("d")]
    return {"excluded": excluded, "formula": _fingerprint(clauses), "drat": [*lines, "0"]}


def check(absence: Absence, proof: Proof, stem: Path | None = None) -> bool:
    """Raise `Rejected` unless a checked proof refutes an absence's formula.

    That is the given proof if it was written for this very formula, and otherwise a new one.
    Return whether it was the given one. With `stem`, write the two as `.cnf` and `.drat` files.
    """
    form, *_ = fields(proof, "it", "form", "excluded", "formula", "drat")
    one_of(form, "its form", "whole", "without sums")
    obligation = obligation_of(absence)
    if _checked(obligation, proof, stem):
        return True
    if not _checked(obligation, refute(absence), stem):
        raise Satisfiable([])
    return False


def _checked(obligation: Obligation, proof: Proof, stem: Path | None) -> bool:
    """Return false if a proof is for another formula. If it is for this one, it must hold."""
    if (form := obligation.forms().get(proof["form"])) is None:
        return False
    formula = form.formula()
    try:
        clauses = [*formula.clauses, *chain.from_iterable(map(form.lemmas, proof["excluded"]))]
    except Rejected:
        return False
    if proof["formula"] != _fingerprint(clauses):
        return False
    try:
        with _no_collection():
            rup.check(formula.variables, clauses, proof["drat"])
    except rup.InvalidProof as fault:
        raise Rejected(str(fault)) from None
    if stem is not None:
        stem = stem.with_name(stem.name.replace(" ", "-"))
        write_text(f"{stem}.cnf", "\n".join(dimacs(formula.variables, clauses)) + "\n")
        write_text(f"{stem}.drat", "\n".join(proof["drat"]) + "\n")
    return True


def _fingerprint(clauses: Sequence[Clause]) -> str:
    """Hash a formula, to tell a changed formula from a changed proof. This is not trusted."""
    literals = np.fromiter(chain.from_iterable((*clause, 0) for clause in clauses), dtype="<i4")
    return hashlib.sha256(literals.tobytes()).hexdigest()


@contextmanager
def _no_collection() -> Iterator[None]:
    """Pause garbage collection. `rup`'s lists hold no cycles, and scanning doubles its time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
