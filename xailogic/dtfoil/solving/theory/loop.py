"""The lemma loop: ask the solver for a candidate, and the oracles whether its classes are right."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from xailogic.arrays import Ints
from xailogic.backends.oracle import FeatureOracle
from xailogic.dtfoil.language.partials import UNDEFINED, Partial
from xailogic.dtfoil.solving.instances import Solution
from xailogic.dtfoil.solving.structure import Structure
from xailogic.dtfoil.solving.theory.lemmas import ClassifiedRow, Lemmas
from xailogic.dtfoil.solving.theory.neighbours import NeighbourAtoms, NeighbourLemmas
from xailogic.dtfoil.solving.theory.parts import PartLemmas, ReasonAtom
from xailogic.encode.encoding import cell_facts
from xailogic.encode.knowledge import Knowledge
from xailogic.solvers import Answer, Deadline, Ladder, OutOfTime, Term, open_session
from xailogic.solvers.rules import rules

_DEFAULT_SOLVER = "clingo:theory"

Levels = Sequence[Sequence[Term]]
"""Costs to minimise, from the most important. Each is a sum of weighted literals."""


def theory_rules(structure: Structure) -> str:
    """Return the rules that define instances and guess their classes. They hold no model."""
    lines = [rules("instances.lp", "theory.lp"), *cell_facts(structure.space)]
    for name, workspace in structure.workspaces.items():
        namespace = structure.of(name).namespace
        lines.append(namespace.rules("class_by_theory.lp"))
        lines.append(f"{namespace.prefix}xl_classes({len(workspace.model.classes)}).")
    return "\n".join(lines)


@dataclass(frozen=True, eq=False)
class Theory:
    """The models of one call, and what is learnt about its bound rows. Its loops all share it."""

    structure: Structure
    rows: Sequence[Partial]
    """The bound rows that are full. Full instances are looked for near the first."""

    def rows_above(self, known: Mapping[str, Partial]) -> dict[str, Partial]:
        """Return a full row of which each known instance is a part, for those that have one."""
        found = {}
        for name, value in known.items():
            rows = [value] if value.full else self.rows
            if above := [row for row in rows if value.alike(row) == value.defined]:
                found[name] = above[0]
        return found

    @cached_property
    def knowledge(self) -> Knowledge:
        return Knowledge(self.structure.space, self.structure.workspace.constraints)

    @cached_property
    def _classified(self) -> dict[Partial, dict[str, ClassifiedRow]]:
        return {}

    def classified(self, row: Partial) -> Mapping[str, ClassifiedRow]:
        """Return a full row as each model sees it."""
        if row not in self._classified:
            anchor, self._classified[row] = np.array(row.cells, dtype=np.int64), {}
            for name, workspace in self.structure.workspaces.items():
                label = self.classify(name, anchor)
                others = workspace.model.inner.classes_but(label)
                oracle = partial(self._oracle, name)
                self._classified[row][name] = ClassifiedRow(oracle, anchor, label, others)
        return self._classified[row]

    def classify(self, model: str, cells: Ints) -> int:
        """Return the class that a model gives a full instance."""
        return self.structure.of(model).label(cells)

    def _oracle(self, model: str) -> FeatureOracle:
        return self.structure.of(model).oracle


class Placement(NamedTuple):
    """What is known of the instances beforehand. Any other is full, or is never classified."""

    bound: Mapping[str, Partial]
    """The value of each instance that has one."""
    parts: Mapping[str, Partial]
    """For each instance that is a part of a full row, that row."""

    def facts(self) -> Iterator[str]:
        """Yield the facts that `theory.lp` reads."""
        yield from (f"xl_bound({name})." for name in self.bound)
        for name, row in {**self.parts, **self.bound}.items():
            yield f"xl_within({name})."
            for feature, cell in enumerate(row.cells):
                if cell != UNDEFINED:
                    yield f"xl_row({name},{feature},{cell})."


class LemmaLoop:
    """One solver session for the rules in `text`, with the methods of `Instances`.

    The text is grounded in this process, since a round trip to the worker would cost more than a
    lemma does. So a user's program must first have been grounded there, within its limits.
    """

    def __init__(self, theory: Theory, text: str, placement: Placement, deadline: Deadline) -> None:
        self.structure, self._theory, self._placement = theory.structure, theory, placement
        structure = self.structure
        program = "\n".join([text, theory_rules(structure), *placement.facts()])
        solver = (
            _DEFAULT_SOLVER if structure.workspace.solver == "auto" else structure.workspace.solver
        )
        self.session = session = open_session(program, solver, deadline)
        self.names: list[Any] = [name for (name,) in session.atoms("instance", 1)]
        defined, features = session.atoms("defined", 2), range(len(structure.space))
        self._defined = {name: [defined[name, f] for f in features] for name in self.names}
        self._lemmas: dict[Any, Lemmas] = {}
        self._ladders: dict[Any, list[Ladder]] = {}
        """For each instance that is no part of a row, the order encoding of each feature's cell."""
        self._ceilings: dict[tuple[tuple[Term, ...], int], int] = {}
        """For a level and a cost, the literal that keeps the level within that cost."""
        self._last: tuple[object, Answer] | None = None
        """The last question that was minimised, and the costs and bounds that it reached."""
        for name in self.names:
            if str(name) in placement.bound:
                self._add_bound_classes(name, placement.bound[str(name)], deadline)
            elif str(name) in placement.parts:
                self._lemmas[name] = self._part_lemmas(name, placement.parts[str(name)])
            else:
                self._lemmas[name] = self._neighbour_lemmas(name)

    def close(self) -> None:
        self.session.close()

    def _class_literals(self, name: Any) -> dict[str, list[int]]:
        """Return the literal of each class of an instance, under each model that is asked."""
        literals = {}
        for model, workspace in self.structure.workspaces.items():
            atoms = self.session.atoms(f"{self.structure.of(model).namespace.prefix}class", 2)
            if (name, 0) in atoms:
                literals[model] = [atoms[name, c] for c in range(len(workspace.model.classes))]
        return literals

    def _add_bound_classes(self, name: Any, value: Partial, deadline: Deadline) -> None:
        """Tell the solver the classes of a bound instance."""
        for model, literals in self._class_literals(name).items():
            shared = self.structure.of(model).shared_class(value, deadline)
            for label, literal in enumerate(literals):
                self.session.add_clause([literal if label == shared else -literal])

    def _part_lemmas(self, name: Any, whole: Partial) -> Lemmas:
        """Make the lemmas of a part of a row, which can have no class but the row's."""
        rows, atoms = self._theory.classified(whole), []
        for model, literals in self._class_literals(name).items():
            atoms.append(ReasonAtom(rows[model], literals[rows[model].label]))
            for label in rows[model].others:
                self.session.add_clause([-literals[label]])
        return PartLemmas(self.session, whole.cells, self._defined[name], atoms)

    def _neighbour_lemmas(self, name: Any) -> Lemmas:
        """Make the lemmas of an instance that may have any cells."""
        if self._class_literals(name):
            self.structure.require_cells("the class of an instance that is no part of a bound row")
        theory, session = self._theory, self.session
        from_cell, at = session.atoms("xl_from", 3), session.atoms("xl_at", 3)
        sizes = enumerate(self.structure.space.sizes.tolist())
        self._ladders[name] = [
            [from_cell[name, feature, cell] for cell in range(1, size)] for feature, size in sizes
        ]
        changed = [-at[name, feature, cell] for feature, cell in enumerate(theory.rows[0].cells)]
        atoms = NeighbourAtoms(self._ladders[name], changed, self._class_literals(name))
        rows = theory.classified(theory.rows[0])
        return NeighbourLemmas(session, atoms, rows, theory.classify, theory.knowledge)

    def fixing_all(self, known: Mapping[Any, Partial]) -> list[int]:
        """Return literals that together give each of these instances its value."""
        literals = []
        for name in [name for name in known if name in self._lemmas]:
            whole = self._placement.parts.get(str(name))
            for feature, cell in enumerate(known[name].cells):
                defined = self._defined[name][feature]
                literals.append(-defined if cell == UNDEFINED else defined)
                if cell != UNDEFINED and whole is None:
                    literals.append(self.session.atoms("xl_at", 3)[name, feature, cell])
                elif whole is not None and cell not in (UNDEFINED, whole.cells[feature]):
                    # No part of the row has this value, so the literals contradict each other.
                    literals.append(-defined)
        return literals

    def solve(
        self,
        assumptions: Sequence[int],
        read: Sequence[int],
        deadline: Deadline,
        levels: Levels = (),
        near: Partial | None = None,
    ) -> Solution | None:
        """Find an answer set in which every class is the true one, and the levels are least.

        `read` lists the literals whose values the caller wants. If time runs out after an answer
        was found, that is returned with bounds below its costs. `near` is not needed here.
        """
        wanted = list(
            dict.fromkeys([*read, *(literal for level in levels for _, literal in level)])
        )
        if levels:
            found = self._cheapest(assumptions, wanted, levels, deadline)
        else:
            found = self._any(assumptions, wanted, deadline)
        if found is None:
            return None
        truth = dict(zip(wanted, found.answer.values, strict=True))
        values = tuple(truth[literal] for literal in read)
        return replace(found, answer=replace(found.answer, values=values))

    def _cheapest(
        self, assumptions: Sequence[int], read: Sequence[int], levels: Levels, deadline: Deadline
    ) -> Solution | None:
        """Minimise each level in turn, by asking for a cheaper answer until there is none."""

        def costs_of(solution: Solution) -> list[int]:
            truth = dict(zip(read, solution.answer.values, strict=True))
            return [sum(weight * truth[literal] for weight, literal in level) for level in levels]

        question, best = (list(assumptions), [list(level) for level in levels]), None
        bounds = [sum(min(0, weight) for weight, _ in level) for level in levels]
        if self._last is not None and self._last[0] == question:
            # Constraints are only ever added, so an answer at the last optimum is optimal again.
            last = self._last[1]
            best = self._any(
                [*assumptions, *map(self._at_most, levels, last.costs)], read, deadline
            )
            if best is not None and last.costs == last.bounds:
                bounds = list(last.bounds)
        if (best := best or self._any(assumptions, read, deadline)) is None:
            return None
        settled: list[int] = []
        with suppress(OutOfTime):
            for index, level in enumerate(levels):
                while (cost := costs_of(best)[index]) > bounds[index]:
                    cheaper = [*assumptions, *settled, self._at_most(level, cost - 1)]
                    if (found := self._any(cheaper, read, deadline)) is None:
                        bounds[index] = cost
                    else:
                        best = found
                settled.append(self._at_most(level, cost))
        answer = replace(best.answer, costs=tuple(costs_of(best)), bounds=tuple(bounds))
        self._last = question, answer
        return replace(best, answer=answer)

    def _at_most(self, level: Sequence[Term], cost: int) -> int:
        """Return a literal that can be true only where a level costs no more than `cost`."""
        if (key := (tuple(level), cost)) not in self._ceilings:
            self._ceilings[key] = literal = self.session.new_literal()
            negated = [(-weight, term) for weight, term in level]
            self.session.add_at_least(negated, -cost, when=literal)
        return self._ceilings[key]

    def _any(
        self, assumptions: Sequence[int], read: Sequence[int], deadline: Deadline
    ) -> Solution | None:
        """Add lemmas until a candidate is right about every instance, or no candidate is left.

        An instance keeps a value that was proposed for it while the others are put right. If that
        fails, lemmas have been learnt on the way, and the search goes on without the proposals.
        """
        session, every_lemmas = self.session, list(self._lemmas.values())
        ladders = [ladder for lemmas in every_lemmas for ladder in lemmas.ladders]
        ends = list(
            itertools.accumulate((len(lemmas.ladders) for lemmas in every_lemmas), initial=0)
        )
        defined = [literal for name in self._ladders for literal in self._defined[name]]
        # Reading values takes most of a call, so a literal that the lemmas read is not read twice.
        places = {ladder[0]: place for place, ladder in enumerate(ladders) if len(ladder) == 1}
        for literal in (*defined, *read):
            if literal not in places:
                places[literal] = len(ladders)
                ladders.append([literal])
        proposed: list[int] = []
        ceilings = [
            (key, literal) for key, literal in self._ceilings.items() if literal in assumptions
        ]

        def propose(literals: Sequence[int]) -> Answer:
            for lemmas, ((level, cost), ceiling) in itertools.product(every_lemmas, ceilings):
                lemmas.counter.exclude_dearer(level, cost, ceiling, deadline)
            return session.solve([*assumptions, *proposed, *literals], ladders, deadline)

        answer = propose(())
        while answer.satisfiable or proposed:
            if not answer.satisfiable:
                proposed.clear()
                answer = propose(())
                continue
            for lemmas, start, end in zip(every_lemmas, ends, ends[1:], strict=False):
                values = answer.values[start:end]
                if not lemmas.confirms(values, deadline):
                    proposal = lemmas.refine(values, propose, deadline)
                    proposed += proposal.literals if proposal else ()
                    answer = proposal.answer if proposal else propose(())
                    break
            else:
                others = (answer.values[places[literal]] for literal in (*defined, *read))
                return self._solution([*answer.values[: ends[-1]], *others])
        return None

    def _solution(self, values: Sequence[int]) -> Solution:
        """Build a solution from the values that `_any` reads.

        Those of the lemmas' ladders come first. Then come the flags for which features are defined,
        in each instance that is no part of a row, and last the literals that the caller wants.
        """
        rest = iter(values)
        cells = {
            name: lemmas.cells(tuple(itertools.islice(rest, len(lemmas.ladders))))
            for name, lemmas in self._lemmas.items()
        }
        for name in self._ladders:
            cells[name] = [cell if next(rest) else UNDEFINED for cell in cells[name]]
        instances = {
            name: Partial(cells[name]) if name in cells else self._placement.bound[str(name)]
            for name in self.names
        }
        return Solution(instances, Answer(True, tuple(rest)))
