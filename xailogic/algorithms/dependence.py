"""The features that a model really depends on: those whose change alone changes some class."""

from collections.abc import Iterator

from xailogic.backends.oracle import FeatureSet
from xailogic.backends.pairs.search import PairSearch
from xailogic.backends.pairs.variation import Variation
from xailogic.backends.paths import Paths
from xailogic.backends.workspace import Workspace
from xailogic.features.space import mask_of, members
from xailogic.models.trees import LEAF
from xailogic.pairs import Measure
from xailogic.solvers.deadline import Deadline


def influential_features(workspace: Workspace, deadline: Deadline) -> FeatureSet:
    """Return the features whose change alone changes the class of some instance, or its output.

    Without background knowledge, they are the one minimal determinant feature set. If this raises
    `OutOfTime`, the `influence` of the workspace's `PairSearch` has those decided so far.
    """
    search = PairSearch.of(workspace)
    measure = Measure.of(workspace.model) if workspace.model.inner.is_regressor else None
    is_one_tree = workspace.encoded.inner.body.is_one_tree and not workspace.knowledge
    if is_one_tree and workspace.solver == "auto" and not (search.influence or measure):
        search.name = "paths"
        paths = Paths.of(workspace.encoded, workspace.space)
        search.influence |= dict.fromkeys(_tested_beside_leaves(paths), True)
    for feature in members(workspace.read):
        if feature not in search.influence:
            pair = search.find(Variation(1 << feature), deadline, 0.0, measure)
            search.influence[feature] = pair is not None
    return mask_of(feature for feature, matters in search.influence.items() if matters)


def _tested_beside_leaves(paths: Paths) -> Iterator[int]:
    """Yield features of a tree that matter with no need for a search.

    They are those of the tests that have a leaf on one side, and another class on the other.
    """
    for feature, low in zip(paths.feature, paths.low, strict=True):
        if feature != LEAF and LEAF in paths.feature[low : low + 2]:
            first, second = paths.classes[low : low + 2]
            if first and second and first != second:
                yield feature
