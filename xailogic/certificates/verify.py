"""The checker that stands alone: `verify` says whether a certificate's evidence shows its claims.

For a tree or a sum of trees it loads only this module and `xailogic.certificates.core`. Other
models, clausal proofs and queries need more of xailogic, which is loaded on first use.
The manual's page on certificates says what each kind of claim trusts.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, NamedTuple, cast

from xailogic.certificates.core import parsing, splits
from xailogic.certificates.core.absences import Absence, Argument, NoFall
from xailogic.certificates.core.claims import Claim
from xailogic.certificates.core.model import Model
from xailogic.certificates.core.parsing import Rejected, canonical, fields, require
from xailogic.errors import DataError, LimitError, SolverError, XailogicError

BUILDERS = ("xailogic", "clingo", "python-sat", "pindakaas")
"""The packages on which the numbering of a clausal proof's variables depends."""
_MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
"""What a JSON value of the wrong shape can raise. Any of them rejects the certificate."""


class Kind(NamedTuple):
    """Which function argues for one kind of claim, and which of the shared parts it has."""

    function: str
    row: Literal["always", "never", "optional"]
    has_examples: bool = False
    limits_changes: bool = False


KINDS = {
    "reason": Kind("core.reasons.reason", "always", has_examples=True),
    "reasons": Kind("core.listings.all_reasons", "always", has_examples=True),
    "contrasts": Kind("core.listings.all_contrasts", "always", has_examples=True),
    "principal-reasons": Kind("core.listings.principal_reasons", "always", has_examples=True),
    "nearest": Kind("core.changes.nearest", "always", limits_changes=True),
    "robustness": Kind("core.changes.robustness", "always", limits_changes=True),
    "fairness": Kind("core.properties.fairness", "optional"),
    "monotonicity": Kind("core.properties.monotonicity", "never"),
    "dummy-monotonicity": Kind("core.dummies.monotonicity", "never"),
    "rule": Kind("core.properties.rule", "never"),
    "query": Kind("queries.query", "never", has_examples=True),
}


class Shown(NamedTuple):
    """What one claim shows, written from the parsed claim alone."""

    statement: str
    scope: str


class Verdict(NamedTuple):
    """The outcome of `verify`. It is true if the certificate is valid, and prints what is shown.

    Attributes
    ----------
    holds, summary, model_hash, claims, proved_afresh
        As in `xailogic.CertificateResult`. Each claim has a `statement` and a `scope`.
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
        parts = parsing.parts_of(Path(path).read_bytes(), str(path))
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from None
    if parts.head["version"] != parsing.VERSION:
        raise DataError(f"{path} has an earlier format, which `xailogic check` migrates and checks")
    return judge(parts)


def judge(parts: parsing.Parts, export: Path | None = None) -> Verdict:
    """Check a certificate's claims one at a time, and write clausal proofs to `export`."""
    shown, afresh = [], []
    try:
        with blaming("the file"):
            keys = "format", "version", "written with", "model hash", "model"
            *_, versions, stated_hash, saved = fields(parts.head, "it", *keys)
            fields(versions, "its list of packages", optional=BUILDERS)
            digest = hashlib.sha256(canonical(parts.head).encode())
        with blaming("the model"):
            require(parsing.sha256(saved) == stated_hash, "its hash is not the one stated")
            model = read_model(saved)
        for number, given in enumerate(parts.claims):
            with blaming(f"claim {number}"):
                digest.update(canonical(given).encode())
                claim, unfit = check_claim(model, given, export and export / f"claim-{number}")
            shown.append(claim)
            afresh += [f"{what} in claim {number}" for what in unfit]
        require(parts.checksum() == digest.hexdigest(), "it was edited after it was written")
    except Rejected as fault:
        return Verdict(False, f"The certificate is rejected: {fault}.")
    return Verdict(True, "The certificate is valid.", stated_hash, tuple(shown), tuple(afresh))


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
        cause = str(fault).partition("\n")[0]
        raise Rejected(f"in {part}, {cause if cause.isprintable() else ascii(cause)}") from None
    except _MALFORMED as error:
        raise Rejected(f"{part} is malformed: {error!r:.120}") from None


def read_model(saved: Any) -> Model:
    """Read a model from its saved form."""
    kind = _load("core.linear.model.LinearModel") if _is_linear(saved) else Model
    return kind(saved, lambda own: _load("library.LibraryModel")(own))


def _is_linear(saved: Any) -> bool:
    return bool(saved["body"]["type"] == "Linear")


def argue(claim: Claim) -> Argument:
    """Check all that running the model can, and say what is left for proofs."""
    require(claim.kind in KINDS, f"a claim of kind {claim.kind!r:.40} has no certificate")
    kind, scope = KINDS[claim.kind], claim.scope
    require(
        kind.row != ("never" if claim.has_row else "always"), "the row is absent, or out of place"
    )
    require(kind.has_examples or not claim.examples, "this kind of claim has no examples")
    require(kind.limits_changes or not (scope.ranges or scope.choices), "it cannot limit changes")
    return cast(Argument, _load(kind.function)(claim))


def check_claim(model: Model, given: Any, stem: Path | None = None) -> tuple[Shown, list[str]]:
    """Return what a claim shows, and which of its proofs were made afresh, or raise `Rejected`."""
    if given["kind"] in ("cut-off", "output-range"):
        return cast(
            tuple[Shown, list[str]], _load("core.cutoffs.check")(model, given, stem, check_claim)
        )
    if _is_linear(model.saved):
        return Shown(*_load("core.linear.claims.check_claim")(model, given, argue)), []
    if "float32" in given:
        return cast(
            tuple[Shown, list[str]], _load("core.float32.check")(model, given, stem, check_claim)
        )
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
        row, label = claim.row_text(), model.classes_text([claim.label])
        statement = f"for the row {row}, which has {label}: {statement}"
    return Shown(statement, str(claim.scope)), unfit


def check_proof(absence: Absence, proof: Any, stem: Path | None = None) -> bool:
    """Raise `Rejected` unless an absence is proved. Return whether the stored proof did it."""
    if proof["form"] == "tree by tree":
        fields(proof, "it", "form")
        require(_load("core.tree_by_tree.holds")(absence), "some tree moves the other way")
    elif proof["form"] == "splits" and (problem := problem_of(absence)) is not None:
        splits.check(problem, fields(proof, "it", "form", "ways")[1])
    else:
        return bool(_load("other_proofs.check_proof")(absence, proof, stem))
    return True


def problem_of(absence: Absence) -> splits.Problem | None:
    """Return what a proof by splits has to show, if the absence can have one."""
    absence = _load("core.gaps.Doubled")(absence) if isinstance(absence, NoFall) else absence
    return absence.problem


def _load(name: str) -> Any:
    """Import a function or class of this package on first use, so that other claims do without."""
    module, _, attribute = f"{__package__}.{name}".rpartition(".")
    return getattr(import_module(module), attribute)
