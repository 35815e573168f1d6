"""scikit-learn estimators."""

from typing import Any

from xailogic.errors import ModelError
from xailogic.formats.imported import Imported
from xailogic.formats.sklearn_trees import READERS


def read_object(estimator: Any) -> Imported:
    name = type(estimator).__name__
    for kind in type(estimator).__mro__:
        if kind.__name__ in READERS:
            if not hasattr(estimator, "n_features_in_"):
                raise ModelError(f"this {name} is not fitted; call its fit method first")
            return Imported(READERS[kind.__name__](estimator))
    raise ModelError(f"{name} is not supported")
