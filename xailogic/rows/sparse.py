"""Sparse matrices, whose absent entries are zeros to some sources and gaps to others."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from xailogic.arrays import Array
from xailogic.errors import DataError
from xailogic.features.feature import Feature


def densified(features: Sequence[Feature], sparse: Any) -> Array:
    matrix: Array = sparse.toarray()
    rules = {feature.intake.absent for feature in features}
    if rules <= {"zero"}:
        return matrix
    stored = sparse.tocoo(copy=True)
    stored.data[:] = 1
    absent = stored.toarray() == 0
    if "refused" in rules and absent.any():
        raise DataError(
            "the source's steps treat an absent entry of a sparse matrix unlike any value,"
            " so its rows must be dense"
        )
    return np.where(absent, np.float32(np.nan), matrix)
