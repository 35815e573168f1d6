"""A model's decision in words: the names of its classes, and the threshold between them."""

import math
from collections.abc import Hashable, Iterable, Mapping

import numpy as np

from xailogic.errors import ModelError
from xailogic.features.dates import python_value
from xailogic.features.extents import plain, shortest
from xailogic.models.linear import Linear
from xailogic.models.model import Model
from xailogic.models.outputs import cuts_value, renamed, with_link
from xailogic.models.sums import Scored

ClassNames = Iterable[Hashable] | Mapping[Hashable, Hashable]


def with_class_names(model: Model, names: ClassNames) -> Model:
    """Return the model with new names for its classes.

    A list follows the order of `model.classes`. A mapping gives the new name of each label in it.
    """
    if isinstance(names, Mapping):
        given = {model.inner.class_index(label): name for label, name in names.items()}
        classes = tuple(given.get(index, label) for index, label in enumerate(model.classes))
    elif isinstance(names, Iterable) and not isinstance(names, str | set):
        classes = tuple(map(python_value, names))
    else:
        raise ModelError("classes must list a name for each class, or map labels to names")
    if len(classes) != len(model.classes):
        raise ModelError(f"{len(classes)} names are given for the classes {list(model.classes)}")
    if odd := [name for name in classes if not isinstance(name, str | int | float)]:
        raise ModelError(f"a class is named by text or a number, not {odd[0]!r:.60}")
    return renamed(model, classes)


def threshold(model: Model) -> str | None:
    """Describe the cut-off that gives the class, or return None if there is none.

    An example is "class = bad where the probability is above 0.3".
    """
    body = with_link(model.inner.body)
    if body is None or body.cutoffs is None or not body.cutoffs.cuts:
        return None
    cuts, labels = body.cutoffs.cuts, body.cutoffs.labels
    name = "output" if body.link.function == "margin" or cuts_value(model) else "probability"
    if len(body.base) > 2 or body.cutoffs.output < len(body.base) - 1:
        name += f" of the source's class number {body.cutoffs.output + 1}"
    sides = zip(("above", "below"), cuts, strict=False)
    words = " and ".join(f"{side} {plain(_output_at(body, cut))}" for side, cut in sides)
    return f"class = {plain(model.classes[labels[1]])} where the {name} is {words}"


def _output_at(body: Scored | Linear, cut: float) -> float:
    """Return a short number between the outputs on the two sides of a cut on the score."""
    kind, output = body.base.dtype.type, body.cutoffs.output if body.cutoffs else 0
    scores = np.array([kind(cut), np.nextafter(kind(cut), kind(math.inf))])
    below, above = body.link(scores[:, None].repeat(len(body.base), axis=1))[:, output].tolist()
    return shortest(below, above)
