"""`xailogic info`, which describes a model."""

from typing import Any

import click

from xailogic.certificates.document import model_hash
from xailogic.cli import options
from xailogic.cli.sections import SectionedCommand
from xailogic.cli.terminal import say, say_json, say_verbatim
from xailogic.display import counted, in_columns
from xailogic.features.extents import plain
from xailogic.features.space import Axis
from xailogic.models.decisions import threshold
from xailogic.models.model import Model
from xailogic.models.output_names import regressor_name
from xailogic.results import jsonable

_SHOWN = 40
"""How many features are listed without `--all`."""
_CATEGORIES = 6
"""How many of a feature's categories are named."""


@click.command("info", cls=SectionedCommand)
@click.argument("path", metavar="MODEL")
@click.option("--all", "everything", is_flag=True, help=f"List more than {_SHOWN} features.")
@click.option("--facts", is_flag=True, help="Print the whole model as ASP facts.")
@options.as_json
@options.loading
def command(
    path: str, everything: bool, facts: bool, as_json: bool, loading: options.Loading
) -> None:
    """Describe MODEL: its language, size, classes, features and hash.

    A feature's cells are the sets of its values that the model cannot tell apart. The hash is
    the one that a certificate about this model states.
    """
    model = loading.load(path)
    if facts:
        say_verbatim(model.facts())
    elif as_json:
        say_json(jsonable(_record(model)))
    else:
        say(description(model, None if everything else _SHOWN))
        say(f"  model hash: {model_hash(model)}")


def _record(model: Model) -> dict[str, Any]:
    """Collect what `--json` prints."""
    features = [
        {name: getattr(axis.feature, name) for name in ("name", "kind", "integer", "categories")}
        | {"missing": axis.missing, "cells": axis.size}
        for axis in model.inner.space.axes
    ]
    return {
        "language": model.language,
        "size": model.size,
        "trees": len(model.inner.tree_body.trees) if model.inner.tree_body else None,
        "conditions": len(model.inner.conditions),
        "classes": model.classes,
        "threshold": threshold(model),
        "features": features,
        "sha256": model_hash(model),
    }


def headline(model: Model) -> str:
    """Describe a model's language, size and classes, and its threshold if it has one."""
    trees = [counted(len(model.inner.tree_body.trees), "tree")] if model.inner.tree_body else []
    parts = [*trees, f"size {model.size:,}", counted(len(model.features), "feature")]
    name = regressor_name(model.classes)
    gives = f"classes {', '.join(map(plain, model.classes))}"
    line = (
        f"{model.language}: {', '.join(parts)}; {f'a regressor of the {name}' if name else gives}"
    )
    if model.features and (after := model.features[0].intake.after):
        line += f"\n  the features are the output columns of the step {after!r}"
    return f"{line}\n  {decision}" if (decision := threshold(model)) else line


def description(model: Model, most: int | None) -> str:
    """Describe a model, with a table of at most so many of its features."""
    axes = model.inner.space.axes[:most]
    lines = [
        [str(index), plain(axis.feature.name), _kind(axis), str(axis.size), _values(axis)]
        for index, axis in enumerate(axes)
    ]
    if (form := model.inner.linear) is not None:
        for index in (index for index in form.origins if index < len(lines)):
            lines[index][3:] = (
                "",
                "from {} to {}".format(*map(plain, form.ranges[:, index].tolist())),
            )
    table = in_columns([["", "feature", "kind", "cells", "values"], *lines])
    if hidden := len(model.features) - len(axes):
        table.append(f"and {hidden:,} more; --all lists them")
    return "\n  ".join([headline(model), *table])


def _kind(axis: Axis) -> str:
    whole = axis.feature.integer and axis.feature.kind == "numeric"
    kind = "integer" if whole else axis.feature.kind
    return f"{kind}, may be missing" if axis.missing else kind


def _values(axis: Axis) -> str:
    """Name a feature's first few categories, or the range of its cuts."""
    if categories := axis.feature.categories:
        first = ", ".join(map(plain, categories[:_CATEGORIES]))
        return f"{first}, ..." if len(categories) > _CATEGORIES else first
    if axis.feature.kind == "boolean":
        return "0, 1"
    if len(axis.cuts) < 2:
        return f"cut at {axis.cuts[0]:.6g}" if axis.cuts else "never cut"
    return f"cuts from {axis.cuts[0]:.6g} to {axis.cuts[-1]:.6g}"
