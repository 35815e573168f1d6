"""Branch and bound for an instance that meets some inequalities and constraints, at least cost.

With one inequality and no grid, the first relaxation is exact, and nothing is branched on. Grids,
categories and counted changes make the problem a knapsack. A node then rounds its relaxation to a
candidate, and splits the feature on which that rounding lost most. A curve's piece is subdivided
where its chord is too coarse, and a disjunction is branched on when a candidate breaks it.

Every candidate is checked against the problem itself before it counts.
"""

import heapq
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Bools, Floats, Ints
from xailogic.encode.distances import FAR
from xailogic.encode.knowledge import conjuncts, holds
from xailogic.errors import QueryError
from xailogic.features.conditions import Condition
from xailogic.features.constraints import AllOf, AnyOf, Constraint, Not, Relation
from xailogic.linear.pieces import Pieces, are_equal, onto_grid
from xailogic.linear.problem import Cost, Inequalities
from xailogic.linear.relaxation import Mixture, Relaxation
from xailogic.solvers.deadline import Deadline

TOLERANCE = 1e-6
"""A cost counts as the least if none is lower by more than this share of it."""
_ROOMY, _TIGHT = 1e-3, 1e-11
"""By how much of its size a relaxation tries to pass each inequality."""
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
    choices: tuple[AnyOf, ...] = ()

    def under(self, constraints: Iterable[Constraint]) -> "Node":
        """Add constraints, whose conditions must not cut through any piece."""
        pieces, relations, choices = self.pieces, list(self.relations), list(self.choices)
        for part in conjuncts(constraints):
            if isinstance(part, Not) and isinstance(part.part, Relation):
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
        low = np.minimum.reduceat(pieces.low, pieces.starts)
        high = np.maximum.reduceat(pieces.high, pieces.starts)
        return not all(
            own.holds({f: low.item(f) if factor > 0 else high.item(f) for f, factor in own.terms})
            for own in self.relations
        )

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
    budget: tuple[Floats, float] | None = None
    """A toll for changing each feature, and the most that those may add up to."""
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
        if self.budget is not None:
            tolls, most = self.budget
            if tolls @ ~are_equal(point, self.cost.anchor) > most:
                return False
        added = self.goal.added(np.arange(pieces.width), pieces.place[chosen], point)
        is_met = (added.sum(axis=0) + self.goal.offsets >= 0).all()
        across: list[Constraint] = [*relations, *choices]
        return bool(is_met) and all(holds(part, point) for part in across)

    def any(self, deadline: Deadline) -> Best:
        """Find any answer, whatever it costs."""
        pieces = self.root.pieces
        if (
            self.root.is_product
            and len(self.goal.offsets) == 1
            and not self.budget
            and not pieces.is_empty
        ):
            point = self._corner()
            return Best(point, 0.0, math.inf if point is None else 0.0, True)
        return self._run(deadline, math.inf, with_cost=False, is_first_enough=True)

    def cheapest(self, deadline: Deadline, cutoff: float = math.inf, roughly: bool = False) -> Best:
        """Find the cheapest answer below a cutoff. With `roughly`, the first one found will do."""
        pieces, anchor = self.root.pieces, self.cost.anchor
        is_away = ~(are_equal(pieces.low, anchor[pieces.owner]) & ~(pieces.low < pieces.high))
        can_move = np.bincount(pieces.owner, is_away, pieces.width) > 0
        if pieces.is_empty or not self.root.is_product or not 0 < 2 * can_move.sum() < pieces.width:
            return self._run(deadline, cutoff, with_cost=True, is_first_enough=roughly)
        best = self._over(can_move).cheapest(deadline, cutoff, roughly)
        if best.point is None:
            return best
        point = anchor.copy()
        point[can_move] = best.point
        return best._replace(point=point)

    def _over(self, chosen: Bools) -> "Search":
        """Return the same search over fewer features, when the others stay at the anchor."""
        pieces, goal, cost, budget = self.root.pieces, self.goal, self.cost, self.budget
        fixed, numbers = np.flatnonzero(~chosen), chosen.cumsum() - 1
        added = goal.added(fixed, pieces.place[pieces.starts[fixed]], cost.anchor[fixed])
        curves = {numbers.item(f): own for f, own in goal.curves.items() if chosen[f]}
        shifts = {numbers.item(f): own for f, own in goal.shifts.items() if chosen[f]}
        pieces = pieces.taken(chosen[pieces.owner])
        return replace(
            self,
            root=Node(replace(pieces, width=int(chosen.sum()), owner=numbers[pieces.owner])),
            goal=replace(
                goal, offsets=goal.offsets + added.sum(axis=0), curves=curves, shifts=shifts
            ),
            cost=Cost(
                cost.anchor[chosen],
                cost.is_number[chosen],
                cost.rates[chosen],
                cost.tolls[chosen],
                cost.power,
            ),
            budget=None if budget is None else (budget[0][chosen], budget[1]),
        )

    def _corner(self) -> Floats | None:
        """Meet one inequality, if that can be done, by taking each feature to its best end."""
        pieces = self.root.pieces
        low, high = self.goal.at_ends(pieces)[:, :, 0]
        anchor = self.cost.anchor[pieces.owner]
        near = np.where(np.isfinite(anchor), anchor, 0.0).clip(pieces.low, pieces.high)
        codes = np.where(high > low, pieces.high, np.where(low > high, pieces.low, near))
        gains = np.maximum(low, high)
        chosen = pieces.least(-gains)
        return codes[chosen] if gains[chosen].sum() + self.goal.offsets[0] >= 0 else None

    def _run(
        self, deadline: Deadline, cutoff: float, with_cost: bool, is_first_enough: bool
    ) -> Best:
        """Search the nodes by their bounds, or depth first if the first answer is enough."""
        best, least, undecided = None, cutoff, math.inf
        tolls = self.cost.tolls
        is_whole = with_cost and not self.cost.rates.any() and not (tolls % 1).any()
        age, visited = itertools.count(0, -1), itertools.count()
        waiting = [(0.0, next(age), 0.0, self.root)]
        while waiting and (best is None or not is_first_enough):
            enough = least - 0.5 if is_whole and best is not None else least * (1 - self.tolerance)
            if waiting[0][0] >= enough:
                waiting.clear()
                break
            if not deadline.remaining or next(visited) >= self.most_nodes:
                break
            _, _, bound, node = heapq.heappop(waiting)
            if node.is_empty:
                continue
            step = _Step(self, node, enough, with_cost)
            bound = max(
                bound, math.ceil(step.bound - 1e-9) if is_whole and step.bound < FAR else step.bound
            )
            if step.answer is not None and (cost := self.cost.of(step.answer)) < least:
                best, least = step.answer, cost
            if bound >= min(enough, least * (1 - self.tolerance)) or (
                is_first_enough and best is not None
            ):
                continue
            children = list(step.children())
            undecided = undecided if children else min(undecided, bound)
            for child in children:
                heapq.heappush(
                    waiting, (0.0 if is_first_enough else bound, next(age), bound, child)
                )
        if is_first_enough and best is not None:
            return Best(best, least, 0.0, True)
        bound = min([undecided, *(entry[2] for entry in waiting)])
        is_final = bound >= least * (1 - self.tolerance)
        return Best(best, least, least * (1 - self.tolerance) if is_final else bound, is_final)


class _Step:
    """The work on one node: its bound, a candidate, and the nodes into which it is split."""

    def __init__(self, search: Search, node: Node, cutoff: float, with_cost: bool) -> None:
        self.search, self.node = search, node
        self.answer: Floats | None = None
        self.lines = search.goal.lines(node.pieces)
        self.relaxed = Relaxation(node.pieces, *self._rows(), search.cost)
        for slack in self._slacks(with_cost):
            mixture = self.relaxed.solve(slack, cutoff, with_cost)
            if mixture is None:
                break
            self._round(mixture)
            tried = (
                [self.candidate, self.candidate.round(9)] if node.relations else [self.candidate]
            )
            self.answer = next((point for point in tried if search.accepts(point)), None)
            if self.answer is not None or (mixture.is_feasible and with_cost):
                break
        self.bound = self.relaxed.bound if with_cost or self.relaxed.bound == math.inf else 0.0

    def _rows(self) -> tuple[Floats, Floats, Floats]:
        """Return the goal's lines and offsets, and then those of the relations and the budget."""
        pieces, relations, budget = self.node.pieces, self.node.relations, self.search.budget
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
            anchor = self.search.cost.anchor[pieces.owner]
            is_home = are_equal(pieces.low, anchor) & are_equal(pieces.high, anchor)
            levels[:, -1] = -budget[0][pieces.owner] * ~is_home
            offsets.append(budget[1])
        return (
            np.hstack([self.lines.levels, levels]),
            np.hstack([self.lines.slopes, slopes]),
            np.append(self.search.goal.offsets, offsets),
        )

    def _slacks(self, with_cost: bool) -> Iterator[Floats]:
        """Yield ever smaller amounts by which to pass the inequalities. An equation has no room."""
        goals, relations = len(self.search.goal.offsets), self.node.relations
        budget = [-_TIGHT] if self.search.budget else []
        for room in [_TIGHT] if with_cost else [_ROOMY, _TIGHT]:
            yield np.array([room] * (goals + len(relations)) + budget)
        if relations:
            of_relations = [1e-9 if relation.strict else -1e-15 for relation in relations]
            yield np.array([1e-9] * goals + of_relations + budget)

    def _round(self, mixture: Mixture) -> None:
        """Make a candidate of a mixture. Each feature rounds towards its most helpful column."""
        relaxed, pieces, features = (
            self.relaxed,
            self.node.pieces,
            np.arange(self.node.pieces.width),
        )
        columns, shares = mixture.columns, mixture.shares
        self.multipliers = mixture.multipliers + 1e-9 * (
            mixture.multipliers.max(initial=0.0) or 1.0
        )
        self.chosen = np.array([column.chosen for column in columns])
        codes = np.array([column.codes for column in columns])
        sums = np.array([relaxed.sums(column.chosen, column.codes) for column in columns])
        wishes = len(self.multipliers) - (self.search.budget is not None)
        helpful = (sums[..., :wishes] @ self.multipliers[:wishes]).argmax(axis=0)
        self.piece, target = self.chosen[helpful, features], codes[helpful, features]
        self.mean = target + shares @ (codes - target)
        scale, value = (
            pieces.scale[self.piece],
            self.mean.clip(relaxed.low[self.piece], relaxed.high[self.piece]),
        )
        nearest = np.divide(np.round(value * scale), scale, out=value.copy(), where=scale > 0)
        is_on_grid = abs(nearest - value) * scale < 1e-6
        value = np.where(
            is_on_grid, nearest, onto_grid(value, scale, np.where(target < value, -1, 1))
        )
        self.candidate = np.where(np.isnan(pieces.low[self.piece]), math.nan, value)
        costs = shares @ [relaxed.costs(column.chosen, column.codes) for column in columns]
        moved = abs(relaxed.sums(self.piece, value) - np.tensordot(shares, sums, 1))
        self.losses = moved @ self.multipliers + (relaxed.costs(self.piece, value) - costs).clip(0)
        self.is_split = (self.chosen != self.chosen[0]).any(axis=0)
        self.losses[~self.is_split & is_on_grid] = 0

    def children(self) -> Iterator[Node]:
        """Split the node, or yield nothing if only rounding errors are left to decide it."""
        node, pieces = self.node, self.node.pieces
        for choice in node.choices:
            if not holds(choice, self.candidate):
                rest = node._replace(
                    choices=tuple(own for own in node.choices if own is not choice)
                )
                yield from (rest.under([part]) for part in reversed(choice.parts))
                return
        goals = self.lines.bulges.shape[1]
        used = np.unique(self.chosen)
        bulges = self.lines.bulges[used] / self.relaxed.sizes[:goals] @ self.multipliers[:goals]
        is_coarse = bulges.sum() > max(self.losses.max() / 2, 1e-14 * self.multipliers.sum())
        if is_coarse:
            yield node._replace(pieces=_subdivided(pieces, used[bulges > bulges.max() / 100]))
        elif self.losses.any():
            yield from (
                node._replace(pieces=part) for part in self._halves(int(self.losses.argmax()))
            )
        else:
            yield from (node._replace(pieces=part) for part in self._around_candidate())

    def _halves(self, feature: int) -> Sequence[Pieces]:
        """Split a feature between the pieces that the mixture uses, or at its mean in one."""
        pieces = self.node.pieces
        if self.is_split[feature]:
            own, last = pieces.owner == feature, self.chosen[:, feature].min()
            is_later = np.arange(len(own)) > last
            return [pieces.taken(~(own & is_later)), pieces.taken(~own | is_later)]
        return _cut_at(pieces, self.piece.item(feature), self.mean.item(feature))

    def _around_candidate(self) -> Sequence[Pieces]:
        """Split beside a candidate that just fails, in a feature that has only separate values."""
        pieces, relaxed = self.node.pieces, self.relaxed
        broken = (own for own in self.node.relations if not holds(own, self.candidate))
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
    """Split a set at a value between two steps of a piece's grid. Other pieces go left."""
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
    zeros = np.zeros(len(anchor))
    return Cost(anchor, np.zeros(len(anchor), dtype=bool), zeros, zeros)


def with_tolls(cost: Cost, tolls: Floats) -> Cost:
    """Return the cost that only counts changes, each at its feature's toll."""
    return replace(cost, rates=np.zeros(len(tolls)), tolls=tolls)
