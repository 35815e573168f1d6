"""Describe a model's features by what the user passes to `load`: the data and the declarations.

A *declaration* is an argument that names features, such as `integers=` or `one_hot=`.
"""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from xailogic.errors import ModelError
from xailogic.features.feature import Feature, is_missing, locate, locate_all
from xailogic.formats.layout import Layout, find_layout
from xailogic.importers.data_descriptions import with_data
from xailogic.importers.data_rows import readable_rows, with_rows
from xailogic.importers.imported import python_values
from xailogic.importers.one_hot_groups import OneHot, located_groups, with_groups
from xailogic.importers.tested_columns import TestedColumn, columns_of, with_columns
from xailogic.models.model import Model

Names = Collection[str | int] | str | int
"""One feature or several, each by its name or its position."""
Categories = Mapping[Any, Iterable[Hashable]]
"""For some features, their categories in the order of training."""


@dataclass(frozen=True)
class Description:
    """The arguments of `load` that describe features."""

    data: Any = None
    integers: Names = ()
    booleans: Names = ()
    missing: Names = ()
    categories: Categories | None = None
    one_hot: OneHot | None = None

    def layout(self, model: Model) -> Layout | None:
        """Find the model's columns in the data, if there is any."""
        return None if self.data is None else find_layout(self.data, model)

    def by_position(self, names: Sequence[str]) -> "Description":
        """Return the declarations with a position in place of each of these feature names."""
        places = {name: place for place, name in enumerate(names)}

        def located(keys: Any) -> Any:
            if isinstance(keys, Mapping):
                return {places.get(key, key): value for key, value in keys.items()}
            if isinstance(keys, str) or not isinstance(keys, Iterable):
                return places.get(keys, keys)
            return [places.get(key, key) for key in keys]

        declared = ("integers", "booleans", "missing", "categories")
        return replace(self, **{name: located(getattr(self, name)) for name in declared})

    def applied(self, model: Model, layout: Layout | None, all_tested: bool = False) -> Model:
        """Return the model with its features described. `all_tested` is as in `with_data`.

        Which rows of the data can be read depends on the description. So the features are first
        described by all rows, and then again without those that turn out to be unreadable.
        """
        if layout is None:
            declared = self._declared(model)
            return with_groups(declared, located_groups(declared, self.one_hot), None)
        layout = replace(layout, model=model)
        described = self._declared(with_data(model, layout, all_tested))
        groups = located_groups(described, self.one_hot)
        if not groups and _values_of(described) == _values_of(model):
            return described
        numbers, points = readable_rows(replace(layout, model=described), self.data)
        fits = np.ones(len(numbers), dtype=bool)
        for group in groups:
            fits &= group.fits(points)
        if 0 < fits.sum() < len(layout.sheet.rows):
            layout = with_rows(layout, np.array(numbers)[fits].tolist())
            described = self._declared(with_data(model, layout, all_tested))
        return with_groups(described, groups, points[fits])

    def _declared(self, model: Model) -> Model:
        """Apply every declaration but `one_hot`."""
        if self.categories is not None:
            model = _with_categories(model, self.categories)
        integers, booleans, missing = (
            locate_all(model.features, names)
            for names in (self.integers, self.booleans, self.missing)
        )
        if not (integers or booleans or missing):
            return model
        columns = columns_of(model)
        for indices, kind in [(integers, "numeric"), (booleans, "boolean")]:
            for index in indices:
                if columns[index].is_ignored:
                    columns[index] = columns[index].as_number()
                columns[index] = columns[index].with_intake(dropped=False)
                if columns[index].feature.categories:
                    raise ModelError(f"{model.features[index].name!r} is categorical, not a number")
                columns[index] = columns[index].with_feature(kind=kind, integer=kind == "numeric")
        for index in missing:
            # Unlike `with_feature`, this raises an error if the source accepts no missing value.
            feature = replace(columns[index].feature, missing=True)
            columns[index] = TestedColumn(feature, columns[index].tests)
        return with_columns(model, columns)


def _values_of(model: Model) -> list[tuple[bool, tuple[Hashable, ...]]]:
    """List the traits of the features that a single row of the data can change."""
    return [(feature.missing, feature.categories) for feature in model.features]


def located_categories(
    features: Sequence[Feature], categories: Categories | None
) -> dict[int, Sequence[Hashable]]:
    """Check the lists of `categories=`, and return them by the index of their feature."""
    if not isinstance(categories, Mapping | None):
        raise ModelError("categories must map each feature's name to the list of its categories")
    by_index: dict[int, Sequence[Hashable]] = {}
    for name, given in (categories or {}).items():
        if isinstance(given, str | bytes | Set | Mapping) or not isinstance(given, Iterable):
            raise ModelError(f"the categories of {name!r} must be a list, in their training order")
        listed = python_values(given)
        if not all(isinstance(value, Hashable) and not is_missing(value) for value in listed):
            raise ModelError(f"a category of {name!r} is missing, or is not a single value")
        if not listed or len(set(listed)) < len(listed):
            raise ModelError(f"the categories of {name!r} must be at least one, each listed once")
        by_index[locate(features, name)] = listed
    return by_index


def _with_categories(model: Model, categories: Categories) -> Model:
    """Restrict a number to the listed values, or add to a categorical feature those it lacks."""
    columns = columns_of(model)
    for index, listed in located_categories(model.features, categories).items():
        column = columns[index]
        column = column.as_free() if column.feature.intake.dropped else column
        known = set(map(str, column.feature.categories))
        further = [category for category in listed if str(category) not in known]
        if refused := [category for category in further if column.code(category) is None]:
            raise ModelError(
                f"the model does not accept {refused[0]!r} as a category of {column.feature.name!r}"
            )
        columns[index] = column.with_categories(
            listed if column.is_ignored else [*column.feature.categories, *further]
        )
    return with_columns(model, columns)
