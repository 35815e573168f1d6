"""Dependence: the features whose change alone changes the class of some instance."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from xailogic.algorithms.dependence import influential_features
from xailogic.answering import about_model
from xailogic.backends.pairs.search import PairSearch
from xailogic.backends.workspace import Workspace
from xailogic.features.space import mask_of
from xailogic.linear.audits import record_influence
from xailogic.linear.workspace import LinearWorkspace
from xailogic.models.output_names import regressor_name
from xailogic.questions.question import AboutModel, Essence
from xailogic.results import DependenceResult, Result, Status
from xailogic.solvers.deadline import Deadline, OutOfTime


@dataclass(frozen=True, kw_only=True)
class Dependence(AboutModel[DependenceResult]):
    """The question of `Explainer.dependence`."""

    kind = "dependence"
    needs_classes = False

    def answer(self, workspace: Workspace, deadline: Deadline) -> DependenceResult:
        search = PairSearch.of(workspace)
        answer = about_model(DependenceResult, workspace)
        # If time runs out, the search still holds the features that it has decided.
        with suppress(OutOfTime):
            if isinstance(workspace, LinearWorkspace):
                record_influence(workspace, deadline)
            else:
                influential_features(workspace, deadline)
        proved = mask_of(feature for feature, matters in search.influence.items() if matters)
        undecided = workspace.read & ~mask_of(search.influence)
        count = f"{proved.bit_count()} of {len(workspace.names)} features"
        depends = f"The {regressor_name(workspace.model.classes) or 'class'} depends on"
        status, summary = Status.SOLVED, f"{depends} {count}, and provably on no other."
        if undecided:
            status = Status.FEASIBLE if proved else Status.UNKNOWN
            summary = f"{depends} at least {count}. Time ran out before all were decided."
        return answer(
            status,
            proved,
            summary=summary,
            depends_on=workspace.named(proved),
            never_matters=workspace.named(workspace.space.everything & ~(proved | undecided)),
            undecided=workspace.named(undecided),
            solver=search.name,
        )

    def essence(self, results: Sequence[Result], complete: bool) -> Essence:
        return results[0].indices
