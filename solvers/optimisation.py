"""Lexicographic minimisation over plain solver calls."""

from collections.abc import Sequence
from typing import Protocol

from xailogic.solvers.constraints import AtLeast, Constraint, positive
from xailogic.solvers.deadline import OutOfTime
from xailogic.solvers.interface import Answer, Ladder, Term


class Scratch(Protocol):
    def fresh(self) -> int: ...
    def add(self, constraint: Constraint) -> None: ...
    def solve(
        self, assumptions: Sequence[int], read: Sequence[Ladder], conflicts: int | None = None
    ) -> Answer: ...


def minimize(
    scratch: Scratch,
    levels: Sequence[Sequence[Term]],
    assumptions: Sequence[int],
    read: Sequence[Ladder],
) -> Answer:
    normal = [positive(level) for level in levels]
    ladders = [*read, *([literal] for terms, _ in normal for _, literal in terms)]
    bounds = [constant for _, constant in normal]
    best: tuple[tuple[int, ...], tuple[int, ...]] | None = None

    def solve(assumed: Sequence[int]) -> Answer:
        nonlocal best
        answer = scratch.solve(assumed, ladders)
        if answer.satisfiable:
            truth = iter(answer.values[len(read) :])
            costs = tuple(c + sum(w * next(truth) for w, _ in terms) for terms, c in normal)
            if best is None or costs < best[0]:
                best = costs, answer.values[: len(read)]
        return answer

    hard = list(assumptions)
    first = solve(hard)
    if best is None:
        return first
    try:
        for index, (terms, _) in enumerate(normal):
            soft = {-literal: weight for weight, literal in terms}
            sums: dict[int, tuple[list[int], int]] = {}
            following: dict[int, int] = {}
            for literal in hard:
                soft.pop(literal, None)
            stratum = max(soft.values(), default=0)
            while bounds[index] < best[0][index]:
                answer = solve([*hard, *(s for s, w in soft.items() if w >= stratum)])
                if answer.satisfiable:
                    stratum = max((w for w in soft.values() if w < stratum), default=0) // 2
                    continue
                core = [s for s in answer.core if soft.get(s, -1) >= stratum]
                least = min(soft[s] for s in core)
                bounds[index] += least
                wanted = [(core, 1, 0)]
                for s in core:
                    soft[s] -= least
                    if not soft[s]:
                        del soft[s]
                    if s in sums:
                        wanted.append((sums[s][0], sums[s][1] + 1, s))
                for members, allowed, previous in wanted:
                    if allowed >= len(members):
                        continue
                    if previous not in following:
                        new = scratch.fresh()
                        scratch.add(AtLeast([(1, m) for m in members], len(members) - allowed, new))
                        sums[new] = members, allowed
                        if previous:
                            following[previous] = new
                    else:
                        new = following[previous]
                    soft[new] = soft.get(new, 0) + least
            hard += soft
    except OutOfTime:
        pass
    return Answer(True, best[1], costs=best[0], bounds=tuple(bounds))
