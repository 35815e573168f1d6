"""Reading a table or a data file as a population: the rows that describe a model's real inputs."""

import os
import warnings
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, cast

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.errors import DataError
from xailogic.features.feature import fold
from xailogic.formats.layout import Layout, find_layout
from xailogic.models.model import Model
from xailogic.population.population import Population
from xailogic.rows.frames import Frame, is_frame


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
    for number, row in enumerate(layout.read()):
        if isinstance(row, DataError):
            errors.append(f"row {number}: {row}")
        else:
            points.append(row.point)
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
        data = data if isinstance(data, Layout) else find_layout(data, model)
        raw_columns = {index: _entries(data, data.places[index], positions) for index in unlisted}
    others = _other_columns(data, model, positions)
    return Population(model.features, points, positions, raw_columns, others)


def _entries(layout: Layout, place: int, positions: Ints) -> list[Any]:
    """Return one column's entries in the rows at some positions."""
    rows = (cast(list[Any], layout.sheet.rows[position]) for position in positions)
    return [row[place] if place < len(row) else None for row in rows]


def _other_columns(data: Any, model: Model, positions: Ints) -> dict[str, list[Any]]:
    """Copy the named columns of which it is certain that the model does not get them."""
    preparation = model.inner.preparation
    if preparation is not None and not preparation.names:
        return {}
    indicators = (column.name for feature in model.features for column in feature.one_hot)
    raw_names = preparation.names if preparation else ()
    taken = set(map(fold, [*model.inner.columns.names, *indicators, *raw_names]))

    def other_places(header: Sequence[Any]) -> dict[str, int]:
        named = ((name, place) for place, name in enumerate(header) if isinstance(name, str))
        return {name.strip(): place for name, place in named if fold(name) not in taken}

    if is_frame(data):
        frame = Frame(data)
        if len(frame.header) == len(model.features) and preparation is None:
            return {}
        if taken <= set(map(fold, frame.header)) or preparation is not None:
            return {name: frame.values(place) for name, place in other_places(frame.header).items()}
    elif not (isinstance(data, Layout) or _has_names(data)):
        return {}
    # The layout also knows which columns were matched to the features by their order.
    layout = data if isinstance(data, Layout) else find_layout(data, model)
    places = other_places(layout.header).items()
    return {name: _entries(layout, n, positions) for name, n in places if n not in layout.places}


def _has_names(data: Any) -> bool:
    """Tell whether a table is a dict of columns, or a list of rows that are dicts."""
    return isinstance(data[0] if isinstance(data, list | tuple) else data, Mapping)
