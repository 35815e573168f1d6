"""The features that are in some minimal reason of a row, and those that are in all of them."""

from collections import deque
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial, reduce
from operator import and_, or_
from typing import NamedTuple

from xailogic.algorithms.deletion import minimal_contrast
from xailogic.algorithms.duality import Duality, Side
from xailogic.algorithms.enumeration import all_features
from xailogic.algorithms.sensitivity import Sensitivity
from xailogic.backends.oracle import FeatureSet, Found, Region, pack
from xailogic.backends.pairs.search import PairSolver
from xailogic.backends.workspace import Case
from xailogic.encode.knowledge import Box
from xailogic.encode.self_composition import Difference
from xailogic.features.space import mask_of, members
from xailogic.models.trees import Trees
from xailogic.solvers.deadline import Deadline, OutOfTime

_PATIENCE = 40
"""How many explanations may bring no new feature before each one left is decided alone."""


class Decided(NamedTuple):
    proved: FeatureSet
    undecided: FeatureSet
    """The features that were still open when time ran out."""


def necessary_features(case: Case, deadline: Deadline) -> Decided:
    """A feature is in every minimal reason when changing it alone can change the class."""
    undecided = case.everything if case.workspace.knowledge else mask_of(case.order)
    proved = 0
    with suppress(OutOfTime):
        for feature in members(undecided):
            region = Region(case.cells, case.everything ^ 1 << feature)
            proved |= isinstance(case.oracle.find(region, case.others, deadline), Found) << feature
            undecided ^= 1 << feature
    return Decided(proved, undecided)


def relevant_features(case: Case, deadline: Deadline) -> Decided:
    """A feature is in some minimal reason exactly when it is in some minimal contrast."""
    with closing(all_features(case)) as duality:
        excluded = 0
        with suppress(OutOfTime):
            for excluded in _irrelevant(duality, deadline):  # noqa: B007
                pass
        proved = _seen(duality)
        return Decided(proved, duality.universe & ~proved & ~excluded)


def _seen(duality: Duality) -> FeatureSet:
    return reduce(or_, (features for side in duality.minimal for features in side.sets), 0)


def _irrelevant(duality: Duality, deadline: Deadline) -> Iterator[FeatureSet]:
    """Ever more features that are in no explanation, until the others have been seen in one."""
    seen, stalled, side = 0, 0, Side.CONTRAST
    # With knowledge, undoing one change can leave no instance, and a pair shows nothing.
    while seen != duality.universe and (stalled < _PATIENCE or duality.case.workspace.knowledge):
        # Deletion keeps what it tries last, and contrasts are shrunk in the reverse order.
        duality.order.sort(key=lambda f: seen >> f & 1, reverse=side is Side.REASON)
        if duality.all_contrasts or not duality.step(side, deadline):
            yield duality.universe
            return
        before, seen = seen, _seen(duality)
        for old in duality.minimal[side].sets[-1:]:
            while duality.exchange(side, old, duality.universe & ~seen, deadline):
                seen = _seen(duality)
        side = side.other
        stalled = stalled + 1 if seen == before else 0
    workspace, contrasts = duality.case.workspace, duality.minimal[Side.CONTRAST]
    body = workspace.model.tree_body if workspace.solver == "auto" else None
    seek = _seek_by_pairs if body is None else partial(_seek_in_trees, body.trees)
    excluded, left = 0, members(duality.universe & ~seen)
    # The features take turns, so that a hard one keeps no other undecided.
    searches = deque((feature, seek(duality, feature, deadline)) for feature in left)
    while searches:
        feature, search = searches.popleft()
        if contrasts.count(feature):
            continue
        if (contrast := next(search, None)) is None:
            yield (excluded := excluded | 1 << feature)
        else:
            duality.record(Side.CONTRAST, contrast)
            searches.append((feature, search))


def _seek_in_trees(
    trees: Trees, duality: Duality, feature: int, deadline: Deadline
) -> Iterator[FeatureSet]:
    """New minimal contrasts, each to be recorded. One has the feature, if any does.

    Its point lies in a box where the feature's change is needed, and keeps a feature of every other
    contrast. So the search branches, as DPLL does, on which feature of a known contrast is kept.
    """
    case, contrasts = duality.case, duality.minimal[Side.CONTRAST]
    boxes: dict[FeatureSet, Box] = {}
    for box in Sensitivity(case, trees, feature).boxes(deadline):
        changes = mask_of(f for f, cells in box.items() if not cells >> case.cells.item(f) & 1)
        boxes[changes] = _hull(boxes.get(changes, box), box)
    waiting = deque([(0, 1 << feature, list(boxes))])
    while waiting:
        deadline.check()
        kept, changed, live = waiting.pop()
        live = [own for own in live if not own & kept and contrasts.within(own | changed) is None]
        if not live:
            continue
        changed |= reduce(and_, live)
        if (known := contrasts.tightest(kept, changed)) is not None:
            for f in sorted(members(known & ~changed), key=contrasts.count, reverse=True):
                waiting.append((kept | 1 << f, changed, live))
                changed |= 1 << f
            continue
        region = _region(case, kept, changed, reduce(_hull, (boxes[own] for own in live)))
        if (found := _near(duality, region, deadline)) is not None:
            yield _shrunk(duality, found, feature, deadline)
            waiting.append((kept, changed, live))
            # Going on from the oldest branch keeps the search from staying in one barren corner.
            waiting.rotate(-1)


def _region(case: Case, kept: FeatureSet, changed: FeatureSet, box: Box) -> Region:
    within = {f: cells for f, cells in box.items() if not kept >> f & 1}
    for f in members(changed):
        within[f] = within.get(f, case.space.axes[f].everything) & ~(1 << case.cells.item(f))
    return Region(case.cells, kept, within)


def _shrunk(duality: Duality, found: Found, feature: int, deadline: Deadline) -> FeatureSet:
    """A minimal contrast among a point's changes. Most lack the feature, so it is tried first."""
    case = duality.case
    without = Region(case.cells, case.everything & ~found.changed | 1 << feature)
    found = _near(duality, without, deadline) or found
    found = minimal_contrast(case.oracle, case.cells, duality.wanted, found, deadline)
    return found.changed & duality.universe


def _hull(first: Box, second: Box) -> Box:
    return {f: cells | second[f] for f, cells in first.items() if f in second}


def _near(duality: Duality, region: Region, deadline: Deadline) -> Found | None:
    """A wanted point of a region, with few changes."""
    oracle, asked = duality.case.oracle, (region, duality.wanted, deadline)
    answer = oracle.find_near(*asked) or oracle.find(*asked)
    return answer if isinstance(answer, Found) else None


def _seek_by_pairs(duality: Duality, feature: int, deadline: Deadline) -> Iterator[FeatureSet]:
    """A minimal contrast with a feature, if any, from among the points that need its change.

    Such a point has another class, and the row's class once the feature is put back. It changes
    all of no smaller contrast, so each of those that turns up rules out more candidates.
    """
    case, contrasts = duality.case, duality.minimal[Side.CONTRAST]
    difference = Difference(1 << feature, frozenset((case.label, c) for c in duality.wanted))
    with closing(PairSolver(case.workspace, case.space, difference, deadline)) as pairs:
        at_home = [at[cell] for at, cell in zip(pairs.first.at, case.cells.tolist(), strict=True)]
        told = 0
        while True:
            for contrast in contrasts.sets[told:]:
                pairs.session.add_clause([at_home[f] for f in members(contrast)])
            told = len(contrasts.sets)
            if (pair := pairs.find(deadline, [at_home[feature]])) is None:
                return
            changed = pack(pair[1] != case.cells) & duality.universe
            duality.order.sort(key=lambda f: f != feature)
            if (contrast := duality.shrunk(Side.CONTRAST, changed, deadline)) >> feature & 1:
                break
            duality.record(Side.CONTRAST, contrast)
    yield contrast
