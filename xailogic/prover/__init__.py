"""Gathering the evidence for an answer. The checker trusts none of this."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from typing import Any

from xailogic.backends.workspace import Workspace
from xailogic.certificates import KINDS, Certificate, Claim
from xailogic.certificates.absences import Absence, NoAnswer, NoInstance, NoPair
from xailogic.certificates.changes import values_of
from xailogic.certificates.claims import Reading, Rejected
from xailogic.certificates.kinds import argue
from xailogic.certificates.pairs import holds_tree_by_tree
from xailogic.encode.domain import Domain
from xailogic.errors import QueryError, Undecided
from xailogic.features.extents import Extent
from xailogic.features.space import CellSet
from xailogic.importers.load import load
from xailogic.models.model import Model
from xailogic.models.storage import stored
from xailogic.prover.counterexamples import add_counterexamples
from xailogic.prover.splitting import Unsettled, steps_for
from xailogic.questions.asking import open_workspace
from xailogic.results import Enumeration, Result, Status, jsonable
from xailogic.solvers import Deadline, OutOfTime
from xailogic.solvers.isolate import run

_UNSTATED = ("minimum", "limit", "smallest", "data")
"""Options that choose among answers or add to them, and that the claim's kind says enough about."""


class _OwnReading(Reading):
    """The search has replayed the cells of its counterexamples, and the checker will again."""

    def confirm(self, given: Any, what: str, wanted: frozenset[int], within: Any) -> None:
        if self.knowledge:
            super().confirm(given, what, wanted, within)


def certify(
    source: Any,
    results: Result | Iterable[Result | Enumeration[Result]],
    time_limit: float | None = 60,
) -> Certificate:
    """A certificate for results about a model or an Explainer. The limit is for each result."""
    source = source.workspace if hasattr(source, "workspace") else load(source)
    several = isinstance(results, Iterable) and not isinstance(results, Enumeration)
    answers: list[Any] = [*results] if several and isinstance(results, Iterable) else [results]
    listed = [
        result
        for answer in answers
        for result in (
            claimed([*answer], answer.complete) if isinstance(answer, Enumeration) else [answer]
        )
    ]
    if not listed:
        raise QueryError("there are no results to certify")
    try:
        claims = tuple(prove(source, result, time_limit) for result in listed)
    except OutOfTime:
        raise Undecided(f"no certificate: a proof took longer than {time_limit} seconds") from None
    return Certificate(source.model if isinstance(source, Workspace) else source, claims)


def claimed(results: Sequence[Result], complete: bool) -> list[Result]:
    """What to certify of an enumeration: each reason, and if it is complete, that it is."""
    if results and results[0].kind == "query":
        raise QueryError("an enumeration of a query's answers has no certificate")
    if not results or results[0].kind not in ("reason", "contrast"):
        return [*results]
    first = results[0]
    whole = replace(
        first,
        kind=f"{first.kind}s",
        question={name: value for name, value in first.question.items() if name != "weights"},
        other_details={"sets": [list(result.features) for result in results]},
    )
    if first.kind == "contrast":
        return [whole] if complete else [first]
    return [*results, *[whole] * complete]


def prove(source: Workspace | Model, result: Result, time_limit: float | None = 60) -> Claim:
    """One result with its evidence. Raises `OutOfTime` rather than return an unfinished proof."""
    deadline = Deadline.after(time_limit)
    model = source.model if isinstance(source, Workspace) else source
    if not isinstance(result, Result):
        raise QueryError(f"only a Result can be certified, not a {type(result).__name__}")
    if result.kind == "contrast":
        raise QueryError("contrasts have a certificate only as an enumeration that is complete")
    if result.count is not None:
        raise QueryError("a count has no certificate")
    if result.kind not in KINDS:
        raise QueryError(
            f"the kind {result.kind} has no certificate; these have: {', '.join(KINDS)}"
        )
    if not result.final:
        raise QueryError(
            f"this {result.kind} has no certificate, since time ran out before its end"
        )
    if result.names != tuple(model.columns.names):
        raise QueryError("the result is about other features than this model's")
    try:
        if result.kind == "query":
            from xailogic.prover.queries import stated_query

            reading = stated_query(model, result, deadline)
        else:
            reading = _stated(model, _without_population(source, result))
        if result.kind.endswith(("reason", "reasons", "contrasts")):
            with ExitStack() as stack:
                assume = reading.question.get("assume")
                if not isinstance(source, Workspace) or source.assume != assume:
                    source = stack.enter_context(
                        closing(open_workspace(model, "auto", time_limit, assume))
                    )
                stack.enter_context(source.lock)
                add_counterexamples(reading, source.case(reading.row), result, deadline)
        return {**reading.claim, "proofs": _proofs(reading, deadline)}
    except Rejected as fault:
        raise QueryError(f"this {result.kind} cannot be certified: {fault}") from None


def _without_population(source: Workspace | Model, result: Result) -> Result:
    """The result with what it took from a population spelt out, since no row is certified."""
    question = dict(result.question)
    if (rows := question.pop("population", None)) is None or result.kind != "counterfactual":
        return replace(result, question=question)
    if (
        not isinstance(source, Workspace)
        or source.population is None
        or len(source.population) != rows
    ):
        raise QueryError(f"this {result.kind} rests on data: certify it with its Explainer")
    names = source.names
    question["domain"] = Domain.of(source.population).written(names)
    if question["distance"] != "l0":
        scales = dict(zip(names, (1 / source.population.spreads).tolist(), strict=True))
        question["weights"] = scales | question.get("weights", {})
    return replace(result, question=question)


def _stated(model: Model, result: Result) -> Reading:
    """A claim with the result's question and answer, and no evidence yet."""
    question = {key: value for key, value in result.question.items() if key not in _UNSTATED}
    answer: dict[str, Any] = {"holds": result.holds, "possibly missing": [*result.possibly_missing]}
    claim = {"kind": result.kind, "row": stored(result.row), "question": jsonable(question)}
    reading = _OwnReading(model, {**claim, "answer": answer, "counterexamples": []})
    if result.row is not None:
        answer["prediction"] = stored(result.prediction)
    if result.kind in ("reasons", "contrasts"):
        answer["sets"] = result.details["sets"]
        return reading
    if result.kind == "principal-reasons":
        stated, ranking = ("feature", "changes", "contrast"), result.details["ranking"]
        answer["ranking"] = [{key: entry[key] for key in stated} for entry in ranking]
        answer["holds"] = result.status is not Status.NO_SOLUTION
        answer["no others"] = len(ranking) != result.question.get("limit")
        return reading
    if result.kind.endswith("reason") and result.holds:
        kept = zip(result.indices, result.rule, strict=True)
        answer["rule"] = reading.rule({f: _cells(reading, f, extent) for f, extent in kept})
    if instances := result.witnesses if result.instance is None else [result.instance]:
        answer["instances"] = list(map(reading.written, instances))
    if answer.keys() & {"rule", "instances"} and result.kind != "rule":
        answer["features"] = list(result.features)
        answer |= {} if result.kind in ("fairness", "monotonicity") else {"cost": result.cost}
    if result.kind == "safe-radius" and "boundary" in result.details:
        edge = reading.instance(result.details["boundary"], "the boundary")
        answer["instances"] = [reading.written(edge.values)]
        answer["features"] = list(result.details["boundary"])
    if result.kind == "counterfactual" and result.instance is not None:
        answer["values"] = values_of(reading)
    return reading


def _cells(reading: Reading, feature: int, extent: Extent) -> CellSet:
    axis, own = reading.space.axes[feature], 1 << reading.cells.item(feature)
    return own if extent == axis.extent(own) else axis.touched(extent)


def _proofs(reading: Reading, deadline: Deadline) -> dict[str, Any]:
    """On the trees themselves where that can be done, and otherwise by clauses."""
    absences = argue(reading).absences
    proofs = {what: _on_trees(absence, what, deadline) for what, absence in absences.items()}
    if rest := [what for what, proof in proofs.items() if proof is None]:
        proofs |= run(_clausal, reading.model, reading.claim, rest, deadline=deadline)
    return proofs


def _on_trees(absence: Absence, what: str, deadline: Deadline) -> dict[str, Any] | None:
    deadline.check()
    if isinstance(absence, NoPair):
        return {"form": "tree by tree"} if holds_tree_by_tree(absence) else None
    try:
        with suppress(Unsettled, RecursionError):
            if absence.problem is not None:
                return {"form": "splits", "ways": steps_for(absence.problem, deadline)}
    except Rejected:
        # Distances whose squares underflow are no sum, so the point may still be too far.
        if not (isinstance(absence, NoInstance) and absence.budget and absence.budget.underflows):
            raise Rejected(f"its {what} is false") from None
    return None


def _clausal(model: Model, claim: Claim, needed: list[str]) -> dict[str, Any]:
    """It runs in the worker, which a deadline or Ctrl-C ends."""
    from xailogic.certificates import drat, obligations

    absences, proofs = argue(Reading(model, claim)).absences, {}
    for what in needed:
        if (proof := drat.refute(obligations.obligation_of(absences[what]))) is None:
            if isinstance(absences[what], NoAnswer):
                raise Rejected(
                    "it is false, or needs refinement: of a universal quantifier inside an"
                    " existential one, or of the class of a partial instance"
                )
            raise Rejected(
                f"its {what} is false, or rests on values inside the cells of compared features"
            )
        proofs[what] = proof
    return proofs
