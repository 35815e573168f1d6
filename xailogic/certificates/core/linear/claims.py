"""Checking one claim about a linear model, with the arguments that every model shares."""

from collections.abc import Callable
from typing import Any, cast

from xailogic.certificates.core import splits
from xailogic.certificates.core.absences import Absence, Argument, NoInstance, NoPair, NoSelection
from xailogic.certificates.core.claims import Claim, Instances
from xailogic.certificates.core.features import Condition
from xailogic.certificates.core.linear import multipliers
from xailogic.certificates.core.linear.gains import is_lightest
from xailogic.certificates.core.linear.model import LinearModel
from xailogic.certificates.core.linear.pairs import Pairs
from xailogic.certificates.core.parsing import Rejected, fields, one_of, require, typed
from xailogic.certificates.core.reasons import Reason

_WIDEST = "none can be widened"


def read_claim(model: LinearModel, given: Any) -> Claim:
    """Read a claim, on the model with the ranges and the cells that its row and its rule need."""
    require(given["kind"] != "query", "a query about a linear model has no certificate")
    values = given["row"]["values"] if given["row"] is not None else []
    row = [feature.encode(value) for feature, value in zip(model.features, values, strict=False)]
    rule = (
        model.read_constraints(given["answer"]["rule"] or []) if given["kind"] == "reason" else []
    )
    model = model.around(row, (own for own in rule if isinstance(own, Condition)))
    if typed(given.get("float32", False), bool, "float32"):
        model.kind = "float32"
    return Claim(model, {key: own for key, own in given.items() if key != "float32"})


def check_claim(
    model: LinearModel, given: Any, argue: Callable[[Claim], Argument]
) -> tuple[str, str]:
    """Return the statement and the scope that a claim shows, or raise `Rejected`."""
    claim = read_claim(model, given)
    statement, absences = argue(claim)
    require(claim.proofs.keys() == absences.keys(), f"the proofs should be of {sorted(absences)}")
    for what, absence in absences.items():
        try:
            check_proof(claim, absence, claim.proofs[what])
        except Rejected as fault:
            raise Rejected(f"the proof of {what} fails: {fault}") from None
    statement = _qualified(claim, statement)
    if claim.has_row:
        row, label = claim.row_text(), model.classes_text([claim.label])
        statement = f"for the row {row}, which has {label}: {statement}"
    return statement, f"{claim.scope}; {cast(LinearModel, claim.model).scope_text()}"


def _qualified(claim: Claim, statement: str) -> str:
    """Say no more than is shown where numbers are continuous, and where scores are rounded."""
    if claim.kind in ("fairness", "monotonicity") and claim.answer is None:
        if claim.question["measure"] == "output":
            statement += ", before rounding"
        elif not claim.has_row:
            statement += ", among instances whose class is certain"
    if claim.kind == "reason" and (reason := Reason(claim)).is_widest and reason.exists:
        # A bound could still move a little. Each widening's example shows how far it cannot.
        require(statement.endswith(_WIDEST), "a widest rule cannot have a rank")
        limits, instances = [], Instances(claim)
        examples = list(zip(reason.example_boxes(), claim.examples, strict=True))
        for box, example in examples[len(reason.rule) :]:
            widened = [feature for feature, cells in box.items() if cells != reason.rule[feature]]
            limits.append(claim.values_text(instances.read(example, "an example"), widened))
        if limits:
            statement += f" as far as {' or '.join(limits)}"
    return statement


def check_proof(claim: Claim, absence: Absence, proof: Any) -> None:
    """Raise `Rejected` unless a proof has the form that its absence needs, and shows it."""
    if isinstance(absence, NoPair):
        one_of(fields(proof, "it", "form")[0], "its form", "extremes")
        Pairs(absence).check()
        return
    if proof == {"form": "gains"} and claim.kind == "reason" and isinstance(absence, NoSelection):
        require(is_lightest(Reason(claim)), "a lighter set of features may have enough gain")
        return
    form, ways = fields(proof, "it", "form", "ways")
    if isinstance(absence, NoInstance):
        one_of(form, "its form", "multipliers")
        multipliers.check(multipliers.Problem(absence, claim), ways)
    else:
        one_of(form, "its form", "splits")
        splits.check(cast(splits.Problem, absence.problem), ways)
