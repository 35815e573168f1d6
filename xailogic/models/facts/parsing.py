"""Parsing a text of ASP facts, with helpers that read and check their arguments.

The facts are not read through the grounder, gringo, which would wrap a weight past 32 bits and
forget line numbers. Every argument stays text until a reader converts it.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from xailogic.errors import ModelError
from xailogic.models.exact_numbers import whole

T = TypeVar("T")

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_TERM = rf'(?:{_STRING}|[-\w]++(?:\.\.\d++|\((?:{_STRING}|[^()"]++|\([^()"]*+\))*+\))?)'
"""A string, or a word or an integer, maybe with "..N" or with brackets nested up to two deep."""
_BLANKS_AND_COMMENTS = r"(?:\s++|%\*[\s\S]*?\*%|%(?!\*)[^\n]*+)*+"
_ARGUMENTS = rf"\s*({_TERM})\s*" + rf"(?:,\s*({_TERM})\s*)?" * 3
"""One to four arguments."""
_FACT = re.compile(
    rf"{_BLANKS_AND_COMMENTS}(?:([a-z]\w*)\({_ARGUMENTS}\)\s*\.|(\S[^\n]{{0,59}})|\Z)"
)
"""Group 1 is the predicate, and groups 2 to 5 are its arguments. Group 6 is anything else."""
_NOT_A_FACT = 6


def unquote(term: str) -> str:
    """Return the text of an ASP string, or any other term as it is written."""
    if not term.startswith('"'):
        return term
    if "\\" not in term:
        return term[1:-1]
    return re.sub(r"\\(.)", lambda escape: "\n" if escape[1] == "n" else escape[1], term[1:-1])


class FactTables:
    """The facts of a text, by predicate and number of arguments.

    Each predicate is taken once, and `finish` refuses any that are left. An error in a fact is
    reported with its line.
    """

    def __init__(self, text: str) -> None:
        self._text = text
        self._unread: dict[tuple[str, int], dict[tuple[str, ...], int]] = defaultdict(dict)
        """By predicate and arity, the offset in the text of each distinct tuple of arguments."""
        for match in _FACT.finditer(text):
            last = match.lastindex
            if last == _NOT_A_FACT:
                raise self._error(match.start(last), f"expected a fact, not {match[last]!r}")
            if last:
                predicate, arguments = match[1], match.groups()[1:last]
                self._unread[predicate, len(arguments)][arguments] = match.start(1)

    def _error(self, position: int, message: str) -> ModelError:
        line = self._text.count("\n", 0, position) + 1
        return ModelError(f"line {line}: {message}")

    def has(self, predicate: str, arity: int) -> bool:
        return (predicate, arity) in self._unread

    def take(self, predicate: str, arity: int, read: Callable[..., T]) -> list[T]:
        """Remove the facts of a predicate, and call `read` on the arguments of each."""
        taken = []
        for arguments, position in self._unread.pop((predicate, arity), {}).items():
            try:
                taken.append(read(*arguments))
            except ModelError as error:
                raise self._error(position, str(error)) from None
        return taken

    def keyed(self, predicate: str, arity: int, read: Callable[..., T]) -> dict[str, T]:
        """Take the facts of a predicate by their first argument, which no two may share.

        `read` gets the other arguments.
        """
        found: dict[str, T] = {}

        def add(key: str, *rest: str) -> None:
            if key in found:
                raise ModelError(f"{predicate} {key} is given twice")
            found[key] = read(*rest)

        self.take(predicate, arity, add)
        return found

    def single(self, predicate: str, read: Callable[[str], T]) -> T:
        """Take the fact of a predicate with one argument, which must occur exactly once."""
        found = self.take(predicate, 1, read)
        if len(found) != 1:
            raise ModelError(f"the model needs one {predicate}/1 fact, but has {len(found)}")
        return found[0]

    def finish(self, language: str) -> None:
        """Refuse what was not read: a misspelt fact would otherwise change the model silently."""
        for (predicate, arity), facts in self._unread.items():
            message = f"a {language} model has no {predicate}/{arity} facts"
            raise self._error(min(facts.values()), message)


def declared(known: Mapping[str, T], what: str) -> Callable[[str], T]:
    """Make a function that looks a name up in `known`, and refuses one that is not there."""

    def find(name: str) -> T:
        if name not in known:
            raise ModelError(f"{what} {name} does not exist")
        return known[name]

    return find


def numbered(found: Mapping[str, T], what: str) -> list[T]:
    """Return in order some things whose names must be 0, 1, 2, and so on."""
    if absent := [number for number in range(len(found)) if str(number) not in found]:
        raise ModelError(f"{what} {absent[0]} is missing: they are numbered from 0, with no gaps")
    return [found[str(number)] for number in range(len(found))]


def children_first(children: Mapping[T, Sequence[T]], what: str) -> list[T]:
    """Sort the nodes of a graph topologically, so that each comes after its children.

    This is a depth-first search without recursion, which otherwise keeps the given order. A child
    that is not a key is ignored, and a cycle is refused.
    """
    finished: dict[T, None] = {}
    entered: set[T] = set()
    path: list[tuple[T, Iterator[T]]] = []
    for start in children:
        if start not in entered:
            entered.add(start)
            path.append((start, iter(children[start])))
        while path:
            for child in path[-1][1]:
                if child in children and child not in finished:
                    if child in entered:
                        raise ModelError(f"{what} {child} is on a cycle")
                    entered.add(child)
                    path.append((child, iter(children[child])))
                    break
            else:
                finished[path.pop()[0]] = None
    return list(finished)


def integer(term: str) -> int:
    """Read a whole number of any size, which may be quoted."""
    return whole(unquote(term))


def index_below(count: int, what: str) -> Callable[[str], int]:
    """Make a function that reads the index of one of `count` things, and refuses any other term."""

    def read(term: str) -> int:
        if not 0 <= (index := integer(term)) < count:
            raise ModelError(f"{what} {term} does not exist")
        return index

    return read


def in_order(names: Mapping[str, Any]) -> list[str]:
    """Sort names: first the numbers by their value, and then the others in their given order."""
    return sorted(names, key=lambda name: (0, len(name), name) if name.isdecimal() else (1, 0, ""))


def choice(term: str, options: Sequence[str]) -> str:
    """Read a term that must be one of some words."""
    if unquote(term) not in options:
        raise ModelError(f"expected one of {', '.join(options)}, not {term}")
    return unquote(term)


def floating(term: str) -> float:
    """Read a float. One with a decimal point must be quoted."""
    try:
        return float(unquote(term))
    except ValueError:
        raise ModelError(f"{term:.60} is not a number") from None
