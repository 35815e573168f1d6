"""Read comparisons of features, such as `x.age >= 40`, into conditions on a feature's values.

Queries, `assume` and `where` all write these in the same way. A *code* is the float that stands for
a value: a number itself, a category's position, or NaN for a missing value.
"""

import math
import operator as python_operators
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from xailogic.dtfoil.language.syntax import Node
from xailogic.errors import DataError, XailogicError
from xailogic.features import dates
from xailogic.features.conditions import Condition
from xailogic.features.feature import Feature, is_missing, locate

MIRROR = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "=", "!=": "!="}
"""For each operator, the one that says the same with its sides exchanged."""
OPERATORS = {
    "<": python_operators.lt,
    "<=": python_operators.le,
    ">": python_operators.gt,
    ">=": python_operators.ge,
    "=": python_operators.eq,
    "!=": python_operators.ne,
}


@dataclass(frozen=True)
class Field:
    """One feature of a named instance plus a number, as in `u.age + 5`."""

    instance: str
    feature: int
    offset: float = 0


def signed(node: Node) -> Iterator[tuple[float, Node]]:
    """Yield the summands of an expression, each with its signed coefficient."""
    sign = 1
    for part in node.parts if node.kind == "sum" else [node]:
        if part.kind == "word":
            sign = -1 if part.value == "-" else 1
        elif part.kind == "product":
            *numbers, rest = sorted(part.parts, key=lambda p: type(p.value) not in (int, float))
            if type(numbers[-1].value) not in (int, float):
                raise part.error("a product may have only one factor that is not a number")
            yield sign * math.prod(number.value for number in numbers), rest
        else:
            yield sign, part


def links(comparison: Node) -> Iterator[tuple[Node, Node, Node]]:
    """Yield each left side, operator and right side of a chain such as `20 <= x.age < 40`."""
    parts = comparison.parts
    return zip(parts[::2], parts[1::2], parts[2::2], strict=False)


def feature_index(key: Node, features: Sequence[Feature]) -> int:
    """Return the index of the feature that a name, a quoted name or an index stands for."""
    if key.kind not in ("word", "name") and type(key.value) not in (int, str):
        raise key.error("expected a feature's name or its index")
    try:
        return locate(features, key.value.removeprefix(".") if key.kind == "word" else key.value)
    except XailogicError as error:
        raise key.error(str(error)) from None


def side(node: Node, features: Sequence[Feature]) -> Any:
    """Read one side of a feature comparison, as a `Field` or as a plain value."""
    if node.kind == "value":
        return node.value
    if node.kind == "name":
        raise node.error(f'expected a feature or a value; write x.{node.text} or "{node.text}"')
    fields: list[tuple[str, int]] = []
    offset = 0.0
    for sign, part in signed(node):
        if part.kind in ("attribute", "subscript") and sign == 1 and not fields:
            fields.append((part.parts[0].value, feature_index(part.parts[1], features)))
        elif type(part.value) in (int, float) and math.isfinite(offset + sign * part.value):
            offset += sign * part.value
        else:
            raise part.error("each side of a comparison is a value, or one feature plus a number")
    if fields and offset and features[fields[0][1]].categories:
        raise node.error("a number cannot be added to a category")
    return Field(*fields[0], offset) if fields else offset


def condition(features: Sequence[Feature], field: Field, operator: str, value: Any) -> Condition:
    """Return the values of the field's feature for which `field operator value` holds.

    A missing value equals only another missing value, and has no order. Raises `ValueError` with
    the reason if the two sides cannot be compared.
    """
    index, feature = field.feature, features[field.feature]
    if operator not in MIRROR:
        raise ValueError(f"{operator} compares instances, not features")
    if is_missing(value):
        return Condition(index, below=False, missing=operator == "=")
    if feature.categories:
        if operator not in ("=", "!=") and feature.is_ignored:
            raise ValueError(
                f"the model does not read {feature.name!r}, so it has no type; give load the data,"
                " or declare it with integers= or categories="
            )
        if operator not in ("=", "!="):
            raise ValueError(f"the categories of {feature.name!r} have no order; use = or in")
        equal = Condition.among(index, [_category(feature, value)])
        return equal if operator == "=" else equal.negated()._replace(missing=False)
    if feature.intake.time and (time := dates.as_time(value)) is not None:
        value = dates.count_of(time, feature.intake.time)
        if value is None:
            raise ValueError(f"{feature.name!r} is a {feature.intake.time}, and {time} is not")
    if isinstance(value, str):
        raise ValueError(f"{feature.name!r} holds numbers, not {value!r}")
    at = float(value) - field.offset
    # A cut means `<=`, so `x < at` is `x <= under`, and `x = at` lies between the two cuts.
    under = math.nextafter(at, -math.inf)
    if not math.isfinite(under) or not math.isfinite(at):
        raise ValueError("this number is too large")
    cuts = {"<=": (at,), ">": (at,), "<": (under,), ">=": (under,)}.get(operator, (under, at))
    return Condition(index, cuts, below=operator in ("<", "<=", "!="))


def _category(feature: Feature, value: Any) -> int:
    """Return the code of a listed category, which may be given by its text."""
    if feature.latest_date is not None:
        value = dates.in_type_of(feature.latest_date, value)
    texts = [str(category) for category in feature.categories]
    if value in feature.categories:
        return feature.categories.index(value)
    if str(value) in texts:
        return texts.index(str(value))
    known = ", ".join(map(dates.quoted, feature.categories[:8]))
    if len(texts) > 8:
        known += ", ..."
    raise ValueError(f"{feature.name!r} has no category {dates.quoted(value)}; it has {known}")


def is_unseen(feature: Feature, value: Any) -> bool:
    """Say whether a value is a category that the feature does not list, but its source accepts."""
    if not (feature.categories and feature.accepts_unseen) or is_missing(value):
        return False
    if str(value) in map(str, feature.categories):
        return False
    try:
        return feature.encode(value) == len(feature.categories)
    except DataError:
        return False


def against(
    features: Sequence[Feature], field: Field, operator: str, other: Field, code: float
) -> Condition:
    """Return where `field operator other` holds, when the feature of `other` has a known code."""
    feature, source = features[field.feature], features[other.feature]
    if bool(feature.categories) != bool(source.categories):
        raise ValueError(f"{feature.name!r} and {source.name!r} cannot be compared")
    if math.isnan(code) and field.feature == other.feature and operator in ("<", "<=", ">", ">="):
        # A value that is left missing is unchanged, so it meets a limit that allows no change.
        allows_no_change = OPERATORS[operator](field.offset, other.offset)
        if not feature.categories:
            return Condition(field.feature, below=False, missing=allows_no_change)
    value = source.decode(code) if source.categories else code + other.offset
    if feature.categories and not is_missing(value) and value not in feature.categories:
        listed = condition(features, field, operator, feature.categories[0])
        unseen = [len(feature.categories)] if feature is source else []
        equal = Condition.among(listed.feature, unseen)
        return equal if operator == "=" else equal.negated()._replace(missing=False)
    return condition(features, field, operator, value)


def finite_codes(feature: Feature) -> list[float] | None:
    """List every code of a Boolean or categorical feature. Return None for a numeric one."""
    if feature.kind == "numeric":
        return None
    count = len(feature.categories) or 2
    if feature.accepts_unseen:
        count += 1
    return [*map(float, range(count)), math.nan]


def cases(
    features: Sequence[Feature], left: Field, operator: str, right: Field
) -> list[tuple[Condition, Condition]] | None:
    """Spell out a comparison of two fields as pairs of conditions, one pair of which must hold.

    That needs a side with finitely many values, so the result is None for two numeric features.
    """
    if (codes := finite_codes(features[right.feature])) is not None:
        return [
            (against(features, left, operator, right, code), _exactly(right.feature, code))
            for code in codes
        ]
    if finite_codes(features[left.feature]) is None:
        return None
    mirrored = cases(features, right, MIRROR.get(operator, operator), left) or []
    return [(second, first) for first, second in mirrored]


def _exactly(feature: int, code: float) -> Condition:
    """Return the condition that a Boolean or categorical feature has one code, or is missing."""
    missing = math.isnan(code)
    return Condition.among(feature, [] if missing else [int(code)], missing)


def feature_tests(node: Node, features: Sequence[Feature]) -> Iterator[tuple[Field, str, Any]]:
    """Yield each test of a chain of comparisons, an `in` or a `not in`, with its field first."""
    if node.kind == "comparison":
        triples = [(left, word.value, right) for left, word, right in links(node)]
    else:
        operator = "=" if node.kind == "membership" else "!="
        triples = [(node.parts[0], operator, member) for member in node.parts[1:]]
    for left, operator, right in triples:
        first, second = side(left, features), side(right, features)
        if isinstance(first, Field):
            yield first, operator, second
        elif isinstance(second, Field):
            yield second, MIRROR.get(operator, operator), first
        else:
            raise left.error("one side of this comparison must be a feature, such as x.age")


def missing_test(node: Node, features: Sequence[Feature]) -> tuple[Field, Condition]:
    """Return the field of an `is missing` or `is not missing` test, and where the test holds."""
    field = side(node.parts[0], features)
    if not isinstance(field, Field):
        raise node.error("only a feature, such as x.age, can be missing")
    absent = _exactly(field.feature, math.nan)
    return field, absent if node.kind == "missing" else absent.negated()
