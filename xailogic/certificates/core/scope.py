"""The scope of a claim: the instances that it ranges over, and the line that says so."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from xailogic.certificates.core.constraints import Constraint, Joined
from xailogic.certificates.core.distance import cells_where
from xailogic.certificates.core.features import Box, Condition, Floats, Space
from xailogic.certificates.core.model import Model
from xailogic.certificates.core.parsing import fields, number, require, typed, value_text

MOST_DECIMALS = 22
"""A float holds each power of ten up to this one exactly."""


class Scope:
    """The instances that a claim ranges over.

    Each has values of its features' kinds. Only the features in `missing` may be missing, and only
    those in `unseen` may have a category that the model does not list. Each meets the `assumed`
    constraints, and has at most one 1, or exactly one, among the 0s of each `one_hot` group. A
    value that is not the row's own keeps to the `ranges` or the `choices` of its feature.
    """

    def __init__(self, model: Model, given: Any) -> None:
        keys = "missing", "unseen", "assume", "one-hot", "changes"
        missing, unseen, assumed, groups, changes = fields(given, "the scope", *keys)
        self.model, features = model, model.features
        self.missing = frozenset(model.read_features(missing))
        self.unseen = frozenset(model.read_features(unseen))
        require(all(features[f].accepts_missing for f in self.missing), "a value cannot be missing")
        require(all(features[f].accepts_unseen for f in self.unseen), "a value cannot be unseen")
        self.assumed = model.read_constraints(assumed)
        self.one_hot: list[tuple[list[int], bool]] = []
        for group in typed(groups, list, "the one-hot groups"):
            names, exactly_one = fields(group, "a one-hot group", "features", "exactly one")
            columns = model.read_features(names)
            require(all(features[f].categories in ([], [0, 1]) for f in columns), "a dummy misfits")
            self.one_hot.append((columns, typed(exactly_one, bool, "exactly one")))
        self.ranges: dict[int, tuple[float, float, int | None]] = {}
        self.choices: dict[int, list[float]] = {}
        for index in model.read_features(list(typed(changes, dict, "the limits on changes"))):
            feature, limit = features[index], changes[features[index].name]
            if feature.kind != "numeric":
                self.choices[index] = list(map(feature.encode, typed(limit, list, "a choice")))
                continue
            least, most, places = fields(limit, "a range", "least", "greatest", "decimals")
            is_precision = places is None or (type(places) is int and 0 <= places <= MOST_DECIMALS)
            require(is_precision, f"a precision cannot be {places!r:.40} decimal places")
            self.ranges[index] = number(least, "a range"), number(most, "a range"), places

    @property
    def constraints(self) -> list[Constraint]:
        """The assumptions, and the one-hot groups as constraints."""
        found = self.assumed.copy()
        for columns, exactly_one in self.one_hot:
            zeros, ones = ([Condition.exactly(f, code) for f in columns] for code in (0.0, 1.0))
            found += [Joined("any", pair) for pair in zip(zeros, ones, strict=True)]
            found += _at_most_one(ones)
            found += [Joined("any", tuple(ones))] if exactly_one else []
        return found

    def covers(self, feature: int, code: float) -> bool:
        """Return whether a value is neither a missing nor an unseen one that is left out."""
        if math.isnan(code):
            return feature in self.missing
        count = len(self.model.features[feature].categories)
        return not count or code < count or feature in self.unseen

    def allows_change(self, feature: int, code: float) -> bool:
        """Return whether a change may give a feature this value, by its range or its choices."""
        if math.isnan(code) or feature not in self.ranges:
            return math.isnan(code) or code in self.choices.get(feature, [code])
        least, most, places = self.ranges[feature]
        return least <= code <= most and (places is None or round(code, places) == code)

    def ends(self, space: Space) -> tuple[Floats, Box]:
        """Move each cell's ends inwards to values that a change may give, and list such cells."""
        ends, allowed = space.ends.copy(), np.ones(space.starts[-1], bool)
        for feature, (low, high, places) in self.ranges.items():
            own = slice(space.starts[feature], space.starts[feature + 1])
            least, most = np.maximum(ends[0, own], low), np.minimum(ends[1, own], high)
            if space.axes[feature].feature.integer:
                least, most = np.ceil(least), np.floor(most)
            elif places is not None:
                least, most = _rounded_up(least, places), -_rounded_up(-most, places)
            ends[:, own], allowed[own] = (least, most), ~(least > most)
        for feature, codes in self.choices.items():
            for cell in range(len(space.axes[feature].cuts) + 1):
                allowed[space.starts[feature] + cell] = cell in codes
        return ends, cells_where(space, allowed)

    def __str__(self) -> str:
        model, numbered = self.model, list(enumerate(self.model.features))
        numbers = [index for index, feature in numbered if feature.kind != "categorical"]
        whole = [index for index, f in numbered if f.kind == "numeric" and f.integer]
        boolean = [index for index, feature in numbered if feature.kind == "boolean"]
        phrases = [
            limit if own == numbers else f"{limit} for {model.features_text(own)}"
            for limit, own in (("among whole numbers", whole), ("among 0 and 1", boolean))
            if own
        ]
        for limit, exceptions, count in [
            ("with no value missing", self.missing, len(numbered)),
            ("with no unseen category", self.unseen, len(numbered) - len(numbers)),
        ]:
            but = f" except in {model.features_text(exceptions)}" if exceptions else ""
            phrases += [limit + but] if len(exceptions) < count else []
        for columns, exactly_one in self.one_hot:
            ones = "exactly" if exactly_one else "at most"
            phrases.append(f"with {ones} one 1 and otherwise 0 in {model.features_text(columns)}")
        if self.assumed:
            phrases.append(f"assuming {model.constraints_text(self.assumed)}")
        if limited := sorted({*self.ranges, *self.choices}):
            phrases.append(f"changing {', '.join(map(self._change_text, limited))}")
        return "; ".join(phrases) or "among all instances"

    def _change_text(self, index: int) -> str:
        feature = self.model.features[index]
        if index in self.choices:
            return f"{feature} only to {{{', '.join(map(feature.text, self.choices[index]))}}}"
        least, most, places = self.ranges[index]
        steps = "" if places is None else f" in steps of {10**-places:.{places}f}"
        return f"{feature} only within [{value_text(least)}, {value_text(most)}]{steps}"


def _at_most_one(tests: Sequence[Condition]) -> list[Constraint]:
    """Say that no two tests hold: not one in each half, and not two within a half."""
    if len(tests) < 2:
        return []
    left, right = tuple(tests[: len(tests) // 2]), tuple(tests[len(tests) // 2 :])
    not_both = Joined("any", (Joined("none", left), Joined("none", right)))
    return [not_both, *_at_most_one(left), *_at_most_one(right)]


def _rounded_up(values: Floats, places: int) -> Floats:
    """Round up to so many decimal places, but leave a number too large for that to be exact."""
    scale = float(10**places)
    with np.errstate(over="ignore", invalid="ignore"):
        steps = np.round(values * scale)
        steps += steps / scale < values
        return np.where(abs(steps) < 2.0**50, steps / scale, values)
