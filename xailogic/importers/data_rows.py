"""Find the rows of the user's `data` that a model can read.

The other rows are left out of the population, so they say nothing about the features either. A
`Layout` is the data's table, matched with a model's features, and a row's *codes* are its values as
floats.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from xailogic.arrays import Floats
from xailogic.errors import DataError
from xailogic.formats.layout import Layout
from xailogic.rows import Row


def readable_rows(layout: Layout, whole_data: Any = None) -> tuple[list[int], Floats]:
    """Return the numbers of the rows that the layout's model can read, and those rows' codes.

    `whole_data` is what the layout was made from. A table in memory is much quicker to read whole.
    """
    columns, rows = layout.model.inner.columns, layout.sheet.rows
    if whole_data is not None and layout.sheet.container != "file":
        with suppress(DataError):
            if len(points := layout.model.inner.given.table(whole_data)) == len(rows):
                return list(range(len(rows))), points
    readable = {n: row.point for n, row in enumerate(layout.read()) if isinstance(row, Row)}
    shape = len(readable), len(columns.features)
    return list(readable), np.array(list(readable.values())).reshape(shape)


def with_rows(layout: Layout, numbers: Sequence[int]) -> Layout:
    """Return the layout with only the rows that have these numbers."""
    if len(numbers) == len(layout.sheet.rows):
        return layout
    rows = [layout.sheet.rows[number] for number in numbers]
    return replace(layout, sheet=replace(layout.sheet, rows=rows))
