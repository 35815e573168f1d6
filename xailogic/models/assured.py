"""Models that say where another model gives a class with at least some probability.

A counterfactual with a minimum probability is then an ordinary counterfactual of such a model. Its
body joins two sets of inequalities over the same trees: those of the original, called the *source*,
and those of a cut-off on the probability.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.models.combinations import Combination, relaxation
from xailogic.models.combinations.separable import Separable
from xailogic.models.linear import Linear
from xailogic.models.model import Model, altered
from xailogic.models.outputs import scored, with_cutoff
from xailogic.models.sums import Comparison, Cutoffs, Ensemble, Inequality, Scored, ScoredTree, Way

_RAW_SUM = 2
"""The index by which an inequality names the sum under a calibrator. 0 and 1 are probabilities."""


def reaching(model: Model, target: int, probability: float) -> Model:
    """Build a model whose second class says that the target has at least this probability."""
    return with_cutoff(model, above=math.nextafter(probability, 0), label=model.classes[target])


def assured(model: Model, target: int, probability: float) -> Model:
    """Build a model whose second class says that the target is predicted, with this probability."""
    likely = reaching(model, target, probability)
    tree = likely.inner.body
    if isinstance(tree, Linear) and isinstance(own := model.inner.body, Linear):
        return altered(likely, body=replace(tree, cutoffs=_both(tree, own, target)))
    if isinstance(tree, ScoredTree) and isinstance(model.inner.body, ScoredTree):
        return altered(
            likely,
            body=replace(tree, label=np.where(model.inner.body.label == target, tree.label, 0)),
        )
    source, probability_body = scored(model.inner.body), scored(likely.inner.body)
    assert source is not None and probability_body is not None
    if isinstance(source, Combination) and isinstance(probability_body, Ensemble):
        # The new cut-off has moved onto one sum of trees, but the source's own could not.
        # Both must be about the same scores, so the new one goes back to the combination.
        probability_body = replace(
            source, cutoffs=Cutoffs((math.nextafter(probability, 0),), output=target)
        )
    kind: Any = (
        _AssuredCombination if isinstance(probability_body, Combination) else _AssuredEnsemble
    )
    parts = {part.name: getattr(probability_body, part.name) for part in fields(probability_body)}
    return altered(likely, body=kind(**parts, source=source, target=target))


def _both(likely: Linear, source: Linear, target: int) -> Cutoffs:
    """Return the cut-offs on a linear score where `likely` gives 1 and `source` gives a target."""
    assert likely.cutoffs is not None and source.cutoffs is not None
    cuts = sorted({*likely.cutoffs.cuts, *source.cutoffs.cuts})
    scores = np.array([*cuts, math.inf])[:, None]
    labels = ((likely.classify(scores) == 1) & (source.classify(scores) == target)).tolist()
    changes = [place for place in range(len(cuts)) if labels[place] != labels[place + 1]]
    return Cutoffs(
        tuple(cuts[place] for place in changes),
        tuple(int(labels[place]) for place in [*changes, -1]),
    )


@dataclass(frozen=True, eq=False)
class _Assured(Scored):
    """Gives class 1 where its own cut-offs on the probability hold and `source` gives `target`."""

    source: Scored = field(kw_only=True)
    target: int = field(kw_only=True)

    def label(self, leaves: Ints) -> Ints:
        return np.where(self.source.label(leaves) == self.target, super().label(leaves), 0)

    def ways(self, wanted: Collection[int] | None = None) -> list[Way]:
        """Join the ways of both: class 1 needs both to hold, and class 0 either to fail."""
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
    """An `_Assured` body that is a combination.

    It relaxes its source's inequalities as it does its own. The exception is a calibrated source
    whose cut-offs are on its one sum of trees. Those inequalities are marked with `_RAW_SUM`.
    """

    def _source_ways(self, wanted: Collection[int]) -> list[Way]:
        ways = self.source.ways(wanted)
        if self.source.link.calibrator is None:
            return ways
        return [
            Way(label, tuple(_moved_to(_RAW_SUM, need) for need in needs)) for label, needs in ways
        ]

    def _relaxed(self, inequality: Inequality, bits: int) -> Separable:
        if self.source.link.calibrator is None or _RAW_SUM not in inequality[:2]:
            return super()._relaxed(inequality, bits)
        assert isinstance(self.source, Ensemble)
        return relaxation.step(self.trees, self.source.comparison(_moved_to(0, inequality), bits))

    def support(self, nodes: Ints, label: int) -> Floats:
        return self.source.support(nodes, self.target) * (1 if label else -1)


@dataclass(frozen=True, eq=False)
class _AssuredEnsemble(_Assured, Ensemble):
    """An `_Assured` body that is one ensemble. Its source judges comparisons of two classes."""

    source: Ensemble = field(kw_only=True)

    def comparison(self, inequality: Inequality, bits: int) -> Comparison:
        return Ensemble.comparison(
            self.source if _compares_classes(inequality) else self, inequality, bits
        )

    def breaks(self, inequality: Inequality, leaves: Ints) -> bool:
        return Ensemble.breaks(
            self.source if _compares_classes(inequality) else self, inequality, leaves
        )


def _compares_classes(inequality: Inequality) -> bool:
    """Tell whether an inequality compares two scores, and not one score with a cut-off."""
    return inequality.plus is not None and inequality.minus is not None


def _moved_to(score: int, cutoff: Inequality) -> Inequality:
    """Return the same cut-off on another score."""
    return cutoff._replace(minus=score) if cutoff.plus is None else cutoff._replace(plus=score)


def _strongest(needs: list[Inequality]) -> tuple[Inequality, ...]:
    """Drop each inequality that is implied by another one on the same scores."""
    ranked = sorted(needs, key=lambda need: (need.level, need.strict))
    return tuple({(need.plus, need.minus): need for need in ranked}.values())
