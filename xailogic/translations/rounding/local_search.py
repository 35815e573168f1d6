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
_REACH = 8
"""By how many cells a feature may change, once the margin is close to 0."""
_ENOUGH_MOVES = 64
"""That reach is doubled while it gives fewer different margins than this."""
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
    that together cancel it. Until one move is enough to pass 0, features may jump to any cell.
    """
    far, reach = True, _REACH
    while True:
        features = rng.integers(len(space), size=_MOVES)
        sizes = space.sizes[features]
        steps = rng.integers(sizes) if far else rng.integers(-reach, reach + 1, _MOVES)
        targets = (here[features] + steps) % sizes
        # Move 0 leaves the instance as it is.
        targets[0] = here[features[0]]
        singles = np.tile(here, (_MOVES, 1))
        singles[np.arange(_MOVES), features] = targets
        surveyed = survey(singles)
        if not far and len(np.unique(surveyed.margins[surveyed.allowed])) < _ENOUGH_MOVES:
            reach = min(2 * reach, int(space.sizes.max()))
        far = far and not (surveyed.allowed & (surveyed.margins * surveyed.margins[0] <= 0)).any()

        guesses = np.tile(here, (_GUESSES, 1))
        for guess, moves in zip(guesses, _cancelling_moves(surveyed, features, rng), strict=False):
            guess[features[moves]] = targets[moves]
        yield guesses

        # The moves do not always add up, so measure the guesses before going on from one.
        margins, _, allowed = survey(np.vstack([here, guesses]))
        onwards = np.flatnonzero(allowed & (margins != margins[0]))
        if len(onwards):
            here = guesses[onwards[abs(margins[onwards]).argmin()] - 1]


def _cancelling_moves(
    surveyed: Survey, features: Ints, rng: np.random.Generator
) -> Iterator[list[int]]:
    """Yield sets of moves that alter different parts, with those that best cancel the margin first.

    It meets in the middle: it draws small sets from each half of the features, and pairs them up.
    """
    margin, shifts = surveyed.margins[0], surveyed.margins - surveyed.margins[0]
    altered = surveyed.parts != surveyed.parts[0]
    # Neighbouring cells often have the same effect, and one move is enough for each effect.
    _, distinct = np.unique(np.where(surveyed.allowed, shifts, 0), return_index=True)
    distinct = distinct[distinct > 0]
    in_first_half = rng.permutation(features.max() + 1)[features[distinct]] % 2 == 0
    sets, sums = [], []
    for half in (distinct[in_first_half], distinct[~in_first_half]):
        # The fewer parts a move alters, the likelier it is to go with the others.
        odds = 1 / altered[half].sum(axis=1)
        odds = np.append(odds, odds.sum() / 4 or 1)
        pool = rng.choice(np.append(half, 0), _POOL, p=odds / odds.sum())
        drawn = pool[rng.integers(_POOL, size=(_SET_SIZE, _SETS))]
        totals, first = np.unique(shifts[drawn].sum(axis=0), return_index=True)
        sets.append(drawn.T[first])
        sums.append(totals)
    left, right = sums
    partners = np.searchsorted(right, -margin - left).clip(max=len(right) - 1)
    best = np.argsort(abs(margin + left + right[partners]))[: 16 * _GUESSES]

    touched = {move: set(np.flatnonzero(altered[move]).tolist()) for move in distinct.tolist()}
    for candidate in np.hstack([sets[0][best], sets[1][partners[best]]]).tolist():
        moves = [move for move in candidate if move]
        parts = [part for move in moves for part in touched[move]]
        if len(set(parts)) == len(parts) and len(set(features[moves].tolist())) == len(moves):
            yield moves
