"""Screen a program's text before gringo reads it, and turn gringo's messages into errors.

A program may not run code, read files, hold a number that wraps around, or hold a character that
crashes gringo. Strings and comments are exempt from all but the last.
"""

import re

from xailogic.errors import QueryError

# Scanning tokens is slow. It is done only if the text, with every digit made 0, has one of these.
_SUSPECT = ("#script", "#include", "0000000000", "0x", "0o", "0b")
_AS_ZEROS = str.maketrans("123456789", "0" * 9)
_TOKEN = re.compile(
    r"""(?P<block>%\*) | %[^\n]* | \#![^\n]* | "(?:[^"\\\n]|\\["\\n])*" | [A-Za-z_][A-Za-z0-9_']*
    | (?P<directive>\#script|\#include) | (?P<foreign>[^\x00-\x7f])
    | (?P<number>0x[0-9A-Fa-f]+|0o[0-7]+|0b[01]+|[0-9]+)""",
    re.VERBOSE,
)
_IN_BLOCK = re.compile(r"%\*|\*%|%[^\n]*")
_UNREADABLE = re.compile("[\0\ud800-\udfff]")
_PLACE = re.compile(r"<(?:block|string)>:(\d+):[\d:-]+: (?:error|info|warning|note): ")
# The overflow checks, as gringo quotes them at the end of a rule.
_CHECK = re.compile(r";#[Ss]cript.*(?=\.$)", re.MULTILINE)


def screen(text: str) -> None:
    """Raise `QueryError` for text that would run code, read files, wrap around or crash gringo."""
    if ("\0" in text or not text.isascii()) and (unreadable := _UNREADABLE.search(text)):
        raise _error_at(text, unreadable.start(), f"{unreadable[0]!r} is not a text character")
    if text.isascii() and not any(map(text.translate(_AS_ZEROS).__contains__, _SUSPECT)):
        return
    position = 0
    while token := _TOKEN.search(text, position):
        position = token.end()
        if token.lastgroup == "block":
            position = after_block(text, position)
        elif token.lastgroup == "directive":
            problem = f"{token[0]} is not allowed: a program runs no code and reads no files"
            raise _error_at(text, token.start(), problem)
        elif token.lastgroup == "foreign":
            problem = f"{token[0]!r} is allowed only in a string or a comment"
            raise _error_at(text, token.start(), problem)
        elif token.lastgroup == "number" and _wraps(token[0]):
            problem = f"the number {token[0][:40]} does not fit in gringo's 32-bit integers"
            raise _error_at(text, token.start(), problem)


def message_error(text: str, message: str) -> QueryError:
    """Turn one of gringo's messages into an error of one line that quotes the program."""
    problem = " ".join(_CHECK.sub("", _PLACE.sub("", message)).split())[:300]
    place = _PLACE.search(message)
    return quoting_error(text, int(place[1]), problem) if place else QueryError(problem)


def quoting_error(text: str, line: int, problem: str) -> QueryError:
    """Return an error that states a problem, and quotes the line of the program that has it."""
    # gringo puts the end of the text on a line of its own.
    lines = text.rstrip().split("\n")[:line]
    line, quoted = len(lines), lines[-1].strip()[:100]
    where = f", in {quoted!r}" if quoted else ""
    return QueryError(f"line {line} of the program: {problem}{where}")


def _error_at(text: str, position: int, problem: str) -> QueryError:
    return quoting_error(text, text.count("\n", 0, position) + 1, problem)


def after_block(text: str, position: int) -> int:
    """Return where a block comment ends, given the position just inside it. Such comments nest."""
    depth = 1
    for mark in _IN_BLOCK.finditer(text, position):
        depth += {"%*": 1, "*%": -1}.get(mark[0], 0)
        if not depth:
            return mark.end()
    return len(text)


def _wraps(number: str) -> bool:
    """Return whether a numeral, in any of gringo's bases, is too large for 32 bits."""
    return len(number) > 40 or int(number, 10 if number.isdigit() else 0) >= 2**31
