"""The number behind a model's answers, and the classifiers that cut-offs on it make.

That number is a regressor's output, or the probability of one of a classifier's classes.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self, cast

import numpy as np

from xailogic.arrays import Array, Floats
from xailogic.errors import QueryError
from xailogic.features.extents import plain
from xailogic.models.combinations import Combination
from xailogic.models.combinations.one_sum import as_combination
from xailogic.models.linear import Linear
from xailogic.models.model import Model, altered
from xailogic.models.output_names import UNNAMED, marker, range_words, regressor_name
from xailogic.models.outputs import (
    NOT_LINEAR,
    between,
    cuts_value,
    is_cut,
    marked_as_value,
    with_cutoff,
    with_link,
)
from xailogic.models.sums import Cutoffs, Ensemble, Scored, ScoredTree


def output_name(model: Model) -> str | None:
    """Return the name of the value that a regressor gives, or that a model's classes are ranges of.

    Return None for any other model.
    """
    name = regressor_name(model.classes)
    if name is not None or not cuts_value(model):
        return name
    words = range_words(model.classes[-1])
    return UNNAMED if words is None else words.name


def uncut(model: Model) -> Model:
    """Return the regressor whose value a model cuts off, or else the model itself."""
    name, body = output_name(model), with_link(model.inner.body)
    if name is None or model.inner.is_regressor or not isinstance(body, Ensemble | Linear):
        return model
    if isinstance(body, Linear):
        return altered(model, classes=marker(name), body=replace(body, cutoffs=None))
    body = replace(body, cutoffs=None)
    is_tree = isinstance(model.inner.body, ScoredTree)
    return altered(model, classes=marker(name), body=ScoredTree.of(body) if is_tree else body)


def refuse_regressor(model: Model, subject: str) -> None:
    """Raise a QueryError if some work that needs classes is given a regressor."""
    if model.inner.is_regressor:
        raise QueryError(
            f"{subject} is about classes, and a regressor has none: load it with a cut-off, as"
            " above= or below=, or ask output_range for the bounds of its output"
        )


@dataclass(frozen=True, eq=False)
class Output:
    """A regressor's value, or the probability of the class with this `index`."""

    model: Model
    index: int = 0

    @classmethod
    def of(cls, model: Model, label: Hashable = None) -> Self:
        """Find the output that a user means. Of two classes, that is by default the second's."""
        model = uncut(model)
        if model.inner.is_regressor:
            if label is not None:
                raise QueryError(f"a regressor has no class {label!r}")
            return cls(model)
        body = with_link(model.inner.body)
        if isinstance(body, Linear) and len(body.base) > 1:
            raise QueryError(NOT_LINEAR)
        if is_cut(model):
            raise QueryError("the model's probability has a cut-off already; load it without one")
        if body is None or body.link.function == "margin":
            raise QueryError("the model gives only classes, and has no output or probability")
        if label is None and len(model.classes) != 2:
            raise QueryError(f"say whose probability is meant: one of {list(model.classes)}")
        return cls(model, 1 if label is None else model.inner.class_index(label))

    @property
    def name(self) -> str:
        """What a sentence calls it, such as "price" or "probability of class bad"."""
        own = regressor_name(self.model.classes)
        return own or f"probability of class {plain(self.model.classes[self.index])}"

    @cached_property
    def body(self) -> Scored:
        """The model's trees, in a form whose link gives this output."""
        # A linear body has no trees, but the link and the base are all that is asked of it.
        body = cast(Scored, with_link(self.model.inner.body))
        if isinstance(body, Ensemble) and body.link.function in ("softmax", "logits"):
            return Combination.of_softmax(body, Cutoffs((), (0,)))
        if isinstance(body, Ensemble) and body.link.calibrator is not None:
            return as_combination(body)
        return body

    @property
    def score(self) -> int:
        """The index of the score that it depends on."""
        return 0 if len(self.body.base) == 1 else self.index

    @property
    def direction(self) -> int:
        """1 if it rises with its score. With one score, the first of two classes has -1."""
        is_first_of_two = len(self.model.classes) == 2 and self.index == 0
        return -1 if is_first_of_two and len(self.body.base) == 1 else 1

    def of_scores(self, scores: Array) -> Floats:
        """Compute the output from some values of its score."""
        link, kind = self.body.link, self.body.base.dtype
        columns = np.repeat(scores.astype(kind)[:, None], len(self.body.base), axis=1)
        if self.direction < 0 and link.function == "samme":
            return link(-columns)[:, 0].astype(np.float64)
        values = link(columns)[:, self.score]
        return (values if self.direction > 0 else 1 - values).astype(np.float64)

    def at(self, points: Floats) -> Floats:
        """Compute the output at each point."""
        if self.model.inner.is_regressor:
            return self.model.inner.outputs(points)
        if isinstance(linear := self.model.inner.body, Linear):
            return self.of_scores(linear.scores(self.model.inner.table.on(points))[:, 0])
        leaves = self.body.trees.reach(self.model.inner.table.on(points))
        return self.of_scores(self.body.scores(leaves)[:, self.score])

    def beyond(self, level: float, sign: int) -> Model:
        """Build the model whose class 1 says that the output, times `sign`, is above `level`."""
        low, high = (level, math.inf) if sign > 0 else (-math.inf, -level)
        return between(self.model, self.index, low, high, (0, 1))

    def within(self, low: float, high: float) -> Model:
        """Build the model whose second class says that a regressor's value is from low to high."""
        inside = f"{low} <= {self.name} <= {high}"
        classes = f"not ({inside})", inside
        under, over = math.nextafter(low, -math.inf), math.nextafter(high, math.inf)
        return marked_as_value(between(self.model, 0, under, over, classes), classes)


class Cutoff(NamedTuple):
    """The range of an output that one question is about. An end that is None is open."""

    above: float | None = None
    below: float | None = None
    label: Hashable = None
    """For a classifier, the class whose probability is cut."""
    inclusive: bool = False
    """Whether both ends belong to the range."""

    def applied(self, model: Model) -> Model:
        """Build the classifier whose second class says that a model's output is in the range."""
        output = Output.of(model, self.label)
        if not self.inclusive:
            return with_cutoff(output.model, self.above, self.below, self.label)
        assert self.above is not None and self.below is not None
        return output.within(self.above, self.below)

    @property
    def recorded(self) -> dict[str, Any]:
        """The range as `Result.question` holds it, under the key "cut-off"."""
        given = self._asdict().items()
        return {key: own for key, own in given if own is not self._field_defaults[key]}
