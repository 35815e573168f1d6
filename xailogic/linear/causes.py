"""Each feature's part in a row's class: the smallest minimal contrast that contains it.

With the gains of `oracle.py`, a feature is in a minimal contrast exactly if some set of other
features falls short of the class, and reaches it together with that feature. The smallest such set
gives a minimal contrast, since one with a needless feature could be made smaller. Finding it is a
subset-sum problem, solved by depth-first search from the largest gains. A feature that is in a
minimal contrast is a *cause*, and the other features of that contrast are its *partners*.
"""

import heapq
from collections.abc import Generator, Iterator, Sequence

import numpy as np

from xailogic.algorithms.duality import Duality
from xailogic.algorithms.relevance import ContrastSearch
from xailogic.algorithms.responsibility import Cause
from xailogic.arrays import Floats
from xailogic.backends.oracle import FeatureSet
from xailogic.features.space import mask_of, members
from xailogic.linear.box import WithinRounding
from xailogic.linear.oracle import Gains
from xailogic.linear.workspace import LinearCase
from xailogic.solvers.deadline import Deadline


def leverage(case: LinearCase, target: int | None) -> dict[int, float]:
    """Return the most that each feature can lower the row's margin, or raise that of `target`.

    The margin is a lead over the nearest rival class, or over a cut-off. No value becomes missing.
    """
    box, shares = case.box, case.closed_forms.shares
    pieces = box.node.pieces.present(range(len(shares)))
    ends = box.weighted_scores(np.eye(len(box.band))).at_ends(pieces)
    scores = shares.sum(axis=0) + box.form.body.base
    ways = box.form.ways([case.label if target is None else target])

    def margin(changed: Floats) -> Floats:
        leads = [way.leads(changed).min(axis=-1, initial=np.finfo(float).max) for way in ways]
        return np.asarray(np.max(leads, axis=0))

    most = np.zeros(len(shares))
    if ways:
        rises = margin(scores + ends - shares[pieces.owner]) - margin(scores)
        np.maximum.at(most, pieces.owner, (-rises if target is None else rises).max(axis=0))
    return dict(enumerate(abs(most).tolist()))


def causes(row: Gains, order: Sequence[int], deadline: Deadline) -> Generator[Cause, None, None]:
    """Yield the features of `order` that are causes, the most responsible first."""
    partners = _Partners(row, order, deadline)
    # The heap has each feature under the fewest partners that are not yet ruled out for it.
    waiting = [(0, place) for place, feature in enumerate(order) if row.gains[feature].any()]
    while waiting:
        count, place = heapq.heappop(waiting)
        feature = order[place]
        if (needed := partners.fewest(feature)) > count:
            heapq.heappush(waiting, (needed, place))
        elif (contrast := partners.contrast(feature, count)) is not None:
            yield Cause(feature, contrast)
        elif count < partners.most:
            heapq.heappush(waiting, (count + 1, place))


def targeted_search(case: LinearCase) -> ContrastSearch | None:
    """Return the search for a minimal contrast with a given feature, if the row has gains."""
    row = case.closed_forms.closed_form(case.others)
    if row is None:
        return None

    def search(duality: Duality, feature: int, deadline: Deadline) -> Iterator[FeatureSet]:
        partners = _Partners(row, list(members(duality.universe)), deadline)
        if not row.gains[feature].any():
            return
        for count in range(partners.fewest(feature), partners.most + 1):
            if (contrast := partners.contrast(feature, count)) is not None:
                yield contrast
                return

    return search


class _Partners:
    """Searches for the features that a cause needs beside it."""

    def __init__(self, row: Gains, usable: Sequence[int], deadline: Deadline) -> None:
        self._row, self._deadline = row, deadline
        # A feature that is a contrast by itself is nobody's partner.
        is_short = np.asarray((row.leads + row.gains <= row.bands).all(axis=1))
        features = np.array(usable, dtype=np.int64)
        features = features[is_short[features]]
        self._orders = [
            features[(-gains).argsort(kind="stable")][: np.count_nonzero(gains)]
            for gains in row.gains[features].T
        ]
        """For each inequality, the possible partners, from the largest gain down."""
        self._totals = [
            np.append(0.0, row.gains[order, way].cumsum()) for way, order in enumerate(self._orders)
        ]
        self.most = max(map(len, self._orders))
        """No cause has more partners than this."""

    def fewest(self, feature: int) -> int:
        """Return a lower bound on the number of a feature's partners."""
        lacks = -self._row.leads - self._row.bands - self._row.gains[feature]
        return min(
            int(totals.searchsorted(lack)) for totals, lack in zip(self._totals, lacks, strict=True)
        )

    def contrast(self, feature: int, count: int) -> FeatureSet | None:
        """Return a feature with `count` partners that reach a wanted class only with it."""
        row, is_doubtful = self._row, False
        for way, order in enumerate(self._orders):
            order = order[order != feature]
            # The partners must add up to between `start` and `end`.
            end, band = -row.leads.item(way), row.bands.item(way)
            start = end - row.gains.item(feature, way)
            if start >= end:
                continue
            for chosen in self._subsets(row.gains[order, way], count, start - band, end + band):
                partners = order[chosen]
                without = row.leads + row.gains[partners].sum(axis=0)
                if (without < -row.bands).all() and without[way] + row.gains[feature, way] > band:
                    return mask_of([feature, *partners.tolist()])
                is_doubtful |= bool((without <= row.bands).all())
        if is_doubtful:
            raise WithinRounding
        return None

    def _subsets(self, gains: Floats, count: int, low: float, high: float) -> Iterator[list[int]]:
        """Yield each choice of `count` falling gains whose sum lies between two ends."""
        values, totals, size = gains.tolist(), np.append(0.0, gains.cumsum()).tolist(), len(gains)
        chosen: list[int] = []
        sums, place = [0.0], 0
        while True:
            left = count - len(chosen)
            if left == 0 and low <= sums[-1] <= high:
                yield chosen.copy()
            # The next gains are the most that can be added, and the last ones are the least.
            if (
                left
                and place + left <= size
                and sums[-1] + totals[place + left] - totals[place] >= low
            ):
                if sums[-1] + values[place] + totals[size] - totals[size - left + 1] <= high:
                    chosen.append(place)
                    sums.append(sums[-1] + values[place])
                place += 1
            elif chosen:
                self._deadline.check()
                place = chosen.pop() + 1
                sums.pop()
            else:
                return
