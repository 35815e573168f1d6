"""Build results from partial instances, with a real value chosen in each cell."""

import math
import time
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from xailogic.answering import Answering, recorded, scope_of
from xailogic.backends.workspace import Workspace
from xailogic.dtfoil.language.partials import UNDEFINED, Partial
from xailogic.dtfoil.solving.structure import Structure
from xailogic.features.space import Space, mask_of
from xailogic.models.alignment import MAIN_MODEL
from xailogic.results import Result, Status, class_for
from xailogic.rows import Row
from xailogic.scope import Scope
from xailogic.solvers import NEVER


def query_scope(asked: Workspace, structure: Structure, decided: Sequence[Space]) -> Scope:
    """Describe what a query ranges over, with the values that it or a sentence within it names.

    `asked` is the caller's workspace, and `decided` has the cells of each sentence that was decided
    on its own.
    """
    scope = scope_of(structure.workspace, structure.space)
    if structure.workspace is asked and not decided:
        return scope
    known = {feature.name: feature for feature in asked.model.features}
    named: dict[str, list[Hashable]] = {}
    for feature in (axis.feature for space in (structure.space, *decided) for axis in space.axes):
        original = known.get(feature.name)
        if original is not None and original.categories and not original.is_ignored:
            listed = {*original.categories, *named.get(feature.name, ())}
            if added := [category for category in feature.categories if category not in listed]:
                named.setdefault(feature.name, []).extend(added)
    missing = [name for space in decided for name in space.possibly_missing if name in known]
    return scope.with_missing(missing).with_named(named)


@dataclass(frozen=True)
class ResultBuilder:
    """Builds the results of one call of a query or a program."""

    kind: str
    structure: Structure
    rows: Mapping[str, Row]
    """The bound rows and the constants, whose values an answer keeps where it can."""
    question: Mapping[str, Any]
    started: float = field(default_factory=time.perf_counter)
    scope: Scope | None = None
    """The scope, where it is not simply that of the structure's cells."""

    @classmethod
    def before_reading(cls, kind: str, workspace: Workspace, **question: str) -> "ResultBuilder":
        """Return a builder for a result that is due before the query or program has been read."""
        structure = Structure({MAIN_MODEL: workspace}, workspace.space)
        return cls(kind, structure, {}, recorded(workspace, None, **question))

    def values(self, partial: Partial) -> list[Any]:
        """Choose a real value in each cell of an instance, with None for an undefined feature.

        A bound row's value is used if it lies in the cell, and otherwise a value near it. Where
        `assume` relates numeric features, the values are then moved to satisfy that too.
        """
        structure, cells = self.structure, partial.cells
        workspace, space = structure.workspace, structure.space
        chosen = structure.typical_values(cells)
        codes, is_rows_value = np.full(len(cells), math.nan), np.zeros(len(cells), dtype=bool)
        for feature in structure.varied if self.rows else ():
            if (cell := cells[feature]) == UNDEFINED:
                continue
            axis, rows = space.axes[feature], [r for r in self.rows.values() if r.defined[feature]]
            for row in reversed(rows):
                code = row.point.item(feature)
                if axis.cell(code) == cell:
                    chosen[feature], is_rows_value[feature] = row.values[feature], True
                    codes[feature] = code
                elif not is_rows_value[feature]:
                    chosen[feature] = axis.value(cell, code)
                    codes[feature] = code
        has_cells = workspace.model.inner.body.has_cells
        related = has_cells and workspace.knowledge and structure.encoding.knowledge.relations
        if related and (completion := structure.completion(partial, None, NEVER)):
            chosen = workspace.instance(
                space, completion.cells, Row(tuple(chosen), codes, is_rows_value)
            )
            return [None if c == UNDEFINED else v for v, c in zip(chosen, cells, strict=True)]
        return chosen

    def result(
        self, status: Status, summary: str, found: Mapping[str, Partial], **fields: Any
    ) -> Result:
        """Build a result that gives these instances to variables.

        `fields` become the result's fields, but three of them also say how to build it. `kind`
        replaces the builder's kind. `indices` lists the result's features, which are otherwise
        those that a single instance defines. `row` says that the one instance answers about that
        row: it is a reason if `rule` is given too, and otherwise a change of the row, whose
        values become the field `instance`.
        """
        structure, workspace = self.structure, self.structure.workspace
        defined = next(iter(found.values())).defined if len(found) == 1 else 0
        features = mask_of(fields.pop("indices")) if "indices" in fields else defined
        values = {name: self.values(partial) for name, partial in found.items()}
        is_change_of_row = "row" in fields and "rule" not in fields
        if is_change_of_row:
            (fields["instance"],) = map(list, values.values())
        cells = {name: structure.extents(partial.cells) for name, partial in found.items()}
        fields |= {"summary": summary, "values": values, "cells": cells}
        fields.setdefault("solver", workspace.session_solver)
        kind = fields.pop("kind", self.kind)
        answer = Answering(
            class_for(kind),
            workspace,
            structure.space,
            self.question,
            None,
            self.started,
            self.scope,
        )
        return answer(status, features, **fields)
