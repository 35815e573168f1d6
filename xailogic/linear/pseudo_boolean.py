"""Reasons and counterfactuals of a linear model on clingo, Z3 or PySAT.

Each feature chooses one of its pieces. A number on a grid, such as the data's precision, is written
in binary within its piece, or in unary if it passes through a curve. A score is then a weighted sum
of literals, and each inequality is one pseudo-Boolean constraint. The session takes weights of any
size, and guards against each solver's overflow.

Weights are rounded in favour of an instance, so finding none is a proof. Each instance that is
found is checked against the problem itself, and is blocked if only that rounding admitted it.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import combinations, compress, pairwise
from typing import Any, NamedTuple

import numpy as np

from xailogic.arrays import Floats
from xailogic.backends.oracle import Classes
from xailogic.errors import QueryError
from xailogic.features.constraints import Relation
from xailogic.linear.box import Box
from xailogic.linear.oracle import LinearOracle
from xailogic.linear.pieces import onto_grid
from xailogic.linear.problem import Cost, Inequalities
from xailogic.linear.search import Best, Node, Search, free_cost
from xailogic.solvers import Deadline, OutOfTime, Session, open_session

_SCORE_BITS, _COST_BITS = 40, 30
"""To how many bits the whole range of a score is rounded, and that of the cost."""
_MOST_VALUES = 5000
"""How many values of a number with a curve may be listed, since each needs a literal."""


class _Run(NamedTuple):
    """Evenly spaced codes of one piece, which are all on one side of the row."""

    piece: int
    start: float
    """The code that is nearest to the row."""
    length: int = 0
    """How many steps lead to the last code."""
    scale: float = 1.0
    """The steps in one unit. It is negative if the run goes down."""
    is_unary: bool = False
    """Whether each step has a digit of its own, as a curve needs. Otherwise they are binary."""

    @property
    def digit_steps(self) -> list[int]:
        """The steps that each digit stands for."""
        return (
            [1] * self.length if self.is_unary else [2**k for k in range(self.length.bit_length())]
        )

    @property
    def listed(self) -> list[float]:
        """The first code, and then one for each digit, from which that digit's weight follows."""
        steps = range(1, self.length + 1) if self.is_unary else self.digit_steps
        return [self.start, *map(self.code, steps)]

    def code(self, steps: int) -> float:
        """Return the code that lies so many steps along."""
        return (round(self.start * self.scale) + steps) / self.scale + 0.0 if steps else self.start


@dataclass(frozen=True, eq=False)
class SolverSearch(Search):
    """A `Search` that a named solver runs. It takes no budget."""

    solver: str = "clingo"

    def any(self, deadline: Deadline) -> Best:
        costless = SolverSearch(
            self.root, self.goal, free_cost(self.cost.anchor), solver=self.solver
        )
        return costless.cheapest(deadline)

    def cheapest(self, deadline: Deadline, cutoff: float = math.inf, roughly: bool = False) -> Best:
        """Find the cheapest answer below a cutoff. It branches on a broken disjunction."""
        best, waiting = None, [self.root]
        while waiting and cutoff > 0:
            node = waiting.pop()
            point, least = self._solve(node, cutoff, deadline)
            broken = None if point is None else node.broken_choice(point)
            if point is not None and broken is None:
                best, cutoff = point, self.cost.of(point)
            if least is not None:
                return Best(best, cutoff, 0.0 if waiting else min(least, cutoff), False)
            if broken is not None:
                waiting += node.branches(broken)
        return Best(best, cutoff, cutoff * (1 - self.tolerance), True)

    def _solve(
        self, node: Node, cutoff: float, deadline: Deadline
    ) -> tuple[Floats | None, float | None]:
        """Return a node's cheapest instance, leaving its disjunctions aside.

        If time runs out, a lower bound on the cost comes with the best instance so far.
        """
        if node.pieces.is_empty:
            return None, None
        best, least, relaxed = None, 0.0, node._replace(choices=())
        try:
            with closing(open_session("", self.solver, deadline)) as session:
                encoding = _Encoding(self, node, session)
                while least < cutoff * (1 - self.tolerance):
                    # Halve the interval of costs while it is wide, and then ask for any saving.
                    is_wide = best is not None and least < 0.999 * cutoff
                    limit = (least + cutoff) / 2 if is_wide else cutoff * (1 - self.tolerance)
                    point = encoding.below(limit, relaxed, deadline)
                    if point is None:
                        least = encoding.next_cost(limit)
                    else:
                        best, cutoff = point, self.cost.of(point)
        except OutOfTime:
            return best, least
        return best, None


class _Encoding:
    """The instances of one node that meet a search's inequalities, on one session."""

    def __init__(self, search: SolverSearch, node: Node, session: Session) -> None:
        self.search, self.node, self.session = search, node, session
        pieces = node.pieces
        self.runs = [run for piece in range(len(pieces.owner)) for run in self._runs_of(piece)]
        self.owners = pieces.owner[[run.piece for run in self.runs]]
        self.chosen = [session.new_literal() for _ in self.runs]
        """For each run, the literal that its feature's value lies in it."""
        self.digits = [[session.new_literal() for _ in run.digit_steps] for run in self.runs]
        """The digits of each run's steps, which are all 0 unless it is chosen."""
        for feature in range(pieces.width):
            options = [self.chosen[run] for run in np.flatnonzero(self.owners == feature).tolist()]
            session.add_clause(options)
            if len(options) > 1:
                session.add_at_least([(-1, option) for option in options], -1)
        for run, chosen, digits in zip(self.runs, self.chosen, self.digits, strict=True):
            for before, digit in pairwise([chosen, *digits]):
                session.add_clause([-digit, before if run.is_unary else chosen])
            if sum(run.digit_steps) > run.length:
                negated = [-steps for steps in run.digit_steps]
                session.add_at_least(list(zip(negated, digits, strict=True)), -run.length)
        self._parts = list(
            zip(self.owners.tolist(), self.runs, self.chosen, self.digits, strict=True)
        )
        for column in range(len(search.goal.offsets)):
            self._add_score(column)
        for relation in node.relations:
            self._add_relation(relation)

    def _runs_of(self, piece: int) -> Iterator[_Run]:
        """Yield as few codes of a piece as decide the search, or refuse a continuous number."""
        pieces, goal, cost = self.node.pieces, self.search.goal, self.search.cost
        feature, scale = pieces.owner.item(piece), pieces.scale.item(piece)
        low, high = pieces.low.item(piece), pieces.high.item(piece)
        anchor = cost.anchor.item(feature)
        most_values = _MOST_VALUES if feature in goal.curves else 2**50
        is_related = any(feature in relation.features for relation in self.node.relations)
        is_measured = bool(cost.is_number[feature] and cost.rates[feature])
        sums = np.count_nonzero(goal.weights[pieces.place[piece]])
        near = min(max(anchor if math.isfinite(anchor) else 0.0, low), high)
        if not low < high:
            yield _Run(piece, low)
        elif not (is_related or sums):
            # A number that is in no sum is cheapest near the row.
            beside = onto_grid(np.full(2, near), np.full(2, scale), np.array([-1.0, 1.0]))
            yield from (_Run(piece, code) for code in sorted(set(beside.tolist())))
        elif not (is_related or is_measured or sums > 1):
            # A number that is in just one sum does best at an end.
            yield from (_Run(piece, low), _Run(piece, high))
        elif not scale or (high - low) * scale > most_values:
            raise QueryError(
                f"on {self.search.solver}, this question needs each number of a linear model to"
                " have a precision, such as whole numbers or the decimal places of data=, and at"
                f" most {_MOST_VALUES:,} values if it has a step such as a logarithm;"
                ' solver="auto" needs none'
            )
        else:
            first, last, middle = round(low * scale), round(high * scale), math.floor(near * scale)
            if (middle + 1) / scale <= near:
                # The product was rounded down past a whole number.
                middle += 1
            is_unary = feature in goal.curves
            yield _Run(piece, middle / scale)
            if first < middle:
                yield _Run(piece, (middle - 1) / scale, middle - first - 1, -scale, is_unary)
            if middle < last:
                yield _Run(piece, (middle + 1) / scale, last - middle - 1, scale, is_unary)

    def _terms(self, added: Callable[[int, int, Floats], Any]) -> list[tuple[Any, int]]:
        """Write a sum as weighted literals, given what some codes of a feature's piece add to it.

        The sum must be linear within each binary run.
        """
        terms: list[tuple[Any, int]] = []
        for owner, run, chosen, digits in self._parts:
            values = list(added(owner, run.piece, np.array(run.listed)))
            before = values[:-1] if run.is_unary else values[:1] * len(digits)
            rises = [value - base for value, base in zip(values[1:], before, strict=True)]
            terms += zip([values[0], *rises], [chosen, *digits], strict=True)
        return [term for term in terms if term[0]]

    def _add_score(self, column: int) -> None:
        """Add one of the search's inequalities."""
        goal, places = self.search.goal, self.node.pieces.place

        def added(feature: int, piece: int, codes: Floats) -> Floats:
            owner, place = np.full(len(codes), feature), np.full(len(codes), places[piece])
            return goal.added(owner, place, codes)[:, column]

        terms, offset = self._terms(added), goal.offsets.item(column)
        unit = _unit([*terms, (offset, 0)], _SCORE_BITS)
        # One more unit for each term covers the rounding of its float.
        whole = [(math.ceil(weight / unit) + 1, literal) for weight, literal in terms]
        self.session.add_at_least(whole, math.floor(-offset / unit))

    def _add_relation(self, relation: Relation) -> None:
        """Add a relation exactly, on the decimals that the codes print as."""
        factors = dict(relation.terms)

        def added(feature: int, piece: int, codes: Floats) -> list[Fraction]:
            if feature not in factors:
                return [Fraction(0)] * len(codes)
            return [factors[feature] * Fraction(repr(code)) for code in codes.tolist()]

        terms = self._terms(added)
        common = math.lcm(relation.bound.denominator, *(weight.denominator for weight, _ in terms))
        negated = [(int(-weight * common), literal) for weight, literal in terms]
        self.session.add_at_least(negated, int(-relation.bound * common) + relation.strict)

    @cached_property
    def _costs(self) -> list[tuple[float, int]]:
        """The cost as weighted literals. A square also needs one for each pair of binary digits."""
        cost = self.search.cost

        def added(feature: int, piece: int, codes: Floats) -> Floats:
            return cost.taken(np.full(len(codes), feature)).by_feature(codes)

        terms = self._terms(added)
        for owner, run, _, digits in self._parts:
            if cost.power == 2 and cost.is_number[owner] and not run.is_unary:
                step = cost.rates[owner] / run.scale
                for (j, first), (k, second) in combinations(enumerate(digits), 2):
                    both = self.session.new_literal()
                    self.session.add_clause([-first, -second, both])
                    terms.append((2 * step**2 * 2 ** (j + k), both))
        return terms

    def next_cost(self, limit: float) -> float:
        """Return a lower bound on the cost, given that no instance costs less than a limit."""
        return float(np.ceil(limit)) if self._has_whole_costs else limit

    @cached_property
    def _has_whole_costs(self) -> bool:
        return all(weight.is_integer() for weight, _ in self._costs)

    def below(self, limit: float, node: Node, deadline: Deadline) -> Floats | None:
        """Find an instance that costs less than a limit, or prove that there is none."""
        session, assumed = self.session, []
        if math.isfinite(limit):
            assumed = [-literal for weight, literal in self._costs if weight > limit * (1 + 1e-12)]
            terms = [term for term in self._costs if term[0] <= limit * (1 + 1e-12)]
            unit = 1.0 if self._has_whole_costs else _unit([(limit, 0)], _COST_BITS)
            assumed.append(session.new_literal())
            savings = [(-math.floor(weight / unit), literal) for weight, literal in terms]
            session.add_at_least(savings, 1 - math.ceil(limit / unit), when=assumed[-1])
        literals = [*self.chosen, *(digit for digits in self.digits for digit in digits)]
        while (
            answer := session.solve(assumed, [[literal] for literal in literals], deadline)
        ).satisfiable:
            true = set(compress(literals, answer.values))
            point = np.empty(node.pieces.width)
            for owner, run, chosen, digits in self._parts:
                if chosen in true:
                    point[owner] = run.code(
                        sum(compress(run.digit_steps, (d in true for d in digits)))
                    )
            is_answer = self.search.accepts(point, node)
            if is_answer and self.search.cost.of(point) < limit:
                return point
            # An answer that only costs too much is blocked for this limit alone.
            blocked = [-literal if literal in true else literal for literal in literals]
            session.add_clause([*blocked, -assumed[-1]] if is_answer else blocked)
        return None


def _unit(terms: Sequence[tuple[float, int]], bits: int) -> float:
    """Return the power of two in which the sizes of some weights add up to about so many bits."""
    total = sum(abs(weight) for weight, _ in terms)
    return 2.0 ** max(math.frexp(total)[1] - bits, -1000)


class SolverOracle(LinearOracle):
    """The oracle of a linear model that uses no closed form, and asks a named solver each time."""

    def __init__(
        self, box: Box, point: Floats, shares: Floats, is_cautious: bool, solver: str
    ) -> None:
        super().__init__(box, point, shares, is_cautious)
        self.name = solver

    def closed_form(self, wanted: Classes) -> None:
        return None

    def search(self, node: Node, goal: Inequalities, cost: Cost) -> Search:
        return SolverSearch(node, goal, cost, solver=self.name)
