"""Bodies for explaining a model through a translation that cannot quite hold it.

A *body* is the part of a model that turns the truth of its conditions into a class. These predict
with the original model, called the *source*, but give solvers the rules of the translated model.
That reads extra conditions, to allow for several classes, or for the *rounding band*: the sums so
near a tie that floating-point rounding decides the class.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from xailogic.arrays import Ints
from xailogic.features.conditions import Truth
from xailogic.models.body import Body, BodyRules
from xailogic.models.semantics.terms import Terms
from xailogic.models.trees import TreeBody
from xailogic.solvers.interface import Session
from xailogic.solvers.rules import rules


@dataclass(frozen=True, eq=False)
class Relaxed(Body):
    """An ensemble, and a translation of it that reads one more condition, the *switch*.

    Outside the rounding band the translation gives the ensemble's class. Inside it, one of the
    switch's two values does. The switch is left free, so a solver's witness counts only after the
    source has confirmed it.
    """

    source: Body
    translation: Body
    switch: int
    """The number of the added condition."""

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

    @property
    def gives(self) -> Ints:
        return np.arange(max(2, self.source.gives.max() + 1))

    def decide(self, truth: Truth) -> Ints:
        return self.source.decide(truth)

    def facts(self) -> Iterator[str]:
        return self.source.facts()

    def rules(self, wanted: Collection[int] | None = None) -> BodyRules:
        """Return the translation's rules, with the switch left free."""
        translated = self.translation.rules()
        return BodyRules(
            ("switch.lp", *translated.files),
            lambda: chain([f"xl_switch({self.switch})."], translated.facts()),
            banded=True,
            refine=self._exclude_other_classes,
        )

    def _exclude_other_classes(
        self, session: Session, point: str, truth: Truth, claimed: Collection[int]
    ) -> None:
        """Tell the solver the true class of all points that take the same paths as this one."""
        holds, classes = session.atoms("xl_holds", 2), session.atoms("xl_class", 2)
        assert isinstance(self.source, TreeBody)
        tests = self.source.trees.tests_passed(truth)
        known = [(holds.get((point, test)), value) for test, value in tests.items()]
        path = [atom if value else -atom for atom, value in known if atom]
        for label in np.setdiff1d(self.gives, self.decide(truth)).tolist():
            if wrong := classes.get((point, label)):
                session.add_clause([-wrong, *(-literal for literal in path)])

    def terms(self, terms: Terms, inputs: Sequence[int], staircase: bool) -> Mapping[int, int]:
        return self.source.terms(terms, inputs, staircase)


class Selected(Relaxed):
    """A body, and a two-class translation that reads one more condition for each of its classes.

    Those *selectors* are numbered from `switch`. With one of them on, the translation says whether
    the body gives that class, or for a sum of floats whether it may.
    """

    def rules(self, wanted: Collection[int] | None = None) -> BodyRules:
        """Return the translation's rules, in which the selector that is on names the class."""
        translated = self.translation.rules()

        def program() -> Iterator[str]:
            # The translation's class is not the model's, so its rules define another predicate.
            yield rules(*translated.files).replace("xl_class(", "xl_verdict(")
            yield from translated.facts()
            yield from (f"xl_selector({k},{self.switch + k})." for k in self.gives.tolist())

        return BodyRules(
            ("selectors.lp",), program, self.source.sums_floats, self._exclude_other_classes
        )
