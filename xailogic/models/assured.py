"""The model of where another model gives a class, and with at least some probability."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.models.combinations import Combination, relaxation
from xailogic.models.combinations.separable import Separable
from xailogic.models.model import Model
from xailogic.models.outputs import scored, with_cutoff
from xailogic.models.sums import Comparison, Cutoffs, Ensemble, Inequality, Scored, ScoredTree, Way

_SUM = 2
"""In an inequality, the sum of trees under a calibrator, after its two probabilities."""


def reaching(model: Model, target: int, probability: float) -> Model:
    """It gives its second class where the target's probability is at least this."""
    return with_cutoff(model, above=math.nextafter(probability, 0), label=model.classes[target])


def assured(model: Model, target: int, probability: float) -> Model:
    """It gives its second class where the model predicts the target, with that probability too."""
    likely = reaching(model, target, probability)
    if isinstance(tree := likely.body, ScoredTree) and isinstance(model.body, ScoredTree):
        return replace(likely, body=replace(tree, label=tree.label * (model.body.label == target)))
    source, cut = scored(model.body), scored(likely.body)
    assert source is not None and cut is not None
    if isinstance(source, Combination) and isinstance(cut, Ensemble):
        # Only this cut-off could move onto the sum, and the source's inequalities need theirs.
        cut = replace(source, cutoffs=Cutoffs((math.nextafter(probability, 0),), output=target))
    kind: Any = _AssuredCombination if isinstance(cut, Combination) else _AssuredEnsemble
    parts = {part.name: getattr(cut, part.name) for part in fields(cut)}
    return replace(likely, body=kind(**parts, source=source, target=target))


@dataclass(frozen=True, eq=False)
class _Assured(Scored):
    """Its own cut-offs test the probability, and its source gives the class."""

    source: Scored = field(kw_only=True)
    target: int = field(kw_only=True)

    def label(self, leaves: Ints) -> Ints:
        return np.asarray(super().label(leaves) * (self.source.label(leaves) == self.target))

    def ways(self, wanted: Collection[int] | None = None) -> list[Way]:
        others = set(self.source.gives.tolist()) - {self.target}
        failing = [Way(0, way.needs) for way in (*super().ways({0}), *self._source_ways(others))]
        meeting = [
            Way(1, _strongest([*likely.needs, *predicted.needs]))
            for likely in super().ways({1})
            for predicted in self._source_ways({self.target})
        ]
        return [way for way in (*failing, *meeting) if wanted is None or way.label in wanted]

    def _source_ways(self, wanted: Collection[int]) -> list[Way]:
        return self.source.ways(wanted)


@dataclass(frozen=True, eq=False)
class _AssuredCombination(_Assured, Combination):
    """A combination relaxes its source's inequalities as it does its own.

    The exception is a calibrated source whose own cut-offs are on its one sum.
    """

    def _source_ways(self, wanted: Collection[int]) -> list[Way]:
        ways = self.source.ways(wanted)
        if self.source.link.calibrator is None:
            return ways
        return [Way(label, tuple(_on(_SUM, need) for need in needs)) for label, needs in ways]

    def _relaxed(self, inequality: Inequality, bits: int) -> Separable:
        if self.source.link.calibrator is None or _SUM not in inequality[:2]:
            return super()._relaxed(inequality, bits)
        assert isinstance(self.source, Ensemble)
        return relaxation.step(self.trees, self.source.comparison(_on(0, inequality), bits))

    def support(self, nodes: Ints, label: int) -> Floats:
        return self.source.support(nodes, self.target) * (1 if label else -1)


@dataclass(frozen=True, eq=False)
class _AssuredEnsemble(_Assured, Ensemble):
    source: Ensemble = field(kw_only=True)

    def comparison(self, inequality: Inequality, bits: int) -> Comparison:
        return Ensemble.comparison(self.source if _is_duel(inequality) else self, inequality, bits)

    def breaks(self, inequality: Inequality, leaves: Ints) -> bool:
        return Ensemble.breaks(self.source if _is_duel(inequality) else self, inequality, leaves)


def _is_duel(inequality: Inequality) -> bool:
    """Whether it compares two classes' scores, and not one score with a cut-off."""
    return inequality.plus is not None and inequality.minus is not None


def _on(score: int, cutoff: Inequality) -> Inequality:
    """The same cut-off on another score."""
    return cutoff._replace(minus=score) if cutoff.plus is None else cutoff._replace(plus=score)


def _strongest(needs: list[Inequality]) -> tuple[Inequality, ...]:
    """Without those that another on the same scores implies."""
    ranked = sorted(needs, key=lambda need: (need.level, need.strict))
    return tuple({(need.plus, need.minus): need for need in ranked}.values())
