"""Write a query or a logic program as one file, which a stock solver runs to the same answer.

A formula that needs no refinement is written over the models' rules (`exact_rules`), in any format.
Any other becomes a quantified circuit (`prenex`), which only a disjunctive logic program or QDIMACS
can hold.
"""

import contextlib
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from xailogic.backends.workspace import Workspace
from xailogic.counting.effort import BRIEF, TooHard
from xailogic.dtfoil.export.exact_rules import model_rules
from xailogic.dtfoil.export.prenex import PrenexCompiler
from xailogic.dtfoil.export.qbf_files import clausal, saturated
from xailogic.dtfoil.language.formulas import Determinant, Formula, HasClass, Quantified
from xailogic.dtfoil.language.orders import Level
from xailogic.dtfoil.language.partials import UNDEFINED, Partial
from xailogic.dtfoil.language.printing import show_formula
from xailogic.dtfoil.language.syntax import text_of
from xailogic.dtfoil.solving.answers import QueryCall
from xailogic.dtfoil.solving.bindings import placed
from xailogic.dtfoil.solving.cegar import Problem
from xailogic.dtfoil.solving.compiler import Assignment
from xailogic.dtfoil.solving.evaluation import Evaluator
from xailogic.dtfoil.solving.instances import InstanceSolver
from xailogic.dtfoil.solving.minimisation import costs_apply
from xailogic.dtfoil.solving.programs import Grounded, ProgramCall
from xailogic.dtfoil.solving.vocabulary import Signature
from xailogic.errors import QueryError
from xailogic.features.space import Space
from xailogic.solvers import NEVER, Deadline
from xailogic.solvers import export as files

FORMATS = {"lp": "asp", "smt2": "smtlib", "cnf": "dimacs", "wcnf": "wcnf", "qdimacs": "qdimacs"}
"""For each format that a user can ask for, its name in `solvers.export`."""

_RELAXED = (
    "This file is a relaxation: the model is too large to unfold into one tree, or `assume` relates"
    " features with too many cells. It has every true answer, but near a floating-point tie or a"
    " relation's boundary it can have false ones too. Check its answers with predict()."
)
_LEGEND = "value(X,F,C) says that instance X gives feature F, from 0, its cell C."
_LARGEST_SUM = 50_000
"""In a logic program, a sum with more partial sums than this is built from adders."""


class _File(NamedTuple):
    """What a file says, before it is put in a format."""

    content: str | tuple[files.GroundFormula, list[list[int]]]
    """A logic program, or else clauses with the variables of each block of quantifiers."""
    relaxed: bool
    """Whether the file may admit an instance that the model does not."""
    minimises: bool = False
    distinguishing: Sequence[str] = ()
    """The atoms by which its answers differ, onto which a model counter must project."""


def compiled_text(
    workspace: Workspace,
    text: str | Path,
    bindings: Mapping[str, Any],
    to: str,
    program: bool = False,
    deadline: Deadline = NEVER,
) -> str:
    """Return the text of a file in one of `FORMATS`. With `program`, `text` is a logic program."""
    if to not in FORMATS:
        raise QueryError(f"unknown format {to!r}: choose {', '.join(FORMATS)}")
    try:
        if program:
            file = _of_program(ProgramCall(workspace, text, bindings, deadline), to, deadline)
        else:
            text = text_of(text)
            file = _of_query(QueryCall(workspace, text, bindings, deadline), to, deadline)
    except TooHard as cause:
        raise QueryError(f"this has no form as a quantified circuit: {cause}") from None
    if file.minimises and to in ("cnf", "qdimacs"):
        raise QueryError("DIMACS cannot state what to minimise: choose wcnf, smt2 or lp")
    # Every line of the query gets the label, so that none reads as a solver's directive.
    notes = [] if program else [f"Query: {line}" for line in str(text).strip().splitlines()]
    notes.append(_LEGEND)
    if file.relaxed:
        notes.append(_RELAXED)
        warnings.warn(_RELAXED, stacklevel=2)
    comment = "\n".join(notes)
    if isinstance(file.content, str) and to == "lp" and not program:
        # Only a user's own rules need grounding to find their errors, and that can take minutes.
        header = files.export("", FORMATS[to], {}, comment, deadline)
        return f"{header.rstrip()}\n{file.content.rstrip()}\n"
    if isinstance(file.content, str):
        form, atoms = FORMATS[to], file.distinguishing
        return files.export(
            file.content, form, {}, comment, deadline, untrusted=program, projected=atoms
        )
    return files.qdimacs(*file.content, comment, deadline)


def _prenex(evaluator: Evaluator, to: str, deciding: bool) -> PrenexCompiler:
    """Make a compiler for a format. With `deciding`, it decides the parts about bindings itself."""
    compiler = PrenexCompiler(evaluator, lambda _: deciding, BRIEF, relaxing=True)
    compiler.circuit.deadline = evaluator.deadline
    if to == "lp":
        compiler.circuit.largest_sum = _LARGEST_SUM
    return compiler


def _one_level_only(to: str) -> QueryError:
    """Return the error for a format that has no universal quantifier."""
    return QueryError(
        f"this has a universal quantifier, which {to} cannot state: choose lp or qdimacs. The class"
        " of a partial instance is one too, unless the model is written as one tree and there is no"
        " `assume`"
    )


def _fixing(name: str, partial: Partial) -> Iterable[str]:
    """Yield the constraints that give an instance its bound value."""
    yield f"% The binding of {name}."
    for feature, cell in enumerate(partial.cells):
        atom = (
            f"defined({name},{feature})"
            if cell == UNDEFINED
            else f"not value({name},{feature},{cell})"
        )
        yield f":- {atom}."


def _maybe_partial(
    instances: InstanceSolver, names: Iterable[Any], assumed: list[int], deadline: Deadline
) -> list[Any]:
    """Return those of the instances that some answer set leaves partial."""
    full, solve = instances.session.atoms("full", 1), instances.session.solve
    return [name for name in names if solve([*assumed, -full[name,]], (), deadline).satisfiable]


def unconfirmed(grounded: Grounded, known: Assignment, deadline: Deadline) -> list[tuple[str, str]]:
    """List each instance and model whose class a program only guesses."""
    instances, program = grounded.instances, grounded.program
    models = [name for name in program.classifiers if not program.structure.of(name).by_paths]
    assumed = instances.fixing_all(known)
    names = _maybe_partial(instances, instances.names if models else (), assumed, deadline)
    return [(name, model) for name in names for model in models]


def fixed_program(grounded: Grounded, known: Assignment) -> Iterator[str]:
    """Yield a user's program with its bindings and what it shows, but without the models' rules."""
    program = grounded.program
    yield program.complete
    yield from (line for entry in known.items() for line in _fixing(*entry))
    if not program.usage.shows:
        yield from _showing(name for name in grounded.instances.names if name not in known)
        yield from (f"#show {name}/{arity}." for name, arity in program.own)


def distinguishing_atoms(grounded: Grounded) -> list[str]:
    """List the atoms by which the answers of a user's program differ."""
    atoms = [text for text, _ in grounded.distinguishing]
    if grounded.program.usage.projections:
        return atoms
    return atoms + _value_atoms(grounded.instances.names, grounded.program.structure.space)


def _value_atoms(instances: Iterable[Any], space: Space) -> list[str]:
    """List the atoms that spell out some instances."""
    return [
        f"value({name},{feature},{cell})"
        for name in instances
        for feature, axis in enumerate(space.axes)
        for cell in range(axis.size)
    ]


def _projecting(instances: Iterable[Any], own: Iterable[Signature] = ()) -> list[str]:
    """Return the lines by which `clingo --project` tells answers apart as an enumeration does."""
    return [
        "% To list each answer once, add the option --project.",
        # With no atom to project to, clingo would tell answers apart by the atoms that it shows.
        "{ xl_always }. :- not xl_always. #project xl_always/0.",
        *(f"#project value({name},F,C) : value({name},F,C)." for name in instances),
        *(f"#project {name}/{arity}." for name, arity in own),
    ]


def _of_program(call: ProgramCall, to: str, deadline: Deadline) -> _File:
    """Write a logic program. Each class that it only guesses gets a universal check."""
    structure, known = call.structure, placed(call.structure, call.rows, deadline)
    with contextlib.closing(call.ground(deadline)) as grounded:
        guessed = unconfirmed(grounded, known, deadline)
        program, solved = grounded.program, grounded.instances.names
        atoms = distinguishing_atoms(grounded)
    rules = model_rules(structure, program.classifiers, bool(guessed), deadline)
    guessed = [(name, model) for name, model in guessed if model not in rules.by_paths]
    if guessed and to not in ("lp", "qdimacs"):
        raise _one_level_only(to)
    (evaluator := Evaluator(structure)).begin(deadline)
    compiler = _prenex(evaluator, to, deciding=True)
    goal = compiler.circuit.all_of([compiler.upheld(*guess) for guess in guessed])
    text = "\n".join([*fixed_program(grounded, known), "", rules.program])
    file = _File(text, rules.relaxed or compiler.relaxed, bool(grounded.levels), atoms)
    if to == "qdimacs":
        clauses = files.to_cnf(text, deadline, untrusted=True)
        return file._replace(content=clausal(compiler.circuit, goal, {}, clauses))
    lines = list(saturated(compiler.circuit, goal, {}, ())) if guessed else []
    if to == "lp":
        lines += _projecting(()) if program.usage.projections else _projecting(solved, program.own)
    return file._replace(content="\n".join([text, *lines]))


def _showing(names: Iterable[Any]) -> list[str]:
    """Return the statements that show the cells of these instances, and nothing else."""
    return ["#show.", *(f"#show value({name},F,C) : value({name},F,C)." for name in names)]


def _universal(formula: Formula) -> bool:
    """Say whether a formula has an unguarded universal quantifier that looks at a model."""
    return any(
        (isinstance(part, Quantified) and part.universal and not part.guard and not part.atomic)
        or (isinstance(part, Determinant) and part.positive)
        for part in formula.walk()
    )


def _of_query(call: QueryCall, to: str, deadline: Deadline) -> _File:
    """Write a query, over the model's own rules if possible, and else as a quantified circuit."""
    query, known = call.query, call.known(call.evaluator, deadline)
    # Where no objective can stand for a `min`, its formula says that nothing is lower.
    goal = query.goal
    if goal is not None and (to == "qdimacs" or not costs_apply(goal, known, call.everything)):
        goal = None
    formula = query.formula if goal is None else goal.body
    costs = () if goal is None else goal.order.levels
    if to != "qdimacs" and (file := _existential(call, formula, costs, known, deadline)):
        return file
    if to not in ("lp", "qdimacs"):
        raise _one_level_only(to)
    compiler = _prenex(call.evaluator, to, deciding=bool(query.unknowns))
    root, values = compiler.answer(formula, query.unknowns, known)
    circuit, axes = compiler.circuit, query.space.axes
    shown = {
        f"value({values[name]},{feature},{cell})": compiler.has(values[name], feature, cell)
        for name in query.unknowns
        for feature, axis in enumerate(axes)
        for cell in range(axis.size)
    }
    if to == "qdimacs":
        return _File(clausal(circuit, root, shown), compiler.relaxed)
    if max(circuit.levels([root]).values()) > 1:
        raise QueryError(
            "this has three or more levels of quantifiers, and ASP two: choose qdimacs"
        )
    lines = saturated(circuit, root, shown, [compiler.terms(cost, values) for cost in costs])
    showing = ["#show.", *_projecting(values[name] for name in query.unknowns)]
    if shown:
        showing.append("#show value/3.")
    return _File("\n".join([*lines, *showing]), compiler.relaxed, bool(costs))


def _existential(
    call: QueryCall, formula: Formula, costs: Sequence[Level], known: Assignment, deadline: Deadline
) -> _File | None:
    """Write a formula over the model's own rules, or return None if it needs refinement."""
    query, evaluator, structure = call.query, call.evaluator, call.evaluator.structure
    if not query.unknowns and _universal(formula):
        return None

    def outside(part: Formula) -> bool:
        return _universal(part) or (
            isinstance(part, HasClass) and not structure.of(part.model).by_paths
        )

    problem = Problem(
        evaluator, formula, query.unknowns, query.constants, query.parameters, outside
    )
    compiler, values = problem.compiler, problem.values
    if compiler.abstractions:
        return None
    settled = {values[name]: known[name] for name in query.parameters}
    classifiers = [
        name
        for name in structure.workspaces
        if any(
            fact.startswith(f"{structure.of(name).namespace.prefix}xl_asked(")
            for fact in compiler.declarations
        )
    ]
    rules = model_rules(structure, classifiers, bool(compiler.claimed), deadline)
    if compiler.claimed and not set(classifiers).issubset(rules.by_paths):
        with contextlib.closing(problem):
            instances, wiring = problem.session()
            assumed = [wiring[literal] for literal in problem.inputs(settled)]
            assumed += instances.fixing_all(settled)
            if _maybe_partial(instances, compiler.claimed, assumed, deadline):
                return None
    levels = [compiler.terms(level, values) for level in costs]
    notes = {
        b: show_formula(part, query.models, query.space, 100)
        for b, part in compiler.sources.items()
    }
    inputs = {abs(literal): literal > 0 for literal in problem.inputs(settled)}
    lines = [*compiler.declarations, "", *compiler.circuit.rules(inputs, levels, notes), ""]
    lines += _showing(name for name in compiler.instances if name not in settled)
    lines += _projecting(values[name] for name in query.unknowns)
    lines += [line for entry in settled.items() for line in _fixing(*entry)]
    atoms = _value_atoms((values[name] for name in query.unknowns), query.space)
    return _File("\n".join([*lines, "", rules.program]), rules.relaxed, bool(costs), atoms)
