"""The certificate file: a model, and claims about it."""

import hashlib
import json
import os
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from xailogic.certificates.claims import Claim
from xailogic.errors import DataError
from xailogic.files import content_of, write_text
from xailogic.models import storage
from xailogic.models.model import Model

FORMAT = "xailogic-certificate"
VERSION = 1

_BUILDERS = ("xailogic", "clingo", "python-sat", "pindakaas")
"""The packages on which the numbering of a formula's variables depends."""


@dataclass(frozen=True, repr=False)
class Certificate:
    """Everything that `check` needs."""

    model: Model
    claims: tuple[Claim, ...]

    def __repr__(self) -> str:
        return f"<certificate: {', '.join(claim['kind'] for claim in self.claims)}>"

    def to_dict(self) -> dict[str, Any]:
        document = {
            "format": FORMAT,
            "version": VERSION,
            "written with": versions(),
            "model hash": storage.model_hash(self.model),
            "claims": list(self.claims),
            "model": storage.document(self.model),
        }
        return {**document, "checksum": checksum(document)}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as JSON. A failed write leaves an existing file whole."""
        write_text(path, json.dumps(self.to_dict(), allow_nan=False) + "\n")


def versions() -> dict[str, str]:
    return {name: metadata.version(name) for name in _BUILDERS}


def checksum(document: dict[str, Any]) -> str:
    """Of everything else in the file. It shows an edit that happens to leave the claims true."""
    rest = {key: value for key, value in document.items() if key != "checksum"}
    return hashlib.sha256(json.dumps(rest, sort_keys=True).encode()).hexdigest()


def read(source: Path | dict[str, Any]) -> dict[str, Any]:
    """The parts of a certificate in this format. Nothing inside them is checked yet."""
    name, document = "the certificate", source
    if isinstance(source, Path):
        content = content_of(source, DataError)
        try:
            name, document = str(source), json.loads(content)
        except (ValueError, RecursionError) as error:
            raise DataError(f"{source} is damaged, or no certificate: {error}") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise DataError(f"{name} is not in the format {FORMAT}")
    if (version := document.get("version")) != VERSION:
        raise DataError(f"{name} has format version {version!r:.40}, and only {VERSION} is known")
    for part, kind in {"model": dict, "model hash": str, "claims": list, "checksum": str}.items():
        if not isinstance(document.get(part), kind) or not document[part]:
            raise DataError(f"{name} is damaged: it has no {part}")
    return document
