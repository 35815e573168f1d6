"""Recognise the queries that only ask for full instances with certain classes and cells.

`count_instances` counts those in one pass over the model, without compiling the formula.

A *full* instance defines every feature, by giving it a *cell*: a range of values that the query and
its models do not tell apart. An *unknown* is a free variable of the query.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from xailogic.counting import Wanted
from xailogic.dtfoil.language.formulas import (
    TRUE,
    CountConstraint,
    Formula,
    HasClass,
    all_of,
    at_least,
    full,
    given,
    parts_of,
    pieces,
)
from xailogic.dtfoil.language.partials import Partial
from xailogic.dtfoil.solving.answers import QueryCall
from xailogic.dtfoil.solving.compiler import Assignment
from xailogic.features.space import members
from xailogic.models.model import Model


class Selection(NamedTuple):
    """A set of full instances, in the form that `count_instances` takes."""

    cases: Sequence[Sequence[Wanted]]
    """Each combination of the models' classes that the query admits. No two of them overlap."""
    weights: Mapping[int, Sequence[int]]
    """For each feature, 1 for the cells that the query admits and 0 for the others."""


def selection(call: QueryCall, known: Assignment) -> Selection | None:
    """Return the full instances that a query selects, or None if it has any other shape."""
    query = call.query
    if len(query.unknowns) > 1 or not is_full(call, query.unknowns[0]):
        return None
    weights, rest = cells_and_rest(call, known, [range(axis.size) for axis in query.space.axes])
    if not all(isinstance(piece, HasClass) for part in rest for piece in pieces(part)):
        return None
    return Selection(list(_cases(all_of(rest), query.models)), dict(enumerate(weights)))


def is_full(call: QueryCall, unknown: str) -> bool:
    """Return whether a conjunct of the query says that an unknown defines every feature."""
    return full(unknown, call.everything) in parts_of(call.query.formula)


def cells_and_rest(
    call: QueryCall, known: Assignment, cells: Sequence[Sequence[int]]
) -> tuple[list[list[int]], list[Formula]]:
    """Split a query with one unknown into what it says of each feature alone, and the rest.

    `cells` lists the cells to try for each feature. Return 1 for each that the query admits and 0
    for the others, and then the remaining conjuncts, in which every atom mentions the unknown.
    """
    formula, holds, (unknown,) = call.query.formula, call.evaluator.holds, call.query.unknowns
    settled = [part for part in pieces(formula) if unknown not in part.terms]
    facts = [part if holds(part, known) else part.negation for part in settled]
    if is_full(call, unknown):
        facts.append(full(unknown, call.everything))
    weights, rest = [[1] * len(own) for own in cells], []
    for part in parts_of(given(formula, facts)):
        if (by_feature := _by_feature(part)) is None:
            rest.append(part)
            continue
        for feature, own in by_feature.items():
            for place, cell in enumerate(cells[feature]):
                instance = with_cell(len(cells), feature, cell)
                weights[feature][place] &= holds(own, {**known, unknown: instance})
    return weights, rest


def with_cell(features: int, feature: int, cell: int) -> Partial:
    """Return an instance that gives one feature a cell, and every other feature its first."""
    return Partial(cell if other == feature else 0 for other in range(features))


def _cases(formula: Formula, models: Mapping[str, Model]) -> Iterator[list[Wanted]]:
    """Split a Boolean combination of one full instance's classes into cases that do not overlap.

    Each case gives some of the models a set of classes. The split takes one model at a time, and
    groups its classes by what they leave of the formula.
    """
    atoms = sorted((p for p in pieces(formula) if isinstance(p, HasClass)), key=lambda p: p.model)
    if not atoms:
        if formula is TRUE:
            yield []
        return
    name, rests = atoms[0].model, defaultdict(set)
    labels = range(len(models[name].classes))
    for label in labels:
        facts = [HasClass.of(atoms[0].term, c, c == label, name) for c in labels]
        rests[given(formula, facts)].add(label)
    for rest, classes in rests.items():
        yield from ([Wanted(models[name], classes), *case] for case in _cases(rest, models))


def _by_feature(formula: Formula) -> Mapping[int, Formula] | None:
    """Split a formula into one conjunct for each feature, or return None if it ties features."""
    constraints = [piece for piece in pieces(formula) if isinstance(piece, CountConstraint)]
    features = {
        f for constraint in constraints for c in constraint.counts for f in members(c.features)
    }
    if len(constraints) == len(pieces(formula)) and len(features) == 1:
        return {features.pop(): formula}
    if not isinstance(formula, CountConstraint) or not formula.forbids:
        return None
    return {
        f: at_least((c._replace(features=c.features & 1 << f) for c in formula.counts), 0)
        for f in features
    }
