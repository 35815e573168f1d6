"""Encode a weighted sum lazily, and only as finely as the search turns out to need.

The clauses for a sum grow with the bits of its weights, and the low bits seldom decide anything. So
the weights are first rounded to a coarse *grid*, in a way that loses no solution, and the grid is
refined when too many wrong models get through.

The constraint is read as a limit on its *loss*, which is the weight of its false literals. The most
that it may lose is its *slack*. A *ladder* is a list of literals of which each implies the next.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise

from xailogic.solvers.constraints import AtLeast, Clause, ClauseOrSum
from xailogic.solvers.engine import Valuation
from xailogic.solvers.interface import Term

_FINER = 8
"""Each grid is this much finer than the last, starting from one ladder's share of the slack."""
_PATIENCE = 400
"""How many wrong models are each ruled out by one clause, before the grid is refined."""


class CoarseSum:
    """A normalised constraint that is handed to the solver piece by piece, as models break it."""

    def __init__(self, constraint: AtLeast) -> None:
        self.constraint = constraint
        self._slack = sum(weight for weight, _ in constraint.terms) - constraint.bound
        self._ladders: list[list[Term]] = []
        self._grid = self._patience = 0

    @property
    def is_exact(self) -> bool:
        """Whether the grid has reached 1, so that the solver has all of the constraint."""
        return self._grid == 1

    def against(self, model: Valuation, pairs: Iterable[Clause]) -> ClauseOrSum:
        """Return a consequence of the constraint, to be added after a model that breaks it.

        This is a clause against that model, or the whole sum on the next finer grid. `pairs` are
        clauses of two literals that hold in every model, from which the ladders are found.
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
        total = sum(weight for weight, _ in rounded)
        return AtLeast(rounded, total - self._slack // self._grid, when)

    def _cover(self, model: Valuation) -> list[int]:
        """Return a short clause of a model's false literals, which together lose too much.

        Light steps are forgiven while the loss stays past the slack. The last false step of each
        ladder then stands for all those before it.
        """
        lost = [[term for term in ladder if not model(term[1])] for ladder in self._ladders]
        excess = sum(weight for steps in lost for weight, _ in steps) - self._slack
        for steps in sorted(filter(None, lost), key=lambda steps: steps[-1]):
            while steps and steps[-1][0] < excess:
                excess -= steps.pop()[0]
        return [steps[-1][1] for steps in lost if steps]


def _ladders(terms: Sequence[Term], pairs: Iterable[Clause]) -> Iterator[list[Term]]:
    """Split the terms into ladders, by the implications that the clauses in `pairs` state."""
    left = {literal: weight for weight, literal in terms}
    implied: dict[int, int] = {}
    for first, second in pairs:
        for cause, effect in ((-first, second), (-second, first)):
            if cause in left and effect in left:
                implied[cause] = effect
    effects = set(implied.values())
    # Literals that nothing implies come first, so that each ladder is followed from its start.
    for literal in sorted(left, key=effects.__contains__):
        ladder = []
        while literal in left:
            ladder.append((left.pop(literal), literal))
            literal = implied.get(literal, 0)
        if ladder:
            yield ladder


def _rounded(ladder: list[Term], grid: int) -> list[Term]:
    """Return a ladder's terms in units of the grid.

    Its false literals always come first. So the running totals are rounded down, and not each
    weight, which keeps the error of the whole ladder below one unit.
    """
    losses = [loss // grid for loss in accumulate((weight for weight, _ in ladder), initial=0)]
    rises = (after - before for before, after in pairwise(losses))
    return [(rise, literal) for rise, (_, literal) in zip(rises, ladder, strict=True) if rise]
