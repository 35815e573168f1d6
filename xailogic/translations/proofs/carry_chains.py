"""Prove a chain of carries equal to the gate that it replaces, one digit at a time.

`small_weights.by_carries` builds such chains. The chain's output is an inequality over its last
carry. A lemma replaces that carry by the sum that it was taken from, which gives an inequality over
the carry before. This repeats until only the gate's own sources are left.

The lemmas have three integers: `c` is a carry, `s` is a sum of digits less its bound, and `e` is
everything else in the inequality.
"""

import math

from xailogic.models.circuits import Circuit, Gate
from xailogic.translations.proofs.obligations import SmtProof
from xailogic.translations.proofs.smt import smt_integer

_INTEGERS = ("c", "s", "e")


def _bound(gate: Gate) -> int:
    """Return what the weights of the sources that are on must total for a gate to fire."""
    return (gate.threshold + sum(gate.weights) + 1) // 2


def _ranges_over(weights: list[int] | tuple[int, ...], offset: int) -> str:
    """Return the SMT-LIB bounds on `s`, where `s + offset` is a sum of some of the weights."""
    low = sum(weight for weight in weights if weight < 0)
    high = sum(weight for weight in weights if weight > 0)
    return f"(<= {smt_integer(low - offset)} s {smt_integer(high - offset)})"


def equal_digit_by_digit(
    proof: SmtProof, gate: Gate, target: Circuit, partner: int, radix: int
) -> bool:
    """Return whether Z3 proves the signal `partner` of `target` equal to `gate`.

    It returns false if that signal is not the end of a chain of carries in the base `radix`.
    """
    gate_weights = dict(gate.wires)
    last = target.gates[partner - target.inputs]
    weights, bound = dict(last.wires), _bound(last)
    while carry := [signal for signal in weights if signal not in gate_weights]:
        if min(carry) < target.inputs or any(weights.pop(signal) != 1 for signal in carry):
            return False
        rungs = [target.gates[signal - target.inputs] for signal in sorted(carry)]
        first = rungs[0]
        # The gates of a unary carry share one sum, and their bounds rise by the radix.
        ladder = [
            first._replace(threshold=first.threshold + 2 * radix * rung)
            for rung in range(len(rungs))
        ]
        # The lemma: c + e >= 1 holds exactly when s + radix * e >= 0 does.
        lemma = (
            f"(and {_ranges_over(first.weights, _bound(first))}"
            f" (ladder c {len(rungs)} s 0 {radix})"
            f" (distinct (>= (+ c e) 1) (>= (+ s (* {radix} e)) 0)))"
        )
        if rungs != ladder or not proof.refutes(lemma, _INTEGERS):
            return False
        weights = {signal: radix * weight for signal, weight in weights.items()}
        for signal, weight in first.wires:
            weights[signal] = weights.get(signal, 0) + weight
        bound = _bound(first) + radix * (bound - 1)

    # Low digits that never carry are not in the chain: the gate's sum is scale × e + s.
    scale = math.gcd(*gate_weights.values()) or 1
    largest = max(map(abs, weights.values()), default=0)
    while max(map(abs, gate_weights.values()), default=0) // scale > largest:
        scale *= radix
    dropped = [weight - scale * weights.get(signal, 0) for signal, weight in gate_weights.items()]
    lemma = (
        f"(and {_ranges_over(dropped, _bound(gate))}"
        f" (distinct (>= e {smt_integer(bound)}) (>= (+ s (* {smt_integer(scale)} e)) 0)))"
    )
    return proof.refutes(lemma, _INTEGERS)
