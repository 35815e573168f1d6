"""Building results: from what a search found, in indices and cells, to the user's names and words.

A `Workspace` owns the solvers and knows nothing of results. A question makes one `Answering`, and
calls it with whatever the search found.
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary

from cachetools import LRUCache

from xailogic.backends.oracle import FeatureSet
from xailogic.backends.workspace import Case, Workspace
from xailogic.features.extents import plain
from xailogic.features.feature import locate
from xailogic.features.space import Space, members
from xailogic.models.model import Model
from xailogic.results import Result, Status
from xailogic.scope import Scope

R = TypeVar("R", bound=Result, covariant=True)

_KEPT_SCOPES = 64
_scopes: WeakKeyDictionary[Workspace, LRUCache[tuple[Space, bool], Scope]] = WeakKeyDictionary()
"""Row after row has the same scope, so each workspace's latest ones are kept."""


def class_text(model: Model, label: int) -> str:
    """Write a class as the conclusion of a rule, as in "class = good"."""
    return f"class = {plain(model.classes[label])}"


def recorded(
    workspace: Workspace, weights: Mapping[Any, float] | None = None, **arguments: Any
) -> dict[str, Any]:
    """Collect a call's arguments for `Result.question`, leaving out those that say nothing."""
    if weights is not None:
        features = workspace.model.features
        arguments["weights"] = {
            workspace.names[locate(features, key)]: weight for key, weight in weights.items()
        }
    arguments["assume"] = workspace.assume or None
    return {
        name: value
        for name, value in arguments.items()
        if value is not None and not (type(value) is list and not value)
    }


def scope_of(workspace: Workspace, space: Space, within_data: bool = False) -> Scope:
    """Describe the instances that a search over these cells ranges over.

    With `within_data`, the search also keeps changed values within the population's domain.
    """
    kept = _scopes.get(workspace)
    if kept is None:
        kept = _scopes[workspace] = LRUCache(_KEPT_SCOPES)
    scope = kept.get((space, within_data))
    if scope is None:
        scope = kept[space, within_data] = _scope(workspace, space, within_data)
    return scope


def _scope(workspace: Workspace, space: Space, within_data: bool) -> Scope:
    # A feature that the model does not read can still matter if the question cuts it.
    own = workspace.model.space.axes
    relevant = [
        feature
        for feature, axis in enumerate(space.axes)
        if workspace.bearing >> feature & 1 or axis.cuts != own[feature].cuts
    ]
    scope = Scope.of(space, relevant, [stated.text for stated in workspace.knowledge])
    if not within_data or (domain := workspace.domain) is None:
        return scope
    ranges, decimals, categories = {}, {}, {}
    for index in relevant:
        feature = space.axes[index].feature
        if index in domain.numbers:
            low, high, places = domain.numbers[index]
            ranges[feature.name] = low, high
            if places is not None:
                decimals[feature.name] = places
        elif index in domain.codes and len(domain.codes[index]) <= len(space.axes[index].cuts):
            categories[feature.name] = [feature.decode(code) for code in domain.codes[index]]
    return scope.within_data(ranges, decimals, categories)


@dataclass(frozen=True)
class Answering(Generic[R]):
    """Makes the results of one question. Call it with the status and the fields that were found."""

    result_class: type[R]
    workspace: Workspace
    space: Space
    """The cells that the search ranges over, from which the scope is made."""
    question: Mapping[str, Any]
    """The call's arguments, from `recorded`."""
    case: Case | None = None
    """The row that the question is about, if there is one."""
    started: float = field(default_factory=time.perf_counter)

    def __call__(self, status: Status, features: FeatureSet = 0, **fields: Any) -> R:
        """Make a result. Unless it is given, `holds` says whether there is a solution."""
        workspace, case = self.workspace, self.case
        indices = tuple(members(features))
        fields.setdefault("kind", self.result_class.KINDS[0])
        fields.setdefault("question", self.question)
        if "holds" not in fields:
            fields["holds"] = None if status is Status.UNKNOWN else status is not Status.NO_SOLUTION
        if "scope" not in fields:
            fields["scope"] = scope_of(workspace, self.space)
        if workspace.population is not None and "rule" in fields:
            places = {workspace.names[i]: workspace.population.decimals[i] for i in indices}
            fields["decimals"] = {name: n for name, n in places.items() if n is not None}
        if case is not None:
            fields["prediction"] = case.model.classes[case.label]
            fields["row"] = list(case.row.values)
            if "solver" not in fields:
                fields["solver"] = case.oracle.name
        return self.result_class(
            status=status,
            features=tuple(workspace.names[index] for index in indices),
            indices=indices,
            names=workspace.names,
            seconds=time.perf_counter() - self.started,
            **fields,
        )


def about_row(result_class: type[R], case: Case, **arguments: Any) -> Answering[R]:
    """Start answering a question about one row, which was asked with these arguments."""
    question = recorded(case.workspace, **arguments)
    return Answering(result_class, case.workspace, case.space, question, case, case.started)


def about_model(result_class: type[R], workspace: Workspace, **arguments: Any) -> Answering[R]:
    """Start answering a question about every instance, which was asked with these arguments."""
    return Answering(result_class, workspace, workspace.space, recorded(workspace, **arguments))
