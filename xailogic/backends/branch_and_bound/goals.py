"""Goals: linear inequalities on the leaves, in the form in which the kernel searches for them.

The *kernel* is the compiled branch and bound (see `kernel/memory.py`). It looks for a point whose
leaves' integer weights add up to at least `bound`. A sum from `sure` upwards certainly has the
wanted class. The sums between the two are the *rounding band*, in which only the model's own
floating-point arithmetic can tell.

Two things that the kernel learns are kept with a goal from one search to the next: its *messages*,
which are the Lagrange multipliers of the bound, and the last points that it tried. They hold for
one *anchor*, which is the cells of the row being explained.
"""

from collections.abc import Callable
from fractions import Fraction

import numpy as np

from xailogic.arrays import Ints
from xailogic.backends.branch_and_bound.leaf_masks import NO_MASKS, LeafMasks, leaf_masks
from xailogic.backends.oracle import ALL_FEATURES, FeatureSet
from xailogic.kernel.extension import view
from xailogic.kernel.memory import NONE, POOL_SIZE, Memory
from xailogic.models.sums import Comparison
from xailogic.models.trees import Trees

BITS = 36
"""The precision of the kernel's weights. The rest of 64 bits is room for sums of messages."""


class Goal:
    """One inequality, with what the kernel has learnt about it for the current row.

    All the goals of a model share one `Memory`, but each has its own weights, messages and points.
    Goals are tried by increasing `order`. `accepts` says whether a point of the rounding band is
    really wanted. Without `narrow`, the weights must already fit in `BITS`. Its masks of leaves may
    take up to `mask_room` words.
    """

    def __init__(
        self,
        order: int,
        comparison: Comparison,
        trees: Trees,
        shared: Memory,
        accepts: Callable[[Ints], bool],
        narrow: bool = True,
        mask_room: int = 0,
    ) -> None:
        comparison = narrowed(comparison, trees) if narrow else comparison
        self.order, self.accepts = order, accepts
        self.level = comparison.bound, comparison.scale
        self._comparison, self._roots = comparison, trees.roots[comparison.trees]
        self._trees, self._mask_room = trees, mask_room
        self._masks: LeafMasks = NO_MASKS
        self._messages = view(np.zeros(len(shared.message)))
        self._points = np.full((1 + POOL_SIZE) * shared.features, NONE, np.int64)
        self.point = self._points[: shared.features]
        """The kernel's current point, with its cells numbered through all the features."""
        self.anchor: Ints | None = None
        self.core: FeatureSet = ALL_FEATURES
        """Features of `anchor` that are proved to rule the goal out, if any are known."""

    def install(self, shared: Memory) -> None:
        """Make this the goal that the kernel searches for."""
        comparison = self._comparison
        shared.trees, shared.roots = len(self._roots), self._roots.data
        shared.weight = comparison.weights.data
        shared.bound, shared.sure = comparison.bound, comparison.sure
        shared.message, shared.point = self._messages, self._points.data
        self._masks.install(shared)

    def add_masks(self, shared: Memory) -> None:
        """Build the masks, if that is still to be tried. The goal must be the installed one."""
        if self._mask_room:
            self._masks = leaf_masks(shared, self._trees, self._comparison, self._mask_room)
            self._mask_room = 0

    def restart(self, anchor: Ints) -> None:
        """Forget all that was learnt about the previous row."""
        np.asarray(self._messages).fill(0)
        self._points.fill(NONE)
        self.core, self.anchor = ALL_FEATURES, anchor


def narrowed(comparison: Comparison, trees: Trees) -> Comparison:
    """Scale a comparison so that the trees' largest weights add up to about `2**BITS`.

    Weights that lose bits are rounded up, and the rounding band widens to make up for that.
    """
    weights, bound, sure = comparison.weights, comparison.bound, comparison.sure
    common = max(1, int(np.gcd.reduce(weights))) if bound == sure else 1
    if common > 1:
        # Every sum is a multiple of the common factor, so the bound rises to the next one.
        weights = weights // common
        bound = sure = -(-bound // common)
    largest = int(np.maximum.reduceat(abs(weights), trees.roots).sum())
    bound, sure = (max(-largest, min(largest + 1, level)) for level in (bound, sure))
    shift = largest.bit_length() - BITS
    if shift > 0:
        # Negating before and after a shift rounds up. Each tree's weight rises by less than 1.
        weights, bound = -(-weights >> shift), -(-bound >> shift)
        sure = -(-sure >> shift) + len(comparison.trees)
    else:
        weights, bound, sure = weights << -shift, bound << -shift, sure << -shift
    scale = float(Fraction(comparison.scale) / common / Fraction(2) ** shift)
    return Comparison(comparison.trees, weights.astype(np.int64), bound, sure, scale)
