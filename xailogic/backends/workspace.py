"""A model with its solver, and everything that is built once and reused from row to row."""

import threading
import time
from collections.abc import Callable, Collection, Hashable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from xailogic.arrays import Ints
from xailogic.backends.auto import fastest_oracle
from xailogic.backends.cache import ClosingCache, Resource
from xailogic.backends.constrained import ConstrainedOracle, GaplessOracle
from xailogic.backends.oracle import Classes, FeatureSet, Found, Oracle, Region
from xailogic.backends.solver_oracle import SolverOracle
from xailogic.encode.distances import fragile, spoilt_copy
from xailogic.encode.domain import Domain
from xailogic.encode.encoding import Encoding
from xailogic.encode.knowledge import Knowledge, conditions_in, holds, related_in
from xailogic.errors import DataError, Disagreement, QueryError
from xailogic.features.constraints import Constraint, Stated
from xailogic.features.extents import Extent, plain
from xailogic.features.space import Space, mask_of, members
from xailogic.models.model import Model, constant_model
from xailogic.population.population import Population
from xailogic.rows import Row
from xailogic.solvers.deadline import Deadline

_KEPT = 12
"""How many oracles and compiled queries stay open."""
_BRANCHED = 24
"""How many constraints across features are branched on. More go to a solver, which learns."""


def anywhere(space: Space) -> Region:
    """The region of every point."""
    return Region(np.zeros(len(space), dtype=np.int64))


class Workspace:
    """Owns all solver state. `encoded` is what solvers see: the model, or a translation of it."""

    def __init__(
        self,
        model: Model,
        solver: str = "auto",
        knowledge: tuple[Stated, ...] = (),
        encoded: Model | None = None,
        assume: str | None = None,
        population: Population | None = None,
    ) -> None:
        self.model, self.solver, self.knowledge = model, solver, knowledge
        self.constraints = tuple(stated.constraint for stated in knowledge)
        self.assume = assume
        """The text of the knowledge."""
        self.encoded = encoded or model
        self.population = population
        self.names = tuple(model.columns.names)
        self.lock = threading.RLock()
        """Held for each question, and each step of an enumeration: no solver is thread-safe."""
        self._resources = ClosingCache(_KEPT)

    @property
    def session_solver(self) -> str:
        """The solver for work that needs one."""
        return "clingo" if self.solver == "auto" else self.solver

    @cached_property
    def space(self) -> Space:
        """The cells of a question that brings no constants of its own."""
        return self.model.space.refined(conditions_in(self.constraints))

    @cached_property
    def domain(self) -> Domain | None:
        """The values that the population allows a change to give."""
        return None if self.population is None else Domain.of(self.population)

    @cached_property
    def read(self) -> FeatureSet:
        """The features that the model reads."""
        return mask_of(self.model.features_read.tolist())

    @cached_property
    def bearing(self) -> FeatureSet:
        """The features that the model or the knowledge mentions. No explanation needs another."""
        tested = (condition.feature for condition in conditions_in(self.constraints))
        return self.read | mask_of(tested) | mask_of(related_in(self.constraints))

    def named(self, features: FeatureSet) -> list[str]:
        return [self.names[feature] for feature in members(features)] if features else []

    def listed(self, features: FeatureSet) -> str:
        return ", ".join(map(plain, self.named(features)))

    def resource(self, key: Hashable, make: Callable[[], Resource]) -> Resource:
        """What `make` gave for this key before, unless it has since been closed to make room."""
        return self._resources.obtain(key, make)

    @property
    def unconstrained(self) -> "Workspace":
        """The same model without the knowledge."""
        if not self.knowledge:
            return self
        return self.resource(
            "no knowledge", partial(Workspace, self.model, self.solver, (), self.encoded)
        )

    @property
    def portable(self) -> "Workspace":
        """The same, without the cells that are too narrow to hold a portable number."""

        def narrowed() -> Workspace:
            space = self.model.space
            cells = space.holding(space.portable).items()
            more = tuple(Stated("", space.condition(*usable)) for usable in cells)
            return Workspace(self.model, self.solver, self.knowledge + more, self.encoded)

        return self.resource("portable", narrowed)

    def is_portable(self, instance: list[Any], wanted: Collection[int] | None = None) -> bool:
        """Whether an instance keeps its class, or a wanted one, in float32 and in 15 digits."""
        point = self.model.columns.row(instance).point
        if not fragile(self.model, point):
            return True
        return spoilt_copy(self.model, point, wanted or {self.model.trace(point)[0]}) is None

    def encoding(self, space: Space, wanted: Classes | None = None) -> Encoding:
        """What solvers see, with the background knowledge applied to every point."""
        return Encoding(self.encoded, space, wanted, self.constraints)

    def oracle(self, space: Space) -> Oracle:
        """Over the workspace's space or a finer one. It finds only what the knowledge admits."""
        if (
            space.possibly_missing != self.space.possibly_missing
            and (wide := space.gapped) != space
        ):
            # Rows have gaps in countless patterns, and one oracle serves them all.
            return GaplessOracle(self.oracle(wide), space)
        return self.resource(("oracle", space), lambda: self.constrained(space))

    def constrained(self, space: Space, constraints: Sequence[Constraint] = ()) -> Oracle:
        """An oracle under further constraints, whose conditions must be sets of these cells.

        As far as it can, it shares the oracle over the workspace's own cells. The caller closes it.
        """
        knowledge = Knowledge(space, [*self.constraints, *constraints])
        auto = self.solver == "auto"
        branched = knowledge if auto else Knowledge(space, constraints)
        if len(branched.tangled) > _BRANCHED:
            return SolverOracle(self.encoded, space, self.session_solver, knowledge.parts)
        pairs = zip(space.axes, (self.model.space if auto else self.space).axes, strict=True)
        coarse = Space(
            tuple(
                replace(axis, cuts=own.cuts)
                if axis.feature.kind == "numeric" and axis is not own
                else axis
                for axis, own in pairs
            )
        )
        if coarse != space or branched.parts:
            return ConstrainedOracle(
                partial(self._base if auto else self.oracle, coarse), knowledge
            )
        if auto:
            return fastest_oracle(self.encoded, space)
        return SolverOracle(self.encoded, space, self.solver, self.constraints)

    def _base(self, space: Space) -> Oracle:
        """The oracle of `auto`, without the knowledge."""
        return self.unconstrained.oracle(space)

    def check_knowledge(self, deadline: Deadline) -> None:
        """Refuse knowledge that no instance satisfies."""
        knowledge = Knowledge(self.space, self.constraints)
        if empty := [feature for feature, cells in knowledge.within.items() if not cells]:
            raise QueryError(
                f"assume is contradictory: it leaves {self.names[empty[0]]!r} no value"
            )
        if not self.satisfiable(self.space, (), deadline):
            raise QueryError("assume is contradictory: no instance satisfies it")

    def satisfiable(self, space: Space, more: Sequence[Constraint], deadline: Deadline) -> bool:
        """Whether any instance satisfies the knowledge and some more constraints."""
        knowledge = Knowledge(space, [*self.constraints, *more])
        if not knowledge.tangled:
            return all(knowledge.within.values())
        constant = constant_model(self.model.features)
        with closing(SolverOracle(constant, space, self.session_solver, knowledge.parts)) as oracle:
            return isinstance(oracle.find(anywhere(space), frozenset({0}), deadline), Found)

    def confirm(self, instance: list[Any], wanted: Collection[int]) -> int:
        """The class of an answer as the user will see it, which must be a wanted one."""
        point = self.model.columns.row(instance).point
        label = self.model.decide(point[None]).item(0)
        if label not in wanted or not all(holds(part, point) for part in self.constraints):
            raise Disagreement(f"{self.solver} found an instance that the model contradicts")
        return label

    def instance(
        self, space: Space, cells: Ints, near: Row | None = None, where: Sequence[Constraint] = ()
    ) -> list[Any]:
        """Users' values in admissible cells that satisfy the knowledge, a row's where possible."""
        knowledge = Knowledge(space, [*self.constraints, *where])
        codes = knowledge.realise(cells, near.point if near else None)
        return self.decoded(codes, near)

    def decoded(self, codes: Sequence[float], row: Row | None = None) -> list[Any]:
        """Codes as users' values. Where a row has the same code, its value is kept as given."""
        return [
            row.values[f]
            if row and row.defined[f] and row.point[f] == code
            else feature.decode(code)
            for f, (feature, code) in enumerate(zip(self.model.features, codes, strict=True))
        ]

    def check_row(self, row: Row) -> None:
        """Refuse a full row that breaks the knowledge."""
        for stated in self.knowledge:
            if not holds(stated.constraint, row.point):
                raise DataError(f"the row breaks the background knowledge: {plain(stated.text)}")

    def case(self, row: Any, space: Space | None = None) -> "Case":
        """A user's row, placed in the workspace's space or in a finer one."""
        started = time.perf_counter()
        parsed = self.model.columns.row(row)
        if self.knowledge:
            self.check_row(parsed)
        space = (self.space if space is None else space).admitting(parsed.point)
        label, order = self.model.trace(parsed.point)
        return Case(self, parsed, space, space.cells(parsed.point), label, order, started)

    def close(self) -> None:
        with self.lock:
            self._resources.close()


@dataclass(frozen=True, eq=False)
class Case:
    """One row that a question is about."""

    workspace: Workspace
    row: Row
    space: Space
    cells: Ints
    label: int
    order: list[int]
    """The features that a minimal reason may need, in the order of deletion."""
    started: float

    @property
    def model(self) -> Model:
        return self.workspace.model

    @property
    def oracle(self) -> Oracle:
        return self.workspace.oracle(self.space)

    @property
    def everything(self) -> FeatureSet:
        return self.space.everything

    @property
    def others(self) -> Classes:
        """Every class but the row's own."""
        return self.model.classes_but(self.label)

    @property
    def anchor(self) -> Ints:
        """The row as the oracle sees it."""
        return self.cells

    @property
    def solver(self) -> str:
        return self.workspace.solver

    @property
    def read(self) -> FeatureSet:
        """The features that the model reads."""
        return self.workspace.read

    @property
    def bearing(self) -> FeatureSet:
        """The features that the model or the knowledge mentions."""
        return self.workspace.bearing

    @property
    def has_knowledge(self) -> bool:
        return bool(self.workspace.knowledge)

    def rule_of(self, kept: FeatureSet) -> tuple[Extent, ...]:
        """Describe the row's own cell of each kept feature."""
        return tuple(self.space.axes[f].extent(1 << self.cells.item(f)) for f in members(kept))
