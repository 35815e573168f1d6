import itertools
import math

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import xailogic as xl
from tests.fuzz import FUZZ
from tests.translations.checks import copies
from tests.translations.samples import rule
from xailogic.features.conditions import Condition
from xailogic.models.model import altered

GRID = np.array(list(itertools.product(range(4), repeat=3)), dtype=float)
INTERVALS = list(itertools.combinations_with_replacement(range(4), 2))


def inside(box, rows):
    return np.all([(lo <= c) & (c <= hi) for (lo, hi), c in zip(box, rows.T, strict=True)], axis=0)


@pytest.mark.parametrize("seed", range(6 * FUZZ))
def test_the_first_rule_is_the_widest_that_covers_the_most_rows(seed):
    rng = np.random.default_rng(seed)
    make = XGBClassifier if seed % 2 else DecisionTreeClassifier
    options = {"n_estimators": 4, "n_jobs": 1} if seed % 2 else {"random_state": 0}
    a, b = (make(max_depth=3, **options).fit(GRID, rng.integers(2, size=64)) for _ in "ab")
    data = GRID[rng.integers(64, size=40)]
    change, affected = 2 * a.predict(GRID) + b.predict(GRID), a.predict(data) != b.predict(data)

    def is_rule(box):
        return set(change[inside(box, GRID)].tolist()) in ({1}, {2})

    result = xl.equivalent(xl.load(a), xl.load(b), data=data, regions=3)
    assert result.details["rows affected"] == affected.sum()
    assert result.details["row positions"] == np.flatnonzero(affected).tolist()
    box = [(0, 3)] * 3
    for feature, extent in zip(result.indices, result.rule, strict=True):
        values = [value for value in range(4) if value in extent]
        box[feature] = (values[0], values[-1])
    rules = list(filter(is_rule, itertools.product(INTERVALS, repeat=3)))
    assert tuple(box) in rules
    most = max(inside(other, data).sum() for other in rules)
    assert result.details["rows covered"][0] == inside(box, data).sum() == most
    own = inside(box, GRID)
    assert all(list(o) == box for o in rules if inside(o, GRID)[own].all())
    assert (a.predict(result.witnesses) != b.predict(result.witnesses)).all()
    assert not any(witness in data.tolist() for witness in result.witnesses)


def test_data_is_read_by_name_with_its_categories_and_gaps():
    def colour(*categories):
        return xl.Feature("colour", "categorical", categories=categories)

    size = xl.Feature("size", accepts_missing=True)
    a = rule([colour("red", "blue"), size], Condition.among(0, [0]), Condition(1, (3.0,)))
    small = Condition(0, (3.0,), missing=True)
    b = rule([size, colour("blue", "red")], Condition.among(1, [1]), small)
    data = pd.DataFrame(
        {"size": [1.5, math.nan, math.nan, 7], "colour": ["red", "blue", "red", "red"]}
    )
    result = xl.equivalent(a, b, data=data, regions=2)
    assert result.details["row positions"] == [2] and result.details["elsewhere"] == "they agree"
    # The only point of that rule is a person's record.
    assert result.holds is False and not result.witnesses and "no witness" in result.summary
    undeclared = xl.equivalent(a, b)
    (witness,) = undeclared.witnesses
    assert undeclared.holds is False and witness[0] == "red" and math.isnan(witness[1])
    same = xl.equivalent(a, a, data=data)
    assert same.holds and same.details["rows affected"] == 0 and "every input." in same.summary


def test_models_can_differ_on_none_of_the_rows():
    old, new = (rule([xl.Feature("x")], Condition(0, (cut,))) for cut in (5.0, 7.0))
    result = xl.equivalent(old, new, data=[[1.0], [9.0]])
    assert (result.holds, result.details["rows affected"]) == (False, 0)
    assert result.witnesses == [[6.0]]
    late = xl.equivalent(old, new, time_limit=0, data=[[1.0], [6.5]])
    assert (late.holds, late.details["rows affected"]) == (False, 1)


@pytest.mark.parametrize("others", [1, 12])
def test_a_witness_survives_float32_if_any_can(others):
    """Nearly all the cells on which the two differ are slivers."""
    features = [xl.Feature(f"v{k}") for k in range(others + 1)]
    cuts = [0.1]
    for _ in range(30):
        cuts.append(math.nextafter(cuts[-1], 1))
    switches = [Condition(k, (1.0, 2.0), below=False) for k in range(1, others + 1)]
    a = rule(features, Condition(0, (*cuts, 5.0), below=False), *switches)
    b = altered(a, conditions=(Condition(0, (0.1, cuts[1]), below=False), *switches))
    rows = copies(xl.equivalent(a, b).witnesses[0])
    assert (a.predict(rows) != b.predict(rows)).all()
    b = altered(a, conditions=(Condition(0, (*cuts[2:], 5.0), below=False), *switches))
    result = xl.equivalent(a, b)
    assert a.predict(result.witnesses) != b.predict(result.witnesses)
    assert "needs all its digits" in result.summary
