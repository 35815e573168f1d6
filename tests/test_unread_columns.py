"""A row's values in the columns that nothing reads stay in memory, and in nothing that is saved."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import xailogic as xl

MARKERS = ("zed@", "7654321", "918273", "1987-")


@pytest.fixture(scope="module")
def fitted():
    """The Pipeline drops the address, the phone and the date, and never tests the account."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "income": rng.integers(10, 90, 80),
            "address": [f"zed@{n}.org" for n in range(80)],
            "account": 9182730 + np.arange(80) % 7,
            "home": rng.choice(["own", "rent"], 80),
            "phone": 765432100 + np.arange(80),
            "born": pd.date_range("1987-01-01", periods=80),
        }
    )
    steps = (OneHotEncoder(), ["home"]), ("passthrough", ["income", "account"])
    source = make_pipeline(make_column_transformer(*steps), DecisionTreeClassifier(random_state=0))
    source.fit(rows, (rows.income > 50) & (rows.home == "own"))
    return source, rows, xl.Explainer(source, data=rows)


def has_marker(*texts):
    return [marker for marker in MARKERS for text in texts if marker in str(text)]


def test_nothing_saved_or_shown_holds_them(fitted):
    source, rows, explainer = fitted
    row = rows.iloc[0]
    certified = [
        explainer.reason(row),
        explainer.inflated_reason(row),
        explainer.principal_reasons(row),
        explainer.counterfactual(row, distance="l1", frozen=["account"]),
        explainer.robustness(row, 1000),
        explainer.safe_radius(row),
        explainer.fairness(["home"], row),
        explainer.query("SR(u, x)", u=row),
        explainer.query("Full(x) and u <= x", u=row),
    ]
    lists = [explainer.contrasts(row), explainer.reasons(row)]
    others = [explainer.attribution(row), explainer.query("forall x: u <= x -> not Full(x)", u=row)]
    results = [*certified, *others, *lists[0], *lists[1]]
    restored = [xl.Result.from_dict(json.loads(json.dumps(r.to_dict()))) for r in results]
    for result, again in zip(results, restored, strict=True):
        assert not has_marker(result, result._repr_html_(), result.to_dict())
        assert str(again) == str(result) and again.to_dict() == result.to_dict()
    certificate = xl.certify(explainer, [*certified, *lists, *restored[:7]])
    verdict = xl.check(certificate, model=source)
    assert verdict.holds and "with placeholders for address, account" in verdict.claims[0].statement
    assert not has_marker(certificate.to_dict(), verdict, xl.html_report(explainer.model, results))


def test_an_instance_replays_both_in_memory_and_as_saved(fitted):
    source, rows, explainer = fitted
    result = explainer.counterfactual(rows.iloc[0])
    assert result.instance[1:3] == rows.iloc[0].tolist()[1:3]
    for instance in (result.instance, result.to_dict()["instance"]):
        (label,) = source.predict(pd.DataFrame([instance], columns=rows.columns))
        assert label != result.prediction


def test_a_column_that_the_question_names_is_kept(fitted):
    _, rows, explainer = fitted
    for result in [
        explainer.fairness(["account"], rows.iloc[0]),
        explainer.counterfactual(rows.iloc[0], where="x.income <= u.account"),
    ]:
        assert has_marker(result.to_dict()["row"]) == ["918273"]
        assert xl.check(xl.certify(explainer, result)).holds


@pytest.mark.parametrize("name", ["batch.jsonl", "batch.csv"])
@pytest.mark.parametrize("kind", ["principal-reasons", "counterfactual"])
def test_a_batch_file_holds_none(fitted, tmp_path, name, kind):
    _, rows, explainer = fitted
    explainer.explain_many(rows[:5], kind, output=tmp_path / name)
    assert not has_marker((tmp_path / name).read_text("utf-8"))


def test_a_summary_by_prediction_pools_nothing(fitted):
    source, rows, explainer = fitted
    batch = explainer.explain_many(rows[:12])
    sizes = {label: tally.rows for label, tally in batch.tallies("prediction").items()}
    assert sizes == pd.Series(source.predict(rows[:12])).value_counts().to_dict()
    assert list(batch.tallies("home")) == ["(small groups)"]


def test_a_model_that_drops_a_column_is_compared_with_one_that_reads_it():
    rows = pd.DataFrame({"income": np.arange(40) % 8, "debt": np.arange(40) // 8})

    def fit(columns):
        steps = make_column_transformer(("passthrough", columns)), DecisionTreeClassifier()
        return make_pipeline(*steps).fit(rows, (rows.income > 3) & (rows.debt < 4))

    narrow, wide = fit(["income"]), fit(["income", "debt"])
    assert xl.equivalent(xl.load(narrow), xl.load(narrow, data=rows)).holds
    for first, second in [(narrow, wide), (wide, narrow)]:
        result = xl.equivalent(xl.load(first), xl.load(second))
        witness = pd.DataFrame(result.witnesses[:1], columns=rows.columns)
        assert not result.holds and first.predict(witness) != second.predict(witness)
        found = xl.Explainer(first).query("Full(x) and Pos(x) and not m.Pos(x)", m=second)
        assert found.holds == (first.predict(rows) & ~second.predict(rows)).any()


def test_a_float32_frame_is_not_refused_for_a_column_that_is_dropped():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=["a", "b", "c"])
    steps = make_column_transformer((StandardScaler(), ["a", "b"]))
    source = make_pipeline(steps, HistGradientBoostingClassifier(max_iter=5)).fit(rows, rows.a > 0)
    narrow = rows.astype("float32")
    assert (xl.load(source, data=rows).predict(narrow) == source.predict(narrow)).all()
