"""The answers to users' own queries and logic programs."""

import math
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from xailogic.display import Note
from xailogic.errors import QueryError
from xailogic.features.extents import Extent, plain
from xailogic.results.claims import Claim, ClaimWriter
from xailogic.results.result import Result, detail

_TOO_LONG_FOR_JSON = 10**4300


@dataclass(frozen=True, repr=False)
class _Solved(Result):
    """An answer that gives partial instances to variables, in `values` and `cells`."""

    route: str | None = detail("route")
    route_reason: str | None = detail("route reason")

    def _note(self, key: str, value: Any) -> Note | None:
        # The route is printed where it tells the reader something about the time that was taken.
        if key == "route" and (value == "theory" or not self.final):
            return "route", f"{value}, because {self.route_reason}"
        return None if key in ("route", "route reason") else super()._note(key, value)

    def _columns(self) -> dict[str, list[str]]:
        solved = {
            plain(name): list(map(_cell_text, self.values[name], cells))
            for name, cells in self.cells.items()
        }
        return solved | super()._columns()

    def _notes(self) -> list[Note]:
        if self.is_rule or self.table():
            return super()._notes()
        return [*((name, "undefined everywhere") for name in self.cells), *super()._notes()]


def _cell_text(value: Any, cell: Extent | None) -> str:
    """Write a solved value, followed by the other values in its cell if there are any."""
    if cell is None:
        return "_"
    cuts = [end for interval in cell.intervals for end in interval if math.isfinite(end)]
    binary = len(cuts) == 1 and 0 <= cuts[0] < 1 and value in (0, 1)
    return plain(value) if binary or not cuts else f"{plain(value)}  [{cell.describe(value)}]"


@dataclass(frozen=True, repr=False)
class QueryResult(_Solved):
    """The truth of a formula, or values for its free variables in `values` and `cells`.

    Attributes
    ----------
    example : dict of str to str or None
        For a true formula that starts with `exists`, the instances that show it.
    counterexample : dict of str to str or None
        For a false formula that starts with `forall`, the instances that refute it.
    unused_bindings : list of str
        The names that were bound, and that the formula does not mention.
    route : {"algorithm", "theory", "grounded"} or None
        How the query was answered: by a built-in question's algorithm, with the model as a theory,
        or by grounding the model. It is None if time ran out before a route was chosen.
    route_reason : str or None
        Why it took that route.
    """

    KINDS = ("query", "sentence")

    example: dict[str, str] | None = detail("example")
    counterexample: dict[str, str] | None = detail("counterexample")
    unused_bindings: list[str] = detail("unused bindings", list)

    def _claim(self, writer: ClaimWriter) -> Claim:
        return writer.query(bool(self.holds), self.values, self.cost)


@dataclass(frozen=True, repr=False)
class ProgramResult(_Solved):
    """An answer set of a logic program. Its instances are in `values` and `cells`.

    Attributes
    ----------
    atoms : list of str or None
        The atoms that the program shows. It is None if there is no answer.
    costs : list of int or None
        The cost at each priority, the highest first, where the program has several.
    route : {"theory", "grounded"} or None
        How the program was answered: with the model as a theory, or by grounding the model. It is
        None if time ran out before a route was chosen.
    route_reason : str or None
        Why it took that route.
    """

    KINDS = ("program", "run")

    atoms: list[str] | None = detail("atoms")
    costs: list[int] | None = detail("costs")


@dataclass(frozen=True, repr=False)
class CountResult(Result):
    """How many answers a query or a logic program has. The number is `count`.

    Attributes
    ----------
    at_least, at_most : int or None
        If the exact number was out of reach, proved bounds on it, which tighten with more time.
        A logic program has no upper bound.
    probabilistic : bool
        Whether the number comes from Ganak, which is wrong if two of its hashes collide. That is
        very unlikely. Every other count is exact.
    """

    KINDS = ("count",)

    at_least: int | None = detail("at least")
    at_most: int | None = detail("at most")
    probabilistic: bool = detail("probabilistic", False)

    def __post_init__(self) -> None:
        for name in ("count", "at_least", "at_most"):
            saved = getattr(self, name)
            if isinstance(saved, str):
                if not saved.isdecimal():
                    raise ValueError("a count is a whole number")
                object.__setattr__(self, name, int(Decimal(saved)))

    def _note(self, key: str, value: Any) -> Note | None:
        is_in_summary = key in ("probabilistic", "at least", "at most")
        return None if is_in_summary else super()._note(key, value)

    def to_dict(self) -> dict[str, Any]:
        """Convert the result to values that strict JSON can hold.

        Returns
        -------
        dict
            As for any result, but a count or a bound of over 4,300 digits is the text of its
            digits, since Python's `json` can neither write nor read so long a number.

        Examples
        --------
        >>> import xailogic as xl
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier().fit([[20], [41]], ["no", "yes"])
        >>> xl.Explainer(tree).count("Full(x)").to_dict()["count"]
        2
        """
        saved = super().to_dict()
        if self.count is not None and self.count >= _TOO_LONG_FOR_JSON:
            saved["count"] = str(Decimal(self.count))
        for key, bound in (("at least", self.at_least), ("at most", self.at_most)):
            if bound is not None and bound >= _TOO_LONG_FOR_JSON:
                saved["details"][key] = str(Decimal(bound))
        return saved

    def _claim(self, writer: ClaimWriter) -> Claim:
        raise QueryError("a count has no certificate")


@dataclass(frozen=True, repr=False)
class OrderResult(Result):
    """Whether a formula is a strict partial order in every dimension.

    If not, `values` has the partial instances that break an axiom. The other fields are those of
    `Result`.
    """

    KINDS = ("order",)
