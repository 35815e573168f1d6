"""Read the atoms of a query: its built-in predicates and its comparisons.

An atom is read over given cells. It may need finer ones, as `x.age > 40` needs a cut at 40, so the
reader also notes what its atoms need, and the caller reads again until that is nothing new.
"""

import math
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any, NamedTuple

from xailogic.dtfoil.language import cardinalities, comparisons, formulas
from xailogic.dtfoil.language.cardinalities import Cardinality
from xailogic.dtfoil.language.comparisons import MIRROR, OPERATORS, Field, signed
from xailogic.dtfoil.language.formulas import (
    FALSE,
    Formula,
    HasClass,
    IsNode,
    all_of,
    any_of,
    within,
)
from xailogic.dtfoil.language.partials import Partial
from xailogic.dtfoil.language.subdivision import NumberComparison
from xailogic.dtfoil.language.syntax import Node
from xailogic.errors import DataError, QueryError
from xailogic.features.conditions import Condition
from xailogic.features.feature import fold, is_missing
from xailogic.features.intake import BY_VALUE
from xailogic.features.space import Space, mask_of
from xailogic.models.alignment import MAIN_MODEL, negative_and_positive
from xailogic.models.model import Model
from xailogic.rows import Row

Namer = Callable[[str, Node], str]
"""A function that returns the term for which a variable's name stands."""

NODE_KINDS = ("Node", "Leaf", "PosLeaf", "NegLeaf")
BUILT_IN = {"Cons": 2, "SUF": 2, "Class": 2, "Same": 2} | dict.fromkeys(
    ["Full", "AllPos", "AllNeg", *NODE_KINDS], 1
)
"""The number of arguments of each predicate that the prelude does not define."""

_SUBSUMPTION = {"⊆": "<=", "⊂": "<", "⊇": ">=", "⊃": ">"}
_COUNTS = {"Hamming": cardinalities.clashes, "Extra": cardinalities.surplus}
_SIZE = {"⪯": "<=", "≺": "<"}
_NOTHING: Mapping[str, Any] = MappingProxyType({})


class Setting(NamedTuple):
    """What a formula is read over: models that share their features, cells, and bound rows."""

    models: Mapping[str, Model]
    """The models by the names that they are bound to. The `Explainer`'s own is `MAIN_MODEL`."""
    space: Space
    rows: Mapping[str, Row]
    refusals: Mapping[str, Sequence[Condition]] = _NOTHING
    """For each bound model, the values of the first model on which it cannot predict."""
    unused_models: Mapping[str, Model] = _NOTHING
    """The models that are bound, but that take no part until the formula mentions them."""
    unreadable: Mapping[str, DataError] = _NOTHING
    """The error for each binding that does not fit these models, raised if the formula uses it."""
    solved: Collection[str] = ()
    """Variables that are bound to an answer to check it. A formula about them is no sentence."""


class ModelNeeded(Exception):
    """The formula mentions some of the setting's unused models, and must be read with them."""

    def __init__(self, *names: str) -> None:
        self.names = names


class UnlistedCategories(QueryError):
    """The formula names unseen categories, and must be read again over a model that lists them."""

    def __init__(self, categories: tuple[tuple[str, Hashable], ...]) -> None:
        self.categories = categories
        feature, category = categories[0]
        super().__init__(f"the model has not seen the category {category!r} of {feature!r}")


class InapplicablePredicate(Exception):
    """A predicate does not apply to this model, as `Leaf` does not apply to a forest."""


def _class_index(model: Model, label: Node) -> int:
    """Return the index of the class that a node names, or raise an error at that node."""
    if label.kind != "value":
        raise label.error('expected a class: a number, or a label in quotes such as "yes"')
    try:
        return model.inner.class_index(label.value)
    except QueryError as error:
        raise label.error(str(error)) from None


class AtomReader:
    """Turns atoms into formulas, and notes the constants and cuts that they need cells for.

    If the setting has no model, it reads only the atoms that make sense for any number of features.
    With `sketch`, a comparison of two unknown numbers becomes a placeholder atom, which shows
    `subdivision` where in the formula the two variables are compared.
    """

    def __init__(self, setting: Setting, sketch: bool = False) -> None:
        self.setting, self._sketch = setting, sketch
        self.models, self.space, self.rows = setting.models, setting.space, dict(setting.rows)
        self.everything = setting.space.everything
        self.compares_instances = False
        """Whether some atom asks if two instances give a feature the same cell."""
        self.unlisted: dict[tuple[str, Hashable], None] = {}
        """The unseen categories that were named, each after the name of its feature."""
        self._named_missing: set[int] = set()
        self.constants: dict[str, Partial] = {}
        self._conditions: list[Condition] = []
        self.read_values = False
        """Whether some atom used a bound row's own values, so that it serves no other row."""
        self.optimised: set[str] = set()
        """The variables of `min`s. Binding one must not cut a feature, which would add rivals."""
        self.by_cells: set[str] = set()
        """The variables whose numbers were compared with those of another unbound variable."""
        self.number_comparisons: list[NumberComparison] = []
        """Those comparisons, except the ones in orders, which rank cells and not values."""

    @property
    def model(self) -> Model:
        """The first model, whose features every model of the setting shares."""
        if not self.models:
            raise QueryError(
                "an order for all dimensions cannot mention the model, a feature or a constant"
            )
        return self.models[MAIN_MODEL]

    def term(self, node: Node, name: Namer) -> str:
        """Return the term for a variable or a constant. A constant's term is its own text."""
        if node.kind == "name":
            return name(node.value, node)
        if node.kind != "vector" and not isinstance(node.value, str):
            raise node.error("expected an instance: a variable, or a constant such as [1, 0, _]")
        if non_values := [part for part in node.parts if part.kind != "value"]:
            raise non_values[0].error("a constant holds numbers, quoted categories, nan and _")
        values = [part.value for part in node.parts] if node.kind == "vector" else node.value
        try:
            row = self.model.inner.columns.row(values, partial=True, form=BY_VALUE)
        except DataError as error:
            raise node.error(str(error)) from None
        term = f"[{', '.join('_' if value is None else repr(value) for value in row.values)}]"
        self.rows[term], self.constants[term] = row, Partial.of(row, self.space)
        return term

    def folded(self, formula: Formula) -> Formula:
        """Replace each count constraint that mentions only constants by its truth."""
        constant = [
            part if part.holds(self.constants) else part.negation
            for part in formula.walk()
            if isinstance(part, formulas.CountConstraint) and part.terms and not part.free
        ]
        return formulas.given(formula, constant) if constant else formula

    def predicate(
        self, predicate: str, arguments: tuple[Node, ...], name: Namer, of: str
    ) -> Formula:
        """Read a built-in predicate, about the model that is bound to the name `of`."""
        if predicate in formulas.PREDICATES:
            self.compares_instances |= predicate == "Cons"
            terms = [self.term(argument, name) for argument in arguments]
            return self.folded(formulas.PREDICATES[predicate][1](*terms, self.everything))
        model, term = self.models[of] if of else self.model, self.term(arguments[0], name)
        classes = len(model.classes)
        if predicate == "Class":
            return self._has_class(term, _class_index(model, arguments[1]), of)
        if predicate == "Same":
            pair = term, self.term(arguments[1], name)
            return any_of(all_of(self._has_class(t, c, of) for t in pair) for c in range(classes))
        if predicate in NODE_KINDS and not model.inner.body.is_one_tree:
            raise InapplicablePredicate(
                f"needs a single decision tree, but this model is {model.language!r}"
            )
        if predicate in NODE_KINDS and (wide := [a for a in model.inner.space.axes if a.size > 2]):
            feature, count = wide[0].feature.name, wide[0].size
            raise InapplicablePredicate(
                f"needs a tree over two-cell features, but {feature!r} has {count} cells"
            )
        if predicate not in ("Node", "Leaf") and classes != 2:
            raise InapplicablePredicate(
                f"needs two classes, but the model has {classes}; use Class or Same"
            )
        if predicate in ("Node", "Leaf"):
            return all_of([IsNode.of(term, predicate, True, of), self.accepted(term, of)])
        if (labels := negative_and_positive(self.model, model)) is None:
            raise InapplicablePredicate(
                f"needs the classes {list(self.model.classes)}, but {of} has {list(model.classes)};"
                f" name one, as in {of}.Class(x, {model.classes[1]!r})"
            )
        label = labels[1] if "Pos" in predicate else labels[0]
        if predicate in NODE_KINDS:
            leaf = IsNode.of(term, "PosLeaf" if label else "NegLeaf", True, of)
            return all_of([leaf, self.accepted(term, of)])
        return self._has_class(term, label, of)

    def _has_class(self, term: str, label: int, model: str) -> Formula:
        """Return the formula that a model accepts a term, and gives its completions this class."""
        return all_of([HasClass.of(term, label, True, model), self.accepted(term, model)])

    def accepted(self, term: str, model: str) -> Formula:
        """Return the formula that says that a term has no value which a bound model refuses."""
        axes, refusals = self.space.axes, self.setting.refusals.get(model, ())
        refused = (within(term, r.feature, axes[r.feature].cells(r)) for r in refusals)
        return any_of(refused).negation

    def require_features_of_unused_models(self, node: Node) -> None:
        """Ask for the unused models that have a feature which this atom or order names."""
        known = {fold(name) for name in self.model.inner.columns.names}
        words = {fold(str(part.value).removeprefix(".")) for part in node.walk() if not part.parts}
        owners = [
            name
            for name, model in self.setting.unused_models.items()
            if (words - known).intersection(map(fold, model.inner.columns.names))
        ]
        if owners:
            raise ModelNeeded(*owners)

    def comparison(self, node: Node, name: Namer) -> Formula:
        """Read a comparison of features, instances or sizes, or a test for a missing value."""
        kinds = {part.kind for side in node.parts for _, part in signed(side)}
        if node.kind in ("missing", "present"):
            field, test = comparisons.missing_test(node, self.model.features)
            self._named_missing.add(field.feature)
            formula = self._meets(name(field.instance, node), test)
        elif len(node.parts) == 1:
            raise node.error("the set is empty; list values in it, as in {1, 2}")
        elif node.kind != "comparison" or kinds & {"attribute", "subscript"}:
            tests = comparisons.feature_tests(node, self.model.features)
            try:
                parts = [self._feature_test(node, name, *test) for test in tests]
            except ValueError as error:
                raise node.error(str(error)) from None
            formula = formulas.junction(node.kind != "membership", parts)
        else:
            compare = self._instances if kinds & {"name", "vector"} else self._sizes
            formula = all_of(compare(*link, name) for link in comparisons.links(node))
        return self.folded(formula)

    def _instances(self, left: Node, word: Node, right: Node, name: Namer) -> Formula:
        """Read a comparison of two instances, such as the subsumption `x <= y`."""
        first, second = self.term(left, name), self.term(right, name)
        if word.value in _SIZE:
            sizes = [cardinalities.size(term, self.everything) for term in (first, second)]
            difference = (*sizes[0], *cardinalities.scaled(sizes[1], -1))
            return formulas.compared(difference, _SIZE[word.value], 0)
        relation, self.compares_instances = _SUBSUMPTION.get(word.value, word.value), True
        if relation in ("=", "!="):
            equal = formulas.equal(first, second, self.everything)
            return equal if relation == "=" else equal.negation
        first, second = (first, second) if relation[0] == "<" else (second, first)
        build = formulas.subsumed if relation.endswith("=") else formulas.properly_subsumed
        return build(first, second, self.everything)

    def _sizes(self, left: Node, word: Node, right: Node, name: Namer) -> Formula:
        """Read a linear comparison of sizes and distances, such as `|x| + 1 < Hamming(u, y)`."""
        relation = _SIZE.get(word.value, word.value)
        if relation not in MIRROR:
            raise word.error(f"{relation} compares instances, not numbers")
        counts: list[Cardinality] = []
        bound = 0
        for sign, part in [*signed(left), *((-sign, part) for sign, part in signed(right))]:
            if not isinstance(sign, int):
                raise left.error("the coefficient of a size must be a whole number")
            if type(part.value) is int:
                bound -= sign * part.value
            elif part.kind == "size":
                counted = cardinalities.size(self.term(part.parts[0], name), self.everything)
                counts += cardinalities.scaled(counted, sign)
            elif part.kind == "call" and part.parts[0].value in _COUNTS and len(part.parts) == 3:
                first, second = (self.term(argument, name) for argument in part.parts[1:])
                self.compares_instances |= part.parts[0].value == "Hamming"
                counted = _COUNTS[part.parts[0].value](first, second, self.everything)
                counts += cardinalities.scaled(counted, sign)
            else:
                raise part.error("expected |x|, Hamming(x, y), Extra(x, y) or a whole number")
        return formulas.compared(counts, relation, bound)

    def _meets(self, term: str, condition: Condition) -> Formula:
        """Return the formula that a term meets a condition, and note the condition's cuts."""
        self._conditions.append(condition)
        return within(term, condition.feature, self.space.axes[condition.feature].cells(condition))

    def _feature_test(
        self, node: Node, name: Namer, field: Field, relation: str, other: Any
    ) -> Formula:
        """Read `field relation other`, where `other` is `_`, a value or another field.

        Raises `ValueError` with the reason if the two sides cannot be compared.
        """
        features, term = self.model.features, name(field.instance, node)
        if other is None:
            if relation not in ("=", "!="):
                raise ValueError("only = and != compare a feature with _")
            defined = within(term, field.feature)
            return defined if relation == "!=" else defined.negation
        if not isinstance(other, Field):
            if is_missing(other):
                self._named_missing.add(field.feature)
            elif comparisons.is_unseen(features[field.feature], other):
                self.unlisted[features[field.feature].name, other] = None
                return FALSE
            return self._meets(term, comparisons.condition(features, field, relation, other))
        second = name(other.instance, node)
        # Put the side with a fixed value on the right. A `min` varies its variable, bound or not.
        second_varies = second in self.optimised and term not in self.optimised
        if term in self.rows and (second not in self.rows or second_varies):
            return self._feature_test(node, name, other, MIRROR.get(relation, relation), field)
        if (row := self.rows.get(second)) is not None:
            self.read_values = True
            code = float(row.point[other.feature])
            test = comparisons.against(features, field, relation, other, code)
            if not row.defined[other.feature]:
                return FALSE
            if term in self.rows and self.optimised.isdisjoint([term, second]):
                # As when they were unknowns, two values that differ lie in different cells.
                left_code = self.rows[term].point.item(field.feature)
                if math.isfinite(left_code):
                    self._conditions.append(Condition.exactly(field.feature, left_code))
            return self._meets(term, test)
        if (cases := comparisons.cases(features, field, relation, other)) is not None:
            return any_of(all_of([self._meets(term, a), self._meets(second, b)]) for a, b in cases)
        if relation not in OPERATORS or field != replace(other, instance=field.instance):
            raise ValueError(
                "a variable holds cells, and these do not say how the two values compare;"
                " bind one side, or state the comparison with `assume`"
            )
        self.by_cells |= {term, second}
        ordered = relation not in ("=", "!=")
        self.number_comparisons.append(
            comparison := NumberComparison(field.feature, (term, second), ordered, node)
        )
        if self._sketch:
            return comparison.placeholder(list(OPERATORS).index(relation))
        return self._by_cells(field.feature, term, relation, second)

    def _by_cells(self, feature: int, first: str, relation: str, second: str) -> Formula:
        """Compare two unknown values of one numeric feature by the cells that they lie in."""
        axis = self.space.axes[feature]
        cells = range(len(axis.cuts) + 1)
        compare = OPERATORS[relation]
        # Each case is one cell of the first, with the cells of the second that then satisfy it.
        cases = [(1 << a, mask_of(b for b in cells if compare(a, b))) for a in cells]
        if relation in ("=", "<=", ">=") and axis.missing:
            cases.append((1 << len(cells), 1 << len(cells)))
        return any_of(
            all_of([within(first, feature, a), within(second, feature, b)]) for a, b in cases
        )

    def needed_space(self) -> Space:
        """Return the space, refined to have cells for every atom and constant read so far."""
        axes = self.space.axes
        missing = [index for index in self._named_missing if axes[index].feature.accepts_missing]
        space = self.space.refined(self._conditions, missing)
        for term in self.constants:
            space = space.admitting(self.rows[term].point)
        return space
