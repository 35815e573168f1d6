"""A batch as a data frame, and a batch in which each row has its own target."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import xailogic as xl
from xailogic.cli import run

IRIS = load_iris(as_frame=True)
SOURCE = DecisionTreeClassifier(max_depth=3, random_state=0).fit(IRIS.data, IRIS.target)
ROWS = IRIS.data.sample(12, random_state=0)
TARGETS = pd.Series([0, 1, 2] * 4, index=ROWS.index)


@pytest.fixture(scope="module")
def ex():
    return xl.Explainer(SOURCE, data=IRIS.data)


def test_the_frame_has_the_index_of_the_rows(ex):
    rows = ROWS.rename_axis("flower")
    frame = ex.explain_many(rows).to_frame()
    assert frame.index.equals(rows.index) and frame.index.name == "flower"
    assert frame.prediction.tolist() == SOURCE.predict(rows).tolist()
    listing = ex.explain_many(rows, "contrasts").to_frame()
    assert len(listing) > len(rows)
    assert listing.index.tolist() == rows.index[listing.row_number].tolist()
    pairs = rows.set_axis(pd.MultiIndex.from_product([["a", "b"], range(6)]))
    assert ex.explain_many(pairs).to_frame().index.equals(pairs.index)
    assert ex.explain_many(rows.to_numpy()).to_frame().index.tolist() == list(range(12))


def test_each_principal_reason_has_its_own_columns(ex):
    batch = ex.explain_many(ROWS, "principal-reasons", groups={"Width": ["petal width (cm)"]})
    frame = batch.to_frame()
    assert "Width" in set(frame.reason_1) and frame.reason_2.notna().any()
    for result, (_, line) in zip(batch, frame.iterrows(), strict=True):
        for place, reason in enumerate(result.ranking, 1):
            assert line[f"reason_{place}"] == (reason.group or reason.feature)
            assert line[f"reason_{place}_sentence"] == reason.sentence
        assert pd.isna(line.get(f"reason_{len(result.ranking) + 1}"))


@pytest.mark.parametrize(
    "given", [TARGETS.sort_index(), TARGETS.tolist(), TARGETS.to_numpy(), TARGETS.astype(str)]
)
def test_each_row_reaches_its_own_target(ex, given):
    batch = ex.explain_many(ROWS, "counterfactual", target=given)
    changed = pd.DataFrame([result.instance for result in batch], columns=ROWS.columns)
    assert SOURCE.predict(changed).tolist() == TARGETS.tolist()
    assert batch.to_frame().target.astype(int).equals(TARGETS)


def test_workers_get_the_targets_and_a_resumed_batch_needs_the_same(ex, tmp_path):
    options = {"kind": "counterfactual", "output": tmp_path / "out.csv"}
    batch = ex.explain_many(ROWS, target=TARGETS, jobs=2, **options)
    assert [result.question["target"] for result in batch] == TARGETS.tolist()
    assert len(ex.explain_many(ROWS, target=TARGETS.tolist(), resume=True, **options).resumed) == 12
    with pytest.raises(xl.XailogicError, match="another question"):
        ex.explain_many(ROWS, target=TARGETS.tolist()[::-1], resume=True, **options)


@pytest.mark.parametrize(
    ("kind", "option"), [("principal-reasons", "target"), ("reason", "against")]
)
def test_a_row_that_has_its_target_needs_no_explanation(ex, kind, option):
    batch = ex.explain_many(ROWS, kind, **{option: TARGETS})
    is_wrong = SOURCE.predict(ROWS) != TARGETS
    assert not batch.errors and 0 < is_wrong.sum() < 12
    assert [bool(result.features) for result in batch] == is_wrong.tolist()


@pytest.mark.parametrize(
    ("kind", "option"),
    [("principal-reasons", "target"), ("counterfactual", "target"), ("reason", "against")],
)
def test_a_summary_of_errors_counts_only_the_errors(ex, kind, option):
    (tally,) = ex.explain_many(ROWS, kind, **{option: TARGETS}).tallies().values()
    assert tally.rows == (SOURCE.predict(ROWS) != TARGETS).sum()


def test_a_bad_target_fails_its_own_row(ex):
    batch = ex.explain_many(ROWS[:3], "counterfactual", target=[1, np.nan, 7])
    assert list(batch.errors) == [1, 2] and "missing" in str(batch.errors[1])
    with pytest.raises(xl.DataError, match="target has 12 values for 3 rows"):
        ex.explain_many(ROWS[:3], "counterfactual", target=TARGETS.tolist())


def test_the_command_line_takes_targets_from_a_column(ex, tmp_path, capsys):
    ex.model.save(tmp_path / "model.json")
    ROWS.assign(truth=TARGETS.astype(float)).to_csv(tmp_path / "rows.csv", index=False)
    files = [str(tmp_path / "model.json"), str(tmp_path / "rows.csv")]
    options = ["--kind", "counterfactual", "--target-column", "truth", "--rows", "4-6", "--json"]
    assert run(["explain", *files, *options]) == 0
    changed = [json.loads(line)["instance"] for line in capsys.readouterr().out.splitlines()]
    assert SOURCE.predict(pd.DataFrame(changed, columns=ROWS.columns)).tolist() == [1, 2, 0]


def test_workers_find_the_same_median_of_a_regressor():
    source = DecisionTreeRegressor(max_depth=3, random_state=0).fit(IRIS.data, IRIS.target)
    ex = xl.Explainer(source, data=IRIS.data)
    alone, shared = (ex.explain_many(ROWS, jobs=jobs) for jobs in (1, 2))
    assert not shared.errors and [r.side for r in shared] == [r.side for r in alone]
