"""Join the members of a meta-estimator, so that they share one list of features and conditions.

A meta-estimator, such as a vote or a stack, has several *members* that each take the same rows. A
feature's *intake* is the rules by which a member reads its column in each form of row, such as a
sparse matrix. A *cut* is a threshold that a member tests.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from xailogic.errors import ModelError
from xailogic.features.conditions import Condition
from xailogic.features.feature import Feature
from xailogic.features.floats import single_cuts
from xailogic.features.intake import EXACT_IN_FLOAT32, Intake
from xailogic.importers.imported import NeedsData
from xailogic.importers.tested_columns import (
    TestedColumn,
    columns_of,
    merged_column,
    missing_between,
)
from xailogic.models.model import Model
from xailogic.models.trees import LEAF, Trees
from xailogic.rows.float32 import differences


def joined(
    models: Sequence[Model], names: Sequence[str]
) -> tuple[tuple[Feature, ...], tuple[Condition, ...], list[Trees]]:
    """Join several models of trees that take the same rows.

    Returns the features, which accept what all the models accept; the distinct conditions; and each
    model's trees, renumbered to test those conditions.
    """
    by_model = list(map(columns_of, models))
    uses_float32 = [any(feature.float32 for feature in model.features) for model in models]
    starts = np.cumsum([0, *(len(model.inner.conditions) for model in models)]).tolist()
    features, distinct = [], dict[Condition, int]()
    # All models' conditions are numbered in a row, and this maps them to the distinct ones. Its
    # extra last entry maps LEAF, which is -1, to itself.
    numbers = np.full(starts[-1] + 1, LEAF)
    for index, (name, *member_columns) in enumerate(zip(names, *by_model, strict=True)):
        columns = [
            TestedColumn(
                column.feature, {start + number: test for number, test in column.tests.items()}
            )
            for column, start in zip(member_columns, starts, strict=False)
        ]
        column = merged_column(columns).without_placeholders()
        merged = column.feature.intake
        intake = replace(
            _intake(name, columns),
            placeholders=merged.placeholders,
            wraps=merged.wraps,
            strict_booleans=merged.strict_booleans,
        )
        feature = replace(column.feature, name=name, intake=intake)
        feature = replace(feature, positive=any(column.feature.positive for column in columns))
        if any(uses_float32):
            feature = _in_float32(feature, columns, list(compress(columns, uses_float32)))
        features.append(feature)
        for number, test in column.tests.items():
            numbers[number] = distinct.setdefault(test._replace(feature=index), len(distinct))
    forests = []
    for model, start in zip(models, starts, strict=False):
        assert model.inner.tree_body is not None
        trees = model.inner.tree_body.trees
        tests = numbers[np.where(trees.test == LEAF, LEAF, trees.test + start)]
        forests.append(replace(trees, test=tests))
    return tuple(features), tuple(distinct), forests


def _intake(name: str, columns: Sequence[TestedColumn]) -> Intake:
    """Return the rules for reading one column that suit all members.

    A form of row that the members read in different ways is refused.
    """
    intakes = [column.feature.intake for column in columns]
    absent = {intake.absent for intake in intakes}
    typed = [column.feature.intake for column in columns if not column.is_ignored] or intakes
    casts = {column.feature.intake.cast for column in columns if _minds_float32(column)}
    if len(casts) > 1 and "matrix" not in casts and not any(map(_is_large, columns)):
        # A cast changes only large integers, and leaves them beyond every cut.
        casts = set()
    codings = {intake.coding for intake in typed}
    if len(codings) > 1 and any(column.feature.hidden_codes for column in columns):
        raise NeedsData(f"CatBoost stores only hashes of the categories of {name!r}")
    if len(codings) > 1 and all(
        column.is_ignored or column.feature.is_worded for column in columns
    ):
        codings = {"words"}
    if len(casts) > 1 or len(codings) > 1:
        raise ModelError(
            f"the members read the column {name!r} in different ways, which is not supported;"
            " encode or cast it in a Pipeline step before them"
        )
    return replace(
        typed[0],
        coding=codings.pop(),
        absent=absent.pop() if len(absent) == 1 else "refused",
        infinite=all(intake.infinite for intake in typed),
        gap_codes=tuple(
            code for code in typed[0].gap_codes if all(code in intake.gap_codes for intake in typed)
        ),
        cast=casts.pop() if casts else "",
        narrows_integers=any(intake.narrows_integers for intake in intakes),
    )


def _cuts(column: TestedColumn) -> np.typing.NDArray[np.float64]:
    """Return all the cuts of a numeric column, and none for any other."""
    numeric = column.tests.values() if column.feature.kind == "numeric" else ()
    return np.array([cut for test in numeric for cut in test.cuts], dtype=np.float64)


def _minds_float32(column: TestedColumn) -> bool:
    """Tell whether a cast to float32 can take a value across one of a column's cuts."""
    cuts = _cuts(column)
    return bool((single_cuts(cuts) != cuts).any())


def _is_large(column: TestedColumn) -> bool:
    """Tell whether a column has a cut so large that float32 skips whole numbers there."""
    return bool((abs(_cuts(column)) >= EXACT_IN_FLOAT32).any())


def _in_float32(
    feature: Feature, columns: Sequence[TestedColumn], narrow: Sequence[TestedColumn]
) -> Feature:
    """Find, for the joined feature, where a float32 is treated otherwise than the equal float64.

    `columns` has every member's column, and `narrow` those of the members that compute in float32.
    """
    types = {column.feature.intake.narrow_type for column in narrow}
    if feature.categories or len(types) > 1 or not all(column.feature.float32 for column in narrow):
        return replace(feature, float32=False, float32_differs=())
    float64_tests, float32_tests, refused = [], [], []
    for column in columns:
        refused += [interval for interval in column.feature.float32_differs if len(interval) < 3]
        for test in column.tests.values():
            float64_tests.append(test)
            moved = test
            for low, high, *equivalent in column.feature.float32_differs:
                if equivalent and test.holds(equivalent[0]) != test.holds(high):
                    moved = missing_between(
                        moved._replace(missing=test.holds(equivalent[0])), low, high
                    )
            float32_tests.append(moved)
    return replace(
        feature,
        float32=True,
        float32_differs=(*differences(float64_tests, float32_tests), *refused),
        intake=replace(feature.intake, narrow_type=types.pop()),
    )
