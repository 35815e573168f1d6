"""Self-composition: two copies of a model in one program, on a pair of instances.

A property of pairs, such as fairness, then becomes a search for one solution (Barthe, D'Argenio and
Rezk, CSFW 2004). The two instances are the points `p` and `q` of `self_composition.lp`.

For a sum of trees the program also gets implied constraints. They change no answer, but they let a
solver see that the trees which read no differing feature cancel, so that only the *affected* trees
can carry the pair across a boundary between classes.

A *clash* is a pair of classes, the first instance's and the second's, that breaks the property. A
*way* to a class is a conjunction of inequalities on the sum, and a *staircase* is the order
encoding of one tree's leaf weights.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from xailogic.arrays import Bools
from xailogic.encode.encoding import Encoding, tested_facts
from xailogic.encode.knowledge import Knowledge, with_atoms
from xailogic.features.conditions import Condition
from xailogic.features.constraints import Constraint, Relation
from xailogic.features.space import Space, members
from xailogic.models.facts.weighted_sums import sum_facts
from xailogic.models.model import Model
from xailogic.models.sums import TreeSum, Way
from xailogic.models.sums.staircase import Staircases
from xailogic.models.sums.tree_sum import RULE_BITS
from xailogic.models.trees import Clashes, TreeBody, Trees
from xailogic.solvers.rules import rules


class Difference(NamedTuple):
    """How two instances, the first and the second, are to differ."""

    features: int
    """The features in which they may differ, as a bit mask."""
    clashes: Clashes
    """The pairs of classes that they may have."""
    direction: int = 0
    """1 if the one feature must be a greater number in the second, and -1 if a smaller one."""

    @classmethod
    def falling(cls, model: Model, features: int, direction: int = 0) -> Self:
        """Ask for a second instance whose class comes earlier than the first's.

        Without a direction the two can swap, so that is any change of class.
        """
        classes = range(len(model.classes))
        return cls(features, frozenset((a, b) for a in classes for b in range(a)), direction)


def reading(model: Model, trees: Trees, features: int) -> Bools:
    """Mark the trees of a model that read one of some features."""
    tested = np.array([features >> c.feature & 1 for c in model.inner.conditions], dtype=bool)
    counts = np.bincount(
        trees.tree[trees.inner[tested[model.inner.body.reads]]], minlength=len(trees)
    )
    return np.asarray(counts > 0)


def pair_program(encoding: Encoding, difference: Difference) -> str:
    """Write the program for a pair with some difference. The encoding must have every class."""
    lines = [encoding.program, rules("self_composition.lp")]
    lines += [f"xl_differing({feature})." for feature in members(difference.features)]
    lines += [f"xl_clash({a},{b})." for a, b in sorted(difference.clashes)]
    if difference.direction:
        (feature,) = members(difference.features)
        order = "p,q" if difference.direction > 0 else "q,p"
        lines.append(f"xl_below({order},{feature},{len(encoding.space.axes[feature].cuts) + 1}).")
    if body := encoding.model.inner.tree_body:
        lines += ["xl_trees.", *tested_facts(encoding.model)]
        if not body.is_one_tree:
            lines += _cancellation(encoding, body, difference)
    return "\n".join(lines)


def _cancellation(encoding: Encoding, body: TreeBody, difference: Difference) -> Iterator[str]:
    """Yield the facts by which unaffected trees cancel, and an affected one must favour `p`."""
    trees, affected = body.trees, reading(encoding.model, body.trees, difference.features)
    staircases = Staircases(trees, "twin({})")
    steps = partial(staircases.steps, np.flatnonzero(affected))
    yield "xl_levered."
    yield from (f"xl_common({node})." for node in np.flatnonzero(~affected[trees.tree]).tolist())
    for heights in body.clash_rankings(difference.clashes):
        yield from (f"xl_lever({step})." for _, step in steps(heights)[0])
    if isinstance(body, TreeSum):
        yield from _opposed_sums(body, body.ways(encoding.wanted), difference, affected, staircases)
    yield from staircases.new_facts()


def _opposed_sums(
    body: TreeSum, ways: list[Way], difference: Difference, affected: Bools, staircases: Staircases
) -> Iterator[str]:
    """Yield a combined sum for each two inequalities that pull the same scores opposite ways.

    If one holds on `p` and the other on `q`, so does their sum. Each unaffected tree gives both
    points the same leaf, so its part of that sum is bounded, and the affected trees owe the rest.
    """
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
    for on_p, on_q in sorted(opposed):
        ours, theirs = comparisons[on_p], comparisons[on_q]
        both = ours.weights + theirs.weights
        unaffected = np.flatnonzero(~affected)
        common = sum(int(both[trees.leaves_by_tree[tree]].max()) for tree in unaffected)
        (p_steps, p_base), (q_steps, q_base) = steps(ours.weights), steps(theirs.weights)
        yield f"xl_opposed({on_p},{on_q})."
        yield from (f"xl_mirrored({step})." for _, step in q_steps)
        terms = [*p_steps, *((rise, f"on_q({step})") for rise, step in q_steps)]
        bound = ours.bound + theirs.bound - common - p_base - q_base
        yield from sum_facts(f"gap({on_p},{on_q})", terms, bound)


def joint_knowledge(knowledge: Knowledge, features: int) -> Knowledge:
    """Return the knowledge about two instances that may differ in some features.

    The second instance gets its own copy of each of those, after all the first one's features. The
    two share every other feature, so they have equal values there, and not only equal cells.
    """
    axes = knowledge.space.axes
    copies = {feature: len(axes) + n for n, feature in enumerate(members(features))}

    def atom(test: Condition | Relation) -> Constraint:
        if isinstance(test, Condition):
            return test._replace(feature=copies.get(test.feature, test.feature))
        return replace(test, terms=tuple(sorted((copies.get(f, f), a) for f, a in test.terms)))

    second = [with_atoms(part, atom) for part in knowledge.parts]
    return Knowledge(Space((*axes, *(axes[f] for f in copies))), [*knowledge.parts, *second])
