"""Prove two circuits equal one gate at a time, by induction over their gates.

Each gate of the source has a *partner* in the target that should equal it. Hardware verification
calls such a pair a cut point. Once the earlier partners are proved, a gate need only be compared
with the few gates that replace it.
"""

from collections.abc import Sequence

from xailogic.models.circuits import Circuit, Gate, small_weight
from xailogic.translations.proofs.carry_chains import equal_digit_by_digit
from xailogic.translations.proofs.obligations import SmtProof
from xailogic.translations.proofs.windows import equal_in_window


def equal_gate_by_gate(
    proof: SmtProof, source: Circuit, target: Circuit, partners: Sequence[int]
) -> bool:
    """Return whether Z3 proves each signal of `source` equal to its partner in `target`.

    The pairing is checked, not trusted. False means only that this method found no proof.
    """
    inputs, outputs = source.inputs, source.outputs
    radices = (2, small_weight(inputs) + 1)
    if target.inputs != inputs or list(partners[:inputs]) != list(range(inputs)):
        return False
    if len(partners) != inputs + len(source.gates):
        return False
    if tuple(partners[output] for output in outputs) != target.outputs:
        return False
    for signal, gate in enumerate(source.gates, inputs):
        partner = partners[signal]
        if not inputs <= partner < inputs + len(target.gates):
            return False
        moved = gate._replace(sources=tuple(partners[read] for read in gate.sources))
        copied = moved == target.gates[partner - inputs]
        if copied and signal not in outputs:
            continue
        if len(outputs) > 1 and signal in outputs and not copied:
            # Two gates can fire together and still give different scores.
            return False
        is_chain_of_carries = not copied and any(
            equal_digit_by_digit(proof, moved, target, partner, radix) for radix in radices
        )
        if not (is_chain_of_carries or _equal_to_partner(proof, moved, target, partner)):
            return False
    return True


def _equal_to_partner(proof: SmtProof, gate: Gate, target: Circuit, partner: int) -> bool:
    """Compare a gate with its partner, through all the gates between its sources and that one."""
    last = target.gates[partner - target.inputs]
    between: dict[int, Gate] = {}
    waiting, free = [last.sources], set(gate.sources)
    while waiting:
        for signal in waiting.pop():
            if signal >= target.inputs and signal not in free and signal not in between:
                between[signal] = target.gates[signal - target.inputs]
                waiting.append(between[signal].sources)
    return equal_in_window(proof, gate, last, between)
