"""Translate a ground program into clauses and pseudo-Boolean constraints: Clark's completion.

The completion says that an atom is true exactly when the body of one of its rules is. Two things
are left until they are needed:

- Each direction of a weight rule is *deferred* until something depends on it (`require`).
- Atoms on a positive loop could still support each other. Such models are ruled out one at a time
  by loop formulas (`cut_loops`), or all at once by a ranking (`rank_loops`).
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from xailogic.errors import QueryError
from xailogic.solvers.constraints import AtLeast, ClauseOrSum
from xailogic.solvers.program import GroundProgram, loops

TRUE = 1
"""The variable that stands for every fact."""


class Completion:
    """The completion of one program, over variables with a numbering of their own.

    Its methods collect constraints, which `take` hands over. It refuses a disjunction that is not
    head-cycle-free, since only clingo can solve those.
    """

    def __init__(self, program: GroundProgram) -> None:
        self.program = program
        self.variables = TRUE
        self._constraints: list[ClauseOrSum] = [[TRUE]]
        self._conjunctions: dict[tuple[int, ...], int] = {}
        self.loops = list(loops(program.positive_edges()))
        self._loop_of = {atom: index for index, loop in enumerate(self.loops) for atom in loop}

        self._bodies: dict[int, list[Sequence[int]]] = defaultdict(list)
        """The bodies that can derive each atom."""
        forcing, forbidden, chosen = self._sort_rules()

        self.literal: dict[int, int] = {}
        """The completion's literal for each literal of the program."""
        for atom in range(1, program.top + 1):
            if atom in self._bodies or atom in program.sums:
                variable = self.fresh()
            else:
                variable = TRUE if atom in program.facts else -TRUE
            self.literal[atom], self.literal[-atom] = variable, -variable
        self._add_clauses(forcing, forbidden)

        self.deferred: set[int] = set()
        """Literals of the program that a model may make true wrongly, until they are required."""
        if program.sums:
            self._defer(chosen)
            self.require([-part for body in forbidden for part in body])

    def _sort_rules(self) -> tuple[list[tuple[int, Sequence[int]]], list[Sequence[int]], set[int]]:
        """Note each atom's bodies, and sort the rules by what they demand.

        Returns each atom with a body that forces it, the bodies of the integrity constraints, and
        the atoms of choice rules.
        """
        forcing: list[tuple[int, Sequence[int]]] = []
        forbidden: list[Sequence[int]] = []
        chosen: set[int] = set()
        facts = self.program.facts
        for choice, head, body in self.program.rules:
            if choice:
                chosen.update(head)
            elif not head:
                forbidden.append(body)
            elif len(head) > 1:
                self._refuse_head_cycle(head)
            for atom in head:
                if atom in facts:
                    continue
                shifted = body
                if not choice and len(head) > 1:
                    # Shifting: a disjunction derives an atom when its other atoms are false.
                    shifted = [*body, *(-other for other in head if other != atom)]
                self._bodies[atom].append(shifted)
                if not choice:
                    forcing.append((atom, shifted))
        return forcing, forbidden, chosen

    def _add_clauses(
        self, forcing: Sequence[tuple[int, Sequence[int]]], forbidden: Sequence[Sequence[int]]
    ) -> None:
        """Say that no forbidden body holds, that bodies force atoms, and that atoms need a body."""
        literal, add = self.literal, self._constraints.append
        for body in forbidden:
            add([-literal[part] for part in body])
        for atom, body in forcing:
            add([literal[atom], *[-literal[part] for part in body]])
        for atom, bodies in self._bodies.items():
            if len(bodies) == 1:
                self._constraints += [[-literal[atom], literal[part]] for part in bodies[0]]
            elif all(bodies):
                supports = [self._all([literal[part] for part in body]) for body in bodies]
                add([-literal[atom], *supports])

    def fresh(self) -> int:
        """Return an unused variable."""
        self.variables += 1
        return self.variables

    def take(self) -> list[ClauseOrSum]:
        """Return the constraints that have been made since the last call."""
        taken, self._constraints = self._constraints, []
        return taken

    def require(self, literals: Iterable[int]) -> None:
        """Ensure that from now on a model makes these literals true only where the program does.

        This adds the deferred directions of all the weight rules that they depend on.
        """
        pending = sorted(self.deferred.intersection(literals))
        while pending:
            wanted = pending.pop()
            if wanted not in self.deferred:
                continue
            self.deferred.remove(wanted)
            sign = 1 if wanted > 0 else -1
            pending += [
                sign * part for part in self._inputs(abs(wanted)) if sign * part in self.deferred
            ]
            if abs(wanted) in self.program.sums:
                terms, bound, _ = self.program.sums[abs(wanted)]
                signed = [(sign * weight, self.literal[part]) for weight, part in terms]
                needed = bound if wanted > 0 else 1 - bound
                self._constraints.append(AtLeast(signed, needed, self.literal[wanted]))

    def cut_loops(self, is_true: Callable[[int], bool]) -> bool:
        """Add loop formulas that a model breaks, and return false if it is already an answer set.

        This is the method of ASSAT (Lin and Zhao, 2004). A loop formula says that the atoms of a
        loop can be true only with support from outside it.
        """
        unfounded = self.program.unfounded(self._loop_of, is_true)
        # An unfounded atom rests on a cycle of unfounded atoms; small sets make strong formulas.
        edges = {
            atom: [
                part for body in self._active(atom, is_true) for part in body if part in unfounded
            ]
            for atom in sorted(unfounded)
        }
        for loop in loops(edges):
            without_loop = dict.fromkeys(loop, -TRUE)
            outside = [support for atom in loop for support in self._supports(atom, without_loop)]
            supported = self.fresh()
            self._constraints.append([-supported, *outside])
            self._constraints += [[-self.literal[atom], supported] for atom in loop]
        return bool(unfounded)

    def rank_loops(self) -> None:
        """Rule out all unfounded loops at once, by a level ranking (Janhunen, 2004).

        Each atom on a loop gets a rank in binary, and a true atom must be derived from lower ones.
        """
        for loop in self.loops:
            bits = len(loop).bit_length()
            ranks = {atom: [self.fresh() for _ in range(bits)] for atom in loop}
            for atom in loop:
                earlier = {
                    part: self._all([self.literal[part], self._below(ranks[part], ranks[atom])])
                    for part in dict.fromkeys(self._inputs(atom))
                    if part in ranks
                }
                self._constraints.append([-self.literal[atom], *self._supports(atom, earlier)])

    def _supports(self, atom: int, replaced: Mapping[int, int]) -> list[int]:
        """Return a literal for each way to derive an atom, with some body literals `replaced`."""

        def read(part: int) -> int:
            return replaced.get(part) or self.literal[part]

        if atom not in self.program.sums:
            return [self._all(list(map(read, body))) for body in self._bodies[atom]]
        terms, bound, _ = self.program.sums[atom]
        support = self.fresh()
        kept = [(weight, read(part)) for weight, part in terms if read(part) != -TRUE]
        self._constraints.append(AtLeast(kept, bound, support))
        return [support]

    def _all(self, literals: list[int]) -> int:
        """Return a literal that implies all of these literals."""
        if len(literals) < 2:
            return literals[0] if literals else TRUE
        if -TRUE in literals:
            return -TRUE
        key = tuple(literals)
        if key not in self._conjunctions:
            self._conjunctions[key] = conjunction = self.fresh()
            self._constraints += [[-conjunction, literal] for literal in literals]
        return self._conjunctions[key]

    def _below(self, left: Sequence[int], right: Sequence[int]) -> int:
        """Return a literal that implies `left < right`, for binary numbers, lowest bit first."""
        lower = -TRUE
        for x, y in zip(left, right, strict=True):
            below = self.fresh()
            self._constraints += [[-below, -x, y], [-below, -x, lower], [-below, y, lower]]
            lower = below
        return lower

    def _inputs(self, atom: int) -> list[int]:
        """Return the literals in all the bodies of an atom, or in its sum."""
        if atom in self.program.sums:
            return [part for _, part in self.program.sums[atom].terms]
        return [part for body in self._bodies[atom] for part in body]

    def _active(self, atom: int, is_true: Callable[[int], bool]) -> list[Sequence[int]]:
        """Return the bodies of an atom that hold in a model. A sum counts as one such body."""
        if atom in self.program.sums:
            return [self._inputs(atom)]
        return [body for body in self._bodies[atom] if all(map(is_true, body))]

    def _defer(self, chosen: set[int]) -> None:
        """Mark the literals that depend on a weight rule as deferred.

        Only an atom that is a plain function of others can wait. So atoms that are `chosen`, or
        that take part in a loop, are required at once.
        """
        readers: dict[int, list[int]] = defaultdict(list)
        for atom in (*self._bodies, *self.program.sums):
            for part in self._inputs(atom):
                readers[abs(part)].append(atom)
        cone = {atom: readers[atom] for atom in self.program.sums}
        pending = list(cone)
        while pending:
            for atom in readers[pending.pop()]:
                if atom not in cone:
                    cone[atom] = readers[atom]
                    pending.append(atom)
        self.deferred = {sign * atom for atom in cone for sign in (1, -1)}
        exact = chosen.union(*loops(cone))
        exact.update(abs(part) for atom in self._loop_of for part in self._inputs(atom))
        self.require([sign * atom for atom in exact for sign in (1, -1)])

    def _refuse_head_cycle(self, head: Sequence[int]) -> None:
        """Refuse a disjunction of which two atoms lie on the same positive loop."""
        loops = [self._loop_of[atom] for atom in set(head) if atom in self._loop_of]
        if len(set(loops)) < len(loops):
            raise only_clingo(
                "a disjunction that is not head-cycle-free (or a recursive non-monotone aggregate)"
            )


def only_clingo(construct: str) -> QueryError:
    """Return the error for a construct that the completion cannot express."""
    return QueryError(f"the program has {construct}, which only clingo can run")
