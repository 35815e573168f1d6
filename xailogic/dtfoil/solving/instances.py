"""Solve a logic program over partial instances, and check each answer against the models.

The program's rules can be a relaxation in two ways: sums of floats are rounded, and outside a
single tree the class of a partial instance is only guessed. So each answer set is replayed through
the model. A wrong one adds a clause that rules it out, and the solver is asked again.

A *point* is a full instance that the program classifies. A *ladder* is a list of literals that
the solver reads back as one number, such as the cell of a feature.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from xailogic.algorithms.deletion import minimal_contrast, minimal_reason
from xailogic.dtfoil.language.partials import UNDEFINED, Partial
from xailogic.dtfoil.solving.structure import Structure
from xailogic.encode.encoding import Point
from xailogic.errors import Disagreement
from xailogic.features.space import members
from xailogic.solvers import Answer, Deadline, Ladder, Session, Term, open_session


@dataclass(frozen=True)
class Solution:
    """An answer set in which every class is the true one."""

    instances: Mapping[Any, Partial]
    answer: Answer
    """The solver's answer, with the values of the literals that the caller asked to read."""


class InstanceSolver(Protocol):
    """Solves rules over partial instances, with the models grounded or taken as a theory.

    `Instances` is the first kind, and documents the methods. `theory.loop` has the second.
    """

    session: Session
    names: list[Any]

    def fixing_all(self, known: Mapping[Any, Partial]) -> list[int]: ...

    def solve(
        self,
        assumptions: Sequence[int],
        read: Sequence[int],
        deadline: Deadline,
        levels: Sequence[Sequence[Term]] = (),
        near: Partial | None = None,
    ) -> Solution | None: ...

    def close(self) -> None: ...


class Instances:
    """One solver session, for a `text` that declares instances and says what is asked of them."""

    def __init__(
        self, structure: Structure, text: str, deadline: Deadline, untrusted: bool = False
    ) -> None:
        self.structure = structure
        structure.require_cells("a search that is not only among the parts of one bound row")
        program, solver = f"{text}\n{structure.program}", structure.workspace.session_solver
        self.session = session = open_session(program, solver, deadline, untrusted=untrusted)
        self.names = [name for (name,) in session.atoms("instance", 1)]
        defined, features = session.atoms("defined", 2), range(len(structure.space))
        self._defined = {name: [defined[name, f] for f in features] for name in self.names}
        self._classifiers = [_Classifier(structure.of(m), session) for m in structure.workspaces]
        self._points = self._classifiers[0].points
        self._read: list[Ladder] = [
            *(ladder for classifier in self._classifiers for ladder in classifier.ladders),
            *([literal] for name in self.names for literal in self._defined[name]),
        ]

    def close(self) -> None:
        self.session.close()

    def fixing(self, name: Any, partial: Partial) -> list[int]:
        """Return literals that together say that an instance has this value."""
        features = zip(partial.cells, self._defined[name], self._points[name].at, strict=True)
        return [
            literal
            for cell, defined, at in features
            for literal in ((-defined,) if cell == UNDEFINED else (defined, at[cell]))
        ]

    def fixing_all(self, known: Mapping[Any, Partial]) -> list[int]:
        """Return literals that together give each of these instances its value."""
        return [literal for name, value in known.items() for literal in self.fixing(name, value)]

    def solve(
        self,
        assumptions: Sequence[int],
        read: Sequence[int],
        deadline: Deadline,
        levels: Sequence[Sequence[Term]] = (),
        near: Partial | None = None,
    ) -> Solution | None:
        """Find an answer set in which every class is the true one, and the levels are least.

        `read` lists the literals whose values the caller wants. For a part of the full instance
        `near`, counterexamples are chosen close to that instance.
        """
        ladders = [*([literal] for literal in read), *self._read]
        while True:
            if levels:
                answer = self.session.minimize(levels, assumptions, ladders, deadline)
            else:
                answer = self.session.solve(assumptions, ladders, deadline)
            if not answer.satisfiable:
                return None
            values: Iterator[int] = iter(answer.values[len(read) :])
            claims_by_model = [classifier.read(values) for classifier in self._classifiers]
            points = claims_by_model[0].points
            instances = {
                name: Partial([cell if next(values) else UNDEFINED for cell in points[name]])
                for name in self.names
            }
            if all(
                classifier.confirms(claims, instances, near, deadline)
                for classifier, claims in zip(self._classifiers, claims_by_model, strict=True)
            ):
                return Solution(instances, replace(answer, values=answer.values[: len(read)]))


class _Claims(NamedTuple):
    """What an answer set says about one model."""

    points: Mapping[Any, list[int]]
    """The cells of each point, which is a full instance that the program classifies."""
    classes: Mapping[Any, int]
    """The class that all completions of each instance are said to share."""
    labels: Mapping[Any, int]
    """The class that each point is said to have."""


class _Classifier:
    """One model's part of a session. It checks answers, and refines the session by wrong ones."""

    def __init__(self, structure: Structure, whole: Session) -> None:
        self.structure, self._whole = structure, whole
        self.session = session = structure.namespace.view(whole)
        names: list[Any] = [name for (name,) in session.atoms("xl_point", 1)]
        self.points = {name: Point(structure.encoding, session, name) for name in names}
        self._classes = [*session.atoms("class", 2).items()]
        self._labels = [*session.atoms("xl_class", 2).items()]
        self.ladders: list[Ladder] = [
            *(ladder for point in self.points.values() for ladder in point.ladders),
            *([literal] for _, literal in [*self._classes, *self._labels]),
        ]

    def read(self, values: Iterator[int]) -> _Claims:
        """Read this model's claims, by taking one value from the iterator for each of `ladders`."""
        width = len(self.structure.space)
        points = {name: list(itertools.islice(values, width)) for name in self.points}
        classes, labels = (
            {name: int(label) for (name, label), _ in atoms if next(values)}
            for atoms in (self._classes, self._labels)
        )
        return _Claims(points, classes, labels)

    def confirms(
        self,
        claims: _Claims,
        instances: Mapping[Any, Partial],
        near: Partial | None,
        deadline: Deadline,
    ) -> bool:
        """Say whether the model bears out every claim. If not, the session has learnt why."""
        return self._replayed(claims.points, claims.labels) and all(
            self._upheld(name, label, instances[name], claims.points[name], near, deadline)
            for name, label in claims.classes.items()
        )

    def _replayed(self, points: Mapping[Any, list[int]], labels: Mapping[Any, int]) -> bool:
        """Say whether each point is admissible and has its claimed class, in exact arithmetic."""
        exact = all(
            point.replay(points[name], {labels[name]})
            if name in labels
            else point.admits(points[name])
            for name, point in self.points.items()
        )
        if not exact and not self.structure.encoding.banded:
            raise Disagreement(f"{self.session.name} found a point that the model contradicts")
        return exact

    def _upheld(
        self,
        name: Any,
        label: int,
        partial: Partial,
        point: list[int],
        near: Partial | None,
        deadline: Deadline,
    ) -> bool:
        """Say whether every completion of an instance has the class.

        If one does not, add a clause: an instance with that class must contradict this completion
        somewhere.
        """
        structure = self.structure
        if structure.by_paths and structure.label(point) != label:
            raise Disagreement(f"{self.session.name} found a point that the model contradicts")
        if structure.by_paths or partial.full:
            return True
        part_of_near = near is not None and partial.alike(near) == partial.defined
        start = np.array(near.cells if near and part_of_near else point, dtype=np.int64)
        if (counterexample := structure.completion(partial, label, deadline, start)) is None:
            return True
        features: Sequence[int] = range(len(point))
        if part_of_near or structure.workspace.knowledge:
            # The fewer its changes, the more parts of `start` it completes.
            other_classes = structure.workspace.model.inner.classes_but(label)
            cells = minimal_contrast(
                structure.oracle, start, other_classes, counterexample, deadline
            ).cells
        else:
            # Only the features that rule the class out, whatever the others are.
            cells, claimed_class = counterexample.cells, frozenset({label})
            features = [
                *members(minimal_reason(structure.oracle, cells, claimed_class, features, deadline))
            ]
        value = self._whole.atoms("value", 3)
        disagreements = [
            value[name, feature, cell]
            for feature in features
            for cell in range(structure.space.axes[feature].size)
            if cell != cells[feature]
        ]
        self.session.add_clause([-self.session.atoms("class", 2)[name, label], *disagreements])
        return False
