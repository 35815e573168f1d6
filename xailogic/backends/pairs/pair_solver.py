"""A solver's search for a pair whose classes differ, on two copies of the model (self-composition).

The rules are in `encodings/self_composition.lp`. They round the model's weights and relax some of
the knowledge, so each solution is checked, and a spurious one is excluded by a new clause.

The *knowledge* is the constraints that both instances must satisfy. A `Difference` says in which
features the two may differ, and which pairs of classes (*clashes*) are sought. An instance is read
from its *ladders*: for each feature, the literals of the order encoding of its cell.
"""

from collections.abc import Sequence

import numpy as np

from xailogic.backends.pairs.variation import Pair, PairKnowledge, Variation
from xailogic.backends.workspace import Workspace
from xailogic.encode.encoding import Point
from xailogic.encode.knowledge import Box
from xailogic.encode.self_composition import Difference, pair_program
from xailogic.errors import Disagreement
from xailogic.features.space import Space
from xailogic.solvers import open_session
from xailogic.solvers.deadline import Deadline


class PairSolver:
    """One solver session with both instances of a pair, `first` and `second`.

    Both satisfy `knowledge`, which is by default the workspace's own.
    """

    def __init__(
        self,
        workspace: Workspace,
        space: Space,
        difference: Difference,
        deadline: Deadline,
        knowledge: PairKnowledge | None = None,
    ) -> None:
        self._model, self._difference = workspace.model, difference
        self._encoding = workspace.encoding(space)
        self._knowledge = knowledge or PairKnowledge(
            workspace, space, Variation(difference.features)
        )
        program = pair_program(self._encoding, difference)
        self.session = open_session(program, workspace.session_solver, deadline)
        self.first, self.second = (Point(self._encoding, self.session, name) for name in "pq")

    def close(self) -> None:
        self.session.close()

    def find(self, deadline: Deadline, assumed: Sequence[int] = ()) -> Pair | None:
        """Return a pair with the difference under some assumed literals, if there is one."""
        space, points = self._encoding.space, (self.first, self.second)
        class_atoms = self.session.atoms("xl_class", 2)
        reported_literals = [
            *self.first.ladders,
            *self.second.ladders,
            *([a] for a in class_atoms.values()),
        ]
        while (answer := self.session.solve(assumed, reported_literals, deadline)).satisfiable:
            values, truths = answer.values[: 2 * len(space)], answer.values[2 * len(space) :]
            cells = np.array(values, dtype=np.int64).reshape(2, len(space))
            pair = cells[0], cells[1]
            labels = tuple(self._model.inner.classes_at(space, cells).tolist())
            ruled_out = self._knowledge.objection(pair)
            if ruled_out is None and labels in self._difference.clashes:
                return pair
            claimed = {
                name: int(label)
                for (name, label), is_true in zip(class_atoms, truths, strict=True)
                if is_true
            }
            # Replaying an instance excludes its leaves if its class is not the one claimed.
            confirmed = [
                point.replay(instance, {claimed[point.name]})
                for point, instance in zip(points, pair, strict=True)
            ]
            if ruled_out is not None:
                self._exclude(ruled_out)
            elif all(confirmed) or not self._encoding.banded:
                raise Disagreement(f"{self.session.name} found a pair that the model contradicts")
        return None

    def _exclude(self, box: Box) -> None:
        """Add the clause that the pair lies outside a box of the joint space."""
        width, inside = len(self._encoding.space), list[int]()
        for feature, cells in box.items():
            if feature < width:
                inside += self.first.within(feature, cells)
            else:
                inside += self.second.within(self._knowledge.varied[feature - width], cells)
        self.session.add_clause([-literal for literal in inside])
