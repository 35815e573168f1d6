"""Solve a formula with universal quantifiers, by counterexample-guided abstraction refinement.

In this method (CEGAR), a solver first sees each universal subformula as a free literal, its
*abstraction*. The solution is then checked, and a counterexample adds that one case of the
subformula as a *lemma*. This is the recursive expansion of Janota et al., "Solving QBF with
Counterexample Guided Refinement" (SAT 2012).
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from xailogic.dtfoil.language.formulas import TRUE, Formula, full, is_constant, parts_of, subsumed
from xailogic.dtfoil.language.orders import Level
from xailogic.dtfoil.language.partials import UNDEFINED, Partial
from xailogic.dtfoil.solving.circuit import OFF, Wiring
from xailogic.dtfoil.solving.compiler import (
    Abstraction,
    Assignment,
    Compiler,
    FormulaChecker,
    filled,
)
from xailogic.dtfoil.solving.instances import Instances, InstanceSolver, Solution
from xailogic.dtfoil.solving.structure import FEW_FEATURES
from xailogic.errors import Disagreement

_MOST_PATCHES = 2
"""The most features in which a generalised counterexample may differ from its base instance."""
_ROUNDS_FIRST = 2
"""The refinements before any guessing starts. Most problems end within so many."""
_GUESSES_A_ROUND = 8
_MOST_GUESSES = 2_000


class Problem:
    """The search for values of some unknowns that satisfy one formula.

    The formula is compiled and grounded once. Its parameters arrive as assumptions, so calls for
    different rows share their lemmas. `known` gives the values of its constants, and `outside` is
    passed to `Compiler`, unless a `compiler` is given.
    """

    def __init__(
        self,
        evaluator: FormulaChecker,
        formula: Formula,
        unknowns: Sequence[str],
        known: Assignment,
        parameters: Sequence[str],
        outside: Callable[[Formula], bool] = lambda _: True,
        compiler: Compiler | None = None,
    ) -> None:
        self._evaluator, self.unknowns, self.parameters = evaluator, unknowns, parameters
        self.compiler = compiler = compiler or Compiler(evaluator, outside)
        given = compiler.declare(parameters, TRUE)
        compiler.parameters.update(given.values())
        self.values: dict[str, Any] = {
            **known,
            **given,
            **compiler.declare(unknowns, formula, known),
        }
        """What each term stands for: a constant's cells, or an instance of the logic program."""
        self._roots: list[int] = []
        self._grounded: tuple[int, InstanceSolver, Wiring] | None = None
        self._formula, self._random, self._guesses = formula, np.random.default_rng(0), 0
        self.require(formula)
        self._bases = list(compiler.instances)
        """The instances of which a counterexample may be expressed as a small change."""

    def close(self) -> None:
        if self._grounded is not None:
            self._grounded[1].close()
        self._grounded = None

    def require(self, formula: Formula, known: Assignment | None = None) -> None:
        """Add a formula for all later calls, with values for some of its terms."""
        self._roots.append(self.compiler.literal(formula, {**self.values, **(known or {})}))
        self.compiler.circuit.require(self._roots[-1])

    def compare_with(self, variable: str) -> None:
        """Add a variable that calls may fix, and that no answer includes."""
        if variable not in self.values:
            self.values |= self.compiler.declare([variable], TRUE)

    def exclude(self, found: Assignment) -> None:
        """Rule out one assignment of the unknowns, for all later calls."""
        cells = [(name, *entry) for name in found for entry in enumerate(found[name].cells)]
        same = [
            self.compiler.has(self.values[name], feature, cell) for name, feature, cell in cells
        ]
        self.compiler.circuit.require(OFF, *(-literal for literal in same))

    def session(self) -> tuple[InstanceSolver, Wiring]:
        """Return the solver's session, brought up to date with the circuit.

        It is grounded again only if a lemma has declared new instances.
        """
        declared = self.compiler.declarations
        if self._grounded is None or self._grounded[0] != len(declared):
            self.close()
            instances = self._open("\n".join(declared))
            wiring = Wiring(self.compiler.circuit, instances.session)
            self._grounded = len(declared), instances, wiring
        self._grounded[2].update(self._evaluator.deadline)
        return self._grounded[1:]

    def _open(self, declarations: str) -> InstanceSolver:
        """Ground the declared instances together with the models."""
        return Instances(self._evaluator.structure, declarations, self._evaluator.deadline)

    def inputs(self, settled: Assignment) -> list[int]:
        """Evaluate the subformulas that mention only parameters, and return them as assumptions.

        `settled` gives the parameters' values, by the names of their instances in the program.
        """
        return [
            literal if self._evaluator.holds(part, filled(values, settled, part)) else -literal
            for literal, (part, values) in self.compiler.inputs.items()
        ]

    def solve(
        self, fixed: Assignment, also: Formula | None = None, levels: Sequence[Level] = ()
    ) -> Solution | None:
        """Find values for the unknowns, given the parameters and any unknowns in `fixed`.

        For this call only, `also` must hold too, and the levels are minimised. Returns None if
        there are no such values.
        """
        compiler = self.compiler
        assumed = [] if also is None else [compiler.literal(also, self.values)]
        costs = [compiler.terms(level, self.values) for level in levels]
        if OFF in (*self._roots, *assumed):
            return None
        settled = {self.values[name]: fixed[name] for name in fixed if not is_constant(name)}
        full_row = next((fixed[name] for name in self.parameters if fixed[name].full), None)
        hint: Assignment = {}
        rounds = 0
        while True:
            inputs = self.inputs(settled)
            watched = [part for _, parts in compiler.supports.values() for part in parts]
            instances, wiring = self.session()
            solution = instances.solve(
                [wiring[literal] for literal in [*inputs, *assumed]]
                + instances.fixing_all({**hint, **settled}),
                [wiring[literal] for literal in watched],
                self._evaluator.deadline,
                [[(weight, wiring[literal]) for weight, literal in cost] for cost in costs],
                full_row,
            )
            if solution is None and not hint:
                return None
            # A hint is tried once. If it led nowhere, the next round is without it.
            hint = {}
            if solution is None:
                continue
            truths = zip(watched, solution.answer.values, strict=True)
            true = {literal for literal, is_true in truths if is_true}
            broken = self._refine([*self._roots, *assumed], true, solution)
            if broken is None:
                values = {name: solution.instances[self.values[name]] for name in self.unknowns}
                return replace(solution, instances=values)
            if not levels:
                rounds += 1
                hint = self._guessed(fixed, also, rounds) or self._hint(broken, settled)

    def _refine(self, roots: Sequence[int], true: set[int], found: Solution) -> Abstraction | None:
        """Check the abstractions that a solution relies on, and refine the first false one.

        `true` holds the watched literals that the solution makes true. Returns the refined
        abstraction, or None if the solution satisfies the formula itself.
        """
        compiler = self.compiler
        relied, seen, waiting = [], set(), list(roots)
        while waiting:
            if (literal := waiting.pop()) in seen:
                continue
            seen.add(literal)
            if literal in compiler.abstractions:
                relied.append(literal)
                waiting += compiler.abstractions[literal].lemmas
            elif literal in compiler.supports:
                needs_every_part, parts = compiler.supports[literal]
                waiting += (
                    parts if needs_every_part else [next(part for part in parts if part in true)]
                )
        # A lemma's own abstractions are shallower than the one that it refines, and come first.
        for literal in sorted(
            relied, key=lambda literal: compiler.abstractions[literal].formula.depth
        ):
            abstraction = compiler.abstractions[literal]
            formula, denial = abstraction.formula, abstraction.formula.negation
            values = filled(abstraction.values, found.instances, formula)
            if (
                counterexample := self._evaluator.witness(denial, values, abstraction.closest)
            ) is not None:
                if (key := tuple(counterexample.values())) in abstraction.counterexamples:
                    raise Disagreement("a solver's answer breaks a lemma that it was given")
                instantiations: list[Mapping[str, Any]] = [counterexample]
                if formula.atomic and self._evaluator.structure.by_patterns:
                    instantiations.append(
                        {v: self._generalised(case, found) for v, case in counterexample.items()}
                    )
                for lemma in [
                    compiler.literal(formula.body, {**abstraction.values, **c})
                    for c in instantiations
                ]:
                    abstraction.lemmas.append(lemma)
                    compiler.circuit.require(-literal, lemma)
                abstraction.counterexamples.append(key)
                return abstraction
        return None

    def _generalised(self, counterexample: Partial, found: Solution) -> str | Partial:
        """Express a counterexample as a small change to one of the instances, if it is one.

        Its lemma then follows that instance, and so rules out many candidates and not just this
        one.
        """
        best: tuple[str, dict[int, int]] | None = None
        for name in self._bases:
            pairs = enumerate(zip(counterexample.cells, found.instances[name].cells, strict=True))
            patches = {feature: cell for feature, (cell, other) in pairs if cell != other}
            best = (name, patches) if best is None or len(patches) < len(best[1]) else best
        if best is None or len(best[1]) > _MOST_PATCHES:
            return counterexample
        return self.compiler.patched(*best)

    def _guessed(self, fixed: Assignment, also: Formula | None, rounds: int) -> Assignment:
        """Try a few random values for the unknowns, and return any that satisfy the formula.

        A lemma rules out little where answers are scattered, and guessing finds those sooner.
        """
        structure, holds = self._evaluator.structure, self._evaluator.holds
        unknowns = [name for name in self.unknowns if name not in fixed]
        has_few_features = len(structure.space) <= FEW_FEATURES
        if (
            has_few_features
            or also is not None
            or rounds <= _ROUNDS_FIRST
            or self._guesses >= _MOST_GUESSES
        ):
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
        """Draw a random partial instance: full, or part of another, if a conjunct says so."""
        structure = self._evaluator.structure
        above = (
            v for t, v in known.items() if subsumed(name, t, structure.everything) in conjuncts
        )
        whole = next(above, None)
        cells = self._random.integers(structure.space.sizes) if whole is None else whole.cells
        share = 1 if full(name, structure.everything) in conjuncts else self._random.random()
        return Partial(np.where(self._random.random(len(cells)) < share, cells, UNDEFINED).tolist())

    def _hint(self, broken: Abstraction, settled: Assignment) -> dict[str, Partial]:
        """Return the latest counterexample as the next candidate, if it stands for the one unknown.

        So a formula that says "nothing is better than x" descends, however it is spelled.
        """
        terms = [broken.values[term] for term in broken.formula.free]
        candidates = [term for term in terms if isinstance(term, str) and term not in settled]
        latest = broken.counterexamples[-1]
        return {candidates[0]: latest[0]} if len(candidates) == 1 == len(latest) else {}
