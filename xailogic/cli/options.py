"""The options that several commands share. Each group reaches its command as one value."""

import json
import math
import os
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

import xailogic as xl
from xailogic.cli.sections import in_section
from xailogic.cli.values import conjunction, items
from xailogic.errors import XailogicError
from xailogic.files import identity
from xailogic.models.model import Model

if TYPE_CHECKING:
    from xailogic.explainer import Explainer

Command = TypeVar("Command", bound=Callable[..., Any])
Decorator = Callable[[Any], Any]

NORMS = click.Choice(["l0", "l1", "l2", "linf"])


def group(name: str, kind: Any, title: str, *options: Decorator) -> Callable[[Command], Command]:
    """Add options to a command, which receives them as one dataclass `kind` under `name`.

    The help lists them under `title`.
    """

    def decorate(command: Any) -> Any:
        @wraps(command)
        def gathered(**given: Any) -> Any:
            own = {
                field.name: given.pop(field.name) for field in fields(kind) if field.name in given
            }
            return command(**given, **{name: kind(**own)})

        return in_section(title, *options)(gathered)

    return decorate


class Seconds(click.ParamType):  # type: ignore[type-arg]
    """A time limit: a number of seconds, or "none"."""

    name = "seconds"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            seconds = math.inf if str(value).lower() == "none" else float(value)
        except ValueError:
            seconds = math.nan
        if not seconds >= 0:
            self.fail(f"{value!r} is neither a number of seconds nor 'none'.", param, ctx)
        return None if math.isinf(seconds) else seconds


def time_limit(scope: str, default: str = "60") -> Decorator:
    """Make the option --time-limit. `scope` says what the limit applies to."""
    text = f"Seconds for {scope}, or 'none'."
    return click.option(
        "--time-limit", type=Seconds(), default=default, show_default=True, help=text
    )


def output_file(*flags: str, help: str, required: bool = False) -> Decorator:
    """Make an option for a file to write. A path with no folder is refused before the work."""

    def check(context: click.Context, _: click.Parameter, path: Path | None) -> Path | None:
        if path is not None and not os.path.isdir(path.parent):
            raise click.BadParameter(f"there is no folder {str(path.parent)!r}.")
        return path

    kind = click.Path(dir_okay=False, writable=True, readable=False, path_type=Path)
    return click.option(*flags, type=kind, callback=check, help=help, required=required)


def keep_inputs() -> None:
    """Refuse to write over a file that the command reads, or to write one file twice.

    Every output is a `Path`, and any other argument may name an input.
    """
    given = click.get_current_context().params.values()
    arguments = [item for v in given for item in (v if isinstance(v, tuple) else [v])]
    inputs = [path for text in arguments if type(text) is str for path in _paths_in(text)]
    taken = {identity(path) for path in inputs if os.path.isfile(path)}
    for output in (value for value in given if isinstance(value, Path)):
        if identity(output) in taken:
            raise XailogicError(f"cannot write {output}: this command already uses that file")
        taken.add(identity(output))


def _paths_in(argument: str) -> list[str]:
    """List the files that an argument may name.

    It may be a path, a binding such as `old=model.json` or `u=rows.csv:3`, or an MLflow folder.
    """
    bound = argument.partition("=")[2].strip()
    paths = [argument, bound, bound.rpartition(":")[0]]
    descriptor = Path(argument.removesuffix("MLmodel"), "MLmodel")
    if os.path.isfile(descriptor):
        paths += map(str, descriptor.parent.iterdir())
    return paths


def shows_progress(wanted: bool | None) -> bool:
    """Decide whether to show a progress bar: as asked, or else only on a terminal."""
    return sys.stderr.isatty() if wanted is None else wanted


def names_option(flag: str, name: str, help: str) -> Decorator:
    """Make an option that takes features, between commas or by being repeated."""
    return click.option(flag, name, multiple=True, metavar="FEATURES", help=help)


as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, a result to a line.")
rows = click.option("--rows", metavar="RANGES", help="Rows, from 0, as in 0-9,20. [default: all]")
progress = click.option(
    "--progress/--no-progress", default=None, help="Show a progress bar. [default: on a terminal]"
)
program = click.option("--program", is_flag=True, help="QUERY is a logic program, not a formula.")
variable = click.option(
    "--variable", default="u", show_default=True, metavar="NAME", help="What each row is bound to."
)
let = click.option(
    "--let",
    "lets",
    multiple=True,
    metavar="NAME=INSTANCE",
    help='Bind a variable to 10_1, to 5.1,_,red, to {"age": 30}, or to a row as FILE:NUMBER;'
    " or bind a name to another model's FILE.",
)


@dataclass(frozen=True)
class Loading:
    """How to read a model file."""

    data: str | None
    trust_pickle: bool
    integers: tuple[str, ...]
    booleans: tuple[str, ...]
    missing: tuple[str, ...]
    categories: tuple[str, ...]
    one_hot: tuple[str, ...]
    ranges: tuple[str, ...]
    above: float | None
    below: float | None
    label: str | None
    classes: str | None
    output_key: str | None
    output_name: str | None
    after: str | None

    def load(self, path: str) -> Model:
        """Load a model file with these options."""
        groups = [text.partition("=") for text in self.one_hot]
        return xl.load(
            path,
            self.data,
            self.trust_pickle,
            integers=_listed(self.integers),
            booleans=_listed(self.booleans),
            missing=_listed(self.missing),
            categories=dict(map(_categories, self.categories)) or None,
            one_hot={
                name: items(columns) if "," in columns else columns or f"{name}_"
                for name, _, columns in groups
            },
            ranges=dict(map(_range, _listed(self.ranges))),
            above=self.above,
            below=self.below,
            label=self.label,
            classes=None if self.classes is None else items(self.classes),
            output=_output_key(self.output_key),
            output_name=self.output_name,
            after=self.after,
        )


def _output_key(text: str | None) -> int | float | str | None:
    """Read --output-key: a position, a quantile, or a word."""
    if text is None or not re.fullmatch(r"\d{1,9}|\d?\.\d+", text):
        return text
    return float(text) if "." in text else int(text)


def _categories(text: str) -> tuple[str, list[Any]]:
    """Read `NAME=a,b,c`. The categories are numbers if every one is written as a plain number."""
    name, _, listed = text.partition("=")
    if not listed:
        raise XailogicError(f"--categories takes NAME=first,second,..., not {text!r:.60}")
    values = items(listed)
    numbers = all(re.fullmatch(r"-?(0|[1-9]\d{0,17})(\.\d+)?", value) for value in values)
    return name, list(map(json.loads, values)) if numbers else values


def _range(text: str) -> tuple[str, tuple[float, float]]:
    """Read `NAME=LOW:HIGH`."""
    name, _, ends = text.rpartition("=")
    try:
        low, high = map(float, ends.replace("..", ":").split(":"))
    except ValueError:
        raise XailogicError(f"--ranges takes NAME=LOW:HIGH, not {text!r:.60}") from None
    return name, (low, high)


def _listed(texts: Iterable[str]) -> list[str]:
    return [name for text in texts for name in items(text)]


loading = group(
    "loading",
    Loading,
    "Reading the model",
    click.option("--data", metavar="FILE", help="Real rows, which give names, types and ranges."),
    click.option("--trust-pickle", is_flag=True, help="Load a pickle, which can run any code."),
    click.option(
        "--after", metavar="STEP", help="Run a Pipeline up to here, and explain the rest."
    ),
    names_option("--integers", "integers", "Features that take whole numbers only."),
    names_option("--booleans", "booleans", "Features that are 0 or 1."),
    names_option("--missing", "missing", "Features that may be missing."),
    click.option(
        "--categories",
        multiple=True,
        metavar="NAME=A,B,...",
        help="A feature's categories, in the order that they had in training.",
    ),
    click.option(
        "--one-hot",
        multiple=True,
        metavar="NAME[=PREFIX]",
        help="Read the columns that start with NAME_, or with PREFIX, as one feature.",
    ),
    click.option(
        "--ranges",
        multiple=True,
        metavar="NAME=LOW:HIGH",
        help="For a linear model, the range of a number. [default: that of --data]",
    ),
    click.option("--above", type=float, help="Cut-off: is the output or probability above this?"),
    click.option("--below", type=float, help="Cut-off: is it below this? With --above: between."),
    click.option("--label", metavar="CLASS", help="The class whose probability is cut off."),
    click.option("--classes", metavar="NAMES", help="Names for the classes, in their order."),
    click.option(
        "--output-key", metavar="KEY", help="Which output: a position, a quantile, or points."
    ),
    click.option("--output-name", metavar="NAME", help="What to call a regressor's output."),
)


@dataclass(frozen=True)
class Solving:
    """How to answer questions about a model."""

    solver: str
    time_limit: float | None
    assume: tuple[str, ...]
    via: str | None
    special_codes: tuple[str, ...]
    actions: tuple[str, ...]
    feature_groups: tuple[str, ...]

    def explainer(self, model: Model, data: str | None = None) -> "Explainer":
        """Make an Explainer, which is closed when the command ends."""
        assume = conjunction(self.assume)
        declared = (text.partition("=") for text in self.special_codes)
        codes: dict[str | int, Any] = {
            name: items(values) if values else [] for name, _, values in declared
        }
        groups = _pairs(
            "--feature-group", "NAME=FEATURE,FEATURE,...", self.feature_groups, str.partition
        )
        explainer = xl.Explainer(
            model,
            self.solver,
            self.time_limit,
            assume,
            self.via,
            data,
            special_codes=codes or None,
            actions=_pairs(
                "--action",
                "NAME=fixed, NAME=up or NAME=down",
                _listed(self.actions),
                str.rpartition,
            ),
            groups={name: items(text) for name, text in groups.items()},
        )
        return click.get_current_context().with_resource(explainer)


def _pairs(
    flag: str, form: str, texts: Iterable[str], split: Callable[[str, str], tuple[str, str, str]]
) -> dict[Any, str]:
    """Read texts of the form `NAME=VALUE`, and refuse a name that has two values."""
    pairs: dict[Any, str] = {}
    for text in texts:
        name, _, value = map(str.strip, split(text, "="))
        if not (name and value):
            raise XailogicError(f"{flag} takes {form}, not {text!r:.60}")
        if pairs.setdefault(name, value) != value:
            raise XailogicError(f"{flag} names {name!r:.60} twice")
    return pairs


assume = click.option(
    "--assume",
    multiple=True,
    metavar="FORMULA",
    help="Background knowledge about every instance x, as text or a file.",
)
via = click.option("--via", metavar="LANGUAGE", help="Reason about a translation of the model.")

solving = group(
    "solving",
    Solving,
    "Solving",
    click.option(
        "--solver",
        default="auto",
        show_default=True,
        metavar="NAME",
        help="auto, clingo, z3, pysat, an engine such as pysat:cadical195, or all to cross-check.",
    ),
    time_limit("each answer"),
    assume,
    via,
    click.option(
        "--special-code",
        "special_codes",
        multiple=True,
        metavar="NAME=VALUES",
        help="Values that mean 'unknown', and are never advised. NAME= says that there are none.",
    ),
    click.option(
        "--action",
        "--actions",
        "actions",
        multiple=True,
        metavar="NAME=fixed|up|down",
        help="What advice may do to a feature or a group. Repeat it, or use commas.",
    ),
    click.option(
        "--feature-group",
        "feature_groups",
        multiple=True,
        metavar="NAME=A,B,...",
        help="Features that count as one in reasons, contrasts and the number of changes.",
    ),
)
