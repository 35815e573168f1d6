"""Special codes: values that stand for "unknown" or "does not apply", and not for a quantity.

Tables often write 99, 9999999 or -1 where a value is lacking. A model learns to split such a code
from the *ordinary* values, so the nearest change of class may be to the code or to a number beside
it, which nobody can act on. This module finds the codes of a column, so that advice avoids them.

A number is taken for a code only if it lies at one end of its column and stands apart there.
"""

import math
import re
from collections.abc import Iterable, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.features.feature import Feature, fold
from xailogic.features.floats import rounded
from xailogic.rows.spelling import number_in

_LOOKS_LIKE_CODE = re.compile(r"9+[0-9]?(\.9+)?|[78]|7{2,}|8{2,}")
"""The usual codes, without a sign: 9, 99, 998, 999.9, 77 and 8888 are among them."""
_NO_ANSWER = frozenset(
    map(fold, ["unknown", "unk", "missing", "n/a", "?", "not available", "not known", "not stated"])
)
"""The names of categories that say that the value is not known."""

_MOST_CODES = 4
"""How many codes one end of a column may have, such as 96, 97, 98 and 99."""
_NEIGHBOURS = 5
"""How many of the ordinary values at that end a code is compared with."""
_APART = 3
"""A code is this many times as far from its neighbours as they are from each other."""
_SPIKE = 5
"""Or it has this many times as many rows as any of them."""
_MANY = 10
"""So many rows, or so many distinct values, are no accident."""


def special_codes_in(feature: Feature, column: Floats) -> tuple[float, ...]:
    """Find the special codes among a feature's encoded values."""
    values, counts = np.unique(column[np.isfinite(column)], return_counts=True)
    if feature.kind == "categorical":
        return _special_categories(feature.categories, values, counts)
    if feature.kind != "numeric" or feature.intake.time or feature.latest_date:
        return ()
    return _special_numbers(values, counts)


def _special_numbers(values: Floats, counts: Ints) -> tuple[float, ...]:
    """Find the codes at both ends of some sorted, distinct numbers, each with its count of rows."""
    end = len(values) - _codes_at_top(values, counts)
    rest, rows = values[:end], counts[:end]
    start = _negative_codes(rest, rows) or _codes_at_top(-rest[::-1], rows[::-1], is_mirrored=True)
    return (*values[:start].tolist(), *values[end:].tolist())


def _codes_at_top(values: Floats, counts: Ints, is_mirrored: bool = False) -> int:
    """Count the codes among the greatest of some sorted numbers.

    To find codes such as -99 among the least numbers, the caller negates the column and says that
    it `is_mirrored`. Such a code must have at least two digits.
    """
    for size in range(min(_MOST_CODES, len(values) - 2), 0, -1):
        codes, ordinary = values[-size:], values[:-size]
        rows, gap = int(counts[-size:].sum()), float(codes[0]) - float(ordinary[-1])
        span = float(ordinary[-1]) - float(ordinary[0])
        spacings = np.diff(ordinary[-_NEIGHBOURS - 1 :])
        if codes[0] < (10 if is_mirrored else 1):
            continue
        if _look_like_codes(codes):
            # A code stands apart from its neighbours, or has far more rows than they do, or lies
            # further from the ordinary values than those reach. One digit needs more evidence.
            is_apart = gap >= _APART * spacings.max() and rows >= (_MANY if codes[0] < 10 else 3)
            is_spike = rows >= max(_MANY, _SPIKE * counts[-size - _NEIGHBOURS : -size].max())
            is_far = codes[0] > 10 and gap > span and len(ordinary) >= _NEIGHBOURS
            if is_apart or is_far or (is_spike and gap > 2 * spacings.min()):
                return size
        elif size == 1 and min(rows, len(ordinary)) >= _MANY and gap > _MANY * span:
            # Any number will do as a code if it is common, and vastly beyond all the others.
            return size
    return 0


def _look_like_codes(numbers: Floats) -> bool:
    """Tell whether numbers are all written as codes are, and some has a run of nines or eights."""
    # Seven digits are all that a float32 column keeps, in which 99999999 is 100000000.
    texts = [f"{n:.0f}" if n == round(n) else f"{n:.7g}" for n in numbers.tolist()]
    texts = ["9" if re.fullmatch("10{8,}", text) else text for text in texts]
    has_run = any(re.fullmatch(r"9|99.*|9[678]|88+", text) for text in texts)
    return has_run and all(map(_LOOKS_LIKE_CODE.fullmatch, texts))


def _negative_codes(values: Floats, counts: Ints) -> int:
    """Count codes such as -1, or -7, -8 and -9, in a column that is otherwise never negative."""
    size = int((values < 0).sum())
    if not 0 < size <= _MOST_CODES or len(values) - size < _NEIGHBOURS:
        return 0
    codes, rows = values[:size], int(counts[:size].sum())
    if rows < 3 or not np.isin(codes, [-1, -2, -7, -8, -9]).all():
        return 0
    ordinary, ordinary_rows = values[size:], counts[size:]
    spacing = np.median(np.diff(ordinary[: _NEIGHBOURS + 1]))
    # Among whole numbers from 0, a -1 is only the next value down, so it does not stand apart.
    is_apart = ordinary[0] - codes[-1] >= 2 * spacing and (
        ordinary[0] > 0 or codes[-1] < -1 or spacing < 0.5
    )
    is_spike = rows >= max(_MANY, 2 * ordinary_rows[:_NEIGHBOURS].max()) and size == 1
    # A count is commonest at 0. A quantity that could be negative would not stop dead at -1.
    is_count = size == 1 and ordinary_rows[0] == ordinary_rows.max() >= 2 * rows
    return size if is_apart or is_spike or is_count else 0


def _special_categories(
    categories: Sequence[object], seen: Floats, counts: Ints
) -> tuple[float, ...]:
    """Find the categories that are called "unknown", or are numbers that stand apart as codes."""
    rows = {
        int(code): count for code, count in zip(seen, counts, strict=True) if code < len(categories)
    }
    special = {code for code in rows if fold(categories[code]) in _NO_ANSWER}
    numbers = {number_in(categories[code]): code for code in rows.keys() - special}
    ordered = sorted(number for number in numbers if number is not None and math.isfinite(number))
    if len(ordered) == len(numbers):
        rows_in_order = np.array([rows[numbers[number]] for number in ordered])
        special.update(numbers[n] for n in _special_numbers(np.array(ordered), rows_in_order))
    return tuple(map(float, sorted(special)))


def surroundings(
    codes: Iterable[float], ordinary: Floats, digits: int
) -> tuple[tuple[float, float], ...]:
    """Return the open interval around each code that reaches to the nearest ordinary values.

    Those are people's own values, so they are rounded to `digits` significant digits.
    """
    intervals = set()
    for code in codes:
        below = float(ordinary[ordinary < code].max(initial=-math.inf))
        above = float(ordinary[ordinary > code].min(initial=math.inf))
        intervals.add((_short_of(code, below, digits), -_short_of(-code, -above, digits)))
    return tuple(sorted(intervals))


def _short_of(code: float, value: float, digits: int) -> float:
    """Round a value up towards a code, or down if that would reach the code."""
    if math.isinf(value):
        return value
    upwards = rounded(value, digits, ROUND_CEILING)
    return upwards if upwards < code else rounded(value, digits, ROUND_FLOOR)
