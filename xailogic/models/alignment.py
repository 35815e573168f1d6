"""Two models over one set of features: the inputs that both of them predict on."""

from collections.abc import Hashable
from dataclasses import replace
from itertools import count

from xailogic.errors import DataError, ModelError
from xailogic.features.conditions import Condition
from xailogic.features.feature import Feature, fold
from xailogic.features.space import Space
from xailogic.models.model import Model, assemble


def aligned(left: Model, right: Model) -> tuple[Model, Model, Space]:
    """Both on the left's features and then the right's others, with the union of their cuts."""
    ours, places = feature_places(left, right)
    features = list(left.features)
    for feature, place in zip(right.features, places, strict=True):
        if place < len(features):
            features[place] = _shared(features[place], feature)
        else:
            features.append(feature)
    left = _moved(left, features, ours)
    right = _moved(right, features, places)
    unseen = [index for index, f in enumerate(features) if f.categories and f.accepts_unseen]
    space = Space.of(features, left.conditions + right.conditions).refined(unseen=unseen)
    return left, right, space


def feature_places(left: Model, right: Model) -> list[list[int]]:
    """For each of the two, where `aligned` puts each of its features."""
    beyond = count(len(left.features))
    theirs = [next(beyond) if place is None else place for place in _partners(left, right)]
    return [list(range(len(left.features))), theirs]


def _partners(left: Model, right: Model) -> list[int | None]:
    """Where the left has each of the right's features: by name, or in order if one is unnamed."""
    ours, theirs = left.columns.names, right.columns.names
    exactly = {name: place for place, name in enumerate(ours)}
    loosely = {fold(name): exactly[name] for name in sorted(set(ours) - set(theirs))}
    places = [exactly[n] if n in exactly else loosely.pop(fold(n), None) for n in theirs]
    if not ours or not theirs or any(place is not None for place in places):
        return places
    if len(ours) == len(theirs) and [f"x{index}" for index in range(len(ours))] in (ours, theirs):
        return list(range(len(ours)))
    raise ModelError(
        f"the models have no feature in common: one starts with {ours[0]!r},"
        f" and the other with {theirs[0]!r}"
    )


def _shared(first: Feature, second: Feature) -> Feature:
    """The values that both take. NaN is one if both accept it and either has it as a cell."""
    both, kinds = (first, second), {first.kind, second.kind}
    optional = first.accepts_missing and second.accepts_missing
    shared = Feature(
        first.name,
        missing=optional and (first.missing or second.missing),
        accepts_missing=optional,
        positive=first.positive or second.positive,
        float32_differs=_united(first.float32_differs + second.float32_differs),
    )
    if "categorical" not in kinds:
        kind = first.kind if len(kinds) == 1 else "boolean"
        return replace(shared, kind=kind, integer=first.integer and second.integer)
    listed = [*first.categories, *second.categories, *(0, 1) * ("boolean" in kinds)]
    categories = tuple(c for c in dict.fromkeys(listed) if all(_accepts(f, c) for f in both))
    if not categories or ("numeric" in kinds and any(f.accepts_unseen for f in both)):
        raise ModelError(f"the models cannot be compared on {first.name!r}: its values differ")
    unseen = first.accepts_unseen and second.accepts_unseen
    return replace(shared, kind="categorical", categories=categories, accepts_unseen=unseen)


def _united(intervals: tuple[tuple[float, ...], ...]) -> tuple[tuple[float, ...], ...]:
    """Where either model misreads a float32, in order. A witness keeps out of these."""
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


def _moved(model: Model, features: list[Feature], places: list[int]) -> Model:
    def move(condition: Condition) -> Condition:
        own, place = model.features[condition.feature], places[condition.feature]
        if not (categories := features[place].categories) or categories == own.categories:
            return condition._replace(feature=place)
        codes = [*map(own.encode, categories), len(own.categories)]
        chosen = [new for new, code in enumerate(codes) if condition.holds(code)]
        return Condition.among(place, chosen, condition.missing)

    return assemble(tuple(features), model.classes, tuple(map(move, model.conditions)), model.body)
