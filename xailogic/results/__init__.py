"""What questions return: `Result`, and a subclass of it for each kind of question."""

from xailogic.results.audits import (
    DependenceResult,
    FairnessResult,
    MonotonicityResult,
    PairResult,
    PropertyResult,
    RuleResult,
)
from xailogic.results.certificates import CertificateResult, CheckedClaim
from xailogic.results.changes import (
    ContrastResult,
    CounterfactualResult,
    RobustnessResult,
    SafeRadiusResult,
)
from xailogic.results.enumeration import Enumeration, ResultStream, unstarted
from xailogic.results.equivalence import EquivalenceResult
from xailogic.results.explanations import (
    AttributionResult,
    InflatedReasonResult,
    NecessaryResult,
    PrincipalReason,
    PrincipalReasonsResult,
    ProbableReasonResult,
    ReasonResult,
    RelevantResult,
)
from xailogic.results.queries import CountResult, OrderResult, ProgramResult, QueryResult
from xailogic.results.ranges import OutputRangeResult
from xailogic.results.result import Result, Status, class_for
from xailogic.results.rules import ClassRule, RulesResult
from xailogic.results.saving import jsonable

__all__ = [
    "AttributionResult",
    "CertificateResult",
    "CheckedClaim",
    "ClassRule",
    "ContrastResult",
    "CountResult",
    "CounterfactualResult",
    "DependenceResult",
    "Enumeration",
    "EquivalenceResult",
    "FairnessResult",
    "InflatedReasonResult",
    "MonotonicityResult",
    "NecessaryResult",
    "OrderResult",
    "OutputRangeResult",
    "PairResult",
    "PrincipalReason",
    "PrincipalReasonsResult",
    "ProbableReasonResult",
    "ProgramResult",
    "PropertyResult",
    "QueryResult",
    "ReasonResult",
    "RelevantResult",
    "Result",
    "ResultStream",
    "RobustnessResult",
    "RuleResult",
    "RulesResult",
    "SafeRadiusResult",
    "Status",
    "class_for",
    "jsonable",
    "unstarted",
]
