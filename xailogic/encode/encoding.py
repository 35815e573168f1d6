"""A model as a logic program over full instances, and the replay that keeps it exact.

An `Encoding` writes the program. A `Point` is one instance of it, as literals of a *session*, which
is an open solver. An instance gives each feature a *cell*: a range of values that no condition
tells apart.
The program may be a relaxation, because sums of floats are rounded outwards and linear relations
are only partly encoded. So each solution is *replayed* through the model itself, and a spurious one
is excluded by a new clause, as in counterexample-guided abstraction refinement.
"""

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xailogic.arrays import Ints
from xailogic.encode.constraint_facts import constraint_facts, relation_name
from xailogic.encode.knowledge import Choice, Knowledge
from xailogic.features.conditions import Condition
from xailogic.features.constraints import Constraint
from xailogic.features.space import CellSet, Space, members, spans
from xailogic.models.body import BodyRules
from xailogic.models.model import Model
from xailogic.solvers.interface import Ladder, Session, Term
from xailogic.solvers.rules import rules


def cell_facts(space: Space) -> Iterator[str]:
    """Yield the number of cells of each feature, as facts."""
    return (f"xl_cells({index},{axis.size})." for index, axis in enumerate(space.axes))


def tested_facts(model: Model) -> Iterator[str]:
    """Yield the feature that each of a model's conditions tests, as facts."""
    return (f"xl_tests({k},{test.feature})." for k, test in enumerate(model.inner.conditions))


def condition_facts(space: Space, named: Iterable[tuple[object, Condition]]) -> Iterator[str]:
    """Yield the runs of cells in which each condition holds, under the ASP term that names it."""
    for name, condition in named:
        for first, end in spans(space.axes[condition.feature].cells(condition)):
            yield f"xl_span({name},{condition.feature},{first},{end})."


@dataclass(frozen=True, eq=False)
class Encoding:
    """A program that chooses each `xl_point(P)`, and gives `xl_class(P, C)` if `xl_classified(P)`.

    With `wanted`, a sum of trees is encoded only as far as it takes to say that the class is one of
    those. Its points then all have such a class, and `xl_class` need not say which. Every point
    satisfies `constraints`.
    """

    model: Model
    space: Space
    wanted: Collection[int] | None = None
    constraints: Sequence[Constraint] = ()

    @cached_property
    def knowledge(self) -> Knowledge:
        """The constraints, read over the cells."""
        return Knowledge(self.space, self.constraints)

    @cached_property
    def body(self) -> BodyRules:
        """The rules and the facts of the model's own family."""
        return self.model.inner.body.rules(self.wanted)

    @property
    def banded(self) -> bool:
        """Whether the program is a relaxation, whose answers must pass `Point.replay`."""
        return self.body.banded or self.knowledge.relaxed

    @cached_property
    def program(self) -> str:
        """The text of the whole program."""
        lines = [rules("points.lp"), *cell_facts(self.space)]
        lines += condition_facts(self.space, enumerate(self.model.inner.conditions))
        lines += [rules(*self.body.files), *self.body.facts()]
        if self.constraints:
            facts, tests = constraint_facts(self.knowledge)
            lines += [rules("constraints.lp"), *facts, *condition_facts(self.space, tests)]
        return "\n".join(lines)


class Point:
    """One `xl_point` of an encoding, as literals of a session. `name` is its ASP term."""

    def __init__(self, encoding: Encoding, session: Session, name: str) -> None:
        self.encoding, self.session, self.name = encoding, session, name
        from_cell, at = session.atoms("xl_from", 3), session.atoms("xl_at", 3)
        sizes = list(enumerate(encoding.space.sizes.tolist()))
        self.at = [[at[name, f, cell] for cell in range(size)] for f, size in sizes]
        """For each feature and cell, the literal that the point lies there."""
        self.ladders: list[Ladder] = [
            [from_cell[name, f, c] for c in range(1, n)] for f, n in sizes
        ]
        """For each feature, the order encoding of its cell: literal `i` says "past cell `i`"."""

    def within(self, feature: int, cells: CellSet) -> list[int]:
        """Return literals that together say that the point gives a feature one of these cells."""
        ladder, at = self.ladders[feature], self.at[feature]
        if not cells:
            return [at[0], -at[0]]
        first, last = next(members(cells)), cells.bit_length() - 1
        literals = [ladder[first - 1]] if first else []
        if last < len(ladder):
            literals.append(-ladder[last])
        first_to_last = (1 << last + 1) - (1 << first)
        return literals + [-at[cell] for cell in members(first_to_last & ~cells)]

    def objective(self, costs: Sequence[int]) -> tuple[list[Term], int]:
        """Write a cost for every cell as weighted literals and a constant."""
        terms: list[Term] = []
        constant = 0
        ends = itertools.pairwise(self.encoding.space.offsets.tolist())
        for (start, end), at, ladder in zip(ends, self.at, self.ladders, strict=True):
            cell_costs = costs[start:end]
            least = min(cell_costs)
            cheapest_cell = cell_costs.index(least)
            constant += least
            # Where cost grows away from one cell, it is a sum of steps along the ladder.
            steps = [
                (above - below, rung) if cell >= cheapest_cell else (below - above, -rung)
                for cell, (below, above, rung) in enumerate(
                    zip(cell_costs, cell_costs[1:], ladder, strict=False)
                )
            ]
            if cell_costs.count(max(cell_costs)) == len(cell_costs) - 1:
                # Every cell but one costs the same, so one literal does.
                steps = [(max(cell_costs) - least, -at[cheapest_cell])]
            elif any(weight < 0 for weight, _ in steps):
                # The cost rises and falls, so each cell has its own term.
                steps = [
                    (cost - least, literal) for cost, literal in zip(cell_costs, at, strict=True)
                ]
            terms += [term for term in steps if term[0]]
        return terms, constant

    def admits(self, cells: Sequence[int] | Ints) -> bool:
        """Tell whether real values in these cells keep the relations, and exclude them if not."""
        knowledge, listed = self.encoding.knowledge, [int(cell) for cell in cells]
        conflicts: list[Choice] = []
        if not knowledge.relaxed or next(knowledge.choices(listed, conflicts), None) is not None:
            return True
        ordered = self.session.atoms("xl_ordered", 3)
        for conflict in conflicts:
            literals = [
                ordered[self.name, relation_name(knowledge, relation), int(truth)]
                for relation, truth in conflict.items()
            ]
            for feature, ruled_out in knowledge.ruled_out(listed, conflict).items():
                literals += self.within(feature, ruled_out)
            self.session.add_clause([-literal for literal in literals])
        return False

    def replay(
        self, cells: Sequence[int] | Ints, claimed: Collection[int], clauses_only: bool = False
    ) -> bool:
        """Tell whether these cells are admissible, and the model really gives them a claimed class.

        If not, the session learns to exclude every point that fails in the same way. With
        `clauses_only` it gets no new literals or sums.
        """
        if not self.admits(cells):
            return False
        model = self.encoding.model
        truth = model.inner.table.on(
            self.encoding.space.point(np.asarray(cells, dtype=np.int64))[None]
        )
        if int(model.inner.body.decide(truth)[0]) in claimed:
            return True
        self.encoding.body.refine(self.session, self.name, truth, claimed)
        if not clauses_only:
            self.encoding.body.tighten(self.session, self.name, truth, claimed)
        return False
