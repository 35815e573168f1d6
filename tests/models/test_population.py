import math
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import xailogic as xl
from xailogic.features.extents import Extent
from xailogic.formats.population import read_population

ROWS = pd.DataFrame(
    {
        "age": [23, 35, 51, 62],
        "rate": np.float32([13.99, 6.97, 20.5, 11]),
        "ratio": [1 / 3, 0.25, math.nan, 0.7],
        "same": [2.5] * 4,
    }
)
TREE = DecisionTreeClassifier(random_state=0).fit(ROWS, [0, 1, 0, 1])


def test_each_features_range_precision_and_spread():
    assert xl.Explainer(TREE, data=ROWS).data.decimals == (None, 2, None, None), "it reads one"
    population = read_population(ROWS, xl.load(TREE, data=ROWS))
    assert population.decimals == (0, 2, None, 1)
    assert population.ranges == ((23, 62), (6.97, 20.5), (0.25, 0.7), (2.5, 2.5))
    assert population.spreads == pytest.approx([*ROWS.std(ddof=0)[:3], 1])


def test_float32_data_behind_a_scaler_keeps_its_precision():
    rows = pd.DataFrame({"age": np.arange(18, 80), "debt": np.arange(62) / 100}, dtype="float32")
    steps = StandardScaler(), XGBClassifier(n_estimators=20, min_child_weight=0, n_jobs=1)
    source = make_pipeline(*steps).fit(rows, np.arange(62) % 5 < 2)
    population = xl.Explainer(source, data=rows).data
    assert (population.points[:, 0] != rows.age).any()
    assert (population.decimals[0], population.ranges[0]) == (0, (18, 79))


def test_a_file_gives_the_same_and_its_bad_rows_are_left_out(tmp_path):
    header, *lines = ROWS.to_csv(index=False).splitlines()
    (tmp_path / "rows.csv").write_text("\n".join([header, lines[0], "old,1,1,1", *lines[1:]]))
    with pytest.warns(UserWarning, match="leaves out 1 of the data's 5 rows, such as row 1: 'age'"):
        explainer = xl.Explainer(TREE, data=tmp_path / "rows.csv")
    assert explainer.data.positions.tolist() == [0, 2, 3, 4]
    assert explainer.data.ranges == xl.Explainer(TREE, data=ROWS).data.ranges
    assert explainer.inflated_reason(ROWS.iloc[0]).details["coverage"] == 0.5
    with pytest.raises(xl.DataError, match="no rows"):
        xl.Explainer(xl.load(TREE), data=ROWS.head(0))


@pytest.mark.parametrize(
    ("low", "high", "value", "decimals", "text"),
    [
        (-math.inf, 966.99996948, 900.0, None, "x <= 966.9"),
        (-math.inf, 966.99996948, 966.95, None, "x <= 966.99"),
        (-math.inf, 966.99996948, 900.0, 0, "x <= 966"),
        (13.985, math.inf, 14.46, 2, "x >= 13.99"),
        (14699.5, 20240101.7, 20000.0, None, "14700 <= x <= 20240100"),
        (-0.0123456, -0.00011111, -0.01, None, "-0.01234 <= x <= -0.0001112"),
        (51.5, 52.99999, 52.0, 0, "x = 52"),
        (0.11, 0.19, 0.15, 0, "0.12 <= x <= 0.19"),
    ],
)
def test_bounds_are_rounded_inwards_and_never_past_the_row(low, high, value, decimals, text):
    assert Extent(xl.Feature("x"), ((low, high),)).describe(value, decimals) == text


def test_any_rounded_rule_holds_its_row_and_lies_inside():
    rng = np.random.default_rng(0)
    for _ in range(500):
        low, value, high = sorted(
            rng.normal(size=3) * 10.0 ** rng.integers(-9, 9) + rng.integers(3)
        )
        text = Extent(xl.Feature("x"), ((low, high),)).describe(
            value, [None, 0, 2][rng.integers(3)]
        )
        ends = [float(number) for number in re.findall(r"-?\d[\d.e+-]*", text)]
        assert low < ends[0] <= value <= ends[-1] <= high


def test_the_populations_precision_reaches_the_text_and_its_saved_form():
    result = xl.Explainer(TREE, data=ROWS).inflated_reason(ROWS.iloc[0])
    assert (
        result.conditions()
        == xl.Result.from_dict(result.to_dict()).conditions()
        == ["rate >= 12.5"]
    )


@pytest.mark.parametrize(
    ("own", "unseen", "text"),
    [
        ("ab", False, "x in {a, b}"),
        ("abcd", False, "x is a known category not in {e}"),
        ("abc", True, "x not in {d, e}"),
        ("abcde", False, "x is any known category"),
    ],
)
def test_a_long_list_reads_as_its_complement(own, unseen, text):
    feature = xl.Feature("x", "categorical", categories=tuple("abcde"))
    assert str(Extent(feature, categories=tuple(own), unseen=unseen)) == text


@pytest.mark.parametrize("entry", ["inf", "2.5"])
def test_a_file_of_numbers_loses_the_rows_that_no_question_would_take(tmp_path, entry):
    rows = pd.DataFrame({"count": range(20), "size": np.arange(20) / 4})
    model = xl.load(DecisionTreeClassifier().fit(rows, rows["count"] > 9), data=rows)
    (path := tmp_path / "rows.csv").write_text(f"count,size\n3,0.5\n{entry},1\n7,1.25\n")
    with pytest.warns(UserWarning, match="leaves out 1 of"):
        population = xl.Explainer(model, data=path).data
    assert population.points.tolist() == [[3, 0.5], [7, 1.25]]
    assert population.positions.tolist() == [0, 2]
