"""Find which of the paper's logics a formula belongs to, and the complexity of answering it.

The logics differ in their unguarded quantifiers over formulas that look at the model. DT-FOIL has
none, Q-DT-FOIL has no alternation of them, and FOIL has any. Opt-DT-FOIL is a `min` of a DT-FOIL
formula.

The paper is that of Arenas et al. (KR 2024). A quantifier is *unguarded* unless it ranges only
over the nodes of a tree.
"""

from dataclasses import dataclass
from typing import Any

from xailogic.dtfoil.language.formulas import Formula, Quantified, pieces
from xailogic.dtfoil.language.printing import show_formula
from xailogic.dtfoil.language.queries import ParsedQuery

_MODEL_NOTE = "; on this model the class of a partial instance is itself a coNP question"


@dataclass(frozen=True)
class Report:
    """What `--inspect` says of a query, without solving it."""

    fragment: str
    """One of "atomic", "DT-FOIL", "Q-DT-FOIL", "Opt-DT-FOIL" and "FOIL"."""
    cost: str
    """An upper bound on the complexity of answering it, for a fixed formula and a growing model."""
    simplified: str
    """The formula as text, with its definitions expanded."""
    free: tuple[str, ...]
    """The variables that would be solved for."""

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "free": list(self.free)}

    def __str__(self) -> str:
        lines = {"fragment": self.fragment, "cost": self.cost, "simplified": self.simplified}
        if self.free:
            lines["solves for"] = ", ".join(self.free)
        return "\n".join(f"{name}: {text}" for name, text in lines.items())


def _levels(formula: Formula) -> dict[Formula, tuple[int, int]]:
    """Return for each subformula the least k for which it is Σk, and Πk, over DT-FOIL."""
    levels: dict[Formula, tuple[int, int]] = {}
    for part in sorted(formula.walk(), key=lambda part: part.depth):
        below = [levels[child] for child in part.children]
        sigma = max((child_sigma for child_sigma, _ in below), default=0)
        pi = max((child_pi for _, child_pi in below), default=0)
        if isinstance(part, Quantified) and not part.guard and not part.atomic:
            level = max(1, min(pi, sigma + 1) if part.universal else min(sigma, pi + 1))
            sigma, pi = (level + 1, level) if part.universal else (level, level + 1)
        levels[part] = sigma, pi
    return levels


def _level(letter: str, k: int) -> str:
    """Name a class of the polynomial hierarchy, such as NP for Σ1."""
    names = {"Σ0": "P", "Π0": "P", "Σ1": "NP", "Π1": "coNP"}
    return names.get(f"{letter}{k}", f"{letter}{k}^P, level {k} of the polynomial hierarchy")


def classify(query: ParsedQuery) -> tuple[str, str]:
    """Return the smallest of the paper's logics that has the formula's shape, and its cost."""
    levels = _levels(query.formula)
    sigma, pi = levels[query.formula]
    goal = query.goal
    if goal is not None and goal.order.below.atomic and _levels(goal.body)[goal.body] == (0, 0):
        return "Opt-DT-FOIL", "FP^NP, polynomially many calls to a SAT solver"
    deepest = max((min(levels[piece]) for piece in pieces(query.formula)), default=0)
    fragment = ("DT-FOIL", "Q-DT-FOIL", "FOIL")[min(deepest, 2)]
    fragment = "atomic" if query.formula.atomic else fragment
    if query.unknowns and not query.formula.atomic:
        return fragment, f"{_level('Σ', max(1, min(sigma, pi + 1)))}, to find an answer"
    if deepest == 1 and min(sigma, pi) > 1:
        return fragment, "the Boolean hierarchy, a fixed number of calls to a SAT solver"
    return fragment, _level("Σ", sigma) if sigma <= pi else _level("Π", pi)


def report(query: ParsedQuery) -> Report:
    """Describe a query: its logic, its cost, its simplified text and what it solves for."""
    fragment, cost = classify(query)
    if (
        not all(model.inner.body.is_one_tree for model in query.models.values())
        and not query.formula.atomic
    ):
        cost = f"on a decision tree, {cost}{_MODEL_NOTE}"
    if (goal := query.goal) is None:
        simplified = show_formula(query.formula, query.models, query.space)
    else:
        body, below = (
            show_formula(part, query.models, query.space) for part in (goal.body, goal.order.below)
        )
        pair = f"{goal.term}, {goal.rival}".replace("′", "'")
        simplified = f"min {goal.term}: {body} by ({pair}): {below}"
    return Report(fragment, cost, simplified, query.unknowns)
