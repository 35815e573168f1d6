"""`check`: the checker with limits on time and memory, for any version of the format.

The verdict is that of `xailogic.certificates.verify`. Around it, `migration` rewrites a certificate
of an earlier format, and `originals` compares its model with the one that an auditor holds.
"""

import os
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from xailogic.certificates import document
from xailogic.certificates.core.parsing import VERSION, Rejected, sha256
from xailogic.certificates.document import Certificate
from xailogic.certificates.verify import Verdict, blaming, judge
from xailogic.errors import DataError, ModelError, XailogicError
from xailogic.formats import saved
from xailogic.importers.load import load
from xailogic.models import storage
from xailogic.models.model import Model
from xailogic.results import CertificateResult, Status
from xailogic.results.certificates import CheckedClaim
from xailogic.solvers import Deadline, OutOfTime
from xailogic.solvers.isolate import run

_MEMORY = 4 << 30
"""How many bytes a check may add to its process."""
_AFRESH = (
    " Some stored proofs do not fit this release's formulas, so those claims were proved afresh,"
    " and the new proofs were checked."
)


def check(
    certificate: Any,
    model: Any = None,
    time_limit: float | None = None,
    export: str | os.PathLike[str] | None = None,
) -> CertificateResult:
    """Check that a certificate's evidence shows its claims, and say in full what they are.

    Parameters
    ----------
    certificate : Certificate, dict, str or path-like
        A certificate of any release, its `to_dict()`, or its file.
    model : Model, estimator, str or path-like, optional
        The model that the certificate must be about. It need not be loaded with the same `data`.
    time_limit : float, optional
        The most seconds to spend. Give one for a file from a stranger.
    export : str or path-like, optional
        A new or empty folder for each clausal proof and its formula, as DRAT and DIMACS files.

    Returns
    -------
    CertificateResult
        `holds` is true if every claim is shown, and `claims` then has each statement and scope.
        It is false if any part is rejected, and `None` if time ran out.

    Raises
    ------
    DataError
        If the file is no certificate, is cut short, or has an unknown version.
    LimitError
        If it passes a limit on size or memory.

    Examples
    --------
    >>> import xailogic as xl
    >>> from xailogic.examples import loan_model
    >>> ex = xl.Explainer(loan_model())
    >>> verdict = xl.check(xl.certify(ex, ex.fairness(["age"])), model=loan_model())
    >>> verdict.summary
    'The certificate is valid.'
    """
    started, deadline = time.perf_counter(), Deadline.after(time_limit)
    if isinstance(certificate, Certificate):
        certificate = certificate.to_dict()
    elif isinstance(certificate, str | os.PathLike):
        certificate = Path(certificate).absolute()
    elif not isinstance(certificate, dict):
        raise DataError(f"check takes a certificate or a path, not a {type(certificate).__name__}")
    original = None if model is None else storage.document(_original(model, certificate))
    folder = None if export is None else _empty_folder(export)
    try:
        result = run(_checked, certificate, original, folder, deadline=deadline, memory=_MEMORY)
    except OutOfTime:
        summary = "Time ran out before the certificate was checked."
        result = CertificateResult("certificate", Status.UNKNOWN, None, summary)
    return replace(result, solver="checker", seconds=time.perf_counter() - started)


def _original(source: Any, certificate: Path | dict[str, Any]) -> Model:
    """Load the model that an auditor holds, with any categories or ranges that it needs.

    A CatBoost file has only the hashes of its categories, and checks a list against them. A linear
    model has no ranges of its own. Both are taken from the certificate.
    """
    try:
        return load(source)
    except ModelError:
        with document.opened(certificate) as parts, suppress(XailogicError):
            certified = saved.read(parts.head["model"])
            if (form := certified.inner.linear) is not None:
                ranges = {index: tuple(form.ranges[:, index].tolist()) for index in form.origins}
                return load(source, ranges=ranges)
            features = enumerate(certified.features)
            hashed = {index: f.categories for index, f in features if f.intake.coding == "text"}
            return load(source, categories=hashed or None)
        raise


def _empty_folder(name: str | os.PathLike[str]) -> Path:
    """Create the folder to export to, and refuse one that already holds anything."""
    try:
        folder = Path(name).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise DataError(f"{name} is not empty: export to a new folder")
    except (OSError, TypeError, ValueError) as error:
        raise DataError(f"cannot export to {name}: {getattr(error, 'strerror', error)}") from None
    return folder


def _checked(
    source: Path | dict[str, Any], original: dict[str, Any] | None, folder: Path | None
) -> CertificateResult:
    """Do the check itself. This runs in a worker process, which a deadline or Ctrl-C can end."""
    declared: list[str] = []
    about_float32: list[str] = []
    reproved: list[str] = []
    with document.opened(source) as parts:
        try:
            with blaming("the model"):
                if original is not None and sha256(original) != sha256(parts.head["model"]):
                    from xailogic.checking.originals import declarations, float32_declarations

                    declared = declarations(parts.head["model"], original)
                    about_float32 = float32_declarations(parts.head["model"], original)
            if parts.head["version"] != VERSION:
                from xailogic.checking.migration import migrated

                parts = migrated(parts, reproved)
        except Rejected as fault:
            return _result(Verdict(False, f"The certificate is rejected: {fault}."), [], [])
        verdict = judge(parts, folder)
    if any("computing in float32" in claim.scope for claim in verdict.claims):
        declared += about_float32
    return _result(verdict, declared, reproved)


def _result(verdict: Verdict, declared: list[str], reproved: list[str]) -> CertificateResult:
    """Turn a verdict into a result, with what the model declares and what was proved afresh."""
    afresh = [*reproved, *verdict.proved_afresh] if verdict.holds else []
    return CertificateResult(
        "certificate",
        Status.SOLVED,
        verdict.holds,
        verdict.summary + _AFRESH if afresh else verdict.summary,
        model_hash=verdict.model_hash,
        claims=[CheckedClaim(*shown) for shown in verdict.claims],
        declared=declared if verdict.holds else [],
        proved_afresh=afresh,
    )
