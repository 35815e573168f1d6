"""The structure, in the logician's sense, over which formulas and programs are interpreted.

It is one or more models over the same cells. This module also writes them as one logic program.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from xailogic.arrays import Ints
from xailogic.backends.oracle import CellOracle, FeatureSet, Found, Region
from xailogic.backends.paths import Paths
from xailogic.backends.workspace import Workspace
from xailogic.dtfoil.language.partials import UNDEFINED, Partial
from xailogic.dtfoil.solving.namespaces import Namespace
from xailogic.encode.encoding import Encoding, tested_facts
from xailogic.features.extents import Extent
from xailogic.features.space import Space
from xailogic.models.alignment import MAIN_MODEL
from xailogic.solvers import Deadline
from xailogic.solvers.registry import has_theory_option
from xailogic.solvers.rules import rules

FEW_FEATURES = 4
"""With at most so many features, trying every case is quicker than reasoning about patterns."""


@dataclass(frozen=True, eq=False)
class Structure:
    """Some models over one space. Its methods are about the one called `name`."""

    workspaces: Mapping[str, Workspace]
    """Each model's workspace, by the name that it is bound to. The first is `MAIN_MODEL`."""
    space: Space
    name: str = MAIN_MODEL

    @property
    def workspace(self) -> Workspace:
        return self.workspaces[self.name]

    @property
    def namespace(self) -> Namespace:
        return Namespace(self.name)

    @cached_property
    def others(self) -> Mapping[str, "Structure"]:
        """The same structure, about each of the other models."""
        return {name: replace(self, name=name) for name in self.workspaces if name != self.name}

    def of(self, model: str) -> "Structure":
        """Return the same structure, about the model with this name."""
        return self if model == self.name else self.others[model]

    @property
    def tree_nodes(self) -> int:
        """The number of nodes in the trees of all the models."""
        bodies = (workspace.encoded.inner.tree_body for workspace in self.workspaces.values())
        return sum(len(body.trees.test) for body in bodies if body is not None)

    @cached_property
    def has_theory_option(self) -> bool:
        """Whether the solver was named with the option `theory`."""
        return has_theory_option(self.workspace.solver)

    @property
    def oracle(self) -> CellOracle:
        """The model's oracle. Under the option `theory`, it comes from an "auto" workspace."""
        workspace = self.workspace
        if not self.has_theory_option:
            return workspace.oracle(self.space)
        fast = workspace.resource(
            "theory",
            lambda: Workspace(
                workspace.model, "auto", workspace.knowledge, workspace.encoded, workspace.assume
            ),
        )
        return fast.oracle(self.space)

    @property
    def banded(self) -> bool:
        """Whether `program` is a relaxation, whose answers must be replayed through the models."""
        return any(self.of(name).encoding.banded for name in self.workspaces)

    @property
    def everything(self) -> FeatureSet:
        return self.space.everything

    def require_cells(self, subject: str) -> None:
        """Refuse `subject` unless cells decide the class. Only `LinearStructure` refuses."""

    @cached_property
    def encoding(self) -> Encoding:
        return self.workspace.encoding(self.space)

    @property
    def by_paths(self) -> bool:
        """Whether the program alone decides the class of a partial instance, as on one tree."""
        tree = self.workspace.encoded.inner.body.is_one_tree
        return tree and not self.workspace.knowledge

    @property
    def by_patterns(self) -> bool:
        """Whether to reason about atomic formulas one feature's pattern at a time.

        That is unsound under background knowledge, which ties features together, and slow for a few
        features.
        """
        return not self.workspace.knowledge and len(self.space) > FEW_FEATURES

    @cached_property
    def program(self) -> str:
        """The rules and facts of all the models, and of whichever instances a caller declares."""
        lines = [rules("instances.lp"), self._classifier()]
        for other in self.others.values():
            namespace = other.namespace
            lines += [namespace.rules("other_model.lp"), namespace.renamed(other._classifier())]
        return "\n".join(lines)

    def _classifier(self) -> str:
        """Return this model's own rules, and those that give a partial instance its class."""
        class_rules = "class_by_paths.lp" if self.by_paths else "class_by_witness.lp"
        lines = [rules(class_rules), self.encoding.program]
        if self.by_paths:
            model = self.workspace.encoded
            lines += tested_facts(model)
            live = enumerate(Paths.of(model, self.space).classes)
            lines += [f"xl_live({node})." for node, classes in live if classes]
        return "\n".join(lines)

    @cached_property
    def _extents(self) -> list[list[Extent | None]]:
        """Each feature's extent for each cell, and then None, which `UNDEFINED` (-1) selects."""
        return [[*(a.extent(1 << cell) for cell in range(a.size)), None] for a in self.space.axes]

    def extents(self, cells: Sequence[int]) -> list[Extent | None]:
        """Return the values in each of an instance's cells, or None where it is undefined."""
        return list(map(list.__getitem__, self._extents, cells))

    @cached_property
    def _typical(self) -> list[list[Any]]:
        return [[*map(axis.value, range(axis.size)), None] for axis in self.space.axes]

    def typical_values(self, cells: Sequence[int]) -> list[Any]:
        """Return one value from each of an instance's cells, or None where it is undefined."""
        return list(map(list.__getitem__, self._typical, cells))

    @cached_property
    def varied(self) -> list[int]:
        """The features whose cells may hold more than one value."""
        return [f for f, axis in enumerate(self.space.axes) if axis.feature.kind != "boolean"]

    def completion(
        self, partial: Partial, without: int | None, deadline: Deadline, near: Ints | None = None
    ) -> Found | None:
        """Find an admissible completion of any class but `without`, or else return None.

        The search starts from the cells `near`, if they are given.
        """
        if not (wanted := self.workspace.model.inner.classes_but(without)):
            return None
        cells = np.array(partial.cells, dtype=np.int64)
        anchor = np.where(cells == UNDEFINED, 0 if near is None else near, cells)
        found = self.oracle.find(Region(anchor, partial.defined), wanted, deadline)
        return found if isinstance(found, Found) else None

    def shared_class(self, partial: Partial, deadline: Deadline) -> int | None:
        """Return the class that all completions of an instance have, or None if they differ."""
        if partial.full:
            return self.label(partial.cells)
        if (found := self.completion(partial, 0, deadline)) is None:
            # No completion has a class other than 0.
            return 0
        label = self.label(found.cells)
        return label if self.completion(partial, label, deadline) is None else None

    def label(self, cells: Sequence[int] | Ints) -> int:
        """Return the class of a full instance."""
        point = self.space.point(np.array(cells, dtype=np.int64))
        return self.workspace.model.inner.trace(point[None])[0][0]
