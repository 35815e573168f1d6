"""The options of questions: what sort of value each takes, its check, and its line of help.

A kind declares an option as a field whose type is `Annotated` with an `Option`. The command line
makes its flags from these. The options that several kinds share are named here.
"""

import numbers
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from itertools import combinations
from typing import Annotated, Any

from xailogic.backends.oracle import FeatureSet
from xailogic.backends.workspace import Workspace
from xailogic.encode.distances import check_norm
from xailogic.encode.weights import feature_weights
from xailogic.errors import QueryError
from xailogic.features.constraints import Statement
from xailogic.features.feature import locate
from xailogic.formats.population import read_population
from xailogic.models.model import Model
from xailogic.population.population import Population
from xailogic.rows import Row
from xailogic.solvers.deadline import Deadline

FeatureKey = str | int
"""A feature's name or index."""
Features = Iterable[FeatureKey] | FeatureKey

UNREAD = "Time ran out while the constraints were read."
"""The summary of a question whose `where` or `when` was too long for its time limit."""


class Form(Enum):
    """The sort of value that an option takes."""

    FLAG = auto()
    NUMBER = auto()
    COUNT = auto()
    NORM = auto()
    CLASS = auto()
    FEATURE = auto()
    FEATURES = auto()
    GROUPS = auto()
    NAMED_GROUPS = auto()
    WEIGHTS = auto()
    FORMULA = auto()


@dataclass(frozen=True)
class Option:
    """An option's sort of value, and its line in the command's help."""

    form: Form
    help: str


Weights = Annotated[
    Mapping[FeatureKey, float] | None, Option(Form.WEIGHTS, "Costs of features, 1 by default")
]
Exclude = Annotated[Features, Option(Form.FEATURES, "Features that an answer may not use")]
Frozen = Annotated[Features, Option(Form.FEATURES, "Features that may not change")]
Against = Annotated[Hashable, Option(Form.CLASS, "Explain only why the class is not this one")]
Target = Annotated[Hashable, Option(Form.CLASS, "The class to reach")]
Norm = Annotated[str, Option(Form.NORM, "How distance is measured")]
Limit = Annotated[int | None, Option(Form.COUNT, "Stop after this many answers")]
Smallest = Annotated[bool, Option(Form.FLAG, "List the smallest first")]


def check_limit(limit: object) -> None:
    """Refuse a `limit` that is neither a count nor None."""
    if limit is not None and not (isinstance(limit, numbers.Integral) and int(limit) >= 0):
        raise QueryError(f"limit must be a whole number from 0, or None, not {limit!r}")


def ranked_groups(workspace: Workspace, rank: Any) -> list[FeatureSet]:
    """Read the option `rank`: groups of features, of which no two may overlap."""
    if isinstance(rank, tuple) and not rank:
        return []
    if isinstance(rank, str | set | Mapping) or not isinstance(rank, Iterable):
        raise QueryError("rank must be a list of groups of features, the most wanted first")
    groups = [workspace.features_named(group) for group in rank]
    for first, second in combinations(groups, 2):
        if first & second:
            raise QueryError(f"rank has {workspace.listed(first & second)} in two groups")
    return groups


def population_for(workspace: Workspace, data: Any) -> Population | None:
    """Read the data that one question was given, or else return the Explainer's."""
    return workspace.population if data is None else read_population(data, workspace.model)


def statement(
    name: str, text: Any, model: Model, deadline: Deadline, row: Row | None = None
) -> Statement:
    """Parse the constraints in an argument such as `where`. `name` is for the error message."""
    if text is None:
        return Statement()
    if not isinstance(text, str):
        raise QueryError(f'{name} must be text such as "x.age >= 18", not {type(text).__name__}')
    from xailogic.dtfoil.language.knowledge import constraints

    return Statement(text, constraints(text, model, row, deadline))


CHECKS: Mapping[Form, Callable[[Workspace, Any], object]] = {
    Form.COUNT: lambda _, limit: check_limit(limit),
    Form.NORM: lambda _, norm: check_norm(norm),
    Form.FEATURE: lambda workspace, key: locate(workspace.model.features, key),
    Form.FEATURES: Workspace.features_named,
    Form.GROUPS: ranked_groups,
    Form.WEIGHTS: lambda workspace, weights: feature_weights(
        workspace.model.features, workspace.weights_named(weights)
    ),
}
"""For each form, a function that refuses a bad value. A kind checks the other forms itself."""
