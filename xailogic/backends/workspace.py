"""A model with its solver, and everything that is built once and reused from row to row.

A `Workspace` hands out oracles, and closes them when they have not been used for a while. A `Case`
is one row, placed in the workspace's cells. Some questions need a variant of the workspace: without
the knowledge, within groups of dummy columns, or for rows in float32. It keeps those too.
"""

import operator
import threading
import time
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.backends.auto import fastest_oracle
from xailogic.backends.cache import ClosingCache, Resource
from xailogic.backends.constrained import ConstrainedOracle, PresentValuesOracle
from xailogic.backends.one_hot import OneHotOracle, collapsed
from xailogic.backends.oracle import CellOracle, Classes, FeatureSet, Found, Region
from xailogic.backends.solver_oracle import SolverOracle
from xailogic.encode.distances import fragile, spoilt_copy
from xailogic.encode.domain import Domain
from xailogic.encode.encoding import Encoding
from xailogic.encode.float32 import Float32Reading, as_given
from xailogic.encode.knowledge import Knowledge, conditions_in, features_in, holds
from xailogic.encode.policy import Actions, Units
from xailogic.encode.weights import feature_set
from xailogic.errors import DataError, Disagreement, QueryError
from xailogic.features.constraints import Constraint, Stated, Statement
from xailogic.features.extents import Extent, plain
from xailogic.features.space import Axis, Space, mask_of, members
from xailogic.models.body import Trace
from xailogic.models.model import Model, constant_model
from xailogic.models.regression import Cutoff
from xailogic.population.dummies import DummyGroup, groups_kept_by
from xailogic.population.population import Population
from xailogic.rows import Row
from xailogic.scope import Scope
from xailogic.solvers.deadline import Deadline

_KEPT = 12
"""How many oracles, variants and compiled queries stay open."""
_BRANCHED = 24
"""How many constraints across features are branched on. More go to a solver, which learns."""


def anywhere(space: Space) -> Region:
    """Return the region of every point."""
    return Region(np.zeros(len(space), dtype=np.int64))


class Workspace:
    """Owns all the solver state for one model under some background knowledge.

    `encoded` is what solvers see: the model, or a translation of it. `assume` is the text of the
    knowledge.
    """

    def __init__(
        self,
        model: Model,
        solver: str = "auto",
        knowledge: tuple[Stated, ...] = (),
        encoded: Model | None = None,
        assume: str | None = None,
        population: Population | None = None,
    ) -> None:
        self.model, self.solver, self.knowledge, self.assume = model, solver, knowledge, assume
        self.constraints = tuple(stated.constraint for stated in knowledge)
        self.encoded = encoded or model
        self.names = tuple(model.inner.columns.names)
        self.dummies: tuple[DummyGroup, ...] = ()
        """The groups of dummy columns that its instances keep to. Only `keeping` sets any."""
        self.float32: tuple[Float32Reading, Model] | None = None
        """In a variant for float32 rows: how they are read, and the model for float64."""
        self.cutoff: Cutoff | None = None
        """In the variant for a cut-off: the range of the output that its second class is."""
        self.actions: Actions | None = None
        """The changes that advice may ask for."""
        self.units: Units | None = None
        """The groups of features that explanations range over."""
        self.lock = threading.RLock()
        """Held for each question, and each step of an enumeration: no solver is thread-safe."""
        self._resources = ClosingCache(_KEPT)
        self._float32_variants: dict[Hashable, Workspace | None] = {}
        self._populations: dict[FeatureSet, tuple[Population, Domain]] = {}
        self._expected: dict[bytes, tuple[Trace, Ints | None]] = {}
        """What `expect` found for each point's bytes: its trace, and its cells if all exist."""
        self._last_read: tuple[Sequence[Any], Floats] | None = None
        self.population = None
        if population is not None:
            self.population = population.about(self.space, members(self.bearing))

    def resource(self, key: Hashable, make: Callable[[], Resource]) -> Resource:
        """Return what `make` gave for this key before, unless it was closed to make room."""
        return self._resources.obtain(key, make)

    def close(self) -> None:
        """Release every solver. A later question starts them again."""
        with self.lock:
            self._resources.close()

    # Features and cells.

    @property
    def session_solver(self) -> str:
        """The solver for work that needs one."""
        return "clingo" if self.solver == "auto" else self.solver

    @cached_property
    def _assumed(self) -> Statement:
        return Statement(self.assume, self.knowledge)

    @cached_property
    def _bare_space(self) -> Space:
        """The cells that the model and the groups of dummies need, without the knowledge."""
        return self.model.inner.space.refined(
            test for group in self.dummies for test in group.conditions
        )

    @cached_property
    def space(self) -> Space:
        """The cells of a question that brings no constants of its own."""
        return _refined_for(self._bare_space, self._assumed)

    def space_for(self, statement: Statement) -> Space:
        """Return the cells of a question that has constraints of its own."""
        self.check_categories(statement)
        return _refined_for(self.space, statement)

    @cached_property
    def read(self) -> FeatureSet:
        """The features that the model reads."""
        return mask_of(self.model.inner.features_read.tolist())

    @cached_property
    def bearing(self) -> FeatureSet:
        """The features that the model, the knowledge or a group of dummies mentions.

        No explanation needs another.
        """
        grouped = mask_of(column for group in self.dummies for column in group.features)
        return self.read | features_in(self.constraints) | grouped

    def named(self, features: FeatureSet) -> list[str]:
        """List the names of some features."""
        return [self.names[feature] for feature in members(features)] if features else []

    def features_named(self, keys: Any) -> FeatureSet:
        """Read one key or several, each of which is a feature or the name of a group."""
        return feature_set(self.model.features, self.units.spelt_out(keys) if self.units else keys)

    def weights_named(self, weights: Any) -> Any:
        """Give each feature the weight of its group, where some weights name groups."""
        return self.units.by_feature(weights) if self.units else weights

    @property
    def stated_groups(self) -> dict[str, Any]:
        """The groups, as a result records them among the arguments of its question."""
        return {"feature groups": self.units.stated} if self.units else {}

    @property
    def stated_policy(self) -> dict[str, Any]:
        """The same as `stated_groups`, together with the actions."""
        return self.stated_groups | ({"actions": dict(self.actions.stated)} if self.actions else {})

    def listed(self, features: FeatureSet) -> str:
        """Write the names of some features in one line."""
        return ", ".join(map(plain, self.named(features)))

    def bounded(self, scope: Scope) -> Scope:
        """Add to a scope the ranges outside which nothing is claimed. A linear model has some."""
        return scope

    # The population.

    @property
    def domain(self) -> Domain | None:
        """The values that the population allows a change to give."""
        return self.statistics(0)[1]

    def statistics(self, named: FeatureSet) -> tuple[Population, Domain] | tuple[None, None]:
        """Return the population and its domain, for a question that names some more features."""
        if self.population is None:
            return None, None
        named &= ~mask_of(self.population.described)
        if named not in self._populations:
            population = self.population.including(members(named))
            self._populations[named] = population, Domain.of(population)
        return self._populations[named]

    # Variants.

    def variant(
        self,
        model: Model | None = None,
        encoded: Model | None = None,
        knowledge: tuple[Stated, ...] | None = None,
        dummies: tuple[DummyGroup, ...] | None = None,
    ) -> "Workspace":
        """Make a workspace that is like this one in all that is not given. The caller closes it."""
        if model is None:
            model, encoded = self.model, self.encoded
        knowledge = self.knowledge if knowledge is None else knowledge
        made = type(self)(
            model, self.solver, knowledge, encoded, self.assume if knowledge else None
        )
        made.dummies = self.dummies if dummies is None else dummies
        made.population, made._populations = self.population, self._populations
        made.float32 = self.float32
        return made.with_settings_of(self)

    def with_solver(self, solver: str, encoded: Model | None) -> "Workspace":
        """Make a workspace for another solver, which shares no state. The caller closes it."""
        made = type(self)(self.model, solver, self.knowledge, encoded, self.assume, self.population)
        return made.with_settings_of(self)

    def with_settings_of(self, other: "Workspace") -> "Workspace":
        """Take over another workspace's cut-off, actions and groups, and return this one."""
        self.cutoff, self.actions, self.units = other.cutoff, other.actions, other.units
        return self

    @property
    def unconstrained(self) -> "Workspace":
        """The same model, without the knowledge and without groups of dummies."""
        if not (self.knowledge or self.dummies):
            return self
        return self.resource("unconstrained", partial(self.variant, knowledge=(), dummies=()))

    def keeping(self, groups: Iterable[DummyGroup]) -> "Workspace":
        """Return the variant whose instances keep to some groups of dummy columns."""
        dummies = tuple(groups)
        if dummies == self.dummies:
            return self
        return self.resource(("dummies", dummies), partial(self.variant, dummies=dummies))

    def for_number_type(self, row: Row) -> "Workspace":
        """Return the variant whose cuts are exact for the number types that a row came in."""
        if "float32" not in row.form.types or self.float32 is not None:
            return self
        key = "float32", row.form.container, tuple(row.form.types)
        if key not in self._float32_variants:
            self._float32_variants[key] = self._in_float32(row)
        variant = self._float32_variants[key]
        return self if variant is None else self.resource(key, lambda: variant)

    def _in_float32(self, row: Row) -> "Workspace | None":
        """Make the variant for a float32 row, or return None if this workspace has to serve."""
        reading = Float32Reading.of(self.model.features, row)
        if reading is None or (model := reading.applied(self.model)) is self.model:
            return None
        encoded = model if self.encoded is self.model else reading.applied(self.encoded)
        made = self.variant(model, encoded)
        made.float32 = reading, self.model
        return made

    @property
    def float32_safe(self) -> "Workspace":
        """The variant without the cells that are too narrow to hold a float32-safe number."""

        def narrowed() -> Workspace:
            space = self.model.inner.space
            cells = space.holding(space.float32_safe).items()
            more = tuple(Stated("", space.condition(*usable)) for usable in cells)
            return self.variant(knowledge=self.knowledge + more)

        return self.resource("float32-safe", narrowed)

    # Oracles.

    def encoding(self, space: Space, wanted: Classes | None = None) -> Encoding:
        """Return the program that solvers see, with the knowledge applied to every point."""
        return Encoding(self.encoded, space, wanted, self._all_constraints)

    @cached_property
    def _all_constraints(self) -> tuple[Constraint, ...]:
        return (*self.constraints, *(group.constraint for group in self.dummies))

    def oracle(self, space: Space) -> CellOracle:
        """Return the shared oracle over the workspace's space or a finer one.

        It finds only what the knowledge admits.
        """
        # Rows lack values in countless patterns, and one oracle serves them all.
        if space.possibly_missing != self.space.possibly_missing and space.with_missing != space:
            return PresentValuesOracle(self.oracle(space.with_missing), space)
        return self.resource(("oracle", space), lambda: self.constrained(space))

    def constrained(self, space: Space, constraints: Sequence[Constraint] = ()) -> CellOracle:
        """Make an oracle under further constraints, whose conditions are sets of these cells.

        As far as it can, it is a view of a shared oracle over coarser cells. The caller closes it.
        """
        knowledge = Knowledge(space, [*self.constraints, *constraints])
        # A named solver is given the knowledge with the model. Otherwise the search branches on it.
        solver_has_knowledge = self.solver != "auto" and not self.dummies
        branched = Knowledge(space, constraints) if solver_has_knowledge else knowledge
        if len(branched.tangled) > _BRANCHED:
            parts = [*self._all_constraints, *constraints]
            return SolverOracle(self.encoded, space, self.session_solver, parts)
        coarse = _coarsened(space, self.space if solver_has_knowledge else self._bare_space)
        if coarse != space or branched.parts:
            shared = self.oracle if solver_has_knowledge else self._oracle_without_knowledge
            return ConstrainedOracle(partial(shared, coarse), knowledge)
        if self.dummies:
            return OneHotOracle(space, self.dummies, self._collapsed.model, self._collapsed_oracle)
        if self.solver == "auto":
            return fastest_oracle(self.encoded, space)
        return SolverOracle(self.encoded, space, self.solver, self.constraints)

    def _oracle_without_knowledge(self, space: Space) -> CellOracle:
        if not self.knowledge:
            return self.oracle(space)
        if not self.dummies:
            return self.unconstrained.oracle(space)
        return self.resource("no knowledge", partial(self.variant, knowledge=())).oracle(space)

    @cached_property
    def _collapsed(self) -> "Workspace":
        """The workspace of the model in which each group of dummies is one categorical feature."""
        model = collapsed(self.model, self.dummies)
        encoded = model if self.encoded is self.model else collapsed(self.encoded, self.dummies)
        return Workspace(model, self.solver, (), encoded)

    def _collapsed_oracle(self, space: Space) -> CellOracle:
        return self.resource("collapsed", lambda: self._collapsed).oracle(space)

    # Checks.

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
        """Tell whether any instance satisfies the knowledge and some more constraints."""
        constraints = [*self.constraints, *more]
        # A group that nothing else mentions can always be met.
        mentioned = features_in(constraints)
        constraints += [g.constraint for g in self.dummies if mask_of(g.features) & mentioned]
        knowledge = Knowledge(space, constraints)
        if not knowledge.tangled:
            return all(knowledge.within.values())
        constant = constant_model(self.model.features)
        with closing(SolverOracle(constant, space, self.session_solver, knowledge.parts)) as oracle:
            return isinstance(oracle.find(anywhere(space), frozenset({0}), deadline), Found)

    def check_categories(self, statement: Statement) -> None:
        """Refuse a text that names other unseen categories than `assume` does.

        One cell stands for the unseen categories of a feature, so they must be the same ones.
        """
        for feature, names in statement.unseen.items():
            if set(self._assumed.unseen.get(feature, names)) != set(names):
                raise QueryError(
                    f"the model does not know {names[0]!r} as a category of"
                    f" {self.names[feature]!r}, and cannot tell it from those that assume names"
                )

    def check_row(self, row: Row) -> None:
        """Refuse a full row that breaks the knowledge."""
        for index, names in self._assumed.unseen.items():
            value, unseen_code = row.values[index], len(self.model.features[index].categories)
            if row.point[index] == unseen_code and value not in names:
                raise DataError(
                    f"the model knows neither the row's {value!r} nor assume's {names[0]!r} as a"
                    f" category of {self.names[index]!r}, and cannot tell them apart"
                )
        for stated in self.knowledge:
            if not holds(stated.constraint, row.point):
                raise DataError(f"the row breaks the background knowledge: {plain(stated.text)}")

    def point_of(self, instance: list[Any]) -> Floats:
        """Read an answer as the user will give it back. Successive checks share the reading."""
        if self._last_read is None or not all(map(operator.is_, self._last_read[0], instance)):
            self._last_read = tuple(instance), self.model.inner.columns.row(instance).point
        return self._last_read[1]

    def confirm(self, instance: list[Any], wanted: Collection[int]) -> int:
        """Replay an answer as the user will see it, and return its class, which must be wanted."""
        point = self.point_of(instance)
        label = self.model.inner.decide(point[None]).item(0)
        is_right = label in wanted and all(holds(part, point) for part in self.constraints)
        is_right = is_right and all(group.holds(point) for group in self.dummies)
        if is_right and self.float32 is not None:
            reading, model = self.float32
            is_right = (
                model.inner.decide(reading.read(model.features, point)[None]).item(0) == label
            )
        if not is_right:
            raise Disagreement(f"{self.solver} found an instance that the model contradicts")
        return label

    def is_float32_safe(self, instance: list[Any], wanted: Collection[int] | None = None) -> bool:
        """Tell whether an instance keeps its class, or a wanted one, in float32 and 15 digits."""
        point = self.point_of(instance)
        if not fragile(self.model, point):
            return True
        wanted = wanted or self.model.inner.decide(point[None]).tolist()
        return spoilt_copy(self.model, point, wanted) is None

    def needed_number_type(self, instance: list[Any], wanted: Collection[int]) -> str | None:
        """Return "float32" or "float64" if an answer has a wanted class only in that type."""
        if self.float32 is None:
            return None if self.is_float32_safe(instance, wanted) else "float64"
        _, model = self.float32
        in_float64 = model.inner.decide(model.inner.columns.row(instance).point[None]).item(0)
        return None if in_float64 in wanted else "float32"

    # Instances.

    def instance(
        self, space: Space, cells: Ints, near: Row | None = None, where: Sequence[Constraint] = ()
    ) -> list[Any]:
        """Choose values in admissible cells that satisfy the knowledge, a row's where possible."""
        knowledge = Knowledge(space, [*self.constraints, *where])
        codes = knowledge.realise(cells, near.point if near else None)
        return self.decoded(codes, near)

    def decoded(self, codes: Sequence[float], row: Row | None = None) -> list[Any]:
        """Turn codes into users' values. Where a row has the same code, its own value is kept."""
        values = [
            row.values[index]
            if row and row.defined[index] and row.point[index] == code
            else feature.decode(code)
            for index, (feature, code) in enumerate(zip(self.model.features, codes, strict=True))
        ]
        return self.with_named_categories(values)

    def with_named_categories(
        self, instance: list[Any], statement: Statement | None = None
    ) -> list[Any]:
        """Replace each placeholder for an unseen category by the one that the user named."""
        unseen = self._assumed.unseen | (statement.unseen if statement else {})
        named = list(instance)
        for index, names in unseen.items():
            feature = self.model.features[index]
            if instance[index] == feature.decode(len(feature.categories)):
                named[index] = feature.intake.marked(names[0])
        return named

    def expect(self, rows: Sequence[Any]) -> None:
        """Place and predict together some rows that have been read, and that `case` will get."""
        inner, space = self.model.inner, self.space
        if inner.tree_body is None or inner.is_regressor or not rows:
            return
        points = np.array([inner.columns.row(row).point for row in rows])
        cells = np.column_stack([*map(Axis.cells_of, space.axes, points.T)])
        have_cells = np.logical_and.reduce(cells < space.sizes, axis=1)
        self._expected = {
            point.tobytes(): (trace, own if has_cells else None)
            for point, trace, own, has_cells in zip(
                points, inner.trace(points), cells, have_cells, strict=True
            )
        }

    def case(self, row: Any, space: Space | None = None) -> "Case":
        """Read a user's row, and place it in the workspace's space or in a finer one."""
        started = time.perf_counter()
        parsed = self.model.inner.given.row(row)
        if self.knowledge:
            self.check_row(parsed)
        trace, cells = self._expected.pop(parsed.point.tobytes(), (None, None))
        label, order = trace or self.model.inner.trace(parsed.point[None])[0]
        if cells is not None and space is None:
            return Case(self, parsed, self.space, cells, label, order, started)
        space = (self.space if space is None else space).admitting(parsed.point)
        return Case(self, parsed, space, space.cells(parsed.point), label, order, started)


def _refined_for(space: Space, statement: Statement) -> Space:
    """Add the cuts of a statement, and a cell for each unusual value that it names."""
    return space.refined(conditions_in(statement.constraints), statement.missing, statement.unseen)


def _coarsened(space: Space, coarse: Space) -> Space:
    """Give each numeric feature the cuts of a coarser space. Its missing cell stays."""
    return Space(
        tuple(
            replace(axis, cuts=own.cuts)
            if axis.feature.kind == "numeric" and axis is not own
            else axis
            for axis, own in zip(space.axes, coarse.axes, strict=True)
        )
    )


@dataclass(frozen=True, eq=False)
class Case:
    """One row that a question is about."""

    workspace: Workspace
    row: Row
    space: Space
    cells: Ints
    """The row's cell in each feature."""
    label: int
    """The row's class."""
    order: list[int]
    """The features that a minimal reason may need, in the order of deletion."""
    started: float
    """When the question was asked, by `time.perf_counter`."""

    @property
    def model(self) -> Model:
        return self.workspace.model

    @property
    def oracle(self) -> CellOracle:
        return self.workspace.oracle(self.space)

    @property
    def everything(self) -> FeatureSet:
        """All the features."""
        return self.space.everything

    @property
    def others(self) -> Classes:
        """Every class but the row's own."""
        return self.model.inner.classes_but(self.label)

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
        """The features that the model, the knowledge or a group of dummies mentions."""
        return self.workspace.bearing

    @property
    def has_knowledge(self) -> bool:
        """Whether some combinations of cells are ruled out."""
        return bool(self.workspace.knowledge or self.workspace.dummies)

    def bounded(self, scope: Scope) -> Scope:
        """Do as `Workspace.bounded`, with ranges that hold the row."""
        return scope

    def rule_of(self, kept: FeatureSet) -> tuple[Extent, ...]:
        """Describe the row's own cell of each kept feature."""
        return tuple(self.space.axes[f].extent(1 << self.cells.item(f)) for f in members(kept))

    def keeping_dummies(self) -> "Case":
        """Return the case in which changes keep to the data's groups of dummy columns."""
        population = self.workspace.population
        if population is None or not population.dummy_groups:
            return self
        groups = groups_kept_by(population.dummy_groups, self.row.point)
        return self._placed_in(self.workspace.keeping(groups), self.row)

    def in_own_number_type(self) -> "Case":
        """Return the case in which changed values are read in the row's own number types."""
        workspace = self.workspace.for_number_type(self.row)
        if workspace is self.workspace:
            return self
        return self._placed_in(workspace, as_given(self.model.features, self.row))

    def as_printed(self) -> "Case":
        """Return the case in whose cells the row's own values lie, so that they meet its rule.

        That is another case only for a float32 row that a Pipeline reads across a threshold.
        """
        return self if self.row.given is None else self.in_own_number_type()

    def _placed_in(self, workspace: Workspace, row: Row) -> "Case":
        space = workspace.space.admitting(row.point)
        return replace(
            self, workspace=workspace, row=row, space=space, cells=space.cells(row.point)
        )
