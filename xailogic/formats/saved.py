"""Reading the JSON that `Model.save` writes."""

from typing import Any

from xailogic.errors import ModelError
from xailogic.features.conditions import check_cuts
from xailogic.models.inner import InnerModel
from xailogic.models.model import Model, assemble
from xailogic.models.registry import BODY_TYPES
from xailogic.models.storage import VERSION, restored_fields


def read(document: dict[str, Any]) -> Model:
    """Restore a model from the parsed JSON of its file."""
    if (version := document.get("version")) != VERSION:
        raise ModelError(f"the model has format version {version!r}, and only {VERSION} is known")
    parts = restored_fields(document, InnerModel, "model", BODY_TYPES)
    try:
        return checked(assemble(**parts))
    except (OverflowError, MemoryError):
        raise ModelError("the model refers to a feature or a condition far past its last") from None


def checked(model: Model) -> Model:
    """Return a model from a file, after the checks that only a damaged file can fail."""
    for number, condition in enumerate(model.inner.conditions):
        check_cuts(condition.cuts, f"condition {number}")
    model.inner.body.check()
    return model
