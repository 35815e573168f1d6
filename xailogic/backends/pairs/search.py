"""The search for a pair between which a class changes, or an output moves by more than a gap.

Either way the search looks for a *fall*: a pair whose first instance has the later class, or the
higher output. `auto` takes up to three steps, and a named solver only the last:

1. Compare paths tree by tree (`diverging_paths.py`). If no tree can fall, neither can the model.
2. Guess pairs by local search.
3. Search exhaustively. For a class, a solver gets two copies of the model (`pair_solver.py`). For
   an output, the pair becomes one instance of a *movement model* (`xailogic.pairs`), which an
   ordinary oracle searches. `auto`'s oracle for such a model does its own guessing.
"""

from collections.abc import Sequence
from contextlib import closing
from fractions import Fraction
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Ints
from xailogic.backends.oracle import FeatureSet, Found, Region
from xailogic.backends.pairs.boundary_sampling import BoundarySampler
from xailogic.backends.pairs.diverging_paths import Divergence, DivergingPaths
from xailogic.backends.pairs.pair_solver import PairSolver
from xailogic.backends.pairs.variation import Pair, PairKnowledge, Variation
from xailogic.backends.semantics import confirm_no_pair, is_confirming
from xailogic.backends.workspace import Workspace, anywhere
from xailogic.encode.knowledge import Box, Knowledge
from xailogic.encode.self_composition import Difference
from xailogic.features.constraints import Constraint, Relation, Stated
from xailogic.features.space import Space, mask_of, members
from xailogic.pairs import MOVED, Measure, movement_model
from xailogic.solvers.deadline import Deadline

_SAMPLED_DIVERGENCES = 24
"""Near how many divergences the boundary is sampled before a solver takes over."""
_MANY_NODES = 50_000
"""From so many nodes, sampling the boundary costs less than comparing paths, and comes first."""
_FINE_GAP = 1e-3
"""Up to this gap, rounding may keep the oracle from a proof that comparing paths gives at once."""


class _OutputFall(NamedTuple):
    """The event that one of some outputs is more than `gap` lower on the second instance."""

    measure: Measure
    outputs: list[int]
    gap: float
    variation: Variation


class PairSearch:
    """Finds pairs among a workspace's instances, and keeps what it learns for the next question."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._space = workspace, workspace.space
        self._is_auto = workspace.solver == "auto"
        self.name = workspace.session_solver if workspace.model.inner.body.has_cells else "linear"
        """The step or the solver that settled the last question."""
        self.influence: dict[int, bool] = {}
        """For each feature that has been decided, whether the class depends on it."""
        self._shared_solver: PairSolver | None = None

    @classmethod
    def of(cls, workspace: Workspace) -> "PairSearch":
        """Return the workspace's own search."""
        return workspace.resource("pairs", lambda: cls(workspace))

    def close(self) -> None:
        if self._shared_solver is not None:
            self._shared_solver.close()
            self._shared_solver = None

    def find(
        self,
        variation: Variation,
        deadline: Deadline,
        gap: float = 0.0,
        measure: Measure | None = None,
    ) -> Pair | None:
        """Return a pair between which `measure`, or else the class, moves by more than `gap`.

        With a direction, only a move against it counts, and the instance with the smaller value
        comes first. `None` means that there is provably no such pair. Raises `OutOfTime`.
        """
        self.name = "paths" if self._is_auto else self._workspace.solver
        if not variation.features & self._workspace.read:
            return None
        if measure is None:
            pair = self._class_fall(variation, int(gap), deadline)
            return pair and _smaller_first(pair, variation.direction)
        for direction, outputs in measure.limited(variation.direction).items():
            fall = _OutputFall(measure, outputs, gap, variation._replace(direction=direction))
            if (pair := self._output_fall(fall, deadline)) is not None:
                return _smaller_first(pair, direction)
        return None

    @cached_property
    def _within(self) -> Box:
        """The cells that the knowledge leaves each feature."""
        return Knowledge(self._space, self._workspace.constraints).within

    # A fall of the class.

    def _class_fall(self, variation: Variation, places: int, deadline: Deadline) -> Pair | None:
        """Return a pair whose second instance has a class more than `places` earlier."""
        workspace, features = self._workspace, variation.features
        difference = Difference.falling(workspace.model, features, variation.lone_direction)
        clashes = frozenset((a, b) for a, b in difference.clashes if a - b > places)
        if not clashes:
            return None
        difference = difference._replace(clashes=clashes)
        knowledge = PairKnowledge(workspace, self._space, variation)
        if self._is_auto:
            settled, pair = self._without_solver(difference, knowledge, deadline)
            if settled:
                return pair
        self.name = workspace.session_solver
        pair = self._by_solver(difference, knowledge, deadline)
        if pair is None and is_confirming():
            question = workspace.model, self._space, features, difference.direction, places
            confirm_no_pair(*question, knowledge.objection, deadline)
        return pair

    @cached_property
    def _class_paths(self) -> DivergingPaths | None:
        model = self._workspace.encoded
        if model.inner.tree_body is None:
            return None
        heights = model.inner.tree_body.clash_rankings(Difference.falling(model, 0).clashes)
        return DivergingPaths(model, self._space, self._within, heights)

    @cached_property
    def _sampler(self) -> BoundarySampler:
        return BoundarySampler(self._workspace, self._within)

    def _without_solver(
        self, difference: Difference, knowledge: PairKnowledge, deadline: Deadline
    ) -> tuple[bool, Pair | None]:
        """Compare paths and guess. Return whether that settles the question, and the answer."""
        model, body = self._workspace.model, self._workspace.encoded.inner.tree_body

        def guess(divergences: Sequence[Divergence]) -> Pair | None:
            self.name = "probing"
            candidates = self._sampler.candidates(difference, divergences, deadline)
            return next(filter(knowledge.admits, candidates), None)

        is_large = body is not None and not body.is_one_tree and len(body.trees.test) > _MANY_NODES
        if is_large and (pair := guess([])) is not None:
            return True, pair
        self.name, divergences = "paths", list[Divergence]()
        if body is not None and self._class_paths is not None:
            found = self._class_paths.divergences(
                difference.features, difference.direction, deadline
            )
            divergences += islice(found, 1 if body.is_one_tree else _SAMPLED_DIVERGENCES)
            if not divergences:
                return True, None
            if body.is_one_tree:
                pair = divergences[0].pair
                labels = tuple(model.inner.classes_at(self._space, np.array(pair)).tolist())
                return labels in difference.clashes and knowledge.admits(pair), pair
        pair = guess(divergences)
        return pair is not None, pair

    def _by_solver(
        self, difference: Difference, knowledge: PairKnowledge, deadline: Deadline
    ) -> Pair | None:
        workspace, space = self._workspace, self._space
        body = workspace.encoded.inner.tree_body
        has_sums = body is not None and not body.is_one_tree
        is_any_change = difference == Difference.falling(workspace.model, difference.features)
        if has_sums or knowledge.joint.parts or not is_any_change:
            with closing(PairSolver(workspace, space, difference, deadline, knowledge)) as solver:
                return solver.find(deadline)
        # No trees cancel here, so one program serves every set of features: it lets them all
        # differ, and the others are tied by assumptions.
        if self._shared_solver is None:
            anything = difference._replace(features=space.everything)
            self._shared_solver = PairSolver(workspace, space, anything, deadline)
        tied = self._shared_solver.session.atoms("xl_tied", 1)
        fixed = members(space.everything & ~difference.features)
        return self._shared_solver.find(deadline, [tied[feature,] for feature in fixed])

    # A fall of an output.

    def _output_fall(self, fall: _OutputFall, deadline: Deadline) -> Pair | None:
        workspace, direction = self._workspace, fall.variation.lone_direction
        if self._is_auto and direction and fall.gap <= _FINE_GAP:
            heights = fall.measure.body.move_rankings({(output, 1) for output in fall.outputs})
            paths = DivergingPaths(workspace.model, self._space, self._within, heights)
            if not any(paths.divergences(fall.variation.features, direction, deadline)):
                return None
        space = _joint_space(self._space, fall.variation.features)
        return self._by_oracle(fall, space, anywhere(space), (), deadline)

    def partner(
        self,
        measure: Measure,
        gap: float,
        direction: int,
        space: Space,
        region: Region,
        more: Sequence[Constraint],
        deadline: Deadline,
    ) -> Ints | None:
        """Return cells of a region at which `measure` is more than `gap` from its anchor's.

        The features that are free are those that the region limits. With a `direction` of 1 only a
        fall from the anchor counts, and with -1 only a rise. `more` constrains the pair further.
        """
        features = mask_of(region.within)
        joint = _joint_space(space, features)
        copies = dict(enumerate(members(features), len(space)))
        anchor = np.append(region.anchor, region.anchor[list(copies.values())])
        limits = {copy: region.within[feature] for copy, feature in copies.items()}
        # The partner takes one place in the pair, and the anchor's cells are kept in the other.
        partner_first = Region(anchor, region.kept | mask_of(copies), region.within)
        partner_second = Region(anchor, region.kept | features, limits)
        for sense, outputs in measure.limited(direction).items():
            fall = _OutputFall(measure, outputs, gap, Variation(features))
            if sense <= 0 and (pair := self._by_oracle(fall, joint, partner_first, more, deadline)):
                return pair[0]
            if sense >= 0 and (
                pair := self._by_oracle(fall, joint, partner_second, more, deadline)
            ):
                return pair[1]
        return None

    def _by_oracle(
        self,
        fall: _OutputFall,
        space: Space,
        region: Region,
        more: Sequence[Constraint],
        deadline: Deadline,
    ) -> Pair | None:
        """Search a region of the joint space for an instance of the movement model that falls."""
        deadline.check()
        knowledge = PairKnowledge(self._workspace, self._space, fall.variation)
        key = "movement", tuple(fall.outputs), fall.gap, fall.variation
        joint = self._workspace.resource(key, lambda: _movement_workspace(fall, knowledge))
        if more:
            with closing(joint.constrained(space, more)) as oracle:
                found = oracle.find(region, MOVED, deadline)
        else:
            oracle = joint.oracle(space)
            found = oracle.find(region, MOVED, deadline)
        self.name = oracle.name
        return knowledge.split(found.cells) if isinstance(found, Found) else None


def _smaller_first(pair: Pair, direction: int) -> Pair:
    return (pair[1], pair[0]) if direction < 0 else pair


def _joint_space(space: Space, features: FeatureSet) -> Space:
    return Space((*space.axes, *(space.axes[feature] for feature in members(features))))


def _movement_workspace(fall: _OutputFall, knowledge: PairKnowledge) -> Workspace:
    """Make the workspace of the movement model, in which both instances satisfy the knowledge."""
    features, direction = fall.variation.features, fall.variation.lone_direction
    parts = list(knowledge.joint.parts)
    if direction:
        space, (feature,), copy = knowledge.joint.space, knowledge.varied, len(knowledge.space)
        parts += [space.condition(own, space.axes[own].present) for own in (feature, copy)]
        terms = (feature, Fraction(direction)), (copy, Fraction(-direction))
        parts.append(Relation(terms, Fraction(0), strict=True))
    model = movement_model(fall.measure, fall.outputs, fall.gap, features, direction)
    return Workspace(model, knowledge.workspace.solver, tuple(Stated("", part) for part in parts))
