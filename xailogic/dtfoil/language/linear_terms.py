"""Comparisons of sums and multiples of features, such as `x.amount <= 0.9 * x.price`."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction

from xailogic.dtfoil.language.comparisons import MIRROR, Field, feature_index, signed
from xailogic.dtfoil.language.syntax import Node
from xailogic.features.conditions import Condition
from xailogic.features.constraints import AllOf, AnyOf, Constraint, Relation
from xailogic.features.feature import Feature, is_missing
from xailogic.features.floats import LARGEST, decimal, greatest_float

_FIELDS = ("attribute", "subscript")


def is_linear(side: Node) -> bool:
    """Whether a side is more than a value, or one feature plus a number."""
    return [sign for sign, part in signed(side) if part.kind in _FIELDS] not in ([], [1])


def compare(
    left: Node,
    operator: Node,
    right: Node,
    features: Sequence[Feature],
    known: Callable[[Node, Field], float | None],
) -> Constraint:
    """It is false wherever one of its features is missing. `known` gives the row's values."""
    if operator.value not in MIRROR:
        raise operator.error(f"{operator.value} compares instances, not features")
    terms: dict[int, Fraction] = {}
    bound, absent = Fraction(0), False
    for sign, part in [*signed(left), *((-sign, part) for sign, part in signed(right))]:
        field = _field(part, features)
        value = part.value if field is None else known(part, field)
        if not math.isfinite(sign):
            raise part.error("its factor is too large")
        if field is not None and value is None:
            terms[field.feature] = terms.get(field.feature, Fraction(0)) + decimal(sign)
        elif field is not None and is_missing(value):
            absent = True
        elif value is not None and type(value) in (int, float) and math.isfinite(value):
            bound -= decimal(sign) * decimal(value)
        else:
            raise part.error("expected a finite number, or a feature such as x.age")
    return AnyOf() if absent else related(terms, operator.value, bound)


def _field(node: Node, features: Sequence[Feature]) -> Field | None:
    if node.kind not in _FIELDS:
        return None
    field = Field(node.parts[0].value, feature_index(node.parts[1], features))
    if features[field.feature].categories:
        raise node.error("a category is no number, so it cannot be added or multiplied")
    return field


def compare_fields(left: Field, operator: str, right: Field) -> Constraint:
    """A comparison between two numeric features of one instance. Two gaps are equal."""
    if operator not in MIRROR:
        raise ValueError(f"{operator} compares instances, not features")
    terms = {left.feature: Fraction(1)}
    terms[right.feature] = terms.get(right.feature, Fraction(0)) - 1
    numbers = related(terms, operator, decimal(right.offset) - decimal(left.offset))
    neither = AllOf(tuple(Condition(feature, below=False, missing=True) for feature in terms))
    return AnyOf((numbers, neither)) if operator == "=" else numbers


def related(terms: dict[int, Fraction], operator: str, bound: Fraction) -> Constraint:
    """That a sum of multiples of features stands so to a bound."""
    if operator in ("=", "!="):
        sides = ("<=", ">=") if operator == "=" else ("<", ">")
        both = tuple(related(terms, side, bound) for side in sides)
        return AllOf(both) if operator == "=" else AnyOf(both)
    relation = Relation(tuple(sorted(terms.items())), bound, strict=operator in ("<", ">="))
    relation = relation if operator[0] == "<" else relation.negated()
    if sum(map(bool, terms.values())) < len(terms):
        rest = related({f: a for f, a in terms.items() if a}, operator, bound)
        return AllOf((rest, *(Condition(feature) for feature in terms)))
    if not terms:
        return AllOf() if relation.holds({}) else AnyOf()
    return relation if len(terms) > 1 else _condition(relation)


def _condition(relation: Relation) -> Condition:
    """A relation on one feature."""
    ((feature, factor),) = relation.terms
    edge = relation.bound / factor
    if abs(edge) >= LARGEST:
        return Condition(feature, below=(edge > 0) == (factor > 0))
    cut = greatest_float(edge)
    if decimal(cut) == edge and relation.strict == (factor > 0):
        cut = math.nextafter(cut, -math.inf)
    return Condition(feature, (cut,), below=factor > 0)
