"""Encoders of one column, run backwards through the table of what each gives on each value.

They are scikit-learn's, those of category_encoders, and optbinning's `BinningProcess`.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from xailogic.arrays import Array
from xailogic.errors import ModelError
from xailogic.features.conditions import Condition
from xailogic.features.feature import Feature, is_missing
from xailogic.importers.imported import library, python_values
from xailogic.importers.tested_columns import TestedColumn, TestedColumns
from xailogic.importers.transformers import dense

Encode = Callable[[Sequence[Any]], Array]
"""From values of one input, a row of its outputs for each. It raises on a value that it refuses."""


def _arrivals(encode: Encode, outputs: TestedColumns, values: Sequence[Any]) -> list[list[float]]:
    """For each value, the code that it becomes in each output; nothing if any is refused."""
    try:
        rows = encode(values).tolist()
    except (ValueError, TypeError):
        return []
    codes: list[list[Any]] = [list(map(TestedColumn.code, outputs, row)) for row in rows]
    return [] if any(None in row for row in codes) else codes


def _categorical(
    step: Any, encode: Encode, outputs: TestedColumns, listed: Sequence[Hashable]
) -> TestedColumn:
    """The input whose values in training were `listed`, with NaN among them if it had gaps."""
    known = tuple(dict.fromkeys(c for c in listed if c is None or not is_missing(c)))
    feature = Feature("", "categorical", categories=known or ("(none)",))
    arrivals = partial(_arrivals, encode, outputs)
    if not (usual := arrivals(feature.categories)):
        raise ModelError(f"a later step refuses a category that {type(step).__name__} gives")
    unseen, absent = arrivals([feature.decode(len(feature.categories))]), arrivals([math.nan])
    feature = replace(
        feature,
        missing=bool(absent) and any(c is not None and is_missing(c) for c in listed),
        accepts_missing=bool(absent),
        accepts_unseen=bool(unseen),
    )
    texts = any(isinstance(category, str) for category in known)
    # pandas gives a column of nothing but None another type, so it is tried beside a text.
    none = arrivals([known[0], None])[1:] if texts and None not in known else []
    if none and not np.array_equal(none, unseen, equal_nan=True):
        # Here None is a gap, although an imputer before this step would not fill it.
        intake = replace(feature.intake, placeholders=(None,))
        feature = replace(feature, categories=(*feature.categories, None), intake=intake)
        usual += none
    if _tells_true_from_one(arrivals, feature.categories):
        feature = replace(feature, intake=replace(feature.intake, strict_booleans=True))
    tests: dict[int, Condition] = {}
    for number, column in enumerate(outputs):
        codes = [row[number] for row in usual + unseen]
        tests |= column.tabulated(feature, codes, absent[0][number] if absent else 0.0).tests
    return TestedColumn(feature, tests)


def _tells_true_from_one(
    arrivals: Callable[[Sequence[Any]], list[list[float]]], categories: Sequence[Any]
) -> bool:
    """Tell whether an encoder treats True and False otherwise than the equal numbers."""
    bits = [category for category in categories if category in (0, 1)]
    if not bits:
        return False
    as_bools, as_numbers = (arrivals(list(map(kind, bits))) for kind in (bool, int))
    return not np.array_equal(as_bools, as_numbers, equal_nan=True)


def _varied(first: Sequence[Any], place: int, values: Sequence[Any]) -> Array:
    """Copies of a row, with these values in one column."""
    rows = np.array([first] * len(values), dtype=object)
    rows[:, place] = values
    return rows


def _scikit_learn(step: Any, columns: TestedColumns) -> TestedColumns:
    """One-hot, ordinal and target encoders."""
    listed = [python_values(categories) for categories in step.categories_]
    first = [
        fitted[0] if fitted.dtype.kind in "Mm" else own[0]
        for fitted, own in zip(step.categories_, listed, strict=True)
    ]
    widths = getattr(step, "_n_features_outs", None) or [len(columns) // len(listed)] * len(listed)
    ends = np.cumsum([0, *widths]).tolist()

    def encode(place: int, values: Sequence[Any]) -> Array:
        fitted = dict(zip(listed[place], step.categories_[place], strict=True))
        if step.categories_[place].dtype.kind in "Mm":
            # Among objects, a time matches only in the unit in which it was fitted.
            values = [fitted.get(value, value) for value in values]
        outputs = dense(step.transform(_varied(first, place, values)))
        return outputs[:, ends[place] : ends[place + 1]]

    return [
        _categorical(step, partial(encode, place), columns[ends[place] : ends[place + 1]], own)
        for place, own in enumerate(listed)
    ]


def _category_encoders(step: Any, columns: TestedColumns) -> TestedColumns:
    """Any encoder that maps each of its `cols` alone. It passes the other columns through."""
    pandas = library("pandas", "category_encoders")
    names, outputs = list(step.feature_names_in_), list(step.feature_names_out_)
    listed = _categories(step)
    first = [next(iter(listed.get(name, [1.0]))) for name in names]

    def encode(place: int, wanted: Any, values: Sequence[Any]) -> Array:
        rows = pandas.DataFrame(_varied(first, place, values), columns=names, dtype=object)
        rows = rows.astype({name: float for name in names if name not in listed})
        if set(map(type, values)) in ({bool}, {int}):
            # Some encoders tell a column of Booleans from one of integers only by its type.
            rows[names[place]] = np.array(values)
        return np.asarray(step.transform(rows), dtype=float)[:, wanted]

    # Outputs have no fixed names, so each belongs to the input that moves it, or else to any.
    unowned = [place for place, name in enumerate(outputs) if name in listed or name not in names]
    found = {name: columns[outputs.index(name)] for name in outputs if name in names}
    for number, (name, categories) in enumerate(listed.items(), 1):
        place, own = names.index(name), unowned
        if number < len(listed):
            tried = [categories, [math.nan], [_unlisted(categories)]]
            moved = _moved(partial(encode, place, unowned), tried)
            own = [output for output, moves in zip(unowned, moved, strict=True) if moves]
        unowned = [output for output in unowned if output not in own]
        targets = [columns[output] for output in own]
        found[name] = _categorical(step, partial(encode, place, own), targets, categories)
    return [found.get(name, TestedColumn()) for name in names]


def _unlisted(categories: Iterable[Hashable]) -> Hashable:
    known = tuple(category for category in categories if not is_missing(category)) or ("(none)",)
    return Feature("", "categorical", categories=known).decode(len(known))  # type: ignore[no-any-return]


def _moved(encode: Encode, batches: Sequence[Sequence[Any]]) -> list[bool]:
    """Which outputs differ among some values. A batch that is refused shows nothing."""
    rows = [encode(batches[0])]
    for values in batches[1:]:
        with suppress(ValueError, TypeError):
            rows.append(encode(values))
    return [len(np.unique(column)) > 1 for column in np.concatenate(rows).T]


def _categories(step: Any) -> dict[Any, Sequence[Hashable]]:
    """The values that each encoded column of a category_encoders step had in training."""
    name = type(step).__name__
    if name in ("HashingEncoder", "MultiHotEncoder") or getattr(step, "composite_members_", None):
        raise ModelError(
            f"this {name} does not map each of a list of categories alone, and is not supported;"
            " an ordinal, one-hot or target encoder would load"
        )
    if getattr(step, "hierarchy", None):
        raise ModelError(f"a {name} with a hierarchy is not supported; fit it without one")
    mapping = (getattr(step, "ordinal_encoder", None) or step).mapping
    if not isinstance(mapping, dict):
        mapping = {entry["col"]: entry["mapping"] for entry in mapping}
    grouped = getattr(step, "min_group_lumping_", {})
    listed = {}
    for column in step.cols:
        table, rare = mapping[column], grouped.get(column, {})
        own = [c for c in getattr(table, "index", table) if c not in set(rare.values())]
        listed[column] = tuple(dict.fromkeys(python_values([*own, *rare])))
    return dict(listed)


def _binning_process(step: Any, columns: TestedColumns) -> TestedColumns:
    """optbinning's bins, special codes and gaps. It drops the variables that it did not select."""
    names, selected = list(step.variable_names), list(step.get_support(names=True))
    binnings = {name: step.get_binned_variable(name) for name in names}
    if piecewise := [name for name in selected if "PW" in type(binnings[name]).__name__]:
        raise ModelError(
            f"the piecewise binning of {piecewise[0]!r} is continuous, and does not divide into"
            " cells; plain optimal binning would load"
        )
    listed = {
        name: python_values(category for members in binning.splits for category in members)
        for name, binning in binnings.items()
        if getattr(binning, "dtype", "") == "categorical"
    }
    first = [next(iter(listed.get(name) or [1.0])) for name in names]
    pandas = library("pandas", "optbinning")

    def encode(name: str, values: Sequence[Any]) -> Array:
        rows = _varied(first, names.index(name), values)
        rows = pandas.DataFrame(rows, columns=names, dtype=object)
        rows = rows.astype({name: float for name in names if name not in listed})
        return np.asarray(step.transform(rows)[[name]])

    def before(name: str) -> TestedColumn:
        if name not in selected:
            return TestedColumn() if name in listed else TestedColumn().as_number()
        binning, output = binnings[name], columns[selected.index(name)]
        codes = binning.special_codes or []
        groups = codes.values() if isinstance(codes, dict) else [codes]
        special = [code for group in groups for code in np.array(group, dtype=object).ravel()]
        gaps = bool(binning.binning_table.build(add_totals=False)["Count"].iloc[-1])
        if name in listed:
            texts = isinstance(first[names.index(name)], str)
            special = [code for code in python_values(special) if isinstance(code, str) == texts]
            categories = [*listed[name], *special, *[math.nan] * gaps]
            return _categorical(step, partial(encode, name), [output], categories)
        special = [float(code) for code in special if not isinstance(code, str)]
        column = _binned(partial(encode, name), output, binning.splits.tolist(), special)
        return column.having(missing=gaps).taking(infinite=True)

    return list(map(before, names))


def _binned(
    encode: Encode, output: TestedColumn, splits: list[float], special: list[float]
) -> TestedColumn:
    """A number whose bins each start at a split, and whose special codes have their own."""
    edges = {math.nextafter(start, -math.inf) for start in splits + special} | {*special}
    cuts = sorted(filter(math.isfinite, edges))
    above = math.nextafter(max(cuts, default=0.0), math.inf)
    if not (usual := _arrivals(encode, [output], [*cuts, above])):
        raise ModelError("a later step refuses a value that BinningProcess gives")
    absent = _arrivals(encode, [output], [math.nan])
    return output.stepped(cuts, [code for (code,) in usual], absent[0][0] if absent else None)


ENCODERS: dict[str, Callable[[Any, TestedColumns], TestedColumns]] = {
    "sklearn.OneHotEncoder": _scikit_learn,
    "sklearn.OrdinalEncoder": _scikit_learn,
    "sklearn.TargetEncoder": _scikit_learn,
    "category_encoders.BaseEncoder": _category_encoders,
    "optbinning.BinningProcess": _binning_process,
}
"""By the library and the name of the class that a step derives from."""
