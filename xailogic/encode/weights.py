"""Reading the weights and the sets of features that users give, and making costs exact."""

import math
import numbers
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from xailogic.arrays import Floats
from xailogic.errors import QueryError
from xailogic.features.feature import Feature, locate, locate_all
from xailogic.features.space import mask_of


def real(value: Any) -> float:
    """Convert a user's number to a float. Anything else becomes NaN, which fails every check."""
    try:
        return float(value) if isinstance(value, numbers.Real) else math.nan
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def feature_set(features: Sequence[Feature], keys: Any) -> int:
    """Turn one feature or several, each given by name or by index, into a bit mask."""
    return 0 if type(keys) is tuple and not keys else mask_of(locate_all(features, keys))


def feature_weights(
    features: Sequence[Feature], weights: Mapping[Any, float] | None, usual: Floats | None = None
) -> Floats:
    """Return each feature's weight. One that is not given is the `usual` one, or else 1."""
    resolved = np.ones(len(features)) if usual is None else usual.copy()
    if weights is None:
        return resolved
    if not hasattr(weights, "items"):
        raise QueryError(f"weights must map features to numbers, not be a {type(weights).__name__}")
    for key, weight in weights.items():
        if not 0 <= real(weight) < math.inf:
            raise QueryError(
                f"the weight of {key!r} must be a finite number from 0, not {weight!r}"
            )
        resolved[locate(features, key)] = weight
    return resolved


def whole_numbers(costs: Floats) -> tuple[list[int], Fraction]:
    """Scale floats exactly to the smallest integers in the same proportions.

    The unit that those integers count is returned with them.
    """
    listed = costs.tolist()
    distinct = set(listed)
    ratios = [value.as_integer_ratio() for value in distinct]
    denominator = max((below for _, below in ratios), default=1)
    scaled = [above * (denominator // below) for above, below in ratios]
    common = math.gcd(*scaled) or 1
    whole = {cost: value // common for cost, value in zip(distinct, scaled, strict=True)}
    return list(map(whole.__getitem__, listed)), Fraction(common, denominator)
