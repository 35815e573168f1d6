"""Audit files: a TOML file of properties that a model must have, checked in one run.

Each `[[property]]` table has a `kind`, an optional `name`, and the options of that kind's method.
"""

import os
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from xailogic.backends.workspace import Workspace
from xailogic.errors import QueryError, XailogicError
from xailogic.files import read_text
from xailogic.questions import READY_MADE, Question, kind_named
from xailogic.questions.asking import ask, check, open_workspace
from xailogic.questions.query import Sentence
from xailogic.questions.question import Listing
from xailogic.results import Result

_KINDS: dict[str, type[Question[Any]]] = {
    **{name: kind for name, kind in READY_MADE.items() if not issubclass(kind, Listing)},
    "query": Sentence,
}
"""The kinds that can be a property: those with one answer, which holds or does not."""


class Property(NamedTuple):
    """A question with the name under which an audit reports it."""

    name: str
    question: Question[Any]


@dataclass(frozen=True)
class Audit:
    """Some properties, and the background knowledge under which they must hold."""

    assume: str | None
    properties: tuple[Property, ...]

    def assuming(self, more: str | None) -> str | None:
        """Join the audit's background knowledge with some more."""
        texts = [text for text in (more, self.assume) if text]
        # A line break ends any comment.
        return " and ".join(f"({t}\n)" for t in texts) if len(texts) > 1 else more or self.assume


def read_audit(path: str | os.PathLike[str]) -> Audit:
    """Read a TOML file with an optional `assume`, and a `[[property]]` table for each property."""
    if not isinstance(path, str | os.PathLike):
        raise QueryError(f"an audit is the path of a TOML file, not a {type(path).__name__}")
    try:
        document = tomllib.loads(read_text(Path(path), QueryError))
    except (ValueError, RecursionError) as error:
        raise QueryError(f"{os.fspath(path)} is not TOML: {error}") from None
    assume, tables = document.pop("assume", None), document.pop("property", None)
    if document:
        raise QueryError(f"an audit file holds assume and [[property]], not {min(document)!r}")
    if not (assume is None or isinstance(assume, str)):
        raise QueryError('assume must be text such as "x.age >= 18"')
    if not (tables and isinstance(tables, list) and all(isinstance(t, dict) for t in tables)):
        raise QueryError("an audit file needs at least one [[property]] table")
    return Audit(assume, tuple(_property(table, number) for number, table in enumerate(tables, 1)))


def _property(table: dict[str, Any], number: int) -> Property:
    """Read one `[[property]]` table. `number` names it if it has no name."""
    word = table.pop("kind", None)
    word = kind_named(word) if isinstance(word, str) and word not in ("count", "answers") else word
    name = str(table.pop("name", f"property {number}"))
    if not isinstance(word, str) or word not in _KINDS:
        raise QueryError(f"{name!r} needs a kind, one of {', '.join(_KINDS)}; it has {word!r}")
    kind = _KINDS[word]
    known = ["row", *kind.parameters()] if kind.about_row else list(kind.parameters())
    if extra := [key for key in table if key not in known]:
        raise QueryError(f"{name!r} has the key {extra[0]!r}, but {word} takes {', '.join(known)}")
    required = kind.required() if kind.about_model else ["row", *kind.required()]
    if absent := [key for key in required if key not in table]:
        raise QueryError(f"{name!r} needs the key {absent[0]!r}")
    return Property(name, Question(kind.kind, {"row": None, **table} if kind.about_row else table))


def run_audit(workspace: Workspace, audit: Audit, time_limit: float | None) -> Iterator[Result]:
    """Answer each property, under its name. All are checked for mistakes before any is answered."""
    with ExitStack() as stack:
        if audit.assume:
            workspace = open_workspace(
                workspace.model,
                workspace.solver,
                time_limit,
                audit.assuming(workspace.assume),
                workspace.encoded,
                workspace.population,
            ).with_settings_of(workspace)
            stack.callback(workspace.close)
        for name, question in audit.properties:
            try:
                check(workspace, question, time_limit)
            except XailogicError as error:
                raise type(error)(f"{name!r}: {error}") from None
        for name, question in audit.properties:
            yield replace(ask(workspace, question, None, time_limit), property_name=name)
