"""Turn a query's syntax tree into a simplified formula, by expanding its definitions.

Quantifiers over features are spelled out, and `min x: φ by ρ` becomes "x satisfies φ, and no
*rival* that satisfies φ is below x". The result has only atoms, connectives and quantifiers over
instances.

A *sentence* is a subformula whose free variables all have bindings (see `sentences`).
"""

import difflib
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice, product

from xailogic.display import counted
from xailogic.dtfoil.language import cardinalities, formulas, orders
from xailogic.dtfoil.language.atomic_formulas import (
    BUILT_IN,
    AtomReader,
    InapplicablePredicate,
    ModelNeeded,
)
from xailogic.dtfoil.language.comparisons import OPERATORS, feature_index
from xailogic.dtfoil.language.definitions import FEATURE_ORDERS, Definition, Scope, is_in_prelude
from xailogic.dtfoil.language.elimination import EliminationLimits, eliminated
from xailogic.dtfoil.language.formulas import (
    FALSE,
    TRUE,
    Determinant,
    Formula,
    HasClass,
    Quantified,
    all_of,
    any_of,
    exists,
    parts_of,
)
from xailogic.dtfoil.language.orders import Order
from xailogic.dtfoil.language.syntax import Node
from xailogic.errors import LimitError, QueryError
from xailogic.models.alignment import MAIN_MODEL
from xailogic.solvers import Deadline

MAX_STEPS = 100_000
"""The most nodes of definitions that the expansion of one query may visit."""

_COMPARISONS = ("comparison", "membership", "exclusion", "missing", "present")
_CONNECTIVES = ("negation", "conjunction", "disjunction", "implication", "equivalence")


@dataclass(frozen=True)
class Optimum:
    """The parts of a `min`: `term` satisfies `body`, and no `rival` that does is below it."""

    term: str
    body: Formula
    rival: str
    order: Order
    """The order, as formulas about `term` and `rival`."""


@dataclass(frozen=True)
class Axioms:
    """Two formulas over the variables `names`, each of which breaks an axiom of an order.

    `reflexive` says that the first is below itself. `intransitive` says that the first is below the
    second and the second below the third, but the first is not below the third.
    """

    order: Node
    names: tuple[str, str, str]
    reflexive: Formula
    intransitive: Formula


class Expander:
    """Expands one formula, and collects its free variables, its `min`s and their axioms.

    With `eliminating`, it removes each quantifier that a truth table over one feature can remove.
    If `truth_of` is given, that decides each sentence within the formula.
    """

    def __init__(
        self,
        reader: AtomReader,
        eliminating: bool,
        deadline: Deadline,
        truth_of: Callable[[Node, Scope], bool] | None = None,
    ) -> None:
        self.reader, self._eliminating, self._deadline = reader, eliminating, deadline
        self._truth_of = truth_of
        self._varying = frozenset(reader.setting.solved)
        """The variables that vary here even if they have bindings, as that of a `min` does."""
        self.quantifies = False
        """Whether there is a quantifier over instances."""
        self.variables: dict[str, None] = {}
        """The free variables, in the order of the text."""
        self.goals: dict[Formula, Optimum] = {}
        """The parts of each `min`, by the formula that it expanded to."""
        self.axioms: dict[tuple[Formula, Formula], Axioms] = {}
        self.ranks_cells = False
        """Whether some order compares numbers, which it does by their cells."""
        self._calls: dict[tuple[Definition, tuple[str, ...], str, frozenset[str]], Formula] = {}
        self._steps = self._depth = 0

    def formula(self, node: Node, scope: Scope) -> Formula:
        """Expand a part of the formula, or replace it by its truth if it is a sentence."""
        if self._truth_of is not None and self._is_sentence(node, scope):
            return TRUE if self._truth_of(node, scope) else FALSE
        return self.whole(node, scope)

    def _is_sentence(self, node: Node, scope: Scope) -> bool:
        """Say whether a node has only bound variables, and is no connective or truth value."""
        if node.kind in _CONNECTIVES or node.kind == "value" or is_in_prelude(node):
            return False
        if node.kind in _COMPARISONS and self._compares_feature_variables(node, scope):
            return False
        terms = (scope.terms.get(name.value, name.value) for name in scope.instance_names(node))
        rows = self.reader.setting.rows
        return all(term in rows and term not in self._varying for term in terms)

    def whole(self, node: Node, scope: Scope) -> Formula:
        """Expand a formula, even if it is a sentence, within the limits on size and depth."""
        self._deadline.check()
        if scope.closed:
            self._steps += 1
        self._depth += 1
        if self._steps > MAX_STEPS or self._depth > formulas.MAX_DEPTH:
            raise LimitError(
                "the formula is too large or too deep once its definitions are expanded"
            )
        try:
            return self._formula(node, scope)
        except InapplicablePredicate as reason:
            if is_in_prelude(node):
                raise
            raise node.error(f"{node.parts[0].value} {reason}") from None
        except QueryError:
            # A feature that only an unused model has is a way of mentioning that model.
            if self.reader.setting.unused_models and node.kind not in _CONNECTIVES:
                self.reader.require_features_of_unused_models(node)
            raise
        finally:
            self._depth -= 1

    def _formula(self, node: Node, scope: Scope) -> Formula:
        """Expand a node according to its kind."""
        if node.kind in _COMPARISONS:
            return self._comparison(node, scope)
        if node.kind == "call":
            return self._call(node, scope)
        if node.kind == "model_call":
            return self._model_call(node, scope)
        if node.kind in ("exists_feature", "forall_feature"):
            return self._over_features(node, scope)
        if node.kind in ("exists", "forall"):
            return self._quantifier(node, scope)
        if node.kind in ("minimum", "maximum"):
            return self._optimum(node, scope)
        if isinstance(node.value, bool):
            return TRUE if node.value else FALSE
        if node.kind not in _CONNECTIVES:
            raise node.error("expected a formula here, such as Pos(x), x <= y or x.age >= 40")
        parts = [self.formula(part, scope) for part in node.parts]
        if node.kind == "negation":
            return parts[0].negation
        if node.kind == "equivalence":
            return formulas.equivalence(parts)
        if node.kind == "implication":
            return any_of([*(part.negation for part in parts[:-1]), parts[-1]])
        return formulas.junction(node.kind == "conjunction", parts)

    def _variable(self, name: str, at: Node, scope: Scope) -> str:
        """Return the term that a variable stands for, and note it if it is free in the query."""
        if scope.feature(name) is not None:
            raise at.error(f"{name} is a feature here, and no instance; write x[{name}]")
        if name in scope.terms:
            term = scope.terms[name]
            if term in self.reader.setting.rows:
                # A sentence inside a definition is read without the call that passed the row.
                self.variables[term] = None
            return term
        if name in self.reader.models or name in self.reader.setting.unused_models:
            raise at.error(f"{name} is bound to a model, and no instance; write {name}.Pos(x)")
        if scope.closed:
            raise at.error(f"{name!r} is free in this definition; add it to the parameters")
        self.variables[name] = None
        return name

    def _terms(self, nodes: tuple[Node, ...], scope: Scope) -> tuple[str, ...]:
        """Return the terms for the arguments of a definition, which may be features too."""
        return tuple(
            scope.terms[node.value]
            if node.kind == "name" and scope.feature(node.value) is not None
            else self.reader.term(node, lambda name, at: self._variable(name, at, scope))
            for node in nodes
        )

    def _compares_feature_variables(self, node: Node, scope: Scope) -> bool:
        """Say whether a side of a comparison is a variable that ranges over features."""
        names = (side.value for side in node.parts if side.kind == "name")
        return any(scope.feature(name) is not None for name in names)

    def _comparison(self, node: Node, scope: Scope) -> Formula:
        """Read a comparison. One between variables over features is decided by their indices."""
        if not self._compares_feature_variables(node, scope):
            node = scope.with_features(node)
            return self.reader.comparison(node, lambda name, at: self._variable(name, at, scope))
        sides = node.parts[::2] if node.kind == "comparison" else node.parts
        first, *others = (self._feature_index(side, scope) for side in sides)
        if node.kind in ("membership", "exclusion"):
            return TRUE if (first in others) == (node.kind == "membership") else FALSE
        if not others or any(word.value not in OPERATORS for word in node.parts[1::2]):
            raise node.error("features compare by their indices, with =, !=, <, <= or in")
        links = zip([first, *others], node.parts[1::2], others, strict=False)
        return TRUE if all(OPERATORS[word.value](a, b) for a, word, b in links) else FALSE

    def _feature_index(self, key: Node, scope: Scope) -> int:
        return feature_index(scope.resolved(key), self.reader.model.features)

    def _over_features(self, node: Node, scope: Scope) -> Formula:
        """Spell out a quantifier over features, as a conjunction or a disjunction."""
        (word, names, *limits), body = node.parts[0].parts, node.parts[1]
        if word.value != "feature":
            raise names.error(
                "expected ',' or ':'; to range over features, write `forall feature f:`"
            )
        features = list(range(len(self.reader.model.features)))
        for limit in limits:
            listed = {self._feature_index(key, scope) for key in limit.parts}
            features = [f for f in features if (f in listed) == (limit.kind == "among")]
        if not features:
            # The body is never expanded, but its variables are still the query's.
            for name in scope.instance_names(node):
                self._variable(name.value, name, scope)
        cases = []
        for chosen in product(features, repeat=len(names.parts)):
            self._steps += 1
            terms = {name.value: f"#{f}" for name, f in zip(names.parts, chosen, strict=True)}
            cases.append(self.formula(body, replace(scope, terms={**scope.terms, **terms})))
        return formulas.junction(node.kind == "forall_feature", cases)

    def _fresh(self, name: str, scope: Scope, *others: str) -> str:
        """Return a name that captures no other, by adding a prime that users cannot write."""
        while name in scope.terms.values() or name in self.reader.rows or name in others:
            name += "′"
        return name

    def _call(self, node: Node, scope: Scope) -> Formula:
        """Expand a call of a definition or of a built-in predicate."""
        name, arguments = node.parts[0].value, node.parts[1:]
        if name in scope.definitions:
            return self._applied(node, scope, self._terms(arguments, scope))
        if name not in BUILT_IN:
            known = [*scope.definitions, *BUILT_IN]
            raise node.error(f"{name!r} is not defined before this point{_hint(name, known)}")
        _check_count(node, BUILT_IN[name])
        return self.reader.predicate(
            name, arguments, lambda v, at: self._variable(v, at, scope), scope.model
        )

    def _model_call(self, node: Node, scope: Scope) -> Formula:
        """Expand a call such as `old.SR(u, x)`, inside which every predicate is about `old`."""
        model, predicate, *arguments = node.parts
        if model.value in self.reader.setting.unused_models:
            raise ModelNeeded(model.value)
        if model.value not in self.reader.models:
            raise model.error(
                f"no model is called {model.value!r}; bind one, as in {model.value}=model"
            )
        name = replace(predicate, value=predicate.value.removeprefix("."))
        call = replace(node, kind="call", parts=(name, *arguments))
        return self.whole(call, replace(scope, model=model.value))

    def _applied(self, node: Node, scope: Scope, terms: tuple[str, ...]) -> Formula:
        """Expand a definition's body for some arguments. A repeated call is expanded only once."""
        definition = scope.definitions[node.parts[0].value]
        _check_count(node, len(definition.parameters) - len(terms) + len(node.parts) - 1)
        key = definition, terms, scope.model, self._varying.intersection(terms)
        if key not in self._calls:
            passed = dict(zip(definition.parameters, terms, strict=True))
            inner = Scope(definition.visible, passed, closed=True, model=scope.model)
            self._calls[key] = self.formula(definition.body, inner)
        return self._calls[key]

    def _quantifier(self, node: Node, scope: Scope) -> Formula:
        """Expand a quantifier over instances. `forall` is read as "not exists not"."""
        names, body = node.parts
        variables = []
        for word in names.parts:
            variables.append(self._fresh(word.value, scope))
            scope = replace(scope, terms={**scope.terms, word.value: variables[-1]})
        inner, self.quantifies = self.formula(body, scope), True
        if node.kind == "exists":
            return self._exists(variables, self._accepted(inner, scope))
        return self._exists(variables, self._accepted(inner.negation, scope)).negation

    def _accepted(self, formula: Formula, scope: Scope) -> Formula:
        """Inside a bound model's predicate, keep a formula to the values that the model accepts."""
        if not self.reader.setting.refusals.get(scope.model):
            return formula
        return all_of([formula, *(self.reader.accepted(t, scope.model) for t in formula.terms)])

    def _exists(self, variables: list[str], body: Formula) -> Formula:
        """Build an existential formula, and simplify each of its conjuncts."""
        whole = exists(variables, formulas.in_context(body))
        return all_of(self._simpler(part) for part in parts_of(whole))

    def _simpler(self, part: Formula) -> Formula:
        """Remove an unguarded existential quantifier, if an atom or a truth table says the same."""
        if not isinstance(part, Quantified) or part.universal or part.guard:
            return part
        if not part.atomic:
            return self._idiom(part) or part
        truth_tables = EliminationLimits(self._deadline, most_sums=1)
        quantifier_free = (
            eliminated(part, self.reader.space, truth_tables) if self._eliminating else None
        )
        return part if quantifier_free is None else self.reader.folded(quantifier_free)

    def _idiom(self, part: Quantified) -> Formula | None:
        """Recognise a quantifier that spells out `not Class(x, c)` or `not DFS(x)`.

        Return that atom, which has faster algorithms, or None if the formula is neither.
        """
        if len(part.variables) != 1 or len(part.terms) != 1:
            return None
        (y,), (x,), everything = part.variables, part.terms, self.reader.everything
        model = next((p.model for p in part.walk() if isinstance(p, HasClass)), MAIN_MODEL)
        conjuncts, classes = set(parts_of(part.body)), len(self.reader.models[model].classes)
        unlike = [HasClass.of(y, label, False, model) for label in range(classes)]
        if conjuncts == {formulas.same_undefined(x, y, everything), *unlike}:
            return Determinant.of(x, (everything, classes), False, model)
        completes = {formulas.subsumed(x, y, everything), formulas.full(y, everything)}
        for label in range(classes):
            others: list[Formula] = [unlike[label]]
            if classes == 2:
                others.append(unlike[1 - label].negation)
            if any(conjuncts == {*completes, other} for other in others):
                return HasClass.of(x, label, False, model)
        return None

    def _optimum(self, node: Node, scope: Scope) -> Formula:
        """Expand a `min` or a `max`, within which its variable never counts as bound."""
        word, enclosing = node.parts[0], self._varying
        term = self._variable(word.value, word, scope)
        self.reader.optimised.add(term)
        self._varying |= {term}
        whole = self._unbeaten(term, node, scope)
        self._varying = enclosing
        return whole

    def _unbeaten(self, term: str, node: Node, scope: Scope) -> Formula:
        """Return the formula that a term satisfies the body, and that no better rival does."""
        # It is expanded twice, so nesting doubles the work, and each time costs many nodes' worth.
        self._steps += 100
        word, body, by = node.parts
        holds = self._accepted(self.formula(body, scope), scope)
        # The rival's scope must not capture the variable that it is compared with.
        rival = self._fresh(f"{word.value}′", scope, term)
        terms = {**scope.terms, word.value: rival, "′": term}
        beats = self._accepted(self.formula(body, replace(scope, terms=terms)), scope)
        twin = self._fresh(rival, scope, term, rival)
        order = self.order(by, scope, twin, rival)
        if not order.trusted:
            axioms = self.axioms_of(by, scope)
            self.axioms[axioms.reflexive, axioms.intransitive] = axioms
        # A twin takes the variable's place in the pair if it is also a parameter of its order, or
        # if it is a row, whose numbers the order would compare exactly and not by their cells.
        parameter = term in order.below.terms or (
            term in self.reader.rows and twin in self.reader.by_cells
        )
        order = order if parameter else self.order(by, scope, term, rival)
        order = order if node.kind == "minimum" else order.reversed()
        same = formulas.equal(term, twin, self.reader.everything) if parameter else TRUE
        beaten = self._exists([rival, twin], all_of([beats, order.above, same]))
        whole = all_of([holds, beaten.negation])
        if not parameter and term not in beats.terms:
            self.goals[whole] = Optimum(term, holds, rival, order)
        return whole

    def axioms_of(self, by: Node, scope: Scope) -> Axioms:
        """Return the formulas that would show an order not to be strict and partial."""
        a, b, c = (self._fresh(f"{name}′", scope) for name in "abc")
        steps = [self.order(by, scope, *pair).below for pair in [(a, b), (b, c), (a, c), (a, a)]]
        return Axioms(by, (a, b, c), steps[3], all_of([steps[0], steps[1], steps[2].negation]))

    def order(self, by: Node, scope: Scope, lower: str, upper: str) -> Order:
        """Read what follows `by`, as an order between the terms `lower` and `upper`."""
        number_comparisons, calls = len(self.reader.number_comparisons), len(self._calls)
        stages = [stage for node in by.parts for stage in self._stages(node, scope, lower, upper)]
        if len(self.reader.number_comparisons) > number_comparisons:
            # An order ranks cells. Its definitions are read again if the formula calls them too.
            del self.reader.number_comparisons[number_comparisons:]
            self._calls = dict(islice(self._calls.items(), calls))
            self.ranks_cells = True
        return orders.lexicographic(stages)

    def _stages(self, node: Node, scope: Scope, lower: str, upper: str) -> list[Order]:
        """Read one order of a `then` chain. A `rank` becomes one stage for each of its groups."""
        name, everything = node.parts[0].value, self.reader.everything
        pairs = [(lower, upper), (upper, lower)]
        if node.kind == "written_order":
            first, second, body = node.parts
            if first.value == second.value:
                raise second.error("an order compares two instances, which need two names")
            named = [{**scope.terms, first.value: a, second.value: b} for a, b in pairs]
            sides = [[self.formula(body, replace(scope, terms=terms)) for terms in named]]
        elif name in scope.definitions:
            terms = self._terms(node.parts[1:], scope)
            sides = [[self._applied(node, scope, (*terms, *pair)) for pair in pairs]]
        elif name not in FEATURE_ORDERS:
            known = ["subset", "size", "distance", *FEATURE_ORDERS]
            raise node.error(f"{name!r} is not an order{_hint(name, known)}")
        elif len(node.parts) == 1:
            raise node.error(f"{name} needs features, as in {name}(age, income)")
        else:
            listed = [self._feature_index(key, scope) for key in node.parts[1:]]
            masks = [1 << feature for feature in dict.fromkeys(listed)]
            if name == "ignoring":
                return [orders.inclusion(lower, upper, everything - sum(masks))]
            least_wanted_first = [everything - sum(masks), *reversed(masks)]
            sides = [
                [_fewer(*pair, group) for pair in pairs] for group in least_wanted_first if group
            ]
        return [orders.recognised(below, above, lower, upper, everything) for below, above in sides]


def _fewer(first: str, second: str, features: int) -> Formula:
    """Return the formula that the first term defines fewer of some features than the second."""
    mine, theirs = (cardinalities.size(term, features) for term in (first, second))
    return formulas.at_least([*theirs, *cardinalities.scaled(mine, -1)], 1)


def _check_count(node: Node, wanted: int) -> None:
    """Refuse a call that has the wrong number of arguments."""
    name, count = node.parts[0].value, len(node.parts) - 1
    if wanted < 0:
        raise node.error(f"{name} is not an order: it must have at least two parameters")
    if count != wanted:
        raise node.error(f"{name} takes {counted(wanted, 'argument')} here, not {count}")


def _hint(name: str, known: list[str]) -> str:
    """Suggest the known name that is closest to a misspelt one, if any is close."""
    spelled = {word.casefold(): word for word in known}
    close = difflib.get_close_matches(name.casefold(), spelled, n=1)
    return f"; did you mean {spelled[close[0]]!r}?" if close else ""
