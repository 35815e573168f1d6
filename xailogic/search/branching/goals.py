"""Inequalities in the form that the kernel pursues."""

import numpy as np

from xailogic.models.sums import Comparison, Inequality, TreeSum
from xailogic.search.branching.memory import Memory, addresses
from xailogic.search.oracle import FeatureSet

_BITS = 36
"""The precision of weights. The rest of 64 bits is room for sums of messages."""


class Goal:
    """One inequality, with its own weights and messages beside the memory that all goals share."""

    def __init__(self, body: TreeSum, inequality: Inequality, shared: Memory) -> None:
        comparison = _narrowed(body.comparison(inequality, _BITS), body)
        self.inequality = inequality
        self.limits = len(comparison.trees), comparison.bound, comparison.sure
        self.memory = shared._replace(
            roots=body.trees.roots[comparison.trees],
            weight=comparison.weights,
            message=np.zeros_like(shared.message),
        )
        self._addresses = addresses(self.memory)
        self.address = self._addresses.ctypes.data
        self.core: FeatureSet = -1
        """Keeping these features of the current anchor is known to rule it out."""

    def forget(self) -> None:
        self.memory.message.fill(0)
        self.core = -1


def _narrowed(comparison: Comparison, body: TreeSum) -> Comparison:
    """With weights that span `_BITS` bits, rounded up where they spanned more."""
    weights, bound, sure = comparison.weights, comparison.bound, comparison.sure
    if bound == sure and (common := int(np.gcd.reduce(weights))) > 1:
        # Every sum is a multiple of the common factor, so the bound rises to the next one.
        weights, bound = weights // common, -(-bound // common)
        sure = bound
    reach = int(np.maximum.reduceat(abs(weights), body.trees.roots).sum())
    bound, sure = (max(-reach, min(reach + 1, level)) for level in (bound, sure))
    shift = reach.bit_length() - _BITS
    if shift > 0:
        weights, bound = -(-weights >> shift), -(-bound >> shift)
        sure = -(-sure >> shift) + len(comparison.trees)
    else:
        weights, bound, sure = weights << -shift, bound << -shift, sure << -shift
    return Comparison(comparison.trees, weights.astype(np.int64), bound, sure)
