"""One answer of a query, the best one, or all: by the solver's optimiser, or by descent."""

from collections.abc import Iterator
from typing import NamedTuple

from xailogic.dtfoil.language.cardinalities import total
from xailogic.dtfoil.language.expansion import Optimum
from xailogic.dtfoil.language.formulas import full, parts_of
from xailogic.dtfoil.language.queries import ParsedQuery
from xailogic.dtfoil.solving.cegar import Problem
from xailogic.dtfoil.solving.compiler import Assignment
from xailogic.dtfoil.solving.evaluation import Evaluator


class Candidate(NamedTuple):
    """It satisfies the formula under a `min`, or the whole formula if there is no `min`."""

    values: Assignment
    final: bool
    bound: int | None = None
    """A lower bound on the order's first cost."""


def problem_for(evaluator: Evaluator, query: ParsedQuery, goal: Optimum | None) -> Problem:
    formula = query.formula if goal is None else goal.body
    return evaluator.problems.obtain(
        (formula, query.unknowns, query.parameters, tuple(query.constants)),
        lambda: Problem(evaluator, formula, query.unknowns, query.constants, query.parameters),
    )


def costs_apply(goal: Optimum, known: Assignment, everything: int) -> bool:
    """Whether the order follows its costs on every answer. A distance does on full ones."""
    return goal.order.trusted and all(
        known[term].full if term in known else full(term, everything) in parts_of(goal.body)
        for term in goal.order.needs_full
        if term != goal.rival
    )


def improvements(
    problem: Problem, goal: Optimum | None, known: Assignment, everything: int
) -> Iterator[Candidate]:
    """Ever better candidates. Unless time runs out, the last is final."""
    if (found := problem.solve(known)) is None:
        return
    yield Candidate(best := found.instances, final=goal is None)
    if goal is None:
        return
    if goal.order.by_cost and costs_apply(goal, known, everything):
        levels = goal.order.levels
        cheapest = problem.solve(known, levels=levels)
        assert cheapest is not None

        def costs(values: Assignment) -> list[int]:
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
        yield Candidate(best := below.instances, final=False)


def every_answer(
    evaluator: Evaluator, query: ParsedQuery, known: Assignment
) -> Iterator[Candidate]:
    """Each answer once. One that is not final is the last. The evaluator serves nothing after."""
    # With other unknowns, what is minimal depends on them, and the formula itself says how.
    goal = query.goal if len(query.unknowns) == 1 else None
    problem, everything = problem_for(evaluator, query, goal), evaluator.structure.everything
    while found := list(improvements(problem, goal, known, everything)):
        yield (last := found[-1])
        if not last.final:
            return
        problem.exclude(last.values)
        if goal is not None:
            problem.require(goal.order.above.negation, {goal.rival: last.values[goal.term]})
