"""Comparisons of sums and multiples of features, such as `x.amount <= 0.9 * x.price`.

Each becomes a constraint over exact fractions. The values of the row `u` are known numbers, so a
comparison that leaves one feature of `x` becomes a plain condition, and any other a `Relation`.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from fractions import Fraction

from xailogic.dtfoil.language.comparisons import MIRROR, OPERATORS, Field, feature_index, signed
from xailogic.dtfoil.language.syntax import Node
from xailogic.features.conditions import Condition
from xailogic.features.constraints import AllOf, AnyOf, Constraint, Relation
from xailogic.features.feature import Feature, is_missing
from xailogic.features.floats import LARGEST, decimal, greatest_float

Terms = dict[int, Fraction]
"""The factor of each feature in a sum."""

_FIELDS = ("attribute", "subscript")


def is_linear(side: Node) -> bool:
    """Tell whether a side of a comparison is more than a value, or one feature plus a number."""
    factors = [factor for factor, part in signed(side) if part.kind in _FIELDS]
    return factors not in ([], [1])


def compare(
    left: Node,
    operator: Node,
    right: Node,
    features: Sequence[Feature],
    known: Callable[[Node, Field], float | None],
) -> Constraint:
    """Read a comparison of two sums. `known` gives a value of the row, or None for one of `x`.

    The comparison is false wherever one of its features is missing, except as `_left_missing` says.
    """
    if operator.value not in MIRROR:
        raise operator.error(f"{operator.value} compares instances, not features")
    terms: Terms = defaultdict(Fraction)
    missing_in_row: Terms = defaultdict(Fraction)
    bound = Fraction(0)
    for factor, part in [*signed(left), *((-factor, part) for factor, part in signed(right))]:
        field = _field(part, features)
        value = part.value if field is None else known(part, field)
        if not math.isfinite(factor):
            raise part.error("its factor is too large")
        if field is not None and value is None:
            terms[field.feature] += decimal(factor)
        elif field is not None and is_missing(value):
            missing_in_row[field.feature] += decimal(factor)
        elif value is not None and type(value) in (int, float) and math.isfinite(value):
            bound -= decimal(factor) * decimal(value)
        else:
            raise part.error("expected a finite number, or a feature such as x.age")
    if missing_in_row:
        return _left_missing(terms, missing_in_row, operator.value, bound)
    return related(terms, operator.value, bound)


def _left_missing(
    terms: Terms, missing_in_row: Terms, operator: str, bound: Fraction
) -> Constraint:
    """Read a limit on features against the row's own values, where those values are missing.

    `terms` are the factors of `x`, and `missing_in_row` those of the missing values of `u`. A value
    that is left missing has not changed, so it meets every limit that an unchanged value would:
    `x.debt <= u.debt` and `x.debt <= 1.2 * u.debt`, but not `x.debt < u.debt`. Where the factors do
    not cancel, the unknown value is taken to be large and positive.
    """
    if not missing_in_row.keys() <= terms.keys():
        return AnyOf()
    stays = [Condition(feature, below=False, missing=True) for feature in missing_in_row]
    growth = sum(terms[feature] + factor for feature, factor in missing_in_row.items())
    others = {feature: factor for feature, factor in terms.items() if feature not in missing_in_row}
    if not growth:
        return AllOf((*stays, related(others, operator, bound)))
    if OPERATORS[operator](growth, 0):
        return AllOf((*stays, *map(_is_present, others)))
    return AnyOf()


def _is_present(feature: int) -> Condition:
    return Condition(feature, below=True, missing=False)


def _field(node: Node, features: Sequence[Feature]) -> Field | None:
    """Return the feature that a summand names, or None if it names none."""
    if node.kind not in _FIELDS:
        return None
    field = Field(node.parts[0].value, feature_index(node.parts[1], features))
    if features[field.feature].categories:
        raise node.error("a category is no number, so it cannot be added or multiplied")
    return field


def compare_fields(left: Field, operator: str, right: Field) -> Constraint:
    """Compare two numeric features of one instance. Two missing values count as equal."""
    if operator not in MIRROR:
        raise ValueError(f"{operator} compares instances, not features")
    terms = {left.feature: Fraction(1)}
    terms[right.feature] = terms.get(right.feature, Fraction(0)) - 1
    numbers = related(terms, operator, decimal(right.offset) - decimal(left.offset))
    both_missing = AllOf(tuple(Condition(feature, below=False, missing=True) for feature in terms))
    return AnyOf((numbers, both_missing)) if operator == "=" else numbers


def related(terms: Terms, operator: str, bound: Fraction) -> Constraint:
    """Return the simplest constraint that says `sum of terms OPERATOR bound`."""
    if operator == "=":
        return AllOf((related(terms, "<=", bound), related(terms, ">=", bound)))
    if operator == "!=":
        return AnyOf((related(terms, "<", bound), related(terms, ">", bound)))
    if not all(terms.values()):
        # A feature whose factors cancel must still be present.
        rest = {feature: factor for feature, factor in terms.items() if factor}
        return AllOf((related(rest, operator, bound), *map(_is_present, terms)))
    # `>=` is the negation of `<`, and `>` that of `<=`.
    relation = Relation(tuple(sorted(terms.items())), bound, strict=operator in ("<", ">="))
    if operator in (">", ">="):
        relation = relation.negated()
    if not terms:
        return AllOf() if relation.holds({}) else AnyOf()
    return relation if len(terms) > 1 else _as_condition(relation)


def _as_condition(relation: Relation) -> Condition:
    """Turn a relation on one feature into the condition that holds of the same floats."""
    ((feature, factor),) = relation.terms
    edge = relation.bound / factor
    if abs(edge) >= LARGEST:
        return Condition(feature, below=(edge > 0) == (factor > 0))
    cut = greatest_float(edge)
    if decimal(cut) == edge and relation.strict == (factor > 0):
        cut = math.nextafter(cut, -math.inf)
    return Condition(feature, (cut,), below=factor > 0)
