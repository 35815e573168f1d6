"""Choosing the model on which to prove an answer about a row that came in float32.

The search ran on a model whose cuts were moved to where the source's class changes for float32
numbers. The evidence is found on that model too, and the claim says how its numbers are read, so
that the checker can move the cuts by its own code.
"""

from functools import lru_cache, partial
from typing import Any

from xailogic.backends.workspace import Workspace
from xailogic.encode.float32 import Float32Reading
from xailogic.features.feature import locate_all
from xailogic.features.intake import BY_VALUE
from xailogic.models.model import Model
from xailogic.scope import LimitKind, Scope


def in_number_type(
    source: Workspace | Model, scope: Scope
) -> tuple[Workspace | Model, dict[str, Any]]:
    """Return what to prove a claim with this scope on, and the keys that the claim gains."""
    limits = {limit.kind: limit.features for limit in scope.limits}
    if LimitKind.FLOAT32 not in limits:
        return source, {}
    model = source.model if isinstance(source, Workspace) else source
    rescaled = list(limits.get(LimitKind.FLOAT32_STEPS, ()))
    rounded = list(dict.fromkeys([*limits[LimitKind.FLOAT32], *rescaled]))
    indices = [tuple(locate_all(model.features, names)) for names in (rounded, rescaled)]
    moved, stated = _moved(model, *indices), {"float32": {"rounded": rounded, "rescaled": rescaled}}
    if not isinstance(source, Workspace):
        return moved, stated
    with source.lock:
        variant = source.resource(("certified", *indices), partial(source.variant, moved, moved))
    return variant, stated


@lru_cache(maxsize=2)
def _moved(model: Model, rounded: tuple[int, ...], rescaled: tuple[int, ...]) -> Model:
    """Return the model with its cuts moved for float32 numbers in these features."""
    return Float32Reading(BY_VALUE, rounded, rescaled).applied(model)
