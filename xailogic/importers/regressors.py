"""Import the wrappers that only regressors have, and a scorecard as a regressor of its points."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from xailogic.importers.context import Context
from xailogic.importers.imported import Imported
from xailogic.importers.pipelines import read_scorecard


def _several_outputs(wrapper: Any, context: Context) -> Imported:
    """Import a MultiOutputRegressor, as the member that gives the chosen output."""
    position = context.output.position(len(wrapper.estimators_))
    imported = context.read(wrapper.estimators_[position]).inside(wrapper)
    assert imported.source is not None
    source = replace(imported.source, labelling=lambda outputs: np.asarray(outputs)[:, position])
    return replace(imported, source=source)


READERS: dict[str, Callable[[Any, Context], Imported]] = {
    "MultiOutputRegressor": _several_outputs,
    "Scorecard": read_scorecard,
}
"""The importers, by the name of the class that an estimator derives from."""
