"""Count the answers of a query or a logic program, by the first counter that can finish.

The counters are tried in this order: one pass over the model, a binary decision diagram, Ganak's
projected model counting, and finally listing the answers one by one. A query that none of them
counts quickly also gets proved bounds from `count_bounds`, which are the result if all else fails.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from decimal import MAX_EMAX, ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from xailogic.backends.workspace import Workspace
from xailogic.counting import TooHard, count_instances, ganak
from xailogic.counting.bdd import inputs_by_feature
from xailogic.counting.bdd_counts import count_assignments
from xailogic.counting.bounds import BoundSearch
from xailogic.counting.effort import BRIEF, FULL, Effort
from xailogic.dtfoil.count_bounds import assignment_count, bound_search
from xailogic.dtfoil.count_planner import is_full, selection
from xailogic.dtfoil.export.exports import distinguishing_atoms, fixed_program, unconfirmed
from xailogic.dtfoil.export.prenex import PrenexCircuit, PrenexCompiler
from xailogic.dtfoil.export.qbf_files import clausal
from xailogic.dtfoil.language.syntax import text_of
from xailogic.dtfoil.solving import programs
from xailogic.dtfoil.solving.answers import QueryCall
from xailogic.dtfoil.solving.bindings import placed
from xailogic.dtfoil.solving.circuit import ON
from xailogic.dtfoil.solving.compiler import Assignment
from xailogic.dtfoil.solving.cuts import cuts_in_words
from xailogic.dtfoil.solving.results import ResultBuilder
from xailogic.errors import LimitError, QueryError
from xailogic.results import Result, Status
from xailogic.solvers import Deadline, OutOfTime
from xailogic.solvers.constraints import AtLeast
from xailogic.solvers.export import to_cnf

_UNFOLDING = FULL._replace(nodes=1 << 20)
"""The effort for unfolding an ensemble into a tree that then goes into a diagram."""
_BRIEF_UNFOLDING = BRIEF._replace(nodes=1 << 14)
"""The same effort for the first, quick try."""
_FIRST_TRY = 3.0
"""The seconds that Ganak gets before the diagrams are tried at full effort."""
_FEW = 100
"""So many answers are listed to confirm Ganak's count of them, which is only probabilistic."""
_FIRST_BOUNDS = 0.5
"""The most seconds that go to bounds before the slow exact counters are tried."""
_BOUNDS_BEFORE_LISTING = 20.0
"""The most seconds that go to bounds before the answers are listed, if they may be few enough."""
_LISTED_A_SECOND = 10_000
"""No enumeration is quicker than this."""
_LONGEST_LISTING = 3600.0
"""Even without a time limit, no listing is started that would take more seconds than this."""
_LONGEST_IN_FULL = 10**15
"""A larger bound is printed to three digits."""


class _Counted(NamedTuple):
    """A number of answers, and the name of the counter that found it."""

    number: int
    method: str
    complete: bool = True
    """Whether the count finished. If not, there are at least so many answers."""
    at_most: int | None = None
    """An upper bound on a count that did not finish, if one is known."""


def count(
    workspace: Workspace,
    text: str | Path,
    bindings: Mapping[str, Any],
    deadline: Deadline,
    program: bool = False,
) -> Result:
    """Count the answers that an enumeration would list. With `program`, it is a logic program."""
    text, found = text_of(text), _Counted(0, workspace.session_solver, complete=False)
    results, cuts = ResultBuilder.before_reading("count", workspace, query=text), ""
    with suppress(OutOfTime):
        if program:
            run = programs.ProgramCall(workspace, text, bindings, deadline)
            results, cuts = run.results, cuts_in_words(run.structure)
            by_ganak = _first(deadline, partial(_of_program, run, deadline))
            found = _confirmed(by_ganak, run, deadline) if by_ganak else _listed(run, deadline)
        else:
            call = QueryCall(workspace, text, bindings, deadline)
            results = call.results
            cuts = cuts_in_words(call.evaluator.structure) if call.query.unknowns else ""
            found = _of_query(call, deadline)
    return _result(results, found, cuts)


def _result(results: ResultBuilder, found: _Counted, cuts: str) -> Result:
    """Put a count in words. `cuts` is the sentence that says what made the cells."""
    number, method, complete, at_most = found
    fields: dict[str, Any] = {"kind": "count", "solver": method}
    if not complete:
        fields["at_least"], summary = number, "Time ran out before the answers were counted."
        if at_most is not None:
            fields["at_most"] = at_most
            least, most = _rounded(number, ROUND_FLOOR), _rounded(at_most, ROUND_CEILING)
            summary = f"At least {least} and at most {most} answers. Both bounds are proved;"
            summary += f" the exact count was out of reach.{cuts}"
        elif number:
            summary += f" It found {_answers(number)}.{cuts}"
        if method != "bounds" and not ganak.is_installed():
            summary += " The extra xailogic[count] adds another counter."
        return results.result(Status.UNKNOWN, summary, {}, **fields)
    summary = f"Exactly {_answers(number)}."
    if method == "ganak":
        fields["probabilistic"] = True
        summary = f"{_answers(number)}, by Ganak."
        summary += " Its count is probabilistic, and very unlikely to be wrong."
    return results.result(
        Status.SOLVED, summary + cuts, {}, holds=number > 0, count=number, **fields
    )


def _answers(number: int) -> str:
    """Write a number of answers in full."""
    # Python refuses to print an int of over 4,300 digits, but it prints any Decimal.
    return "1 answer" if number == 1 else f"{Decimal(number):,} answers"


def _rounded(bound: int, rounding: str) -> str:
    """Write a bound in full, or if it is long, rounded in the direction that keeps it true."""
    if bound < _LONGEST_IN_FULL:
        return f"{bound:,}"
    return f"{Context(3, rounding, Emax=MAX_EMAX).create_decimal(bound):e}"


def _first(deadline: Deadline, *methods: Callable[[], _Counted]) -> _Counted | None:
    """Return the count of the first method that stays within its limits, or None if none does."""
    for method in methods:
        with suppress(LimitError, OutOfTime):
            return method()
        deadline.check()
    return None


def _listed(call: QueryCall | programs.ProgramCall, deadline: Deadline) -> _Counted:
    """Count the answers by running through their enumeration."""
    number, solver = 0, call.results.structure.workspace.session_solver
    try:
        with closing(call.every(deadline)) as source:
            while True:
                next(source)
                number += 1
    except StopIteration as stop:
        return _Counted(number, solver, bool(stop.value))
    except OutOfTime:
        return _Counted(number, solver, complete=False)


def _confirmed(
    found: _Counted, call: QueryCall | programs.ProgramCall, deadline: Deadline
) -> _Counted:
    """Replace a small count by Ganak with the exact one from listing, if there is time for that."""
    if found.method != "ganak" or found.number > _FEW:
        return found
    listed = _listed(call, deadline)
    return listed if listed.complete else found


def _of_query(call: QueryCall, deadline: Deadline) -> _Counted:
    """Count a query's answers exactly if that is in reach, and otherwise bound their number."""
    query, solver = call.query, call.evaluator.structure.workspace.session_solver
    known = call.known(call.evaluator, deadline)
    if not query.unknowns:
        return _Counted(int(call.evaluator.holds(query.formula, known)), solver)
    search, listed = None, _Counted(0, solver, complete=False)
    with suppress(OutOfTime):
        quick, slow = _exact_counters(call, known, deadline)
        if found := _first(deadline, *quick):
            return found
        if len(query.unknowns) == 1:
            search = bound_search(call, known, deadline)
            search.run(deadline.share(0.1).within(_FIRST_BOUNDS))
        if search is None or not search.is_exact:
            if found := _first(deadline, *slow):
                return _confirmed(found, call, deadline)
            if search is None or _worth_listing(call, search, deadline):
                listed = _listed(call, deadline)
            else:
                search.run(deadline)
    if listed.complete:
        return listed
    at_least, at_most = search.bounds if search else (0, assignment_count(call))
    at_least = max(at_least, listed.number)
    return _Counted(at_least, "bounds" if search else solver, at_least == at_most, at_most)


def _worth_listing(call: QueryCall, search: BoundSearch, deadline: Deadline) -> bool:
    """Return whether the answers may be few enough to list in the time that is left.

    Full instances are counted a box at a time, far faster than they are listed, so on those the
    search first gets a third of that time to find out.
    """
    listable = _LISTED_A_SECOND * min(deadline.remaining, _LONGEST_LISTING)
    if search.bounds.at_least > listable or search.estimate() > listable:
        return False
    if is_full(call, call.query.unknowns[0]):
        search.run(deadline.share(1 / 3).within(_BOUNDS_BEFORE_LISTING))
    return not search.is_exact and search.bounds.at_least <= listable


def _exact_counters(
    call: QueryCall, known: Assignment, deadline: Deadline
) -> tuple[list[Callable[[], _Counted]], list[Callable[[], _Counted]]]:
    """Return the counters to try on a query: those that end in a moment, and then the slow ones."""
    query, evaluator, chosen = call.query, call.evaluator, selection(call, known)

    def in_one_pass(effort: Effort) -> _Counted:
        if chosen is None:
            raise TooHard("the query asks for more than classes and cells")
        limits = evaluator.structure.workspace.constraints, chosen.weights, deadline, effort
        counts = (count_instances(query.space, case, *limits) for case in chosen.cases)
        return _Counted(sum(counts), "counter")

    if chosen and any(model.inner.body.sums_floats for case in chosen.cases for model, _ in case):
        # No other counter does better on a sum of floats.
        return [partial(in_one_pass, BRIEF)], [partial(in_one_pass, FULL)]
    unfolds = any(model.inner.body.sums_floats for model in query.models.values())

    @cache
    def compiled(unfolding: Effort) -> tuple[PrenexCircuit, int, list[int]] | None:
        """Return the query's circuit, its goal and its unknowns' inputs, or None if too hard."""
        compiler = PrenexCompiler(evaluator, lambda _: True, unfolding)
        try:
            goal, values = compiler.answer(query.formula, query.unknowns, known)
        except TooHard:
            return None
        instances = [compiler.circuit.instances[values[name]] for name in query.unknowns]
        return compiler.circuit, goal, [b for instance in instances for b in instance.inputs]

    def by_diagram(unfolding: Effort, effort: Effort, narrowed: bool) -> _Counted:
        return _by_diagram(*circuit(unfolding), deadline, effort, narrowed=narrowed)

    def circuit(unfolding: Effort) -> tuple[PrenexCircuit, int, list[int]]:
        if (found := compiled(_BRIEF_UNFOLDING) or compiled(unfolding)) is None:
            raise TooHard("the query has no circuit")
        return found

    quick: list[Callable[[], _Counted]] = [partial(in_one_pass, BRIEF)]
    quick += [partial(by_diagram, _BRIEF_UNFOLDING, BRIEF, narrowed) for narrowed in (False, True)]
    # Neither diagrams nor clauses are better on every formula, so each has a short try first.
    return quick, [
        *(
            partial(by_diagram, _UNFOLDING, BRIEF, narrowed)
            for narrowed in (False, True)
            if unfolds
        ),
        lambda: _by_clauses(*circuit(_UNFOLDING), deadline.within(_FIRST_TRY)),
        *(partial(by_diagram, _UNFOLDING, FULL, narrowed) for narrowed in (False, True)),
        lambda: _by_clauses(*circuit(_UNFOLDING), deadline),
    ]


def _by_diagram(
    circuit: PrenexCircuit,
    goal: int,
    inputs: Sequence[int],
    deadline: Deadline,
    effort: Effort,
    narrowed: bool,
) -> _Counted:
    """Count the assignments of `inputs` that satisfy the goal, with a binary decision diagram.

    The diagram's variables are ordered by feature, with the instances interleaved, so that
    comparing two instances takes few nodes. If `narrowed`, the models are built only where the rest
    of the formula holds.
    """
    # Each input that is no constant has a feature, and a rung on that feature's ladder.
    places = {
        literal: (feature, rung)
        for bits in circuit.instances.values()
        for feature, ladder in enumerate(bits.ladders)
        for rung, literal in enumerate([bits.defined[feature], *ladder])
        if abs(literal) != ON
    }
    met = inputs_by_feature(circuit, [*circuit.class_terms, goal], lambda b: places[b][0])
    rank = {feature: number for number, feature in enumerate(met)}
    ordered = sorted(places, key=lambda b: (rank.get(places[b][0], -1), places[b], b))
    care = _apart_from_models(circuit, goal) if narrowed else None
    total = count_assignments(circuit, goal, ordered, deadline, effort, circuit.quantifiers, care)
    # The goal does not depend on the quantified inputs, so each of them doubled the total.
    return _Counted(total // 2 ** (len(ordered) - len(inputs)), "oxidd")


def _apart_from_models(circuit: PrenexCircuit, goal: int) -> int:
    """Return the conjunction of those conjuncts of the goal that read no model."""
    reading_models = set(map(abs, circuit.class_terms)) - {ON}
    for node in circuit.cone([goal]):
        if any(abs(part) in reading_models for part in circuit[node].parts):
            reading_models.add(node)
    return circuit.all_of(
        part for part in circuit.conjuncts(goal) if abs(part) not in reading_models
    )


def _by_clauses(
    circuit: PrenexCircuit, goal: int, inputs: Sequence[int], deadline: Deadline
) -> _Counted:
    """Count the assignments of `inputs` that satisfy the goal, by Ganak on its clauses."""
    formula, blocks = clausal(circuit, goal, {str(literal): literal for literal in inputs})
    if len(blocks) > 1:
        raise TooHard("clauses have no universal quantifier")
    return _Counted(ganak.count_models(formula, dict(formula.shown).values(), deadline), "ganak")


def _of_program(run: programs.ProgramCall, deadline: Deadline) -> _Counted:
    """Count a program's optimal answers by Ganak. Raise `TooHard` if its clauses are not exact."""
    if run.structure.banded or not ganak.is_installed():
        raise TooHard("the program is a relaxation, or there is no counter for clauses")
    known = placed(run.structure, run.rows, deadline)
    with closing(run.ground(deadline)) as grounded:
        if unconfirmed(grounded, known, deadline):
            raise TooHard("only the oracle can confirm its classes")
        solutions = list(grounded.improvements(known, deadline))
        names = distinguishing_atoms(grounded)
    if not solutions:
        return _Counted(0, run.structure.workspace.session_solver)
    best = solutions[-1]
    if best.answer.costs != best.answer.bounds:
        raise OutOfTime
    try:
        text = "\n".join([*fixed_program(grounded, known), run.structure.program])
        formula = to_cnf(text, deadline, untrusted=True)
    except QueryError:
        raise TooHard("only clingo can run the program") from None
    limits = zip(formula.objective, grounded.costs(best), strict=True)
    optimal = [AtLeast([(-weight, b) for weight, b in level], -cost) for level, cost in limits]
    literals = [formula.atoms[name] for name in names if name in formula.atoms]
    return _Counted(
        ganak.count_models(replace(formula, constraints=optimal), literals, deadline), "ganak"
    )
