"""The partial instances of a tree's nodes, over which guarded quantifiers range.

A node's instance defines exactly the features on the path to it, as that path does.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from xailogic.backends.paths import Paths
from xailogic.dtfoil.language.cardinalities import Test
from xailogic.dtfoil.language.formulas import CountConstraint
from xailogic.dtfoil.language.partials import UNDEFINED, Partial
from xailogic.dtfoil.solving.structure import Structure
from xailogic.errors import LimitError
from xailogic.features.space import members
from xailogic.models.trees import LEAF
from xailogic.solvers import Deadline

MAX_EXTRA_NODES = 100_000
"""The most instances that a query's own cuts may add to those of the tree's nodes."""

NodeSet = int
"""A set of nodes, as a bit mask."""


class NodeStep(NamedTuple):
    """How a node's instance extends that of its parent: by one cell of one feature."""

    parent: int
    feature: int
    cell: int


class TreeNodes:
    """The nodes that an admissible instance can reach, indexed to test them all at once.

    Nodes with the same instance count as one. A node has several instances where a query has cut a
    cell on its path. They are numbered depth first from the root, 0, so a subtree is a run of
    numbers.
    """

    def __init__(self, structure: Structure, deadline: Deadline) -> None:
        self.kinds = dict.fromkeys(["Node", "Leaf", "NegLeaf", "PosLeaf"], 0)
        """The set of nodes that satisfy each of the four predicates about nodes."""
        self.steps: dict[int, NodeStep] = {}
        """The step to each node but the root, by the node's number."""
        self._partials = {0: Partial([UNDEFINED] * len(structure.space))}
        self._walk(structure, deadline)
        self._children = {step: number for number, step in self.steps.items()}
        self._tested = {parent: feature for parent, feature, _ in self._children}
        self._nodes_by_cell = [[0] * axis.size for axis in structure.space.axes]
        """For each feature and each cell, the nodes whose instances give the feature that cell."""
        sizes = [1] * (len(self.steps) + 1)
        for number, (parent, feature, cell) in reversed(self.steps.items()):
            sizes[parent] += sizes[number]
            subtree = ((1 << sizes[number]) - 1) << number
            self._nodes_by_cell[feature][cell] |= subtree
        self._defining = [sum(cells) for cells in self._nodes_by_cell]

    def _walk(self, structure: Structure, deadline: Deadline) -> None:
        """Number the nodes depth first, and record their steps and their kinds."""
        paths, axes = Paths.of(structure.workspace.model, structure.space), structure.space.axes
        waiting: list[tuple[int, int, Mapping[int, int], NodeStep | None]] = [(0, 0, {}, None)]
        while waiting:
            deadline.check()
            node, number, given, step = waiting.pop()
            if step is not None:
                if structure.workspace.knowledge and not structure.completion(
                    self._after(step), None, deadline
                ):
                    continue
                number = len(self.steps) + 1
                self.steps[number] = step
                given = {**given, step.feature: step.cell}
                if number > len(paths.feature) + MAX_EXTRA_NODES:
                    raise LimitError(
                        "this query's comparisons split the tree's nodes into too many instances;"
                        " load 0/1 features with `booleans=`, so that comparing them cuts nothing"
                    )
            if (feature := paths.feature[node]) == LEAF:
                is_positive = paths.classes[node] == 1 << 1
                for kind in ("Leaf", "PosLeaf" if is_positive else "NegLeaf"):
                    self.kinds[kind] |= 1 << number
                continue
            for child in (paths.low[node] + 1, paths.low[node]):
                cells = paths.cells[child] if paths.classes[child] else 0
                if feature in given or cells == axes[feature].everything:
                    # The test adds nothing to the instance, so the child is the same node.
                    if cells >> given.get(feature, 0) & 1:
                        waiting.append((child, number, given, None))
                else:
                    steps = (NodeStep(number, feature, cell) for cell in members(cells))
                    waiting += [(child, number, given, step) for step in steps]
        self.kinds["Node"] = (2 << len(self.steps)) - 1

    def _after(self, step: NodeStep) -> Partial:
        """Return the instance that a step leads to, built from its nearest known ancestor."""
        later = [step]
        while later[-1].parent not in self._partials:
            later.append(self.steps[later[-1].parent])
        cells = list(self._partials[later[-1].parent].cells)
        for _, feature, cell in later:
            cells[feature] = cell
        return Partial(cells)

    def listed(self, nodes: NodeSet) -> Iterator[Partial]:
        """Yield the instance of each of these nodes."""
        for number in members(nodes):
            if number not in self._partials:
                self._partials[number] = self._after(self.steps[number])
            yield self._partials[number]

    def only(self, partial: Partial) -> NodeSet:
        """Return the set of the one node with this instance, or the empty set."""
        number = 0
        for _ in range(partial.defined.bit_count()):
            feature = self._tested.get(number, 0)
            number = self._children.get(NodeStep(number, feature, partial.cells[feature]), 0)
            if number == 0:
                return 0
        return 1 << number

    def satisfying(
        self, constraint: CountConstraint, variable: str, values: Mapping[str, Any]
    ) -> NodeSet:
        """Return the nodes that satisfy a constraint, as values of its one unknown variable.

        The constraint must either forbid some patterns, or ask for one.
        """
        if not constraint.forbids:
            denial = constraint.negation
            assert isinstance(denial, CountConstraint)
            return ~self.satisfying(denial, variable, values)
        breaking = 0
        for tests, features, _ in constraint.counts:
            variable_tests = [test for test in tests if variable in test[:2]]
            for test in tests:
                features = features if test in variable_tests else test.among(features, values)
            for feature in members(features):
                passing = -1
                for test in variable_tests:
                    passing &= self._passing(test, feature, variable, values)
                breaking |= passing
        return ~breaking

    def _passing(
        self, test: Test, feature: int, variable: str, values: Mapping[str, Any]
    ) -> NodeSet:
        """Return the nodes that pass a test at one feature, as values of the variable."""
        giving = self._nodes_by_cell[feature]
        if test.other:
            cell = values[test.other if test.term == variable else test.term].cells[feature]
            nodes = 0 if cell == UNDEFINED else giving[cell]
        elif test.cells == -1:
            nodes = self._defining[feature]
        else:
            nodes = sum(giving[cell] for cell in members(test.cells))
        return nodes if test.expected else ~nodes
