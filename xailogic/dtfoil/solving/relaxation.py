"""The query compiler without any search, which is the part that certificates of queries trust.

Whatever a search would have to check is either refused here, or left open in a *relaxation*: a
program that has an answer set whenever the formula is true. A proof that it has none then refutes
the formula.
"""

from collections.abc import Iterator, Mapping
from typing import NoReturn

import numpy as np

from xailogic.backends.workspace import Workspace
from xailogic.dtfoil.language.atomic_formulas import Setting
from xailogic.dtfoil.language.formulas import Determinant, Formula, HasClass, Quantified
from xailogic.dtfoil.language.knowledge import constraints
from xailogic.dtfoil.language.partials import UNDEFINED, Partial
from xailogic.dtfoil.language.queries import ParsedQuery
from xailogic.dtfoil.language.sentences import Reading, read_query
from xailogic.dtfoil.solving.compiler import Assignment, Compiler
from xailogic.dtfoil.solving.evaluation import Evaluator
from xailogic.dtfoil.solving.structure import Structure
from xailogic.errors import QueryError
from xailogic.features.space import CellSet, Space, members
from xailogic.models.alignment import MAIN_MODEL
from xailogic.models.model import Model
from xailogic.rows import Row


def _refuse(what: str) -> NoReturn:
    raise QueryError(f"a query that needs refinement has no certificate, and {what} needs it here")


class _Unsearched(Workspace):
    """A workspace that refuses to search."""

    def oracle(self, space: Space) -> NoReturn:
        _refuse("the class of a partial instance, or a node under `assume`,")


class DirectEvaluator(Evaluator):
    """Decides what running the model or walking its one tree can decide, and refuses the rest."""

    def holds(self, formula: Formula, values: Assignment) -> bool:
        """Decide a formula, and find the class of a partial instance by walking the tree."""
        if not isinstance(formula, HasClass):
            return super().holds(formula, values)
        labels = self._labels(values[formula.term])
        return all(label == formula.about for label in labels) == formula.positive

    def witness(
        self, claim: Quantified, values: Assignment, closest: bool = False
    ) -> Assignment | None:
        """Find a witness among the tree's nodes, and refuse any other quantifier."""
        if not claim.guard:
            _refuse("a quantifier inside a guarded one")
        return super().witness(claim, values)

    def without_quantifiers(self, formula: Quantified) -> None:
        """Eliminate nothing, since elimination may call a solver."""

    def _labels(self, partial: Partial) -> Iterator[int]:
        """Yield the class of each leaf that a completion of the instance reaches.

        Under `assume`, the instance must be known to have a completion.
        """
        structure = self.structure
        model, axes = structure.workspace.model, structure.space.axes
        if partial.full:
            yield structure.label(partial.cells)
            return
        if not structure.by_paths or model.inner.tree_body is None:
            _refuse("the class of a partial instance")
        trees, pairs = model.inner.tree_body.trees, zip(axes, partial.cells, strict=True)
        box: list[CellSet] = [a.everything if c == UNDEFINED else 1 << c for a, c in pairs]
        waiting = [(int(trees.roots[0]), box)]
        while waiting:
            node, box = waiting.pop()
            if trees.test[node] < 0:
                yield structure.label(np.array([next(iter(members(cells))) for cells in box]))
                continue
            test = model.inner.conditions[trees.test[node]]
            feature, passing = test.feature, axes[test.feature].cells(test)
            for child, cells in ((trees.low[node], ~passing), (trees.high[node], passing)):
                if left := box[feature] & cells:
                    waiting.append((child, [*box[:feature], left, *box[feature + 1 :]]))


def read(
    model: Model, assume: str | None, text: str, rows: Mapping[str, Row]
) -> tuple[ParsedQuery, DirectEvaluator]:
    """Read a query with the meaning that the search gives it, and return an evaluator for it.

    Raises `QueryError` if a sentence in it needs cells of its own, and only a search could decide
    it.
    """
    workspace = _Unsearched(model, knowledge=constraints(assume, model) if assume else ())
    setting = Setting({MAIN_MODEL: model}, workspace.space, rows)

    def evaluator_of(query: ParsedQuery) -> DirectEvaluator:
        return DirectEvaluator(Structure({MAIN_MODEL: workspace}, query.space))

    def decide(reading: Reading) -> bool:
        """Return the truth of a sentence within the query, or refuse one that needs a search."""
        sentence = reading.query
        used = [*(rows[name] for name in sentence.parameters), *sentence.constant_rows.values()]
        # Under `assume`, a partial instance would need evidence that it has a completion.
        unchecked = bool(assume) and not all(row.defined.all() for row in used)
        if unchecked or any(map(_needs_search, sentence.formula.walk())):
            raise QueryError(
                "the sentences of this query need different cells; certify each of them alone"
            )
        for row in used:
            workspace.check_row(row)
        values = {name: Partial.of(rows[name], sentence.space) for name in sentence.parameters}
        return evaluator_of(sentence).holds(sentence.formula, {**sentence.constants, **values})

    query = read_query(text, lambda _: setting, decide, eliminating=False).query
    return query, evaluator_of(query)


def _needs_search(formula: Formula) -> bool:
    """Say whether a formula is an unguarded quantifier or `DFS`, which only a search decides."""
    unguarded = isinstance(formula, Quantified) and not formula.guard
    return unguarded or isinstance(formula, Determinant)


def relaxation(evaluator: DirectEvaluator, formula: Quantified, values: Assignment) -> str:
    """Return a program that has an answer set if an existential formula is true.

    It may also have one otherwise, since it takes on trust what refinement would check: universal
    quantifiers, the class of a partial instance, and near ties. So only the lack of an answer set
    says anything.
    """
    compiler = Compiler(evaluator, outside=lambda _: False)
    compiler.circuit.require(compiler.literal(formula, values))
    # No abstraction is ever negated, so keeping them all loses no answer set.
    rules = compiler.circuit.rules(dict.fromkeys(compiler.abstractions, True), (), {})
    return "\n".join([*compiler.declarations, *rules, evaluator.structure.program])
