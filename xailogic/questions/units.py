"""Asking about a row's units: the Explainer's groups, and the features that are in none.

Without groups each feature is a unit, and nothing here changes anything.
"""

from dataclasses import dataclass
from typing import Any, Self

from xailogic.algorithms.grouping import over_units
from xailogic.algorithms.problem import ExplanationProblem
from xailogic.arrays import Floats
from xailogic.backends.oracle import FeatureSet
from xailogic.backends.workspace import Case
from xailogic.encode.policy import Units
from xailogic.encode.weights import feature_weights
from xailogic.features.space import members
from xailogic.linear.grouped import bounds_for


@dataclass(frozen=True)
class ByUnits:
    """Translates between a row's features and the units that a search ranges over."""

    case: Case
    units: Units | None

    @classmethod
    def of(cls, case: Case, excluded: FeatureSet = 0) -> Self:
        """Take the workspace's units. An excluded feature leaves its group."""
        units = case.workspace.units
        return cls(case, units and units.without(excluded))

    def problem(self) -> ExplanationProblem:
        """Return the problem whose features are the units."""
        if self.units is None:
            return self.case
        return over_units(self.case, self.units, bounds=bounds_for(self.case, self.units))

    def touching(self, features: FeatureSet) -> FeatureSet:
        """Return the units that have any of some features."""
        return features if self.units is None else self.units.touching(features)

    def features(self, chosen: FeatureSet) -> FeatureSet:
        """Return the features of some units, leaving out those that bear on no answer."""
        return chosen if self.units is None else self.units.features_of(chosen) & self.case.bearing

    def costs(self, weights: Any) -> Floats:
        """Return the cost of each unit, given weights by feature."""
        if self.units is None:
            return feature_weights(self.case.model.features, weights)
        return self.units.costs(weights)

    def names(self, chosen: FeatureSet) -> list[str]:
        """List the names of some units."""
        names = self.case.workspace.names if self.units is None else self.units.names
        return [names[unit] for unit in members(chosen)]

    def groups(self, chosen: FeatureSet) -> tuple[str, ...]:
        """Return a result's `groups`, which is empty unless the Explainer has some."""
        return () if self.units is None else self.units.named(chosen)

    def share_text(self, chosen: FeatureSet) -> str:
        """Count some units, as in "2 of 5 features"."""
        units = self.case.workspace.units
        if self.units is None or units is None:
            return f"{chosen.bit_count()} of {len(self.case.space)} features"
        return f"{chosen.bit_count()} of {len(units.names)} groups"
