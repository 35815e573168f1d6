"""Building a goal's masks of leaves, with which `kernel/leaf_masks.py` searches for few changes."""

from typing import NamedTuple

import numpy as np

from xailogic.arrays import Array, Ints
from xailogic.kernel import extension
from xailogic.kernel.extension import view
from xailogic.kernel.memory import MOST_CHANGES, NONE, Memory
from xailogic.models.sums import Comparison
from xailogic.models.trees import Trees


class LeafMasks(NamedTuple):
    """The arrays of `Memory` that have the same names. With no words, there are no masks."""

    mask_words: int
    tree_word: Ints
    bit_weight: Ints
    masks: Array
    alive: Array

    def install(self, memory: Memory) -> None:
        """Make these the masks that the kernel uses."""
        memory.mask_words = self.mask_words
        if self.mask_words:
            memory.tree_word, memory.bit_weight = view(self.tree_word), view(self.bit_weight)
            memory.masks, memory.alive = view(self.masks), view(self.alive)


NO_MASKS = LeafMasks(0, *np.zeros((4, 0), np.int64))


def leaf_masks(memory: Memory, trees: Trees, comparison: Comparison, most_words: int) -> LeafMasks:
    """Build and install the masks of an inequality's trees, unless they need too many words."""
    leaves = trees.leaves[np.isin(trees.tree[trees.leaves], comparison.trees)]
    counts = np.bincount(trees.tree[leaves], minlength=len(trees))[np.sort(comparison.trees)]
    words, cells = -(-counts // 64), memory.offsets[memory.features]
    width = int(words.sum())
    if not 0 < 2 * cells * width <= most_words:
        return NO_MASKS
    # Sort the leaves by tree and by falling weight, and then pad each tree to whole words.
    leaves = leaves[np.lexsort((-comparison.weights[leaves], trees.tree[leaves]))]
    tree_word = words.cumsum() - words
    bits = np.arange(len(leaves)) + (64 * tree_word - (counts.cumsum() - counts)).repeat(counts)
    leaf_of_bit = np.full(64 * width, NONE)
    leaf_of_bit[bits] = leaves
    deepest = MOST_CHANGES * cells.bit_length()
    masks, alive = (np.zeros(rows * width, np.uint64) for rows in (2 * cells, deepest + 1))
    made = LeafMasks(width, tree_word, comparison.weights[leaf_of_bit], masks, alive)
    made.install(memory)
    extension.fill_masks(memory, view(leaf_of_bit), view(trees.parent))
    return made
