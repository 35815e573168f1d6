"""The HTML report: one page about a model and its results, with no scripts and nothing to fetch.

A reader who must judge the model comes first. So the page opens with the model, the data and the
verdict of each check, goes on to the model as a whole, and ends with single rows.
"""

from collections.abc import Iterable
from html import escape
from importlib import metadata, resources
from typing import Any

from xailogic import display
from xailogic.batch.harms import harms_of
from xailogic.display import cells, counted, tag
from xailogic.errors import QueryError
from xailogic.explainer import Explainer
from xailogic.features.extents import plain
from xailogic.importers.load import load
from xailogic.models.model import Model
from xailogic.report import opening, whole_model
from xailogic.report.cards import card, row_cards
from xailogic.report.entries import Entry, read_entries

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_MOST_BYTES = 1_900_000


def html_report(
    model: Any, entries: Iterable[Any] = (), title: str | None = None, *, rules: bool = True
) -> str:
    """Write a report on a model and its results, as one HTML page.

    The page opens with the model, the data, and a table of the checks with their verdicts. Then
    come the rules for each class, the features' harm, and the rows. It has no scripts and nothing
    to fetch. It holds the explained rows' values in the columns that the model reads.

    Parameters
    ----------
    model : Explainer, Model, estimator or path
        The model that the results are about. With an Explainer that has data, the page also
        describes the data, and has rules for each class.
    entries : Batch or iterable, optional
        Each entry is a Result, an Enumeration, a list of Results, a Batch, or the error of a row
        that failed. A pair `(label, entry)` gives it a heading. The features' harm is that of the
        explained rows.
    title : str, optional
        The page's title.
    rules : bool, default True
        Whether an Explainer with data finds rules for each class, if the entries have none. That
        takes up to 20 seconds for a class.

    Returns
    -------
    str
        The text of the page, to be saved as UTF-8.

    Raises
    ------
    QueryError
        If an entry is none of these, or is about other features than the model's.

    Examples
    --------
    >>> import xailogic as xl
    >>> from xailogic.examples import loan_applicants, loan_model
    >>> ex = xl.Explainer(loan_model(), data=loan_applicants())
    >>> letters = ex.explain_many(loan_applicants()[:20], "principal-reasons")
    >>> page = xl.html_report(ex, [ex.fairness(["age"]), letters], title="Loans")
    >>> "1 check: 1 proved." in page
    True
    """
    explainer = model if isinstance(model, Explainer) else None
    model = explainer.model if explainer else load(model)
    parsed = list(read_entries(entries))
    names = tuple(model.inner.columns.names)
    if any(result.names not in ((), names) for entry in parsed for result in entry.results):
        raise QueryError("a result is about other features than this model's")
    if explainer and rules and not any(entry.has_rules for entry in parsed):
        found = whole_model.rules_for_each_class(explainer.workspace, explainer.time_limit)
        parsed += read_entries(found)
    return _page(title or "Explanations and audits", _sections(model, explainer, parsed))


def _sections(model: Model, explainer: Explainer | None, entries: list[Entry]) -> dict[str, str]:
    """Write the body of each section under its heading, in order. Some may be empty."""
    checks = [entry for entry in entries if entry.is_check]
    rows = [entry for entry in entries if not (entry.is_check or entry.has_rules)]
    results = [result for entry in entries for result in entry.results]
    unread, population = _unread(model), explainer.data if explainer else None
    with_harms = list(filter(harms_of, results))
    if explainer and not with_harms:
        with_harms = whole_model.harms_for(explainer.workspace, rows, explainer.time_limit)
    sections = {
        "The model": opening.model_section(model),
        "The data": opening.data_section(model, population, len(rows)),
        "The checks": opening.checks_section(checks),
        "Rules for each class": whole_model.rules_section(entries),
        "The features' harm": whole_model.harm_section(with_harms),
        "How often each feature is in an answer": whole_model.frequency_section(rows),
        "The evidence for each check": "".join(card(entry, unread) for entry in checks),
        "The features": opening.features_section(model, population, unread),
        "Assumptions": opening.assumptions_section(results),
        "How to read the marks": opening.key_section([*checks, *rows]),
    }
    if rows:
        room = _MOST_BYTES - sum(len(section.encode()) for section in sections.values())
        count = f"{counted(len(rows), 'explanation')}: {opening.standings_text(rows)}."
        remark = "These marks are about each explanation, and are no verdict on the model."
        sections["The rows"] = cells("p", [f"{count} {remark}"]) + row_cards(rows, room, unread)
    return sections


def _page(title: str, sections: dict[str, str]) -> str:
    """Put the sections that are not empty on one page, with its style sheet."""
    style = display.STYLE + resources.files(__package__).joinpath("page.css").read_text("utf-8")
    return "\n".join(
        [
            '<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            tag("title", escape(title)),
            tag("style", style),
            tag("h1", escape(title)),
            *(tag("section", tag("h2", name) + body) for name, body in sections.items() if body),
            tag("p", f"Written by xailogic {metadata.version('xailogic')}.", "meaning"),
            "</html>\n",
        ]
    )


def _unread(model: Model) -> set[str]:
    """Return the printed names of the features that no test of the model reads."""
    read = set(model.inner.features_read.tolist())
    return {plain(f.name) for index, f in enumerate(model.features) if index not in read}
