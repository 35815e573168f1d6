"""The reader of `assume`, `where` and a rule's `when`.

Each is a formula without quantifiers about one instance `x`. In `where`, `u` is the row that is
being explained, and its values are filled in as the text is read.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from xailogic.dtfoil.language import comparisons, linear_terms
from xailogic.dtfoil.language.comparisons import MIRROR, Field
from xailogic.dtfoil.language.syntax import Node, deadline_for, parse
from xailogic.features.conditions import Condition
from xailogic.features.constraints import AllOf, AnyOf, Constraint, Not, Stated
from xailogic.features.feature import Feature
from xailogic.models.model import Model
from xailogic.rows import Row
from xailogic.solvers.deadline import NEVER, Deadline

_LONGEST_EQUIVALENCE = 8
"""How many `<->` may be nested. A constraint is a tree, so each of them doubles its size."""

_Comparison = tuple[Field, str, Any]
"""A feature, an operator, and another feature or a value."""


def constraints(
    text: str, model: Model, row: Row | None = None, deadline: Deadline = NEVER
) -> tuple[Stated, ...]:
    """Read a Boolean combination of comparisons, and return each of its conjuncts.

    With a row, `u` stands for it. A short text is read whatever the deadline.
    """
    reader = _Reader(model.features, row, deadline_for(text, deadline))
    return tuple(
        reader.stated(conjunct)
        for formula in parse(text, deadline=deadline).parts
        for conjunct in (formula.parts if formula.kind == "conjunction" else [formula])
    )


class _Reader:
    """Turns a syntax tree into constraints, and notes the unusual values that it names."""

    def __init__(self, features: Sequence[Feature], row: Row | None, deadline: Deadline) -> None:
        self.features, self.row, self.deadline = features, row, deadline
        self._missing: set[int] = set()
        self._unseen: dict[int, tuple[Hashable, ...]] = {}

    def stated(self, node: Node) -> Stated:
        """Read one conjunct, with the values that the text has named up to its end."""
        constraint = self._read(node)
        text = " ".join(node.text.split("\n"))
        return Stated(text, constraint, frozenset(self._missing), dict(self._unseen))

    def _read(self, node: Node, equivalences: int = 0) -> Constraint:
        """Read a formula that lies inside so many `<->`."""
        self.deadline.check()
        if node.kind == "comparison" and any(map(linear_terms.is_linear, node.parts[::2])):
            links = comparisons.links(node)
            return AllOf(
                tuple(linear_terms.compare(*link, self.features, self._known) for link in links)
            )
        if node.kind in ("comparison", "membership", "exclusion"):
            tests = list(comparisons.feature_tests(node, self.features))
            self._note_unseen(node, tests)
            parts = tuple(self._compare(node, *test) for test in tests)
            if len(parts) == 1:
                return parts[0]
            return AnyOf(parts) if node.kind == "membership" else AllOf(parts)
        if node.kind in ("missing", "present"):
            field, condition = comparisons.missing_test(node, self.features)
            if field.instance == "x" and self.features[field.feature].accepts_missing:
                self._missing.add(field.feature)
            return self._test(node, field, condition)
        if isinstance(node.value, bool):
            return _constant(node.value)
        if node.kind not in _CONNECTIVES:
            raise node.error(
                "only comparisons of features, such as x.age >= 18, joined by not, and, or,"
                " -> and <->, can stand here"
            )
        if node.kind == "equivalence":
            equivalences += len(node.parts) - 1
        if equivalences > _LONGEST_EQUIVALENCE:
            raise node.error(f"at most {_LONGEST_EQUIVALENCE} of <-> can be nested or chained here")
        return _CONNECTIVES[node.kind](tuple(self._read(part, equivalences) for part in node.parts))

    def _known(self, node: Node, field: Field) -> float | None:
        """Return the row's code for a feature of `u`, or None for a feature of `x`."""
        if field.instance == "u" and self.row is not None:
            return float(self.row.point[field.feature])
        if field.instance != "x":
            names = "x" if self.row is None else "x, and the row is u"
            raise node.error(f"{field.instance!r} means nothing here: the instance is {names}")
        return None

    def _test(self, node: Node, field: Field, condition: Condition) -> Constraint:
        """Return a condition on `x` as it is, and one on `u` as its truth value."""
        code = self._known(node, field)
        return condition if code is None else _constant(condition.holds(code))

    def _compare(self, node: Node, field: Field, operator: str, other: Any) -> Constraint:
        """Read one comparison of a feature with a value or with another feature."""
        if other is None:
            raise node.error("an instance here has no undefined features; write 'is missing'")
        try:
            if isinstance(other, Field):
                return self._compare_features(node, field, operator, other)
            if operator in ("=", "!=") and self._is_unseen(field, other):
                return self._compare_unseen(node, field, operator, other)
            condition = comparisons.condition(self.features, field, operator, other)
        except ValueError as error:
            raise node.error(str(error)) from None
        return self._test(node, field, condition)

    def _compare_features(self, node: Node, left: Field, operator: str, right: Field) -> Constraint:
        """Read a comparison of two features, each of which belongs to `x` or to `u`."""
        left_code, right_code = self._known(node, left), self._known(node, right)
        if left_code is None and right_code is None:
            cases = comparisons.cases(self.features, left, operator, right)
            if cases is None:
                return linear_terms.compare_fields(left, operator, right)
            return AnyOf(tuple(map(AllOf, cases)))
        if right_code is None:
            return self._compare_features(node, right, MIRROR.get(operator, operator), left)
        condition = comparisons.against(self.features, left, operator, right, right_code)
        return self._test(node, left, condition)

    def _is_unseen(self, field: Field, value: Any) -> bool:
        """Tell whether a value is an unlisted category that the source accepts."""
        feature = self.features[field.feature]
        return not isinstance(value, Field) and comparisons.is_unseen(feature, value)

    def _compare_unseen(self, node: Node, field: Field, operator: str, name: Any) -> Constraint:
        """Read `= name` or `!= name` for an unseen category."""
        code = self._known(node, field)
        if code is not None and self.row is not None:
            is_equal = self.row.values[field.feature] == name
            return _constant(not math.isnan(code) and is_equal == (operator == "="))
        equal = Condition.among(field.feature, [len(self.features[field.feature].categories)])
        return equal if operator == "=" else equal.negated()._replace(missing=False)

    def _note_unseen(self, node: Node, tests: Sequence[_Comparison]) -> None:
        """Record the unseen categories that one comparison or set names for `x`.

        All the unseen categories of a feature share one cell, which then stands for the named ones.
        That is exact only while nothing tells two of them apart, so a text that does is refused.
        """
        named: dict[int, list[Hashable]] = {}
        for field, _, other in tests:
            if field.instance == "x" and self._is_unseen(field, other):
                named.setdefault(field.feature, []).append(other)
        for index, names in named.items():
            feature = self.features[index]
            apart = set(names) ^ set(self._unseen.setdefault(index, tuple(names)))
            if self.row is not None and self.row.point[index] == len(feature.categories):
                apart |= {self.row.values[index]} - set(names)
            if apart:
                listed = ", ".join(sorted(map(repr, apart | set(names))))
                raise node.error(
                    f"the model knows none of {listed} as a category of {feature.name!r}, and"
                    " cannot tell them apart; check the spelling, or name them together in one set"
                )


def _constant(truth: bool) -> Constraint:
    """Return the constraint that always holds, or the one that never does."""
    return AllOf() if truth else AnyOf()


def _equivalence(parts: tuple[Constraint, ...]) -> Constraint:
    """Write a chain of `<->` with `not`, `and` and `or`, grouping from the left."""
    whole = parts[0]
    for part in parts[1:]:
        whole = AllOf((AnyOf((Not(whole), part)), AnyOf((whole, Not(part)))))
    return whole


_CONNECTIVES: dict[str, Callable[[tuple[Constraint, ...]], Constraint]] = {
    "negation": lambda parts: Not(parts[0]),
    "conjunction": AllOf,
    "disjunction": AnyOf,
    "implication": lambda parts: AnyOf((*map(Not, parts[:-1]), parts[-1])),
    "equivalence": _equivalence,
}
