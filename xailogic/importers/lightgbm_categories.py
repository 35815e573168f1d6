"""Work out which of a LightGBM model's features are categorical, and what their categories are.

The saved text lists the categories of each pandas category column, in the columns' order, but does
not say which columns those are. They need not be the ones that are split as categories: an ordered
category is split as a number, and a column of integers can be declared categorical.

A column's *info* is its entry in the header's `feature_infos`: its range as "[low:high]", its codes
as "0:1:2", or "none" if it was constant.
"""

import json
import math
import operator
import re
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

from xailogic.formats.tables import categories_in
from xailogic.importers.context import Context
from xailogic.importers.imported import NeedsData
from xailogic.importers.tested_columns import TestedColumn, columns_of, with_columns
from xailogic.models.model import Model


def with_coded_columns(
    model: Model, infos: list[str], footer: str, context: Context
) -> tuple[Model, list[int]]:
    """Give each categorical column its categories: pandas' names if it had any, or else codes.

    Returns the model, and the columns that have names.
    """
    codes = {
        index: sorted(code for code in map(int, info.split(":")) if code >= 0)
        for index, info in enumerate(infos)
        if info != "none" and not info.startswith("[")
    }
    stored = re.search(r"^pandas_categorical:(.*)$", footer, re.MULTILINE)
    lists = (json.loads(stored[1]) if stored else None) or []
    if not codes and not lists:
        return model, []
    declared = re.search(r"^\[categorical_feature: ([\d,]+)\]$", footer, re.MULTILINE)
    split = sorted({*codes, *(map(int, declared[1].split(",")) if declared else ())})
    owners = _owners(model, lists, infos, split, context) if lists else []
    names = dict(zip(owners, lists, strict=True))
    columns = columns_of(model)
    for index in {*codes, *names}:
        listed = names.get(index) or codes[index]
        if index not in names and context.data is None:
            # LightGBM does not list rare codes, which all go the same way. One stands for them.
            others = set(range(listed[0], listed[0] + len(listed) + 1)) - set(listed)
            listed = sorted([*listed, min(others)])
        arriving = range(len(listed)) if index in names else listed
        by_name = "positions" if index in codes else "ranks"
        column = columns[index].with_intake(coding=by_name if index in names else "codes")
        columns[index] = _categorical(column, listed, list(arriving))
    return with_columns(model, columns), list(names)


def _owners(
    model: Model, lists: list[list[Any]], infos: list[str], split: list[int], context: Context
) -> list[int]:
    """Find the column of each list of names, or raise NeedsData if several readings fit.

    `split` has the columns that LightGBM splits as categories.
    """
    given = context.ordered_categories(model)
    # Usually the lists belong, in order, to the columns that are split as categories.
    usual_columns = split if len(split) == len(lists) else None
    # A cut lies midway between two values, so most cuts show it if a column has fractions.
    fractional = {
        test.feature
        for test in model.inner.conditions
        for cut in test.cuts
        if round(2 * cut, 6) % 1
    }
    whole_number_columns = [
        column for column in range(len(infos)) if column in split or column not in fractional
    ]
    candidates = []
    for number, names in enumerate(lists):
        fitting = [
            column for column in whole_number_columns if _could_be_codes(infos[column], len(names))
        ]
        matching = [
            column for column in fitting if column in given and _nested(given[column], names)
        ]
        if not matching and context.data is not None:
            seen = zip(fitting, categories_in(context.data, model, fitting), strict=True)
            matching = [column for column, values in seen if values and _within(values, names)]
        if (
            not matching
            and usual_columns
            and usual_columns[number] in fitting
            and _are_words(names)
        ):
            # A numeric feature refuses these names, so any named row would show a mistake here.
            highest = _highest(infos[usual_columns[number]])
            needed = highest if highest > 1 or len(names) > 2 else 2
            fitting = [
                column for column in fitting if column in split or _highest(infos[column]) >= needed
            ]
        candidates.append(matching or fitting)
    # The assignment is settled where the earliest possible one and the latest agree.
    first, last = _earliest(candidates), _latest(candidates)
    possible = []
    if len(first) == len(lists):
        doubted = [
            names
            for names, earliest, latest in zip(lists, first, last, strict=True)
            if earliest != latest
        ]
        if not doubted:
            return first
        # Names that are their own codes read the same on any column.
        harmless = all(names == list(range(len(names))) for names in doubted)
        if harmless and usual_columns and all(map(operator.contains, candidates, usual_columns)):
            return usual_columns
        possible = sorted({column for columns in candidates for column in columns})
    lack = "LightGBM does not store which columns were pandas categories"
    if 0 < len(possible) <= 10:
        choices = ", ".join(repr(model.features[column].name) for column in possible)
        lack += f", and they could be among {choices}"
    raise NeedsData(
        lack,
        "pass the training frame as data, or list those columns' categories in categories or"
        " --categories",
    )


def _could_be_codes(info: str, count: int) -> bool:
    """Tell whether a column's values in training were all codes of `count` categories."""
    values = [] if info == "none" else list(map(float, info.strip("[]").split(":")))
    lowest = 0 if info.startswith("[") else -1
    return all(value.is_integer() and lowest <= value < count for value in values)


def _highest(info: str) -> float:
    """Return a column's greatest value in training, or -1 if it was constant."""
    return -1 if info == "none" else max(map(float, info.strip("[]").split(":")))


def _are_words(names: Sequence[Hashable]) -> bool:
    """Tell whether all names are texts that cannot be read as numbers."""
    return all(isinstance(name, str) and not _is_number(name) for name in names)


def _texts(values: Sequence[Hashable]) -> set[Hashable]:
    """Put values in a form that is equal whether they come from a frame, a file or the model."""
    return {float(str(value)) if _is_number(value) else str(value) for value in values}


def _is_number(value: Hashable) -> bool:
    """Tell whether a value, written as text, is a decimal number."""
    return re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", str(value)) is not None


def _within(values: Sequence[Hashable], names: Sequence[Hashable]) -> bool:
    """Tell whether all the values are among the names."""
    return _texts(values) <= _texts(names)


def _nested(ours: Sequence[Hashable], theirs: Sequence[Hashable]) -> bool:
    """Tell whether one of two lists of categories contains the other."""
    return _within(ours, theirs) or _within(theirs, ours)


def _earliest(candidates: list[list[int]]) -> list[int]:
    """Choose the least increasing sequence with one column from each list.

    The result is shorter than the lists if there is no such sequence.
    """
    chosen: list[int] = []
    for columns in candidates:
        later = [column for column in columns if not chosen or column > chosen[-1]]
        if not later:
            break
        chosen.append(min(later))
    return chosen


def _latest(candidates: list[list[int]]) -> list[int]:
    """Choose the greatest increasing sequence, as the mirror image of `_earliest`."""
    mirrored = [[-column for column in columns] for columns in reversed(candidates)]
    return [-column for column in reversed(_earliest(mirrored))]


def _categorical(column: TestedColumn, categories: list[Any], codes: list[int]) -> TestedColumn:
    """Return the column whose categories reach LightGBM as `codes`. An unseen one acts as NaN."""
    feature = replace(
        column.feature, kind="categorical", categories=tuple(categories), accepts_unseen=True
    )
    return column.before_table(feature, [*map(float, codes), math.nan], math.nan)
