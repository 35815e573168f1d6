"""The row in which none of a one-hot group's columns is 1."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier as Tree
from xgboost import XGBClassifier

import xailogic as xl
from tests.importers.people import QUIET, people

pytestmark = pytest.mark.filterwarnings("ignore")

FRAME = people()[0][["age", "city"]]
ALL, DROPPED = (pd.get_dummies(FRAME, drop_first=drop) for drop in (False, True))
COLUMNS = ["city_north", "city_south", "city_west"]


def in_source_columns(model, rows, like):
    return pd.DataFrame(model.source_rows(rows), columns=like.columns)


@pytest.mark.parametrize("data", [None, DROPPED, DROPPED[FRAME.city != "east"]])
@pytest.mark.parametrize("group", ["city_", COLUMNS, dict(zip("nsw", COLUMNS, strict=True))])
def test_a_dropped_first_column_gives_no_false_proof(group, data):
    source = Tree().fit(DROPPED, FRAME.city != "east")
    model = xl.load(source, data, one_hot={"city": group})
    assert model.features[1].categories[-1] == "(other)"
    np.testing.assert_array_equal(model.predict(DROPPED), source.predict(DROPPED))
    result = xl.Explainer(model).fairness(["city"])
    assert not result.holds
    assert len(set(source.predict(in_source_columns(model, result.witnesses, DROPPED)))) == 2


@pytest.mark.parametrize(
    "source", [LogisticRegression(), XGBClassifier(n_estimators=30, max_depth=1)]
)
def test_the_all_zero_row_is_read_even_where_the_model_does_not_show_it(source):
    rows = DROPPED[COLUMNS]
    source.fit(rows, FRAME.city != "east")
    for data in (None, rows):
        model = xl.load(source, data, one_hot={"city": "city_"})
        np.testing.assert_array_equal(model.predict(rows), source.predict(rows))
        assert not xl.Explainer(model).fairness(["city"]).holds


def test_one_column_is_a_group_of_two_categories():
    rows = DROPPED[["age", "city_north"]]
    model = xl.load(Tree().fit(rows, rows.city_north), one_hot={"city": "city_"})
    assert model.features[1].categories == ("north", "(other)")


@pytest.mark.parametrize("data", [None, ALL])
@pytest.mark.parametrize(
    "source", [Tree(), XGBClassifier(n_estimators=10), CatBoostClassifier(40, depth=6, **QUIET)]
)
def test_a_whole_group_gains_no_category(source, data):
    labels = np.random.default_rng(0).integers(0, 2, len(ALL))
    model = xl.load(source.fit(ALL, labels), data, one_hot={"city": "city_"})
    assert model.features[1].categories == ("east", "north", "south", "west")
    with pytest.raises(xl.DataError, match="no category 'nroth'"):
        model.predict([[30, "nroth"]])


def test_a_row_in_two_cities_describes_nothing():
    source = Tree().fit(ALL, FRAME.age > 40)
    bad = ALL[:1].assign(age=np.nan, city_east=True, city_west=True)
    assert not xl.load(source, pd.concat([ALL, bad]), one_hot={"city": "city_"}).features[0].missing
