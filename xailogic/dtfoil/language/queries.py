"""Read a formula over one set of cells: expand it, and find the cells that it needs.

`sentences` builds on this, and gives each sentence within a query its own cells.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from xailogic.dtfoil.language.atomic_formulas import AtomReader, Setting, UnlistedCategories
from xailogic.dtfoil.language.definitions import Scope, parse_statement
from xailogic.dtfoil.language.expansion import Axioms, Expander, Optimum
from xailogic.dtfoil.language.formulas import Formula
from xailogic.dtfoil.language.partials import Partial
from xailogic.dtfoil.language.subdivision import subdivided
from xailogic.dtfoil.language.syntax import Node
from xailogic.errors import QueryError
from xailogic.features.space import Space
from xailogic.models.model import Model
from xailogic.rows import Row
from xailogic.solvers import NEVER, Deadline


@dataclass(frozen=True, eq=False)
class ParsedQuery:
    """A simplified formula, with the models that it is about and the cells that it ranges over."""

    formula: Formula
    goal: Optimum | None
    """What to optimise, when the whole formula is a `min` over a variable to solve for."""
    axioms: tuple[Axioms, ...]
    """The axioms to check, for each order that is not known to be strict and partial."""
    setting: Setting
    """What the formula was read over, before its own cuts were added."""
    space: Space
    parameters: tuple[str, ...]
    """The free variables that have a binding."""
    unknowns: tuple[str, ...]
    """The free variables that have none, and are solved for."""
    constants: Mapping[str, Partial]
    """The cells of each constant, such as `[1, 0, _]`, by its text."""
    constant_rows: Mapping[str, Row]
    """The values of each constant."""
    reusable: bool
    """Whether it serves other rows too. It does not if it was made from these rows' values."""
    by_cells: bool
    """Whether it compares an unknown's number with another's, which binding it would cut anew."""
    ranks_cells: bool
    """Whether one of its orders compares numbers, which it does by their cells."""
    compares_instances: bool
    """Whether it asks if two instances share a cell, so that more cuts could change its truth."""
    quantifies: bool
    """Whether its text has a quantifier over instances."""
    has_decided_sentences: bool = False
    """Whether the sentences within it were decided over their own cells, and are gone from it."""
    decided_parameters: tuple[str, ...] = ()
    """The bound variables of those sentences."""
    decided_spaces: tuple[Space, ...] = ()
    """The cells over which those sentences were decided."""

    @property
    def models(self) -> Mapping[str, Model]:
        return self.setting.models


def parse_query(
    text: str,
    models: Mapping[str, Model],
    space: Space,
    rows: Mapping[str, Row],
    eliminating: bool = True,
    deadline: Deadline = NEVER,
) -> ParsedQuery:
    """Read a whole text over one set of cells, which is `space` or a finer one.

    Its sentences share their cuts here. To find what a query means, use `sentences.read_query`.
    """
    node, scope = formula_of(text, deadline)
    return read_formula(node, scope, Setting(models, space, rows), eliminating, deadline)


def formula_of(text: str, deadline: Deadline) -> tuple[Node, Scope]:
    """Return the syntax tree of a query's formula, and the definitions that it can use."""
    scope, node = parse_statement(text, deadline=deadline)
    if node is None:
        raise QueryError("the query has no formula; write one after the definitions")
    return node, scope


def read_formula(
    node: Node,
    scope: Scope,
    setting: Setting,
    eliminating: bool,
    deadline: Deadline,
    truth_of: Callable[[Node, Scope], bool] | None = None,
) -> ParsedQuery:
    """Expand a formula over the setting's cells, refined by what the formula itself names.

    If `truth_of` is given, it decides each sentence within the formula, which then adds no cut.
    """
    space, reusable, is_subdivided = setting.space, True, False

    def expand(reader: AtomReader, eliminating: bool) -> tuple[Expander, Formula]:
        expander = Expander(reader, eliminating, deadline, truth_of)
        return expander, expander.whole(node, scope)

    # Cells depend on the formula's constants and the formula on cells, so read until they agree.
    while True:
        current = setting._replace(space=space)
        reader = AtomReader(current)
        expander, formula = expand(reader, eliminating)
        if reader.unlisted:
            raise UnlistedCategories(tuple(reader.unlisted))
        for name in expander.variables.keys() & setting.unreadable.keys():
            raise setting.unreadable[name]
        rows = {name: row for name, row in setting.rows.items() if name in expander.variables}
        reusable &= not reader.read_values
        needed = reader.needed_space()
        for row in rows.values():
            needed = needed.admitting(row.point)
        if needed is space and reader.number_comparisons and not is_subdivided:
            _, sketch = expand(AtomReader(current, sketch=True), False)
            needed = subdivided(space, sketch, reader.number_comparisons, reader.rows)
            reusable, is_subdivided = not rows, True
        if needed is space:
            break
        space = needed
    goal = expander.goals.get(formula)
    unknowns = tuple(name for name in expander.variables if name not in rows)
    return ParsedQuery(
        formula=formula,
        goal=goal if goal is not None and goal.term in unknowns else None,
        axioms=tuple(expander.axioms.values()),
        setting=setting,
        space=space,
        parameters=tuple(name for name in expander.variables if name in rows),
        unknowns=unknowns,
        constants=reader.constants,
        constant_rows={term: reader.rows[term] for term in reader.constants},
        reusable=reusable,
        by_cells=not reader.by_cells.isdisjoint(unknowns),
        ranks_cells=expander.ranks_cells,
        compares_instances=reader.compares_instances or bool(reader.optimised),
        quantifies=expander.quantifies,
    )
