"""Choose how a query or a logic program is answered, and say why.

There are three routes. A well-known shape has its own *algorithm* (`planner`). The lemma loop takes
the model as a *theory* (`theory`). Anything else is *grounded* together with the model's rules.

As a theory, the model is left out of the solver's program. It is asked about each candidate, and
a wrong one adds a clause, or *lemma*. A *part* of a row keeps some of the row's cells and leaves
the other features undefined.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple, TypeVar

from xailogic.dtfoil.language.formulas import (
    Determinant,
    Formula,
    HasClass,
    IsNode,
    Junction,
    Quantified,
    consistent,
    full,
    pieces,
    subsumed,
)
from xailogic.dtfoil.language.queries import ParsedQuery
from xailogic.dtfoil.solving.structure import Structure
from xailogic.kernel import extension
from xailogic.solvers.registry import ALL

_LEAST_NODES = 400
"""A smaller ensemble is grounded, since the loop could not repay its start on each row."""

Row = TypeVar("Row")


class Route(NamedTuple):
    """The way in which a query is answered."""

    name: str
    """One of "algorithm", "theory" and "grounded"."""
    reason: str

    def __str__(self) -> str:
        return f"{self.name}, because {self.reason}"

    @property
    def is_theory(self) -> bool:
        """Whether it runs on the lemma loop."""
        return self.name == "theory"

    @property
    def fields(self) -> dict[str, str]:
        """The fields that say so in a result."""
        return {"route": self.name, "route_reason": self.reason}


ALGORITHM = Route("algorithm", "the query is one of the built-in questions")
PARTS = Route("theory", "each instance to classify is a part of a bound row")
THEORY = Route("theory", "each instance to classify is full, or is a part of a bound row")
NO_ROW = Route("grounded", "it uses no bound row that is full")
NO_CLASS = Route("grounded", "no class of an instance has to be searched for")


def unplaced(instance: object) -> Route:
    """Return the route of a query that classifies an instance about which too little is known."""
    name = str(instance).replace("′", "'")
    return Route("grounded", f"{name} is not required to be full, or to be a part of one bound row")


def route_for_models(structure: Structure) -> Route:
    """Return the route that the solver and the models allow, whatever is asked."""
    if structure.has_theory_option:
        return THEORY
    if structure.workspace.solver == ALL:
        return Route(
            "grounded", "`all` compares that with the model as a theory, where that applies"
        )
    if structure.workspace.solver != "auto":
        return Route("grounded", "a named solver without :theory does all the reasoning itself")
    bodies = [workspace.encoded.inner.tree_body for workspace in structure.workspaces.values()]
    ensembles = [body for body in bodies if body is not None and not body.is_one_tree]
    if any(body is None for body in bodies) or (ensembles and extension.PROBLEM):
        return Route("grounded", "the model has no oracle that is faster than a solver")
    if not ensembles:
        return Route("grounded", "a single tree is quick to ground")
    if structure.tree_nodes < _LEAST_NODES:
        return Route("grounded", f"an ensemble of under {_LEAST_NODES} nodes is quick to ground")
    return THEORY


def route_for_query(query: ParsedQuery, structure: Structure, rows: Collection[str]) -> Route:
    """Return the route of a query that has no algorithm. `rows` names its full parameters."""
    if (route := route_for_models(structure)) is not THEORY:
        return route
    rows = [*rows, *(term for term, value in query.constants.items() if value.full)]
    if not rows:
        return NO_ROW
    return route_for_formula(query.formula, query.unknowns, rows, (), structure.everything)


def route_for_formula(
    formula: Formula,
    unknowns: Collection[str],
    rows: Collection[str],
    parts: Collection[str],
    everything: int,
) -> Route:
    """Return the route that a formula's shape allows.

    `rows` has the terms that are full rows, and `parts` those known to be a part of such a row.
    """
    if any(_needs_more_than_classes(part) for part in formula.walk()):
        return Route("grounded", "the query is about the nodes of a tree, or about DFS")
    route = NO_CLASS
    waiting = [(unknowns, formula, {*rows, *parts})]
    while waiting:
        variables, body, within = waiting.pop()
        placed = placed_in_rows(variables, body, dict.fromkeys(within), rows, everything)
        classified = {part.term for part in body.walk() if isinstance(part, HasClass)}
        for variable in (variable for variable in variables if variable in classified):
            if variable in placed:
                route = THEORY if route is THEORY else PARTS
            elif implies(body, [full(variable, everything)]):
                route = THEORY
            else:
                return unplaced(variable)
        within = within.difference(variables).union(placed)
        for inner in _outermost_quantifiers(body):
            claim = inner.negation if inner.universal else inner
            waiting.append((claim.variables, claim.body, within))
    return route


def _needs_more_than_classes(formula: Formula) -> bool:
    """Say whether a formula is about a tree's nodes or is `DFS`, and so must be grounded."""
    is_guarded = isinstance(formula, Quantified) and formula.guard is not None
    return is_guarded or isinstance(formula, IsNode | Determinant)


def _outermost_quantifiers(formula: Formula) -> list[Quantified]:
    """List the quantified parts of a formula that look at a model, and lie in no other."""
    return [part for part in pieces(formula) if isinstance(part, Quantified) and not part.atomic]


def placed_in_rows(
    variables: Collection[str],
    body: Formula,
    within: Mapping[str, Row],
    rows: Collection[str],
    everything: int,
) -> dict[str, Row]:
    """Find the variables that a formula requires to be parts of a row, each with that row.

    `within` gives the row of each term that is already known to be a part of one, and `rows` says
    which of those terms are the whole row.
    """
    placed: dict[str, Row] = {}
    waiting = [(term, row) for term, row in within.items() if term not in variables]
    for term, row in waiting:
        for variable in [variable for variable in variables if variable not in placed]:
            sufficient_atoms = [subsumed(variable, term, everything)]
            if term in rows and term not in variables:
                sufficient_atoms.append(consistent(variable, term, everything))
            if implies(body, sufficient_atoms):
                placed[variable] = row
                waiting.append((variable, row))
    return placed


def implies(formula: Formula, atoms: Iterable[Formula]) -> bool:
    """Say whether a formula's connectives alone show that one of some atoms must hold."""
    known = dict.fromkeys(atoms, True)

    def follows(part: Formula) -> bool:
        if part not in known:
            combine = any if isinstance(part, Junction) and part.conjunctive else all
            known[part] = isinstance(part, Junction) and combine(map(follows, part.parts))
        return known[part]

    return follows(formula)
