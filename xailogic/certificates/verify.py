"""The checker that stands alone: `verify` says whether a certificate's evidence shows its claims.

For a tree or a sum of trees it loads only this module and `xailogic.certificates.core`. Other
models, clausal proofs and queries need more of xailogic, which the functions at the end of this
module load on first use. The manual's page on certificates says what each of them trusts.
"""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from xailogic.certificates.core import changes, file, listings, properties, reasons, splits
from xailogic.certificates.core.absences import Absence, Argument
from xailogic.certificates.core.claims import Claim
from xailogic.certificates.core.model import Library, Model
from xailogic.certificates.core.pairs import NoFall, NoPair
from xailogic.certificates.core.parsing import Rejected, canonical, fields, require
from xailogic.errors import DataError, LimitError, SolverError, XailogicError

BUILDERS = ("xailogic", "clingo", "python-sat", "pindakaas")
"""The packages on which the numbering of a clausal proof's variables depends."""
_MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
"""What a JSON value of the wrong shape can raise. Any of them rejects the certificate."""


class Shown(NamedTuple):
    """What one claim shows, written from the parsed claim alone."""

    statement: str
    scope: str


@dataclass(frozen=True)
class Verdict:
    """The outcome of `verify`. It is true if the certificate is valid, and prints what is shown.

    Attributes
    ----------
    holds : bool
        Whether every claim is shown.
    summary : str
        The outcome in a sentence, which names the part that was rejected.
    model_hash : str or None
        The SHA-256 of the model that the claims are about.
    claims : tuple of Shown
        Each claim's `statement` and `scope`. It is empty if any part was rejected.
    proved_afresh : tuple of str
        The stored proofs that did not fit this release's formulas, and were made again.
    """

    holds: bool
    summary: str
    model_hash: str | None = None
    claims: tuple[Shown, ...] = ()
    proved_afresh: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.holds

    def __str__(self) -> str:
        lines = [self.summary, *([f"model hash: {self.model_hash}"] if self.holds else [])]
        for number, (statement, scope) in enumerate(self.claims):
            lines += [f"claim {number}: {statement}", f"  scope: {scope}"]
        return "\n".join(lines)


def verify(path: str | os.PathLike[str]) -> Verdict:
    """Check a certificate in this process, with no limit on time or memory.

    Parameters
    ----------
    path : str or path-like
        A certificate in the current format.

    Returns
    -------
    Verdict
        Whether the certificate is valid, and what it shows.

    Raises
    ------
    DataError
        If the file is no certificate, or has an earlier format, which `xailogic.check` reads.

    Examples
    --------
    >>> import tempfile, xailogic as xl
    >>> from xailogic.certificates.verify import verify
    >>> from xailogic.examples import loan_model
    >>> ex = xl.Explainer(loan_model())
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     xl.certify(ex, ex.fairness(["age"])).save(f"{folder}/proof.json")
    ...     verify(f"{folder}/proof.json").holds
    True
    """
    try:
        parts = file.parts_of(Path(path).read_bytes(), str(path))
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from None
    if parts.head["version"] != file.VERSION:
        raise DataError(f"{path} has an earlier format, which `xailogic check` migrates and checks")
    return judge(parts)


def judge(parts: file.Parts, export: Path | None = None) -> Verdict:
    """Check a certificate's claims one at a time, and write clausal proofs to `export`."""
    shown, afresh = [], []
    try:
        with blaming("the file"):
            keys = "format", "version", "written with", "model hash", "model"
            *_, versions, stated_hash, saved = fields(parts.head, "it", *keys)
            fields(versions, "its list of packages", optional=BUILDERS)
            digest = hashlib.sha256(canonical(parts.head).encode())
        with blaming("the model"):
            require(file.sha256(saved) == stated_hash, "its hash is not the one stated")
            model = read_model(saved)
        for number, given in enumerate(parts.claims):
            with blaming(f"claim {number}"):
                digest.update(canonical(given).encode())
                claim, unfit = check_claim(model, given, export and export / f"claim-{number}")
            shown.append(claim)
            afresh += [f"{what} in claim {number}" for what in unfit]
        require(parts.checksum() == digest.hexdigest(), "it was edited after it was written")
    except Rejected as fault:
        return rejection(fault)
    return Verdict(True, "The certificate is valid.", stated_hash, tuple(shown), tuple(afresh))


def rejection(fault: Rejected) -> Verdict:
    """Return the verdict on a rejected certificate, in text that is safe on a terminal."""
    cause = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(fault))
    return Verdict(False, f"The certificate is rejected: {cause}.")


@contextmanager
def blaming(part: str) -> Iterator[None]:
    """Turn whatever a damaged part raises into a rejection that names the part."""
    try:
        yield
    except MemoryError:
        raise LimitError(f"checking {part} needs more memory than there is") from None
    except (Rejected, XailogicError) as fault:
        # A limit, a failed solver or a file that cannot be written says nothing of the claim.
        if isinstance(fault, LimitError | SolverError) or type(fault) is XailogicError:
            raise
        raise Rejected(f"in {part}, {str(fault).splitlines()[0]}") from None
    except _MALFORMED as error:
        raise Rejected(f"{part} is malformed: {error!r:.120}") from None


def read_model(saved: Any) -> Model:
    """Read a model from its saved form."""
    return Model(saved, _library)


def argue(claim: Claim) -> Argument:
    """Check all that running the model can, and say what is left for proofs."""
    require(claim.kind in KINDS, f"a claim of kind {claim.kind!r:.40} has no certificate")
    kind, scope = KINDS[claim.kind], claim.scope
    require(kind.has_row in (None, claim.has_row), "the row is absent, or out of place")
    require(kind.has_examples or not claim.examples, "this kind of claim has no examples")
    limits_changes = scope.ranges or scope.choices
    require(kind.has_changes or not limits_changes, "this kind of claim has no limits on changes")
    return kind.argue(claim)


def check_claim(model: Model, given: Any, stem: Path | None = None) -> tuple[Shown, list[str]]:
    """Return what a claim shows, and which of its proofs were made afresh, or raise `Rejected`."""
    claim = Claim(model, given)
    statement, absences = argue(claim)
    require(claim.proofs.keys() == absences.keys(), f"the proofs should be of {sorted(absences)}")
    unfit = []
    for what, absence in absences.items():
        try:
            stored = check_proof(absence, claim.proofs[what], stem and Path(f"{stem}-{what}"))
        except Rejected as fault:
            raise Rejected(f"the proof of {what} fails: {fault}") from None
        unfit += [] if stored else [what]
    if claim.has_row:
        row, label = claim.values_text(claim.row), model.classes_text([claim.label])
        statement = f"for the row {row}, which has {label}: {statement}"
    return Shown(statement, str(claim.scope)), unfit


def check_proof(absence: Absence, proof: Any, stem: Path | None = None) -> bool:
    """Raise `Rejected` unless an absence is proved. Return whether the stored proof did it."""
    if proof["form"] == "tree by tree":
        fields(proof, "it", "form")
        holds = isinstance(absence, NoPair) and absence.holds_tree_by_tree()
        require(holds, "some tree moves the other way")
    elif proof["form"] in ("splits", "relaxed splits"):
        form, ways = fields(proof, "it", "form", "ways")
        if (problem := absence.problem if form == "splits" else relaxed_problem(absence)) is None:
            raise Rejected("the claim has no proof of that form")
        splits.check(problem, ways)
    else:
        try:
            from xailogic.certificates import drat

            return drat.check(absence, proof, stem)
        except ImportError as error:
            raise SolverError(f"a clausal proof needs the package {error.name}") from None
    return True


def relaxed_problem(absence: Absence) -> splits.Problem | None:
    """Return the library's relaxation of a gap, for the links that the core has no bound for."""
    from xailogic.certificates.library import relaxed_fall

    return relaxed_fall(absence) if isinstance(absence, NoFall) else None


def _library(saved: Any) -> Library:
    from xailogic.certificates.library import LibraryModel

    return LibraryModel(saved)


def _query(claim: Claim) -> Argument:
    from xailogic.certificates.queries import Game

    return Game(claim).argument()


class Kind(NamedTuple):
    """One kind of claim: how it is argued, and which of the shared parts it may have."""

    argue: Callable[[Claim], Argument]
    has_row: bool | None
    """`None` if it may have a row or not."""
    has_examples: bool = False
    has_changes: bool = False
    """Whether its scope may limit the values that a change gives."""


KINDS = {
    "reason": Kind(reasons.reason, has_row=True, has_examples=True),
    "reasons": Kind(listings.reasons, has_row=True, has_examples=True),
    "contrasts": Kind(listings.contrasts, has_row=True, has_examples=True),
    "principal-reasons": Kind(listings.principal_reasons, has_row=True, has_examples=True),
    "nearest": Kind(changes.nearest, has_row=True, has_changes=True),
    "robustness": Kind(changes.robustness, has_row=True, has_changes=True),
    "fairness": Kind(properties.fairness, has_row=None),
    "monotonicity": Kind(properties.monotonicity, has_row=False),
    "rule": Kind(properties.rule, has_row=False),
    "query": Kind(_query, has_row=False, has_examples=True),
}
