"""Confirming an oracle's claim that a region is empty, from the model's SMT semantics.

A point that a solver finds is replayed on the model. But if a rule were missing from the encodings,
every solver would miss the same points. So cross-validation asks Z3 again, about terms that share
no code with the rules. A disagreement raises `Disagreement`.

A *cell* is a range of one feature's values that the model does not tell apart, and a *box* limits
some features to sets of cells. The *knowledge* is the constraints on instances. Its *objection* to
a point that breaks them is a box around that point, all of which breaks them too.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from itertools import pairwise

import numpy as np

from xailogic.arrays import Ints
from xailogic.backends.oracle import Classes, Region
from xailogic.encode.knowledge import Box, Knowledge
from xailogic.encode.tseitin import gate_literal
from xailogic.errors import Disagreement
from xailogic.features.space import CellSet, Space, members, spans
from xailogic.models.model import Model
from xailogic.models.semantics.boolean_circuit import TRUE
from xailogic.models.semantics.terms import Terms
from xailogic.solvers import Deadline, Session, open_session

_confirming = ContextVar("confirming", default=False)


@contextmanager
def confirming() -> Iterator[None]:
    """Within this block, confirm every proved answer that rests on the rules in `encodings/`."""
    token = _confirming.set(True)
    try:
        yield
    finally:
        _confirming.reset(token)


def is_confirming() -> bool:
    """Say whether the caller is inside a `confirming` block."""
    return _confirming.get()


class SemanticPoint:
    """An instance and its class as literals, by Tseitin's encoding of the SMT terms.

    Each feature is in the order encoding: literal `i` of its *ladder* says that its cell is above
    `i`.
    """

    def __init__(self, session: Session, model: Model, space: Space) -> None:
        self._session, self._model, self._terms = session, model, Terms(space)
        self.ladders = [[session.new_literal() for _ in range(1, n)] for n in space.sizes.tolist()]
        for ladder in self.ladders:
            for lower, higher in pairwise(ladder):
                session.add_clause([lower, -higher])
        self._literals = {TRUE: session.new_literal()}
        session.add_clause([self._literals[TRUE]])
        self._classes = model.inner.class_terms(self._terms, staircase=True)
        self._define(self._classes)

    def of_class(self, wanted: Classes) -> int:
        """Return a literal that holds if the instance has a wanted class.

        Near a tie of floats it may also hold for another class, which `truly` detects.
        """
        return self._literal(self._terms.any_of(self._classes[label] for label in wanted))

    def within(self, feature: int, cells: CellSet) -> int:
        """Return a literal that says that a feature lies in some cells."""
        return self._literal(self._terms.within(feature, cells))

    def outside(self, box: Box) -> list[int]:
        """Return the clause that says that the instance lies outside a box."""
        return [-self.within(feature, cells) for feature, cells in box.items()]

    def truly(self, cells: Ints, wanted: Classes) -> bool:
        """Say whether the model gives these cells a wanted class. If not, tell the session so."""
        space = self._terms.space
        if (label := int(self._model.inner.classes_at(space, cells[None])[0])) in wanted:
            return True
        same_cells = {f: 1 << int(cells[f]) for f in self._model.inner.features_read.tolist()}
        for other in wanted - {label}:
            self._session.add_clause(
                [-self.of_class(frozenset({other})), *self.outside(same_cells)]
            )
        return False

    def _literal(self, term: int) -> int:
        """Return a term's literal, defining it first if need be. A negative term is a negation."""
        if abs(term) not in self._literals:
            self._define([term])
        return self._literals[term] if term > 0 else -self._literals[-term]

    def _define(self, roots: Sequence[int]) -> None:
        """Encode some terms, and all the terms below them that have no literal yet."""
        for term in self._terms.cone(roots):
            if term not in self._literals:
                kind, parts, numbers = self._terms[term]
                self._literals[term] = self._gate(kind, list(map(self._literal, parts)), numbers)

    def _gate(self, kind: str, parts: list[int], numbers: tuple[int, ...]) -> int:
        """Encode one term, given the literals of its parts."""
        if kind != "input":
            return gate_literal(self._session, kind, parts, numbers)
        feature, cells = numbers
        rungs = [self._literals[TRUE], *self.ladders[feature], -self._literals[TRUE]]
        runs = [self._gate("all", [rungs[first], -rungs[end]], ()) for first, end in spans(cells)]
        return runs[0] if len(runs) == 1 else -self._gate("all", [-run for run in runs], ())


class Semantics:
    """Confirms an oracle's claims about one model, or raises `Disagreement`."""

    def __init__(self, model: Model, knowledge: Knowledge, deadline: Deadline) -> None:
        self._knowledge, self._session = knowledge, open_session("", "z3", deadline)
        self._point = SemanticPoint(self._session, model, knowledge.space)
        for feature, cells in knowledge.within.items():
            self._session.add_clause([self._point.within(feature, cells)])

    def close(self) -> None:
        self._session.close()

    def confirm_empty(
        self, region: Region, wanted: Classes, deadline: Deadline, *also: int
    ) -> None:
        """Confirm that a region has no wanted point, among those where the literals `also` hold."""
        point, anchor = self._point, region.anchor.tolist()
        box = {**region.within, **{f: 1 << anchor[f] for f in members(region.kept)}}
        assumed = [point.of_class(wanted), *also, *(-literal for literal in point.outside(box))]
        while (answer := self._session.solve(assumed, point.ladders, deadline)).satisfiable:
            if (objection := self._knowledge.objection(answer.values)) is not None:
                self._session.add_clause(point.outside(objection))
            elif point.truly(np.array(answer.values, dtype=np.int64), wanted):
                raise Disagreement("the SMT semantics has an instance where the answer has none")

    def confirm_least(
        self, region: Region, wanted: Classes, costs: Sequence[int], least: int, deadline: Deadline
    ) -> None:
        """Confirm that no wanted point costs under `least`. `costs` follows `space.offsets`."""
        space, selector = self._knowledge.space, self._session.new_literal()
        cells = [(f, cell) for f, size in enumerate(space.sizes.tolist()) for cell in range(size)]
        pairs = zip(costs, cells, strict=True)
        terms = [(-cost, self._point.within(f, 1 << cell)) for cost, (f, cell) in pairs if cost]
        self._session.add_at_least(terms, 1 - least, selector)
        try:
            self.confirm_empty(region, wanted, deadline, selector)
        finally:
            self._session.add_clause([-selector])


def confirm_no_pair(
    model: Model,
    space: Space,
    features: int,
    direction: int,
    places: int,
    objection: Callable[[tuple[Ints, Ints]], Box | None],
    deadline: Deadline,
) -> None:
    """Confirm that no change of some features lowers an instance's class by more than `places`.

    `direction` is 1 if the features rise, -1 if they fall, and 0 for any change. For a pair that
    the knowledge rules out, `objection` returns a box of such pairs. That box numbers all the
    features of the first instance, and then the changed features of the second.
    """
    with closing(open_session("", "z3", deadline)) as session:
        first, second = (SemanticPoint(session, model, space) for _ in range(2))
        for feature, ladders in enumerate(zip(first.ladders, second.ladders, strict=True)):
            if not features >> feature & 1:
                for own_rung, other_rung in zip(*ladders, strict=True):
                    session.add_clause([-own_rung, other_rung])
                    session.add_clause([own_rung, -other_rung])
            elif direction:
                low, high = (first, second) if direction > 0 else (second, first)
                numbers = space.axes[feature].present
                session.add_clause([high.within(feature, numbers)])
                for cell in range(space.axes[feature].size):
                    up_to_cell = (2 << cell) - 1
                    later = numbers & ~up_to_cell
                    session.add_clause(
                        [-low.within(feature, 1 << cell), high.within(feature, later)]
                    )
        instance_and_feature = [
            *((first, f) for f in range(len(space))),
            *((second, f) for f in members(features)),
        ]
        for label in range(1 + places, len(model.classes)):
            first_class, earlier_classes = frozenset({label}), frozenset(range(label - places))
            assumed = [first.of_class(first_class), second.of_class(earlier_classes)]
            reported_literals = first.ladders + second.ladders
            while (answer := session.solve(assumed, reported_literals, deadline)).satisfiable:
                one, other = np.array(answer.values, dtype=np.int64).reshape(2, -1)
                if (box := objection((one, other))) is not None:
                    limits = (
                        (*instance_and_feature[number], cells) for number, cells in box.items()
                    )
                    session.add_clause([-point.within(f, cells) for point, f, cells in limits])
                elif first.truly(one, first_class) and second.truly(other, earlier_classes):
                    raise Disagreement("the SMT semantics has a pair where the answer has none")
