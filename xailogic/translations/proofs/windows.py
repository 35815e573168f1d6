"""Prove two gates equal within a *window*: a few gates, on free values of all that they read.

A window is written over as few integers as possible, so that Z3 is left with a few linear
inequalities however many wires the gates have. Two kinds of signals are merged into one integer:

- free signals that every sum weighs in the same proportions, whose total is all that matters;
- a *ladder* of gates that differ only in evenly spaced thresholds, of which only the number that
  fire matters.
"""

import math
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from xailogic.models.circuits import Gate
from xailogic.translations.proofs.obligations import SmtProof
from xailogic.translations.proofs.smt import apply, smt_integer

_LEFT, _RIGHT = sys.maxsize - 1, sys.maxsize
"""The signal numbers of the two gates that are compared. They come after all others."""

_Column = tuple[tuple[int, int], ...]
"""How a signal is read: the number of each sum that reads it, with the weight that it has there."""


class _Ladder(NamedTuple):
    """Gates that read one sum and are read alike, with the bounds `first`, `first + step`, ..."""

    signals: list[int]
    first: int
    step: int


def equal_in_window(proof: SmtProof, left: Gate, right: Gate, gates: Mapping[int, Gate]) -> bool:
    """Return whether Z3 proves that the gates `left` and `right` always agree.

    `gates` defines some of the signals that they read, each from lower signals. All other signals
    are free to take any value.
    """
    window = {**dict(sorted(gates.items())), _LEFT: left, _RIGHT: right}
    # Number the distinct weighted sums, and find the column of each signal.
    sums: dict[tuple[tuple[int, ...], tuple[int, ...]], int] = {}
    sum_of = {signal: sums.setdefault(gate[:2], len(sums)) for signal, gate in window.items()}
    readers: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for number, (sources, weights) in enumerate(sums):
        for source, weight in zip(sources, weights, strict=True):
            readers[source].append((number, weight))
    # This leaves only the free signals in `readers`.
    columns = {signal: tuple(readers.pop(signal, ())) for signal in window}

    names: list[str] = []
    addends: list[list[str]] = [[] for _ in sums]

    def variable(column: _Column) -> str:
        """Name a new integer, and add it to each sum that its column lists."""
        name = f"c{len(names)}"
        names.append(name)
        for number, weight in column:
            addends[number].append(name if weight == 1 else f"(* {smt_integer(weight)} {name})")
        return name

    ranges = [
        f"(<= {smt_integer(least)} {variable(column)} {smt_integer(most)})"
        for column, least, most in _free_totals(map(tuple, readers.values()))
    ]
    # A signal of -1 or +1 is 2b - 1 for a bit b, so halving both sides gives sums of bits.
    totals = [sum(weights) for _, weights in sums]
    bounds = {
        signal: (gate.threshold + totals[sum_of[signal]] + 1) // 2
        for signal, gate in window.items()
    }
    # Gates with the same sum and column may form a ladder. The two compared gates stay alone.
    alike: dict[object, list[int]] = defaultdict(list)
    for signal, column in columns.items():
        alike[signal if signal >= _LEFT else (sum_of[signal], column)].append(signal)

    # Each gate or ladder opens a scope that defines its integer. The last two are those compared.
    scopes = []
    for signals, first, step in _ladders(alike.values(), bounds):
        total, name = apply("+", addends[sum_of[signals[0]]], "0"), variable(columns[signals[0]])
        if len(signals) == 1:
            scopes.append(f"(let (({name} (ite (>= {total} {smt_integer(first)}) 1 0)))")
        else:
            scopes.append(
                f"(and (ladder {name} {len(signals)} {total} {smt_integer(first)} {step})"
            )
    differ = " ".join([*scopes, f"(distinct {names[-2]} {names[-1]})"]) + ")" * len(scopes)
    return proof.refutes(apply("and", [*ranges, differ], "true"), names)


def _free_totals(columns: Iterable[_Column]) -> Iterator[tuple[_Column, int, int]]:
    """Merge the free bits whose columns are multiples of each other.

    Yields a column for each group's total, with the least and the greatest value of that total.
    """
    multiples: dict[_Column, list[tuple[int, int]]] = defaultdict(list)
    for column, count in Counter(columns).items():
        if factor := math.gcd(*[weight for _, weight in column]):
            factor = -factor if column[0][1] < 0 else factor
            primitive = tuple([(number, weight // factor) for number, weight in column])
            multiples[primitive].append((factor, count))
    for column, factors_and_counts in multiples.items():
        unit = math.gcd(*[factor for factor, _ in factors_and_counts])
        parts = [factor * count // unit for factor, count in factors_and_counts]
        least = sum([part for part in parts if part < 0])
        most = sum(parts) - least
        yield tuple((number, weight * unit) for number, weight in column), least, most


def _ladders(groups: Iterable[list[int]], bounds: Mapping[int, int]) -> list[_Ladder]:
    """Turn groups of gates into ladders, ordered so that each comes after those that it reads.

    A group whose bounds are not evenly spaced falls apart into ladders of one gate.
    """
    ladders = []
    for signals in groups:
        ordered = sorted(bounds[signal] for signal in signals)
        steps = {high - low for low, high in pairwise(ordered)} or {1}
        if len(steps) == 1 and 0 not in steps:
            ladders.append(_Ladder(signals, ordered[0], steps.pop()))
        else:
            ladders += [_Ladder([signal], bounds[signal], 1) for signal in signals]
    return sorted(ladders, key=lambda ladder: ladder.signals[0])
