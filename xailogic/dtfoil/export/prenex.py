"""Compile a formula to one quantified Boolean circuit, which needs no refinement.

`Compiler` leaves universal quantifiers and the classes of partial instances to be checked later.
Here every instance is a vector of inputs and every model is a circuit, so the result can be counted
or written to a file.

Each quantified instance has a *level* in the prenex form. Even levels are existential, and level 0
also holds the answer. A feature's cell is in the order encoding, or *ladder*: one literal, or
*rung*, for each cell but the first, which says that the feature has that cell or a later one.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

from xailogic.backends.paths import Paths
from xailogic.counting import Effort, TooHard, constraint_term
from xailogic.counting.boxes import Leaf
from xailogic.counting.relations import admitted_cells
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
from xailogic.dtfoil.solving.compiler import Assignment, Compiler, FormulaChecker, Values
from xailogic.encode.knowledge import Knowledge
from xailogic.features.space import CellSet, Space, mask_of, spans
from xailogic.models.model import Model
from xailogic.models.semantics.boolean_circuit import Operation
from xailogic.models.semantics.terms import Terms
from xailogic.models.trees import LEAF
from xailogic.solvers.deadline import NEVER


@dataclass(frozen=True)
class InstanceLiterals:
    """A partial instance as literals. An undefined feature's ladder holds a hidden completion."""

    defined: Sequence[int]
    """For each feature, the literal that the instance defines it."""
    ladders: Sequence[Sequence[int]]
    """For each feature, the rungs of its ladder."""
    level: int = 0

    @property
    def inputs(self) -> list[int]:
        """Those of the instance's literals that are not constants."""
        return [b for b in itertools.chain(self.defined, *self.ladders) if b not in (ON, OFF)]

    def reaches(self, feature: int, cell: int) -> int:
        """Return the literal that a feature has this cell or a later one."""
        ladder = self.ladders[feature]
        if cell == 0:
            return ON
        return ladder[cell - 1] if cell <= len(ladder) else OFF


class PrenexCircuit(Terms, QueryCircuit):
    """A circuit of conjunctions and sums, in which the vocabulary's atoms are gates too."""

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self.instances: dict[str, InstanceLiterals] = {}
        self.quantifiers: dict[int, tuple[bool, Sequence[int]]] = {}
        """For each node that quantifies, whether it does so universally, and over which inputs."""
        self.class_terms: list[int] = []
        """The literals that stand for a model's classes."""
        self.largest_sum = math.inf
        """A sum that can have more partial sums than this is built from adders."""
        self.deadline = NEVER
        """The deadline of every pass, since an ensemble's adders have millions of gates."""
        self.subject = InstanceLiterals((), ())
        """The instance that a model's terms are currently being written about."""

    def within(self, feature: int, cells: CellSet) -> int:
        """Return the literal that the subject gives a feature one of these cells."""
        reaches = self.subject.reaches
        runs = ([reaches(feature, first), -reaches(feature, end)] for first, end in spans(cells))
        return self.any_of(map(self.all_of, runs))

    def decision(self, test: int, high: int, low: int) -> int:
        """Return the literal that is `high` where the test holds, and `low` elsewhere."""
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

    def any_class(self, model: Model, labels: Iterable[int]) -> int:
        """Return the literal that a model gives the subject one of some classes.

        A model writes the terms of all its classes. Adders are costly, so they are left out at
        first, and the terms that are really used are then written again with them.
        """
        largest, self.largest_sum = self.largest_sum, math.inf
        terms = model.inner.class_terms(self, staircase=True)
        self.class_terms += terms
        self.largest_sum, root = largest, self.any_of(terms[label] for label in labels)
        if largest == math.inf:
            return root
        rewritten: dict[int, int] = {}

        def anew(literal: int) -> int:
            return rewritten[literal] if literal > 0 else -rewritten[-literal]

        for node in self.cone([root]):
            kind, parts, numbers = self[node]
            if kind == "sum":
                weighted = zip(numbers[:-1], map(anew, parts), strict=True)
                rewritten[node] = self.at_least(weighted, numbers[-1])
            else:
                rewritten[node] = node if kind == "input" else self.all_of(map(anew, parts))
        return anew(root)

    def atom(self, predicate: str, *arguments: int | str) -> int:
        """Build the gate that defines an atom of `instances.lp` from its instances' literals."""
        features = range(len(self.space))
        match predicate, *[self.instances[a] if isinstance(a, str) else a for a in arguments]:
            case "defined", InstanceLiterals() as x, int(f):
                return x.defined[f]
            case "xl_from", InstanceLiterals() as x, int(f), int(cell):
                return x.reaches(f, cell)
            case "value", InstanceLiterals() as x, int(f), int(cell):
                return self.all_of([x.defined[f], x.reaches(f, cell), -x.reaches(f, cell + 1)])
            case "full", InstanceLiterals() as x:
                return self.all_of(x.defined)
            case "xl_alike", InstanceLiterals() as x, InstanceLiterals() as y, int(f):
                return self.all_of([x.defined[f], y.defined[f], self._same_cell(x, y, f)])
            case "subsumed", InstanceLiterals() as x, InstanceLiterals() as y:
                covered = (self.any_of([-x.defined[f], y.defined[f]]) for f in features)
                return self.all_of([*covered, self.consistent(x, y)])
            case "consistent", InstanceLiterals() as x, InstanceLiterals() as y:
                return self.consistent(x, y)
        raise AssertionError(predicate)

    def _same_cell(self, x: InstanceLiterals, y: InstanceLiterals, feature: int) -> int:
        """Return the literal that two instances' ladders for a feature stand at the same cell."""
        rungs = zip(x.ladders[feature], y.ladders[feature], strict=True)
        return self.all_of([self.decision(mine, theirs, -theirs) for mine, theirs in rungs])

    def consistent(self, x: InstanceLiterals, y: InstanceLiterals) -> int:
        """Return the literal that two instances define no feature differently."""
        return self.all_of(
            self.any_of([-x.defined[f], -y.defined[f], self._same_cell(x, y, f)])
            for f in range(len(self.space))
        )

    def quantified(self, universal: bool, inputs: Sequence[int], body: int) -> int:
        """Return a node that quantifies some inputs of a body.

        In the prenex form, where those inputs are quantified outside, the node just equals its
        body.
        """
        if abs(body) == ON:
            return body
        node = self._intern(Operation("all", (body,), (len(self.quantifiers),)))
        self.quantifiers[node] = universal, inputs
        return node

    def levels(self, roots: Iterable[int]) -> dict[int, int]:
        """Return the deepest level that each node under the roots depends on, parts first."""
        input_levels = {b: bits.level for bits in self.instances.values() for b in bits.inputs}
        levels: dict[int, int] = {}
        for node in self.cone(roots):
            self.deadline.check()
            levels[node] = max(
                (levels[abs(b)] for b in self[node].parts), default=input_levels.get(node, 0)
            )
        return levels

    def conjuncts(self, goal: int) -> list[int]:
        """Return the conjuncts of a goal, without looking under quantifiers."""
        conjuncts, waiting = [], [goal]
        while waiting:
            part = waiting.pop()
            if part > 0 and self[part].kind == "all" and part not in self.quantifiers:
                waiting += self[part].parts
            else:
                conjuncts.append(part)
        return conjuncts

    def implied(self, roots: Iterable[int]) -> list[int]:
        """Return the literals whose truth can help make the roots true.

        These are the nodes under the roots, each with the polarities in which it occurs.
        """
        literals, waiting = set(roots), list(roots)
        while waiting:
            self.deadline.check()
            literal = waiting.pop()
            parts = {b if literal > 0 else -b for b in self[literal].parts} - literals
            literals |= parts
            waiting += parts
        return sorted(literals, key=lambda literal: (abs(literal), literal))


class PrenexCompiler(Compiler):
    """Compiles formulas, with their models, into a `PrenexCircuit`.

    A model that sums floats is unfolded into one tree, within the effort. Past that, `TooHard` is
    raised. With `relaxing`, its sums are instead rounded outwards, and `relaxed` is set.
    """

    circuit: PrenexCircuit

    def __init__(
        self,
        evaluator: FormulaChecker,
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
        """Return the formula's literal, and what its terms stand for.

        Each answer of the formula is exactly one assignment of its unknowns' inputs.
        """
        circuit, names = self.circuit, self._instances(unknowns, formula, known, 0)
        requirements = []
        for name in names.values():
            x = circuit.instances[name]
            # An undefined feature hides its first cell, so that each answer is counted once.
            hidden = zip(x.defined, x.ladders, strict=True)
            requirements += [
                circuit.any_of([d, -ladder[0]])
                for d, ladder in hidden
                if ladder and abs(ladder[0]) != ON
            ]
            requirements.append(self._ordered(x))
            if self._structure.workspace.knowledge:
                requirements.append(self._completions(x, False, lambda _: ON))
        values = {**known, **names}
        return circuit.all_of([*requirements, self.literal(formula, values)]), values

    def _instances(
        self, variables: Sequence[str], body: Formula, values: Values, level: int
    ) -> dict[str, str]:
        """Make an instance at this level for each variable of `body`, and return their names.

        Where `body` says that a variable is full, or part of a known instance, constants replace
        some inputs.
        """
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
            if above:
                # A part of a known full instance can have no cells but that instance's.
                ladders = [
                    [ON if rung <= cell else OFF for rung in range(1, axis.size)]
                    for cell, axis in zip(above[0].cells, axes, strict=True)
                ]
            else:
                ladders = [[circuit.input() for _ in range(1, axis.size)] for axis in axes]
            names[variable] = name = self._named(variable)
            circuit.instances[name] = InstanceLiterals(defined, ladders, level)
        return names

    def _ordered(self, x: InstanceLiterals) -> int:
        """Return the literal that each rung of an instance's ladders implies the one below."""
        steps = (pair for ladder in x.ladders for pair in itertools.pairwise(ladder))
        return self.circuit.all_of(self.circuit.any_of([low, -high]) for low, high in steps)

    def _admitted(self, x: InstanceLiterals) -> int:
        """Return the literal that an instance's ladders spell an admissible point."""
        circuit, knowledge = self.circuit, self._knowledge
        circuit.subject = x
        on_cells = (part for part in knowledge.parts if part not in knowledge.relational)
        requirements = [constraint_term(circuit, part) for part in on_cells]
        for table in self._relation_tables:
            admitted = (leaf.path.items() for leaf in table if leaf.weight)
            paths = (circuit.all_of(itertools.starmap(circuit.within, path)) for path in admitted)
            requirements.append(circuit.any_of(paths))
        return circuit.all_of([self._ordered(x), *requirements])

    @cached_property
    def _knowledge(self) -> Knowledge:
        return Knowledge(self._structure.space, self._structure.workspace.constraints)

    @cached_property
    def _relation_tables(self) -> list[list[Leaf]]:
        """The cells that the knowledge's relations between features admit."""
        return admitted_cells(self._knowledge, self._evaluator.deadline)

    def _bound(self, universal: bool, instances: Sequence[InstanceLiterals], body: int) -> int:
        """Quantify some instances in a body, over their admissible values."""
        circuit = self.circuit
        domain = circuit.all_of(map(self._admitted, instances))
        whole = circuit.any_of([-domain, body]) if universal else circuit.all_of([domain, body])
        return circuit.quantified(universal, [b for x in instances for b in x.inputs], whole)

    def _quantified(self, formula: Quantified, values: Values, closest: bool = False) -> int:
        """Compile a quantifier to a node over new instances, unless it can be removed."""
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

    def _completions(
        self, x: InstanceLiterals, universal: bool, holds: Callable[[InstanceLiterals], int]
    ) -> int:
        """Return the literal that something holds of all an instance's completions, or of one."""
        circuit = self.circuit
        whole = full("p", self._everything)
        name = self._instances(["p"], whole, {}, _after([x], universal))["p"]
        completes = circuit.consistent(x, point := circuit.instances[name])
        if universal:
            return self._bound(True, [point], circuit.any_of([-completes, holds(point)]))
        return self._bound(False, [point], circuit.all_of([completes, holds(point)]))

    def _class(self, formula: ModelAtom, instance: str) -> int:
        return self._has_class(self.circuit.instances[instance], formula)

    def _has_class(self, x: InstanceLiterals, formula: ModelAtom) -> int:
        """Compile a class atom: by reachability on a tree, or else over all completions."""
        model, label = self._exact(formula.model, formula.about)
        others = set(range(len(model.classes))) - {label}
        may_be_partial = not set(x.defined) <= {ON}
        if (
            may_be_partial
            and model.inner.body.is_one_tree
            and not self._structure.workspace.knowledge
        ):
            reaches_other_class = self._reaches(x, model, others)
            self.circuit.class_terms.append(reaches_other_class)
            return -reaches_other_class if formula.positive else reaches_other_class

        def holds(point: InstanceLiterals) -> int:
            self.circuit.subject = point
            return self.circuit.any_class(model, {label} if formula.positive else others)

        return self._completions(x, formula.positive, holds) if may_be_partial else holds(x)

    def upheld(self, instance: str, model: str) -> int:
        """Return the literal that a program's `class` atoms for an instance are really true."""
        circuit, structure = self.circuit, self._structure.of(model)
        atom = partial(QueryCircuit.atom, circuit)
        axes = list(enumerate(circuit.space.axes))
        ladders = [[atom("xl_from", instance, f, c) for c in range(1, a.size)] for f, a in axes]
        x = InstanceLiterals([atom("defined", instance, f) for f, _ in axes], ladders)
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
        """Return a model and a class of it that holds exactly where the named model gives `label`.

        That is the model itself if its circuit is exact, and otherwise the tree that it unfolds
        into.
        """
        model, space = self._structure.of(name).workspace.model, self._structure.space
        if model.inner.body.is_one_tree or not model.inner.body.sums_floats:
            return model, label
        if self._relaxing and not model.inner.body.terms_overlap:
            return model, label
        if len(model.classes) == 2 and label == 0:
            tree, positive = self._exact(name, 1)
            return tree, 1 - positive
        try:
            deadline = self._evaluator.deadline
            return one_tree([Wanted(model, {label})], space, deadline, self._effort), 1
        except TooHard:
            if not self._relaxing:
                raise
        self.relaxed = True
        return model, label

    def _reaches(self, x: InstanceLiterals, tree: Model, classes: Iterable[int]) -> int:
        """Return the literal that some completion reaches a leaf with one of these classes."""
        circuit, wanted = self.circuit, mask_of(classes)
        paths, circuit.subject = Paths.of(tree, circuit.space), x
        reaches = [OFF] * len(paths.low)
        for node in reversed(range(len(reaches))):
            self._evaluator.deadline.check()
            if (feature := paths.feature[node]) == LEAF or not paths.classes[node] & wanted:
                reaches[node] = ON if paths.classes[node] & wanted else OFF
                continue
            children = paths.low[node], paths.low[node] + 1
            may_enter = [
                [-x.defined[feature], circuit.within(feature, paths.cells[c])] for c in children
            ]
            branches = zip(
                map(circuit.any_of, may_enter), (reaches[c] for c in children), strict=True
            )
            reaches[node] = circuit.any_of(map(circuit.all_of, branches))
        return reaches[0]


def _after(instances: Sequence[InstanceLiterals], universal: bool) -> int:
    """Return the first level of a quantifier's kind that is not before those of some instances."""
    level = max((x.level for x in instances), default=0)
    is_universal = level % 2 == 1
    return level if is_universal == universal else level + 1
