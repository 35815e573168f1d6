"""Reading the text of arguments: lists of features, weights, row numbers, instances and queries."""

import csv
import json
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from xailogic.errors import DataError, QueryError
from xailogic.features.feature import locate
from xailogic.formats.tables import Table, read_table
from xailogic.models.alignment import MAIN_MODEL
from xailogic.models.model import Model
from xailogic.questions.query import read_query
from xailogic.rows.spelling import Notation
from xailogic.rows.transformed import Transformed
from xailogic.rows.values import ValueReader

_RANGE = re.compile(r"\s*(\d{1,18})\s*(-\s*(\d{0,18}))?\s*")
_TEXT_FILE = re.compile(r"[^<>=()\n]*\.(foil|lp|txt)", re.IGNORECASE)


def items(text: str) -> list[str]:
    """Split text at its commas. As in CSV, a comma inside double quotes does not split."""
    try:
        return next(csv.reader([text], skipinitialspace=True))
    except csv.Error as error:
        raise QueryError(f"cannot read the list {text!r:.60}: {error}") from None


def feature_name(model: Model, text: str) -> str:
    """Return the name of the feature that a text gives by its name, or else by its index."""
    is_index = text.isdecimal() and len(text) < 10 and text not in model.inner.columns.names
    return model.features[locate(model.features, int(text) if is_index else text)].name


def feature_names(model: Model, texts: Iterable[str]) -> list[str]:
    """Read lists of features. A text that is itself a feature's name is not split at commas."""
    names = []
    for text in texts:
        parts = [text] if text in model.inner.columns.names else items(text)
        names += [feature_name(model, part) for part in parts]
    return names


def named_weights(model: Model, texts: Iterable[str]) -> dict[str, float]:
    """Read lists of NAME=NUMBER into a weight for each feature's name."""
    weights = {}
    for text in texts:
        names_one_feature = text.rpartition("=")[0] in model.inner.columns.names
        for part in [text] if names_one_feature else items(text):
            name, equals, weight = part.rpartition("=")
            try:
                weights[feature_name(model, name if equals else part)] = float(weight)
            except ValueError:
                raise QueryError(f"a weight is written NAME=NUMBER, not {part!r}") from None
    return weights


def named_groups(model: Model, texts: Iterable[str]) -> dict[str, list[str]]:
    """Read texts of the form WORDING=FEATURES into the features' names for each wording."""
    groups: dict[str, list[str]] = {}
    for text in texts:
        wording, equals, features = text.partition("=")
        if not equals:
            raise QueryError(f"a group is written WORDING=FEATURES, not {text!r}")
        groups.setdefault(wording.strip(), []).extend(feature_names(model, [features]))
    return groups


def chosen_rows(path: str | Path, model: Model, selection: str | None) -> Table:
    """Read the rows of a file that text such as "0-9,20,30-" selects, in the file's order."""
    table = read_table(path, model)
    if not len(table):
        raise DataError(f"{path} has no rows")
    if selection is None:
        return table
    numbers: set[int] = set()
    for part in selection.split(","):
        match = _RANGE.fullmatch(part)
        if not match:
            raise QueryError(f"rows are written like 3, 0-9 or 0-9,20,30- and not {part!r}")
        first = int(match[1])
        last = int(match[3] or len(table) - 1) if match[2] else first
        if first >= len(table):
            raise DataError(f"there is no row {first}: {path} has rows 0 to {len(table) - 1}")
        if last < first:
            raise QueryError(f"the rows {part.strip()} run backwards")
        numbers.update(range(first, min(last + 1, len(table))))
    return replace(table, records=tuple(table.records[number] for number in sorted(numbers)))


def instance(model: Model, text: str) -> list[Any]:
    """Read a partial instance: bits such as 10_1, a list, a JSON object by name, or FILE:ROW."""
    text = text.strip()
    path, _, number = text.rpartition(":")
    if number.isdecimal() and (os.path.isfile(path) or re.fullmatch(r"[^,]+\.[a-z]+", path)):
        (record,) = chosen_rows(path, model, number)
        if record.error is not None:
            raise record.error
        return list(record.values or ())
    if text.startswith("{"):
        return _by_name(model, text)
    is_bits = re.fullmatch("[01_⊥]+", text) and len(model.features) > 1
    cells = list(text) if is_bits else items(text.removeprefix("[").removesuffix("]"))
    if len(cells) != len(model.features):
        raise DataError(f"{len(cells)} values are given for {len(model.features)} features")
    readers = [ValueReader(feature, "file", Notation()) for feature in model.features]
    return [
        None if cell.strip() in ("_", "⊥", "null") else reader.value(cell)
        for reader, cell in zip(readers, cells, strict=True)
    ]


def _by_name(model: Model, text: str) -> list[Any]:
    """Read a JSON object of values by feature. A feature that it leaves out is undefined."""
    try:
        given = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DataError(f"an instance in braces must be JSON: {error}") from None
    values = {feature_name(model, name): value for name, value in given.items()}
    # JSON has no dates, so a date is given as its text.
    for feature in model.features:
        if feature.latest_date and isinstance(values.get(feature.name), str):
            values[feature.name] = ValueReader(feature, "file", Notation()).value(
                values[feature.name]
            )
    return [values.get(name) for name in model.inner.columns.names]


def bindings(model: Model, texts: Iterable[str]) -> dict[str, Any]:
    """Read texts of the form NAME=VALUE, where each value is an instance or a model's file.

    The instances range over the features of all the models together.
    """
    from xailogic.dtfoil.solving.bindings import bound_models, on_shared_features

    given = {}
    for text in texts:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals or not name.isidentifier():
            raise QueryError(f"a binding is written NAME=INSTANCE, like u=1011, not {text!r}")
        given[name] = value
    # A list of values can end like a file's name, as 3,example.org does.
    files = {name: text for name, text in given.items() if "," not in text or os.path.isfile(text)}
    bound: dict[str, Any] = {**bound_models(files)}
    model = on_shared_features(model, bound)[MAIN_MODEL]
    for name in [name for name in given if name not in bound]:
        try:
            row = model.inner.columns.row(instance(model, given[name]), partial=True)
        except DataError as error:
            raise DataError(f"{name}: {error}") from None
        bound[name] = Transformed(row.values)
    return bound


def names_a_file(argument: str) -> bool:
    """Tell whether an argument is an existing file, or looks like the name of a query's file."""
    return os.path.isfile(argument) or bool(_TEXT_FILE.fullmatch(argument))


def text_or_file(argument: str) -> str:
    """Return the contents of the file that an argument names, or else the argument itself."""
    return read_query(argument) if names_a_file(argument) else argument


def is_program(argument: str) -> bool:
    """Tell whether an argument names a file of ASP rules."""
    return names_a_file(argument) and argument.lower().endswith(".lp")


def conjunction(arguments: Sequence[str]) -> str | None:
    """Join constraints, given as text or as files, into one that needs them all to hold."""
    texts = list(map(text_or_file, arguments))
    if len(texts) < 2:
        return texts[0] if texts else None
    # A line break ends any comment before the bracket.
    return " and ".join(f"({text}\n)" if "%" in text else f"({text.strip()})" for text in texts)
