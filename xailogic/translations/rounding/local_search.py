"""Guess instances on which a large sum is very close to its threshold.

Finding a near tie is a subset-sum problem, on which Z3 is weak. A guess may turn out to be a
witness, but failed guesses prove nothing.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from xailogic.arrays import Array, Bools, Floats, Ints
from xailogic.features.space import Space
from xailogic.models.model import Model

_MOVES = 512
"""How many changes of one feature are tried in each round."""
_SET_SIZE = 4
"""The most changes that are made in each half of the features."""
_SETS = 65536
"""How many random sets of changes are drawn for each half."""
_POOL = 2048
"""The sets are drawn evenly from a weighted sample of this many changes, which is quicker."""
_GUESSES = 64
"""How many of the best pairs of sets each round yields."""
_ROUNDS = 16
"""After this many rounds, the search for near ties starts again somewhere else."""


class Survey(NamedTuple):
    """What a walk needs to know about an instance, which is row 0, and about some changes of it."""

    margins: Floats
    """For each row, the number that the walk should bring to 0."""
    parts: Array
    """For each row, the state of each part of the sum, such as the leaf that each tree reaches."""
    allowed: Bools
    """For each row, whether the walk may make that change."""


def near_ties(model: Model, space: Space, rng: np.random.Generator) -> Iterator[Ints]:
    """Yield endless batches of instances, as cells, that are very near to a tie."""
    body: Any = model.inner.body
    precise = replace(body, values=body.values.astype(float), base=body.base.astype(float))

    def margins(leaves: Ints) -> Floats:
        """Return each instance's signed distance from the tie that the first one is nearest to."""
        scores = precise.scores(leaves)
        if body.cutoffs is None:
            second, first = np.argsort(scores[0])[-2:]
            return np.asarray(scores[:, first] - scores[:, second])
        distances = scores[:, [body.cutoffs.output]] - np.array(body.cutoffs.cuts or [0.0])
        return np.asarray(distances[:, abs(distances[0]).argmin()])

    def survey(cells: Ints) -> Survey:
        leaves = body.trees.reach(model.inner.table.on(space.point(cells)))
        return Survey(margins(leaves), leaves, np.ones(len(cells), dtype=bool))

    while True:
        yield from islice(towards_zero(survey, space, rng.integers(space.sizes), rng), _ROUNDS)


def towards_zero(
    survey: Callable[[Ints], Survey], space: Space, here: Ints, rng: np.random.Generator
) -> Iterator[Ints]:
    """Walk from the instance `here`, and yield endless batches on which a margin is close to 0.

    A *move* changes one feature, and moves that alter different parts of the sum nearly always add
    up. So each round measures what single moves do to the margin, and then combines a few of them
    that together cancel it. Until one move is enough to pass 0, long jumps are favoured.
    """
    far = True
    while True:
        features = rng.integers(len(space), size=_MOVES)
        sizes = space.sizes[features]
        # Short steps are the likeliest, since they alter the fewest parts.
        lengths = (sizes ** rng.random(_MOVES)).astype(np.int64)
        steps = rng.integers(sizes) if far else lengths * rng.choice([-1, 1], _MOVES)
        targets = (here[features] + steps) % sizes
        # Move 0 leaves the instance as it is.
        targets[0] = here[features[0]]
        singles = np.tile(here, (_MOVES, 1))
        singles[np.arange(_MOVES), features] = targets
        surveyed = survey(singles)
        far = far and not (surveyed.allowed & (surveyed.margins * surveyed.margins[0] <= 0)).any()

        guesses = np.tile(here, (_GUESSES, 1))
        for guess, moves in zip(guesses, _cancelling_moves(surveyed, features, rng), strict=False):
            guess[features[moves]] = targets[moves]
        yield guesses

        # The moves do not always add up, so measure the guesses before going on from one.
        margins, _, allowed = survey(np.vstack([here, guesses]))
        onwards = np.flatnonzero(allowed & (margins != margins[0]))
        if len(onwards):
            # Close to 0, a guess at random keeps the walk from circling in one place.
            onward = onwards[abs(margins[onwards]).argmin()] if far else rng.choice(onwards)
            here = guesses[onward - 1]


def _cancelling_moves(surveyed: Survey, features: Ints, rng: np.random.Generator) -> Iterator[Ints]:
    """Yield sets of moves that alter different parts, with those that best cancel the margin first.

    It meets in the middle: it draws small sets from each half of the features, and pairs them up.
    """
    margin = surveyed.margins[0]
    # Neighbouring cells often have the same effect, and one move is enough for each effect.
    effects = np.where(surveyed.allowed, surveyed.margins, margin)
    moves = np.sort(np.unique(effects, return_index=True)[1])
    shifts, moved = effects[moves] - margin, features[moves]
    altered = surveyed.parts[moves] != surveyed.parts[0]
    altered = altered[:, altered.any(axis=0)].astype(np.float32)
    clash = (altered @ altered.T > 0) | (moved[:, None] == moved)
    clash[0] = clash[:, 0] = False

    halves = rng.permutation(features.max() + 1)[moved] % 2
    sets, sums, size = [], [], rng.integers(2, _SET_SIZE + 1)
    for half in (0, 1):
        # The fewer parts a move alters, the likelier it is to go with the others.
        odds = (halves == half) / altered.sum(axis=1, dtype=float).clip(min=1)
        odds[0] = odds[1:].sum() / 8 or 1
        pool = rng.choice(len(moves), _POOL, p=odds / odds.sum())
        drawn = pool[rng.integers(_POOL, size=(size, _SETS))]
        for later in range(1, size):
            drawn[later, clash[drawn[:later], drawn[later]].any(axis=0)] = 0
        totals, first = np.unique(shifts[drawn].sum(axis=0), return_index=True)
        sets.append(drawn[:, first])
        sums.append(totals)

    left, right = sums
    partners = np.searchsorted(right, -margin - left).clip(max=len(right) - 1)
    ours, theirs = sets[0], sets[1][:, partners]
    # A pair that clashes falls back on its first set, which at least may come closer to 0.
    clashing = clash[ours[:, None], theirs].any(axis=(0, 1))
    theirs[:, clashing] = 0
    chosen = np.vstack([ours, theirs])
    for best in np.argsort(abs(margin + shifts[chosen].sum(axis=0)))[:_GUESSES]:
        yield moves[chosen[chosen[:, best] > 0, best]]
