"""Reading a whole file, up to a limit."""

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
