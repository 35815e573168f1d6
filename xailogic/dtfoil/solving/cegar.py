"""Solving a formula with universal quantifiers, by counterexample-guided abstraction refinement.

In CEGAR a solver first takes each universal subformula on trust (a `Promise`). Its solution is then
checked, and a counterexample adds that one case of the subformula as a lemma. This is the recursive
expansion of Janota et al., "Solving QBF with Counterexample Guided Refinement" (SAT 2012).
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from xailogic.dtfoil.language.formulas import TRUE, Formula, full, is_constant, parts_of, subsumed
from xailogic.dtfoil.language.orders import Level
from xailogic.dtfoil.language.partials import UNDEFINED, Partial
from xailogic.dtfoil.solving.circuit import OFF, Wiring
from xailogic.dtfoil.solving.compiler import Assignment, Compiler, Judge, Promise, filled
from xailogic.dtfoil.solving.instances import Instances, Solution
from xailogic.dtfoil.solving.structure import FEW_FEATURES
from xailogic.errors import Disagreement

_MOST_PATCHES = 2
_ROUNDS_FIRST = 2
"""Most problems end within so many refinements, and need no guesses."""
_GUESSES_A_ROUND = 8
_MOST_GUESSES = 2_000


class Problem:
    """Compiled and grounded once. Parameters arrive as assumptions, so calls share lemmas.

    `known` gives the values of its constants.
    """

    def __init__(
        self,
        evaluator: Judge,
        formula: Formula,
        unknowns: Sequence[str],
        known: Assignment,
        parameters: Sequence[str],
        outside: Callable[[Formula], bool] = lambda _: True,
    ) -> None:
        self._evaluator, self.unknowns, self.parameters = evaluator, unknowns, parameters
        self.compiler = compiler = Compiler(evaluator, outside)
        given = compiler.declare(parameters, TRUE)
        compiler.parameters.update(given.values())
        self.values: dict[str, Any] = {**known, **given, **compiler.declare(unknowns, formula)}
        self._roots: list[int] = []
        self._grounded: tuple[int, Instances, Wiring] | None = None
        self._formula, self._random, self._guesses = formula, np.random.default_rng(0), 0
        self.require(formula)
        self._bases = list(compiler.instances)

    def close(self) -> None:
        if self._grounded is not None:
            self._grounded[1].close()
        self._grounded = None

    def require(self, formula: Formula, known: Assignment | None = None) -> None:
        """Add a formula for good, with some of its terms known."""
        self._roots.append(self.compiler.literal(formula, {**self.values, **(known or {})}))
        self.compiler.circuit.require(self._roots[-1])

    def compare_with(self, variable: str) -> None:
        """Add a variable that calls may fix, and that no answer includes."""
        if variable not in self.values:
            self.values |= self.compiler.declare([variable], TRUE)

    def exclude(self, found: Assignment) -> None:
        """Rule out one assignment of the unknowns."""
        cells = [(name, *entry) for name in found for entry in enumerate(found[name].cells)]
        same = [
            self.compiler.has(self.values[name], feature, cell) for name, feature, cell in cells
        ]
        self.compiler.circuit.require(OFF, *(-literal for literal in same))

    def session(self) -> tuple[Instances, Wiring]:
        """Grounded again only when a lemma has brought new instances."""
        declared = self.compiler.declarations
        if self._grounded is None or self._grounded[0] != len(declared):
            self.close()
            evaluator = self._evaluator
            instances = Instances(evaluator.structure, "\n".join(declared), evaluator.deadline)
            wiring = Wiring(self.compiler.circuit, instances.session)
            self._grounded = len(declared), instances, wiring
        self._grounded[2].update(self._evaluator.deadline)
        return self._grounded[1:]

    def inputs(self, settled: Assignment) -> list[int]:
        """The literals that hold of the parameters, which are given by their instances' names."""
        return [
            literal if self._evaluator.holds(part, filled(values, settled, part)) else -literal
            for literal, (part, values) in self.compiler.inputs.items()
        ]

    def solve(
        self, fixed: Assignment, also: Formula | None = None, levels: Sequence[Level] = ()
    ) -> Solution | None:
        """Values for the unknowns, given the parameters and any unknowns in `fixed`.

        For this call only, `also` must hold too, and the levels are minimised.
        """
        compiler = self.compiler
        assumed = [] if also is None else [compiler.literal(also, self.values)]
        costs = [compiler.terms(level, self.values) for level in levels]
        if OFF in (*self._roots, *assumed):
            return None
        settled = {self.values[name]: fixed[name] for name in fixed if not is_constant(name)}
        near = next((fixed[name] for name in self.parameters if fixed[name].full), None)
        hint: dict[str, Partial] = {}
        rounds = 0
        while True:
            inputs = self.inputs(settled)
            watched = [part for _, parts in compiler.supports.values() for part in parts]
            instances, wiring = self.session()
            found = instances.solve(
                [wiring[literal] for literal in [*inputs, *assumed]]
                + [b for entry in (hint | settled).items() for b in instances.fixing(*entry)],
                [wiring[literal] for literal in watched],
                self._evaluator.deadline,
                [[(weight, wiring[literal]) for weight, literal in cost] for cost in costs],
                near,
            )
            if found is None and not hint:
                return None
            hint = {}
            if found is None:
                continue
            true = {b for b, value in zip(watched, found.answer.values, strict=True) if value}
            broken = self._refine([*self._roots, *assumed], true, found)
            if broken is None:
                values = {name: found.instances[self.values[name]] for name in self.unknowns}
                return replace(found, instances=values)
            if not levels:
                hint = self._lucky(fixed, also, rounds := rounds + 1) or self._hint(broken, settled)

    def _refine(self, roots: Sequence[int], true: set[int], found: Solution) -> Promise | None:
        """Check the promises that a solution rests on, and learn from the first that is broken."""
        compiler = self.compiler
        relied, seen, waiting = [], set(), list(roots)
        while waiting:
            if (literal := waiting.pop()) in seen:
                continue
            seen.add(literal)
            if literal in compiler.promises:
                relied.append(literal)
                waiting += compiler.promises[literal].lemmas
            elif literal in compiler.supports:
                every, parts = compiler.supports[literal]
                waiting += parts if every else [next(part for part in parts if part in true)]
        # A lemma's own promises are shallower than the promise that it refines, and come first.
        for literal in sorted(relied, key=lambda literal: compiler.promises[literal].formula.depth):
            promise = compiler.promises[literal]
            formula, denial = promise.formula, promise.formula.negation
            values = filled(promise.values, found.instances, formula)
            if (against := self._evaluator.witness(denial, values, promise.closest)) is not None:
                if (key := tuple(against.values())) in promise.counterexamples:
                    raise Disagreement("a solver's answer breaks a lemma that it was given")
                cases: list[Mapping[str, Any]] = [against]
                if formula.atomic and self._evaluator.structure.by_patterns:
                    cases.append({v: self._general(case, found) for v, case in against.items()})
                for lemma in [
                    compiler.literal(formula.body, {**promise.values, **c}) for c in cases
                ]:
                    promise.lemmas.append(lemma)
                    compiler.circuit.require(-literal, lemma)
                promise.counterexamples.append(key)
                return promise
        return None

    def _general(self, counterexample: Partial, found: Solution) -> str | Partial:
        """A counterexample as a small change to an instance, whose lemma covers many cases."""
        best: tuple[str, dict[int, int]] | None = None
        for name in self._bases:
            pairs = enumerate(zip(counterexample.cells, found.instances[name].cells, strict=True))
            patches = {feature: cell for feature, (cell, other) in pairs if cell != other}
            best = (name, patches) if best is None or len(patches) < len(best[1]) else best
        if best is None or len(best[1]) > _MOST_PATCHES:
            return counterexample
        return self.compiler.patched(*best)

    def _lucky(self, fixed: Assignment, also: Formula | None, rounds: int) -> dict[str, Partial]:
        """Random values for the unknowns that satisfy the formula, if a few tries find some.

        A lemma rules out little where answers are scattered, and guessing finds those sooner.
        """
        structure, holds = self._evaluator.structure, self._evaluator.holds
        unknowns = [name for name in self.unknowns if name not in fixed]
        few = len(structure.space) <= FEW_FEATURES
        if few or also is not None or rounds <= _ROUNDS_FIRST or self._guesses >= _MOST_GUESSES:
            return {}
        conjuncts = sorted(parts_of(self._formula), key=lambda part: (not part.atomic, part.depth))
        known = {term: value for term, value in self.values.items() if is_constant(term)}
        known.update(fixed)
        for _ in range(_GUESSES_A_ROUND * (rounds - _ROUNDS_FIRST)):
            self._guesses += 1
            guess = {name: self._guess(name, conjuncts, known) for name in unknowns}
            if all(holds(part, known | guess) for part in conjuncts):
                return {self.values[name]: value for name, value in guess.items()}
        return {}

    def _guess(self, name: str, conjuncts: Sequence[Formula], known: Assignment) -> Partial:
        """Full where the formula says so, and a part of any instance that must subsume it."""
        structure = self._evaluator.structure
        above = (
            v for t, v in known.items() if subsumed(name, t, structure.everything) in conjuncts
        )
        whole = next(above, None)
        cells = self._random.integers(structure.space.sizes) if whole is None else whole.cells
        share = 1 if full(name, structure.everything) in conjuncts else self._random.random()
        return Partial(np.where(self._random.random(len(cells)) < share, cells, UNDEFINED).tolist())

    def _hint(self, broken: Promise, settled: Assignment) -> dict[str, Partial]:
        """Where a candidate is beaten by a counterexample, that is the next candidate to try.

        So "nothing is better than x" descends, however the formula spells it.
        """
        terms = [broken.values[term] for term in broken.formula.free]
        candidates = [term for term in terms if isinstance(term, str) and term not in settled]
        latest = broken.counterexamples[-1]
        return {candidates[0]: latest[0]} if len(candidates) == 1 == len(latest) else {}
