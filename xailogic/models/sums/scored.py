"""How a trained model turns its floating-point scores into a class."""

import math
from abc import abstractmethod
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise, product

import numpy as np

from xailogic.arrays import Array, Floats, Ints
from xailogic.errors import ModelError
from xailogic.features.conditions import Truth, check_cuts
from xailogic.features.floats import LARGEST
from xailogic.models.facts.parsing import FactTables, choice, floating, numbered
from xailogic.models.facts.writing import read_settings, setting_facts
from xailogic.models.sums.forest import Forest
from xailogic.models.sums.inequalities import Inequality, Way
from xailogic.models.sums.links import Link
from xailogic.models.trees import Clashes


@dataclass(frozen=True)
class Cutoffs:
    """A class for each interval of one score: `labels[i]` if `cuts[i - 1] < score <= cuts[i]`."""

    cuts: tuple[float, ...]
    labels: tuple[int, ...] = (0, 1)
    output: int = 0
    """The index of the score that is cut."""
    of_value: bool = field(default=False, metadata={"optional": True})
    """Whether the output is a regressor's value, where the classes' names no longer say so."""
    descending: bool = field(default=False, metadata={"optional": True})
    """Whether the user cut the first of two classes' probability, which a lone score lowers."""

    @cached_property
    def _arrays(self) -> tuple[Floats, Ints]:
        return np.array(self.cuts, dtype=np.float64), np.array(self.labels)

    def classify(self, scores: Array) -> Ints:
        """Return the label for each row of scores, which are compared in float64."""
        cuts, labels = self._arrays
        return labels[cuts.searchsorted(scores[:, self.output])]


ScoreMoves = set[tuple[int, int]]
"""Some moves of scores. Each is a score's index, and 1 for up or -1 for down."""


class Scored(Forest):
    """A forest with floating-point scores.

    Its class comes from `cutoffs` if it has any, and otherwise is the first maximum of the outputs
    that `link` makes of the scores.
    """

    sums_floats = True

    base: Array
    """Where each score starts, in the float type in which it is added up."""
    link: Link
    cutoffs: Cutoffs | None

    @abstractmethod
    def scores(self, leaves: Ints) -> Array:
        """Return the scores for each row of leaves, in the library's own arithmetic."""

    @abstractmethod
    def move_rankings(self, moves: ScoreMoves) -> list[Ints]:
        """Return rankings of the leaves, which give a necessary condition for these moves.

        A score can move in its direction only if, in some ranking, some tree moves to a higher
        leaf.
        """

    @property
    def epsilon(self) -> float:
        """The spacing at 1 of the coarsest float type that it computes in."""
        return float(np.finfo(self.base.dtype).eps)

    def check(self) -> None:
        if len(self.link.offsets) not in (0, len(self.base)):
            raise ModelError("the link needs an offset for each score, or none")
        if not (0 < self.link.divisor < math.inf and 0 < self.link.scale < math.inf):
            raise ModelError("the link's divisor and scale must be positive")
        if not all(step.is_valid for step in self.link.target_steps):
            raise ModelError("each of the link's target steps must be an increasing function")
        if self.link.calibrator is not None and (len(self.base) > 1 or self.cutoffs is None):
            raise ModelError("a link with a calibrator needs one score, and cut-offs on it")
        if (cutoffs := self.cutoffs) is not None:
            check_cuts(cutoffs.cuts, "the cut-offs")
            score_exists = cutoffs.output in range(len(self.base))
            if len(cutoffs.labels) != len(cutoffs.cuts) + 1 or not score_exists:
                raise ModelError(
                    "the cut-offs need one label more than cuts, and a score that exists"
                )

    @property
    def gives(self) -> Ints:
        return np.array(self.cutoffs.labels) if self.cutoffs else np.arange(len(self.base))

    def label(self, leaves: Ints) -> Ints:
        return self.classify(self.scores(leaves))

    def classify(self, scores: Array) -> Ints:
        """Return the class index for each row of scores."""
        if self.cutoffs is None:
            return np.asarray(self.link(scores).argmax(axis=1))
        return self.cutoffs.classify(scores)

    def margin(self, truth: Truth, label: int) -> Floats:
        """Return each point's lead over the best other class, or its depth inside the cuts."""
        scores = self.scores(self.trees.reach(truth)).astype(np.float64)
        if self.cutoffs is None:
            scores += [self.link.shift(output) for output in range(len(self.base))]
            rivals = np.delete(scores, label, axis=1).max(axis=1, initial=-np.finfo(float).max)
            return np.asarray(scores[:, label] - rivals)
        score = scores[:, self.cutoffs.output]
        ends, margins = (-math.inf, *self.cutoffs.cuts, math.inf), np.full(len(score), -LARGEST)
        for (low, high), own in zip(pairwise(ends), self.cutoffs.labels, strict=True):
            if own == label:
                margins = np.fmax(margins, np.minimum(score - low, high - score))
        return np.asarray(np.minimum(margins, LARGEST))

    def ways(self, wanted: Collection[int] | None = None) -> list[Way]:
        if self.cutoffs is not None:
            cuts, output = self.cutoffs.cuts, self.cutoffs.output
            above = [(), *((Inequality(output, None, cut, True),) for cut in cuts)]
            below = [*((Inequality(None, output, -cut, False),) for cut in cuts), ()]
            intervals = zip(self.cutoffs.labels, above, below, strict=True)
            ways = [Way(label, (*lower, *upper)) for label, lower, upper in intervals]
            return [way for way in ways if wanted is None or way.label in wanted]
        classes = range(len(self.base))
        winners = [k for k in classes if wanted is None or k in wanted]
        # Beating a rival that is wanted too is not needed: whichever of the two wins will do.
        rivals = [k for k in classes if wanted is None or k not in wanted]
        return [Way(k, tuple(self._beats(k, r) for r in rivals if r != k)) for k in winners]

    def _beats(self, winner: int, rival: int) -> Inequality:
        """Return the inequality that one class beats another. A tie goes to the earlier class."""
        level = self.link.shift(rival) - self.link.shift(winner)
        return Inequality(winner, rival, level, strict=rival < winner)

    def clash_rankings(self, clashes: Clashes) -> list[Ints]:
        """Find the moves of scores that a clash needs, and rank the leaves for those."""
        if self.cutoffs is not None:
            places = product(enumerate(self.cutoffs.labels), repeat=2)
            signs = {int(np.sign(i - j)) for (i, a), (j, b) in places if (a, b) in clashes}
            moves = {(self.cutoffs.output, sign) for sign in signs}
        elif self.link.function == "softmax":
            # Every score bears on how a near tie of two others rounds.
            moves = set(product(range(len(self.base)), (1, -1)))
        else:
            moves = {move for a, b in clashes for move in ((a, 1), (b, -1))}
        return self.move_rankings(moves)


def read_rule(facts: FactTables) -> tuple[Link, Cutoffs | None]:
    """Read the link and any cut-offs from their facts."""
    link = Link(**read_settings(facts, "link", Link))
    cutoffs = read_settings(facts, "cutoffs", Cutoffs)
    return link, Cutoffs(cutoffs.pop("cuts", ()), **cutoffs) if cutoffs else None


def read_base(facts: FactTables) -> Array:
    """Read the base scores from their facts, in the model's float type."""
    dtype = facts.single("arithmetic", lambda term: choice(term, ("float32", "float64")))
    return np.array(numbered(facts.keyed("base", 2, floating), "base"), dtype)


def rule_facts(body: Scored) -> Iterator[str]:
    """Yield the facts that `read_base` and `read_rule` read."""
    yield from (f'base({k},"{value!r}").' for k, value in enumerate(body.base.tolist()))
    yield f"arithmetic({body.base.dtype.name})."
    yield from setting_facts("link", body.link)
    if body.cutoffs is not None:
        yield from setting_facts("cutoffs", body.cutoffs)
