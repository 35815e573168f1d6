"""What a command writes, and the status that it ends with."""

import io
import json
import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from enum import IntEnum
from typing import TYPE_CHECKING, Any

from xailogic.errors import Disagreement, QueryError, Undecided, XailogicError
from xailogic.progress import Progress

if TYPE_CHECKING:
    from xailogic.results import Result


class Exit(IntEnum):
    """The exit statuses. A signal gives 128 plus its number, as in a shell."""

    ANSWERED = 0
    REFUTED = 1
    BAD_INPUT = 2
    OUT_OF_TIME = 3
    DISAGREEMENT = 4
    BUG = 70
    CLOSED_PIPE = 141

    @classmethod
    def after(cls, error: XailogicError) -> "Exit":
        """Choose the status for an error."""
        if isinstance(error, Undecided):
            return cls.OUT_OF_TIME
        return cls.DISAGREEMENT if isinstance(error, Disagreement) else cls.BAD_INPUT

    @classmethod
    def verdict(cls, result: "Result") -> "Exit":
        """Choose the status of a command that proves or refutes."""
        # A final result that neither holds nor fails is a rule that no instance meets.
        if result.holds is False or (result.final and result.holds is None):
            return cls.REFUTED
        return cls.ANSWERED if result.holds and result.final else cls.OUT_OF_TIME

    @classmethod
    def gravest(cls, statuses: Iterable["Exit"]) -> "Exit":
        """Choose the most serious of several statuses."""
        order = [cls.ANSWERED, cls.OUT_OF_TIME, cls.REFUTED, cls.BAD_INPUT, cls.DISAGREEMENT]
        return max(statuses, key=order.index, default=cls.ANSWERED)


def prepare_streams() -> None:
    """Replace any stream that the shell closed, and escape what the locale cannot encode."""
    for name, mode in [("stdin", "r"), ("stdout", "w"), ("stderr", "w")]:
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def harmless(text: object, keep: str = "\n") -> str:
    """Escape the control characters that a terminal would obey, except those in `keep`."""
    if str(text).replace(keep, "").isprintable():
        return str(text)
    return "".join(c if c.isprintable() or c in keep else repr(c)[1:-1] for c in str(text))


def say(text: object = "") -> None:
    """Print a result on standard output."""
    with Progress.aside():
        print(harmless(text), flush=True)


def say_verbatim(text: str) -> None:
    """Print a file's contents: unchanged and in UTF-8, unless a terminal shows them."""
    if sys.stdout.isatty():
        say(text.removesuffix("\n"))
    else:
        sys.stdout.buffer.write(text.encode("utf-8", "backslashreplace"))
        sys.stdout.buffer.flush()


def say_json(record: Mapping[str, Any]) -> None:
    """Print one line of JSON on standard output."""
    with Progress.aside():
        print(json.dumps(record), flush=True)


def show(result: "Result", as_json: bool) -> None:
    """Print a result as text or as JSON."""
    if as_json:
        say_json(result.to_dict())
    else:
        say(result)


def remark(text: object, keep: str = "") -> None:
    """Print a line on standard error, unless that stream is closed."""
    with suppress(OSError), Progress.aside():
        print(harmless(text, keep), file=sys.stderr, flush=True)


def complain(problem: object) -> None:
    """Print an error on one line. A syntax error also shows the user's own line and a caret."""
    remark(f"xailogic: {problem}", keep="\n" if isinstance(problem, QueryError) else "")
