from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import xailogic as xl
from tests.report.pages import Page
from xailogic.batch import Batch
from xailogic.cli import run

MODEL = "examples/demo/model.json"
DEMO = pd.read_csv("examples/demo/rows.csv")
ROWS = pd.concat([DEMO.assign(ward=["$a$", "<b>"] * 5)] * 3, ignore_index=True)


@pytest.fixture(scope="module")
def batch():
    return xl.Explainer(MODEL).explain_many(ROWS, "principal-reasons", limit=2)


def test_the_summary_counts_each_rows_features(batch):
    table = pd.DataFrame({"feature": [r.features for r in batch], "ward": ROWS.ward}).explode(
        "feature"
    )
    summary = batch.summary()
    assert summary.rows.to_dict() == table.feature.value_counts().to_dict()
    assert summary.rows.is_monotonic_decreasing and (summary.share == summary.rows / 30).all()
    assert summary["first"].sum() == 30
    expected = table.groupby(["ward", "feature"]).size().to_dict()
    assert (
        batch.summary(by="ward").rows.to_dict()
        == batch.summary(ROWS.ward).rows.to_dict()
        == expected
    )
    assert set(batch.summary("prediction").index.get_level_values(0)) == {0, 1}
    with pytest.raises(xl.DataError, match="no column 'wing'"):
        batch.summary("wing")


def test_a_series_is_matched_to_the_rows_by_its_index():
    rows = ROWS.sample(frac=1, random_state=0).set_axis(range(500, 470, -1))
    batch = xl.Explainer(MODEL).explain_many(rows)
    expected = batch.tallies("ward")
    larger = pd.concat([pd.Series(["other"], [7]), rows.ward.sort_values()])
    assert batch.tallies(larger) == batch.tallies(list(rows.ward)) == expected
    assert batch.tallies(list(rows.ward.sort_values())) != expected
    with pytest.raises(xl.DataError, match="no value for the row with the index 500"):
        batch.summary(rows.ward.reset_index(drop=True))
    with pytest.raises(xl.DataError, match="repeats"):
        batch.summary(pd.concat([rows.ward] * 2))


def test_small_groups_are_pooled_with_enough_rows_to_hide_them(batch):
    def sizes(*counts):
        by = np.repeat(list("abcd"[: len(counts)]), counts)
        return {group: tally.rows for group, tally in batch.tallies(by).items()}

    assert sizes(18, 6, 6) == {"a": 18, "(small groups)": 12}
    assert sizes(16, 13, 1) == {"a": 16, "b (with small groups)": 14}


def test_the_plot_has_a_bar_for_each_count(batch):
    (ax,) = xl.plot(batch, by="ward").axes
    widths = sorted(bar.get_width() for bar in ax.patches if bar.get_width())
    assert widths == sorted(batch.summary("ward").share)
    ax.figure.canvas.draw()
    (ax,) = xl.plot(batch[0]).axes
    assert {f"1. {batch[0].features[0]}"} < {text.get_text() for text in ax.texts}
    pyplot.close("all")


def test_the_command_prints_it_and_skips_a_bad_row(tmp_path, capsys):
    rows = ROWS.astype({"mean radius": object})
    rows.loc[0, "mean radius"] = "big"
    rows.to_csv(tmp_path / "rows.csv", index=False)
    plot = tmp_path / "summary.png"
    assert (
        run(["explain", MODEL, str(tmp_path / "rows.csv"), "--by", "ward", "--plot", str(plot)])
        == 2
    )
    out = capsys.readouterr().out
    assert "ward = $a$: 14 answered" in out and "ward = <b>: 15 answered" in out and "IF" not in out
    assert plot.stat().st_size


def test_a_report_on_5000_rows_has_it_and_stays_small():
    few = xl.Explainer(MODEL).explain_many(ROWS, "reason")
    many = Batch(tuple(replace(few.rows[n % 10], number=n) for n in range(5000)))
    html = xl.html_report(MODEL, many)
    assert len(html.encode()) < 2_000_000
    text = Page(html).text
    assert text.index("How often each feature") < text.index("The rows")
    assert "row 4999" in text and "probability is above 0.5" in text


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"above": 0.3}, "class = b where the probability is above 0.3"),
        ({"below": 0.25}, "class = a where the probability is above 0.25"),
        (
            {"above": 0.2, "below": 0.7},
            "class = b where the probability is above 0.2 and below 0.7",
        ),
    ],
)
def test_named_classes_keep_their_threshold(options, words):
    plain, named = xl.load(MODEL, **options), xl.load(MODEL, **options, classes=["a", "b"])
    assert words in xl.html_report(named, [])
    assert np.array_equal(named.predict(ROWS) == "b", plain.predict(ROWS) == plain.classes[1])
    assert xl.load(MODEL, classes={1: "ill"}).classes == (0, "ill")
    with pytest.raises(xl.ModelError, match=r"3 names are given for the classes \[0, 1\]"):
        xl.load(MODEL, classes=["a", "b", "c"])
