"""The options `above`, `below` and `tolerance`, which make classes of a number for one question.

Every kind of question about a row is written for classifiers. Here the model is replaced by one
with two classes, the ranges of its output on the two sides of a cut-off. The kind then answers as
usual, and its results are given the row's own output.
"""

import math
import re
from collections.abc import Hashable
from dataclasses import dataclass, replace
from decimal import ROUND_FLOOR, ROUND_HALF_EVEN
from typing import Any, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np

from xailogic.answering import class_sentence, class_text
from xailogic.arrays import Floats
from xailogic.backends.workspace import Workspace
from xailogic.encode.weights import real
from xailogic.errors import DataError, QueryError
from xailogic.features.floats import rounded
from xailogic.models.model import Model
from xailogic.models.output_names import amount, range_words
from xailogic.models.regression import Cutoff, Output, output_name, refuse_regressor
from xailogic.models.storage import model_hash
from xailogic.population.population import needs_rows
from xailogic.questions.question import AboutRow, Listing, Question
from xailogic.results import Enumeration, Result, ResultStream
from xailogic.rows import Row

_OPTIONS = ("above", "below", "tolerance")
_MEDIAN_DIGITS = 4
_SHOWN_DIGITS = 6
_CLASS = re.compile(r"(?<=another) class|(?<=fix the) class|(?<=alters the) class")
"""Where a kind's summary speaks of the class, which under a cut-off is a range."""

_medians: WeakKeyDictionary[Workspace, float] = WeakKeyDictionary()
_outputs: WeakKeyDictionary[Workspace, Output] = WeakKeyDictionary()


def _gives_range(question: Question[Any]) -> bool:
    return any(question.options.get(name) is not None for name in _OPTIONS)


def uses_median(model: Model, question: Question[Any]) -> bool:
    """Tell whether a question's cut-off is the median output, which depends on the data."""
    is_about_row = isinstance(question, AboutRow | Listing)
    return model.inner.is_regressor and is_about_row and not _gives_range(question)


def needs_cutoff(workspace: Workspace, question: Question[Any]) -> bool:
    """Tell whether a question is to be asked through a `Cut`. Refuse one that cannot be asked."""
    if _gives_range(question):
        return True
    if not (workspace.model.inner.is_regressor and question.needs_classes):
        return False
    if not isinstance(question, AboutRow | Listing):
        refuse_regressor(workspace.model, f"a {question.kind}")
    return True


@dataclass(frozen=True)
class Cut:
    """A question, with the workspace of the classifier that a cut-off makes."""

    workspace: Workspace
    question: Question[Any]
    row: Row | None
    output: Output
    cutoff: Cutoff
    is_median: bool
    tolerance: float | None
    """How far the range reaches on each side of the row's own output, if it was given so."""

    @classmethod
    def of(cls, workspace: Workspace, question: Question[Any], row: Any) -> Self:
        """Work out the cut-off from a question's options, or else from the population."""
        model, options = workspace.model, dict(question.options)
        above, below, tolerance = (options.pop(key, None) for key in _OPTIONS)
        options.pop("row", None)
        is_row_absent = row is None and question.about_model
        parsed = None if is_row_absent else model.inner.given.row(row)
        is_median = above is None and below is None and tolerance is None
        if tolerance is not None:
            assert parsed is not None
            cutoff = _around(workspace, parsed, tolerance, above, below)
        elif is_median:
            cutoff = Cutoff(below=median(workspace))
        else:
            label = _label(workspace, parsed, options.get("target"))
            cutoff = Cutoff(_level(above), _level(below), label)
        cut = workspace.resource(cutoff, lambda: workspace.variant(cutoff.applied(model)))
        if cutoff.label is not None and "target" in options:
            options["target"] = None
        if question.seeks_range and not is_median and options.get("target") is None:
            options["target"] = cut.model.classes[1]
        output = _output(workspace, cutoff.label, cut)
        question = type(question)(options=options)
        return cls(cut, question, parsed, output, cutoff, is_median, tolerance)

    def restated(self, answer: Result | Enumeration[Result]) -> Result | Enumeration[Result]:
        """Put an answer, or each answer of a list, in the terms of the user's own model."""
        if isinstance(answer, Result):
            return self._restated(answer)

        def each() -> ResultStream[Result]:
            yield from map(self._restated, answer)
            return answer.complete

        return Enumeration(each())

    def _restated(self, result: Result) -> Result:
        question = {**result.question, "cut-off": self.cutoff.recorded}
        if self.row is None:
            return replace(result, question=question)
        cut, model, name = self.workspace.model, self.output.model, self.output.name
        point = self.row.point[None]
        label, value = cut.inner.decide(point).item(0), self.output.at(point).item(0)
        outcome, side = result.outcome, class_text(cut, label)
        remark = f"The row's {name} is {self._shown(value)}"
        if not (outcome or side in result.summary):
            remark += f", in the range {side.removeprefix('class = ')}"
        if result.instance is not None:
            changed = self.output.at(model.inner.columns.row(result.instance).point[None])
            remark += f", and {self._shown(changed.item(0))} after the change"
        if self.is_median:
            remark += f". The cut-off is the data's median {name}, {amount(self.cutoff.below or 0)}"
        if result.is_rule:
            outcome = outcome.replace(side, self._sentence(label), 1)
        summary = _CLASS.sub(" range", result.summary)
        if self.tolerance is not None:
            # The ends of such a range have all the digits of the row's own output.
            apart = amount(real(self.tolerance))
            for index, words in enumerate([f"more than {apart} from", f"within {apart} of"]):
                summary = summary.replace(class_text(cut, index), f"{name} {words} the row's")
        return replace(
            result,
            summary=f"{summary} {remark}.",
            outcome=outcome,
            prediction=value if model.inner.is_regressor else self._class_of(point),
            side=side,
            question=question,
        )

    def _sentence(self, label: int) -> str:
        """Write one side of the cut-off, as in "the price is above 250,000"."""
        cut = self.workspace.model
        if self.output.model.inner.is_regressor or self.cutoff.label is None:
            return class_sentence(cut, label)
        # A class of the variant is named as in "P(bad) > 0.9".
        symbol = f"P({self.cutoff.label})"
        words = range_words(str(cut.classes[label]).replace(symbol, "output", 1))
        if words is None:
            return class_sentence(cut, label)
        return words.sentence.replace("output", self.output.name, 1)

    def _class_of(self, point: Any) -> Hashable:
        model = self.output.model
        return model.classes[model.inner.decide(point).item(0)]

    def _shown(self, value: float) -> str:
        """Write an output in few digits, which still show on which side of each cut-off it is."""
        levels = [level for level in self.cutoff[:2] if level is not None]
        for digits in range(_SHOWN_DIGITS, 17):
            short = rounded(value, digits, ROUND_HALF_EVEN)
            if all(np.sign(short - level) == np.sign(value - level) for level in levels):
                return amount(short)
        return amount(value)


def _output(workspace: Workspace, label: Hashable, cut: Workspace) -> Output:
    """Return the output that a variant cuts. It is worked out once, and not for each row."""
    if cut not in _outputs:
        _outputs[cut] = Output.of(workspace.model, label)
    return _outputs[cut]


def _level(given: Any) -> float | None:
    """Return one end of a user's range as a plain number, or refuse it."""
    if given is None:
        return None
    if isinstance(given, bool) or not math.isfinite(real(given)):
        raise QueryError(f"a cut-off must be a finite number, not {given!r:.60}")
    return real(given)


def _label(workspace: Workspace, row: Row | None, target: Hashable) -> Hashable:
    """Choose whose probability is cut: the target's, the second of two classes', or the row's."""
    model = workspace.model
    if output_name(model) is not None:
        return None
    if target is not None:
        return model.classes[model.inner.class_index(target)]
    if len(model.classes) == 2 or row is None:
        return model.classes[-1] if len(model.classes) == 2 else None
    return model.classes[model.inner.decide(row.point[None]).item(0)]


def _around(workspace: Workspace, row: Row, tolerance: Any, above: Any, below: Any) -> Cutoff:
    """Return the range of the outputs that are within a tolerance of a row's own."""
    if above is not None or below is not None:
        raise QueryError("give either a tolerance, or a cut-off as above or below")
    if isinstance(tolerance, bool) or not 0 <= real(tolerance) < math.inf:
        raise QueryError(f"tolerance must be a finite number from 0, not {tolerance!r:.60}")
    if output_name(workspace.model) is None:
        raise QueryError("a tolerance limits a regressor's output, and this model is a classifier")
    value = Output.of(workspace.model).at(row.point[None]).item(0)
    return Cutoff(value - real(tolerance), value + real(tolerance), inclusive=True)


class Median(NamedTuple):
    """A regressor's median output over a population. A pickle holds this in place of the rows."""

    value: float
    model_hash: str
    """Identifies the regressor, since an unpickled population may be given to another one."""


def median_of(model: Model, points: Floats) -> Median:
    """Return the median output of some rows, together with the model's hash."""
    return Median(_short_median(model.inner.outputs(points)), model_hash(model))


def _short_median(outputs: Floats) -> float:
    """Return the median, rounded down to as few digits as leave each output on its side."""
    middle = float(np.median(outputs))
    next_lower = outputs[outputs < middle].max(initial=-math.inf)
    shortened = (rounded(middle, digits, ROUND_FLOOR) for digits in range(_MEDIAN_DIGITS, 17))
    return next((short for short in shortened if next_lower < short <= middle), middle)


def median(workspace: Workspace) -> float:
    """Return the population's median output, which is the default cut-off."""
    if workspace not in _medians:
        model, population = workspace.model, workspace.population
        if population is None:
            raise QueryError(
                "a question about a regressor's row needs a cut-off: give above or below, or give"
                " data, whose median output is then the cut-off"
            )
        if population.has_rows:
            _medians[workspace] = _short_median(model.inner.outputs(population.points))
        elif (saved := population.median_output) and saved.model_hash == model_hash(model):
            _medians[workspace] = saved.value
        else:
            raise DataError(needs_rows("the default cut-off, the median output,"))
    return _medians[workspace]
