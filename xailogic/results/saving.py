"""The values inside a result, as strict JSON has them and back.

JSON has no NaN, no infinity and no dates. They are saved as the texts "NaN", "Infinity" and
"-Infinity", and in ISO 8601. A saved result lists the features for which such texts are no text.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from xailogic.features.dates import from_iso, python_value
from xailogic.features.extents import Extent, plain
from xailogic.features.feature import Feature
from xailogic.features.intake import unmarked

NOT_READ = "(not read)"
"""What is shown in place of a row's value in a column that nothing reads."""

_JSON = frozenset({str, int, bool, type(None)})
"""The types whose every value is a JSON value."""
_SEQUENCES = (list, tuple)


def jsonable(value: Any) -> Any:
    """Convert a value to what strict JSON can hold. A value of any other type becomes its text."""
    if type(value) in _JSON or (type(value) is float and math.isfinite(value)):
        return value
    if isinstance(value, _SEQUENCES):
        # Testing the common items here saves a call for each value of a row.
        return [
            item
            if type(item) in _JSON or (type(item) is float and math.isfinite(item))
            else jsonable(item)
            for item in value
        ]
    if type(value) is dict or isinstance(value, Mapping):
        return {
            str(k): item if type(item) in _JSON else jsonable(item) for k, item in value.items()
        }
    value = python_value(unmarked(value))
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value if type(value) in (*_JSON, float) else str(value)


def saved_extent(extent: Extent, value: Any, decimals: int | None = None) -> dict[str, Any]:
    """Write a set of values with the text that is printed for it around a value."""
    feature = extent.feature
    saved = {"text": extent.describe(value, decimals), **extent.to_dict()}
    saved |= {"feature": feature.name, "kind": feature.kind, "integer": feature.integer}
    if extent.needs_float64(value, decimals):
        saved["needs float64"] = True
    if feature.categories:
        saved["known"] = feature.categories
    return saved


@dataclass(frozen=True)
class _RestoredExtent(Extent):
    """An extent that prints as it did when it was saved, since its model is no longer at hand."""

    text: str = ""
    only_float64: bool = False

    def describe(self, *_: Any, **__: Any) -> str:
        return plain(self.text)

    def needs_float64(self, *_: Any, **__: Any) -> bool:
        return self.only_float64


def restored_extent(saved: Mapping[str, Any], reader: "ValueReader") -> Extent:
    """Read back what `saved_extent` wrote."""
    known, categories = (
        tuple(reader.category(saved["feature"], category) for category in saved.get(key, ()))
        for key in ("known", "categories")
    )
    feature = Feature(saved["feature"], saved["kind"], integer=saved["integer"], categories=known)
    intervals = tuple(
        (-math.inf if low is None else float(low), math.inf if high is None else float(high))
        for low, high in saved.get("intervals", ())
    )
    return _RestoredExtent(
        feature,
        intervals=intervals,
        categories=categories,
        missing=saved["missing"],
        unseen=saved.get("unseen", False),
        text=saved["text"],
        only_float64=saved.get("needs float64", False),
    )


class ValueReader:
    """Turns the texts in a saved result that stand for numbers and dates back into them.

    A category may be called "NaN" or look like a date, so only the features that the result lists
    as possibly missing, as infinite or as dates are converted.
    """

    def __init__(self, saved: Mapping[str, Any]) -> None:
        self._names = saved.get("names", ())
        self._dates = frozenset(saved.get("dates", ()))
        self._numbers = {(name, "NaN") for name in saved.get("possibly_missing", ())}
        for name in saved.get("infinite", ()):
            self._numbers |= {(name, "Infinity"), (name, "-Infinity")}

    def value(self, feature: str, saved: Any) -> Any:
        """Read one feature's value."""
        is_number = isinstance(saved, str) and (feature, saved) in self._numbers
        return float(saved) if is_number else self.category(feature, saved)

    def category(self, feature: str, saved: Any) -> Any:
        """Read one of a feature's categories."""
        is_date = feature in self._dates and isinstance(saved, str)
        return (from_iso(saved) or saved) if is_date else saved

    def instance(self, saved: Sequence[Any]) -> list[Any]:
        """Read a value for each feature."""
        return [self.value(name, value) for name, value in zip(self._names, saved, strict=True)]
