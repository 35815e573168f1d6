"""An answer's values satisfy the query when they are bound, even where it compares numbers."""

import pytest
from sklearn.tree import DecisionTreeClassifier

import xailogic as xl

STEP = xl.load(DecisionTreeClassifier().fit([[10], [30], [50]], [0, 1, 0]))


@pytest.mark.parametrize(
    ("text", "inside"),
    [
        ("min x: Pos(x) by (y, z): y[0] < z[0]", (20, 40)),
        ("max x: Full(x) and u[0] <= x[0] by (y, z): y[0] < z[0]", (40, 1e9)),
        ("min x: Neg(x) and u[0] <= x[0] by (y, z): y[0] < z[0]", (40, 1e9)),
    ],
)
def test_an_order_on_numbers_compares_cells(text, inside):
    explainer = xl.Explainer(STEP)
    (value,) = explainer.query(text, u=[25]).values["x"]
    assert inside[0] < value <= inside[1]
    truths = [explainer.query(text, u=[25], x=[x]).holds for x in (value, value + 1, 10)]
    assert truths == [True, True, False]


def test_an_optimum_says_that_its_order_compares_cells():
    result = xl.Explainer(STEP).query("min x: Pos(x) by (y, z): y[0] < z[0]")
    assert "numbers in one cell as equal" in result.summary


@pytest.mark.parametrize(
    "text",
    [
        "Pos(x) and Pos(y) and x[0] < y[0]",
        "Pos(x) and Pos(y) and x[0] <= y[0] and x[0] != y[0]",
        "Pos(x) and exists y: Neg(y) and y[0] < x[0]",
    ],
)
def test_two_unknown_numbers_get_values_that_compare_as_asked(text):
    explainer = xl.Explainer(STEP)
    assert explainer.query(text, **explainer.query(text).values).holds
