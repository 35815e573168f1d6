"""Partial instances as results, in the user's own values."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from xailogic.errors import DataError, QueryError
from xailogic.logic.instances import Structure
from xailogic.logic.partials import UNDEFINED, Partial
from xailogic.models.model import Model
from xailogic.models.rows import Row
from xailogic.models.space import members
from xailogic.result import Result, Status
from xailogic.solvers import NEVER, Deadline


def bound_rows(model: Model, bindings: Mapping[str, Any]) -> dict[str, Row]:
    rows = {}
    for name, value in bindings.items():
        try:
            rows[name] = model.columns.row(value, partial=True)
        except DataError as error:
            raise DataError(f"{name}: {error}") from None
    return rows


def placed(structure: Structure, rows: Mapping[str, Row], deadline: Deadline) -> dict[str, Partial]:
    """The cells of bound rows. Each must have a completion that the knowledge admits."""
    workspace = structure.workspace
    partials = {name: Partial.of(row, structure.space) for name, row in rows.items()}
    for name, partial in partials.items() if workspace.knowledge else ():
        if partial.full:
            workspace.check_row(rows[name])
        elif structure.completion(partial, None, deadline) is None:
            raise DataError(f"{name}: no completion satisfies the background knowledge")
    return partials


def refuse_near_misses(unused: Sequence[str], unknowns: Sequence[str]) -> None:
    """A binding in the wrong letter case would leave its variable to be solved for, silently."""
    for name in unused:
        for unknown in unknowns:
            if name.casefold() == unknown.casefold():
                raise QueryError(f"nothing is called {name!r}; did you mean {unknown!r}?")


@dataclass(frozen=True)
class Outcome:
    """Builds the results of one call."""

    kind: str
    structure: Structure
    rows: Mapping[str, Row]
    """Bound rows and constants, whose values an answer keeps where it can."""
    question: Mapping[str, Any]
    started: float = field(default_factory=time.perf_counter)

    def values(self, partial: Partial) -> list[Any]:
        """Real values in an instance's cells, with `None` for undefined."""
        workspace, space = self.structure.workspace, self.structure.space
        cells = np.array(partial.cells, dtype=np.int64)
        values = np.full(len(cells), None, dtype=object)
        codes, inside = np.full(len(cells), math.nan), np.zeros(len(cells), dtype=bool)
        for row in self.rows.values():
            fits = row.defined & (space.cells(row.point) == cells)
            better = ~inside & (fits | (row.defined & np.isnan(codes)))
            values[better] = np.array([*row.values, None], dtype=object)[:-1][better]
            codes[better], inside = row.point[better], inside | fits
        near = Row(tuple(values), codes, inside)
        if workspace.knowledge and (whole := self.structure.completion(partial, None, NEVER)):
            found = workspace.instance(space, whole.cells, near)
        else:
            found = values.tolist()
            for f in np.flatnonzero(~inside & (cells != UNDEFINED)).tolist():
                axis = space.axes[f]
                found[f] = axis.feature.decode(axis.typical(partial.cells[f], codes.item(f)))
        return [None if c == UNDEFINED else v for v, c in zip(found, partial.cells, strict=True)]

    def result(
        self, status: Status, summary: str, found: Mapping[str, Partial], **fields: Any
    ) -> Result:
        """Unless given, `holds` says whether there is a solution, and `indices` what it defines."""
        workspace = self.structure.workspace
        unknown = status is Status.UNKNOWN
        fields.setdefault("holds", None if unknown else status is not Status.NO_SOLUTION)
        fields.setdefault("solver", workspace.session_solver)
        if len(found) == 1 and "indices" not in fields:
            fields["indices"] = tuple(members(next(iter(found.values())).defined))
        return Result(
            self.kind,
            status,
            summary=summary,
            features=tuple([workspace.names[index] for index in fields.get("indices", ())]),
            values={name: self.values(partial) for name, partial in found.items()},
            cells={name: self.structure.extents(partial.cells) for name, partial in found.items()},
            names=workspace.names,
            possibly_missing=self.structure.space.possibly_missing,
            assumptions=tuple(stated.text for stated in workspace.knowledge),
            question=self.question,
            seconds=time.perf_counter() - self.started,
            **fields,
        )
