"""Circuits of linear threshold gates.

The three languages differ in their weights: "th" allows any integers, "th-small" allows those up to
the square of the number of inputs, and "th-unit" allows only 1 and -1.

A circuit is a *body*: the part of a model that turns the truth of its conditions into a class.
`models/body.py` documents the methods that it overrides.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations
from typing import Literal, NamedTuple

import numpy as np

from xailogic.arrays import Array, Ints
from xailogic.errors import ModelError
from xailogic.features.conditions import Truth
from xailogic.models.body import Body, BodyRules
from xailogic.models.circuits.encoding import threshold_rules
from xailogic.models.circuits.gate import Gate, duel, gate_term
from xailogic.models.exact_numbers import bits, numeral
from xailogic.models.facts.parsing import (
    FactTables,
    children_first,
    declared,
    in_order,
    integer,
    numbered,
)
from xailogic.models.semantics.terms import Terms

CircuitKind = Literal["th", "th-small", "th-unit"]


def small_weight(inputs: int) -> int:
    """Return the largest weight that "th-small" allows on so many inputs."""
    return max(2, inputs) ** 2


def check_gate(name: object, gate: Gate, kind: CircuitKind, inputs: int) -> None:
    """Refuse a gate that its language does not allow."""
    if len(gate.sources) != len(gate.weights):
        raise ModelError(f"gate {name} has {len(gate.sources)} wires, {len(gate.weights)} weights")
    if len(set(gate.sources)) != len(gate.sources):
        raise ModelError(f"gate {name} has two wires from one source")
    if kind == "th-unit" and (bad_weights := set(gate.weights) - {1, -1}):
        weight = numeral(min(bad_weights))
        raise ModelError(f"gate {name} has the weight {weight}, but th-unit allows only 1 and -1")
    if kind == "th-small" and max(map(abs, gate.weights), default=0) > small_weight(inputs):
        raise ModelError(
            f"gate {name} has a weight past {small_weight(inputs)},"
            f" the most that th-small allows on {inputs} inputs"
        )


class _Level(NamedTuple):
    """The gates of one depth as arrays, so that they can be evaluated together."""

    signals: Ints
    starts: Ints
    """Where each gate's wires start in `sources` and `weights`."""
    sources: Ints
    weights: Array
    thresholds: Array


@dataclass(frozen=True, eq=False)
class Circuit(Body):
    """A list of gates, each of which reads earlier signals.

    The *signals* are numbered from 0: first the `inputs`, which are the conditions, and then the
    gates.
    """

    kind: CircuitKind
    inputs: int
    gates: tuple[Gate, ...]
    output: int | tuple[int, ...]
    """The signal that gives the class.

    With two classes, it may be one gate, which fires for the second class. Otherwise it is a gate
    for each class, which no other gate reads. Such a gate's sum less its threshold is the class's
    score, and the first highest score wins.
    """

    def __post_init__(self) -> None:
        for number, gate in enumerate(self.gates):
            check_gate(number, gate, self.kind, self.inputs)
            signal = self.inputs + number
            if gate.sources and not 0 <= min(gate.sources) <= max(gate.sources) < signal:
                raise ModelError(f"gate {number} is on a cycle, or reads what is not before it")
        for output in self.outputs:
            if not 0 <= output - self.inputs < len(self.gates):
                raise ModelError(f"the output, signal {output}, is not a gate")
        if self.gives_scores:
            scores = set(self.outputs)
            if len(scores) < max(2, len(self.outputs)):
                raise ModelError("a circuit with scores needs two or more, each from its own gate")
            if any(not scores.isdisjoint(gate.sources) for gate in self.gates):
                raise ModelError("a gate that gives a score cannot be read by another")

    @property
    def gives_scores(self) -> bool:
        return isinstance(self.output, tuple)

    @property
    def outputs(self) -> tuple[int, ...]:
        return self.output if isinstance(self.output, tuple) else (self.output,)

    def moved_output(self, signals: Sequence[int]) -> int | tuple[int, ...]:
        """Return the `output` for a circuit that has this one's signal `s` at `signals[s]`."""
        moved = tuple(signals[output] for output in self.outputs)
        return moved if self.gives_scores else moved[0]

    @property
    def _output_gates(self) -> list[Gate]:
        return [self.gates[output - self.inputs] for output in self.outputs]

    @property
    def gives(self) -> Ints:
        return np.arange(max(2, len(self.outputs)))

    @property
    def language(self) -> str:
        return self.kind

    @cached_property
    def edges(self) -> int:
        return sum(len(gate.sources) for gate in self.gates)

    @cached_property
    def size(self) -> int:
        stored = Counter(chain.from_iterable(gate.weights for gate in self.gates))
        stored.update(gate.threshold for gate in self.gates)
        return self.edges + sum(bits(weight) * count for weight, count in stored.items())

    @property
    def width(self) -> int:
        # Each level costs a fixed time, which deep circuits must share among many points.
        return (self.edges + self.inputs) // min(len(self._levels), 64)

    @property
    def reads(self) -> Ints:
        return np.arange(self.inputs)

    @cached_property
    def depths(self) -> list[int]:
        """The length of the longest path to each signal, which is 0 for an input."""
        depths = [0] * self.inputs
        for gate in self.gates:
            depths.append(1 + max(map(depths.__getitem__, gate.sources), default=0))
        return depths

    @cached_property
    def _levels(self) -> list[_Level]:
        """The gates by depth. A level whose sums could overflow int64 holds Python's integers."""
        members: list[list[int]] = [[] for _ in range(max(self.depths))]
        for signal in range(self.inputs, len(self.depths)):
            members[self.depths[signal] - 1].append(signal)
        levels = []
        for signals in members:
            gates = [self.gates[signal - self.inputs] for signal in signals]
            # `reduceat` cannot sum nothing, so a gate with no wires gets one of weight 0.
            gates = [gate if gate.sources else Gate((0,), (0,), gate.threshold) for gate in gates]
            largest = max(sum(map(abs, gate.weights)) + abs(gate.threshold) for gate in gates)
            dtype = np.int64 if largest < 2**62 else object
            level = _Level(
                np.array(signals),
                np.cumsum([0, *(len(gate.sources) for gate in gates[:-1])]),
                np.fromiter(chain.from_iterable(gate.sources for gate in gates), np.int64),
                np.fromiter(chain.from_iterable(gate.weights for gate in gates), dtype),
                np.array([gate.threshold for gate in gates], dtype),
            )
            levels.append(level)
        return levels

    def decide(self, truth: Truth) -> Ints:
        """Evaluate the gates one depth at a time, for all the points at once."""
        values = np.ones((len(truth), len(self.depths)), dtype=np.int8)
        values[:, : self.inputs] = np.where(truth.matrix()[:, : self.inputs], 1, -1)
        for signals, starts, sources, weights, thresholds in self._levels:
            sums = np.add.reduceat(values[:, sources] * weights, starts, axis=1)
            values[:, signals] = np.where(sums >= thresholds, 1, -1)
        if not self.gives_scores:
            return (values[:, self.output] > 0).astype(np.int64)
        scores = [
            values[:, list(sources)].astype(object) @ np.array(weights, dtype=object) - threshold
            for sources, weights, threshold in self._output_gates
        ]
        return np.asarray(np.argmax(scores, axis=0))

    def facts(self) -> Iterator[str]:
        names = [*map("input({})".format, range(self.inputs)), *map(str, range(len(self.gates)))]
        for number, (sources, weights, threshold) in enumerate(self.gates):
            yield f'gate({number},"{numeral(threshold)}").'
            for source, weight in zip(sources, weights, strict=True):
                yield f'wire({number},{names[source]},"{numeral(weight)}").'
        for label, output in enumerate(self.outputs):
            arguments = f"{label},{names[output]}" if self.gives_scores else names[output]
            yield f"output({arguments})."

    def rules(self, wanted: Collection[int] | None = None) -> BodyRules:
        """State the circuit in ASP, with a further gate that compares each pair of scores."""
        if not self.gives_scores:
            return threshold_rules(self.inputs, self.gates, [(1, 0, self.outputs[0])])
        gates, scores, duels = list(self.gates), self._output_gates, []
        for output in self.outputs:
            # Only comparisons between scores matter, and not whether a score's gate fires.
            gates[output - self.inputs] = Gate((), (), 0)
        for first, second in combinations(range(len(scores)), 2):
            duels.append((first, second, self.inputs + len(gates)))
            gates.append(duel(scores[first], scores[second]))
        return threshold_rules(self.inputs, gates, duels)

    def terms(self, terms: Terms, inputs: Sequence[int], staircase: bool) -> Mapping[int, int]:
        """Build an SMT term for each gate, and return the term under which each class is given."""
        signals = list(inputs[: self.inputs])
        for sources, weights, threshold in self.gates:
            signals.append(gate_term(terms, weights, [signals[s] for s in sources], threshold))
        if not self.gives_scores:
            return {0: -signals[self.outputs[0]], 1: signals[self.outputs[0]]}
        scores = self._output_gates

        def beats(winner: int, rival: int) -> int:
            ours, theirs = scores[winner], scores[rival]
            weights = [*ours.weights, *(-weight for weight in theirs.weights)]
            read = [signals[source] for source in ours.sources + theirs.sources]
            # A tie goes to the earlier class.
            lead = ours.threshold - theirs.threshold + (1 if rival < winner else 0)
            return gate_term(terms, weights, read, lead)

        classes = range(len(scores))
        return {k: terms.all_of([beats(k, r) for r in classes if r != k]) for k in classes}


def read_circuit(kind: CircuitKind, facts: FactTables, inputs: int) -> Circuit:
    """Read a circuit from its facts, in which the gates may come in any order."""
    thresholds = facts.keyed("gate", 2, integer)
    signals = {f"input({index})": index for index in range(inputs)}
    if reserved_names := sorted(signals.keys() & thresholds.keys()):
        raise ModelError(f"a gate cannot be called {reserved_names[0]}")
    wires: dict[str, list[tuple[str, int]]] = {name: [] for name in in_order(thresholds)}
    wires_of = declared(wires, "gate")

    def add_wire(gate: str, source: str, weight: str) -> None:
        if source not in signals and source not in wires:
            raise ModelError(f"gate {gate} reads {source}, which does not exist")
        wires_of(gate).append((source, integer(weight)))

    facts.take("wire", 3, add_wire)
    gates = []
    for name in children_first(
        {g: [s for s, _ in gate_wires] for g, gate_wires in wires.items()}, "gate"
    ):
        sources = tuple([signals[source] for source, _ in wires[name]])
        gates.append(Gate(sources, tuple([weight for _, weight in wires[name]]), thresholds[name]))
        check_gate(name, gates[-1], kind, inputs)
        signals[name] = len(signals)
    gate = declared({name: signals[name] for name in wires}, "gate")
    scores = tuple(numbered(facts.keyed("output", 2, gate), "the score of class"))
    return Circuit(kind, inputs, tuple(gates), scores or facts.single("output", gate))
