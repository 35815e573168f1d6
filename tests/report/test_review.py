"""The report on a whole model, from Python and from the command line, and plots of skewed data."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.ensemble import GradientBoostingClassifier

import xailogic as xl
from tests.report.pages import Page
from xailogic.cli import run

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {"income": RANDOM.lognormal(3, 1.6, 300).round(), "debt": RANDOM.integers(0, 50, 300)}
)
TABLE = ROWS.assign(
    sex=np.where(ROWS.income > RANDOM.lognormal(3, 1, 300), "m", "f"), name="SECRET"
)
SOURCE = GradientBoostingClassifier(n_estimators=12, max_depth=2, random_state=0).fit(
    ROWS, np.where(ROWS.income > ROWS.debt, "approve", "refuse")
)
REFUSED = ROWS[SOURCE.predict(ROWS) == "refuse"]
ORDER = [
    "The model",
    "The data",
    "The checks",
    "Rules for each class",
    "The features' harm",
    "The rows",
]


@pytest.fixture(scope="module")
def ex():
    yield xl.Explainer(SOURCE, data=TABLE)
    pyplot.close("all")


def check_page(html, explained):
    text = Page(html).text
    places = [text.index(f"\n{heading}\n") for heading in ORDER]
    assert places == sorted(places) and "SECRET" not in html
    opening = text[: text.index("Rules for each class")]
    assert "2 checks: 1 proved, 1 refuted." in opening and f"{explained} explanations" in text
    assert f"class = refuse: {len(REFUSED)} rows" in opening
    rates = (SOURCE.predict(ROWS) == "approve").astype(float)
    rates = pd.Series(rates).groupby(TABLE.sex).mean()
    assert f": {np.floor(100 * rates.f / rates.m) / 100:.2f}, below four fifths" in opening
    assert "Rules for class = approve" in text and "Rules for class = refuse" in text


def test_the_report_opens_with_the_model_the_data_and_the_checks(ex):
    letters = ex.explain_many(REFUSED[:30], "principal-reasons")
    check_page(xl.html_report(ex, [letters, ex.fairness("sex"), ex.monotonicity("income")]), 30)


def test_the_command_writes_the_same_report(ex, tmp_path):
    ex.model.save(model := str(tmp_path / "model.json"))
    TABLE.to_csv(rows := str(tmp_path / "rows.csv"), index=False)
    page = tmp_path / "report.html"
    checks = ["--fair", "sex", "--favourable", "approve", "--increasing", "income"]
    assert run(["report", model, rows, *checks, "--rows", "0-39", "-o", str(page)]) == 1
    check_page(page.read_text("utf-8"), 40)


def test_a_users_own_rules_are_no_check(ex):
    text = Page(xl.html_report(ex, [ex.rules("refuse", limit=1)])).text
    assert "No property of the model was checked." in text and "class = approve if" not in text


def test_a_skewed_column_is_spread_over_its_track(ex):
    data = ROWS.assign(income=ROWS.income.mask(ROWS.index < 15, 9999999))
    (ax,) = xl.plot(ex.counterfactual([5, 30], frozen=["debt"]), data).axes
    after, before = (line.get_xdata()[0] for line in ax.lines)
    assert after - before > 0.08
    heights = [abs(bar.get_height()) for bar in ax.containers[1]]
    assert np.count_nonzero(heights) > 25


def test_no_legend_covers_a_bar(ex):
    figure = xl.plot(ex.explain_many(TABLE[:60], "reason"), by="sex")
    figure.draw_without_rendering()
    (ax,) = figure.axes
    legend = ax.get_legend().get_window_extent()
    assert not any(legend.overlaps(own.get_window_extent()) for own in [*ax.patches, *ax.texts])
    assert legend.x1 <= figure.bbox.x1
