"""A translation as a chain of stages, each of which is built first and proved afterwards.

A *stage* is a pair of models that should predict alike. One step of the map may take several
stages, which keeps each of them close enough to the last to be proved quickly.
"""

from collections.abc import Hashable
from typing import NamedTuple

from xailogic.errors import LimitError, ModelError
from xailogic.features.extents import plain
from xailogic.models.body import Body
from xailogic.models.circuits import Circuit
from xailogic.models.model import Model, altered
from xailogic.models.sums import Ensemble
from xailogic.translations.constructions import multi_class
from xailogic.translations.constructions.asp_rules import OwnRules
from xailogic.translations.constructions.small_weights import Rewired
from xailogic.translations.constructions.steps import Builder
from xailogic.translations.errors import Mismatch
from xailogic.translations.map import SCORING, route
from xailogic.translations.proofs.gate_by_gate import equal_gate_by_gate
from xailogic.translations.proofs.miter import Miter
from xailogic.translations.proofs.obligations import SmtProof
from xailogic.translations.rounding.exact_sums import deciding, exact_vote, with_exact_sums


class Stage(NamedTuple):
    """One link of a translation: the claim that `after` predicts as `before` does."""

    name: str
    before: Model
    after: Model
    partners: list[int] | None = None
    """If both are circuits: for each signal of `before`, the signal of `after` that equals it."""
    only_class: int | None = None
    """If given, `after` only tells this class of `before` from all the others."""

    def prove(self) -> SmtProof:
        """Prove the two models equal with Z3, or raise `Mismatch` with a row on which they differ.

        Two circuits whose signals are paired are compared gate by gate. The rest goes to `Miter`.
        """
        source, target, proof = self.before.inner.body, self.after.inner.body, SmtProof(self.name)
        if isinstance(source, Circuit) and isinstance(target, Circuit) and self.only_class is None:
            partners = self.partners or range(source.inputs + len(source.gates))
            paired = self.partners or source.gates is target.gates
            if paired and equal_gate_by_gate(proof, source, target, partners):
                return proof
        space = self.before.inner.whole_space
        miter = Miter(self.before, self.after, space, only_class=self.only_class, proof=proof)
        check_equal(miter, f"the translation {self.name} is wrong")
        return proof


def check_equal(miter: Miter, problem: str, advice: str = "") -> None:
    """Raise `Mismatch` if a miter's models differ, with the row between `problem` and `advice`."""
    if (cells := miter.witness()) is None:
        return
    row, point = miter.space.values(cells), miter.space.point(cells)[None]
    was, now = (
        plain(model.classes[model.inner.decide(point)[0]]) for model in (miter.left, miter.right)
    )
    exactly = "" if miter.is_float32_safe(cells) else ", with every digit and in float64,"
    where = f"on the row [{', '.join(map(plain, row))}]{exactly} the class {was} becomes {now}"
    raise Mismatch(f"{problem}: {where}{advice}", row)


class Chain:
    """A translation being built. Its methods add to `stages`, and none of them proves anything.

    `last` is the newest model. The chain starts from the source with its sums made exact.
    """

    def __init__(self, model: Model, limit: int) -> None:
        self._source, self._limit = model, limit
        self._inputs = len(model.inner.conditions)
        self.last = with_exact_sums(model)
        self.stages: list[Stage] = []

    def _add(self, name: str, body: Body, partners: list[int] | None = None) -> None:
        """Add a stage that replaces the last model's body, unless the body is the same."""
        if body is not self.last.inner.body:
            self.stages.append(Stage(name, self.last, altered(self.last, body=body), partners))
            self.last = self.stages[-1].after

    def apply(self, rules: OwnRules, to: str) -> None:
        """Add a stage that a user's own rules build, in the language `to`."""
        self._add(f"by {plain(rules.name)}", rules.apply(self.last, to, self._limit).inner.body)

    def single_out(self, label: int, classes: tuple[Hashable, ...]) -> None:
        """Continue with a two-class model that tells the class of index `label` from all the rest.

        `classes` are the labels of the new model: that of the rest, and then that of the one class.
        """
        body, trained = self.last.inner.body, self._source.inner.body
        if len(self.last.classes) == 2 and label == 1 and not isinstance(body, Ensemble):
            self.last = altered(self.last, classes=classes)
            return
        if isinstance(trained, Ensemble) and (one := deciding(trained, label)) is not None:
            body = exact_vote(trained, one)
        else:
            if not (body.is_one_tree or isinstance(body, Ensemble) or body.language in SCORING):
                self.follow("th")
            body = multi_class.one_against_rest(
                self.last.inner.body, self._inputs, label, self._limit
            )
        before = self.last
        self.last = altered(before, classes=classes, body=body)
        name = f"{before.language} → {body.language}, for one class"
        self.stages.append(Stage(name, before, self.last, only_class=label))

    def follow(self, to: str) -> None:
        """Add the stages of the map's route to the language `to`."""
        body = self.last.inner.body
        if body.gives.max() > 1:
            self._reach_scores(to)
        elif multi_class.has_scores(body):
            second_wins = multi_class.one_against_rest(body, self._inputs, 1, self._limit)
            self._add(f"{body.language} → th", second_wins)
        way, builder = route(self.last.language, to), Builder(self.last, self._limit)
        try:
            for step in way.steps:
                for stage in builder.stages(step, self.last.inner.body):
                    built = stage if isinstance(stage, Rewired) else (stage, None)
                    self._add(f"{step.source} → {step.target}", *built)
        except LimitError as error:
            why = "" if way.polynomial else f". No translation is always small: {way.separation}"
            raise LimitError(f"{error}{why}") from None

    def _reach_scores(self, to: str) -> None:
        """Turn a model of more than two classes into a `th` circuit with a score for each class.

        The steps to small weights would change the scores. So for those languages each score first
        becomes a plain copy of a gate that says whether its class wins.
        """
        body, name = self.last.inner.body, f"{self.last.language} → th"
        if to not in SCORING:
            raise ModelError(
                f"a {to} has two classes, and this model has {len(self.last.classes)}: translate"
                f" one against the rest with label= (--label), or all into {', '.join(SCORING)}"
            )
        sizes = self._inputs, int(body.gives.max()) + 1, self._limit
        self._add(name, multi_class.with_scores(body, *sizes))
        if to not in ("th", "bmp") and not body.is_one_tree:
            self._add(
                "th → th, by duels", multi_class.with_indicators(self.last.inner.body, *sizes)
            )
