"""The body that takes a weighted sum of the outputs of several tree ensembles.

A *body* is the part of a model that turns the truth of its conditions into a class. This one serves
soft and hard votes, stacks and calibrated folds. Each ensemble is a *member*, and the numbers that
it hands on, such as its probabilities, are its *columns*. The weighted sums of the columns are the
*scores*, and a *link* function turns those into outputs.

A *way* to a class is a conjunction of inequalities between scores, which are called its *needs*.
Solvers get each need as a separable relaxation (see `separable.py`).
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate, zip_longest
from typing import Self

import numpy as np

from xailogic.arrays import Array, Bools, Floats, Ints
from xailogic.errors import ModelError
from xailogic.features.conditions import Truth
from xailogic.models.combinations import relaxation
from xailogic.models.combinations.member import Member, Submodel
from xailogic.models.combinations.semantics import SeparableTerms
from xailogic.models.combinations.separable import Separable
from xailogic.models.combinations.separable_forest import SeparableForest
from xailogic.models.facts.parsing import FactTables, floating, numbered
from xailogic.models.facts.writing import term_value, value_term
from xailogic.models.semantics.terms import Terms
from xailogic.models.sums import Cutoffs, Ensemble, Inequality, Link, Scored
from xailogic.models.sums.forest import mean_shifts
from xailogic.models.sums.links import LINEAR
from xailogic.models.sums.scored import ScoreMoves, read_base, read_rule, rule_facts
from xailogic.models.sums.tree_sum import TERM_BITS
from xailogic.models.trees import Trees
from xailogic.models.trees.tree_body import read_trees

SEARCH_BITS = 30
"""The precision of the members' sums, for branch and bound."""


@dataclass(frozen=True, eq=False)
class Combination(Scored, SeparableForest):
    """Several ensembles, called members, whose columns are weighted and added to base scores.

    The additions come in the library's order. Every column is a monotone function of one sum of
    trees, so bounds on those sums give bounds on the model. The exception is a softmax, which must
    then be the only member.
    """

    trees: Trees
    values: Array
    """A row of float64 for each node. It holds the member's values, padded with zeros."""
    members: tuple[Member, ...]
    weights: Array
    """A row for each score, and a column for each of the members' columns."""
    base: Array
    link: Link
    cutoffs: Cutoffs | None = None

    def __post_init__(self) -> None:
        sizes = [len(member.group) for member in self.members]
        if not sizes or 0 in sizes or sum(sizes) != len(self.trees):
            raise ModelError(f"the members do not share out the model's {len(self.trees)} trees")
        widths = {member.width for member in self.members}
        if self.values.shape != (len(self.trees.test), max(widths)) or min(widths) < 1:
            raise ModelError("each node needs as many values as the widest member's leaves have")
        columns = sum(len(submodel.sources) for submodel in self.submodels)
        if (
            self.base.ndim != 1
            or not self.base.size
            or self.weights.shape != (len(self.base), columns)
        ):
            raise ModelError(f"each score needs a weight for each of {columns} columns")
        if not all(a.dtype.kind == "f" and np.isfinite(a).all() for a in (self.base, self.weights)):
            raise ModelError("a combination's base scores and weights must be finite floats")
        for submodel in self.submodels:
            submodel.check()
        super().check()
        if self.link.offsets or (len(self.base) > 1 and self.link.function not in LINEAR):
            raise ModelError("a combination's link has no offsets, and is linear on several scores")
        if any(member.link.function == "softmax" for member in self.members):
            plain = np.array_equal(self.weights, np.eye(columns)) and not self.base.any()
            if not plain or self.cutoffs is None or len(self.members[0].base) != columns:
                raise ModelError("a softmax is not monotone in each sum, and takes only a cut-off")

    @classmethod
    def of(
        cls,
        bodies: Sequence[Ensemble],
        members: Sequence[Member],
        weights: Array,
        base: Array,
        link: Link,
        cutoffs: Cutoffs | None = None,
    ) -> Self:
        """Build a combination from its members' own ensembles, which read the same conditions."""
        width = max(member.width for member in members)
        padded = [np.pad(b.values, [(0, 0), (0, width - b.values.shape[1])]) for b in bodies]
        trees, values = Trees.joined([b.trees for b in bodies]), np.vstack(padded, dtype=np.float64)
        return cls(trees, values, tuple(members), weights.astype(base.dtype), base, link, cutoffs)

    @classmethod
    def of_softmax(cls, body: Ensemble, cutoffs: Cutoffs) -> Self:
        """Build the combination that cuts one probability of an ensemble with several classes."""
        body = replace(body, link=replace(body.link, function="softmax"))
        weights, base = np.eye(len(body.base)), np.zeros_like(body.base)
        return cls.of([body], [Member.of(body, "outputs")], weights, base, Link(), cutoffs)

    @classmethod
    def from_facts(cls, facts: FactTables, inputs: int) -> Self:
        """Read a combination from its facts, over so many conditions."""
        base, rows = read_base(facts), partial(term_value, hint=tuple[float, ...])
        members = numbered(facts.keyed("member", 2, partial(term_value, hint=Member)), "member")
        weights = numbered(facts.keyed("weights", 2, rows), "row of weights")
        leaves: dict[str, dict[str, float]] = defaultdict(dict)
        facts.take("score", 3, lambda leaf, k, value: leaves[leaf].update({k: floating(value)}))
        trees, _, scores = read_trees(facts, inputs, leaves)
        node_values = [numbered(scores_by_name or {}, "score") for scores_by_name in scores]
        values = np.array(list(zip_longest(*node_values, fillvalue=0.0))).T
        if len(set(map(len, weights))) > 1:
            raise ModelError("the rows of weights differ in length")
        return cls(
            trees, values, tuple(members), np.array(weights, base.dtype), base, *read_rule(facts)
        )

    def facts(self) -> Iterator[str]:
        """Yield the facts of the trees, the members and their leaves, the weights and the link."""
        yield from self.trees.facts()
        for number, submodel in enumerate(self.submodels):
            yield f"member({number},{value_term(submodel.member)})."
            leaves = submodel.body.trees.leaves
            rows = zip(
                (leaves + submodel.nodes.start).tolist(),
                submodel.body.values[leaves].tolist(),
                strict=True,
            )
            yield from (f'score({n},{k},"{v!r}").' for n, row in rows for k, v in enumerate(row))
        yield from (f"weights({k},{value_term(r)})." for k, r in enumerate(self.weights.tolist()))
        yield from rule_facts(self)

    @cached_property
    def submodels(self) -> list[Submodel]:
        """The members, each joined with its own trees."""
        firsts = accumulate((len(member.group) for member in self.members), initial=0)
        pairs = zip(self.members, firsts, strict=False)
        return [Submodel(member, self.trees, self.values, first) for member, first in pairs]

    @property
    def language(self) -> str:
        return "combination"

    @property
    def size(self) -> int:
        return sum(submodel.body.size for submodel in self.submodels) + 8 * self.weights.nbytes

    @property
    def epsilon(self) -> float:
        return max(super().epsilon, *(submodel.body.epsilon for submodel in self.submodels))

    def scores(self, leaves: Ints) -> Array:
        return self.weighed(np.hstack([submodel.columns(leaves) for submodel in self.submodels]))

    def weighed(self, columns: Array) -> Array:
        """Compute the scores for each row of the members' columns."""
        scores: Array = self.base[:, None]
        # The columns are added strictly in order, as the library adds them.
        for weights, column in zip(self.weights.T, columns.astype(self.base.dtype).T, strict=True):
            scores = scores + weights[:, None] * column
        return scores.T

    def _holds(self, inequality: Inequality, columns: Array) -> Bools:
        """Test an inequality on each row of columns, in the library's own arithmetic."""
        plus, minus, level, strict = inequality
        scores = self.weighed(columns)
        if plus is not None and minus is not None:
            scores = self.link(scores)
        high, low = (0.0 if k is None else scores[:, k].astype(np.float64) for k in (plus, minus))
        return np.asarray(high - low > level if strict else high - low >= level)

    def _relaxed(self, inequality: Inequality, bits: int) -> Separable:
        """Relax an inequality between the scores to a separable one, over the members' sums."""
        if self.members[0].link.function == "softmax":
            return relaxation.softmax(self.trees, self.submodels[0], inequality, bits)
        table = np.column_stack([self.weights, self.base]).astype(np.float64)
        nothing = np.zeros_like(table[0])
        compared = inequality.plus, inequality.minus
        rows = np.array([nothing if score is None else table[score] for score in compared])
        holds, epsilon = partial(self._holds, inequality), super().epsilon
        return relaxation.weighted_columns(
            self.trees, self.submodels, rows, inequality.level, epsilon, holds, bits
        )

    def same_class_term(self, terms: Terms, inputs: Sequence[int], truth: Truth) -> int:
        """Build a solver term that holds on this point, and rules out every other class.

        A *way* is a set of inequalities that together give a class. For each way to another class,
        the term bounds the sums so that one of its inequalities fails (see `Separable.corner`). If
        some way cannot be ruled out so, the term says instead that every tree takes the same path.
        """
        leaves, writer = self.trees.reach(truth), SeparableTerms(terms, self.trees, inputs)
        point_class, barred = self.label(leaves)[0], []
        for _, needs in (way for way in self.ways() if way.label != point_class):
            for separable in (self.separable(need, TERM_BITS) for need in needs):
                sums = separable.sums(leaves[0])
                if not separable.possible(sums[None])[0]:
                    barred.append(writer.at_most(separable, separable.corner(sums)))
                    break
            else:
                return super().same_class_term(terms, inputs, truth)
        return terms.all_of(barred)

    def _merits(self, label: int) -> Floats:
        """Estimate how much each leaf favours a class, as if each member were linear in its sum."""
        merits = np.zeros(len(self.trees.test))
        ways = self.ways({label})
        # The first inequality of the class is enough for an estimate.
        for need in ways[0].needs[:1] if ways else ():
            for addend in self.separable(need, SEARCH_BITS).addends:
                low, high = addend.gain(np.array([0, addend.most]))
                merits += addend.weights * ((high - low) / max(1, addend.most))
        return merits

    @cached_property
    def _shifts(self) -> dict[int, Floats]:
        """A cache of the `mean_shifts` of each class's merits."""
        return {}

    def support(self, nodes: Ints, label: int) -> Floats:
        if label not in self._shifts:
            self._shifts[label] = mean_shifts(self.trees, self._merits(label))
        return self._shifts[label][nodes]

    def leaves_for_class(self, label: int) -> tuple[Self, Array]:
        """Take from each tree the leaf that favours the class most."""
        merits = self._merits(label)
        return self, self.values[
            [tree_leaves[merits[tree_leaves].argmax()] for tree_leaves in self.trees.leaves_by_tree]
        ]

    def move_rankings(self, moves: ScoreMoves) -> list[Ints]:
        """Rank the leaves so that the outputs can move as given only if some tree rises in rank.

        Each output's move is traced back, through the weights, to moves of the members' scores.
        """
        orders_by_member, start = [], 0
        for submodel in self.submodels:
            member_moves = set()
            for output, sign in moves:
                weighted = zip(submodel.sources, self.weights[output, start:], strict=False)
                for (score, direction), weight in weighted:
                    if weight:
                        member_moves.add((score, sign * direction * int(np.sign(weight))))
            orders_by_member.append(
                list(map(submodel.spread, submodel.clash_rankings(member_moves)))
            )
            start += len(submodel.sources)
        # No two members share a tree, so the n-th orders of all members merge into one.
        return [
            np.sum([orders[n] for orders in orders_by_member if n < len(orders)], axis=0)
            for n in range(max(map(len, orders_by_member)))
        ]

    def leaf_text(self, leaf: int, classes: Sequence[str]) -> str:
        submodel = next(submodel for submodel in self.submodels if leaf < submodel.nodes.stop)
        return submodel.body.leaf_text(leaf - submodel.nodes.start, classes)
