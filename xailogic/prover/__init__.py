"""Gathering the evidence for an answer. The checker trusts none of this.

A result writes its own claim through a `ClaimWriter`. `statements` spells out what is claimed,
`examples` and `queries` find the instances that the checker will run, and `proofs` finds the rest.

A *claim* is one answer as a certificate holds it: the question, the scope, the answer and the
evidence. The evidence is *examples*, which are instances that the checker runs, and a proof of
each *absence*, which is a statement that no instance, pair or set of features of some kind
exists.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from xailogic.backends.workspace import Workspace
from xailogic.certificates.core.parsing import Rejected, require
from xailogic.certificates.document import Certificate
from xailogic.errors import QueryError, Undecided
from xailogic.features.space import mask_of
from xailogic.importers.load import load
from xailogic.models.model import Model
from xailogic.prover.cutoffs import has_range, with_range
from xailogic.prover.examples import WithExamples
from xailogic.prover.number_types import in_number_type
from xailogic.prover.proofs import proved
from xailogic.prover.statements import Asked
from xailogic.results import Enumeration, Result
from xailogic.results.claims import Claim, ClaimWriter
from xailogic.results.rules import RulesResult
from xailogic.scope import LimitKind, Origin
from xailogic.solvers import Deadline, OutOfTime

KINDS = (
    *("reason", "minimum-reason", "inflated-reason", "reasons", "contrasts", "principal-reasons"),
    *("counterfactual", "safe-radius", "robustness", "fairness", "monotonicity", "rule", "query"),
    "output-range",
)
"""The kinds of question whose answers can be certified."""


def certify(
    source: Any,
    results: Result | Iterable[Result | Enumeration[Result]],
    time_limit: float | None = 60,
) -> Certificate:
    """Gather the evidence for some answers, so that they can be checked without trusting us.

    Parameters
    ----------
    source : Explainer or model
        What the answers are about. A counterfactual that is measured in the spreads of `data`
        needs its Explainer.
    results : Result, Enumeration, or an iterable of them
        Final answers, from any solver. An enumeration that is complete is certified to be so.
    time_limit : float or None, default 60
        The most seconds to spend on each claim.

    Returns
    -------
    Certificate
        The model, and a claim with its evidence for each answer.

    Raises
    ------
    QueryError
        If an answer is not final, is false, or is of a kind that has no certificate.
    Undecided
        If time runs out.

    Examples
    --------
    >>> import xailogic as xl
    >>> from xailogic.examples import loan_model
    >>> ex = xl.Explainer(loan_model())
    >>> certificate = xl.certify(ex, [ex.fairness(["age"]), ex.monotonicity("income")])
    >>> xl.check(certificate).holds
    True
    """
    source = source.workspace if hasattr(source, "workspace") else load(source)
    is_one = isinstance(results, Enumeration) or not isinstance(results, Iterable)
    answers: Any = [results] if is_one else results
    listed: list[Result] = []
    for answer in answers:
        if isinstance(answer, RulesResult):
            listed += answer.proofs()
            continue
        is_enumeration = isinstance(answer, Enumeration)
        listed += claimed(list(answer), answer.complete) if is_enumeration else [answer]
    if not listed:
        raise QueryError("there are no results to certify")
    try:
        claims = tuple(prove(source, result, time_limit) for result in listed)
    except OutOfTime:
        raise Undecided(f"no certificate: a proof took longer than {time_limit} seconds") from None
    return Certificate(source.model if isinstance(source, Workspace) else source, claims)


@dataclass(frozen=True, repr=False)
class CompleteList(Result):
    """The answer that `sets` are all of a row's minimal reasons, or all its minimal contrasts."""

    sets: Sequence[Sequence[str]] = field(default=(), kw_only=True)

    def _claim(self, writer: ClaimWriter) -> Claim:
        return writer.listing(self.kind, self.sets)


def claimed(results: Sequence[Result], complete: bool) -> list[Result]:
    """Return what to certify of an enumeration: each reason, and that a whole list is complete."""
    if results and results[0].kind == "query":
        raise QueryError("an enumeration of a query's answers has no certificate")
    if not (complete and results and results[0].kind in ("reason", "contrast")):
        return list(results)
    first = results[0]
    shared = "status", "holds", "scope", "row", "prediction", "names", "question", "unread"
    whole = CompleteList(
        f"{first.kind}s",
        sets=[result.features for result in results],
        **{name: getattr(first, name) for name in shared},
    )
    return [*results, whole] if first.kind == "reason" else [whole]


def prove(source: Workspace | Model, result: Result, time_limit: float | None = 60) -> Claim:
    """Return one result's claim with its evidence, or raise `OutOfTime` or `QueryError`."""
    deadline = Deadline.after(time_limit)
    model = source.model if isinstance(source, Workspace) else source
    if not isinstance(result, Result):
        raise QueryError(f"only a Result can be certified, not a {type(result).__name__}")
    if not result.final:
        raise QueryError(
            f"this {result.kind} has no certificate, since time ran out before its end"
        )
    if result.kind in KINDS and result.names != tuple(model.inner.columns.names):
        raise QueryError("the result is about other features than this model's")
    try:
        require(result.holds is not None, "it is neither true nor false")
        if has_range(result):
            return with_range(source, result, partial(prove, time_limit=time_limit))
        result = result._redacted()
        asked = _asked(source, result)
        if model.inner.linear is not None:
            from xailogic.prover.linear import proved_claim

            return proved_claim(source, result, asked, deadline)
        source, number_type = in_number_type(source, result.scope)
        writer = WithExamples(source, asked, deadline)
        return proved(writer.checked, result._claim(writer), deadline) | number_type
    except Rejected as fault:
        raise QueryError(f"this {result.kind} cannot be certified: {fault}") from None


def _asked(source: Workspace | Model, result: Result) -> Asked:
    """Collect a result's question and scope. What it took from data is spelled out as numbers."""
    model = source.model if isinstance(source, Workspace) else source
    limits = {
        limit.kind: limit.features for limit in result.scope.limits if limit.origin is Origin.DATA
    }
    if LimitKind.HOLES in limits:
        raise QueryError("a certificate cannot leave out a special code among ordinary values")
    decimals = limits.get(LimitKind.DECIMALS, {})
    ranges = {n: (*ends, decimals.get(n)) for n, ends in limits.get(LimitKind.RANGE, {}).items()}
    features = {feature.name: feature for feature in model.features}
    choices = {
        name: list(map(features[name].encode, values))
        for name, values in limits.get(LimitKind.CATEGORIES, {}).items()
    }
    options = dict(result.question)
    if "population" in options and options.get("distance", "l0") != "l0":
        limited = mask_of(result.names.index(name) for name in (*ranges, *choices))
        population = source.statistics(limited)[0] if isinstance(source, Workspace) else None
        if population is None or len(population) != options["population"]:
            raise QueryError(f"this {result.kind} rests on data: certify it with its Explainer")
        scales = dict(zip(result.names, (1 / population.spreads).tolist(), strict=True))
        options["weights"] = scales | options.get("weights", {})
    # Fairness covers the category of a one-hot feature that has a 0 in every column.
    protected = (features[name] for name in options.get("features", ()))
    unseen = [feature.name for feature in protected if feature.one_hot and feature.accepts_unseen]
    unseen = [name for name in unseen if LimitKind.KNOWN not in result.scope[name].origins]
    missing = result.possibly_missing
    prediction = model.classes[0] if model.inner.is_regressor else result.prediction
    asked = Asked(options, result.row, prediction, missing, ranges, choices, unseen)
    return replace(asked, placeholders=[result.names[index] for index in result.unread])
