"""A batch's output file: JSON Lines or CSV, written as rows finish, and read back to resume."""

import csv
import errno
import hashlib
import json
import os
import sys
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path
from typing import Any, NamedTuple

from xailogic.errors import XailogicError
from xailogic.features.extents import plain
from xailogic.files import was_read, write_bytes
from xailogic.formats.spreadsheets import MARK, csv_line
from xailogic.formats.tables import Record
from xailogic.questions import Outcome
from xailogic.results import Result, jsonable

COLUMNS = (
    *("row_number", "id", "kind", "status", "holds", "prediction", "features", "explanation"),
    *("cost", "bound", "summary", "answer", "answers", "complete", "timed_out", "error"),
    *("solver", "seconds"),
)
_CSV_COLUMNS = (*COLUMNS, "fingerprint")


def _with_places(outcome: Outcome) -> Iterator[tuple[Result, dict[str, Any]]]:
    """Each result, with where it stands in the batch."""
    for answer, result in enumerate(outcome.results, 1):
        place = {
            "row_number": outcome.number,
            "id": outcome.id,
            "answer": answer,
            "answers": len(outcome.results),
            "complete": outcome.complete,
            "timed_out": outcome.timed_out,
            "error": outcome.error and str(outcome.error),
        }
        yield result, place


def json_records(outcome: Outcome) -> Iterator[dict[str, Any]]:
    return (result.to_dict() | place for result, place in _with_places(outcome))


def flat_records(outcome: Outcome) -> Iterator[dict[str, Any]]:
    """Each result as one line of a table with the `COLUMNS`."""
    for result, place in _with_places(outcome):
        place |= {
            "status": "error" if outcome.error else result.status.value,
            "explanation": _explanation(result),
        }
        yield {name: place[name] if name in place else getattr(result, name) for name in COLUMNS}


def _explanation(result: Result) -> str:
    if (line := result.one_line) or result.table():
        return line
    return json.dumps(jsonable(result.details), ensure_ascii=False) if result.details else ""


def digest(value: Any) -> str:
    """A short hash. It starts with a letter, so that no spreadsheet takes it for a number."""
    text = json.dumps(jsonable(value), sort_keys=True)
    return "h" + hashlib.sha256(text.encode()).hexdigest()[:15]


def first_kind(path: Path) -> str | None:
    """The kind of the first result in a batch's file, if it has one."""
    with (
        suppress(OSError, ValueError, LookupError, TypeError, csv.Error),
        path.open(encoding="utf-8-sig") as file,
    ):
        records = csv.DictReader(file) if path.suffix.lower() == ".csv" else map(json.loads, file)
        return next((str(record["kind"]) for record in records), None)
    return None


class _Saved(NamedTuple):
    """Where a row's lines are in the file, and what they say of it."""

    start: int
    end: int
    fingerprint: str
    timed_out: bool
    failed: bool


class Journal:
    """Rows are appended in the order that they finish, and put in order when the file is closed.

    Each line has a fingerprint of the question and of its row. An existing file is not touched
    until there is a result to write, and is locked against other batches until it is closed.
    """

    def __init__(self, path: str | os.PathLike[str], question: str) -> None:
        self._path, self._question = Path(path), question
        if self._path.suffix.lower() not in (".csv", ".jsonl", ".ndjson"):
            raise XailogicError(f"the output's name must end in .jsonl or .csv, unlike {path}")
        if not self._path.parent.is_dir():
            raise XailogicError(f"cannot write {path}: there is no folder {self._path.parent}")
        self._csv = self._path.suffix.lower() == ".csv"
        self._header = (MARK + csv_line(_CSV_COLUMNS)).encode() if self._csv else b""
        self._rows: dict[int, _Saved] = {}
        self._end = 0
        self._written = False
        with self._errors("write"):
            self._claim()

    def _claim(self) -> None:
        """Lock the file itself, so that the lock holds under each of its names."""
        made = None if self._path.exists() else os.path.realpath(self._path)
        if made is None and was_read(self._path.stat()):
            raise XailogicError(f"{self._path} is an input, so it cannot also be the output")
        self._file = FileIO(self._path, "a+")
        # A batch that has just ended may have put another file in this one's place.
        if not (_lock(self._file) and _is_at(self._file, self._path)):
            self._file.close()
            raise XailogicError(f"cannot write {self._path}: another batch is writing it")
        self._release = weakref.finalize(self, _release, self._file, made, os.getpid())

    def resume(self, records: Sequence[Record]) -> dict[int, bool]:
        """The rows that need no new answer, and whether each had timed out."""
        try:
            with self._errors("read"), open(self._file.fileno(), "rb", closefd=False) as file:
                file.seek(0)
                self._index(file)
            return self._done(records)
        except BaseException:
            self._release()
            raise

    def _done(self, records: Sequence[Record]) -> dict[int, bool]:
        done = {}
        for record in records:
            if (saved := self._rows.get(record.number)) and not saved.failed:
                if saved.fingerprint != self._fingerprint(record):
                    raise self._refusal(f"its row {record.number} came from other data")
                done[record.number] = saved.timed_out
        return done

    def _index(self, lines: Iterator[bytes]) -> None:
        first = next(lines, b"") if self._csv else b""
        if not self._header.startswith(first):
            raise self._refusal("its first line is not the header of a batch")
        start = end = self._end = len(first) if first == self._header else 0
        for line in lines:
            if not line.endswith(b"\n") and (self._end or b'{"format"'.startswith(line[:9])):
                # A write was cut short, so that row is answered again.
                return
            end += len(line)
            try:
                fields = self._parse(line.decode())
                number, fingerprint = int(fields["row_number"]), str(fields["fingerprint"])
                last, failed = fields["answer"] == fields["answers"], bool(fields["error"])
                timed_out = fields["timed_out"] in (True, "True")
            except (ValueError, LookupError, TypeError, RecursionError):
                raise self._refusal("it has a line that no batch wrote") from None
            if not fingerprint.startswith(self._question):
                raise self._refusal("it answers another question, or is about another model")
            if last:
                self._rows[number] = _Saved(start, end, fingerprint, timed_out, failed)
                start = self._end = end

    def _parse(self, line: str) -> Mapping[str, Any]:
        if not self._csv:
            return dict(json.loads(line))
        # The rule of a model with thousands of features is longer than the default limit.
        csv.field_size_limit(max(csv.field_size_limit(), len(line)))
        return dict(zip(_CSV_COLUMNS, next(csv.reader([line])), strict=True))

    def _refusal(self, cause: str) -> XailogicError:
        return XailogicError(f"cannot resume {plain(str(self._path))}: {cause}")

    def _fingerprint(self, record: Record) -> str:
        return f"{self._question}-{digest([record.id, record.values])}"

    def write(self, record: Record, outcome: Outcome) -> None:
        fingerprint = self._fingerprint(record)
        if self._csv:
            lines = [csv_line([*flat.values(), fingerprint]) for flat in flat_records(outcome)]
        else:
            marked = (fields | {"fingerprint": fingerprint} for fields in json_records(outcome))
            lines = [json.dumps(fields) + "\n" for fields in marked]
        start = self._end or len(self._header)
        self._append((b"" if self._end else self._header) + "".join(lines).encode())
        failed = outcome.error is not None
        self._rows[record.number] = _Saved(start, self._end, fingerprint, outcome.timed_out, failed)

    def _append(self, data: bytes) -> None:
        with self._errors("write"):
            if self._file.closed:
                self._claim()
            if not self._written:
                self._file.truncate(self._end)
                self._written = True
            rest = memoryview(data)
            while rest:
                rest = rest[self._file.write(rest) :]
        self._end += len(data)

    def close(self, finished: bool) -> None:
        """After a finished batch, put the rows in order and drop those that were replaced."""
        spans = [self._rows[number] for number in sorted(self._rows)]
        edges = [len(self._header), *(span.end for span in spans)]
        try:
            if finished and spans:
                with self._errors("write"):
                    if edges != [*(span.start for span in spans), self._path.stat().st_size]:
                        write_bytes(self._path, self._in_order(spans))
        finally:
            self._release()

    def _in_order(self, spans: Sequence[_Saved]) -> Iterator[bytes]:
        yield self._header
        for span in spans:
            self._file.seek(span.start)
            yield self._file.read(span.end - span.start)
        if sys.platform == "win32":
            # There, a file cannot be replaced while it is open.
            self._file.close()

    @contextmanager
    def _errors(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise XailogicError(f"cannot {verb} {self._path}: {error.strerror}") from None


def _lock(file: FileIO) -> bool:
    """False if another holds the lock. A file system that has no locks does not stop a batch."""
    from filelock import lock_descriptor

    try:
        return lock_descriptor(file.fileno(), blocking=False)
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            raise
        return True


def _is_at(file: FileIO, path: str | Path) -> bool:
    return os.path.exists(path) and os.path.samestat(os.fstat(file.fileno()), os.stat(path))


def _release(file: FileIO, made: str | None, owner: int) -> None:
    """Unlock a file. One that was `made` only to be locked is removed."""
    with file:
        unused = made and owner == os.getpid() and not file.closed and _is_at(file, made)
        if made and unused and not os.path.getsize(made):
            if sys.platform == "win32":
                file.close()
            os.unlink(made)
