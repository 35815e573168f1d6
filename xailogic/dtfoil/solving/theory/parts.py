"""Lemmas about an instance that is a part of a full bound row.

The row completes each of its parts. So a part either has the row's class, and is then a *reason*,
or has no class. A candidate can be wrong in two ways:

- It calls the part a reason, and the oracle finds a *contrast*: undefined features whose change
  gives another class. The lemma says that every reason keeps a feature of that contrast.
- It says that the part has no class, and the part is a reason. The lemma names some kept features,
  and says that a part without a class drops one of them, or drops more features in all.

Only the features that are kept matter here, so any `FeatureOracle` will do.
"""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from xailogic.backends.oracle import Empty, FeatureSet, Found, Region
from xailogic.dtfoil.language.partials import UNDEFINED
from xailogic.dtfoil.solving.theory.counters import Counter
from xailogic.dtfoil.solving.theory.lemmas import ClassifiedRow, Proposal, Propose
from xailogic.dtfoil.solving.theory.nearby import NoneNearby, point_nearby, small_change
from xailogic.features.space import members
from xailogic.solvers import Deadline, Session


class ReasonAtom(NamedTuple):
    """The literal which says that the part has the row's class under one model."""

    row: ClassifiedRow
    literal: int


class PartLemmas:
    """The `Lemmas` of a part of the row whose cells are `whole`.

    `defined` has the literal that each feature is kept, and `atoms` has an entry for each model
    that is asked.
    """

    def __init__(
        self,
        session: Session,
        whole: Sequence[int],
        defined: Sequence[int],
        atoms: Sequence[ReasonAtom],
    ) -> None:
        self._session, self._whole, self._defined, self._atoms = session, whole, defined, atoms
        self.ladders = [[literal] for literal in (*defined, *(atom.literal for atom in atoms))]
        self._bits = [1 << feature for feature in range(len(defined))]
        self.counter = Counter(session, [-literal for literal in defined])
        self._earlier = {atom: list(atom.row.contrasts) for atom in atoms}
        """Contrasts that this call has already found. The solver learns them as it needs them."""
        self._mistake: tuple[ReasonAtom, FeatureSet | None] | None = None
        """The atom that `confirms` last found wrong, and the contrast if it claimed a reason."""

    def cells(self, values: Sequence[int]) -> list[int]:
        pairs = zip(self._whole, values, strict=False)
        return [cell if is_defined else UNDEFINED for cell, is_defined in pairs]

    def confirms(self, values: Sequence[int], deadline: Deadline) -> bool:
        kept = sum(compress(self._bits, values))
        for atom, is_claimed in zip(self._atoms, values[len(self._defined) :], strict=True):
            contrast = self._contrast(atom, kept, deadline)
            if (contrast is None) != bool(is_claimed):
                self._mistake = atom, contrast
                return False
        return True

    def refine(
        self, values: Sequence[int], propose: Propose, deadline: Deadline
    ) -> Proposal | None:
        assert self._mistake is not None
        atom, contrast = self._mistake
        if contrast is None:
            return self._against_reason(atom, sum(compress(self._bits, values)), propose, deadline)
        self._session.add_clause([-atom.literal, *(self._defined[f] for f in members(contrast))])
        return None

    def _contrast(
        self, atom: ReasonAtom, kept: FeatureSet, deadline: Deadline
    ) -> FeatureSet | None:
        """Return a contrast that avoids the kept features, or None if they are a reason."""
        row = atom.row
        if not row.others or any(not reason & ~kept for reason in row.reasons):
            return None
        for contrast in self._earlier[atom]:
            if not contrast & kept:
                return contrast
        answer = small_change(row.oracle(), Region(row.anchor, kept), row.others, deadline)
        if isinstance(answer, Empty):
            row.reasons.append(kept & answer.core)
            return None
        row.contrasts.append(answer.changed)
        return answer.changed

    def _against_reason(
        self, atom: ReasonAtom, reason: FeatureSet, propose: Propose, deadline: Deadline
    ) -> Proposal | None:
        """Handle a reason that the candidate said to have no class.

        The oracle looks for a contrast with no more features than the candidate leaves undefined,
        and the solver is asked for a part without them. If the user's rules refuse that, one
        feature of the contrast that the candidate keeps is held fixed, and the oracle looks again.
        When no contrast is left, the features that were held fixed make the lemma.
        """
        row, kept = atom.row, 0
        # The candidate leaves so many features undefined.
        most = max(1, len(self._defined) - reason.bit_count())
        answer: Found | NoneNearby = NoneNearby(None)
        while row.others:
            answer = point_nearby(
                row.oracle(), Region(row.anchor, kept), row.others, most, deadline
            )
            if isinstance(answer, NoneNearby):
                break
            row.contrasts.append(answer.changed)
            literals = [-atom.literal, *(-self._defined[f] for f in members(answer.changed))]
            reply = propose(literals)
            if reply.satisfiable:
                # The lemma keeps the solver from undoing the proposal later.
                self._session.add_clause([literals[0], *(-literal for literal in literals[1:])])
                self._earlier[atom].append(answer.changed)
                return Proposal(literals, reply)
            # A reason shares a feature with every contrast.
            shared = list(members(answer.changed & reason))
            kept |= 1 << next((f for f in shared if -self._defined[f] in reply.core), shared[0])
        assert isinstance(answer, NoneNearby)
        lemma = [atom.literal, *(-self._defined[f] for f in members(kept & answer.core))]
        if answer.most is not None:
            lemma.append(self.counter.more_than(answer.most))
        self._session.add_clause(lemma)
        return None
