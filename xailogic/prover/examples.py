"""Finding the examples that show a reason minimal, widest or lightest, and a list complete.

An *example* is an instance that the checker runs through the model. A *box* is a set of cells
for each of some features, and a `Case` is one row with its cells and its oracle. A *contrast* is
a set of features whose change can give a wanted class.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import takewhile
from typing import Any

import numpy as np

from xailogic.algorithms.duality import Duality, Side
from xailogic.algorithms.enumeration import minimal_contrasts
from xailogic.algorithms.minimum import descend, refuter
from xailogic.backends.hitting_sets import HittingSets
from xailogic.backends.oracle import Empty, FeatureSet, Found, Region
from xailogic.backends.workspace import Case, Workspace
from xailogic.certificates.core.claims import Claim as ReadClaim
from xailogic.certificates.core.claims import Instances
from xailogic.certificates.core.parsing import Rejected, require
from xailogic.certificates.core.reasons import Reason
from xailogic.certificates.library import library_constraint, library_space
from xailogic.features.constraints import Stated
from xailogic.features.extents import Extent
from xailogic.features.space import CellSet, mask_of, members
from xailogic.models.model import Model
from xailogic.prover.statements import Asked, Statement, Values
from xailogic.results.claims import Claim
from xailogic.solvers import Deadline


class WithExamples(Statement):
    """Writes one claim with all its evidence but the proofs. It implements `ClaimWriter`."""

    _workspace_type: type[Workspace] = Workspace

    def __init__(self, source: Workspace | Model, asked: Asked, deadline: Deadline) -> None:
        super().__init__(source.model if isinstance(source, Workspace) else source, asked)
        self.source, self.deadline = source, deadline

    @contextmanager
    def _finder(self, claim: Claim) -> Iterator["Finder"]:
        """Open a search of a claim's scope, on the user's own solvers if they have that scope."""
        read_claim, source = ReadClaim(self.checked, claim), self.source
        has_same_knowledge = isinstance(
            source, Workspace
        ) and source.assume == self.asked.options.get("assume")
        if isinstance(source, Workspace) and has_same_knowledge and not read_claim.scope.one_hot:
            with source.lock:
                yield self._finder_on(read_claim, source)
            return
        knowledge = tuple(
            Stated("", library_constraint(constraint))
            for constraint in read_claim.scope.constraints
        )
        with closing(self._workspace_type(self.model, knowledge=knowledge)) as workspace:
            yield self._finder_on(read_claim, workspace)

    def _finder_on(self, claim: ReadClaim, workspace: Workspace) -> "Finder":
        """Make the finder, on a case of the row that has the checker's cells."""
        case, cells = workspace.case(self.read_row()), Instances(claim).space
        pairs = zip(cells.axes, case.space.axes, strict=True)
        if any((a.cuts, a.missing) != (b.cuts, b.missing) for a, b in pairs):
            case = workspace.case(case.row, library_space(cells, self.model.features))
        return self._finder_type(self, claim, case)

    @property
    def _finder_type(self) -> type["Finder"]:
        return Finder

    def reason(
        self, rule: Mapping[int, Extent] | None, *, widest: bool = False, lightest: bool = False
    ) -> Claim:
        """Claim a reason, with an example for each feature, widening and lighter rival."""
        claim = super().reason(rule, widest=widest, lightest=lightest)
        with self._finder(claim) as finder:
            reason = Reason(finder.claim)
            found = list(map(finder.inside, reason.example_boxes()))
            if lightest and rule is not None:
                found += finder.against_lighter(reason)
            return {**claim, "examples": list(map(finder.written, found))}

    def listing(self, kind: str, sets: Sequence[Sequence[str]]) -> Claim:
        """Claim a complete list, with an example for each minimal contrast."""
        claim = super().listing(kind, sets)
        with self._finder(claim) as finder:
            if kind == "contrasts":
                contrasts = [mask_of(self.checked.read_features(list(names))) for names in sets]
            else:
                contrasts = finder.every_contrast()
            return {**claim, "examples": [finder.written(finder.changing(c)) for c in contrasts]}

    def ranking(
        self, entries: Sequence[tuple[str, Sequence[str], Values]], complete: bool
    ) -> Claim:
        """Claim a ranking, with an example for each minimal contrast that could bear on it."""
        claim = super().ranking(entries, complete)
        with self._finder(claim) as finder:
            end = len(self.names) + 1 if complete else len(entries[-1][1])
            smaller = map(finder.written, finder.contrasts_under(end))
            return {**claim, "examples": [*claim["examples"], *smaller]}

    def query(self, holds: bool, values: Mapping[str, Sequence[Any]], cost: float | None) -> Claim:
        """Claim the answer to a query, with the moves that show it."""
        from xailogic.prover.queries import moves_for

        claim = super().query(holds, values, cost)
        return {**claim, "examples": moves_for(ReadClaim(self.checked, claim), self.deadline)}


class Finder:
    """Asks the oracle for instances of the classes that a claim's question names."""

    def __init__(self, writer: WithExamples, claim: ReadClaim, case: Case) -> None:
        self.writer, self.claim, self.case, self.deadline = writer, claim, case, writer.deadline
        self.wanted = claim.model.read_classes(claim.question["classes"])
        self.excluded = mask_of(claim.model.read_features(claim.question["exclude"]))
        self.allowed = self.case.everything & ~self.excluded
        self._row_cell_sets = [1 << cell for cell in self.case.cells.tolist()]
        self._values: dict[tuple[int, int], Any] = {}

    def written(self, found: Found) -> dict[str, Any]:
        """Return an instance in the cells that were found, as a claim writes it."""
        case = self.case
        if case.workspace.knowledge:
            return self.writer.instance(case.workspace.instance(case.space, found.cells, case.row))
        changed = np.flatnonzero(found.cells != case.cells).tolist()
        changes = [(feature, found.cells.item(feature)) for feature in changed]
        for feature, cell in set(changes).difference(self._values):
            code = case.space.axes[feature].typical(cell, case.row.point.item(feature))
            self._values[feature, cell] = self.writer.value(feature, code)
        return {
            self.writer.names[feature]: self._values[feature, cell] for feature, cell in changes
        }

    def inside(self, box: Mapping[int, CellSet]) -> Found:
        """Find an instance of a wanted class inside a box."""
        within = {
            feature: cells
            for feature, cells in box.items()
            if cells != self._row_cell_sets[feature]
        }
        region = Region(self.case.cells, mask_of(box.keys() - within.keys()), within)
        answer = self.case.oracle.find(region, self.wanted, self.deadline)
        if isinstance(answer, Empty):
            raise Rejected("an example that it needs does not exist")
        return answer

    def changing(self, features: FeatureSet) -> Found:
        """Find an instance of a wanted class that keeps the row's cells in all other features."""
        return self.inside(
            {f: self._row_cell_sets[f] for f in members(self.case.everything & ~features)}
        )

    def against_lighter(self, reason: Reason) -> list[Found]:
        """Find enough instances to rule out every reason that weighs less."""
        refute, examples = refuter(self.case, self.wanted, self.allowed, self.deadline), []

        def recorded(kept: FeatureSet) -> Found | Empty:
            """Try to refute a candidate reason, and keep the instance that does so."""
            if isinstance(answer := refute(kept), Found):
                require(answer.changed, "the reason is not sufficient")
                examples.append(answer)
            return answer

        kept = mask_of(reason.rule)
        with closing(HittingSets(reason.whole_weights(), self.case.workspace.solver)) as hitting:
            *_, lightest = descend(hitting, recorded, kept, self.deadline)
        require(lightest.chosen == kept, "another reason weighs less")
        return examples

    def every_contrast(self) -> list[FeatureSet]:
        """List the minimal contrasts, each with the excluded features, which no reason keeps."""
        with closing(Duality(self.case, self.wanted, members(self.allowed))) as duality:
            return [
                contrast | self.excluded
                for contrast in duality.lazily(Side.CONTRAST, self.deadline)
            ]

    def contrasts_under(self, size: int) -> list[Found]:
        """Find an instance for each minimal contrast that has fewer than so many features."""
        if size <= 1:
            return []
        costs = np.ones(len(self.case.space))
        every = minimal_contrasts(self.case, self.wanted, self.deadline, True, self.excluded, costs)
        with closing(every):
            return list(takewhile(lambda found: found.changed.bit_count() < size, every))
