"""A model with its solver, and everything that is built once and reused from row to row."""

import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, TypeVar, cast

from xailogic.models.arrays import Ints
from xailogic.models.constraints import Stated
from xailogic.models.extents import plain
from xailogic.models.model import Model
from xailogic.models.rows import Row
from xailogic.models.space import Space, members
from xailogic.result import Result, Status
from xailogic.search.auto import fastest_oracle
from xailogic.search.oracle import Classes, FeatureSet, Oracle
from xailogic.search.order import Tracer
from xailogic.search.solver_oracle import SolverOracle

_KEPT = 12
"""How many oracles and compiled queries stay open."""


class Closeable(Protocol):
    def close(self) -> None: ...


Resource = TypeVar("Resource", bound=Closeable)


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
        return self.model.space

    def resource(self, key: Hashable, make: Callable[[], Resource]) -> Resource:
        """What `make` gave for this key before, unless it has since been closed to make room."""
        resource = self._resources.pop(key, None)
        self._resources[key] = resource = make() if resource is None else resource
        if len(self._resources) > _KEPT:
            self._resources.pop(next(iter(self._resources))).close()
        return cast(Resource, resource)

    def oracle(self, space: Space) -> Oracle:
        return self.resource(("oracle", space), lambda: self._choose_oracle(space))

    def _choose_oracle(self, space: Space) -> Oracle:
        if self.solver == "auto":
            return fastest_oracle(self.encoded, space)
        return SolverOracle(self.encoded, space, self.session_solver)

    def case(self, row: Any, space: Space | None = None) -> "Case":
        """A user's row, placed in the workspace's space or in a finer one."""
        started = time.perf_counter()
        parsed = row if isinstance(row, Row) and row.defined.all() else self.model.columns.row(row)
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
