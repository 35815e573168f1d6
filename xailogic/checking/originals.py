"""Comparing a certificate's model with the original that an auditor holds.

The two can differ although they come from one file, since `data` gives a model names, column types
and lists of categories. The certificate's model passes if it has the original's body, and if each
of its conditions agrees with the original's on every value that its feature can take. What the
original cannot confirm, such as a name that it lacks, is returned as a *declaration* to be printed.

A model's *body* is its trees, formulas or weights, apart from its features and conditions.
Below, `ours` is the certificate's model and `theirs` is the original.
"""

from collections.abc import Sequence
from typing import Any

from xailogic.certificates.core.parsing import Rejected, require, sha256, value_text
from xailogic.errors import DataError
from xailogic.features.conditions import Condition
from xailogic.features.feature import Feature
from xailogic.features.intake import Intake
from xailogic.formats import saved
from xailogic.models.model import Model
from xailogic.models.storage import stored


def declarations(certified: dict[str, Any], original: dict[str, Any]) -> list[str]:
    """Return what one saved model declares beyond another, or raise `Rejected` if they differ."""
    ours, theirs = saved.read(certified), saved.read(original)
    try:
        bodies = [_unmarked(stored(model.inner.body)) for model in (ours, theirs)]
        parts = "trees or formulas" if ours.inner.linear is None else "weights"
        require(bodies[0] == bodies[1], f"its {parts} differ")
        require(len(ours.features) == len(theirs.features), "its features differ")
        tested = [
            [condition.feature for condition in model.inner.conditions] for model in (ours, theirs)
        ]
        require(tested[0] == tested[1], "its conditions differ")
        declared = [*_class_names(ours, theirs), *_feature_names(ours, theirs)]
        tests: list[list[tuple[Condition, Condition]]] = [[] for _ in ours.features]
        for pair in zip(ours.inner.conditions, theirs.inner.conditions, strict=True):
            tests[pair[0].feature].append(pair)
        for feature, source, pairs in zip(ours.features, theirs.features, tests, strict=True):
            declared += _values(feature, source, pairs)
    except Rejected as fault:
        given = f"it is not the model given, whose hash is {sha256(original)}"
        raise Rejected(f"{given}: {fault}") from None
    return declared


def _unmarked(part: Any) -> Any:
    """Return a saved body without the mark of which class's probability was cut.

    The mark decides no class, no claim reads it, and a model that was saved earlier lacks it. A
    linear model's ranges are left out too, since each claim's scope prints them.
    """
    if isinstance(part, list) and part and isinstance(part[0], dict):
        return list(map(_unmarked, part))
    if not isinstance(part, dict):
        return part
    left_out = ("range", "origin") if part.get("type") == "Number" else ("descending",)
    return {key: _unmarked(value) for key, value in part.items() if key not in left_out}


def float32_declarations(certified: dict[str, Any], original: dict[str, Any]) -> list[str]:
    """Return what a claim about float32 numbers takes from the certificate's model alone.

    How a Pipeline rounds depends on the types of all its columns, which only `data` gives.
    """
    pairs = zip(saved.read(certified).features, saved.read(original).features, strict=True)
    names = [ours.name for ours, theirs in pairs if ours.float32_differs != theirs.float32_differs]
    return [f"how the source rounds {_listed(names)} in float32"] if names else []


def _listed(values: Sequence[Any]) -> str:
    return ", ".join(value_text(stored(value)) for value in values)


def _class_names(ours: Model, theirs: Model) -> list[str]:
    """Allow other labels only where the original has 0, 1, ..., and not those reordered."""
    if ours.classes == theirs.classes:
        return []
    numbers = tuple(range(len(ours.classes)))
    is_reordered = sorted(map(str, ours.classes)) == sorted(map(str, numbers))
    is_reordered &= list(map(str, ours.classes)) != list(map(str, numbers))
    require(theirs.classes == numbers and not is_reordered, "its classes differ")
    return [f"the classes {_listed(numbers)} are called {_listed(ours.classes)}"]


def _feature_names(ours: Model, theirs: Model) -> list[str]:
    """Allow other names only where the original has none. LightGBM stores a space as `_`."""
    names, known = ours.inner.columns.names, theirs.inner.columns.names
    if all(
        original_name in (name, name.replace(" ", "_"))
        for name, original_name in zip(names, known, strict=True)
    ):
        return []
    is_anonymous = known == [f"x{index}" for index in range(len(known))]
    require(is_anonymous and sorted(names) != sorted(known), "its features have other names")
    return [f"the columns are, in order, {_listed(names)}"]


def _values(
    feature: Feature, source: Feature, pairs: list[tuple[Condition, Condition]]
) -> list[str]:
    """Compare each pair of conditions on one feature. The scope of a claim prints its type."""
    name, is_unread = value_text(feature.name), source.is_ignored
    fault = f"it reads {name} otherwise"
    require(source.accepts_missing or not feature.accepts_missing, fault)
    require(not feature.accepts_missing or all(a.missing == b.missing for a, b in pairs), fault)
    require(_reads_alike(feature, source), fault)
    if not feature.categories:
        is_alike = not source.categories and all(a[1:3] == b[1:3] for a, b in pairs)
        is_constant = is_unread and all(not a.cuts and _agree([(a, b)], [0, 1]) for a, b in pairs)
        require(is_alike or is_constant, fault)
        require(source.kind != "boolean" or feature.kind == "boolean", fault)
        return []
    count = len(feature.categories)
    unseen = [len(source.categories)] if feature.has_unseen and source.categories else []
    require(not feature.has_unseen or source.has_unseen, fault)
    # A file without names has the library's own codes, which are the positions of the categories.
    by_name = [_code(source, category) for category in feature.categories]
    by_position = [_code(source, position) for position in range(count)]
    for codes in [by_name, by_position] if source.intake.coding == "codes" else [by_name]:
        covers = is_unread or set(codes) >= set(range(len(source.categories)))
        if covers and None not in codes and _agree(pairs, [*codes, *unseen]):
            if codes is not by_name:
                return [f"the codes of {name}, from 0, are called {_listed(feature.categories)}"]
            is_narrowed = not (source.categories or is_unread)
            return [f"{name} takes only {_listed(feature.categories)}"] if is_narrowed else []
    raise Rejected(fault)


def _reads_alike(feature: Feature, source: Feature) -> bool:
    """Return whether a value means the same to both. Codes may have been given names.

    A model that was saved without such rules has the default ones, which give no value a meaning.
    """
    ours, theirs = feature.intake, source.intake
    is_named = feature.categories and (theirs.coding, ours.coding) == ("codes", "positions")
    marks_alike = (ours.placeholders, ours.gap_codes) == (theirs.placeholders, theirs.gap_codes)
    return bool(ours == Intake() or is_named or (marks_alike and ours.coding == theirs.coding))


def _code(feature: Feature, value: Any) -> float | None:
    try:
        return feature.encode(value)
    except DataError:
        return None


def _agree(pairs: list[tuple[Condition, Condition]], codes: Sequence[Any]) -> bool:
    """Return whether each first condition on each position agrees with the second on its code."""
    return all(
        ours.holds(position) == theirs.holds(code)
        for ours, theirs in pairs
        for position, code in enumerate(codes)
    )
