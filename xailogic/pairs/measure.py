"""The numbers on which a gap is measured: probabilities, or a regressor's output."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, cast

import numpy as np

from xailogic.arrays import Array, Floats, Ints
from xailogic.features.extents import plain
from xailogic.models.combinations import Combination, Member
from xailogic.models.combinations.one_sum import as_combination
from xailogic.models.linear import Linear
from xailogic.models.model import Model
from xailogic.models.outputs import is_cut, with_link
from xailogic.models.regression import output_name
from xailogic.models.sums import Cutoffs, Ensemble, Link, Scored


@dataclass(frozen=True, eq=False)
class Measure:
    """The outputs of a model that a gap limits, computed in the source's own arithmetic."""

    model: Model
    body: Combination
    """The model's own trees, node for node, in a form that gives the outputs."""
    names: dict[int, str]
    """The number of each output that is limited, with its name in words."""
    is_probability: bool = True

    @classmethod
    def of(cls, model: Model) -> Self | None:
        """Return a model's measure, or `None` if it has no probability or meaningful output."""
        source = with_link(model.inner.body)
        if source is None or source.link.function == "margin":
            return None
        if (name := output_name(model)) is not None:
            return cls(model, _as_combination(source), {0: f"the {name}"}, is_probability=False)
        if len(model.classes) < 2:
            return None
        body, cut = _as_combination(source), is_cut(model)
        last = len(body.base) - 1
        is_regression = last == 0 and source.link.function in ("identity", "exp")
        is_regression &= source.link.calibrator is None or not isinstance(source, Linear)
        if is_regression:
            return cls(model, body, {0: "the output"}, is_probability=False)
        if last > 1 and source.cutoffs is not None:
            return cls(model, body, {source.cutoffs.output: "the probability that is cut off"})
        if cut:
            return cls(model, body, {last: "the probability of the source's second class"})
        labels = enumerate(model.classes) if last > 1 else [(last, model.classes[1])]
        return cls(model, body, {k: f"the probability of class {plain(c)}" for k, c in labels})

    @cached_property
    def outputs(self) -> list[int]:
        return list(self.names)

    def on_leaves(self, leaves: Ints) -> Floats:
        """Compute every output of the body, for each row of leaves."""
        return self.body.link(self.body.scores(leaves)).astype(np.float64)

    def on_scores(self, scores: Array) -> Floats:
        """Compute the limited outputs of a model that is one `Ensemble`, for each row of scores."""
        (only,) = self.body.submodels
        outputs = self.body.link(self.body.weighed(only.respond(scores, 0)))
        return outputs.astype(np.float64)[:, self.outputs]

    def at(self, points: Floats) -> Floats:
        """Compute the limited outputs, for each row of codes."""
        if isinstance(linear := self.model.inner.body, Linear):
            return linear.outputs(linear.scores(self.model.inner.table.on(points)))[:, self.outputs]
        return self.on_leaves(self.body.trees.reach(self.model.inner.table.on(points)))[
            :, self.outputs
        ]

    def senses(self, direction: int) -> Ints:
        """Return the *sense* of each output under a claim of monotonicity in some direction.

        It is 1 if the output must not fall as the feature rises, -1 if it must not rise, and
        otherwise 0. Among several classes, moving up takes probability from the first class and
        gives it to the last, and says nothing of those between.
        """
        senses = np.zeros(len(self.outputs), dtype=np.int64)
        senses[0], senses[-1] = -direction, direction
        return senses

    def limited(self, direction: int) -> dict[int, list[int]]:
        """Group the outputs that a claim limits by their sense. For fairness, all have 0."""
        senses, outputs = self.senses(direction), np.array(self.outputs)
        each = {sense: outputs[senses == sense].tolist() for sense in (direction, -direction)}
        return {sense: own for sense, own in each.items() if own}

    def moves(self, before: Floats, after: Floats, direction: int) -> Floats:
        """Return how far each output moves against its sense, or with no direction either way."""
        return (before - after) * self.senses(direction) if direction else abs(before - after)


def _as_combination(body: Scored | Linear) -> Combination:
    """Express a sum of trees as a combination whose link gives its outputs.

    A linear body is left as it is, since its searches ask the measure only for `at`.
    """
    if isinstance(body, Combination | Linear):
        return cast(Combination, body)
    assert isinstance(body, Ensemble)
    if body.link.calibrator is not None:
        return as_combination(body)
    if body.link.function in ("softmax", "logits"):
        return Combination.of_softmax(body, Cutoffs((), (0,)))
    weights, base = np.eye(len(body.base)), np.zeros_like(body.base)
    # The range of `exp`, or of a target's steps, is too wide to be bounded in even steps. So those
    # are applied last.
    link, own = Link(target_steps=body.link.target_steps), replace(body.link, target_steps=())
    if own.function == "exp":
        link, own = replace(link, function="exp"), replace(own, function="identity")
    body = body if own == body.link else replace(body, link=own)
    return Combination.of([body], [Member.of(body, "outputs")], weights, base, link)
