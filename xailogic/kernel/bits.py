"""Bit operations. The compiled kernel replaces each with one instruction of the processor."""

from xailogic.kernel.memory import Word


def lowest_bit(word: Word) -> int:
    """Return the position of the lowest set bit of a word that is not zero."""
    return (word & -word).bit_length() - 1
