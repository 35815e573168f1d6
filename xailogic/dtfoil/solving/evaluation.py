"""Model checking: decide the truth of a formula whose free variables all have values.

Atoms are evaluated directly. A guarded quantifier runs over the tree's nodes, an atomic one is
eliminated where that is cheap, and any other is a search problem for `cegar`, which calls back here
to check its solutions.

A *guarded* quantifier ranges only over the nodes of a tree, and an *atomic* formula never looks
at a model.
"""

import math
from collections.abc import Hashable, Iterator
from contextlib import closing
from typing import TypeGuard

from xailogic.backends.cache import ClosingCache
from xailogic.dtfoil.language.cardinalities import clashes
from xailogic.dtfoil.language.elimination import EliminationLimits, eliminated
from xailogic.dtfoil.language.formulas import (
    TRUE,
    CountConstraint,
    Determinant,
    Formula,
    HasClass,
    IsNode,
    Junction,
    Quantified,
    all_of,
    is_constant,
    parts_of,
)
from xailogic.dtfoil.language.partials import Partial
from xailogic.dtfoil.solving.cegar import Problem
from xailogic.dtfoil.solving.compiler import Assignment, Values
from xailogic.dtfoil.solving.nodes import NodeSet, TreeNodes
from xailogic.dtfoil.solving.structure import Structure
from xailogic.dtfoil.solving.theory.formulas import TheoryProblem
from xailogic.dtfoil.solving.theory.loop import Theory
from xailogic.features.space import members
from xailogic.solvers import NEVER, Deadline

_ELIMINATION_SECONDS = 5.0
"""The seconds that one elimination may take before refinement by counterexamples takes over."""
_OPEN_PROBLEMS = 16
_REMEMBERED = 100_000
"""The most truths and simplifications that are kept from one call to the next."""
_LARGEST_KEPT = 200_000
"""The most gates that a problem may have and still stay open for later calls."""


class Evaluator:
    """Decides formulas over one structure, and owns the solver sessions that this needs."""

    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        self.deadline = NEVER
        self.theory: Theory | None = None
        """The models around this call's rows, if its searches are to run on the lemma loop."""
        self.checked_axioms: set[Hashable] = set()
        """The axioms of orders, each with its parameters, that have been checked."""
        self.problems = ClosingCache(math.inf)
        """The open search problems. They call each other, so none closes until the next call."""
        self._truth: dict[tuple[Formula, tuple[Partial, ...]], bool] = {}
        self._nodes: dict[str, TreeNodes] = {}
        self._candidate_nodes: dict[Formula, NodeSet] = {}
        self._quantifier_free: dict[Formula, Formula | None] = {}

    def begin(self, deadline: Deadline) -> None:
        """Start a call with its deadline, and drop what earlier calls have piled up."""
        self.deadline, self.theory = deadline, None
        if len(self._truth) + len(self._candidate_nodes) + len(self._quantifier_free) > _REMEMBERED:
            self._truth, self._candidate_nodes, self._quantifier_free, self.checked_axioms = (
                {},
                {},
                {},
                set(),
            )
        self.problems.shed(_OPEN_PROBLEMS, _is_spent)

    def close(self) -> None:
        self.problems.close()

    def holds(self, formula: Formula, values: Assignment) -> bool:
        """Say whether a formula holds for these values of its terms."""
        if isinstance(formula, CountConstraint):
            return formula.holds(values)
        key = formula, tuple([values[term] for term in formula.free])
        if (truth := self._truth.get(key)) is None:
            truth = self._decide(formula, values)
            # Pairs of nodes are too many to remember, and quick to compare again.
            if len(key[1]) < 2 or formula.depth > 2:
                self._truth[key] = truth
        return truth

    def _decide(self, formula: Formula, values: Assignment) -> bool:
        """Decide a formula that is not remembered, according to its kind."""
        self.deadline.check()
        if isinstance(formula, Junction):
            for part in formula.parts:
                if self.holds(part, values) != formula.conjunctive:
                    return not formula.conjunctive
            return formula.conjunctive
        if isinstance(formula, Quantified):
            if (quantifier_free := self.without_quantifiers(formula)) is not None:
                return self.holds(quantifier_free, values)
            claim = formula.negation if formula.universal else formula
            return (self.witness(claim, values) is None) == formula.universal
        if isinstance(formula, Determinant):
            return self.holds(formula.definition, values)
        assert isinstance(formula, HasClass | IsNode)
        structure, partial = self.structure.of(formula.model), values[formula.term]
        if not formula.positive:
            return not self.holds(formula.negation, values)
        if isinstance(formula, IsNode):
            nodes = self.nodes(formula.model)
            return bool(nodes.only(partial) & nodes.kinds[formula.about])
        if partial.full and not structure.workspace.knowledge:
            return bool(structure.label(partial.cells) == formula.about)
        return structure.completion(partial, formula.about, self.deadline) is None

    def witness(
        self, claim: Quantified, values: Assignment, closest: bool = False
    ) -> Assignment | None:
        """Find values for an existential formula's variables that make it true, or return None.

        With `closest`, its first and last variable differ in as few features as possible.
        """
        self.deadline.check()
        if claim.guard:
            nodes, body = self.guarded(claim, values)
            trial, (variable,) = dict(values), claim.variables
            for node in nodes:
                trial[variable] = node
                if self.holds(body, trial):
                    return {variable: node}
            return None
        everything, variables = self.structure.everything, claim.variables
        levels = [clashes(variables[0], variables[-1], everything)] if closest else []
        known = {term: values[term] for term in claim.terms}
        if self.theory and TheoryProblem.takes(self.theory, claim.body, variables, known):
            with closing(
                TheoryProblem(self, self.theory, claim.body, variables, known)
            ) as single_use:
                solution = single_use.solve({}, levels=levels)
        else:
            constants = {term: value for term, value in known.items() if is_constant(term)}
            problem = self.problems.obtain(
                claim, lambda: Problem(self, claim.body, variables, constants, claim.free)
            )
            solution = problem.solve({term: values[term] for term in claim.free}, levels=levels)
        return None if solution is None else solution.instances

    def without_quantifiers(self, formula: Quantified) -> Formula | None:
        """Eliminate an atomic formula's quantifiers, or return None if that is not worthwhile."""
        space = self.structure.space
        if not formula.atomic or not self.structure.by_patterns:
            return None
        claim = formula.negation if formula.universal else formula
        if claim not in self._quantifier_free:
            plain = eliminated(
                claim, space, EliminationLimits(self.deadline.within(_ELIMINATION_SECONDS))
            )
            self.deadline.check()
            self._quantifier_free[claim] = plain
        plain = self._quantifier_free[claim]
        return plain.negation if plain is not None and formula.universal else plain

    def guarded(self, formula: Quantified, values: Values) -> tuple[Iterator[Partial], Formula]:
        """Return the nodes that could decide a guarded formula, and what remains of its body.

        The conjuncts that can be evaluated on all nodes at once choose those nodes, and are left
        out of the body.
        """
        claim, (variable,) = formula.negation if formula.universal else formula, formula.variables
        assert claim.guard is not None
        nodes = self.nodes(claim.guard.model)
        if claim not in self._candidate_nodes:
            # The conjuncts that mention only the variable rule out the same nodes in every call.
            about_variable = all_of(
                part for part in parts_of(claim.body) if set(part.free) <= {variable}
            )
            of_guard = nodes.kinds[claim.guard.about]
            numbered = (
                ()
                if about_variable is TRUE
                else zip(members(of_guard), nodes.listed(of_guard), strict=True)
            )
            failing = (
                n
                for n, node in numbered
                if not self.holds(about_variable, {**values, variable: node})
            )
            self._candidate_nodes[claim] = of_guard - sum(1 << number for number in failing)
        candidates, rest = self._candidate_nodes[claim], []
        for part in parts_of(claim.body):
            others = [values[term] for term in part.free if term != variable]
            if (
                others
                and _tests_all_nodes_at_once(part)
                and all(isinstance(other, Partial) for other in others)
            ):
                candidates &= nodes.satisfying(part, variable, values)
            elif others:
                rest.append(part)
        return nodes.listed(candidates), all_of(rest).negation if formula.universal else all_of(
            rest
        )

    def nodes(self, model: str) -> TreeNodes:
        """Return the nodes of the tree that is bound to this name."""
        if model not in self._nodes:
            self._nodes[model] = TreeNodes(self.structure.of(model), self.deadline)
        return self._nodes[model]


def _is_spent(problem: Problem) -> bool:
    """Say whether a problem has grown too large to keep, or was made for one call's rows."""
    return isinstance(problem, TheoryProblem) or problem.compiler.circuit.size > _LARGEST_KEPT


def _tests_all_nodes_at_once(formula: Formula) -> TypeGuard[CountConstraint]:
    """Say whether a formula forbids some patterns or asks for one, which nodes can test at once."""
    return any(isinstance(f, CountConstraint) and f.forbids for f in (formula, formula.negation))
