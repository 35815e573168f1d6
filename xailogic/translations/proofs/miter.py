"""Compare two models through their *miter*: the formula that holds where their classes differ.

If Z3 refutes the miter, the models are equivalent. Otherwise a solution is a *witness*, given as
one cell for each feature. For a model that sums floats, the miter also holds near ties. So each
solution is replayed through both models, and if they agree there, it is excluded together with all
instances that reach the same leaves.

The whole miter is the last resort. Before it come the normal form and sweeping, which merge the
equal pieces of the two models, and often leave nothing to search.

A *sliver* is a cell that is too narrow to hold a float32-safe number, which is one that stays in
its cell as a float32 and when written with 15 digits. Witnesses avoid slivers if they can.
"""

import math
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress, islice
from typing import Any, NamedTuple

import numpy as np

from xailogic.arrays import Bools, Ints
from xailogic.backends.oracle import unpack
from xailogic.encode.knowledge import Box
from xailogic.errors import SolverError
from xailogic.features.space import Space, mask_of, members
from xailogic.models.model import Model
from xailogic.models.semantics.boolean_circuit import FALSE
from xailogic.models.semantics.terms import Terms
from xailogic.models.storage import stored
from xailogic.models.sums import Ensemble
from xailogic.population.dummies import DummyGroup
from xailogic.solvers.deadline import NEVER, Deadline, OutOfTime
from xailogic.translations.proofs.close_sums import between_close_sums
from xailogic.translations.proofs.normal_form import CheckedTerms
from xailogic.translations.proofs.obligations import SmtProof
from xailogic.translations.proofs.smt import Search
from xailogic.translations.proofs.sweeping import Sweep
from xailogic.translations.rounding.local_search import near_ties
from xailogic.translations.rounding.meet_in_the_middle import TooMany, band_points

_SAMPLE = 256
"""How many random instances are tried before Z3 is asked."""
_NODES_PER_ROUND = 100
"""Before Z3 starts, the walk between close sums gets a round for every so many nodes."""
_SAFE_WITNESS_SECONDS = 10
"""The most time spent on replacing a witness that is not float32-safe."""


class MiterTerms(NamedTuple):
    """A miter as terms: one for each class of each model, and one for where they may differ."""

    terms: CheckedTerms
    left: list[int]
    right: list[int]
    differ: int


@dataclass(frozen=True, eq=False)
class Miter:
    """Two models to compare, over the same features and the cells of `space`.

    Their classes are matched by label.
    """

    left: Model
    right: Model
    space: Space
    only_rounding: bool = False
    """Whether `right` is `left` with exact sums, so that the two can differ only near ties."""
    only_class: int | None = None
    """If given, the models need only agree on whether the class is this one of `left`'s."""
    proof: SmtProof = field(default_factory=SmtProof)
    """The record of what Z3 has refuted."""
    groups: tuple[DummyGroup, ...] = ()
    """Groups of dummy columns that a witness must keep to. It excludes `only_rounding`."""

    @cached_property
    def features_read(self) -> frozenset[int]:
        """The features that either model reads."""
        return frozenset(
            self.left.inner.features_read.tolist() + self.right.inner.features_read.tolist()
        )

    @cached_property
    def clashes(self) -> Bools:
        """A table of whether each class of `left` and each class of `right` are a difference."""
        ours, theirs = self.left.classes, self.right.classes
        if self.only_class is None:
            return np.array([[a != b for b in theirs] for a in ours])
        label = ours[self.only_class]
        return np.array([[(a == label) != (b == label) for b in theirs] for a in ours])

    def differ_at(self, cells: Ints) -> Bools:
        """Return, for each row of cells, whether the models' own predictions differ on it."""
        points = self.space.point(cells)
        return np.asarray(
            self.clashes[self.left.inner.decide(points), self.right.inner.decide(points)]
        )

    def _as_terms(self, staircase: bool = False) -> MiterTerms:
        """Build the miter's terms.

        `staircase` writes each tree of a sum as steps between its sorted leaf values, which helps a
        search but hides the tree's structure.
        """
        terms = CheckedTerms(self.space)
        left = self.left.inner.class_terms(terms, staircase)
        right = left if self.only_rounding else self.right.inner.class_terms(terms, staircase)
        ours = left
        if self.only_class is not None and not self.left.inner.body.sums_floats:
            # Every other class is just "not this one", as the right model has it.
            chosen = left[self.only_class]
            ours = [chosen if label == self.only_class else -chosen for label in range(len(left))]

        def unlike(clashing: Bools) -> int:
            if self.only_rounding or self.right.inner.body.sums_floats:
                return terms.any_of(compress(right, clashing))
            # An exact model gives just one class. Saying which it is not lets equal terms cancel.
            return -terms.any_of(compress(right, ~clashing))

        ways = map(terms.all_of, zip(ours, map(unlike, self.clashes), strict=True))
        return MiterTerms(terms, left, right, terms.any_of(ways))

    @cached_property
    def _for_pairing(self) -> MiterTerms:
        """The terms in the form in which equal pieces of the two models are likeliest to merge."""
        return self._as_terms()

    @cached_property
    def _for_search(self) -> MiterTerms:
        """The terms in the form that Z3 searches fastest."""
        weighted = self._floating or "brt" in (self.left.language, self.right.language)
        if weighted:
            return self._as_terms(staircase=True)
        return self._for_pairing._replace(differ=self._sweep.differ)

    @property
    def _floating(self) -> list[Model]:
        """Those of the two models that sum floats."""
        return [model for model in (self.left, self.right) if model.inner.body.sums_floats]

    @cached_property
    def equal_piece_by_piece(self) -> bool:
        """Whether simplifying makes the two models the same terms, with Z3 confirming each step."""
        paired = self._for_pairing.differ == FALSE
        if paired:
            self._for_pairing.terms.confirm(self.proof, searched=False)
        return paired

    @cached_property
    def _sweep(self) -> Sweep:
        """The simulation of both models' inner gates, with which the equal ones are merged."""
        return Sweep(*self._for_pairing, self.proof)

    @cached_property
    def equal_by_sweeping(self) -> bool:
        """Whether merging the inner gates that Z3 proves equal makes the two models the same."""
        swept = not self._sweep.suspects and self._sweep.differ == FALSE
        if swept:
            self._for_pairing.terms.confirm(self.proof, searched=True)
        return swept

    @cached_property
    def same_arithmetic(self) -> bool:
        """Whether both models add the same floats in the same order, so that no proof is needed."""
        terms = Terms(self.space)

        def steps(model: Model) -> list[Any]:
            """Return all that fixes a model's arithmetic: its classes, trees, leaves and tests."""
            body = model.inner.tree_body
            assert body is not None
            asked = np.array(model.inner.condition_terms(terms), dtype=np.int64)[body.reads]
            # Conditions are compared by their terms, and inner nodes carry nothing.
            shape = replace(body.trees, test=body.trees.test.clip(max=0))
            carried = body.leaf_values.copy()
            carried[shape.inner] = 0
            return [model.classes, stored([body.with_trees(shape, carried), asked])]

        return len(self._floating) == 2 and steps(self.left) == steps(self.right)

    @cached_property
    def _slivers(self) -> list[Box]:
        """For each feature that has slivers, a box of just those cells."""
        safe = self.space.holding(self.space.float32_safe)
        axes = self.space.axes
        return [{feature: axes[feature].everything & ~cells} for feature, cells in safe.items()]

    def is_float32_safe(self, cells: Ints) -> bool:
        """Return whether none of an instance's cells is a sliver."""
        return bool(_outside(self.space, cells[None], self._slivers)[0])

    def keeps_to_groups(self, rows: Ints) -> Bools:
        """Return, for each row of cells, whether it has values that keep to all the groups."""
        keeps = np.ones(len(rows), dtype=bool)
        for group in self.groups:
            zero, one = self._dummy_cells(group)
            cells = rows[:, group.features]
            ones = (cells == one).sum(axis=1)
            keeps &= ((cells == zero) | (cells == one)).all(axis=1)
            keeps &= ones == 1 if group.exactly_one else ones <= 1
        return keeps

    def _dummy_cells(self, group: DummyGroup) -> tuple[list[int], list[int]]:
        """Return the cell of 0 in each of a group's features, and the cell of 1, which differs."""
        axes = [self.space.axes[feature] for feature in group.features]
        return [axis.cell(0) for axis in axes], [axis.cell(1) for axis in axes]

    def _group_term(self, terms: Terms, group: DummyGroup) -> int:
        """Return the term for the instances that keep to one group."""
        parts, ones = [], []
        for feature, zero, one in zip(group.features, *self._dummy_cells(group), strict=True):
            parts.append(terms.within(feature, mask_of([zero, one])))
            ones.append(terms.within(feature, mask_of([one])))
        parts.append(-terms.at_least([(1, is_one) for is_one in ones], 2))
        if group.exactly_one:
            parts.append(terms.any_of(ones))
        return terms.all_of(parts)

    def sampled_witness(self, excluded: Sequence[Box] = ()) -> Ints | None:
        """Return a witness outside the `excluded` boxes if a small random sample has one."""
        rng = np.random.default_rng(0)
        sample = rng.integers(self.space.sizes, size=(_SAMPLE, len(self.space)))
        for group in self.groups:
            zero, one = self._dummy_cells(group)
            # Choosing the position past the last column leaves the whole group at 0.
            choices = len(one) if group.exactly_one else len(one) + 1
            chosen = rng.integers(choices, size=(_SAMPLE, 1))
            sample[:, group.features] = np.where(chosen == np.arange(len(one)), one, zero)
        return self._first([sample], excluded)

    def witness(self, excluded: Sequence[Box] = ()) -> Ints | None:
        """Return a witness outside the `excluded` boxes, or `None` if provably there is none.

        The witness is float32-safe, unless no such witness is found within a few seconds.
        """
        first_witness = self._find(excluded, NEVER)
        if first_witness is None or self.is_float32_safe(first_witness):
            return first_witness
        excluded = [*excluded, *self._slivers]
        better = self._first([self._beside(first_witness)], excluded)
        with suppress(OutOfTime):
            if better is None:
                better = self._find(excluded, Deadline.after(_SAFE_WITNESS_SECONDS))
        return first_witness if better is None else better

    def _beside(self, cells: Ints) -> Ints:
        """Return variants of an instance with each sliver moved to a neighbouring safe cell."""
        rng, rows = np.random.default_rng(0), np.tile(cells, (_SAMPLE, 1))
        for feature, safe in self.space.holding(self.space.float32_safe).items():
            cell, safe_cells = cells.item(feature), list(members(safe))
            if cell not in safe_cells:
                below = [other for other in safe_cells if other < cell][-1:]
                above = [other for other in safe_cells if other > cell][:1]
                rows[:, feature] = rng.choice(below + above or [cell], _SAMPLE)
        return rows

    def _first(self, batches: Iterable[Ints], excluded: Sequence[Box]) -> Ints | None:
        """Return the first witness among some batches of instances, outside the excluded boxes."""
        for rows in batches:
            allowed = _outside(self.space, rows, excluded) & self.keeps_to_groups(rows)
            witnesses = rows[self.differ_at(rows) & allowed]
            if len(witnesses):
                return np.asarray(witnesses[0])
        return None

    def _find(self, excluded: Sequence[Box], deadline: Deadline) -> Ints | None:
        """Return any witness or prove that there is none, trying the cheapest methods first."""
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
        if self.equal_piece_by_piece:
            return None
        if not self.only_rounding:
            if (simulated := self._first(self._sweep.suspects, excluded)) is not None:
                return simulated
            if self.equal_by_sweeping:
                return None
        return self._search(excluded, deadline)

    def _search(self, excluded: Sequence[Box], deadline: Deadline) -> Ints | None:
        """Search with Z3, in turns with local searches near the thresholds of large sums.

        The turns double in length, so neither method costs much more than the one that succeeds.
        """
        rng = np.random.default_rng(0)
        ensembles = [model for model in self._floating if isinstance(model.inner.body, Ensemble)]
        walks = [near_ties(model, self.space, rng) for model in ensembles]
        if not self.only_rounding and (close := between_close_sums(self._sweep, rng)) is not None:
            walks.append(close)
            # Just writing two large sums for Z3 takes longer than this walk usually does.
            if (
                guessed := self._first(
                    islice(close, self._for_pairing.terms.size // _NODES_PER_ROUND), excluded
                )
            ) is not None:
                return guessed
        terms = self._for_search.terms
        search = Search(terms, self._for_search.differ)
        for box in excluded:
            search.require(-terms.all_of([terms.within(*limit) for limit in box.items()]))
        for group in self.groups:
            search.require(self._group_term(terms, group))
        seconds = 0.5 if walks else math.inf
        spent = 0.0
        while True:
            started = time.monotonic()
            answer = search.satisfiable(min(seconds, deadline.remaining))
            spent += time.monotonic() - started
            if answer is False:
                terms.confirm(self.proof, searched=True)
                self.proof.obligations.append(search.problem)
                return None
            if answer:
                cells = search.cells()
                if self.differ_at(cells[None])[0]:
                    return cells
                search.require(-self._same_leaves(cells))
            deadline.check()
            if answer is None and not walks:
                raise SolverError("Z3 gave up on comparing the models")
            if spent >= seconds:
                guesses = (next(walk) for _ in range(int(60 * seconds)) for walk in walks)
                if (guessed := self._first(guesses, excluded)) is not None:
                    return guessed
                seconds, spent = 2 * seconds, 0.0

    def _same_leaves(self, cells: Ints) -> int:
        """Return a term for the instances on which both models compute as they do on `cells`."""
        if not self._floating:
            raise SolverError("Z3's witness is not one: the models agree on it")
        terms, left, right, _ = self._for_search
        point, parts = self.space.point(cells)[None], []
        sides = [(self.left, left)]
        if not self.only_rounding:
            sides.append((self.right, right))
        for model, classes in sides:
            if model.inner.tree_body is None or not model.inner.body.sums_floats:
                parts.append(classes[model.inner.decide(point)[0]])
                continue
            inputs, truth = model.inner.condition_terms(terms), model.inner.table.on(point)
            parts.append(model.inner.tree_body.same_class_term(terms, inputs, truth))
        return terms.all_of(parts)


def in_box(space: Space, rows: Ints, box: Box) -> Bools:
    """Return, for each row of cells, whether it lies in the box."""
    inside = np.ones(len(rows), dtype=bool)
    for feature, cells in box.items():
        inside &= unpack(cells, space.axes[feature].size)[rows[:, feature]]
    return inside


def _outside(space: Space, rows: Ints, boxes: Iterable[Box]) -> Bools:
    """Return, for each row of cells, whether it lies in none of the boxes."""
    outside = np.ones(len(rows), dtype=bool)
    for box in boxes:
        outside &= ~in_box(space, rows, box)
    return outside
