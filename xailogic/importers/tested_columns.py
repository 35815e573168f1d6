"""Columns together with a model's tests of them, which importers move back through a Pipeline.

A *test* is one of the model's conditions. It is stored as the *cuts* at which its truth flips, its
truth below the first cut, and its truth on a missing value.

A model that follows an encoder or a scaler tests that step's outputs. The preimage of such a test,
which is the set of inputs on which it holds, is a test of the step's input. Taking preimages step
by step, from the last to the first, gives a model that reads the original rows.

An *ignored* column is one whose values nothing looks at, so that they may be of any type. A *code*
is a value as a float, with a category given by its position. A feature's *intake* is the rules by
which the trained object reads it in each form of row, such as a sparse matrix.
"""

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from xailogic.errors import DataError, ModelError
from xailogic.features.conditions import Condition
from xailogic.features.feature import ANY, Feature
from xailogic.features.intake import unmarked
from xailogic.models.model import Model, altered

ANYTHING = Feature("", "categorical", False, False, (ANY,), True, True)
"""The feature of an ignored column. Every real value counts as its unseen category."""

OTHER = "(other)"
"""The placeholder name of a category that stands for those which a model does not name."""

TestedColumns = list["TestedColumn"]

EVERY_VALUE = Condition(feature=-1)
"""A marker for a model that tells all of a column's values apart, as a linear model does. It passes
through the steps that keep a number continuous. A step with finitely many outputs replaces it."""

fresh_number = itertools.count(-1, -1).__next__
"""Gives numbers for the tests that replace that marker. Being negative, they are no model's own."""


@dataclass(frozen=True)
class TestedColumn:
    """One column's feature, and the model's tests of it by their numbers in the model."""

    feature: Feature = ANYTHING
    tests: Mapping[int, Condition] = field(default_factory=dict)

    @property
    def is_ignored(self) -> bool:
        """Whether the column takes any value, because nothing looks at it."""
        return self.feature.is_ignored

    @property
    def is_continuous(self) -> bool:
        """Whether the model still tells every number here from every other."""
        return any(test.feature == EVERY_VALUE.feature for test in self.tests.values())

    def with_feature(self, **changes: Any) -> "TestedColumn":
        """Return the column with some fields of its feature changed.

        A feature that does not accept missing values is never marked as missing.
        """
        accepts = changes.get("accepts_missing", self.feature.accepts_missing)
        changes["missing"] = changes.get("missing", self.feature.missing) and accepts
        return TestedColumn(replace(self.feature, **changes), self.tests)

    def as_number(self) -> "TestedColumn":
        """Return an ignored column as a column of numbers."""
        return self.with_feature(kind="numeric", categories=(), accepts_unseen=False).with_intake(
            infinite=True
        )

    def as_free(self, placeholder: str = ANY) -> "TestedColumn":
        """Return the column as one that takes any value. The model must not test it."""
        ignored = TestedColumn(replace(ANYTHING, name=self.feature.name, categories=(placeholder,)))
        return ignored.with_intake(absent=self.feature.intake.absent)

    def with_intake(self, **rules: Any) -> "TestedColumn":
        """Return the column with some rules of its feature's intake changed."""
        return self.with_feature(intake=replace(self.feature.intake, **rules))

    def map_tests(self, change: Callable[[Condition], Condition]) -> "TestedColumn":
        """Return the column with a function applied to each of its tests."""
        return TestedColumn(
            self.feature, {number: change(test) for number, test in self.tests.items()}
        )

    def code(self, value: Any) -> float | None:
        """Return the code of a value, or None if the model refuses that value."""
        try:
            return self.feature.encode(value)
        except DataError:
            return None

    def before_table(
        self, feature: Feature, codes: Sequence[float], missing: float
    ) -> "TestedColumn":
        """Return the column before a lookup table, which is a categorical `feature`.

        Its category number `i` arrives here as `codes[i]`, and its missing value as `missing`.
        """

        def change(test: Condition) -> Condition:
            chosen = (cell for cell, code in enumerate(codes) if test.holds(code))
            return _trimmed(Condition.among(0, chosen, test.holds(missing)), len(codes))

        return TestedColumn(feature, self.map_tests(change).tests)

    def before_bins(
        self, cuts: Sequence[float], codes: Sequence[float], missing: float | None = None
    ) -> "TestedColumn":
        """Return the numeric column before a step function, such as binning.

        The cuts divide the number line into intervals, and interval number `i` arrives here as
        `codes[i]`. A missing value arrives as `missing`, or is refused if that is None.
        """

        def change(test: Condition) -> Condition:
            truth = list(map(test.holds, codes))
            flips = (cut for place, cut in enumerate(cuts) if truth[place] != truth[place + 1])
            absent = test.missing if missing is None else test.holds(missing)
            return Condition(0, sorted_cuts(flips), truth[0], absent)

        tests = dict(self.map_tests(change).tests)
        if self.is_continuous:
            tests |= {fresh_number(): Condition(0, (cut,)) for cut in cuts}
        feature = Feature("", accepts_missing=missing is not None)
        return TestedColumn(feature, tests)

    def with_categories(self, categories: Iterable[Hashable]) -> "TestedColumn":
        """Return a categorical column with those of the categories that the model accepts."""
        codes = {
            unmarked(value): code for value in categories if (code := self.code(value)) is not None
        }
        unseen_code = float(len(self.feature.categories))
        if self.feature.categories and not self.feature.accepts_unseen:
            codes = {value: code for value, code in codes.items() if code != unseen_code}
        if not codes:
            raise ModelError("one column is used in ways that accept no value in common")
        unseen = [unseen_code] if self.feature.has_unseen else []
        feature = replace(self.feature, kind="categorical", categories=tuple(codes), integer=False)
        return self.before_table(feature, [*codes.values(), *unseen], math.nan)

    def without_placeholders(self) -> "TestedColumn":
        """Remove the categories that an imputer fills in, if no test tells them from NaN."""
        feature, tests = self.feature, self.tests.values()
        same_as_missing = tuple(
            value
            for code, value in enumerate(feature.categories)
            if value in feature.intake.placeholders and feature.accepts_missing
            if all(test.holds(code) == test.missing for test in tests)
        )
        kept = [category for category in feature.categories if category not in same_as_missing]
        unlisted_placeholders = tuple(
            value for value in feature.intake.placeholders if value not in kept
        )
        return (
            self.with_categories(kept).with_intake(placeholders=unlisted_placeholders)
            if same_as_missing and kept
            else self
        )

    def mirrored(self) -> "TestedColumn":
        """Return the column before a negation."""

        def change(test: Condition) -> Condition:
            cuts = tuple(math.nextafter(-cut, -math.inf) for cut in reversed(test.cuts))
            return test._replace(cuts=cuts, below=test.below != (len(cuts) % 2 == 1))

        return self.map_tests(change)

    def missing_at(self, value: Any, low: float, high: float) -> "TestedColumn":
        """Return the column in which some values count as missing.

        They are the category `value` of a categorical column, or else the numbers `low < x <=
        high`.
        """
        if self.feature.kind != "categorical":
            return self.map_tests(lambda test: missing_between(test, low, high))
        categories = tuple(dict.fromkeys([*self.feature.categories, value]))
        codes = [
            math.nan if category == value else float(code)
            for code, category in enumerate(categories)
        ]
        if self.feature.has_unseen:
            codes.append(float(len(self.feature.categories)))
        return self.before_table(replace(self.feature, categories=categories), codes, math.nan)


def _trimmed(test: Condition, cells: int) -> Condition:
    """Remove the cuts that lie past the last of a categorical feature's cells."""
    return test._replace(cuts=tuple(cut for cut in test.cuts if cut < cells - 1))


def sorted_cuts(cuts: Iterable[float]) -> tuple[float, ...]:
    """Sort the cuts of a test. Two cuts at one place undo each other, and are removed."""
    odd: set[float] = set()
    for cut in cuts:
        odd ^= {cut}
    return tuple(sorted(odd))


def missing_between(test: Condition, low: float, high: float) -> Condition:
    """Change a test so that it treats the numbers `low < x <= high` as it treats NaN."""
    flips = [cut for cut in test.cuts if not low <= cut <= high]
    if test.holds(low) != test.missing:
        flips.append(low)
    if test.holds(math.nextafter(high, math.inf)) != test.missing:
        flips.append(high)
    below = test.missing if low == -math.inf else test.below
    return test._replace(cuts=tuple(sorted(filter(math.isfinite, flips))), below=below)


def merged_column(columns: Sequence[TestedColumn]) -> TestedColumn:
    """Merge the uses that several steps or members make of one column.

    The result has all their tests, and accepts only the values that every one of them accepts.
    """
    ignored = [column for column in columns if column.is_ignored]
    typed = [column for column in columns if not column.is_ignored] or [TestedColumn()]
    feature = typed[0].feature
    if len(typed) > 1 and any(column.feature.categories for column in typed):
        named = dict.fromkeys(
            value
            for column in typed
            for value in (*column.feature.categories, *column.feature.intake.placeholders)
        )
        common = [
            value for value in named if all(column.code(value) is not None for column in typed)
        ]
        typed = [column.with_categories(common) for column in typed]
        accepts_unseen = all(column.feature.accepts_unseen for column in typed)
        feature = replace(typed[0].feature, accepts_unseen=accepts_unseen)
    tests = {number: test for column in typed + ignored for number, test in column.tests.items()}
    intakes = [column.feature.intake for column in typed]
    placeholders = dict.fromkeys(value for intake in intakes for value in intake.placeholders)
    overflowing = dict.fromkeys(intake.wraps for intake in intakes)
    merged = TestedColumn(feature, tests).with_intake(
        infinite=all(intake.infinite for intake in intakes),
        placeholders=tuple(placeholders),
        wraps=tuple(itertools.chain.from_iterable(overflowing)),
        strict_booleans=any(intake.strict_booleans for intake in intakes),
    )
    return merged.with_feature(
        accepts_missing=all(column.feature.accepts_missing for column in columns),
        missing=any(column.feature.missing for column in columns),
    )


def columns_of(model: Model) -> list[TestedColumn]:
    """Split a model's conditions by the feature that each of them tests."""
    tests: list[dict[int, Condition]] = [{} for _ in model.features]
    for number, condition in enumerate(model.inner.conditions):
        tests[condition.feature][number] = condition
    return list(map(TestedColumn, model.features, tests))


def with_columns(
    model: Model, columns: Sequence[TestedColumn], names: Iterable[str] | None = None
) -> Model:
    """Return the model that reads these columns, which must hold all of its conditions."""
    conditions = list(model.inner.conditions)
    for index, column in enumerate(columns):
        for number, (_, cuts, below, missing) in column.tests.items():
            conditions[number] = Condition(index, cuts, below, missing)
    features = [column.feature for column in columns]
    if names is not None:
        features = [replace(f, name=name) for f, name in zip(features, names, strict=True)]
    return altered(model, features=tuple(features), conditions=tuple(conditions))


def merged_branches(
    width: int, parts: Sequence[tuple[Sequence[int], TestedColumns]]
) -> TestedColumns:
    """Return all `width` input columns of some branches that run side by side.

    Each part gives the positions of one branch's inputs, and that branch's columns for them. A
    column that no branch takes is ignored.
    """
    feeding: list[TestedColumns] = [[] for _ in range(width)]
    for places, columns in parts:
        for place, column in zip(places, columns, strict=True):
            feeding[place].append(column)
    return list(map(merged_column, feeding))
