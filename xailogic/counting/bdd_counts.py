"""Exact model counting by compiling a circuit into a binary decision diagram.

The diagram is built in the worker process. If OxiDD aborts there, the caller only gets `TooHard`.
"""

from collections.abc import Sequence
from functools import cache, reduce
from itertools import accumulate
from operator import or_

from xailogic.counting.bdd import (
    DiagramBuilder,
    Function,
    Quantifiers,
    inputs_by_feature,
    within_node_limit,
)
from xailogic.counting.effort import Effort
from xailogic.counting.isolation import count_in_worker
from xailogic.counting.passes import CellWeights
from xailogic.features.space import spans
from xailogic.models.semantics.boolean_circuit import BooleanCircuit
from xailogic.solvers.deadline import Deadline

_NODES_PER_STEP = 4
"""A step taken in Python uses as much of the effort as this many nodes."""


def count_assignments(
    circuit: BooleanCircuit,
    goal: int,
    order: Sequence[int],
    deadline: Deadline,
    effort: Effort,
    quantifiers: Quantifiers | None = None,
    care: int | None = None,
) -> int:
    """Count the assignments of the input terms in `order` that make the term `goal` true.

    `order` is the diagram's order of variables, and must list every input that `goal` reads.
    `care` is a term that `goal` implies: the rest of the circuit is only built where it holds.
    Raises `TooHard` past the effort, and `OutOfTime` at the deadline.
    """
    arguments = circuit, goal, order, quantifiers, care, deadline, effort
    return count_in_worker(_count_assignments, *arguments, deadline=deadline)


def weigh_by_diagram(
    terms: BooleanCircuit, goal: int, weights: CellWeights, deadline: Deadline, effort: Effort
) -> int:
    """Return the total weight of the instances on which the term `goal` holds.

    Each input of `terms` says that a feature lies in some cells. Raises `TooHard` past the effort,
    and `OutOfTime` at the deadline.
    """
    return count_in_worker(_weigh, terms, goal, weights, deadline, effort, deadline=deadline)


def _builder(variables: int, deadline: Deadline, effort: Effort) -> DiagramBuilder:
    return DiagramBuilder(variables, effort.nodes, effort.nodes // _NODES_PER_STEP, deadline)


def _count_assignments(
    circuit: BooleanCircuit,
    goal: int,
    order: Sequence[int],
    quantifiers: Quantifiers | None,
    care: int | None,
    deadline: Deadline,
    effort: Effort,
) -> int:
    """Do the work of `count_assignments`, in the worker."""
    levels = {term: level for level, term in enumerate(order)}
    with within_node_limit():
        builder = _builder(len(order), deadline, effort)

        def variable(term: int) -> Function:
            return builder.variable(levels[term])

        if care is None:
            function = builder.compile(circuit, goal, variable, quantifiers=quantifiers)
        else:
            region = builder.compile(circuit, care, variable, quantifiers=quantifiers)
            inside = builder.compile(circuit, goal, variable, quantifiers=quantifiers, care=region)
            function = region & inside
        return function.sat_count(len(order))


def _weigh(
    terms: BooleanCircuit, goal: int, weights: CellWeights, deadline: Deadline, effort: Effort
) -> int:
    """Do the work of `weigh_by_diagram`, in the worker.

    Each feature is encoded as a binary number, and each of its cells owns as many consecutive
    numbers as it weighs. So a plain count of assignments is the weighted count of instances.
    """
    read = inputs_by_feature(terms, [goal], lambda term: terms[term].numbers[0])
    cell_starts = [list(accumulate(cell_weights, initial=0)) for cell_weights in weights]
    digits: dict[int, range] = {}
    variables = 0
    for feature in dict.fromkeys([*read, *range(len(weights))]):
        width = (cell_starts[feature][-1] - 1).bit_length()
        digits[feature] = range(variables, variables + width)
        variables += width
    with within_node_limit():
        builder = _builder(variables, deadline, effort)

        @cache
        def before_cell(feature: int, cell: int) -> Function:
            return builder.less_than(digits[feature], cell_starts[feature][cell])

        def in_cells(term: int) -> Function:
            """Return the diagram of a term which says that a feature lies in some cells."""
            feature, cells = terms[term].numbers
            runs = (
                before_cell(feature, end) & ~before_cell(feature, first)
                for first, end in spans(cells)
            )
            return reduce(or_, runs)

        in_some_cell = builder.conjunction([before_cell(f, len(weights[f])) for f in digits])
        return (in_some_cell & builder.compile(terms, goal, in_cells)).sat_count(variables)
