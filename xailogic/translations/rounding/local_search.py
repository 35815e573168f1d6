"""Guess points in the rounding band of an ensemble that is too large to list them all.

That is subset sum, where Z3 is weak. A guess can be a witness, but proves nothing by failing.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.features.space import Space
from xailogic.models.model import Model

_MOVES, _SETS, _GUESSES = 256, 32768, 64


def near_ties(model: Model, space: Space, rng: np.random.Generator) -> Iterator[Ints]:
    """Endless batches of cells, which come far nearer to a tie than chance would.

    Changes that alter different trees nearly always add up. So from what single changes do, it
    meets in the middle: it picks two sets of changes that between them cancel the margin.
    """
    body: Any = model.body
    precise = replace(body, values=body.values.astype(float), base=body.base.astype(float))

    def margins(leaves: Ints) -> Floats:
        """Signed, from the tie that the first point is nearest."""
        scores = precise.scores(leaves)
        if body.cutoffs is None:
            second, first = np.argsort(scores[0])[-2:]
            return np.asarray(scores[:, first] - scores[:, second])
        gaps = scores[:, [body.cutoffs.output]] - np.array(body.cutoffs.cuts or [0.0])
        return np.asarray(gaps[:, abs(gaps[0]).argmin()])

    here = rng.integers(space.sizes)
    while True:
        features = rng.integers(len(space), size=_MOVES)
        targets = (here[features] + rng.integers(-2, 3, _MOVES)) % space.sizes[features]
        singles = np.tile(here, (_MOVES + 1, 1))
        singles[1 + np.arange(_MOVES), features] = targets
        leaves = body.trees.reach(model.table.on(space.point(singles)))
        margin, shifts = (found := margins(leaves))[0], found[1:] - found[0]

        # Features whose moves all keep clear of each other's trees, each with those moves.
        owner = np.full(leaves.shape[1], -1)
        options: dict[int, dict[float, int]] = {}
        altered = leaves[1:] != leaves[0]
        for move in np.argsort(altered.sum(axis=1) * rng.uniform(1, 3, _MOVES)).tolist():
            feature, trees = features[move], altered[move]
            if trees.any() and ((owner[trees] < 0) | (owner[trees] == feature)).all():
                owner[trees] = feature
                options.setdefault(feature, {0.0: here[feature]})[shifts[move]] = targets[move]
        picks = {f: rng.integers(len(moves), size=_SETS) for f, moves in options.items()}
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
        here = guesses[0].copy()
        here[features[0]] = rng.integers(space.sizes[features[0]])
        yield guesses
