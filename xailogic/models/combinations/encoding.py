"""A combination as facts for `combination.lp`, and the refinement that makes them exact."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from xailogic.arrays import Ints
from xailogic.features.conditions import Truth
from xailogic.models.combinations.separable import Separable
from xailogic.models.sum_facts import sum_facts
from xailogic.models.sums import Inequality, Way
from xailogic.models.sums.staircase import Staircases
from xailogic.models.sums.tree_sum import way_facts
from xailogic.models.trees import Trees
from xailogic.solvers.interface import Session

_FEWEST_RUNGS, _MOST_RUNGS = 16, 512
_GAIN_BITS = 14


class Ladders:
    """Each addend's sum reaches a rung of its ladder, and the rungs' gains reach the level."""

    def __init__(
        self, trees: Trees, ways: Sequence[Way], needs: Mapping[Inequality, Separable]
    ) -> None:
        self._trees, self._ways, self._needs = trees, ways, needs
        self._staircases = Staircases(trees)

    def facts(self) -> Iterator[str]:
        yield from self._trees.facts()
        staircases, names = Staircases(self._trees), {}
        count = min(_MOST_RUNGS, max(_FEWEST_RUNGS, len(self._trees.leaves) // 2))
        for number, (need, separable) in enumerate(self._needs.items()):
            ladders = [a.rungs(0, a.most, count) for a in separable.addends]
            own = [f"addend({number},{place})" for place in range(len(ladders))]
            span = sum(rungs.gains[-1] - rungs.gains[0] for rungs in ladders)
            scale, gains = 2.0 ** (_GAIN_BITS - math.frexp(span)[1]), list[tuple[int, str]]()
            for name, addend, rungs in zip(own, separable.addends, ladders, strict=True):
                steps, _ = staircases.steps(addend.trees, addend.weights)
                atoms = [f"rung({name},{j})" for j in range(1, len(rungs.starts))]
                steps += zip((-np.diff(rungs.starts)).tolist(), atoms, strict=True)
                heights = np.ceil((rungs.gains - rungs.gains[0]) * scale).astype(np.int64)
                gains += zip(np.diff(heights).tolist(), atoms, strict=True)
                yield f"xl_rungs({name},{len(atoms)})."
                yield from sum_facts(name, steps, 0)
            short = separable.level - math.fsum(rungs.gains[0] for rungs in ladders)
            yield from sum_facts(f"gain({number})", gains, math.floor(short * scale))
            names[need] = [*own, f"gain({number})"]
        yield from staircases.new_facts()
        yield from way_facts(self._ways, names)
        self._staircases = staircases

    def _taken(
        self, session: Session, point: str, claimed: Collection[int]
    ) -> Iterator[tuple[int, Way]]:
        takes = session.atoms("xl_takes", 2)
        for number, way in enumerate(self._ways):
            if way.label in claimed and (point, number) in takes:
                yield takes[point, number], way

    def exclude_leaves(
        self, session: Session, point: str, truth: Truth, claimed: Collection[int]
    ) -> None:
        reach = session.atoms("xl_reach", 2)
        reached = [-reach[point, leaf] for leaf in self._trees.reach(truth)[0].tolist()]
        for taken, _ in self._taken(session, point, claimed):
            session.add_clause([-taken, *reached])

    def exclude_lower_sums(
        self, session: Session, point: str, truth: Truth, claimed: Collection[int]
    ) -> None:
        """Where a way fails at these sums, require that one of them rise past a failing corner."""
        leaves = self._trees.reach(truth)[0]
        for taken, way in self._taken(session, point, claimed):
            for separable in map(self._needs.__getitem__, way.needs):
                if not separable.possible((sums := separable.sums(leaves))[None])[0]:
                    risen = self._past(session, point, separable, separable.corner(sums))
                    session.add_clause([-taken, *risen])
                    break

    def _past(self, session: Session, point: str, separable: Separable, corner: Ints) -> list[int]:
        true, literals = session.atoms("xl_true", 2), []
        for addend, limit in zip(separable.addends, corner.tolist(), strict=True):
            if limit < addend.most:
                steps, _ = self._staircases.steps(addend.trees, addend.weights)
                terms = [(rise, true[point, step]) for rise, step in steps if (point, step) in true]
                literals.append(session.new_literal())
                session.add_at_least(terms, limit + 1, when=literals[-1])
        return literals
