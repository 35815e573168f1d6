"""What every question returns, and its saved form."""

import math
import threading
from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass, fields
from itertools import islice
from typing import Any

import numpy as np

from xailogic import display
from xailogic.errors import DataError, ModelError
from xailogic.features.extents import Extent
from xailogic.features.feature import Feature
from xailogic.features.intake import unmarked
from xailogic.findings import Findings
from xailogic.findings import Status as Status

FORMAT = 1
"""The version of `Result.to_dict()`."""

_FIRST_SHOWN = 5
_JSON = frozenset({str, int, bool, type(None)})
"""The types whose every value is a JSON value."""
_SEQUENCES = (list, tuple)


@dataclass(frozen=True, repr=False)
class Result(Findings):
    """An answer, with what is proved about it. It prints as text, and saves as JSON values."""

    def to_dict(self) -> dict[str, Any]:
        """As strict JSON values. A missing value is the text "NaN", and undefined is `None`.

        If an instance holds "Infinity" or "-Infinity" for a number, `infinite` names its feature.
        """
        entries = {name: getattr(self, name) for name in self.__dataclass_fields__}
        instances = [self.row, self.instance, *self.witnesses, *self.values.values()]
        unbounded = (own for own in instances if own and (math.inf in own or -math.inf in own))
        pairs = (pair for own in unbounded for pair in zip(self.names, own, strict=False))
        if infinite := {name for name, value in pairs if value in (math.inf, -math.inf)}:
            entries["infinite"] = sorted(infinite)
        return {"format": FORMAT, **jsonable(entries)}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Result":
        """The result whose `to_dict()` this is. Keys that are no fields are ignored."""
        version = saved.get("format") if isinstance(saved, Mapping) else None
        if version != FORMAT:
            raise DataError(f"a saved result has format {FORMAT}, and this has {version!r:.40}")
        try:
            result = cls(**_restored(saved))
            # Showing it visits every field, so a damaged one is found here and not later.
            display.html(result)
        except (
            ArithmeticError,
            AttributeError,
            LookupError,
            ModelError,
            TypeError,
            ValueError,
        ) as error:
            raise DataError(f"the saved result is damaged: {error!r:.120}") from None
        return result

    def table(self) -> list[list[str]]:
        """The instances of the answer, side by side under a header; empty if it has none."""
        return display.table(self)

    def remarks(self) -> list[str]:
        """The details and the assumptions, a line each."""
        return display.remark_lines(self)

    def __str__(self) -> str:
        return display.text(self)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return display.notebook([self])


def _restored(saved: Mapping[str, Any]) -> dict[str, Any]:
    """A result's fields, in their own types."""
    given = {f.name: saved[f.name] for f in fields(Result) if f.name in saved}
    for name in ("features", "indices", "names", "possibly_missing", "assumptions"):
        given[name] = tuple(given.get(name, ()))
    # Elsewhere, these texts can only be the names of categories.
    numbers = {(name, "NaN") for name in given["possibly_missing"]}
    numbers |= {
        (name, f"{sign}Infinity") for name in saved.get("infinite", ()) for sign in ("", "-")
    }

    def instance(values: list[Any]) -> list[Any]:
        pairs = zip(given["names"], values, strict=True)
        return [float(v) if isinstance(v, str) and (name, v) in numbers else v for name, v in pairs]

    for name in ("row", "instance"):
        given[name] = None if given.get(name) is None else instance(given[name])
    for name in ("cost", "bound"):
        given[name] = float(given[name]) if isinstance(given.get(name), str) else given.get(name)
    return given | {
        "status": Status(given["status"]),
        "rule": tuple(map(_extent, given.get("rule", ()))),
        "witnesses": list(map(instance, given.get("witnesses", ()))),
        "values": {name: instance(values) for name, values in given.get("values", {}).items()},
        "cells": {
            name: [cell and _extent(cell) for cell in cells]
            for name, cells in given.get("cells", {}).items()
        },
    }


def _extent(saved: Mapping[str, Any]) -> Extent:
    known = tuple(saved.get("known", ()))
    feature = Feature(saved["feature"], saved["kind"], integer=saved["integer"], categories=known)
    intervals = tuple(
        (-math.inf if low is None else float(low), math.inf if high is None else float(high))
        for low, high in saved.get("intervals", ())
    )
    categories = tuple(saved.get("categories", ()))
    return Extent(feature, intervals, categories, saved["missing"], saved.get("unseen", False))


def jsonable(value: Any) -> Any:
    """A value as strict JSON has it."""
    if type(value) in _JSON or (type(value) is float and math.isfinite(value)):
        return value
    if isinstance(value, _SEQUENCES):
        return [item if type(item) in _JSON else jsonable(item) for item in value]
    if isinstance(value, Extent):
        feature = value.feature
        about = {"feature": feature.name, "kind": feature.kind, "integer": feature.integer}
        known = {"known": feature.categories} if feature.categories else {}
        value = {"text": str(value), **value.to_dict(), **about, **known}
    if isinstance(value, Mapping):
        return {
            str(k): item if type(item) in _JSON else jsonable(item) for k, item in value.items()
        }
    value = value.item() if isinstance(value, np.generic) else unmarked(value)
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value if type(value) in (*_JSON, float) else str(value)


ResultStream = Generator[Result, None, bool]
"""Yields results, and returns whether it stopped because nothing was left."""


def unstarted() -> ResultStream:
    """The answers of a question whose time ran out before its search began."""
    yield from ()
    return False


class Enumeration:
    """Results found as they are asked for. Iterating again repeats those found so far."""

    def __init__(self, source: ResultStream) -> None:
        self._source: ResultStream | None = source
        self._found: list[Result] = []
        self._position = 0
        self.complete = False
        """Whether it ended because nothing was left, and not at a limit."""
        self.lock = threading.RLock()
        """Held while it searches. An explainer puts its own here."""

    def _reaches(self, position: int) -> bool:
        """Whether there is a result at a position, which is at most the next to be found."""
        with self.lock:
            if position == len(self._found) and self._source is not None:
                try:
                    self._found.append(next(self._source))
                except StopIteration as stop:
                    self._source, self.complete = None, bool(stop.value)
            return position < len(self._found)

    def __iter__(self) -> Iterator[Result]:
        position = 0
        while self._reaches(position):
            yield self._found[position]
            position += 1

    def __next__(self) -> Result:
        with self.lock:
            if not self._reaches(self._position):
                raise StopIteration
            self._position += 1
            return self._found[self._position - 1]

    def __repr__(self) -> str:
        if self._source and not self._found:
            return "<enumeration: not started; iterate over it, or pass it to list()>"
        state = "complete" if self.complete else "more may follow" if self._source else "cut short"
        return f"<enumeration: {len(self._found)} found, {state}>"

    def _repr_html_(self) -> str:
        """What has been found. Only one that was never started searches, for its first few."""
        if not self._found:
            list(islice(self, _FIRST_SHOWN))
        return display.notebook(self._found, note=repr(self).strip("<>"))
