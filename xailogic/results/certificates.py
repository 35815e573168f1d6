"""The verdict on a certificate."""

from dataclasses import dataclass

from xailogic.results.result import Result, detail


@dataclass(frozen=True, repr=False)
class CertificateResult(Result):
    """Whether a certificate is valid. If it is not, `summary` names the part that was rejected.

    Attributes
    ----------
    model_hash : str or None
        The hash of the model that the claims are about.
    proved_afresh : list of str
        The stored proofs that did not fit this release's formulas, and were made again.
    """

    KINDS = ("certificate",)

    model_hash: str | None = detail("model hash")
    proved_afresh: list[str] = detail("proved afresh", list)
