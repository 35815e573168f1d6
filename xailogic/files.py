"""Reading a whole file up to a size limit, and writing one so that a failure loses nothing."""

import os
import secrets
import shutil
from collections import deque
from collections.abc import Iterable
from pathlib import Path

from xailogic.errors import LimitError, XailogicError

LARGEST_FILE = 1 << 30

_recent_inputs: deque[tuple[int, ...]] = deque(maxlen=1000)
"""The files that were read lately, so that a command can refuse to overwrite its own input."""


def identity(path: str | os.PathLike[str]) -> object:
    """Return a value that is equal for all links to one file, and all spellings of its path."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return os.path.normcase(os.path.realpath(path))
    return status.st_dev, status.st_ino


def was_read(status: os.stat_result) -> bool:
    """Tell whether this process has read a file as an input, and it has not changed since."""
    return _version(status) in _recent_inputs


def _version(status: os.stat_result) -> tuple[int, ...]:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def content_of(path: Path, fault: type[XailogicError]) -> bytes:
    """Return the bytes of a file or a pipe. If it cannot be read, raise the error `fault`."""
    try:
        with path.open("rb") as file:
            status = os.fstat(file.fileno())
            if not was_read(status):
                _recent_inputs.append(_version(status))
            # A pipe has no size until it has been read.
            size, parts = status.st_size, []
            while size <= LARGEST_FILE and (part := file.read(1 << 26)):
                parts.append(part)
                size = max(size, sum(map(len, parts)))
    except (OSError, ValueError) as error:
        raise fault(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    if size > LARGEST_FILE:
        raise LimitError(f"{path} is larger than the limit of 1 GiB")
    return b"".join(parts)


def read_text(path: Path, fault: type[XailogicError]) -> str:
    """Return the text of a UTF-8 file. If it cannot be read, raise the error `fault`."""
    try:
        return content_of(path, fault).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise fault(f"cannot read {path}: it is not UTF-8 text") from None


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Write UTF-8 text. A failed write leaves an existing file whole."""
    write_bytes(path, text.encode("utf-8", "backslashreplace"))


def write_bytes(path: str | os.PathLike[str], data: bytes | Iterable[bytes]) -> None:
    """Write a new file beside the target, and then rename it over the target.

    So a failed write leaves an existing file whole. Links are followed, and permissions are kept.
    """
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
