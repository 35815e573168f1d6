"""The instances of a tree's nodes, over which guarded quantifiers range."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from xailogic.backends.paths import Paths
from xailogic.dtfoil.language.cardinalities import Test
from xailogic.dtfoil.language.formulas import Tally
from xailogic.dtfoil.language.partials import UNDEFINED, Partial
from xailogic.dtfoil.solving.structure import Structure
from xailogic.errors import LimitError
from xailogic.features.space import members
from xailogic.models.trees import LEAF
from xailogic.solvers import Deadline

MAX_EXTRA_NODES = 100_000

NodeSet = int
"""Nodes, as a bit mask."""


class NodeStep(NamedTuple):
    """How a node's instance extends that of an earlier node."""

    parent: int
    feature: int
    cell: int


class TreeNodes:
    """Those that an admissible instance can reach, indexed so that all are compared at once.

    Nodes with the same instance are one, and a node has several where a query has cut a cell on its
    path. The root is number 0, and subtrees are runs of numbers.
    """

    def __init__(self, structure: Structure, deadline: Deadline) -> None:
        self.kinds = dict.fromkeys(["Node", "Leaf", "NegLeaf", "PosLeaf"], 0)
        self.steps: dict[int, NodeStep] = {}
        self._partials = {0: Partial([UNDEFINED] * len(structure.space))}
        self._walk(structure, deadline)
        self._children = {step: number for number, step in self.steps.items()}
        self._tested = {parent: feature for parent, feature, _ in self._children}
        self._giving = [[0] * axis.size for axis in structure.space.axes]
        sizes = [1] * (len(self.steps) + 1)
        for number, (parent, feature, cell) in reversed(self.steps.items()):
            sizes[parent] += sizes[number]
            self._giving[feature][cell] |= (1 << sizes[number]) - 1 << number
        self._defining = [sum(cells) for cells in self._giving]

    def _walk(self, structure: Structure, deadline: Deadline) -> None:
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
                self.steps[number := len(self.steps) + 1] = step
                given = {**given, step.feature: step.cell}
                if number > len(paths.feature) + MAX_EXTRA_NODES:
                    raise LimitError(
                        "this query's comparisons split the tree's nodes into too many instances;"
                        " load 0/1 features with `booleans=`, so that comparing them cuts nothing"
                    )
            if (feature := paths.feature[node]) == LEAF:
                for kind in ("Leaf", "PosLeaf" if paths.classes[node] == 2 else "NegLeaf"):
                    self.kinds[kind] |= 1 << number
                continue
            for child in (paths.low[node] + 1, paths.low[node]):
                cells = paths.cells[child] if paths.classes[child] else 0
                if feature in given or cells == axes[feature].everything:
                    passes = cells >> given.get(feature, 0) & 1
                    waiting += [(child, number, given, None)] * passes
                else:
                    steps = (NodeStep(number, feature, cell) for cell in members(cells))
                    waiting += [(child, number, given, step) for step in steps]
        self.kinds["Node"] = (2 << len(self.steps)) - 1

    def _after(self, step: NodeStep) -> Partial:
        later = [step]
        while later[-1].parent not in self._partials:
            later.append(self.steps[later[-1].parent])
        cells = list(self._partials[later[-1].parent].cells)
        for _, feature, cell in later:
            cells[feature] = cell
        return Partial(cells)

    def listed(self, nodes: NodeSet) -> Iterator[Partial]:
        for number in members(nodes):
            if number not in self._partials:
                self._partials[number] = self._after(self.steps[number])
            yield self._partials[number]

    def only(self, partial: Partial) -> NodeSet:
        """The node whose instance this is, if there is one."""
        number = 0
        for _ in range(partial.defined.bit_count()):
            feature = self._tested.get(number, 0)
            if not (
                number := self._children.get(NodeStep(number, feature, partial.cells[feature]), 0)
            ):
                return 0
        return 1 << number

    def satisfying(self, tally: Tally, variable: str, values: Mapping[str, Any]) -> NodeSet:
        """For a tally that forbids patterns or asks for one, with its other terms known."""
        if not tally.forbids:
            denial = tally.negation
            assert isinstance(denial, Tally)
            return ~self.satisfying(denial, variable, values)
        breaking = 0
        for tests, features, _ in tally.counts:
            own = [test for test in tests if variable in test[:2]]
            for test in tests:
                features = features if test in own else test.among(features, values)
            for feature in members(features):
                passing = -1
                for test in own:
                    passing &= self._passing(test, feature, variable, values)
                breaking |= passing
        return ~breaking

    def _passing(
        self, test: Test, feature: int, variable: str, values: Mapping[str, Any]
    ) -> NodeSet:
        giving = self._giving[feature]
        if test.other:
            cell = values[test.other if test.term == variable else test.term].cells[feature]
            found = 0 if cell == UNDEFINED else giving[cell]
        elif test.cells == -1:
            found = self._defining[feature]
        else:
            found = sum(giving[cell] for cell in members(test.cells))
        return found if test.expected else ~found
