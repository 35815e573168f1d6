"""Inequalities in the form that the kernel pursues."""

from collections.abc import Callable

import numpy as np

from xailogic.arrays import Ints
from xailogic.backends.oracle import FeatureSet
from xailogic.kernel.extension import view
from xailogic.kernel.memory import NONE, POOL, Memory
from xailogic.models.sums import Comparison
from xailogic.models.trees import Trees

BITS = 36
"""The precision of weights. The rest of 64 bits is room for sums of messages."""


class Goal:
    """One comparison, with its own weights, messages and point beside the memory that goals share.

    `accepts` settles the cells that fall in its rounding band.
    """

    def __init__(
        self,
        label: int,
        comparison: Comparison,
        trees: Trees,
        shared: Memory,
        accepts: Callable[[Ints], bool],
        narrow: bool = True,
    ) -> None:
        comparison = narrowed(comparison, trees) if narrow else comparison
        self.label, self.accepts = label, accepts
        self._comparison, self._roots = comparison, trees.roots[comparison.trees]
        self._message = view(np.zeros(len(shared.message)))
        self._points = np.full((1 + POOL) * shared.features, NONE, np.int64)
        self.point = self._points[: shared.features]
        self.anchor: Ints | None = None
        self.core: FeatureSet = -1
        """Keeping these features of `anchor` is known to rule it out."""

    def enter(self, shared: Memory) -> None:
        """Make it the goal that the kernel pursues."""
        comparison = self._comparison
        shared.trees, shared.bound, shared.sure = (
            len(self._roots),
            comparison.bound,
            comparison.sure,
        )
        shared.roots, shared.weight = self._roots.data, comparison.weights.data
        shared.message, shared.point = self._message, self._points.data

    def restart(self, anchor: Ints) -> None:
        np.asarray(self._message).fill(0)
        self._points.fill(NONE)
        self.core, self.anchor = -1, anchor


def narrowed(comparison: Comparison, trees: Trees) -> Comparison:
    """With weights that span `BITS` bits, rounded up where they spanned more."""
    weights, bound, sure = comparison.weights, comparison.bound, comparison.sure
    if bound == sure and (common := int(np.gcd.reduce(weights))) > 1:
        # Every sum is a multiple of the common factor, so the bound rises to the next one.
        weights, bound = weights // common, -(-bound // common)
        sure = bound
    reach = int(np.maximum.reduceat(abs(weights), trees.roots).sum())
    bound, sure = (max(-reach, min(reach + 1, level)) for level in (bound, sure))
    shift = reach.bit_length() - BITS
    if shift > 0:
        weights, bound = -(-weights >> shift), -(-bound >> shift)
        sure = -(-sure >> shift) + len(comparison.trees)
    else:
        weights, bound, sure = weights << -shift, bound << -shift, sure << -shift
    return Comparison(comparison.trees, weights.astype(np.int64), bound, sure)
