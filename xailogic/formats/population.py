"""Reading a table or a data file as a population."""

import os
import warnings
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from xailogic.errors import DataError
from xailogic.formats.tables import find_layout, read_table
from xailogic.models.model import Model
from xailogic.population.population import Population


def read_population(data: Any, model: Model) -> Population:
    """A row that the model cannot read is left out, with a warning."""
    if isinstance(data, Population) and data.features == model.features:
        return data
    if isinstance(data, str | os.PathLike):
        changed = os.stat(data).st_mtime_ns if os.path.isfile(data) else 0
        return _of_file(os.path.abspath(data), changed, model)
    try:
        points = model.columns.table(data)
    except DataError:
        return _row_by_row(data, model)
    if not len(points):
        raise DataError("the data has no rows")
    return Population(model.features, points, np.arange(len(points)))


@lru_cache(maxsize=1)
def _of_file(path: str, changed: int, model: Model) -> Population:
    """Kept while the file is unchanged, since a batch may name it for every row."""
    layout = find_layout(path, model)
    with suppress(DataError):
        rows = list(map(layout.values, layout.sheet.rows))
        if rows and (points := model.columns.full_rows(rows, layout.form)) is not None:
            return Population(model.features, points, np.arange(len(points)))
    return _row_by_row(path, model)


def _row_by_row(data: Any, model: Model) -> Population:
    records = read_table(data, model).records
    good = [record for record in records if record.values is not None]
    errors = [record.error for record in records if record.error is not None]
    if not good:
        raise errors[0] if errors else DataError("the data has no rows")
    if errors:
        warnings.warn(
            f"the population leaves out {len(errors):,} of the data's {len(records):,} rows,"
            f" such as {errors[0]}",
            stacklevel=2,
        )
    points = model.columns.table([record.values for record in good])
    return Population(model.features, points, np.array([record.number for record in good]))
