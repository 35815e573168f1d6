"""The order in which monotonicity ranks the classes of a model that has cut-offs.

With `load(..., below=65)`, the second class is "output < 65", so the list of classes runs against
the output. With a band, the first class lies on both sides of the second. Monotonicity is about the
output, so it ranks the ranges between the cut-offs, and not the classes.
"""

import re
from dataclasses import replace

from xailogic.models.model import Model
from xailogic.models.outputs import is_cut, with_link
from xailogic.models.sums import Cutoffs, Ensemble, ScoredTree

_COMPARISON = re.compile(r"P\(.*\) ([<>]) \S+", re.DOTALL)
"""The name of the second class of a probability with one cut-off, such as "P(good) < 0.3"."""


def ranked_model(model: Model) -> Model | None:
    """Return the same trees with a class for each range of the output, the lowest range first.

    Return `None` if the model's own classes are in that order, or are not ranges of an output.
    """
    body = with_link(model.inner.body)
    if body is None or body.cutoffs is None or not body.cutoffs.cuts:
        return None
    is_reversed = len(body.base) == 1 and _output_falls_with_score(model, body.cutoffs)
    if not (is_reversed or body.cutoffs.descending or is_cut(model)):
        return None
    ranks = tuple(range(len(body.cutoffs.labels)))
    labels = ranks[::-1] if is_reversed else ranks
    if labels == body.cutoffs.labels:
        return None
    ranked = replace(body, cutoffs=replace(body.cutoffs, labels=labels))
    if isinstance(model.inner.body, ScoredTree):
        assert isinstance(ranked, Ensemble)
        return Model(model.features, ranks, model.inner.conditions, ScoredTree.of(ranked))
    return Model(model.features, ranks, model.inner.conditions, ranked)


def _output_falls_with_score(model: Model, cutoffs: Cutoffs) -> bool:
    """Say whether the output that was cut is the probability of the first of two classes.

    A saved model may lack the flag for that, so with one cut-off the classes' names come first.
    """
    comparison = _COMPARISON.fullmatch(str(model.classes[-1]))
    if comparison is None or len(cutoffs.cuts) > 1:
        return cutoffs.descending
    high_output_class = 1 if comparison[1] == ">" else 0
    return cutoffs.labels[-1] != high_output_class
