"""Count the answers of a query or a logic program, by the first counter that can finish.

The counters are tried in this order: one pass over the model, a binary decision diagram, Ganak's
projected model counting, and finally listing the answers one by one.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from xailogic.backends.workspace import Workspace
from xailogic.counting import TooHard, count_instances, ganak
from xailogic.counting.bdd import inputs_by_feature
from xailogic.counting.bdd_counts import count_assignments
from xailogic.counting.effort import BRIEF, FULL, Effort
from xailogic.dtfoil.count_planner import selection
from xailogic.dtfoil.export.exports import fixed_program, unconfirmed
from xailogic.dtfoil.export.prenex import PrenexCircuit, PrenexCompiler
from xailogic.dtfoil.export.qbf_files import clausal
from xailogic.dtfoil.language.syntax import text_of
from xailogic.dtfoil.solving import programs
from xailogic.dtfoil.solving.answers import QueryCall
from xailogic.dtfoil.solving.bindings import placed
from xailogic.dtfoil.solving.circuit import ON
from xailogic.dtfoil.solving.cuts import cuts_in_words
from xailogic.dtfoil.solving.results import ResultBuilder
from xailogic.errors import LimitError, QueryError
from xailogic.results import Result, ResultStream, Status
from xailogic.solvers import Deadline, OutOfTime
from xailogic.solvers.constraints import AtLeast
from xailogic.solvers.export import to_cnf

_UNFOLDING = FULL._replace(nodes=1 << 20)
"""The effort for unfolding an ensemble into a tree that then goes into a diagram."""
_FIRST_TRY = 3.0
"""The seconds that Ganak gets before the diagrams are tried at full effort."""
_FEW = 100
"""So many answers are listed to confirm Ganak's count of them, which is only probabilistic."""


class _Counted(NamedTuple):
    """A number of answers, and the name of the counter that found it."""

    number: int
    method: str
    complete: bool = True
    """Whether the count finished. If time ran out, there are at least so many answers."""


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
        call: programs.ProgramCall | QueryCall
        if program:
            call = programs.ProgramCall(workspace, text, bindings, deadline)
            results, cuts = call.results, cuts_in_words(call.structure)
            quick = _first(deadline, partial(_of_program, call, deadline))
        else:
            call = QueryCall(workspace, text, bindings, deadline)
            results = call.results
            cuts = cuts_in_words(call.evaluator.structure) if call.query.unknowns else ""
            quick = _of_query(call, deadline)
        if quick is None or (quick.method == "ganak" and quick.number <= _FEW):
            listed = _listed(call.every(deadline), workspace.session_solver)
            found = listed if listed.complete or quick is None else quick
        else:
            found = quick
    return _result(results, found, cuts)


def _result(results: ResultBuilder, found: _Counted, cuts: str) -> Result:
    """Put a count in words. `cuts` is the sentence that says what made the cells."""
    number, method, complete = found
    # Python refuses to print an int of over 4,300 digits, but it prints any Decimal.
    amount = "1 answer" if number == 1 else f"{Decimal(number):,} answers"
    fields: dict[str, Any] = {"kind": "count", "solver": method}
    if not complete:
        summary = "Time ran out before the answers were counted."
        if number:
            summary += f" It found {amount}.{cuts}"
        if not ganak.is_installed():
            summary += " The extra xailogic[count] adds another counter."
        return results.result(Status.UNKNOWN, summary, {}, at_least=number, **fields)
    summary = f"Exactly {amount}."
    if method == "ganak":
        fields["probabilistic"] = True
        summary = f"{amount}, by Ganak. Its count is probabilistic, and very unlikely to be wrong."
    return results.result(
        Status.SOLVED, summary + cuts, {}, holds=number > 0, count=number, **fields
    )


def _first(deadline: Deadline, *methods: Callable[[], _Counted]) -> _Counted | None:
    """Return the count of the first method that stays within its limits, or None if none does."""
    for method in methods:
        with suppress(LimitError, OutOfTime):
            return method()
        deadline.check()
    return None


def _listed(source: ResultStream[Result], solver: str) -> _Counted:
    """Count the answers of an enumeration by running through it."""
    number = 0
    with closing(source):
        try:
            while True:
                next(source)
                number += 1
        except StopIteration as stop:
            return _Counted(number, solver, bool(stop.value))
        except OutOfTime:
            return _Counted(number, solver, complete=False)


def _of_query(call: QueryCall, deadline: Deadline) -> _Counted | None:
    """Count a query's answers without listing them, or return None if no counter can."""
    evaluator, query = call.evaluator, call.query
    known = call.known(evaluator, deadline)
    if not query.unknowns:
        holds = evaluator.holds(query.formula, known)
        return _Counted(int(holds), evaluator.structure.workspace.session_solver)
    if (chosen := selection(call, known)) is not None:
        # No other counter does better on a sum of floats, so this one may use all that it has.
        floats = any(model.inner.body.sums_floats for case in chosen.cases for model, _ in case)
        effort = FULL if floats else BRIEF
        limits = evaluator.structure.workspace.constraints, chosen.weights, deadline, effort
        with suppress(TooHard):
            return _Counted(
                sum(count_instances(query.space, case, *limits) for case in chosen.cases), "counter"
            )
        if floats:
            return None
    compiler = PrenexCompiler(evaluator, lambda _: True, _UNFOLDING)
    try:
        goal, values = compiler.answer(query.formula, query.unknowns, known)
    except TooHard:
        return None
    circuit = compiler.circuit
    inputs = [b for name in query.unknowns for b in circuit.instances[values[name]].inputs]
    by_diagram = partial(_by_diagram, circuit, goal, inputs, deadline)
    by_clauses = partial(_by_clauses, circuit, goal, inputs)
    # Neither is better on every formula, so each has a short try before it gets all the time.
    return _first(
        deadline,
        lambda: by_diagram(BRIEF, narrowed=False),
        lambda: by_diagram(BRIEF, narrowed=True),
        lambda: by_clauses(deadline.within(_FIRST_TRY)),
        lambda: by_diagram(FULL, narrowed=False),
        lambda: by_diagram(FULL, narrowed=True),
        lambda: by_clauses(deadline),
    )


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
        names = {text for text, _ in grounded.distinguishing}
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
    if not grounded.program.usage.projections:
        cells = [
            (f, c) for f, axis in enumerate(run.structure.space.axes) for c in range(axis.size)
        ]
        names |= {f"value({x},{f},{c})" for x in grounded.instances.names for f, c in cells}
    literals = [formula.atoms[name] for name in names if name in formula.atoms]
    return _Counted(
        ganak.count_models(replace(formula, constraints=optimal), literals, deadline), "ganak"
    )
