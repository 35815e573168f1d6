import itertools
import random
from collections import Counter

import numpy as np

from tests.backends.brute_force import check_against_brute_force
from tests.backends.ensembles import many_cells
from tests.fuzz import FUZZ
from tests.random_models import boolean_inputs, random_trees
from xailogic.backends import tree_oracle
from xailogic.backends.oracle import Empty, Region
from xailogic.backends.tree_oracle import TreeOracle
from xailogic.models.model import Model
from xailogic.models.trees import DecisionTree
from xailogic.solvers.deadline import NEVER


def test_points_cores_and_optima():
    checked = Counter()
    for seed in range(30 * FUZZ):
        rng = random.Random(seed)
        features, conditions = boolean_inputs(9) if seed % 3 == 0 else many_cells(rng)
        trees = random_trees(rng, 1, len(conditions), 8)
        # With one class rare, reaching it takes several changes.
        labels = np.array([rng.random() < 0.15 for _ in trees.test], dtype=np.int64)
        model = Model(features, (0, 1), conditions, DecisionTree(trees, labels))
        checked += check_against_brute_force(rng, model, TreeOracle(model, model.inner.space), 12)
    for call, answer in itertools.product(["find", "cheapest", "FewChanges"], ["Found", "Empty"]):
        assert checked[call, answer, "paths"] >= 10
    assert not checked["FewChanges", "NoneType", "paths"]


def test_stepping_through_sizes_ends_on_a_region_with_no_point(monkeypatch):
    monkeypatch.setattr(tree_oracle, "_FEW", 100)
    features, conditions = boolean_inputs(3)
    trees = random_trees(random.Random(0), 1, 3, 2)
    model = Model(features, (0, 1), conditions, DecisionTree(trees, np.zeros_like(trees.test)))
    oracle, region = TreeOracle(model, model.inner.space), Region(np.zeros(3, np.int64))
    answers = [oracle.fewest_changes(region, 0, frozenset({1}), n, NEVER) for n in (1, 2, 3)]
    assert answers[:2] == [None, None] and isinstance(answers[2], Empty)
