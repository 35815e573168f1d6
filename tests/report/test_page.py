import subprocess
import sys
from dataclasses import replace

import pytest

import xailogic as xl
from tests.random_models import random_model
from tests.report.pages import AWKWARD, Page, awkward_model
from xailogic.certificates.document import model_hash
from xailogic.results import Status

ONES = [1] * len(AWKWARD)


@pytest.fixture(scope="module")
def explainer():
    with xl.Explainer(awkward_model(), assume="x[0] = 1 or x[1] = 1") as explainer:
        yield explainer


def test_the_page_is_self_contained_and_names_stay_text(explainer):
    reason, change = explainer.reason(ONES), explainer.counterfactual(ONES)
    entries = [("<u>one</u>", reason), change, (7, xl.DataError("no <q>value</q>"))]
    html = xl.html_report(explainer.model, entries, title="<s>Title</s>")
    page = Page(html)
    assert not {"script", "link", "img", "b", "i", "u", "q", "s"} & set(page.tags)
    assert page.attributes <= {"class", "lang", "charset", "name", "content", "http-equiv"}
    assert "url(" not in html and "@import" not in html and "\x1b" not in html
    for text in [*reason.conditions(), "<s>Title</s>", "<i>no</i>", model_hash(explainer.model)]:
        assert text in page.text
    assert "x[0] = 1 or x[1] = 1" in page.text
    assert page.cards[0].startswith("<u>one</u>\nproved\n")
    assert page.cards[2] == "Row 7\nfailed\nno <q>value</q>\n"


def test_only_what_is_proved_is_called_so(explainer):
    reason = explainer.reason(ONES)
    entries = {
        "proved": explainer.reasons(ONES),
        "unfinished": replace(reason, status=Status.FEASIBLE),
        "unknown": replace(reason, status=Status.UNKNOWN, holds=None),
        "none exists": explainer.counterfactual(ONES, frozen=range(len(ONES))),
        "refuted": explainer.robustness(ONES, 1, "l0"),
    }
    cards = Page(xl.html_report(explainer.model, entries.values())).cards
    assert [card.split("\n")[1] for card in cards] == ["refuted", *list(entries)[:-1]]
    assert not any("can be dropped" in card or "No smaller" in card for card in cards[2:])


def test_an_enumeration_cut_short_says_so(explainer):
    (card,) = Page(xl.html_report(explainer.model, [explainer.contrasts(ONES, limit=2)])).cards
    assert "unfinished\n2 found. There may be more." in card


def test_checks_are_counted_apart_from_rows(explainer):
    checks = [("No bold", explainer.fairness([0])), explainer.robustness(ONES, 1, "l0")]
    entries = [explainer.reason(ONES), *checks, explainer.explain_many([ONES, [2]], "reasons")]
    text = Page(xl.html_report(explainer.model, entries)).text
    assert text.index("2 checks: 2 refuted.") < text.index("No bold\nrefuted")
    assert text.index("No bold\nrefuted") < text.index("3 explanations: 2 proved, 1 failed.")


def test_results_of_another_model_and_other_values_are_refused(explainer):
    with pytest.raises(xl.QueryError, match="other features"):
        xl.html_report(random_model(0, "dt"), [explainer.reason(ONES)])
    with pytest.raises(xl.QueryError, match="not a float"):
        xl.html_report(explainer.model, [1.5])


def test_without_matplotlib_the_report_works_and_a_plot_says_what_to_install():
    script = """
import sys
sys.modules["matplotlib"] = None
import xailogic as xl
from tests.report.pages import awkward_model
model = awkward_model()
reason = xl.Explainer(model).reason("1111111")
print(xl.html_report(model, reason)[:15])
try:
    xl.plot(reason)
except xl.XailogicError as error:
    print(error)
"""
    said = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert said == "<!DOCTYPE html>\nplots need matplotlib: pip install matplotlib\n"
