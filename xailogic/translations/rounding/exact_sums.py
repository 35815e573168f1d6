"""Turn a trained ensemble into a model with exact sums, which is what gets translated.

Every float is a fraction whose denominator is a power of two. So multiplying all the leaves by the
largest such denominator gives whole numbers, and loses nothing.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Array, Bools, Ints
from xailogic.models.exact_numbers import numeral
from xailogic.models.model import Model, altered
from xailogic.models.semantics.terms import Terms
from xailogic.models.sums import Comparison, Ensemble, Inequality, Vote
from xailogic.models.sums.tree_sum import RULE_BITS
from xailogic.models.trees import LEAF, Trees


class WholeScores(NamedTuple):
    """An ensemble's numbers multiplied by `scale`, a power of two that makes them all whole."""

    values: Array
    """What each node adds to each score, as Python integers."""
    base: list[int]
    """The starting value of each score. If the highest score wins, it includes the link's offset.
    """
    scale: int


@dataclass(frozen=True, eq=False)
class ExactEnsemble(Ensemble):
    """An ensemble with the same trees, leaves and thresholds, but no rounding in sums or link."""

    sums_floats = False

    @classmethod
    def of(cls, trained: Ensemble) -> "ExactEnsemble":
        """Return the exact counterpart of a trained ensemble."""
        return cls(**{field.name: getattr(trained, field.name) for field in fields(trained)})

    @cached_property
    def whole(self) -> WholeScores:
        """The leaves and the starting scores, scaled to whole numbers."""
        leaves, count = self.trees.leaves, len(self.base)
        shifts = [self.link.shift(k) - self.link.shift(0) for k in range(count)]
        base = [
            Fraction(start) + Fraction(shift if self.cutoffs is None else 0)
            for start, shift in zip(self.base.tolist(), shifts, strict=True)
        ]
        ratios = [value.as_integer_ratio() for value in self.values[leaves].ravel().tolist()]
        denominators = [denominator for _, denominator in ratios]
        scale = max(denominators + [start.denominator for start in base])
        scaled = np.array(
            [numerator * (scale // denominator) for numerator, denominator in ratios], dtype=object
        )
        width = self.values.shape[1]
        scores = self.group[self.trees.tree[leaves], None] + np.arange(width)
        values = np.zeros((len(self.trees.test), count), dtype=object)
        values[leaves[:, None], scores] = scaled.reshape(-1, width)
        return WholeScores(values, [int(start * scale) for start in base], scale)

    def comparison(self, inequality: Inequality, bits: int = 0) -> Comparison:
        """Return an inequality as whole weights and a bound. `bits` is unused: nothing rounds."""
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
        """Return, for each row of reached leaves, whether their exact sum meets an inequality."""
        sides = self._comparisons[inequality]
        return np.asarray(sides.weights[leaves[:, sides.trees]].sum(axis=1) >= sides.bound)

    def label(self, leaves: Ints) -> Ints:
        """Return the class for each row of reached leaves."""
        labels = np.zeros(len(leaves), dtype=np.int64)
        for label, needs in self.ways():
            labels[np.all([self._meets(need, leaves) for need in needs], axis=0)] = label
        return labels

    def breaks(self, inequality: Inequality, leaves: Ints) -> bool:
        """Return whether one row of reached leaves fails an inequality."""
        return not self._meets(inequality, leaves[None])[0]

    def facts(self) -> Iterator[str]:
        """Yield the facts that a user's translation rules read: the trees, `score` and `base`."""
        yield from self.trees.facts()
        values, base, _ = self.whole
        for leaf, output in np.argwhere(values != 0).tolist():
            yield f'score({leaf},{output},"{numeral(values[leaf, output])}").'
        yield from (f'base({k},"{numeral(start)}").' for k, start in enumerate(base))

    def terms(self, terms: Terms, inputs: Sequence[int], staircase: bool) -> Mapping[int, int]:
        """Return a term for each class. A leaf is the AND of its path, which all scores share."""
        trees = self.trees

        def taken(parent: int, child: int) -> int:
            test: int = inputs[trees.test[parent]]
            return test if trees.high[parent] == child else -test

        reached = {
            leaf: terms.all_of(taken(parent, child) for parent, child in trees.path(leaf))
            for leaf in trees.leaves.tolist()
        }

        def holds(inequality: Inequality) -> int:
            sides = self._comparisons[inequality]
            used = np.flatnonzero(sides.weights).tolist()
            weighted = [(sides.weights[leaf], reached[leaf]) for leaf in used]
            return terms.at_least(weighted, sides.bound)

        return self.way_terms(terms, holds)


class _Forest:
    """A sum of regression trees being built. The methods that add nodes return the top one."""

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
        """Add a copy of one of `trees`, in which each node carries its entry of `values`."""
        start, offset = int(trees.roots[tree]), len(self._nodes) - int(trees.roots[tree])
        for node in range(start, int(np.searchsorted(trees.tree, tree, side="right"))):
            children = int(trees.low[node]) + offset, int(trees.high[node]) + offset
            self._nodes.append((int(trees.test[node]), *children, int(values[node])))
        return start + offset

    def plant(self, root: int) -> None:
        """Make a node the root of one of the sum's trees."""
        self._roots.append(root)

    def vote(self) -> Vote:
        """Return the finished sum, which is positive where it is at least 0."""
        test, low, high, values = zip(*self._nodes, strict=True)
        trees, old = Trees.build(*map(np.array, (self._roots, test, low, high)))
        return Vote(trees, "brt", np.array(values, dtype=object)[old], (1,) * len(trees))


def deciding(body: Ensemble, label: int = 1) -> Inequality | bool | None:
    """Return the one inequality that holds exactly where an ensemble's class is `label`.

    Returns a Boolean if the class is always or never that one. Returns `None` if it takes several
    inequalities, as with more than two classes or with a range of the score.
    """
    ways = body.ways({label})
    if not ways:
        return False
    needs = ways[0].needs
    if len(ways) > 1 or len(needs) > 1:
        return None
    return needs[0] if needs else True


def exact_vote(body: Ensemble, inequality: Inequality | bool) -> Vote:
    """Return regression trees whose sum is positive where the exact sums meet an inequality."""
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
    """Return a model with its float sums made exact, or the model itself if it has none.

    The result is in the language `brt` if one sum decides between two classes.
    """
    body = model.inner.body
    if not isinstance(body, Ensemble) or not body.sums_floats:
        return model
    inequality = deciding(body) if len(model.classes) == 2 else None
    exact = ExactEnsemble.of(body) if inequality is None else exact_vote(body, inequality)
    return altered(model, body=exact)


def switched_vote(body: Ensemble, inequality: Inequality, switch: int) -> Vote:
    """Return an exact sum that covers a float sum, by reading one more condition, the `switch`.

    With the switch on, it is positive wherever the model may be: the leaves are rounded up. With
    the switch off, it is negative wherever the model may be: the *slack* between rounding up and
    rounding down is taken away again.
    """
    plus, minus, level, strict = inequality
    upper = body.comparison(inequality, RULE_BITS)
    against = body.comparison(Inequality(minus, plus, -level, not strict), RULE_BITS)
    trees, forest = body.trees, _Forest()
    slack, lower_bound = upper.weights + against.weights, 1 - against.bound
    for tree in upper.trees.tolist():
        forest.plant(forest.copy(trees, tree, upper.weights))
        own = slack[trees.leaves_by_tree[tree]]
        # A forest's exact leaves tie in exponentially many ways, and must keep a slack of 0.
        if own.any() and not own.all() and np.mean(slack[trees.leaves] == 0) > 0.1:
            forest.plant(forest.decision(switch, forest.copy(trees, tree, -slack), forest.leaf(0)))
        else:
            lower_bound += int(own.max())
    forest.plant(forest.decision(switch, forest.leaf(-lower_bound), forest.leaf(-upper.bound)))
    return forest.vote()
