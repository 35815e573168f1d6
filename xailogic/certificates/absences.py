"""What a proof must show: that some instance, pair or set of features does not exist.

These are plain values, which say nothing of how. `splits.py` and `pairs.py` check proofs of them on
trees, and `drat.py` checks clausal ones.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from xailogic.certificates import needs
from xailogic.certificates.budgets import Budget
from xailogic.certificates.claims import Reading
from xailogic.certificates.splits import Prices, Problem
from xailogic.encode.distances import spoilt_copy
from xailogic.encode.knowledge import Knowledge
from xailogic.features.constraints import Constraint
from xailogic.features.space import CellSet, Space
from xailogic.models.combinations.separable import Separable
from xailogic.models.model import Model, boolean_model
from xailogic.models.sums import Ensemble, Vote, Way
from xailogic.models.trees import Trees
from xailogic.pairs.movement import Movement

_GAP_BITS = 30


@dataclass(frozen=True, eq=False)
class NoInstance:
    """No instance of a wanted class keeps the constraints, inside a box and a budget."""

    model: Model
    space: Space
    wanted: frozenset[int]
    constraints: Sequence[Constraint]
    within: Mapping[int, CellSet] = field(default_factory=dict)
    budget: Budget | None = None
    portable: bool = False
    """Whether to leave out the instances that lose their class in float32 or 15 digits."""
    source: tuple[Model, frozenset[int]] | None = None
    """Another model, and classes of it, of which every wanted instance has one."""

    @classmethod
    def of_class(
        cls,
        reading: Reading,
        wanted: frozenset[int],
        within: Mapping[int, CellSet],
        budget: Budget | None = None,
    ) -> "NoInstance":
        """Among the instances that a question ranges over."""
        constraints = (*reading.knowledge, *reading.where)
        return cls(reading.model, reading.space, wanted, constraints, within, budget)

    def is_spoilt(self, cells: Sequence[int]) -> bool:
        if not self.portable or self.budget is None:
            return False
        point = self.model.columns.row(self.budget.metric.instance(np.array(cells))).point
        return spoilt_copy(self.model, point, self.wanted) is not None

    def _is_wanted(self, cells: list[int]) -> bool:
        (label,) = self.model.classes_at(self.space, np.array([cells], dtype=np.int64)).tolist()
        return label in self.wanted and not self.is_spoilt(cells)

    @cached_property
    def problem(self) -> Problem | None:
        """For a proof by splits. `None` unless the model is a tree or one sum of trees."""
        if (ways := self._ways()) is None or not len(self.space):
            return None
        knowledge = Knowledge(self.space, self.constraints)
        cells = [axis.everything for axis in self.space.axes]
        for limits in (self.within, knowledge.within, self.budget.box() if self.budget else {}):
            for feature, allowed in limits.items():
                cells[feature] &= allowed
        costs, most = (self.budget.whole() if self.budget else None) or ([], 0)
        starts = self.space.offsets.tolist() if costs else []
        prices = [Prices(costs[start:end]) for start, end in pairwise(starts)]
        return Problem(
            self.model, self.space, cells, ways, self._is_wanted, knowledge.tangled, prices, most
        )

    def _ways(self) -> list[list[needs.Need]] | None:
        body = self.model.body
        if isinstance(body, Movement):
            return [[*_steps(body, way)] for way in body.ways(self.wanted)]
        ways = needs.ways(body, self.wanted)
        if ways is None or self.source is None or not isinstance(body, Ensemble):
            return ways
        # Both are cut-offs or links on the same trees, so their needs weigh the same leaves.
        others = needs.ways(self.source[0].body, self.source[1])
        return None if others is None else [[*way, *other] for way in ways for other in others]


def _steps(body: Movement, way: Way) -> Iterator[needs.Need]:
    """Those of a pair's inequalities that are on one sum, as the model itself has relaxed them."""
    for separable in (body.separable(inequality, _GAP_BITS) for inequality in way.needs):
        if len(separable.addends) == 1:
            (addend,) = separable.addends
            sums = range(addend.most + 1)
            least = bisect_left(sums, True, key=partial(_is_possible, separable))
            yield needs.exact(addend.weights, least, len(body.trees))


def _is_possible(separable: Separable, total: int) -> bool:
    return bool(separable.possible(np.array([[total]]))[0])


@dataclass(frozen=True, eq=False)
class NoPair:
    """No two instances differ only in some features, while the second has an earlier class."""

    model: Model
    space: Space
    constraints: Sequence[Constraint]
    features: Sequence[int]
    direction: int
    """1 if the one feature must be a greater number in the second, and -1 if a smaller one."""
    gap: float = 0
    """The class must be more than so many places earlier."""

    @property
    def clashes(self) -> frozenset[tuple[int, int]]:
        classes = range(len(self.model.classes))
        return frozenset((a, b) for a in classes for b in classes if a - b > self.gap)


@dataclass(frozen=True, eq=False)
class NoSelection:
    """No features of total weight at most `most` meet each of `sets`, and hold none of `barred`."""

    sets: Sequence[Sequence[int]]
    weights: Sequence[int]
    most: int
    barred: Sequence[Sequence[int]] = ()

    @cached_property
    def problem(self) -> Problem | None:
        """As a sum of trees over "is selected": each set is a tree that gives -1 if it objects."""
        if not self.weights:
            return None
        demands = [*((own, 1) for own in self.sets), *((own, 0) for own in self.barred)]

        def split(node: _Link) -> tuple[int, _Link, _Link] | None:
            if node is None or node[1] == len(features := demands[node[0]][0]):
                return None
            onward: _Link = node[0], node[1] + 1
            low, high = (onward, None) if demands[node[0]][1] else (None, onward)
            return features[node[1]], low, high

        roots: list[_Link] = [None, *((number, 0) for number in range(len(demands)))]
        trees, nodes = Trees.unfold(roots, split)
        values = np.array([0 if node is None else -1 for node in nodes], dtype=object)
        model = boolean_model(len(self.weights), Vote(trees, "brt", values, (1,) * len(trees)))
        plain = NoInstance(model, model.space, frozenset({1}), ()).problem
        assert plain is not None
        prices = [Prices([0, weight]) for weight in self.weights]
        return Problem(
            model, model.space, plain.cells, plain.ways, plain.is_wanted, (), prices, self.most
        )


_Link = tuple[int, int] | None
"""A set and how many of its features have failed to satisfy it, or `None` once one has."""


@dataclass(frozen=True, eq=False)
class NoAnswer:
    """No partial instances satisfy a formula: a program that admits all that do has no answer."""

    model: Model
    space: Space
    constraints: Sequence[Constraint]
    program: Callable[[], str]
    problem = None
    """It has no proof by splits."""


Absence = NoInstance | NoPair | NoSelection | NoAnswer


class Argument(NamedTuple):
    """What a claim shows, once each of its absences has a proof."""

    statement: str
    absences: Mapping[str, Absence] = {}
