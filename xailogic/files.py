"""Reading a whole file up to a limit, and writing one all at once or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path

from xailogic.errors import LimitError, XailogicError

LARGEST_FILE = 1 << 30


def content_of(path: Path, fault: type[XailogicError]) -> bytes:
    try:
        with path.open("rb") as file:
            # A pipe has no size until it has been read.
            size, parts = path.stat().st_size, []
            while size <= LARGEST_FILE and (part := file.read(1 << 26)):
                parts.append(part)
                size = max(size, sum(map(len, parts)))
    except (OSError, ValueError) as error:
        raise fault(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    if size > LARGEST_FILE:
        raise LimitError(f"{path} is larger than the limit of 1 GiB")
    return b"".join(parts)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Write UTF-8 text. A failed write leaves an existing file whole."""
    write_bytes(path, text.encode("utf-8", "backslashreplace"))


def write_bytes(path: str | os.PathLike[str], data: bytes | Iterable[bytes]) -> None:
    """Write beside the file, then rename over it. A link is followed, and permissions are kept."""
    chunks = [data] if isinstance(data, bytes) else data
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            # A device or a pipe has no contents to keep, and must not be replaced.
            with open(path, "wb") as file:
                file.writelines(chunks)
            return
        target = Path(os.path.realpath(path))
        draft = target.with_name(f".xailogic-{secrets.token_hex(8)}")
        try:
            with draft.open("xb") as file:
                file.writelines(chunks)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise XailogicError(f"cannot write {path}: {error.strerror or error}") from None
