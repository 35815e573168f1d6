"""The closed form that shows that no pair of instances breaks fairness or monotonicity.

The two instances share all but some features. So in any sum of the scores, each has the same *rest*
plus its own part. The rest lies in an interval, and only a few extreme pairs of parts need trying.
Constraints across features are left out, which can only add pairs. Scores are exact here, so the
claim is about instances whose class is certain, and about outputs before they are rounded.
"""

from collections.abc import Iterator
from fractions import Fraction
from itertools import permutations, product

from xailogic.certificates.core.absences import NoFall, NoPair, narrowed
from xailogic.certificates.core.features import Box
from xailogic.certificates.core.linear.model import Lead, LinearModel
from xailogic.certificates.core.linear.pieces import Domain, Piece, pieces_of
from xailogic.certificates.core.parsing import require

_MOST_INTERVALS = 100_000
"""Into how many intervals the rest may be cut, to bound the fall of an output."""


class Pairs:
    """The pairs of which an absence speaks."""

    def __init__(self, absence: NoPair) -> None:
        assert isinstance(absence.model, LinearModel)
        self.absence, self.model, width = absence, absence.model, len(absence.space.axes)
        box = absence.box if isinstance(absence, NoFall) else {}
        self.first = self._domain({f: cells for f, cells in box.items() if f < width})
        copies = dict(enumerate(absence.features, width))
        self.second = self._domain({copies[f]: cells for f, cells in box.items() if f in copies})

    def _domain(self, box: Box) -> Domain:
        space = self.absence.space
        cells = narrowed(space, self.absence.constraints, box)[0]
        return [pieces_of(self.model, f, axis, cells[f]) for f, axis in enumerate(space.axes)]

    def _added(self, lead: Lead, feature: int, *pieces: Piece) -> list[Fraction]:
        """Return what a feature adds to a sum at its extremes, the ends of some pieces."""
        ends = (end for piece in pieces for end in (piece.low, piece.high))
        return [lead.of(self.model.share(feature, end)) for end in ends]

    def _rest(self, lead: Lead) -> tuple[Fraction, Fraction]:
        """Return the least and the greatest that the intercept and the shared features add."""
        shared = set(range(len(self.first))).difference(self.absence.features)
        added = [self._added(lead, feature, *self.first[feature]) for feature in shared]
        base = lead.of(self.model.base)
        return base + sum(map(min, added)), base + sum(map(max, added))

    def _falls(self, lead: Lead) -> Iterator[tuple[Fraction, Fraction]]:
        """Yield the extreme parts of the first and the second instance, where the sum falls."""
        features, direction = self.absence.features, self.absence.direction
        if not all(self.first) or not all(self.second):
            return
        if not direction:
            most = sum(max(self._added(lead, f, *self.first[f])) for f in features)
            least = sum(min(self._added(lead, f, *self.second[f])) for f in features)
            parts = [(Fraction(most), Fraction(least))]
        else:
            (feature,), parts = features, []
            last = len(self.absence.space.axes[feature].cuts)
            for ours, theirs in product(self.first[feature], self.second[feature]):
                before, after = self._added(lead, feature, ours), self._added(lead, feature, theirs)
                if ours.cell == theirs.cell:
                    parts.append((before[0], after[1]) if direction > 0 else (before[1], after[0]))
                elif (theirs.cell - ours.cell) * direction > 0 and max(
                    ours.cell, theirs.cell
                ) <= last:
                    parts.append((max(before), min(after)))
        yield from ((before, after) for before, after in parts if before > after)

    def _crossings(self) -> Iterator[tuple[Lead, Fraction]]:
        """Yield a lead of the first of a barred pair, and a level that the second is below."""
        cutoffs, clashes = self.model.cutoffs, self.absence.clashes
        count = len(self.model.base)
        if cutoffs is None:
            for own, other in clashes:
                yield Lead(tuple((k == own) - (k == other) for k in range(count))), Fraction(0)
            return
        for (own, first), (other, second) in permutations(enumerate(cutoffs.labels), 2):
            if (first, second) in clashes and own > other:
                yield Lead((1,), Fraction(cutoffs.cuts[own - 1])), Fraction(cutoffs.cuts[other])
            elif (first, second) in clashes:
                yield Lead((-1,), -Fraction(cutoffs.cuts[own])), -Fraction(cutoffs.cuts[other - 1])

    def check(self) -> None:
        """Raise `Rejected` unless there is no pair that the absence rules out."""
        if isinstance(self.absence, NoFall):
            self._check_output()
        else:
            self._check_classes()

    def _check_classes(self) -> None:
        """Raise `Rejected` unless no rest puts the two instances in classes that clash."""
        for lead, below in self._crossings():
            for before, after in self._falls(lead):
                (least, most), start, end = self._rest(lead), lead.level - before, below - after
                require(start >= min(end, most) or end <= least, "the score can cross the boundary")

    def _check_output(self) -> None:
        """Raise `Rejected` unless the output falls by at most the gap, whatever the rest is."""
        model, gap, link = self.model, self.absence.gap, self.model.link
        require(len(model.base) == 1, "a gap among more than two classes has no certificate")
        lead = Lead((1,))
        for before, after in self._falls(lead):
            if link is not None and link.function == "identity" and not link.is_extended:
                fall = (before - after) / Fraction(link.divisor) * Fraction(link.scale)
                require(fall <= gap, "the output can fall by more than the gap")
                continue
            waiting = [self._rest(lead)]
            for _ in range(_MOST_INTERVALS):
                if not waiting:
                    break
                low, high = waiting.pop()
                highest, lowest = (
                    model.output(float(high + before)),
                    model.output(float(low + after)),
                )
                if not highest - lowest <= gap:
                    require(high - low > 1e-12, "the output can fall by more than the gap")
                    waiting += [(low, (low + high) / 2), ((low + high) / 2, high)]
            require(not waiting, "the output's fall is too near to the gap")
