"""Background knowledge and limits on a counterfactual, read from text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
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
"""A constraint is a tree, so each link of a chain of `<->` doubles it."""


def constraints(
    text: str, model: Model, row: Row | None = None, deadline: Deadline = NEVER
) -> tuple[Stated, ...]:
    """The conjuncts of a Boolean combination of comparisons on the features of `x`.

    With a row, `u` stands for it. A short text is read whatever the deadline.
    """
    reader = _Reader(model.features, row, deadline_for(text, deadline))
    return tuple(
        Stated(" ".join(conjunct.text.split("\n")), reader.read(conjunct))
        for formula in parse(text, deadline=deadline).parts
        for conjunct in (formula.parts if formula.kind == "conjunction" else [formula])
    )


@dataclass(frozen=True)
class _Reader:
    features: Sequence[Feature]
    row: Row | None
    deadline: Deadline

    def read(self, node: Node, doublings: int = 0) -> Constraint:
        self.deadline.check()
        if node.kind == "comparison" and any(map(linear_terms.is_linear, node.parts[::2])):
            links = comparisons.links(node)
            return AllOf(
                tuple(linear_terms.compare(*link, self.features, self._known) for link in links)
            )
        if node.kind in ("comparison", "membership", "exclusion"):
            tests = comparisons.feature_tests(node, self.features)
            parts = tuple(self._compare(node, *test) for test in tests)
            if len(parts) == 1:
                return parts[0]
            return AnyOf(parts) if node.kind == "membership" else AllOf(parts)
        if node.kind in ("missing", "present"):
            return self._test(node, *comparisons.missing_test(node, self.features))
        if isinstance(node.value, bool):
            return AllOf() if node.value else AnyOf()
        if node.kind not in _CONNECTIVES:
            raise node.error(
                "only comparisons of features, such as x.age >= 18, joined by not, and, or,"
                " -> and <->, can stand here"
            )
        doublings += (len(node.parts) - 1) * (node.kind == "equivalence")
        if doublings > _LONGEST_EQUIVALENCE:
            raise node.error(f"at most {_LONGEST_EQUIVALENCE} of <-> can be nested or chained here")
        return _CONNECTIVES[node.kind](tuple(self.read(part, doublings) for part in node.parts))

    def _known(self, node: Node, field: Field) -> float | None:
        """The row's code for a feature of `u`; None for one of `x`."""
        if field.instance == "u" and self.row is not None:
            return float(self.row.point[field.feature])
        if field.instance != "x":
            names = "x" if self.row is None else "x, and the row is u"
            raise node.error(f"{field.instance!r} means nothing here: the instance is {names}")
        return None

    def _test(self, node: Node, field: Field, condition: Condition) -> Constraint:
        if (code := self._known(node, field)) is None:
            return condition
        return AllOf() if condition.holds(code) else AnyOf()

    def _compare(self, node: Node, field: Field, operator: str, other: Any) -> Constraint:
        if other is None:
            raise node.error("an instance here has no undefined features; write 'is missing'")
        try:
            if not isinstance(other, Field):
                test = comparisons.condition(self.features, field, operator, other)
            elif (code := self._known(node, other)) is not None:
                test = comparisons.against(self.features, field, operator, other, code)
            elif self._known(node, field) is not None:
                return self._compare(node, other, MIRROR.get(operator, operator), field)
            elif (cases := comparisons.cases(self.features, field, operator, other)) is not None:
                return AnyOf(tuple(map(AllOf, cases)))
            else:
                return linear_terms.compare_fields(field, operator, other)
        except ValueError as error:
            raise node.error(str(error)) from None
        return self._test(node, field, test)


def _equivalence(parts: tuple[Constraint, ...]) -> Constraint:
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
