"""Weights as exact integers and fractions of any size, and their text."""

import numbers
import re
from decimal import Decimal
from fractions import Fraction

import numpy as np

from xailogic.errors import ModelError

Weight = int | Fraction

_NUMERAL = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,4})?)(?:/(0*[1-9]\d*))?")


def exact(value: object) -> Weight:
    """Return the exact value of a number, or of text such as `12`, `-0.25` or `1/3`."""
    if type(value) is int:
        return value
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, str) and len(value) < 99 and value.removeprefix("-").isdecimal():
        return int(value)
    if isinstance(value, str) and (parts := _NUMERAL.fullmatch(value)):
        # Python's int refuses text of more than 4,300 digits, and Decimal does not.
        ratio = Fraction(Decimal(parts[1])) / int(Decimal(parts[2] or 1))
    elif isinstance(value, Fraction) or (
        isinstance(value, float | np.floating) and np.isfinite(value)
    ):
        ratio = Fraction(*value.as_integer_ratio())
    else:
        raise ModelError(f"{value!r:.60} is not a finite number")
    return ratio.numerator if ratio.denominator == 1 else ratio


def whole(value: object) -> int:
    """Return the exact value of a number or its text, which must be an integer."""
    weight = exact(value)
    if not isinstance(weight, int):
        raise ModelError(f"{value!r:.60} is not a whole number")
    return weight


def numeral(weight: Weight) -> str:
    """Write a weight as text that `exact` reads back."""
    if isinstance(weight, Fraction):
        return f"{numeral(weight.numerator)}/{numeral(weight.denominator)}"
    # Python's str refuses an int of very many digits, and takes the same number as a Decimal.
    return str(weight if weight.bit_length() < 2000 else Decimal(weight))


def bits(weight: Weight) -> int:
    """Return how many bits a weight takes, including its sign and any denominator."""
    denominator_bits = weight.denominator.bit_length() if weight.denominator > 1 else 0
    return weight.numerator.bit_length() + 1 + denominator_bits
