"""Targeted searches for a minimal contrast that contains a given feature, on models with cells.

A *contrast* (CXp) is a set of features whose change can give a row another class, here called a
*wanted* one. A `Case` is the row, placed in the model's *cells*: the ranges of values that the
model does not tell apart. A *box* limits some features to sets of cells.

The two searches decide whether the feature is relevant without enumerating every explanation. Both
rest on one fact. The point of such a contrast *needs* the feature's change: it has a wanted class,
and gets the row's class back when that feature alone is restored. It also changes no other minimal
contrast in full, so each contrast that turns up on the way rules out more candidates.
"""

from collections import deque
from collections.abc import Iterator
from contextlib import closing
from functools import partial, reduce
from operator import and_

from xailogic.algorithms.deletion import minimal_contrast
from xailogic.algorithms.duality import Duality, Side
from xailogic.algorithms.relevance import ContrastSearch
from xailogic.algorithms.sensitivity import Sensitivity
from xailogic.backends.oracle import Classes, FeatureSet, Found, NearSearch, Region, pack
from xailogic.backends.pairs.pair_solver import PairSolver
from xailogic.backends.workspace import Case
from xailogic.encode.knowledge import Box
from xailogic.encode.self_composition import Difference
from xailogic.features.space import mask_of, members
from xailogic.models.trees import Trees
from xailogic.solvers.deadline import Deadline


def contrast_search(case: Case) -> ContrastSearch | None:
    """Choose the targeted search for a row, if there is a sound one."""
    if case.has_knowledge:
        # Restoring one feature may then break the knowledge, and so show nothing.
        return None
    body = case.model.inner.tree_body
    if body is not None and case.solver == "auto":
        return partial(_search_trees, case, body.trees)
    return partial(_search_pairs, case)


def _search_trees(
    case: Case, trees: Trees, duality: Duality, feature: int, deadline: Deadline
) -> Iterator[FeatureSet]:
    """Search the boxes in which the trees could need the feature's change.

    The point must keep a feature of every known contrast. So the search branches, as DPLL does, on
    which feature of a known contrast is kept, and asks the oracle once all of them are hit.
    """
    contrasts = duality.minimal[Side.CONTRAST]
    # Boxes that force the same changes on the row are merged, and go by those changes.
    boxes: dict[FeatureSet, Box] = {}
    for box in Sensitivity(case, trees, feature).boxes(deadline):
        forced = mask_of(f for f, cells in box.items() if not cells >> case.cells.item(f) & 1)
        boxes[forced] = _hull(boxes.get(forced, box), box)
    # A branch has the features that it keeps, those that it changes, and the boxes still possible.
    waiting = deque([(0, 1 << feature, list(boxes))])
    while waiting:
        deadline.check()
        kept, changed, possible = waiting.pop()
        possible = [
            forced
            for forced in possible
            if not forced & kept and contrasts.subset_of(forced | changed) is None
        ]
        if not possible:
            continue
        changed |= reduce(and_, possible)
        if (missed_contrast := contrasts.smallest_missed(kept, ignored=changed)) is not None:
            for choice in sorted(
                members(missed_contrast & ~changed), key=contrasts.count, reverse=True
            ):
                waiting.append((kept | (1 << choice), changed, possible))
                changed |= 1 << choice
            continue
        hull = reduce(_hull, (boxes[forced] for forced in possible))
        found = _find_near(case, _region(case, kept, changed, hull), duality.wanted, deadline)
        if found is not None:
            yield _shrunk(case, found, feature, duality.wanted, deadline) & duality.universe
            waiting.append((kept, changed, possible))
            # Going on from the oldest branch keeps the search from staying in one barren corner.
            waiting.rotate(-1)


def _hull(first: Box, second: Box) -> Box:
    """Return the smallest box that holds two boxes."""
    return {f: cells | second[f] for f, cells in first.items() if f in second}


def _region(case: Case, kept: FeatureSet, changed: FeatureSet, box: Box) -> Region:
    """Return the points of a box that keep some features of the row and change some others."""
    within = {f: cells for f, cells in box.items() if not kept >> f & 1}
    for f in members(changed):
        within[f] = within.get(f, case.space.axes[f].everything) & ~(1 << case.cells.item(f))
    return Region(case.cells, kept, within)


def _find_near(case: Case, region: Region, wanted: Classes, deadline: Deadline) -> Found | None:
    """Find a wanted point of a region, with few changes if the oracle can see to that."""
    answer = case.oracle.shortcut(NearSearch(), region, wanted, deadline)
    if answer is None:
        answer = case.oracle.find(region, wanted, deadline)
    return answer if isinstance(answer, Found) else None


def _shrunk(
    case: Case, found: Found, feature: int, wanted: Classes, deadline: Deadline
) -> FeatureSet:
    """Return a minimal contrast among a point's changes. Most lack the feature, so try it first."""
    restored = Region(case.cells, (case.everything & ~found.changed) | (1 << feature))
    found = _find_near(case, restored, wanted, deadline) or found
    return minimal_contrast(case.oracle, case.cells, wanted, found, deadline).changed


def _search_pairs(
    case: Case, duality: Duality, feature: int, deadline: Deadline
) -> Iterator[FeatureSet]:
    """Ask a solver for two points that differ in the feature alone, and in their class.

    The first point has the row's value of the feature and the row's class. Contrasts without the
    feature are recorded here, so that at most one is yielded and the solver is closed before it.
    """
    contrasts = duality.minimal[Side.CONTRAST]
    class_changes = frozenset((case.label, other) for other in duality.wanted)
    difference = Difference(1 << feature, class_changes)
    with closing(PairSolver(case.workspace, case.space, difference, deadline)) as pair_solver:
        keep_literals = [
            at[cell] for at, cell in zip(pair_solver.first.at, case.cells.tolist(), strict=True)
        ]
        contrasts_sent = 0
        while True:
            for contrast in contrasts.sets[contrasts_sent:]:
                pair_solver.session.add_clause([keep_literals[f] for f in members(contrast)])
            contrasts_sent = len(contrasts.sets)
            if (pair := pair_solver.find(deadline, [keep_literals[feature]])) is None:
                return
            changed = pack(pair[1] != case.cells) & duality.universe
            # Contrasts are shrunk in the reverse order, so this tries the feature last.
            duality.order.sort(key=lambda f: f != feature)
            contrast = duality.shrunk(Side.CONTRAST, changed, deadline)
            if contrast >> feature & 1:
                break
            duality.record(Side.CONTRAST, contrast)
    yield contrast
