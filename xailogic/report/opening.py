"""The sections that open a report, on the model, the data and the checks, and their appendices."""

from collections import Counter
from collections.abc import Sequence, Set

import numpy as np

from xailogic.answering import class_text
from xailogic.certificates.document import model_hash
from xailogic.display import cells, counted, enumerated, pairs, tag
from xailogic.encode.domain import Domain
from xailogic.features.extents import plain
from xailogic.features.feature import Feature
from xailogic.models.decisions import threshold
from xailogic.models.model import Model
from xailogic.models.output_names import regressor_name
from xailogic.population.population import SMALLEST_GROUP, Population
from xailogic.report.cards import badge, folded
from xailogic.report.entries import Entry
from xailogic.report.wording import LANGUAGES, LIMITS, Standing
from xailogic.results import FairnessResult, Result
from xailogic.results.audits import is_below_four_fifths

_MOST_LISTED = 12
"""How many classes, or ratios, a table of the opening lists."""


def model_section(model: Model) -> str:
    """Describe the model: its kind, its classes, its hash and its features."""
    language = LANGUAGES.get(model.language, model.language.capitalize())
    if body := model.inner.tree_body:
        trees = "" if len(body.trees) == 1 else f"{len(body.trees):,} trees, "
        language += f": {trees}{len(body.trees.leaves):,} leaves"
    kinds = Counter(feature.kind for feature in model.features)
    name = regressor_name(model.classes)
    facts = [
        ("Kind", language),
        ("Predicts", name) if name else ("Classes", ", ".join(map(plain, model.classes))),
        *([("Threshold", decision)] if (decision := threshold(model)) else []),
        ("Features", ", ".join(f"{count:,} {kind}" for kind, count in kinds.items())),
        ("SHA-256", model_hash(model)),
    ]
    return tag("div", pairs(facts), "xl")


def features_section(model: Model, population: Population | None, unread: Set[str]) -> str:
    """List each feature with its values, and with the rounded range that it has in the data."""
    has_ranges = population is not None and len(population) >= SMALLEST_GROUP
    domain = Domain.of(population) if population and has_ranges else Domain({}, {})
    lines = []
    for index, feature in enumerate(model.features):
        name, words = plain(feature.name), _values(feature)
        if index in domain.numbers and not feature.intake.time:
            least, most, _ = domain.numbers[index]
            words += (
                f", in the data within {plain(least)} to {plain(most)}" if least <= most else ""
            )
            if codes := domain.special.get(index):
                words += f", apart from {enumerated(codes)} (special)"
        lines.append((name, "not read" if name in unread else words))
    return folded(counted(len(lines), "feature"), lines)


def _values(feature: Feature) -> str:
    if feature.categories:
        return enumerated(feature.categories)
    return "integer" if feature.integer else feature.kind


def data_section(model: Model, population: Population | None, explained: int) -> str:
    """Describe the data by counts, which hold no one's record."""
    facts = [("Explained below", counted(explained, "row"))] if explained else []
    if population is None:
        words = "No reference data was given to this report."
        return cells("p", [words]) + tag("div", pairs(facts), "xl")
    special = [
        f"{plain(model.features[index].name)} = {plain(model.features[index].decode(code))}"
        for index, codes in population.special_codes.items()
        for code in codes
    ]
    facts = [
        ("Rows", f"{len(population):,}"),
        *(_rows_facts(model, population) if population.has_rows else ()),
        *([("Special codes", f"{enumerated(special)}; never advised")] if special else []),
        *facts,
        ("SHA-256", population.fingerprint),
    ]
    return tag("div", pairs(facts), "xl")


def _rows_facts(model: Model, population: Population) -> list[tuple[str, str]]:
    """Count the rows that get each class, and those that lack a value."""
    facts, total = [], len(population)
    if not model.inner.is_regressor:
        commonest = Counter(model.inner.decide(population.points).tolist()).most_common()
        shares = [
            f"{class_text(model, label)}: {counted(rows, 'row')} ({rows / total:.1%})"
            for label, rows in commonest[:_MOST_LISTED]
        ]
        if len(commonest) > _MOST_LISTED:
            shares.append(f"and {len(commonest) - _MOST_LISTED:,} rarer classes")
        facts.append(("Predicted", "; ".join(shares)))
    lacking = int(np.isnan(population.points[:, list(population.described)]).any(axis=1).sum())
    return [*facts, ("Missing values", f"in {counted(lacking, 'row')}" if lacking else "none")]


def checks_section(checks: Sequence[Entry]) -> str:
    """Write the count of each verdict, and then a line for each check."""
    if not checks:
        return cells("p", ["No property of the model was checked."])
    lines = [tag("tr", cells("th", ["Check", "Verdict", "Finding"]))]
    for check in checks:
        verdict = tag("td", badge(check.standing))
        finding = tag("td", "".join(cells("p", _findings(result)) for result in check.results[:1]))
        lines.append(tag("tr", cells("td", [check.label]) + verdict + finding))
    table = tag("table", tag("thead", lines[0]) + "".join(lines[1:]), "xl-values checks")
    count = f"{counted(len(checks), 'check')}: {standings_text(checks)}."
    low = sum(_has_low_ratio(result) for check in checks for result in check.results)
    if low:
        count += f" The adverse-impact ratio is below four fifths in {low:,} of them."
    return cells("p", [count]) + tag("div", table, "xl")


def _has_low_ratio(result: Result) -> bool:
    """Tell whether a result fails the four-fifths rule for its favourable class."""
    if not (isinstance(result, FairnessResult) and "favourable" in result.question):
        return False
    return any(map(is_below_four_fifths, result.adverse_impact_ratio.values()))


def _findings(result: Result) -> list[str]:
    """Write what a check found, with the limits of a proof and any adverse-impact ratios."""
    findings = [result.summary]
    if result.scope_line:
        findings.append(f"Scope: {result.scope_line}.")
    if result.assumptions:
        findings.append(f"Assuming: {'; '.join(map(plain, result.assumptions))}.")
    if isinstance(result, FairnessResult):
        lines = result.impact_lines[:_MOST_LISTED]
        findings += [f"Adverse-impact ratio {case}: {ratio}." for case, ratio in lines]
    return findings


def standings_text(entries: Sequence[Entry]) -> str:
    """Count the entries of each standing in words, as in "2 proved, 4 refuted"."""
    counts = Counter(entry.standing for entry in entries)
    return ", ".join(f"{counts[own]:,} {own.word}" for own in Standing if counts[own])


def key_section(entries: Sequence[Entry]) -> str:
    """Explain each standing that the page uses, and say what a proof does not show."""
    used = {entry.standing for entry in entries}
    lines = (
        tag("tr", tag("th", badge(own)) + cells("td", [own.explanation]))
        for own in Standing
        if own in used
    )
    return tag("div", tag("table", "".join(lines)), "xl") + tag("ul", cells("li", LIMITS))


def assumptions_section(results: list[Result]) -> str:
    """List the background knowledge that any of the results rests on."""
    stated = dict.fromkeys(text for result in results for text in result.assumptions)
    if not stated:
        words = "Nothing is assumed beyond the scope that an answer states."
        return cells("p", [f"{words} Every combination of values counts, however unlikely."])
    words = "An answer that names one of these speaks only of the instances that satisfy it:"
    return cells("p", [words]) + tag("ul", cells("li", map(plain, stated)))
