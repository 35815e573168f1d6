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
from typing import Any

__version__ = "0.1.0"

if not os.path.isdir(os.path.join(__path__[0], "solvers")):
    # A checkout without symbolic links has `solvers/` only beside the package.
    __path__.append(os.path.dirname(__path__[0]))

_MODULES = {
    "batch": "Batch",
    "certificates.document": "Certificate",
    "checking": "check",
    "comparison": "bench",
    "dtfoil.solving.axioms": "check_order",
    "errors": (
        "DataError Disagreement LimitError ModelError QueryError SolverError Undecided"
        " XailogicError"
    ),
    "explainer": "Explainer",
    "features.feature": "Feature",
    "importers.load": "load",
    "importers.networks": "binarised_network",
    "models.model": "BMP BNN Model",
    "prover": "certify",
    "questions": "Question",
    "report.cactus": "cactus",
    "report.page": "html_report",
    "report.plots": "plot",
    "results": (
        "AttributionResult CertificateResult CheckedClaim ContrastResult CounterfactualResult"
        " CountResult DependenceResult Enumeration EquivalenceResult FairnessResult"
        " InflatedReasonResult MonotonicityResult NecessaryResult OrderResult OutputRangeResult"
        " PairResult"
        " PrincipalReason PrincipalReasonsResult ProbableReasonResult ProgramResult"
        " PropertyResult QueryResult ReasonResult RelevantResult Result RobustnessResult"
        " RuleResult SafeRadiusResult Status"
    ),
    "rows.transformed": "Transformed",
    "results.rules": "ClassRule RulesResult",
    "scope": "Scope",
    "translations.equivalence": "equivalent",
    "translations.errors": "Mismatch",
    "translations.map": "route",
    "translations.translate": "translate",
}
"""The public names that each module holds. `__init__.pyi` lists them for type checkers."""
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that the command line starts quickly."""
    if name not in _HOMES:
        raise AttributeError(f"module 'xailogic' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"xailogic.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
