"""The numbers on which a gap is measured: probabilities, or a regressor's output."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.features.extents import plain
from xailogic.models.combinations import Combination, Member
from xailogic.models.combinations.one_sum import as_combination
from xailogic.models.model import Model
from xailogic.models.outputs import is_cut, scored
from xailogic.models.sums import Cutoffs, Ensemble, Link, Scored


@dataclass(frozen=True, eq=False)
class Measure:
    """Some outputs of a model, in the source's own arithmetic."""

    model: Model
    body: Combination
    """The model's own trees, node for node."""
    names: dict[int, str]
    """The outputs that count, each in words."""
    is_probability: bool = True

    @classmethod
    def of(cls, model: Model) -> Self | None:
        """`None` for a model that gives only a class, or a score with no meaning of its own."""
        source = scored(model.body)
        if source is None or source.link.function == "margin" or len(model.classes) < 2:
            return None
        body, cut = _as_combination(source), is_cut(model)
        last = len(body.base) - 1
        is_plain = not last and source.link.function in ("identity", "exp")
        if is_plain or (cut and "output " in str(model.classes[-1])):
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
        """Every output of the body, for each row of leaves."""
        return self.body.link(self.body.scores(leaves)).astype(np.float64)

    def at(self, points: Floats) -> Floats:
        """The outputs that count, for each row of codes."""
        return self.on_leaves(self.body.trees.reach(self.model.table.on(points)))[:, self.outputs]

    def senses(self, direction: int) -> Ints:
        """For each output, 1 if it must not fall as a feature rises, -1 if not rise, or else 0.

        Classes that move up take probability to the last class, and from the first.
        """
        senses = np.zeros(len(self.outputs), dtype=np.int64)
        senses[0], senses[-1] = -direction, direction
        return senses

    def limited(self, direction: int) -> dict[int, list[int]]:
        """The outputs that a claim limits, by their sense."""
        senses, outputs = self.senses(direction), np.array(self.outputs)
        each = {sense: outputs[senses == sense].tolist() for sense in (direction, -direction)}
        return {sense: own for sense, own in each.items() if own}

    def moves(self, before: Floats, after: Floats, direction: int) -> Floats:
        """How far each output moves: against a direction, or with 0 either way."""
        return (before - after) * self.senses(direction) if direction else abs(before - after)


def _as_combination(body: Scored) -> Combination:
    if isinstance(body, Combination):
        return body
    assert isinstance(body, Ensemble)
    if body.link.calibrator is not None:
        return as_combination(body)
    if body.link.function in ("softmax", "logits"):
        return Combination.of_softmax(body, Cutoffs((), (0,)))
    weights, base, link = np.eye(len(body.base)), np.zeros_like(body.base), Link()
    if body.link.function == "exp":
        # Its range is too wide to be bounded in even steps, so it is applied last.
        body, link = replace(body, link=replace(body.link, function="identity")), Link("exp")
    return Combination.of([body], [Member.of(body, "outputs")], weights, base, link)
