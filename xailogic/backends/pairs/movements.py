"""The search for a pair between which a probability moves by more than a gap."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from fractions import Fraction
from functools import partial

import numpy as np

from xailogic.arrays import Ints
from xailogic.backends.oracle import FeatureSet, Found, Region
from xailogic.backends.pairs.boundary_sampling import Pair
from xailogic.backends.pairs.diverging_paths import DivergingPaths
from xailogic.backends.workspace import Workspace, anywhere
from xailogic.encode.knowledge import Knowledge
from xailogic.encode.self_composition import joint_knowledge
from xailogic.features.constraints import Constraint, Relation, Stated
from xailogic.features.space import Space, members
from xailogic.pairs import MOVED, Measure, movement_model
from xailogic.solvers.deadline import Deadline

_FINE = 1e-3
"""A larger gap is seldom within the rounding error of a sum."""


class MovementSearch:
    """Asks the workspace's kind of oracle about a model of the pair."""

    def __init__(
        self, workspace: Workspace, measure: Measure, features: FeatureSet, gap: float
    ) -> None:
        self._workspace, self._measure, self._features = workspace, measure, features
        self._gap, self._own = gap, list(members(features))
        self.name = "paths" if workspace.solver == "auto" else workspace.solver
        """What settled the last question."""

    def find(self, direction: int, deadline: Deadline) -> Pair | None:
        """In the workspace's own space. With a direction, the second lies that way of the first."""
        space = self._doubled(self._workspace.space)
        for sense, outputs in self._measure.limited(direction).items():
            if sense and self._no_tree_falls(outputs, sense, deadline):
                continue
            for pair in self._ask(outputs, sense, space, anywhere(space), (), deadline):
                return pair if sense == direction else (pair[1], pair[0])
        return None

    def _no_tree_falls(self, outputs: list[int], direction: int, deadline: Deadline) -> bool:
        """By pairs of leaves, which shows any monotone constraint where rounding hides the gap."""
        workspace = self._workspace
        if workspace.solver != "auto" or self._gap > _FINE:
            return False
        heights = self._measure.body.pulled({(output, 1) for output in outputs})
        within = Knowledge(workspace.space, workspace.constraints).within
        paths = DivergingPaths(workspace.model, workspace.space, within, heights)
        return next(paths.pairs(self._features, direction, deadline), None) is None

    def partner(
        self, space: Space, region: Region, more: Sequence[Constraint], deadline: Deadline
    ) -> Ints | None:
        """Cells of a region in which only the features are free, that move from its anchor's."""
        anchor = np.append(region.anchor, region.anchor[self._own])
        copies = dict(enumerate(self._own, len(space)))
        theirs = {copy: region.within[f] for copy, f in copies.items() if f in region.within}
        as_first = Region(anchor, region.kept | self._features, theirs)
        as_second = Region(anchor, region.kept | sum(1 << copy for copy in copies), region.within)
        outputs, doubled = self._measure.outputs, self._doubled(space)
        for place, roles in enumerate((as_second, as_first)):
            for pair in self._ask(outputs, 0, doubled, roles, more, deadline):
                return pair[place]
        return None

    def _doubled(self, space: Space) -> Space:
        return Space((*space.axes, *(space.axes[feature] for feature in self._own)))

    def _ask(
        self,
        outputs: list[int],
        direction: int,
        space: Space,
        region: Region,
        more: Sequence[Constraint],
        deadline: Deadline,
    ) -> Iterator[Pair]:
        """At most one pair, whose first is higher in one of the outputs."""
        deadline.check()
        key = "movement", tuple(outputs), direction, self._features, self._gap
        joint = self._workspace.resource(key, partial(self._joint, outputs, direction))
        if more:
            with closing(oracle := joint.constrained(space, more)):
                found = oracle.find(region, MOVED, deadline)
        else:
            found = (oracle := joint.oracle(space)).find(region, MOVED, deadline)
        self.name = oracle.name
        if isinstance(found, Found):
            first, changed = np.split(found.cells, [-len(self._own)])
            second = first.copy()
            second[self._own] = changed
            yield first, second

    def _joint(self, outputs: list[int], direction: int) -> Workspace:
        """Both instances satisfy the knowledge, and with a direction they are in that order."""
        workspace, width = self._workspace, len(self._workspace.space)
        knowledge = Knowledge(workspace.space, workspace.constraints)
        parts = list(joint_knowledge(knowledge, self._features).parts)
        if direction:
            (feature,), space = self._own, self._doubled(workspace.space)
            parts += [space.condition(f, space.axes[f].present) for f in (feature, width)]
            terms = (feature, Fraction(direction)), (width, Fraction(-direction))
            parts.append(Relation(terms, Fraction(0), strict=True))
        model = movement_model(self._measure, outputs, self._gap, self._features, direction)
        return Workspace(model, workspace.solver, tuple(Stated("", part) for part in parts))
