"""What solvers see of a float ensemble that is explained through another language."""

from collections.abc import Iterator
from dataclasses import dataclass

from xailogic.models.arrays import Ints
from xailogic.models.body import Body
from xailogic.models.conditions import Truth
from xailogic.models.ensembles import Ensemble
from xailogic.models.model import Model


@dataclass(frozen=True, eq=False)
class Relaxed(Body):
    """An ensemble, and a translation that reads one more condition: a switch, which is left free.

    Outside the rounding band the translation gives the ensemble's class. Inside it, some position
    of the switch does, so a solver's witness counts only after a replay.
    """

    source: Ensemble
    translation: Model

    @property
    def switch(self) -> int:
        return len(self.translation.conditions) - 1

    @property
    def language(self) -> str:
        return self.translation.language

    @property
    def size(self) -> int:
        return self.translation.size

    @property
    def width(self) -> int:
        return self.source.width

    @property
    def reads(self) -> Ints:
        return self.source.reads

    def decide(self, truth: Truth) -> Ints:
        return self.source.decide(truth)

    def facts(self) -> Iterator[str]:
        return self.source.facts()
