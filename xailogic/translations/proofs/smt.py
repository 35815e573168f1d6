"""Write terms as SMT-LIB text, and have Z3 search for an instance on which a term holds.

An instance is order-encoded: the Boolean `from_F_C` says that feature F is in cell C or a later
one.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from xailogic.arrays import Ints
from xailogic.errors import SolverError
from xailogic.features.space import spans
from xailogic.models.exact_numbers import numeral
from xailogic.models.semantics.terms import Terms
from xailogic.solvers.rules import rules


def smt_integer(value: int) -> str:
    """Return an integer in SMT-LIB, which has no negative numerals."""
    return numeral(value) if value >= 0 else f"(- {numeral(-value)})"


def apply(operator: str, parts: Sequence[str], unit: str) -> str:
    """Apply an SMT-LIB operator to any number of parts. With none, the result is `unit`."""
    if len(parts) > 1:
        return f"({operator} {' '.join(parts)})"
    # The standard wants two or more arguments.
    return parts[0] if parts else unit


class Script:
    """Writes terms as SMT-LIB assertions, with a Boolean constant for each, and each only once."""

    def __init__(self, terms: Terms, prefix: str = "t") -> None:
        self._terms, self._prefix = terms, prefix
        self._written: set[int] = set()

    def name(self, term: int) -> str:
        """Return the SMT-LIB expression for a term that has been defined, or for its negation."""
        return f"{self._prefix}{term}" if term > 0 else f"(not {self._prefix}{-term})"

    def cells(self) -> Iterator[str]:
        """Yield the definitions and the encoding of cells, which all scripts over a space share."""
        yield rules("equivalence.smt2")
        for feature, axis in enumerate(self._terms.space.axes):
            for cell in range(1, axis.size):
                yield f"(declare-const from_{feature}_{cell} Bool)"
                if cell > 1:
                    yield f"(assert (=> from_{feature}_{cell} from_{feature}_{cell - 1}))"

    def define(self, roots: Iterable[int], pseudo_boolean: bool = False) -> Iterator[str]:
        """Yield the definitions that some terms need, apart from those that are written already.

        With `pseudo_boolean`, sums use Z3's own `pbge` in place of standard integer arithmetic.
        """
        for number in self._terms.cone(roots):
            if number not in self._written:
                self._written.add(number)
                name, value = self.name(number), self._value(number, pseudo_boolean)
                yield f"(declare-const {name} Bool)(assert (= {name} {value}))"

    def _value(self, term: int, pseudo_boolean: bool) -> str:
        """Return the SMT-LIB expression that defines a term from its parts."""
        kind, parts, numbers = self._terms[term]
        names = list(map(self.name, parts))
        if kind == "all":
            return apply("and", names, "true")
        if kind == "decision":
            return f"(decision {' '.join(names)})"
        if kind == "input":
            feature, cells = numbers
            size = self._terms.space.axes[feature].size
            runs = [
                f"(and from_{feature}_{first} (not from_{feature}_{end}))"
                if end < size
                else f"from_{feature}_{first}"
                for first, end in spans(cells)
            ]
            return apply("or", runs, "false")
        *weights, bound = map(numeral, numbers)
        if pseudo_boolean:
            return f"((_ pbge {bound} {' '.join(weights)}) {' '.join(names)})"
        addends = [
            f"(* {weight} (bit {name}))" for weight, name in zip(weights, names, strict=True)
        ]
        return f"(>= (+ {' '.join(addends)}) {bound})"


class Search:
    """An incremental search by Z3 for an instance on which `goal` and any later terms all hold."""

    def __init__(self, terms: Terms, goal: int) -> None:
        import z3

        self._z3, self._terms, self._script = z3, terms, Script(terms)
        sums = [terms[term].numbers for term in terms.cone([goal]) if terms[term].kind == "sum"]
        # Z3's pseudo-Boolean constraints wrap silently past 31 bits.
        self._small = all(sum(numbers) < 2**31 for numbers in sums)
        self._solver = z3.SolverFor("QF_FD" if self._small else "QF_LIA", ctx=z3.Context())
        if all(sum(numbers) < 2**12 for numbers in sums):
            # Clauses that count let Z3 learn about partial sums, which a proof needs.
            self._solver.set("pb.solver", "totalizer")
        self._solver.from_string("\n".join(self._script.cells()))
        self._required: list[int] = []
        self.require(goal)

    def require(self, term: int) -> None:
        """Add a term that must hold."""
        self._required.append(term)
        lines = self._script.define([term], self._small)
        self._solver.from_string("\n".join([*lines, f"(assert {self._script.name(term)})"]))
        if self._small:
            # A time-out while QF_FD digests assertions silently drops some, so digest them now.
            self._solver.push()
            self._solver.pop()

    def satisfiable(self, seconds: float) -> bool | None:
        """Return whether such an instance exists, or `None` if Z3 cannot tell within `seconds`."""
        self._solver.set("timeout", int(min(1000 * seconds + 1, 2**31)))
        answer = self._solver.check()
        if answer != self._z3.unknown:
            return bool(answer == self._z3.sat)
        reason = self._solver.reason_unknown()
        if not any(word in reason for word in ("timeout", "cancel", "unknown")):
            raise SolverError(f"Z3 gave up: {reason}")
        return None

    def problem(self) -> str:
        """Return all that Z3 was given, as SMT-LIB with sums in standard integer arithmetic."""
        script = Script(self._terms)
        goals = (f"(assert {script.name(term)})" for term in self._required)
        return "\n".join([*script.cells(), *script.define(self._required), *goals])

    def cells(self) -> Ints:
        """Return each feature's cell in the instance that the last call found."""
        z3, model = self._z3, self._solver.model()

        def reaches(feature: int, cell: int) -> bool:
            atom = z3.Bool(f"from_{feature}_{cell}", self._solver.ctx)
            return bool(z3.is_true(model.eval(atom, model_completion=True)))

        cells = [
            sum(reaches(feature, cell) for cell in range(1, size))
            for feature, size in enumerate(self._terms.space.sizes.tolist())
        ]
        return np.array(cells, np.int64)
