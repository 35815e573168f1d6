"""Answer the questions that users write as logic programs, in gringo's language.

A program reads a fixed vocabulary about partial instances, such as `value/3` and `class/2`. It is
checked, joined with the rules that define that vocabulary, and solved by `instances`.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from xailogic.answering import recorded
from xailogic.backends.workspace import Workspace
from xailogic.dtfoil.language.comparisons import is_unseen
from xailogic.dtfoil.language.partials import Partial
from xailogic.dtfoil.language.sentences import Needs
from xailogic.dtfoil.language.syntax import deadline_for, text_of
from xailogic.dtfoil.solving import vocabulary
from xailogic.dtfoil.solving.bindings import Bindings, placed
from xailogic.dtfoil.solving.instances import Instances, Solution
from xailogic.dtfoil.solving.namespaces import CONSTANT
from xailogic.dtfoil.solving.other_classes import class_numbers, vocabulary_of
from xailogic.dtfoil.solving.results import ResultBuilder
from xailogic.dtfoil.solving.structure import Structure
from xailogic.dtfoil.solving.vocabulary import Signature, Usage, error_on_line
from xailogic.errors import QueryError
from xailogic.features.conditions import Condition
from xailogic.models.alignment import negative_and_positive
from xailogic.models.facts.writing import space_facts
from xailogic.models.model import Model
from xailogic.results import Result, ResultStream, Status, unstarted
from xailogic.solvers import Deadline, OutOfTime, isolate
from xailogic.solvers.rules import rules

_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_RESERVED = "xl_"
"""The prefix of the library's own predicates, which a user's program may not use."""


def _own_facts(model: Model, usage: Usage, deadline: Deadline) -> dict[Signature, list[str]]:
    """Return the model's predicates, each with its facts if the program mentions it.

    The predicates about cells are left out, since the program's cells may be finer than the
    model's.
    """
    facts: dict[Signature, list[str]] = {}
    for fact in model.inner.fact_lines():
        deadline.check()
        name, _, arguments = _STRING.sub("", fact).partition("(")
        lines = facts.setdefault(signature := (name, arguments.count(",") + 1), [])
        if signature in usage.mentioned:
            lines.append(fact)
    return {key: lines for key, lines in facts.items() if key not in vocabulary.ABOUT_CELLS}


@dataclass(frozen=True, eq=False)
class UserProgram:
    """A user's program, and all that defines its vocabulary except the models' own rules."""

    structure: Structure
    text: str
    usage: Usage
    facts: Mapping[Signature, list[str]]
    """The first model's predicates, with the facts that the program reads."""
    bound: Mapping[str, bool]
    """Whether each bound instance is full."""
    refusals: Mapping[str, Sequence[Condition]]
    """For each bound model, the values on which it cannot predict."""

    @cached_property
    def complete(self) -> str:
        """The user's text, followed by its bound instances and the vocabulary that it uses.

        Reading this refuses a program that uses a reserved name, or derives an atom of the
        vocabulary.
        """
        model, usage, facts = self.structure.workspace.model, self.usage, self.facts
        # A tree of one leaf has no decisions, but the rules that read them are there.
        encoded = re.findall(r"#defined (\w+)/(\d+)", self.structure.program)
        fixed = {*facts, *((name, int(arity)) for name, arity in encoded)} - {("instance", 1)}
        fixed |= vocabulary.ABOUT_INSTANCES | vocabulary.ABOUT_CELLS
        fixed |= vocabulary.ABOUT_MODELS if self.structure.others else set()
        for (name, arity), line in usage.mentioned.items():
            if name.removeprefix("-").startswith(_RESERVED):
                raise error_on_line(line, f"names that start with {_RESERVED} are reserved")
            if arity == 1:
                _require_two_classes(name, model, line)
        for (name, arity), line in usage.derived.items():
            if (name, arity) in fixed:
                problem = f"{name}/{arity} is given, and cannot be derived; constrain it with :-"
                raise error_on_line(line, f"{problem}, or choose another name")
        lines = [self.text, "#program base.", *usage.projections, rules("vocabulary.lp")]
        lines += [f"instance({name})." for name in self.bound]
        lines += [f"xl_given_full({name})." for name, full in self.bound.items() if full]
        for use, signatures in [
            ("comparisons", vocabulary.COMPARISONS),
            ("classes", vocabulary.CLASSES),
        ]:
            if not signatures.isdisjoint(usage.mentioned):
                lines.append(f"xl_uses({use}).")
        lines += self._about_models()
        if not vocabulary.ABOUT_CELLS.isdisjoint(usage.mentioned):
            lines += space_facts(self.structure.space)
        return "\n".join(lines + [fact for key in usage.mentioned for fact in facts.get(key, ())])

    def _about_models(self) -> Iterator[str]:
        """Check the program's atoms about bound models, and yield the rules that define them."""
        others = self.structure.others
        for predicate, name, _, line in self.usage.models if others else ():
            if name and name not in others:
                raise error_on_line(line, f"no model is bound to {name}")
            for other in [others[name]] if name else others.values():
                _require_two_classes(predicate, other.workspace.model, line)
                _require_matching_classes(predicate, other, line)
        for name, other in others.items():
            yield from vocabulary_of(other, self.refusals[name])

    @property
    def classifiers(self) -> list[str]:
        """The names of the models whose classes the program reads."""
        own, others = (
            not signatures.isdisjoint(self.usage.mentioned)
            for signatures in (vocabulary.CLASSES, vocabulary.ABOUT_MODELS)
        )
        return [name for name in self.structure.workspaces if (others if name else own)]

    @property
    def own(self) -> list[Signature]:
        """The predicates that the program derives, other than `instance/1`."""
        return [signature for signature in self.usage.derived if signature != ("instance", 1)]


def _require_two_classes(predicate: str, model: Model, line: int) -> None:
    if predicate in ("all_pos", "all_neg") and len(model.classes) != 2:
        problem = f"{predicate} needs two classes, but the model has {len(model.classes)}"
        raise error_on_line(line, f"{problem}; use class")


def _require_matching_classes(predicate: str, other: Structure, line: int) -> None:
    """Refuse an atom about a bound model whose classes cannot be matched with the first model's."""
    first, model = other.of("").workspace.model, other.workspace.model
    if predicate == "class":
        matched = any(number < len(first.classes) for number in class_numbers(other))
    else:
        matched = negative_and_positive(first, model) is not None
    if not matched:
        raise error_on_line(
            line,
            f"classes are matched by label, but {other.name} has {list(model.classes)} and not"
            f" {list(first.classes)}; load it with `classes=`",
        )


class Grounded:
    """A user's program in a solver's session, with its instances checked to be well declared."""

    def __init__(self, program: UserProgram, deadline: Deadline) -> None:
        self.program = program
        self.instances = Instances(program.structure, program.complete, deadline, untrusted=True)
        session, names = self.instances.session, list(map(str, self.instances.names))
        classified = program.usage.models if program.structure.others else []
        used = {name: line for _, _, name, line in classified if name} | program.usage.instances
        for name, line in used.items():
            if name not in names:
                problem = f"{name} is not an instance; bind it, or declare instance({name})"
                raise error_on_line(line, problem)
        if lost := [name for name in program.bound if name not in names]:
            raise QueryError(f"{lost[0]} is bound, and so cannot be a #const of the program too")
        for (declared,), literal in session.atoms("instance", 1).items():
            if session.solve([-literal], (), deadline).satisfiable:
                raise QueryError(f"instance({declared}) must be a fact, and not depend on a choice")
        self.shown = session.shown() if program.usage.shows else session.listed(sorted(program.own))
        """The text and the literal of each atom that an answer shows."""
        self.levels = session.objective()
        costly = (literal for level in self.levels for _, literal in level)
        self._read = list(dict.fromkeys([*(literal for _, literal in self.shown), *costly]))

    @cached_property
    def distinguishing(self) -> Sequence[tuple[str, int]]:
        """The atoms by which answers differ. Without `#project`, they also differ by instances."""
        usage, session = self.program.usage, self.instances.session
        if not usage.projections:
            return session.listed(sorted(set(self.program.own) - usage.data))
        chosen = {atom for (atom,) in session.atoms("xl_projected", 1)}
        return [entry for entry in session.listed(sorted(usage.projected)) if entry[0] in chosen]

    def close(self) -> None:
        self.instances.close()

    def tell_apart(self) -> None:
        """Make later solutions include the values that `exclude` needs."""
        self._read = list(dict.fromkeys([*self._read, *(b for _, b in self.distinguishing)]))

    def improvements(self, known: Mapping[str, Partial], deadline: Deadline) -> Iterator[Solution]:
        """Yield any answer, and then the best one if the program minimises.

        The first is there so that something is known if time runs out.
        """
        instances = self.instances
        assumed = instances.fixing_all(known)
        near = next((partial for partial in known.values() if partial.full), None)
        for levels in [(), self.levels] if self.levels else [()]:
            if (found := instances.solve(assumed, self._read, deadline, levels, near)) is None:
                return
            yield found

    def truth(self, found: Solution) -> dict[int, int]:
        """Return the truth value of each literal that was read from a solution."""
        return dict(zip(self._read, found.answer.values, strict=True))

    def costs(self, found: Solution) -> list[int]:
        """Return a solution's cost at each priority, the highest first."""
        truth = self.truth(found)
        return [sum(weight * truth[literal] for weight, literal in level) for level in self.levels]

    def exclude(self, found: Solution) -> None:
        """Rule out this answer, and all that do not differ from it."""
        instances = {} if self.program.usage.projections else found.instances
        same = self.instances.fixing_all(instances)
        truth = self.truth(found)
        same += {literal if truth[literal] else -literal for _, literal in self.distinguishing}
        self.instances.session.add_clause([-literal for literal in same])


def _named_by(text: str, bound: Bindings, deadline: Deadline) -> tuple[Needs, set[int | None]]:
    """Return the models and unseen categories that a program names, and its `missing_features`."""
    if not (bound.others or "missing_cell" in text or "category" in text):
        return Needs(), set()
    usage = isolate.run(vocabulary.usage, text, deadline=deadline_for(text, deadline))
    named = {model for _, model, _, _ in usage.models}
    # A variable may stand for any model. A name that is not bound is reported with them all.
    models = frozenset(named if named <= bound.others.keys() else bound.others)
    features = bound.models(Needs(models)).workspace.model.features
    listed = {str(category) for feature in features for category in feature.categories}
    categories = tuple(
        (feature.name, category)
        for number, category in usage.categories
        for index, feature in enumerate(features)
        if index == number or (number is None and category not in listed)
        if is_unseen(feature, category)
    )
    return Needs(models, categories), usage.missing_features


class ProgramCall:
    """One logic program with its bindings, and the models and cells that it ranges over."""

    def __init__(
        self,
        workspace: Workspace,
        program: str | Path,
        bindings: Mapping[str, Any],
        deadline: Deadline,
    ) -> None:
        # A program can read the model's own facts, which a translation's would overwrite.
        bound = Bindings(workspace, bindings, translated=False)
        for name in bindings:
            if not CONSTANT.fullmatch(name):
                raise QueryError(f"{name!r} cannot name an instance: start it with a small letter")
        self.text = text_of(program)
        needs, missing = _named_by(self.text, bound, deadline)
        self._models = models = bound.models(needs)
        setting = bound.setting(needs)
        for error in setting.unreadable.values():
            raise error
        self.rows = setting.rows
        optional = (
            [
                index
                for index, feature in enumerate(models.workspace.model.features)
                if feature.accepts_missing and (index in missing or None in missing)
            ]
            if missing
            else []
        )
        space = models.space.refined(missing=optional)
        for row in self.rows.values():
            space = space.admitting(row.point)
        self.structure = models.structure(space)
        self.results = ResultBuilder(
            "program", self.structure, self.rows, recorded(workspace, program=self.text)
        )
        self._bound = {name: bool(row.defined.all()) for name, row in self.rows.items()}

    def ground(self, deadline: Deadline) -> Grounded:
        """Ground the program in a new session, which the caller must close."""
        usage = isolate.run(vocabulary.usage, self.text, deadline=deadline)
        facts = _own_facts(self.structure.workspace.model, usage, deadline)
        refusals = self._models.refusals
        program = UserProgram(self.structure, self.text, usage, facts, self._bound, refusals)
        return Grounded(program, deadline)

    def kept(self, deadline: Deadline) -> Grounded:
        """Return the workspace's session for this program, in which rows arrive as assumptions."""
        key = "program", self._models, self.text, self.structure.space, tuple(self._bound.items())
        return self.structure.workspace.resource(key, lambda: self.ground(deadline))

    def every(self, deadline: Deadline) -> ResultStream[Result]:
        """Yield every answer, or every optimal one, and return whether the list is complete."""
        with closing(self.ground(deadline)) as grounded:
            grounded.tell_apart()
            known, optimum = placed(self.structure, self.rows, deadline), None
            while found := list(grounded.improvements(known, deadline)):
                best = found[-1]
                answer = best.answer
                if optimum is not None and answer.bounds > optimum:
                    break
                if answer.bounds != answer.costs:
                    return False
                yield self.result(grounded, [best])
                grounded.exclude(best)
                optimum = answer.costs
        return True

    def result(self, grounded: Grounded, found: Sequence[Solution]) -> Result:
        """Build the result for the best of the solutions so far. With none, there is no answer."""
        if not found:
            return self.results.result(Status.NO_SOLUTION, "No answer exists. This is proved.", {})
        best = min(reversed(found), key=grounded.costs)
        costs, bounds = grounded.costs(best), list(found[-1].answer.bounds)
        truth = grounded.truth(best)
        summary = f"An optimal answer, of cost {costs[0]}." if costs else "An answer."
        if costs != bounds:
            summary = f"An answer, of cost {costs[0]}. Time ran out, so it is not proved optimal."
        return self.results.result(
            Status.SOLVED if costs == bounds else Status.FEASIBLE,
            summary,
            {str(name): value for name, value in best.instances.items() if name not in self.rows},
            cost=costs[0] if costs else None,
            bound=bounds[0] if bounds else None,
            atoms=[text for text, b in grounded.shown if truth[b]],
            costs=costs if len(costs) > 1 else None,
        )


def best_answer(
    workspace: Workspace, program: str | Path, bindings: Mapping[str, Any], deadline: Deadline
) -> Result:
    """Find an answer set of a program, which is an optimal one if the program minimises."""
    text, found = text_of(program), []
    try:
        call = ProgramCall(workspace, text, bindings, deadline)
    except OutOfTime:
        results = ResultBuilder.before_reading("program", workspace, program=text)
        return results.result(Status.UNKNOWN, "Time ran out while the program was read.", {})
    try:
        known, grounded = placed(call.structure, call.rows, deadline), call.kept(deadline)
        for solution in grounded.improvements(known, deadline):
            found.append(solution)
    except OutOfTime:
        if not found:
            return call.results.result(
                Status.UNKNOWN, "Time ran out before any answer was found.", {}
            )
    return call.result(grounded, found)


def answer_sets(
    workspace: Workspace, program: str | Path, bindings: Mapping[str, Any], deadline: Deadline
) -> ResultStream[Result]:
    """List every answer set, or every optimal one, that differs in an instance or a user's atom."""
    try:
        return ProgramCall(workspace, program, bindings, deadline).every(deadline)
    except OutOfTime:
        return unstarted()
