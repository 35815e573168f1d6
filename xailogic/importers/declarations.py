"""What data and the user say about a model's features: names, types, gaps and one-hot groups."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import replace
from typing import Any

from xailogic.errors import DataError, ModelError
from xailogic.features.feature import Feature, Indicator, is_missing, label_text, locate, locate_all
from xailogic.features.intake import Intake
from xailogic.formats.sheets import is_blank
from xailogic.formats.tables import Layout, find_layout, is_anonymous
from xailogic.importers.imported import python_values
from xailogic.importers.tested_columns import TestedColumn, indicators, rebuilt, tested_columns
from xailogic.models.model import Model

Names = Collection[str | int] | str | int
Categories = Mapping[Any, Iterable[Hashable]]
OneHot = Mapping[str, Sequence[str | int] | Mapping[Hashable, str | int | None] | str]

_MOST_LISTED = 100
"""A column of more texts than this, which the model never reads, is an id or free text."""


def with_data(model: Model, data: Any) -> Model:
    """Column types say which features are whole or Boolean; the values that occur never do."""
    layout = find_layout(data, model)
    columns = [
        _described(column, layout, index) for index, column in enumerate(tested_columns(model))
    ]
    return rebuilt(model, columns, named_by(model, layout))


def named_by(model: Model, layout: Layout) -> list[str]:
    """The features' names, from the data's header where the model has none."""
    header = [layout.header[place] for place in layout.places]
    if is_anonymous(model) and header != list(layout.places):
        return [label_text(name).strip() for name in header]
    # LightGBM stores a space in a name as an underscore.
    pairs = zip(map(str, header), model.columns.names, strict=True)
    return [name if name.replace(" ", "_") == own else own for name, own in pairs]


def located_categories(
    features: Sequence[Feature], categories: Categories | None
) -> dict[int, Sequence[Hashable]]:
    """The lists of `categories=`, by the index of their feature."""
    if not isinstance(categories, Mapping | None):
        raise ModelError("categories must map each feature's name to the list of its categories")
    found: dict[int, Sequence[Hashable]] = {}
    for name, given in (categories or {}).items():
        if isinstance(given, str | bytes | Set | Mapping) or not isinstance(given, Iterable):
            raise ModelError(f"the categories of {name!r} must be a list, in their training order")
        listed = python_values(given)
        if not all(isinstance(c, Hashable) and not is_missing(c) for c in listed):
            raise ModelError(f"a category of {name!r} is missing, or is not a single value")
        if not listed or len(set(listed)) < len(listed):
            raise ModelError(f"the categories of {name!r} must be at least one, each listed once")
        found[locate(features, name)] = listed
    return found


def with_categories(model: Model, categories: Categories) -> Model:
    """A number becomes a category with these values. A categorical feature gains those it lacks."""
    columns = tested_columns(model)
    for index, listed in located_categories(model.features, categories).items():
        column = columns[index]
        known = set(map(str, column.feature.categories))
        further = [category for category in listed if str(category) not in known]
        if refused := [category for category in further if column.code(category) is None]:
            raise ModelError(
                f"the model does not accept {refused[0]!r} as a category of {column.feature.name!r}"
            )
        columns[index] = column.listing(
            listed if column.is_free else [*column.feature.categories, *further]
        )
    return rebuilt(model, columns)


def _distinct_values(layout: Layout, index: int) -> list[Any]:
    """The distinct values of one feature. Bad entries say nothing, unless all are bad."""
    place = layout.places[index]
    entries = [*layout.sheet.categories.get(place, ()), *layout.entries(place)]
    values: dict[Any, None] = {}
    errors = []
    for entry in dict.fromkeys(entry for entry in entries if not isinstance(entry, list | dict)):
        try:
            values[layout.readers[index].value(entry)] = None
        except DataError as error:
            errors.append(error)
    if errors and all(map(is_missing, values)):
        raise DataError(f"the data does not fit the model: {errors[0]}")
    return list(values)


def _described(column: TestedColumn, layout: Layout, index: int) -> TestedColumn:
    place, kind = layout.places[index], layout.types[index]
    if column.is_free:
        return _described_unread(column, layout, index)
    if kind.startswith("float") and not column.feature.categories:
        gaps = any(map(is_missing, layout.entries(place)))
        return column.having(missing=True) if gaps else column
    values = _distinct_values(layout, index)
    counts_none = None not in column.feature.intake.placeholders
    present = [v for v in values if not is_missing(v) or (v is None and counts_none)]
    if len(present) < len(values):
        column = column.having(missing=True)
    if column.feature.categories:
        return column.listing([*column.feature.categories, *present])
    return _typed(column, kind, present)


def _typed(column: TestedColumn, kind: str, present: Iterable[float]) -> TestedColumn:
    """A number as its column's type narrows it."""
    if column.feature.kind != "numeric":
        return column
    if kind == "category":
        return column.listing(int(value) if value % 1 == 0 else value for value in present)
    if kind.startswith("bool"):
        return column.having(kind="boolean", integer=False)
    return column.having(integer=True) if kind.startswith(("int", "uint")) else column


def _described_unread(column: TestedColumn, layout: Layout, index: int) -> TestedColumn:
    """A column that the model never compares is what the data shows: numbers, or a few texts."""
    place, kind = layout.places[index], layout.types[index]
    entries = {entry for entry in layout.entries(place) if isinstance(entry, Hashable)}
    reader, number = layout.readers[index], column.as_number()
    if kind != "category" and not (reader.typed and str in map(type, entries)):
        with suppress(DataError):
            values = list(map(replace(reader, feature=number.feature).value, entries))
            gaps = column.feature.missing or any(map(is_missing, values))
            return _typed(number.having(missing=gaps), kind, ())
    values = _distinct_values(layout, index)
    present = [value for value in values if not is_missing(value)]
    filled = sum(not (is_missing(entry) or is_blank(entry)) for entry in layout.entries(place))
    # Values that seldom repeat are people's names or identifiers, which no model may copy.
    most = min(_MOST_LISTED, filled // 2)
    if 0 < len(present) <= most and {*map(type, present)} <= {str, int, float, bool}:
        gaps = column.feature.missing or len(present) < len(values)
        return column.listing(present).having(missing=gaps)
    return column


def with_declarations(
    model: Model, integers: Names, booleans: Names, missing: Names, one_hot: OneHot | None
) -> Model:
    if not isinstance(one_hot, Mapping | None):
        raise ModelError("one_hot must map each group's name to its prefix or its columns")
    whole, binary, gappy = (locate_all(model.features, n) for n in (integers, booleans, missing))
    if not (whole or binary or gappy or one_hot):
        return model
    columns = tested_columns(model)
    for indices, kind in [(whole, "numeric"), (binary, "boolean")]:
        for index in indices:
            if columns[index].is_free:
                columns[index] = columns[index].as_number()
            if columns[index].feature.categories:
                raise ModelError(f"{model.features[index].name!r} is categorical, not a number")
            columns[index] = columns[index].having(kind=kind, integer=kind == "numeric")
    for index in gappy:
        columns[index] = TestedColumn(
            replace(columns[index].feature, missing=True), columns[index].tests
        )
    by_place = dict(enumerate(columns))
    taken: set[int] = set()
    for name, members in (one_hot or {}).items():
        place_of = _group(model.features, name, members)
        places = [place for place in place_of.values() if place is not None]
        in_source = model.columns.groups.places
        if taken & set(places) or len(set(places) & set(in_source)) < len(places):
            raise ModelError(f"the group {name!r} has a column that is already in a group")
        taken.update(places)
        own = tuple(
            Indicator(code, in_source[place], model.features[place].name)
            for code, place in enumerate(place_of.values())
            if place is not None
        )
        intake = Intake(absent=model.features[places[0]].intake.absent)
        feature = Feature(
            str(name), "categorical", categories=tuple(place_of), one_hot=own, intake=intake
        )
        hot = [None if place is None else places.index(place) for place in place_of.values()]
        by_place[min(places)] = indicators([by_place.pop(place) for place in places], feature, hot)
    return rebuilt(model, [by_place[place] for place in sorted(by_place)])


def _group(features: Sequence[Feature], name: str, members: Any) -> dict[Hashable, int | None]:
    """The column of each category, from a prefix, a list of columns or a mapping."""
    if isinstance(members, str):
        prefix = members
        members = {f.name[len(prefix) :]: f.name for f in features if f.name.startswith(prefix)}
    elif not isinstance(members, Mapping):
        names = [features[index].name for index in locate_all(features, members)]
        prefixed = all(column.startswith((f"{name}_", f"{name}=")) for column in names)
        members = {column[len(name) + 1 :] if prefixed else column: column for column in names}
    columns = {k: None if v is None else locate(features, v) for k, v in members.items()}
    if len(columns) < 2 or set(columns.values()) == {None}:
        raise ModelError(f"the one-hot group {name!r} needs at least two categories and a column")
    return columns
