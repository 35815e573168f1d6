"""Stating a combination for `encodings/combination.lp`, and refining that until it is exact.

A *way* to a class is a conjunction of inequalities, which are called its *needs*. Each need is
separable: it has several *addends*, each a sum of trees with a non-decreasing function called its
*gain*, and the gains must add up to a level. A *ladder* rounds a gain up to a step function, whose
steps are its *rungs*.

That rounding lets a solver claim a class for a point that does not have it. The two `exclude`
methods then add clauses that rule the point out.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from xailogic.arrays import Ints
from xailogic.features.conditions import Truth
from xailogic.models.combinations.separable import Separable
from xailogic.models.facts.weighted_sums import sum_facts
from xailogic.models.sums import Inequality, Way
from xailogic.models.sums.staircase import Staircases
from xailogic.models.sums.tree_sum import way_facts
from xailogic.models.trees import Trees
from xailogic.solvers.interface import Session

_FEWEST_RUNGS, _MOST_RUNGS = 16, 512
_GAIN_BITS = 14
"""The precision of the gains, as integers."""


class Ladders:
    """The ASP facts of some separable inequalities, with each gain rounded up to a ladder.

    A solution picks a rung on each addend's ladder (see `Rungs`). The addend's sum must reach that
    rung, and the gains of the picked rungs must together reach the level.
    """

    def __init__(
        self, trees: Trees, ways: Sequence[Way], needs: Mapping[Inequality, Separable]
    ) -> None:
        self._trees, self._ways, self._needs = trees, ways, needs
        self._staircases = Staircases(trees)

    def facts(self) -> Iterator[str]:
        """Yield the facts, and keep their staircases for the constraints that refinement adds."""
        yield from self._trees.facts()
        staircases, names = Staircases(self._trees), {}
        count = min(_MOST_RUNGS, max(_FEWEST_RUNGS, len(self._trees.leaves) // 2))
        for number, (need, separable) in enumerate(self._needs.items()):
            ladders = [each.rungs(0, each.most, count) for each in separable.addends]
            addend_names = [f"addend({number},{place})" for place in range(len(ladders))]
            span = sum(rungs.gains[-1] - rungs.gains[0] for rungs in ladders)
            scale, gains = 2.0 ** (_GAIN_BITS - math.frexp(span)[1]), list[tuple[int, str]]()
            for name, addend, rungs in zip(addend_names, separable.addends, ladders, strict=True):
                steps, _ = staircases.steps(addend.trees, addend.weights)
                # The trees' sum, less the start of the rung that is picked, must be at least 0.
                atoms = [f"rung({name},{j})" for j in range(1, len(rungs.starts))]
                steps += zip((-np.diff(rungs.starts)).tolist(), atoms, strict=True)
                heights = np.ceil((rungs.gains - rungs.gains[0]) * scale).astype(np.int64)
                gains += zip(np.diff(heights).tolist(), atoms, strict=True)
                yield f"xl_rungs({name},{len(atoms)})."
                yield from sum_facts(name, steps, 0)
            # The gains of the picked rungs, rounded up, must reach the level, rounded down.
            still_needed = separable.level - math.fsum(rungs.gains[0] for rungs in ladders)
            yield from sum_facts(f"gain({number})", gains, math.floor(still_needed * scale))
            names[need] = [*addend_names, f"gain({number})"]
        yield from staircases.new_facts()
        yield from way_facts(self._ways, names)
        self._staircases = staircases

    def _ways_to(
        self, session: Session, point: str, claimed: Collection[int]
    ) -> Iterator[tuple[int, Way]]:
        """Yield each way to a claimed class, with the atom that says that the point takes it."""
        takes = session.atoms("xl_takes", 2)
        for number, way in enumerate(self._ways):
            if way.label in claimed and (point, number) in takes:
                yield takes[point, number], way

    def exclude_leaves(
        self, session: Session, point: str, truth: Truth, claimed: Collection[int]
    ) -> None:
        """Bar the claimed classes at exactly this point's leaves. See `BodyRules.refine`."""
        reach = session.atoms("xl_reach", 2)
        reached = [-reach[point, leaf] for leaf in self._trees.reach(truth)[0].tolist()]
        for taken, _ in self._ways_to(session, point, claimed):
            session.add_clause([-taken, *reached])

    def exclude_lower_sums(
        self, session: Session, point: str, truth: Truth, claimed: Collection[int]
    ) -> None:
        """Require, of each way that fails here, that some sum rise past a failing corner."""
        leaves = self._trees.reach(truth)[0]
        for taken, way in self._ways_to(session, point, claimed):
            for separable in map(self._needs.__getitem__, way.needs):
                sums = separable.sums(leaves)
                if not separable.possible(sums[None])[0]:
                    risen = self._literals_past(session, point, separable, separable.corner(sums))
                    session.add_clause([-taken, *risen])
                    break

    def _literals_past(
        self, session: Session, point: str, separable: Separable, corner: Ints
    ) -> list[int]:
        """Add a literal for each sum that can pass the corner, which implies that it does."""
        true_atoms, literals = session.atoms("xl_true", 2), []
        for addend, limit in zip(separable.addends, corner.tolist(), strict=True):
            if limit < addend.most:
                steps, _ = self._staircases.steps(addend.trees, addend.weights)
                terms = [
                    (rise, true_atoms[point, step])
                    for rise, step in steps
                    if (point, step) in true_atoms
                ]
                literals.append(session.new_literal())
                session.add_at_least(terms, limit + 1, when=literals[-1])
        return literals
