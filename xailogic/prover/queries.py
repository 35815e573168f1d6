"""A query's claim, with the moves that the search finds for it."""

from contextlib import closing
from typing import Any

from xailogic.backends.workspace import Workspace
from xailogic.certificates.claims import Reading, Rejected, require
from xailogic.certificates.queries import Game
from xailogic.dtfoil.language.formulas import Junction, Quantified
from xailogic.dtfoil.language.partials import Partial
from xailogic.dtfoil.solving.compiler import Assignment
from xailogic.dtfoil.solving.evaluation import Evaluator
from xailogic.dtfoil.solving.structure import Structure
from xailogic.models.model import Model
from xailogic.models.storage import stored
from xailogic.results import Result
from xailogic.solvers import Deadline

_FALSE = "a part of its formula is false, or a constant in it breaks `assume`"


def stated_query(model: Model, result: Result, deadline: Deadline) -> Reading:
    """A claim with all of its evidence but the proofs."""
    require("models" not in result.question, "it is about several models")
    question = dict(result.question)
    question.pop("population", None)
    question["bindings"] = {n: stored(row) for n, row in question.get("bindings", {}).items()}
    answer = {
        "holds": result.holds,
        "possibly missing": [*result.possibly_missing],
        "values": {name: stored(values) for name, values in result.values.items()},
        "cost": result.cost,
    }
    claim = {"kind": "query", "row": None, "question": question, "answer": answer}
    with closing(_Player(Reading(model, {**claim, "moves": []}), deadline)) as player:
        player.argument()
    return Reading(model, {**claim, "moves": player.played})


class _Player(Game):
    def __init__(self, reading: Reading, deadline: Deadline) -> None:
        super().__init__(reading)
        self.played: list[Any] = []
        self._workspace = Workspace(reading.model, knowledge=self.structure.workspace.knowledge)
        self._search = Evaluator(Structure({"": self._workspace}, self.query.space))
        self._search.begin(deadline)

    def close(self) -> None:
        self._search.close()
        self._workspace.close()

    def part(self, formula: Junction, values: Assignment) -> Any:
        # A shallow part is likely to need the least evidence.
        for index, part in sorted(enumerate(formula.parts), key=lambda entry: entry[1].depth):
            if self._search.holds(part, values):
                return self._play(index)
        raise Rejected(_FALSE)

    def witness(self, formula: Quantified, values: Assignment) -> Any:
        if (found := self._search.witness(formula, values)) is None:
            raise Rejected(_FALSE)
        return self._play([list(map(int, found[name].cells)) for name in formula.variables])

    def completion(self, instance: Partial, without: int | None) -> Any:
        search = self._search
        if (found := search.structure.completion(instance, without, search.deadline)) is None:
            raise Rejected(_FALSE)
        return self._play(found.cells.tolist())

    def _play(self, move: Any) -> Any:
        self.played.append(move)
        return move
