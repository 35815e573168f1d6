"""Write clauses and normalised constraints in SMT-LIB, over the Boolean constants x1, x2, ..."""

from collections.abc import Iterable, Iterator

from xailogic.solvers.constraints import AtLeast, Clause


def term(literal: int) -> str:
    """Return a literal as an SMT-LIB expression."""
    return f"x{literal}" if literal > 0 else f"(not x{-literal})"


def integer(value: int) -> str:
    """Return an integer as an SMT-LIB expression. The language has no negative numerals."""
    return str(value) if value >= 0 else f"(- {-value})"


def declarations(variables: Iterable[int]) -> list[str]:
    return [f"(declare-const x{variable} Bool)" for variable in variables]


def assertions(clauses: Iterable[Clause], constraints: Iterable[AtLeast]) -> Iterator[str]:
    """Yield an assertion for each clause and each sum, with sums as Z3's `pbge`.

    The weights must be below 2³¹, as `normalise` leaves them, since Z3 silently wraps larger ones.
    """
    for clause in clauses:
        body = " ".join(map(term, clause))
        yield f"(assert (or {body}))" if len(clause) > 1 else f"(assert {body or 'false'})"
    for terms, bound, when in constraints:
        weights = " ".join(str(weight) for weight, _ in terms)
        body = f"((_ pbge {bound} {weights}) {' '.join(term(literal) for _, literal in terms)})"
        yield f"(assert {body})" if when is None else f"(assert (or {term(-when)} {body}))"


def standard_script(
    variables: int, clauses: Iterable[Clause], sums: Iterable[AtLeast]
) -> Iterator[str]:
    """Yield a script that prints a model on any SMT solver, with sums in standard arithmetic."""
    numbers = range(1, variables + 1)
    yield from ["(set-option :produce-models true)", "(set-logic QF_LIA)", *declarations(numbers)]
    yield from assertions(clauses, [])
    for terms, bound, when in sums:
        addends = " ".join(f"(ite {term(literal)} {weight} 0)" for weight, literal in terms)
        body = f"(>= (+ 0 {addends}) {bound})"
        yield f"(assert {body})" if when is None else f"(assert (=> {term(when)} {body}))"
    yield from ["(check-sat)", f"(get-value ({' '.join(map(term, numbers))}))"]
