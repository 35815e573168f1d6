"""Lemmas about a full instance near a bound row.

A solver that knows nothing of the model is bad at choosing cells. So when a candidate's class is
wrong, the oracle chooses instead. It searches a box for a point of the wanted class with no more
changes than the candidate has, and *proposes* it to the solver. If the user's rules refuse the
point, the solver's core says which features or classes are at fault. The box is then cut so that it
holds the candidate but not the point, or fewer classes are wanted.

This ends with a point that the rules allow, or with a box that holds none. The lemma then says that
an instance of the wanted classes lies outside the box, or makes more changes.

A feature's cells are treated as ordered, even if they are categories, so that each side of a box is
one literal of the order encoding.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Ints
from xailogic.backends.oracle import ALL_FEATURES, Classes, FeatureSet
from xailogic.dtfoil.solving.theory.counters import Counter
from xailogic.dtfoil.solving.theory.lemmas import ClassifiedRow, Proposal, Propose
from xailogic.dtfoil.solving.theory.nearby import JointSearch, NoneNearby, Ranges
from xailogic.encode.knowledge import Knowledge
from xailogic.features.space import members, spans
from xailogic.models.alignment import MAIN_MODEL
from xailogic.solvers import Deadline, Ladder, Session


class NeighbourAtoms(NamedTuple):
    """The literals of one full instance."""

    ladders: Sequence[Ladder]
    """For each feature, the order encoding of its cell: literal `i` says "past cell `i`"."""
    changed: Sequence[int]
    """For each feature, the literal that its cell is not the row's."""
    classes: Mapping[str, Sequence[int]]
    """For each model that is asked, the literal of each class."""


class _Refused(NamedTuple):
    """A point that the user's rules did not allow."""

    cells: Ints
    labels: Mapping[str, int]
    """Its class under each model."""
    changes: int
    core: frozenset[int]
    """The assumptions that the solver blamed: an unsatisfiable core."""


class NeighbourLemmas:
    """The `Lemmas` of a full instance.

    `rows` has the row as each model sees it, and `classify` gives a model's class for some cells.
    """

    def __init__(
        self,
        session: Session,
        atoms: NeighbourAtoms,
        rows: Mapping[str, ClassifiedRow],
        classify: Callable[[str, Ints], int],
        knowledge: Knowledge,
    ) -> None:
        self._session, self._atoms, self._rows = session, atoms, rows
        self._classify, self._knowledge = classify, knowledge
        self._home: Ints = rows[MAIN_MODEL].anchor
        self._sizes = knowledge.space.sizes
        self._search = JointSearch(rows, self._sizes, classify)
        self.counter = Counter(session, atoms.changed)
        class_literals = (literal for literals in atoms.classes.values() for literal in literals)
        self.ladders = [*atoms.ladders, *([literal] for literal in class_literals)]
        self._limits: Ranges | None = None
        """A box that holds every instance which the user's rules allow."""
        self._refused: list[_Refused] = []
        for feature, cells in knowledge.within.items():
            for first, end in spans(knowledge.space.axes[feature].everything & ~cells):
                session.add_clause([-bound for bound in self._between(feature, first, end - 1)])

    def cells(self, values: Sequence[int]) -> Sequence[int]:
        return values[: len(self._home)]

    def _claims(self, values: Sequence[int]) -> dict[str, int]:
        """Return the class that a candidate gives the instance under each model."""
        claims, start = {}, len(self._home)
        for model, literals in self._atoms.classes.items():
            claims[model] = values.index(1, start) - start
            start += len(literals)
        return claims

    def confirms(self, values: Sequence[int], deadline: Deadline) -> bool:
        cells = self.cells(values)
        if self._knowledge.tangled and self._knowledge.objection(cells) is not None:
            return False
        point = np.array(cells, dtype=np.int64)
        return all(self._classify(m, point) == label for m, label in self._claims(values).items())

    def refine(
        self, values: Sequence[int], propose: Propose, deadline: Deadline
    ) -> Proposal | None:
        if self._excluded_by_knowledge(self.cells(values)):
            return None
        candidate, claims = np.array(self.cells(values), dtype=np.int64), self._claims(values)
        most = max(1, int((candidate != self._home).sum()))
        box = self._allowed(deadline)
        wanted: dict[str, Classes] = {}
        while True:
            refused = self._refused_before(box, wanted, most)
            if refused is None:
                found = self._search.find(box, wanted, most, deadline)
                if isinstance(found, NoneNearby):
                    self._add_lemma(box, wanted, found)
                    return None
                labels = {model: self._classify(model, found) for model in claims}
                literals = [self._atoms.classes[model][label] for model, label in labels.items()]
                literals += self._inside(Ranges(found, found))
                self._excluded_by_knowledge(found.tolist())
                if (reply := propose(literals)).satisfiable:
                    return Proposal(literals, reply)
                changes = int((found != self._home).sum())
                refused = _Refused(found, labels, changes, frozenset(reply.core))
                self._refused.append(refused)
                if self._narrowed_limits(refused, candidate, deadline):
                    limits = self._allowed(deadline)
                    box = Ranges(np.maximum(box.low, limits.low), np.minimum(box.high, limits.high))
                    continue
            box = self._excluding(refused, box, wanted, candidate, claims)

    def _refused_before(
        self, box: Ranges, wanted: Mapping[str, Classes], most: int
    ) -> _Refused | None:
        """Return an earlier point that a search might find again, which saves making the search."""
        for point in self._refused:
            is_wanted = all(point.labels[model] in wanted[model] for model in wanted)
            if point.changes <= most and is_wanted and box.holds(point.cells):
                return point
        return None

    def _excluding(
        self,
        refused: _Refused,
        box: Ranges,
        wanted: dict[str, Classes],
        candidate: Ints,
        claims: Mapping[str, int],
    ) -> Ranges:
        """Narrow the search so that it leaves out a refused point, but not the candidate.

        If the point's class is at fault, `wanted` is changed in place. Otherwise the box is cut in
        one feature, by preference one that the solver blamed and that the candidate leaves alone.
        """
        features = np.flatnonzero(refused.cells != candidate).tolist()
        blamed = [feature for feature in features if self._is_blamed(feature, refused)]
        models = [model for model, label in claims.items() if label != refused.labels[model]]
        at_fault = [m for m in models if self._atoms.classes[m][refused.labels[m]] in refused.core]
        if at_fault or (models and not blamed):
            model = (at_fault or models)[0]
            row = self._rows[model]
            # Any class but the row's is much easier to reach than a given one, so that comes first.
            leaves_row = refused.labels[model] == row.label
            wanted[model] = row.others if leaves_row else frozenset({claims[model]})
            return box
        unchanged = [f for f in blamed or features if candidate[f] == self._home[f]]
        feature = (unchanged or blamed or features)[0]
        near, far, home = (cells.item(feature) for cells in (candidate, refused.cells, self._home))
        return box.split(feature, near, far, home)[0]

    def _is_blamed(self, feature: int, refused: _Refused) -> bool:
        """Say whether the solver's reason for refusing a point mentions a feature."""
        cell = refused.cells.item(feature)
        return not refused.core.isdisjoint(self._between(feature, cell, cell))

    def _add_lemma(self, box: Ranges, wanted: Mapping[str, Classes], proof: NoneNearby) -> None:
        """Say that an instance of the wanted classes is outside the box, or makes more changes."""
        lemma = [-literal for literal in self._inside(box, proof.core)]
        for model, classes in wanted.items():
            labelled = enumerate(self._atoms.classes[model])
            lemma += [literal for label, literal in labelled if label not in classes]
        if proof.most is not None:
            lemma.append(self.counter.more_than(proof.most))
        self._session.add_clause(lemma)

    def _excluded_by_knowledge(self, cells: Sequence[int]) -> bool:
        """Say whether `assume` rules some cells out, and if so exclude a box around them."""
        forbidden = self._knowledge.objection(cells) if self._knowledge.tangled else None
        if forbidden is None:
            return False
        lemma = []
        for feature, excluded in forbidden.items():
            first, end = next(run for run in spans(excluded) if run[0] <= cells[feature] < run[1])
            lemma += [-literal for literal in self._between(feature, first, end - 1)]
        self._session.add_clause(lemma)
        return True

    def _between(self, feature: int, low: int, high: int) -> list[int]:
        """Return literals that together say that a feature's cell is from `low` to `high`."""
        ladder = self._atoms.ladders[feature]
        literals = [ladder[low - 1]] if low else []
        return [*literals, -ladder[high]] if high < len(ladder) else literals

    def _inside(self, box: Ranges, features: FeatureSet = ALL_FEATURES) -> list[int]:
        """Return literals that together say that the instance is in a box, on some features."""
        low, high = box.low.tolist(), box.high.tolist()
        chosen = members(features & self._knowledge.space.everything)
        return [literal for f in chosen for literal in self._between(f, low[f], high[f])]

    def _allowed(self, deadline: Deadline) -> Ranges:
        """Return a box that holds every instance that the user's rules allow.

        At first it only says which features can never rise from the row, or never fall.
        """
        if self._limits is None:
            limits = Ranges(np.zeros_like(self._home), self._sizes - 1)
            cells = list(enumerate(zip(self._home.tolist(), self._atoms.ladders, strict=True)))
            rises = {ladder[cell]: f for f, (cell, ladder) in cells if cell < len(ladder)}
            falls = {-ladder[cell - 1]: f for f, (cell, ladder) in cells if cell}
            for moves, ends in ((rises, limits.high), (falls, limits.low)):
                # Each core sets some moves aside, and a core of one move shows it to be impossible.
                while core := self._session.solve(list(moves), (), deadline).core:
                    features = [moves.pop(literal) for literal in core]
                    if len(features) == 1:
                        ends[features] = self._home[features]
            self._limits = limits
        return self._limits

    def _narrowed_limits(self, refused: _Refused, candidate: Ints, deadline: Deadline) -> bool:
        """Narrow the limits if a point was refused for going too far in one feature alone.

        The furthest cell that the rules allow is found by bisection. Returns whether it did so.
        """
        if len(refused.core) != 1:
            return False
        for feature in np.flatnonzero(refused.cells != candidate).tolist():
            ladder = self._atoms.ladders[feature]
            allowed, barred = candidate.item(feature), refused.cells.item(feature)
            is_upper = barred > allowed
            if (ladder[barred - 1] if is_upper else -ladder[barred]) not in refused.core:
                continue
            while abs(barred - allowed) > 1:
                middle = (barred + allowed) // 2
                reaches = ladder[middle - 1] if is_upper else -ladder[middle]
                if self._session.solve([reaches], (), deadline).satisfiable:
                    allowed = middle
                else:
                    barred = middle
            limits = self._allowed(deadline)
            (limits.high if is_upper else limits.low)[feature] = allowed
            return True
        return False
