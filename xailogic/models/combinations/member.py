"""One model inside a combination, and the numbers that it hands on to the combination.

A *combination* is a model that weighs the outputs of several tree ensembles, its *members*. The
numbers that a member hands on are its *columns*. A member's *scores* are its sums of leaves, and
its *link* is the function from those to its outputs. Each column is a monotone function of one of
the member's scores, unless the member ends in a softmax.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Literal

import numpy as np

from xailogic.arrays import Array, Floats, Ints
from xailogic.errors import ModelError
from xailogic.models.calibrators import Isotonic, Sigmoid
from xailogic.models.sums import Comparison, Cutoffs, Ensemble, Inequality, Link
from xailogic.models.sums.scored import ScoreMoves
from xailogic.models.trees import Trees

Response = Literal["outputs", "probabilities", "vote"]


@dataclass(frozen=True)
class Member:
    """The saved description of a member: an `Ensemble` without its trees, and its response.

    The trees are a consecutive part of the combination's. The response says what its columns are:

    - "outputs": the outputs of its link, as they are.
    - "probabilities": those of two classes, from its last output after any calibrator.
    - "vote": 1 for the one of two classes that it predicts, and 0 for the other.
    """

    group: tuple[int, ...]
    """The score that each of its trees adds to."""
    base: tuple[float, ...]
    width: int
    """How many values each leaf has."""
    arithmetic: Literal["float32", "float64"]
    link: Link
    cutoffs: Cutoffs | None
    response: Response
    calibrator: Sigmoid | Isotonic | None

    @classmethod
    def of(
        cls, body: Ensemble, response: Response, calibrator: Sigmoid | Isotonic | None = None
    ) -> "Member":
        """Describe an ensemble as a member."""
        return cls(
            tuple(body.group.tolist()),
            tuple(body.base.tolist()),
            body.values.shape[1],
            "float32" if body.base.dtype == np.float32 else "float64",
            body.link,
            body.cutoffs,
            response,
            calibrator,
        )


class Submodel:
    """A member joined with its trees, which start at the combination's tree number `first`.

    It computes the member's columns, and bounds them given a bound on one of its scores.
    """

    def __init__(self, member: Member, forest: Trees, values: Array, first: int) -> None:
        self.member, self._size = member, len(forest.test)
        self.trees = slice(first, first + len(member.group))
        trees, self.nodes = forest.some(self.trees)
        self.body = Ensemble(
            trees,
            values[self.nodes, : member.width].astype(member.arithmetic),
            np.array(member.group, dtype=np.int64),
            np.array(member.base, member.arithmetic),
            member.link,
            member.cutoffs,
        )

    def check(self) -> None:
        """Refuse a member whose response does not suit its calibrator or its classes."""
        member = self.member
        self.body.check()
        if member.calibrator is not None and member.response != "probabilities":
            raise ModelError("only a member that gives probabilities can have a calibrator")
        ways = [(label, len(needs)) for label, needs in self.body.ways()]
        if member.response == "vote" and sorted(ways) != [(0, 1), (1, 1)]:
            raise ModelError("a member that votes must choose between two classes at one cut-off")

    @cached_property
    def sources(self) -> list[tuple[int, int]]:
        """For each column, the score that it follows, and 1 if it rises with that or -1 if not."""
        member = self.member
        if member.response == "outputs":
            return [(score, 1) for score in range(len(member.base))]
        sign = 1 if member.calibrator is None or member.calibrator.rising else -1
        return [(len(member.base) - 1, -sign), (len(member.base) - 1, sign)]

    def columns(self, leaves: Ints) -> Array:
        """Compute the member's columns for each row of the combination's leaves."""
        member_leaves = leaves[:, self.trees] - self.nodes.start
        if self.member.response == "vote":
            return np.eye(2)[self.body.label(member_leaves)]
        return self.respond(self.body.scores(member_leaves), 0)

    def respond(self, scores: Array, side: int) -> Array:
        """Compute the columns from scores: exactly for `side` 0, or else as a bound."""
        member, outputs = self.member, self.member.link(scores)
        if member.response == "outputs":
            return outputs
        second = outputs[:, -1]
        if (calibrator := member.calibrator) is not None:
            second = calibrator.extreme(second, side) if side else calibrator(second)
            return np.column_stack([1 - second.astype(np.float64), second]).clip(max=1.0)
        first = member.link(-scores)[:, -1] if member.link.function == "samme" else 1 - second
        return np.column_stack([first, second])

    def comparison(self, inequality: Inequality, bits: int, of_classes: bool = False) -> Comparison:
        """Convert an inequality between its scores to integers, over all the combination's nodes.

        With `of_classes`, the inequality decides a class, and so must allow for the link's
        rounding.
        """
        body = self.body if of_classes else self._unlinked
        member_comparison = body.comparison(inequality, bits)
        return replace(
            member_comparison,
            trees=member_comparison.trees + self.trees.start,
            weights=self.spread(member_comparison.weights),
        )

    @cached_property
    def _unlinked(self) -> Ensemble:
        """Its ensemble with empty cut-offs, whose comparisons ignore the link's rounding."""
        return replace(self.body, cutoffs=Cutoffs((), (0,)))

    def spread(self, numbers: Ints) -> Ints:
        """Extend numbers for its own nodes to all the combination's, with 0 for the others."""
        return np.pad(numbers, (self.nodes.start, self._size - self.nodes.stop))

    def bounding_sum(self, score: int, sign: int, bits: int) -> Comparison:
        """Return the integer sum that bounds a score from above, or for `sign` -1 its negation.

        For a member that votes, it is the sum that decides the vote for the second class, or the
        first.
        """
        if self.member.response == "vote":
            ((_, (need,)),) = self.body.ways({int(sign > 0)})
            return self.comparison(need, bits, of_classes=True)
        plus, minus = (score, None) if sign > 0 else (None, score)
        return self.comparison(Inequality(plus, minus, 0.0, strict=False), bits)

    def columns_within(self, sign: int, columns: list[int], excess: Array) -> Array:
        """Bound how far some columns can move with their score, in the direction `sign`.

        `excess` is how far the sum from `bounding_sum` lies above its bound, in units of score.
        """
        if self.member.response == "vote":
            return np.eye(2)[np.equal(excess >= 0, sign > 0).astype(np.int64)][:, columns]
        scores = (sign * excess).astype(self.member.arithmetic)[:, None]
        return self.respond(scores.repeat(len(self.member.base), axis=1), sign)[:, columns]

    @cached_property
    def largest(self) -> Floats:
        """A bound on the magnitude of each of its columns."""
        reach = 2 * max(sums[-1] for sums in self.body.partial_sums)
        ends = self.columns_within(1, list(range(len(self.sources))), np.array([-reach, reach]))
        return np.asarray(abs(ends).max(axis=0), float)

    def clash_rankings(self, moves: ScoreMoves) -> list[Ints]:
        """Rank its leaves as `Scored.move_rankings` does.

        A vote counts as one score, which rises with the second class.
        """
        member = self.member
        if member.response == "vote":
            clashes = frozenset((1, 0) if sign > 0 else (0, 1) for _, sign in moves)
            return self.body.clash_rankings(clashes)
        if member.link.function == "softmax":
            # Rounding lets a probability move either way with any score.
            moves = set(product(range(len(member.base)), (1, -1)))
        elif member.calibrator is not None and not member.calibrator.is_monotone:
            moves = {(score, sign) for score, _ in moves for sign in (1, -1)}
        return self.body.move_rankings(moves)
