"""The flags for the options of questions, made from what each kind declares."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import click

from xailogic.cli.options import NORMS, Command
from xailogic.cli.sections import in_section
from xailogic.cli.values import (
    conjunction,
    feature_name,
    feature_names,
    named_groups,
    named_weights,
)
from xailogic.models.model import Model
from xailogic.questions import KINDS, Question, kind_named
from xailogic.questions.options import Form


class Syntax(NamedTuple):
    """How one form of value is typed on the command line, and how it is read."""

    settings: Mapping[str, Any]
    """The arguments for `click.option`."""
    read: Callable[[Model, Any], Any] = lambda model, value: value
    """Turns what click parsed into the value that the question takes."""


def _many(metavar: str) -> dict[str, Any]:
    return {"multiple": True, "metavar": metavar}


_SYNTAX = {
    Form.FLAG: Syntax({"is_flag": True, "default": None}),
    Form.NUMBER: Syntax({"type": float, "metavar": "NUMBER"}),
    Form.COUNT: Syntax({"type": click.IntRange(1), "metavar": "N"}),
    Form.NORM: Syntax({"type": NORMS}),
    Form.CLASS: Syntax({"metavar": "CLASS"}),
    Form.FEATURE: Syntax({"metavar": "FEATURE"}, feature_name),
    Form.FEATURES: Syntax(_many("FEATURES"), feature_names),
    Form.GROUPS: Syntax(
        _many("FEATURES"), lambda model, groups: [feature_names(model, [g]) for g in groups]
    ),
    Form.NAMED_GROUPS: Syntax(_many("WORDING=FEATURES"), named_groups),
    Form.WEIGHTS: Syntax(_many("NAME=COST,..."), named_weights),
    Form.FORMULA: Syntax(_many("FORMULA"), lambda model, texts: conjunction(texts)),
}


class KindChoice(click.Choice[str]):
    """The name of a kind, spelt with hyphens or as the Explainer's method is."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return super().convert(kind_named(value), param, ctx)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


class Flags:
    """The options of the kinds that one command offers."""

    def __init__(self, kinds: Iterable[str]) -> None:
        self.kinds = list(kinds)
        self._takers: dict[str, list[str]] = {}
        for kind in self.kinds:
            for name in KINDS[kind].flags():
                self._takers.setdefault(name, []).append(kind)

    def __call__(self, command: Command) -> Command:
        """Add every kind's options to a command."""
        for name, takers in reversed(self._takers.items()):
            kind, flag = KINDS[takers[0]], _flag(name)
            if kind.parameters()[name].default is True:
                flag += "/" + _flag(f"no_{name}")
            option = kind.flags()[name]
            add = click.option(flag, name, help=f"{option.help}.", **_SYNTAX[option.form].settings)
            command = in_section("Options of the kinds", add, kinds=takers)(command)
        return command

    def questions(
        self, model: Model, kinds: Sequence[str], values: Mapping[str, Any], data: str | None
    ) -> list[Question[Any]]:
        """Make a question of each kind. An option that none of the kinds takes is refused.

        `data` is the data set on which a rule's coverage is measured.
        """
        given = {name: value for name, value in values.items() if value not in (None, ())}
        for name in given:
            if not set(kinds) & set(takers := self._takers[name]):
                raise click.UsageError(f"{_flag(name)} is for the kinds {', '.join(takers)}.")
        return [_question(model, kind, given, data) for kind in kinds]


def _question(model: Model, name: str, given: Mapping[str, Any], data: str | None) -> Question[Any]:
    """Make one question from the flags that were given."""
    kind = KINDS[name]
    if absent := [option for option in kind.required() if option not in given]:
        raise click.UsageError(f"The kind {name} needs {_flag(absent[0])}.")
    options = {
        key: _SYNTAX[option.form].read(model, given[key])
        for key, option in kind.flags().items()
        if key in given
    }
    if data is not None and "data" in kind.parameters():
        options["data"] = data
    return Question(name, options)
