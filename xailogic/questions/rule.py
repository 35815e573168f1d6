"""Whether every instance that meets a condition has a permitted class."""

from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import Annotated, Any

from xailogic.algorithms.breaches import Implication
from xailogic.answering import about_model
from xailogic.backends.oracle import Classes, Found, Oracle
from xailogic.backends.workspace import Workspace, anywhere
from xailogic.encode.knowledge import conditions_in
from xailogic.errors import QueryError
from xailogic.features.constraints import Constraint
from xailogic.features.extents import plain
from xailogic.models.model import Model
from xailogic.questions.evidence import Witnesses, gather
from xailogic.questions.options import UNREAD, Form, Option, statement
from xailogic.questions.properties import caveat, undecided
from xailogic.questions.question import AboutModel
from xailogic.results import RuleResult, Status
from xailogic.solvers.deadline import Deadline, OutOfTime


@dataclass(frozen=True, kw_only=True)
class Rule(AboutModel[RuleResult]):
    kind = "rule"

    when: Annotated[str | None, Option(Form.FORMULA, "The instances x of the rule")] = None
    then: Annotated[Any, Option(Form.CLASS, "The class that they all have")] = None
    never: Annotated[Any, Option(Form.CLASS, "A class that none of them has")] = None

    def check(self, workspace: Workspace, row: Any, deadline: Deadline) -> None:
        self._permitted(workspace.model)
        statement("when", self.when, workspace.model, deadline)

    def answer(self, workspace: Workspace, deadline: Deadline) -> RuleResult:
        answer = about_model(
            RuleResult, workspace, when=self.when, then=self.then, never=self.never
        )
        try:
            when = statement("when", self.when, workspace.model, deadline)
        except OutOfTime:
            return answer(Status.UNKNOWN, summary=UNREAD)
        model, constraints = workspace.model, when.constraints
        permitted, conclusion = self._permitted(model)
        texts = [stated.text for stated in when.parts]
        claim = f"{conclusion} when {plain(' and '.join(texts))}" if texts else conclusion
        space = workspace.space.refined(conditions_in(constraints))
        answer = replace(answer, space=space)
        forbidden = frozenset(range(len(model.classes))) - permitted
        with closing(workspace.constrained(space, constraints)) as oracle:
            vacuous = False

            def search() -> Witnesses:
                nonlocal vacuous
                witnesses = _instance(workspace, oracle, constraints, forbidden, deadline)
                if not all(map(workspace.is_portable, witnesses)):
                    portable = workspace.portable
                    with (
                        closing(portable.constrained(space, constraints)) as again,
                        suppress(OutOfTime),
                    ):
                        return (
                            _instance(portable, again, constraints, forbidden, deadline)
                            or witnesses
                        )
                vacuous = not (witnesses or workspace.satisfiable(space, constraints, deadline))
                return witnesses

            evidence = gather(Implication(workspace, constraints, forbidden), search, deadline)
        holds, witnesses, details = evidence
        if holds is None:
            return undecided(answer, claim, oracle.name, evidence)
        if holds:
            proof = "But no instance meets its condition." if vacuous else "This is proved."
            summary = f"The rule holds: {claim}. {proof}"
            return answer(Status.SOLVED, summary=summary, solver=oracle.name, **details)
        label = model.classes[workspace.confirm(witnesses[0], forbidden)]
        return answer(
            Status.SOLVED,
            holds=False,
            summary=f"The rule that {claim} is broken: this instance has class {plain(label)}."
            + evidence.extent
            + caveat(workspace.is_portable(witnesses[0])),
            witnesses=witnesses,
            classes=[label],
            solver=oracle.name,
            **details,
        )

    def _permitted(self, model: Model) -> tuple[Classes, str]:
        """The classes that a rule allows, and its conclusion in words."""
        then, never = self.then, self.never
        if (then is None) == (never is None):
            raise QueryError(
                "a rule needs either then or never: the class that it demands or forbids"
            )
        given = then if never is None else never
        named = sorted(
            {*map(model.class_index, given if isinstance(given, list | set) else [given])}
        )
        if not named:
            raise QueryError("a rule must name at least one class")
        words = " or ".join(plain(model.classes[label]) for label in named)
        if never is None:
            return frozenset(named), f"the class is {words}"
        return frozenset(range(len(model.classes))) - {*named}, f"the class is never {words}"


def _instance(
    workspace: Workspace,
    oracle: Oracle,
    when: list[Constraint],
    wanted: Classes,
    deadline: Deadline,
) -> Witnesses:
    """One with a wanted class from an oracle under these constraints, or none."""
    found = oracle.find(anywhere(oracle.space), wanted, deadline) if wanted else None
    if not isinstance(found, Found):
        return []
    return [workspace.instance(oracle.space, found.cells, where=when)]
