"""Nobody else's values leave with an answer. Markers are planted, and every output is searched."""

import copy
import json
import pickle
import struct
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.text import Text
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import xailogic as xl
from xailogic.batch import jobs
from xailogic.population.small_groups import pool_small_groups

RNG, COUNT = np.random.default_rng(0), 200
LOWEST, HIGHEST, ORDINARY = 10_007, 987_653, 41_357
PEOPLE = pd.DataFrame(
    {
        "income": [*RNG.integers(20_000, 90_000, COUNT - 3), LOWEST, ORDINARY, HIGHEST],
        "ward": RNG.choice(["east", "west"], COUNT),
        # The tree is given this column, and never tests it.
        "badge": 7_654_321.0,
        # The pipeline drops these.
        "email": [f"p{number}@marker.org" for number in range(COUNT)],
        "account": 555_123_000 + np.arange(COUNT),
        "faith": ["common"] * 120 + ["usual"] * 65 + ["frequent"] * 14 + ["RARE-MARKER"],
    }
)
LABELS = np.where(PEOPLE.ward == "east", PEOPLE.income > 40_000, PEOPLE.income > 70_000)
SOURCE = make_pipeline(
    make_column_transformer(("passthrough", ["income", "badge"]), (OneHotEncoder(), ["ward"])),
    DecisionTreeClassifier(random_state=0),
).fit(PEOPLE, LABELS)
ROW = {"income": 30_000, "ward": "east", "badge": 1, "email": "me", "account": 1, "faith": "mine"}
DROPPED = ["@marker.org", "555123", "RARE-MARKER"]
MARKERS = [*DROPPED, *map(str, (LOWEST, HIGHEST, ORDINARY)), "765432", "7650000", "7660000"]


@pytest.fixture(scope="module")
def explainer():
    return xl.Explainer(SOURCE, data=PEOPLE)


def found_in(output, markers=MARKERS):
    """The markers in text or bytes, also with thousands separators or as binary numbers."""
    content = output if isinstance(output, bytes) else output.encode().replace(b",", b"")
    found = [marker for marker in markers if marker.encode() in content]
    if markers is MARKERS:
        numbers = [LOWEST, HIGHEST, ORDINARY, 7_654_321, 7_650_000, 555_123_000]
        forms = [(n, struct.pack(form, n)) for n in numbers for form in ("<d", ">d", "<q")]
        found += [number for number, packed in forms if packed in content]
    return found


def from_statistics(ex):
    return [
        ex.reason(ROW),
        ex.counterfactual(ROW, distance="l1"),
        *ex.counterfactuals(ROW, 2),
        ex.principal_reasons(ROW),
        ex.probable_reason(ROW, 0.6),
        ex.fairness(["ward"], ROW),
        ex.fairness(["income"], ROW, gap=0.5),
    ]


def from_rows(ex):
    return [
        ex.inflated_reason(ROW),
        ex.fairness(["ward"]),
        ex.fairness(["income"], gap=0.5),
        ex.monotonicity("income", increasing=False),
        ex.check_rule("x.income > 900000", never=True),
    ]


def test_the_markers_are_found_where_they_are():
    assert len(found_in(PEOPLE.to_csv())) == 7
    assert HIGHEST in found_in(pickle.dumps(PEOPLE))


def test_no_result_certificate_report_or_pickle_has_a_marker(explainer, tmp_path):
    # The digits of a time can spell a marker by chance.
    results = [
        replace(r, seconds=0.0) for r in (*from_statistics(explainer), *from_rows(explainer))
    ]
    assert sum(len(result.witnesses) for result in results) >= 7
    for result in results:
        outputs = [str(result), result._repr_html_(), json.dumps(result.to_dict())]
        assert not found_in("".join(outputs)) and not found_in(pickle.dumps(result))
    for result in results[:2]:
        assert not found_in(json.dumps(xl.certify(explainer, result).to_dict()))
    explainer.model.save(tmp_path / "model.json")
    assert not found_in((tmp_path / "model.json").read_text())
    assert not found_in(xl.html_report(explainer.model, results))
    assert not found_in(pickle.dumps(explainer))


def test_a_plot_rounds_the_datas_range_outwards_and_names_no_rare_category(explainer):
    data = PEOPLE.assign(ward=[*PEOPLE.ward[1:], "RARE-MARKER"])
    changes = [explainer.counterfactual({**ROW, "income": 50_000}, frozen=["income"])]
    changes.append(explainer.counterfactual(ROW))
    for result in [explainer.reason({**ROW, "income": 50_000}), *changes]:
        texts = [text.get_text() for text in xl.plot(result, data).findobj(Text)]
        assert not found_in(" ".join(texts))
        assert ("income" in result.features) == ({"10,000", "988,000"} <= set(texts))
    pyplot.close("all")


def test_a_batch_and_its_report_hold_no_column_that_is_not_read(explainer, tmp_path):
    for name in ("out.jsonl", "out.csv"):
        batch = explainer.explain_many(PEOPLE.tail(30), "counterfactual", output=tmp_path / name)
        assert not batch.errors and not found_in((tmp_path / name).read_text(), DROPPED)
    assert not found_in(pickle.dumps(batch), DROPPED)
    last = PEOPLE.iloc[-1]
    others = [explainer.robustness(last, 10**6), explainer.query("Full(x) and Same(u, x)", u=last)]
    page = xl.html_report(SOURCE, [*batch, *others])
    assert not found_in(page, [*DROPPED, "765432"]) and str(ORDINARY) in page
    changed = pd.DataFrame([result.instance for result in batch], columns=PEOPLE.columns)
    assert (SOURCE.predict(changed) != LABELS[-30:]).all()
    assert list(batch.tallies("faith")) == ["usual", "frequent (with small groups)"]


def test_an_unpickled_explainer_answers_alike_from_statistics(explainer):
    def answers(ex):
        return [result.to_dict() | {"seconds": 0} for result in from_statistics(ex)]

    once = pickle.loads(pickle.dumps(explainer))
    assert answers(once) == answers(pickle.loads(pickle.dumps(once))) == answers(explainer)
    for theirs, ours in zip(from_rows(once), from_rows(explainer), strict=True):
        assert (theirs.holds, theirs.rule) == (ours.holds, ours.rule)
        assert "needs the data's rows" in str(theirs) and "needs the data" not in str(ours)
    assert copy.deepcopy(explainer).inflated_reason(ROW).coverage > 0
    with pytest.raises(xl.DataError, match="needs the data's rows"):
        xl.Explainer(once.model, assume="x.income > 12345", data=once.data).probable_reason(ROW)


def test_workers_get_rows_only_for_coverage_and_only_the_columns_that_are_read(explainer):
    def sent(kind):
        return jobs._pickled(jobs.Task(explainer, xl.Question(kind)))

    assert not any(found_in(sent(kind)) for kind in ("reason", "counterfactual", "probable-reason"))
    assert set(found_in(sent("inflated-reason"))) == {LOWEST, HIGHEST, ORDINARY}
    batch = explainer.explain_many([ROW], "inflated-reason", jobs=2)
    assert batch[0].coverage == explainer.inflated_reason(ROW).coverage


@pytest.mark.parametrize("from_file", [False, True])
def test_a_protected_column_that_is_dropped_has_rates_but_none_for_a_few(from_file, tmp_path):
    PEOPLE.to_csv(tmp_path / "people.csv", index=False)
    ex = xl.Explainer(SOURCE, data=tmp_path / "people.csv" if from_file else PEOPLE)
    rates = ex.fairness(["faith"]).outcome_rates
    groups = {
        "faith = common": LABELS[:120],
        "faith = usual": LABELS[120:185],
        "faith = frequent, or rarer values of faith": LABELS[185:],
    }
    assert {name: (own["rows"], own["class = True"]) for name, own in rates.items()} == {
        name: (len(labels), pytest.approx(labels.mean())) for name, labels in groups.items()
    }
    for name in ("email", "account"):
        assert not found_in(json.dumps(ex.fairness([name]).to_dict()))
    assert xl.Explainer(SOURCE, data=PEOPLE.head(9)).fairness(["ward"]).outcome_rates == {}


def test_no_small_group_follows_by_subtraction():
    for _ in range(300):
        sizes = RNG.integers(1, 25, RNG.integers(1, 6))
        alone, pooled, _ = pool_small_groups(sizes.tolist())
        assert sorted(alone + pooled) == list(range(len(sizes)))
        assert all(sizes[alone] >= 10)
        assert not pooled or sizes[pooled].sum() >= min(10, sizes.sum())
        assert sum(sizes[pooled] >= 10) == (0 < sizes[sizes < 10].sum() < 10 <= sizes.max())
