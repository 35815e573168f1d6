import io
import math

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex
from sklearn.tree import DecisionTreeClassifier

import xailogic as xl
from tests.random_models import all_rows, random_model
from tests.report.pages import AWKWARD, awkward_model
from xailogic.report.canvas import BLUE, ORANGE, YELLOW

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    pyplot.close("all")


def texts(figure):
    return [text.get_text() for text in figure.axes[0].texts]


def pixels(figure, colour):
    bars = [bar for bar in figure.axes[0].patches if to_hex(bar.get_facecolor()) == colour]
    return {(round(bar.get_y() + 0.5), round(bar.get_x() + 0.5)) for bar in bars}


@pytest.fixture(scope="module")
def ages():
    data = pd.DataFrame({"age": [20.0, 30.0, 50.0, 120.0], "other": 1.0})
    return data, xl.Explainer(DecisionTreeClassifier().fit(data, [0, 0, 1, 1]))


def test_a_reason_is_drawn_to_the_scale_of_the_data(ages):
    data, explainer = ages
    (ax,) = xl.plot(explainer.reason([70.0, 1.0]), data[["other", "age"]]).axes
    band = ax.collections[0].get_paths()[0].get_extents()
    assert (band.x0, band.x1) == pytest.approx((0.2, 1))
    assert ax.lines[0].get_xdata() == pytest.approx([0.5])


def test_the_band_of_a_whole_number_covers_neither_neighbour():
    data = pd.DataFrame({"rooms": [1, 2, 3, 4, 5] * 4})
    explainer = xl.Explainer(DecisionTreeClassifier().fit(data, data.rooms == 2), data=data)
    (ax,) = xl.plot(explainer.reason([2]), data).axes
    band = ax.collections[0].get_paths()[0].get_extents()
    assert 0 < band.x0 < 0.25 < band.x1 < 0.5


def test_a_counterfactual_is_drawn_before_and_after(ages):
    data, explainer = ages
    figure = xl.plot(explainer.counterfactual([70.0, 1.0]), data.to_numpy())
    assert [line.get_xdata()[0] for line in figure.axes[0].lines] == pytest.approx([0.2, 0.5])
    assert "age: 70 → 40" in texts(figure)


def test_an_image_marks_the_pixels_of_the_answer():
    rows = np.array(all_rows(random_model(0, "dt", boolean=6).inner.space))
    tree = DecisionTreeClassifier().fit(rows, rows[:, 1] & (1 - rows[:, 5]))
    explainer, row = xl.Explainer(tree), [0, 1, 1, 0, 0, 0]
    figure = xl.plot(explainer.reason(row), shape=(2, 3))
    assert (pixels(figure, ORANGE), pixels(figure, BLUE)) == ({(0, 1)}, {(1, 2)})
    figure = xl.plot(explainer.counterfactual(row, frozen=[1]), shape=(2, 3))
    assert (pixels(figure, ORANGE), pixels(figure, BLUE)) == ({(1, 2)}, set())
    for determinant in (explainer.query("MinimalDFS(x)"), explainer.dependence()):
        assert pixels(xl.plot(determinant, shape=(2, 3)), YELLOW) == {(0, 1), (1, 2)}


@pytest.mark.parametrize("seed", range(3))
def test_a_tree_marks_exactly_the_leaves_that_completions_reach(seed):
    model = random_model(seed, "dt", classes=3)
    rows = all_rows(model.inner.space)
    reason = xl.Explainer(model).reason(rows[7 * seed])
    kept = list(zip(reason.indices, reason.rule, strict=True))
    completions = [row for row in rows if all(row[index] in extent for index, extent in kept)]
    leaves = model.inner.body.trees.reach(
        model.inner.table.on(model.inner.columns.table(completions))
    )
    marked = [
        text.get_text()
        for text in xl.plot(reason, tree=model).axes[0].texts
        if text.get_text().isdecimal() and to_hex(text.get_bbox_patch().get_edgecolor()) == BLUE
    ]
    assert marked == [str(reason.prediction)] * len(np.unique(leaves))


def test_categories_and_missing_values_are_drawn():
    model = random_model(3, "forest")
    explainer, rows = xl.Explainer(model), all_rows(model.inner.space)
    row = [math.nan, 30, "green", 0]
    reason = explainer.reason(row)
    assert set(reason.conditions()) <= set(texts(xl.plot(reason, rows)))
    assert any("→" in text for text in texts(xl.plot(explainer.counterfactual(row), rows)))


def test_names_are_not_read_as_mathematics():
    model, row = awkward_model(), [1] * len(AWKWARD)
    explainer = xl.Explainer(model)
    reason = explainer.reason(row)
    bars = xl.plot(explainer.attribution(row))
    assert [bar.get_width() for bar in bars.axes[0].patches] == [1] * 2 * len(AWKWARD)
    for figure in (xl.plot(reason), xl.plot(reason, tree=model), bars):
        figure.savefig(io.BytesIO(), dpi=30)
        assert any(r"$\frac{$" in text for text in texts(figure))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shape": (3, 3)}, "hold 2 pixels"),
        ({"shape": 2}, "hold 2 pixels"),
        ({"data": [[1, 2, 3]]}, "2 features"),
        ({"data": [["old", 1]]}, "must be a number"),
        ({"tree": awkward_model()}, "other features"),
        ({"tree": awkward_model(), "number": 1}, "no tree 1"),
        ({"variable": "y"}, "solved for"),
    ],
)
def test_bad_arguments_are_named(ages, options, message):
    with pytest.raises(xl.XailogicError, match=message):
        xl.plot(ages[1].reason([70.0, 1.0]), **options)


def test_a_result_without_an_answer_is_not_drawn(ages):
    with pytest.raises(xl.QueryError, match="no answer to draw"):
        xl.plot(ages[1].counterfactual([70.0, 1.0], frozen="age"))
