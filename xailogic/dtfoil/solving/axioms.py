"""Check that an order is strict and partial, which means irreflexive and transitive.

A `min` by any other order might have no answer, or descend for ever. `require_strict_order` checks
an order on one model before a query runs. `check_order` checks it for every number of features, or
*dimension*, by counting patterns in Presburger arithmetic.

A *pattern* holds the cells that some instances give one feature (see `language/patterns`). A
*breach* is a counterexample to one of the two axioms.
"""

import math
import time
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

from xailogic.backends.workspace import Workspace
from xailogic.dtfoil.language.atomic_formulas import AtomReader, Setting
from xailogic.dtfoil.language.definitions import parse_statement
from xailogic.dtfoil.language.elimination import EliminationLimits, eliminated
from xailogic.dtfoil.language.expansion import Axioms, Expander
from xailogic.dtfoil.language.formulas import Formula, Quantified
from xailogic.dtfoil.language.partials import UNDEFINED, Partial
from xailogic.dtfoil.language.patterns import TooManyPatterns
from xailogic.dtfoil.language.printing import show_partial
from xailogic.dtfoil.solving.compiler import Assignment
from xailogic.dtfoil.solving.evaluation import Evaluator
from xailogic.dtfoil.solving.structure import FEW_FEATURES, Structure
from xailogic.features.feature import unnamed
from xailogic.features.space import Space
from xailogic.models.alignment import MAIN_MODEL
from xailogic.models.model import constant_model
from xailogic.results import OrderResult, Status
from xailogic.solvers import Deadline, OutOfTime


def _breach(axioms: Axioms, axiom: Formula, found: Assignment, space: Space) -> str:
    """Say in words how some instances break one of the axioms."""
    shown = {name: show_partial(partial, space) for name, partial in found.items()}
    a, b, c = (shown.get(name, "anything") for name in axioms.names)
    others = [f"{n.rstrip('′')} = {text}" for n, text in shown.items() if n not in axioms.names]
    where = f", where {' and '.join(others)}" if others else ""
    if axiom is axioms.reflexive:
        return f"not strict: {a} is below itself{where}"
    return f"not transitive: {a} is below {b}, and that below {c}, but {a} is not{where}"


def _breaking_patterns(
    axiom: Formula,
    space: Space,
    known: Assignment,
    effort: EliminationLimits,
    any_dimension: bool = False,
) -> list[dict[str, int]] | None:
    """Find patterns that break an axiom, or return None if there are none.

    Raises `TooManyPatterns` if the axiom's quantifiers cannot be eliminated.
    """
    from xailogic.dtfoil.language.presburger import satisfying_patterns

    if (quantifier_free := eliminated(axiom, space, effort)) is None:
        raise TooManyPatterns
    return satisfying_patterns(quantifier_free, space, known, effort.deadline, any_dimension)


def _proved_by_counting(evaluator: Evaluator, axiom: Formula, known: Assignment) -> bool:
    """Say whether arithmetic proves that nothing breaks an axiom.

    The transitivity of sizes is a pigeonhole problem for a SAT solver, but easy as arithmetic.
    """
    structure = evaluator.structure
    quantified = any(isinstance(part, Quantified) for part in axiom.walk())
    if not axiom.atomic or len(structure.space) <= FEW_FEATURES:
        return False
    if quantified and structure.workspace.knowledge:
        return False
    try:
        return (
            _breaking_patterns(axiom, structure.space, known, EliminationLimits(evaluator.deadline))
            is None
        )
    except TooManyPatterns:
        return False


def _breaking(evaluator: Evaluator, axiom: Formula, known: Assignment) -> Assignment | None:
    """Search with a solver for instances that break an axiom. Return None if there are none."""
    if variables := tuple(term for term in axiom.free if term not in known):
        return evaluator.witness(Quantified.of(False, variables, axiom), known)
    return {} if evaluator.holds(axiom, known) else None


def require_strict_order(evaluator: Evaluator, axioms: Axioms, known: Assignment) -> None:
    """Refuse an order that is not strict and partial on this model, for these parameters.

    A parameter without a value must do for every value.
    """
    for axiom in (axioms.reflexive, axioms.intransitive):
        key = axiom, tuple(known.get(term) for term in axiom.free)
        proved = key in evaluator.checked_axioms or _proved_by_counting(evaluator, axiom, known)
        if not proved and (found := _breaking(evaluator, axiom, known)) is not None:
            breach = _breach(axioms, axiom, found, evaluator.structure.space)
            raise axioms.order.error(f"this order is {breach}")
        evaluator.checked_axioms.add(key)


class _Breach(NamedTuple):
    """Instances with `dimension` features that break one axiom of an order."""

    axioms: Axioms
    axiom: Formula
    found: Assignment
    dimension: int


def _axioms_in(text: str, dimension: int, deadline: Deadline) -> Axioms:
    """Read an order's text over some number of Boolean features, and return its axioms."""
    scope, by = parse_statement(text, "ordering", deadline)
    assert by is not None
    return Expander(
        AtomReader(Setting({}, _boolean_space(dimension), {})), True, deadline
    ).axioms_of(by, scope)


def _boolean_space(dimension: int) -> Space:
    """Return the space of so many Boolean features."""
    return Space.of(unnamed(dimension), ())


def _in_any_dimension(axioms: Axioms, effort: EliminationLimits) -> _Breach | None:
    """Find a breach with any number of features, or return None if there is provably none."""
    for axiom in (axioms.reflexive, axioms.intransitive):
        if (
            patterns := _breaking_patterns(axiom, _boolean_space(1), {}, effort, any_dimension=True)
        ) is not None:
            found = {
                t: Partial(pattern.get(t, UNDEFINED) for pattern in patterns) for t in axiom.free
            }
            return _Breach(axioms, axiom, found, len(patterns))
    return None


def _in_small_dimensions(text: str, deadline: Deadline) -> _Breach | None:
    """Search with a solver for a breach that needs only a few features."""
    for dimension in range(1, FEW_FEATURES + 1):
        model = constant_model(unnamed(dimension))
        axioms = _axioms_in(text, dimension, deadline)
        with closing(
            Evaluator(Structure({MAIN_MODEL: Workspace(model)}, model.inner.space))
        ) as evaluator:
            evaluator.begin(deadline)
            for axiom in (axioms.reflexive, axioms.intransitive):
                if (found := _breaking(evaluator, axiom, {})) is not None:
                    return _Breach(axioms, axiom, found, dimension)
    return None


def check_order(text: str, time_limit: float | None = 60) -> OrderResult:
    """Check that an order is strict and partial, for any number of Boolean features.

    The order must be irreflexive and transitive for all values of its parameters. This is the
    decision procedure of Proposition 8 in Arenas et al., "A Uniform Language to Explain Decision
    Trees" (KR 2024).

    Parameters
    ----------
    text : str
        What would follow `by` in a query, such as ``(y, z): y < z``, after any definitions. It
        cannot mention a model, a feature or a constant.
    time_limit : float or None, default 60
        The most seconds to spend, or None for no limit.

    Returns
    -------
    OrderResult
        `holds` is the verdict, or None if time ran out. If the order fails, `values` shows how:
        either `a` is below itself, or `a` is below `b` and `b` is below `c`, but `a` is not below
        `c`.

    Raises
    ------
    QueryError
        If the text is no order, or mentions a model, a feature or a constant.
    LimitError
        If the text is too long or too deeply nested.

    Examples
    --------
    >>> import xailogic as xl
    >>> xl.check_order("(y, z): |y| < |z|").holds
    True
    >>> xl.check_order("(y, z): y <= z").holds  # every instance is below itself
    False
    """
    started, deadline = time.perf_counter(), Deadline.after(time_limit)
    try:
        axioms = _axioms_in(text, 1, deadline)
        try:
            breach = _in_any_dimension(axioms, EliminationLimits(deadline))
        except TooManyPatterns:
            # Most faults show in a few dimensions, which costs less than the whole elimination.
            breach = _in_small_dimensions(text, deadline)
            breach = breach or _in_any_dimension(axioms, EliminationLimits(deadline, math.inf))
    except (TooManyPatterns, OutOfTime):
        summary = "Undecided: the order is too large to check in the time given."
        result = OrderResult("order", Status.UNKNOWN, None, summary)
    else:
        summary = "The order is strict and partial in every dimension. This is proved."
        result = (
            OrderResult("order", Status.SOLVED, True, summary)
            if breach is None
            else _refuted(*breach)
        )
    return replace(result, solver="z3", seconds=time.perf_counter() - started)


def _refuted(axioms: Axioms, axiom: Formula, found: Assignment, dimension: int) -> OrderResult:
    """Build the result that shows how an order fails."""
    names = axioms.names[: 1 if axiom is axioms.reflexive else 3]
    found = {**dict.fromkeys(names, Partial([UNDEFINED] * dimension)), **found}
    values = {
        name.rstrip("′") if name.rstrip("′") not in found else name: [
            None if c == UNDEFINED else c for c in partial.cells
        ]
        for name, partial in found.items()
    }
    summary = f"The order is {_breach(axioms, axiom, found, _boolean_space(dimension))}."
    return OrderResult("order", Status.SOLVED, False, summary, values=values)
