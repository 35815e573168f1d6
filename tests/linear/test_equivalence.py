"""`equivalent` with a linear model, against the sources' own predictions."""

import copy

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

import xailogic as xl
from tests.linear.grids import NAMES, TABLE, grid
from tests.linear.tables import loans, pipeline


def tree_for(seed, labels):
    steps = clone(grid(seed).source[0]), DecisionTreeClassifier(random_state=0)
    return make_pipeline(*steps).fit(TABLE, labels)


def loaded(source):
    return xl.load(source, data=TABLE)


def inside(result):
    """Mark the instances of the grid that meet a result's first rule."""
    pairs = list(zip(result.features, result.rule, strict=True))
    return np.array(
        [all(row[name] in own for name, own in pairs) for row in TABLE.to_dict("records")]
    )


@pytest.mark.parametrize("seed", [0])
def test_a_tree_that_learnt_every_instance_is_equivalent(seed):
    tree = tree_for(seed, grid(seed).labels)
    assert (tree.predict(TABLE) == grid(seed).labels).all()
    result = xl.equivalent(loaded(grid(seed).source), loaded(tree))
    assert result.holds
    assert "a from 0 to 5" in str(result)


@pytest.mark.parametrize("seed", [0, 2])
def test_one_wrong_instance_is_found_and_is_the_only_one(seed, monkeypatch):
    monkeypatch.setattr("xailogic.translations.linear_differences._SAMPLE", 1)
    labels, wrong = grid(seed).labels.copy(), 400 + 97 * seed
    labels[wrong] = labels[wrong] == 0
    models = [loaded(grid(seed).source), loaded(tree_for(seed, labels))]
    result = xl.equivalent(*(models[::-1] if seed else models), regions=3)
    assert result.witnesses == [TABLE.iloc[wrong].tolist()]
    assert result.elsewhere == "they agree"


@pytest.mark.parametrize(("seed", "other"), [(0, 4), (1, 3), (2, 8), (0, 1)])
def test_two_linear_models_differ_on_all_of_a_rule(seed, other):
    differing = grid(seed).labels != grid(other).labels
    result = xl.equivalent(loaded(grid(seed).source), loaded(grid(other).source), data=TABLE)
    assert result.rows_affected == differing.sum()
    assert differing[inside(result)].all()
    assert result.rows_covered == [inside(result).sum()]


@pytest.mark.parametrize("steps", [(), (FunctionTransformer(np.log1p),)])
def test_a_rescaled_model_is_equivalent_and_a_slightly_shifted_one_is_not(steps):
    rows, source = loans()[0], pipeline(*steps)
    other = copy.deepcopy(source)
    other[-1].coef_ *= 3
    other[-1].intercept_ *= 3
    assert xl.equivalent(xl.load(source, data=rows), xl.load(other, data=rows)).holds
    other[-1].intercept_ += 1e-5
    result = xl.equivalent(xl.load(source, data=rows), xl.load(other, data=rows))
    witness = pd.DataFrame(result.witnesses, columns=rows.columns)
    assert source.predict(witness) != other.predict(witness)


def test_a_boosted_challenger_differs_on_each_witness():
    rows = loans()[0]
    sources = pipeline(), pipeline(last=HistGradientBoostingClassifier(max_iter=20))
    result = xl.equivalent(*(xl.load(own, data=rows) for own in sources), regions=3, data=rows)
    assert result.rows_affected == (sources[0].predict(rows) != sources[1].predict(rows)).sum()
    witnesses = pd.DataFrame(result.witnesses, columns=rows.columns)
    assert len(witnesses) == 3
    assert (sources[0].predict(witnesses) != sources[1].predict(witnesses)).all()


def test_ranges_that_do_not_overlap_are_refused():
    source = LogisticRegression().fit(TABLE[NAMES[:1]] / 2, TABLE.a > 2)
    low, high = (xl.load(source, ranges={"a": ends}) for ends in [(0, 1), (2, 3)])
    with pytest.raises(xl.ModelError, match="ranges of 'a' do not overlap"):
        xl.equivalent(low, high)
