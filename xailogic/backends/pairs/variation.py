"""How the two instances of a pair may differ, and what the background knowledge says of both.

A pair is handled as one point of a *joint space*: the features of the first instance, and then a
copy of each feature in which the second may differ.

A *cell* is a range of one feature's values that no condition tells apart, and a *box* limits some
features to sets of cells. A *code* is an actual value as the model reads it, with a category given
by its number.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.backends.oracle import FeatureSet
from xailogic.backends.workspace import Workspace
from xailogic.encode.knowledge import Box, Knowledge
from xailogic.encode.self_composition import joint_knowledge
from xailogic.features.conditions import Condition
from xailogic.features.space import Space, members

Pair = tuple[Ints, Ints]
"""The cells of two instances."""


class Variation(NamedTuple):
    """The ways in which the second instance of a pair may differ from the first."""

    features: FeatureSet
    """The features in which the two may differ."""
    ordered: int | None = None
    """For monotonicity, the feature in which they must differ."""
    direction: int = 0
    """1 if the ordered feature is greater in the second instance, and -1 if it is smaller."""

    @property
    def switches_dummy(self) -> bool:
        """Whether the ordered feature is a dummy column, which the rest of its group makes way for.

        It then goes between 0 and 1. Otherwise it is the only feature that differs.
        """
        return self.ordered is not None and self.features != 1 << self.ordered

    @property
    def lone_direction(self) -> int:
        """The direction if only the ordered feature differs, and otherwise 0."""
        return 0 if self.switches_dummy else self.direction


class PairKnowledge:
    """The constraints on both instances of a pair. It checks pairs, and gives them real values."""

    def __init__(self, workspace: Workspace, space: Space, variation: Variation) -> None:
        self.workspace, self.space = workspace, space
        self.varied = list(members(variation.features))
        self.joint = joint_knowledge(Knowledge(space, workspace.constraints), variation.features)
        if variation.switches_dummy:
            assert variation.ordered is not None
            copy = len(space) + self.varied.index(variation.ordered)
            low, high = (variation.ordered, copy)[:: variation.direction]
            switch = [Condition.exactly(low, 0), Condition.exactly(high, 1)]
            self.joint = Knowledge(self.joint.space, [*self.joint.parts, *switch])

    def joined(self, pair: Pair) -> Ints:
        """Return a pair as one point of the joint space."""
        first, second = pair
        return np.concatenate([first, second[self.varied]])

    def split(self, point: Any) -> tuple[Any, Any]:
        """Return the two instances of a point of the joint space, whether of cells or of codes."""
        first, copies = np.split(np.asarray(point), [len(self.space)])
        second = first.copy()
        second[self.varied] = copies
        return first, second

    def objection(self, pair: Pair) -> Box | None:
        """Return a box of the joint space that holds the pair and is ruled out, if there is one."""
        cells = self.joined(pair).tolist()
        for feature, allowed in self.joint.within.items():
            if not allowed >> cells[feature] & 1:
                return {feature: 1 << cells[feature]}
        return self.joint.objection(cells)

    def admits(self, pair: Pair) -> bool:
        """Say whether both instances of a pair satisfy the knowledge."""
        return not self.joint.parts or self.objection(pair) is None

    def trimmed(self, pair: Pair, refutes: Callable[[Floats], bool]) -> Pair:
        """Take back, in turn, each difference without which the pair still `refutes` the claim."""
        first, second = pair
        for feature in np.flatnonzero(first != second).tolist():
            closer = second.copy()
            closer[feature] = first[feature]
            if refutes(self.space.point(np.array([first, closer]))) and self.admits(
                (first, closer)
            ):
                second = closer
        return first, second

    def points(self, pair: Pair) -> Floats:
        """Return codes in the cells of a pair that satisfy the knowledge, a row for each."""
        # Finding the float32-safe numbers of all features at once is far quicker than one by one.
        _ = self.space.float32_safe
        return np.array(self.split(self.joint.realise(self.joined(pair))))
