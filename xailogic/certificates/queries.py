"""Queries. This alone of the checker imports the query compiler, so it is loaded on first use.

A formula is shown true from the outside in. The claim's `moves` make each choice: which part of an
"or", which values for an "exists", which completion. Each "forall" is left to a proof.
"""

import json
from collections.abc import Hashable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from xailogic.certificates.absences import Absence, Argument, NoAnswer, NoInstance
from xailogic.certificates.claims import Reading, require
from xailogic.dtfoil.language.cardinalities import total
from xailogic.dtfoil.language.formulas import Determinant, Formula, HasClass, Junction, Quantified
from xailogic.dtfoil.language.partials import UNDEFINED, Partial
from xailogic.dtfoil.solving.compiler import Assignment
from xailogic.dtfoil.solving.minimisation import costs_apply
from xailogic.dtfoil.solving.relaxation import read, relaxation
from xailogic.encode.knowledge import holds
from xailogic.features.intake import BY_VALUE
from xailogic.models.storage import restored
from xailogic.rows import Row


def query(reading: Reading) -> Argument:
    return Game(reading).argument()


class Game:
    """One claim's evaluation game. The prover overrides the three methods that make a move."""

    def __init__(self, reading: Reading) -> None:
        self.reading, question = reading, reading.question
        require(reading.claim["row"] is None, "a query has bindings, and no row")
        require(isinstance(question["query"], str), "the query is no text")
        self._rows = {name: self._row(v, name) for name, v in question.get("bindings", {}).items()}
        self.query, self._evaluator = read(
            reading.model, question.get("assume"), question["query"], self._rows
        )
        self.structure = self._evaluator.structure
        require(
            not self.structure.encoding.knowledge.relations,
            "a query has no certificate where `assume` compares two features",
        )
        self._moves: Iterator[Any] = iter(reading.claim["moves"])
        self._absences: dict[str, Absence] = {}
        self._shown: set[Hashable] = set()
        self._is_direct = cache(self._needs_no_evidence)

    def part(self, formula: Junction, values: Assignment) -> Any:
        """The index of a part that is true."""
        return next(self._moves, None)

    def witness(self, formula: Quantified, values: Assignment) -> Any:
        """The cells of each variable."""
        return next(self._moves, None)

    def completion(self, instance: Partial, without: int | None) -> Any:
        """The cells of an admissible completion, of any class but `without`."""
        return next(self._moves, None)

    def argument(self) -> Argument:
        reading, query, answer = self.reading, self.query, self.reading.answer
        reading.agrees("possibly missing", list(query.space.possibly_missing))
        solved = sorted(query.unknowns) if answer["holds"] else []
        require(sorted(answer["values"]) == solved, f"the answer should give values to {solved}")
        require(
            not (solved and query.by_cells),
            "an answer has no certificate if the query compares its numbers with unbound ones",
        )
        rows = {name: self._rows[name] for name in query.parameters}
        rows |= {name: self._row(answer["values"][name], name) for name in solved}
        for name, row in rows.items():
            inside = query.space.admitting(row.point) is query.space
            require(inside, f"{name} has a missing or unseen value that the query does not cover")
        values = {**query.constants, **{n: Partial.of(r, query.space) for n, r in rows.items()}}
        # The compiler takes for granted that there are instances, and that these are some.
        for instance in [Partial([UNDEFINED] * len(query.space)), *values.values()]:
            self._admit(instance)
        if answer["cost"] is not None:
            reading.agrees("cost", self._cost(values) if solved else None)
        if answer["holds"]:
            self._show(query.formula, values)
        elif query.unknowns:
            self._show(Quantified.of(True, query.unknowns, query.formula.negation), values)
        else:
            self._show(query.formula.negation, values)
        require(not [*self._moves], "some moves are left over")
        return Argument(self._statement(), self._absences)

    def _statement(self) -> str:
        """With all of the question and the answer, since a shortened text could mean anything."""
        question, answer = self.reading.question, self.reading.answer
        written = partial(json.dumps, ensure_ascii=True)
        verdict = "holds" if answer["holds"] else "does not hold"
        if self.query.unknowns:
            verdict = f"has the answer {written(answer['values'])}"
            verdict = verdict if answer["holds"] else "has no answer"
        words = [f"the query {written(question['query'])} {verdict}"]
        words += [f"of cost {answer['cost']}"] * (answer["cost"] is not None)
        for word, key in (("given", "bindings"), ("assuming", "assume")):
            words += [f"{word} {written(question[key])}"] if question.get(key) else []
        return ", ".join(words)

    def _row(self, given: Any, name: str) -> Row:
        values = [None if v is None else restored(v, Hashable, name) for v in given]
        return self.reading.model.columns.row(values, partial=True, form=BY_VALUE)

    def _cost(self, values: Assignment) -> int | None:
        goal = self.query.goal
        if goal is None or not costs_apply(goal, values, self.structure.everything):
            return None
        level = goal.order.levels[0]
        return (-1 if level and level[0].weight < 0 else 1) * total(level, values)

    def _needs_no_evidence(self, formula: Formula) -> bool:
        return not any(
            isinstance(part, Determinant)
            or (isinstance(part, Quantified) and not part.guard)
            or (isinstance(part, HasClass) and not self.structure.by_paths)
            for part in formula.walk()
        )

    def _show(self, formula: Formula, values: Assignment) -> None:
        if (key := (formula, *(values[term] for term in formula.free))) in self._shown:
            return
        self._shown.add(key)
        if self._is_direct(formula) or (
            isinstance(formula, HasClass) and values[formula.term].full
        ):
            require(self._evaluator.holds(formula, values), "a part of the formula is false")
        elif isinstance(formula, HasClass):
            self._show_class(formula, values[formula.term])
        elif isinstance(formula, Determinant):
            self._show(formula.definition, values)
        elif isinstance(formula, Quantified):
            (self._show_all if formula.universal else self._show_some)(formula, values)
        else:
            assert isinstance(formula, Junction)
            for part in formula.parts if formula.conjunctive else [self._chosen(formula, values)]:
                self._show(part, values)

    def _chosen(self, formula: Junction, values: Assignment) -> Formula:
        index = self.part(formula, values)
        require(type(index) is int and 0 <= index < len(formula.parts), "a move names no part")
        chosen: Formula = formula.parts[index]
        return chosen

    def _show_some(self, formula: Quantified, values: Assignment) -> None:
        instances = [self._instance(cells) for cells in self.witness(formula, values)]
        for instance in instances:
            self._admit(instance)
        values = {**values, **dict(zip(formula.variables, instances, strict=True))}
        if guard := formula.guard:
            require(self._evaluator.holds(guard, values), "a move names no such node")
        self._show(formula.body, values)

    def _show_all(self, formula: Quantified, values: Assignment) -> None:
        if guard := formula.guard:
            nodes = self._evaluator.nodes(guard.model)
            for node in nodes.listed(nodes.kinds[guard.about]):
                self._show(formula.body, {**values, formula.variables[0]: node})
            return
        program = partial(relaxation, self._evaluator, formula.negation, values)
        absence = NoAnswer(self.reading.model, self.query.space, self.reading.knowledge, program)
        self._absences[f"universal {len(self._absences)}"] = absence

    def _show_class(self, formula: HasClass, instance: Partial) -> None:
        model = self.reading.model
        if not formula.positive:
            label = self.structure.label(self._completed(instance, formula.about).cells)
            require(label != formula.about, "a completion has the class that it should lack")
        elif others := model.classes_but(formula.about):
            box = {f: 1 << cell for f, cell in enumerate(instance.cells) if cell != UNDEFINED}
            absence = NoInstance(model, self.query.space, others, self.reading.knowledge, box)
            self._absences[f"sufficiency {len(self._absences)}"] = absence

    def _instance(self, cells: Any) -> Partial:
        pairs = zip(cells, self.query.space.axes, strict=True)
        exist = all(type(cell) is int and UNDEFINED <= cell < axis.size for cell, axis in pairs)
        require(exist, "a move has a cell that does not exist")
        return Partial(cells)

    def _admit(self, instance: Partial) -> None:
        if self.reading.knowledge:
            self._completed(instance, None)

    def _completed(self, instance: Partial, without: int | None) -> Partial:
        whole = self._instance(self.completion(instance, without))
        require(whole.full and whole.alike(instance) == instance.defined, "a move is no completion")
        point = self.query.space.point(np.array(whole.cells, dtype=np.int64))
        require(all(holds(c, point) for c in self.reading.knowledge), "a move breaks `assume`")
        return whole
