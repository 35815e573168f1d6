"""Reading a DNNF in the output formats of the knowledge compilers c2d and d4.

A DNNF is a circuit in decomposable negation normal form (see `models/formulas/dnnf.py`).
"""

from collections.abc import Sequence

from xailogic.errors import ModelError
from xailogic.formats.dimacs import check_variables, content_lines, integers
from xailogic.models.formulas import DnnfNode, ordered_dnnf
from xailogic.models.model import Model, boolean_model

_Lines = Sequence[tuple[int, list[str]]]
_AND, _OR = DnnfNode("conjunction", ()), DnnfNode("disjunction", ())


def read(text: str) -> Model:
    """Read a model from text in either format. Variable 1 becomes the feature x0."""
    if not (lines := list(content_lines(text))):
        raise ModelError("line 1: expected 'nnf NODES EDGES VARIABLES', or a node of d4's format")
    return _read_c2d(lines) if lines[0][1][0] == "nnf" else _read_d4(lines)


def _read_c2d(lines: _Lines) -> Model:
    """Read c2d's format, which has a header and then a node on each line, children first.

    A node is `L literal`, `A count children...` or `O variable count children...`. The last one is
    the output.
    """
    top, header = lines[0]
    if len(header) != 4:
        raise ModelError(f"line {top}: expected 'nnf NODES EDGES VARIABLES'")
    count, _, variables = integers(top, header[1:])
    check_variables(top, variables)
    if count != len(lines) - 1 or not count:
        raise ModelError(f"line {top} announces {count} nodes, but the file has {len(lines) - 1}")
    names = [f"{position} (line {number})" for position, (number, _) in enumerate(lines[1:])]
    nodes, children = {}, {}
    for position, (number, (kind, *words)) in enumerate(lines[1:]):
        numbers = integers(number, words)
        if kind == "O":
            # The variable that the node decides on is only a hint.
            numbers = numbers[1:]
        if kind == "L" and len(numbers) == 1:
            if not 0 < abs(numbers[0]) <= variables:
                raise ModelError(f"line {number}: there is no variable {abs(numbers[0])}")
            nodes[names[position]] = DnnfNode("literal", (numbers[0],))
        elif kind in ("A", "O") and numbers[:1] == [len(numbers) - 1]:
            if misplaced := [child for child in numbers[1:] if not 0 <= child < position]:
                raise ModelError(
                    f"line {number}: node {position} is on a cycle, or its child {misplaced[0]}"
                    " does not come before it"
                )
            nodes[names[position]] = _AND if kind == "A" else _OR
            children[names[position]] = [names[child] for child in numbers[1:]]
        else:
            raise ModelError(
                f"line {number}: expected 'L literal', 'A count ...' or 'O 0 count ...'"
            )
    return boolean_model(variables, ordered_dnnf(nodes, children, names[-1]))


def _read_d4(lines: _Lines) -> Model:
    """Read d4's format, in which node 1 is the output.

    A line such as `o 1 0` declares a node: `a` is AND, `o` is OR, `t` is true and `f` is false. A
    line `parent child literals... 0` is an arc.
    """
    kinds = {"a": _AND, "t": _AND, "o": _OR, "f": _OR}
    nodes: dict[object, DnnfNode] = {}
    children: dict[object, list[object]] = {}
    arcs, variables = [], 0
    for number, words in lines:
        declares_node = words[0] in kinds
        numbers = integers(number, words[1:] if declares_node else words)
        ends_at_zero = numbers[-1:] == [0] and 0 not in numbers[:-1]
        if not ends_at_zero or not (len(numbers) == 2 if declares_node else len(numbers) > 2):
            raise ModelError(f"line {number}: expected 'o NODE 0' or 'PARENT CHILD LITERALS 0'")
        if not declares_node:
            arcs.append((number, numbers[:-1]))
        elif numbers[0] in nodes:
            raise ModelError(f"line {number}: node {numbers[0]} is given twice")
        else:
            nodes[numbers[0]] = kinds[words[0]]
            if words[0] in "ao":
                children[numbers[0]] = []
    for number, (parent, child, *literals) in arcs:
        if parent not in children:
            raise ModelError(f"line {number}: node {parent} is not an 'a' or an 'o' node")
        if child not in nodes:
            raise ModelError(f"line {number}: node {child} does not exist")
        arc = f"on line {number}"
        if literals:
            # An arc with literals stands for their conjunction with its child.
            variables = max(variables, *map(abs, literals))
            check_variables(number, variables)
            named = {f"literal {literal}": DnnfNode("literal", (literal,)) for literal in literals}
            nodes.update({**named, arc: _AND}.items())
            children[arc] = [*named, child]
        children[parent].append(arc if literals else child)
    if 1 not in nodes:
        raise ModelError("node 1, which is the output, does not exist")
    return boolean_model(variables, ordered_dnnf(nodes, children, 1))
