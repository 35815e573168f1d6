"""Turn models of several classes into threshold circuits. The paper's languages have only two.

A circuit holds several classes as *scores*, of which the first highest wins. The other forms here
are made from *indicators*: one gate for each class, which fires where the model gives that class. A
*duel* is a gate that compares two scores.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from xailogic.models.body import Body
from xailogic.models.circuits import Circuit, Gate, Network
from xailogic.models.circuits.gate import duel
from xailogic.models.sums import Ensemble, Inequality
from xailogic.models.sums.tree_sum import RULE_BITS
from xailogic.models.trees import LEAF, DecisionTree, Trees
from xailogic.translations.errors import check_size
from xailogic.translations.rounding.exact_sums import ExactEnsemble


class _Wiring:
    """A threshold circuit being built. A method that adds gates returns the last one's signal."""

    def __init__(self, inputs: int, limit: int) -> None:
        self._inputs, self._limit, self._wires = inputs, limit, 0
        self._gates: list[Gate] = []
        self._signals: dict[Gate, int] = {}

    def append(self, gate: Gate) -> int:
        """Add a gate, even if the circuit already has an equal one."""
        self._wires += len(gate.sources)
        check_size("the circuit would have at least {} wires", self._wires, self._limit)
        self._gates.append(gate)
        return self._inputs + len(self._gates) - 1

    def add(self, gate: Gate) -> int:
        """Add a gate, or reuse an equal one that was added in this way."""
        if gate not in self._signals:
            self._signals[gate] = self.append(gate)
        return self._signals[gate]

    def all_of(self, wires: Iterable[tuple[int, int]]) -> int:
        """Add an AND. Each wire is a signal, with 1 if it must be on and -1 if it must be off."""
        wires = list(dict.fromkeys(wires))
        return self.add(Gate.merging(wires, len(wires)))

    def any_of(self, signals: Iterable[int]) -> int:
        """Add an OR of some signals."""
        sources = tuple(dict.fromkeys(signals))
        return self.add(Gate.counting(sources, (1,) * len(sources), 1))

    def leaf(self, trees: Trees, leaf: int) -> int:
        """Add a gate that fires where a leaf is reached: the AND of the tests on its path."""
        return self.all_of(
            (trees.test.item(parent), 1 if trees.high[parent] == child else -1)
            for parent, child in trees.path(leaf)
        )

    def circuit(self, output: int | tuple[int, ...]) -> Circuit:
        """Return the finished circuit, with one output or with a score for each class."""
        return Circuit("th", self._inputs, tuple(self._gates), output)

    def indicators(self, body: Body, labels: Sequence[int]) -> list[int]:
        """Add an indicator for each of some classes, and return their signals.

        For a sum of floats, an indicator fires wherever the model may give the class.
        """
        if isinstance(body, DecisionTree):
            leaves = [body.trees.leaves[body.gives == label].tolist() for label in labels]
            return [self.any_of([self.leaf(body.trees, n) for n in own]) for own in leaves]
        if isinstance(body, Ensemble):
            return self._by_inequalities(body, labels)
        assert isinstance(body, Circuit | Network)
        return self._by_duels(body.circuit if isinstance(body, Network) else body, labels)

    def _by_inequalities(self, body: Ensemble, labels: Sequence[int]) -> list[int]:
        """Add an ensemble's indicators, from a gate for each inequality between its sums."""
        leaf = cache(lambda node: self.leaf(body.trees, node))

        def holds(need: Inequality) -> tuple[int, int]:
            sides = body.comparison(need, RULE_BITS)
            used = np.flatnonzero(sides.weights).tolist()
            wires = [(leaf(node), int(sides.weights[node])) for node in used]
            # A leaf's gate gives 2b - 1 for a bit b, so the bound on the bits moves likewise.
            threshold = 2 * sides.bound - sum(weight for _, weight in wires)
            return self.add(Gate.merging(wires, threshold)), 1

        ways_by_class = [
            [self.all_of(map(holds, way.needs)) for way in body.ways({label})] for label in labels
        ]
        return [ways[0] if len(ways) == 1 else self.any_of(ways) for ways in ways_by_class]

    def _by_duels(self, source: Circuit, labels: Sequence[int]) -> list[int]:
        """Copy a circuit, and add indicators that fire where a class wins all of its duels."""
        signals = list(range(source.inputs))
        scores: dict[int, Gate] = {}
        for signal, gate in enumerate(source.gates, source.inputs):
            gate = gate._replace(sources=tuple(signals[read] for read in gate.sources))
            if source.gives_scores and signal in source.outputs:
                scores[source.outputs.index(signal)] = gate
                # Duels replace the score. A constant gate keeps the later signals in place.
                gate = Gate((), (), 0)
            signals.append(self.append(gate))

        def wins(own: int) -> list[tuple[int, int]]:
            if not scores:
                return [(signals[source.outputs[0]], 1 if own == 1 else -1)]
            # The earlier class of each pair wins a tie.
            pairs = [sorted((own, rival)) for rival in sorted(scores) if rival != own]
            return [
                (self.add(duel(scores[earlier], scores[later])), 1 if earlier == own else -1)
                for earlier, later in pairs
            ]

        return [
            self.all_of(wins(label)) if label in source.gives else self.any_of(())
            for label in labels
        ]


def has_scores(body: Body) -> bool:
    """Return whether a body picks its class from scores, and not by one gate or one sum."""
    circuit = body.circuit if isinstance(body, Network) and body.outputs > 1 else body
    return isinstance(body, Ensemble) or (isinstance(circuit, Circuit) and circuit.gives_scores)


def with_scores(body: Body, inputs: int, classes: int, limit: int) -> Circuit:
    """Return a circuit with the body's own scores, or with its indicators if it has none."""
    if isinstance(body, Network):
        return body.circuit
    if isinstance(body, Circuit):
        return body if body.kind == "th" else replace(body, kind="th")
    if not isinstance(body, ExactEnsemble) or body.cutoffs is not None:
        return with_indicators(body, inputs, classes, limit)
    wiring = _Wiring(inputs, limit)
    values, base, _ = body.whole
    scoring_leaves = np.flatnonzero(values.any(axis=1)).tolist()
    leaves = {leaf: wiring.leaf(body.trees, leaf) for leaf in scoring_leaves}
    # A leaf's gate gives 2b - 1 for a bit b, so each of these has twice its score as its margin.
    gates = [
        Gate.merging(
            [(signal, column[leaf]) for leaf, signal in leaves.items()], -2 * start - sum(column)
        )
        for column, start in zip(values.T.tolist(), base, strict=True)
    ]
    return wiring.circuit(tuple(map(wiring.append, gates)))


def with_indicators(body: Body, inputs: int, classes: int, limit: int) -> Circuit:
    """Return a circuit whose scores only copy the body's indicators.

    Its other gates can then be replaced by any gates that fire alike, without changing a score.
    """
    wiring = _Wiring(inputs, limit)
    indicators = wiring.indicators(body, range(classes))
    copies = (Gate.counting([indicator], [1], 1) for indicator in indicators)
    return wiring.circuit(tuple(map(wiring.append, copies)))


def one_against_rest(body: Body, inputs: int, label: int, limit: int) -> Body:
    """Return a body that is positive where `body` gives the class `label`. A tree stays a tree."""
    if isinstance(body, DecisionTree):
        return DecisionTree(body.trees, (body.label == label).astype(np.int64))
    wiring = _Wiring(inputs, limit)
    return wiring.circuit(*wiring.indicators(body, [label]))


def with_selectors(body: Body, inputs: int, classes: int, limit: int) -> Body:
    """Return a two-class body with one more input, a selector, for each class.

    It is positive where `body` may give a class whose selector is on.
    """
    if isinstance(body, DecisionTree):
        # Each leaf becomes a test of its class's selector, above two new leaves 0 and 1.
        trees, count = body.trees, len(body.trees.test)
        test, low = trees.test.copy(), trees.low.copy()
        test[trees.leaves] = inputs + body.gives
        low[trees.leaves] = count + 2 * np.arange(len(trees.leaves))
        added = np.full(2 * len(trees.leaves), LEAF)
        low = np.append(low, added)
        grown, old = Trees.build(trees.roots, np.append(test, added), low, low + 1)
        return DecisionTree(grown, np.maximum(old - count, 0) % 2)
    wiring = _Wiring(inputs + classes, limit)
    indicators = enumerate(wiring.indicators(body, range(classes)), inputs)
    selected = [wiring.all_of([(selector, 1), (signal, 1)]) for selector, signal in indicators]
    return wiring.circuit(wiring.any_of(selected))
