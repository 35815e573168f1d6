"""Formulas, circuits and networks as logic programs over the conditions of `points.lp`."""

from collections.abc import Iterator
from itertools import combinations

from xailogic.models.body import Body
from xailogic.models.circuits import Circuit, Gate
from xailogic.models.formulas import Dnnf, NormalForm
from xailogic.models.networks import Network
from xailogic.programs.sum_facts import sum_facts
from xailogic.solvers.rules import rules


def circuit_program(body: Body) -> str:
    """Rules and facts that derive `xl_class(P, C)` for each `xl_classified(P)`."""
    if isinstance(body, Circuit | Network):
        return "\n".join([rules("threshold.lp", "sums.lp"), *_threshold_facts(body)])
    assert isinstance(body, NormalForm | Dnnf), body
    return "\n".join([rules(f"{body.language}.lp"), *body.facts()])


def _threshold_facts(body: Circuit | Network) -> Iterator[str]:
    if isinstance(body, Circuit):
        gates, duels = list(body.gates), [(1, 0, body.output)]
    elif body.outputs == 1:
        gates, duels = list(body.gates), [(1, 0, body.inputs + len(body.gates) - 1)]
    else:
        gates, duels = list(body.gates[: -body.outputs]), []
        for winner, rival in combinations(range(body.outputs), 2):
            duels.append((winner, rival, body.inputs + len(gates)))
            gates.append(body.lead(winner, rival))
    yield f"xl_input(0..{body.inputs - 1})."
    for signal, gate in enumerate(gates, body.inputs):
        yield from _gate_facts(signal, gate)
    for winner, rival, signal in duels:
        yield f"xl_outcome({winner},on({signal})). xl_outcome({rival},off({signal}))."


def _gate_facts(signal: int, gate: Gate) -> Iterator[str]:
    wires = [(weight, source) for source, weight in zip(*gate[:2], strict=True) if weight]
    agreeing = [(abs(w), f"on({source})" if w > 0 else f"off({source})") for w, source in wires]
    opposing = [(abs(w), f"off({source})" if w > 0 else f"on({source})") for w, source in wires]
    sizes = [size for size, _ in agreeing]
    on, off = f"on({signal})", f"off({signal})"
    sides = [(on, off, agreeing, gate.least), (off, on, opposing, sum(sizes) - gate.least + 1)]
    for state, other, terms, least in sides:
        if least > sum(sizes) or 0 < least <= min(sizes, default=0):
            yield f"xl_junction({signal},{state},{other})."
            yield from (f"xl_trigger({signal},{cause})." for size, cause in terms if size >= least)
            return
    yield f"xl_gate({signal})."
    for state, _, terms, least in sides:
        yield from sum_facts(state, terms, least)
