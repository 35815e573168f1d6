"""The answer that gives a few rules for a class, and one such rule."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from xailogic.display import Note, counted
from xailogic.errors import QueryError
from xailogic.features.extents import plain
from xailogic.results.audits import RuleResult
from xailogic.results.result import Result, Status, detail
from xailogic.results.saving import ValueReader


@dataclass(frozen=True)
class ClassRule:
    """One rule: the instances that meet all its conditions have one class, or mostly do.

    Attributes
    ----------
    conditions : list of str
        The conditions as they are printed, one for each feature.
    when : str
        The same conditions as a formula, which `check_rule` and `output_range` take.
    outcome : str
        What the rule concludes, in words.
    rows : int
        How many rows of the data meet the conditions.
    exceptions : int
        How many of those rows do not have the outcome.
    proved : bool
        Whether it is proved that every instance that meets the conditions has the outcome.
    probability : tuple of float or None
        For a rule that is not proved, two numbers between which the probability of the class is
        proved to lie, for every instance that meets the conditions. It is None for a proved rule,
        and if the model gives no probability.
    needs_float64 : bool
        Whether a value on one of its bounds could cross the model's threshold if it were float32.

    Examples
    --------
    >>> import xailogic as xl
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> ages = [[age] for age in range(20, 60)]
    >>> tree = DecisionTreeClassifier().fit(ages, ["no"] * 15 + ["yes"] * 25)
    >>> (rule,) = xl.Explainer(tree, data=ages).rules("yes").rules
    >>> rule.when, rule.rows, rule.precision, rule.proved
    ('x.x0 >= 35', 25, 1.0, True)
    """

    conditions: list[str]
    when: str
    outcome: str
    rows: int
    exceptions: int
    proved: bool = False
    probability: tuple[float, float] | None = None
    needs_float64: bool = False

    @property
    def text(self) -> str:
        """The conditions in one line."""
        return " and ".join(self.conditions) or "anything"

    @property
    def precision(self) -> float:
        """The share of the rule's rows that have its outcome."""
        return (self.rows - self.exceptions) / self.rows

    @property
    def evidence(self) -> str:
        """What is known of the rule, in a few words: its rows, and its proof or exceptions."""
        rows = counted(self.rows, "row")
        if self.proved:
            return f"{rows}, proved"
        exceptions = counted(self.exceptions, "exception") if self.exceptions else "no exception"
        text = f"{rows}, {exceptions} (precision {percent(self.precision)})"
        if self.probability is None:
            return text
        low, high = map(plain, self.probability)
        return f"{text}, probability from {low} to {high}"

    def __str__(self) -> str:
        return f"IF {self.text} THEN {self.outcome} [{self.evidence}]"


def percent(share: float) -> str:
    """Write a share as a percentage, rounded down so that only the whole is 100%."""
    return f"{math.floor(round(share * 1000, 9)) / 10:g}%"


def saved_rules(rules: Sequence[ClassRule]) -> list[dict[str, Any]]:
    """Convert rules to JSON values."""
    return [{"text": own.text, **asdict(own), "precision": own.precision} for own in rules]


def restored_rules(saved: Sequence[Mapping[str, Any]]) -> list[ClassRule]:
    """Read back what `saved_rules` wrote."""
    rules = [ClassRule(**{key.name: own[key.name] for key in fields(ClassRule)}) for own in saved]
    return [
        replace(own, probability=(own.probability[0], own.probability[1]))
        if own.probability
        else own
        for own in rules
    ]


@dataclass(frozen=True, repr=False)
class RulesResult(Result):
    """A few rules that together cover many of the data's rows of one class.

    A row's class is the one that the model gives it. `holds` says whether any rule was found.

    Attributes
    ----------
    label : hashable
        The class.
    rules : list of ClassRule
        The rules. Each adds the most rows of the class to those before it.
    coverage : float
        The share of the rows of the class that meet at least one rule.
    rows_covered : int
        The number of those rows.
    rows_of_class : int
        How many rows of the data have the class.
    """

    KINDS = ("rules",)

    label: Hashable = detail("label")
    rules: list[ClassRule] = detail("rules", list, always=True)
    coverage: float = detail("coverage", 0.0, always=True)
    rows_covered: int = detail("rows covered", 0, always=True)
    rows_of_class: int = detail("rows of class", 0, always=True)

    @property
    def details(self) -> dict[str, Any]:
        """The fields that are particular to this kind of result, by the keys that save them."""
        return super().details | {"rules": saved_rules(self.rules)}

    @classmethod
    def _restored_details(cls, saved: Mapping[str, Any], reader: ValueReader) -> dict[str, Any]:
        return super()._restored_details(saved, reader) | {"rules": restored_rules(saved["rules"])}

    @property
    def meaning(self) -> list[str]:
        """Sentences that explain the answer to a reader who does not know the field's terms."""
        if not self.rules:
            return []
        if self.rules[0].proved:
            return [f"Whatever meets all the conditions of one rule has {self.outcome}."]
        return [
            f"Most rows of the data that meet all the conditions of one rule have {self.outcome}.",
            "An exception is a row that meets them and does not.",
        ]

    @property
    def is_rule(self) -> bool:
        """Whether the answer reads as one rule, which a list of rules does not."""
        return False

    def proofs(self) -> list[RuleResult]:
        """Restate each rule as the answer that `check_rule` gives, which can be certified.

        Returns
        -------
        list of RuleResult
            One answer for each rule.

        Raises
        ------
        QueryError
            If there is no rule, or the rules are not proved.

        Examples
        --------
        >>> import xailogic as xl
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> ages = [[age] for age in range(20, 60)]
        >>> tree = DecisionTreeClassifier().fit(ages, ["no"] * 15 + ["yes"] * 25)
        >>> [own.question for own in xl.Explainer(tree, data=ages).rules("yes").proofs()]
        [{'when': 'x.x0 >= 35', 'then': 'yes'}]
        """
        if not self.rules:
            raise QueryError("there is nothing to certify, since no rule was found")
        if not all(rule.proved for rule in self.rules):
            raise QueryError(
                "rules with a precision below 1 are not proved, and have no certificate"
            )
        shared = {key: self.question[key] for key in ("assume", "dummies") if key in self.question}
        return [
            RuleResult(
                "rule",
                Status.SOLVED,
                True,
                f"The rule holds: {self.outcome} when {plain(rule.when)}. This is proved.",
                scope=self.scope,
                names=self.names,
                question={"when": rule.when, "then": self.label, **shared},
                solver=self.solver,
            )
            for rule in self.rules
        ]

    def _ranking(self) -> list[tuple[str, str]]:
        return [(rule.evidence, rule.text) for rule in self.rules]

    @property
    def scope_line(self) -> str:
        """The limits of `scope` that could matter to this answer, in words; empty if none could."""
        line = super().scope_line
        if self._claims_all() and any(rule.needs_float64 for rule in self.rules):
            return f"in float64, {line}" if line else "in float64"
        return line

    def _claims_all(self) -> bool:
        return any(rule.proved or rule.probability for rule in self.rules)

    def _note(self, key: str, value: Any) -> Note | None:
        is_in_summary = key in ("label", "rules", "coverage", "rows covered", "rows of class")
        return None if is_in_summary else super()._note(key, value)
