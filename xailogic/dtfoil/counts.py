"""Count the answers of a query or a logic program, by the first counter that can finish.

The counters are tried in this order: one pass over the model, a binary decision diagram, Ganak's
projected model counting, and finally listing the answers one by one. A query that none of them
counts quickly also gets proved bounds from `count_bounds`, which are the result if all else fails.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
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
from xailogic.dtfoil.count_bounds import assignment_count, bound_search, is_decided_by_boxes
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
"""The seconds that Ganak or a listing gets, before another method has its turn."""
_FEW = 100
"""So many answers are listed to confirm Ganak's count of them, which is only probabilistic."""
_FIRST_BOUNDS, _FIRST_UPPER_BOUND = 0.5, 0.05
"""The most seconds for bounds before the slow counters: if the bounds can meet, and if not."""
_EXACT_SHARE = 0.75
"""The share of the time that the slow counters get, if the bounds could use the rest."""
_BOUNDS_BEFORE_LISTING = 20.0
"""The most seconds that go to bounds before the answers are listed, if they may be few enough."""
_LISTED_A_SECOND = 10_000
"""No enumeration is quicker than this."""
_LONGEST_LISTING = 3600.0
"""Even without a time limit, no listing is started that would take more seconds than this."""
_LONGEST_IN_FULL = 10**15
"""A larger bound is printed to three digits."""

_Circuit = tuple[PrenexCircuit, int, list[int]]
"""A query's circuit, its goal, and the inputs of its unknowns."""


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
    text, counted = text_of(text), _Counted(0, workspace.session_solver, complete=False)
    results, cuts = ResultBuilder.before_reading("count", workspace, query=text), ""
    with suppress(OutOfTime):
        if program:
            run = programs.ProgramCall(workspace, text, bindings, deadline)
            results, cuts = run.results, cuts_in_words(run.structure)
            by_ganak = _first(deadline, partial(_of_program, run, deadline))
            counted = _confirmed(by_ganak, run, deadline) if by_ganak else _listed(run, deadline)
        else:
            call = QueryCall(workspace, text, bindings, deadline)
            results = call.results
            cuts = cuts_in_words(call.evaluator.structure) if call.query.unknowns else ""
            counted = _of_query(call, deadline)
    return _result(results, counted, cuts)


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
    search, counted = None, _Counted(0, solver, complete=False)
    with suppress(OutOfTime):
        counters = _ExactCounters(call, known)
        if exact := _first(deadline, *counters.quick(deadline)):
            return exact
        can_meet = len(query.unknowns) == 1 and is_decided_by_boxes(call)
        if len(query.unknowns) == 1:
            search = bound_search(call, known, deadline)
            search.run(
                deadline.share(0.1).within(_FIRST_BOUNDS if can_meet else _FIRST_UPPER_BOUND)
            )
        if search is None or not search.is_exact:
            tightening = can_meet and search is not None and not search.finished
            slow = counters.slow(deadline.share(_EXACT_SHARE) if tightening else deadline)
            if exact := _first(deadline, *slow):
                return _confirmed(exact, call, deadline)
            if search and can_meet:
                counted = _listed_or_bounded(call, search, deadline)
            else:
                counted = _listed(call, deadline)
    if counted.complete:
        return counted
    at_least, at_most = search.bounds if search else (0, assignment_count(call))
    at_least = max(at_least, counted.number)
    return _Counted(at_least, "bounds" if search else solver, at_least == at_most, at_most)


def _listed_or_bounded(call: QueryCall, search: BoundSearch, deadline: Deadline) -> _Counted:
    """List the answers if they may be few enough, and otherwise spend the time on their bounds.

    Return what the listing found. The bounds stay in the search.
    """
    listable = _LISTED_A_SECOND * min(deadline.remaining, _LONGEST_LISTING)
    listed = _Counted(0, "bounds", complete=False)
    is_hopeless = search.bounds.at_least > listable or search.estimate() > listable
    if not is_hopeless and is_full(call, call.query.unknowns[0]):
        # A solver is quicker to find a few scattered instances, and boxes to count many.
        if (listed := _listed(call, deadline.share(0.1).within(_FIRST_TRY))).complete:
            return listed
        search.run(deadline.share(1 / 3).within(_BOUNDS_BEFORE_LISTING))
        is_hopeless = search.bounds.at_least > listable
    if is_hopeless or search.is_exact:
        search.run(deadline)
        return listed
    return max(listed, _listed(call, deadline), key=lambda each: (each.complete, each.number))


class _ExactCounters:
    """The ways to count one query's answers without listing them. Each may raise `TooHard`."""

    def __init__(self, call: QueryCall, known: Assignment) -> None:
        self._call, self._known, self._selection = call, known, selection(call, known)
        cases = self._selection.cases if self._selection else ()
        self._one_pass_only = any(model.inner.body.sums_floats for c in cases for model, _ in c)
        """Whether the query selects classes of a sum of floats, where no other way does better."""
        self._compiled = cache(self._compile)

    def quick(self, deadline: Deadline) -> Iterator[Callable[[], _Counted]]:
        """Yield the counters that end in a moment."""
        yield partial(self._in_one_pass, BRIEF, deadline)
        if not self._one_pass_only:
            yield from self._diagrams(_BRIEF_UNFOLDING, BRIEF, deadline)

    def slow(self, deadline: Deadline) -> Iterator[Callable[[], _Counted]]:
        """Yield the counters that may take all the time."""
        if self._one_pass_only:
            yield partial(self._in_one_pass, FULL, deadline)
            return
        # Neither diagrams nor clauses are better on every formula, so each has a short try first.
        if self._compiled(_BRIEF_UNFOLDING) is None:
            yield from self._diagrams(_UNFOLDING, BRIEF, deadline)
        yield lambda: _by_clauses(*self._circuit(_UNFOLDING), deadline.within(_FIRST_TRY))
        yield from self._diagrams(_UNFOLDING, FULL, deadline)
        yield lambda: _by_clauses(*self._circuit(_UNFOLDING), deadline)

    def _in_one_pass(self, effort: Effort, deadline: Deadline) -> _Counted:
        """Count the full instances that the query selects by their classes and cells."""
        if self._selection is None:
            raise TooHard("the query asks for more than classes and cells")
        space, (cases, weights) = self._call.query.space, self._selection
        limits = self._call.evaluator.structure.workspace.constraints, weights, deadline, effort
        return _Counted(sum(count_instances(space, case, *limits) for case in cases), "counter")

    def _diagrams(
        self, unfolding: Effort, effort: Effort, deadline: Deadline
    ) -> list[Callable[[], _Counted]]:
        """Return the counters by a diagram: the plain one, and then the narrowed one."""

        def by_diagram(narrowed: bool) -> _Counted:
            """Count by a diagram. If `narrowed`, build models only where the rest holds."""
            return _by_diagram(*self._circuit(unfolding), deadline, effort, narrowed=narrowed)

        return [partial(by_diagram, False), partial(by_diagram, True)]

    def _circuit(self, unfolding: Effort) -> _Circuit:
        """Return the query's circuit, reusing that of the quick try if there is one."""
        if (found := self._compiled(_BRIEF_UNFOLDING) or self._compiled(unfolding)) is None:
            raise TooHard("the query has no circuit")
        return found

    def _compile(self, unfolding: Effort) -> _Circuit | None:
        """Compile the query, or return None if a model does not unfold within the effort."""
        query = self._call.query
        compiler = PrenexCompiler(self._call.evaluator, lambda _: True, unfolding)
        try:
            goal, values = compiler.answer(query.formula, query.unknowns, self._known)
        except TooHard:
            return None
        instances = [compiler.circuit.instances[values[name]] for name in query.unknowns]
        return compiler.circuit, goal, [b for instance in instances for b in instance.inputs]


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
