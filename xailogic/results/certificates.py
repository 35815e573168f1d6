"""The verdict on a certificate."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from xailogic.display import Note
from xailogic.results.result import Result, detail
from xailogic.results.saving import ValueReader

_BETWEEN = ". Its scope: "
"""What joins a claim's statement and its scope in `details`."""


@dataclass(frozen=True)
class CheckedClaim:
    """One claim that a certificate shows, in the checker's own words.

    Attributes
    ----------
    statement : str
        What is shown, with the row, the conditions and the values in full.
    scope : str
        The instances that the statement ranges over.

    Examples
    --------
    >>> import xailogic as xl
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> ex = xl.Explainer(DecisionTreeClassifier().fit([[20], [41]], ["no", "yes"]))
    >>> (claim,) = xl.check(xl.certify(ex, ex.check_rule("x.x0 >= 35", then="yes"))).claims
    >>> claim.statement, claim.scope
    ('if x0 >= 35, then no instance has class "no"', 'with no value missing')
    """

    statement: str
    scope: str


@dataclass(frozen=True, repr=False)
class CertificateResult(Result):
    """Whether a certificate is valid. If it is not, `summary` names the part that was rejected.

    Attributes
    ----------
    claims : list of CheckedClaim
        What the certificate shows. Nothing else in its file is certified.
    model_hash : str or None
        The hash of the model that the claims are about.
    declared : list of str
        The names and categories that the certificate gives, and that the given model lacks.
    proved_afresh : list of str
        The stored proofs that did not fit this release's formulas, and were made again.
    """

    KINDS = ("certificate",)

    claims: list[CheckedClaim] = field(default_factory=list, kw_only=True)
    model_hash: str | None = detail("model hash")
    declared: list[str] = detail("declared", list)
    proved_afresh: list[str] = detail("proved afresh", list)

    @property
    def details(self) -> dict[str, Any]:
        """The fields that are particular to this kind of result, by the keys that save them."""
        texts = (_BETWEEN.join(filter(None, (own.statement, own.scope))) for own in self.claims)
        return super().details | {f"claim {number}": text for number, text in enumerate(texts)}

    @classmethod
    def _restored_details(cls, saved: Mapping[str, Any], reader: ValueReader) -> dict[str, Any]:
        others = {key: value for key, value in saved.items() if not key.startswith("claim ")}
        parts = [text.partition(_BETWEEN) for key, text in saved.items() if key not in others]
        claims = [CheckedClaim(statement, scope) for statement, _, scope in parts]
        return super()._restored_details(others, reader) | {"claims": claims}

    def _notes(self) -> list[Note]:
        notes = super()._notes()
        notes += [("declared, and not in the given model", text) for text in self.declared]
        for number, claim in enumerate(self.claims):
            notes += [(f"claim {number}", claim.statement), ("  scope", claim.scope)]
        return notes

    def _note(self, key: str, value: Any) -> Note | None:
        return None if key.startswith(("claim ", "declared")) else super()._note(key, value)
