"""Merge the equal inner gates of two models, by SAT sweeping.

The method is that of hardware equivalence checking (Kuehlmann, "Dynamic Transition Relation
Simplification for Bounded Property Checking", ICCAD 2004). Simulation gives each node a
*signature*, which is a hash of its values on many instances. Nodes with the same signature are
likely to be equal, and Z3 is asked about them from the inputs upwards. Each proved pair is merged,
which keeps the lemmas about later nodes small. Once the outputs are merged, the miter is false.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from statistics import median_low

import numpy as np

from xailogic.arrays import Ints
from xailogic.backends.oracle import unpack
from xailogic.models.semantics.boolean_circuit import TRUE
from xailogic.models.semantics.terms import Terms
from xailogic.translations.proofs.cones import Cones
from xailogic.translations.proofs.linear_sums import LinearSums
from xailogic.translations.proofs.obligations import SmtProof
from xailogic.translations.proofs.simulation import Simulation, aimed_at, totals

_BATCH = 2048
"""How many instances are simulated at once."""
_RARE = 8
"""A node that has one of its values on fewer random instances than this gets its own instances."""
_CANDIDATES = 4
"""How many earlier nodes with its signature a node is compared with."""
_MOST_ABANDONED = 8
"""After Z3 has run out of effort on this many lemmas, only linear sums are still compared."""


class Sweep:
    """The sweeping of one miter: the term `differ`, over two models' terms for their classes."""

    def __init__(
        self, terms: Terms, left: Sequence[int], right: Sequence[int], differ: int, proof: SmtProof
    ) -> None:
        self.terms, self._differ = terms, differ
        self.left, self.right = set(terms.cone(left)), set(terms.cone(right))
        """The nodes of each model."""
        self.cones = Cones(terms, proof)
        self._sums = LinearSums(self.cones)
        self._nodes = terms.cone([TRUE, differ, *left, *right])
        self._rng = np.random.default_rng(0)
        space = terms.space
        cells = self._rng.integers(space.sizes, size=(_BATCH, len(space)))
        self.random = Simulation(terms, self._nodes, cells)
        """The values of all nodes on random instances."""
        # A node and its negation must get one signature, so take the one that starts with false.
        self._terms = [-node if self.random.bits(node) & 1 else node for node in self._nodes]
        self._signatures = [0] * len(self._nodes)
        self.suspects: list[Ints] = []
        """Batches of the simulated instances on which the miter holds."""
        self.batches: list[Ints] = []
        """All the simulated instances."""
        self._record(self.random)
        for batch in self._aimed_batches():
            self._record(Simulation(terms, self._nodes, batch))

    def _record(self, simulation: Simulation) -> None:
        """Add a batch's values to the signatures, and keep the instances that may be witnesses."""
        width = (len(simulation.cells) + 7) // 8
        self._signatures = [
            # An integer's own hash is its remainder, which is the same for many single bits.
            hash((signature, simulation.bits(term).to_bytes(width)))
            for signature, term in zip(self._signatures, self._terms, strict=True)
        ]
        self.batches.append(simulation.cells)
        if differing := simulation.bits(self._differ):
            self.suspects.append(simulation.cells[unpack(differing, len(simulation.cells))])

    @cached_property
    def _summands(self) -> set[int]:
        """The nodes that a sum reads."""
        sums = (self.terms[node] for node in self._nodes if self.terms[node].kind == "sum")
        return {abs(part) for operation in sums for part in operation.parts}

    def _is_wanted(self, node: int) -> bool:
        """Return whether merging a node can help. The first model's other nodes only add work."""
        return node in self._summands or (node in self.right and node not in self.left)

    def _aimed_batches(self) -> Iterator[Ints]:
        """Yield instances that aim at the values which random instances have hardly shown."""
        goals = [
            term
            for node in self._nodes
            if node != TRUE and self._is_wanted(node)
            for term in (node, -node)
            if self.random.bits(term).bit_count() < _RARE
        ] * 2
        for start in range(0, len(goals), 2 * _BATCH):
            yield aimed_at(self.terms, goals[start : start + 2 * _BATCH], self._rng)

    @cached_property
    def differ(self) -> int:
        """The miter, with every pair of nodes merged that Z3 proves equal."""
        signed = list(zip(self._signatures, self._terms, strict=True))
        wanted = {signature for signature, term in signed if self._is_wanted(abs(term))}
        earlier: dict[int, list[int]] = defaultdict(list)
        # The miter's own nodes are left out: `_rebuilt` simplifies them.
        in_models = self.left | self.right | {TRUE}
        for signature, term in signed:
            if signature not in wanted or abs(term) not in in_models:
                continue
            for candidate in earlier[signature][-_CANDIDATES:]:
                if self._equal(candidate, term):
                    self.cones.merged[abs(term)] = candidate if term > 0 else -candidate
                    break
            else:
                earlier[signature].append(term)
        return self._rebuilt()

    def _equal(self, first: int, second: int) -> bool:
        """Return whether Z3 proves two terms equal, as linear sums or else by their cones."""
        both_sums = self.terms[first].kind == self.terms[second].kind == "sum"
        if both_sums and self._sums.equal(first, second, self.slope(first, second)):
            return True
        return self.cones.proof.abandoned < _MOST_ABANDONED and self.cones.equal(first, second)

    def slope(self, first: int, second: int) -> Fraction:
        """Guess by how much the sum of one gate rises when that of another rises by 1."""
        ours, theirs = (
            np.diff(totals(numbers[:-1], self.random.table(parts)[:, :128])).tolist()
            for _, parts, numbers in (self.terms[first], self.terms[second])
        )
        slopes = [Fraction(rise, run) for run, rise in zip(ours, theirs, strict=True) if run]
        return median_low(slopes or [Fraction(1)])

    def _rebuilt(self) -> int:
        """Build the miter again from the representatives, which lets `Terms` simplify it."""
        new: dict[int, int] = {}

        def renewed(term: int) -> int:
            term = self.cones.representative(term)
            return new.get(term, term) if term > 0 else -new.get(-term, -term)

        # The nodes that only merged nodes read are no longer needed.
        needed = {abs(self.cones.representative(self._differ))}
        for node in reversed(self._nodes):
            if node in needed:
                needed.update(map(abs, self.cones.definition(node).parts))
        for node in sorted(needed):
            kind, old, numbers = self.terms[node]
            parts = tuple(map(renewed, old))
            if parts == old:
                continue
            if kind == "all":
                new[node] = self.terms.all_of(parts)
            elif kind == "decision":
                new[node] = self.terms.decision(*parts)
            else:
                new[node] = self.terms.at_least(zip(numbers, parts, strict=False), numbers[-1])
        return renewed(self._differ)
