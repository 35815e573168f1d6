"""Take the features' names, types, missing values and further categories from the user's `data`.

The rows are other people's records, and a model is saved and passed on. So the data adds no value
of a column that the model does not test, and no category that only a few rows have.

A `Layout` is the data's table, with the position (*place*) of each feature's column. A
`TestedColumn` is a feature together with the model's conditions on it, and is *ignored* if nothing
looks at its values.
"""

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any

from xailogic.errors import DataError
from xailogic.features.dates import is_time_type
from xailogic.features.feature import ANY, Feature, is_missing, label_text
from xailogic.formats.layout import Layout, is_anonymous
from xailogic.importers.tested_columns import OTHER, TestedColumn, columns_of, with_columns
from xailogic.models.model import Model
from xailogic.rows.spelling import PLAIN_DECIMAL, number_in, says_missing

FEWEST_ROWS = 10
"""How many rows must share a category that the model does not know, for it to be listed."""


def with_data(model: Model, layout: Layout, all_tested: bool = False) -> Model:
    """Return the model with its features as the data describes them.

    A column's type can make a feature whole or Boolean, but the values that occur in it never do.
    `all_tested` is for a model whose conditions are not built yet, and may test any feature.
    """
    columns = [
        _described(column, layout, index, all_tested or bool(column.tests))
        for index, column in enumerate(columns_of(model))
    ]
    return with_columns(model, columns, feature_names(model, layout))


def feature_names(model: Model, layout: Layout) -> list[str]:
    """Return the features' names, taken from the data's header if the model has none."""
    header = [layout.header[place] for place in layout.places]
    if is_anonymous(model) and header != list(layout.places):
        return [label_text(name).strip() for name in header]
    # LightGBM stores a space in a name as an underscore.
    pairs = zip(map(str, header), model.inner.columns.names, strict=True)
    return [
        name if name.replace(" ", "_") == stored_name else stored_name
        for name, stored_name in pairs
    ]


def _described(column: TestedColumn, layout: Layout, index: int, is_tested: bool) -> TestedColumn:
    """Return one column with what the data shows of the feature at `index`."""
    place, type_name = layout.places[index], layout.types[index]
    if column.is_ignored:
        return _as_dropped_number(column, layout, index)
    if column.feature.intake.time or column.feature.intake.dropped:
        return column
    if type_name.startswith("float") and not column.feature.categories:
        has_missing = any(map(is_missing, layout.entries(place)))
        return column.with_feature(missing=True) if has_missing else column
    counts = _value_counts(layout, index)
    none_is_value = None not in column.feature.intake.placeholders
    present = {
        value: count
        for value, count in counts.items()
        if not is_missing(value) or (value is None and none_is_value)
    }
    if len(present) < len(counts):
        column = column.with_feature(missing=True)
    if column.feature.categories:
        return _with_further_categories(column, present) if is_tested else column
    if type_name == "category" and not is_tested:
        return column
    return _with_type(column, type_name, present)


def _as_dropped_number(column: TestedColumn, layout: Layout, index: int) -> TestedColumn:
    """Let formulas compare a dropped column that holds numbers. Only its type is taken."""
    type_name = layout.types[index]
    if column.tests or column.feature.categories != (ANY,):
        return column
    if type_name:
        holds_numbers = type_name.startswith(("int", "uint", "float"))
    else:
        entries = layout.entries(layout.places[index])
        present = [entry for entry in entries if not (is_missing(entry) or says_missing(entry))]
        holds_numbers = bool(present) and all(map(_is_number, present))
    if not holds_numbers:
        return column
    is_whole = type_name.startswith(("int", "uint"))
    return column.as_number().with_feature(integer=is_whole).with_intake(dropped=True)


def _is_number(entry: Any) -> bool:
    """Tell whether an entry is a number in digits, with either decimal mark."""
    has_digits = any(map(str.isdigit, str(entry)))
    return has_digits and any(number_in(entry, mark) is not None for mark in ".,")


def with_times(model: Model, layout: Layout) -> Model:
    """Mark each numeric feature whose column holds dates or durations with that column's type.

    Such a feature is never missing, since a source takes "not a time" for a very low number.
    """
    if not any(map(is_time_type, layout.types)):
        return model
    columns = columns_of(model)
    for index, type_name in enumerate(layout.types):
        if is_time_type(type_name) and columns[index].feature.kind == "numeric":
            whole = columns[index].with_feature(integer=True, accepts_missing=False)
            columns[index] = whole.with_intake(time=type_name)
    return with_columns(model, columns)


def _value_counts(layout: Layout, index: int) -> Counter[Any]:
    """Count the rows with each value of a feature. A category that only its type lists has 0.

    An entry that cannot be read is passed over, unless none can be. In a file's column of real
    numbers only the gaps matter, so its plain decimals are all counted as 0.
    """
    place = layout.places[index]
    entries = Counter(dict.fromkeys(layout.sheet.categories.get(place, ()), 0))
    column, reader = layout.entries(place), layout.readers[index]
    if reader.takes_plain_decimals and not layout.types[index]:
        is_plain = PLAIN_DECIMAL.fullmatch
        column = ["0" if type(entry) is str and is_plain(entry) else entry for entry in column]
    if not all(issubclass(kind, Hashable) for kind in set(map(type, column))):
        column = [entry for entry in column if isinstance(entry, Hashable)]
    entries.update(column)
    counts: Counter[Any] = Counter()
    errors = []
    for entry, count in entries.items():
        try:
            counts[reader.value(entry)] += count
        except DataError as error:
            errors.append(error)
    if errors and all(map(is_missing, counts)):
        raise DataError(f"the data does not fit the model: {errors[0]}")
    return counts


def _with_further_categories(column: TestedColumn, counts: dict[Any, int]) -> TestedColumn:
    """List the data's common categories too, and one placeholder for all its rare ones.

    The model treats every category that it does not know alike, so the placeholder brings the rare
    ones into the range of each question without naming them.
    """
    feature = column.feature
    unseen = len(feature.categories)
    # None and an imputer's constant are nobody's own value, so they are listed however rare.
    impersonal = (None, *feature.intake.placeholders)
    further = {
        value: count
        for value, count in counts.items()
        if column.code(value) == unseen or value in feature.intake.placeholders
    }
    if not further:
        return column
    common = [
        value for value, count in further.items() if count >= FEWEST_ROWS or value in impersonal
    ]
    listed = [*feature.categories, *common]
    if feature.intake.coding == "text":
        listed.sort(key=str)
    column = column.with_categories(listed)
    if len(common) < len(further):
        column = column.with_categories([*column.feature.categories, _placeholder(column.feature)])
    return column


def _placeholder(feature: Feature) -> Hashable:
    """Return a value that the feature does not list, of the same type as its categories."""
    unlisted: Hashable = feature.decode(len(feature.categories))
    return OTHER if isinstance(unlisted, str) else unlisted


def _with_type(column: TestedColumn, type_name: str, values: Iterable[float]) -> TestedColumn:
    """Narrow a numeric feature to what its column's type allows."""
    if column.feature.kind != "numeric":
        return column
    if type_name == "category":
        return column.with_categories(int(value) if value % 1 == 0 else value for value in values)
    if type_name.startswith("bool"):
        return column.with_feature(kind="boolean", integer=False)
    return column.with_feature(integer=True) if type_name.startswith(("int", "uint")) else column
