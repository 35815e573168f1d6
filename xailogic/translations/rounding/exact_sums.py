"""A trained ensemble with its sums made exact, which is what gets translated in its place."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Array, Bools, Ints
from xailogic.models.exact_numbers import numeral
from xailogic.models.model import Model
from xailogic.models.sums import Comparison, Ensemble, Inequality, Vote
from xailogic.models.sums.tree_sum import RULE_BITS
from xailogic.models.terms import Terms
from xailogic.models.trees import LEAF, Trees


class WholeScores(NamedTuple):
    """An ensemble's numbers times `scale`, a power of two that makes them all whole."""

    values: Array
    """What each node adds to each score."""
    base: list[int]
    """With the link's offsets, where the highest score wins."""
    scale: int


@dataclass(frozen=True, eq=False)
class ExactEnsemble(Ensemble):
    """The same trees, leaves and thresholds, with no rounding in the sums or the link."""

    sums_floats = False

    @classmethod
    def of(cls, trained: Ensemble) -> "ExactEnsemble":
        return cls(**{field.name: getattr(trained, field.name) for field in fields(trained)})

    @cached_property
    def whole(self) -> WholeScores:
        leaves, count = self.trees.leaves, len(self.base)
        shifts = [self.link.shift(k) - self.link.shift(0) for k in range(count)]
        base = [
            Fraction(start) + Fraction(shift if self.cutoffs is None else 0)
            for start, shift in zip(self.base.tolist(), shifts, strict=True)
        ]
        ratios = [value.as_integer_ratio() for value in self.values[leaves].ravel().tolist()]
        scale = max([below for _, below in ratios] + [start.denominator for start in base])
        scaled = np.array([above * (scale // below) for above, below in ratios], dtype=object)
        width = self.values.shape[1]
        scores = self.group[self.trees.tree[leaves], None] + np.arange(width)
        values = np.zeros((len(self.trees.test), count), dtype=object)
        values[leaves[:, None], scores] = scaled.reshape(-1, width)
        return WholeScores(values, [int(start * scale) for start in base], scale)

    def comparison(self, inequality: Inequality, bits: int = 0) -> Comparison:
        values, base, scale = self.whole
        weights = np.zeros(len(values), dtype=object)
        level = Fraction(0 if self.cutoffs is None else inequality.level) * scale
        for output, sign in ((inequality.plus, 1), (inequality.minus, -1)):
            if output is not None:
                weights, level = weights + sign * values[:, output], level - sign * base[output]
        divisor = math.gcd(*weights) or 1
        level /= divisor
        bound = math.floor(level) + 1 if inequality.strict else math.ceil(level)
        used = np.unique(self.trees.tree[weights != 0])
        return Comparison(used, weights // divisor, bound, sure=bound)

    @cached_property
    def _comparisons(self) -> dict[Inequality, Comparison]:
        return self.comparisons(self.ways(), 0)

    def _meets(self, inequality: Inequality, leaves: Ints) -> Bools:
        sides = self._comparisons[inequality]
        return np.asarray(sides.weights[leaves[:, sides.trees]].sum(axis=1) >= sides.bound)

    def label(self, leaves: Ints) -> Ints:
        labels = np.zeros(len(leaves), dtype=np.int64)
        for label, needs in self.ways():
            labels[np.all([self._meets(need, leaves) for need in needs], axis=0)] = label
        return labels

    def breaks(self, inequality: Inequality, leaves: Ints) -> bool:
        return not self._meets(inequality, leaves[None])[0]

    def facts(self) -> Iterator[str]:
        yield from self.trees.facts()
        values, base, _ = self.whole
        for leaf, output in np.argwhere(values != 0).tolist():
            yield f'score({leaf},{output},"{numeral(values[leaf, output])}").'
        yield from (f'base({k},"{numeral(start)}").' for k, start in enumerate(base))

    def terms(self, terms: Terms, inputs: Sequence[int], staircase: bool) -> Mapping[int, int]:
        """A leaf is the conjunction of its path, which every score can then share."""
        trees = self.trees
        reached = {
            leaf: terms.all_of(
                inputs[trees.test[above]] * (1 if trees.high[above] == below else -1)
                for above, below in trees.path(leaf)
            )
            for leaf in trees.leaves.tolist()
        }

        def holds(inequality: Inequality) -> int:
            sides = self._comparisons[inequality]
            used = np.flatnonzero(sides.weights).tolist()
            return terms.at_least([(sides.weights[n], reached[n]) for n in used], sides.bound)

        return self.way_terms(terms, holds)


class _Forest:
    """Trees being collected into one sum."""

    def __init__(self) -> None:
        self._roots: list[int] = []
        self._nodes: list[tuple[int, int, int, int]] = []

    def leaf(self, value: int) -> int:
        self._nodes.append((LEAF, 0, 0, value))
        return len(self._nodes) - 1

    def decision(self, test: int, low: int, high: int) -> int:
        self._nodes.append((test, low, high, 0))
        return len(self._nodes) - 1

    def copy(self, trees: Trees, tree: int, values: Sequence[int] | Array) -> int:
        start, offset = int(trees.roots[tree]), len(self._nodes) - int(trees.roots[tree])
        for node in range(start, int(np.searchsorted(trees.tree, tree, side="right"))):
            children = int(trees.low[node]) + offset, int(trees.high[node]) + offset
            self._nodes.append((int(trees.test[node]), *children, int(values[node])))
        return start + offset

    def plant(self, root: int) -> None:
        self._roots.append(root)

    def vote(self) -> Vote:
        test, low, high, values = zip(*self._nodes, strict=True)
        trees, old = Trees.build(*map(np.array, (self._roots, test, low, high)))
        return Vote(trees, "brt", np.array(values, dtype=object)[old], (1,) * len(trees))


def deciding(body: Ensemble, label: int = 1) -> Inequality | bool | None:
    """The one inequality under which the class is `label`, or whether it always is.

    `None` if that takes several, as with more classes or a range of the score.
    """
    ways = body.ways({label})
    if len(ways) > 1 or (ways and len(ways[0].needs) > 1):
        return None
    return ways[0].needs[0] if ways and ways[0].needs else bool(ways)


def exact_vote(body: Ensemble, inequality: Inequality | bool) -> Vote:
    """Boosted regression trees that are positive where the exact sums meet an inequality."""
    forest = _Forest()
    if isinstance(inequality, bool):
        forest.plant(forest.leaf(1 if inequality else -1))
        return forest.vote()
    sides = ExactEnsemble.of(body).comparison(inequality)
    for tree in range(len(body.trees)):
        forest.plant(forest.copy(body.trees, tree, sides.weights))
    forest.plant(forest.leaf(-sides.bound))
    return forest.vote()


def with_exact_sums(model: Model) -> Model:
    """The model itself unless it sums floats. Where one sum decides its class, it is a `brt`."""
    body = model.body
    if not isinstance(body, Ensemble) or not body.sums_floats:
        return model
    inequality = deciding(body) if len(model.classes) == 2 else None
    exact = ExactEnsemble.of(body) if inequality is None else exact_vote(body, inequality)
    return model.with_body(exact)


def switched_vote(body: Ensemble, inequality: Inequality, switch: int) -> Vote:
    """An exact sum that reads one more condition, a switch, and so covers the float sum.

    Where the switch is on it is positive if the model may be, and where it is off it is negative
    if the model may be.
    """
    plus, minus, level, strict = inequality
    upper = body.comparison(inequality, RULE_BITS)
    against = body.comparison(Inequality(minus, plus, -level, not strict), RULE_BITS)
    trees, forest = body.trees, _Forest()
    gaps, lower_bound = upper.weights + against.weights, 1 - against.bound
    for tree in upper.trees.tolist():
        forest.plant(forest.copy(trees, tree, upper.weights))
        own = gaps[trees.leaves_by_tree[tree]]
        # A forest's exact leaves tie in exponentially many ways, and must keep a gap of 0.
        if own.any() and not own.all() and np.mean(gaps[trees.leaves] == 0) > 0.1:
            forest.plant(forest.decision(switch, forest.copy(trees, tree, -gaps), forest.leaf(0)))
        else:
            lower_bound += int(own.max())
    forest.plant(forest.decision(switch, forest.leaf(-lower_bound), forest.leaf(-upper.bound)))
    return forest.vote()
