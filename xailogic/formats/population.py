"""Reading a table or a data file as a population: the rows that describe a model's real inputs."""

import os
import warnings
from functools import lru_cache
from typing import Any, cast

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.errors import DataError
from xailogic.formats.layout import Layout, find_layout
from xailogic.models.model import Model
from xailogic.population.population import Population


def read_population(data: Any, model: Model) -> Population:
    """Read a population from a file or a table. Unreadable rows are left out, with a warning."""
    if isinstance(data, Population) and data.features == model.features:
        return data
    if isinstance(data, str | os.PathLike):
        modified = os.stat(data).st_mtime_ns if os.path.isfile(data) else 0
        return _read_file(os.path.abspath(data), modified, model)
    try:
        points = model.inner.given.table(data)
    except DataError:
        return _read_row_by_row(data, model)
    if not len(points):
        raise DataError("the data has no rows")
    return _population(data, model, points, np.arange(len(points)))


@lru_cache(maxsize=1)
def _read_file(path: str, modified: int, model: Model) -> Population:
    """Read a file only once while it is unchanged, since a batch may name it for every row."""
    return _read_row_by_row(path, model)


def _read_row_by_row(data: Any, model: Model) -> Population:
    layout = find_layout(data, model)
    points, row_numbers, errors = [], [], []
    for number, row in enumerate(layout.sheet.rows):
        try:
            points.append(layout.read(row).point)
        except DataError as error:
            errors.append(f"row {number}: {error}")
        else:
            row_numbers.append(number)
    if not points:
        raise DataError(errors[0] if errors else "the data has no rows")
    if errors:
        warnings.warn(
            f"the population leaves out {len(errors):,} of the data's"
            f" {len(layout.sheet.rows):,} rows, such as {errors[0]}",
            stacklevel=2,
        )
    return _population(layout, model, np.array(points), np.array(row_numbers))


def _population(data: Any, model: Model, points: Floats, positions: Ints) -> Population:
    """Make a population from the codes of a table, or of a `Layout`.

    All unlisted categories share one code. A column that has some keeps its own values too, so that
    fairness can tell its groups apart.
    """
    unlisted = [
        index
        for index, feature in enumerate(model.features)
        if feature.categories and (points[:, index] == len(feature.categories)).any()
    ]
    raw_columns = {}
    if unlisted:
        layout = data if isinstance(data, Layout) else find_layout(data, model)
        rows = [cast(list[Any], layout.sheet.rows[position]) for position in positions]
        raw_columns = {index: [row[layout.places[index]] for row in rows] for index in unlisted}
    return Population(model.features, points, positions, raw_columns)
