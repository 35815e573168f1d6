"""`load`: from an estimator or a file to a model."""

import json
import os
from importlib import import_module
from pathlib import Path
from typing import Any

from xailogic.errors import LimitError, ModelError
from xailogic.formats.declarations import Groups, Names, with_data, with_declarations
from xailogic.formats.imported import Imported
from xailogic.models.model import Model
from xailogic.models.outputs import REGRESSION, with_cutoff

LARGEST_FILE = 1 << 30


def load(
    source: Any,
    data: Any = None,
    trust_pickle: bool = False,
    *,
    integers: Names = (),
    booleans: Names = (),
    missing: Names = (),
    one_hot: Groups | None = None,
    above: float | None = None,
    below: float | None = None,
    label: object = None,
) -> Model:
    """The model of an estimator, a Pipeline, a booster or a file."""
    if isinstance(source, Model):
        model = source
    elif isinstance(source, str | os.PathLike):
        model = _read_file(Path(source)).model
    else:
        model = _read_object(source).model
    if data is not None:
        model = with_data(model, data)
    if integers or booleans or missing or one_hot:
        model = with_declarations(model, integers, booleans, missing, one_hot or {})
    if above is not None or below is not None or label is not None:
        return with_cutoff(model, above, below, label)
    if model.classes == REGRESSION:
        raise ModelError("a regressor needs a cut-off to explain: give above, below or both")
    return model


def _read_object(source: Any) -> Imported:
    for kind in type(source).__mro__:
        if (home := kind.__module__.partition(".")[0]) in ("xgboost", "sklearn"):
            found: Imported = import_module(f"xailogic.formats.{home}_models").read_object(source)
            return found
    raise ModelError(f"{type(source).__name__} is not a supported model")


def _read_file(path: Path) -> Imported:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise LimitError(f"{path} is larger than the limit of 1 GiB")
        document = json.loads(path.read_bytes())
        if document.get("format") == "xailogic-model":
            return Imported(import_module("xailogic.formats.saved").read(document))
        name = "xgboost_models" if "learner" in document else "foil_trees"
        found: Imported = import_module(f"xailogic.formats.{name}").read_document(document)
        return found
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ModelError(f"{path} is damaged: {error}") from None
