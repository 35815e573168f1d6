"""Finds the instances that show a reason to be minimal, widest or cheapest, and a list complete."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from itertools import takewhile
from typing import Any

import numpy as np

from xailogic.algorithms.duality import Duality, Side
from xailogic.algorithms.enumeration import minimal_contrasts
from xailogic.algorithms.minimum import descend, refuter
from xailogic.backends.hitting_sets import HittingSets
from xailogic.backends.oracle import Empty, FeatureSet, Found, Region
from xailogic.backends.workspace import Case
from xailogic.certificates import reasons
from xailogic.certificates.claims import Reading, Rejected, require
from xailogic.encode.weights import feature_set
from xailogic.features.space import CellSet, members
from xailogic.models.storage import stored
from xailogic.results import Result
from xailogic.solvers import Deadline


def add_counterexamples(reading: Reading, case: Case, result: Result, deadline: Deadline) -> None:
    """Put them in the reading's claim."""
    finder, claim = _Finder(reading, case, deadline), reading.claim
    if result.kind == "principal-reasons":
        shown = [reading.written(entry["witness"]) for entry in result.details["ranking"]]
        claim["counterexamples"] = [*shown, *map(finder.written, finder.for_ranking())]
        return
    found = {"reasons": finder.for_reasons, "contrasts": finder.for_contrasts}
    claim["counterexamples"] = [*map(finder.written, found.get(result.kind, finder.for_reason)())]
    if result.kind == "inflated-reason" and result.holds:
        wider = reasons.widenings(reading, reasons.conditions(reading))
        claim["obstacles"] = [finder.written(finder.inside(box)) for box in wider]


class _Finder:
    def __init__(self, reading: Reading, case: Case, deadline: Deadline) -> None:
        self.reading, self.case, self.deadline = reading, case, deadline
        self.wanted = reading.classes("target" if "target" in reading.question else "against")
        self.allowed = sum(1 << feature for feature in reasons.allowed_features(reading))
        self._own = [1 << cell for cell in case.cells.tolist()]
        self._values: dict[tuple[int, int], Any] = {}

    def written(self, found: Found) -> dict[str, Any]:
        case = self.case
        if case.workspace.knowledge:
            return self.reading.written(case.workspace.instance(case.space, found.cells, case.row))
        changed = [
            (f, found.cells.item(f)) for f in np.flatnonzero(found.cells != case.cells).tolist()
        ]
        for feature, cell in set(changed).difference(self._values):
            axis = case.space.axes[feature]
            code = axis.typical(cell, case.row.point.item(feature))
            self._values[feature, cell] = stored(axis.feature.decode(code))
        return {case.workspace.names[place[0]]: self._values[place] for place in changed}

    def inside(self, box: Mapping[int, CellSet]) -> Found:
        within = {f: cells for f, cells in box.items() if cells != self._own[f]}
        region = Region(self.case.cells, sum(1 << f for f in box if f not in within), within)
        if isinstance(answer := self.case.oracle.find(region, self.wanted, self.deadline), Empty):
            raise Rejected("a counterexample that it needs does not exist")
        return answer

    def _changing(self, features: FeatureSet) -> Found:
        return self.inside(self.reading.keeping(members(self.case.everything & ~features)))

    def for_reason(self) -> Iterator[Found]:
        """One for each feature of a reason, then enough to rule out every cheaper reason."""
        reading = self.reading
        if not reading.answer["holds"]:
            yield self._changing(~self.allowed)
            return
        box = reasons.conditions(reading)
        yield from map(self.inside, reasons.without_each(reading, box))
        if reading.claim["kind"] != "minimum-reason":
            return
        refute, met = refuter(self.case, self.wanted, self.allowed, self.deadline), []

        def recorded(kept: FeatureSet) -> Found | Empty:
            if isinstance(answer := refute(kept), Found):
                require(answer.changed, "the reason is not sufficient")
                met.append(answer)
            return answer

        reason, weights = sum(1 << feature for feature in box), reasons.whole_weights(reading)
        with closing(HittingSets(weights, self.case.workspace.solver)) as hitting:
            *_, lightest = descend(hitting, recorded, reason, self.deadline)
        require(lightest.chosen == reason, "another reason weighs less")
        yield from met

    def for_reasons(self) -> Iterator[Found]:
        """Every minimal contrast, with the excluded features free to change as well."""
        with closing(Duality(self.case, self.wanted, members(self.allowed))) as duality:
            contrasts = list(duality.lazily(Side.CONTRAST, self.deadline))
        return (self._changing(contrast | ~self.allowed) for contrast in contrasts)

    def for_contrasts(self) -> Iterator[Found]:
        features = self.case.model.features
        return (self._changing(feature_set(features, own)) for own in self.reading.answer["sets"])

    def for_ranking(self) -> list[Found]:
        """The minimal contrasts that are smaller than the last reason's, or all of them."""
        answer, case = self.reading.answer, self.case
        end = len(case.space) + 1 if answer["no others"] else answer["ranking"][-1]["changes"]
        if end <= 1:
            return []
        excluded, costs = case.everything & ~self.allowed, np.ones(len(case.space))
        every = minimal_contrasts(case, self.wanted, self.deadline, True, excluded, costs)
        with closing(every):
            return list(takewhile(lambda found: found.changed.bit_count() < end, every))
