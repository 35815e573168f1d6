"""A model's decision in words: the names of its classes, and the threshold between them."""

import math
from collections.abc import Hashable, Iterable, Mapping

import numpy as np

from xailogic.errors import ModelError
from xailogic.features.extents import plain, shortest
from xailogic.models.model import Model
from xailogic.models.outputs import cuts_value, renamed, scored
from xailogic.models.sums import Scored

ClassNames = Iterable[Hashable] | Mapping[Hashable, Hashable]


def with_class_names(model: Model, names: ClassNames) -> Model:
    """A list follows `model.classes`. A mapping gives the new name of each label that it has."""
    if isinstance(names, Mapping):
        given = {model.class_index(label): name for label, name in names.items()}
        classes = tuple(given.get(index, label) for index, label in enumerate(model.classes))
    elif isinstance(names, Iterable) and not isinstance(names, str | set):
        classes = tuple(name.item() if isinstance(name, np.generic) else name for name in names)
    else:
        raise ModelError("classes must list a name for each class, or map labels to names")
    if len(classes) != len(model.classes):
        raise ModelError(f"{len(classes)} names are given for the classes {list(model.classes)}")
    if odd := [name for name in classes if not isinstance(name, str | int | float)]:
        raise ModelError(f"a class is named by text or a number, not {odd[0]!r:.60}")
    return renamed(model, classes)


def threshold(model: Model) -> str | None:
    """Such as "class = bad where the probability is above 0.3", if a cut-off gives the class."""
    body = scored(model.body)
    if body is None or body.cutoffs is None or not body.cutoffs.cuts:
        return None
    cuts, labels = body.cutoffs.cuts, body.cutoffs.labels
    name = "output" if body.link.function == "margin" or cuts_value(model) else "probability"
    if len(body.base) > 2 or body.cutoffs.output < len(body.base) - 1:
        name += f" of the source's class number {body.cutoffs.output + 1}"
    sides = zip(("above", "below"), cuts, strict=False)
    words = " and ".join(f"{side} {plain(_level(body, cut))}" for side, cut in sides)
    return f"class = {plain(model.classes[labels[1]])} where the {name} is {words}"


def _level(body: Scored, cut: float) -> float:
    """A short number between the outputs on the two sides of a cut."""
    kind, output = body.base.dtype.type, body.cutoffs.output if body.cutoffs else 0
    scores = np.array([kind(cut), np.nextafter(kind(cut), kind(math.inf))])
    below, above = body.link(scores[:, None].repeat(len(body.base), axis=1))[:, output].tolist()
    return shortest(below, above)
