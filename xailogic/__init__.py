"""Exact answers about classifiers, by logic.

Start with `Explainer`, which has a method for each question: why this prediction, what would change
it, and whether the model is fair, monotone or robust. `load` reads a model from scikit-learn,
XGBoost, LightGBM, CatBoost or a file. `equivalent` compares two models, `translate` rewrites one in
another model language, and `certify` writes evidence that `check` verifies.

Examples
--------
>>> import xailogic as xl
>>> from xailogic.examples import loan_model
>>> ex = xl.Explainer(loan_model())
>>> ex.reason({"age": 30, "income": 50, "debt": 35, "owner": 0}).conditions()
['debt >= 21', 'owner = 0']
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from xailogic.errors import DataError as DataError
from xailogic.errors import Disagreement as Disagreement
from xailogic.errors import LimitError as LimitError
from xailogic.errors import ModelError as ModelError
from xailogic.errors import QueryError as QueryError
from xailogic.errors import SolverError as SolverError
from xailogic.errors import Undecided as Undecided
from xailogic.errors import XailogicError as XailogicError

if TYPE_CHECKING:
    from xailogic.batch import Batch as Batch
    from xailogic.certificates import Certificate as Certificate
    from xailogic.certificates import check as check
    from xailogic.comparison import bench as bench
    from xailogic.dtfoil.solving.axioms import check_order as check_order
    from xailogic.explainer import Explainer as Explainer
    from xailogic.features.feature import Feature as Feature
    from xailogic.importers.load import load as load
    from xailogic.importers.networks import binarised_network as binarised_network
    from xailogic.models.model import BMP as BMP
    from xailogic.models.model import BNN as BNN
    from xailogic.models.model import Model as Model
    from xailogic.prover import certify as certify
    from xailogic.questions import Question as Question
    from xailogic.report.cactus import cactus as cactus
    from xailogic.report.page import html_report as html_report
    from xailogic.report.plots import plot as plot
    from xailogic.results import AttributionResult as AttributionResult
    from xailogic.results import CertificateResult as CertificateResult
    from xailogic.results import ContrastResult as ContrastResult
    from xailogic.results import CounterfactualResult as CounterfactualResult
    from xailogic.results import CountResult as CountResult
    from xailogic.results import DependenceResult as DependenceResult
    from xailogic.results import Enumeration as Enumeration
    from xailogic.results import EquivalenceResult as EquivalenceResult
    from xailogic.results import FairnessResult as FairnessResult
    from xailogic.results import InflatedReasonResult as InflatedReasonResult
    from xailogic.results import MonotonicityResult as MonotonicityResult
    from xailogic.results import NecessaryResult as NecessaryResult
    from xailogic.results import OrderResult as OrderResult
    from xailogic.results import PairResult as PairResult
    from xailogic.results import PrincipalReason as PrincipalReason
    from xailogic.results import PrincipalReasonsResult as PrincipalReasonsResult
    from xailogic.results import ProbableReasonResult as ProbableReasonResult
    from xailogic.results import ProgramResult as ProgramResult
    from xailogic.results import PropertyResult as PropertyResult
    from xailogic.results import QueryResult as QueryResult
    from xailogic.results import ReasonResult as ReasonResult
    from xailogic.results import RelevantResult as RelevantResult
    from xailogic.results import Result as Result
    from xailogic.results import RobustnessResult as RobustnessResult
    from xailogic.results import RuleResult as RuleResult
    from xailogic.results import SafeRadiusResult as SafeRadiusResult
    from xailogic.results import Status as Status
    from xailogic.scope import Scope as Scope
    from xailogic.translations.equivalence import equivalent as equivalent
    from xailogic.translations.errors import Mismatch as Mismatch
    from xailogic.translations.map import route as route
    from xailogic.translations.translate import translate as translate

__version__ = "0.1.0"

if not os.path.isdir(os.path.join(__path__[0], "solvers")):
    # A checkout without symbolic links has `solvers/` only beside the package.
    __path__.append(os.path.dirname(__path__[0]))

_MODULES = {
    "batch": ("Batch",),
    "certificates": ("Certificate", "check"),
    "comparison": ("bench",),
    "dtfoil.solving.axioms": ("check_order",),
    "explainer": ("Explainer",),
    "features.feature": ("Feature",),
    "importers.load": ("load",),
    "importers.networks": ("binarised_network",),
    "models.model": ("BMP", "BNN", "Model"),
    "prover": ("certify",),
    "questions": ("Question",),
    "report.cactus": ("cactus",),
    "report.page": ("html_report",),
    "report.plots": ("plot",),
    "results": (
        "AttributionResult",
        "CertificateResult",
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
        "RobustnessResult",
        "RuleResult",
        "SafeRadiusResult",
        "Status",
    ),
    "scope": ("Scope",),
    "translations.equivalence": ("equivalent",),
    "translations.errors": ("Mismatch",),
    "translations.map": ("route",),
    "translations.translate": ("translate",),
}
"""The public names that each module holds."""
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
_ERRORS = (
    "DataError",
    "Disagreement",
    "LimitError",
    "ModelError",
    "QueryError",
    "SolverError",
    "Undecided",
    "XailogicError",
)

if not TYPE_CHECKING:
    __all__ = sorted([*_HOMES, *_ERRORS])


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that the command line starts quickly."""
    if name not in _HOMES:
        raise AttributeError(f"module 'xailogic' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"xailogic.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*_HOMES, *_ERRORS, "__version__"]
