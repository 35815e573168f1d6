"""The translations that cannot be polynomial: compile to a decision diagram, and write that out.

Each variable of the diagram is one of the model's conditions. Some combinations of conditions
cannot occur, such as `age <= 30` with `age > 40`. They are "don't cares", for which nothing is
written. So the model is kept as two functions: the *on-set* of possible combinations that get the
second class, and the *off-set* of those that get the first.

A tree or a DNNF comes from the Shannon expansion of those two. A CNF or a DNF comes from the
irredundant sum of products of Minato (1992) and Morreale (1970).
"""

from collections.abc import Callable, Generator, Hashable, Iterator
from contextlib import contextmanager, suppress
from functools import reduce
from operator import and_, or_
from typing import Any, NamedTuple, TypeVar

import numpy as np

from xailogic.counting.bdd import (
    DiagramBuilder,
    Function,
    inputs_by_feature,
    top_level,
    within_node_limit,
)
from xailogic.counting.effort import TooHard
from xailogic.errors import LimitError
from xailogic.features.space import Space
from xailogic.models.body import Body
from xailogic.models.formulas import Dnnf, DnnfNode, NormalForm
from xailogic.models.model import Model
from xailogic.models.semantics.terms import Terms
from xailogic.models.trees import DecisionTree, Trees
from xailogic.translations.errors import check_size

T = TypeVar("T")
_Pair = tuple[Function, Function]

_NODES_PER_STEP = 16
"""A step in Python uses as much of the size limit as this many nodes, so refusals stay quick."""
_LEAST_STEPS = 10_000
_LEAST_NODES, _MOST_NODES = 2**10, 2**30


class _Decision(NamedTuple):
    """A test of one literal. Each branch is another decision, or `True` for the second class."""

    literal: int
    high: "bool | _Decision"
    low: "bool | _Decision"
    nodes: int
    """The size of the tree that this decision unfolds to, once shared branches are copied."""


class _Cover(NamedTuple):
    """A sum of products, with its function and its numbers of terms and of literals.

    Each of the `branches` is a literal and a cover whose products it extends. The literal 0 adds
    nothing. A cover with one term and no branches is the empty product, which is true.
    """

    function: Function
    terms: int
    literals: int
    branches: tuple[tuple[int, "_Cover"], ...] = ()


class Diagram:
    """A two-class model as a decision diagram, which can be written as a tree or a formula.

    Building or writing it raises `LimitError` once the work passes the size limit `limit`.
    """

    def __init__(self, model: Model, space: Space, limit: int) -> None:
        self._limit = limit
        self._steps = max(limit // _NODES_PER_STEP, _LEAST_STEPS)
        terms = Terms(space)
        goal = model.inner.class_terms(terms, staircase=True)[1]
        groups = inputs_by_feature(terms, [goal], lambda term: terms[term].numbers[0])
        variables = [
            term
            for group in groups.values()
            for term in sorted(group, key=lambda term: terms[term].numbers)
        ]
        levels = {term: level for level, term in enumerate(variables)}
        literal_of = {
            abs(term): number if term > 0 else -number
            for number, term in enumerate(model.inner.condition_terms(terms), 1)
        }
        self._literals = [literal_of[term] for term in variables]
        """For each variable, the number of its condition from 1, negative for its negation."""
        nodes = min(max(limit, _LEAST_NODES), _MOST_NODES)
        self._builder = builder = DiagramBuilder(len(variables), nodes, self._steps)
        with self._within_limit():
            possible = self._possible_combinations(terms, variables)
            positive = builder.compile(
                terms, goal, lambda term: builder.variable(levels[term]), possible=possible
            )
            self._on, self._off = positive & possible, ~positive & possible

    def body(self, language: str) -> Body:
        """Write the model in dt, cnf, dnf or dnnf.

        For rf, write it in whichever of the first three then gives the smallest forest.
        """
        if language == "rf":
            language = self._best_for_a_forest()
        if language in ("cnf", "dnf"):
            return self.formula(language)
        return self.tree() if language == "dt" else self.dnnf()

    def tree(self) -> Body:
        """Write the model as a decision tree."""
        root = self._evaluate(self._decide, self._on, self._off)
        check_size("the tree would have {} nodes", _tree_size(root), self._limit)

        def split(node: Any) -> tuple[int, Any, Any] | None:
            if isinstance(node, bool):
                return None
            low, high = (node.low, node.high) if node.literal > 0 else (node.high, node.low)
            return abs(node.literal) - 1, low, high

        trees, nodes = Trees.unfold([root], split)
        return DecisionTree(trees, np.array([node is True for node in nodes], np.int64))

    def dnnf(self) -> Body:
        """Write the model as a DNNF, with an OR of two ANDs for each shared decision."""
        root = self._evaluate(self._decide, self._on, self._off)
        if isinstance(root, bool):
            return Dnnf((DnnfNode("conjunction" if root else "disjunction", ()),), 0)
        nodes: dict[DnnfNode, int] = {}
        # Decisions are looked up by identity, since hashing one would walk its whole tree.
        by_identity = {id(root): root}

        def add(kind: Any, *parts: int) -> int:
            if kind != "literal" and len(parts) == 1:
                return parts[0]
            return nodes.setdefault(DnnfNode(kind, parts), len(nodes))

        def write(identity: int) -> Generator[tuple[int], int, int]:
            """Add the nodes of one decision, and return the top one. Run it with `_evaluate`."""
            literal, high, low, _ = by_identity[identity]
            sides = []
            for asked, child in ((literal, high), (-literal, low)):
                if child is True:
                    sides.append(add("literal", asked))
                elif child is not False:
                    by_identity[id(child)] = child
                    below = yield (id(child),)
                    sides.append(add("conjunction", add("literal", asked), below))
            return add("disjunction", *sides)

        output = self._evaluate(write, id(root))
        check_size("the dnnf would have {} nodes", len(nodes), self._limit)
        return Dnnf(tuple(nodes), output)

    def formula(self, language: Any) -> Body:
        """Write the model as a DNF, which covers the on-set, or as a CNF.

        The CNF is the negation of a cover of the off-set.
        """
        sign = 1 if language == "dnf" else -1
        products = _products(self._cover_for(language))
        parts = tuple(tuple(sign * literal for literal in product) for product in products)
        return NormalForm(language, parts)

    def _best_for_a_forest(self) -> str:
        """Return which of dt, cnf and dnf translates on into the forest with the fewest nodes."""
        sizes = {"dt": 2 * self._limit + 1}
        with suppress(LimitError):
            sizes["dt"] = _tree_size(self._evaluate(self._decide, self._on, self._off))
        for form in ("cnf", "dnf"):
            with suppress(LimitError):
                cover = self._cover_for(form)
                sizes[form] = 2 * (cover.literals + cover.terms) + 1
        return min(sizes, key=sizes.__getitem__)

    @contextmanager
    def _within_limit(self) -> Iterator[None]:
        """Give a piece of work a fresh budget of steps, and report any limit as the size limit."""
        self._builder.steps_left = self._steps
        try:
            with within_node_limit():
                yield
        except TooHard:
            message = f"the decision diagram grew past the limit of {self._limit:,}"
            raise LimitError(message) from None

    def _possible_combinations(self, terms: Terms, variables: list[int]) -> Function:
        """Return the assignments of the variables that some instance gives them."""
        tests_by_feature: dict[int, list[tuple[Function, int]]] = {}
        for level in reversed(range(len(variables))):
            feature, cells = terms[variables[level]].numbers
            tests_by_feature.setdefault(feature, []).append((self._builder.variable(level), cells))
        possible = self._builder.true
        for feature, tests in tests_by_feature.items():
            cube_of_each_cell = (
                reduce(and_, (test if cells >> cell & 1 else ~test for test, cells in tests))
                for cell in range(terms.space.axes[feature].size)
            )
            possible &= reduce(or_, cube_of_each_cell)
        return possible

    def _evaluate(self, call: Callable[..., Generator[Any, T, T]], *arguments: Hashable) -> T:
        """Run a memoised recursion on a stack of our own, since Python's would overflow.

        `call` is a generator. It yields the arguments of a recursive call, and is sent the result.
        """
        memo: dict[Hashable, T] = {}
        stack, answer = [(arguments, call(*arguments))], None
        with self._within_limit():
            while stack:
                try:
                    asked = stack[-1][1].send(answer)  # type: ignore[arg-type]
                except StopIteration as stop:
                    finished, _ = stack.pop()
                    memo[finished] = answer = stop.value
                    continue
                answer = memo.get(asked)
                if answer is None:
                    self._builder.spend(1)
                    stack.append((asked, call(*asked)))
        return memo[arguments]

    def _decide(self, on: Function, off: Function) -> Generator[_Pair, Any, Any]:
        """Return decisions that separate an on-set from an off-set. Run it with `_evaluate`."""
        if not (on.satisfiable() and off.satisfiable()):
            return on.satisfiable()
        level, (on_high, off_high), (on_low, off_low) = _split(on, off)
        if not (on_high & off_low | off_high & on_low).satisfiable():
            # No two possible combinations that differ only here have different classes.
            return (yield on_high | on_low, off_high | off_low)
        high = yield on_high, off_high
        low = yield on_low, off_low
        return _Decision(self._literals[level], high, low, 1 + _tree_size(high) + _tree_size(low))

    def _cover_for(self, language: str) -> _Cover:
        """Return a cover of the on-set for a DNF, or of the off-set for a CNF."""
        inside, outside = (self._on, self._off) if language == "dnf" else (self._off, self._on)
        return self._evaluate(self._cover, inside, ~outside)

    def _cover(self, lower: Function, upper: Function) -> Generator[_Pair, _Cover, _Cover]:
        """Return an irredundant sum of products that holds on `lower`, and only within `upper`.

        It first covers what needs the top variable to be true, then what needs it to be false, and
        then the rest with products that leave the variable out. Run it with `_evaluate`.
        """
        if not lower.satisfiable():
            return _Cover(lower, 0, 0)
        if upper.valid():
            return _Cover(upper, 1, 0)
        level, (lower1, upper1), (lower0, upper0) = _split(lower, upper)
        high = yield lower1 & ~upper0, upper1
        low = yield lower0 & ~upper1, upper0
        rest = yield (lower1 & ~high.function) | (lower0 & ~low.function), upper1 & upper0
        function = self._builder.variable(level).ite(high.function, low.function) | rest.function
        literals = high.literals + high.terms + low.literals + low.terms + rest.literals
        check_size("the formula would have at least {} literals", literals, self._limit)
        branches = ((self._literals[level], high), (-self._literals[level], low), (0, rest))
        return _Cover(function, high.terms + low.terms + rest.terms, literals, branches)


def _tree_size(node: "bool | _Decision") -> int:
    return 1 if isinstance(node, bool) else node.nodes


def _split(first: Function, second: Function) -> tuple[int, _Pair, _Pair]:
    """Return the top variable of two functions, both where it is true, and both where it is not."""
    level = min(top_level(first), top_level(second))

    def cofactors(function: Function) -> Any:
        return function.cofactors() if top_level(function) == level else (function, function)

    (first_high, first_low), (second_high, second_low) = cofactors(first), cofactors(second)
    return level, (first_high, second_high), (first_low, second_low)


def _products(cover: _Cover) -> Iterator[tuple[int, ...]]:
    """Yield each product of a cover, as its literals."""
    waiting: list[tuple[tuple[int, ...], _Cover]] = [((), cover)]
    while waiting:
        product, cover = waiting.pop()
        if cover.terms and not cover.branches:
            yield product
        for literal, branch in cover.branches:
            if branch.terms:
                waiting.append(((*product, literal) if literal else product, branch))
