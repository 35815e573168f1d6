"""Write formulas and partial instances as text, for messages and for `--inspect`."""

from collections.abc import Iterator, Mapping
from itertools import combinations, permutations

from xailogic.dtfoil.language import cardinalities, formulas
from xailogic.dtfoil.language.cardinalities import Cardinality, Test
from xailogic.dtfoil.language.formulas import (
    CountConstraint,
    Determinant,
    Formula,
    HasClass,
    Junction,
    ModelAtom,
    Quantified,
)
from xailogic.dtfoil.language.partials import UNDEFINED, Partial
from xailogic.features.space import Space, members
from xailogic.models.facts.writing import quote
from xailogic.models.model import Model


def show_partial(partial: Partial, space: Space) -> str:
    """Write a partial instance as `10_1` if its features are binary, or else as a constant."""
    pairs = list(zip(space.axes, partial.cells, strict=True))
    if all(axis.binary and axis.size == 2 and not axis.feature.categories for axis in space.axes):
        return "".join("_" if cell == UNDEFINED else str(cell) for _, cell in pairs)
    values = (None if c == UNDEFINED else axis.value(c) for axis, c in pairs)
    return f"[{', '.join('_' if value is None else repr(value) for value in values)}]"


def show_formula(
    formula: Formula, models: Mapping[str, Model], space: Space, limit: int = 2000
) -> str:
    """Write a formula on one line for people to read, cut short after about `limit` characters."""
    text = ""
    for piece in _Writer(models, space).pieces(formula, bracketed=False):
        text += piece
        if len(text) > limit:
            return f"{text} ..."
    return text


class _Writer:
    """Writes a formula piece by piece, so that a huge one can be cut short without being built."""

    def __init__(self, models: Mapping[str, Model], space: Space) -> None:
        self._models, self._space, self._everything = models, space, space.everything

    def pieces(self, formula: Formula, bracketed: bool) -> Iterator[str]:
        """Yield the text of a formula, in brackets if it is compound and `bracketed`."""
        if not formula.children:
            yield self._text(formula)
            return
        if bracketed:
            yield "("
        if isinstance(formula, Junction):
            for place, part in enumerate(formula.parts):
                if place > 0:
                    yield " and " if formula.conjunctive else " or "
                yield from self.pieces(part, bracketed=True)
        elif isinstance(formula, Quantified):
            names = ", ".join(formula.variables).replace("′", "'")
            yield f"{'forall' if formula.universal else 'exists'} {names}: "
            if formula.guard:
                yield f"{self._text(formula.guard)} {'->' if formula.universal else 'and'} "
            yield from self.pieces(formula.body, bracketed=bool(formula.guard))
        if bracketed:
            yield ")"

    def _text(self, atom: Formula) -> str:
        # Generated variables contain ′, which users cannot write. It is printed as an apostrophe.
        return self._atom(atom).replace("′", "'")

    def _atom(self, formula: Formula) -> str:
        if isinstance(formula, CountConstraint):
            return self._constraint(formula)
        if not isinstance(formula, ModelAtom):
            return "true" if formula is formulas.TRUE else "false"
        sign = "" if formula.positive else "not "
        if formula.model:
            sign += f"{formula.model}."
        if isinstance(formula, HasClass):
            label = self._models[formula.model].classes[formula.about]
            spelt = quote(label) if isinstance(label, str) else label
            return f"{sign}Class({formula.term}, {spelt})"
        name = "DFS" if isinstance(formula, Determinant) else formula.about
        return f"{sign}{name}({formula.term})"

    def _constraint(self, constraint: CountConstraint) -> str:
        """Write a count constraint as a predicate, a test of one feature, or an inequality."""
        for sign, formula in [("", constraint), ("not ", constraint.negation)]:
            if found := formulas.named(formula, self._everything):
                name, terms = found
                return sign + (
                    " <= ".join(terms) if name == "subsumed" else f"{name}({', '.join(terms)})"
                )
            match formula:
                case CountConstraint(
                    [Cardinality([test], features, weight=1)], bound=1, modulus=0
                ) if features.bit_count() == 1:
                    return sign + self._test(test, features.bit_length() - 1)
        left: list[str] = []
        right: list[str] = []
        for count in constraint.counts:
            factor = "" if abs(count.weight) == 1 else f"{abs(count.weight)} * "
            (right if count.weight < 0 else left).append(factor + self._count(count))
        if constraint.modulus:
            relation = "=" if constraint.positive else "!="
            return (
                f"({' + '.join(left) or 0}) mod {constraint.modulus} {relation} {constraint.bound}"
            )
        if constraint.bound:
            (right if constraint.bound > 0 else left).append(str(abs(constraint.bound)))
        return " >= ".join(" + ".join(side) or "0" for side in (left, right))

    def _count(self, count: Cardinality) -> str:
        """Write a count as a size, `Hamming` or `Extra`, or else spell out its tests."""
        terms = sorted({term for test in count.tests for term in test[:2]} - {""})
        known = {f"|{term}|": cardinalities.size(term, self._everything) for term in terms}
        for pair in combinations(terms, 2):
            known[f"Hamming({', '.join(pair)})"] = cardinalities.clashes(*pair, self._everything)
        for pair in permutations(terms, 2):
            known[f"Extra({', '.join(pair)})"] = cardinalities.surplus(*pair, self._everything)
        for text, counts in known.items():
            if cardinalities.merged(counts) == (count._replace(weight=1),):
                return text
        among = ", ".join(map(str, members(count.features)))
        where = "" if count.features == self._everything else f" in {{{among}}}"
        tests = " and ".join(self._test(test, None) for test in count.tests)
        return f"count(i{where}: {tests or 'true'})"

    def _test(self, test: Test, feature: int | None) -> str:
        """Write a test of one feature, or of the feature `i` if none is given."""
        key = "[i]"
        if feature is not None:
            name = self._space.axes[feature].feature.name
            key = f".{name}" if name.isidentifier() else f"[{quote(name)}]"
        if test.other:
            text = f"{test.term}{key} = {test.other}{key}"
        elif test.cells == -1:
            return f"{test.term}{key} {'!=' if test.expected else '='} _"
        elif feature is None:
            text = f"{test.term}{key} in cells {list(members(test.cells))}"
        else:
            extent = self._space.axes[feature].extent(test.cells)
            text = f"{test.term} has {extent}"
        return text if test.expected else f"not {text}"
