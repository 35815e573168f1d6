"""The linear threshold gate, of which circuits and networks are made.

Every signal is +1 or -1, and a gate *fires* when it gives +1. A wire *agrees* when its signal has
the sign of its weight. Solvers see a gate in an equivalent form with positive weights only: the
absolute weights of the agreeing wires must add up to at least some number.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from xailogic.models.semantics.terms import Terms


class Gate(NamedTuple):
    """A gate that fires when the weighted sum of its sources is at least its threshold."""

    sources: tuple[int, ...]
    weights: tuple[int, ...]
    threshold: int

    @classmethod
    def counting(cls, sources: Sequence[int], weights: Sequence[int], least: int) -> "Gate":
        """Build the gate that fires when its agreeing wires weigh at least `least`."""
        return cls(tuple(sources), tuple(weights), 2 * least - sum(map(abs, weights)))

    @classmethod
    def merging(cls, wires: Iterable[tuple[int, int]], threshold: int) -> "Gate":
        """Build a gate from (source, weight) pairs, adding up the weights of each source."""
        weights: Counter[int] = Counter()
        for source, weight in wires:
            weights[source] += weight
        sources = tuple(sorted(source for source, weight in weights.items() if weight))
        return cls(sources, tuple(weights[source] for source in sources), threshold)

    @property
    def wires(self) -> Iterator[tuple[int, int]]:
        return zip(self.sources, self.weights, strict=True)

    @property
    def least(self) -> int:
        """The weight of agreeing wires at which it fires.

        It is 0 if the gate always fires, and one more than all the wires weigh if it never does.
        """
        total = sum(map(abs, self.weights))
        return min(max(0, (self.threshold + total + 1) // 2), total + 1)


def gate_term(terms: Terms, weights: Sequence[int], sources: Sequence[int], threshold: int) -> int:
    """Build the term that a gate fires, given the terms that say that its sources are +1.

    A source is 2b - 1, where b is its term's truth as 0 or 1. So the gate fires where the weighted
    sum of the b reaches half of the threshold plus all the weights.
    """
    half_rounded_up = (threshold + sum(weights) + 1) // 2
    return terms.at_least(zip(weights, sources, strict=True), half_rounded_up)


def duel(first: Gate, second: Gate) -> Gate:
    """Build a gate that fires where the first gate's score is at least the second's.

    A gate's score is its weighted sum less its threshold.
    """
    wires = [*first.wires, *((source, -weight) for source, weight in second.wires)]
    return Gate.merging(wires, first.threshold - second.threshold)
