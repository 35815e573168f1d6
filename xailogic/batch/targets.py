"""Giving each row of a batch a class of its own to reach, such as its true label."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from xailogic.answering import class_text
from xailogic.backends.workspace import Case
from xailogic.batch.summary import Origin
from xailogic.errors import DataError, QueryError, XailogicError
from xailogic.features.feature import is_missing
from xailogic.formats.tables import Record
from xailogic.models.model import Model
from xailogic.questions import Question
from xailogic.results import Result, Status, class_for
from xailogic.rows.spelling import number_in

_OPTIONS = ("target", "against")
"""The options that name a class, and so may have a value for each row."""


@dataclass(frozen=True)
class RowTargets:
    """The name of the option that differs from row to row, and its value by the row's number."""

    option: str
    labels: Sequence[Any]

    @classmethod
    def of(
        cls, question: Question[Any], origin: Origin, records: Sequence[Record], whole: bool
    ) -> "RowTargets | None":
        """Read a question's class for each row, or return None if it has one class for them all.

        `whole` says that the records are a whole table, and not some chosen rows of one.
        """
        for option in _OPTIONS:
            given: Any = question.options.get(option)
            if not _is_column(given, origin.model):
                continue
            if isinstance(given, Mapping | set | frozenset) or getattr(given, "ndim", 1) != 1:
                raise QueryError(f"{option} must be one class, or a list with a class for each row")
            labels = [_plain_label(label) for label in origin.aligned(given, option)]
            needed = max((record.number + 1 for record in records), default=0)
            if len(labels) < needed or (whole and len(labels) > needed):
                raise DataError(f"{option} has {len(labels):,} values for {needed:,} rows")
            return cls(option, labels)
        return None

    def label(self, number: int, model: Model) -> Hashable:
        """Return a row's class as the model spells it. A bad one is the fault of that row alone."""
        given = self.labels[number]
        if is_missing(given) or given == "":
            raise DataError(f"its {self.option} is missing")
        if isinstance(given, str) and given not in model.classes:
            # A file writes the class 1 as "1.0" if its column has a missing value.
            given = next((own for own in model.classes if own == number_in(given)), given)
        try:
            return model.classes[model.inner.class_index(given)]
        except XailogicError as error:
            raise DataError(f"its {self.option} is wrong: {error}") from None

    def question(self, question: Question[Any], label: Any) -> Question[Any]:
        """Return the batch's question, with another value for the option."""
        return Question(question.kind, {**question.options, self.option: label})


def nothing_to_explain(question: Question[Any], case: Case) -> Result:
    """Make the result for a row that already has its target, and so needs no explanation."""
    summary = f"There is nothing to explain: the row has {class_text(case.model, case.label)}."
    label = case.model.classes[case.label]
    asked = {option: label for option in _OPTIONS if question.options.get(option) is not None}
    return class_for(question.kind)(
        question.kind, Status.NO_SOLUTION, False, summary, prediction=label, question=asked
    )


def _is_column(value: Any, model: Model) -> bool:
    """Tell whether an option's value is a collection of classes, and not a single class."""
    if isinstance(value, tuple) and value in model.classes:
        return False
    is_scalar = isinstance(value, str | bytes) or getattr(value, "ndim", 1) == 0
    return isinstance(value, Iterable) and not is_scalar


def _plain_label(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else label
