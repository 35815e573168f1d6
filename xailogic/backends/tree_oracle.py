"""The oracle on one decision tree, by walking its paths."""

import heapq
import math
from collections.abc import Mapping, Sequence

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.backends.oracle import (
    Cheapest,
    Classes,
    Empty,
    FeatureSet,
    Found,
    Oracle,
    Region,
    unpack,
)
from xailogic.backends.paths import Paths
from xailogic.features.space import CellSet, Space, mask_of, members
from xailogic.models.model import Model
from xailogic.models.trees import LEAF
from xailogic.solvers.deadline import Deadline

_FEW = 4
"""Past this many changes, one search for the fewest is quicker than a search for each number."""


class TreeOracle(Oracle):
    """Each call visits a node at most once, so it looks at the clock only as it starts."""

    name = "paths"

    def __init__(self, model: Model, space: Space) -> None:
        self.space, self.paths = space, Paths.of(model, space)
        self._anchor: tuple[Ints | None, list[int]] = (None, [])

    def _listed(self, anchor: Ints) -> list[int]:
        """An anchor as a list, kept because a search asks about the same one many times."""
        if self._anchor[0] is not anchor:
            self._anchor = (anchor, anchor.tolist())
        return self._anchor[1]

    def _start(self, region: Region) -> dict[int, int] | Empty:
        """The moves that bring the anchor into the region."""
        anchor = self._listed(region.anchor)
        moves = {}
        for feature, cells in region.within.items():
            if not cells:
                return Empty(1 << feature)
            if not cells >> anchor[feature] & 1:
                moves[feature] = next(members(cells))
        return moves

    def find(self, region: Region, wanted: Classes, deadline: Deadline) -> Found | Empty:
        deadline.check()
        moves = self._start(region)
        if isinstance(moves, Empty):
            return moves
        feature, low, _, cells, classes = self.paths
        anchor, kept, within = self._listed(region.anchor), region.kept, region.within
        goal, core = mask_of(wanted), 0
        waiting = [0] if classes[0] & goal else []
        while waiting:
            node = waiting.pop()
            if (tested := feature[node]) == LEAF:
                return self._found(node, region, moves)
            home, child = 1 << anchor[tested], low[node]
            allowed = home if kept >> tested & 1 else within.get(tested, -1)
            # The anchor's own branch goes on top, so that the point found changes little.
            for node in (child + 1, child) if cells[child] & home else (child, child + 1):
                if classes[node] & goal:
                    if cells[node] & allowed:
                        waiting.append(node)
                    else:
                        core |= 1 << tested
        return Empty(core)

    def _found(self, leaf: int, region: Region, moves: Mapping[int, int]) -> Found:
        paths, anchor, moved = self.paths, self._listed(region.anchor), dict(moves)
        node = leaf
        while node:
            cells, node = paths.cells[node], paths.parent[node]
            tested = paths.feature[node]
            if not cells >> moved.get(tested, anchor[tested]) & 1:
                cells &= region.within.get(tested, -1)
                moved[tested] = (cells & -cells).bit_length() - 1
        return Found(_moved(region.anchor, moved), mask_of(moved))

    def deleted(self, anchor: Ints, wanted: Classes, order: Sequence[int]) -> FeatureSet:
        """Freeing a feature walks on from the nodes that it alone has kept shut."""
        feature, low, _, cells, classes = self.paths
        home, goal = self._listed(anchor), mask_of(wanted)
        shut: dict[int, list[int]] = {tested: [] for tested in order}

        def stays_clear(waiting: list[int], freed: int) -> bool:
            met = []
            while waiting:
                if (tested := feature[node := waiting.pop()]) == LEAF:
                    return False
                for child in (low[node], low[node] + 1):
                    if classes[child] & goal:
                        if (
                            tested == freed
                            or tested not in shut
                            or cells[child] >> home[tested] & 1
                        ):
                            waiting.append(child)
                        else:
                            met.append((tested, child))
            for tested, child in met:
                shut[tested].append(child)
            return True

        stays_clear([0] if classes[0] & goal else [], LEAF)
        for freed in order:
            if not shut[freed] or stays_clear(shut[freed].copy(), freed):
                del shut[freed]
        return mask_of(shut)

    def contrasts(self, region: Region, wanted: Classes) -> list[FeatureSet]:
        feature, low, _, cells, classes = self.paths
        home, goal = self._listed(region.anchor), mask_of(wanted)
        _, kept, within = region
        minimal: list[FeatureSet] = []
        containing: dict[int, list[FeatureSet]] = {}
        # Paths are taken by their number of changes, so each contrast comes before its supersets.
        level: list[tuple[int, FeatureSet]] = [(0, 0)] if classes[0] & goal else []
        while level:
            following, found = [], set()
            for node, changed in level:
                if (tested := feature[node]) == LEAF:
                    found.add(changed)
                    continue
                allowed = 1 << home[tested] if kept >> tested & 1 else within.get(tested, -1)
                for child in (low[node], low[node] + 1):
                    if classes[child] & goal and cells[child] & allowed:
                        if cells[child] >> home[tested] & 1 or changed >> tested & 1:
                            level.append((child, changed))
                        else:
                            following.append((child, changed | 1 << tested))
            if 0 in found:
                return [0]
            for contrast in sorted(found):
                minimal.append(contrast)
                containing.setdefault(contrast & -contrast, []).append(contrast)
            level = [entry for entry in following if not _covers(entry[1], containing)]
        return minimal

    def find_few(
        self, region: Region, wanted: Classes, most: int, costs: Floats | None, deadline: Deadline
    ) -> Found | Empty | None:
        if most > _FEW:
            return None
        deadline.check()
        costs = self.space.changes(region.anchor) if costs is None else costs
        cells = self._cheapest(region, wanted, costs, most).cells
        return Empty(-1) if cells is None else Found.at(cells, region.anchor)

    def cheapest(
        self, region: Region, wanted: Classes, costs: Floats, deadline: Deadline
    ) -> Cheapest:
        return self._cheapest(region, wanted, costs, len(self.space))

    def _cheapest(self, region: Region, wanted: Classes, costs: Floats, most: int) -> Cheapest:
        """Among the points where the region and the path together force at most so many moves."""
        if isinstance(outside := self._start(region), Empty) or len(outside) > most:
            return Cheapest(None, math.inf, final=True)
        feature, low, _, cells, classes = self.paths
        starts, goal = self.space.offsets, mask_of(wanted)
        anchor = self._listed(region.anchor)

        def allowed(tested: int) -> CellSet:
            free = region.within.get(tested, self.space.axes[tested].everything)
            return 1 << anchor[tested] if region.kept >> tested & 1 else free

        def best(tested: int, among: CellSet) -> int:
            if not among & (among - 1):
                return among.bit_length() - 1
            own, home = costs[starts[tested] : starts[tested + 1]].tolist(), anchor[tested]
            return min(members(among), key=lambda cell: (own[cell], abs(cell - home)))

        origin = region.anchor.copy()
        if (dear := costs[starts[:-1] + origin] > 0).any():
            ranked = np.lexsort((costs, np.repeat(np.arange(len(origin)), self.space.sizes)))
            free = dear & ~unpack(region.kept, len(origin))
            origin = np.where(free, ranked[starts[:-1]] - starts[:-1], origin)
        for tested in region.within.keys() & {*outside, *dear.nonzero()[0].tolist()}:
            origin[tested] = best(tested, allowed(tested))
        home = origin.tolist()
        # Dijkstra's search over paths. An entry has its extra cost as exact terms, and its moves.
        heap: list[tuple[float, int, tuple[float, ...], dict[int, int]]] = [(0.0, 0, (), {})]
        paid = costs[starts[:-1] + origin]
        base = tuple(paid[paid > 0].tolist())
        while heap and classes[0] & goal:
            _, node, terms, moves = heapq.heappop(heap)
            while (tested := feature[node]) != LEAF:
                cell, stay = moves.get(tested, home[tested]), low[node]
                stay, other = (stay, stay + 1) if cells[stay] >> cell & 1 else (stay + 1, stay)
                if (
                    classes[other] & goal
                    and (among := cells[other] & allowed(tested))
                    and len({*outside, *moves, tested}) <= most
                ):
                    new, start = best(tested, among), starts.item(tested)
                    more = (*terms, costs.item(start + new), -costs.item(start + cell))
                    entry = (math.fsum(base + more), other, more, {**moves, tested: new})
                    heapq.heappush(heap, entry)
                if not classes[node := stay] & goal:
                    break
            else:
                return Cheapest(_moved(origin, moves), math.fsum(base + terms), final=True)
        return Cheapest(None, math.inf, final=True)


def _moved(cells: Ints, moves: Mapping[int, int]) -> Ints:
    moved = cells.copy()
    for feature, cell in moves.items():
        moved[feature] = cell
    return moved


def _covers(changed: FeatureSet, by_lowest: Mapping[int, list[FeatureSet]]) -> bool:
    """Whether a set includes one of some sets, which are filed under their lowest bit."""
    rest = changed
    while rest:
        lowest = rest & -rest
        for contrast in by_lowest.get(lowest, ()):
            if contrast & changed == contrast:
                return True
        rest ^= lowest
    return False
