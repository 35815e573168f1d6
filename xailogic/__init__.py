"""Exact answers about classifiers, by logic.

Public names load on first use, so that the command line starts quickly.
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
    from xailogic.results import Enumeration as Enumeration
    from xailogic.results import Result as Result
    from xailogic.results import Status as Status
    from xailogic.translations.equivalence import equivalent as equivalent
    from xailogic.translations.errors import Mismatch as Mismatch
    from xailogic.translations.map import route as route
    from xailogic.translations.translate import translate as translate

if not os.path.isdir(os.path.join(__path__[0], "solvers")):
    # A checkout without symbolic links has `solvers/` only beside the package.
    __path__.append(os.path.dirname(__path__[0]))

_HOMES = {
    "BMP": "models.model",
    "BNN": "models.model",
    "Batch": "batch",
    "Certificate": "certificates",
    "Enumeration": "results",
    "Explainer": "explainer",
    "Feature": "features.feature",
    "Mismatch": "translations.errors",
    "Model": "models.model",
    "Question": "questions",
    "Result": "results",
    "Status": "results",
    "bench": "comparison",
    "binarised_network": "importers.networks",
    "cactus": "report.cactus",
    "certify": "prover",
    "check": "certificates",
    "check_order": "dtfoil.solving.axioms",
    "equivalent": "translations.equivalence",
    "html_report": "report.page",
    "load": "importers.load",
    "plot": "report.plots",
    "route": "translations.map",
    "translate": "translations.translate",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'xailogic' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"xailogic.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
