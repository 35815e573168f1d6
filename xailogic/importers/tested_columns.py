"""Columns with the conditions that a model tests on them, to be moved back through its steps.

A model that follows an encoder or a scaler tests that step's outputs. The preimage of such a test
is a test of the step's input, so the steps fold into the model, which then reads the original rows.
"""

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from xailogic.errors import DataError, ModelError
from xailogic.features.conditions import Condition
from xailogic.features.feature import Feature
from xailogic.features.intake import unmarked
from xailogic.models.model import Model

ANYTHING = Feature("", "categorical", False, False, ("(any)",), True, True)
"""A column whose values the model never compares, so that they may be of any type."""

OTHER = "(other)"
"""The placeholder name of a category that stands for those which a model does not name."""

TestedColumns = list["TestedColumn"]

EVERY_VALUE = Condition(feature=-1)
"""Stands for a model that tells all of a column's values apart. It lasts through the steps that
keep a number continuous, and a step that makes finitely many values replaces it."""

_fresh_numbers = itertools.count(-1, -1)


@dataclass(frozen=True)
class TestedColumn:
    """One column, and the model's conditions on it by their numbers."""

    feature: Feature = ANYTHING
    tests: Mapping[int, Condition] = field(default_factory=dict)

    @property
    def is_free(self) -> bool:
        return self.feature.categories == ANYTHING.categories

    @property
    def is_continuous(self) -> bool:
        """Whether the model still tells every number here from every other."""
        return any(test.feature == EVERY_VALUE.feature for test in self.tests.values())

    def having(self, **changes: Any) -> "TestedColumn":
        """With other traits of its feature. It is never missing where that is not accepted."""
        accepts = changes.get("accepts_missing", self.feature.accepts_missing)
        changes["missing"] = changes.get("missing", self.feature.missing) and accepts
        return TestedColumn(replace(self.feature, **changes), self.tests)

    def as_number(self) -> "TestedColumn":
        """A column that is never compared, as one of numbers."""
        return self.having(kind="numeric", categories=(), accepts_unseen=False).taking(
            infinite=True
        )

    def as_free(self) -> "TestedColumn":
        """Return the column as one that takes any value. The model must not test it."""
        free = TestedColumn(replace(ANYTHING, name=self.feature.name))
        return free.taking(absent=self.feature.intake.absent)

    def taking(self, **rules: Any) -> "TestedColumn":
        """With other rules in its feature's intake."""
        return self.having(intake=replace(self.feature.intake, **rules))

    def mapped(self, change: Callable[[Condition], Condition]) -> "TestedColumn":
        return TestedColumn(
            self.feature, {number: change(test) for number, test in self.tests.items()}
        )

    def code(self, value: Any) -> float | None:
        """The code of a value, unless the model refuses it."""
        try:
            return self.feature.encode(value)
        except DataError:
            return None

    def tabulated(self, feature: Feature, codes: Sequence[float], missing: float) -> "TestedColumn":
        """The column before it: a feature whose cells arrive as these codes, NaN as `missing`."""

        def change(test: Condition) -> Condition:
            chosen = (cell for cell, code in enumerate(codes) if test.holds(code))
            return _trimmed(Condition.among(0, chosen, test.holds(missing)), len(codes))

        return TestedColumn(feature, self.mapped(change).tests)

    def stepped(
        self, cuts: Sequence[float], codes: Sequence[float], missing: float | None = None
    ) -> "TestedColumn":
        """The column before it: a number that arrives here as a code for each interval."""

        def change(test: Condition) -> Condition:
            truth = list(map(test.holds, codes))
            flips = (cut for cut, a, b in zip(cuts, truth, truth[1:], strict=False) if a != b)
            absent = test.missing if missing is None else test.holds(missing)
            return Condition(0, toggled(flips), truth[0], absent)

        tests = dict(self.mapped(change).tests)
        if self.is_continuous:
            tests |= {next(_fresh_numbers): Condition(0, (cut,)) for cut in cuts}
        feature = Feature("", accepts_missing=missing is not None)
        return TestedColumn(feature, tests)

    def listing(self, categories: Iterable[Hashable]) -> "TestedColumn":
        """As a categorical column, with those of these categories that the model accepts."""
        codes = {
            unmarked(value): code for value in categories if (code := self.code(value)) is not None
        }
        if not self.feature.accepts_unseen and (count := len(self.feature.categories)):
            codes = {value: code for value, code in codes.items() if code != count}
        if not codes:
            raise ModelError("one column is used in ways that accept no value in common")
        unseen = [float(len(self.feature.categories))] * self.feature.has_unseen
        feature = replace(self.feature, kind="categorical", categories=tuple(codes), integer=False)
        return self.tabulated(feature, [*codes.values(), *unseen], math.nan)

    def without_placeholders(self) -> "TestedColumn":
        """Without the categories that only stand for a gap, if no test tells them from NaN."""
        feature, tests = self.feature, self.tests.values()
        alike = tuple(
            value
            for code, value in enumerate(feature.categories)
            if value in feature.intake.placeholders and feature.accepts_missing
            if all(test.holds(code) == test.missing for test in tests)
        )
        kept = [category for category in feature.categories if category not in alike]
        gone = tuple(value for value in feature.intake.placeholders if value not in kept)
        return self.listing(kept).taking(placeholders=gone) if alike and kept else self

    def mirrored(self) -> "TestedColumn":
        """The column of the negated number."""

        def change(test: Condition) -> Condition:
            cuts = tuple(math.nextafter(-cut, -math.inf) for cut in reversed(test.cuts))
            return test._replace(cuts=cuts, below=test.below != (len(cuts) % 2 == 1))

        return self.mapped(change)

    def missing_at(self, value: Any, low: float, high: float) -> "TestedColumn":
        """Where a category, or a number with `low < x <= high`, counts as missing."""
        if self.feature.kind != "categorical":
            return self.mapped(lambda test: overridden(test, low, high))
        categories = tuple(dict.fromkeys([*self.feature.categories, value]))
        codes = [math.nan if c == value else float(n) for n, c in enumerate(categories)]
        codes += [float(len(self.feature.categories))] * self.feature.has_unseen
        return self.tabulated(replace(self.feature, categories=categories), codes, math.nan)


def _trimmed(test: Condition, cells: int) -> Condition:
    return test._replace(cuts=tuple(cut for cut in test.cuts if cut < cells - 1))


def toggled(cuts: Iterable[float]) -> tuple[float, ...]:
    """The flips that remain, in order, when two at one place undo each other."""
    odd: set[float] = set()
    for cut in cuts:
        odd ^= {cut}
    return tuple(sorted(odd))


def overridden(test: Condition, low: float, high: float) -> Condition:
    """A condition that treats the numbers with `low < x <= high` as it treats NaN."""
    flips = [cut for cut in test.cuts if not low <= cut <= high]
    flips += [low] * (test.holds(low) != test.missing)
    flips += [high] * (test.holds(math.nextafter(high, math.inf)) != test.missing)
    below = test.missing if low == -math.inf else test.below
    return test._replace(cuts=tuple(sorted(filter(math.isfinite, flips))), below=below)


def merged_column(columns: Sequence[TestedColumn]) -> TestedColumn:
    """The column that feeds all of these."""
    bound = [column for column in columns if not column.is_free] or [TestedColumn()]
    feature = bound[0].feature
    if len(bound) > 1 and any(column.feature.categories for column in bound):
        features = [column.feature for column in bound]
        listed = dict.fromkeys(c for f in features for c in (*f.categories, *f.intake.placeholders))
        common = [c for c in listed if all(column.code(c) is not None for column in bound)]
        bound = [column.listing(common) for column in bound]
        unseen = all(column.feature.accepts_unseen for column in bound)
        feature = replace(bound[0].feature, accepts_unseen=unseen)
    free = [column for column in columns if column.is_free]
    tests = {number: test for column in bound + free for number, test in column.tests.items()}
    placeholders = dict.fromkeys(p for column in bound for p in column.feature.intake.placeholders)
    infinite = all(column.feature.intake.infinite for column in bound)
    wraps = tuple(
        name for own in dict.fromkeys(c.feature.intake.wraps for c in bound) for name in own
    )
    strict_booleans = any(column.feature.intake.strict_booleans for column in bound)
    return (
        TestedColumn(feature, tests)
        .taking(infinite=infinite, placeholders=tuple(placeholders))
        .taking(wraps=wraps, strict_booleans=strict_booleans)
        .having(
            accepts_missing=all(column.feature.accepts_missing for column in columns),
            missing=any(column.feature.missing for column in columns),
        )
    )


def tested_columns(model: Model) -> list[TestedColumn]:
    tests: list[dict[int, Condition]] = [{} for _ in model.features]
    for number, condition in enumerate(model.conditions):
        tests[condition.feature][number] = condition
    return list(map(TestedColumn, model.features, tests))


def rebuilt(
    model: Model, columns: Sequence[TestedColumn], names: Iterable[str] | None = None
) -> Model:
    """The model that reads these columns, which hold every one of its conditions."""
    conditions = list(model.conditions)
    for index, column in enumerate(columns):
        for number, (_, cuts, below, missing) in column.tests.items():
            conditions[number] = Condition(index, cuts, below, missing)
    features = [column.feature for column in columns]
    if names is not None:
        features = [replace(f, name=name) for f, name in zip(features, names, strict=True)]
    return replace(model, features=tuple(features), conditions=tuple(conditions))


def gathered(width: int, parts: Sequence[tuple[Sequence[int], TestedColumns]]) -> TestedColumns:
    """All `width` columns, from the tests that some parts make of some of them."""
    feeding: list[TestedColumns] = [[] for _ in range(width)]
    for places, columns in parts:
        for place, column in zip(places, columns, strict=True):
            feeding[place].append(column)
    return list(map(merged_column, feeding))
