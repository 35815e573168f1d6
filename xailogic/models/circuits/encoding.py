"""Writing threshold gates as facts for `encodings/threshold.lp`.

A *signal* is an input or a gate's output, and is +1 (*on*) or -1 (*off*). A wire *agrees* when its
signal has the sign of its weight, and a gate fires when its agreeing wires weigh at least
`gate.least`.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

import numpy as np

from xailogic.models.body import BodyRules
from xailogic.models.circuits.gate import Gate
from xailogic.models.facts.weighted_sums import sum_facts

Duel = tuple[int, int, int]
"""A comparison of two classes: the first, the second, and the signal that the first wins."""


def threshold_rules(inputs: int, gates: Sequence[Gate], duels: Sequence[Duel]) -> BodyRules:
    """Return the ASP program in which a point has the class that loses no comparison."""
    return BodyRules(("threshold.lp", "sums.lp"), partial(_threshold_facts, inputs, gates, duels))


def _threshold_facts(inputs: int, gates: Sequence[Gate], duels: Sequence[Duel]) -> Iterator[str]:
    """Yield the facts of the inputs, of each distinct gate, and of each duel's outcome."""
    yield f"xl_input(0..{inputs - 1})."
    distinct, states = _without_repeats(inputs, gates)
    for gate, signal in distinct.items():
        yield from _gate_facts(signal, _with_small_weights(gate))
    for winner, rival, output in duels:
        signal, sign = states[output]
        on, off = (winner, rival) if sign > 0 else (rival, winner)
        yield f"xl_outcome({on},on({signal})). xl_outcome({off},off({signal}))."


def _without_repeats(
    inputs: int, gates: Sequence[Gate]
) -> tuple[dict[Gate, int], list[tuple[int, int]]]:
    """Drop each gate that merely passes on one signal, or that copies an earlier gate.

    Return the remaining gates with their signals, and for each original signal a remaining one and
    a sign, whose product it equals. Networks that come from translations consist mostly of such
    gates, which a solver would otherwise have to rediscover.
    """
    distinct: dict[Gate, int] = {}
    equivalents = [(signal, 1) for signal in range(inputs)]
    for given in gates:
        wires = (
            (equivalents[source][0], equivalents[source][1] * weight)
            for source, weight in given.wires
        )
        gate = Gate.merging(wires, given.threshold)
        if len(gate.sources) == 1 and 0 < gate.least <= abs(gate.weights[0]):
            equivalents.append((gate.sources[0], 1 if gate.weights[0] > 0 else -1))
        else:
            equivalents.append((distinct.setdefault(gate, len(equivalents)), 1))
    return distinct, equivalents


def _with_small_weights(gate: Gate) -> Gate:
    """Find an equivalent gate with small weights, if this one has few distinct ones.

    That helps with the comparison of two scores of a binarised network, whose exact weights can
    have a hundred bits. Rounded weights are accepted only after a check of every possible count of
    agreeing wires of each weight.
    """
    counts = Counter(map(abs, gate.weights))
    if max(counts, default=0) < 2**8 or math.prod(n + 1 for n in counts.values()) > 2**12:
        return gate
    agreeing_counts = np.array(list(product(*(range(n + 1) for n in counts.values()))))
    fires = agreeing_counts @ np.array(list(counts), dtype=object) >= gate.least
    if fires.all() or not fires.any():
        return gate
    for largest in (2**bits for bits in range(2, 17, 2)):
        rounded = {size: max(1, size * largest // max(counts)) for size in counts}
        sums = agreeing_counts @ np.array(list(rounded.values()))
        if sums[~fires].max() < sums[fires].min():
            weights = [rounded[w] if w > 0 else -rounded[-w] for w in gate.weights]
            return Gate.counting(gate.sources, weights, int(sums[fires].min()))
    return gate


def _gate_facts(signal: int, gate: Gate) -> Iterator[str]:
    """Yield one gate's facts: a plain AND or OR if it is one, and else a sum for each state."""
    wires = list(gate.wires)
    agreeing = [(abs(w), f"on({source})" if w > 0 else f"off({source})") for source, w in wires]
    opposing = [(abs(w), f"off({source})" if w > 0 else f"on({source})") for source, w in wires]
    sizes = [size for size, _ in agreeing]
    on, off = f"on({signal})", f"off({signal})"
    sides = [(on, off, agreeing, gate.least), (off, on, opposing, sum(sizes) - gate.least + 1)]
    for state, other, terms, least in sides:
        # If one wire is enough for this state, or all are too few, the gate needs no sum.
        if least > sum(sizes) or 0 < least <= min(sizes, default=0):
            yield f"xl_junction({signal},{state},{other})."
            yield from (f"xl_trigger({signal},{cause})." for size, cause in terms if size >= least)
            return
    yield f"xl_gate({signal})."
    for state, _, terms, least in sides:
        yield from sum_facts(state, terms, least)
