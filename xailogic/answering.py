"""Building results: from what a search found, in indices and cells, to the user's names and words.

A `Workspace` owns the solvers and knows nothing of results. A question makes one `Answering`, and
calls it with whatever the search found.
"""

import math
import re
import time
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Self, TypeVar
from weakref import WeakKeyDictionary

from cachetools import LRUCache

from xailogic.backends.oracle import FeatureSet
from xailogic.backends.workspace import Case, Workspace
from xailogic.encode.domain import Domain
from xailogic.features.constraints import Statement
from xailogic.features.extents import plain
from xailogic.features.feature import locate
from xailogic.features.space import Axis, Space, members
from xailogic.models.model import Model
from xailogic.models.output_names import RangeWords, range_words
from xailogic.models.outputs import cuts_value
from xailogic.results import Result, Status
from xailogic.results.saving import NOT_READ
from xailogic.scope import Scope, telling_booleans

R = TypeVar("R", bound=Result, covariant=True)

NEEDS_FLOAT64 = " Use its values exactly, as float64: float32 or 15 digits may change the class."
_NUMBER_TYPE_REMARKS = {
    None: "",
    "float64": NEEDS_FLOAT64,
    "float32": " Use its values as float32, like the row's: float64 gives another class.",
}

_KEPT_SCOPES = 64
_scopes: WeakKeyDictionary[Workspace, LRUCache[Hashable, Scope]] = WeakKeyDictionary()
"""Row after row has the same scope, so each workspace's latest ones are kept."""


_placeholders: WeakKeyDictionary[Workspace, Mapping[int, Any]] = WeakKeyDictionary()
"""For each workspace, a placeholder for each feature that bears on none of its answers."""
_TEXTS = ("where", "query", "program")
"""The options whose text can read a row's value in any feature."""


def number_type_remark(needed: str | None) -> str:
    """Write what a summary adds about an instance that has its class in only one number type."""
    return _NUMBER_TYPE_REMARKS[needed]


def class_text(model: Model, label: int) -> str:
    """Write a class as the conclusion of a rule, as in "class = good" or "price > 250,000"."""
    words = _range_of(model, label)
    return f"class = {plain(model.classes[label])}" if words is None else words.formula


def class_sentence(model: Model, label: int) -> str:
    """Write a class as in "the class is good" or "the price is above 250,000"."""
    words = _range_of(model, label)
    return f"the class is {plain(model.classes[label])}" if words is None else words.sentence


def _range_of(model: Model, label: int) -> RangeWords | None:
    """Return the words for a class that is named as a range of an output."""
    name = model.classes[label]
    words = range_words(name) if isinstance(name, str) and name.isprintable() else None
    return words if words is not None and cuts_value(model) else None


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
    arguments["dummies"] = [
        {"features": [workspace.names[f] for f in group.features], "exactly one": group.exactly_one}
        for group in workspace.dummies
    ]
    return {
        name: value
        for name, value in arguments.items()
        if value is not None and not (type(value) is list and not value)
    }


def scope_of(workspace: Workspace, space: Space, named: Statement | None = None) -> Scope:
    """Describe the instances that a search over these cells ranges over.

    `named` is the question's own text, if that may name unseen categories.
    """
    scope = _remembered(workspace, space, lambda: _scope(workspace, space, None))
    return scope if named is None else _with_named(scope, workspace, named)


def scope_of_changes(
    case: Case, where: Statement | None = None, domain: Domain | None = None
) -> Scope:
    """Describe the instances that a row may move to, within a domain.

    A value is missing there only if it is in the row, or if `where` names that.
    """
    where = where or Statement()
    point, may_go_missing = case.row.point, where.missing
    space = case.space.refined((), may_go_missing, where.unseen)
    never_missing = tuple(
        feature
        for feature in (range(len(space)) if space.possibly_missing else ())
        if space.axes[feature].missing
        and not (math.isnan(point.item(feature)) or feature in may_go_missing)
    )

    def make() -> Scope:
        axes = list(space.axes)
        for feature in never_missing:
            axes[feature] = replace(axes[feature], missing=False)
        return _scope(case.workspace, Space(tuple(axes)), domain)

    scope = _remembered(case.workspace, (space, never_missing, domain), make)
    return _with_named(scope, case.workspace, where)


def _with_named(scope: Scope, workspace: Workspace, statement: Statement) -> Scope:
    """Record that a feature's cell for unseen categories stands for those that a text names."""
    named = {workspace.names[feature]: list(own) for feature, own in statement.unseen.items()}
    return scope.with_named(named) if named else scope


def _remembered(workspace: Workspace, key: Hashable, make: Callable[[], Scope]) -> Scope:
    kept = _scopes.get(workspace)
    if kept is None:
        kept = _scopes[workspace] = LRUCache(_KEPT_SCOPES)
    scope = kept.get(key)
    if scope is None:
        scope = kept[key] = make()
    return scope


def _scope(workspace: Workspace, space: Space, domain: Domain | None) -> Scope:
    """Build a scope from the cells, the number type, the domain and the groups of dummies."""
    # A feature that the model does not read can still matter if the question cuts it.
    own, names = workspace.model.inner.space.axes, workspace.names
    relevant = [
        feature
        for feature, axis in enumerate(space.axes)
        if workspace.bearing >> feature & 1
        or axis.cuts != own[feature].cuts
        or (domain is not None and (feature in domain.numbers or feature in domain.codes))
    ]
    scope = Scope.of(space, relevant, [stated.text for stated in workspace.knowledge])
    scope = _with_named(scope, workspace, Statement(parts=workspace.knowledge))
    if workspace.float32 is not None:
        reading, _ = workspace.float32
        rounded, rescaled = ([names[f] for f in own] for own in (reading.rounded, reading.rescaled))
        scope = scope.in_float32(rounded, rescaled)
    scope = scope.with_booleans(telling_booleans(space, workspace.model.inner.conditions))
    ranges, decimals, categories = {}, {}, {}
    for index, (low, high, places) in domain.numbers.items() if domain else ():
        ranges[names[index]] = low, high
        if places is not None:
            decimals[names[index]] = places
    for index, codes in domain.codes.items() if domain else ():
        axis = space.axes[index]
        if not set(codes).issuperset(range(len(axis.cuts) + 1)):
            categories[names[index]] = [axis.feature.decode(code) for code in codes]
    dummies: dict[str, list[str]] = {}
    for group in workspace.dummies:
        columns = [names[feature] for feature in group.features]
        label = f"{group.prefix}*"
        dummies[f"{columns[0]} to {columns[-1]}" if label in dummies else label] = columns
    scope = scope.within_data(ranges, decimals, categories, dummies)
    return scope if domain is None else without_special_codes(scope, space, domain)


def without_special_codes(scope: Scope, space: Space, domain: Domain) -> Scope:
    """Record in a scope that no change gives one of a domain's special codes."""
    features = [axis.feature for axis in space.axes]
    special = {
        features[index].name: list(map(features[index].decode, codes))
        for index, codes in domain.special.items()
    }
    holes = {features[index].name: list(map(list, own)) for index, own in domain.holes.items()}
    return scope.without_codes(special, holes)


def _booleans(workspace: Workspace) -> list[str]:
    """List the Boolean features that bear on a workspace's answers."""
    features = (workspace.model.features[index] for index in members(workspace.bearing))
    return [feature.name for feature in features if feature.kind == "boolean"]


def _unread(
    workspace: Workspace, space: Space, question: Mapping[str, Any], answered: FeatureSet
) -> Mapping[int, Any]:
    """Return a placeholder for each feature that neither the model nor a question reads."""
    unread = _placeholders.get(workspace)
    if unread is None:
        own = workspace.space
        indices = members(own.everything & ~workspace.bearing)
        unread = _placeholders[workspace] = {f: _placeholder(own.axes[f]) for f in indices}
    texts = [str(question[key]) for key in _TEXTS if key in question]
    is_query = "query" in question or "program" in question
    if not (unread and (texts or "features" in question or answered & ~workspace.bearing)):
        return unread

    def is_asked(index: int) -> bool:
        name, axis = workspace.names[index], space.axes[index]
        mention = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)|\[\s*{index}\s*\]")
        if name in question.get("features", ()) or any(map(mention.search, texts)):
            return True
        if is_query:
            # A formula can tell any two cells apart without naming their feature.
            return bool(axis.cuts) and not axis.feature.is_ignored
        return bool(answered >> index & 1)

    return {index: value for index, value in unread.items() if not is_asked(index)}


def _placeholder(axis: Axis) -> Any:
    """Return a value that the source accepts in a column, and that owes nothing to any row."""
    if axis.feature.is_ignored:
        return NOT_READ
    return axis.feature.decode(axis.typical(0))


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
    scope: Scope | None = None
    """The scope, where it is not simply that of `space`."""

    def within(self, scope: Scope) -> Self:
        """Return a copy whose results have this scope."""
        return replace(self, scope=scope)

    def __call__(self, status: Status, features: FeatureSet = 0, **fields: Any) -> R:
        """Make a result. Unless it is given, `holds` says whether there is a solution."""
        workspace, case = self.workspace, self.case
        indices = tuple(members(features))
        fields.setdefault("kind", self.result_class.KINDS[0])
        fields.setdefault("question", self.question)
        if "holds" not in fields:
            fields["holds"] = None if status is Status.UNKNOWN else status is not Status.NO_SOLUTION
        if "scope" not in fields:
            fields["scope"] = self.scope or scope_of(workspace, self.space)
        fields["scope"] = (case or workspace).bounded(fields["scope"])
        if self.question.get("distance", "l0") != "l0" and (flags := _booleans(workspace)):
            # A fraction would be a shorter move than the whole step from 0 to 1.
            fields["scope"] = fields["scope"].with_booleans(flags)
        if (
            case is not None
            or "row" in fields
            or fields.get("values")
            or "bindings" in self.question
        ):
            fields["unread"] = _unread(workspace, self.space, self.question, features)
        if workspace.population is not None and "rule" in fields and "decimals" not in fields:
            places = {workspace.names[i]: workspace.population.decimals[i] for i in indices}
            fields["decimals"] = {name: n for name, n in places.items() if n is not None}
        if case is not None:
            inner = case.model.inner
            fields["prediction"] = inner.classes[case.label]
            if inner.is_regressor:
                fields["prediction"] = inner.outputs(case.row.point[None]).item(0)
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
