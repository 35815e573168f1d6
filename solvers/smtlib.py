"""Clauses and normalised constraints as SMT-LIB, over the Boolean constants x1, x2, ..."""

from collections.abc import Iterable, Iterator

from xailogic.solvers.constraints import AtLeast, Clause


def term(literal: int) -> str:
    return f"x{literal}" if literal > 0 else f"(not x{-literal})"


def declarations(variables: Iterable[int]) -> list[str]:
    return [f"(declare-const x{variable} Bool)" for variable in variables]


def assertions(clauses: Iterable[Clause], constraints: Iterable[AtLeast]) -> Iterator[str]:
    """Coefficients must be below 2^31, as `normalise` leaves them: Z3 wraps larger ones."""
    for clause in clauses:
        body = " ".join(map(term, clause))
        yield f"(assert (or {body}))" if len(clause) > 1 else f"(assert {body or 'false'})"
    for terms, bound, when in constraints:
        # Where `when` is false its weight alone meets the bound.
        weighted = terms if when is None else [*terms, (bound, -when)]
        weights = " ".join(str(weight) for weight, _ in weighted)
        literals = " ".join(term(literal) for _, literal in weighted)
        yield f"(assert ((_ pbge {bound} {weights}) {literals}))"
