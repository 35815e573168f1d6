"""Drawing one tree of a model, with the row's path and the paths that an answer leaves open."""

import textwrap
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from xailogic.encode.knowledge import Box
from xailogic.errors import QueryError
from xailogic.features.extents import plain
from xailogic.features.intake import BY_VALUE
from xailogic.features.space import CellSet, Space
from xailogic.models.model import Model
from xailogic.models.trees import LEAF, TreeBody
from xailogic.report.canvas import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PALE,
    caption,
    clipped,
    entitle,
    new_axes,
    write,
)
from xailogic.results import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NODES_DRAWN_WHOLE = 31
"""A tree with more nodes than this is drawn only along its marked paths."""
_MOST_NODES = 121
"""No more nodes than this are drawn, even along marked paths."""


@dataclass(frozen=True)
class _Tree:
    """One tree of a model, over cells that are fine enough to hold the row and the answer."""

    model: Model
    body: TreeBody
    number: int
    space: Space

    def test(self, node: int) -> tuple[int, CellSet]:
        """Return the feature that a node tests, and the cells on which the test holds."""
        condition = self.model.inner.conditions[self.body.trees.test[node]]
        return condition.feature, self.space.axes[condition.feature].cells(condition)

    def children(self, node: int) -> list[int]:
        """List a node's children, with the one where its test holds first."""
        trees = self.body.trees
        return [] if trees.test[node] == LEAF else [trees.high.item(node), trees.low.item(node)]

    def reached(self, box: Box) -> set[int]:
        """Return the nodes that some instance in a box passes."""
        found, waiting = set(), [(self.body.trees.roots.item(self.number), box)]
        while waiting:
            node, box = waiting.pop()
            found.add(node)
            if children := self.children(node):
                feature, holds = self.test(node)
                cells = box.get(feature, self.space.axes[feature].everything)
                for child, remaining in zip(children, (cells & holds, cells & ~holds), strict=True):
                    if remaining:
                        waiting.append((child, {**box, feature: remaining}))
        return found

    def text(self, node: int) -> str:
        """Write a node's test, or a leaf's value."""
        if self.children(node):
            feature, holds = self.test(node)
            axis = self.space.axes[feature]
            if holds in (0, axis.everything):
                return "always" if holds else "never"
            if axis.feature.categories and 2 * holds.bit_count() > axis.size:
                return f"not ({axis.extent(axis.everything ^ holds)})"
            return str(axis.extent(holds))
        return self.body.leaf_text(node, list(map(plain, self.model.classes)))

    def layout(self, marked: set[int]) -> dict[int, tuple[float, int]]:
        """Choose the nodes to draw, breadth first, and return the column and the depth of each.

        The lowest nodes stand side by side, and every other stands midway above its children.
        """
        root = self.body.trees.roots.item(self.number)
        whole = (self.body.trees.tree == self.number).sum() <= _MOST_NODES_DRAWN_WHOLE
        depth, waiting = {root: 0}, deque([root])
        while waiting and len(depth) < _MOST_NODES:
            node = waiting.popleft()
            if whole or node in marked:
                waiting += self.children(node)
                depth |= dict.fromkeys(self.children(node), depth[node] + 1)
        below = {node: [c for c in self.children(node) if c in depth] for node in depth}
        column: dict[int, float] = {}
        pending = [root]
        while pending:
            node = pending.pop()
            if not below[node]:
                column[node] = len(column)
            pending += reversed(below[node])
        for node in reversed(depth):
            if below[node]:
                column[node] = sum(column[child] for child in below[node]) / 2
        return {node: (column[node], depth[node]) for node in depth}


def draw_tree(
    result: Result,
    model: Model,
    number: int,
    row: Sequence[Any] | None,
    answer: Sequence[Any] | None,
    ax: "Axes | None",
) -> "Axes":
    """Draw tree `number` of a model, and mark the paths of a row and of an answer.

    `answer` is a full or partial instance. Without one, the result's rule is marked.
    """
    if (body := model.inner.tree_body) is None:
        raise QueryError(f"a model in {model.language} has no trees to draw")
    if number not in range(len(body.trees)):
        raise QueryError(f"the model has trees 0 to {len(body.trees) - 1}, and no tree {number!r}")
    if tuple(model.inner.columns.names) != result.names:
        raise QueryError("the result is about other features than this model's")
    space = model.inner.space
    for values in (row, answer):
        if values is not None:
            space = space.admitting(model.inner.columns.row(values, True, BY_VALUE).point)
    tree = _Tree(model, body, number, space)

    def passed(values: Sequence[Any]) -> set[int]:
        """Return the nodes that some completion of a partial instance passes."""
        parsed = model.inner.columns.row(values, True, BY_VALUE)
        cells = enumerate(space.cells(parsed.point).tolist())
        return tree.reached({f: 1 << cell for f, cell in cells if parsed.defined[f]})

    row_path = set() if row is None else passed(row)
    if answer is not None:
        marked = passed(answer)
    else:
        rule = zip(result.indices, result.rule, strict=False)
        marked = tree.reached({f: space.axes[f].touched(extent) for f, extent in rule})
    colour, key = BLUE, "Blue: every path that the answer leaves open."
    if result.instance is not None:
        colour, key = ORANGE, "Orange: the counterfactual's path."

    ax = _draw_nodes(tree, row_path, marked, colour, ax)
    which = f"Tree {number} of {len(body.trees)}. " if len(body.trees) > 1 else ""
    entitle(ax, which + result.summary)
    caption(ax, f"{key} Black: the row's path." if row_path else key)
    return ax


def _draw_nodes(
    tree: _Tree, own: set[int], marked: set[int], colour: str, ax: "Axes | None"
) -> "Axes":
    """Draw the nodes and edges: the row's `own` in black, and the `marked` ones in a colour."""
    places = tree.layout(own | marked)
    columns, levels = (max(sizes) + 1 for sizes in zip(*places.values(), strict=True))
    texts = {
        node: textwrap.wrap(clipped(tree.text(node)), 17, break_long_words=False) for node in places
    }
    node_width = 0.06 * max(len(line) for lines in texts.values() for line in lines)
    level_height = 0.38 + 0.14 * max(map(len, texts.values()))
    ax = new_axes(ax, max(6, max(0.5, node_width) * columns), 1 + level_height * levels)
    ax.set(xlim=(-0.6, columns - 0.4), ylim=(levels - 0.6, -0.4))
    for node, (x, y) in places.items():
        children = [child for child in tree.children(node) if child in places]
        for child, word in zip(children, ("yes", "no"), strict=False):
            ends = (x, places[child][0]), (y, y + 1)
            stroke = (colour, 4) if child in marked else (GREY, 0.6)
            ax.plot(*ends, color=stroke[0], linewidth=stroke[1], alpha=0.6)
            if child in own:
                ax.plot(*ends, color=INK, linewidth=1.6)
            backing = {"facecolor": "white", "linewidth": 0, "pad": 1}
            write(ax, sum(ends[0]) / 2, y + 0.5, word, color=GREY, size=7, bbox=backing)
        folded = not children and tree.children(node)
        text = "…" if folded else "\n".join(texts[node])
        edge = colour if node in marked else INK if node in own else PALE
        fill = "white" if children or folded else PALE
        frame = {"boxstyle": "round", "facecolor": fill, "edgecolor": edge}
        write(ax, x, y, text, size=7.5, bbox=frame, color=GREY if edge == PALE else INK)
    return ax
