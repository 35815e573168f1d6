"""Evaluate terms on many instances at once, to guess which of them are equal.

A term's values on a batch of instances are the bits of one Python integer, so a conjunction costs
one `&` for the whole batch. Simulation proves nothing: it only chooses what Z3 is asked.
"""

import random
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from xailogic.arrays import Array, Bools, Ints
from xailogic.backends.oracle import pack, unpack
from xailogic.features.space import CellSet, spans
from xailogic.models.semantics.boolean_circuit import Operation
from xailogic.models.semantics.terms import Terms

_EXACT_BITS = 52
"""Whole numbers of up to this many bits are added exactly as float64."""


class Simulation:
    """The values of some `nodes`, each listed after its parts, on the instances in `cells`."""

    def __init__(self, terms: Terms, nodes: Iterable[int], cells: Ints) -> None:
        self._terms, self.cells = terms, cells
        self.everywhere = (1 << len(cells)) - 1
        """The bits of a term that holds on every instance."""
        self._bits: dict[int, int] = {}
        for node in nodes:
            self._bits[node] = self._evaluate(terms[node])

    def bits(self, term: int) -> int:
        """Return a bit for each instance, which is set where the term holds."""
        return self._bits[term] if term > 0 else self._bits[-term] ^ self.everywhere

    def _evaluate(self, operation: Operation) -> int:
        """Return a node's value on each instance of the batch, as bits, from those of its parts."""
        kind, parts, numbers = operation
        if kind == "all":
            bits = self.everywhere
            for part in parts:
                bits &= self._bits[part] if part > 0 else ~self._bits[-part]
            return bits
        if kind == "decision":
            test, high, low = map(self.bits, parts)
            return test & high | ~test & low
        if kind == "sum":
            return pack(totals(numbers[:-1], self.table(parts)) >= numbers[-1])
        feature, cells = numbers
        size = self._terms.space.axes[feature].size
        return pack(unpack(cells, size)[self._columns[feature]])

    @cached_property
    def _columns(self) -> Ints:
        return np.ascontiguousarray(self.cells.T)

    def table(self, parts: Sequence[int]) -> Bools:
        """Return a row for each of some terms, with its value on each instance."""
        width = (len(self.cells) + 7) // 8
        data = b"".join([self.bits(part).to_bytes(width, "little") for part in parts])
        packed = np.frombuffer(data, np.uint8).reshape(len(parts), width)
        return np.unpackbits(packed, axis=1, count=len(self.cells), bitorder="little").view(bool)


def totals(weights: Sequence[int], table: Bools) -> Array:
    """Return, for each column of the table, the exact total of its true rows' positive weights."""
    if sum(weights).bit_length() <= _EXACT_BITS:
        return np.asarray(np.einsum("p,pi->i", np.array(weights, float), table), dtype=np.int64)
    # Larger weights are added in two parts: their low bits, and all the rest.
    shift = _EXACT_BITS - len(weights).bit_length()
    total, scale = np.zeros(table.shape[1], dtype=object), 1
    while any(weights):
        low = [weight % (1 << shift) for weight in weights]
        total += scale * totals(low, table).astype(object)
        weights, scale = [weight >> shift for weight in weights], scale << shift
    return total


def aimed_at(
    terms: Terms, goals: Sequence[int], rng: np.random.Generator, around: Ints | None = None
) -> Ints:
    """Return a random instance for each goal, changed so that the goal is likely to hold on it.

    Random instances hardly ever reach a deep leaf, so all such leaves would look equal. With
    `around`, each row is a change of that instance.
    """
    rows = rng.integers(terms.space.sizes, size=(len(goals), len(terms.space)))
    if around is not None:
        rows[:] = around
    chooser = random.Random(int(rng.integers(2**32)))
    for row, goal in zip(rows, goals, strict=True):
        for feature, cells in _box_for(terms, goal, chooser).items():
            if around is not None and cells >> int(row[feature]) & 1:
                continue
            # The ends of an interval tell it from intervals that are slightly different.
            first, end = chooser.choice(spans(cells))
            row[feature] = chooser.choice((first, end - 1, chooser.randrange(first, end)))
    return rows


def _box_for(terms: Terms, goal: int, chooser: random.Random) -> dict[int, CellSet]:
    """Follow a goal down to its inputs, with random choices, and return the cells that they need.

    It never goes back on a choice, ignores sums, and gives up on a goal that needs many steps.
    """
    box: dict[int, CellSet] = {}
    waiting = [goal]
    for _ in range(200):
        if not waiting:
            break
        term = waiting.pop()
        kind, parts, numbers = terms[term]
        if kind == "input":
            feature, cells = numbers
            allowed = box.get(feature, terms.space.axes[feature].everything)
            box[feature] = allowed & (cells if term > 0 else ~cells) or allowed
        elif kind == "decision":
            test, high, low = parts
            side, branch = chooser.choice(((test, high), (-test, low)))
            waiting += [branch if term > 0 else -branch, side]
        elif kind == "all" and parts:
            waiting += parts if term > 0 else [-chooser.choice(parts)]
    return box
