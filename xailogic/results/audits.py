"""The answers that prove or refute a property of a whole model, or of two."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from xailogic.display import Note, enumerated
from xailogic.errors import QueryError
from xailogic.features.extents import plain
from xailogic.models.output_names import amount
from xailogic.population.population import needs_rows
from xailogic.results.claims import Claim, ClaimWriter
from xailogic.results.result import Result, detail

_MOST_LINES = 12
"""How many groups, or proxy features, the text of a result shows."""


@dataclass(frozen=True, repr=False)
class PropertyResult(Result):
    """Whether a property holds. If it does not, `witnesses` refute it.

    Attributes
    ----------
    classes : list
        The class of each witness.
    rows_affected : int or None
        How many of the data's rows break the property. It is None without data.
    share_affected : float or None
        Their share of the data.
    row_positions : list of int or None
        Where those rows stand in the data, from 0.
    rows_not_checked : int
        How many rows time ran out for. If there are any, `rows_affected` is a lower bound.
    rows_not_kept : bool
        Whether the Explainer had data, but lost the rows when it was pickled. No row is counted
        then.
    """

    classes: list[Hashable] = detail("classes", list)
    rows_affected: int | None = detail("rows affected")
    share_affected: float | None = detail("share affected")
    row_positions: list[int] | None = detail("row positions")
    rows_not_checked: int = detail("rows not checked", 0)
    rows_not_kept: bool = detail("rows not kept", False)

    def _note(self, key: str, value: Any) -> Note | None:
        if key == "share affected":
            return None
        if key == "classes":
            return key, ", ".join(map(plain, value))
        if key == "row positions":
            return (key, enumerated(value)) if value else None
        if key == "rows not kept":
            return "rows affected", needs_rows("counting them")
        return super()._note(key, value)


@dataclass(frozen=True, repr=False)
class RuleResult(PropertyResult):
    """Whether every instance that meets a condition has a permitted class.

    Its fields are those of `PropertyResult`.
    """

    KINDS = ("rule",)

    def _claim(self, writer: ClaimWriter) -> Claim:
        return writer.rule(None if self.holds else self.witnesses)


@dataclass(frozen=True, repr=False)
class PairResult(PropertyResult):
    """Whether a property of pairs of instances holds. If it does not, a pair refutes it.

    Attributes
    ----------
    probabilities : list of float or None
        With `gap`, the probability at each of the two instances.
    probability_of : hashable
        The class whose probability that is, where the model has more than two.
    outputs : list of float or None
        With `gap`, a regressor's output at each of the two instances.
    """

    probability_of: Hashable = detail("probability of")
    probabilities: list[float] | None = detail("probabilities")
    outputs: list[float] | None = detail("outputs")


@dataclass(frozen=True, repr=False)
class MonotonicityResult(PairResult):
    """Whether raising one feature never moves the prediction the wrong way.

    Its fields are those of `PairResult`.
    """

    KINDS = ("monotonicity",)

    def _claim(self, writer: ClaimWriter) -> Claim:
        return writer.monotonicity(None if self.holds else self.witnesses)


@dataclass(frozen=True, repr=False)
class FairnessResult(PairResult):
    """Whether changing only the protected features never changes the prediction.

    It has the fields of `PairResult` too.

    Attributes
    ----------
    outcome_rates : dict or None
        For each protected group in the data, its number of "rows" and its share of each class, or
        a regressor's mean output.
        Groups of fewer than ten rows are pooled.
    adverse_impact : list of dict
        For each protected column, and each class or only the `favourable` one: the "class", the
        groups with the "lowest" and the "highest" rate of it, and the "ratio" of those two rates. A
        regressor has none, unless its output is cut off.
    proxies : dict of str to float or None
        The features that go with a protected one in the data, each with the strength of that
        association from 0 to 1, the strongest first.
    statistics_cut_short : bool
        Whether time ran out for `outcome_rates` and `proxies`, so that some may be absent.
    """

    KINDS = ("fairness",)

    outcome_rates: dict[str, dict[str, float]] | None = detail("outcome rates")
    adverse_impact: list[dict[str, Any]] = detail("adverse impact", list)
    proxies: dict[str, float] | None = detail("stand-ins")
    statistics_cut_short: bool = detail("statistics cut short", False)

    @property
    def adverse_impact_ratio(self) -> dict[Hashable, float]:
        """For each class, the lowest group's rate of it over the highest group's.

        Look up the favourable class. By the four-fifths rule, a ratio below 0.8 is evidence of
        adverse impact. With several protected columns, it is the lowest of their ratios.
        """
        ratios: dict[Hashable, float] = {}
        for entry in self.adverse_impact:
            ratios[entry["class"]] = min(entry["ratio"], ratios.get(entry["class"], 1.0))
        return ratios

    @property
    def impact_lines(self) -> list[tuple[str, str]]:
        """Each adverse-impact ratio in words: its class, and its value with its two groups."""
        lines = []
        for entry in self.adverse_impact:
            label = plain(entry["class"])
            case = f"for {label}" if "favourable" in self.question else f"if {label} is favourable"
            groups = f"{plain(entry['lowest'])} against {plain(entry['highest'])}"
            lines.append((case, f"{_ratio_text(entry['ratio'])} ({groups})"))
        return lines

    def _note(self, key: str, value: Any) -> Note | None:
        if key == "outcome rates":
            lines = [(plain(group), _rates(**rates)) for group, rates in value.items()]
            return key, _first_lines(lines) or "none"
        if key == "adverse impact":
            return "adverse-impact ratio", _first_lines(self.impact_lines)
        if key == "stand-ins":
            lines = [(plain(name), plain(strength)) for name, strength in value.items()]
            return "proxy features", _first_lines(lines) or "none"
        if key == "statistics cut short":
            return key, "time ran out, so some rates or proxy features may be absent"
        return super()._note(key, value)

    def _claim(self, writer: ClaimWriter) -> Claim:
        if "columns" in self.question and "features" not in self.question:
            raise QueryError("a column that the model is not given needs no certificate")
        witnesses = self.witnesses if self.instance is None else [self.instance]
        return writer.fairness(None if self.holds else witnesses)


def _first_lines(lines: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Shorten a long table, and end it with a count of the lines left out."""
    if len(lines) <= _MOST_LINES:
        return lines
    return [*lines[:_MOST_LINES], (f"and {len(lines) - _MOST_LINES:,} more", "")]


def is_below_four_fifths(ratio: float) -> bool:
    """Apply the four-fifths rule to a ratio, which may be off by a rounding error."""
    return round(ratio, 11) < 0.8


def _ratio_text(ratio: float) -> str:
    """Write an adverse-impact ratio rounded down, so that none below four fifths reads 0.80."""
    text = f"{math.floor(round(100 * ratio, 9)) / 100:.2f}"
    return f"{text}, below four fifths" if is_below_four_fifths(ratio) else text


def _rates(rows: int, **shares: float) -> str:
    """Write one group's size, and its share of each class or its mean output."""
    figures = (
        f"{name} {amount(float(f'{own:.6g}'))}" if name.startswith("mean ") else f"{own:.1%} {name}"
        for name, own in shares.items()
    )
    return f"{rows:,} rows: {', '.join(figures)}"


@dataclass(frozen=True, repr=False)
class DependenceResult(Result):
    """The features whose change alone changes the class of some instance.

    Attributes
    ----------
    depends_on : list of str
        The features for which such an instance was found.
    never_matters : list of str
        The features for which it is proved that there is none.
    undecided : list of str
        The features for which time ran out.
    """

    KINDS = ("dependence",)

    depends_on: list[str] = detail("depends on", list, always=True)
    never_matters: list[str] = detail("never matters", list, always=True)
    undecided: list[str] = detail("undecided", list)
