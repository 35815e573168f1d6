"""Search for one answer of a query, for the best one, or for all of them.

An order that follows costs goes to the solver's optimiser. Any other order is descended, as in the
paper: ask for anything strictly below the latest answer, until there is nothing.

The *goal* of a query is its outermost `min`, with a body that answers must satisfy and an order.
The paper is that of Arenas et al. (KR 2024).
"""

from collections.abc import Iterator
from typing import NamedTuple

from xailogic.dtfoil.language.cardinalities import total
from xailogic.dtfoil.language.expansion import Optimum
from xailogic.dtfoil.language.formulas import full, parts_of
from xailogic.dtfoil.language.queries import ParsedQuery
from xailogic.dtfoil.solving.cegar import Problem
from xailogic.dtfoil.solving.compiler import Assignment
from xailogic.dtfoil.solving.evaluation import Evaluator
from xailogic.dtfoil.solving.theory.formulas import TheoryProblem


class Candidate(NamedTuple):
    """Values that satisfy the body of a `min`, or the whole formula if there is no `min`."""

    values: Assignment
    final: bool
    """Whether the values are proved to be an answer, which for a `min` means minimal."""
    bound: int | None = None
    """A proved lower bound on the order's first cost."""


def problem_for(
    evaluator: Evaluator, query: ParsedQuery, goal: Optimum | None, known: Assignment | None = None
) -> Problem:
    """Return the evaluator's search problem for the goal's body, or for the whole formula.

    On the lemma loop, it serves only the `known` values of the parameters.
    """
    formula = query.formula if goal is None else goal.body
    if (theory := evaluator.theory) is not None and known is not None:
        return evaluator.problems.obtain(
            (formula, theory),
            lambda: TheoryProblem(evaluator, theory, formula, query.unknowns, known),
        )
    return evaluator.problems.obtain(
        (formula, query.unknowns, query.parameters, tuple(query.constants)),
        lambda: Problem(evaluator, formula, query.unknowns, query.constants, query.parameters),
    )


def costs_apply(goal: Optimum, known: Assignment, everything: int) -> bool:
    """Say whether the order follows its costs on every answer, as a distance does on full ones."""
    return goal.order.trusted and all(
        known[term].full if term in known else full(term, everything) in parts_of(goal.body)
        for term in goal.order.needs_full
        if term != goal.rival
    )


def improvements(
    problem: Problem, goal: Optimum | None, known: Assignment, everything: int
) -> Iterator[Candidate]:
    """Yield ever better candidates. The last one is final, unless time runs out."""
    if (found := problem.solve(known)) is None:
        return
    best = found.instances
    yield Candidate(best, final=goal is None)
    if goal is None:
        return
    if goal.order.by_cost and costs_apply(goal, known, everything):
        levels = goal.order.levels
        cheapest = problem.solve(known, levels=levels)
        assert cheapest is not None

        def costs(values: Assignment) -> list[int]:
            """Return an answer's cost at each level of the order."""
            return [total(level, {**known, **values}) for level in levels]

        answer = cheapest.answer
        best = min(cheapest.instances, best, key=costs)
        yield Candidate(best, answer.costs == answer.bounds, answer.bounds[0])
        return
    # The paper's descent: ask for anything strictly below, until there is nothing.
    problem.compare_with(goal.rival)
    while True:
        others = {name: value for name, value in best.items() if name != goal.term}
        below = problem.solve({**known, **others, goal.rival: best[goal.term]}, goal.order.below)
        if below is None:
            yield Candidate(best, final=True)
            return
        best = below.instances
        yield Candidate(best, final=False)


def every_answer(
    evaluator: Evaluator, query: ParsedQuery, known: Assignment
) -> Iterator[Candidate]:
    """Yield each answer once. A candidate that is not final ends the list.

    Each answer is excluded from the evaluator's problem for good, so the evaluator can serve no
    later call.
    """
    # With other unknowns, what is minimal depends on them, and the formula itself says how.
    goal = query.goal if len(query.unknowns) == 1 else None
    problem = problem_for(evaluator, query, goal, known)
    everything = evaluator.structure.everything
    while candidates := list(improvements(problem, goal, known, everything)):
        last = candidates[-1]
        yield last
        if not last.final:
            return
        problem.exclude(last.values)
        if goal is not None:
            problem.require(goal.order.above.negation, {goal.rival: last.values[goal.term]})
