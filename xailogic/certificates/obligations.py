"""Absences as formulas, for clausal proofs. Only this route needs the encodings and a grounder."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache
from typing import Any, cast

import clingo
import numpy as np

from xailogic.certificates.absences import Absence, NoAnswer, NoPair, NoSelection
from xailogic.certificates.budgets import Budget
from xailogic.certificates.claims import require
from xailogic.encode.encoding import Encoding, Point
from xailogic.encode.self_composition import Difference, pair_program
from xailogic.features.space import CellSet, members
from xailogic.solvers import Arguments, Session, export
from xailogic.solvers.constraints import Clause
from xailogic.solvers.export import GroundFormula
from xailogic.solvers.rules import rules

Exclusion = dict[str, Any]
"""A solution of the formula that is no real instance: its `point`, `cells` and `leaves`."""


class Obligation(ABC):
    """A formula, which may be a relaxation. Exclusions tighten it, and lose no real instance."""

    @abstractmethod
    def formula(self) -> GroundFormula: ...

    def forms(self) -> Mapping[str, "Obligation"]:
        """Formulas of which any one may be refuted, the quickest first."""
        return {"whole": self}

    def candidates(self, is_true: Callable[[int], bool]) -> list[Exclusion]:
        """What might be excluded, given a solution of the formula."""
        return []

    def lemmas(self, exclusion: Exclusion) -> list[Clause]:
        """Replay a candidate. There are no clauses unless it turns out to be spurious."""
        return []


@dataclass(frozen=True)
class _NoHittingSet(Obligation):
    """No features of total weight at most `most` include one from each set."""

    sets: Sequence[Sequence[int]]
    weights: Sequence[int]
    most: int

    def formula(self) -> GroundFormula:
        clauses = [[feature + 1 for feature in features] for features in self.sets]
        terms = [(-weight, variable) for variable, weight in enumerate(self.weights, 1)]
        return GroundFormula(len(terms), clauses, (), {}, (), ()).with_at_least(terms, -self.most)


class _Ground:
    """A program's clauses, behind as much of a session as `Point` uses."""

    def __init__(self, program: str) -> None:
        self.formula = export.cnf_here(program)
        self.added: list[Clause] = []
        self.atoms = cache(self._atoms)

    def _atoms(self, predicate: str, arity: int) -> dict[Arguments, int]:
        found: dict[Arguments, int] = {}
        for text, literal in self.formula.atoms.items():
            if text.startswith(f"{predicate}("):
                terms = map(str, clingo.parse_term(text).arguments)
                found[tuple(int(term) if term.isdecimal() else term for term in terms)] = literal
        return {arguments: b for arguments, b in found.items() if len(arguments) == arity}

    def add_clause(self, literals: Clause) -> None:
        self.added.append(literals)


_ground = lru_cache(maxsize=2)(_Ground)
"""The rows of a batch mostly share one program for each class."""


@dataclass(frozen=True, eq=False)
class _NoPoint(Obligation):
    """A program over an encoding has no points, with the first inside a box and a budget."""

    encoding: Encoding
    program: str
    within: Mapping[int, CellSet] = field(default_factory=dict)
    budget: Budget | None = None
    is_spoilt: Callable[[Sequence[int]], bool] | None = None
    names: tuple[str, ...] = ("p",)

    @cached_property
    def _clauses(self) -> _Ground:
        return _ground(self.program)

    @cached_property
    def _points(self) -> dict[str, Point]:
        session = cast(Session, self._clauses)
        return {name: Point(self.encoding, session, name) for name in self.names}

    def formula(self) -> GroundFormula:
        formula, point = self._clauses.formula, self._points[self.names[0]]
        limits = [*self.within.items(), *(self.budget.box().items() if self.budget else ())]
        units = [[literal] for limit in limits for literal in point.within(*limit)]
        formula = replace(formula, clauses=[*units, *formula.clauses])
        if self.budget and (relaxed := self.budget.relaxed()):
            terms, constant = point.objective(relaxed[0])
            formula = formula.with_at_least([(-w, b) for w, b in terms], constant - relaxed[1])
        return formula

    def candidates(self, is_true: Callable[[int], bool]) -> list[Exclusion]:
        return [
            self._listed(name, [sum(map(is_true, ladder)) for ladder in point.ladders])
            for name, point in self._points.items()
        ]

    def _listed(self, name: str, cells: list[int]) -> Exclusion:
        model, leaves = self.encoding.model, []
        if (body := model.tree_body) and not body.is_one_tree:
            leaves = model.leaves_at(self.encoding.space, np.array(cells, dtype=np.int64)).tolist()
        return {"point": name, "cells": cells, "leaves": leaves}

    def lemmas(self, exclusion: Exclusion) -> list[Clause]:
        name, cells = exclusion["point"], exclusion["cells"]
        point, model = self._points[name], self.encoding.model
        exist = (type(c) is int and 0 <= c < len(at) for c, at in zip(cells, point.at, strict=True))
        require(all(exist), "an exclusion has a cell that does not exist")
        require(exclusion == self._listed(name, cells), "an exclusion's cells reach other leaves")
        claimed = self.encoding.wanted
        if claimed is None:
            own = model.classes_at(self.encoding.space, np.array([cells], dtype=np.int64))
            claimed = set(range(len(model.classes))) - set(own.tolist())
        lemmas: list[Clause] = []
        self._clauses.added = lemmas
        point.replay(cells, claimed, clauses_only=True)
        if self.budget and (nearer := self.budget.excess(cells)) is not None:
            lemmas.append([point.at[f][cell] for f in nearer for cell in members(nearer[f])])
        if not lemmas and self.is_spoilt and self.is_spoilt(cells):
            return [[-at[cell] for at, cell in zip(point.at, cells, strict=True)]]
        return lemmas


@dataclass(frozen=True, eq=False)
class _NoPoints(_NoPoint):
    """No two instances have some difference."""

    names: tuple[str, ...] = ("p", "q")

    def forms(self) -> Mapping[str, Obligation]:
        # When no single tree moves the wrong way, the sums are most of the formula and of no use.
        return {"without sums": _WithoutSums(self.program), "whole": self}


@dataclass(frozen=True, eq=False)
class _NoAnswer(_NoPoint):
    """A query's program has no answer set. Any point that has a class may be spurious."""

    @cached_property
    def _points(self) -> dict[str, Point]:
        session = cast(Session, self._clauses)
        classified = session.atoms("xl_classified", 1) if self.encoding.banded else {}
        return {str(name): Point(self.encoding, session, str(name)) for (name,) in classified}

    def formula(self) -> GroundFormula:
        return self._clauses.formula


@dataclass(frozen=True)
class _WithoutSums(Obligation):
    program: str

    def formula(self) -> GroundFormula:
        return replace(export.formula_here(self.program, False), constraints=())


def obligation_of(absence: Absence) -> Obligation:
    if isinstance(absence, NoSelection):
        require(not absence.barred, "a list of reasons has no clausal proof")
        return _NoHittingSet(absence.sets, absence.weights, absence.most)
    if isinstance(absence, NoAnswer):
        encoding = Encoding(absence.model, absence.space, None, absence.constraints)
        return _NoAnswer(encoding, absence.program())
    if isinstance(absence, NoPair):
        encoding = Encoding(absence.model, absence.space, None, absence.constraints)
        mask = sum(1 << feature for feature in absence.features)
        difference = Difference(mask, absence.clashes, absence.direction)
        return _NoPoints(encoding, pair_program(encoding, difference))
    encoding = Encoding(absence.model, absence.space, absence.wanted, absence.constraints)
    facts = (f"xl_wanted({label})." for label in sorted(absence.wanted))
    program = "\n".join([encoding.program, rules("wanted.lp"), *facts])
    return _NoPoint(encoding, program, absence.within, absence.budget, absence.is_spoilt)
