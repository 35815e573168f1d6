"""Constraints on one instance: background knowledge, a rule's condition, or limits on a change.

A claim holds them parsed, so the checker needs no query language. Each is printed from what was
parsed, with every number in full.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from xailogic.certificates.core.features import Condition, Feature, Floats
from xailogic.certificates.core.parsing import fields, number, require, typed, value_text

_FRACTION = re.compile(r"-?[0-9]{1,2000}(/[0-9]{1,2000})?")


class Relation(NamedTuple):
    """A sum of multiples of features is at most a bound, or below it if `strict`."""

    terms: tuple[tuple[int, Fraction], ...]
    bound: Fraction
    strict: bool

    def holds(self, codes: Mapping[int, float] | Floats) -> bool:
        """Read each float as the decimal that it prints as. A missing value makes this false."""
        terms = [(float(codes[feature]), factor) for feature, factor in self.terms]
        unbounded = [code if a > 0 else -code for code, a in terms if not math.isfinite(code)]
        if unbounded:
            return sum(unbounded) == -math.inf
        total = sum(factor * Fraction(repr(code)) for code, factor in terms)
        return total < self.bound if self.strict else total <= self.bound


class Joined(NamedTuple):
    """The `word` "all", "any" or "none" says how many of the parts are true."""

    word: str
    parts: tuple["Constraint", ...]


Constraint = Condition | Relation | Joined


def read_constraint(given: Any, features: list[Feature], place: Callable[[Any], int]) -> Constraint:
    """Parse a constraint. `place` gives the index of a feature from its name."""
    if "feature" in typed(given, dict, "a constraint"):
        name, cuts, *truths = fields(given, "a condition", "feature", "cuts", "below", "missing")
        cuts = [number(cut, "a cut") for cut in typed(cuts, list, "a condition's cuts")]
        return Condition.checked(place(name), cuts, *truths)
    if "terms" in given:
        factors, bound, strict = fields(given, "a relation", "terms", "bound", "strict")
        named = typed(factors, dict, "a relation's terms").items()
        terms = sorted((place(name), _fraction(factor)) for name, factor in named)
        sound = all(factor and features[feature].kind != "categorical" for feature, factor in terms)
        require(terms and sound, "a relation needs numbers, each with a factor that is not 0")
        return Relation(tuple(terms), _fraction(bound), typed(strict, bool, "strict"))
    require(list(given) in (["all"], ["any"], ["none"]), f"a constraint cannot be {given!r:.60}")
    ((word, parts),) = given.items()
    parts = typed(parts, list, "the parts of a constraint")
    return Joined(word, tuple(read_constraint(part, features, place) for part in parts))


def _fraction(text: Any) -> Fraction:
    require(_FRACTION.fullmatch(typed(text, str, "a fraction")), f"{text!r:.40} is no fraction")
    return Fraction(text)


def holds(constraint: Constraint, point: Floats) -> bool:
    """Return whether a point meets a constraint."""
    if isinstance(constraint, Condition):
        return constraint.holds(point.item(constraint.feature))
    if isinstance(constraint, Relation):
        return constraint.holds(point)
    truths = (holds(part, point) for part in constraint.parts)
    return all(truths) if constraint.word == "all" else any(truths) == (constraint.word == "any")


def atoms(constraints: Iterable[Constraint]) -> Iterator[Condition | Relation]:
    """Yield the conditions and relations that some constraints are made of."""
    for constraint in constraints:
        yield from atoms(constraint.parts) if isinstance(constraint, Joined) else [constraint]


def conjuncts(constraints: Iterable[Constraint]) -> Iterator[Constraint]:
    """Yield the parts of some constraints that must each hold."""
    for constraint in constraints:
        if isinstance(constraint, Joined) and constraint.word == "all":
            yield from conjuncts(constraint.parts)
        else:
            yield constraint


def constraint_text(constraint: Constraint, features: Sequence[Feature]) -> str:
    """Return a text that means exactly what the constraint does."""
    if isinstance(constraint, Condition):
        return _joined(_alternatives(constraint, features[constraint.feature]), "or")
    if isinstance(constraint, Relation):
        total = " + ".join(f"{factor} * {features[index]}" for index, factor in constraint.terms)
        return f"{total} {'<' if constraint.strict else '<='} {constraint.bound}"
    parts = [constraint_text(part, features) for part in constraint.parts]
    if constraint.word == "none":
        return f"not ({' or '.join(parts) or 'false'})"
    return _joined(parts, "and" if constraint.word == "all" else "or")


def _joined(parts: list[str], word: str) -> str:
    if not parts:
        return "true" if word == "and" else "false"
    return parts[0] if len(parts) == 1 else f"({f' {word} '.join(parts)})"


def _alternatives(condition: Condition, feature: Feature) -> list[str]:
    """Return a text for each interval or list of values in which a condition holds."""
    if feature.kind == "numeric":
        ends = [-math.inf, *condition.cuts, math.inf]
        first = 0 if condition.below else 1
        intervals = zip(ends[first::2], ends[first + 1 :: 2], strict=False)
        texts = [_interval(feature, low, high) for low, high in intervals]
    else:
        codes = map(float, range(len(feature.categories) + int(feature.accepts_unseen) or 2))
        values = [feature.text(code) for code in codes if condition.holds(code)]
        listed = f"= {values[0]}" if len(values) == 1 else f"in {{{', '.join(values)}}}"
        texts = [f"{feature} {listed}"] if values else []
    return [*texts, f"{feature} is missing"] if condition.missing else texts


def _interval(feature: Feature, low: float, high: float) -> str:
    """Write `low < x <= high`. Each end is strict or not, whichever has the shorter number."""
    least = feature.first_above(low)
    most = float(math.floor(high)) if feature.integer and math.isfinite(high) else high
    if least == most:
        return f"{feature} = {value_text(most)}"
    beyond = math.nextafter(most, math.inf)
    lower = min(f"{value_text(least)} <=", f"{value_text(low)} < ", key=len).strip()
    upper = min(f"<= {value_text(most)}", f" < {value_text(beyond)}", key=len).strip()
    if math.isinf(high):
        bound, sign = lower.replace("<", ">").split()
        return f"{feature} is any number" if math.isinf(low) else f"{feature} {sign} {bound}"
    return f"{feature} {upper}" if math.isinf(low) else f"{lower} {feature} {upper}"
