"""Run a formula's search on the lemma loop, in place of a program that holds the models.

The formula is compiled and refined as in `cegar`. But it is compiled for one call, with the bound
rows as constants, which leaves the solver very little to do for a part of a row.
"""

from collections.abc import Iterable, Mapping, Sequence

from xailogic.dtfoil.language.formulas import Formula, ModelAtom, full
from xailogic.dtfoil.language.orders import Level
from xailogic.dtfoil.language.partials import UNDEFINED, Partial
from xailogic.dtfoil.solving.cegar import Problem
from xailogic.dtfoil.solving.circuit import OFF
from xailogic.dtfoil.solving.compiler import Assignment, Compiler, FormulaChecker, Values
from xailogic.dtfoil.solving.instances import Solution
from xailogic.dtfoil.solving.routes import implies, placed_in_rows, route_for_formula
from xailogic.dtfoil.solving.theory.loop import LemmaLoop, Placement, Theory


class _TheoryCompiler(Compiler):
    """A compiler that notes which instances are parts of a row, and simplifies their atoms."""

    def __init__(self, evaluator: FormulaChecker, theory: Theory) -> None:
        super().__init__(evaluator, outside=lambda _: True)
        self._theory = theory
        self.parts: dict[str, Partial] = {}
        """The row of each instance that is a part of one."""

    def declare(
        self, variables: Iterable[str], body: Formula, values: Values | None = None
    ) -> dict[str, str]:
        values = values or {}
        instances = super().declare(variables, body, values)
        known = {term: value for term, value in values.items() if isinstance(value, Partial)}
        within = self._theory.rows_above(known)
        within |= {term: self.parts[name] for term, name in values.items() if name in self.parts}
        rows = [term for term, value in known.items() if value.full]
        placed = placed_in_rows(instances, body, within, rows, self._everything)
        self.parts |= {instances[variable]: row for variable, row in placed.items()}
        for variable, name in instances.items():
            if name not in self._full and implies(body, [full(variable, self._everything)]):
                self._full.add(name)
                self.circuit.require(self.circuit.atom("full", name))
        return instances

    def has(self, instance: str, feature: int, cell: int) -> int:
        if instance not in self.parts or cell == UNDEFINED:
            return super().has(instance, feature, cell)
        return self._between(instance, feature, cell, cell + 1)

    def _between(self, instance: str, feature: int, first: int, end: int) -> int:
        if instance not in self.parts:
            return super()._between(instance, feature, first, end)
        is_inside = first <= self.parts[instance].cells[feature] < end
        return self.circuit.atom("defined", instance, feature) if is_inside else OFF

    def _class(self, formula: ModelAtom, instance: str) -> int:
        assert instance in self.parts or instance in self._full
        prefix = self._evaluator.structure.of(formula.model).namespace.prefix
        self.declarations[f"{prefix}xl_asked({instance})."] = None
        literal = self.circuit.atom(f"{prefix}class", instance, formula.about)
        return literal if formula.positive else -literal


class TheoryProblem(Problem):
    """The search for values of some unknowns, where `known` gives every other term its value."""

    def __init__(
        self,
        evaluator: FormulaChecker,
        theory: Theory,
        formula: Formula,
        unknowns: Sequence[str],
        known: Assignment,
    ) -> None:
        self._theory, self._compiler = theory, _TheoryCompiler(evaluator, theory)
        super().__init__(evaluator, formula, unknowns, known, (), compiler=self._compiler)

    @staticmethod
    def takes(theory: Theory, formula: Formula, unknowns: Sequence[str], known: Assignment) -> bool:
        """Say whether the lemma loop can search for these unknowns."""
        rows = [term for term, value in known.items() if value.full]
        parts, everything = theory.rows_above(known), theory.structure.everything
        return route_for_formula(formula, unknowns, rows, parts, everything).is_theory

    def compare_with(self, variable: str) -> None:
        """Declare nothing, since each call compiles the variable's value as a constant."""

    def solve(
        self, fixed: Assignment, also: Formula | None = None, levels: Sequence[Level] = ()
    ) -> Solution | None:
        self.values |= {name: value for name, value in fixed.items() if name not in self.unknowns}
        settled = {name: value for name, value in fixed.items() if name in self.unknowns}
        return super().solve(settled, also, levels)

    def _open(self, declarations: str) -> LemmaLoop:
        placement = Placement({}, self._compiler.parts)
        return LemmaLoop(self._theory, declarations, placement, self._evaluator.deadline)

    def _guessed(
        self, fixed: Assignment, also: Formula | None, rounds: int
    ) -> Mapping[str, Partial]:
        """Guess nothing, since checking a guess on a large model costs more than a lemma does."""
        return {}
