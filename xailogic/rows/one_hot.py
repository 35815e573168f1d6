"""Categorical features that the source reads as groups of 0/1 columns."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from xailogic.arrays import Floats
from xailogic.errors import DataError
from xailogic.features.feature import Feature


class Groups:
    """The source's columns, beside the features that stand for them."""

    def __init__(self, features: Sequence[Feature]) -> None:
        self.features = features
        members = {c.place: c.name for feature in features for c in feature.one_hot}
        width = len(members) + sum(not feature.one_hot for feature in features)
        free = (place for place in range(width) if place not in members)
        self.places = {n: next(free) for n, feature in enumerate(features) if not feature.one_hot}
        """Where the source has each feature that is no group."""
        columns = {place: Feature(name, "boolean") for place, name in members.items()}
        columns |= {place: features[index] for index, place in self.places.items()}
        self.columns = tuple(columns[place] for place in sorted(columns))

    def collapsed(self, points: Floats) -> Floats:
        """The features' codes, from those of the source's columns."""
        return np.column_stack(
            [
                category_codes(feature, points[:, [column.place for column in feature.one_hot]])
                if feature.one_hot
                else points[:, self.places[index]]
                for index, feature in enumerate(self.features)
            ]
        )

    def expanded(self, values: Sequence[Hashable]) -> list[Any]:
        """One row's values in the source's columns."""
        columns = {place: values[index] for index, place in self.places.items()}
        for feature, value in zip(self.features, values, strict=True):
            columns |= {c.place: int(feature.categories[c.code] == value) for c in feature.one_hot}
        return [columns[place] for place in sorted(columns)]


def category_codes(feature: Feature, bits: Floats) -> Floats:
    """The category that each row of a group's columns stands for."""
    codes = [column.code for column in feature.one_hot]
    dropped = set(range(len(feature.categories))) - set(codes)
    counts = bits.sum(axis=1)
    if not (np.isin(bits, (0, 1)).all() and np.isin(counts, (1, 0 if dropped else 1)).all()):
        raise DataError(f"the columns of {feature.name!r} must hold one 1 among 0s")
    return np.where(counts, bits @ codes, min(dropped, default=0))
