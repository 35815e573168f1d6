"""Write a quantified circuit for stock solvers: as a disjunctive logic program, or as clauses.

The program states its universal level by saturation (Eiter and Gottlob, 1995). The clauses are
those of Plaisted and Greenbaum (1986), which define each gate only in the polarities that are
needed.

A node's *level* is the deepest block of the quantifier prefix that it depends on. Level 0 is
existential, and the levels alternate from there.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from xailogic.dtfoil.export.prenex import PrenexCircuit
from xailogic.dtfoil.solving.circuit import ON
from xailogic.solvers import Term
from xailogic.solvers.constraints import AtLeast, Clause
from xailogic.solvers.export import GroundFormula
from xailogic.solvers.rules import rules

NO_PROGRAM = GroundFormula(1, [[1]], (), {}, (), ())
"""A formula with only the variable 1, which is always true."""


def _as_sum(circuit: PrenexCircuit, literal: int) -> tuple[list[Term], int]:
    """Express a gate or its negation as weighted literals, and the bound that they must reach."""
    kind, parts, numbers = circuit[literal]
    if kind == "sum":
        *weights, bound = numbers
    else:
        weights, bound = [1] * len(parts), len(parts)
    if literal > 0:
        return list(zip(weights, parts, strict=True)), bound
    return [(w, -part) for w, part in zip(weights, parts, strict=True)], sum(weights) - bound + 1


def saturated(
    circuit: PrenexCircuit, goal: int, shown: Mapping[str, int], costs: Sequence[Sequence[Term]]
) -> Iterator[str]:
    """Yield the rules for a goal that has only the levels 0 and 1, using `saturation.lp`.

    Level 0 is guessed as usual. A gate at level 1 is derived for each polarity by positive rules,
    which saturation requires.
    """
    needed = [goal, *shown.values(), *(literal for level in costs for _, literal in level)]
    levels = circuit.levels(needed)

    def name(literal: int) -> str:
        return f"xl_true({literal})" if levels[abs(literal)] else circuit.name(literal)

    def follows(literal: int, *body: int) -> str:
        if len(body) in (1, 2) and all(levels[abs(b)] for b in body):
            return f"xl_follows({','.join(map(str, (literal, *body)))})."
        return f"{name(literal)} :- {', '.join(map(name, body))}."

    yield from (rules("saturation.lp"), "#defined xl_part/1.")
    for node, level in levels.items():
        if circuit[node].kind != "input":
            if level == 0:
                yield from circuit.definition(node)
        elif node not in circuit.atoms:
            yield f"xl_universal({node})." if level else f"{{ {name(node)} }}."
    for literal in circuit.implied([goal]):
        circuit.deadline.check()
        if levels[abs(literal)] and circuit[literal].kind != "input":
            terms, bound = _as_sum(circuit, literal)
            if circuit[literal].kind == "sum":
                elements = "; ".join(f"{w},{i} : {name(b)}" for i, (w, b) in enumerate(terms))
                yield f"{name(literal)} :- #sum {{ {elements} }} >= {bound}."
            elif literal > 0:
                yield follows(literal, *(b for _, b in terms))
            else:
                yield from (follows(literal, b) for _, b in terms)
    conjuncts = circuit.conjuncts(goal)
    yield from (f":- {name(-b)}." for b in conjuncts if not levels[abs(b)])
    deep = [name(b) for b in conjuncts if levels[abs(b)]]
    yield f"xl_valid :- {', '.join(deep) or '#true'}."
    yield from (f"{text} :- {name(literal)}." for text, literal in shown.items())
    yield from circuit.minimising(costs)


def clausal(
    circuit: PrenexCircuit, goal: int, shown: Mapping[str, int], program: GroundFormula = NO_PROGRAM
) -> tuple[GroundFormula, list[list[int]]]:
    """Return the clauses of a goal, and the variables of each level of its quantifier prefix.

    The clauses are added to those of `program`, whose atoms the circuit may read.
    """
    roots = [goal, *(sign * literal for literal in shown.values() for sign in (1, -1))]
    blocks, count = [list(range(1, program.variables + 1))], program.variables
    variables = {ON: 1}
    for node, level in circuit.levels(roots).items():
        if node in circuit.atoms:
            variables[node] = program.atoms.get(str(circuit.atoms[node]), -1)
        elif node != ON:
            # A gate is existential, so one over universal inputs goes in the next block.
            if level % 2 == 1 and circuit[node].kind != "input":
                level += 1
            blocks += [[] for _ in range(len(blocks), level + 1)]
            count += 1
            variables[node] = count
            blocks[level].append(count)

    def number(literal: int) -> int:
        return variables[literal] if literal > 0 else -variables[-literal]

    clauses: list[Clause] = [*program.clauses, [number(goal)]]
    sums = list(program.constraints)
    for literal in circuit.implied(roots):
        circuit.deadline.check()
        if (kind := circuit[literal].kind) != "input" and abs(literal) != ON:
            terms, bound = _as_sum(circuit, literal)
            if kind == "sum":
                sums.append(AtLeast([(w, number(b)) for w, b in terms], bound, number(literal)))
            elif literal > 0:
                clauses += [[-number(literal), number(b)] for _, b in terms]
            else:
                clauses.append([-number(literal), *(number(b) for _, b in terms)])
    legend = [*program.shown, *((text, number(literal)) for text, literal in shown.items())]
    return replace(
        program, variables=count, clauses=clauses, constraints=sums, shown=legend
    ), blocks
