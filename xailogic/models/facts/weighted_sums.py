"""Writing pseudo-Boolean constraints, which bound a weighted sum, as facts for `sums.lp`."""

import itertools
from collections.abc import Iterable, Iterator

from xailogic.solvers.digits import split


def sum_facts(name: object, terms: Iterable[tuple[int, str]], bound: int) -> Iterator[str]:
    """Yield the facts of the constraint `name`: the weights of the true terms reach `bound`.

    Each term is an ASP term `A` of `xl_true(P, A)`, and occurs once. Weights may be any integers.
    If they are too large for a solver, the constraint is split into parts, one for each digit,
    which are linked by carries.
    """
    numbers, carries = itertools.count(), []

    def fresh() -> str:
        carries.append(f"carry({name},{next(numbers)})")
        return carries[-1]

    for part, (weighted, least) in enumerate(split(list(terms), bound, fresh)):
        yield f"xl_part({name},{part},{least})."
        yield from (f"xl_term({name},{part},{key},{weight})." for weight, key in weighted)
    yield from (f"xl_carry({carry})." for carry in carries)
