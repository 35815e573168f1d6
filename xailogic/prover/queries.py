"""Finding the moves that show the answer to a query, by playing its evaluation game.

In Hintikka's game, a formula is shown true from the outside in. A *move* makes one choice: a part
of an "or", values for an "exists", or a completion of a partial instance. The checker replays the
moves (see `certificates/queries.py`).
"""

from contextlib import closing
from typing import Any

from xailogic.backends.workspace import Workspace
from xailogic.certificates.core.claims import Claim
from xailogic.certificates.core.parsing import Rejected
from xailogic.certificates.queries import Game
from xailogic.dtfoil.language.formulas import Junction, Quantified
from xailogic.dtfoil.language.partials import Partial
from xailogic.dtfoil.solving.compiler import Assignment
from xailogic.dtfoil.solving.evaluation import Evaluator
from xailogic.dtfoil.solving.structure import Structure
from xailogic.models.alignment import MAIN_MODEL
from xailogic.solvers import Deadline

_FALSE = "a part of its formula is false, or a constant in it breaks `assume`"


def moves_for(claim: Claim, deadline: Deadline) -> list[Any]:
    """Return the moves of a claim that has none yet."""
    with closing(_Player(claim, deadline)) as player:
        player.argument()
    return player.played


class _Player(Game):
    """The checker's game, in which the search makes each move, and the moves are recorded."""

    def __init__(self, claim: Claim, deadline: Deadline) -> None:
        super().__init__(claim)
        self.played: list[Any] = []
        self._workspace = Workspace(self.model, knowledge=self.structure.workspace.knowledge)
        self._search = Evaluator(Structure({MAIN_MODEL: self._workspace}, self.query.space))
        self._search.begin(deadline)

    def close(self) -> None:
        self._search.close()
        self._workspace.close()

    def part(self, formula: Junction, values: Assignment) -> Any:
        """Choose a true part of a disjunction."""
        # A shallow part is likely to need the least evidence.
        for index, part in sorted(enumerate(formula.parts), key=lambda entry: entry[1].depth):
            if self._search.holds(part, values):
                return self._play(index)
        raise Rejected(_FALSE)

    def witness(self, formula: Quantified, values: Assignment) -> Any:
        """Choose values that make an existential formula true."""
        if (found := self._search.witness(formula, values)) is None:
            raise Rejected(_FALSE)
        return self._play([list(map(int, found[name].cells)) for name in formula.variables])

    def completion(self, instance: Partial, without: int | None) -> Any:
        """Choose a completion of a partial instance."""
        search = self._search
        if (found := search.structure.completion(instance, without, search.deadline)) is None:
            raise Rejected(_FALSE)
        return self._play(found.cells.tolist())

    def _play(self, move: Any) -> Any:
        self.played.append(move)
        return move
