"""Finding a proof of each absence that a claim needs, in the cheapest form that works.

An *absence* says that no instance, pair or set of features of some kind exists. The forms, from
the cheapest, are a check of each tree alone, a proof by splits (`splitting`), and a *clausal*
proof, which is a SAT solver's refutation of a formula.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from xailogic.certificates import verify
from xailogic.certificates.core import model as core
from xailogic.certificates.core import tree_by_tree
from xailogic.certificates.core.absences import Absence, NoFall, NoInstance
from xailogic.certificates.core.changes import Changes
from xailogic.certificates.core.claims import Claim as ReadClaim
from xailogic.certificates.core.claims import differing
from xailogic.certificates.core.parsing import Rejected
from xailogic.certificates.library import relaxed_fall
from xailogic.models import storage
from xailogic.models.model import Model
from xailogic.prover.splitting import Refuted, Unsettled, steps_for
from xailogic.results.claims import Claim
from xailogic.solvers import Deadline
from xailogic.solvers.isolate import run

_STEP = 2.0**-20
"""A few steps of float32, as a share of a number's size."""


class _Unproved(Rejected):
    """An absence has no proof. If `cells` is not `None`, it holds an instance that refutes it."""

    def __init__(self, fault: str, cells: list[int] | None) -> None:
        super().__init__(fault, cells)
        self.fault, self.cells = fault, cells

    def __str__(self) -> str:
        return self.fault


@lru_cache(maxsize=2)
def as_checked(model: Model) -> core.Model:
    """Return a model as the checker will read it from a certificate."""
    return verify.read_model(storage.document(model))


def proved(
    model: core.Model,
    claim: Claim,
    deadline: Deadline,
    isolate: Callable[..., Any] = run,
    lenient: bool = False,
) -> Claim:
    """Return a claim with its proofs, or raise `Rejected`. Clausal ones are made by `isolate`.

    The answer to a nearest change may have stepped clear of a threshold. Its bound is then lowered
    to the true optimum, by no more than a few steps of float32 unless `lenient`.
    """
    while True:
        try:
            return {**claim, "proofs": _proofs(model, claim, deadline, isolate)}
        except _Unproved as refusal:
            if refusal.cells is None or "bound" not in (claim["answer"] or ()):
                raise
            bound = _lowered_bound(ReadClaim(model, claim), refusal.cells, lenient)
            if bound is None:
                raise
            claim = {**claim, "answer": {**claim["answer"], "bound": bound}}


def _lowered_bound(claim: ReadClaim, cells: list[int], lenient: bool) -> float | None:
    """Return the distance of some cells, if they are about as near as the claim's instance."""
    changes = Changes(claim)
    distance, space = changes.distance, changes.instances.space
    moves = distance.reach[np.add(space.starts[:-1], cells)]
    bound = distance.total(moves.tolist())
    instance = changes.read_instance(claim.answer["instance"])
    moved = sorted({*np.flatnonzero(moves).tolist(), *differing(claim.row, instance)})
    sizes = np.nan_to_num(abs(claim.row[moved]), posinf=0) * distance.weights[moved]
    allowance = _STEP * (sizes.sum() + len(moved) * claim.answer["distance"]) + 1e-29
    is_near = distance.norm != "l0" and claim.answer["distance"] - bound <= allowance
    return bound if bound < claim.answer["bound"] and (is_near or lenient) else None


def _proofs(
    model: core.Model, claim: Claim, deadline: Deadline, isolate: Callable[..., Any]
) -> dict[str, Any]:
    """Return a proof of each of a claim's absences by its name, or raise `_Unproved`."""
    proofs = {}
    for what, absence in verify.argue(ReadClaim(model, claim)).absences.items():
        deadline.check()
        try:
            proofs[what] = _on_trees(absence, deadline)
        except Refuted as refuted:
            raise _Unproved(f"its {what} is false", refuted.cells) from None
    if unproved := [what for what, proof in proofs.items() if proof is None]:
        clausal = isolate(_clausal, model.saved, claim, unproved, deadline=deadline)
        if isinstance(clausal, tuple):
            raise _Unproved(*clausal)
        proofs |= clausal
    return proofs


def _on_trees(absence: Absence, deadline: Deadline) -> dict[str, Any] | None:
    """Return a proof that needs no clauses, if there is one."""
    if tree_by_tree.holds(absence):
        return {"form": "tree by tree"}
    is_gap = isinstance(absence, NoFall)
    try:
        with suppress(Unsettled, RecursionError):
            if (problem := verify.problem_of(absence)) is not None:
                return {"form": "splits", "ways": steps_for(problem, deadline, is_gap)}
        with suppress(Unsettled, RecursionError):
            if isinstance(absence, NoFall):
                ways = steps_for(relaxed_fall(absence), deadline, is_loose=True)
                return {"form": "relaxed splits", "ways": ways}
    except Refuted:
        # Distances whose squares underflow are no sum, so the point may still be too far.
        if not (isinstance(absence, NoInstance) and absence.ball and absence.ball.underflows):
            raise
    return None


def _clausal(
    saved: Any, claim: Claim, needed: list[str]
) -> dict[str, Any] | tuple[str, list[int] | None]:
    """Return clausal proofs of some of a claim's absences, or the arguments of `_Unproved`.

    Grounding and solving cannot be interrupted, so this runs in a process that a deadline can end.
    """
    from xailogic.certificates import drat
    from xailogic.certificates.obligations import NoAnswer

    absences = verify.argue(ReadClaim(verify.read_model(saved), claim)).absences
    proofs = {}
    for what in needed:
        try:
            proofs[what] = drat.refute(absences[what])
        except drat.Satisfiable as found:
            if isinstance(absences[what], NoAnswer):
                return _NEEDS_REFINEMENT, None
            fault = f"its {what} is false, or rests on values inside the cells of compared features"
            return fault, found.instances[0]["cells"] if found.instances else None
    return proofs


_NEEDS_REFINEMENT = (
    "it is false, or needs refinement: of a universal quantifier inside an existential one, or of"
    " the class of a partial instance"
)
