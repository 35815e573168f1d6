"""Encode a weighted sum as a network of binary adders (Eén and Sörensson, 2006).

Inside a saturated program, clasp spells a `#sum` out by its partial sums, which never ends for the
weights of a trained ensemble. Adders grow only with the number of digits.
"""

from collections import deque
from collections.abc import Sequence

from xailogic.models.semantics.boolean_circuit import FALSE, TRUE, BooleanCircuit


def at_least_by_adders(
    circuit: BooleanCircuit, parts: Sequence[int], weights: Sequence[int], bound: int
) -> int:
    """Return the literal that the weights of the true parts add up to at least the bound."""
    both, either = circuit.all_of, circuit.any_of

    def half_adder(a: int, b: int) -> tuple[int, int]:
        carry = both([a, b])
        return both([either([a, b]), -carry]), carry

    reaches, carries = TRUE, list[int]()
    for place in range(sum(weights).bit_length()):
        ones = deque(
            [*(b for b, w in zip(parts, weights, strict=True) if w >> place & 1), *carries]
        )
        carries = []
        while len(ones) > 1:
            # A full adder turns three bits of this place into one, and a carry.
            a, b, c = (ones.popleft() if ones else FALSE for _ in range(3))
            partial_sum, first_carry = half_adder(a, b)
            total, second_carry = half_adder(partial_sum, c)
            ones.append(total)
            carries.append(either([first_carry, second_carry]))
        # Compare with the bound from the lowest digit up: a higher digit overrules those below.
        digit = ones.pop() if ones else FALSE
        reaches = (both if bound >> place & 1 else either)([digit, reaches])
    return reaches
