"""Each feature's harm in a batch's summary, in its plot and in the report."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.collections import PathCollection
from sklearn.ensemble import HistGradientBoostingClassifier

import xailogic as xl
from tests.report.pages import Page

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "income": RANDOM.lognormal(3, 1, 400).round(),
        "debt": RANDOM.integers(0, 50, 400),
        "home": pd.Categorical(RANDOM.choice(["own", "<b>rent</b>"], 400)),
    }
)
APPROVED = ROWS.income - ROWS.debt + 15 * (ROWS.home == "own") > 5
SOURCE = HistGradientBoostingClassifier(max_iter=15, max_depth=3).fit(ROWS, APPROVED)
REFUSED, WANTED = ROWS[~SOURCE.predict(ROWS)][:40], ROWS[SOURCE.predict(ROWS)]


def harms(feature):
    """Give each refused row every approved row's value in turn, and ask the source for the gain."""
    pairs = REFUSED.drop(columns=feature).merge(WANTED[[feature]], how="cross")[ROWS.columns]
    scores = SOURCE.decision_function(pairs).reshape(len(REFUSED), -1).mean(axis=1)
    return scores - SOURCE.decision_function(REFUSED)


@pytest.fixture(scope="module")
def ex():
    yield xl.Explainer(SOURCE, data=ROWS)
    pyplot.close("all")


@pytest.fixture(scope="module")
def letters(ex):
    return ex.explain_many(REFUSED, "principal-reasons", limit=1)


def test_the_summary_has_the_size_and_direction_of_each_harm(letters):
    summary = letters.summary()
    assert set(summary.index) == set(ROWS) and summary["size"].is_monotonic_decreasing
    for feature in ROWS:
        own = harms(feature)
        expected = own.mean(), abs(own).mean(), (own > 1e-9).mean()
        assert summary.loc[feature, ["harm", "size", "hurt"]].tolist() == pytest.approx(expected)
    directions = {"income": "lower favours False", "debt": "higher favours False"}
    assert summary.direction.to_dict() == directions | {"home": '"<b>rent</b>" favours False'}
    worst = np.max([harms(feature) for feature in ROWS], axis=0)
    assert letters.to_frame().reason_1_harm.tolist() == pytest.approx(worst)


def test_each_class_has_its_own_direction(ex):
    batch = ex.explain_many(ROWS[:80], "principal-reasons", limit=1)
    directions = set(batch.summary().direction["debt"].split("; "))
    assert directions == {"higher favours False", "lower favours True"}


def test_a_long_direction_stays_inside_the_figure():
    rows = ROWS.assign(home=ROWS.home.cat.rename_categories({"<b>rent</b>": "rents a room " * 5}))
    source = HistGradientBoostingClassifier(max_iter=15, max_depth=3).fit(rows, APPROVED)
    figure = xl.plot(xl.Explainer(source, data=rows).explain_many(rows[:80], "principal-reasons"))
    figure.draw_without_rendering()
    (longest,) = (text for text in figure.axes[0].texts if "rents" in text.get_text())
    assert longest.get_window_extent().x1 <= figure.bbox.x1


def test_the_plot_has_a_dot_for_each_row_in_the_order_of_harm(letters):
    (ax,) = xl.plot(letters).axes
    swarms = [own for own in ax.collections if isinstance(own, PathCollection)]
    places = np.concatenate([swarm.get_offsets()[:, 0] for swarm in swarms])
    expected = np.concatenate([np.sort(harms(feature)) for feature in letters.summary().index])
    assert np.corrcoef(places, expected)[0, 1] == pytest.approx(1)


def test_the_report_has_the_same_harms_whatever_the_rows_were_asked(ex, letters):
    def section(batch):
        page = Page(xl.html_report(ex, batch, rules=False))
        assert "b" not in page.tags and "svg" in page.tags
        return page.text[page.text.index("The features' harm") : page.text.index("How often")]

    assert section(letters) == section(ex.explain_many(REFUSED, "counterfactual"))
    assert f"debt\n{harms('debt').mean():+.2g}\n" in section(letters)
