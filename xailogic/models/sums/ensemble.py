"""Trained ensembles of trees, which add floats exactly as their library does.

Floating-point addition rounds, so the order and the float type both matter near a tie. `scores`
repeats the library's steps. `comparison` gives solvers an integer constraint that holds wherever
the library's inequality does.

A *score* is one sum of leaves, the *link* is the function from scores to outputs (such as a
sigmoid), and *cut-offs*, if there are any, say at which values of one score the class changes.
`Scored` and `TreeSum` document the methods that `Ensemble` overrides.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from xailogic.arrays import Array, Bools, Floats, Ints
from xailogic.errors import ModelError
from xailogic.features.conditions import Truth
from xailogic.kernel import extension
from xailogic.kernel.extension import view
from xailogic.kernel.walking import TASK_SIZE
from xailogic.models.facts.parsing import FactTables, floating, index_below
from xailogic.models.semantics.terms import Terms
from xailogic.models.sums.forest import mean_shifts
from xailogic.models.sums.inequalities import Comparison, Inequality
from xailogic.models.sums.links import Link
from xailogic.models.sums.scored import (
    Cutoffs,
    Scored,
    ScoreMoves,
    read_base,
    read_rule,
    rule_facts,
)
from xailogic.models.sums.tree_sum import TERM_BITS, TreeSum, sum_term
from xailogic.models.trees import LEAF, Trees
from xailogic.models.trees.tree_body import check_leaf_values, ranks, read_trees


@dataclass(frozen=True, eq=False)
class Ensemble(Scored, TreeSum):
    """Trees whose leaves are added, in order and in one float type, to base scores."""

    trees: Trees
    values: Array
    """A row for each node, in the type of `base`. It has one value, or one for each score."""
    group: Ints
    """The score that each tree adds to. It is 0 where a leaf has a value for each score."""
    base: Array
    link: Link
    cutoffs: Cutoffs | None = None
    kind: Literal["bt", "brt"] = "brt"

    def __post_init__(self) -> None:
        broken = self.trees.leaves[~np.isfinite(self.values[self.trees.leaves]).all(axis=1)]
        if broken.size:
            raise ModelError(f"leaf {broken[0]} has a value that is not a finite number")
        if not np.isfinite(self.base).all():
            raise ModelError("the base score is not a finite number")
        if ((self.group < 0) | (self.group + self.values.shape[1] > len(self.base))).any():
            raise ModelError(f"a tree adds to a score past the model's {len(self.base)}")

    def check(self) -> None:
        is_float_vector = self.base.dtype.kind == "f" and self.base.ndim == 1
        if not is_float_vector or self.values.dtype != self.base.dtype:
            raise ModelError("an ensemble's base scores and leaves must be floats of one type")
        leaves_fit = self.values.shape[1] in (1, len(self.base))
        if self.group.shape != (len(self.trees),) or not leaves_fit:
            raise ModelError("an ensemble's trees do not match its scores")
        super().check()

    @classmethod
    def from_saved(cls, trees: Trees, values: Array, **rest: Any) -> Self:
        """Build the ensemble from the parts in a JSON file, after checking its leaves."""
        check_leaf_values(trees, values, 2)
        return cls(trees, values, **rest)

    @classmethod
    def from_facts(cls, language: Any, facts: FactTables, inputs: int) -> Self:
        """Read the ensemble from its facts, over so many conditions."""
        base = read_base(facts)
        output = index_below(len(base), "score")
        leaves: dict[str, dict[int, float]] = {}

        def add_score(leaf: str, score: str, value: str) -> None:
            leaves.setdefault(leaf, {})[output(score)] = floating(value)

        facts.take("score", 3, add_score)
        trees, names, scores = read_trees(facts, inputs, leaves)
        width = max(map(len, leaves.values()), default=1)
        values, group = np.zeros((len(scores), width), base.dtype), np.full(len(trees), -1)
        for node in np.flatnonzero(trees.test == LEAF).tolist():
            tree, first = trees.tree[node], min(scores[node])
            if len(scores[node]) != width or group[tree] not in (-1, first):
                raise ModelError(f"the leaves of tree {names[tree]} do not add to the same scores")
            group[tree], values[node] = first, [value for _, value in sorted(scores[node].items())]
        return cls(trees, values, group, base, *read_rule(facts), language)

    @property
    def language(self) -> str:
        return self.kind

    @property
    def size(self) -> int:
        """The number of nodes, plus the bits of the stored values."""
        stored = len(self.trees.leaves) if self.kind == "brt" else len(self.trees)
        return len(self.trees.test) + stored * 8 * self.base.itemsize

    @property
    def width(self) -> int:
        return len(self.trees) * int(self.values.shape[1])

    @cached_property
    def _addends(self) -> list[tuple[Ints, Array]]:
        """For each score, its trees, and what every node adds to it."""
        inner = self.trees.test != LEAF
        columns = [np.where(inner, self.base.dtype.type(0), column) for column in self.values.T]
        if len(columns) > 1:
            return [(np.arange(len(self.trees)), column) for column in columns]
        return [(np.flatnonzero(self.group == k), columns[0]) for k in range(len(self.base))]

    def scores(self, leaves: Ints) -> Array:
        """Add up the scores for each row of leaves."""
        scores = self.base[:, None].repeat(len(leaves), axis=1)
        reached = view(np.ascontiguousarray(leaves.T, np.int64).ravel())
        add = extension.add_singles if self.base.itemsize == 4 else extension.add_doubles
        for score, (trees, values) in enumerate(self._addends):
            add(view(trees), len(trees), reached, len(leaves), view(values), view(scores[score]))
        return np.ascontiguousarray(scores.T)

    def scores_along(self, truth: Truth, starts: Ints, flips: Ints, cells: int) -> Array:
        """Add up the scores of each point with one feature moved to each of its cells in turn.

        Condition `c` on that feature changes its truth at the cells `flips[starts[c]:starts[c+1]]`.
        """
        scores = self.base[:, None].repeat(len(truth.columns) * cells, axis=1)
        in_singles, order = self.base.itemsize == 4, np.arange(len(truth.columns), dtype=np.int64)
        stack = np.empty(TASK_SIZE * (cells + len(self.trees.levels) + 1), np.int64)
        unused = view(np.empty(1, np.float64 if in_singles else np.float32))
        for sums, (trees, values) in zip(scores, self._addends, strict=True):
            own = view(values), view(sums)
            extension.add_along(
                *self.trees.walk_arguments(truth, trees),
                view(starts),
                view(flips),
                cells,
                view(order),
                view(stack),
                in_singles,
                *((*own, unused, unused) if in_singles else (unused, unused, *own)),
            )
        # Each score stays contiguous, since numpy is slow to reduce many short rows.
        return scores.T

    @cached_property
    def partial_sums(self) -> list[Floats]:
        """For each score, a bound on its magnitude at the start and after each of its trees."""
        bounds = []
        for base, (trees, values) in zip(self.base, self._addends, strict=True):
            largest = np.maximum.reduceat(abs(values), self.trees.roots)[trees]
            bounds.append(np.cumsum([abs(base), *largest], dtype=np.float64))
        return bounds

    @cached_property
    def _tolerance(self) -> float:
        """How close two scores can be before the link may round them to a tie."""
        if self.cutoffs is not None:
            return 0.0
        magnitude = max(sums[-1] for sums in self.partial_sums)
        return self.link.tolerance(2 * magnitude, float(np.finfo(self.base.dtype).eps))

    def comparison(self, inequality: Inequality, bits: int) -> Comparison:
        """Scale the leaves by a power of two and round them up, with slack for the float error.

        A leaf is *exact* if it is a multiple of a *quantum*: a power of two so coarse that sums of
        such leaves are never rounded, and that the link keeps different sums apart. Exact leaves
        get no slack, so the comparison itself decides their ties, of which a forest has very many.
        Any combination with an inexact leaf gets the whole error bound as slack.
        """
        sides = (inequality.plus, 1), (inequality.minus, -1)
        signs = [(score, sign) for score, sign in sides if score is not None]

        # Bound the library's rounding error, and choose the scale and the quantum.
        info = np.finfo(self.base.dtype)
        sums = [self.partial_sums[output] for output, _ in signs]
        magnitude = sum(float(bounds[-1]) for bounds in sums)
        # Each addition errs by half a unit of its result, which earlier errors enlarge.
        # The factor 0.51 is that half, with room for the rounding of this bound itself.
        growth = math.exp(min(50.0, len(self.trees) * float(info.eps)))
        error = sum(float(bounds[1:].sum()) for bounds in sums) * float(info.eps) * 0.51 * growth
        error += self._tolerance
        scale = 2.0 ** min(900, bits - 1 - math.frexp(magnitude + error)[1])
        coarse = max(1 / scale, magnitude * float(info.eps), 2 * self._tolerance)
        quantum = 2.0 ** math.ceil(math.log2(coarse))

        # Round each leaf up, and move the base scores to the other side, in exact fractions.
        weights = np.zeros(len(self.trees.test), dtype=np.int64)
        inexact: Bools = np.zeros(len(weights), dtype=bool)
        used = np.zeros(len(self.trees), dtype=bool)
        level = Fraction(inequality.level)
        base_is_exact = self.cutoffs is not None or inequality.level == 0
        for output, sign in signs:
            trees, values = self._addends[output]
            adds_to_score = np.bincount(trees, minlength=len(self.trees)) > 0
            used |= adds_to_score
            values = np.where(adds_to_score[self.trees.tree], values, 0).astype(np.float64)
            weights += np.ceil(sign * values * scale).astype(np.int64)
            inexact |= values % quantum != 0
            level -= sign * Fraction(float(self.base[output]))
            base_is_exact &= float(self.base[output]) % quantum == 0
        trees = np.flatnonzero(used)

        # Place the slack: nowhere, on the bound, or on the inexact leaves alone.
        level *= Fraction(scale)
        bound = math.floor(level) + 1 if inequality.strict else math.ceil(level)
        if base_is_exact and not inexact.any():
            return Comparison(trees, weights, bound, bound, scale)
        slack = math.ceil(error * scale) + 1
        # From `sure` on the inequality certainly holds. Each leaf was rounded up by under 1.
        sure = bound + slack + len(signs) * len(trees)
        has_exact_leaf = np.bincount(
            self.trees.tree[self.trees.leaves], ~inexact[self.trees.leaves]
        )
        if not base_is_exact or not has_exact_leaf.all():
            # Every sum is then inexact, so the slack goes on the bound.
            return Comparison(trees, weights, bound - slack, sure, scale)
        padded = np.where(inexact, weights + slack, weights)
        inexact_trees = int(np.count_nonzero(np.bincount(self.trees.tree[inexact])))
        return Comparison(trees, padded, bound, sure + slack * inexact_trees, scale)

    def breaks(self, inequality: Inequality, leaves: Ints) -> bool:
        """Test the inequality on these leaves in the library's own arithmetic."""
        scores = self.scores(leaves[None])
        plus, minus = inequality.plus, inequality.minus
        if plus is not None and minus is not None and self.link.function != "softmax":
            scores, inequality = self.link(scores), inequality._replace(level=0.0)
        high, low = (Fraction(0 if k is None else float(scores[0, k])) for k in (plus, minus))
        lead = high - low - Fraction(inequality.level)
        if self.cutoffs is None and self.link.function == "softmax":
            # Whether a near tie rounds to a tie depends on the other classes' scores.
            exact = inequality.strict and inequality.level == 0
            return lead <= 0 if exact else lead < -self._tolerance
        return lead <= 0 if inequality.strict else lead < 0

    def facts(self) -> Iterator[str]:
        """Yield the facts of the trees, of what each leaf adds to each score, and of the link."""
        yield from self.trees.facts()
        leaves = self.trees.leaves
        first = self.group[self.trees.tree[leaves]].tolist()
        for leaf, start, values in zip(
            leaves.tolist(), first, self.values[leaves].tolist(), strict=True
        ):
            yield from (f'score({leaf},{k},"{value!r}").' for k, value in enumerate(values, start))
        yield from rule_facts(self)

    def terms(self, terms: Terms, inputs: Sequence[int], staircase: bool) -> Mapping[int, int]:
        def possible(inequality: Inequality) -> int:
            sides = self.comparison(inequality, TERM_BITS)
            return sum_term(terms, self.trees, sides.weights, sides.bound, inputs, staircase)

        return self.way_terms(terms, possible)

    @property
    def terms_overlap(self) -> bool:
        """Whether some inequality has a rounding band, in which two classes' terms can hold."""
        return any(c.bound < c.sure for c in self.comparisons(self.ways(), TERM_BITS).values())

    @cached_property
    def _mean_shifts(self) -> list[Floats]:
        """The `mean_shifts` of each column of `values`."""
        return [mean_shifts(self.trees, column.astype(np.float64)) for column in self.values.T]

    def support(self, nodes: Ints, label: int) -> Floats:
        if self.cutoffs is not None:
            return self._mean_shifts[-1][nodes] if label else -self._mean_shifts[-1][nodes]
        if len(self._mean_shifts) > 1:
            return self._mean_shifts[label][nodes]
        shares = np.where(self.group == label, 1.0, -1 / len(self.base))
        return self._mean_shifts[0][nodes] * shares[self.trees.tree[nodes]]

    def leaves_for_class(self, label: int) -> tuple[Self, Array]:
        return replace(self, kind="brt"), self._leaves_deep_in(label)

    def _leaves_deep_in(self, label: int) -> Array:
        """Make up leaves that put one score well inside a class, and add 0 to the others."""
        values = np.zeros((len(self.trees), self.values.shape[1]), dtype=self.values.dtype)
        output, aim = label, float(abs(self.base).max()) + self.link.divisor / self.link.scale
        if (cutoffs := self.cutoffs) is not None and label in cutoffs.labels and cutoffs.cuts:
            place = cutoffs.labels.index(label)
            margin = 1 + max(map(abs, cutoffs.cuts))
            ends = (cutoffs.cuts[0] - margin, *cutoffs.cuts, cutoffs.cuts[-1] + margin)
            output, aim = cutoffs.output, (ends[place] + ends[place + 1]) / 2
        elif cutoffs is not None:
            return values
        else:
            aim += 2 * max(abs(self.link.shift(k)) for k in range(len(self.base)))
        # The first tree that adds to the score makes up the whole difference.
        if values.shape[1] > 1:
            values[:1, output] = aim - self.base[output]
        else:
            values[np.flatnonzero(self.group == output)[:1], 0] = aim - self.base[output]
        return values

    def move_rankings(self, moves: ScoreMoves) -> list[Ints]:
        """Rank the leaves by their values, in the direction in which each score is to move."""
        if self.values.shape[1] > 1:
            return [ranks(self.values[:, output]) * sign for output, sign in sorted(moves)]
        group, heights = self.group[self.trees.tree], ranks(self.values[:, 0])
        # No tree adds to two scores, so one order serves all scores that move the same way.
        orders = []
        for sign in (1, -1):
            if outputs := [output for output, direction in moves if direction == sign]:
                orders.append(np.where(np.isin(group, outputs), heights * sign, 0))
        return orders
