"""A checker for proofs that clauses have no solution, by reverse unit propagation (RUP).

A step of a proof is a clause. It is accepted if denying all its literals, and then following the
clauses that have only one literal left, ends in a conflict. The formula implies such a clause, so a
proof that reaches the empty clause shows that the formula has no solution. DRAT's other rule, RAT,
adds clauses that are not implied, and is not accepted.

Goldberg and Novikov, "Verification of Proofs of Unsatisfiability for CNF Formulas" (DATE 2003).
"""

from collections.abc import Iterable, Sequence


class InvalidProof(Exception):
    """A proof does not refute its formula. The message says where it goes wrong."""


def check(variables: int, clauses: Iterable[Sequence[int]], lines: Iterable[str]) -> None:
    """Raise `InvalidProof` unless the lines, in DRAT's text format, refute the clauses."""
    known = _Clauses(variables)
    for clause in clauses:
        known.add(clause)
    # Forgetting a clause only saves time, so the formula's own are not even looked up.
    learned: dict[frozenset[int], list[list[int]]] = {}
    for number, line in enumerate(lines, 1):
        step = _literals(line.removeprefix("d "), variables)
        if line.startswith("d "):
            if copies := learned.get(step):
                copies.pop().clear()
        elif not known.implies(step):
            raise InvalidProof(f"line {number} does not follow by unit propagation")
        elif not step:
            return
        else:
            learned.setdefault(step, []).append(known.add(step))
    raise InvalidProof("it ends before the empty clause")


def _literals(line: str, variables: int) -> frozenset[int]:
    """Read one line of a proof, which ends in 0."""
    try:
        *literals, end = map(int, line.split())
    except ValueError:
        raise InvalidProof(f"{line!r:.60} is not DRAT") from None
    if end != 0 or not all(0 < abs(literal) <= variables for literal in literals):
        raise InvalidProof(f"{line!r:.60} is no clause over the formula's variables")
    return frozenset(literals)


class _Clauses:
    """Clauses, and the literals that unit propagation derives from them.

    The tables are indexed by literal, so the negative ones count from the end. Each clause is
    watched by its first two literals, and is looked at only when one of those becomes false.
    """

    def __init__(self, variables: int) -> None:
        self._true = [False] * (2 * variables + 1)
        self._watching: list[list[list[int]]] = [[] for _ in self._true]
        self._contradictory = False

    def add(self, literals: Iterable[int]) -> list[int]:
        """Add a clause for good. Clearing the list that is returned forgets it."""
        true = self._true
        clause = [literal for literal in set(literals) if not true[-literal]]
        if self._contradictory or any(map(true.__getitem__, clause)):
            return []
        if len(clause) > 1:
            self._watching[clause[0]].append(clause)
            self._watching[clause[1]].append(clause)
            return clause
        self._contradictory = not clause or self._conflicts(clause)
        return []

    def implies(self, clause: frozenset[int]) -> bool:
        """Return whether denying a clause leads to a conflict by unit propagation."""
        true = self._true
        if self._contradictory or any(true[b] or -b in clause for b in clause):
            return True
        trail = [-literal for literal in clause if not true[-literal]]
        conflict = self._conflicts(trail)
        for literal in trail:
            true[literal] = False
        return conflict

    def _conflicts(self, trail: list[int]) -> bool:
        """Make the trail's literals true, append those that follow, and say if two clash."""
        true, watching = self._true, self._watching
        for literal in trail:
            true[literal] = True
        for literal in trail:
            false = -literal
            waiting = iter(watching[false])
            staying = watching[false] = []
            for clause in waiting:
                if not clause:
                    continue
                if clause[0] == false:
                    clause[0], clause[1] = clause[1], false
                if true[first := clause[0]]:
                    staying.append(clause)
                    continue
                for place in range(2, len(clause)):
                    if not true[-clause[place]]:
                        clause[1], clause[place] = clause[place], false
                        watching[clause[1]].append(clause)
                        break
                else:
                    staying.append(clause)
                    if true[-first]:
                        staying += waiting
                        return True
                    true[first] = True
                    trail.append(first)
        return False
