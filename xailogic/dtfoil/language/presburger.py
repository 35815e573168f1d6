"""Reason about formulas that never look at a model as Presburger arithmetic, on Z3.

Such a formula depends only on how many features have each kind of pattern (see `patterns`). Those
numbers are the integer unknowns here.
"""

import operator
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import z3

from xailogic.dtfoil.language.cardinalities import merged
from xailogic.dtfoil.language.formulas import (
    CountConstraint,
    Formula,
    Junction,
    all_of,
    any_of,
    at_least,
    equivalence,
)
from xailogic.dtfoil.language.partials import Partial
from xailogic.dtfoil.language.patterns import (
    Group,
    Options,
    Pattern,
    TooManyPatterns,
    Weigher,
    feature_groups,
)
from xailogic.features.space import Space, members
from xailogic.solvers import Deadline


def _milliseconds(deadline: Deadline) -> int:
    """Return the time that remains, as a timeout for Z3."""
    return max(1, int(1000 * min(deadline.remaining, 1e6)))


def shared_out(
    possible: Sequence[Options], sums: Sequence[CountConstraint], weigh: Weigher, deadline: Deadline
) -> Formula:
    """Return the condition under which the patterns can take options that meet every sum.

    The numbers of patterns that take each option are existentially quantified, and Z3 eliminates
    them. Raises `TooManyPatterns` if it cannot.
    """
    context = z3.Context()
    zero = z3.IntVal(0, context)
    # A pattern takes its first option unless it is moved to another, so the patterns that have no
    # choice appear only through one unknown for each constraint.
    meanings = {f"base{i}": {o: o[0][i] for o in possible} for i in range(len(sums))}
    amounts = [z3.Int(name, context) for name in meanings]
    moves: dict[Options, list[Options]] = {}
    for options in possible:
        steps = tuple(tuple(map(operator.sub, option, options[0])) for option in options[1:])
        moves.setdefault(steps, []).append(options)
    moved, facts = [], []
    for number, (steps, having) in enumerate(moves.items()):
        meanings[f"patterns{number}"] = dict.fromkeys(having, 1)
        shares = [z3.Int(f"moved{number}_{i}", context) for i in range(len(steps))]
        for share, step in zip(shares, steps, strict=True):
            amounts = [amount + by * share for amount, by in zip(amounts, step, strict=True)]
        facts += [share >= 0 for share in shares]
        if steps:
            facts.append(z3.Sum(zero, *shares) <= z3.Int(f"patterns{number}", context))
        moved += shares
    claim = z3.And(*facts, *map(CountConstraint.met_by, sums, amounts))
    if moved:
        tactic = z3.TryFor(z3.Tactic("qe2", context), _milliseconds(deadline), context)
        try:
            claim = tactic(z3.Exists(moved, claim)).as_expr()
        except z3.Z3Exception:
            raise TooManyPatterns from None

    def constraint(unknowns: Mapping[str, int], bound: int, modulus: int) -> Formula:
        """Turn a linear constraint on Z3's unknowns into one on counts of patterns."""
        weights = {
            options: sum(by * meanings[name].get(options, 0) for name, by in unknowns.items())
            for options in possible
        }
        if not modulus:
            return at_least(weigh(weights), bound)
        return CountConstraint.of(
            merged(weigh({o: w % modulus for o, w in weights.items()})), bound, modulus
        )

    return _read(z3.simplify(claim), constraint)


def _read(claim: Any, constraint: Callable[[Mapping[str, int], int, int], Formula]) -> Formula:
    """Translate a formula of Z3's that has no quantifiers into count constraints.

    `constraint` builds one from its coefficients, its bound and its modulus, which is 0 for an
    inequality.
    """
    parts = claim.children()
    if z3.is_true(claim) or z3.is_and(claim):
        return all_of([_read(part, constraint) for part in parts])
    if z3.is_false(claim) or z3.is_or(claim):
        return any_of([_read(part, constraint) for part in parts])
    if z3.is_not(claim):
        return _read(parts[0], constraint).negation
    if z3.is_eq(claim) and z3.is_bool(parts[0]):
        return equivalence([_read(part, constraint) for part in parts])
    if not (z3.is_eq(claim) or z3.is_le(claim) or z3.is_ge(claim)):
        raise TooManyPatterns
    left, right = parts[::-1] if z3.is_le(claim) or z3.is_mod(parts[1]) else parts
    if z3.is_eq(claim) and z3.is_mod(left):
        unknowns, constant = _linear(left.arg(0))
        if not (z3.is_int_value(right) and z3.is_int_value(left.arg(1))):
            raise TooManyPatterns
        modulus, rest = abs(left.arg(1).as_long()), right.as_long()
        return (
            constraint(unknowns, (rest - constant) % modulus, modulus)
            if 0 <= rest < modulus
            else any_of([])
        )
    if z3.is_mod(left) or z3.is_mod(right):
        raise TooManyPatterns
    differences = [left - right, right - left] if z3.is_eq(claim) else [left - right]
    return all_of(
        constraint(unknowns, -constant, 0) for unknowns, constant in map(_linear, differences)
    )


def _linear(term: Any) -> tuple[dict[str, int], int]:
    """Return the coefficient of each unknown in a linear term of Z3's, and its constant."""
    coefficients: Counter[str] = Counter()
    waiting = [(term, 1)]
    while waiting:
        term, factor = waiting.pop()
        parts = term.children()
        if z3.is_int_value(term):
            coefficients[""] += factor * term.as_long()
        elif z3.is_const(term):
            coefficients[str(term)] += factor
        elif z3.is_add(term) or z3.is_sub(term):
            sign = -1 if z3.is_sub(term) else 1
            waiting += [(parts[0], factor), *((part, sign * factor) for part in parts[1:])]
        elif z3.is_mul(term) and len(parts) == 2 and z3.is_int_value(parts[0]):
            waiting.append((parts[1], factor * parts[0].as_long()))
        else:
            raise TooManyPatterns
    constant = coefficients.pop("", 0)
    return dict(coefficients), constant


def satisfying_patterns(
    formula: Formula,
    space: Space,
    known: Mapping[str, Partial],
    deadline: Deadline,
    any_dimension: bool = False,
) -> list[dict[str, int]] | None:
    """Find a pattern for each feature on which a formula without quantifiers holds.

    The patterns are right only up to their kinds, and the result is None if there are none. With
    `any_dimension`, each feature of the space stands for any number of features like it.
    """
    constraints = [part for part in formula.walk() if isinstance(part, CountConstraint)]
    fixed = [term for term in formula.terms if term in known]
    terms = [*fixed, *(term for term in formula.terms if term not in known)]
    features_by_kind: Counter[tuple[Group, Pattern]] = Counter(
        (group, group.kind(tuple(known[term].cells[feature] for term in fixed)))
        for group in feature_groups(constraints, space, len(terms))
        for feature in members(group.features)
    )
    context = z3.Context()
    solver, zero = z3.SolverFor("QF_LIA", ctx=context), z3.IntVal(0, context)
    kinds: list[tuple[Any, tuple[int, ...], dict[str, int]]] = []
    for (group, start), count in features_by_kind.items():
        starting = {}
        for cells in group.patterns(len(terms) - len(fixed), start):
            deadline.check()
            pattern = dict(zip(terms, cells, strict=True))
            starting[tuple(group.weigh(constraint, pattern) for constraint in constraints)] = (
                pattern
            )
        numbers = [z3.Int(f"patterns{len(kinds) + i}", context) for i in range(len(starting))]
        kinds += zip(numbers, starting, starting.values(), strict=True)
        solver.add(*(number >= 0 for number in numbers))
        solver.add(z3.Sum(numbers) >= 1 if any_dimension else z3.Sum(numbers) == count)
    written: dict[Formula, Any] = {}
    for place, constraint in enumerate(constraints):
        weighted = [(weights[place], number) for number, weights, _ in kinds if weights[place]]
        summands = (number if weight == 1 else weight * number for weight, number in weighted)
        written[constraint] = constraint.met_by(z3.Sum(zero, *summands))
    for part in sorted(formula.walk(), key=lambda part: part.depth):
        if isinstance(part, Junction):
            join = z3.And if part.conjunctive else z3.Or
            written[part] = join(*(written[child] for child in part.parts), context)
    solver.add(written[formula])
    solver.set("timeout", _milliseconds(deadline))
    if (verdict := solver.check()) == z3.unknown:
        raise TooManyPatterns
    if verdict == z3.unsat:
        return None
    solution = solver.model()
    return [pattern for n, _, pattern in kinds for _ in range(solution.eval(n, True).as_long())]
