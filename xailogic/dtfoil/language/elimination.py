"""Eliminate the quantifiers of atomic formulas, which are those that never look at a model.

Such a formula only counts patterns (see `patterns`), and an existential variable can take its cell
at each feature independently of the others. So the formula is put in disjunctive normal form, and
the variables are projected out of each conjunction, or *cube*:

  - Constraints that forbid patterns go by a truth table over a single pattern.
  - So does one more constraint on a sum, which each pattern should raise as far as it can.
  - Several such sums compete with each other, and need Presburger arithmetic.

This gives the encoding that Arenas et al. (KR 2024) leave open. It is sound only where variables
range over all partial instances, and so not under background knowledge.
"""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from xailogic.dtfoil.language.cardinalities import Cardinality
from xailogic.dtfoil.language.formulas import (
    CountConstraint,
    Formula,
    Junction,
    Quantified,
    all_of,
    any_of,
    at_least,
    junction,
    none,
    parts_of,
)
from xailogic.dtfoil.language.patterns import (
    MAX_PATTERNS,
    Group,
    Options,
    Pattern,
    TooManyPatterns,
    feature_groups,
)
from xailogic.features.space import Space
from xailogic.solvers import Deadline

_MOST_CUBES = 64
"""The largest disjunctive normal form that is worth building."""


class EliminationLimits(NamedTuple):
    """What an elimination may spend."""

    deadline: Deadline
    most_sums: float = 4
    """The most sums that may compete at once. The result grows exponentially with them.

    A limit of one allows only truth tables.
    """


def eliminated(formula: Formula, space: Space, effort: EliminationLimits) -> Formula | None:
    """Return an atomic formula without its quantifiers, or None if that is past the limits."""
    done: dict[Formula, Formula] = {}

    def clear(part: Formula) -> Formula:
        """Return a subformula without its quantifiers, working from the innermost outwards."""
        if part in done:
            return done[part]
        if isinstance(part, Junction):
            done[part] = junction(part.conjunctive, [clear(child) for child in part.parts])
        elif isinstance(part, Quantified) and part.universal:
            done[part] = clear(part.negation).negation
        elif isinstance(part, Quantified):
            cubes = _cubes(clear(part.body), set(part.variables))
            done[part] = any_of(_project(cube, part.variables, space, effort) for cube in cubes)
        return done.get(part, part)

    try:
        return clear(formula)
    except TooManyPatterns:
        return None


def _cubes(formula: Formula, variables: set[str]) -> list[Formula]:
    """Return the cubes of a formula, keeping whole any part that has none of the variables."""
    if not isinstance(formula, Junction) or variables.isdisjoint(formula.terms):
        return [formula]
    options = [_cubes(part, variables) for part in formula.parts]
    cubes: list[Formula] = []
    if formula.conjunctive:
        cubes = [all_of(more[0] for more in options if len(more) == 1)]
        options = [more for more in options if len(more) != 1]
    for more in options:
        products = (all_of(pair) for pair in itertools.product(cubes, more))
        cubes = list(parts_of(any_of(products), False)) if formula.conjunctive else cubes + more
        if len(cubes) > _MOST_CUBES:
            raise TooManyPatterns
    return cubes


def _project(
    cube: Formula, variables: Sequence[str], space: Space, effort: EliminationLimits
) -> Formula:
    """Return a formula without quantifiers that says that some values satisfy the cube."""
    inside = [part for part in parts_of(cube) if not set(variables).isdisjoint(part.terms)]
    outside = [part for part in parts_of(cube) if set(variables).isdisjoint(part.terms)]
    constraints = [part for part in inside if isinstance(part, CountConstraint)]
    if not constraints:
        return cube
    sums = [constraint for constraint in constraints if not constraint.forbids]
    # Z3 seldom gets past a remainder, so one counts for many.
    if sum(10 if constraint.modulus else 1 for constraint in sums) > effort.most_sums:
        raise TooManyPatterns
    terms = all_of(constraints).terms
    kept = [term for term in terms if term not in variables]
    filled = [term for term in terms if term in variables]
    tables = {
        group: dict(_options(group, kept, filled, constraints, effort.deadline))
        for group in feature_groups(constraints, space, len(terms))
    }

    def weigh(weights: Mapping[Options, int]) -> list[Cardinality]:
        """Turn a weight for each set of options into counts of the patterns that have it."""
        # Patterns with no options are ruled out already, so their weight is free to choose.
        return _joined(
            count
            for group, table in tables.items()
            for count in group.counts(
                kept, {k: weights[options] for k, options in table.items() if options in weights}
            )
        )

    possible = list(dict.fromkeys(o for table in tables.values() for o in table.values() if o))
    outside.append(none(weigh({(): 1, **dict.fromkeys(possible, 0)})))
    if len(sums) == 1 and not sums[0].modulus:
        outside.append(at_least(weigh({o: max(o)[0] for o in possible}), sums[0].bound))
    elif sums:
        from xailogic.dtfoil.language.presburger import shared_out

        outside.append(shared_out(possible, sums, weigh, effort.deadline))
    return all_of(outside)


def _options(
    group: Group,
    kept: Sequence[str],
    filled: Sequence[str],
    constraints: Sequence[CountConstraint],
    deadline: Deadline,
) -> Iterator[tuple[Pattern, Options]]:
    """Yield each kind of pattern of the `kept` terms, with what it can add to the sums.

    There is one option for each allowed way of giving cells to the `filled` terms. So a pattern
    that has no option makes the cube false.
    """
    forbidding = [constraint for constraint in constraints if constraint.forbids]
    sums = [constraint for constraint in constraints if not constraint.forbids]
    monotone = not any(constraint.modulus for constraint in sums)
    tried = 0
    for kind in group.patterns(len(kept)):
        options = set()
        for cells in group.patterns(len(filled), kind):
            deadline.check()
            tried += 1
            if tried > MAX_PATTERNS:
                raise TooManyPatterns
            pattern = dict(zip([*kept, *filled], cells, strict=True))
            if not any(group.weigh(constraint, pattern) for constraint in forbidding):
                options.add(tuple(group.weigh(constraint, pattern) for constraint in sums))
        # Where larger sums are always better, only the Pareto front of the options matters.
        dominated = {a for a in options for b in options if a != b and all(map(int.__le__, a, b))}
        yield kind, tuple(sorted(options - dominated if monotone else options))


def _joined(counts: Iterable[Cardinality]) -> list[Cardinality]:
    """Join the counts of separate groups of features that have the same tests and weight."""
    joined: dict[Cardinality, int] = {}
    for count in counts:
        key = count if any(t.cells != -1 for t in count.tests) else count._replace(features=0)
        joined[key] = joined.get(key, 0) | count.features
    return [count._replace(features=features) for count, features in joined.items()]
