"""The translations that cannot be polynomial: compile to a decision diagram, and write that out.

The diagram knows which conditions can hold together, so nothing is written for a path such as
`age <= 30` and `age > 40`.
"""

from collections.abc import Callable, Generator, Hashable, Iterator
from contextlib import suppress
from functools import reduce
from operator import and_, or_
from typing import Any, NamedTuple, TypeVar

import numpy as np
from oxidd.bdd import BDDFunction, BDDManager
from oxidd.util import DDMemoryError

from xailogic.errors import LimitError
from xailogic.features.space import Space
from xailogic.models.body import Body
from xailogic.models.formulas import Dnnf, DnnfNode, NormalForm
from xailogic.models.model import Model
from xailogic.models.terms import Terms
from xailogic.models.trees import DecisionTree, Trees
from xailogic.translations.errors import check_size

T = TypeVar("T")
_Pair = tuple[BDDFunction, BDDFunction]

_EFFORT = 16
"""A step taken in Python counts as this many nodes, so that a refusal stays quick."""


class _Decision(NamedTuple):
    literal: int
    high: "bool | _Decision"
    low: "bool | _Decision"
    nodes: int
    """Of the tree that it unfolds to."""


class _Cover(NamedTuple):
    """A sum of products: those of `high` with the literal, of `low` with its negation, and more."""

    function: BDDFunction
    terms: int
    literals: int
    branches: tuple[tuple[int, "_Cover"], ...] = ()


class Diagram:
    """A two-class model's function, on the combinations of conditions that can occur."""

    def __init__(self, model: Model, space: Space, limit: int) -> None:
        self._limit, self._steps = limit, 0
        self._manager = BDDManager(min(max(limit, 1024), 2**30), min(max(limit, 1024), 2**20), 1)
        terms = Terms(space)
        goal = model.class_terms(terms, staircase=True)[1]
        spelt = {
            abs(term): number if term > 0 else -number
            for number, term in enumerate(model.condition_terms(terms), 1)
        }
        variables = _variable_order(terms, goal)
        self._literals = [spelt[variable] for variable in variables]
        self._manager.add_vars(len(variables))
        try:
            self._possible = self._possible_combinations(terms, variables)
            positive = self._compile(terms, variables, goal)
            self._on, self._off = positive & self._possible, ~positive & self._possible
        except DDMemoryError:
            raise self._too_large() from None

    def _too_large(self) -> LimitError:
        return LimitError(f"the decision diagram grew past the limit of {self._limit:,}")

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps * _EFFORT > max(self._limit, 10_000 * _EFFORT):
            raise self._too_large()

    def _possible_combinations(self, terms: Terms, variables: list[int]) -> BDDFunction:
        manager = self._manager
        by_feature: dict[int, list[tuple[int, int]]] = {}
        for level in reversed(range(len(variables))):
            feature, cells = terms[variables[level]].numbers
            by_feature.setdefault(feature, []).append((level, cells))
        possible = manager.true()
        for feature, conditions in by_feature.items():
            choices = [((manager.not_var(k), manager.var(k)), cells) for k, cells in conditions]
            cubes = (
                reduce(and_, (literals[cells >> cell & 1] for literals, cells in choices))
                for cell in range(terms.space.axes[feature].size)
            )
            possible &= reduce(or_, cubes)
        return possible

    def _compile(self, terms: Terms, variables: list[int], goal: int) -> BDDFunction:
        manager, levels = self._manager, {term: level for level, term in enumerate(variables)}

        def node(term: int, parts: list[BDDFunction]) -> BDDFunction:
            kind, _, numbers = terms[term]
            if kind == "input":
                return manager.var(levels[term])
            if kind == "decision":
                return parts[0].ite(*parts[1:])
            if kind == "all":
                return reduce(and_, sorted(parts, key=_level, reverse=True), manager.true())
            return self._at_least(parts, numbers[:-1], numbers[-1])

        return terms.evaluate(goal, node, BDDFunction.__invert__)

    def _at_least(self, parts: list[BDDFunction], weights: Any, bound: int) -> BDDFunction:
        """Split the space by what is still needed, heaviest weight first, until that is settled."""
        ordered = sorted(zip(weights, parts, strict=True), key=lambda p: (-p[0], -_level(p[1])))
        reached, left = self._manager.false(), sum(weights)
        regions = {bound: self._possible}
        for weight, part in ordered:
            self._spend(len(regions) - 1)
            left -= weight
            following: dict[int, BDDFunction] = {}
            for needed, region in regions.items():
                for need, within in ((needed - weight, region & part), (needed, region & ~part)):
                    if need <= 0:
                        reached |= within
                    elif need <= left and within.satisfiable():
                        following[need] = following[need] | within if need in following else within
            regions = following
        return reached

    def _unwind(self, call: Callable[..., Generator[Any, T, T]], *arguments: Hashable) -> T:
        """Run a memoised recursion, whose calls are written as `yield`, without Python's stack."""
        memo: dict[Hashable, T] = {}
        stack, answer = [(arguments, call(*arguments))], None
        while stack:
            try:
                asked = stack[-1][1].send(answer)  # type: ignore[arg-type]
                if (answer := memo.get(asked)) is None:
                    self._spend(1)
                    stack.append((asked, call(*asked)))
            except StopIteration as stop:
                memo[stack.pop()[0]] = answer = stop.value
            except DDMemoryError:
                raise self._too_large() from None
        return memo[arguments]

    def _split(self, first: BDDFunction, second: BDDFunction) -> tuple[int, _Pair, _Pair]:
        """The top variable of two functions, and both where it is true and where it is false."""
        level = min(_level(first), _level(second))
        halves: Any = [f.cofactors() if _level(f) == level else (f, f) for f in (first, second)]
        return level, (halves[0][0], halves[1][0]), (halves[0][1], halves[1][1])

    def _decide(self, on: BDDFunction, off: BDDFunction) -> Generator[_Pair, Any, Any]:
        if not (on.satisfiable() and off.satisfiable()):
            return on.satisfiable()
        level, high, low = self._split(on, off)
        if not (high[0] & low[1] | high[1] & low[0]).satisfiable():
            # No two possible combinations that differ only here have different classes.
            return (yield high[0] | low[0], high[1] | low[1])
        then, otherwise = (yield high), (yield low)
        nodes = 1 + getattr(then, "nodes", 1) + getattr(otherwise, "nodes", 1)
        return _Decision(self._literals[level], then, otherwise, nodes)

    def tree(self) -> Body:
        root = self._unwind(self._decide, self._on, self._off)
        check_size("the tree would have {} nodes", getattr(root, "nodes", 1), self._limit)

        def split(node: Any) -> tuple[int, Any, Any] | None:
            if isinstance(node, bool):
                return None
            low, high = (node.low, node.high) if node.literal > 0 else (node.high, node.low)
            return abs(node.literal) - 1, low, high

        trees, nodes = Trees.unfold([root], split)
        return DecisionTree(trees, np.array([node is True for node in nodes], np.int64))

    def dnnf(self) -> Body:
        root = self._unwind(self._decide, self._on, self._off)
        if isinstance(root, bool):
            return Dnnf((DnnfNode("conjunction" if root else "disjunction", ()),), 0)
        nodes: dict[DnnfNode, int] = {}
        by_identity = {id(root): root}

        def add(kind: Any, *parts: int) -> int:
            if kind != "literal" and len(parts) == 1:
                return parts[0]
            return nodes.setdefault(DnnfNode(kind, parts), len(nodes))

        def write(identity: int) -> Generator[tuple[int], int, int]:
            literal, high, low, _ = by_identity[identity]
            sides = []
            for asked, child in ((literal, high), (-literal, low)):
                by_identity[id(child)] = child
                if child is not False:
                    below = () if child is True else ((yield (id(child),)),)
                    sides.append(add("conjunction", add("literal", asked), *below))
            return add("disjunction", *sides)

        self._steps = 0
        output = self._unwind(write, id(root))
        check_size("the dnnf would have {} nodes", len(nodes), self._limit)
        return Dnnf(tuple(nodes), output)

    def _cover(self, lower: BDDFunction, upper: BDDFunction) -> Generator[_Pair, _Cover, _Cover]:
        """Minato and Morreale's irredundant sum of products, for a function between two."""
        if not lower.satisfiable():
            return _Cover(lower, 0, 0)
        if upper.valid():
            return _Cover(upper, 1, 0)
        level, (lower1, upper1), (lower0, upper0) = self._split(lower, upper)
        high = yield lower1 & ~upper0, upper1
        low = yield lower0 & ~upper1, upper0
        rest = yield (lower1 & ~high.function) | (lower0 & ~low.function), upper1 & upper0
        function = self._manager.var(level).ite(high.function, low.function) | rest.function
        literals = high.literals + high.terms + low.literals + low.terms + rest.literals
        check_size("the formula would have at least {} literals", literals, self._limit)
        branches = ((self._literals[level], high), (-self._literals[level], low), (0, rest))
        return _Cover(function, high.terms + low.terms + rest.terms, literals, branches)

    def _best_cover(self, language: str) -> _Cover:
        inside, outside = (self._on, self._off) if language == "dnf" else (self._off, self._on)
        self._steps = 0
        return self._unwind(self._cover, inside, ~outside)

    def formula(self, language: Any) -> Body:
        """A DNF covers the positive points. A CNF is the negation of a cover of the rest."""
        sign = 1 if language == "dnf" else -1
        products = _products(self._best_cover(language))
        return NormalForm(language, tuple(tuple(sign * k for k in term) for term in products))

    def body(self, language: str) -> Body:
        """In dt, cnf, dnf or dnnf. For rf, in whichever of the first three gives fewest nodes."""
        if language == "rf":
            sizes = {"dt": 2 * self._limit + 1}
            with suppress(LimitError):
                sizes["dt"] = getattr(self._unwind(self._decide, self._on, self._off), "nodes", 1)
            for form in ("cnf", "dnf"):
                with suppress(LimitError):
                    cover = self._best_cover(form)
                    sizes[form] = 2 * (cover.literals + cover.terms) + 1
            language = min(sizes, key=sizes.__getitem__)
        self._steps = 0
        if language in ("cnf", "dnf"):
            return self.formula(language)
        return self.tree() if language == "dt" else self.dnnf()


def _level(function: BDDFunction) -> int:
    level = function.node_level()
    return 2**62 if level is None else level


def _products(cover: _Cover) -> Iterator[tuple[int, ...]]:
    waiting: list[tuple[tuple[int, ...], _Cover]] = [((), cover)]
    while waiting:
        literals, cover = waiting.pop()
        if cover.terms and not cover.branches:
            yield literals
        waiting += [((*literals, k) if k else literals, c) for k, c in cover.branches if c.terms]


def _variable_order(terms: Terms, goal: int) -> list[int]:
    """Features as a depth-first walk meets them, which keeps those that interact close."""
    met: dict[int, list[int]] = {}
    seen, waiting = set(), [abs(goal)]
    while waiting:
        if (term := waiting.pop()) not in seen:
            seen.add(term)
            kind, parts, numbers = terms[term]
            if kind == "input":
                met.setdefault(numbers[0], []).append(term)
            elif kind == "sum":
                parts = tuple(p for _, p in sorted(zip(numbers, parts, strict=False), reverse=True))
            waiting += map(abs, reversed(parts))
    return [v for found in met.values() for v in sorted(found, key=lambda t: terms[t].numbers)]
