"""The instances of a tree's nodes, over which guarded quantifiers range."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from xailogic.logic.counting import Test
from xailogic.logic.formulas import Tally
from xailogic.logic.instances import Structure
from xailogic.logic.partials import UNDEFINED, Partial
from xailogic.models.space import members
from xailogic.models.trees import LEAF
from xailogic.search.paths import Paths
from xailogic.solvers import Deadline

NodeSet = int
"""Nodes, as a bit mask."""


class Nodes:
    """Those that an admissible instance can reach, indexed so that all are compared at once."""

    def __init__(self, structure: Structure, deadline: Deadline) -> None:
        numbers: dict[Partial, int] = {}
        self.kinds = dict.fromkeys(["Node", "Leaf", "NegLeaf", "PosLeaf"], 0)
        self._giving = [[0] * axis.size for axis in structure.space.axes]
        for partial, kinds in _walk(structure, deadline):
            node = 1 << numbers.setdefault(partial, len(numbers))
            for kind in kinds:
                self.kinds[kind] |= node
            for feature in members(partial.defined):
                self._giving[feature][partial.cells[feature]] |= node
        self._numbers, self._partials = numbers, list(numbers)
        self._defining = [sum(cells) for cells in self._giving]

    def listed(self, nodes: NodeSet) -> Iterator[Partial]:
        return (self._partials[number] for number in members(nodes))

    def only(self, partial: Partial) -> NodeSet:
        """The node whose instance this is, if there is one."""
        return 1 << self._numbers[partial] if partial in self._numbers else 0

    def satisfying(self, tally: Tally, variable: str, values: Mapping[str, Any]) -> NodeSet:
        """For a tally that forbids columns or asks for one, with its other terms known."""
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


def _walk(structure: Structure, deadline: Deadline) -> Iterator[tuple[Partial, Sequence[str]]]:
    paths = Paths.of(structure.workspace.model, structure.space)
    waiting = [(0, Partial([UNDEFINED] * len(structure.space)))]
    while waiting:
        deadline.check()
        node, partial = waiting.pop()
        if structure.workspace.knowledge and not structure.completion(partial, None, deadline):
            continue
        if (feature := paths.feature[node]) == LEAF:
            yield partial, ("Node", "Leaf", "PosLeaf" if paths.classes[node] == 2 else "NegLeaf")
            continue
        yield partial, ("Node",)
        for child in (paths.low[node] + 1, paths.low[node]):
            cells = list(partial.cells)
            if paths.cells[child] != structure.space.axes[feature].everything:
                cells[feature] = paths.cells[child].bit_length() - 1
            waiting += [(child, Partial(cells))] * bool(paths.classes[child])
