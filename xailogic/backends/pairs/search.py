"""The search for a pair: tree by tree, then on the class boundary, and last by a solver."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.backends.pairs.boundary_sampling import BoundarySampler, Pair
from xailogic.backends.pairs.diverging_paths import DivergingPaths, Lead
from xailogic.backends.semantics import confirm_no_pair, is_confirming
from xailogic.backends.workspace import Workspace
from xailogic.encode.encoding import Point
from xailogic.encode.knowledge import Box, Knowledge
from xailogic.encode.self_composition import Difference, joint_knowledge, pair_program
from xailogic.errors import Disagreement
from xailogic.features.space import Space, members
from xailogic.solvers import open_session
from xailogic.solvers.deadline import Deadline

_SAMPLED = 24
"""Near how many diverging paths the boundary is sampled before a solver takes over."""
_MANY_NODES = 50_000
"""From so many, sampling the boundary costs far less than comparing paths, and comes first."""


class PairKnowledge:
    """Checks a pair against the knowledge, and gives it real values."""

    def __init__(self, workspace: Workspace, space: Space, features: int) -> None:
        self.workspace, self.space, self.own = workspace, space, list(members(features))
        self.knowledge = joint_knowledge(Knowledge(space, workspace.constraints), features)

    def _cells(self, pair: Pair) -> Ints:
        return np.concatenate([pair[0], pair[1][self.own]])

    def objection(self, pair: Pair) -> Box | None:
        cells = self._cells(pair).tolist()
        for feature, allowed in self.knowledge.within.items():
            if not allowed >> cells[feature] & 1:
                return {feature: 1 << cells[feature]}
        return self.knowledge.objection(cells)

    def trimmed(self, pair: Pair, refutes: Callable[[Floats], bool]) -> Pair:
        """The pair after taking back, in turn, each difference that it does not need."""
        first, second = pair
        for feature in self.own:
            back = second.copy()
            back[feature] = first[feature]
            if refutes(self.space.point(np.array([first, back]))):
                second = back if self.objection((first, back)) is None else second
        return first, second

    def instances(self, pair: Pair) -> list[list[Any]]:
        codes, width = self.knowledge.realise(self._cells(pair)), len(self.space)
        first, second = codes[:width], codes[:width]
        for feature, code in zip(self.own, codes[width:], strict=True):
            second[feature] = code
        return [self.workspace.decoded(first), self.workspace.decoded(second)]


class PairSolver:
    """Both copies of the model in one session."""

    def __init__(
        self, workspace: Workspace, space: Space, difference: Difference, deadline: Deadline
    ) -> None:
        self.model, self.difference = workspace.model, difference
        self.encoding, self.joint = (
            workspace.encoding(space),
            PairKnowledge(workspace, space, difference.features),
        )
        program = pair_program(self.encoding, difference)
        self.session = open_session(program, workspace.session_solver, deadline)
        self.first, self.second = (Point(self.encoding, self.session, name) for name in "pq")

    def close(self) -> None:
        self.session.close()

    def find(self, deadline: Deadline, assumed: Sequence[int] = ()) -> Pair | None:
        points, width = (self.first, self.second), len(self.encoding.space)
        claims = self.session.atoms("xl_class", 2)
        read = [*self.first.ladders, *self.second.ladders, *([atom] for atom in claims.values())]
        while (answer := self.session.solve(assumed, read, deadline)).satisfiable:
            cells = np.array(answer.values[: 2 * width], dtype=np.int64).reshape(2, width)
            pair = cells[0], cells[1]
            labels = self.model.classes_at(self.encoding.space, cells).tolist()
            box = self.joint.objection(pair)
            if box is None and tuple(labels) in self.difference.clashes:
                return pair
            claimed = {
                p: int(c)
                for (p, c), true in zip(claims, answer.values[2 * width :], strict=True)
                if true
            }
            real = [p.replay(own, {claimed[p.name]}) for p, own in zip(points, pair, strict=True)]
            if box is not None:
                places = [(self.first, f) for f in range(width)] + [
                    (self.second, f) for f in self.joint.own
                ]
                inside = (places[n][0].within(places[n][1], allowed) for n, allowed in box.items())
                self.session.add_clause([-literal for literals in inside for literal in literals])
            elif all(real) or not self.encoding.banded:
                raise Disagreement(f"{self.session.name} found a pair that the model contradicts")
        return None


class PairSearch:
    """Finds pairs in a workspace's own space whose second has an earlier class than the first.

    A named solver does everything. `auto` first compares paths tree by tree, which settles a single
    tree and any ensemble in which no tree can gain, and then samples the class boundary.
    """

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.space = workspace, workspace.space
        self.name = workspace.session_solver
        """What settled the last question."""
        self.influence: dict[int, bool] = {}
        """For each feature decided so far, whether the class depends on it."""
        self._loose: PairSolver | None = None

    @classmethod
    def of(cls, workspace: Workspace) -> "PairSearch":
        return workspace.resource("pairs", lambda: cls(workspace))

    def close(self) -> None:
        if self._loose is not None:
            self._loose.close()
            self._loose = None

    @cached_property
    def _paths(self) -> DivergingPaths | None:
        model = self.workspace.encoded
        return None if model.tree_body is None else DivergingPaths(model, self.space, self._within)

    @cached_property
    def _within(self) -> Box:
        return Knowledge(self.space, self.workspace.constraints).within

    @cached_property
    def _sampler(self) -> BoundarySampler:
        return BoundarySampler(self.workspace, self._within)

    def find(
        self, features: int, direction: int, deadline: Deadline, places: int = 0
    ) -> Pair | None:
        """The second's class is more than `places` earlier."""
        workspace = self.workspace
        difference = Difference.falling(workspace.model, features, direction)
        if not (clashes := frozenset((a, b) for a, b in difference.clashes if a - b > places)):
            return None
        difference = difference._replace(clashes=clashes)
        if workspace.solver == "auto":
            settled, pair = self._quickly(difference, deadline)
            if settled:
                return pair
        self.name = workspace.session_solver
        if (pair := self._by_solver(difference, deadline)) is None and is_confirming():
            objection = PairKnowledge(workspace, self.space, features).objection
            confirm_no_pair(
                workspace.model, self.space, features, direction, places, objection, deadline
            )
        return pair

    def _by_solver(self, difference: Difference, deadline: Deadline) -> Pair | None:
        workspace, features = self.workspace, difference.features
        body = workspace.encoded.tree_body
        sums = body is not None and not body.is_one_tree
        if (
            sums
            or workspace.knowledge
            or difference != Difference.falling(workspace.model, features)
        ):
            with closing(PairSolver(workspace, self.space, difference, deadline)) as pairs:
                return pairs.find(deadline)
        # Nothing cancels, so one program serves every set of features.
        if self._loose is None:
            loose = difference._replace(features=(1 << len(self.space)) - 1)
            self._loose = PairSolver(workspace, self.space, loose, deadline)
        tied = self._loose.session.atoms("xl_tied", 1)
        return self._loose.find(
            deadline, [tied[f,] for f in range(len(tied)) if not features >> f & 1]
        )

    def _quickly(self, difference: Difference, deadline: Deadline) -> tuple[bool, Pair | None]:
        body = self.workspace.encoded.tree_body
        if body is not None and not body.is_one_tree and len(body.trees.test) > _MANY_NODES:
            self.name = "probing"
            if (pair := self._sampled(difference, [], deadline)) is not None:
                return True, pair
        self.name, leads = "paths", []
        if (paths := self._paths) is not None:
            found = paths.pairs(difference.features, difference.direction, deadline)
            if not (leads := list(islice(found, 1))):
                return True, None
            if self.workspace.encoded.body.is_one_tree:
                pair = leads[0].cells
                labels = self.workspace.model.classes_at(self.space, np.array(pair)).tolist()
                clash = tuple(labels) in difference.clashes
                return clash and self._admits(difference.features, pair), pair
            leads += islice(found, _SAMPLED - 1)
        self.name = "probing"
        pair = self._sampled(difference, leads, deadline)
        return pair is not None, pair

    def _sampled(
        self, difference: Difference, leads: list[Lead], deadline: Deadline
    ) -> Pair | None:
        found = self._sampler.candidates(difference, leads, deadline)
        return next((pair for pair in found if self._admits(difference.features, pair)), None)

    def _admits(self, features: int, pair: Pair) -> bool:
        workspace = self.workspace
        return (
            not workspace.knowledge
            or PairKnowledge(workspace, self.space, features).objection(pair) is None
        )
