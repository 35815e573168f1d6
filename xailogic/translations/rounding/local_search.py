"""Guess instances in the rounding band of an ensemble that is too large to list them all.

Finding a near tie is a subset-sum problem, on which Z3 is weak. A guess may turn out to be a
witness, but failed guesses prove nothing.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from xailogic.arrays import Array, Bools, Floats, Ints
from xailogic.features.space import Space
from xailogic.models.model import Model

_MOVES = 256
"""How many changes of one feature are tried in each round."""
_SETS = 32768
"""How many random sets of those changes are drawn for each half of the features."""
_GUESSES = 64
"""How many of the best pairs of sets each round yields."""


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

    return towards_zero(survey, space, rng.integers(space.sizes), rng)


def towards_zero(
    survey: Callable[[Ints], Survey],
    space: Space,
    here: Ints,
    rng: np.random.Generator,
    far: bool = False,
) -> Iterator[Ints]:
    """Walk from the instance `here`, and yield endless batches on which a margin is close to 0.

    Changes that alter different trees nearly always add up. So each round measures what single
    changes do to the margin. It then meets in the middle: it pairs sets of changes from two halves
    of the features that together cancel the margin. With `far`, features may jump to any cell
    until the walk has come within one change of 0.
    """
    while True:
        # Row 0 is the current instance, and each later row moves one feature by a cell or two.
        features = rng.integers(len(space), size=_MOVES)
        targets = (here[features] + rng.integers(-2, 3, _MOVES)) % space.sizes[features]
        if far:
            targets = rng.integers(space.sizes[features])
        singles = np.tile(here, (_MOVES + 1, 1))
        singles[1 + np.arange(_MOVES), features] = targets
        found, leaves, allowed = survey(singles)
        margin, shifts = found[0], found[1:] - found[0]
        far = far and not (allowed & (found * margin <= 0)).any()

        # Keep moves so that no tree is altered by two features. `options` maps each kept feature's
        # shifts of the margin to the cells that cause them.
        owner = np.full(leaves.shape[1], -1)
        options: dict[int, dict[float, int]] = {}
        altered = leaves[1:] != leaves[0]
        order = np.argsort(altered.sum(axis=1) * rng.uniform(1, 3, _MOVES))
        if far:
            order = np.argsort(shifts * np.sign(margin))
        for move in order[allowed[1:][order]].tolist():
            feature, trees = features[move], np.flatnonzero(altered[move])
            if len(trees) and ((owner[trees] < 0) | (owner[trees] == feature)).all():
                owner[trees] = feature
                options.setdefault(feature, {0.0: here[feature]})[shifts[move]] = targets[move]

        # Draw sets of moves for each half, and pair those whose shifts best cancel the margin.
        picks = {
            feature: rng.integers(len(moves), size=_SETS) for feature, moves in options.items()
        }
        sides, sums = (list(options)[::2], list(options)[1::2]), np.zeros((2, _SETS))
        for side, total in zip(sides, sums, strict=True):
            for feature in side:
                total += np.array(list(options[feature]))[picks[feature]]
        (left, lefts), (right, rights) = (np.unique(total, return_index=True) for total in sums)
        partners = np.searchsorted(right, -margin - left).clip(max=len(right) - 1)
        best = np.argsort(abs(margin + left + right[partners]))[:_GUESSES]

        guesses = np.tile(here, (len(best), 1))
        for side, chosen in zip(sides, (lefts[best], rights[partners[best]]), strict=True):
            for feature in side:
                cells = np.array(list(options[feature].values()))
                guesses[:, feature] = cells[picks[feature][chosen]]
        # Go on from the best guess, with one random change so that the search does not stall.
        here = guesses[0].copy()
        if allowed[1:][features == features[0]].all() and not far:
            here[features[0]] = rng.integers(space.sizes[features[0]])
        yield guesses
