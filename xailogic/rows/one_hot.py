"""Categorical features that the source reads as groups of 0/1 columns (one-hot encoding)."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from xailogic.arrays import Floats
from xailogic.errors import DataError
from xailogic.features.feature import Feature


class Groups:
    """Converts rows between a model's features and the columns that its source reads.

    A feature with `one_hot` columns is a *group*. Every other feature is one column of the source.
    """

    def __init__(self, features: Sequence[Feature]) -> None:
        self.features = features
        indicators = {
            indicator.place: Feature(indicator.name, "boolean")
            for feature in features
            for indicator in feature.one_hot
        }
        ungrouped = [index for index, feature in enumerate(features) if not feature.one_hot]
        width = len(indicators) + len(ungrouped)
        other_places = (place for place in range(width) if place not in indicators)
        self.places = dict(zip(ungrouped, other_places, strict=False))
        """The source's column for each feature that is not a group."""
        by_place = indicators | {place: features[index] for index, place in self.places.items()}
        self.columns = tuple(by_place[place] for place in sorted(by_place))
        """The source's columns, as features."""

    def collapsed(self, points: Floats) -> Floats:
        """Return the features' codes, given those of the source's columns."""
        columns = []
        for index, feature in enumerate(self.features):
            if feature.one_hot:
                places = [indicator.place for indicator in feature.one_hot]
                columns.append(category_codes(feature, points[:, places]))
            else:
                columns.append(points[:, self.places[index]])
        return np.column_stack(columns)

    def expanded(self, values: Sequence[Hashable]) -> list[Any]:
        """Return the values of the source's columns, given one row's values of the features."""
        by_place = {place: values[index] for index, place in self.places.items()}
        for feature, value in zip(self.features, values, strict=True):
            for indicator in feature.one_hot:
                by_place[indicator.place] = int(feature.categories[indicator.code] == value)
        return [by_place[place] for place in sorted(by_place)]


def category_codes(feature: Feature, bits: Floats) -> Floats:
    """Return the code of the category that each row of a group's columns stands for.

    A row of zeros is the category whose column was dropped, or else an unseen category.
    """
    codes = [indicator.code for indicator in feature.one_hot]
    dropped = set(range(len(feature.categories))) - set(codes)
    ones = bits.sum(axis=1)
    allowed_ones = (0, 1) if dropped or feature.accepts_unseen else (1,)
    if not (np.isin(bits, (0, 1)).all() and np.isin(ones, allowed_ones).all()):
        raise DataError(f"the columns of {feature.name!r} must hold one 1 among 0s")
    return np.where(ones, bits @ codes, min(dropped, default=len(feature.categories)))
