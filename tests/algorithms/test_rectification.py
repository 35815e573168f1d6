import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import GradientBoostingClassifier

import xailogic as xl
from xailogic.algorithms import rectification

ROWS, LABELS = make_classification(300, 5, random_state=0)
ESTIMATOR = GradientBoostingClassifier(n_estimators=40, random_state=0).fit(ROWS, LABELS)
RULE = "x[0] > 0.3 and x[3] <= 0.1"


def test_many_trees_are_rectified_in_parts():
    rectified = xl.Explainer(ESTIMATOR).rectify(RULE, 1)
    assert len(rectified.inner.body.trees.test) > 2 * rectification._PROVED_AT_ONCE
    expected = np.where((ROWS[:, 0] > 0.3) & (ROWS[:, 3] <= 0.1), 1, ESTIMATOR.predict(ROWS))
    assert (rectified.predict(ROWS) == expected).all()


@pytest.mark.parametrize("tree", [0, 17, 39])
def test_the_proof_finds_a_fault_in_any_part(tree, monkeypatch):
    graft = rectification._graft

    def faulty(*arguments):
        trees, sources = graft(*arguments)
        leaves = trees.leaves_by_tree[tree]
        sources[leaves] = np.roll(sources[leaves], 1)
        return trees, sources

    monkeypatch.setattr(rectification, "_graft", faulty)
    with pytest.raises(xl.Disagreement, match="refutes the rectified model"):
        xl.Explainer(ESTIMATOR).rectify(RULE, 1)
