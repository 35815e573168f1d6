import json
import math
import random

import pytest

import xailogic as xl
from tests.fuzz import FUZZ
from tests.mutations import mutated
from tests.random_models import all_rows, random_model
from tests.report.pages import AWKWARD, Page, awkward_model
from xailogic.results import Enumeration, Result, Status
from xailogic.scope import Scope


def answers(seed):
    model = random_model(seed, "forest", classes=3)
    with xl.Explainer(model) as explainer:
        for row in random.Random(seed).sample(all_rows(model.inner.space), 4):
            yield explainer.reason(row)
            yield explainer.counterfactual(row, distance="l1")
            yield explainer.query("min x: SR(u, x) by subset", u=row)


@pytest.mark.parametrize("seed", range(3))
def test_a_saved_result_reads_back(seed):
    for result in answers(seed):
        saved = json.loads(json.dumps(result.to_dict(), allow_nan=False))
        back = Result.from_dict(saved)
        assert back.to_dict() == saved
        assert (str(back), back.status, back.features) == (
            str(result),
            result.status,
            result.features,
        )
        assert repr(back.row) == repr(result.row)
        assert all(
            back.row[i] in extent for i, extent in zip(back.indices, back.rule, strict=False)
        )


def test_a_category_called_nan_is_not_a_missing_value():
    result = Result(
        "reason",
        Status.SOLVED,
        True,
        row=["NaN", math.nan],
        names=("a", "b"),
        scope=Scope(possibly_missing=("b",)),
    )
    first, second = Result.from_dict(result.to_dict()).row
    assert first == "NaN" and math.isnan(second)


@pytest.mark.parametrize("saved", [{"format": 2}, {}, [], None])
def test_another_format_is_refused(saved):
    with pytest.raises(xl.DataError, match="format 1"):
        Result.from_dict(saved)


def test_a_damaged_result_is_refused_or_still_prints():
    rng, refused = random.Random(0), 0
    saved = [result.to_dict() for result in answers(0)]
    for _ in range(1500 * FUZZ):
        try:
            result = Result.from_dict(mutated(rng.choice(saved), rng))
        except xl.DataError:
            refused += 1
        else:
            assert str(result).startswith(result.summary)
    assert refused > 100


def test_witnesses_of_a_wide_model_show_where_they_differ():
    names = tuple(f"f{n}" for n in range(14))
    witnesses = [[0] * 14, [0] * 13 + [7]]
    result = Result("fairness", Status.SOLVED, False, "Unfair.", witnesses=witnesses, names=names)
    lines = str(result).splitlines()
    assert lines[:3] == ["Unfair.", "  feature  witness 1  witness 2", "  f13      0          7"]
    assert lines[3].startswith("  alike in: f0 = 0, f1 = 0,")
    assert len(result.table()) == 15


def test_names_stay_text_in_a_notebook_and_on_a_terminal():
    result = xl.Explainer(awkward_model()).reason([1] * len(AWKWARD))
    page = Page(result._repr_html_())
    assert set(page.tags) == {"div", "style", "p", "table", "tr", "th", "td"}
    assert all(condition in page.text for condition in result.conditions())
    assert all(line.isprintable() for line in str(result).split("\n"))
    assert len(str(result).split("\n")) == len(AWKWARD) + 2


def test_a_notebook_shows_the_first_results_of_a_new_enumeration():
    found = Enumeration(Result("reason", Status.SOLVED, True, f"No. {n}.") for n in range(99))
    assert "not started" in repr(found)
    text = Page(found._repr_html_()).text
    assert "No. 4." in text and "No. 5." not in text and "more may follow" in text
    assert next(found).summary == "No. 0."


def test_showing_a_started_enumeration_searches_no_further():
    def source():
        yield Result("reason", Status.SOLVED, True, "The first.")
        raise AssertionError

    found = Enumeration(source())
    next(found)
    text = Page(found._repr_html_()).text
    assert "The first." in text and "more may follow" in text
