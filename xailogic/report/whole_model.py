"""A report's sections on the model as a whole: the rules for each class, and the features' harm."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from html import escape

from xailogic.backends.workspace import Workspace
from xailogic.batch.harms import Swarm, class_of, harm_range, swarms_by_class
from xailogic.batch.summary import FeatureCounts
from xailogic.display import cells, counted, tag
from xailogic.errors import DataError
from xailogic.features.extents import plain
from xailogic.population.population import SMALLEST_GROUP
from xailogic.questions.asking import ask
from xailogic.questions.principal_reasons import PrincipalReasons
from xailogic.questions.rules import Rules
from xailogic.report.canvas import round_numbers, shade_colours
from xailogic.report.entries import Entry
from xailogic.results import Result
from xailogic.results.rules import ClassRule, RulesResult, percent

_MOST_CLASSES = 10
"""How many classes get rules that a report finds by itself."""
_RULES_SECONDS = 10
_ENOUGH_COVERAGE = 0.5
_PRECISION = 0.95
"""The precision of the rules that are added where proved ones cover too little of a class."""
_MOST_FEATURES = 20
_MOST_DOTS = 300
_MOST_MEASURED = 500
"""How many rows' harms a report measures by itself."""
_WIDTH, _HEIGHT = 240, 26
"""The size of one feature's swarm, in pixels."""
_HARM_KEY = (
    "A feature's harm is how much a row's score for the other class would gain, on average, if that"
    " one value were that of a row with that class. Each dot is a row. Right of the line the value"
    " held the row in its class, and left of it the value pulled the other way. Blue is a low"
    " value, orange a high one, and grey a category, a special code or a missing value. Harm is an"
    " average over the data, not a proof."
)


def rules_for_each_class(workspace: Workspace, time_limit: float | None) -> Iterator[RulesResult]:
    """Find rules for the commonest classes in the data. A regressor has no classes."""
    model, population = workspace.model, workspace.population
    if population is None or not population.has_rows or model.inner.is_regressor:
        return
    seconds = _RULES_SECONDS if time_limit is None else min(time_limit, _RULES_SECONDS)
    rows = Counter(model.inner.decide(population.points).tolist())
    for label, _ in rows.most_common(_MOST_CLASSES):
        for precision in (1, _PRECISION):
            question = Rules(label=model.classes[label], precision=precision)
            result = ask(workspace, question, None, seconds)
            yield result
            if result.coverage >= _ENOUGH_COVERAGE or rows[label] < SMALLEST_GROUP:
                break


def rules_section(entries: Sequence[Entry]) -> str:
    """Write a table of rules for each result."""
    parts = []
    for entry in entries:
        for result in entry.results:
            if isinstance(result, RulesResult):
                precision = result.question.get("precision", 1)
                remark = "" if precision == 1 else ", with exceptions allowed"
                parts.append(cells("h3", [entry.label + remark]) + _rules(result))
    return "".join(parts)


def _rules(result: RulesResult) -> str:
    """Write one class's rules, each with its rows and with what is proved of it."""
    lines = []
    for number, rule in enumerate(result.rules, 1):
        first, *rest = map(escape, rule.conditions or ["anything"])
        conditions = [first, *(f"{tag('em', 'and')} {text}" for text in rest)]
        when = tag("td", " ".join(tag("span", text) for text in conditions))
        evidence = tag("td", cells("div", _evidence(rule)))
        lines.append(
            tag(
                "tr", cells("td", [str(number)]) + when + cells("td", [f"{rule.rows:,}"]) + evidence
            )
        )
    header = tag("thead", tag("tr", cells("th", ["", f"{result.outcome} if", "Rows", "Evidence"])))
    table = tag("table", header + "".join(lines), "xl-values") if lines else ""
    notes = [f"Scope: {result.scope_line}."] if result.scope_line else []
    notes += [f"Assuming: {plain(text)}." for text in result.assumptions]
    remarks = tag("div", cells("p", notes), "meaning")
    return cells("p", [result.summary]) + tag("div", table, "xl rules") + remarks


def _evidence(rule: ClassRule) -> list[str]:
    """Say what is known of a rule, in short lines."""
    if rule.proved:
        return ["proved"]
    lines = [
        "not proved",
        counted(rule.exceptions, "exception"),
        f"precision {percent(rule.precision)}",
    ]
    if rule.probability is not None:
        lines.append("probability {} to {}".format(*map(plain, rule.probability)))
    return lines


def harms_for(
    workspace: Workspace, rows: Sequence[Entry], time_limit: float | None
) -> list[Result]:
    """Measure the harms of some explained rows whose answers hold none, evenly spaced if many."""
    answers = [entry.results[0] for entry in rows if entry.results and entry.results[0].row]
    if workspace.population is None or len(answers) < SMALLEST_GROUP:
        return []
    measured: list[Result] = []
    for answer in answers[:: math.ceil(len(answers) / _MOST_MEASURED)]:
        above, below = map(answer.question.get, ("above", "below"))
        # Ranking no reason at all leaves only the harms, which need no search.
        question = PrincipalReasons(limit=0, above=above, below=below)
        with suppress(DataError):
            measured.append(ask(workspace, question, answer.row, time_limit))
    return measured


def harm_section(results: Sequence[Result]) -> str:
    """Write a table of the features' harm for each class that has enough rows."""
    parts = [
        cells("h3", [f"Over {counted(len(swarms[0].harms), 'row')} of {name}"]) + _harms(swarms)
        for name, swarms in swarms_by_class(results).items()
        if len(swarms[0].harms) >= SMALLEST_GROUP
    ]
    return cells("p", [_HARM_KEY]) + "".join(parts[:_MOST_CLASSES]) if parts else ""


def _harms(swarms: Sequence[Swarm]) -> str:
    """Write a line for each of the features of greatest harm, with its figures and its swarm."""
    shown = swarms[:_MOST_FEATURES]
    low, high = harm_range(shown)
    header = cells("th", ["Feature", "Mean harm", "Mean size", "Rows hurt", "Direction"])
    lines = [tag("thead", tag("tr", header + tag("th", _scale(low, high))))]
    for swarm in shown:
        mean, size = (float(f"{own:.2g}") for own in (swarm.harms.mean(), swarm.size))
        hurt = (swarm.harms > 0).mean()
        figures = [
            plain(swarm.feature),
            f"{mean:+,g}",
            f"{size:,g}",
            f"{hurt:.0%}",
            swarm.direction,
        ]
        lines.append(tag("tr", cells("td", figures) + tag("td", _dots(swarm, low, high))))
    rest = len(swarms) - len(shown)
    remark = cells(
        "p", [f"Not shown: {counted(rest, 'feature')} of smaller mean size."] if rest else []
    )
    return tag("div", tag("table", "".join(lines), "xl-values harms"), "xl") + remark


def _svg(content: str) -> str:
    return f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img">{content}</svg>'


def _across(harm: float, low: float, high: float) -> float:
    """Return the distance of a harm from the left edge of a swarm, in pixels."""
    return round(10 + (_WIDTH - 20) * (harm - low) / (high - low), 1)


def _scale(low: float, high: float) -> str:
    """Draw the numbers that stand over the swarms."""
    ticks = ((_across(tick, low, high), tick) for tick in round_numbers(low, high))
    return _svg("".join(f'<text x="{x}" y="{_HEIGHT - 5}">{tick:g}</text>' for x, tick in ticks))


def _dots(swarm: Swarm, low: float, high: float) -> str:
    """Draw a swarm. A dot is a stroke of no length with round ends, which takes few bytes."""
    rows, heights = swarm.dots(low, high, _MOST_DOTS)
    strokes: dict[str, list[str]] = defaultdict(list)
    colours = shade_colours(swarm.shades[rows])
    for harm, height, colour in zip(swarm.harms[rows].tolist(), heights, colours, strict=True):
        down = _HEIGHT / 2 + (_HEIGHT / 2 - 3) * height
        strokes[colour].append(f"M{_across(harm, low, high)} {down:.1f}h.01")
    zero = f'<path class="zero" d="M{_across(0, low, high)} 0v{_HEIGHT}"></path>'
    paths = (
        f'<path stroke="{colour}" d="{"".join(own)}"></path>' for colour, own in strokes.items()
    )
    return _svg(zero + "".join(paths))


def frequency_section(entries: Sequence[Entry]) -> str:
    """Write a summary for each class that has enough rows, if all were asked one question."""
    answered = [entry.results for entry in entries if entry.results]
    if len({results[0].kind for results in answered}) != 1:
        return ""
    parts = []
    groups: dict[str, list[Sequence[Result]]] = {}
    for results in answered:
        groups.setdefault(class_of(results[0]), []).append(results)
    for group, members in groups.items():
        # Without its results, a tally lists only the counts.
        tally = replace(FeatureCounts.of(members), results=())
        if tally.counts and tally.rows >= SMALLEST_GROUP:
            header, *lines = tally.table()
            bars = (f'<td><meter value="{count.share:.3f}"></meter></td>' for count in tally.counts)
            body = "".join(
                tag("tr", cells("td", line) + bar)
                for line, bar in zip(lines[:_MOST_FEATURES], bars, strict=False)
            )
            more = (
                f" The {_MOST_FEATURES} commonest are shown." if len(lines) > _MOST_FEATURES else ""
            )
            kind = answered[0][0].kind.replace("-", " ")
            words = f"Over the {tally.rows:,} rows of {group} ({kind}).{more}"
            table = tag("table", tag("thead", tag("tr", cells("th", header))) + body, "xl-values")
            parts.append(cells("p", [words]) + tag("div", table, "xl"))
    return "".join(parts)
