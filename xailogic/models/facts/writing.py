"""Writing values, features and conditions as facts of answer set programming (ASP).

`docs/model-files.md` lists the facts, and `xailogic.formats.facts` reads a whole model back.
"""

import json
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import fields
from typing import Any, get_type_hints

from xailogic.errors import ModelError
from xailogic.features.conditions import Condition
from xailogic.features.feature import Feature
from xailogic.features.intake import Intake
from xailogic.features.space import Space
from xailogic.models.exact_numbers import whole
from xailogic.models.facts.parsing import FactTables, declared, unquote
from xailogic.models.storage import restored, stored

FEATURE_FLAGS = ("missing", "integer", "accepts_missing", "accepts_unseen", "positive", "float32")
CONDITION_FLAGS = ("below", "missing")

_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\0": "\N{REPLACEMENT CHARACTER}"})


def quote(text: object) -> str:
    """Write any text as an ASP string. NUL and lone surrogates, which ASP lacks, are replaced."""
    return '"' + str(text).translate(_ESCAPES).encode(errors="replace").decode() + '"'


def value_term(value: Any) -> str:
    """Write a value as an ASP integer or string if it is one exactly, and else as `json("...")`."""
    value = stored(value)
    if type(value) is int and abs(value) < 2**31:
        return str(value)
    if isinstance(value, str) and value.isprintable():
        return quote(value)
    return f"json({quote(json.dumps(value))})"


def term_value(term: str, hint: Any = Hashable) -> Any:
    """Undo `value_term`, for a value that should have the type `hint`."""
    if term.startswith("json("):
        try:
            return restored(json.loads(unquote(term[5:-1].strip())), hint, "the value")
        except (ValueError, RecursionError):
            raise ModelError(f"{term:.60} does not hold JSON") from None
    given = whole(term) if term.removeprefix("-").isdecimal() else unquote(term)
    return restored(given, hint, "the value")


def setting_facts(predicate: str, settings: Any) -> Iterator[str]:
    """Yield a fact `predicate(Field, Value)` for each field of a dataclass."""
    for field in fields(settings):
        value = getattr(settings, field.name)
        if not (field.metadata.get("optional") and value == field.default):
            yield f"{predicate}({field.name},{value_term(value)})."


def read_settings(facts: FactTables, predicate: str, kind: type) -> dict[str, Any]:
    """Read the facts of `setting_facts` back, as arguments for the dataclass `kind`."""
    hints = get_type_hints(kind)
    hint = declared(hints, f"the {predicate} setting")
    return dict(facts.take(predicate, 2, lambda name, value: (name, term_value(value, hint(name)))))


def space_facts(space: Space) -> Iterator[str]:
    """Yield the facts that name the features and describe their cells, for users' own programs."""
    for index, axis in enumerate(space.axes):
        yield f"feature({index},{quote(axis.feature.name)})."
        yield f"cell({index},0..{axis.size - 1})."
        for cell in range(len(axis.cuts) + 1 if axis.feature.kind == "numeric" else 0):
            yield 'bounds({},{},"{!r}","{!r}").'.format(index, cell, *axis.bounds(cell))
        for cell, category in enumerate(axis.feature.categories):
            yield f"category({index},{cell},{quote(category)})."
        if axis.missing:
            yield f"missing_cell({index},{axis.size - 1})."


def input_facts(features: Sequence[Feature], conditions: Sequence[Condition]) -> Iterator[str]:
    """Yield the remaining facts about the features, and then those about the conditions."""
    for index, feature in enumerate(features):
        if not feature.name.isprintable():
            yield f"feature_name({index},{value_term(feature.name)})."
        if feature.kind != "boolean":
            yield f"feature_kind({index},{feature.kind})."
        yield from (f"feature_flag({index},{f})." for f in FEATURE_FLAGS if getattr(feature, f))
        for code, category in enumerate(feature.categories):
            yield f"category_value({index},{code},{value_term(category)})."
        yield from (
            f"float32_differs({index},{value_term(part)})." for part in feature.float32_differs
        )
        for code, place, name in feature.one_hot:
            yield f"one_hot({index},{code},{place},{value_term(name)})."
        for rule, value in vars(feature.intake).items():
            if value != getattr(Intake, rule):
                yield f"intake({index},{rule},{value_term(value)})."
    for index, condition in enumerate(conditions):
        yield f"condition({index},{condition.feature})."
        yield from (f'condition_cut({index},"{float(cut)!r}").' for cut in condition.cuts)
        for flag in CONDITION_FLAGS:
            if getattr(condition, flag):
                yield f"condition_flag({index},{flag})."
