"""The adverse-impact ratio, and protected columns that only the data has."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import xailogic as xl

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame({"sex": RANDOM.choice(["f", "m"], 400), "age": RANDOM.integers(20, 70, 400)})
TABLE["income"] = RANDOM.integers(10, 60, 400) + 25 * (TABLE.sex == "m")
TABLE["faith"] = ["SECRET"] * 3 + ["a"] * 197 + ["b"] * 150 + ["c"] * 50
TABLE["name"] = [f"SECRET {n}" for n in range(400)]
ROWS = TABLE[["age", "income"]]
SOURCE = DecisionTreeClassifier(max_depth=3, random_state=0).fit(
    ROWS, np.where(ROWS.income + ROWS.age / 4 > 55, "yes", "no")
)
APPROVED = pd.Series(SOURCE.predict(ROWS) == "yes")


def ratio(outcomes, groups):
    rates = outcomes.groupby(groups).mean()
    return pytest.approx(rates.min() / rates.max())


@pytest.mark.parametrize("form", ["frame", "file", "columns", "records"])
def test_a_column_that_only_the_data_has_gets_rates_ratios_and_proxies(form, tmp_path):
    TABLE.to_csv(tmp_path / "data.csv", index=False)
    data = {
        "frame": TABLE,
        "file": tmp_path / "data.csv",
        "columns": TABLE.to_dict("list"),
        "records": TABLE.to_dict("records"),
    }[form]
    result = xl.Explainer(SOURCE, data=data).fairness("Sex")
    assert result.holds and "not given sex" in result.summary and list(result.proxies) == ["income"]
    expected = {"yes": ratio(APPROVED, TABLE.sex), "no": ratio(~APPROVED, TABLE.sex)}
    assert result.adverse_impact_ratio == expected
    assert "below four fifths (sex = f against sex = m)" in str(result)
    assert str(xl.Result.from_dict(json.loads(json.dumps(result.to_dict())))) == str(result)


def test_a_favourable_class_gets_the_only_ratio():
    ex = xl.Explainer(SOURCE, data=TABLE)
    result = ex.fairness("sex", favourable="yes")
    assert result.adverse_impact_ratio == {"yes": ratio(APPROVED, TABLE.sex)}
    assert "1 proved. The adverse-impact ratio is below" in xl.html_report(ex, result, rules=False)


def test_a_feature_and_a_column_are_protected_together():
    result = xl.Explainer(SOURCE, data=TABLE).fairness(["income", "sex"])
    assert result.holds is False and result.question["features"] == ["income"]
    assert result.outcome_rates["sex = f"]["rows"] == (TABLE.sex == "f").sum()
    assert len(result.adverse_impact) == 4
    ex = xl.Explainer(SOURCE, data=TABLE)
    assert xl.check(xl.certify(ex, ex.fairness(["income", "sex"], favourable="yes"))).holds


def test_no_small_group_and_no_other_column_leaves():
    ex = xl.Explainer(SOURCE, data=TABLE)
    results = [ex.fairness("faith"), ex.fairness("name")]
    assert [own["rows"] for own in results[0].outcome_rates.values()] == [197, 150, 53]
    assert not results[1].adverse_impact
    left = [repr(results), pickle.dumps([ex, results]), xl.html_report(ex, results)]
    assert "SECRET" not in repr(left) and "sex" not in repr(left)


def test_later_changes_to_the_frame_do_not_reach_the_explainer():
    table = TABLE.copy()
    ex = xl.Explainer(SOURCE, data=table)
    table.loc[:, "sex"] = sorted(table.sex)
    assert ex.fairness("sex").adverse_impact_ratio["yes"] == ratio(APPROVED, TABLE.sex)


def test_a_column_that_is_a_feature_by_its_position_is_never_called_unread():
    unnamed = DecisionTreeClassifier(max_depth=2).fit(ROWS.to_numpy(), APPROVED)
    ex = xl.Explainer(xl.load(unnamed), data=ROWS.assign(id=range(400)))
    with pytest.raises(xl.QueryError, match="income"):
        ex.fairness("income")
