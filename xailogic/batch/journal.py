"""A batch's output file: JSON Lines or CSV, written as rows finish, and read back to resume.

Each result is one line. A row with several answers has several lines, numbered by "answer" up to
"answers", and counts as saved only when its last line is there.
"""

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
_JSON_START = b'{"format"'
"""How each line of a batch in JSON Lines starts."""


def _with_places(outcome: Outcome) -> Iterator[tuple[Result, dict[str, Any]]]:
    """Yield each result of a row, with the fields that say where it stands in the batch."""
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
    """Give each result of a row in its saved form, with its place in the batch."""
    return (result.to_dict() | place for result, place in _with_places(outcome))


def flat_records(outcome: Outcome) -> Iterator[dict[str, Any]]:
    """Yield each result of a row as one line of a table with the `COLUMNS`."""
    for result, place in _with_places(outcome):
        place |= {
            "status": "error" if outcome.error else result.status.value,
            "explanation": _explanation(result),
        }
        if scope := result.scope_line:
            place["summary"] = f"{result.summary} Scope: {scope}."
        yield {name: place[name] if name in place else getattr(result, name) for name in COLUMNS}


def _explanation(result: Result) -> str:
    """Write an answer for one cell: its rule or changes, or else its details as JSON."""
    if (line := result.one_line) or result.table():
        return line
    return json.dumps(jsonable(result.details), ensure_ascii=False) if result.details else ""


def digest(value: Any) -> str:
    """Hash a JSON value. The hash starts with a letter, so no spreadsheet takes it for a number."""
    text = json.dumps(jsonable(value), sort_keys=True)
    return "h" + hashlib.sha256(text.encode()).hexdigest()[:15]


def first_kind(path: Path) -> str | None:
    """Return the kind of the first result in a batch's file, if it has one."""
    with (
        suppress(OSError, ValueError, LookupError, TypeError, csv.Error),
        path.open(encoding="utf-8-sig") as file,
    ):
        records = csv.DictReader(file) if path.suffix.lower() == ".csv" else map(json.loads, file)
        return next((str(record["kind"]) for record in records), None)
    return None


class _Saved(NamedTuple):
    """The bytes at which a row's lines start and end in the file, and what they say of it."""

    start: int
    end: int
    fingerprint: str
    timed_out: bool
    failed: bool


class Journal:
    """The output file of one batch, whose question has the hash `question`.

    Rows are appended in the order that they finish, and put in order when the file is closed. Each
    line has a fingerprint of the question and of its row. An existing file is not touched until
    there is a result to write, and is locked against other batches until it is closed.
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
        """Where the last whole row ends. Whatever follows is cut off before the first write."""
        self._written = False
        with self._errors("write"):
            self._open_locked()

    def _open_locked(self) -> None:
        """Open the file and lock it. The lock is on the file itself, so it holds under any name."""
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
        """Read the file. Return the rows that need no new answer, and whether each timed out."""
        try:
            with self._errors("read"), open(self._file.fileno(), "rb", closefd=False) as file:
                file.seek(0)
                self._index(file)
            return self._done(records)
        except BaseException:
            self._release()
            raise

    def _done(self, records: Sequence[Record]) -> dict[int, bool]:
        """Return the rows that are saved, and refuse a file whose rows came from other data."""
        done = {}
        for record in records:
            saved = self._rows.get(record.number)
            if saved and not saved.failed:
                if saved.fingerprint != self._fingerprint(record):
                    raise self._refusal(f"its row {record.number} came from other data")
                done[record.number] = saved.timed_out
        return done

    def _index(self, lines: Iterator[bytes]) -> None:
        """Note where each whole row is in the file, and refuse a file of anything else."""
        first = next(lines, b"") if self._csv else b""
        if not self._header.startswith(first):
            raise self._refusal("its first line is not the header of a batch")
        start = end = self._end = len(first) if first == self._header else 0
        for line in lines:
            is_ours = self._end > 0 or _JSON_START.startswith(line[: len(_JSON_START)])
            if is_ours and not line.endswith(b"\n"):
                # A write was cut short, so that row is answered again.
                return
            end += len(line)
            try:
                fields = self._parse(line.decode())
                number, fingerprint = int(fields["row_number"]), str(fields["fingerprint"])
                is_last, failed = fields["answer"] == fields["answers"], bool(fields["error"])
                timed_out = fields["timed_out"] in (True, "True")
            except (ValueError, LookupError, TypeError, RecursionError):
                raise self._refusal("it has a line that no batch wrote") from None
            if not fingerprint.startswith(self._question):
                raise self._refusal("it answers another question, or is about another model")
            if is_last:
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
        """Append a row's lines."""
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
                self._open_locked()
            if not self._written:
                self._file.truncate(self._end)
                self._written = True
            rest = memoryview(data)
            while rest:
                rest = rest[self._file.write(rest) :]
        self._end += len(data)

    def close(self, finished: bool) -> None:
        """Unlock the file. After a finished batch, first sort its rows and drop replaced ones."""
        spans = [self._rows[number] for number in sorted(self._rows)]
        try:
            if finished and spans:
                with self._errors("write"):
                    if not self._is_in_order(spans):
                        write_bytes(self._path, self._in_order(spans))
        finally:
            self._release()

    def _is_in_order(self, spans: Sequence[_Saved]) -> bool:
        """Say whether the file is its header and then these rows, with nothing between or after."""
        ends = [len(self._header), *(span.end for span in spans)]
        return ends == [*(span.start for span in spans), self._path.stat().st_size]

    def _in_order(self, spans: Sequence[_Saved]) -> Iterator[bytes]:
        """Yield the file's header, and then the lines of these rows."""
        yield self._header
        for span in spans:
            self._file.seek(span.start)
            yield self._file.read(span.end - span.start)
        if sys.platform == "win32":
            # There, a file cannot be replaced while it is open.
            self._file.close()

    @contextmanager
    def _errors(self, verb: str) -> Iterator[None]:
        """Turn a failure of the file system into an error that names the file."""
        try:
            yield
        except OSError as error:
            raise XailogicError(f"cannot {verb} {self._path}: {error.strerror}") from None


def _lock(file: FileIO) -> bool:
    """Lock a file, or return False if another holds it. Where there are no locks, return True."""
    from filelock import lock_descriptor

    try:
        return lock_descriptor(file.fileno(), blocking=False)
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            raise
        return True


def _is_at(file: FileIO, path: str | Path) -> bool:
    """Say whether a path still leads to an open file."""
    return os.path.exists(path) and os.path.samestat(os.fstat(file.fileno()), os.stat(path))


def _release(file: FileIO, made: str | None, owner: int) -> None:
    """Close and so unlock a file.

    If the process `owner` created it at the path `made` and wrote nothing, remove it too.
    """
    with file:
        unused = made and owner == os.getpid() and not file.closed and _is_at(file, made)
        if made and unused and not os.path.getsize(made):
            if sys.platform == "win32":
                file.close()
            os.unlink(made)
