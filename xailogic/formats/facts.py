"""Reading a model from ASP facts, as `Model.facts` writes them or as a user types them.

`docs/model-files.md` lists the facts. This module reads the features, conditions and classes, and
each family of models reads its own *body*, which is the part that turns the truth of the conditions
into a class.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, get_type_hints

from xailogic.features.conditions import Condition
from xailogic.features.feature import Feature, Indicator
from xailogic.features.intake import Intake
from xailogic.formats.saved import checked
from xailogic.models.facts.parsing import (
    FactTables,
    choice,
    declared,
    floating,
    index_below,
    numbered,
    unquote,
)
from xailogic.models.facts.writing import CONDITION_FLAGS, FEATURE_FLAGS, term_value
from xailogic.models.model import Model, assemble
from xailogic.models.registry import FACT_READERS


def read(text: str) -> Model:
    """Read a model from the text of its facts."""
    facts = FactTables(text)
    language = facts.single("language", lambda term: choice(term, [*FACT_READERS]))
    features = _features(facts)
    conditions = _conditions(facts, features)
    body = FACT_READERS[language](facts, len(conditions))
    labels = numbered(facts.keyed("class_label", 2, term_value), "class_label")
    # Capping the count keeps a huge class number from filling the memory before it is refused.
    count = min(max(2, int(body.gives.max()) + 1), len(text))
    facts.finish(language)
    return checked(assemble(features, tuple(labels or range(count)), conditions, body))


def _features(facts: FactTables) -> tuple[Feature, ...]:
    """Read the features, by gathering the arguments for each `Feature` from its facts."""
    names = facts.keyed("feature", 2, unquote)
    names |= facts.keyed("feature_name", 2, lambda term: term_value(term, str))
    arguments: dict[str, dict[str, Any]] = {key: {"kind": "boolean"} for key in names}
    categories: dict[str, dict[str, Hashable]] = {key: {} for key in names}
    feature, categories_of = declared(arguments, "feature"), declared(categories, "feature")
    kinds = ("boolean", "numeric", "categorical")
    facts.take("feature_kind", 2, lambda f, kind: feature(f).update(kind=choice(kind, kinds)))
    facts.take("feature_flag", 2, lambda f, a: feature(f).update({choice(a, FEATURE_FLAGS): True}))
    facts.take(
        "category_value", 3, lambda f, code, v: categories_of(f).update({code: term_value(v)})
    )

    def extend(key: str, name: str, item: Any) -> None:
        """Add an item to one of a feature's arguments that is a tuple."""
        feature(key)[name] = (*feature(key).get(name, ()), item)

    def indicator(key: str, code: str, place: str, name: str) -> None:
        """Add a one-hot column to a feature."""
        extend(
            key,
            "one_hot",
            Indicator(term_value(code, int), term_value(place, int), term_value(name, str)),
        )

    interval = tuple[float, ...]
    facts.take(
        "float32_differs", 2, lambda f, v: extend(f, "float32_differs", term_value(v, interval))
    )
    facts.take("one_hot", 4, indicator)

    def intake(key: str, rule: str, value: str) -> None:
        """Set one of the rules by which the source reads a feature."""
        hint = declared(get_type_hints(Intake), "the intake rule")(rule)
        rules = feature(key).get("intake", Intake())
        feature(key)["intake"] = replace(rules, **{rule: term_value(value, hint)})

    facts.take("intake", 3, intake)
    # These facts follow from the others, so only their feature is checked.
    for predicate, arity in (("cell", 2), ("bounds", 4), ("category", 3), ("missing_cell", 2)):
        facts.take(predicate, arity, lambda f, *_: feature(f))
    features_by_key = {
        key: Feature(
            name, categories=tuple(numbered(categories[key], "category")), **arguments[key]
        )
        for key, name in names.items()
    }
    return tuple(numbered(features_by_key, "feature"))


def _conditions(facts: FactTables, features: Sequence[Feature]) -> tuple[Condition, ...]:
    """Read the conditions. If none is given, each Boolean feature is a condition itself."""
    if not facts.has("condition", 2) and all(feature.kind == "boolean" for feature in features):
        return tuple(map(Condition.is_one, range(len(features))))
    feature = index_below(len(features), "feature")
    features_read = facts.keyed("condition", 2, feature)
    cuts: dict[str, list[float]] = {key: [] for key in features_read}
    flags: dict[str, list[str]] = {key: [] for key in features_read}
    cuts_of, flags_of = declared(cuts, "condition"), declared(flags, "condition")
    facts.take("condition_cut", 2, lambda k, cut: cuts_of(k).append(floating(cut)))
    facts.take("condition_flag", 2, lambda k, f: flags_of(k).append(choice(f, CONDITION_FLAGS)))
    conditions_by_key = {
        key: Condition(index, tuple(sorted(cuts[key])), *(f in flags[key] for f in CONDITION_FLAGS))
        for key, index in features_read.items()
    }
    return tuple(numbered(conditions_by_key, "condition"))
