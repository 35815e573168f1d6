"""Cut-offs on a probability."""

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier

import xailogic as xl
from xailogic.models.outputs import scored

BOOSTED = GradientBoostingClassifier(n_estimators=5, random_state=0)
SOURCES = [
    BOOSTED,
    RandomForestClassifier(5, random_state=0),
    CalibratedClassifierCV(BOOSTED, cv=2, ensemble=False),
]


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("label", [0, 1])
def test_a_cut_model_knows_which_way_its_probability_runs(source, label, tmp_path):
    rows = np.tile(np.arange(10.0), 4)[:, None]
    source.fit(rows, (rows[:, 0] > 4).astype(int))
    xl.load(source, label=label, above=0.3, below=0.7).save(tmp_path / "model.lp")
    model = xl.load(tmp_path / "model.lp")
    body, ends = scored(model.inner.body), np.array([[0.0], [9.0]])
    scores = body.scores(body.trees.reach(model.inner.table.on(ends)))[:, body.cutoffs.output]
    slope = np.diff(scores) * np.diff(source.predict_proba(ends)[:, label])
    assert body.cutoffs.descending == (label == 0)
    assert np.sign(slope.item()) == (-1 if body.cutoffs.descending and len(body.base) == 1 else 1)
