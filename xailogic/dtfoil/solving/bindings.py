"""What a call binds to the names in a query or a program: rows, and more models."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from xailogic.backends.workspace import Workspace
from xailogic.dtfoil.language.knowledge import constraints
from xailogic.dtfoil.language.partials import Partial
from xailogic.dtfoil.solving.namespaces import CONSTANT
from xailogic.dtfoil.solving.structure import Structure
from xailogic.errors import DataError, ModelError, QueryError
from xailogic.features.space import Space
from xailogic.importers.load import load
from xailogic.importers.recognition import is_model
from xailogic.models.alignment import aligned
from xailogic.models.model import Model
from xailogic.rows import Row
from xailogic.solvers import Deadline


def bound_models(bindings: Mapping[str, Any]) -> dict[str, Model]:
    models = {}
    for name in [name for name, value in bindings.items() if is_model(value)]:
        if not CONSTANT.fullmatch(name):
            raise QueryError(f"{name!r} cannot name a model: start it with a small letter")
        try:
            models[name] = load(bindings[name])
        except ModelError as error:
            raise ModelError(f"{name}: {error}") from None
    return models


def bound_rows(model: Model, bindings: Mapping[str, Any]) -> dict[str, Row]:
    rows = {}
    for name, value in bindings.items():
        try:
            if not is_model(value):
                rows[name] = model.columns.row(value, partial=True)
        except DataError as error:
            raise DataError(f"{name}: {error}") from None
    return rows


def on_shared_features(model: Model, others: Mapping[str, Model]) -> dict[str, Model]:
    """Every model on the same features, by its name. The first has the empty name."""
    shared = model
    for name, other in others.items():
        try:
            shared = aligned(shared, other)[0]
        except ModelError as error:
            raise ModelError(f"{name}: {error}") from None
    # The model as it was loaded still reads rows in its source's own columns.
    first = model if shared.features == model.features else shared
    moved = {name: aligned(first, other)[1] for name, other in others.items()}
    return {"": first} | {name: replace(m, features=first.features) for name, m in moved.items()}


class Models:
    """The models of a call, each in a workspace with the caller's solver and knowledge."""

    def __init__(self, given: Workspace, others: Mapping[str, Model], translated: bool) -> None:
        self._given, self.models = given, on_shared_features(given.model, others)
        first, solver, knowledge = self.models[""], given.solver, given.knowledge
        if first is not given.model and given.assume:
            knowledge = constraints(given.assume, first)
        self._workspaces = {
            name: Workspace(model, solver, knowledge, assume=given.assume)
            for name, model in self.models.items()
        }
        if first is given.model and (translated or given.encoded is first):
            self._workspaces[""] = given
        self.workspace = self._workspaces[""]
        conditions = (c for name in others for c in self.models[name].conditions)
        self.space = self.workspace.space.refined(conditions)
        """With the cuts of them all."""

    @classmethod
    def of(cls, given: Workspace, bindings: Mapping[str, Any], translated: bool = True) -> "Models":
        """Without `translated`, solvers see the model itself, whatever `via` says."""
        others = bound_models(bindings)
        key = "models", *others.items(), translated
        return given.resource(key, lambda: cls(given, others, translated))

    def structure(self, space: Space | None = None) -> Structure:
        return Structure(self._workspaces, self.space if space is None else space)

    def close(self) -> None:
        for workspace in self._workspaces.values():
            if workspace is not self._given:
                workspace.close()


def placed(structure: Structure, rows: Mapping[str, Row], deadline: Deadline) -> dict[str, Partial]:
    """The cells of bound rows. Each must have a completion that the knowledge admits."""
    workspace = structure.workspace
    partials = {name: Partial.of(row, structure.space) for name, row in rows.items()}
    for name, partial in partials.items() if workspace.knowledge else ():
        if partial.full:
            workspace.check_row(rows[name])
        elif structure.completion(partial, None, deadline) is None:
            raise DataError(f"{name}: no completion satisfies the background knowledge")
    return partials


def refuse_near_misses(unused: Sequence[str], unknowns: Sequence[str]) -> None:
    """A binding in the wrong letter case would leave its variable to be solved for, silently."""
    for name in unused:
        for unknown in unknowns:
            if name.casefold() == unknown.casefold():
                raise QueryError(f"nothing is called {name!r}; did you mean {unknown!r}?")
