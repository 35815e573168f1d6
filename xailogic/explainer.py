"""The questions that can be asked about one model, a method for each.

The query compiler and the batch runner take longer to load than most answers take, so each is
imported by the first call that needs it.
"""

import os
from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from xailogic.algorithms.rectification import rectify
from xailogic.audits import read_audit, run_audit
from xailogic.models.model import Model
from xailogic.questions.attribution import Attribution
from xailogic.questions.counterfactual import Counterfactual, Counterfactuals
from xailogic.questions.dependence import Dependence
from xailogic.questions.explanations import Contrasts, Reasons
from xailogic.questions.fairness import Fairness
from xailogic.questions.inflated_reason import InflatedReason
from xailogic.questions.monotonicity import Monotonicity
from xailogic.questions.options import FeatureKey, Features, Weights, statement
from xailogic.questions.principal_reasons import PrincipalReasons
from xailogic.questions.probable_reason import ProbableReason
from xailogic.questions.query import Program, Query
from xailogic.questions.reason import Reason
from xailogic.questions.reasoner import Reasoner, finishing
from xailogic.questions.relevance import Necessary, Relevant
from xailogic.questions.robustness import Robustness, SafeRadius
from xailogic.questions.rule import Rule
from xailogic.results import (
    AttributionResult,
    ContrastResult,
    CounterfactualResult,
    CountResult,
    DependenceResult,
    Enumeration,
    FairnessResult,
    InflatedReasonResult,
    MonotonicityResult,
    NecessaryResult,
    PrincipalReasonsResult,
    ProbableReasonResult,
    ProgramResult,
    QueryResult,
    ReasonResult,
    RelevantResult,
    Result,
    RobustnessResult,
    RuleResult,
    SafeRadiusResult,
)
from xailogic.solvers import Deadline

if TYPE_CHECKING:
    from xailogic.batch import Batch


class Explainer(Reasoner):
    """Answers exact questions about a model. What its solvers learn carries over between calls.

    `solver` is "auto", "clingo", "z3", "pysat", an engine such as "pysat:glucose4", or "all" to
    cross-check the three. `time_limit` is in seconds for each call, and `None` lifts it. `assume`
    is background knowledge about every instance `x`. With `via`, solvers see the model translated
    into that language. `data`, a table or a file, tells every question what real rows look like.
    """

    def reason(
        self,
        row: Any,
        minimum: bool = False,
        weights: Weights = None,
        exclude: Features = (),
        *,
        rank: Iterable[Features] = (),
        against: Hashable = None,
    ) -> ReasonResult:
        """Features of the row that fix its class, or that rule out the class `against`.

        No feature can be dropped from the reason. With `minimum`, no reason weighs less. `rank`
        lists groups of features, the most wanted first.
        """
        return self.ask(
            Reason(minimum=minimum, weights=weights, exclude=exclude, rank=rank, against=against),
            row,
        )

    def inflated_reason(
        self,
        row: Any,
        minimum: bool = False,
        weights: Weights = None,
        exclude: Features = (),
        *,
        rank: Iterable[Features] = (),
        against: Hashable = None,
        data: Any = None,
    ) -> InflatedReasonResult:
        """A reason whose conditions are as wide as they can be, with its coverage of `data`."""
        return self.ask(
            InflatedReason(
                minimum=minimum,
                weights=weights,
                exclude=exclude,
                rank=rank,
                against=against,
                data=data,
            ),
            row,
        )

    def probable_reason(
        self, row: Any, share: float = 0.95, *, data: Any = None, confidence: float = 0.999
    ) -> ProbableReasonResult:
        """Features under which at least a share of the completions have the row's class.

        Free features are uniform over their cells, or follow their frequencies in `data`. The share
        is exact on a tree or over few completions, and otherwise holds with `confidence`.
        """
        return self.ask(ProbableReason(share=share, confidence=confidence, data=data), row)

    def principal_reasons(
        self,
        row: Any,
        limit: int | None = 4,
        *,
        exclude: Features = (),
        groups: Mapping[str, Features] | None = None,
        target: Hashable = None,
    ) -> PrincipalReasonsResult:
        """The features most responsible for the row's class, in order, in `details["ranking"]`.

        `groups` maps the wording of each reason code to its features. A code is named only once.
        """
        question = PrincipalReasons(limit=limit, exclude=exclude, groups=groups, target=target)
        return self.ask(question, row)

    def reasons(
        self,
        row: Any,
        limit: int | None = None,
        *,
        smallest: bool = False,
        weights: Weights = None,
        exclude: Features = (),
        against: Hashable = None,
    ) -> Enumeration[ReasonResult]:
        """Every subset-minimal reason; with `smallest`, by increasing weight."""
        return self.ask(
            Reasons(
                limit=limit, smallest=smallest, weights=weights, exclude=exclude, against=against
            ),
            row,
        )

    def contrasts(
        self,
        row: Any,
        limit: int | None = None,
        *,
        smallest: bool = False,
        weights: Weights = None,
        exclude: Features = (),
        target: Hashable = None,
    ) -> Enumeration[ContrastResult]:
        """Every subset-minimal set of features whose change can give another class, or `target`."""
        return self.ask(
            Contrasts(
                limit=limit, smallest=smallest, weights=weights, exclude=exclude, target=target
            ),
            row,
        )

    def relevant(self, row: Any) -> RelevantResult:
        """The features that are in some minimal reason."""
        return self.ask(Relevant(), row)

    def necessary(self, row: Any) -> NecessaryResult:
        """The features that are in every minimal reason."""
        return self.ask(Necessary(), row)

    def attribution(self, row: Any, limit: int | None = None) -> AttributionResult:
        """Each feature's share of the minimal reasons, in `details["shares"]`."""
        return self.ask(Attribution(limit=limit), row)

    def counterfactual(
        self,
        row: Any,
        target: Hashable = None,
        distance: str = "l0",
        weights: Weights = None,
        frozen: Features = (),
        where: str | None = None,
        *,
        probability: float | None = None,
        margin: float | None = None,
    ) -> CounterfactualResult:
        """The nearest instance of the target class, or of any other class.

        `where` constrains it as `x`, with `u` for the row. With `probability`, the target's
        probability must be at least that. With `margin`, the class holds while each number is off
        by that much. With a population, values stay in its range and at its precision, and
        distances and the margin count standard deviations.
        """
        return self.ask(
            Counterfactual(
                target=target,
                probability=probability,
                margin=margin,
                distance=distance,
                weights=weights,
                frozen=frozen,
                where=where,
            ),
            row,
        )

    def counterfactuals(
        self,
        row: Any,
        limit: int | None = 3,
        target: Hashable = None,
        distance: str = "l0",
        weights: Weights = None,
        frozen: Features = (),
        where: str | None = None,
        *,
        probability: float | None = None,
        margin: float | None = None,
    ) -> Enumeration[CounterfactualResult]:
        """Counterfactuals, nearest first. Each leaves alone the earlier ones' largest moves."""
        return self.ask(
            Counterfactuals(
                limit=limit,
                target=target,
                probability=probability,
                margin=margin,
                distance=distance,
                weights=weights,
                frozen=frozen,
                where=where,
            ),
            row,
        )

    def robustness(
        self,
        row: Any,
        radius: float,
        distance: str = "linf",
        weights: Weights = None,
        frozen: Features = (),
    ) -> RobustnessResult:
        """Whether every instance within the radius has the row's class. The ball is closed."""
        return self.ask(
            Robustness(radius=radius, distance=distance, weights=weights, frozen=frozen), row
        )

    def safe_radius(
        self, row: Any, distance: str = "linf", weights: Weights = None, frozen: Features = ()
    ) -> SafeRadiusResult:
        """The row is robust at every radius below the result's `cost`, and at no larger one."""
        return self.ask(SafeRadius(distance=distance, weights=weights, frozen=frozen), row)

    def monotonicity(
        self, feature: FeatureKey, increasing: bool = True, *, gap: float | None = None
    ) -> MonotonicityResult:
        """Whether raising a feature never moves the class down `model.classes`, or never up.

        With `gap`, whether it never moves the probability that way by more.
        """
        return self.ask(Monotonicity(feature=feature, increasing=increasing, gap=gap))

    def fairness(
        self, features: Features, row: Any = None, *, gap: float | None = None
    ) -> FairnessResult:
        """Whether changing only these features never changes any class, or the row's.

        With `gap`, whether it never moves a probability by more.
        """
        return self.ask(Fairness(features=features, gap=gap), row)

    def dependence(self) -> DependenceResult:
        """The features whose change alone changes the class of some instance."""
        return self.ask(Dependence())

    def check_rule(
        self, when: str | None = None, then: Any = None, never: Any = None
    ) -> RuleResult:
        """Whether every instance `x` that meets `when` has the class `then`, or never `never`."""
        return self.ask(Rule(when=when, then=then, never=never))

    def rectify(self, when: str, then: Hashable) -> Model:
        """The model that gives the class `then` wherever `when` holds, and unchanged elsewhere."""
        with self.workspace.lock, finishing("the model was rectified"):
            deadline = Deadline.after(self.time_limit)
            premise = statement("when", when, self.model, deadline)
            return rectify(self.workspace, premise, then, deadline)

    def audit(self, path: str | os.PathLike[str]) -> list[Result]:
        """The result of each property in a TOML file, with its name in `details["property"]`."""
        return [result for _, result in run_audit(self, read_audit(path))]

    def query(self, text: str, /, **bindings: Any) -> QueryResult:
        """Answer a formula of the query language. A free variable with no binding is solved for."""
        return cast(QueryResult, self.ask(Query(text=text, bindings=bindings)))

    def run(self, program: str | Path, /, **bindings: Any) -> ProgramResult:
        """Solve a logic program, given as text or a path."""
        return cast(ProgramResult, self.ask(Program(text=program, bindings=bindings)))

    def answers(
        self, text: str | Path, /, limit: int | None = None, program: bool = False, **bindings: Any
    ) -> Enumeration[QueryResult | ProgramResult]:
        """Every answer of a query, or of a logic program if `program` or a path to a .lp file."""
        kind = Program if _is_program(text, program) else Query
        question = kind(text=text, bindings=bindings, every=True, limit=limit)
        return cast(Enumeration[QueryResult | ProgramResult], self.ask(question))

    def count(self, text: str | Path, /, program: bool = False, **bindings: Any) -> CountResult:
        """How many answers `answers` would list. The result's `count` is an exact integer."""
        kind = Program if _is_program(text, program) else Query
        return cast(CountResult, self.ask(kind(text=text, bindings=bindings, count=True)))

    def compile(self, text: str | Path, /, to: str, program: bool = False, **bindings: Any) -> str:
        """A query or a logic program as a stock solver's file: lp, smt2, cnf, wcnf or qdimacs."""
        from xailogic.dtfoil.export.exports import compiled_text

        with self.workspace.lock, finishing("the query was compiled"):
            deadline = Deadline.after(self.time_limit)
            return compiled_text(
                self.workspace, text, bindings, to, _is_program(text, program), deadline
            )

    def explain_many(self, rows: Any, kind: str = "reason", **options: Any) -> "Batch":
        """One question about each row of a table or a file, with that method's options.

        It also takes `jobs`, `output`, `resume` and `progress`.
        """
        from xailogic.batch import explain_many

        return explain_many(self, rows, kind, **options)


def _is_program(text: str | Path, program: bool) -> bool:
    return program or (isinstance(text, Path) and text.suffix == ".lp")
