"""`check`: whether a certificate's evidence shows its claims."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from xailogic.certificates import document, pairs, splits
from xailogic.certificates.absences import Absence, NoPair
from xailogic.certificates.claims import Claim, Reading, Rejected, require
from xailogic.certificates.document import Certificate
from xailogic.certificates.kinds import argue
from xailogic.display import brief
from xailogic.errors import DataError, LimitError, SolverError, XailogicError
from xailogic.features.extents import plain
from xailogic.formats import saved
from xailogic.importers.load import load
from xailogic.models.model import Model
from xailogic.models.storage import model_hash
from xailogic.results import CertificateResult, Result, Status
from xailogic.solvers import Deadline, OutOfTime
from xailogic.solvers.isolate import run

_MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
"""What a JSON value of the wrong shape can raise. Any of them rejects the certificate."""

_AFRESH = "proved afresh"
_MEMORY = 4 << 30
"""How many bytes a check may add to its process."""


def check(
    certificate: Any,
    model: Any = None,
    time_limit: float | None = None,
    export: str | os.PathLike[str] | None = None,
) -> Result:
    """Check a Certificate, its `to_dict()` or its file. With `model`, it must be about that one.

    `holds` is false if any part is rejected, and the summary says which. `export` is a new or empty
    folder for each clausal proof and its formula, as DRAT and DIMACS.
    """
    started, deadline = time.perf_counter(), Deadline.after(time_limit)
    if isinstance(certificate, Certificate):
        certificate = certificate.to_dict()
    elif isinstance(certificate, str | os.PathLike):
        certificate = Path(certificate).absolute()
    elif not isinstance(certificate, dict):
        raise DataError(f"check takes a certificate or a path, not a {type(certificate).__name__}")
    expected = None if model is None else model_hash(load(model))
    folder = None if export is None else _empty_folder(export)
    status, holds, details = Status.SOLVED, None, {}
    try:
        details = run(_verified, certificate, expected, folder, deadline=deadline, memory=_MEMORY)
        holds, summary = True, "The certificate is valid."
        if _AFRESH in details:
            summary += (
                " Some stored proofs do not fit this release's formulas, so those claims were"
                " proved afresh, and the new proofs were checked."
            )
    except Rejected as fault:
        holds, summary = False, f"The certificate is rejected: {plain(str(fault))}."
    except OutOfTime:
        status, summary = Status.UNKNOWN, "Time ran out before the certificate was checked."
    seconds = time.perf_counter() - started
    return CertificateResult(
        "certificate",
        status,
        holds,
        summary,
        model_hash=details.pop("model hash", None),
        proved_afresh=details.pop(_AFRESH, []),
        other_details=details,
        solver="checker",
        seconds=seconds,
    )


def _empty_folder(name: str | os.PathLike[str]) -> Path:
    try:
        (folder := Path(name).absolute()).mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise DataError(f"{name} is not empty: export to a new folder")
    except (OSError, TypeError, ValueError) as error:
        raise DataError(f"cannot export to {name}: {getattr(error, 'strerror', error)}") from None
    return folder


def _verified(
    source: Path | dict[str, Any], expected: str | None, folder: Path | None
) -> dict[str, Any]:
    """What the certificate shows. It runs in the worker, which a deadline or Ctrl-C ends."""
    shown, afresh = {}, []
    with document.opened(source) as parts:
        with _blaming("the model"):
            model = saved.read(parts.head["model"])
            actual = model_hash(model)
            require(actual == parts.head["model hash"], "its hash is not the one stated")
            require(
                expected in (None, actual), f"it is not the model given, whose hash is {expected}"
            )
        for number, claim in enumerate(parts.claims):
            with _blaming(part := f"claim {number}"):
                shown[part], unfit = _shown(model, claim, folder and folder / f"claim-{number}")
            afresh += [f"{what} in {part}" for what in unfit]
        with _blaming("the file"):
            require(parts.is_unedited(), "it was edited after it was written")
    return {"model hash": actual, **shown} | ({_AFRESH: afresh} if afresh else {})


@contextmanager
def _blaming(part: str) -> Iterator[None]:
    try:
        yield
    except (LimitError, SolverError):
        raise
    except MemoryError:
        raise LimitError(f"checking {part} needs more memory than there is") from None
    except (Rejected, XailogicError) as fault:
        if type(fault) is XailogicError:
            # A file could not be written, which says nothing of the certificate.
            raise
        cause = str(fault).partition("\n")[0]
        raise Rejected(f"in {part}, {cause}") from None
    except _MALFORMED as error:
        raise Rejected(f"{part} is malformed: {error!r:.120}") from None


def _shown(model: Model, claim: Claim, stem: Path | None = None) -> tuple[str, list[str]]:
    """What a claim shows, and which of its proofs had to be made afresh."""
    statement, absences = argue(reading := Reading(model, claim))
    needed = sorted(absences)
    require(sorted(claim["proofs"].keys()) == needed, f"the proofs should be of {brief(needed)}")
    unfit = [
        what for what in needed if not _verify(absences[what], claim["proofs"][what], what, stem)
    ]
    if claim["kind"] == "query":
        return statement, unfit
    if claim["row"] is not None:
        statement = f"for a row of class {plain(model.classes[reading.label])}, {statement}"
    options = "; ".join(f"{name}: {brief(value)}" for name, value in claim["question"].items())
    return f"{statement} ({options})" if options else statement, unfit


def _verify(absence: Absence, proof: dict[str, Any], what: str, stem: Path | None) -> bool:
    """Raises `Rejected` unless the absence is proved. Returns whether by the given proof."""
    if proof["form"] not in ("splits", "tree by tree"):
        try:
            from xailogic.certificates import drat, obligations

            stem = stem and Path(f"{stem}-{what.replace(' ', '-')}")
            return drat.verify(obligations.obligation_of(absence), proof, what, stem)
        except ImportError as error:
            raise SolverError(f"the proof of {what} is clausal, and needs {error.name}") from None
    try:
        if isinstance(absence, NoPair):
            require(pairs.holds_tree_by_tree(absence), "some tree moves the other way")
        elif absence.problem is None:
            raise Rejected("the model is no tree, and no single sum of trees")
        else:
            splits.check(absence.problem, proof["ways"])
    except Rejected as fault:
        raise Rejected(f"the proof of {what} fails: {fault}") from None
    return True
