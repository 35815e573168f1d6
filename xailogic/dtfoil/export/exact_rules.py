"""The models' rules for a file, made exact wherever that is in reach.

Inside the library, the rules may be a relaxation, since every solution is replayed through the
model. A stock solver cannot do that. So an ensemble whose sums are rounded is written as the tree
that it unfolds into, and relations between features as a table of the cells that they rule out.
"""

import re
from collections.abc import Collection, Iterator
from itertools import product
from typing import NamedTuple

from xailogic.backends.workspace import Workspace
from xailogic.counting.effort import BRIEF, Effort, TooHard
from xailogic.counting.relations import admitted_cells
from xailogic.counting.unfolding import class_tree
from xailogic.dtfoil.solving.structure import Structure
from xailogic.encode.knowledge import Knowledge
from xailogic.features.space import spans
from xailogic.solvers import Deadline

_TREE_PREDICATES = re.compile(r"(?<![\w'])(?=(?:root|decision)[(/])")
"""The start of each predicate by which the first model's trees are given."""


class ModelRules(NamedTuple):
    """The rules that define instances and their classes in a file."""

    program: str
    relaxed: bool
    """Whether they may admit an instance that the models or the knowledge do not."""
    by_paths: Collection[str]
    """The models on which the rules alone decide the class of a partial instance."""


def model_rules(
    structure: Structure, classifiers: Collection[str], deadline: Deadline
) -> ModelRules:
    """Return the rules of a structure, for a file that reads the classes of the named models."""
    workspaces, relaxed = dict(structure.workspaces), False
    for name in classifiers:
        if structure.of(name).encoding.body.banded:
            try:
                workspaces[name] = _unfolded(structure.of(name), deadline)
            except TooHard:
                relaxed = True
    exact = Structure(workspaces, structure.space)
    lines = [exact.program]
    if workspaces[""] is not structure.workspace:
        # A user's program may read `root` and `decision`, which must stay the ensemble's own.
        lines = [_TREE_PREDICATES.sub("xl_unfolded_", exact.program)]
    if structure.encoding.knowledge.relaxed:
        try:
            lines += list(_ruling_out(structure.encoding.knowledge, deadline))
        except TooHard:
            relaxed = True
    by_paths = [name for name in workspaces if exact.of(name).by_paths]
    return ModelRules("\n".join(lines), relaxed, by_paths)


def _unfolded(structure: Structure, deadline: Deadline) -> Workspace:
    """Return a workspace in which solvers see the structure's model as one tree."""
    model, given = structure.workspace.model, structure.workspace
    # Each class past the second gets as much effort again, as in a quantified circuit.
    effort = Effort._make(limit * (len(model.classes) - 1) for limit in BRIEF)
    tree = class_tree(model, structure.space, deadline, effort)
    return Workspace(model, given.solver, given.knowledge, tree, given.assume)


def _ruling_out(knowledge: Knowledge, deadline: Deadline) -> Iterator[str]:
    """Yield constraints against the cells in which no numbers keep the knowledge's relations."""
    yield "% No numbers in these cells keep the relations between features."
    for table in admitted_cells(knowledge, deadline):
        for path in (leaf.path for leaf in table if not leaf.weight):
            runs = (
                [
                    f"xl_from(P,{feature},{first}), not xl_from(P,{feature},{end})"
                    for first, end in spans(cells)
                ]
                for feature, cells in path.items()
            )
            yield from (f":- {', '.join(body)}." for body in product(*runs))
