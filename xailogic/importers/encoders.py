"""Run encoders backwards, by tabulating what each of them gives for every value of a column.

The encoders are scikit-learn's, those of category_encoders, and optbinning's `BinningProcess`. The
tables come from each encoder's own `transform`, on rows in which one column varies.

To run a step *backwards* is to turn the model's tests of its outputs into tests of its inputs
(see `tested_columns`). A `place` is the position of an input column.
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
"""A function from values of one input to a row of outputs for each. It raises on a refused one."""


def _output_codes(
    encode: Encode, outputs: TestedColumns, values: Sequence[Any]
) -> list[list[float]]:
    """Return, for each value, its code in each output column; or nothing if any is refused."""
    try:
        rows = encode(values).tolist()
    except (ValueError, TypeError):
        return []
    codes: list[list[Any]] = [list(map(TestedColumn.code, outputs, row)) for row in rows]
    return [] if any(None in row for row in codes) else codes


def _categorical(
    step: Any, encode: Encode, outputs: TestedColumns, listed: Sequence[Hashable]
) -> TestedColumn:
    """Return the categorical column before an encoder, given the output columns that it makes.

    `listed` has the column's values in training, with NaN among them if any was missing.
    """
    known = tuple(
        dict.fromkeys(value for value in listed if value is None or not is_missing(value))
    )
    feature = Feature("", "categorical", categories=known or ("(none)",))
    output_codes = partial(_output_codes, encode, outputs)
    if not (of_known := output_codes(feature.categories)):
        raise ModelError(f"a later step refuses a category that {type(step).__name__} gives")
    of_unseen, of_nan = (
        output_codes([feature.decode(len(feature.categories))]),
        output_codes([math.nan]),
    )
    feature = replace(
        feature,
        missing=bool(of_nan) and any(value is not None and is_missing(value) for value in listed),
        accepts_missing=bool(of_nan),
        accepts_unseen=bool(of_unseen),
    )
    texts = any(isinstance(category, str) for category in known)
    # pandas gives a column of nothing but None another type, so it is tried beside a text.
    of_none = output_codes([known[0], None])[1:] if texts and None not in known else []
    if of_none and not np.array_equal(of_none, of_unseen, equal_nan=True):
        # Here None means missing, although an imputer before this step would not fill it.
        intake = replace(feature.intake, placeholders=(None,))
        feature = replace(feature, categories=(*feature.categories, None), intake=intake)
        of_known += of_none
    if _tells_true_from_one(output_codes, feature.categories):
        feature = replace(feature, intake=replace(feature.intake, strict_booleans=True))
    tests: dict[int, Condition] = {}
    for number, column in enumerate(outputs):
        codes = [row[number] for row in of_known + of_unseen]
        tests |= column.before_table(feature, codes, of_nan[0][number] if of_nan else 0.0).tests
    return TestedColumn(feature, tests)


def _tells_true_from_one(
    output_codes: Callable[[Sequence[Any]], list[list[float]]], categories: Sequence[Any]
) -> bool:
    """Tell whether an encoder treats True and False otherwise than the equal numbers."""
    bits = [category for category in categories if category in (0, 1)]
    if not bits:
        return False
    as_bools, as_numbers = (output_codes(list(map(kind, bits))) for kind in (bool, int))
    return not np.array_equal(as_bools, as_numbers, equal_nan=True)


def _varied(first: Sequence[Any], place: int, values: Sequence[Any]) -> Array:
    """Return copies of the row `first`, one for each of the values, which goes at `place`."""
    rows = np.array([first] * len(values), dtype=object)
    rows[:, place] = values
    return rows


def _scikit_learn(step: Any, columns: TestedColumns) -> TestedColumns:
    """Run back scikit-learn's one-hot, ordinal or target encoder."""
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
    """Run back an encoder of category_encoders, which passes all but its `cols` through."""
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

    # Outputs have no fixed names, so each is assigned to the input that changes it. The last input
    # takes all that are left.
    unowned = [place for place, name in enumerate(outputs) if name in listed or name not in names]
    inputs = {name: columns[outputs.index(name)] for name in outputs if name in names}
    for number, (name, categories) in enumerate(listed.items(), 1):
        place, its_outputs = names.index(name), unowned
        if number < len(listed):
            tried = [categories, [math.nan], [_unlisted(categories)]]
            moved = _varying_outputs(partial(encode, place, unowned), tried)
            its_outputs = [output for output, moves in zip(unowned, moved, strict=True) if moves]
        unowned = [output for output in unowned if output not in its_outputs]
        targets = [columns[output] for output in its_outputs]
        inputs[name] = _categorical(step, partial(encode, place, its_outputs), targets, categories)
    return [inputs.get(name, TestedColumn()) for name in names]


def _unlisted(categories: Iterable[Hashable]) -> Hashable:
    """Return a value that is not among some categories."""
    known = tuple(category for category in categories if not is_missing(category)) or ("(none)",)
    return Feature("", "categorical", categories=known).decode(len(known))  # type: ignore[no-any-return]


def _varying_outputs(encode: Encode, batches: Sequence[Sequence[Any]]) -> list[bool]:
    """Tell which outputs differ among some batches of values, passing over refused batches."""
    rows = [encode(batches[0])]
    for values in batches[1:]:
        with suppress(ValueError, TypeError):
            rows.append(encode(values))
    return [len(np.unique(column)) > 1 for column in np.concatenate(rows).T]


def _categories(step: Any) -> dict[Any, Sequence[Hashable]]:
    """Return the values that each encoded column of a category_encoders step had in training."""
    name = type(step).__name__
    if name in ("HashingEncoder", "MultiHotEncoder") or getattr(step, "composite_members_", None):
        raise ModelError(
            f"this {name} does not map each of a list of categories alone, and is not supported;"
            " an ordinal, one-hot or target encoder would load"
        )
    if callable(getattr(step, "handle_unknown", None)):
        raise ModelError(
            f"a {name} whose handle_unknown is a function may treat each unseen category in its own"
            " way, and is not supported"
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
        group_names = set(rare.values())
        common = [value for value in getattr(table, "index", table) if value not in group_names]
        listed[column] = tuple(dict.fromkeys(python_values([*common, *rare])))
    return dict(listed)


def _binning_process(step: Any, columns: TestedColumns) -> TestedColumns:
    """Run back optbinning's BinningProcess, which drops the variables that it did not select."""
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

    def input_column(name: str) -> TestedColumn:
        """Return one input of the binning, with its output's tests moved back onto it."""
        if name not in selected:
            return TestedColumn() if name in listed else TestedColumn().as_number()
        binning, output = binnings[name], columns[selected.index(name)]
        codes = binning.special_codes or []
        groups = codes.values() if isinstance(codes, dict) else [codes]
        special = [code for group in groups for code in np.array(group, dtype=object).ravel()]
        # The table's last row counts the missing values of training.
        had_missing = bool(binning.binning_table.build(add_totals=False)["Count"].iloc[-1])
        if name in listed:
            texts = isinstance(first[names.index(name)], str)
            special = [code for code in python_values(special) if isinstance(code, str) == texts]
            categories = [*listed[name], *special]
            if had_missing:
                categories.append(math.nan)
            return _categorical(step, partial(encode, name), [output], categories)
        special = [float(code) for code in special if not isinstance(code, str)]
        column = _binned(partial(encode, name), output, binning.splits.tolist(), special)
        return column.with_feature(missing=had_missing).with_intake(infinite=True)

    return list(map(input_column, names))


def _binned(
    encode: Encode, output: TestedColumn, splits: list[float], special: list[float]
) -> TestedColumn:
    """Return the numeric column before a binning, in which each bin starts at a split.

    Each special code, such as -999, is a bin by itself.
    """
    edges = {math.nextafter(start, -math.inf) for start in splits + special} | {*special}
    cuts = sorted(filter(math.isfinite, edges))
    above = math.nextafter(max(cuts, default=0.0), math.inf)
    if not (of_known := _output_codes(encode, [output], [*cuts, above])):
        raise ModelError("a later step refuses a value that BinningProcess gives")
    of_nan = _output_codes(encode, [output], [math.nan])
    return output.before_bins(
        cuts, [code for (code,) in of_known], of_nan[0][0] if of_nan else None
    )


ENCODERS: dict[str, Callable[[Any, TestedColumns], TestedColumns]] = {
    "sklearn.OneHotEncoder": _scikit_learn,
    "sklearn.OrdinalEncoder": _scikit_learn,
    "sklearn.TargetEncoder": _scikit_learn,
    "category_encoders.BaseEncoder": _category_encoders,
    "optbinning.BinningProcess": _binning_process,
}
"""How to run back each encoder, by the package and the name of the class that it derives from."""
