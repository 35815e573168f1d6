"""A query: its formula, and the cells that it ranges over."""

from collections.abc import Mapping
from dataclasses import dataclass

from xailogic.dtfoil.language.atomic_formulas import AtomReader
from xailogic.dtfoil.language.definitions import parse_statement
from xailogic.dtfoil.language.expansion import Axioms, Expander, Optimum
from xailogic.dtfoil.language.formulas import Formula
from xailogic.dtfoil.language.partials import Partial
from xailogic.dtfoil.language.subdivision import subdivided
from xailogic.errors import QueryError
from xailogic.features.space import Space
from xailogic.models.model import Model
from xailogic.rows import Row
from xailogic.solvers import NEVER, Deadline


@dataclass(frozen=True, eq=False)
class ParsedQuery:
    formula: Formula
    goal: Optimum | None
    """What to optimise, when the whole formula is a `min` over a variable to solve for."""
    axioms: tuple[Axioms, ...]
    """For each order that is not known to be strict and partial."""
    models: Mapping[str, Model]
    space: Space
    parameters: tuple[str, ...]
    unknowns: tuple[str, ...]
    constants: Mapping[str, Partial]
    constant_rows: Mapping[str, Row]
    reusable: bool
    """Whether it serves other rows too. It does not if it was made from these rows' values."""
    by_cells: bool
    """Whether it compares an unknown's number with another's, which binding it would cut anew."""
    ranks_cells: bool
    """Whether one of its orders compares numbers, which it does by their cells."""


def parse_query(
    text: str,
    models: Mapping[str, Model],
    space: Space,
    rows: Mapping[str, Row],
    eliminating: bool = True,
    deadline: Deadline = NEVER,
) -> ParsedQuery:
    """A text's query with some variables bound, over `space` or a finer one."""
    scope, node = parse_statement(text, deadline=deadline)
    if node is None:
        raise QueryError("the query has no formula; write one after the definitions")
    reusable, split = True, False
    # Cells depend on the formula's constants and the formula on cells, so read until they agree.
    while True:
        reader = AtomReader(models, space, rows)
        expander = Expander(reader, eliminating, deadline)
        formula = expander.formula(node, scope)
        rows = {name: row for name, row in rows.items() if name in expander.variables}
        reusable &= not reader.read_values
        needed = reader.needed_space()
        for row in rows.values():
            needed = needed.admitting(row.point)
        if needed is space and reader.meetings and not split:
            sketch = Expander(AtomReader(models, space, rows, sketch=True), False, deadline)
            needed = subdivided(space, sketch.formula(node, scope), reader.meetings, reader.rows)
            reusable, split = not rows, True
        if needed is space:
            break
        space = needed
    goal = expander.goals.get(formula)
    unknowns = tuple(name for name in expander.variables if name not in rows)
    return ParsedQuery(
        formula,
        goal if goal is not None and goal.term in unknowns else None,
        tuple(expander.axioms.values()),
        models,
        space,
        tuple(name for name in expander.variables if name in rows),
        unknowns,
        reader.constants,
        {term: reader.rows[term] for term in reader.constants},
        reusable,
        not reader.by_cells.isdisjoint(unknowns),
        expander.ranks_cells,
    )
