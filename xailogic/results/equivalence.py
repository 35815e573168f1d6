"""The answer to whether two models agree."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from xailogic.display import Note
from xailogic.results.audits import PropertyResult
from xailogic.results.result import detail
from xailogic.results.rules import ClassRule, restored_rules, saved_rules
from xailogic.results.saving import ValueReader


@dataclass(frozen=True, repr=False)
class EquivalenceResult(PropertyResult):
    """Whether two models give the same label on every input.

    If not, `rule` is the first rule of `where`, and `witnesses` has an instance in each rule. It
    has the fields of `PropertyResult` too.

    Attributes
    ----------
    where : dict of str to str or None
        Rules on all of which the models differ, each with its change of class.
    rows_covered : list of int or None
        How many of the data's affected rows each rule covers.
    rules : list of ClassRule
        With data, rules in the form that `Explainer.rules` gives, each of at least ten rows. With
        a `precision` of 1 they are among those of `where`. Below 1 they may have exceptions.
    coverage : float or None
        The share of the affected rows that meet one of `rules`, and change as it says.
    elsewhere : str or None
        "they agree", if the models are proved to agree outside those rules.
    outputs : list of float or None
        For two regressors that differ, the output of each on the witness.
    """

    KINDS = ("equivalence",)

    where: dict[str, str] | None = detail("where")
    rows_covered: list[int] | None = detail("rows covered")
    rules: list[ClassRule] = detail("rules", list)
    coverage: float | None = detail("coverage")
    elsewhere: str | None = detail("elsewhere")
    outputs: list[float] | None = detail("outputs")

    @property
    def details(self) -> dict[str, Any]:
        """The fields that are particular to this kind of result, by the keys that save them."""
        return super().details | ({"rules": saved_rules(self.rules)} if self.rules else {})

    @classmethod
    def _restored_details(cls, saved: Mapping[str, Any], reader: ValueReader) -> dict[str, Any]:
        rules = restored_rules(saved.get("rules", ()))
        return super()._restored_details(saved, reader) | {"rules": rules}

    def _ranking(self) -> list[tuple[str, str]]:
        # The proved rules are shown under `where`.
        unproved = (rule for rule in self.rules if not rule.proved)
        return [(f"{rule.outcome} in {rule.evidence}", rule.text) for rule in unproved]

    def _note(self, key: str, value: Any) -> Note | None:
        return None if key in ("rules", "coverage") else super()._note(key, value)

    def _claims_all(self) -> bool:
        # Each rule says that the models differ on every instance that meets it.
        return self.final
