"""The context that an importer is given besides its model: the user's data, names and trust."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, cast

import numpy as np

from xailogic.arrays import Floats
from xailogic.features.feature import Feature
from xailogic.formats.layout import find_layout
from xailogic.importers.data_descriptions import feature_names
from xailogic.importers.declarations import Description, located_categories
from xailogic.importers.imported import Imported
from xailogic.importers.output_choice import OutputChoice
from xailogic.importers.tested_columns import columns_of, with_columns
from xailogic.models.model import Model, constant_model


class ValueTable(NamedTuple):
    """The values that one feature can give to the columns which a Pipeline makes of it."""

    name: str
    """The feature's name."""
    columns: list[int]
    """The positions of its columns in the Pipeline's output."""
    values: Floats | None
    """A row for each way in which it can set them, or None if there are infinitely many."""


@dataclass(frozen=True)
class Context:
    """The arguments of `load` that bear on how a model is read."""

    importer: Callable[[Any, "Context"], Imported]
    """The function that reads an object of any supported library."""
    description: Description
    """What the user says of the columns that this model takes."""
    trusted: bool = False
    """Whether reading a file may run its code."""
    has_cutoff: bool = False
    """Whether the user gives a cut-off for the output."""
    value_tables: Callable[[int], list[ValueTable]] | None = None
    """For the last step of a Pipeline, a function from its number of columns to their values."""
    may_hide_names: bool = False
    """Whether CatBoost's hashed categories may get placeholder names, with a warning.

    That is so for an object that is loaded with neither `data` nor `categories`.
    """
    model_class: str | None = None
    """The class as which an MLflow folder says that its XGBoost file is to be loaded."""
    output: OutputChoice = field(default_factory=OutputChoice)
    """Which of a regressor's outputs is wanted."""

    @property
    def data(self) -> Any:
        """The user's data in the columns that this model takes, or None."""
        return self.description.data

    def read(self, estimator: Any) -> Imported:
        """Import an estimator that lies inside a wrapper or a file, and takes the same columns."""
        return self.importer(estimator, self)

    def on(self, data: Any) -> "Context":
        """Return the context for an estimator with other columns, as a Pipeline's last step has."""
        return replace(self, description=Description(data), may_hide_names=False)

    def ordered_categories(self, model: Model) -> Mapping[int, Sequence[Hashable]]:
        """Return, by feature, the ordered categories from `categories=` or a column's type."""
        declared = self.description.categories
        if self.data is None:
            return located_categories(model.features, declared)
        layout = find_layout(self.data, model)
        listed = layout.sheet.categories
        typed = {
            index: listed[place] for index, place in enumerate(layout.places) if place in listed
        }
        pairs = zip(model.features, feature_names(model, layout), strict=True)
        named = [replace(feature, name=name) for feature, name in pairs]
        return typed | located_categories(named, declared)

    def finite_values(self, model: Model) -> dict[int, list[float]]:
        """Return the values of each numeric feature that is known to take finitely many."""
        if self.value_tables is not None:
            return {
                column: np.unique(values).tolist()
                for table in self.value_tables(len(model.features))
                if table.values is not None
                for column, values in zip(table.columns, table.values.T, strict=True)
            }
        return {
            index: [float(cast(float, value)) for value in feature.categories or (0, 1)]
            for index, feature in self._finite_features(model).items()
        }

    def narrowed(self, model: Model, ignored: Collection[int]) -> Model:
        """Restrict the features to their `finite_values`, outside which the model may be wrong.

        The `ignored` features have no effect whatever their values, so they stay as they are.
        """
        columns = columns_of(model)
        for index, feature in self._finite_features(model).items():
            if index in ignored:
                continue
            if feature.categories:
                columns[index] = columns[index].with_categories(feature.categories)
            else:
                columns[index] = columns[index].with_feature(kind="boolean")
        return with_columns(model, columns)

    def _finite_features(self, model: Model) -> dict[int, Feature]:
        """Find the numeric features that the data or a declaration makes Boolean or categorical.

        Each is returned by its index, in its new form.
        """
        blank = constant_model(model.features)
        described = self.description.applied(blank, self.description.layout(blank), all_tested=True)
        pairs = enumerate(zip(model.features, described.inner.columns.groups.columns, strict=True))
        return {
            index: new
            for index, (old, new) in pairs
            if old.kind == "numeric" and new.kind != "numeric"
        }
