"""Circuits in decomposable negation normal form (DNNF).

See Darwiche, "Decomposable Negation Normal Form" (Journal of the ACM, 2001). Negation applies only
to inputs, and *decomposable* means that no two children of a conjunction share an input.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from xailogic.arrays import Ints
from xailogic.errors import ModelError
from xailogic.features.conditions import Truth
from xailogic.models.body import Body, BodyRules
from xailogic.models.circuits import Circuit, Gate
from xailogic.models.facts.parsing import FactTables, children_first, declared, in_order
from xailogic.models.formulas.literals import literal_arguments, literal_reader, literal_term
from xailogic.models.semantics.terms import Terms


class DnnfNode(NamedTuple):
    """A node of a DNNF. A conjunction of nothing is true, and a disjunction of nothing is false."""

    kind: Literal["literal", "conjunction", "disjunction"]
    parts: tuple[int, ...]
    """Its one literal, or the positions of its children."""


def check_nodes(nodes: Sequence[DnnfNode], names: Sequence[object]) -> None:
    """Refuse nodes that are not decomposable, or that do not come after their children.

    `names` are what an error calls the nodes.
    """
    last_parent = {}
    for number, (kind, parts) in enumerate(nodes):
        if kind == "literal":
            if len(parts) != 1 or not parts[0]:
                raise ModelError(f"node {names[number]} must hold one literal, which is not 0")
        elif parts and not 0 <= min(parts) <= max(parts) < number:
            raise ModelError(f"node {names[number]} is on a cycle, or its child is not before it")
        else:
            last_parent.update(dict.fromkeys(parts, number))
    variables = sorted({abs(parts[0]) for kind, parts in nodes if kind == "literal"})
    place = {variable: position for position, variable in enumerate(variables)}
    # The variables below each node, as a bit mask, kept only until its last parent.
    variables_below: dict[int, int] = {}
    for number, (kind, parts) in enumerate(nodes):
        if kind == "literal":
            continue
        seen = 0
        for child in dict.fromkeys(parts):
            if nodes[child].kind == "literal":
                child_variables = 1 << place[abs(nodes[child].parts[0])]
            else:
                child_variables = (
                    variables_below.pop(child)
                    if last_parent[child] == number
                    else variables_below[child]
                )
            if kind == "conjunction" and (shared := seen & child_variables):
                raise ModelError(
                    f"node {names[number]} is not decomposable: two of its children read"
                    f" input {variables[shared.bit_length() - 1] - 1} (counting from 0)"
                )
            seen |= child_variables
        variables_below[number] = seen


@dataclass(frozen=True, eq=False)
class Dnnf(Body):
    """A decomposable circuit of AND and OR over literals. It gives class 1 where it is true."""

    nodes: tuple[DnnfNode, ...]
    """Children come before their parents."""
    output: int

    def __post_init__(self) -> None:
        check_nodes(self.nodes, range(len(self.nodes)))
        if not 0 <= self.output < len(self.nodes):
            raise ModelError(f"the output is node {self.output}, which does not exist")

    @property
    def language(self) -> str:
        return "dnnf"

    @cached_property
    def size(self) -> int:
        return sum(len(parts) for kind, parts in self.nodes if kind != "literal")

    @property
    def width(self) -> int:
        return self._circuit.width

    @cached_property
    def reads(self) -> Ints:
        literals = [parts[0] for kind, parts in self.nodes if kind == "literal"]
        return abs(np.array(literals, dtype=np.int64)) - 1

    @cached_property
    def _circuit(self) -> Circuit:
        """The same function as a threshold circuit, which predicts a whole level at a time."""
        inputs = int(self.reads.max(initial=-1)) + 1
        gates = []
        for kind, parts in self.nodes:
            if kind == "literal":
                gates.append(Gate((abs(parts[0]) - 1,), (1 if parts[0] > 0 else -1,), 0))
            else:
                sources = [inputs + child for child in dict.fromkeys(parts)]
                least = len(sources) if kind == "conjunction" else 1
                gates.append(Gate.counting(sources, [1] * len(sources), least))
        return Circuit("th", inputs, tuple(gates), inputs + self.output)

    def decide(self, truth: Truth) -> Ints:
        return self._circuit.decide(truth)

    def facts(self) -> Iterator[str]:
        for number, (kind, parts) in enumerate(self.nodes):
            if kind == "literal":
                yield f"literal({number},{literal_arguments(parts[0])})."
            else:
                yield f"{kind}({number})."
                yield from (f"child({number},{child})." for child in dict.fromkeys(parts))
        yield f"output({self.output})."

    def lines(self, variables: int, spelling: Mapping[int, int]) -> Iterator[str]:
        """Yield the lines of a file in c2d's format, whose last node is the output.

        `spelling` gives the literal that the file has for each of the formula's own.
        """
        nodes = self.nodes[: self.output + 1]
        edges = sum(len(parts) for kind, parts in nodes if kind != "literal")
        yield f"nnf {len(nodes)} {edges} {variables}"
        for kind, parts in nodes:
            start = {"literal": "L", "conjunction": "A {}", "disjunction": "O 0 {}"}[kind]
            listed = [spelling[parts[0]]] if kind == "literal" else parts
            yield " ".join([start.format(len(parts)), *map(str, listed)])

    def rules(self, wanted: Collection[int] | None = None) -> BodyRules:
        return BodyRules(("dnnf.lp",), self.facts)

    def terms(self, terms: Terms, inputs: Sequence[int], staircase: bool) -> Mapping[int, int]:
        """Build an SMT term for each node, and return the term under which each class is given."""
        nodes: list[int] = []
        for kind, parts in self.nodes:
            if kind == "literal":
                nodes.append(literal_term(inputs, parts[0]))
            else:
                join = terms.all_of if kind == "conjunction" else terms.any_of
                nodes.append(join([nodes[child] for child in parts]))
        return {0: -nodes[self.output], 1: nodes[self.output]}


def ordered_dnnf(
    nodes: Mapping[Any, DnnfNode], children: Mapping[Any, Sequence[Any]], output: Any
) -> Dnnf:
    """Build a DNNF from named nodes in any order.

    Among `nodes`, only the literals have their `parts`. The others get theirs from `children`.
    """
    names = children_first({name: children.get(name, ()) for name in nodes}, "node")
    place = {name: number for number, name in enumerate(names)}
    ordered = tuple(
        DnnfNode(
            nodes[name].kind, nodes[name].parts or tuple(place[c] for c in children.get(name, ()))
        )
        for name in names
    )
    try:
        return Dnnf(ordered, place[output])
    except ModelError:
        # Report the same fault again, under the name that the file has for the node.
        check_nodes(ordered, names)
        raise


def read_dnnf(facts: FactTables, inputs: int) -> Dnnf:
    """Read a DNNF from its facts, over so many conditions."""
    literal = literal_reader(inputs)
    literals = facts.keyed("literal", 3, lambda *given: DnnfNode("literal", (literal(*given),)))
    ands = facts.keyed("conjunction", 1, lambda: DnnfNode("conjunction", ()))
    ors = facts.keyed("disjunction", 1, lambda: DnnfNode("disjunction", ()))
    if twice := sorted(literals.keys() & (ands | ors).keys() | ands.keys() & ors.keys()):
        raise ModelError(f"node {twice[0]} is of two kinds")
    nodes = literals | ands | ors
    children: dict[str, list[str]] = {name: [] for name in ands | ors}
    parent = declared(children, "conjunction or disjunction")
    node = declared({name: name for name in nodes}, "node")
    facts.take("child", 2, lambda above, below: parent(above).append(node(below)))
    sorted_nodes = {name: nodes[name] for name in in_order(nodes)}
    return ordered_dnnf(sorted_nodes, children, facts.single("output", node))
