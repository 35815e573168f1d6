"""Formulas in conjunctive or disjunctive normal form (CNF and DNF)."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Literal, Self

import numpy as np

from xailogic.arrays import Ints
from xailogic.features.conditions import Truth
from xailogic.models.body import Body, BodyRules
from xailogic.models.facts.parsing import FactTables, declared, in_order
from xailogic.models.formulas.literals import literal_arguments, literal_reader, literal_term
from xailogic.models.semantics.terms import Terms


@dataclass(frozen=True, eq=False)
class NormalForm(Body):
    """A conjunction of clauses, or a disjunction of terms. It gives class 1 where it is true."""

    kind: Literal["cnf", "dnf"]
    parts: tuple[tuple[int, ...], ...]
    """The literals of each clause or term."""

    @classmethod
    def from_facts(cls, kind: Literal["cnf", "dnf"], facts: FactTables, inputs: int) -> Self:
        """Read the formula from its facts, over so many conditions."""
        name = "clause" if kind == "cnf" else "term"
        parts: dict[str, list[int]] = facts.keyed(name, 1, list)
        part, literal = declared(parts, name), literal_reader(inputs)
        facts.take(f"{name}_literal", 3, lambda key, *rest: part(key).append(literal(*rest)))
        return cls(kind, tuple(tuple(parts[key]) for key in in_order(parts)))

    @property
    def language(self) -> str:
        return self.kind

    @cached_property
    def _literals(self) -> Ints:
        return np.fromiter(chain.from_iterable(self.parts), np.int64)

    @cached_property
    def _bounds(self) -> Ints:
        """Where each part starts among `_literals`, and where the last one ends."""
        return np.cumsum([0, *map(len, self.parts)])

    @property
    def size(self) -> int:
        return len(self._literals)

    @property
    def width(self) -> int:
        return self.size + len(self.parts)

    @property
    def reads(self) -> Ints:
        return abs(self._literals) - 1

    def decide(self, truth: Truth) -> Ints:
        holds = truth.matrix()[:, self.reads] == (self._literals > 0)
        # The number of true literals in each part is a difference of two running totals.
        running = np.zeros((len(truth), self.size + 1), dtype=np.int64)
        np.cumsum(holds, axis=1, out=running[:, 1:])
        counts = np.diff(running[:, self._bounds], axis=1)
        if self.kind == "cnf":
            return np.asarray((counts > 0).all(axis=1), dtype=np.int64)
        return np.asarray((counts == np.diff(self._bounds)).any(axis=1), dtype=np.int64)

    def facts(self) -> Iterator[str]:
        part = "clause" if self.kind == "cnf" else "term"
        for number, literals in enumerate(self.parts):
            yield f"{part}({number})."
            for literal in dict.fromkeys(literals):
                yield f"{part}_literal({number},{literal_arguments(literal)})."

    def lines(self, variables: int, spelling: Mapping[int, int]) -> Iterator[str]:
        """Yield the lines of a DIMACS file, in which `spelling` renumbers each literal."""
        yield f"p {self.kind} {variables} {len(self.parts)}"
        yield from ("".join(f"{spelling[k]} " for k in part) + "0" for part in self.parts)

    def rules(self, wanted: Collection[int] | None = None) -> BodyRules:
        return BodyRules((f"{self.kind}.lp",), self.facts)

    def terms(self, terms: Terms, inputs: Sequence[int], staircase: bool) -> Mapping[int, int]:
        parts = [[literal_term(inputs, literal) for literal in part] for part in self.parts]
        if self.kind == "dnf":
            fires = terms.any_of([terms.all_of(part) for part in parts])
        else:
            fires = terms.all_of([terms.any_of(part) for part in parts])
        return {0: -fires, 1: fires}
