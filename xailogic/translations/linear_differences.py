"""Search for the places where a linear model differs from another model of any kind.

The inputs are those within the linear models' ranges, and a difference counts only where their
classes are certain. A rule needs cells, so each range is cut into a *grid* of round numbers. A cell
that the boundary crosses lies in no rule. The proof that no difference is left needs no grid: it is
a branch and bound over boxes, in which each model's own search answers for that model.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from xailogic.algorithms.covering.table import point_box
from xailogic.arrays import Bools, Floats, Ints
from xailogic.backends.auto import fastest_oracle
from xailogic.backends.oracle import ALL_FEATURES, CellOracle, Classes, Empty, Found, Region, unpack
from xailogic.encode.knowledge import Box
from xailogic.errors import ModelError, Undecided
from xailogic.features.conditions import Condition
from xailogic.features.space import Space, mask_of, members
from xailogic.linear import box as linear
from xailogic.linear.pieces import Pieces
from xailogic.linear.problem import Inequalities, Lines
from xailogic.linear.search import Node, Search, free_cost
from xailogic.models.linear import LinearForm
from xailogic.models.model import Model
from xailogic.population.dummies import DummyGroup
from xailogic.population.population import Population
from xailogic.scope import Origin, Scope
from xailogic.solvers.deadline import Deadline, OutOfTime
from xailogic.translations.affected_rows import cells_of
from xailogic.translations.differences import Differences, Witness
from xailogic.translations.disagreement_rules import DisagreementRule, Disagreements
from xailogic.translations.proofs.miter import Miter, in_box

_LEAST_STEPS = 30
"""A grid has from this many steps to ten times as many. Past 100 numbers, it has a tenth."""
_SAMPLE = 2000
"""How many random cells are tried before the branch and bound."""


def _forms(miter: Miter) -> list[LinearForm]:
    return [form for model in (miter.left, miter.right) if (form := model.inner.linear)]


def shared_ranges(miter: Miter) -> Floats:
    """Return the ranges that lie within those of each linear model, with NaN for no limit."""
    ends = np.array([form.ranges for form in _forms(miter)])
    ranges = np.array([np.fmax.reduce(ends[:, 0]), np.fmin.reduce(ends[:, 1])])
    for feature in np.flatnonzero(ranges[0] > ranges[1]).tolist():
        name = miter.left.features[feature].name
        raise ModelError(f"the models cannot be compared: their ranges of {name!r} do not overlap")
    return ranges


def _gridded(miter: Miter) -> Miter:
    """Cut each range at its ends and at round numbers, and admit what may be missing in both."""
    ranges, cuts = shared_ranges(miter), []
    ranged = np.flatnonzero(~np.isnan(ranges[0])).tolist()
    steps = _LEAST_STEPS if len(ranged) <= 100 else _LEAST_STEPS / 10
    for feature in ranged:
        low, high = ranges[:, feature].tolist()
        places = -math.floor(math.log10((high - low) / steps)) if low < high else 0
        multiples = range(math.ceil(low * 10.0**places), math.ceil(high * 10.0**places))
        grid = {round(multiple / 10.0**places, places) for multiple in multiples}
        cuts.append(
            Condition(feature, tuple(sorted({math.nextafter(low, -math.inf), *grid, high})))
        )
    return replace(miter, space=miter.space.refined(cuts).with_missing)


class _LinearCells:
    """A linear model on the cells of a space that is cut at the ends of the ranges."""

    def __init__(self, form: LinearForm, space: Space, ranges: Floats) -> None:
        self.form, self.space = form, space
        self.box = linear.Box(form, Pieces.of(form, space), ranges, ())
        self.pieces = pieces = self.box.unconstrained
        """A piece for each cell within the ranges."""
        parts = np.split(pieces.low, pieces.starts[1:])
        self.cells = np.concatenate(
            [a.cells_of(low) for a, low in zip(space.axes, parts, strict=True)]
        )
        self.places = space.offsets[pieces.owner] + self.cells
        self._least: dict[int, list[tuple[Floats, Floats]]] = {}

    def least(self, label: int) -> list[tuple[Floats, Floats]]:
        """Return, for each way to a class, the least that each cell adds to it, and its offsets."""
        if label not in self._least:
            self._least[label] = []
            for way in self.form.ways({label}):
                goal = self.box.goal(way, linear.CERTAIN)
                added = np.full((self.space.offsets.item(-1), len(goal.offsets)), -math.inf)
                added[self.places] = goal.at_ends(self.pieces).min(axis=0)
                self._least[label].append((added, goal.offsets))
        return self._least[label]

    def is_uniform(self, rows: Ints) -> Bools:
        """Return, for each row of cells, whether all its instances certainly have one class."""
        places, labels = rows + self.space.offsets[:-1], set(self.form.body.gives.tolist())
        ways = (way for label in labels for way in self.least(label))
        is_met = [(added[places].sum(axis=1) + offsets > 0).all(axis=1) for added, offsets in ways]
        return np.asarray(np.any(is_met, axis=0))

    def within(self, box: Box) -> Bools:
        """Mark the pieces in a box that names every feature."""
        sizes = self.space.sizes.tolist()
        return np.concatenate([unpack(box[f], size) for f, size in enumerate(sizes)])[self.places]

    def obstacle(self, box: Box, label: int, anchor: Ints) -> Found | Empty:
        """Find a cell of a box in which some instance does not certainly have a class."""
        inside = np.flatnonzero(self.within(box))
        pieces, worst = self.pieces.taken(inside), anchor
        for added, offsets in self.least(label):
            own = added[self.places[inside]]
            leads = np.minimum.reduceat(own, pieces.starts).sum(axis=0) + offsets
            if (leads > 0).all():
                return Empty(ALL_FEATURES)
            worst = self.cells[inside[pieces.least(own[:, leads.argmin()])]]
        return Found.at(worst, anchor)


class _Chords(Inequalities):
    """Inequalities that all see a number through one curve, whose chord then proves as much."""

    def lines(self, pieces: Pieces) -> Lines:
        levels, slopes, bulges = super().lines(pieces)
        return Lines(levels - bulges, slopes, np.zeros_like(bulges))


class LinearDisagreements(Disagreements):
    """Finds differences within the ranges, and proves that both models keep a class on a box."""

    def __init__(self, miter: Miter) -> None:
        super().__init__(miter)
        self.miter, ranges = miter, shared_ranges(miter)
        forms = (model.inner.linear for model in self._models)
        self.linears = {n: _LinearCells(f, self.space, ranges) for n, f in enumerate(forms) if f}
        """The linear models, by their position among the two."""
        self._first = first = next(iter(self.linears.values()))
        cells = np.split(first.cells, first.pieces.starts[1:])
        self.in_ranges: Box = {feature: mask_of(own.tolist()) for feature, own in enumerate(cells)}
        self.needs_groups = False
        """Whether a difference was passed over because it breaks a group of dummy columns."""

    def _oracle(self, model: Model) -> CellOracle:
        """Return the oracle of the one model that is not linear."""
        self._oracles = self._oracles or [fastest_oracle(model, self.space)]
        return self._oracles[0]

    def clipped(self, box: Box) -> Box:
        """Return the part of a box within the ranges. It names every feature."""
        return {feature: cells & box.get(feature, -1) for feature, cells in self.in_ranges.items()}

    def obstacle(self, region: Region, classes: Ints, deadline: Deadline) -> Found | Empty:
        deadline.check()
        box = self.clipped(dict(region.within))
        if not all(box.values()):
            # A rule grows no further than the ranges. `widened` then leaves their ends unsaid.
            cells = region.anchor.copy()
            for feature in (feature for feature, own in box.items() if not own):
                cells[feature] = next(members(region.within[feature]))
            return Found.at(cells, region.anchor)
        for number, own in self.linears.items():
            if isinstance(answer := own.obstacle(box, classes.item(number), region.anchor), Found):
                return answer
        for number in {0, 1} - self.linears.keys():
            model = self._models[number]
            others = model.inner.classes_but(classes.item(number))
            return self._oracle(model).find(Region(region.anchor, 0, box), others, deadline)
        return Empty(ALL_FEATURES)

    def widened(self, box: Box, anchor: Ints, deadline: Deadline) -> DisagreementRule:
        rule, opened = super().widened(box, anchor, deadline), {}
        for feature, cells in rule.box.items():
            axis = self.space.axes[feature]
            inside = self.in_ranges[feature] & axis.present
            lowest, beyond = inside & -inside, 1 << inside.bit_length()
            cells &= self.in_ranges[feature]
            below = lowest - 1 if cells & lowest else 0
            above = axis.present & -beyond if cells & beyond >> 1 else 0
            if cells | below | above != axis.everything:
                opened[feature] = cells | below | above
        return rule._replace(box=opened)

    def differing(self, rows: Ints) -> Ints:
        """Return those rows of cells, within the ranges, on all of which the models differ."""
        for own in self.linears.values():
            rows = rows[in_box(self.space, rows, self.in_ranges)]
            rows = rows[own.is_uniform(rows)]
        return rows[self.miter.differ_at(rows)]

    def sampled(self, excluded: list[Box], groups: tuple[DummyGroup, ...]) -> Ints | None:
        """Try random cells with no missing value, and return one on which the models differ."""
        rng, axes = np.random.default_rng(0), self.space.axes
        safe = self.clipped(self.space.holding(self.space.float32_safe))
        options = [
            list(members(safe[f] & a.present or self.in_ranges[f])) for f, a in enumerate(axes)
        ]
        rows = np.column_stack([rng.choice(own, _SAMPLE) for own in options])
        for group in groups:
            patterns = np.array([list(own.values()) for own in self._patterns(group)])
            rows[:, list(group.features)] = rng.choice(patterns, _SAMPLE)
        for box in excluded:
            rows = rows[~in_box(self.space, rows, box)]
        return next(iter(self.differing(rows)), None)

    def _patterns(self, group: DummyGroup) -> list[dict[int, int]]:
        """Return the cells of each way to fill a group's columns."""
        ones = [*group.features] if group.exactly_one else [None, *group.features]
        return [{f: self.space.axes[f].cell(f == one) for f in group.features} for one in ones]

    def point(
        self, excluded: list[Box], groups: tuple[DummyGroup, ...], deadline: Deadline
    ) -> Floats | None:
        """Find a difference outside some boxes, or prove that there is none."""
        number = next(iter(self.linears))
        clashes = self.miter.clashes.T if number else self.miter.clashes
        # An instance with no missing value is looked for first.
        present = self.clipped({f: axis.present for f, axis in enumerate(self.space.axes)})
        for label, clashing in enumerate(clashes):
            others, waiting = (
                frozenset(np.flatnonzero(clashing).tolist()),
                [self.in_ranges, present],
            )
            while waiting and others:
                deadline.check()
                if not all((box := waiting.pop()).values()):
                    continue
                point, parts = self._in_box(box, label, others, deadline)
                if point is not None:
                    rest = self._ruling_out(self.space.cells(point), excluded, groups)
                    if rest is None:
                        return point
                    parts = rest
                waiting += [
                    {**box, **{f: box[f] & own for f, own in part.items()}} for part in parts
                ]
        return None

    def _ruling_out(
        self, cells: Ints, excluded: list[Box], groups: tuple[DummyGroup, ...]
    ) -> list[Box] | None:
        """Return None if some cells are a witness, or else boxes that hold all but their like."""
        for box in excluded:
            if in_box(self.space, cells[None], box)[0]:
                listed = list(box.items())
                return [{**dict(listed[:n]), f: ~own} for n, (f, own) in enumerate(listed)]
        for group in groups:
            patterns = self._patterns(group)
            if {feature: cells.item(feature) for feature in group.features} not in patterns:
                self.needs_groups = True
                return [{f: 1 << cell for f, cell in own.items()} for own in patterns]
        return None

    def _in_box(
        self, box: Box, label: int, others: Classes, deadline: Deadline
    ) -> tuple[Floats | None, list[Box]]:
        """Find where the first linear model has a class and the other has one of `others`.

        Without such a point, it returns the parts of the box in which one may still lie.
        """
        first = self._first
        if len(self.linears) == 2:
            return self._between_linears(box, label, others, deadline), []

        def with_label(part: Box) -> Floats | None:
            node, ways = Node(first.pieces.taken(first.within(part))), first.form.ways({label})
            return first.box.first(node, ways, linear.CERTAIN, first.box.centre, deadline)

        if (point := with_label(box)) is None:
            return None, []
        ours, (number,) = self.space.cells(point), {0, 1} - self.linears.keys()
        answer = self._oracle(self._models[number]).find(Region(ours, 0, box), others, deadline)
        if isinstance(answer, Empty):
            return None, []
        if (point := with_label(point_box(answer.cells))) is not None:
            return point, []
        # Split just beside the other model's cell, in the feature where that costs the lead most.
        added = first.least(label)[0][0]
        starts, theirs = self.space.offsets[:-1], answer.cells
        losses = abs(added[starts + ours] - added[starts + theirs]).sum(axis=1)
        feature = int(np.where(ours != theirs, losses, -1).argmax())
        below = (1 << theirs.item(feature) + int(theirs[feature] < ours[feature])) - 1
        return None, [{feature: below}, {feature: ~below}]

    def _between_linears(
        self, box: Box, label: int, others: Classes, deadline: Deadline
    ) -> Floats | None:
        """Search for an instance that meets the inequalities of both models at once."""
        ours, theirs = self.linears.values()
        for feature in ours.form.origins.keys() & theirs.form.origins.keys():
            if ours.form.curves.get(feature) != theirs.form.curves.get(feature):
                raise Undecided(
                    "no difference was found, but none is ruled out: the two linear models pass"
                    f" {self.space.axes[feature].feature.name!r} through different steps"
                )
        pieces = replace(ours.pieces, place=np.arange(len(ours.places))).taken(ours.within(box))
        for first in ours.form.ways({label}):
            for second in theirs.form.ways(others):
                goals = [
                    (own.box.goal(way, linear.CERTAIN), own.pieces.place)
                    for own, way in ((ours, first), (theirs, second))
                ]
                parts: Any = (
                    np.hstack([goal.points[place] for goal, place in goals]),
                    np.hstack([goal.weights[place] for goal, place in goals]),
                    np.hstack([goal.offsets for goal, _ in goals]),
                    {**ours.form.curves, **theirs.form.curves},
                )
                cost = free_cost(ours.box.centre)
                best = Search(Node(pieces), _Chords(*parts), cost).any(deadline)
                if not best.final:
                    best = Search(Node(pieces), Inequalities(*parts), cost).any(deadline)
                if (point := linear.settled(best, deadline)) is not None:
                    return point
        return None


class _NoRuleLeft(OutOfTime):
    """The models also differ elsewhere, but no whole cell was found there."""


@dataclass
class LinearDifferences(Differences):
    """What is known of where two models differ, of which at least one is linear."""

    points: Floats = field(default_factory=lambda: np.zeros(0))
    """The codes of the data's rows."""
    is_affected: Bools = field(default_factory=lambda: np.zeros(0, dtype=bool))

    @classmethod
    def of(
        cls, miter: Miter, population: Population | None = None, is_affected: Bools | None = None
    ) -> "LinearDifferences":
        """Prepare a search, given any data and the rows of it on which the models differ."""
        nobody = np.zeros((0, len(miter.space)), dtype=np.int64)
        found = cls(miter, nobody, nobody, missing_compared=True, points=nobody.astype(float))
        if population is not None and is_affected is not None:
            found.groups, found.points = population.dummy_groups, population.points
            found.is_affected = is_affected
        found._move_to(_gridded(miter))
        return found

    def _move_to(self, miter: Miter) -> None:
        """Take finer cells. There must be no rule yet."""
        self.miter, self._searcher = miter, LinearDisagreements(miter)
        self.everyone = cells_of(miter.space, self.points)
        self.affected = self.everyone[self.is_affected]

    def search(self, wanted: int, deadline: Deadline) -> None:
        try:
            while len(self.rules) < wanted and not self.complete:
                self._extend(self._searcher, deadline, wanted)
        except (_NoRuleLeft, Undecided):
            if not (self.rules or len(self.affected)):
                raise
        finally:
            self._searcher.close()

    def compare_missing_values(self, deadline: Deadline) -> None:
        """Do nothing, since the search has covered them from the start."""

    def _coverable(self) -> Ints:
        return self._searcher.differing(self.affected)

    def _witness(self, excluded: list[Box], deadline: Deadline) -> Witness:
        searcher = self._searcher
        if (cells := searcher.sampled(excluded, self.groups)) is not None:
            return Witness(cells)
        if (point := searcher.point(excluded, self.groups, deadline)) is None:
            return Witness(None, searcher.needs_groups)
        cells = self.miter.space.cells(point)
        if len(searcher.differing(cells[None])):
            return Witness(cells)
        if self.rules:
            raise _NoRuleLeft
        searcher.close()
        for space in self._ever_finer(point):
            self._move_to(replace(self.miter, space=space))
            if len(self._searcher.differing(space.cells(point)[None])):
                return Witness(space.cells(point))
        raise linear.WithinRounding

    def _rule_around(
        self, disagreements: Disagreements, cells: Ints, deadline: Deadline
    ) -> DisagreementRule:
        # Finding the witness may have made the cells finer.
        return super()._rule_around(self._searcher, cells, deadline)

    def _ever_finer(self, point: Floats) -> Iterator[Space]:
        """Yield spaces in which a point's cell is ever smaller, with ends of ever more digits."""
        ranges, space = shared_ranges(self.miter), self.miter.space
        spans = np.where(np.isnan(point), 0.0, np.nan_to_num(ranges[1] - ranges[0]))
        for digits in range(3, 18):
            cuts = []
            for feature in np.flatnonzero(spans).tolist():
                places, code = digits - math.floor(math.log10(spans[feature])), point.item(feature)
                ends = {round(code + way * 10.0**-places, places) for way in (-1, 1)}
                cuts.append(Condition(feature, tuple(sorted(ends))))
            yield space.refined(cuts)

    def witness_box(self, box: Box) -> Box:
        """Return the part of a rule in which a witness may lie."""
        return self._searcher.clipped(box)

    def bounded(self, scope: Scope) -> Scope:
        """Add the ranges to a scope."""
        ranges, names = shared_ranges(self.miter), self.miter.left.inner.columns.names
        origins = {f: Origin(own) for form in _forms(self.miter) for f, own in form.origins.items()}
        by_origin: dict[Origin, dict[str, Any]] = {}
        for feature, origin in sorted(origins.items()):
            by_origin.setdefault(origin, {})[names[feature]] = tuple(ranges[:, feature].tolist())
        return scope.within_ranges(by_origin).beyond_rounding(names[f] for f in sorted(origins))
