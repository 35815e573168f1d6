"""The features that the model really depends on."""

from collections.abc import Iterator

from xailogic.backends.oracle import FeatureSet
from xailogic.backends.pairs.search import PairSearch
from xailogic.backends.paths import Paths
from xailogic.backends.workspace import Workspace
from xailogic.features.space import members
from xailogic.models.trees import LEAF
from xailogic.solvers.deadline import Deadline


def influential_features(workspace: Workspace, deadline: Deadline) -> FeatureSet:
    """The features whose change alone changes the class of some instance. Raises `OutOfTime`.

    Without background knowledge, they are the one minimal determinant feature set.
    """
    search = PairSearch.of(workspace)
    one_tree = workspace.encoded.body.is_one_tree and not workspace.knowledge
    if one_tree and workspace.solver == "auto" and not search.influence:
        search.name = "paths"
        paths = Paths.of(workspace.encoded, workspace.space)
        search.influence |= dict.fromkeys(_beside_leaves(paths), True)
    for feature in members(workspace.read):
        if feature not in search.influence:
            search.influence[feature] = search.find(1 << feature, 0, deadline) is not None
    return sum(matters << feature for feature, matters in search.influence.items())


def _beside_leaves(paths: Paths) -> Iterator[int]:
    """Features that plainly matter: a test leads to a leaf, or else to where another class is."""
    for feature, low in zip(paths.feature, paths.low, strict=True):
        if feature != LEAF and LEAF in paths.feature[low : low + 2]:
            first, second = paths.classes[low : low + 2]
            if first and second and first != second:
                yield feature
