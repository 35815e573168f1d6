"""Read what a call binds to the names in a query or a program: rows, and other models.

A bound model takes part only in the formulas that mention it, so one call can need its rows over
several lists of features. A formula's `Needs` are the bound models and the unseen categories
that it names, and `Bindings` gives the models and the rows for each. A model's *refusals* are
the values of the main model on which it cannot predict.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from xailogic.backends.workspace import Workspace
from xailogic.dtfoil.language.atomic_formulas import Setting
from xailogic.dtfoil.language.knowledge import constraints
from xailogic.dtfoil.language.partials import Partial
from xailogic.dtfoil.language.sentences import Needs
from xailogic.dtfoil.solving.linear import LinearStructure, refusal
from xailogic.dtfoil.solving.namespaces import CONSTANT
from xailogic.dtfoil.solving.structure import Structure
from xailogic.encode.knowledge import conditions_in
from xailogic.errors import DataError, ModelError, QueryError
from xailogic.features.intake import BY_VALUE
from xailogic.features.space import Space
from xailogic.importers.load import load
from xailogic.importers.recognition import is_model
from xailogic.models.alignment import MAIN_MODEL, on_first_models_values, with_categories
from xailogic.models.model import Model
from xailogic.rows import Row
from xailogic.rows.given import is_marked
from xailogic.solvers import NEVER, Deadline


def bound_models(bindings: Mapping[str, Any]) -> dict[str, Model]:
    """Load the bindings that are models, estimators or models' files."""
    models = {}
    for name in [name for name, value in bindings.items() if is_model(value)]:
        if not CONSTANT.fullmatch(name):
            raise QueryError(f"{name!r} cannot name a model: start it with a small letter")
        try:
            models[name] = load(bindings[name])
        except ModelError as error:
            raise ModelError(f"{name}: {error}") from None
    return models


def on_shared_features(model: Model, others: Mapping[str, Model]) -> dict[str, Model]:
    """Return every model over the same features, by its name. `model` is `MAIN_MODEL`."""
    return on_first_models_values(model, others).models


class Models:
    """The models that one formula is about, each in a workspace with the caller's options.

    `needs` names the unseen categories that get cells of their own. Unless `translated` is true,
    solvers see the model itself, whatever `via` says.
    """

    def __init__(
        self, given: Workspace, others: Mapping[str, Model], needs: Needs, translated: bool
    ) -> None:
        self._given = given
        if others and any(model.inner.linear for model in (given.model, *others.values())):
            raise refusal("a query about several models")
        self.models, self.refusals = on_first_models_values(
            with_categories(given.model, needs.categories),
            {name: with_categories(model, needs.categories) for name, model in others.items()},
        )
        first, solver, knowledge = self.models[MAIN_MODEL], given.solver, given.knowledge
        if first is not given.model and given.assume:
            knowledge = constraints(given.assume, first)
        self._workspaces = {
            name: type(given)(model, solver, knowledge, assume=given.assume)
            for name, model in self.models.items()
        }
        if first is given.model and (translated or given.encoded is first):
            self._workspaces[MAIN_MODEL] = given
        self.workspace = self._workspaces[MAIN_MODEL]
        conditions = (c for name in others for c in self.models[name].inner.conditions)
        self.space = self.workspace.space.refined(conditions)
        """The cells that the cuts of all these models and of `assume` make."""
        self._require_knowledge_apart_from_refusals()

    def _require_knowledge_apart_from_refusals(self) -> None:
        """Refuse knowledge that limits a feature, yet admits a value of it that a model refuses.

        Such a model treats the value as one that it accepts, which the knowledge might not admit.
        """
        workspace = self.workspace
        limited = {condition.feature for condition in conditions_in(workspace.constraints)}
        for name, refusals in self.refusals.items():
            for values in refusals:
                if values.feature in limited and workspace.satisfiable(self.space, [values], NEVER):
                    axis = self.space.axes[values.feature]
                    raise QueryError(
                        f"{name} cannot predict where {axis.extent(axis.cells(values))};"
                        " since `assume` is about that feature, it must rule this out too"
                    )

    def structure(self, space: Space | None = None) -> Structure:
        """Return these models over their own cells, or over finer ones."""
        kind = Structure if self.workspace.model.inner.body.has_cells else LinearStructure
        return kind(self._workspaces, self.space if space is None else space)

    def close(self) -> None:
        """Close the workspaces that were made here, and leave the caller's open."""
        for workspace in self._workspaces.values():
            if workspace is not self._given:
                workspace.close()


class Bindings:
    """The rows and the other models that one call binds."""

    def __init__(
        self, workspace: Workspace, bindings: Mapping[str, Any], translated: bool = True
    ) -> None:
        self.workspace, self._translated = workspace, translated
        self.others = bound_models(bindings)
        self.rows = {name: value for name, value in bindings.items() if name not in self.others}
        """The rows as the user gave them."""
        self._settings: dict[Needs, Setting] = {}

    def models(self, needs: Needs) -> Models:
        """Return the models for a formula with these needs. The workspace keeps and closes them."""
        others = {name: model for name, model in self.others.items() if name in needs.models}
        key = "models", *others.items(), needs.categories, self._translated
        return self.workspace.resource(
            key, lambda: Models(self.workspace, others, needs, self._translated)
        )

    def setting(self, needs: Needs) -> Setting:
        """Return the models for a formula with these needs, and the rows over their features."""
        if needs in self._settings:
            return self._settings[needs]
        models, rows, unreadable = self.models(needs), {}, {}
        first = models.workspace.model
        for name, value in self.rows.items():
            try:
                rows[name] = self._row(value, first)
                _require_accepted(rows[name], models)
            except DataError as error:
                unreadable[name] = DataError(f"{name}: {error}")
                if not self.others:
                    raise unreadable[name] from None
                # The row may be meant for a sentence about other models than these.
                rows[name] = first.inner.columns.row([None] * len(first.features), partial=True)
        unused = {name: model for name, model in self.others.items() if name not in needs.models}
        setting = Setting(models.models, models.space, rows, models.refusals, unused, unreadable)
        self._settings[needs] = setting
        return setting

    def _row(self, value: Any, model: Model) -> Row:
        """Read a row, and drop any features of it that belong only to models that take no part."""
        main_model = self.workspace.model
        if main_model.inner.preparation is not None and not is_marked(value):
            raw, value = value, {}
            for inner in (
                m.inner for m in (*self.others.values(), main_model) if m.inner.preparation
            ):
                value |= zip(inner.columns.names, inner.given.row(raw, True).values, strict=True)
        try:
            return model.inner.columns.row(value, partial=True)
        except DataError:
            for wider in self._wider_models():
                with suppress(DataError, KeyError):
                    values = wider.inner.columns.row(value, partial=True).values
                    by_name = dict(zip(wider.inner.columns.names, values, strict=True))
                    kept = [by_name[name] for name in model.inner.columns.names]
                    return model.inner.columns.row(kept, partial=True, form=BY_VALUE)
            raise

    def _wider_models(self) -> Iterator[Model]:
        """Yield the first model with the features of all the others, and then with each one's."""
        groups = [self.others, *({name: model} for name, model in self.others.items())]
        for others in groups:
            with suppress(ModelError):
                yield on_shared_features(self.workspace.model, others)[MAIN_MODEL]


def _require_accepted(row: Row, models: Models) -> None:
    """Refuse a row that has a value on which one of the models cannot predict."""
    for name, refusals in models.refusals.items():
        for values in refusals:
            if row.defined[values.feature] and values.holds(row.point[values.feature]):
                feature, value = models.workspace.names[values.feature], row.values[values.feature]
                raise DataError(f"{name} cannot predict where {feature!r} is {value!r}")


def placed(structure: Structure, rows: Mapping[str, Row], deadline: Deadline) -> dict[str, Partial]:
    """Return the cells of bound rows. Each must have a completion that the knowledge admits."""
    workspace = structure.workspace
    partials = {name: Partial.of(row, structure.space) for name, row in rows.items()}
    if workspace.knowledge:
        for name, partial in partials.items():
            if partial.full:
                workspace.check_row(rows[name])
            elif structure.completion(partial, None, deadline) is None:
                raise DataError(f"{name}: no completion satisfies the background knowledge")
    return partials


def refuse_near_misses(unused: Sequence[str], unknowns: Sequence[str]) -> None:
    """Refuse a binding in the wrong letter case, whose variable would silently be solved for."""
    for name in unused:
        for unknown in unknowns:
            if name.casefold() == unknown.casefold():
                raise QueryError(f"nothing is called {name!r}; did you mean {unknown!r}?")
