"""What an importer is given besides the model: the user's data, category names and trust."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np

from xailogic.arrays import Floats
from xailogic.features.feature import Feature
from xailogic.formats.tables import find_layout
from xailogic.importers.declarations import Categories, located_categories, named_by
from xailogic.importers.imported import Imported
from xailogic.importers.tested_columns import rebuilt, tested_columns
from xailogic.models.model import Model, constant_model


class ValueTable(NamedTuple):
    """What some columns of a Pipeline's output can be, as one feature takes all its values."""

    name: str
    columns: list[int]
    values: Floats | None
    """A row for each way, or `None` if there are infinitely many."""


@dataclass(frozen=True)
class Context:
    """The arguments of `load` that bear on how a model is read."""

    importer: Callable[[Any, "Context"], Imported]
    """Reads an object of any supported library."""
    data: Any = None
    categories: Categories | None = None
    trusted: bool = False
    """Whether reading a file may run its code."""
    cut: bool = False
    """Whether the user gives a cut-off for the output."""
    describe: Callable[[Model], Model] | None = None
    """Gives a model's features the types that the user's data and declarations give them."""
    tables: Callable[[int], list[ValueTable]] | None = None
    """After the steps of a Pipeline: the values of its outputs, given how many those are."""
    unaided: bool = False
    """Whether the model is an object, given with neither data nor categories."""

    def read(self, estimator: Any) -> Imported:
        """An estimator inside a wrapper or a file, which takes the same columns."""
        return self.importer(estimator, self)

    def on(self, data: Any) -> "Context":
        """For an estimator that takes other columns, such as the last step of a Pipeline."""
        return replace(self, data=data, categories=None, unaided=False, describe=None)

    def ordered_categories(self, model: Model) -> Mapping[int, Sequence[Hashable]]:
        """The features whose categories the user lists in order, by name or by a column's type."""
        if self.data is None:
            return located_categories(model.features, self.categories)
        layout = find_layout(self.data, model)
        listed = layout.sheet.categories
        typed = {n: listed[place] for n, place in enumerate(layout.places) if place in listed}
        names = named_by(model, layout)
        features = [replace(f, name=name) for f, name in zip(model.features, names, strict=True)]
        return typed | located_categories(features, self.categories)

    def finite_values(self, model: Model) -> dict[int, list[float]]:
        """The values of the numeric features that are known to take finitely many."""
        if self.tables is not None:
            return {
                column: np.unique(values).tolist()
                for table in self.tables(len(model.features))
                if table.values is not None
                for column, values in zip(table.columns, table.values.T, strict=True)
            }
        return {
            index: [float(cast(float, value)) for value in feature.categories or (0, 1)]
            for index, feature in self._declared(model).items()
        }

    def narrowed(self, model: Model) -> Model:
        """With the types that `finite_values` relies on, outside which the model may be wrong."""
        columns = tested_columns(model)
        for index, feature in self._declared(model).items():
            if feature.categories:
                columns[index] = columns[index].listing(feature.categories)
            else:
                columns[index] = columns[index].having(kind="boolean")
        return rebuilt(model, columns)

    def _declared(self, model: Model) -> dict[int, Feature]:
        """The numeric features that the user makes Boolean or categorical, as they then are."""
        if self.describe is None:
            return {}
        described = self.describe(constant_model(model.features)).columns.groups.columns
        pairs = enumerate(zip(model.features, described, strict=True))
        return {n: new for n, (old, new) in pairs if old.kind == "numeric" != new.kind}
