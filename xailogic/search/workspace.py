"""A model with its solver, and everything that is built once and reused from row to row."""

import time
from collections.abc import Callable, Hashable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Protocol, TypeVar, cast

import numpy as np

from xailogic.errors import DataError, QueryError
from xailogic.models.arrays import Ints
from xailogic.models.constraints import Constraint, Stated
from xailogic.models.extents import plain
from xailogic.models.model import Model
from xailogic.models.rows import Row
from xailogic.models.space import Space, members
from xailogic.models.trees import LEAF, DecisionTree, Trees
from xailogic.programs.knowledge import Knowledge, conditions_in, holds
from xailogic.programs.points import Encoding
from xailogic.result import Result, Status
from xailogic.search.auto import fastest_oracle
from xailogic.search.constrained import ConstrainedOracle
from xailogic.search.oracle import Classes, Empty, FeatureSet, Oracle, Region
from xailogic.search.order import Tracer
from xailogic.search.solver_oracle import SolverOracle
from xailogic.solvers.deadline import Deadline

_KEPT = 12
"""How many oracles and compiled queries stay open."""
_BRANCHED = 8
"""How many constraints across features are branched on. More go to a solver, which learns."""


class Closeable(Protocol):
    def close(self) -> None: ...


Resource = TypeVar("Resource", bound=Closeable)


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
    ) -> None:
        self.model, self.solver, self.knowledge = model, solver, knowledge
        self.constraints = tuple(stated.constraint for stated in knowledge)
        self.encoded = encoded or model
        self.tracer = Tracer(model)
        self.names = tuple(model.columns.names)
        self._resources: dict[Hashable, Closeable] = {}

    @property
    def session_solver(self) -> str:
        """The solver for work that needs one."""
        return "clingo" if self.solver == "auto" else self.solver

    @cached_property
    def space(self) -> Space:
        """The cells of a question that brings no constants of its own."""
        return self.model.space.refined(conditions_in(self.constraints))

    def resource(self, key: Hashable, make: Callable[[], Resource]) -> Resource:
        """What `make` gave for this key before, unless it has since been closed to make room."""
        resource = self._resources.pop(key, None)
        self._resources[key] = resource = make() if resource is None else resource
        if len(self._resources) > _KEPT:
            self._resources.pop(next(iter(self._resources))).close()
        return cast(Resource, resource)

    def encoding(self, space: Space, wanted: Classes | None = None) -> Encoding:
        """What solvers see, with the background knowledge applied to every point."""
        return Encoding(self.encoded, space, wanted, self.constraints)

    def oracle(self, space: Space) -> Oracle:
        """Over the workspace's space or a finer one. It finds only what the knowledge admits."""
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
        key = "unconstrained" if self.constraints else "oracle"
        return self.resource((key, space), lambda: fastest_oracle(self.encoded, space))

    def check_knowledge(self, deadline: Deadline) -> None:
        """Refuse knowledge that no instance satisfies."""
        knowledge = Knowledge(self.space, self.constraints)
        if empty := [feature for feature, cells in knowledge.within.items() if not cells]:
            raise QueryError(
                f"assume is contradictory: it leaves {self.names[empty[0]]!r} no value"
            )
        if knowledge.tangled:
            leaf = Trees.build(*np.array([[0], [LEAF], [0], [0]]))[0]
            constant = replace(self.model, conditions=(), body=DecisionTree(leaf, np.zeros(1, int)))
            oracle = SolverOracle(constant, self.space, self.session_solver, self.constraints)
            with closing(oracle):
                if isinstance(oracle.find(anywhere(self.space), frozenset({0}), deadline), Empty):
                    raise QueryError("assume is contradictory: no instance satisfies it")

    def instance(self, space: Space, cells: Ints, near: Row | None = None) -> list[Any]:
        """Users' values in admissible cells that satisfy the knowledge, a row's where possible."""
        codes = Knowledge(space, self.constraints).realise(cells, near and near.point)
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
        parsed = row if isinstance(row, Row) and row.defined.all() else self.model.columns.row(row)
        self.check_row(parsed)
        space = (self.space if space is None else space).admitting(parsed.point)
        label, order = self.tracer.trace(parsed.point)
        return Case(self, parsed, space, space.cells(parsed.point), label, order, started)

    def close(self) -> None:
        while self._resources:
            self._resources.popitem()[1].close()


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
        return (1 << len(self.space)) - 1

    @property
    def others(self) -> Classes:
        """Every class but the row's own."""
        return frozenset(range(len(self.model.classes))) - {self.label}

    def describe(self, label: int) -> str:
        return f"class = {plain(self.model.classes[label])}"

    def result(self, kind: str, status: Status, features: FeatureSet = 0, **fields: Any) -> Result:
        """An answer about this row. Unless given, `holds` says whether there is a solution."""
        indices = tuple(members(features))
        unknown = status is Status.UNKNOWN
        fields.setdefault("holds", None if unknown else status is not Status.NO_SOLUTION)
        if "solver" not in fields:
            fields["solver"] = self.oracle.name
        return Result(
            kind,
            status,
            features=tuple(self.workspace.names[index] for index in indices),
            indices=indices,
            prediction=self.model.classes[self.label],
            row=list(self.row.values),
            names=self.workspace.names,
            possibly_missing=self.space.possibly_missing,
            assumptions=tuple(stated.text for stated in self.workspace.knowledge),
            seconds=time.perf_counter() - self.started,
            **fields,
        )
