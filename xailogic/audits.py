"""A file of properties that a model must have."""

import os
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from xailogic.errors import QueryError, XailogicError
from xailogic.files import read_text
from xailogic.questions import READY_MADE, Question, Reasoner
from xailogic.questions.kind import Kind, Listing
from xailogic.questions.query import Sentence
from xailogic.results import Result

_KINDS: dict[str, type[Kind[Any]]] = {
    **{name: kind for name, kind in READY_MADE.items() if not issubclass(kind, Listing)},
    "query": Sentence,
}
"""Whatever has one answer, which holds or does not."""


class Property(NamedTuple):
    name: str
    question: Question


@dataclass(frozen=True)
class Audit:
    assume: str | None
    properties: tuple[Property, ...]

    def assuming(self, more: str | None) -> str | None:
        """Its background knowledge, together with some more."""
        texts = [text for text in (more, self.assume) if text]
        # A line break ends any comment.
        return " and ".join(f"({t}\n)" for t in texts) if len(texts) > 1 else more or self.assume


def read_audit(path: str | os.PathLike[str]) -> Audit:
    """A TOML file with an optional `assume`, and a `[[property]]` table for each property."""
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
    word = table.pop("kind", None)
    name = str(table.pop("name", f"property {number}"))
    if not isinstance(word, str) or word not in _KINDS:
        raise QueryError(f"{name!r} needs a kind, one of {', '.join(_KINDS)}; it has {word!r}")
    kind = _KINDS[word]
    known = [*["row"] * kind.about_row, *kind.parameters()]
    if extra := [key for key in table if key not in known]:
        raise QueryError(f"{name!r} has the key {extra[0]!r}, but {word} takes {', '.join(known)}")
    if absent := [
        k for k in [*["row"] * (not kind.about_model), *kind.required()] if k not in table
    ]:
        raise QueryError(f"{name!r} needs the key {absent[0]!r}")
    return Property(name, Question(kind.name, {"row": None, **table} if kind.about_row else table))


def run_audit(reasoner: Reasoner, audit: Audit) -> Iterator[tuple[str, Result]]:
    """Each property's name and result. All are checked for mistakes before any is answered."""
    with ExitStack() as stack:
        if audit.assume:
            settings = {**reasoner.settings, "assume": audit.assuming(reasoner.assume)}
            reasoner = stack.enter_context(Reasoner(reasoner.model, **settings))
        for name, question in audit.properties:
            try:
                question.check(reasoner)
            except XailogicError as error:
                raise type(error)(f"{name!r}: {error}") from None
        for name, question in audit.properties:
            result = question.ask(reasoner)
            assert isinstance(result, Result)
            yield name, replace(result, property_name=name)
