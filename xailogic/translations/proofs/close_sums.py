"""Guess witnesses for two models whose gates have nearly the same sums.

A gate's *margin* is its sum less its threshold. One wrong weight among thousands changes the class
only where its wire is on and the margin is close to 0. Random instances miss that, and Z3 is slow
to find it. So this search starts where the two margins are furthest apart, keeps them apart, and
walks to where 0 lies between them.

A threshold that is off by one shows only on an exact tie. Weights that were floats end in many zero
bits, and so the few that do not must cancel each other's low bits. The search settles those bits
first, from the lowest up, and then keeps them as they are.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Bools, Floats, Ints
from xailogic.translations.proofs.simulation import Simulation, aimed_at, totals
from xailogic.translations.proofs.sweeping import Sweep
from xailogic.translations.rounding.local_search import Survey, towards_zero

_FEWEST_PARTS = 12
"""Z3 needs no help with a sum that has fewer parts than this."""
_MOST_PAIRS = 64
_MOST_DISAGREEMENT = 0.1
"""Two gates are no pair if they disagree on more than this share of the random instances."""
_STARTS = 16
"""From how many instances the walks for one pair start."""
_ROUNDS = 16
"""How many rounds the first walks take. Each later pass over the starts takes twice as many."""
_RARE_SHARE = 0.15
"""A low bit is rare if no more than this share of the weights have it or a lower one."""
_ATTEMPTS = 256
"""How many instances are tried for settling one more low bit."""


def between_close_sums(sweep: Sweep, rng: np.random.Generator) -> Iterator[Ints] | None:
    """Return endless batches of guesses, or `None` if the models have no such pair of gates."""
    pairs = [_Pair(sweep, *gates) for gates in islice(_close_gates(sweep), _MOST_PAIRS)]
    return _walks(pairs, rng) if pairs else None


def _close_gates(sweep: Sweep) -> Iterator[tuple[int, int]]:
    """Yield each unmerged sum of the second model, after the first model's sum most like it."""
    terms, simulation = sweep.terms, sweep.random

    def wide_sums(nodes: set[int]) -> list[int]:
        sums = [node for node in sorted(nodes, reverse=True) if terms[node].kind == "sum"]
        return [node for node in sums if len(terms[node].parts) >= _FEWEST_PARTS]

    ours = [term for node in wide_sums(sweep.left - sweep.right) for term in (node, -node)]
    if not ours:
        return
    for gate in wide_sums(sweep.right - sweep.left - sweep.cones.merged.keys()):
        bits = simulation.bits(gate)
        misses = {term: (simulation.bits(term) ^ bits).bit_count() for term in ours}
        partner = min(ours, key=misses.__getitem__)
        if misses[partner] <= _MOST_DISAGREEMENT * len(simulation.cells):
            yield abs(partner), gate


class _Margins(NamedTuple):
    """Two gates' margins on some instances, both in the units of the first gate's weights."""

    ours: Floats
    theirs: Floats
    parts: Bools
    """For each instance, the values of the first gate's parts."""

    @property
    def apart(self) -> Floats:
        return np.asarray(abs(self.ours - self.theirs))

    @property
    def stay_apart(self) -> Bools:
        """For each instance, whether its margins are about as far apart as the first one's."""
        return np.asarray(self.apart >= 0.75 * self.apart[0])

    def settled_bits(self, most: int) -> Ints:
        """Count, up to `most`, the low bits that each instance need not change to be a witness.

        With k of them, adding some multiple of 2**k to both margins puts 0 between the two.
        """
        low, high = np.minimum(self.ours, self.theirs), np.maximum(self.ours, self.theirs)
        steps = 2.0 ** np.arange(1, most + 1)[:, None]
        return np.asarray((high // steps * steps >= low).sum(axis=0))


class _Pair:
    """A gate of each model, and the walks towards instances on which just one of them fires."""

    def __init__(self, sweep: Sweep, first: int, second: int) -> None:
        self._sweep, self._terms = sweep, sweep.terms
        self._gates = self._terms[first], self._terms[second]
        self._nodes = self._terms.cone(self._gates[0].parts + self._gates[1].parts)
        self._slope = sweep.slope(first, second) or 1
        weights = self._gates[0].numbers[:-1]
        self._zeros = np.array([(weight & -weight).bit_length() - 1 for weight in weights])
        """The number of zero bits at the end of each of the first gate's weights."""
        self._rare_bits = min(int(np.quantile(self._zeros, _RARE_SHARE)), 52)
        """How many low bits are 0 in most of those weights."""

    def walk(self, turn: int, rng: np.random.Generator) -> Iterator[Ints]:
        """Yield the guesses of a walk from the start with the number `turn`."""
        start = self._with_low_bits_settled(self._starts[turn], rng)
        return towards_zero(self._survey, self._terms.space, start, rng)

    @cached_property
    def _starts(self) -> Ints:
        """The simulated instances whose margins are furthest apart, and then nearest to 0."""
        batches = self._sweep.batches
        ours, theirs = np.concatenate([self._margins(batch)[:2] for batch in batches], axis=1)
        order = np.lexsort((abs(ours + theirs), -abs(ours - theirs)))
        return np.asarray(np.concatenate(batches)[order[:_STARTS]])

    def _with_low_bits_settled(self, here: Ints, rng: np.random.Generator) -> Ints:
        """Change an instance so that the rare low bits of its margins are those of a witness."""
        parts, settled = np.array(self._gates[0].parts), 0
        for _ in range(2 * self._rare_bits):
            # The next bit flips when a part whose weight ends there is turned on or off.
            useful = parts[self._zeros <= max(settled, self._zeros.min())]
            goals = rng.choice(np.concatenate([useful, -useful]), _ATTEMPTS).tolist()
            rows = np.vstack([here, aimed_at(self._terms, goals, rng, around=here)])
            margins = self._margins(rows)
            counts = np.where(margins.stay_apart, margins.settled_bits(self._rare_bits), -1)
            best = rng.choice(np.flatnonzero(counts == counts.max()))
            here, settled = rows[best], counts[best]
            if settled == self._rare_bits:
                break
        return here

    def _survey(self, cells: Ints) -> Survey:
        """Measure the mean of the two margins, and allow the changes that lose no progress."""
        margins = self._margins(cells)
        settled = margins.settled_bits(self._rare_bits)
        allowed = margins.stay_apart & (settled >= settled[0])
        return Survey((margins.ours + margins.theirs) / 2, margins.parts, allowed)

    def _margins(self, cells: Ints) -> _Margins:
        """Simulate both gates on some instances, and return their margins in the same units."""
        simulation = Simulation(self._terms, self._nodes, cells)
        tables = [simulation.table(gate.parts) for gate in self._gates]
        # Sums past the range of floats are measured in larger units.
        unit = 1 << max(0, sum(self._gates[0].numbers).bit_length() - 500)
        margins = []
        for gate, table, slope in zip(self._gates, tables, (1, self._slope), strict=True):
            *weights, bound = gate.numbers
            # A gate changes its value half a unit below its bound.
            doubled = 2 * (totals(weights, table).astype(object) - bound) + 1
            margins.append(doubled * slope.denominator / (2 * unit * slope.numerator))
        return _Margins(margins[0].astype(float), margins[1].astype(float), tables[0].T)


def _walks(pairs: list[_Pair], rng: np.random.Generator) -> Iterator[Ints]:
    """Yield the guesses of ever longer walks, for each pair and each of its starts in turn."""
    rounds = _ROUNDS
    while True:
        for turn in range(_STARTS):
            for pair in pairs:
                yield from islice(pair.walk(turn, rng), rounds)
        rounds *= 2
