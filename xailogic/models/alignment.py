"""Put several models on one list of features, so that they can classify the same instance.

Features are matched by name. `aligned` keeps the values that both of two models accept, which is
what comparing them needs. `on_first_models_values` keeps every value of the first model, which is
what a query needs, and reports the values that each other model refuses.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from xailogic.errors import DataError, ModelError
from xailogic.features import dates
from xailogic.features.conditions import Condition
from xailogic.features.feature import ANY, Feature, fold
from xailogic.features.intake import Intake
from xailogic.features.space import Space
from xailogic.models.model import Model, assemble

MAIN_MODEL = ""
"""The name of the `Explainer`'s own model, among the models that a query binds to names.

It is empty, so no binding can take it, and a test such as `if name` asks for a bound model.
"""


class SharedModels(NamedTuple):
    """Models that read the same features, by name. The first is called `MAIN_MODEL`."""

    models: dict[str, Model]
    refusals: dict[str, tuple[Condition, ...]]
    """For each model but the first, the values on which its source cannot predict.

    The model in `models` treats such a value as one that it accepts, so the value adds no class to
    the completions of a partial instance. Callers must not report a class for the value itself.
    """


def aligned(left: Model, right: Model) -> tuple[Model, Model, Space]:
    """Return both models over the values that both accept, and the cells that their cuts make.

    The features are those of the left model, followed by those that only the right one has.
    """
    _require_same_steps(left, right)
    left_places, right_places = feature_places(left, right)
    features = _merged(left.features, right.features, right_places, keep_first=False)
    left, right = _moved(left, features, left_places), _moved(right, features, right_places)
    unseen = [index for index, f in enumerate(features) if f.categories and f.accepts_unseen]
    space = Space.of(features, left.inner.conditions + right.inner.conditions).refined(
        unseen=unseen
    )
    return left, right, space


def on_first_models_values(first: Model, others: Mapping[str, Model]) -> SharedModels:
    """Return all the models over features that keep the first model's categories."""
    features, places = first.features, {}
    for name, other in others.items():
        try:
            _require_same_steps(first, other)
            places[name] = _places(features, other.features)
            features = _merged(features, other.features, places[name], keep_first=True)
        except ModelError as error:
            raise ModelError(f"{name}: {error}") from None
    if features != first.features:
        first = _moved(first, features, range(len(first.features)))
    # Otherwise the first model stays as it was loaded, and reads rows in its source's own columns.
    shared = SharedModels({MAIN_MODEL: first}, {})
    for name, other in others.items():
        shared.models[name] = _moved(other, first.features, places[name])
        pairs = zip(other.features, places[name], strict=True)
        refused = (_refused_values(own, features[place], place) for own, place in pairs)
        shared.refusals[name] = tuple(values for values in refused if values is not None)
    return shared


def _require_same_steps(left: Model, right: Model) -> None:
    """Refuse two models whose features may share their names but not their meaning."""
    both = left, right
    if len({any(feature.intake.after for feature in model.features) for model in both}) > 1:
        raise ModelError("only one of the models was loaded with after=, so their columns differ")
    if len({m.inner.preparation.pickled_steps for m in both if m.inner.preparation}) > 1:
        raise ModelError(
            "the steps before the two models differ, so their columns may too; put the same fitted"
            " steps into both Pipelines"
        )


def with_categories(model: Model, categories: Iterable[tuple[str, Hashable]]) -> Model:
    """Return the model with some unseen categories listed, each given with its feature's name.

    It predicts as before, but each of these categories is now a cell of its own.
    """
    features = {feature.name: feature for feature in model.features}
    for name, category in categories:
        feature = features.get(name)
        if feature is None or not feature.accepts_unseen:
            continue
        if feature.latest_date is not None:
            category = dates.in_type_of(feature.latest_date, category)
        if category not in feature.categories:
            features[name] = replace(feature, categories=(*feature.categories, category))
    widened = tuple(features.values())
    return model if widened == model.features else _moved(model, widened, range(len(widened)))


def feature_places(left: Model, right: Model) -> list[list[int]]:
    """Return, for each of the two models, the index that `aligned` gives each of its features."""
    return [list(range(len(left.features))), _places(left.features, right.features)]


def _places(left: Sequence[Feature], right: Sequence[Feature]) -> list[int]:
    """Return the index of each right feature: that of its partner, or the next one after `left`."""
    beyond = count(len(left))
    partners = _partners([f.name for f in left], [f.name for f in right])
    return [next(beyond) if place is None else place for place in partners]


def _partners(ours: list[str], theirs: list[str]) -> list[int | None]:
    """Find each of their names among ours: exactly, loosely, or in order if one side is unnamed."""
    exactly = {name: place for place, name in enumerate(ours)}
    loosely = {fold(name): exactly[name] for name in sorted(set(ours) - set(theirs))}
    places = [exactly[n] if n in exactly else loosely.pop(fold(n), None) for n in theirs]
    if not ours or not theirs or any(place is not None for place in places):
        return places
    default_names = [f"x{index}" for index in range(len(ours))]
    if len(ours) == len(theirs) and default_names in (ours, theirs):
        return list(range(len(ours)))
    raise ModelError(
        f"the models have no feature in common: one starts with {ours[0]!r},"
        f" and the other with {theirs[0]!r}"
    )


def _merged(
    first: Sequence[Feature], second: Sequence[Feature], places: Sequence[int], keep_first: bool
) -> tuple[Feature, ...]:
    """Return the first features with each of the second merged in, or appended, at its place."""
    features = list(first)
    for feature, place in zip(second, places, strict=True):
        if place < len(features):
            features[place] = _shared(features[place], feature, keep_first)
        else:
            features.append(feature)
    return tuple(features)


def _shared(first: Feature, second: Feature, keep_first: bool) -> Feature:
    """Return one feature for two partners, with the values that both accept.

    With `keep_first`, it also has the first one's other categories and its missing value. A missing
    value that it accepts is a cell if it is one for either partner.
    """
    both, kinds = (first, second), {first.kind, second.kind}
    accepts_missing = first.accepts_missing and (keep_first or second.accepts_missing)
    shared = Feature(
        first.name,
        missing=accepts_missing and (first.missing or second.missing),
        accepts_missing=accepts_missing,
        positive=first.positive or second.positive,
        float32_differs=_united(first.float32_differs + second.float32_differs),
        intake=Intake(after=first.intake.after, time=first.intake.time),
    )
    if first.intake.time and second.intake.time not in ("", first.intake.time):
        raise ModelError(f"the models cannot be compared on {first.name!r}: its units differ")
    if "categorical" not in kinds:
        kind = first.kind if len(kinds) == 1 else "boolean"
        return replace(shared, kind=kind, integer=first.integer and second.integer)
    if "numeric" in kinds and (ANY,) in (first.categories, second.categories):
        # One model drops the column, so it takes whatever numbers the other one reads.
        return replace(shared, integer=first.integer or second.integer)
    listed = dict.fromkeys([*first.categories, *second.categories])
    if "boolean" in kinds:
        listed |= dict.fromkeys([0, 1])
    common = {c for c in listed if _accepts(first, c) and _accepts(second, c)}
    if not common or ("numeric" in kinds and any(f.accepts_unseen for f in both)):
        raise ModelError(f"the models cannot be compared on {first.name!r}: its values differ")
    kept = common.union(first.categories) if keep_first else common
    return replace(
        shared,
        kind="categorical",
        categories=tuple(category for category in listed if category in kept),
        accepts_unseen=first.accepts_unseen and (keep_first or second.accepts_unseen),
    )


def _united(intervals: tuple[tuple[float, ...], ...]) -> tuple[tuple[float, ...], ...]:
    """Merge the intervals in which either model misreads a float32. A witness avoids these."""
    united: list[tuple[float, ...]] = []
    for low, high, *_ in sorted(intervals):
        if united and low < united[-1][1]:
            low, high = united[-1][0], max(high, united.pop()[1])
        united.append((low, high))
    return tuple(united)


def _accepts(feature: Feature, value: Hashable) -> bool:
    try:
        feature.encode(value)
    except DataError:
        return False
    return True


def _own_codes(own: Feature, shared: Feature) -> list[float | None]:
    """Return a model's own code for each shared category, and last for an unseen one.

    The code is None where the model refuses the category.
    """
    codes = [own.encode(c) if _accepts(own, c) else None for c in shared.categories]
    refuses_unseen = shared.accepts_unseen and not own.accepts_unseen
    return [*codes, None if refuses_unseen else len(own.categories)]


def _refused_values(own: Feature, shared: Feature, place: int) -> Condition | None:
    """Return the values of a shared feature that a model's own feature refuses, if it has any."""
    codes = _own_codes(own, shared) if shared.categories else []
    categories = [category for category, code in enumerate(codes) if code is None]
    missing = shared.accepts_missing and not own.accepts_missing
    return Condition.among(place, categories, missing) if categories or missing else None


def _moved(model: Model, features: tuple[Feature, ...], places: Sequence[int]) -> Model:
    """Return the model over other features, among which its own lie at `places`.

    A value that the model refuses takes the branches of one that it accepts.
    """
    own_codes = [
        _own_codes(own, features[place]) if features[place].categories else []
        for own, place in zip(model.features, places, strict=True)
    ]

    def move(condition: Condition) -> Condition:
        own, place = model.features[condition.feature], places[condition.feature]
        shared, codes = features[place], own_codes[condition.feature]
        on_accepted = condition.holds(next((code for code in codes if code is not None), 0))
        refuses_missing = shared.accepts_missing and not own.accepts_missing
        on_missing = on_accepted if refuses_missing else condition.missing
        if shared.categories == own.categories and None not in codes:
            return condition._replace(feature=place, missing=on_missing)
        if own.is_ignored and not shared.categories:
            return Condition(place, (), condition.holds(len(own.categories)), on_missing)
        truths = [on_accepted if code is None else condition.holds(code) for code in codes]
        return Condition.among(place, [c for c, holds in enumerate(truths) if holds], on_missing)

    return assemble(
        features, model.classes, tuple(map(move, model.inner.conditions)), model.inner.body
    )


def matching_class(model: Model, label: Hashable) -> int | None:
    """Return the index of the model's class with this label, or its text, if it has one."""
    same = [index for index, own in enumerate(model.classes) if own == label]
    same += [index for index, own in enumerate(model.classes) if str(own) == str(label)]
    return same[0] if same else None


def negative_and_positive(first: Model, model: Model) -> tuple[int, int] | None:
    """Return the indices of a two-class model's negative and positive class.

    Where the first model has two classes too, these are the classes with its labels, and the result
    is None unless the model has both labels.
    """
    if len(first.classes) != 2:
        return 0, 1
    negative, positive = (matching_class(model, label) for label in first.classes)
    return None if negative is None or positive is None else (negative, positive)
