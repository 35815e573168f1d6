"""Write the input formats of the SAT, MaxSAT and pseudo-Boolean competitions, and read replies."""

import re
from collections.abc import Iterator, Sequence

from xailogic.solvers.constraints import AtLeast, Clause
from xailogic.solvers.interface import Term

_VERDICT = re.compile(r"^s +(SATISFIABLE|UNSATISFIABLE|OPTIMUM FOUND)\s*$", re.MULTILINE)
_VALUES = re.compile(r"^v\b(.*)$", re.MULTILINE)
_LITERAL = re.compile(r"(?P<negated>[-~]?)x?(?P<variable>[0-9]{1,18})")


def dimacs(variables: int, clauses: Sequence[Clause]) -> Iterator[str]:
    """Yield the lines of a DIMACS CNF file."""
    yield f"p cnf {variables} {len(clauses)}"
    yield from (_line(*clause) for clause in clauses)


def wcnf(variables: int, clauses: Sequence[Clause], objective: Sequence[Term]) -> Iterator[str]:
    """Yield the lines of a WCNF file that minimises terms of positive weight.

    This is the older form, with a `p` line, which the most solvers read.
    """
    hard = sum(weight for weight, _ in objective) + 1
    yield f"p wcnf {variables} {len(clauses) + len(objective)} {hard}"
    yield from (_line(hard, *clause) for clause in clauses)
    yield from (_line(weight, -literal) for weight, literal in objective)


def opb(
    variables: int, clauses: Sequence[Clause], sums: Sequence[AtLeast], objective: Sequence[Term]
) -> Iterator[str]:
    """Yield the lines of an OPB file. The weights of the sums must be positive."""
    rows = [([(1, literal) for literal in clause], 1) for clause in clauses]
    for terms, bound, when in sums:
        # Where `when` is false, its negation alone reaches the bound.
        rows.append(([*terms] if when is None else [*terms, (bound, -when)], bound))
    yield f"* #variable= {variables} #constraint= {len(rows)}"
    if objective:
        yield f"min: {_linear(objective)[0]} ;"
    for terms, bound in rows:
        text, constant = _linear(terms)
        yield f"{text} >= {bound - constant} ;"


def read_answer(output: str, variables: int) -> tuple[str, set[int]]:
    """Return the verdict of a solver's `s` line, and the true variables of its last model.

    An optimiser may print every model that improves on the one before, and only the last is the
    one that its verdict is about. Raises `ValueError`, with what the solver did, on other output.
    """
    verdicts = set(_VERDICT.findall(output))
    if verdicts == {"SATISFIABLE", "OPTIMUM FOUND"}:
        verdicts.remove("SATISFIABLE")
    if len(verdicts) != 1:
        raise ValueError("gave two verdicts" if verdicts else "gave no verdict")
    verdict = verdicts.pop()
    if verdict == "UNSATISFIABLE":
        return verdict, set()
    lines = [line.split() for line in _VALUES.findall(output) if line.strip()]
    if not lines:
        raise ValueError("printed no model")
    values = [value for line in lines for value in line]
    bits = "".join(values)
    # The MaxSAT Evaluation writes a model as one string of bits, and the others as literals.
    if len(values) == len(lines) and set(bits) <= {"0", "1"} and len(bits) % variables == 0:
        last = bits[-variables:]
        return verdict, {variable for variable, bit in enumerate(last, 1) if bit == "1"}
    return verdict, _last_model(values)


def _last_model(literals: Sequence[str]) -> set[int]:
    """Return the true variables of the last model in a run of literals.

    A model ends at a 0 or, since OPB has no such mark, where a variable comes a second time.
    """
    model: dict[int, bool] = {}
    ended = False
    for literal in literals:
        match = _LITERAL.fullmatch(literal)
        if match is None:
            raise ValueError("printed a model that cannot be read")
        variable = int(match["variable"])
        if variable:
            if ended or variable in model:
                model = {}
            model[variable] = not match["negated"]
        ended = variable == 0
    return {variable for variable, value in model.items() if value}


def _line(*numbers: int) -> str:
    return " ".join(map(str, (*numbers, 0)))


def _linear(terms: Sequence[Term]) -> tuple[str, int]:
    """Return a sum as OPB text without negated or repeated variables, and a constant to add."""
    weights: dict[int, int] = {}
    for weight, literal in terms:
        weights[abs(literal)] = weights.get(abs(literal), 0) + (weight if literal > 0 else -weight)
    text = " ".join(f"{weight:+} x{variable}" for variable, weight in weights.items())
    return text, sum(weight for weight, literal in terms if literal < 0)
