"""A weighted sum, stated only as finely as the search turns out to need.

The clauses for a sum grow with the bits of its weights, and the low bits seldom decide anything.
So a sum is first rounded to a coarse grid, in a way that loses no solution.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise

from xailogic.solvers.constraints import AtLeast, Clause, ClauseOrSum
from xailogic.solvers.engine import Valuation
from xailogic.solvers.interface import Term

# The first grid is this much finer than each ladder's share of the slack, and so is each next one.
_FINER = 8
# So many models that only the grid lets through get a clause each, before the grid is refined.
_PATIENCE = 400


class CoarseSum:
    """A normalised constraint, read as a bound on its losses: the weights of its false literals."""

    def __init__(self, constraint: AtLeast) -> None:
        self.constraint = constraint
        self._slack = sum(weight for weight, _ in constraint.terms) - constraint.bound
        self._ladders: list[list[Term]] = []
        self._grid = self._patience = 0

    @property
    def is_exact(self) -> bool:
        """Whether `against` has given all of the constraint."""
        return self._grid == 1

    def against(self, model: Valuation, pairs: Iterable[Clause]) -> ClauseOrSum:
        """A consequence of the constraint, to add after a model that breaks it.

        `pairs` are clauses of two literals that hold in every model.
        """
        terms, _, when = self.constraint
        if self._patience:
            self._patience -= 1
            return self._cover(model) + ([] if when is None else [-when])
        if not self._ladders:
            self._ladders = list(_ladders(terms, pairs))
            self._grid = self._slack // len(self._ladders)
        self._grid, self._patience = max(1, self._grid // _FINER), _PATIENCE
        rounded = [term for ladder in self._ladders for term in _rounded(ladder, self._grid)]
        return AtLeast(rounded, sum(w for w, _ in rounded) - self._slack // self._grid, when)

    def _cover(self, model: Valuation) -> list[int]:
        """Few of a model's false literals, which cannot all be false."""
        lost = [[term for term in ladder if not model(term[1])] for ladder in self._ladders]
        excess = sum(weight for steps in lost for weight, _ in steps) - self._slack
        for steps in sorted(filter(None, lost), key=lambda steps: steps[-1]):
            while steps and steps[-1][0] < excess:
                excess -= steps.pop()[0]
        return [steps[-1][1] for steps in lost if steps]


def _ladders(terms: Sequence[Term], pairs: Iterable[Clause]) -> Iterator[list[Term]]:
    """The terms, in lists in which each literal implies the next."""
    left = {literal: weight for weight, literal in terms}
    implied: dict[int, int] = {}
    for a, b in pairs:
        for cause, effect in ((-a, b), (-b, a)):
            if cause in left and effect in left:
                implied[cause] = effect
    effects = set(implied.values())
    for literal in sorted(left, key=effects.__contains__):
        ladder = []
        while literal in left:
            ladder.append((left.pop(literal), literal))
            literal = implied.get(literal, 0)
        if ladder:
            yield ladder


def _rounded(ladder: list[Term], grid: int) -> list[Term]:
    """A ladder's false literals come first, so what they lose is rounded down once, as a whole."""
    losses = [loss // grid for loss in accumulate((weight for weight, _ in ladder), initial=0)]
    rises = (after - before for before, after in pairwise(losses))
    return [(rise, literal) for rise, (_, literal) in zip(rises, ladder, strict=True) if rise]
