"""Check a user's logic program, and join it with the rules that define its vocabulary.

The *vocabulary* is the predicates that a program may read and not derive, such as `value/3` and
`class/2`. `vocabulary` lists them.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from xailogic.dtfoil.solving import vocabulary
from xailogic.dtfoil.solving.other_classes import class_numbers, vocabulary_of
from xailogic.dtfoil.solving.structure import Structure
from xailogic.dtfoil.solving.vocabulary import Signature, Usage, error_on_line
from xailogic.errors import QueryError
from xailogic.features.conditions import Condition
from xailogic.models.alignment import MAIN_MODEL, negative_and_positive
from xailogic.models.facts.writing import space_facts
from xailogic.models.model import Model
from xailogic.solvers import Deadline, Session
from xailogic.solvers.rules import rules

_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_RESERVED = "xl_"
"""The prefix of the library's own predicates, which a user's program may not use."""


def own_facts(model: Model, usage: Usage, deadline: Deadline) -> dict[Signature, list[str]]:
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
        fixed = {*facts, *self._declared} - {("instance", 1)}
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

    @cached_property
    def _declared(self) -> list[Signature]:
        """The predicates that the models' own rules read, and that may have no facts."""
        found = re.findall(r"#defined (\w+)/(\d+)", self.structure.program)
        return [(name, int(arity)) for name, arity in found]

    @cached_property
    def alone(self) -> str:
        """The complete text, for grounding without the models' own rules."""
        return "\n".join([self.complete, *(f"#defined {p}/{n}." for p, n in self._declared)])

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
        reads_main, reads_bound = (
            not signatures.isdisjoint(self.usage.mentioned)
            for signatures in (vocabulary.CLASSES, vocabulary.ABOUT_MODELS)
        )
        return [name for name in self.structure.workspaces if (reads_bound if name else reads_main)]

    @property
    def own(self) -> list[Signature]:
        """The predicates that the program derives, other than `instance/1`."""
        return [signature for signature in self.usage.derived if signature != ("instance", 1)]


def _require_two_classes(predicate: str, model: Model, line: int) -> None:
    """Refuse `all_pos` and `all_neg` about a model that does not have two classes."""
    if predicate in ("all_pos", "all_neg") and len(model.classes) != 2:
        problem = f"{predicate} needs two classes, but the model has {len(model.classes)}"
        raise error_on_line(line, f"{problem}; use class")


def _require_matching_classes(predicate: str, other: Structure, line: int) -> None:
    """Refuse an atom about a bound model whose classes cannot be matched with the first model's."""
    first, model = other.of(MAIN_MODEL).workspace.model, other.workspace.model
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


def require_declared(program: UserProgram, session: Session, deadline: Deadline) -> None:
    """Refuse a program unless each of its instances is bound, or is declared by a fact."""
    names = [str(name) for (name,) in session.atoms("instance", 1)]
    classified = program.usage.models if program.structure.others else []
    used = {name: line for _, _, name, line in classified if name} | program.usage.instances
    for name, line in used.items():
        if name not in names:
            problem = f"{name} is not an instance; bind it, or declare instance({name})"
            raise error_on_line(line, problem)
    if redefined := [name for name in program.bound if name not in names]:
        raise QueryError(f"{redefined[0]} is bound, and so cannot be a #const of the program too")
    for (declared,), literal in session.atoms("instance", 1).items():
        if session.solve([-literal], (), deadline).satisfiable:
            raise QueryError(f"instance({declared}) must be a fact, and not depend on a choice")
