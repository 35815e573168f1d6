"""Recognises the counts of full instances that `count_instances` takes with no formula."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from xailogic.counting import Wanted
from xailogic.dtfoil.language.formulas import (
    TRUE,
    Formula,
    HasClass,
    Tally,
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
    cases: Sequence[Sequence[Wanted]]
    """The combinations of classes that it admits, which exclude each other."""
    weights: Mapping[int, Sequence[int]]
    """For each feature, 1 for the cells that it may have and 0 for the others."""


def selection(call: QueryCall, known: Assignment) -> Selection | None:
    """A query for the full instances with some classes and some cells."""
    query, holds, axes = call.query, call.evaluator.holds, call.query.space.axes
    x, whole = query.unknowns[0], full(query.unknowns[0], call.everything)
    if len(query.unknowns) > 1 or whole not in parts_of(query.formula):
        return None
    settled = [part for part in pieces(query.formula) if x not in part.terms]
    facts = [part if holds(part, known) else part.negation for part in settled]
    weights, about_classes = {f: [1] * axis.size for f, axis in enumerate(axes)}, []
    for part in parts_of(given(query.formula, [whole, *facts])):
        if all(isinstance(piece, HasClass) for piece in pieces(part)):
            about_classes.append(part)
        elif (separate := _by_feature(part)) is None:
            return None
        else:
            for feature, own in separate.items():
                for cell in range(axes[feature].size):
                    alone = Partial(cell * (f == feature) for f in range(len(axes)))
                    weights[feature][cell] &= holds(own, {**known, x: alone})
    return Selection(list(_cases(all_of(about_classes), query.models)), weights)


def _cases(formula: Formula, models: Mapping[str, Model]) -> Iterator[list[Wanted]]:
    """For a Boolean combination of the classes that models give one full instance."""
    atoms = sorted((p for p in pieces(formula) if isinstance(p, HasClass)), key=lambda p: p.model)
    if not atoms:
        yield from [[]] * (formula is TRUE)
        return
    name, rests = atoms[0].model, defaultdict(set)
    labels = range(len(models[name].classes))
    for label in labels:
        facts = [HasClass.of(atoms[0].term, c, c == label, name) for c in labels]
        rests[given(formula, facts)].add(label)
    for rest, classes in rests.items():
        yield from ([Wanted(models[name], classes), *case] for case in _cases(rest, models))


def _by_feature(formula: Formula) -> Mapping[int, Formula] | None:
    """A formula as a conjunction of one part for each of some features, if it is that."""
    tallies = [piece for piece in pieces(formula) if isinstance(piece, Tally)]
    features = {f for tally in tallies for c in tally.counts for f in members(c.features)}
    if len(tallies) == len(pieces(formula)) and len(features) == 1:
        return {features.pop(): formula}
    if not isinstance(formula, Tally) or not formula.forbids:
        return None
    return {
        f: at_least((c._replace(features=c.features & 1 << f) for c in formula.counts), 0)
        for f in features
    }
