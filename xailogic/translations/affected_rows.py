"""Find the rows of a data set on which two models differ."""

from typing import Any

import numpy as np

from xailogic.arrays import Bools, Floats, Ints
from xailogic.errors import DataError
from xailogic.features.extents import plain
from xailogic.features.feature import Feature
from xailogic.features.space import Space
from xailogic.formats.population import read_population
from xailogic.models.model import Model
from xailogic.population.population import Population


class AffectedRows:
    """The rows that two models can both read, with `differing` flagging where they disagree.

    Each model reads the data in its own way, so the flags are those of the models' own `predict`.
    """

    def __init__(self, data: Any, a: Model, b: Model) -> None:
        ours = read_population(data, a)
        reads_alike = a.features == b.features and a.inner.preparation is b.inner.preparation
        theirs = ours if reads_alike else read_population(data, b)
        positions, *places = np.intersect1d(ours.positions, theirs.positions, return_indices=True)
        if not len(positions):
            raise DataError("the data has no row that both models can read")
        self._read = [(a, ours.points[places[0]]), (b, theirs.points[places[1]])]
        clashes = np.array([[first != second for second in b.classes] for first in a.classes])
        self._classes = np.column_stack([model.inner.decide(own) for model, own in self._read])
        self.differing = clashes[tuple(self._classes.T)]
        self._positions = positions

    def changes(self) -> dict[str, Bools]:
        """Mark the rows of each change of class, under its words, such as "good becomes bad"."""
        changes, models = {}, [model for model, _ in self._read]
        for pair in np.unique(self._classes[self.differing], axis=0).tolist():
            labels = (plain(model.classes[own]) for model, own in zip(models, pair, strict=True))
            changes[" becomes ".join(labels)] = (self._classes == pair).all(axis=1)
        return changes

    def population(self, features: tuple[Feature, ...], places: list[list[int]]) -> Population:
        """Return the rows over the `features` of both models.

        `places` says, for each model, where its own features are among those. A feature that both
        have takes the first model's reading.
        """
        points = np.empty((len(self._positions), len(features)))
        for (model, own), moved in zip(self._read[::-1], places[::-1], strict=True):
            for feature, codes, place in zip(model.features, own.T, moved, strict=True):
                points[:, place] = _recoded(codes, feature, features[place])
        return Population(features, points, self._positions)


def _recoded(codes: Floats, own: Feature, shared: Feature) -> Floats:
    """Translate codes of a model's own categories into codes of the shared feature's."""
    if own.categories == shared.categories:
        return codes
    distinct, which = np.unique(codes, return_inverse=True)
    return np.array([shared.encode(own.decode(code)) for code in distinct.tolist()])[which]


def cells_of(space: Space, points: Floats) -> Ints:
    """Return the cell of each feature in each row of codes."""
    columns = [axis.cells_of(codes) for axis, codes in zip(space.axes, points.T, strict=True)]
    return np.array(columns, dtype=np.int64).reshape(len(space), len(points)).T
