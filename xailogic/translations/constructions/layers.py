"""Turn threshold circuits into layered, fully connected networks (Propositions 7 and 10 to 12).

A *signal* is an input or a gate, numbered with the inputs first. A circuit is *layered* if every
wire goes from one layer to the next. A *relay* is a gate that copies one signal into the next
layer.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal, cast

import numpy as np

from xailogic.models.circuits import Circuit, Gate, Layer, Network, exact_array
from xailogic.translations.constructions.asp_rules import rewrite
from xailogic.translations.constructions.small_weights import Rewired
from xailogic.translations.errors import check_size

DENSE = 16
"""This many weights of a dense layer count as one wire against the size limit."""


def check_dense(widths: Sequence[int], limit: int) -> None:
    """Raise `LimitError` if fully connected layers of these widths would be too large."""
    weights = sum(before * after for before, after in pairwise(widths))
    check_size("fully connected layers would take {} weights", weights, DENSE * limit)


def layered(circuit: Circuit, limit: int, narrow_start: bool = False) -> Circuit:
    """Return an equal circuit that is layered, by adding relays (Propositions 7 and 10).

    Gates that no output needs are dropped. With `narrow_start`, the first layer only relays the
    inputs, if that makes it narrower.
    """
    inputs, depths = circuit.inputs, _depths(circuit)
    # For each signal that is needed, the last layer in which it must be available.
    last = {output: depths[output] for output in circuit.outputs}
    for signal in range(max(last), inputs - 1, -1):
        if signal in last:
            for source in circuit.gates[signal - inputs].sources:
                last[source] = max(last.get(source, 0), depths[signal] - 1)
    first = [circuit.gates[signal - inputs] for signal in last if depths[signal] == 1]
    # A constant gate has no wires that would hold it in a later layer.
    can_move = all(gate.sources for gate in first)
    is_wider_than_relays = sum(len(gate.sources) < inputs for gate in first) > inputs
    shift = 1 if narrow_start and can_move and is_wider_than_relays else 0
    spans = {
        signal: (depths[signal] + (shift if signal >= inputs else 0), end + shift)
        for signal, end in last.items()
    }

    # Each signal widens every layer of its span by one.
    changes = Counter(start for start, _ in spans.values())
    changes.subtract(end + 1 for _, end in spans.values())
    widths = np.cumsum([changes[layer] for layer in range(spans[circuit.outputs[0]][0] + 1)])
    check_dense([inputs, *widths[1:].tolist()], limit)
    relays = sum(end - start for start, end in spans.values())
    check_size("layers would take {} relay gates", relays, limit)
    if not relays and sum(signal >= inputs for signal in last) == len(circuit.gates):
        return circuit
    facts = (
        f"layer({f'input({signal})' if signal < inputs else signal - inputs},{start},{end})."
        for signal, (start, end) in spans.items()
    )
    return cast(Circuit, rewrite(circuit, inputs, circuit.kind, "layering", extra=facts))


def _depths(circuit: Circuit) -> list[int]:
    """Return the layer of each signal. All outputs go in the last, since scores are compared."""
    depths = list(circuit.depths)
    deepest = max(depths[output] for output in circuit.outputs)
    for output in circuit.outputs:
        depths[output] = deepest
    return depths


def _layers(circuit: Circuit) -> list[list[int]]:
    """Return the signals in each layer of a layered circuit, from its inputs to its outputs."""
    layers: list[list[int]] = [[] for _ in range(max(circuit.depths) + 1)]
    for signal, depth in enumerate(_depths(circuit)):
        layers[depth].append(signal)
    return [*layers[:-1], list(circuit.outputs)]


def _padded(gate: Gate, inputs: int) -> Iterator[Gate]:
    """Yield gates that read every input, and sum to 2 or more exactly where `gate` fires.

    This is the paper's Claims 3 and 4. The inputs that `gate` lacks all get the weight 1, and then
    all -1, with one gate for each value that their sum can take.
    """
    own, everything = dict(gate.wires), tuple(range(inputs))
    absent = inputs - len(own)
    for sign in (1, -1):
        weights = tuple(own.get(source, sign) for source in everything)
        for guess in range(-absent, absent + 1, 2):
            yield Gate(everything, weights, gate.threshold + sign * guess)


def with_full_first_layer(circuit: Circuit, limit: int) -> Rewired:
    """Add a first layer whose gates read every input to a layered circuit (Proposition 12)."""
    inputs, layers = circuit.inputs, _layers(circuit)
    absent = [inputs - len(circuit.gates[signal - inputs].sources) for signal in layers[1]]
    if not any(absent):
        return Rewired(circuit, list(range(len(circuit.depths))))
    check_dense([inputs, sum(2 * count + 2 for count in absent), *map(len, layers[1:])], limit)
    gates: list[Gate] = []
    partners = list(range(inputs))
    for signal, gate in enumerate(circuit.gates, inputs):
        if circuit.depths[signal] == 1:
            start = inputs + len(gates)
            gates += _padded(gate, inputs)
            padded = tuple(range(start, inputs + len(gates)))
            gates.append(Gate(padded, (1,) * len(padded), 2))
        else:
            gates.append(gate._replace(sources=tuple(partners[source] for source in gate.sources)))
        partners.append(inputs + len(gates) - 1)
    return Rewired(
        Circuit("th-unit", inputs, tuple(gates), circuit.moved_output(partners)), partners
    )


def _matrices(circuit: Circuit) -> list[Layer]:
    """Return a layered circuit's weights and thresholds as arrays, with 0 for no wire."""
    layers = []
    for before, signals in pairwise(_layers(circuit)):
        column = {signal: position for position, signal in enumerate(before)}
        gates = [circuit.gates[signal - circuit.inputs] for signal in signals]
        small = all(max(map(abs, gate.weights), default=0) < 2**31 for gate in gates)
        weights = np.zeros((len(gates), len(before)), dtype=np.int64 if small else object)
        for row, gate in zip(weights, gates, strict=True):
            row[[column[source] for source in gate.sources]] = gate.weights
        layers.append(Layer(weights, exact_array([gate.threshold for gate in gates])))
    return layers


def fully_connected(circuit: Circuit, kind: Literal["bmp", "bnn"], limit: int) -> Network:
    """Return a layered circuit as a fully connected network.

    A `bnn` has no weight 0. So, by Proposition 11, a layer that is not fully read is cloned. A wire
    becomes two equal weights, on a gate and its clone, and a missing wire two that cancel.
    """
    layers = _matrices(circuit)
    if kind == "bmp":
        return Network(kind, tuple(layers))
    sparse = [number for number in range(1, len(layers)) if not layers[number].weights.all()]
    widths = [
        len(layer.weights) * (2 if number + 1 in sparse else 1)
        for number, layer in enumerate(layers)
    ]
    check_dense([circuit.inputs, *widths], limit)
    for number in sparse:
        weights, thresholds = layers[number]
        twice = np.hstack([np.where(weights, weights, 1), np.where(weights, weights, -1)])
        layers[number] = Layer(twice, exact_array(2 * thresholds))
        layers[number - 1] = Layer(*(np.concatenate([part, part]) for part in layers[number - 1]))
    return Network(kind, tuple(layers))
