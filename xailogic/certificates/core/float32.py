"""Claims about numbers that reach the source as float32.

Such a claim lists the features that are `rounded` to float32, and those that are `rescaled`, on
which a Pipeline then computes in float32. That can push a number across a threshold, and a saved
feature's `float32_differs` lists each range in which it does, with a float64 that fares alike. Both
effects only move the model's cuts, so the claim is checked as usual on a model with moved cuts.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from xailogic.certificates.core.bodies import saved_float
from xailogic.certificates.core.features import Condition
from xailogic.certificates.core.model import Model
from xailogic.certificates.core.parsing import fields, require, typed, value_text

_LARGEST = float(np.finfo(np.float32).max)
_Range = tuple[float, ...]
"""`(low, high, read)`: a float32 with `low < x <= high` is treated as the float64 `read` is."""


def check(model: Model, given: Any, stem: Path | None, check_claim: Callable[..., Any]) -> Any:
    """Check a claim on the model with moved cuts, and add the number type to its scope."""
    require(given["kind"] != "query", "a query is about float64 numbers")
    names = fields(given["float32"], "the number type", "rounded", "rescaled")
    rounded, rescaled = (tuple(model.read_features(own)) for own in names)
    are_numbers = all(model.features[feature].kind == "numeric" for feature in rounded)
    require(rounded and are_numbers and set(rescaled) <= set(rounded), "float32 is out of place")
    claim = {key: part for key, part in given.items() if key != "float32"}
    shown, unfit = check_claim(_moved_model(model, rounded, rescaled), claim, stem)
    phrases = [f"with {model.features_text(rounded)} rounded to float32 for the source"]
    if rescaled:
        phrases.append(f"with the source computing in float32 on {model.features_text(rescaled)}")
    if widened := [f for f in rounded if f not in rescaled and _ranges(model, f)]:
        phrases.append(f"with the source computing in float64 on {model.features_text(widened)}")
    for feature in rescaled:
        for low, high, *_ in (own for own in _ranges(model, feature) if not _is_known(own)):
            name = model.features[feature]
            phrases.append(f"leaving out {value_text(low)} < {name} <= {value_text(high)}")
    return shown._replace(scope="; ".join([*phrases, shown.scope])), unfit


def _ranges(model: Model, feature: int) -> list[_Range]:
    saved = typed(model.saved["features"][feature]["float32_differs"], list, "float32_differs")
    return [tuple(map(saved_float, own)) for own in saved]


def _is_known(misread: _Range) -> bool:
    """Return whether the model says how a range is read. If not, the claim leaves the range out."""
    return len(misread) == 3 and all(map(math.isfinite, misread))


@lru_cache(maxsize=2)
def _moved_model(model: Model, rounded: tuple[int, ...], rescaled: tuple[int, ...]) -> Model:
    """Return the model that gives each number the class that it gets as a float32."""
    ranges = {feature: list(filter(_is_known, _ranges(model, feature))) for feature in rescaled}
    conditions = []
    for saved, own in zip(model.saved["conditions"], model.conditions, strict=True):
        if own.feature in rounded:
            cuts = _moved_cuts(own, ranges.get(own.feature, []))
            written = [cut if math.isfinite(cut) else {"float": repr(cut)} for cut in cuts]
            saved = [own.feature, written, own.below, own.missing]
        conditions.append(saved)
    return Model({**model.saved, "conditions": conditions}, model.load_library)


def _moved_cuts(condition: Condition, ranges: Sequence[_Range]) -> list[float]:
    """Return the numbers just above which a condition flips, once they are rounded and misread."""
    # A range changes the condition only if a cut lies inside it, or between it and its reading.
    near = [own for own in ranges if any(min(own) <= cut <= max(own) for cut in condition.cuts)]
    ends = sorted({*condition.cuts, *(end for low, high, _ in near for end in (low, high))})

    def holds(value: float) -> bool:
        readings = (read for low, high, read in near if low < value <= high)
        return condition.holds(next(readings, value))

    cuts: set[float] = set()
    for end in ends:
        if holds(end) != holds(math.nextafter(end, math.inf)):
            # Two cuts that meet have no number between them, and cancel.
            cuts ^= {_last_rounding_to_at_most(end)}
    return sorted(cuts)


def _last_rounding_to_at_most(limit: float) -> float:
    """Return the greatest float64 whose float32 is at most a limit."""
    if not abs(limit) < _LARGEST:
        return limit
    last = np.float32(limit)
    if float(last) > limit:
        last = np.nextafter(last, np.float32(-np.inf))
    halfway = (float(last) + float(np.nextafter(last, np.float32(np.inf)))) / 2
    return halfway if np.float32(halfway) == last else math.nextafter(halfway, -math.inf)
