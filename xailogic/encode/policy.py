"""What an Explainer is told once about all its changes: which are possible, and what counts as one.

*Actions* say that a feature is fixed, or can move only up or only down. *Groups* join features into
*units*, over which explanations then range. A feature in no group is a unit by itself. Sets of
features and sets of units are both bit masks.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from xailogic.arrays import Floats
from xailogic.encode.weights import feature_set, feature_weights
from xailogic.errors import QueryError
from xailogic.features.feature import Feature
from xailogic.features.space import mask_of, members

_ACTIONS = ("fixed", "up", "down")


@dataclass(frozen=True)
class Units:
    """A partition of a model's features, in the order of each unit's first feature."""

    features: Sequence[Feature]
    groups: Mapping[str, int]
    """The features of each group that the user named."""
    names: tuple[str, ...]
    masks: tuple[int, ...]

    @classmethod
    def read(cls, features: Sequence[Feature], given: Any) -> Self:
        """Check the user's groups, and add a unit for each feature that is in none."""
        if not isinstance(given, Mapping):
            raise QueryError('groups must map names to features, as {"Loan": ["amount"]} does')
        places = {feature.name: index for index, feature in enumerate(features)}
        groups, grouped = {}, 0
        for name, keys in given.items():
            if not (isinstance(name, str) and name):
                raise QueryError(f"the name of a group must be text, not {name!r:.40}")
            mask = feature_set(features, keys)
            if not mask:
                raise QueryError(f"the group {name!r} has no features")
            if mask & grouped:
                twice = features[next(members(mask & grouped))].name
                raise QueryError(f"{twice!r} is in two groups")
            if name in places and not mask >> places[name] & 1:
                raise QueryError(f"the group {name!r} has the name of a feature that is not in it")
            groups[name] = mask
            grouped |= mask
        return cls._of(features, groups, 0)

    @classmethod
    def _of(cls, features: Sequence[Feature], groups: Mapping[str, int], apart: int) -> Self:
        named = {mask & ~apart: name for name, mask in groups.items() if mask & ~apart}
        alone = (1 << len(features)) - 1 - sum(named)
        named |= {1 << index: features[index].name for index in members(alone)}
        masks = sorted(named, key=lambda mask: mask & -mask)
        return cls(features, groups, tuple(named[mask] for mask in masks), tuple(masks))

    def without(self, features: int) -> Self:
        """Take some features out of their groups, so that each is a unit by itself."""
        return self._of(self.features, self.groups, features) if features else self

    @property
    def stated(self) -> dict[str, list[str]]:
        """The user's groups, with each feature by its name."""
        return {
            name: [self.features[index].name for index in members(mask)]
            for name, mask in self.groups.items()
        }

    def features_of(self, units: int) -> int:
        """Return all the features of some units."""
        return sum(mask for unit, mask in enumerate(self.masks) if units >> unit & 1)

    def touching(self, features: int) -> int:
        """Return the units that have any of some features."""
        return sum(1 << unit for unit, mask in enumerate(self.masks) if mask & features)

    def named(self, units: int) -> tuple[str, ...]:
        """List the names of some units."""
        return tuple(self.names[unit] for unit in members(units))

    def spelt_out(self, keys: Any) -> list[Any]:
        """Replace each group's name, among one key or several, by its features."""
        is_several = isinstance(keys, Iterable) and not isinstance(keys, str)
        return [
            feature
            for key in (keys if is_several else [keys])
            for feature in (members(self.groups[key]) if self._is_group(key) else [key])
        ]

    def _is_group(self, key: Any) -> bool:
        return isinstance(key, str) and key in self.groups

    def by_feature(self, weights: Any) -> Any:
        """Replace each group's name, among the keys of some weights, by its features."""
        if not hasattr(weights, "items"):
            return weights
        return {own: weight for key, weight in weights.items() for own in self.spelt_out([key])}

    def costs(self, weights: Mapping[Any, float] | None) -> Floats:
        """Return each unit's cost: the greatest weight given to one of its features, or else 1."""
        given = feature_weights(self.features, weights, usual=np.full(len(self.features), -1.0))
        greatest = np.array([given[list(members(mask))].max() for mask in self.masks])
        return np.where(greatest < 0, 1.0, greatest)


@dataclass(frozen=True)
class Actions:
    """The features that cannot change, and those that can only rise or only fall."""

    stated: Mapping[str, str]
    """The action of each such feature, by its name."""
    fixed: int
    up: int
    down: int

    @classmethod
    def read(cls, features: Sequence[Feature], given: Any, units: Units | None) -> Self:
        """Check the user's actions. One for a group holds for each of its features."""
        if not isinstance(given, Mapping):
            raise QueryError('actions must map features to words, as {"age": "fixed"} does')
        words: dict[int, str] = {}
        for key, word in given.items():
            if not isinstance(word, str) or word not in _ACTIONS:
                raise QueryError(f"the action of {key!r} is fixed, up or down, not {word!r:.40}")
            for index in members(feature_set(features, units.spelt_out([key]) if units else [key])):
                name = features[index].name
                if word != "fixed" and features[index].kind == "categorical":
                    raise QueryError(
                        f"{name!r} has categories, which have no order, so it cannot go {word};"
                        " make it fixed, or list its moves in where"
                    )
                if words.setdefault(index, word) != word:
                    raise QueryError(f"{name!r} has two actions, {words[index]} and {word}")
        stated = {features[index].name: words[index] for index in sorted(words)}
        masks = (mask_of(f for f in words if words[f] == action) for action in _ACTIONS)
        return cls(stated, *masks)

    def frozen(self, point: Floats) -> int:
        """Return the features that a row must keep. A missing value can go neither up nor down."""
        one_way = members(self.up | self.down)
        return self.fixed | mask_of(feature for feature in one_way if np.isnan(point[feature]))

    def limits(self, point: Floats) -> Floats:
        """Return two rows: the least and the greatest value of each feature, or NaN for none."""
        limits = np.full((2, len(point)), np.nan)
        for side, features in zip(limits, (self.up, self.down), strict=True):
            chosen = list(members(features))
            side[chosen] = point[chosen]
        return limits
