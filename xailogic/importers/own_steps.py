"""Import a Pipeline from one of its steps onwards, for `load(after=...)`.

The steps up to that one become a `Preparation`, which is run on each raw row and never read. The
rest of the Pipeline is imported as usual, as a model of that step's output columns.

The Pipeline's *head* is the steps that are run, and its *tail* is the rest. A *raw* row is one that
goes into the head.
"""

import math
import numbers
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from xailogic.errors import DataError, ModelError
from xailogic.features import dates
from xailogic.features.feature import is_missing, label_text
from xailogic.formats.layout import is_anonymous
from xailogic.formats.raw_tables import outputs, read_raw
from xailogic.importers.context import Context
from xailogic.importers.imported import Imported, Source, library
from xailogic.importers.splitting import Split
from xailogic.importers.tested_columns import columns_of, with_columns
from xailogic.models.model import Model
from xailogic.rows.containers import is_sparse
from xailogic.rows.frames import Frame, is_frame
from xailogic.rows.preparation import Preparation, row_count, rows_at

MOST_COLUMNS = 1000
"""Of more output columns than this, only those that the model reads become features."""
_SINGLE_ROWS = 8
_ROUNDING = 1e-4
"""How far a step's output may vary with the size of the batch, as a sum in float32 does."""
_NUMBERS_AT_ONCE = 1 << 17


class Prepared(NamedTuple):
    """The result of importing a Pipeline from one of its steps onwards."""

    imported: Imported
    """The model of the step's output columns, with the rest of the Pipeline as its source."""
    preparation: Preparation
    data: Any
    """The user's data in the model's columns, or None."""


def import_after(split: Split, context: Context) -> Prepared:
    """Import the tail of a split Pipeline. The context's data is raw."""
    preparation = _preparation(split, context.data)
    output = None
    if context.data is not None:
        table, output = _run_on_data(preparation, split, context.data)
        _require_independent_rows(preparation, table, output)
        preparation = _with_needed_categories(preparation, table, output)
    sample = _sample_output(preparation) if output is None else rows_at(output, 0, 1)
    names = _output_names(split.head, sample)
    is_wide = output is not None and output.shape[1] > MOST_COLUMNS
    # Until its features are named, the model knows them only by position.
    description = context.description.by_position(names)
    data = None if is_wide else _dense(output)
    imported = replace(context, description=replace(description, data=data)).read(split.tail)
    model, source = imported.model, imported.source
    assert source is not None
    columns = [column.with_intake(after=split.name) for column in columns_of(model)]
    is_named = is_anonymous(model) and len(set(names)) == len(names) == len(columns)
    model = with_columns(model, columns, names if is_named else None)
    gives_sparse = is_sparse(sample) or getattr(split.head[-1], "sparse_output_", False)
    if any(feature.intake.absent == "missing" for feature in model.features) and gives_sparse:
        model = _with_zero_for_absent(model)
        source = _through(source, library("scipy.sparse", "a Pipeline").csr_matrix)
    if is_sparse(sample) and sample.dtype.kind in "iu":
        model = with_columns(
            model, [c.with_feature(integer=not c.is_ignored) for c in columns_of(model)]
        )
    imported = replace(imported, model=_with_times(model, context.data, output), source=source)
    if len(columns) > MOST_COLUMNS and not (source.named or source.types):
        imported = _narrowed(imported)
    data = None if output is None else imported.model.inner.columns.dense(output)
    return Prepared(imported, preparation, data)


def _preparation(split: Split, data: Any) -> Preparation:
    """Copy the steps that are run, and record what their first one says of its input."""
    import cloudpickle

    try:
        # Unlike pickle, this also holds a lambda, or a class that a notebook defines.
        pickled = cloudpickle.dumps(split.head)
    except Exception as error:
        raise ModelError(f"the steps up to {split.name!r} cannot be copied: {error}") from None
    first = _first_step(split.head[0])
    names = tuple(map(str, getattr(first, "feature_names_in_", ())))
    width = len(names) or getattr(first, "n_features_in_", None)
    types = {}
    if is_frame(data) and Frame(data).is_pandas:
        types = {
            name: str(kind.categories.dtype if hasattr(kind, "categories") else kind)
            for name, kind in data.dtypes.items()
        }
    return Preparation(split.name, pickled, _input_kind(first), names, width, types)


def _first_step(step: Any) -> Any:
    """Return the step that is the first to see a row, inside any Pipelines and FeatureUnions."""
    parts = getattr(step, "steps", None) or getattr(step, "transformer_list", ())
    acting = [part for _, part in parts if not (part is None or isinstance(part, str))]
    return _first_step(acting[0]) if acting else step


def _input_kind(step: Any) -> Literal["columns", "texts", "dicts"]:
    """Tell whether a Pipeline's first step takes columns, texts or dicts."""
    if hasattr(step, "build_analyzer"):
        return "texts"
    return "dicts" if type(step).__name__ == "DictVectorizer" else "columns"


def _run_on_data(preparation: Preparation, split: Split, data: Any) -> tuple[Any, Any]:
    """Return the rows of the user's data on which the steps run, and their output."""

    def usable(table: Any) -> Any:
        """Run the head on a table. Raise a `DataError` if the tail cannot predict on the output."""
        output = preparation.run(table)
        try:
            split.tail.predict(output)
        except Exception as error:
            raise DataError(str(error)) from None
        return output

    table = preparation.as_table(read_raw(data, preparation, usable).table)
    parts = list(outputs(table, preparation.run))
    if all(isinstance(part, DataError) for part in parts):
        raise DataError(f"the data must hold raw rows, but {parts[0]}")
    if len(parts) > 1:
        sizes = [1 if isinstance(part, DataError) else row_count(part) for part in parts]
        runs = np.repeat([not isinstance(part, DataError) for part in parts], sizes)
        table = library("sklearn.utils", "a Pipeline")._safe_indexing(table, np.flatnonzero(runs))
        parts = [preparation.run(table)]
    return table, parts[0]


def _require_independent_rows(preparation: Preparation, table: Any, output: Any) -> None:
    """Refuse steps that give a row other values alone than among others, beyond rounding."""
    for number in _some_rows(table):
        with suppress(DataError):
            if not _is_row_of(preparation.run(rows_at(table, number, number + 1)), output, number):
                raise ModelError(
                    f"the steps up to {preparation.step!r} give row {number} of the data other"
                    " values alone than among the other rows, so a row has no one prediction; a"
                    " step must learn any statistic in fit, and not be random"
                )


def _with_needed_categories(preparation: Preparation, table: Any, output: Any) -> Preparation:
    """Keep the category type of each column for which the steps need it, as `cat.codes` does.

    A dict, a Series or a file has lost that type. It lists values of the data, so the other
    columns keep only the type of their values.
    """
    if not preparation.types or not is_frame(table):
        return preparation
    typed = {name: kind for name, kind in table.dtypes.items() if hasattr(kind, "categories")}

    def with_types(types: dict[Any, Any]) -> Preparation:
        return replace(preparation, types={**preparation.types, **types})

    def suffices(candidate: Preparation) -> bool:
        """Tell whether some sample rows, given alone, get the output that they had in the frame."""
        try:
            rows = _some_rows(table)
            return all(_is_row_of(candidate.run([table.iloc[n]]), output, n) for n in rows)
        except DataError:
            return False

    if not typed or suffices(preparation):
        return preparation
    for name in list(typed):
        fewer = {other: kind for other, kind in typed.items() if other != name}
        typed = fewer if suffices(with_types(fewer)) else typed
    return with_types(typed)


def _some_rows(table: Any) -> list[int]:
    """Choose a few of a table's rows, evenly spread."""
    return sorted({round(place) for place in np.linspace(0, row_count(table) - 1, _SINGLE_ROWS)})


def _is_row_of(alone: Any, output: Any, number: int) -> bool:
    """Tell whether the output for a single row is, beyond rounding, that row of a whole output."""
    ours, theirs = (
        np.asarray(_dense(rows), dtype=object).ravel()
        for rows in (alone, rows_at(output, number, number + 1))
    )

    def are_alike(first: Any, second: Any) -> bool:
        if is_missing(first) or is_missing(second):
            return is_missing(first) and is_missing(second)
        if isinstance(first, numbers.Real) and isinstance(second, numbers.Real):
            return math.isclose(first, second, rel_tol=_ROUNDING, abs_tol=_ROUNDING)
        return bool(np.all(first == second))

    return len(ours) == len(theirs) and all(map(are_alike, ours, theirs))


def _sample_output(preparation: Preparation) -> Any:
    """Return the output for a made-up row, which shows its names and its type, or else None."""
    blank = {} if preparation.takes == "dicts" else ""
    with suppress(DataError), warnings.catch_warnings(action="ignore"):
        return preparation.run([blank if preparation.width is None else [1.0] * preparation.width])
    return None


def _with_times(model: Model, raw: Any, output: Any) -> Model:
    """Mark each feature that counts the units of a raw date or duration, on all of the data."""
    if not is_frame(raw) or is_sparse(output) or len(raw) != len(output):
        return model
    frame, columns = Frame(raw), columns_of(model)
    timed = [place for place, kind in enumerate(frame.types) if dates.is_time_type(kind)]
    timed = [place for place in timed if not any(map(is_missing, frame.values(place)))]
    for place in timed:
        numpy_type = dates.without_zone(frame.types[place])
        times = np.array(list(map(dates.as_time, frame.values(place))), dtype=numpy_type)
        units = ("D", "s", "ms", "us", "ns") if times.dtype.kind == "M" else ()
        kinds = [f"datetime64[{unit}]" for unit in units] or [frame.types[place]]
        for index, column in enumerate(columns):
            values = Frame(output).array(index) if is_frame(output) else output[:, index]
            for kind in kinds if column.feature.kind == "numeric" and len(set(times)) > 1 else ():
                if np.array_equal(values, times.astype(kind).astype(np.int64)):
                    zoned = kind if numpy_type == frame.types[place] else f"{kind[:-1]}, UTC]"
                    columns[index] = column.with_feature(integer=True).with_intake(time=zoned)
    return with_columns(model, columns)


def _output_names(head: list[Any], sample: Any) -> list[str]:
    """Return the names of the steps' output columns, or nothing if the steps do not tell."""
    if is_frame(sample):
        header = Frame(sample).header
        return [] if header == list(range(len(header))) else list(map(label_text, header))
    names = None
    for step in head:
        names = _names_after(step, names)
    return [] if names is None else list(map(str, names))


def _names_after(step: Any, inputs: Any) -> Any:
    """Ask a step for its output names, given those of its inputs if they are known."""
    for arguments in [(inputs,), ()]:
        # A step of the user's may lack this method, or raise anything in it.
        with suppress(Exception):
            return step.get_feature_names_out(*arguments)
    names = None
    for _, part in getattr(step, "steps", ()):
        names = _names_after(part, names)
    return names


def _dense(rows: Any) -> Any:
    return rows.toarray() if is_sparse(rows) else rows


def _with_zero_for_absent(model: Model) -> Model:
    """Read 0 as the model reads a missing value, for XGBoost after a step with sparse output.

    XGBoost takes an absent entry for missing. With this, a word that a text lacks has the count 0.
    """
    columns = [column.missing_at(0, math.nextafter(0, -1), 0.0) for column in columns_of(model)]
    columns = [c.with_feature(missing=False).with_intake(absent="only zero") for c in columns]
    return with_columns(model, columns)


def _narrowed(imported: Imported) -> Imported:
    """Keep only the columns that the model tests, so that a row's size is in proportion to them."""
    model, source = imported.model, imported.source
    assert source is not None
    all_columns = columns_of(model)
    places = [place for place, column in enumerate(all_columns) if column.tests] or [0]
    if len(places) == len(all_columns) or any(feature.categories for feature in model.features):
        return imported
    columns = [all_columns[place].with_intake(among=(place, len(all_columns))) for place in places]

    def widened(rows: Any) -> Any:
        full = np.zeros((len(rows), len(all_columns)), dtype=rows.dtype)
        full[:, places] = rows
        return full

    rows_at_once = max(1, _NUMBERS_AT_ONCE // len(all_columns))
    return Imported(with_columns(model, columns), _through(source, widened, rows_at_once))


def _through(source: Source, convert: Callable[[Any], Any], rows_at_once: int = 1 << 30) -> Source:
    """Return a source that converts its rows, a few at a time, before it predicts."""

    def converting(predict: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def run(rows: Any) -> Any:
            starts = range(0, len(rows), rows_at_once)
            return np.concatenate([predict(convert(rows[n : n + rows_at_once])) for n in starts])

        return run

    probabilities = source.probabilities and converting(source.probabilities)
    return replace(source, predict=converting(source.predict), probabilities=probabilities)
