"""How much work a count may take. Counting is #P-hard, so every method needs a point to give up."""

from typing import NamedTuple

from xailogic.errors import LimitError


class TooHard(LimitError):
    """One method of counting gave up. The caller may try another."""


class Effort(NamedTuple):
    """Limits on the work of a count. They are not times, so they act alike on every machine."""

    nodes: int
    """The most nodes of a decision diagram, or of a tree that an ensemble is unfolded into."""
    visits: int
    """The most times, in all, that leaves may be looked at while an ensemble is unfolded."""


BRIEF = Effort(nodes=1 << 18, visits=1 << 27)
"""A fraction of a second of work, for a caller that has another method to fall back on."""
FULL = Effort(nodes=1 << 23, visits=1 << 33)
"""The default, which is about as much as fits in memory."""
