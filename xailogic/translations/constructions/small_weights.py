"""Replace threshold gates of any weights by circuits with small weights (Proposition 8).

There are two constructions: the paper's, through an ordered binary decision diagram (OBDD), and a
smaller one that adds the weights digit by digit with carries. Both first make the weights positive
by negating inputs. They then add a constant, chosen so that the gate fires exactly when the sum
carries past its last digit.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from xailogic.models.circuits import Circuit, Gate, small_weight
from xailogic.translations.errors import check_size


class Rewired(NamedTuple):
    """A circuit in which each gate of an original circuit has been replaced by several."""

    circuit: Circuit
    partners: list[int]
    """For each signal of the original, the signal of this circuit that should equal it."""


class _Column(NamedTuple):
    """One digit position of a gate's sum, as in written addition."""

    sources: tuple[int, ...]
    digits: tuple[int, ...]
    """Each source's digit in this position. It is negative if the source counts when it is off."""
    constant: int
    """The digit of the added constant."""


def _columns(gate: Gate, radix: int) -> Iterator[_Column]:
    """Yield the digit positions of a gate's sum, lowest first. The gate must not be constant."""
    power = radix
    while power < gate.least or power <= max(map(abs, gate.weights)):
        power *= radix
    rest, constant = list(map(abs, gate.weights)), power - gate.least
    while power > 1:
        sources, digits = [], []
        for source, weight, magnitude in zip(gate.sources, gate.weights, rest, strict=True):
            if digit := magnitude % radix:
                sources.append(source)
                digits.append(digit if weight > 0 else -digit)
        yield _Column(tuple(sources), tuple(digits), constant % radix)
        rest = [magnitude // radix for magnitude in rest]
        constant, power = constant // radix, power // radix


def by_carries(gate: Gate, first: int, radix: int) -> list[Gate]:
    """Return gates that add a gate's weights one digit at a time. The last one equals the gate.

    Each carry is written in unary: its t-th gate fires when the carry is at least t. That takes
    O(np) gates in p layers, for n weights of p digits. The new signals are numbered from `first`.
    """
    gates: list[Gate] = []
    carry = range(0)
    for sources, digits, constant in _columns(gate, radix):
        sources, weights = (*sources, *carry), digits + (1,) * len(carry)
        total = sum(map(abs, weights))
        carry = range(first + len(gates), first + len(gates) + (total + constant) // radix)
        for count in range(1, len(carry) + 1):
            gates.append(Gate(sources, weights, 2 * (count * radix - constant) - total))
    # The output is the first gate of the last carry, which says that anything is carried at all.
    return gates[: carry[0] - first + 1]


def by_obdd(gate: Gate, first: int, most_states: float = math.inf) -> list[Gate] | None:
    """Return gates for each node of an OBDD over the weights' bits. The last one equals the gate.

    This is the paper's construction. The diagram reads the lowest bits first, and its *state* is
    the sum so far in the current position, so it has O(n²p) nodes. The new signals are numbered
    from `first`. Returns `None` if there would be more than `most_states` states.
    """
    columns = list(_columns(gate, 2))
    # `entering` has the greatest state at the start of each position, and `most` the last carry.
    entering, most = [], 0
    for sources, _, constant in columns:
        entering.append(most + constant)
        most = (most + constant + len(sources)) // 2
        most_states -= len(sources) * (entering[-1] + (len(sources) + 1) // 2)
    if most_states < 0:
        return None
    gates: list[Gate] = []
    nodes: dict[tuple[int, int, int], int] = {}
    false, true = -1, -2

    def add(*new: Gate) -> int:
        gates.extend(new)
        return first + len(gates) - 1

    def decide(source: int, sign: int, low: int, high: int) -> int:
        """Add the gates of one node, which is `high` where its bit counts and `low` elsewhere."""
        # The function only rises with each bit, so it is `low or (bit and high)`.
        if high != true:
            source, sign = add(Gate((source, high), (sign, 1), 2)), 1
        if low != false:
            return add(Gate((source, low), (sign, 1), 0))
        return source if high != true else add(Gate((source,), (sign,), 0))

    # The diagram is built backwards. `after[state]` is the signal for the rest of it.
    after = [false] + [true] * most
    for (sources, digits, constant), top in zip(columns[::-1], entering[::-1], strict=True):
        after = [after[state // 2] for state in range(constant, top + len(sources) + 1)]
        for source, sign in zip(sources[::-1], digits[::-1], strict=True):
            for state in range(len(after) - 1):
                key = (sign * (source + 1), after[state], after[state + 1])
                if after[state] != after[state + 1]:
                    if key not in nodes:
                        nodes[key] = decide(source, sign, *key[1:])
                    after[state] = nodes[key]
            after.pop()
    return gates[: after[0] - first + 1]


def _wire_count(gates: list[Gate]) -> int:
    return sum(len(gate.sources) for gate in gates)


def _reduced(gate: Gate) -> Gate:
    """Return an equal gate without zero weights or a common factor. A constant has no wires."""
    if not 0 < gate.least <= sum(map(abs, gate.weights)):
        return Gate((), (), min(gate.least, 1))
    divisor = math.gcd(*gate.weights)
    sources = [source for source, weight in gate.wires if weight]
    weights = [weight // divisor for weight in gate.weights if weight]
    least = (gate.least + divisor - 1) // divisor
    return Gate.counting(sources, weights, least)


def smallest(gate: Gate, first: int, inputs: int, unit: bool) -> list[Gate]:
    """Return the gates with the fewest wires: the gate itself, its carries or its OBDD.

    With `unit`, the weights must later become 1 or -1, so a weight w counts as 2|w| wires.
    """
    largest, total = max(map(abs, gate.weights), default=0), sum(map(abs, gate.weights))
    if largest <= (1 if unit else small_weight(inputs)):
        return [gate]
    carries = by_carries(gate, first, 2 if unit else small_weight(inputs) + 1)
    if largest <= small_weight(inputs) and 2 * total <= _wire_count(carries):
        return [gate]
    return min(carries, by_obdd(gate, first, _wire_count(carries)) or carries, key=_wire_count)


Construction = Callable[[Gate, int, int, bool], list[Gate]]
"""Replaces a gate, given the first free signal, the number of inputs, and `unit`."""


def with_small_weights(
    circuit: Circuit, limit: int, unit: bool = False, construction: Construction = smallest
) -> Rewired:
    """Return an equal circuit in the language `th-small`.

    With `unit`, it keeps only weights that are cheap to turn into wires of 1 and -1.
    """
    gates: list[Gate] = []
    partners, edges = list(range(circuit.inputs)), 0
    for gate in circuit.gates:
        gate = _reduced(gate._replace(sources=tuple(partners[source] for source in gate.sources)))
        new = construction(gate, circuit.inputs + len(gates), circuit.inputs, unit)
        edges += _wire_count(new)
        check_size("small weights would take at least {} wires", edges, limit)
        gates += new
        partners.append(circuit.inputs + len(gates) - 1)
    return Rewired(
        Circuit("th-small", circuit.inputs, tuple(gates), circuit.moved_output(partners)), partners
    )
