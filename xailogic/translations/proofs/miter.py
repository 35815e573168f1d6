"""The miter of two models: the formula that holds exactly where they give different classes.

If Z3 refutes it, they are equivalent. For a model that sums floats it also holds near ties, so
each solution is replayed through the models, and excluded with its like if they agree there.
"""

import math
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from xailogic.arrays import Bools, Ints
from xailogic.backends.oracle import unpack
from xailogic.encode.knowledge import Box
from xailogic.errors import SolverError
from xailogic.features.space import Space, members
from xailogic.models.boolean_circuit import FALSE
from xailogic.models.model import Model
from xailogic.models.storage import stored
from xailogic.models.sums import Ensemble
from xailogic.models.terms import Terms
from xailogic.solvers.deadline import NEVER, Deadline, OutOfTime
from xailogic.translations.proofs.normal_form import CheckedTerms
from xailogic.translations.proofs.obligations import SmtProof
from xailogic.translations.proofs.smt import Search
from xailogic.translations.rounding.local_search import near_ties
from xailogic.translations.rounding.meet_in_the_middle import TooMany, band_points

_SAMPLE = 256
_PORTABLE_SECONDS = 10
"""The most time spent on replacing a witness that a cast to float32 would spoil."""


class Lowered(NamedTuple):
    """Both models' classes as terms, and a term that holds wherever they may differ."""

    terms: CheckedTerms
    left: list[int]
    right: list[int]
    differ: int


@dataclass(frozen=True, eq=False)
class Miter:
    """Two models with the same features. Classes are compared by their labels."""

    left: Model
    right: Model
    space: Space
    only_rounding: bool = False
    """Whether the right is the left with exact sums, so that they differ only near ties."""
    only_class: int | None = None
    """A class of the left. If given, the models need only agree on whether the class is this."""
    proof: SmtProof = field(default_factory=SmtProof)
    """Collects what Z3 refuted."""

    @cached_property
    def clashes(self) -> Bools:
        """For each class of the left and each of the right, whether the two are a difference."""
        ours, theirs = self.left.classes, self.right.classes
        if self.only_class is None:
            return np.array([[a != b for b in theirs] for a in ours])
        label = ours[self.only_class]
        return np.array([[(a == label) != (b == label) for b in theirs] for a in ours])

    def differ_at(self, cells: Ints) -> Bools:
        """For each row of cells, whether the models' own predictions differ."""
        points = self.space.point(cells)
        return np.asarray(self.clashes[self.left.decide(points), self.right.decide(points)])

    def _lower(self, flat: bool = False, staircase: bool = False) -> Lowered:
        terms = CheckedTerms(self.space, flat)
        left = self.left.class_terms(terms, staircase)
        right = left if self.only_rounding else self.right.class_terms(terms, staircase)
        ours = left
        if self.only_class is not None and not self.left.body.sums_floats:
            ours = [
                left[self.only_class] * (1 if k == self.only_class else -1)
                for k in range(len(left))
            ]

        def unlike(clashing: Bools) -> int:
            if self.only_rounding or self.right.body.sums_floats:
                return terms.any_of(compress(right, clashing))
            # An exact model gives just one class. Saying which it is not lets equal terms cancel.
            return -terms.any_of(compress(right, ~clashing))

        ways = map(terms.all_of, zip(ours, map(unlike, self.clashes), strict=True))
        return Lowered(terms, left, right, terms.any_of(ways))

    @cached_property
    def _for_pairing(self) -> Lowered:
        flat = (self.left.language in ("cnf", "dnf")) != (self.right.language in ("cnf", "dnf"))
        lowered = self._lower(flat)
        return self._lower() if flat and lowered.differ != FALSE else lowered

    @cached_property
    def _for_search(self) -> Lowered:
        weighted = self._floating or "brt" in (self.left.language, self.right.language)
        return self._lower(staircase=True) if weighted else self._for_pairing

    @property
    def _floating(self) -> list[Model]:
        return [model for model in (self.left, self.right) if model.body.sums_floats]

    @cached_property
    def equal_piece_by_piece(self) -> bool:
        """Whether the normal form pairs up all their pieces, and Z3 has confirmed each pair."""
        if paired := self._for_pairing.differ == FALSE:
            self._for_pairing.terms.confirm(self.proof, searched=False)
        return paired

    @cached_property
    def same_arithmetic(self) -> bool:
        """Whether both add the same floats in the same order, which leaves nothing to prove."""
        terms = Terms(self.space)

        def steps(model: Model) -> list[Any]:
            body = model.tree_body
            assert body is not None
            asked = np.array(model.condition_terms(terms), dtype=np.int64)[body.reads]
            # Conditions are compared by their terms, and inner nodes carry nothing.
            shape, carried = (
                replace(body.trees, test=body.trees.test.clip(max=0)),
                body.carried.copy(),
            )
            carried[shape.inner] = 0
            return [model.classes, stored([body.regrown(shape, carried), asked])]

        return len(self._floating) == 2 and steps(self.left) == steps(self.right)

    @cached_property
    def _slivers(self) -> list[Box]:
        """The cells too narrow for a number that survives float32 and 15 digits."""
        portable = self.space.holding(self.space.portable)
        return [{f: self.space.axes[f].everything & ~cells} for f, cells in portable.items()]

    def is_portable(self, cells: Ints) -> bool:
        return bool(_outside(self.space, cells[None], self._slivers)[0])

    def sampled_witness(self, excluded: Sequence[Box] = ()) -> Ints | None:
        """One from a small random sample, if it has any."""
        rng = np.random.default_rng(0)
        sample = rng.integers(self.space.sizes, size=(_SAMPLE, len(self.space)))
        return self._first([sample], excluded)

    def witness(self, excluded: Sequence[Box] = ()) -> Ints | None:
        """Cells outside some boxes on which they differ, or `None` once it is proved that none do.

        They hold portable numbers unless no such cells are found.
        """
        found = self._find(excluded, NEVER)
        if found is None or self.is_portable(found):
            return found
        excluded = [*excluded, *self._slivers]
        better = self._first([self._beside(found)], excluded)
        with suppress(OutOfTime):
            if better is None:
                better = self._find(excluded, Deadline.after(_PORTABLE_SECONDS))
        return found if better is None else better

    def _beside(self, cells: Ints) -> Ints:
        """Rows in which each sliver gives way to the portable cell just below or just above it."""
        rng, rows = np.random.default_rng(0), np.tile(cells, (_SAMPLE, 1))
        for feature, portable in self.space.holding(self.space.portable).items():
            if not portable >> (cell := cells.item(feature)) & 1:
                below = [*members(portable & (1 << cell) - 1)][-1:]
                above = [*members(portable >> cell << cell)][:1]
                rows[:, feature] = rng.choice(below + above or [cell], _SAMPLE)
        return rows

    def _first(self, batches: Iterable[Ints], excluded: Sequence[Box]) -> Ints | None:
        for rows in batches:
            if len(found := rows[self.differ_at(rows) & _outside(self.space, rows, excluded)]):
                return np.asarray(found[0])
        return None

    def _find(self, excluded: Sequence[Box], deadline: Deadline) -> Ints | None:
        if self.only_rounding:
            with suppress(TooMany):
                listed = band_points(self.left, self.space, self.only_class)
                if (tie := self._first(listed, ())) is None:
                    return None
                if _outside(self.space, tie[None], excluded)[0]:
                    return tie
        elif self.same_arithmetic:
            return None
        # Sampling is the cheaper test for two trained models, and pairing for a translation.
        if not self._floating and self.equal_piece_by_piece:
            return None
        if (sampled := self.sampled_witness(excluded)) is not None:
            return sampled
        return None if self.equal_piece_by_piece else self._search(excluded, deadline)

    def _search(self, excluded: Sequence[Box], deadline: Deadline) -> Ints | None:
        """Z3 and a local search for ties take turns, of doubling length."""
        terms, rng = self._for_search.terms, np.random.default_rng(0)
        search = Search(terms, self._for_search.differ)
        for box in excluded:
            search.require(-terms.all_of([terms.within(*limit) for limit in box.items()]))
        ensembles = [model for model in self._floating if isinstance(model.body, Ensemble)]
        walks = [near_ties(model, self.space, rng) for model in ensembles]
        seconds, spent = 0.5 if walks else math.inf, 0.0
        while True:
            started = time.monotonic()
            answer = search.satisfiable(min(seconds, deadline.remaining))
            spent += time.monotonic() - started
            if answer is False:
                terms.confirm(self.proof, searched=True)
                self.proof.obligations.append(search.problem)
                return None
            if answer and self.differ_at((cells := search.cells())[None])[0]:
                return cells
            deadline.check()
            if answer:
                search.require(-self._same_leaves(cells))
            elif not walks:
                raise SolverError("Z3 gave up on comparing the models")
            if spent >= seconds:
                guesses = (next(walk) for _ in range(int(60 * seconds)) for walk in walks)
                if (guessed := self._first(guesses, excluded)) is not None:
                    return guessed
                seconds, spent = 2 * seconds, 0.0

    def _same_leaves(self, cells: Ints) -> int:
        """A term for the points on which both models do exactly what they do on these cells."""
        if not self._floating:
            raise SolverError("Z3's witness is not one: the models agree on it")
        terms, left, right, _ = self._for_search
        point, parts = self.space.point(cells)[None], []
        for model, classes in ((self.left, left), (self.right, right))[: 2 - self.only_rounding]:
            if model.tree_body is None or not model.body.sums_floats:
                parts.append(classes[model.decide(point)[0]])
                continue
            inputs, truth = model.condition_terms(terms), model.table.on(point)
            parts.append(model.tree_body.alike_term(terms, inputs, truth))
        return terms.all_of(parts)


def in_box(space: Space, rows: Ints, box: Box) -> Bools:
    """For each row of cells, whether it lies in the box."""
    inside = np.ones(len(rows), dtype=bool)
    for feature, cells in box.items():
        inside &= unpack(cells, space.axes[feature].size)[rows[:, feature]]
    return inside


def _outside(space: Space, rows: Ints, boxes: Iterable[Box]) -> Bools:
    outside = np.ones(len(rows), dtype=bool)
    for box in boxes:
        outside &= ~in_box(space, rows, box)
    return outside
