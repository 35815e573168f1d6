"""The literals of formulas, as numbers, as arguments of facts and as terms.

As in DIMACS, a literal is a condition's index plus one, and is negative for its negation.
"""

from collections.abc import Callable, Sequence

from xailogic.errors import ModelError
from xailogic.models.facts.parsing import index_below


def literal_arguments(literal: int) -> str:
    """Write a literal as two arguments of a fact: its condition, and the value 0 or 1."""
    return f"{abs(literal) - 1},{int(literal > 0)}"


def literal_reader(inputs: int) -> Callable[[str, str], int]:
    """Make a function that undoes `literal_arguments`, for a model with so many conditions."""
    condition = index_below(inputs, "input")

    def read(index: str, value: str) -> int:
        if value not in ("0", "1"):
            raise ModelError(f"a literal asks for the value 0 or 1, not {value}")
        return (condition(index) + 1) * (1 if value == "1" else -1)

    return read


def literal_term(inputs: Sequence[int], literal: int) -> int:
    """Return a literal's term, given the terms of the conditions."""
    return inputs[literal - 1] if literal > 0 else -inputs[-literal - 1]
