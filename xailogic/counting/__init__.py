"""Exact model counting (#SAT): how many instances, one cell for each feature, have some class.

`count_instances` is the way in. It takes a direct pass where the model's language has one, unfolds
a sum of floats into one tree, and otherwise compiles a binary decision diagram.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from xailogic.counting.effort import FULL, Effort, TooHard
from xailogic.counting.passes import CellWeights, circuit_mass, tree_mass
from xailogic.counting.unfolding import Wanted, one_tree
from xailogic.encode.knowledge import Knowledge, evaluate
from xailogic.features.conditions import Condition
from xailogic.features.constraints import Constraint
from xailogic.features.space import Space
from xailogic.models.terms import Terms
from xailogic.solvers.deadline import NEVER, Deadline

__all__ = ["Effort", "TooHard", "Wanted", "constraint_term", "count_instances"]


def count_instances(
    space: Space,
    wanted: Sequence[Wanted] = (),
    constraints: Iterable[Constraint] = (),
    weights: Mapping[int, Sequence[int]] | None = None,
    deadline: Deadline = NEVER,
    effort: Effort = FULL,
) -> int:
    """The instances that satisfy the constraints, and to which each model gives a wanted class.

    `space` must have the cuts of the models and the constraints. An instance counts as the product
    of its cells' whole `weights`, which are 1 for a feature that is not listed. Raises `TooHard`
    past the effort or if the constraints relate numeric features, and `OutOfTime` at the deadline.
    """
    knowledge, masses = Knowledge(space, constraints), []
    for feature, axis in enumerate(space.axes):
        own = (weights or {}).get(feature, [1] * axis.size)
        allowed = knowledge.within.get(feature, -1)
        masses.append([weight * (allowed >> cell & 1) for cell, weight in enumerate(own)])
    total = math.prod(map(sum, masses))
    if not total or not (wanted or knowledge.tangled):
        return total
    terms = Terms(space)
    needs = [constraint_term(terms, part) for part in knowledge.tangled]
    trees = [w for w in wanted if w.model.body.sums_floats or w.model.body.is_one_tree]
    if len(trees) > 1 or any(not model.body.is_one_tree for model, _ in trees):
        box = [sum(1 << cell for cell, weight in enumerate(own) if weight) for own in masses]
        unfolded = Wanted(one_tree(trees, space, deadline, effort, box), {1})
        wanted = [unfolded, *(part for part in wanted if part not in trees)]
    if len(wanted) == 1 and wanted[0].model.body.is_one_tree and not needs:
        return tree_mass(wanted[0].model, space, wanted[0].classes, masses)
    for model, classes in wanted:
        given = model.class_terms(terms, staircase=True)
        needs.append(terms.any_of([given[label] for label in classes]))
    return _mass(terms, terms.all_of(needs), masses, deadline, effort)


def _mass(terms: Terms, goal: int, weights: CellWeights, deadline: Deadline, effort: Effort) -> int:
    with suppress(TooHard):
        return circuit_mass(terms, goal, weights)
    from xailogic.counting.bdd_counts import weigh_by_diagram

    return weigh_by_diagram(terms, goal, weights, deadline, effort)


def constraint_term(terms: Terms, constraint: Constraint) -> int:
    def atom(test: object) -> int:
        if not isinstance(test, Condition):
            raise TooHard("a constraint compares numeric features with each other")
        return terms.within(test.feature, terms.space.axes[test.feature].cells(test))

    return evaluate(constraint, atom, int.__neg__, terms.all_of, terms.any_of)
