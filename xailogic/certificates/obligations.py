"""Absences as propositional formulas, for clausal proofs.

An *obligation* is a formula that has a solution for every instance that an absence rules out. It is
grounded from the same logic programs that the named solvers use. Sums and distances are rounded
outwards in it, so it may have *spurious* solutions too. A proof lists those as *exclusions*. The
checker runs the model on each, and derives for itself the clauses, or *lemmas*, that remove it.

An *absence* is what a proof must show: that no instance, pair or set of features of some kind
exists.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache
from typing import Any, cast

import clingo
import numpy as np

from xailogic.certificates.core import absences
from xailogic.certificates.core.absences import NoFall, NoPair
from xailogic.certificates.core.distance import Ball
from xailogic.certificates.core.gaps import Doubled
from xailogic.certificates.core.parsing import require
from xailogic.certificates.library import library_constraint, library_of, library_space
from xailogic.encode.encoding import Encoding, Point
from xailogic.encode.self_composition import Difference, pair_program
from xailogic.features.space import CellSet, mask_of, members
from xailogic.pairs import MOVED
from xailogic.solvers import Arguments, Session, export
from xailogic.solvers.constraints import Clause
from xailogic.solvers.export import GroundFormula
from xailogic.solvers.rules import rules

_COST_BITS = 12
"""The precision of a distance in a formula. What that lets through is excluded case by case."""

Exclusion = dict[str, Any]
"""A solution of the formula that is no real instance: its `point`, `cells` and `leaves`."""


class Obligation(ABC):
    """A formula that a proof must refute. Its lemmas remove no real instance."""

    @abstractmethod
    def formula(self) -> GroundFormula:
        """Return the formula, before any exclusion."""

    def forms(self) -> Mapping[str, "Obligation"]:
        """Return the formulas of which any one may be refuted, by name, the quickest first."""
        return {"whole": self}

    def candidates(self, is_true: Callable[[int], bool]) -> list[Exclusion]:
        """Return the instances in a solution of the formula, which may be spurious."""
        return []

    def lemmas(self, exclusion: Exclusion) -> list[Clause]:
        """Run the model on a candidate, and return clauses that remove it if it is spurious."""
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
    """A program's clauses, with those methods of a solver's session that `Point` calls."""

    def __init__(self, program: str) -> None:
        self.formula = export.cnf_here(program)
        self.added: list[Clause] = []
        self.atoms = cache(self._atoms)

    def _atoms(self, predicate: str, arity: int) -> dict[Arguments, int]:
        literals: dict[Arguments, int] = {}
        for text, literal in self.formula.atoms.items():
            if text.startswith(f"{predicate}("):
                terms = map(str, clingo.parse_term(text).arguments)
                literals[tuple(int(term) if term.isdecimal() else term for term in terms)] = literal
        return {arguments: b for arguments, b in literals.items() if len(arguments) == arity}

    def add_clause(self, literals: Clause) -> None:
        self.added.append(literals)


_ground = lru_cache(maxsize=2)(_Ground)
"""The rows of a batch mostly share one program for each class."""


@dataclass(frozen=True, eq=False)
class _NoPoint(Obligation):
    """A program about some named instances has no solution with the first in a box and a ball."""

    encoding: Encoding
    program: str
    within: Mapping[int, CellSet] = field(default_factory=dict)
    ball: Ball | None = None
    names: tuple[str, ...] = ("p",)

    @cached_property
    def _clauses(self) -> _Ground:
        return _ground(self.program)

    @cached_property
    def _points(self) -> dict[str, Point]:
        session = cast(Session, self._clauses)
        return {name: Point(self.encoding, session, name) for name in self.names}

    def formula(self) -> GroundFormula:
        """Return the formula, confined to the allowed cells and, rounded outwards, to the ball."""
        formula, point = self._clauses.formula, self._points[self.names[0]]
        limits = [*self.within.items(), *(self.ball.box().items() if self.ball else ())]
        units = [[literal] for limit in limits for literal in point.within(*limit)]
        formula = replace(formula, clauses=[*units, *formula.clauses])
        if self.ball is None or (exact := self.ball.costs()) is None:
            return formula
        costs, most = exact
        shift = max(0, most.bit_length() - _COST_BITS)
        terms, constant = point.objective(
            [cost >> shift for cell_costs in costs for cost in cell_costs]
        )
        negated = [(-weight, literal) for weight, literal in terms]
        return formula.with_at_least(negated, constant - (most >> shift))

    def candidates(self, is_true: Callable[[int], bool]) -> list[Exclusion]:
        return [
            self._listed(name, [sum(map(is_true, ladder)) for ladder in point.ladders])
            for name, point in self._points.items()
        ]

    def _listed(self, name: str, cells: list[int]) -> Exclusion:
        """Return an instance as a proof lists it."""
        model, leaves = self.encoding.model, []
        if (body := model.inner.tree_body) and not body.is_one_tree:
            leaves = model.inner.leaves_at(
                self.encoding.space, np.array(cells, dtype=np.int64)
            ).tolist()
        return {"point": name, "cells": cells, "leaves": leaves}

    def lemmas(self, exclusion: Exclusion) -> list[Clause]:
        """Check an exclusion against the model, and derive the clauses that remove its point."""
        name, cells = exclusion["point"], exclusion["cells"]
        point, model = self._points[name], self.encoding.model
        exist = (type(c) is int and 0 <= c < len(at) for c, at in zip(cells, point.at, strict=True))
        require(all(exist), "an exclusion has a cell that does not exist")
        require(exclusion == self._listed(name, cells), "an exclusion's cells reach other leaves")
        claimed = self.encoding.wanted
        if claimed is None:
            true_classes = model.inner.classes_at(
                self.encoding.space, np.array([cells], dtype=np.int64)
            )
            claimed = set(range(len(model.classes))) - set(true_classes.tolist())
        lemmas: list[Clause] = []
        self._clauses.added = lemmas
        point.replay(cells, claimed, clauses_only=True)
        if self.ball and (nearer := _nearer_cells(self.ball, cells)) is not None:
            lemmas.append([point.at[f][cell] for f in nearer for cell in members(nearer[f])])
        return lemmas


def _nearer_cells(ball: Ball, cells: Sequence[int]) -> dict[int, CellSet] | None:
    """If some cells lie outside a ball, return cells of which every instance inside has one."""
    distance = ball.distance
    reach = [own.tolist() for own in np.split(distance.reach, distance.space.starts[1:-1])]
    moves = {f: reach[f][cell] for f, cell in enumerate(cells) if reach[f][cell]}
    if distance.total(list(moves.values())) <= ball.radius:
        return None
    for feature in sorted(moves, key=moves.__getitem__):
        if distance.total([move for f, move in moves.items() if f != feature]) > ball.radius:
            del moves[feature]
    return {
        feature: mask_of(cell for cell, move in enumerate(reach[feature]) if move < own)
        for feature, own in moves.items()
    }


@dataclass(frozen=True, eq=False)
class _NoPoints(_NoPoint):
    """A program about a pair of instances has no solution."""

    names: tuple[str, ...] = ("p", "q")
    second_within: Mapping[int, CellSet] = field(default_factory=dict)

    def formula(self) -> GroundFormula:
        formula, second = super().formula(), self._points[self.names[1]]
        limits = self.second_within.items()
        units = [[literal] for limit in limits for literal in second.within(*limit)]
        return replace(formula, clauses=[*units, *formula.clauses])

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
    """A program has no solution, even with its sums left out."""

    program: str

    def formula(self) -> GroundFormula:
        return replace(export.formula_here(self.program, False), constraints=())


@dataclass(frozen=True, eq=False)
class NoAnswer:
    """The absence of partial instances that satisfy a formula, as a program with no answer set."""

    encoding: Encoding
    program: Callable[[], str]
    problem = None
    """It has no proof by splits."""


def obligation_of(absence: absences.Absence) -> Obligation:
    """Return the formula whose refutation proves an absence."""
    if isinstance(absence, absences.NoSelection):
        require(not absence.barred, "a list of reasons has no clausal proof")
        return _NoHittingSet(absence.sets, absence.weights, absence.most)
    if isinstance(absence, NoAnswer):
        return _NoAnswer(absence.encoding, absence.program())
    assert isinstance(absence, absences.NoInstance | NoPair)
    library = library_of(absence.model)
    model, wanted, space, constraints = library.model, None, absence.space, absence.constraints
    if isinstance(absence, NoFall):
        model, wanted = library.pair_model(absence), MOVED
        pair = Doubled(absence)
        space, constraints = pair.space, pair.constraints
    elif isinstance(absence, absences.NoInstance):
        model, wanted = library.goal_model(absence.goal)
    cells = library_space(space, model.features)
    encoding = Encoding(model, cells, wanted, tuple(map(library_constraint, constraints)))
    if isinstance(absence, NoPair) and not isinstance(absence, NoFall):
        difference = Difference(mask_of(absence.features), absence.clashes, absence.direction)
        first, second = absence.boxes
        return _NoPoints(encoding, pair_program(encoding, difference), first, second_within=second)
    facts = (f"xl_wanted({label})." for label in sorted(wanted or ()))
    program = "\n".join([encoding.program, rules("wanted.lp"), *facts])
    ball = absence.ball if isinstance(absence, absences.NoInstance) else None
    return _NoPoint(encoding, program, absence.box, ball)
