"""Checking a rule: whether every instance that meets a condition has a permitted class.

A proof is first sought for all instances, since that is the stronger claim. Only if the instance
that breaks the rule is impossible, because it breaks a group of dummy columns, is the search
narrowed to the data's groups.
"""

from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Annotated, Any

from xailogic.algorithms.breaches import Implication
from xailogic.answering import about_model, number_type_remark, recorded, scope_of
from xailogic.backends.oracle import Classes, Found
from xailogic.backends.workspace import Workspace, anywhere
from xailogic.errors import QueryError
from xailogic.features.constraints import Statement
from xailogic.features.extents import plain
from xailogic.linear.audits import LinearImplication, instance_of
from xailogic.linear.oracle import NAME
from xailogic.linear.workspace import LinearWorkspace
from xailogic.models.model import Model
from xailogic.questions.evidence import Witnesses, gather
from xailogic.questions.options import UNREAD, Form, Option, statement
from xailogic.questions.properties import undecided
from xailogic.questions.question import AboutModel
from xailogic.results import RuleResult, Status
from xailogic.solvers.deadline import Deadline, OutOfTime


@dataclass(frozen=True, kw_only=True)
class Rule(AboutModel[RuleResult]):
    """Asks whether all instances that meet `when` have the class `then`, or none has `never`."""

    kind = "rule"

    when: Annotated[str | None, Option(Form.FORMULA, "The instances x of the rule")] = None
    then: Annotated[Any, Option(Form.CLASS, "The class that they all have")] = None
    never: Annotated[Any, Option(Form.CLASS, "A class that none of them has")] = None

    def check(self, workspace: Workspace, row: Any, deadline: Deadline) -> None:
        self._forbidden(workspace.model)
        statement("when", self.when, workspace.model, deadline)

    def answer(self, workspace: Workspace, deadline: Deadline) -> RuleResult:
        model = workspace.model
        arguments = {"when": self.when, "then": self.then, "never": self.never}
        answer = about_model(RuleResult, workspace, **arguments)
        try:
            when = statement("when", self.when, model, deadline)
        except OutOfTime:
            return answer(Status.UNKNOWN, summary=UNREAD)
        forbidden, conclusion = self._forbidden(model)
        condition = plain(" and ".join(stated.text for stated in when.parts))
        claim = f"{conclusion} when {condition}" if when.parts else conclusion
        search = _WitnessSearch(workspace, when, forbidden, deadline)
        answer = answer.within(scope_of(workspace, workspace.space_for(when), when))
        unseen = Statement(parts=(*workspace.knowledge, *when.parts)).unseen
        make: Any = LinearImplication if isinstance(workspace, LinearWorkspace) else Implication
        implication = make(workspace, when.constraints, forbidden, unseen)
        evidence = gather(implication, search, deadline)
        if evidence.holds is None:
            return undecided(answer, claim, search.solver, evidence)
        fields: dict[str, Any] = {"solver": search.solver, **evidence.details}
        if evidence.holds and search.is_vacuous:
            summary = f"The rule says nothing: no instance meets its condition, {condition}."
            return answer(Status.NO_SOLUTION, holds=None, summary=summary, **fields)
        if evidence.holds:
            searched = search.workspace
            return answer(
                Status.SOLVED,
                summary=f"The rule holds: {claim}. This is proved.",
                scope=scope_of(searched, searched.space_for(when), when),
                question=recorded(searched, **arguments),
                **fields,
            )
        witness = workspace.with_named_categories(evidence.witnesses[0], when)
        label = model.classes[workspace.confirm(witness, forbidden)]
        summary = f"The rule that {claim} is broken: this instance has class {plain(label)}."
        remark = number_type_remark(workspace.needed_number_type(witness, forbidden))
        return answer(
            Status.SOLVED,
            holds=False,
            summary=summary + evidence.extent + remark,
            witnesses=[witness],
            classes=[label],
            **fields,
        )

    def _forbidden(self, model: Model) -> tuple[Classes, str]:
        """Return the classes that would break the rule, and its conclusion in words."""
        then, never = self.then, self.never
        if (then is None) == (never is None):
            raise QueryError(
                "a rule needs either then or never: the class that it demands or forbids"
            )
        given = then if never is None else never
        labels = given if isinstance(given, list | set) else [given]
        named = sorted(set(map(model.inner.class_index, labels)))
        if not named:
            raise QueryError("a rule must name at least one class")
        words = " or ".join(plain(model.classes[label]) for label in named)
        if never is None:
            return model.inner.classes_but(*named), f"the class is {words}"
        return frozenset(named), f"the class is never {words}"


class _WitnessSearch:
    """Searches all instances for one that meets a condition and has a forbidden class."""

    def __init__(
        self, workspace: Workspace, when: Statement, forbidden: Classes, deadline: Deadline
    ) -> None:
        self._when, self._forbidden, self._deadline = when, forbidden, deadline
        self.workspace = workspace
        """Where the search ended. It keeps to groups of dummies only if it had to."""
        self.solver = (
            NAME
            if isinstance(workspace, LinearWorkspace)
            else workspace.oracle(workspace.space).name
        )
        self.is_vacuous = False
        """Whether it turned out that no instance meets the condition."""

    def __call__(self) -> Witnesses:
        witness = self._find(self.workspace)
        if witness is None:
            self.is_vacuous = not self._can_be_met(self.workspace)
            return []
        population = self.workspace.population
        groups = population.dummy_groups if population else ()

        def keeps_groups(instance: list[Any]) -> bool:
            return all(group.holds(self.workspace.point_of(instance)) for group in groups)

        if not keeps_groups(witness):
            self.workspace = self._keeping_dummies()
            witness = self._find(self.workspace)
        if witness is not None and not self.workspace.is_float32_safe(witness):
            with suppress(OutOfTime):
                safe = self._find(self.workspace.float32_safe)
                if safe is not None and (self.workspace.dummies or keeps_groups(safe)):
                    witness = safe
        return [] if witness is None else [witness]

    def _keeping_dummies(self) -> Workspace:
        """Keep to the data's groups, except for any that the condition itself asks to break."""
        assert self.workspace.population is not None
        groups = self.workspace.population.dummy_groups
        if self._can_be_met(self.workspace.keeping(groups)):
            return self.workspace.keeping(groups)
        kept = self.workspace
        for group in groups:
            narrower = self.workspace.keeping([*kept.dummies, group])
            if self._can_be_met(narrower):
                kept = narrower
        return self.workspace.keeping(kept.dummies)

    def _can_be_met(self, workspace: Workspace) -> bool:
        when = self._when
        return workspace.satisfiable(workspace.space_for(when), when.constraints, self._deadline)

    def _find(self, workspace: Workspace) -> list[Any] | None:
        """Return an instance of a workspace that breaks the rule, or None if there is none."""
        if not self._forbidden:
            return None
        space, constraints = workspace.space_for(self._when), self._when.constraints
        if isinstance(workspace, LinearWorkspace):
            box = workspace.box(space)
            point = instance_of(box, box.node.under(constraints), self._forbidden, self._deadline)
            return None if point is None else workspace.decoded(point.tolist())
        with closing(workspace.constrained(space, constraints)) as oracle:
            self.solver = oracle.name
            found = oracle.find(anywhere(space), self._forbidden, self._deadline)
        if not isinstance(found, Found):
            return None
        return workspace.instance(space, found.cells, where=constraints)
