import random

import numpy as np

from tests.backends.test_branch_and_bound import check_against_brute_force, many_cells
from tests.fuzz import FUZZ
from tests.random_models import boolean_inputs, random_trees
from xailogic.backends.tree_oracle import TreeOracle
from xailogic.models.model import Model
from xailogic.models.trees import DecisionTree


def test_points_cores_and_optima():
    for seed in range(30 * FUZZ):
        rng = random.Random(seed)
        features, conditions = boolean_inputs(9) if seed % 3 == 0 else many_cells(rng)
        trees = random_trees(rng, 1, len(conditions), 8)
        # With one class rare, reaching it takes several changes.
        labels = np.array([rng.random() < 0.15 for _ in trees.test], dtype=np.int64)
        model = Model(features, (0, 1), conditions, DecisionTree(trees, labels))
        check_against_brute_force(rng, model, TreeOracle(model, model.space), 12)
