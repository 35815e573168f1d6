"""Claims about DT-FOIL queries. Only this part of the checker loads the query compiler.

A formula is shown true from the outside in, as in Hintikka's evaluation game. The claim's examples
are the *moves*, which make each choice: a part of an "or", values for an "exists", or a completion
of a partial instance. Each unguarded "forall" is left to a clausal proof.
"""

from collections.abc import Hashable, Iterator, Mapping
from functools import cache, partial
from typing import Any

import numpy as np

from xailogic.certificates.core import features as core
from xailogic.certificates.core.absences import Absence, Argument, NoInstance
from xailogic.certificates.core.claims import Claim, Scope
from xailogic.certificates.core.model import Goal
from xailogic.certificates.core.parsing import fields, require, typed, value_text
from xailogic.certificates.library import library_of, written_constraint
from xailogic.certificates.obligations import NoAnswer
from xailogic.dtfoil.language.cardinalities import total
from xailogic.dtfoil.language.formulas import Determinant, Formula, HasClass, Junction, Quantified
from xailogic.dtfoil.language.partials import UNDEFINED, Partial
from xailogic.dtfoil.solving.compiler import Assignment
from xailogic.dtfoil.solving.minimisation import costs_apply
from xailogic.dtfoil.solving.relaxation import read, relaxation
from xailogic.encode.encoding import Encoding
from xailogic.encode.knowledge import holds
from xailogic.rows import Row


def query(claim: Claim) -> Argument:
    """Argue for the answer to a query, by the moves that the claim lists."""
    return Game(claim).argument()


class Game:
    """One claim's evaluation game. The prover overrides the three methods that make a move."""

    def __init__(self, claim: Claim) -> None:
        self.claim, self.model = claim, library_of(claim.model).model
        text, bindings, assume = fields(
            claim.question, "the question", "query", "bindings", "assume"
        )
        self._text, assume = typed(text, str, "a query"), typed(assume, str, "`assume`")
        self._bound = self._rows(bindings)
        self.query, self._evaluator = read(self.model, assume or None, text, self._bound)
        self.structure = self._evaluator.structure
        self._knowledge = tuple(
            conjunct.constraint for conjunct in self.structure.workspace.knowledge
        )
        require(
            not self.structure.encoding.knowledge.relations,
            "a query has no certificate where `assume` compares two features",
        )
        stated = claim.scope.missing or claim.scope.unseen or claim.scope.constraints
        require(not stated, "a query's scope follows from its text, and is not stated")
        claim.scope = self._scope()
        self._moves: Iterator[Any] = iter(claim.examples)
        self._absences: dict[str, Absence] = {}
        self._shown: set[Hashable] = set()
        self._is_direct = cache(self._needs_no_evidence)

    def _scope(self) -> Scope:
        """Return the scope that the compiler has given the query, for printing."""
        axes, names = self.query.space.axes, self.model.inner.columns.names
        unseen = [a.feature.name for a in axes if 0 < len(a.feature.categories) <= len(a.cuts)]
        scope = {
            "missing": list(self.query.space.possibly_missing),
            "unseen": unseen,
            "assume": [written_constraint(constraint, names) for constraint in self._knowledge],
        }
        return Scope(self.claim.model, {**scope, "one-hot": [], "changes": {}})

    def _rows(self, given: Any) -> dict[str, Row]:
        """Read named partial instances, each of which lists the values that it defines."""
        rows, features = {}, self.claim.model.features
        for name, values in typed(given, dict, "some instances").items():
            require(name.isidentifier(), f"{name!r:.40} is no variable")
            point, defined = np.zeros(len(features)), np.zeros(len(features), bool)
            decoded: list[Any] = [None] * len(features)
            for index in self.claim.model.read_features(list(typed(values, dict, "an instance"))):
                point[index] = code = features[index].encode(values[features[index].name])
                defined[index], decoded[index] = True, self.model.features[index].decode(code)
            rows[name] = Row(tuple(decoded), point, defined)
        return rows

    def part(self, formula: Junction, values: Assignment) -> Any:
        """Choose a part of a disjunction that is true, by its index."""
        return next(self._moves, None)

    def witness(self, formula: Quantified, values: Assignment) -> Any:
        """Choose the cells of each variable of an existential formula."""
        return next(self._moves, None)

    def completion(self, instance: Partial, without: int | None) -> Any:
        """Choose the cells of a completion that meets `assume`, and has any class but `without`."""
        return next(self._moves, None)

    def argument(self) -> Argument:
        """Play the game, and return what is left for proofs."""
        query = self.query
        is_true, given, cost = fields(self.claim.answer, "the answer", "holds", "values", "cost")
        answer = self._rows(given)
        solved = sorted(query.unknowns) if typed(is_true, bool, "the answer") else []
        require(sorted(answer) == solved, f"the answer should give values to {solved}")
        require(
            not (solved and query.by_cells),
            "an answer has no certificate if the query compares its numbers with unbound ones",
        )
        rows = {name: self._bound[name] for name in query.parameters} | answer
        for name, row in rows.items():
            inside = query.space.admitting(row.point) is query.space
            require(inside, f"{name} has a missing or unseen value that the query does not cover")
        values = {**query.constants, **{n: Partial.of(r, query.space) for n, r in rows.items()}}
        # The compiler takes for granted that there are instances, and that these are some.
        for instance in [Partial([UNDEFINED] * len(query.space)), *values.values()]:
            self._admit(instance)
        if cost is not None:
            actual = self._cost(values) if solved else None
            require(type(cost) in (int, float) and cost == actual, f"the cost should be {actual}")
        if is_true:
            self._show(query.formula, values)
        elif query.unknowns:
            self._show(Quantified.of(True, query.unknowns, query.formula.negation), values)
        else:
            self._show(query.formula.negation, values)
        require(not list(self._moves), "some moves are left over")
        return Argument(self._statement(is_true, answer, cost), self._absences)

    def _statement(self, is_true: bool, answer: Mapping[str, Row], cost: Any) -> str:
        """Say in words what is claimed of the query, with its answer, cost and bound rows."""
        if not self.query.unknowns:
            verdict = "holds" if is_true else "does not hold"
        else:
            verdict = f"has the answer {self._rows_text(answer)}" if is_true else "has no answer"
        words = [f"the query {value_text(self._text)} {verdict}"]
        if cost is not None:
            words.append(f"of cost {value_text(cost)}")
        if self._bound:
            words.append(f"given {self._rows_text(self._bound)}")
        return ", ".join(words)

    def _rows_text(self, rows: Mapping[str, Row]) -> str:
        return " and ".join(
            f"{name} = {self.claim.values_text(row.point, np.flatnonzero(row.defined).tolist())}"
            for name, row in rows.items()
        )

    def _cost(self, values: Assignment) -> int | None:
        """Return the value of a `min`'s first objective, if the answer has one."""
        goal = self.query.goal
        if goal is None or not costs_apply(goal, values, self.structure.everything):
            return None
        level = goal.order.levels[0]
        return (-1 if level and level[0].weight < 0 else 1) * total(level, values)

    def _needs_no_evidence(self, formula: Formula) -> bool:
        """Return whether running the model, or walking its one tree, decides a formula."""
        return not any(
            isinstance(part, Determinant)
            or (isinstance(part, Quantified) and not part.guard)
            or (isinstance(part, HasClass) and not self.structure.by_paths)
            for part in formula.walk()
        )

    def _show(self, formula: Formula, values: Assignment) -> None:
        """Raise `Rejected` unless the moves show a formula, given the absences that this adds."""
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
        """Show an existential formula, with the next move as its witness."""
        instances = [self._instance(cells) for cells in self.witness(formula, values)]
        for instance in instances:
            self._admit(instance)
        values = {**values, **dict(zip(formula.variables, instances, strict=True))}
        if guard := formula.guard:
            require(self._evaluator.holds(guard, values), "a move names no such node")
        self._show(formula.body, values)

    def _show_all(self, formula: Quantified, values: Assignment) -> None:
        """Show a universal formula: node by node if it is guarded, and otherwise by a proof."""
        if guard := formula.guard:
            nodes = self._evaluator.nodes(guard.model)
            for node in nodes.listed(nodes.kinds[guard.about]):
                self._show(formula.body, {**values, formula.variables[0]: node})
            return
        program = partial(relaxation, self._evaluator, formula.negation, values)
        encoding = Encoding(self.model, self.query.space, None, self._knowledge)
        self._absences[f"universal {len(self._absences)}"] = NoAnswer(encoding, program)

    def _show_class(self, formula: HasClass, instance: Partial) -> None:
        """Show that every completion of an instance has a class, or that one lacks it."""
        if not formula.positive:
            label = self.structure.label(self._completed(instance, formula.about).cells)
            require(label != formula.about, "a completion has the class that it should lack")
        elif others := self.model.inner.classes_but(formula.about):
            box = {f: 1 << cell for f, cell in enumerate(instance.cells) if cell != UNDEFINED}
            model, assumed = self.claim.model, self.claim.scope.assumed
            pairs = zip(model.features, self.query.space.axes, strict=True)
            space = core.Space(tuple(core.Axis(feature, a.cuts, a.missing) for feature, a in pairs))
            absence = NoInstance(model, space, Goal(others), assumed, box)
            self._absences[f"sufficiency {len(self._absences)}"] = absence

    def _instance(self, cells: Any) -> Partial:
        pairs = zip(cells, self.query.space.axes, strict=True)
        exist = all(type(cell) is int and UNDEFINED <= cell < axis.size for cell, axis in pairs)
        require(exist, "a move has a cell that does not exist")
        return Partial(cells)

    def _admit(self, instance: Partial) -> None:
        """Show that a partial instance has a completion which meets `assume`."""
        if self._knowledge:
            self._completed(instance, None)

    def _completed(self, instance: Partial, without: int | None) -> Partial:
        """Return the next move, which must complete the instance and meet `assume`."""
        whole = self._instance(self.completion(instance, without))
        require(whole.full and whole.alike(instance) == instance.defined, "a move is no completion")
        point = self.query.space.point(np.array(whole.cells, dtype=np.int64))
        require(all(holds(c, point) for c in self._knowledge), "a move breaks `assume`")
        return whole
