"""The map of translations: which languages translate into which, and at what cost.

A *step* is one construction, from one language to another. A *route* is the cheapest chain of steps
between two languages. Where no route is polynomial, a *separation* says why: it names a family of
functions that is small in one language and must be large in the other.
"""

import heapq
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

from xailogic.errors import QueryError

LANGUAGES = (
    *("dt", "cnf", "dnf", "dnnf", "rf", "bt", "brt"),
    *("th", "th-small", "th-unit", "bmp", "bnn"),
)
"""The names of the twelve model languages."""

SCORING = ("th", "th-small", "th-unit", "bmp", "bnn")
"""The languages that can give a score for each of several classes."""

SIZE_LIMIT = 2_000_000
"""The most nodes, literals or wires that a translation builds by default."""

Growth = Literal["none", "linear", "quadratic", "polynomial", "in the weights", "exponential"]

_COST: dict[Growth, int] = {
    "none": 1,
    "linear": 4,
    "quadratic": 16,
    "polynomial": 64,
    "in the weights": 512,
    "exponential": 1024,
}
"""How strongly a route avoids each kind of growth. Only the order of the totals matters."""


class Step(NamedTuple):
    """One construction, which translates any model of one language into another language.

    Attributes
    ----------
    source, target : str
        The two languages.
    construction : str
        How it works, in a few words.
    growth : str
        The target's size in terms of the source's, at worst.
    """

    source: str
    target: str
    construction: str
    growth: Growth

    @property
    def polynomial(self) -> bool:
        """Whether the step takes polynomial time on every model."""
        return _COST[self.growth] <= _COST["polynomial"]

    def __str__(self) -> str:
        growth = {"none": "no growth", "in the weights": "linear in the weights' values"}
        cost = growth.get(self.growth, self.growth)
        return f"{self.source} → {self.target}: {self.construction} ({cost})"


_SMALLER_WEIGHTS = "Proposition 8, by carries or an OBDD"
POLYNOMIAL = (
    Step("dt", "cnf", "a clause against each path to 0", "quadratic"),
    Step("dt", "dnf", "a term for each path to 1", "quadratic"),
    Step("dt", "rf", "Proposition 1, a forest of one tree", "none"),
    Step("cnf", "rf", "a tree for each clause", "linear"),
    Step("dnf", "rf", "a tree for each term", "linear"),
    Step("dnf", "dnnf", "the same circuit", "none"),
    Step("rf", "bt", "weights of 1", "none"),
    Step("bt", "brt", "weights moved to the leaves", "linear"),
    Step("brt", "bt", "Proposition 6, a tree for each leaf value", "quadratic"),
    Step("bt", "th", "Proposition 14, gates for each decision", "linear"),
    Step("rf", "th-unit", "Proposition 14, gates for each decision", "linear"),
    Step("cnf", "th-unit", "a gate for each clause", "linear"),
    Step("dnnf", "th-unit", "a gate for each node", "linear"),
    Step("th-unit", "th-small", "the same circuit", "none"),
    Step("th-unit", "th", "the same circuit", "none"),
    Step("th-small", "th", "the same circuit", "none"),
    Step("th", "th-small", _SMALLER_WEIGHTS, "polynomial"),
    Step("th", "th-unit", f"{_SMALLER_WEIGHTS}, and copied wires", "polynomial"),
    Step("th-small", "th-unit", "Proposition 8, by copied wires or carries", "quadratic"),
    Step("th", "bmp", "Proposition 7, relays and weights of 0", "polynomial"),
    Step("th-unit", "bmp", "Proposition 7, relays and weights of 0", "polynomial"),
    Step("bmp", "th", "Proposition 7, whole weights", "linear"),
    Step("th-unit", "bnn", "Propositions 10 to 12, relays and clones", "polynomial"),
    Step("bnn", "th-unit", "the same circuit", "none"),
    Step("bnn", "bmp", "the same network", "none"),
)
"""The steps that take polynomial time."""
CLONING = Step("bt", "rf", "a clone for each unit of weight", "in the weights")
"""The step that is polynomial only when the weights are small."""
COMPILED = ("dt", "cnf", "dnf", "dnnf", "rf")
"""The languages in which a decision diagram can be written out, starting from any language."""


class Separation(NamedTuple):
    """A family of functions that is small in one language and must be large in another.

    Attributes
    ----------
    small : str
        The language in which the functions have polynomial size.
    large : str
        The language in which they do not.
    witness : str
        The name of the family.
    bound : str
        The lower bound on their size, in words.
    """

    small: str
    large: str
    witness: str
    bound: str

    def __str__(self) -> str:
        return f"{self.witness} has polynomial size in {self.small}, and needs {self.bound}"


SEPARATIONS = (
    Separation("rf", "cnf", "majority", "size 2^Ω(n) in cnf and dt"),
    Separation("rf", "dnf", "majority", "size 2^Ω(n) in dnf and dt"),
    Separation("dnnf", "bt", "parity", "size 2^Ω(n) in bt and all below it (Proposition 16)"),
    Separation("bt", "rf", "p(X, Y)", "size Ω(2^(n/2) / n^(5/2)) in rf (Proposition 4)"),
    Separation("dnf", "cnf", "an OR of n disjoint pairs", "size 2^n in cnf and dt"),
    Separation("cnf", "dnf", "an AND of n disjoint clauses", "size 2^n in dnf and dt"),
    Separation("cnf", "dnnf", "an expander CNF", "size 2^Ω(n) in dnnf (Bova et al.)"),
)


@dataclass(frozen=True)
class Route:
    """The steps that lead from one language to another.

    Attributes
    ----------
    source, target : str
        The two languages.
    steps : tuple of Step
        The constructions, in the order in which they are applied.
    """

    source: str
    target: str
    steps: tuple[Step, ...]

    @property
    def polynomial(self) -> bool:
        """Whether every step takes polynomial time."""
        return all(step.polynomial for step in self.steps)

    @property
    def separation(self) -> Separation | None:
        """The result that rules out a polynomial translation, or None if the route is one."""
        # A polynomial translation would join these two routes, and contradict the separation.
        for known in SEPARATIONS:
            inside = route(known.small, self.source), route(self.target, known.large)
            if all(way.polynomial for way in inside):
                return known
        return None

    def __str__(self) -> str:
        verdict = "polynomial" if self.polynomial else f"not polynomial: {self.separation}"
        lines = [f"{self.source} → {self.target} is {verdict}"]
        return "\n".join(lines + [f"  {step}" for step in self.steps])


def check_language(language: object) -> None:
    """Raise `QueryError` unless this is the name of one of the twelve languages."""
    if not isinstance(language, str) or language not in LANGUAGES:
        raise QueryError(f"there is no language {language!r}; choose from {', '.join(LANGUAGES)}")


def route(source_language: str, target_language: str) -> Route:
    """Return the steps that `translate` takes from one language to another.

    Of all chains of steps, this is the one with the least predicted growth.

    Parameters
    ----------
    source_language : str
        The language to start from, such as ``"dt"``.
    target_language : str
        The language to reach, such as ``"bnn"``.

    Returns
    -------
    Route
        The steps, whether they are polynomial, and if not the separation that rules that out.

    Raises
    ------
    QueryError
        If either name is not one of the twelve languages.

    Examples
    --------
    >>> import xailogic as xl
    >>> [step.target for step in xl.route("dt", "bnn").steps]
    ['rf', 'th-unit', 'bnn']
    >>> xl.route("rf", "cnf").separation.witness
    'majority'
    """
    check_language(source_language)
    check_language(target_language)
    return Route(source_language, target_language, _cheapest(source_language)[target_language])


@cache
def _cheapest(source: str) -> dict[str, tuple[Step, ...]]:
    """Return the cheapest steps from one language to every other, by Dijkstra's algorithm."""
    compiled = [
        Step(source, target, "through a decision diagram", "exponential") for target in COMPILED
    ]
    found: dict[str, tuple[Step, ...]] = {}
    waiting: list[tuple[int, str, tuple[Step, ...]]] = [(0, source, ())]
    while waiting:
        cost, language, steps = heapq.heappop(waiting)
        if language not in found:
            found[language] = steps
            for step in (*POLYNOMIAL, CLONING, *compiled):
                if step.source == language:
                    further = cost + _COST[step.growth]
                    heapq.heappush(waiting, (further, step.target, (*steps, step)))
    return found


_MARKS = {
    "majority": "maj",
    "parity": "par",
    "p(X, Y)": "ghr",
    "an OR of n disjoint pairs": "or",
    "an AND of n disjoint clauses": "and",
    "an expander CNF": "exp",
}
LEGEND = "\n".join(
    [
        "P: the row's language translates into the column's in polynomial time.",
        "Any other mark names a function that shows that no translation has polynomial size:",
        *(f"  {mark:<4}{witness}" for witness, mark in _MARKS.items()),
    ]
)


def pair_table() -> list[list[str]]:
    """Return a table of every ordered pair of languages, in the marks that `LEGEND` explains."""

    def mark(source: str, target: str) -> str:
        separation = route(source, target).separation
        if separation:
            return _MARKS[separation.witness]
        return "=" if source == target else "P"

    rows = [[source, *(mark(source, target) for target in LANGUAGES)] for source in LANGUAGES]
    return [["from \\ to", *LANGUAGES], *rows]
