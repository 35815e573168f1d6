"""Writing a certificate's file, and reading one a claim at a time.

The file is one JSON object. As it is written here, its first line holds the head, which includes
the model, each claim has a line, and the last line holds a checksum. So neither the command line
nor `check` has to hold all the claims at once. A file that is laid out otherwise is read whole.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import IO, Any

from xailogic.certificates.core.parsing import (
    FORMAT,
    VERSION,
    Parts,
    canonical,
    parsed,
    parts_of,
    sha256,
)
from xailogic.certificates.verify import BUILDERS
from xailogic.errors import DataError, LimitError
from xailogic.files import LARGEST_FILE, write_bytes
from xailogic.models import storage
from xailogic.models.model import Model

LARGEST_CLAIM = 1 << 28
_OPENING = b', "claims": ['
_CLOSING = re.compile(rb'\], "checksum": "(\w*)"\}\s*')


@dataclass(frozen=True, repr=False)
class Certificate:
    """A model, with claims about it and their evidence. `certify` makes one, and `check` reads it.

    Attributes
    ----------
    model : Model
        The model that the claims are about.
    claims : tuple of dict
        Each claim's statement and evidence, as JSON values.

    Examples
    --------
    >>> import xailogic as xl
    >>> from xailogic.examples import loan_model
    >>> ex = xl.Explainer(loan_model())
    >>> xl.certify(ex, ex.fairness(["age"]))
    <certificate: fairness>
    """

    model: Model
    claims: tuple[dict[str, Any], ...]

    def __repr__(self) -> str:
        return f"<certificate: {', '.join(claim['kind'] for claim in self.claims)}>"

    def to_dict(self) -> dict[str, Any]:
        """Convert the certificate to the JSON values that its file holds.

        Returns
        -------
        dict
            The model, the claims and a checksum. `check` takes it in place of a file.

        Examples
        --------
        >>> import xailogic as xl
        >>> from xailogic.examples import loan_model
        >>> ex = xl.Explainer(loan_model())
        >>> xl.certify(ex, ex.fairness(["age"])).to_dict()["version"]
        3
        """
        document = {**_head(self.model), "claims": list(self.claims)}
        return {**document, "checksum": checksum(document)}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the certificate as JSON. A failed write leaves an existing file whole.

        Parameters
        ----------
        path : str or path-like
            The file to write.

        Raises
        ------
        LimitError
            If one claim is larger than 256 MiB.
        XailogicError
            If the file cannot be written.

        Examples
        --------
        >>> import tempfile, xailogic as xl
        >>> from xailogic.examples import loan_model
        >>> ex = xl.Explainer(loan_model())
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     xl.certify(ex, ex.fairness(["age"])).save(f"{folder}/proof.json")
        ...     xl.check(f"{folder}/proof.json").holds
        True
        """
        write(path, self.model, self.claims)


def model_hash(model: Model) -> str:
    """Return the hash that a certificate states. It covers all that is saved of the model."""
    return sha256(storage.document(model))


def checksum(document: dict[str, Any]) -> str:
    """Return the SHA-256 of a certificate's head and then of each claim.

    It shows an edit that happens to leave the claims true.
    """
    head = {key: value for key, value in document.items() if key not in ("claims", "checksum")}
    texts = map(canonical, [head, *document["claims"]])
    return hashlib.sha256("".join(texts).encode()).hexdigest()


def write(path: str | os.PathLike[str], model: Model, claims: Iterable[dict[str, Any]]) -> None:
    """Write a certificate's file, taking one claim at a time."""

    def lines() -> Iterator[bytes]:
        head = _head(model)
        digest = hashlib.sha256(canonical(head).encode())
        yield json.dumps(head, allow_nan=False).encode().removesuffix(b"}") + _OPENING
        for number, claim in enumerate(claims):
            text = canonical(claim).encode()
            if len(text) > LARGEST_CLAIM - len(b",\r\n"):
                raise LimitError(f"claim {number} is larger than the limit of 256 MiB")
            digest.update(text)
            yield (b",\n" if number else b"\n") + text
        yield f'\n], "checksum": "{digest.hexdigest()}"}}\n'.encode()

    write_bytes(path, lines())


def _head(model: Model) -> dict[str, Any]:
    """Return a certificate's head: its format, the releases that wrote it, and its model."""
    installed = {name: next(iter(metadata.distributions(name=name)), None) for name in BUILDERS}
    saved = storage.document(model)
    return {
        "format": FORMAT,
        "version": VERSION,
        "written with": {name: package.version for name, package in installed.items() if package},
        "model hash": sha256(saved),
        "model": saved,
    }


@contextmanager
def opened(source: Path | dict[str, Any]) -> Iterator[Parts]:
    """Open a certificate of any version, given its path or its JSON value."""
    if isinstance(source, dict):
        try:
            text = json.dumps(source).encode()
        except (TypeError, ValueError, RecursionError) as error:
            raise DataError(f"the certificate is not made of JSON values: {error}") from None
        yield parts_of(text, "the certificate")
        return
    try:
        with source.open("rb") as file:
            first = file.readline(LARGEST_CLAIM)
            read = _line_by_line if first.rstrip().endswith(_OPENING) else _whole
            yield read(file, first, str(source))
    except OSError as error:
        raise DataError(f"cannot read {source}: {error.strerror or error}") from None
    except MemoryError:
        raise LimitError(f"reading {source} needs more memory than there is") from None


def _whole(file: IO[bytes], first: bytes, name: str) -> Parts:
    """Read the rest of a file after its `first` bytes and parse it, within the size limit."""
    # A pipe has no size until it has been read.
    pieces, size = [first], os.fstat(file.fileno()).st_size
    while size <= LARGEST_FILE and (piece := file.read(1 << 24)):
        pieces.append(piece)
        size = max(size, sum(map(len, pieces)))
    if size > LARGEST_FILE:
        raise LimitError(f"{name} is larger than the limit of 1 GiB")
    return parts_of(b"".join(pieces), name)


def _line_by_line(file: IO[bytes], first: bytes, name: str) -> Parts:
    """Read the head from the first line. The claims and the checksum are read when asked for."""

    def claims() -> Iterator[Any]:
        line = b","
        while line.endswith(b","):
            line = file.readline(LARGEST_CLAIM)
            if len(line) >= LARGEST_CLAIM:
                raise LimitError(f"{name} has a claim larger than the limit of 256 MiB")
            line = line.rstrip()
            yield parsed(line.removesuffix(b","), name)

    def stated_checksum() -> str:
        """Return the checksum with which the file ends, and refuse anything else there."""
        # Any other key here could show a reader of the JSON something that was not checked.
        closing = _CLOSING.fullmatch(file.read(1 << 10))
        if not closing or file.read(1):
            raise DataError(f"{name} is damaged: it does not end with its checksum")
        return closing[1].decode()

    return Parts(parts_of(first + b'0], "checksum": "?"}', name).head, claims(), stated_checksum)
