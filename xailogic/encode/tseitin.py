"""Tseitin's encoding: each gate of a Boolean circuit as a literal of a session."""

from collections.abc import Sequence

from xailogic.solvers import Session


def gate_literal(
    session: Session, kind: str, parts: Sequence[int], numbers: Sequence[int] = ()
) -> int:
    """Make a literal that is true exactly when a gate on some literals is.

    An "all" gate is a conjunction. A "decision" has a test, a value if it is true, and one if it is
    false. A "sum" holds if its weights, given in `numbers` before a bound, reach that bound. Any
    other kind is an input, and its literal is left free.
    """
    gate = session.new_literal()
    if kind == "all":
        session.add_clause([gate, *(-part for part in parts)])
        for part in parts:
            session.add_clause([-gate, part])
    elif kind == "decision":
        test, high, low = parts
        for guard, value in ((test, high), (-test, low)):
            session.add_clause([-guard, -gate, value])
            session.add_clause([-guard, gate, -value])
    elif kind == "sum":
        *weights, bound = numbers
        terms = list(zip(weights, parts, strict=True))
        session.add_at_least(terms, bound, when=gate)
        session.add_at_least([(-weight, part) for weight, part in terms], 1 - bound, when=-gate)
    return gate
