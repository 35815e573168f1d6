"""A formula as one quantified Boolean circuit, which needs no refinement.

`Compiler` leaves universal quantifiers and the classes of partial instances to be checked later.
Here every instance is a vector of inputs and every model a circuit, so the result can be counted or
written to a file. Each quantified instance has a *level* in the prenex form: even levels are
existential, and level 0 also holds the answer.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial

from xailogic.backends.paths import Paths
from xailogic.counting import Effort, TooHard, constraint_term
from xailogic.counting.unfolding import Wanted, one_tree
from xailogic.dtfoil.export.adders import at_least_by_adders
from xailogic.dtfoil.language.formulas import (
    Formula,
    HasClass,
    ModelAtom,
    Quantified,
    full,
    parts_of,
    subsumed,
)
from xailogic.dtfoil.language.partials import Partial
from xailogic.dtfoil.solving.circuit import OFF, ON, QueryCircuit
from xailogic.dtfoil.solving.compiler import Assignment, Compiler, Judge, Values
from xailogic.features.space import CellSet, Space, mask_of, spans
from xailogic.models.boolean_circuit import Operation
from xailogic.models.model import Model
from xailogic.models.terms import Terms
from xailogic.models.trees import LEAF
from xailogic.solvers.deadline import NEVER


@dataclass(frozen=True)
class Bits:
    """A partial instance as literals. Where it is undefined, its ladder is a hidden completion."""

    defined: Sequence[int]
    ladders: Sequence[Sequence[int]]
    """For each feature and each cell but the first, that it has this cell or a later one."""
    level: int = 0

    @property
    def inputs(self) -> list[int]:
        return [b for b in itertools.chain(self.defined, *self.ladders) if b not in (ON, OFF)]

    def reaches(self, feature: int, cell: int) -> int:
        ladder = self.ladders[feature]
        return ON if not cell else ladder[cell - 1] if cell <= len(ladder) else OFF


class PrenexCircuit(Terms, QueryCircuit):
    """Conjunctions and sums, in which the vocabulary's atoms are gates over `instances`."""

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self.instances: dict[str, Bits] = {}
        self.quantifiers: dict[int, tuple[bool, Sequence[int]]] = {}
        """The nodes that quantify: whether universally, and which inputs."""
        self.class_terms: list[int] = []
        """Where the models were written."""
        self.largest_sum = math.inf
        """A sum that can have more partial sums than this is built from adders."""
        self.deadline = NEVER
        """Adders for a large ensemble have millions of gates, so every pass over them heeds it."""
        self.subject = Bits((), ())
        """The instance that a model's terms are being written about."""

    def within(self, feature: int, cells: CellSet) -> int:
        reaches = self.subject.reaches
        runs = ([reaches(feature, first), -reaches(feature, end)] for first, end in spans(cells))
        return self.any_of(map(self.all_of, runs))

    def decision(self, test: int, high: int, low: int) -> int:
        if high == low:
            return high
        return self.any_of([self.all_of([test, high]), self.all_of([-test, low])])

    def _conjunction(self, parts: tuple[int, ...]) -> int:
        self.deadline.check()
        return QueryCircuit._conjunction(self, parts)

    def _sum(self, parts: tuple[int, ...], weights: list[int], bound: int) -> int:
        if len(parts) * bound // math.gcd(*weights) > self.largest_sum:
            return at_least_by_adders(self, parts, weights, bound)
        return super()._sum(parts, weights, bound)

    def atom(self, predicate: str, *arguments: int | str) -> int:
        features = range(len(self.space))
        match predicate, *[self.instances[a] if isinstance(a, str) else a for a in arguments]:
            case "defined", Bits() as x, int(f):
                return x.defined[f]
            case "xl_from", Bits() as x, int(f), int(cell):
                return x.reaches(f, cell)
            case "value", Bits() as x, int(f), int(cell):
                return self.all_of([x.defined[f], x.reaches(f, cell), -x.reaches(f, cell + 1)])
            case "full", Bits() as x:
                return self.all_of(x.defined)
            case "xl_alike", Bits() as x, Bits() as y, int(f):
                return self.all_of([x.defined[f], y.defined[f], self._level_with(x, y, f)])
            case "subsumed", Bits() as x, Bits() as y:
                covered = (self.any_of([-x.defined[f], y.defined[f]]) for f in features)
                return self.all_of([*covered, self.consistent(x, y)])
            case "consistent", Bits() as x, Bits() as y:
                return self.consistent(x, y)
        raise AssertionError(predicate)

    def _level_with(self, x: Bits, y: Bits, feature: int) -> int:
        rungs = zip(x.ladders[feature], y.ladders[feature], strict=True)
        return self.all_of([self.decision(mine, theirs, -theirs) for mine, theirs in rungs])

    def consistent(self, x: Bits, y: Bits) -> int:
        return self.all_of(
            self.any_of([-x.defined[f], -y.defined[f], self._level_with(x, y, f)])
            for f in range(len(self.space))
        )

    def quantified(self, universal: bool, inputs: Sequence[int], body: int) -> int:
        """In the prenex form, where its inputs are quantified outside, this node is its body."""
        if abs(body) == ON:
            return body
        node = self._intern(Operation("all", (body,), (len(self.quantifiers),)))
        self.quantifiers[node] = universal, inputs
        return node

    def levels(self, roots: Iterable[int]) -> dict[int, int]:
        """For each node that the roots need, parts first, the deepest level that it depends on."""
        own = {b: bits.level for bits in self.instances.values() for b in bits.inputs}
        found: dict[int, int] = {}
        for node in self.cone(roots):
            self.deadline.check()
            found[node] = max((found[abs(b)] for b in self[node].parts), default=own.get(node, 0))
        return found

    def conjuncts(self, goal: int) -> list[int]:
        found, waiting = [], [goal]
        while waiting:
            part = waiting.pop()
            if part > 0 and self[part].kind == "all" and part not in self.quantifiers:
                waiting += self[part].parts
            else:
                found.append(part)
        return found

    def implied(self, roots: Iterable[int]) -> list[int]:
        """The literals whose truth can help the roots': the cone, with each node's polarity."""
        found, waiting = set(roots), list(roots)
        while waiting:
            self.deadline.check()
            literal = waiting.pop()
            parts = {b if literal > 0 else -b for b in self[literal].parts} - found
            found |= parts
            waiting += parts
        return sorted(found, key=lambda literal: (abs(literal), literal))


class PrenexCompiler(Compiler):
    """A sum of floats is unfolded into one tree, within the effort.

    Past it, `TooHard` is raised; or with `relaxing` its sums are rounded outwards, and `relaxed`
    is set.
    """

    circuit: PrenexCircuit

    def __init__(
        self,
        evaluator: Judge,
        outside: Callable[[Formula], bool],
        effort: Effort,
        relaxing: bool = False,
    ) -> None:
        super().__init__(evaluator, outside)
        self._structure, self._effort, self._relaxing = evaluator.structure, effort, relaxing
        self.circuit, self.relaxed = PrenexCircuit(self._structure.space), False
        self._exact = cache(self._exact_model)

    def answer(
        self, formula: Formula, unknowns: Sequence[str], known: Assignment
    ) -> tuple[int, Values]:
        """The formula's literal, and its terms. Each answer is one assignment of their inputs."""
        circuit, names = self.circuit, self._instances(unknowns, formula, known, 0)
        needs = []
        for name in names.values():
            x = circuit.instances[name]
            hidden = zip(x.defined, x.ladders, strict=True)
            needs += [
                circuit.any_of([d, -ladder[0]])
                for d, ladder in hidden
                if ladder and abs(ladder[0]) != ON
            ]
            needs.append(self._ordered(x))
            if self._structure.workspace.knowledge:
                needs.append(self._completions(x, False, lambda _: ON))
        values = {**known, **names}
        return circuit.all_of([*needs, self.literal(formula, values)]), values

    def _instances(
        self, variables: Sequence[str], body: Formula, values: Values, level: int
    ) -> dict[str, str]:
        """Inputs for variables that satisfy `body`, which may say that some need none."""
        circuit, axes, conjuncts = self.circuit, self.circuit.space.axes, parts_of(body)
        known = {t: values[t] for t in body.terms if t not in variables}
        wholes = {
            t: value for t, value in known.items() if isinstance(value, Partial) and value.full
        }
        # Under knowledge, a constant need not be admissible, and so cannot be the hidden point.
        names, wholes = {}, {} if self._structure.workspace.knowledge else wholes
        for variable in variables:
            is_full = full(variable, self._everything) in conjuncts
            defined = [ON if is_full else circuit.input() for _ in axes]
            above = [
                v for t, v in wholes.items() if subsumed(variable, t, self._everything) in conjuncts
            ]
            ladders = [
                [
                    circuit.input() if not above else ON if rung <= above[0].cells[f] else OFF
                    for rung in range(1, axis.size)
                ]
                for f, axis in enumerate(axes)
            ]
            names[variable] = name = self._named(variable)
            circuit.instances[name] = Bits(defined, ladders, level)
        return names

    def _ordered(self, x: Bits) -> int:
        steps = (pair for ladder in x.ladders for pair in itertools.pairwise(ladder))
        return self.circuit.all_of(self.circuit.any_of([low, -high]) for low, high in steps)

    def _admitted(self, x: Bits) -> int:
        """That its ladders spell a point which the background knowledge admits."""
        self.circuit.subject, constraints = x, self._structure.workspace.constraints
        known = (constraint_term(self.circuit, constraint) for constraint in constraints)
        return self.circuit.all_of([self._ordered(x), *known])

    def _bound(self, universal: bool, instances: Sequence[Bits], body: int) -> int:
        circuit = self.circuit
        domain = circuit.all_of(map(self._admitted, instances))
        whole = circuit.any_of([-domain, body]) if universal else circuit.all_of([domain, body])
        return circuit.quantified(universal, [b for x in instances for b in x.inputs], whole)

    def _quantified(self, formula: Quantified, values: Values, closest: bool = False) -> int:
        if formula.guard:
            return super()._quantified(formula, values)
        if (plain := self._evaluator.without_quantifiers(formula)) is not None:
            return self.literal(plain, values)
        instances, universal = self.circuit.instances, formula.universal
        outer = [instances[values[t]] for t in formula.free if isinstance(values[t], str)]
        claim = formula.negation if universal else formula
        names = self._instances(formula.variables, claim.body, values, _after(outer, universal))
        body = self.literal(formula.body, {**values, **names})
        return self._bound(universal, [instances[name] for name in names.values()], body)

    def _completions(self, x: Bits, universal: bool, holds: Callable[[Bits], int]) -> int:
        """That something holds of all the completions of an instance, or of one."""
        circuit = self.circuit
        whole = full("p", self._everything)
        name = self._instances(["p"], whole, {}, _after([x], universal))["p"]
        completes = circuit.consistent(x, point := circuit.instances[name])
        if universal:
            return self._bound(True, [point], circuit.any_of([-completes, holds(point)]))
        return self._bound(False, [point], circuit.all_of([completes, holds(point)]))

    def _class(self, formula: ModelAtom, instance: str) -> int:
        return self._has_class(self.circuit.instances[instance], formula)

    def _has_class(self, x: Bits, formula: ModelAtom) -> int:
        model, label = self._exact(formula.model, formula.about)
        others = set(range(len(model.classes))) - {label}
        hides = not set(x.defined) <= {ON}
        if hides and model.body.is_one_tree and not self._structure.workspace.knowledge:
            mixed = self._reaches(x, model, others)
            self.circuit.class_terms.append(mixed)
            return -mixed if formula.positive else mixed

        def holds(point: Bits) -> int:
            self.circuit.subject = point
            terms = model.class_terms(self.circuit, staircase=True)
            self.circuit.class_terms += terms
            return self.circuit.any_of(terms[c] for c in ({label} if formula.positive else others))

        return self._completions(x, formula.positive, holds) if hides else holds(x)

    def upheld(self, instance: str, model: str) -> int:
        """That a program's `class` atoms for one of its instances are true of all completions."""
        circuit, structure = self.circuit, self._structure.of(model)
        atom = partial(QueryCircuit.atom, circuit)
        axes = list(enumerate(circuit.space.axes))
        ladders = [[atom("xl_from", instance, f, c) for c in range(1, a.size)] for f, a in axes]
        x = Bits([atom("defined", instance, f) for f, _ in axes], ladders)
        return circuit.all_of(
            circuit.any_of(
                [
                    -atom(f"{structure.namespace.prefix}class", instance, label),
                    self._has_class(x, HasClass.of(instance, label, True, model)),
                ]
            )
            for label in range(len(structure.workspace.model.classes))
        )

    def _exact_model(self, name: str, label: int) -> tuple[Model, int]:
        """A model and one of its classes, whose terms say just where this one gives the label."""
        model, space = self._structure.of(name).workspace.model, self._structure.space
        if model.body.is_one_tree or not model.body.sums_floats:
            return model, label
        if self._relaxing and not model.body.terms_overlap:
            return model, label
        if len(model.classes) == 2 and label == 0:
            tree, positive = self._exact(name, 1)
            return tree, 1 - positive
        with suppress(*[TooHard] * self._relaxing):
            deadline = self._evaluator.deadline
            return one_tree([Wanted(model, {label})], space, deadline, self._effort), 1
        self.relaxed = True
        return model, label

    def _reaches(self, x: Bits, tree: Model, classes: Iterable[int]) -> int:
        """That some completion reaches a leaf with one of the classes."""
        circuit, wanted = self.circuit, mask_of(classes)
        paths, circuit.subject = Paths.of(tree, circuit.space), x
        reaches = [OFF] * len(paths.low)
        for node in reversed(range(len(reaches))):
            self._evaluator.deadline.check()
            if (feature := paths.feature[node]) == LEAF or not paths.classes[node] & wanted:
                reaches[node] = ON if paths.classes[node] & wanted else OFF
                continue
            children = paths.low[node], paths.low[node] + 1
            may = [[-x.defined[feature], circuit.within(feature, paths.cells[c])] for c in children]
            ways = zip(map(circuit.any_of, may), (reaches[c] for c in children), strict=True)
            reaches[node] = circuit.any_of(map(circuit.all_of, ways))
        return reaches[0]


def _after(instances: Sequence[Bits], universal: bool) -> int:
    """The first level of a quantifier's kind that can see some instances."""
    level = max((x.level for x in instances), default=0)
    return level + (level % 2 != universal)
