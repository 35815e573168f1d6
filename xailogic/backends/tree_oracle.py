"""The oracle for one decision tree, which walks the tree's paths and needs no solver.

A *cell* is a range of one feature's values that no test tells apart. A point gives each feature a
cell, and the *anchor* is the point of the row being explained. A *wanted* leaf is one with a class
that the caller asks for. Sets of cells, of features and of classes are all bit masks.
"""

import heapq
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.backends.boxes import allowed_cells
from xailogic.backends.oracle import (
    ALL_FEATURES,
    AllContrasts,
    CellOracle,
    Cheapest,
    Classes,
    Empty,
    FeatureSet,
    FewChanges,
    Found,
    ReasonByDeletion,
    Region,
    Shortcut,
    unpack,
)
from xailogic.backends.paths import Paths
from xailogic.features.space import CellSet, Space, mask_of, members
from xailogic.models.model import Model
from xailogic.models.trees import LEAF
from xailogic.solvers.deadline import Deadline

_FEW = 4
"""Past this many changes, one search for the fewest is quicker than a search for each number."""

_ROOT = 0
_ANY_CELL: CellSet = -1

Moves = dict[int, int]
"""The new cell of each feature that a point changes."""


class TreeOracle(CellOracle):
    """Searches the paths that lead to a wanted class.

    A call visits each node at most once, so it checks the deadline only as it starts.
    """

    name = "paths"

    def __init__(self, model: Model, space: Space) -> None:
        self.space, self.paths = space, Paths.of(model, space)
        self._anchor: tuple[Ints | None, list[int]] = (None, [])

    def _as_list(self, anchor: Ints) -> list[int]:
        """Return the anchor as a list, cached because a search asks about it many times."""
        if self._anchor[0] is not anchor:
            self._anchor = (anchor, anchor.tolist())
        return self._anchor[1]

    def _forced_moves(self, region: Region) -> Moves | Empty:
        """Return moves that bring the anchor into the region."""
        anchor = self._as_list(region.anchor)
        moves = {}
        for feature, cells in region.within.items():
            if not cells:
                return Empty(1 << feature)
            if not cells >> anchor[feature] & 1:
                moves[feature] = next(members(cells))
        return moves

    def find(self, region: Region, wanted: Classes, deadline: Deadline) -> Found | Empty:
        """Search depth first. The core is the features that closed a path to a wanted leaf."""
        deadline.check()
        moves = self._forced_moves(region)
        if isinstance(moves, Empty):
            return moves
        feature, low, _, cells, classes = self.paths
        anchor, kept, within = self._as_list(region.anchor), region.kept, region.within
        wanted_mask, core = mask_of(wanted), 0
        waiting = [_ROOT] if classes[_ROOT] & wanted_mask else []
        while waiting:
            node = waiting.pop()
            if (tested := feature[node]) == LEAF:
                return self._point_in(node, region, moves)
            anchor_bit, low_child = 1 << anchor[tested], low[node]
            allowed = anchor_bit if kept >> tested & 1 else within.get(tested, _ANY_CELL)
            # The anchor's own branch goes on top, so that the point found changes little.
            for child in (
                (low_child + 1, low_child)
                if cells[low_child] & anchor_bit
                else (low_child, low_child + 1)
            ):
                if classes[child] & wanted_mask:
                    if cells[child] & allowed:
                        waiting.append(child)
                    else:
                        core |= 1 << tested
        return Empty(core)

    def _point_in(self, leaf: int, region: Region, forced: Moves) -> Found:
        """Return a point of the region that reaches a leaf, and moves only where it has to."""
        paths, anchor, moves = self.paths, self._as_list(region.anchor), dict(forced)
        node = leaf
        while node != _ROOT:
            cells, node = paths.cells[node], paths.parent[node]
            tested = paths.feature[node]
            if not cells >> moves.get(tested, anchor[tested]) & 1:
                moves[tested] = next(members(cells & region.within.get(tested, _ANY_CELL)))
        return Found(_after(region.anchor, moves), mask_of(moves))

    def cheapest(
        self, region: Region, wanted: Classes, costs: Floats, deadline: Deadline
    ) -> Cheapest:
        return self._cheapest(region, wanted, costs, most=len(self.space))

    def shortcut(
        self, request: Shortcut[Any], region: Region, wanted: Classes, deadline: Deadline
    ) -> Any:
        """Serve deletion, the listing of contrasts, and searches for a few changes."""
        match request:
            case ReasonByDeletion(order) if not region.within:
                return self._reason_by_deletion(region.anchor, wanted, order)
            case AllContrasts():
                return self._all_contrasts(region, wanted)
            case FewChanges(most, costs) if most <= _FEW:
                deadline.check()
                costs = self.space.changes(region.anchor) if costs is None else costs
                cells = self._cheapest(region, wanted, costs, most).cells
                return Empty(ALL_FEATURES) if cells is None else Found.at(cells, region.anchor)
        return None

    def _reason_by_deletion(
        self, anchor: Ints, wanted: Classes, order: Sequence[int]
    ) -> FeatureSet:
        """Run deletion incrementally, without walking again what earlier steps have reached.

        For each kept feature, `blocked` lists the nodes that lead to a wanted leaf and that only
        this feature keeps out of reach. Freeing the feature walks on from those nodes.
        """
        feature, low, _, cells, classes = self.paths
        anchor_cells, wanted_mask = self._as_list(anchor), mask_of(wanted)
        blocked: dict[int, list[int]] = {kept: [] for kept in order}

        def reaches_no_wanted_leaf(waiting: list[int], freed: int | None) -> bool:
            """Walk on from some nodes. Only if no wanted leaf is reached, record what blocks."""
            newly_blocked = []
            while waiting:
                node = waiting.pop()
                if (tested := feature[node]) == LEAF:
                    return False
                is_free = tested == freed or tested not in blocked
                for child in (low[node], low[node] + 1):
                    if classes[child] & wanted_mask:
                        if is_free or cells[child] >> anchor_cells[tested] & 1:
                            waiting.append(child)
                        else:
                            newly_blocked.append((tested, child))
            for tested, child in newly_blocked:
                blocked[tested].append(child)
            return True

        if classes[_ROOT] & wanted_mask:
            reaches_no_wanted_leaf([_ROOT], None)
        for freed in order:
            if not blocked[freed] or reaches_no_wanted_leaf(blocked[freed].copy(), freed):
                del blocked[freed]
        return mask_of(blocked)

    def _all_contrasts(self, region: Region, wanted: Classes) -> list[FeatureSet]:
        """List the minimal contrasts, which are the minimal disagreements with a wanted path.

        Paths are taken by their number of changes, so each contrast comes before its supersets.
        """
        feature, low, _, cells, classes = self.paths
        anchor, wanted_mask = self._as_list(region.anchor), mask_of(wanted)
        _, kept, within = region
        minimal: list[FeatureSet] = []
        by_lowest_bit: dict[int, list[FeatureSet]] = {}
        # A level holds the nodes that need equally many changes, each with those changes.
        level: list[tuple[int, FeatureSet]] = [(_ROOT, 0)] if classes[_ROOT] & wanted_mask else []
        while level:
            next_level, contrasts = [], set()
            for node, changed in level:
                if (tested := feature[node]) == LEAF:
                    contrasts.add(changed)
                    continue
                anchor_bit = 1 << anchor[tested]
                allowed = anchor_bit if kept >> tested & 1 else within.get(tested, _ANY_CELL)
                for child in (low[node], low[node] + 1):
                    if classes[child] & wanted_mask and cells[child] & allowed:
                        if cells[child] & anchor_bit or changed >> tested & 1:
                            level.append((child, changed))
                        else:
                            next_level.append((child, changed | (1 << tested)))
            if 0 in contrasts:
                return [0]
            for contrast in sorted(contrasts):
                minimal.append(contrast)
                by_lowest_bit.setdefault(contrast & -contrast, []).append(contrast)
            level = [entry for entry in next_level if not _includes_any(entry[1], by_lowest_bit)]
        return minimal

    def _cheapest(self, region: Region, wanted: Classes, costs: Floats, most: int) -> Cheapest:
        """Run Dijkstra's search over the paths that force at most `most` features to move."""
        forced = self._forced_moves(region)
        if isinstance(forced, Empty) or len(forced) > most:
            return Cheapest(None, math.inf, final=True)
        feature, low, _, cells, classes = self.paths
        space, wanted_mask = self.space, mask_of(wanted)
        origin = self._cheapest_of_any_class(region, forced, costs)
        origin_cells, origin_costs = origin.tolist(), costs[space.places(origin)]
        origin_terms = tuple(origin_costs[origin_costs > 0].tolist())
        # An entry has its cost, a node, and its moves from the origin. It keeps what the moves add
        # to the cost as separate terms, so that `fsum` rounds only once.
        heap: list[tuple[float, int, tuple[float, ...], Moves]] = [(0.0, _ROOT, (), {})]
        while heap and classes[_ROOT] & wanted_mask:
            _, node, terms, moves = heapq.heappop(heap)
            # Follow the entry's point down the tree, and queue each branch that it does not take.
            while (tested := feature[node]) != LEAF:
                cell, first = moves.get(tested, origin_cells[tested]), low[node]
                node, other = (first, first + 1) if cells[first] >> cell & 1 else (first + 1, first)
                if classes[other] & wanted_mask:
                    options = cells[other] & allowed_cells(space, region, tested)
                    if options and len({*forced, *moves, tested}) <= most:
                        new_cell = self._cheapest_cell(region, costs, tested, options)
                        start = space.offsets.item(tested)
                        new_terms = (
                            *terms,
                            costs.item(start + new_cell),
                            -costs.item(start + cell),
                        )
                        entry = (
                            math.fsum(origin_terms + new_terms),
                            other,
                            new_terms,
                            {**moves, tested: new_cell},
                        )
                        heapq.heappush(heap, entry)
                if not classes[node] & wanted_mask:
                    break
            else:
                return Cheapest(_after(origin, moves), math.fsum(origin_terms + terms), final=True)
        return Cheapest(None, math.inf, final=True)

    def _cheapest_of_any_class(self, region: Region, forced: Moves, costs: Floats) -> Ints:
        """Return the cheapest point of the region. As a rule, that is the anchor."""
        space, point = self.space, region.anchor.copy()
        starts = space.offsets[:-1]
        has_cost = costs[starts + point] > 0
        if has_cost.any():
            by_feature_then_cost = np.lexsort((costs, np.arange(len(point)).repeat(space.sizes)))
            free = has_cost & ~unpack(region.kept, len(point))
            point = np.where(free, by_feature_then_cost[starts] - starts, point)
        for feature in region.within.keys() & {*forced, *has_cost.nonzero()[0].tolist()}:
            options = allowed_cells(space, region, feature)
            point[feature] = self._cheapest_cell(region, costs, feature, options)
        return point

    def _cheapest_cell(self, region: Region, costs: Floats, feature: int, options: CellSet) -> int:
        """Choose the cheapest of some cells of a feature, and among those the nearest."""
        if options.bit_count() == 1:
            return options.bit_length() - 1
        starts, anchor_cell = self.space.offsets, region.anchor.item(feature)
        cell_costs = costs[starts[feature] : starts[feature + 1]].tolist()
        return min(members(options), key=lambda cell: (cell_costs[cell], abs(cell - anchor_cell)))


def _after(cells: Ints, moves: Moves) -> Ints:
    """Return a copy of a point with some moves made."""
    moved = cells.copy()
    for feature, cell in moves.items():
        moved[feature] = cell
    return moved


def _includes_any(changed: FeatureSet, by_lowest_bit: Mapping[int, list[FeatureSet]]) -> bool:
    """Say whether a set includes one of some sets, which are filed under their lowest bit."""
    rest = changed
    while rest:
        lowest = rest & -rest
        for contrast in by_lowest_bit.get(lowest, ()):
            if contrast & changed == contrast:
                return True
        rest ^= lowest
    return False
