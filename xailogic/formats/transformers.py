"""scikit-learn's transformers, run backwards: from lanes on their outputs to lanes on their inputs.

Cuts and category tables come from each transformer's own `transform`, so its rounding is kept.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from xailogic.errors import ModelError
from xailogic.formats.imported import plain
from xailogic.formats.lanes import ANYTHING, Lane, merged, toggled
from xailogic.models.arrays import Array, Bools, Floats
from xailogic.models.conditions import Condition
from xailogic.models.features import Feature, is_missing
from xailogic.models.floats import last_true

Lanes = list[Lane]

_NEARBY = 8
"""How many floats on each side of a cut are tried, since a rounded curve need not be monotone."""
_INCREASING = {
    *(np.log, np.log1p, np.log2, np.log10, np.sqrt, np.cbrt),
    *(np.exp, np.expm1, np.tanh, np.arctan, np.arcsinh),
}


def before(step: Any, lanes: Lanes) -> Lanes:
    """The lanes of a fitted transformer's inputs."""
    if step is None or isinstance(step, str):
        return lanes
    for kind in type(step).__mro__:
        if kind.__module__.startswith("sklearn.") and kind.__name__ in _STEPS:
            # A subclass from elsewhere may transform in any way.
            if not type(step).transform.__module__.startswith("sklearn."):
                break
            return _STEPS[kind.__name__](step, lanes)
    raise ModelError(
        f"the step {type(step).__name__} is not supported; a step must be one of scikit-learn's"
        " that act on one column at a time"
    )


def _dense(output: Any) -> Array:
    return np.asarray(output.toarray() if hasattr(output, "toarray") else output)


def _pipeline(step: Any, lanes: Lanes) -> Lanes:
    for _, part in reversed(step.steps):
        lanes = before(part, lanes)
    return lanes


def _gathered(width: int, parts: Sequence[tuple[Sequence[int], Lanes]]) -> Lanes:
    """Lanes of `width` columns, from the lanes that some parts have on some of them."""
    feeding: list[Lanes] = [[] for _ in range(width)]
    for places, lanes in parts:
        for place, lane in zip(places, lanes, strict=True):
            feeding[place].append(lane)
    return list(map(merged, feeding))


def _weighted(step: Any, name: str, lanes: Lanes) -> Lanes:
    weight = (step.transformer_weights or {}).get(name)
    if weight is not None and not weight > 0:
        raise ModelError(f"the transformer weight {weight} is not supported; it must be positive")
    return lanes if weight is None else _through(lambda rows: rows * weight, lanes)


def _columns(step: Any, lanes: Lanes) -> Lanes:
    parts = []
    for name, part, _ in step.transformers_:
        if own := lanes[step.output_indices_[name]]:
            places = step._transformer_to_input_indices[name]
            parts.append((places, before(part, _weighted(step, name, own))))
    return _gathered(step.n_features_in_, parts)


def _union(step: Any, lanes: Lanes) -> Lanes:
    parts, start, width = [], 0, step.n_features_in_
    for name, part in step.transformer_list:
        if part != "drop":
            passes = part == "passthrough" or type(part).__name__ == "FunctionTransformer"
            end = start + (width if passes else len(part.get_feature_names_out()))
            parts.append((range(width), before(part, _weighted(step, name, lanes[start:end]))))
            start = end
    return _gathered(width, parts)


def _selection(step: Any, lanes: Lanes) -> Lanes:
    optional = step.__sklearn_tags__().input_tags.allow_nan
    number = Lane(Feature("", accepts_missing=optional))
    kept = dict(zip(step.get_support(indices=True).tolist(), lanes, strict=True))
    found = [kept.get(place, number) for place in range(step.n_features_in_)]
    return [
        lane.having(accepts_missing=optional and lane.feature.accepts_missing) for lane in found
    ]


def _function(step: Any, lanes: Lanes) -> Lanes:
    if step.func is None:
        return lanes
    if step.func not in _INCREASING or step.kw_args:
        name = getattr(step.func, "__name__", type(step.func).__name__)
        raise ModelError(
            f"a FunctionTransformer of {name} is not supported, only of numpy's increasing"
            " functions such as log1p"
        )
    return _through(step.func, lanes, optional=not step.validate)


def _scaler(step: Any, lanes: Lanes) -> Lanes:
    def transform(rows: Floats) -> Array:
        if getattr(step, "method", None) == "box-cox":
            rows = np.maximum(rows, 5e-324)
        return _dense(step.transform(rows.copy()))

    optional = step.__sklearn_tags__().input_tags.allow_nan
    # A power that overflows would be refused by the scaler inside the transformer.
    reach = _power_reach(step) if hasattr(step, "lambdas_") else 1e300
    return _through(transform, lanes, optional, reach)


def _power_reach(step: Any) -> float:
    exponent = max(abs(step.lambdas_).max(), abs(2 - step.lambdas_).max(), 1.0)
    return float(10 ** (300 / exponent))


def _through(
    transform: Callable[[Floats], Array], lanes: Lanes, optional: bool = True, reach: float = 1e300
) -> Lanes:
    """The lanes before a function that never decreases in any column.

    It may give NaN below its domain, as a logarithm does.
    """
    if any(lane.feature.categories and not lane.is_free for lane in lanes):
        raise ModelError("a scaled or transformed number cannot then be used as a category")
    cuts = [sorted({cut for test in lane.tests.values() for cut in test.cuts}) for lane in lanes]
    # The first row looks for the end of the domain, which only NaN passes.
    levels = np.full((1 + max(map(len, cuts)), len(lanes)), np.nan)
    for place, own in enumerate(cuts):
        levels[1 : 1 + len(own), place] = own

    def under(values: Floats) -> Bools:
        outputs = transform(values.reshape(-1, len(lanes))).reshape(-1, *levels.shape)
        return np.asarray(np.isnan(outputs) | (outputs <= levels)).reshape(values.shape)

    found = last_true(under, levels.size, reach).reshape(levels.shape)
    window = [np.where(np.isfinite(found), found, 1.0)]
    for _ in range(_NEARBY):
        window = [np.nextafter(window[0], -np.inf), *window, np.nextafter(window[-1], np.inf)]
    nearby = np.array(window)
    with np.errstate(all="ignore"):
        held = under(nearby)
    flips = held != np.concatenate([held[1:], np.zeros_like(held[:1])])
    ragged = (flips.sum(axis=0) > 1) & held[0]

    def moved(place: int, lane: Lane) -> Lane:
        edge, *ends = found[: 1 + len(cuts[place]), place].tolist()
        images = {
            cut: nearby[flips[:, row, place], row, place].tolist() if ragged[row, place] else [end]
            for row, (cut, end) in enumerate(zip(cuts[place], ends, strict=True), 1)
        }
        outside_is_missing = math.isfinite(edge) and lane.feature.accepts_missing

        def change(test: Condition) -> Condition:
            points = [point for cut in test.cuts for point in images[cut]]
            if outside_is_missing and test.missing != test.below:
                points, test = [*points, edge], test._replace(below=test.missing)
            below = test.below != (points.count(-math.inf) % 2 == 1)
            return test._replace(cuts=toggled(filter(math.isfinite, points)), below=below)

        accepts = optional and lane.feature.accepts_missing
        feature = Feature("", missing=lane.feature.missing and accepts, accepts_missing=accepts)
        return Lane(feature, lane.mapped(change).tests)

    return [moved(place, lane) for place, lane in enumerate(lanes)]


def _binarizer(step: Any, lanes: Lanes) -> Lanes:
    return [_stepped(lane, [float(step.threshold)], [0, 1]) for lane in lanes]


def _stepped(lane: Lane, cuts: Sequence[float], values: Sequence[float]) -> Lane:
    codes = [lane.code(value) for value in values]
    if None in codes:
        raise ModelError(f"a later step refuses bin {codes.index(None)}, which training left empty")
    return lane.stepped(cuts, [code for code in codes if code is not None])


def _bins(step: Any, lanes: Lanes) -> Lanes:
    if step.dtype not in (None, np.float64):
        raise ModelError("KBinsDiscretizer with a dtype of float32 is not supported")
    remaining, found = iter(lanes), []
    for edges, count in zip(step.bin_edges_, step.n_bins_, strict=True):
        cuts = np.nextafter(edges[1:-1].astype(np.float64), -np.inf).tolist()
        outputs = [np.arange(count)] if step.encode == "ordinal" else np.eye(count)
        found.append(merged([_stepped(next(remaining), cuts, row.tolist()) for row in outputs]))
    return found


def _encoder(step: Any, lanes: Lanes) -> Lanes:
    """One-hot, ordinal and target encoders, as the table of what each gives on each category."""
    listed = [plain(categories) for categories in step.categories_]
    if any(None in categories for categories in listed):
        raise ModelError(f"{type(step).__name__} has None as a category; use NaN for it")
    widths = getattr(step, "_n_features_outs", None) or [len(lanes) // len(listed)] * len(listed)
    known = [tuple(c for c in categories if not is_missing(c)) for categories in listed]
    ends, found = np.cumsum(widths).tolist(), []
    for place, (categories, end, width) in enumerate(zip(known, ends, widths, strict=True)):
        own = lanes[end - width : end]
        feature = Feature("", "categorical", categories=categories or ("(none)",))

        def arrivals(
            values: list[Any], place: int = place, end: int = end, own: Lanes = own
        ) -> Any:
            """For each value, the code that it becomes in each lane; None if any is refused."""
            rows = np.array([[first for first, *_ in listed]] * len(values), dtype=object)
            rows[:, place] = values
            try:
                outputs = _dense(step.transform(rows))[:, end - len(own) : end].tolist()
            except (ValueError, TypeError):
                return None
            codes = [list(map(Lane.code, own, output)) for output in outputs]
            return None if any(None in row for row in codes) else codes

        usual = arrivals(list(feature.categories))
        if usual is None:
            raise ModelError(f"a later step refuses a category that {type(step).__name__} gives")
        unseen = arrivals([feature.decode(len(feature.categories))]) or []
        absent = arrivals([math.nan])
        feature = replace(
            feature,
            missing=absent is not None and len(categories) < len(listed[place]),
            accepts_missing=absent is not None,
            accepts_unseen=bool(unseen),
        )
        tests: dict[int, Condition] = {}
        for number, lane in enumerate(own):
            codes = [row[number] for row in usual + unseen]
            tests |= lane.tabulated(feature, codes, absent[0][number] if absent else 0.0).tests
        found.append(Lane(feature, tests))
    return found


def _imputer(step: Any, lanes: Lanes) -> Lanes:
    fills = step.statistics_
    kept = [p for p, fill in enumerate(fills) if step.keep_empty_features or not is_missing(fill)]
    fills = plain(fills[kept].astype(getattr(step, "_fill_dtype", fills.dtype)))
    filled = [_filled(lane, fill) for lane, fill in zip(lanes, fills, strict=False)]
    parts = [(kept, filled)]
    if step.indicator_ is not None:
        parts.append((step.indicator_.features_, list(map(_flagged, lanes[len(kept) :]))))
    if step.strategy in ("mean", "median"):
        number = Lane(Feature("", accepts_missing=True))
        dropped = sorted(set(range(step.n_features_in_)) - set(kept))
        parts.append((dropped, [number] * len(dropped)))
    return _marked(step, _gathered(step.n_features_in_, parts))


def _filled(lane: Lane, fill: Any) -> Lane:
    if (code := lane.code(fill)) is None:
        return lane.having(accepts_missing=False)
    filled = lane.mapped(lambda test: test._replace(missing=test.holds(code)))
    return filled.having(accepts_missing=True, missing=False)


def _flagged(lane: Lane) -> Lane:
    """The lane of a column whose indicator of missing values has this lane."""
    present, absent = lane.feature.encode(0), lane.feature.encode(1)
    tests = lane.mapped(
        lambda test: Condition(0, (), test.holds(present), test.holds(absent))
    ).tests
    return Lane(replace(ANYTHING, missing=True), tests)


def _indicator(step: Any, lanes: Lanes) -> Lanes:
    found = _gathered(step.n_features_in_, [(step.features_, list(map(_flagged, lanes)))])
    if step.error_on_new and step.features == "missing-only":
        flagged = set(step.features_.tolist())
        found = [lane.having(accepts_missing=p in flagged) for p, lane in enumerate(found)]
    return _marked(step, found)


def _marked(step: Any, lanes: Lanes) -> Lanes:
    """Where a value other than NaN marks what is missing."""
    mark = step.missing_values
    if mark is None:
        raise ModelError("missing_values=None is not supported; use NaN for missing values")
    if is_missing(mark):
        return lanes
    mark = np.asarray(mark).item()
    low, high = (0.0, 0.0) if isinstance(mark, str) else (math.nextafter(mark, -math.inf), mark)
    return [lane.missing_at(mark, low, float(high)).having(accepts_missing=False) for lane in lanes]


_STEPS: dict[str, Callable[[Any, Lanes], Lanes]] = {
    "Pipeline": _pipeline,
    "ColumnTransformer": _columns,
    "FeatureUnion": _union,
    "SelectorMixin": _selection,
    "FunctionTransformer": _function,
    "StandardScaler": _scaler,
    "MinMaxScaler": _scaler,
    "MaxAbsScaler": _scaler,
    "RobustScaler": _scaler,
    "PowerTransformer": _scaler,
    "QuantileTransformer": _scaler,
    "Binarizer": _binarizer,
    "KBinsDiscretizer": _bins,
    "OneHotEncoder": _encoder,
    "OrdinalEncoder": _encoder,
    "TargetEncoder": _encoder,
    "SimpleImputer": _imputer,
    "MissingIndicator": _indicator,
}
