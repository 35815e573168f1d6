"""Self-composition: two copies of a model in one program, on a pair of instances.

A property of pairs, such as fairness, then becomes a search for one solution.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from xailogic.arrays import Bools
from xailogic.encode.encoding import Encoding, tested_facts
from xailogic.encode.knowledge import Knowledge, evaluate
from xailogic.features.conditions import Condition
from xailogic.features.constraints import AllOf, AnyOf, Constraint, Not, Relation
from xailogic.features.space import Space, members
from xailogic.models.model import Model
from xailogic.models.sum_facts import sum_facts
from xailogic.models.sums import TreeSum, Way
from xailogic.models.sums.staircase import Staircases
from xailogic.models.sums.tree_sum import RULE_BITS
from xailogic.models.trees import Clashes, TreeBody, Trees
from xailogic.solvers.rules import rules


class Difference(NamedTuple):
    """How two instances, the first and the second, are to differ."""

    features: int
    """Where they may, as a bit mask."""
    clashes: Clashes
    """The pairs of classes that they may have."""
    direction: int = 0
    """1 if the one feature must be a greater number in the second, and -1 if a smaller one."""

    @classmethod
    def falling(cls, model: Model, features: int, direction: int = 0) -> Self:
        """The second has an earlier class. Without a direction, that is any change of class."""
        classes = range(len(model.classes))
        return cls(features, frozenset((a, b) for a in classes for b in range(a)), direction)


def reading(model: Model, trees: Trees, features: int) -> Bools:
    """Which of a model's trees read one of some features."""
    tested = np.array([features >> c.feature & 1 for c in model.conditions], dtype=bool)
    counts = np.bincount(trees.tree[trees.inner[tested[model.body.reads]]], minlength=len(trees))
    return np.asarray(counts > 0)


def pair_program(encoding: Encoding, difference: Difference) -> str:
    """The points `p` and `q` of an encoding of every class, with that difference."""
    lines = [encoding.program, rules("self_composition.lp")]
    lines += [f"xl_differing({feature})." for feature in members(difference.features)]
    lines += [f"xl_clash({a},{b})." for a, b in sorted(difference.clashes)]
    if difference.direction:
        (feature,) = members(difference.features)
        order = "p,q" if difference.direction > 0 else "q,p"
        lines.append(f"xl_below({order},{feature},{len(encoding.space.axes[feature].cuts) + 1}).")
    if encoding.model.tree_body:
        lines += ["xl_trees.", *tested_facts(encoding.model)]
    if (body := encoding.model.tree_body) and not body.is_one_tree:
        lines += _cancellation(encoding, body, difference)
    return "\n".join(lines)


def _cancellation(encoding: Encoding, body: TreeBody, difference: Difference) -> Iterator[str]:
    trees, affected = body.trees, reading(encoding.model, body.trees, difference.features)
    staircases = Staircases(trees, "twin({})")
    steps = partial(staircases.steps, np.flatnonzero(affected))
    yield "xl_levered."
    yield from (f"xl_common({node})." for node in np.flatnonzero(~affected[trees.tree]).tolist())
    for heights in body.levers(difference.clashes):
        yield from (f"xl_lever({step})." for _, step in steps(heights)[0])
    if isinstance(body, TreeSum):
        yield from _gaps(body, body.ways(encoding.wanted), difference, affected, staircases)
    yield from staircases.new_facts()


def _gaps(
    body: TreeSum, ways: list[Way], difference: Difference, affected: Bools, staircases: Staircases
) -> Iterator[str]:
    """Where one sum is high on `p` and low on `q`, the affected trees make up the gap."""
    trees, steps = body.trees, partial(staircases.steps, np.flatnonzero(affected))
    needed = body.comparisons(ways, RULE_BITS)
    numbers = {need: number for number, need in enumerate(needed)}
    opposed = {
        (numbers[ours], numbers[theirs])
        for first, second in product(ways, repeat=2)
        if (first.label, second.label) in difference.clashes
        for ours, theirs in product(first.needs, second.needs)
        if (ours.plus, ours.minus) == (theirs.minus, theirs.plus)
    }
    comparisons = list(needed.values())
    for s, t in sorted(opposed):
        ours, theirs = comparisons[s], comparisons[t]
        both = ours.weights + theirs.weights
        common = sum(int(both[trees.leaves_by_tree[t]].max()) for t in np.flatnonzero(~affected))
        (first, low), (second, high) = steps(ours.weights), steps(theirs.weights)
        yield f"xl_opposed({s},{t})."
        yield from (f"xl_mirrored({step})." for _, step in second)
        terms = [*first, *((rise, f"on_q({step})") for rise, step in second)]
        yield from sum_facts(
            f"gap({s},{t})", terms, ours.bound + theirs.bound - common - low - high
        )


def joint_knowledge(knowledge: Knowledge, features: int) -> Knowledge:
    """The knowledge about two instances at once: the second's own features follow all the first's.

    The two then have equal values elsewhere, and not only equal cells.
    """
    axes = knowledge.space.axes
    copies = {feature: len(axes) + n for n, feature in enumerate(members(features))}

    def atom(test: Condition | Relation) -> Constraint:
        if isinstance(test, Condition):
            return test._replace(feature=copies.get(test.feature, test.feature))
        return replace(test, terms=tuple(sorted((copies.get(f, f), a) for f, a in test.terms)))

    second = [
        evaluate(
            part, atom, Not, lambda parts: AllOf(tuple(parts)), lambda parts: AnyOf(tuple(parts))
        )
        for part in knowledge.parts
    ]
    return Knowledge(Space((*axes, *(axes[f] for f in copies))), [*knowledge.parts, *second])
