"""The models' rules for a file, made exact wherever that is in reach.

Inside the library, the rules may be a relaxation, since every solution is replayed through the
model. A stock solver cannot do that. So an ensemble whose sums are rounded is written as the tree
that it unfolds into, with equal subtrees shared. Relations between features are written as a table
of the cells that they rule out.

A `Structure` is the models that a query reads, over one space of *cells*, which are the ranges of
values that nothing tells apart. The *knowledge* is the constraints that every instance must
satisfy.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import NamedTuple, cast

from xailogic.backends.paths import Paths
from xailogic.counting.effort import BRIEF, Effort, TooHard
from xailogic.counting.relations import admitted_cells
from xailogic.counting.unfolding import class_tree
from xailogic.dtfoil.solving.structure import Structure
from xailogic.encode.encoding import Encoding, tested_facts
from xailogic.encode.knowledge import Knowledge
from xailogic.features.space import members, spans
from xailogic.models.body import BodyRules
from xailogic.models.model import Model
from xailogic.models.trees import DecisionTree
from xailogic.solvers import Deadline
from xailogic.solvers.rules import rules

_TREE_PREDICATES = re.compile(r"\b(?=(?:root|decision)[(/])")
"""The start of each predicate by which trees are given."""


class ModelRules(NamedTuple):
    """The rules that define instances and their classes in a file."""

    program: str
    relaxed: bool
    """Whether they may admit an instance that the models or the knowledge do not."""
    by_paths: Collection[str]
    """The models on which the rules alone decide the class of a partial instance."""


def model_rules(
    structure: Structure, classifiers: Collection[str], of_partial: bool, deadline: Deadline
) -> ModelRules:
    """Return the rules of a structure, for a file that reads the classes of the named models.

    If it reads those of partial instances, a trained ensemble is unfolded even if its sums are
    exact, since on a tree that takes no universal quantifier.
    """
    trees, relaxed = {}, False
    for name in classifiers:
        model_structure = structure.of(name)
        model, rounded = model_structure.workspace.model, model_structure.encoding.body.banded
        needs_paths = (
            of_partial and not model_structure.by_paths and not model_structure.workspace.knowledge
        )
        if rounded or (needs_paths and model.inner.body.sums_floats):
            # Each class past the second gets as much effort again, as in a quantified circuit.
            effort = Effort._make(limit * (len(model.classes) - 1) for limit in BRIEF)
            try:
                trees[name] = class_tree(model, structure.space, deadline, effort)
            except TooHard:
                relaxed |= rounded
    exact = _Unfolded(structure.workspaces, structure.space, trees=trees)
    lines = [exact.program]
    if structure.encoding.knowledge.relaxed:
        try:
            lines += list(_ruling_out(structure.encoding.knowledge, deadline))
        except TooHard:
            relaxed = True
    by_paths = [name for name in structure.workspaces if exact.of(name).by_paths]
    return ModelRules("\n".join(lines), relaxed, by_paths)


@dataclass(frozen=True, eq=False)
class _Unfolded(Structure):
    """A structure whose program has a tree in place of each of some models, by the model's name."""

    trees: Mapping[str, Model] = field(default_factory=dict)

    @property
    def by_paths(self) -> bool:
        return not self.workspace.knowledge if self.name in self.trees else super().by_paths

    def _classifier(self) -> str:
        if self.name not in self.trees:
            return super()._classifier()
        tree = self.trees[self.name]
        lines = [_SharedTree(tree, self.space, constraints=self.workspace.constraints).program]
        if self.by_paths:
            lines += [rules("class_by_paths.lp"), *tested_facts(tree)]
        else:
            lines.append(rules("class_by_witness.lp"))
        # A user's program may read `root` and `decision`, which must stay the ensemble's own.
        return _TREE_PREDICATES.sub("xl_unfolded_", "\n".join(lines))


class _SharedTree(Encoding):
    """The encoding of a decision tree in which equal subtrees are one node."""

    @cached_property
    def body(self) -> BodyRules:
        return BodyRules(("trees.lp",), self._facts)

    def _facts(self) -> Iterator[str]:
        """Yield the distinct subtrees, children first, without the branches that nothing reaches.

        Some instance follows each path that remains, so the rules for a tree still apply.
        """
        tree = cast(DecisionTree, self.model.inner.body)
        tests, lows = tree.trees.test.tolist(), tree.trees.low.tolist()
        classes_below = Paths.of(self.model, self.space).classes
        labels = range(len(self.model.classes))
        decisions: dict[tuple[int, int, int], int] = {}
        # The first numbers are the leaves, one for each class.
        numbers: dict[int, int] = {}
        for node in reversed(range(len(tests))):
            if classes_below[node].bit_count() == 1:
                numbers[node] = next(members(classes_below[node]))
            elif classes_below[node]:
                children = [numbers[c] for c in (lows[node], lows[node] + 1) if c in numbers]
                low, high = children[0], children[-1]
                key, new = (tests[node], low, high), len(labels) + len(decisions)
                numbers[node] = low if low == high else decisions.setdefault(key, new)
        yield f"root(0,{numbers[0]}). xl_live(0..{len(labels) + len(decisions) - 1})."
        yield from (f"xl_label({label},{label})." for label in labels)
        for (test, low, high), number in decisions.items():
            yield f"decision({number},{test},{low},{high})."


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
