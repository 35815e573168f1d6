"""Rectification: a tree or an ensemble that obeys a rule, and is unchanged everywhere else.

This follows Coste-Marquis and Marquis (IJCAI 2021). The rule's condition is its *premise*. Each
tree gets one *forced* value wherever the premise holds, by splitting its leaves on the premise. The
forced values together give the rule's class in the model's own arithmetic. A solver then proves the
new trees right, from rules that share no code with the construction.

A *body* is the part of a model that holds its trees and the values of their leaves. A *box* limits
some features to sets of *cells*, which are the ranges of values that no condition tells apart.
"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import pairwise, starmap
from typing import Any

import numpy as np

from xailogic.arrays import Array, Ints
from xailogic.backends.oracle import Found
from xailogic.backends.workspace import Workspace, anywhere
from xailogic.encode.constraint_facts import constraint_facts
from xailogic.encode.encoding import cell_facts, condition_facts
from xailogic.encode.knowledge import (
    Box,
    Knowledge,
    conditions_in,
    evaluate,
    relations_in,
    with_atoms,
)
from xailogic.errors import Disagreement, LimitError, ModelError, QueryError
from xailogic.features.conditions import Condition
from xailogic.features.constraints import AllOf, Constraint, Relation, Statement
from xailogic.features.space import Space
from xailogic.models.alignment import with_categories
from xailogic.models.body import needs_cells
from xailogic.models.model import Model, altered
from xailogic.models.trees import LEAF, TreeBody, Trees
from xailogic.solvers import open_session
from xailogic.solvers.deadline import Deadline
from xailogic.solvers.rules import rules

MAX_NODES = 2_000_000
"""How many nodes a rectified model may have."""
_PROVED_AT_ONCE = 300
"""About how many new nodes one program checks."""

Verdict = bool | Condition
"""Whether a premise holds throughout a box, or else a condition on which that still depends."""


def rectify(workspace: Workspace, when: Statement, then: Any, deadline: Deadline) -> Model:
    """Make the model that gives the class `then` wherever `when` holds. It may run out of time."""
    model, premise = _with_named_categories(workspace.model, when)
    label = model.inner.class_index(then)
    if not model.inner.body.has_cells:
        raise needs_cells("rectification")
    if model.inner.tree_body is None:
        raise ModelError(
            f"only a tree or an ensemble can be rectified, and this is a {model.language}"
        )
    if relations_in([premise]):
        raise QueryError("a tree cannot compare two numeric features, so it cannot obey this rule")
    # The proof covers every row that the model accepts, and not only its declared cells.
    space = model.inner.whole_space.refined(conditions_in([premise]))
    if not Workspace(model, workspace.solver).satisfiable(space, [premise], deadline):
        raise QueryError("no instance meets the rule's condition, so there is nothing to rectify")
    body, forced = _forced(workspace, model.inner.tree_body, label, deadline)
    conditions = tuple(dict.fromkeys(conditions_in([premise])))
    trees, sources = _graft(model, body, space, premise, conditions, forced, deadline)
    after = body.with_trees(trees, np.concatenate([body.leaf_values, forced])[sources])
    rectified = altered(model, conditions=model.inner.conditions + conditions, body=after)
    # Each tree is right on its own, and a solver's time grows with the square of what it is given.
    batch_starts = np.unique(after.trees.roots // _PROVED_AT_ONCE, return_index=True)[1].tolist()
    for batch in starmap(slice, pairwise([*batch_starts, len(trees)])):
        pair = _part(body, batch), _part(after, batch)
        program = _wrong_points(*pair, rectified.inner.conditions, space, premise, forced[batch])
        with closing(open_session(program, workspace.session_solver, deadline)) as session:
            if session.solve(deadline=deadline).satisfiable:
                raise Disagreement(f"{session.name} refutes the rectified model")
    return rectified


def _with_named_categories(model: Model, when: Statement) -> tuple[Model, Constraint]:
    """Return the model with the unseen categories that a rule names listed, and its condition.

    The rule must not apply to the other unseen categories, so the named ones need their own codes.
    """
    names, unseen = model.inner.columns.names, when.unseen
    listed = with_categories(model, [(names[f], name) for f in unseen for name in unseen[f]])

    def renumbered(test: Condition | Relation) -> Constraint:
        if isinstance(test, Relation) or test.feature not in unseen:
            return test
        # The condition was written for one code, `first`, that stood for all the named ones.
        first, end = (len(version.features[test.feature].categories) for version in (model, listed))
        return test._replace(cuts=tuple(end - 1.0 if cut == first else cut for cut in test.cuts))

    return listed, with_atoms(AllOf(tuple(when.constraints)), renumbered)


def _forced(
    workspace: Workspace, body: TreeBody, label: int, deadline: Deadline
) -> tuple[TreeBody, Array]:
    """Choose a value for each tree, so that together they give a class.

    They are the leaves of an instance that has the class, if there is one. Otherwise the body may
    have to be rewritten to hold them, so it is returned too.
    """
    model, space = workspace.model, workspace.space
    found = workspace.oracle(space).find(anywhere(space), frozenset({label}), deadline)
    if isinstance(found, Found):
        leaves = model.inner.leaves_at(space, found.cells)
        return body, body.leaf_values[leaves]
    # No instance has the class, so there are no leaves to borrow.
    body, values = body.leaves_for_class(label)
    constant = body.with_trees(Trees.constants(len(body.trees)), values)
    if constant.decide(model.inner.table.on(np.zeros((1, len(space)))))[0] != label:
        raise ModelError(f"no leaves of these trees can give the class {model.classes[label]!r}")
    return body, values


def _verdict(space: Space, premise: Constraint, box: Box) -> Verdict:
    """Evaluate a premise on a box, in three-valued logic."""

    def atom(test: Condition | Relation) -> Verdict:
        assert isinstance(test, Condition)
        inside = box[test.feature] & space.axes[test.feature].cells(test)
        return bool(inside) if inside in (0, box[test.feature]) else test

    def negation(part: Verdict) -> Verdict:
        return part if isinstance(part, Condition) else not part

    def joined(decisive: bool, parts: list[Verdict]) -> Verdict:
        """Join parts of which one decides: a false one for `and`, and a true one for `or`."""
        if any(part is decisive for part in parts):
            return decisive
        return next((part for part in parts if isinstance(part, Condition)), not decisive)

    return evaluate(premise, atom, negation, partial(joined, False), partial(joined, True))


def _halves(space: Space, box: Box, condition: Condition) -> list[Box]:
    """Split a box into the parts where a condition is false and true.

    A box follows only the features of the premise, so a condition on another leaves it whole.
    """
    if (feature := condition.feature) not in box:
        return [box, box]
    inside = space.axes[feature].cells(condition)
    return [{**box, feature: box[feature] & side} for side in (~inside, inside)]


def _graft(
    model: Model,
    body: TreeBody,
    space: Space,
    premise: Constraint,
    conditions: Sequence[Condition],
    forced: Array,
    deadline: Deadline,
) -> tuple[Trees, Ints]:
    """Grow the new trees, by walking down the old ones with the box that reaches each node.

    A node at which the premise surely holds becomes a forced leaf. A leaf at which it may hold is
    split on one of its conditions. For each new node, the second result says where its value is, in
    the list of the old nodes' values followed by the forced ones.
    """
    old, values = body.trees, body.leaf_values
    test, low, high, tree = (array.tolist() for array in (old.test, old.low, old.high, old.tree))
    numbers = {condition: len(model.inner.conditions) + n for n, condition in enumerate(conditions)}
    sources, size = list(range(len(test))), len(test)
    # A leaf that already has the forced value needs no split.
    settled = (values == forced[old.tree]).reshape(size, -1).all(axis=1).tolist() if size else []
    verdicts: dict[tuple[int, ...], Verdict] = {}
    whole = {c.feature: space.axes[c.feature].everything for c in conditions}
    waiting = [(root, whole) for root in old.roots.tolist()]
    while waiting:
        deadline.check()
        node, box = waiting.pop()
        if (key := tuple(box.values())) not in verdicts:
            verdicts[key] = _verdict(space, premise, box)
        verdict, source = verdicts[key], sources[node]
        if verdict is True:
            test[node], sources[node] = LEAF, size + tree[source]
        elif verdict is not False and test[node] != LEAF:
            halves = _halves(space, box, model.inner.conditions[test[node]])
            sides = zip((low[node], high[node]), halves, strict=True)
            waiting += [(child, half) for child, half in sides if all(half.values())]
        elif verdict is not False and not settled[source]:
            if len(test) > MAX_NODES:
                raise LimitError(f"the rectified model would have more than {MAX_NODES:,} nodes")
            test[node], low[node], high[node] = numbers[verdict], len(test), len(test) + 1
            for half in _halves(space, box, verdict):
                waiting.append((len(test), half))
                for column, entry in ((test, LEAF), (low, 0), (high, 0), (sources, source)):
                    column.append(entry)
    trees, kept = Trees.build(old.roots, *map(np.array, (test, low, high)))
    return trees, np.array(sources, dtype=np.int64)[kept]


def _part(body: TreeBody, some: slice) -> tuple[Trees, Array]:
    """Return some of a body's trees, with their nodes' values."""
    trees, nodes = body.trees.some(some)
    return trees, body.leaf_values[nodes]


def _wrong_points(
    before: tuple[Trees, Array],
    after: tuple[Trees, Array],
    conditions: Sequence[Condition],
    space: Space,
    premise: Constraint,
    forced: Array,
) -> str:
    """Write the program whose solutions are the points on which some new trees are wrong."""
    numbers: dict[str, int] = {}

    def number(value: Any) -> int:
        return numbers.setdefault(repr(value), len(numbers))

    tested = {*before[0].test.tolist(), *after[0].test.tolist()} - {LEAF}
    used = {k: conditions[k] for k in sorted(tested)}
    uncut = (replace(a, cuts=()) if a.feature.kind == "numeric" else a for a in space.axes)
    space = Space(tuple(uncut)).refined([*used.values(), *conditions_in([premise])])
    facts, tests = constraint_facts(Knowledge(space, [premise]), "xl_premise")
    lines = [rules("points.lp", "trees.lp", "constraints.lp", "rectified.lp"), *cell_facts(space)]
    lines += [*facts, *condition_facts(space, [*used.items(), *tests])]
    lines += [f"xl_forced({tree},{number(value)})." for tree, value in enumerate(forced.tolist())]
    for name, (trees, values), shift in (("old", before, 0), ("new", after, len(before[1]))):
        lines += [f"root({name},{root + shift})." for root in trees.roots.tolist()]
        columns = (trees.tree, trees.test, trees.low + shift, trees.high + shift, values)
        rows = enumerate(zip(*(column.tolist() for column in columns), strict=True), shift)
        for node, (tree, test, low, high, value) in rows:
            leaf = f"xl_{name}({tree},{node},{number(value)})."
            lines.append(leaf if test == LEAF else f"decision({node},{test},{low},{high}).")
    return "\n".join(lines)
