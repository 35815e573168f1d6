"""What it takes to show that a reason is sufficient, minimal, or a cheapest one."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from xailogic.certificates.absences import Absence, Argument, NoInstance, NoSelection
from xailogic.certificates.claims import Reading, require
from xailogic.display import brief
from xailogic.encode.weights import whole_numbers
from xailogic.features.extents import Extent, plain
from xailogic.features.feature import locate
from xailogic.features.space import CellSet, members


def conditions(reading: Reading) -> dict[int, CellSet]:
    """The answer's rule: the cells that each feature which it keeps may take."""
    rule, box = reading.answer["rule"], {}
    for name, condition in rule.items():
        feature = locate(reading.model.features, name)
        axis, own = reading.space.axes[feature], reading.cells.item(feature)
        box[feature] = sum(1 << cell for cell in set(condition["cells"]) if 0 <= cell < axis.size)
        widened = reading.claim["kind"] == "inflated-reason" and box[feature] >> own & 1
        require(
            widened or box[feature] == 1 << own, f"the cells of {plain(name)} are not the row's"
        )
    for feature, (name, ours) in zip(box, reading.rule(box).items(), strict=True):
        extent = reading.space.axes[feature].extent(box[feature])
        true = _is_inside(rule[name]["text"], ours["text"], extent)
        require(true and rule[name]["cells"] == ours["cells"], f"the rule misstates {plain(name)}")
    reading.lists(sorted(box))
    return dict(sorted(box.items()))


def _is_inside(text: str, ours: str, extent: Extent) -> bool:
    """Whether a condition reads as ours does, with any bounds that lie inside the extent."""
    number, name = r"-?\d[\d.e+-]*", re.escape(plain(extent.feature.name))
    interval = re.compile(rf"(?:({number}) (<=?) )?{name} (<=|>=?|=) ({number})")
    if text == ours:
        return True
    if not extent.intervals:
        return text == _spelt_out(extent)

    def inside(start: str, first: str, operator: str, end: str) -> bool:
        if not start and operator != "<=":
            start, first = end, "<" if operator == ">" else "<="
        end = "inf" if ">" in operator else end
        least = float(start or "-inf")
        least = math.nextafter(least, math.inf) if first == "<" else least
        return any(
            (low < least or low == -math.inf) and float(end) <= high
            for low, high in extent.intervals
        )

    alike = interval.sub("", text) == interval.sub("", ours)
    return alike and all(inside(*parts) for parts in interval.findall(text))


def _spelt_out(extent: Extent) -> str:
    """With every category named, where ours may name the complement."""
    name = plain(extent.feature.name)
    parts = [f"{name} in {{{', '.join(map(plain, extent.categories))}}}"]
    parts += [f"{name} is an unseen category"] * extent.unseen
    parts += [f"{name} is missing"] * extent.missing
    return parts[0] if len(parts) == 1 else f"({' or '.join(parts)})"


def allowed_features(reading: Reading) -> list[int]:
    return sorted(set(range(len(reading.space))) - set(reading.features("exclude")))


def contrast_of(
    reading: Reading, given: Mapping[str, Any], what: str, wanted: frozenset[int]
) -> frozenset[int]:
    """Where an instance of a wanted class leaves the row's cells."""
    cells = reading.space.cells(reading.example(given, what, wanted, {}).point)
    return frozenset(np.flatnonzero(cells != reading.cells).tolist())


def _tiers(reading: Reading) -> list[int]:
    """For each feature, the place of its group in `rank`. The rest come last."""
    groups = reading.question.get("rank", [])
    tiers = [len(groups)] * len(reading.space)
    for place, group in reversed([*enumerate(groups)]):
        for name in group:
            tiers[locate(reading.model.features, name)] = place
    return tiers


def whole_weights(reading: Reading) -> list[int]:
    """With `rank`, the least saving in a later group outweighs all the earlier groups."""
    weights, tiers, scale = whole_numbers(reading.weights)[0], _tiers(reading), 1
    for tier in sorted(set(tiers)):
        weights = [w * scale if own == tier else w for w, own in zip(weights, tiers, strict=True)]
        scale += sum(w for w, own in zip(weights, tiers, strict=True) if own == tier)
    return weights


def without_each(reading: Reading, box: dict[int, CellSet]) -> Iterator[dict[int, CellSet]]:
    """For each feature of a rule, where a counterexample shows that it is needed.

    With `rank` it is needed even beside all the features of the earlier groups.
    """
    ranked = "rank" in reading.question and reading.claim["kind"] != "minimum-reason"
    tiers, allowed = _tiers(reading), allowed_features(reading)
    for dropped in box:
        if ranked:
            kept = (f for f in allowed if tiers[f] < tiers[dropped] or f in box)
            yield reading.keeping(f for f in kept if f != dropped)
        else:
            yield {feature: cells for feature, cells in box.items() if feature != dropped}


def widenings(reading: Reading, box: dict[int, CellSet]) -> Iterator[dict[int, CellSet]]:
    """The rule with one feature moved to one more cell: for an interval, to a cell beside it."""
    for feature, cells in box.items():
        axis = reading.space.axes[feature]
        beside, numbers = axis.everything, cells & axis.present
        if axis.feature.kind == "numeric" and numbers:
            beside &= numbers << 1 | numbers >> 1 | ~axis.present
        yield from ({**box, feature: 1 << cell} for cell in members(beside & ~cells))


def reason(reading: Reading) -> Argument:
    wanted, allowed = reading.classes("against"), allowed_features(reading)
    examples, kind = reading.claim["counterexamples"], reading.claim["kind"]
    if not reading.answer["holds"]:
        require(len(examples) == 1, "one counterexample should show that there is no reason")
        reading.example(examples[0], "the counterexample", wanted, reading.keeping(allowed))
        return Argument("no reason does without the excluded features")

    box, names = conditions(reading), reading.model.columns.names
    require(box.keys() <= set(allowed), "the reason keeps an excluded feature")
    needed = len(examples) >= len(box) if kind == "minimum-reason" else len(examples) == len(box)
    require(needed, f"each of the {len(box)} features kept should have one counterexample")
    for feature, example, others in zip(box, examples, without_each(reading, box), strict=False):
        reading.confirm(example, f"the counterexample for {plain(names[feature])}", wanted, others)
    reading.agrees("cost", math.fsum(reading.weights[list(box)].tolist()))
    absences: dict[str, Absence] = {"sufficiency": NoInstance.of_class(reading, wanted, box)}
    listed = f" ({brief(reading.answer['features'])})" if box else ""
    statement = f"the reason with {len(box)} features{listed} is sufficient, and needs each of them"
    if "obstacles" in reading.claim:
        wider, obstacles = [*widenings(reading, box)], reading.claim["obstacles"]
        require(len(obstacles) == len(wider), f"the rule needs {len(wider)} obstacles")
        for number, (obstacle, within) in enumerate(zip(obstacles, wider, strict=True)):
            reading.confirm(obstacle, f"obstacle {number}", wanted, within)
        statement += "; no condition can be widened"
    ranked = "rank" in reading.question
    if kind != "minimum-reason":
        return Argument(statement + "; earlier groups cannot replace any" * ranked, absences)

    # A reason must keep some feature on which a counterexample leaves the row's cell.
    contrasts = [
        sorted(contrast_of(reading, example, f"counterexample {n}", wanted).intersection(allowed))
        for n, example in enumerate(examples)
    ]
    weights = whole_weights(reading)
    absences["optimality"] = NoSelection(contrasts, weights, sum(weights[f] for f in box) - 1)
    return Argument(f"{statement}; no reason weighs less{', last group first' * ranked}", absences)
