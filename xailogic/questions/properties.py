"""What the audits share: the answer from a pair of instances, and that from running out of time."""

from contextlib import suppress

import numpy as np

from xailogic.algorithms.breaches import Insensitivity
from xailogic.answering import Answering
from xailogic.backends.oracle import pack
from xailogic.backends.pairs.search import PairKnowledge
from xailogic.backends.workspace import Workspace
from xailogic.errors import Disagreement
from xailogic.questions.evidence import Evidence, Witnesses, gather
from xailogic.questions.gaps import happening
from xailogic.questions.question import R
from xailogic.results import Status
from xailogic.solvers.deadline import Deadline, OutOfTime


def pair_property(
    invariant: Insensitivity,
    answer: Answering[R],
    verdicts: tuple[str, str],
    claim: str,
    deadline: Deadline,
) -> R:
    """A proof of the claim, or two instances that differ only in the features and refute it.

    `verdicts` are the words for those two outcomes.
    """
    workspace, model = invariant.workspace, invariant.workspace.model
    solver = workspace.session_solver

    def among(own: Workspace) -> Witnesses:
        nonlocal solver
        pair, solver = invariant.pair(own, deadline)
        if pair is None:
            return []
        joint = PairKnowledge(own, own.space, invariant.features)
        return joint.instances(joint.trimmed(pair, invariant.is_broken_by))[
            :: invariant.direction or 1
        ]

    def is_portable(witnesses: Witnesses) -> bool:
        return not witnesses or all(map(invariant.is_portable, model.columns.table(witnesses)))

    def search() -> Witnesses:
        if not is_portable(witnesses := among(workspace)):
            with suppress(OutOfTime):
                return among(workspace.portable) or witnesses
        return witnesses

    holds, witnesses, details = evidence = gather(invariant, search, deadline)
    if holds is None:
        return undecided(answer, claim, solver, evidence)
    if holds:
        summary = f"{verdicts[0]}: {claim}. This is proved."
        return answer(Status.SOLVED, summary=summary, solver=solver, **details)
    labels = [workspace.confirm(witness, range(len(model.classes))) for witness in witnesses]
    first, second = points = model.columns.table(witnesses)
    if not invariant.is_broken_by(points):
        raise Disagreement(f"{solver} found a pair that the model contradicts")
    changed = pack(~np.isclose(first, second, 0, 0, equal_nan=True))
    effect, shown = happening(invariant, points, [model.classes[label] for label in labels])
    change = f"{'raising' if invariant.direction else 'changing'} only {workspace.listed(changed)}"
    return answer(
        Status.SOLVED,
        changed,
        holds=False,
        summary=f"{verdicts[1]}: {change} {effect}.{evidence.extent}"
        + caveat(is_portable(witnesses)),
        witnesses=witnesses,
        solver=solver,
        **shown,
        **details,
    )


def caveat(portable: bool) -> str:
    """What a summary adds about instances that may change class when they are rounded."""
    return "" if portable else " Use its values exactly: float32 or 15 digits may change the class."


def undecided(answer: Answering[R], claim: str, solver: str, evidence: Evidence) -> R:
    summary = f"Time ran out before it was decided whether {claim}.{evidence.extent}"
    return answer(Status.UNKNOWN, summary=summary, solver=solver, **evidence.details)
