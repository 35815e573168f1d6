"""A question as a value, and what each kind of question provides.

A kind of question is a frozen dataclass whose fields are its options. It derives from `Question`,
usually through one of the three classes at the end of this file, and writes how it is answered.
Giving it a `kind` registers it, so that `Question("its-kind", {...})` makes one.
"""

import math
from abc import ABCMeta, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, Field, dataclass, fields
from typing import Any, ClassVar, Generic, TypeVar, cast

from xailogic.backends.workspace import Case, Workspace
from xailogic.errors import QueryError
from xailogic.linear.box import WithinRounding
from xailogic.models.model import Model
from xailogic.questions.allowance import Allowance
from xailogic.questions.options import CHECKS, Limit, Option
from xailogic.results import Enumeration, Result, ResultStream, Status, class_for
from xailogic.solvers.deadline import Deadline

Answer = TypeVar("Answer", bound=Result | Enumeration[Result], covariant=True)
R = TypeVar("R", bound=Result, covariant=True)

Essence = tuple[Any, ...]
"""The part of an answer on which all solvers must agree, such as an optimum's cost."""

KINDS: dict[str, type["Question[Any]"]] = {}
"""The class of each kind of question. The command line, audit files and `bench` read this."""

_METHODS: dict[str, tuple[str, dict[str, Any]]] = {
    "check-rule": ("rule", {}),
    "answers": ("query", {"every": True}),
    "count": ("query", {"count": True}),
}
"""The methods of `Explainer` that are not named after their kind, with the options they imply."""


def kind_named(name: object) -> str:
    """Return the kind that a user means by a kind's name, or by the name of its method.

    A name that means none is returned as it is.
    """
    spelt = str(name).replace("_", "-")
    return _METHODS[spelt][0] if spelt in _METHODS else spelt if spelt in KINDS else str(name)


def same(a: Essence, b: Essence, tolerance: float = 1e-9) -> bool:
    """Compare two essences. Floats may differ a little, since solvers add in different orders."""
    return len(a) == len(b) and all(
        math.isclose(x, y, rel_tol=tolerance)
        if isinstance(x, float) and isinstance(y, float)
        else x == y
        for x, y in zip(a, b, strict=True)
    )


class _QuestionType(ABCMeta):
    """Makes `Question(kind, options)` return an instance of that kind's own class."""

    def __call__(cls, kind: str = "reason", options: Any = None, **more: Any) -> Any:
        if not isinstance(options, Mapping | None):
            raise QueryError(f"a question's options are a dict, not a {type(options).__name__}")
        given = {**(options or {}), **more}
        if cls is Question:
            given |= _METHODS.get(str(kind).replace("_", "-"), ("", {}))[1]
            return _checked_class(kind_named(kind), given)(**given)
        question = super().__call__(**{name: v for name, v in given.items() if name != "row"})
        object.__setattr__(question, "options", given)
        return question


def _checked_class(kind: str, options: Mapping[str, Any]) -> type["Question[Any]"]:
    """Find a kind's class, and refuse options that it does not take or cannot do without."""
    if kind not in KINDS:
        raise QueryError(f"unknown kind {kind!r}: choose {', '.join(KINDS)}")
    found = KINDS[kind]
    known = [*found.parameters(), "row"] if found.about_row else list(found.parameters())
    if extra := [name for name in options if name not in known]:
        takes = ", ".join(known) or "no options"
        raise QueryError(f"the kind {kind} has no option {extra[0]}; it takes {takes}")
    if absent := [name for name in found.required() if name not in options]:
        raise QueryError(f"the kind {kind} needs the option {absent[0]}")
    return found


class Question(Generic[Answer], metaclass=_QuestionType):
    """A question as a value, which can be kept, listed, and sent to another process.

    Pass it to `Explainer.ask`, to `bench` or to `batch.Run`.

    Parameters
    ----------
    kind : str, default "reason"
        The name of the `Explainer`'s method, such as "principal_reasons". A hyphen may stand for
        an underscore, as on the command line.
    options : mapping, optional
        That method's arguments by name. Unless "row" is among them, the row is given when the
        question is asked.
    **more
        Further arguments of the method.

    Attributes
    ----------
    kind : str
        The kind's name, with hyphens.
    options : mapping
        The arguments that were given.

    Raises
    ------
    QueryError
        If the kind is unknown, or does not take these options.

    Examples
    --------
    >>> import xailogic as xl
    >>> from xailogic.examples import loan_model
    >>> question = xl.Question("counterfactual", {"frozen": ["owner"]})
    >>> xl.Explainer(loan_model()).ask(question, [30, 50, 35, 0]).changes
    {'debt': 20}
    """

    kind: ClassVar[str]
    options: Mapping[str, Any]
    about_row: ClassVar[bool] = True
    """Whether it can be asked about a row."""
    about_model: ClassVar[bool] = False
    """Whether it can be asked with no row."""
    gives_reasons: ClassVar[bool] = False
    """Whether an answer says that its features fix the row's class, or rule out `against`."""
    relies_on_population: ClassVar[bool] = False
    """Whether its answer, and not only the rounding of its text, depends on the data."""
    needs_classes: ClassVar[bool] = True
    """Whether it is about classes, so that a regressor's output has to be cut off for it."""
    seeks_range: ClassVar[bool] = False
    """Whether `above` and `below` give the range to reach, and do not only divide the outputs."""

    def __init__(
        self, kind: str = "reason", options: Mapping[str, Any] | None = None, **more: Any
    ) -> None:
        # Only the signature is used: `_QuestionType` builds the class of the kind instead.
        pass

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "kind" in vars(cls):
            KINDS[cls.kind] = cls

    def ask(self, workspace: Workspace, row: Any, time_limit: float | None) -> Answer:
        """Search for the answer. `row` is None for a question about the whole model."""
        raise NotImplementedError

    def check(self, workspace: Workspace, row: Any, deadline: Deadline) -> None:
        """Refuse the options and the row that `ask` would refuse, without searching."""
        if row is not None:
            workspace.case(row)
        for name, option in self.flags().items():
            if option.form in CHECKS:
                CHECKS[option.form](workspace, getattr(self, name))

    def reads_row(self, model: Model, deadline: Deadline) -> bool:
        """Tell whether the answer can depend on a row."""
        return self.about_row

    def essence(self, results: Sequence[Any], complete: bool) -> Essence:
        """Extract what every solver must agree on. They may differ among equally good answers."""
        first = results[0]
        if len(results) == 1 and first.cost is not None and first.cost == first.bound:
            return first.holds, 1, first.cost
        return first.holds, len(results)

    def check_shared_rules(self, workspace: Workspace, deadline: Deadline) -> None:
        """Test the ASP rules that this kind adds to the oracle's, which all solvers share."""

    def listing(self, limit: int) -> "Question[Any]":
        """For a kind whose result has a `count`, make the question that lists what it counts."""
        raise NotImplementedError

    def stopped_at_limit(self, result: Any) -> bool:
        """Tell whether a result is unfinished because of `limit`, and not because time ran out."""
        return False

    @classmethod
    def parameters(cls) -> dict[str, Field[Any]]:
        """List the options that this kind takes, as the fields of its dataclass."""
        declared: Any = cls
        return {field.name: field for field in fields(declared) if field.init}

    @classmethod
    def required(cls) -> list[str]:
        """List the options that have no default."""
        return [
            name
            for name, field in cls.parameters().items()
            if field.default is MISSING and field.default_factory is MISSING
        ]

    @classmethod
    def flags(cls) -> dict[str, Option]:
        """List the options that can be typed on a command line, each with its form and help."""
        return {
            name: option
            for name, field in cls.parameters().items()
            for option in getattr(field.type, "__metadata__", ())
        }


@dataclass(frozen=True, kw_only=True)
class AboutModel(Question[R]):
    """A question about every instance."""

    about_row, about_model = False, True

    @abstractmethod
    def answer(self, workspace: Workspace, deadline: Deadline) -> R:
        """Search until the deadline, and say in the result what was proved."""

    def ask(self, workspace: Workspace, row: Any, time_limit: float | None) -> R:
        return self.answer(workspace, Deadline.after(time_limit))


@dataclass(frozen=True, kw_only=True)
class WithCutoffs:
    """The options that make a question about a range of the output. `cutoffs.py` applies them.

    They have no flags of their own, since a command line gives them when it loads the model.
    """

    above: float | None = None
    below: float | None = None


@dataclass(frozen=True, kw_only=True)
class AboutRow(WithCutoffs, Question[R]):
    """A question about one row, with one answer."""

    @abstractmethod
    def answer(self, case: Case, deadline: Deadline) -> R:
        """Search until the deadline, and say in the result what was proved."""

    def ask(self, workspace: Workspace, row: Any, time_limit: float | None) -> R:
        deadline = Deadline.after(time_limit)
        try:
            return self.answer(workspace.case(row), deadline)
        except WithinRounding as error:
            result: Any = class_for(self.kind)
            return cast(
                R,
                result(
                    self.kind, Status.UNKNOWN, None, f"No answer: {error}.", names=workspace.names
                ),
            )


@dataclass(frozen=True, kw_only=True)
class Listing(WithCutoffs, Question[Enumeration[R]]):
    """A question about one row, whose many answers are found as they are asked for."""

    limit: Limit = None

    @abstractmethod
    def answers(self, case: Case, deadline: Deadline) -> ResultStream[R]:
        """Refuse bad options at once, and return a generator that does the search."""

    def ask(self, workspace: Workspace, row: Any, time_limit: float | None) -> Enumeration[R]:
        case, deadline = workspace.case(row), Allowance.of(time_limit)
        return deadline.enumeration(self.answers(case, deadline), self.limit)
