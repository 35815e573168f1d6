"""Branch and bound for an instance that meets some inequalities and constraints, at least cost.

Each node solves a linear relaxation (`relaxation.py`), and rounds its solution to a *candidate*.
With one inequality and no grid, the first relaxation is exact. With one inequality on grids, a
dynamic program usually finishes the node (`knapsack.py`). Any other node is split:

- on a disjunction, if the candidate breaks one;
- by subdividing a curve's piece, where its chord is too coarse;
- or else on the feature in which rounding to the candidate lost most.

Every candidate is checked against the problem itself before it counts.
"""

import heapq
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Bools, Floats, Ints
from xailogic.encode.distances import FAR
from xailogic.encode.knowledge import conjuncts, holds
from xailogic.errors import QueryError
from xailogic.features.conditions import Condition
from xailogic.features.constraints import AllOf, AnyOf, Constraint, Not, Relation
from xailogic.linear.knapsack import Knapsack
from xailogic.linear.pieces import Pieces, are_equal, nearest_on_grid, onto_grid
from xailogic.linear.problem import Budget, Cost, Inequalities, cost_of_changes
from xailogic.linear.relaxation import Mixture, Relaxation
from xailogic.solvers.deadline import Deadline

TOLERANCE = 1e-6
"""A cost counts as the least if none is lower by more than this share of it."""
_ROOMY, _TIGHT = 1e-3, 1e-11
"""The slacks that a relaxation tries to leave in each inequality, as shares of its size."""
_PARTS = 8
"""Into how many parts a curve's piece is subdivided."""


class Best(NamedTuple):
    """What a search found."""

    point: Floats | None
    cost: float
    bound: float
    """A lower bound on the cost of every instance."""
    final: bool
    """Whether the search is done. If not, time ran out, or rounding left some part undecided."""


class Node(NamedTuple):
    """Some pieces, with the constraints across features that their instances must also meet."""

    pieces: Pieces
    relations: tuple[Relation, ...] = ()
    """Linear inequalities between features."""
    choices: tuple[AnyOf, ...] = ()
    """Disjunctions that have not been branched on yet."""

    def under(self, constraints: Iterable[Constraint]) -> "Node":
        """Add constraints, whose conditions must not cut through any piece."""
        pieces, relations, choices = self.pieces, list(self.relations), list(self.choices)
        for part in conjuncts(constraints):
            if isinstance(part, Not) and isinstance(part.part, Relation):
                # A relation is also false where one of its features is missing.
                absent = (Condition(f, (), below=False, missing=True) for f in part.part.features)
                choices.append(AnyOf((part.part.negated(), *absent)))
            elif isinstance(part, Not) and isinstance(part.part, AllOf):
                choices.append(AnyOf(tuple(map(Not, part.part.parts))))
            elif isinstance(part, Not) and isinstance(part.part, Condition):
                pieces = pieces.meeting(part.part.negated())
            elif isinstance(part, Condition):
                pieces = pieces.meeting(part)
            elif isinstance(part, Relation):
                pieces = pieces.present(part.features)
                relations.append(part)
            elif isinstance(part, AnyOf):
                choices.append(part)
        return Node(pieces, tuple(relations), tuple(choices))

    @property
    def is_empty(self) -> bool:
        """Whether it plainly has no instance: a feature has no value, or a relation cannot hold.

        A relaxation cannot show the latter for a strict relation whose two sides are equal.
        """
        pieces = self.pieces
        if pieces.is_empty or not self.relations:
            return pieces.is_empty
        low, high = pieces.minima(pieces.low), pieces.maxima(pieces.high)

        def can_hold(relation: Relation) -> bool:
            best = {f: low.item(f) if factor > 0 else high.item(f) for f, factor in relation.terms}
            return relation.holds(best)

        return not all(map(can_hold, self.relations))

    def branches(self, choice: AnyOf) -> list["Node"]:
        """Split the node on one of its disjunctions, into a node for each alternative."""
        rest = self._replace(choices=tuple(other for other in self.choices if other is not choice))
        return [rest.under([part]) for part in choice.parts]

    def broken_choice(self, point: Floats) -> AnyOf | None:
        """Return the first disjunction that a point breaks, if there is one."""
        return next((choice for choice in self.choices if not holds(choice, point)), None)

    @property
    def is_product(self) -> bool:
        """Whether each feature can take any of its pieces, whatever the others do."""
        return not (self.relations or self.choices)


@dataclass(frozen=True, eq=False)
class Search:
    """A search among a node's instances for one on which no sum of `goal` is negative."""

    root: Node
    goal: Inequalities
    cost: Cost
    budget: Budget | None = None
    tolerance: float = TOLERANCE
    most_nodes: float = math.inf
    """After so many nodes it stops, as if time had run out."""

    def accepts(self, point: Floats, node: Node | None = None) -> bool:
        """Tell whether a point is an answer, apart from its cost."""
        pieces, relations, choices = node or self.root
        is_held = pieces.holding(point)
        chosen = pieces.least(~is_held)
        if not is_held[chosen].all():
            return False
        budget = self.budget
        if budget and budget.weights @ ~are_equal(point, self.cost.anchor) > budget.most:
            return False
        added = self.goal.added(np.arange(pieces.width), pieces.place[chosen], point)
        is_met = (added.sum(axis=0) + self.goal.offsets >= 0).all()
        across: list[Constraint] = [*relations, *choices]
        return bool(is_met) and all(holds(part, point) for part in across)

    def any(self, deadline: Deadline) -> Best:
        """Find any answer, whatever it costs."""
        if not self.is_knapsack(self.root) or self.root.pieces.is_empty:
            return self._run(deadline, math.inf, with_cost=False, is_first_enough=True)
        # One inequality is met, if at all, where each feature adds the most that it can.
        codes, added = self.goal.best_values(self.root.pieces, self.cost.anchor)
        if added.sum() + self.goal.offsets.item() >= 0:
            return Best(codes[:, 0], 0.0, 0.0, True)
        return Best(None, 0.0, math.inf, True)

    def is_knapsack(self, node: Node) -> bool:
        """Tell whether one inequality is all that ties the features of a node together."""
        return node.is_product and len(self.goal.offsets) == 1 and self.budget is None

    def cheapest(self, deadline: Deadline, cutoff: float = math.inf, roughly: bool = False) -> Best:
        """Find the cheapest answer below a cutoff. With `roughly`, the first one found will do."""
        pieces, anchor = self.root.pieces, self.cost.anchor
        can_move = pieces.features_of(~pieces.holding_only(anchor))
        are_few = 0 < 2 * can_move.sum() < pieces.width
        if pieces.is_empty or not (self.root.is_product and are_few):
            return self._run(deadline, cutoff, with_cost=True, is_first_enough=roughly)
        best = self._over(can_move).cheapest(deadline, cutoff, roughly)
        if best.point is None:
            return best
        point = anchor.copy()
        point[can_move] = best.point
        return best._replace(point=point)

    def _over(self, chosen: Bools) -> "Search":
        """Return the same search over fewer features, when the others stay at the anchor."""
        pieces, goal, budget = self.root.pieces, self.goal, self.budget
        fixed, renumbered = np.flatnonzero(~chosen), chosen.cumsum() - 1
        added = goal.added(fixed, pieces.place[pieces.starts[fixed]], self.cost.anchor[fixed])
        curves = {renumbered.item(f): curve for f, curve in goal.curves.items() if chosen[f]}
        shifts = {renumbered.item(f): shift for f, shift in goal.shifts.items() if chosen[f]}
        pieces = pieces.taken(chosen[pieces.owner])
        return replace(
            self,
            root=Node(replace(pieces, width=int(chosen.sum()), owner=renumbered[pieces.owner])),
            goal=replace(
                goal, offsets=goal.offsets + added.sum(axis=0), curves=curves, shifts=shifts
            ),
            cost=self.cost.taken(chosen),
            budget=None if budget is None else Budget(budget.weights[chosen], budget.most),
        )

    def _run(
        self, deadline: Deadline, cutoff: float, with_cost: bool, is_first_enough: bool
    ) -> Best:
        """Search the nodes by their bounds, or depth first if the first answer is enough."""
        best, least = None, cutoff
        # The least bound of a node that could be neither settled nor split.
        undecided = math.inf
        has_whole_costs = with_cost and not (
            self.cost.rates.any() or (self.cost.fixed_costs % 1).any()
        )

        def target() -> float:
            """Return the cost below which an answer would be an improvement."""
            if has_whole_costs and best is not None:
                return least - 0.5
            return least * (1 - self.tolerance)

        # The heap holds a priority, a count that puts newer nodes first, a bound and a node.
        newest_first, visited = itertools.count(0, -1), 0
        waiting = [(0.0, next(newest_first), 0.0, self.root)]
        while waiting:
            if waiting[0][0] >= target():
                waiting.clear()
                break
            if not deadline.remaining or visited >= self.most_nodes:
                break
            _, _, bound, node = heapq.heappop(waiting)
            visited += 1
            if node.is_empty:
                continue
            step = _Step(self, node, target(), with_cost)
            if step.answer is not None and (cost := self.cost.of(step.answer)) < least:
                best, least = step.answer, cost
            if is_first_enough and best is not None:
                return Best(best, least, 0.0, True)
            is_rounded_up = has_whole_costs and step.bound < FAR
            bound = max(bound, math.ceil(step.bound - 1e-9) if is_rounded_up else step.bound)
            if bound < target() < math.inf and step.is_knapsack:
                point, step_bound = step.knapsack().solve(least, self.tolerance, deadline)
                if point is not None and self.accepts(point) and self.cost.of(point) < least:
                    best, least = point, self.cost.of(point)
                bound = max(bound, step_bound)
            if is_first_enough and best is not None:
                return Best(best, least, 0.0, True)
            if bound >= target():
                continue
            children = step.children()
            if not children:
                undecided = min(undecided, bound)
            for child in children:
                priority = 0.0 if is_first_enough else bound
                heapq.heappush(waiting, (priority, next(newest_first), bound, child))
        bound = min([undecided, *(entry[2] for entry in waiting)])
        is_final = bound >= least * (1 - self.tolerance)
        return Best(best, least, least * (1 - self.tolerance) if is_final else bound, is_final)


class _Step:
    """The work on one node: its bound, a candidate, and the nodes into which it is split."""

    def __init__(self, search: Search, node: Node, cutoff: float, with_cost: bool) -> None:
        self.search, self.node = search, node
        self.answer: Floats | None = None
        """The candidate, if the search accepts it."""
        self.lines = search.goal.lines(node.pieces)
        self.relaxed = Relaxation(node.pieces, *self._rows(), search.cost)
        for slack in self._slacks(with_cost):
            mixture = self.relaxed.solve(slack, cutoff, with_cost)
            if mixture is None:
                break
            self._round(mixture)
            # An equation between features may hold only once the candidate's noise is rounded off.
            tried = [self.candidate]
            if node.relations:
                tried.append(self.candidate.round(9))
            self.answer = next((point for point in tried if search.accepts(point)), None)
            if self.answer is not None or (mixture.is_feasible and with_cost):
                break
        self.bound = self.relaxed.bound if with_cost or self.relaxed.bound == math.inf else 0.0
        self.is_knapsack = with_cost and search.is_knapsack(node) and not search.goal.curves
        """Whether `knapsack` states the node's problem exactly."""

    def knapsack(self) -> Knapsack:
        """Return the node's problem, with the multiplier that its relaxation found."""
        return Knapsack(self.relaxed, self.multipliers.item())

    def _rows(self) -> tuple[Floats, Floats, Floats]:
        """Return the goal's lines and offsets, and then those of the relations and the budget."""
        pieces, relations, budget = self.node.pieces, self.node.relations, self.search.budget
        if not relations and budget is None:
            return self.lines.levels, self.lines.slopes, self.search.goal.offsets
        factors = np.zeros((pieces.width, len(relations) + (budget is not None)))
        for number, relation in enumerate(relations):
            factors[relation.features, number] = [-float(factor) for _, factor in relation.terms]
        slopes, offsets = factors[pieces.owner], [float(relation.bound) for relation in relations]
        if (slopes.any(axis=1) & (np.maximum(-pieces.low, pieces.high) >= FAR)).any():
            raise QueryError(
                "a sum or a comparison of features names one that has no range, since the linear"
                " model does not weigh it as a number; bound it on both sides in the same formula"
            )
        levels = np.zeros_like(slopes)
        if budget is not None:
            is_change = ~pieces.holding_only(self.search.cost.anchor)
            levels[:, -1] = -budget.weights[pieces.owner] * is_change
            offsets.append(budget.most)
        return (
            np.hstack([self.lines.levels, levels]),
            np.hstack([self.lines.slopes, slopes]),
            np.append(self.search.goal.offsets, offsets),
        )

    def _slacks(self, with_cost: bool) -> Iterator[Floats]:
        """Yield ever smaller slacks to ask of the inequalities.

        Slack keeps a candidate valid when it is rounded. The last ones ask none of the relations,
        since two of them may form an equation.
        """
        goals, relations = len(self.search.goal.offsets), self.node.relations
        budget = [-_TIGHT] if self.search.budget else []
        for room in [_TIGHT] if with_cost else [_ROOMY, _TIGHT]:
            yield np.array([room] * (goals + len(relations)) + budget)
        if relations:
            of_relations = [1e-9 if relation.strict else -1e-15 for relation in relations]
            yield np.array([1e-9] * goals + of_relations + budget)

    def _round(self, mixture: Mixture) -> None:
        """Round a mixture to a candidate.

        Each feature takes the piece of the column in which it helps the inequalities most. Its code
        is the mixture's mean, rounded to the grid in the direction of that column.
        """
        relaxed, pieces = self.relaxed, self.node.pieces
        self.mixture, features = mixture, np.arange(pieces.width)
        # An inequality whose multiplier is 0 should still break ties.
        tie_break = 1e-9 * (mixture.multipliers.max(initial=0.0) or 1.0)
        self.multipliers = mixture.multipliers + tie_break
        # These arrays have a row for each column of the mixture.
        self.chosen = np.array([column.chosen for column in mixture.columns])
        self.codes = np.array([column.codes for column in mixture.columns])
        self.sums = relaxed.sums(self.chosen, self.codes)
        before_budget = len(self.multipliers) - (self.search.budget is not None)
        helps = self.sums[..., :before_budget] @ self.multipliers[:before_budget]
        most_helpful = helps.argmax(axis=0), features
        self.piece, target = self.chosen[most_helpful], self.codes[most_helpful]
        self.mean = target + mixture.shares @ (self.codes - target)
        scale = pieces.scale[self.piece]
        mean = self.mean.clip(relaxed.low[self.piece], relaxed.high[self.piece])
        nearest = nearest_on_grid(mean, scale)
        self.is_on_grid = abs(nearest - mean) * scale < 1e-6
        towards_target = onto_grid(mean, scale, np.where(target < mean, -1, 1))
        self.rounded = np.where(self.is_on_grid, nearest, towards_target)
        self.candidate = np.where(np.isnan(pieces.low[self.piece]), math.nan, self.rounded)

    @cached_property
    def _is_split(self) -> Bools:
        """Whether the mixture uses more than one piece of each feature."""
        return np.asarray((self.chosen != self.chosen[0]).any(axis=0))

    def _losses(self) -> Floats:
        """Return how far rounding took each feature from the mixture, in units of the cost."""
        relaxed, shares = self.relaxed, self.mixture.shares
        mixed_sums = (shares[:, None, None] * self.sums).sum(axis=0)
        mixed_costs = shares @ relaxed.costs(self.chosen, self.codes)
        in_sums = abs(relaxed.sums(self.piece, self.rounded) - mixed_sums) @ self.multipliers
        in_costs = (relaxed.costs(self.piece, self.rounded) - mixed_costs).clip(0)
        return np.where(self._is_split | ~self.is_on_grid, in_sums + in_costs, 0.0)

    def children(self) -> list[Node]:
        """Split the node. There are no children if only rounding errors are left to decide it."""
        node, losses = self.node, self._losses()
        if (broken := node.broken_choice(self.candidate)) is not None:
            return node.branches(broken)[::-1]
        goals, used = self.lines.bulges.shape[1], np.unique(self.chosen)
        bulges = self.lines.bulges[used] / self.relaxed.sizes[:goals] @ self.multipliers[:goals]
        parts: Sequence[Pieces]
        if bulges.sum() > max(losses.max() / 2, 1e-14 * self.multipliers.sum()):
            parts = [_subdivided(node.pieces, used[bulges > bulges.max() / 100])]
        elif losses.any():
            parts = self._halves(int(losses.argmax()))
        else:
            parts = self._around_candidate()
        return [node._replace(pieces=part) for part in parts]

    def _halves(self, feature: int) -> Sequence[Pieces]:
        """Split a feature between the pieces that the mixture uses, or at its mean in one."""
        pieces = self.node.pieces
        if self._is_split[feature]:
            own, last = pieces.owner == feature, self.chosen[:, feature].min()
            is_later = np.arange(len(own)) > last
            return [pieces.taken(~(own & is_later)), pieces.taken(~own | is_later)]
        return _cut_at(pieces, self.piece.item(feature), self.mean.item(feature))

    def _around_candidate(self) -> Sequence[Pieces]:
        """Split beside a candidate that just fails, in a feature with a grid or several pieces."""
        pieces, relaxed = self.node.pieces, self.relaxed
        broken = (
            relation for relation in self.node.relations if not holds(relation, self.candidate)
        )
        related = {feature for relation in broken for feature in relation.features}
        for feature in sorted(related) or range(pieces.width):
            piece, is_own = self.piece.item(feature), pieces.owner == feature
            is_sloped = relaxed.slopes[is_own].any()
            if is_own.sum() > 1 and (is_sloped or np.ptp(relaxed.levels[is_own], axis=0).any()):
                is_it = np.arange(len(is_own)) == piece
                return [pieces.taken(~is_it), pieces.taken(is_it | ~is_own)]
            if is_sloped and pieces.scale[piece] and pieces.low[piece] < pieces.high[piece]:
                value, half = self.candidate.item(feature), 0.5 / pieces.scale.item(piece)
                return _cut_at(
                    pieces, piece, value + (half if value < pieces.high[piece] else -half)
                )
        return []


def _cut_at(pieces: Pieces, piece: int, value: float) -> list[Pieces]:
    """Split a set at a value inside one piece. The feature's other pieces go to the lower half."""
    is_it, free = np.arange(len(pieces.owner)) == piece, np.full(len(pieces.owner), math.nan)
    limit = np.where(is_it, value, math.nan)
    alone = is_it | (pieces.owner != pieces.owner[piece])
    return [pieces.between(free, limit), pieces.taken(alone).between(limit[alone], free[alone])]


def _subdivided(pieces: Pieces, chosen: Ints) -> Pieces:
    """Replace each of some pieces by several that cover it."""
    counts = np.ones(len(pieces.owner), dtype=np.int64)
    counts[chosen] = _PARTS
    many = pieces.taken(np.arange(len(counts)).repeat(counts))
    part = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
    step = (many.high - many.low) / _PARTS
    is_last = part == counts.repeat(counts) - 1
    return many.between(
        many.low + part * step, np.where(is_last, math.nan, many.low + (part + 1) * step)
    )


def free_cost(anchor: Floats) -> Cost:
    """Return the cost that is always 0. A search under it still prefers the anchor's values."""
    return cost_of_changes(anchor, np.zeros(len(anchor)))
