"""Values that wait in a temporary file, so that any number of them fit in memory."""

import json
import tempfile
import weakref
from collections.abc import Collection, Iterable, Iterator
from typing import Any


class Spool(Collection[Any]):
    """A collection of JSON values in a temporary file. Add them all before reading any."""

    def __init__(self) -> None:
        self._file, self._count = tempfile.SpooledTemporaryFile(1 << 20), 0  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def extend(self, values: Iterable[Any]) -> None:
        for value in values:
            self._file.write(json.dumps(value).encode() + b"\n")
            self._count += 1

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Any]:
        self._file.seek(0)
        return map(json.loads, self._file)

    def __contains__(self, value: object) -> bool:
        return value in iter(self)
