"""What a kind of question provides.

A kind is a frozen dataclass whose fields are its options. It derives from one of the three classes
at the end of this file, writes how it is answered, and is listed in `registry.py`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import MISSING, Field, dataclass, fields
from typing import Any, ClassVar, Generic, TypeVar

from xailogic.backends.workspace import Case, Workspace
from xailogic.models.model import Model
from xailogic.questions.allowance import Allowance
from xailogic.questions.options import CHECKS, Limit, Option
from xailogic.results import Enumeration, Result, ResultStream
from xailogic.solvers.deadline import Deadline

Answer = TypeVar("Answer", bound=Result | Enumeration[Result], covariant=True)
R = TypeVar("R", bound=Result, covariant=True)

Essence = tuple[Any, ...]
"""The part of an answer on which all solvers must agree."""


def same(a: Essence, b: Essence) -> bool:
    """Equal optima may be summed in different orders."""
    return len(a) == len(b) and all(
        math.isclose(x, y) if isinstance(x, float) and isinstance(y, float) else x == y
        for x, y in zip(a, b, strict=True)
    )


@dataclass(frozen=True, kw_only=True)
class Kind(ABC, Generic[Answer]):
    name: ClassVar[str]
    """As in `--kind`, an audit file and `Question`."""
    about_row: ClassVar[bool] = True
    """Whether it can be asked about a row."""
    about_model: ClassVar[bool] = False
    """Whether it can be asked with no row."""
    gives_reasons: ClassVar[bool] = False
    """Whether an answer says that its features fix the row's class, or rule out `against`."""
    relies_on_population: ClassVar[bool] = False
    """Whether its answer, and not only the rounding of its text, depends on the data."""

    @abstractmethod
    def ask(self, workspace: Workspace, row: Any, time_limit: float | None) -> Answer:
        """The answer. `row` is `None` for a question about the model."""

    def check(self, workspace: Workspace, row: Any, deadline: Deadline) -> None:
        """Refuse the options and the row that `ask` would, without searching."""
        if row is not None:
            workspace.case(row)
        for name, option in self.options().items():
            if option.form in CHECKS:
                CHECKS[option.form](workspace, getattr(self, name))

    def reads_row(self, model: Model, deadline: Deadline) -> bool:
        """Whether the answer can depend on a row."""
        return self.about_row

    def essence(self, results: Sequence[Any], complete: bool) -> Essence:
        """Among equally good answers solvers may differ, so this has only what is unique."""
        first = results[0]
        optimal = len(results) == 1 and first.cost is not None and first.cost == first.bound
        return first.holds, len(results), *[first.cost] * optimal

    def check_shared_rules(self, workspace: Workspace, deadline: Deadline) -> None:
        """For cross-validation: test any rules that it uses beyond those of the oracle."""
        return

    def listing(self, limit: int) -> "Kind[Any]":
        """For a kind whose result has a `count`: the question that lists what it counts."""
        raise NotImplementedError

    def stopped_at_limit(self, result: Any) -> bool:
        """Whether a result is unfinished because of an option, and not because time ran out."""
        return False

    @classmethod
    def parameters(cls) -> dict[str, Field[Any]]:
        return {field.name: field for field in fields(cls) if field.init}

    @classmethod
    def required(cls) -> list[str]:
        return [
            name
            for name, field in cls.parameters().items()
            if field.default is MISSING and field.default_factory is MISSING
        ]

    @classmethod
    def options(cls) -> dict[str, Option]:
        """The parameters that can be typed on a command line."""
        return {
            name: option
            for name, field in cls.parameters().items()
            for option in getattr(field.type, "__metadata__", ())
        }


@dataclass(frozen=True, kw_only=True)
class AboutModel(Kind[R]):
    """A question about every instance."""

    about_row, about_model = False, True

    @abstractmethod
    def answer(self, workspace: Workspace, deadline: Deadline) -> R: ...

    def ask(self, workspace: Workspace, row: Any, time_limit: float | None) -> R:
        return self.answer(workspace, Deadline.after(time_limit))


@dataclass(frozen=True, kw_only=True)
class AboutRow(Kind[R]):
    """A question about one row, with one answer."""

    @abstractmethod
    def answer(self, case: Case, deadline: Deadline) -> R: ...

    def ask(self, workspace: Workspace, row: Any, time_limit: float | None) -> R:
        deadline = Deadline.after(time_limit)
        return self.answer(workspace.case(row), deadline)


@dataclass(frozen=True, kw_only=True)
class Listing(Kind[Enumeration[R]]):
    """A question about one row, whose answers are found as they are asked for."""

    limit: Limit = None

    @abstractmethod
    def answers(self, case: Case, deadline: Deadline) -> ResultStream[R]:
        """It refuses bad options at once, and searches only when it is iterated."""

    def ask(self, workspace: Workspace, row: Any, time_limit: float | None) -> Enumeration[R]:
        case, deadline = workspace.case(row), Allowance.of(time_limit)
        return deadline.enumeration(self.answers(case, deadline), self.limit)
