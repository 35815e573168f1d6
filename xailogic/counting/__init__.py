"""Exact model counting (#SAT): how many instances have a given class.

An instance here is a choice of one cell for each feature, so there are finitely many.
`count_instances` is the entry point, and uses the cheapest method that applies:

- `passes` counts in one pass over a decision tree or a deterministic DNNF;
- `unfolding` first turns a trained ensemble into one decision tree;
- `bdd_counts` compiles anything else into a binary decision diagram, built by `bdd`.

Where the exact count is out of reach, `bounds` proves a least and a greatest value for it. It works
on the `events` of `model_events`, whose chances it bounds in `boxes`.

`ganak` counts the models of clauses for queries and logic programs. Its count is probabilistic.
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
from xailogic.features.space import CellSet, Space, mask_of
from xailogic.models.body import needs_cells
from xailogic.models.semantics.terms import Terms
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
    """Count the instances that satisfy the constraints and get a wanted class from each model.

    `space` must have the cuts of the models and of the constraints. `weights` gives a whole number
    for each cell of some features, and an instance counts as the product of its cells' weights. The
    cells of other features weigh 1.

    Raises `TooHard` past the effort, or if a constraint compares two numeric features. Raises
    `OutOfTime` at the deadline.
    """
    if not all(part.model.inner.body.has_cells for part in wanted):
        raise needs_cells("counting")
    knowledge = Knowledge(space, constraints)
    cell_weights = _allowed_weights(space, knowledge.within, weights or {})
    total = math.prod(map(sum, cell_weights))
    if not total or not (wanted or knowledge.tangled):
        return total
    terms = Terms(space)
    required = [constraint_term(terms, constraint) for constraint in knowledge.tangled]
    trees = [
        part
        for part in wanted
        if part.model.inner.body.sums_floats or part.model.inner.body.is_one_tree
    ]
    if len(trees) > 1 or any(not model.inner.body.is_one_tree for model, _ in trees):
        box = [mask_of(cell for cell, weight in enumerate(row) if weight) for row in cell_weights]
        unfolded = Wanted(one_tree(trees, space, deadline, effort, box), {1})
        wanted = [unfolded, *(part for part in wanted if part not in trees)]
    if len(wanted) == 1 and wanted[0].model.inner.body.is_one_tree and not required:
        return tree_mass(wanted[0].model, space, wanted[0].classes, cell_weights)
    for model, classes in wanted:
        class_terms = model.inner.class_terms(terms, staircase=True)
        required.append(terms.any_of([class_terms[label] for label in classes]))
    return _mass(terms, terms.all_of(required), cell_weights, deadline, effort)


def _allowed_weights(
    space: Space, allowed: Mapping[int, CellSet], weights: Mapping[int, Sequence[int]]
) -> CellWeights:
    """Return a weight for every cell of every feature, which is 0 if the cell is not allowed."""
    result = []
    for feature, axis in enumerate(space.axes):
        given, cells = weights.get(feature, [1] * axis.size), allowed.get(feature, axis.everything)
        result.append([weight if cells >> cell & 1 else 0 for cell, weight in enumerate(given)])
    return result


def _mass(terms: Terms, goal: int, weights: CellWeights, deadline: Deadline, effort: Effort) -> int:
    """Return the weighted count of a term: in one pass if it is a d-DNNF, or else by a diagram."""
    with suppress(TooHard):
        return circuit_mass(terms, goal, weights)
    from xailogic.counting.bdd_counts import weigh_by_diagram

    return weigh_by_diagram(terms, goal, weights, deadline, effort)


def constraint_term(terms: Terms, constraint: Constraint) -> int:
    """Return the term that holds where a constraint of the background knowledge does.

    Raises `TooHard` if the constraint compares numeric features, which cells cannot express.
    """

    def atom(test: object) -> int:
        if not isinstance(test, Condition):
            raise TooHard("a constraint compares numeric features with each other")
        return terms.within(test.feature, terms.space.axes[test.feature].cells(test))

    return evaluate(constraint, atom, int.__neg__, terms.all_of, terms.any_of)
