"""Boolean functions that are small in one model language and exponentially large in another.

They are the examples that separate the languages in de Colnet and Marquis, "On Translations between
ML Models for XAI Purposes" (IJCAI 2023). Each is built in a language where it is small.
"""

import numbers

import numpy as np

from xailogic.errors import ModelError
from xailogic.models.formulas import Dnnf, DnnfNode, NormalForm
from xailogic.models.model import Model, boolean_model
from xailogic.models.sums import Vote
from xailogic.models.trees import Trees

_Tree = int | tuple[int, "_Tree", "_Tree"]
"""A leaf's value, or an input followed by the subtrees for its values 0 and 1."""


def majority(n: int) -> Model:
    """Build the function "at least ⌊n/2⌋ of n inputs are 1", as a random forest.

    Parameters
    ----------
    n : int
        The number of inputs.

    Returns
    -------
    Model
        A forest with a one-test tree for each input, and the classes 0 and 1.

    Raises
    ------
    ModelError
        If `n` is not a positive whole number.

    Examples
    --------
    >>> from xailogic.models.families import majority
    >>> majority(4).predict([[1, 0, 0, 0], [1, 0, 1, 0]]).tolist()
    [0, 1]
    """
    _check_size(n)
    stumps: list[_Tree] = [(index, -1, 1) for index in range(n)]
    if n % 2:
        # One more vote for class 1 lowers the count that is needed to ⌊n/2⌋.
        stumps.append(1)
    trees, leaves = _as_trees(stumps)
    return boolean_model(n, Vote(trees, "rf", leaves, (1,) * len(trees)))


def parity(n: int) -> Model:
    """Build the function "an odd number of n inputs are 1", as a DNNF.

    Parameters
    ----------
    n : int
        The number of inputs.

    Returns
    -------
    Model
        A DNNF whose size is linear in `n`, with the classes 0 and 1.

    Raises
    ------
    ModelError
        If `n` is not a positive whole number.

    Examples
    --------
    >>> from xailogic.models.families import parity
    >>> parity(3).predict([[1, 1, 0], [1, 1, 1]]).tolist()
    [0, 1]
    """
    _check_size(n)
    nodes: list[DnnfNode] = []

    def add(node: DnnfNode) -> int:
        nodes.append(node)
        return len(nodes) - 1

    def either(first: tuple[int, int], second: tuple[int, int]) -> int:
        """Add a node for the disjunction of two conjunctions, and return its position."""
        sides = tuple(add(DnnfNode("conjunction", side)) for side in (first, second))
        return add(DnnfNode("disjunction", sides))

    even, odd = add(DnnfNode("literal", (-1,))), add(DnnfNode("literal", (1,)))
    for variable in range(2, n + 1):
        zero, one = add(DnnfNode("literal", (-variable,))), add(DnnfNode("literal", (variable,)))
        even, odd = either((zero, even), (one, odd)), either((zero, odd), (one, even))
    return boolean_model(n, Dnnf(tuple(nodes), odd))


def goldmann_hastad_razborov(n: int) -> Model:
    """Build the function p(X, Y) of Goldmann, Håstad and Razborov, as boosted trees.

    It is 1 where 1 + Σ 2^i y'_j (x'_{i,2j-1} + x'_{i,2j}) < 0, with x' = 1 - 2x and y' = 1 - 2y.
    Its weights grow exponentially with n.

    Parameters
    ----------
    n : int
        The size. The inputs are X, in n rows of 4n, followed by the 2n of Y.

    Returns
    -------
    Model
        Boosted trees with the classes 0 and 1.

    Raises
    ------
    ModelError
        If `n` is not a positive whole number.

    Examples
    --------
    >>> from xailogic.models.families import goldmann_hastad_razborov
    >>> model = goldmann_hastad_razborov(2)
    >>> model.language, len(model.features)
    ('bt', 20)
    """
    _check_size(n)
    differences: list[_Tree] = [
        (4 * n * n + column // 2, (4 * n * row + column, -1, 1), (4 * n * row + column, 1, -1))
        for row in range(n)
        for column in range(4 * n)
    ]
    trees, leaves = _as_trees([*differences, -1])
    weights = (*(2 ** (row + 1) for row in range(n) for _ in range(4 * n)), 2)
    return boolean_model(4 * n * n + 2 * n, Vote(trees, "bt", leaves, weights))


def disjoint_pairs(n: int) -> Model:
    """Build the function "both inputs of at least one of n pairs are 1", as a DNF.

    Parameters
    ----------
    n : int
        The number of pairs. The first is x0 and x1, the second x2 and x3, and so on.

    Returns
    -------
    Model
        A DNF with a term for each pair, and the classes 0 and 1.

    Raises
    ------
    ModelError
        If `n` is not a positive whole number.

    Examples
    --------
    >>> from xailogic.models.families import disjoint_pairs
    >>> disjoint_pairs(2).predict([[0, 1, 1, 0], [0, 0, 1, 1]]).tolist()
    [0, 1]
    """
    _check_size(n)
    return boolean_model(2 * n, NormalForm("dnf", tuple((2 * k + 1, 2 * k + 2) for k in range(n))))


def _check_size(n: int) -> None:
    if not isinstance(n, numbers.Integral) or n < 1:
        raise ModelError(f"a family's size must be a positive whole number, not {n!r}")


def _as_trees(roots: list[_Tree]) -> tuple[Trees, np.typing.NDArray[np.object_]]:
    """Convert nested tuples to `Trees`, and the value of each node that is a leaf."""
    trees, nodes = Trees.unfold(roots, lambda node: node if isinstance(node, tuple) else None)
    return trees, np.array([0 if isinstance(node, tuple) else node for node in nodes], object)
