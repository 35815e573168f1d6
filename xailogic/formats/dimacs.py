"""Reading a CNF in the DIMACS format, or a DNF in the same layout under the header `p dnf`."""

from collections.abc import Iterator, Sequence

from xailogic.errors import LimitError, ModelError
from xailogic.models.formulas import NormalForm
from xailogic.models.model import Model, boolean_model

MOST_VARIABLES = 1_000_000


def content_lines(text: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the number and the words of each line that is neither blank nor a comment."""
    for number, line in enumerate(text.split("\n"), 1):
        if (words := line.split()) and not words[0].startswith("c"):
            yield number, words


def integers(line: int, words: Sequence[str]) -> list[int]:
    """Read the words of a line as integers, or raise an error that names the line."""
    try:
        return list(map(int, words))
    except ValueError:
        raise ModelError(f"line {line}: expected integers, not {' '.join(words)!r:.60}") from None


def check_variables(line: int, variables: int) -> None:
    """Refuse a number of variables that is negative or past the limit."""
    if variables > MOST_VARIABLES:
        raise LimitError(f"line {line}: {variables:,} variables are more than {MOST_VARIABLES:,}")
    if variables < 0:
        raise ModelError(f"line {line}: the number of variables is negative")


def read(text: str) -> Model:
    """Read a model from DIMACS text. Variable 1 becomes the feature x0."""
    lines = content_lines(text)
    top, header = next(lines, (1, []))
    if len(header) != 4 or header[:2] not in (["p", "cnf"], ["p", "dnf"]):
        raise ModelError(f"line {top}: expected 'p cnf VARIABLES CLAUSES' or 'p dnf ...'")
    variables, count = integers(top, header[2:])
    check_variables(top, variables)
    name = "clause" if header[1] == "cnf" else "term"
    parts: list[tuple[int, ...]] = []
    part: list[int] = []
    for number, words in lines:
        # SATLIB's files end with this mark.
        if words == ["%"]:
            break
        for literal in integers(number, words):
            if abs(literal) > variables:
                raise ModelError(f"line {number}: variable {abs(literal)} is past {variables}")
            if literal:
                part.append(literal)
            else:
                parts.append(tuple(dict.fromkeys(part)))
                part = []
    if part:
        # The 0 separates one clause from the next, so the last may go without it.
        parts.append(tuple(dict.fromkeys(part)))
    if len(parts) != count:
        raise ModelError(f"line {top} announces {count} {name}s, but the file has {len(parts)}")
    return boolean_model(variables, NormalForm("cnf" if name == "clause" else "dnf", tuple(parts)))
