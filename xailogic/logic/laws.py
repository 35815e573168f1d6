"""Checking that an order is strict and partial: on one model, or in every dimension."""

import time
from collections.abc import Mapping

from xailogic.logic.atoms import Atoms
from xailogic.logic.columns import TooManyKinds
from xailogic.logic.elimination import eliminated
from xailogic.logic.evaluation import FEW_FEATURES, Evaluator
from xailogic.logic.expansion import Expander, Laws, statement
from xailogic.logic.formulas import Formula, Quantified
from xailogic.logic.partials import Partial
from xailogic.logic.problems import Assignment
from xailogic.logic.wording import show_partial
from xailogic.models.features import unnamed
from xailogic.models.space import Space
from xailogic.result import Result, Status
from xailogic.solvers import Deadline, OutOfTime

_BOOLEAN = Space.of(unnamed(1), ())


def _breach(laws: Laws, law: Formula, shown: Mapping[str, str]) -> str:
    a, b, c = (shown.get(name, "anything") for name in laws.names)
    others = [f"{n.rstrip('′')} = {text}" for n, text in shown.items() if n not in laws.names]
    where = f", where {' and '.join(others)}" if others else ""
    if law is laws.reflexive:
        return f"not strict: {a} is below itself{where}"
    return f"not transitive: {a} is below {b}, and that below {c}, but {a} is not{where}"


def _columns(
    law: Formula, space: Space, known: Assignment, deadline: Deadline, any_dimension: bool = False
) -> list[dict[str, int]] | None:
    from xailogic.logic.presburger import satisfying_columns

    if (plain := eliminated(law, space, deadline)) is None:
        raise TooManyKinds
    return satisfying_columns(plain, space, known, deadline, any_dimension)


def _proved_by_counting(evaluator: Evaluator, law: Formula, known: Assignment) -> bool:
    """Transitivity of sizes is a pigeonhole problem for a SAT solver, and easy as arithmetic."""
    structure = evaluator.structure
    quantified = any(isinstance(part, Quantified) for part in law.walk())
    if not law.atomic or len(structure.space) <= FEW_FEATURES:
        return False
    if quantified and structure.workspace.knowledge:
        return False
    try:
        return _columns(law, structure.space, known, evaluator.deadline) is None
    except TooManyKinds:
        return False


def require_laws(evaluator: Evaluator, laws: Laws, known: Assignment) -> None:
    """Refuse an order that is not strict and partial on this model, for these parameters.

    A parameter without a value must do for every value.
    """
    for law in (laws.reflexive, laws.intransitive):
        key = law, tuple(known.get(term) for term in law.free)
        if key in evaluator.lawful or _proved_by_counting(evaluator, law, known):
            evaluator.lawful.add(key)
            continue
        variables = tuple(term for term in law.free if term not in known)
        if variables:
            found = evaluator.witness(Quantified.of(False, variables, law), known)
        else:
            found = {} if evaluator.holds(law, known) else None
        if found is not None:
            space = evaluator.structure.space
            shown = {name: show_partial(partial, space) for name, partial in found.items()}
            raise laws.order.error(f"this order is {_breach(laws, law, shown)}")
        evaluator.lawful.add(key)


def check_order(text: str, time_limit: float | None = 60) -> Result:
    """Whether an order is strict and partial in every dimension, for all values of its parameters.

    This is Proposition 8 of Arenas et al., over Boolean features. `text` is what follows `by` in a
    query, such as `(y, z): y < z`, after any definitions.
    """
    started, deadline = time.perf_counter(), Deadline.after(time_limit)
    scope, by = statement(text, "ordering")
    assert by is not None
    expander = Expander(Atoms(None, _BOOLEAN, {}), eliminating=True)
    laws = expander.laws_of(by, scope)

    def result(holds: bool | None, summary: str, found: Assignment) -> Result:
        names = {name: name.replace("′", "") if name in laws.names else name for name in found}
        return Result(
            "order",
            Status.UNKNOWN if holds is None else Status.SOLVED,
            holds,
            summary,
            values={
                names[name]: [None if cell < 0 else cell for cell in partial.cells]
                for name, partial in found.items()
            },
            solver="z3",
            seconds=time.perf_counter() - started,
        )

    undecided = False
    for law in (laws.reflexive, laws.intransitive):
        try:
            columns = _columns(law, _BOOLEAN, {}, deadline, any_dimension=True)
        except (TooManyKinds, OutOfTime):
            undecided = True
            continue
        if columns is not None:
            terms = [*laws.names[: 1 if law is laws.reflexive else 3], *expander.variables]
            found = {term: Partial(column.get(term, -1) for column in columns) for term in terms}
            space = Space.of(unnamed(len(columns)), ())
            shown = {name: show_partial(partial, space) for name, partial in found.items()}
            return result(False, f"The order is {_breach(laws, law, shown)}.", found)
    if undecided:
        return result(None, "Undecided: the order is too large to check in the time given.", {})
    return result(True, "The order is strict and partial in every dimension. This is proved.", {})
