"""One model inside a combination, and the columns of numbers that it hands on."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Literal

import numpy as np

from xailogic.arrays import Array, Floats, Ints
from xailogic.errors import ModelError
from xailogic.models.calibrators import Isotonic, Sigmoid
from xailogic.models.sums import Comparison, Cutoffs, Ensemble, Inequality, Link
from xailogic.models.sums.scored import Pulls
from xailogic.models.trees import Trees

Response = Literal["outputs", "probabilities", "vote"]


@dataclass(frozen=True)
class Member:
    """An `Ensemble` apart from its trees, which are a run of the combination's, and its response.

    It hands on its link's `outputs` as they are; or the `probabilities` of two classes, from its
    last output after any calibrator; or its `vote`, as a 1 and a 0 for two classes.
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


class Seat:
    """A member with its trees, from the tree `first` on. It bounds its columns by its scores."""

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
        """For each row of the combination's leaves."""
        own = leaves[:, self.trees] - self.nodes.start
        if self.member.response == "vote":
            return np.eye(2)[self.body.label(own)]
        return self._respond(self.body.scores(own), 0)

    def _respond(self, scores: Array, side: int) -> Array:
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
        """Over all the combination's nodes. One `of_classes` allows for the link's rounding."""
        body = self.body if of_classes else self._unlinked
        own = body.comparison(inequality, bits)
        return replace(own, trees=own.trees + self.trees.start, weights=self.spread(own.weights))

    @cached_property
    def _unlinked(self) -> Ensemble:
        return replace(self.body, cutoffs=Cutoffs((), (0,)))

    def spread(self, numbers: Ints) -> Ints:
        """Numbers for its own nodes, with 0 for those of the other members."""
        return np.pad(numbers, (self.nodes.start, self._size - self.nodes.stop))

    def pushing(self, score: int, sign: int, bits: int) -> Comparison:
        """The sum that moves a score one way. See `columns_within`."""
        if self.member.response == "vote":
            ((_, (need,)),) = self.body.ways({int(sign > 0)})
            return self.comparison(need, bits, of_classes=True)
        plus, minus = (score, None) if sign > 0 else (None, score)
        return self.comparison(Inequality(plus, minus, 0.0, strict=False), bits)

    def columns_within(self, sign: int, columns: list[int], excess: Array) -> Array:
        """How far a score's columns can get, where `pushing` it lies this far above its bound."""
        if self.member.response == "vote":
            return np.eye(2)[np.equal(excess >= 0, sign > 0).astype(np.int64)][:, columns]
        scores = (sign * excess).astype(self.member.arithmetic)[:, None]
        return self._respond(scores.repeat(len(self.member.base), axis=1), sign)[:, columns]

    @cached_property
    def largest(self) -> Floats:
        """A bound on the magnitude of each of its columns."""
        reach = 2 * max(sums[-1] for sums in self.body.partial_sums)
        ends = self.columns_within(1, list(range(len(self.sources))), np.array([-reach, reach]))
        return np.asarray(abs(ends).max(axis=0), float)

    def levers(self, pulls: Pulls) -> list[Ints]:
        """See `Scored.pulled`. A vote counts as one score, which rises with the second class."""
        member = self.member
        if member.response == "vote":
            return self.body.levers(frozenset((int(s > 0), int(s < 0)) for _, s in pulls))
        if member.link.function == "softmax":
            # Rounding lets a probability move either way with any score.
            pulls = set(product(range(len(member.base)), (1, -1)))
        elif member.calibrator is not None and not member.calibrator.is_monotone:
            pulls = {(score, sign) for score, _ in pulls for sign in (1, -1)}
        return self.body.pulled(pulls)
