"""The options of the kinds of explanation. Each is a parameter of a method of `Explainer`."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import click

from xailogic.cli.options import NORMS, Command
from xailogic.cli.values import conjunction, feature_names, feature_weights
from xailogic.explainer import Explainer
from xailogic.models.model import Model
from xailogic.questions import KINDS, REQUIRED, Question


class Detail(NamedTuple):
    help: str
    settings: Mapping[str, Any]
    """For `click.option`."""
    read: Callable[[Model, Any], Any] = lambda model, value: value


def _many(metavar: str) -> dict[str, Any]:
    return {"multiple": True, "metavar": metavar}


_FLAG = {"is_flag": True}
_CLASS = {"metavar": "CLASS"}
_NUMBER = {"type": float, "metavar": "NUMBER"}

DETAILS = {
    "minimum": Detail("Use a reason of the least weight", _FLAG),
    "weights": Detail("Costs of features, 1 by default", _many("NAME=COST,..."), feature_weights),
    "exclude": Detail("Features that an answer may not use", _many("FEATURES"), feature_names),
    "rank": Detail(
        "A group of features to prefer; repeat it for the next best",
        _many("FEATURES"),
        lambda model, groups: [feature_names(model, [group]) for group in groups],
    ),
    "against": Detail("Explain only why the class is not this one", _CLASS),
    "share": Detail("The share of completions that must keep the class", _NUMBER),
    "confidence": Detail("Estimate the share with this confidence", _NUMBER),
    "limit": Detail("Stop after this many answers", {"type": click.IntRange(1), "metavar": "N"}),
    "smallest": Detail("List the smallest first", _FLAG),
    "target": Detail("The class to reach", _CLASS),
    "probability": Detail("The probability that the target must exceed", _NUMBER),
    "distance": Detail("The norm", {"type": NORMS}),
    "frozen": Detail("Features that may not change", _many("FEATURES"), feature_names),
    "where": Detail(
        "A constraint on the counterfactual x, with u for the row",
        _many("FORMULA"),
        lambda model, texts: conjunction(texts),
    ),
    "radius": Detail("How far the row may move", _NUMBER),
    "features": Detail("The protected features", _many("FEATURES"), feature_names),
}


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@cache
def _parameters(kind: str) -> dict[str, Any]:
    return Question(kind).parameters(Explainer)


def details(command: Command) -> Command:
    """Add every option, each with the kinds that take it."""
    for name, detail in reversed(DETAILS.items()):
        text = f"{detail.help} ({', '.join(takers(name))})."
        command = click.option(_flag(name), name, help=text, **detail.settings)(command)
    return command


def takers(name: str) -> list[str]:
    return [kind for kind in KINDS if name in _parameters(kind)]


def questions(
    model: Model, kinds: Sequence[str], values: Mapping[str, Any], data: str | None
) -> list[Question]:
    """Each kind with the options that it takes. One that none of them takes is refused.

    `data` is the data set on which a rule's coverage is measured.
    """
    given = {n: v for n, v in values.items() if v is not None and v is not False and v != ()}
    for name in given:
        if not set(kinds) & set(takers(name)):
            raise click.UsageError(f"{_flag(name)} is for the kinds {', '.join(takers(name))}.")
    options = {name: DETAILS[name].read(model, value) for name, value in given.items()}
    options |= {} if data is None else {"data": data}
    for kind in kinds:
        for name, default in _parameters(kind).items():
            if default is REQUIRED and name not in options:
                raise click.UsageError(f"The kind {kind} needs {_flag(name)}.")
    return [
        Question(kind, {name: options[name] for name in options if name in _parameters(kind)})
        for kind in kinds
    ]
