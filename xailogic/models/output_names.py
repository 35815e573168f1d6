"""How a regressor is told from a classifier, and how ranges of its output are named and read.

A regressor is a model whose only "class" is a marker, which also holds the name of its output. A
cut-off turns it into a classifier, whose classes are named like "price > 250000".
"""

import re
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple

UNNAMED = "output"

_MARKER = re.compile(r"\(output(?:: (.+))?\)", re.DOTALL)
_NUMBER = r"-?\d[\d.]*(?:e[-+]?\d+)?"
_RANGE = re.compile(
    rf"(?P<negated>not \()?(?:(?P<low>{_NUMBER}) <=? )?(?P<name>.+)"
    rf" (?P<sign>[<>]=?) (?P<end>{_NUMBER})(?(negated)\))",
    re.DOTALL,
)
_COMPARISONS = {"<": "below", "<=": "at most", ">": "above", ">=": "at least"}


def marker(name: str = UNNAMED) -> tuple[str]:
    """Return the `classes` of a regressor whose output has this name."""
    return ("(output)" if name == UNNAMED else f"(output: {name})",)


def regressor_name(classes: Sequence[Hashable]) -> str | None:
    """Return the name of a regressor's output, or None if these are a classifier's classes."""
    found = _MARKER.fullmatch(str(classes[0])) if len(classes) == 1 else None
    return None if found is None else found[1] or UNNAMED


def amount(number: float) -> str:
    """Write a number exactly, with its thousands separated, as in "212,400"."""
    return f"{float(number):,}".removesuffix(".0")


class RangeWords(NamedTuple):
    """A range of an output, written for a person."""

    name: str
    """The output's name."""
    formula: str
    """The range as in "price >= 212,400"."""
    sentence: str
    """The range as in "the price is at least 212,400"."""


@lru_cache(maxsize=64)
def range_words(label: Hashable) -> RangeWords | None:
    """Read the name of a class that is a range of an output. Return None for any other name."""
    found = _RANGE.fullmatch(str(label))
    if found is None:
        return None
    name, sign = found["name"], found["sign"]
    try:
        end = amount(float(found["end"]))
        low = found["low"] and amount(float(found["low"]))
    except ValueError:
        return None
    if low is None:
        words = f"{_COMPARISONS[sign]} {end}"
        return RangeWords(name, f"{name} {sign} {end}", f"the {name} is {words}")
    is_strict = sign == "<"
    if found["negated"] is None:
        words = f"above {low} and below {end}" if is_strict else f"from {low} to {end}"
        return RangeWords(name, f"{low} {sign} {name} {sign} {end}", f"the {name} is {words}")
    under, over = ("<=", ">=") if is_strict else ("<", ">")
    words = f"{_COMPARISONS[under]} {low} or {_COMPARISONS[over]} {end}"
    return RangeWords(name, f"{name} {under} {low} or {over} {end}", f"the {name} is {words}")
