"""Hold a user's logic program in a solver's session, and find out which route can solve it.

The *lemma loop* solves a program without the models' rules, and asks the models about each
candidate (see `theory`). It can classify only a full instance, or a *part* of a bound row, which
keeps some of the row's cells and leaves the rest undefined. A *survey* asks the solver whether
the program forces each of its instances to be one of those.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import cached_property

from xailogic.dtfoil.language.partials import Partial
from xailogic.dtfoil.solving.instances import InstanceSolver, Solution
from xailogic.dtfoil.solving.routes import PARTS, THEORY, Route, unplaced
from xailogic.dtfoil.solving.theory.loop import LemmaLoop, Placement, Theory, theory_rules
from xailogic.dtfoil.solving.user_programs import UserProgram, require_declared
from xailogic.errors import LimitError
from xailogic.solvers import Deadline, Session, open_session


def _projected(session: Session) -> set[object]:
    """Return the atoms that a program's `#project` statements choose."""
    return {atom for (atom,) in session.atoms("xl_projected", 1)}


class ProgramSession:
    """A user's program in a solver's session.

    `projected` has the atoms that `#project` chooses, if the session's own may be too few.
    """

    def __init__(
        self,
        program: UserProgram,
        instances: InstanceSolver,
        projected: Collection[object] | None = None,
    ) -> None:
        self.program, self.instances, self._projected = program, instances, projected
        session = instances.session
        self.shown = session.shown() if program.usage.shows else session.listed(sorted(program.own))
        """The text and the literal of each atom that an answer shows."""
        self.levels = session.objective()
        costly = (literal for level in self.levels for _, literal in level)
        self._read = list(dict.fromkeys([*(literal for _, literal in self.shown), *costly]))

    @cached_property
    def distinguishing(self) -> Sequence[tuple[str, int]]:
        """The atoms by which answers differ. Without `#project`, they also differ by instances."""
        usage, session = self.program.usage, self.instances.session
        if not usage.projections:
            return session.listed(sorted(set(self.program.own) - usage.data))
        chosen = _projected(session) if self._projected is None else self._projected
        return [entry for entry in session.listed(sorted(usage.projected)) if entry[0] in chosen]

    def close(self) -> None:
        self.instances.close()

    def tell_apart(self) -> None:
        """Make later solutions include the values that `exclude` needs."""
        self._read = list(dict.fromkeys([*self._read, *(b for _, b in self.distinguishing)]))

    def improvements(self, known: Mapping[str, Partial], deadline: Deadline) -> Iterator[Solution]:
        """Yield any answer, and then the best one if the program minimises.

        The first is there so that something is known if time runs out.
        """
        instances = self.instances
        assumed = instances.fixing_all(known)
        near = next((partial for partial in known.values() if partial.full), None)
        for levels in [(), self.levels] if self.levels else [()]:
            if (found := instances.solve(assumed, self._read, deadline, levels, near)) is None:
                return
            yield found

    def truth(self, found: Solution) -> dict[int, int]:
        """Return the truth value of each literal that was read from a solution."""
        return dict(zip(self._read, found.answer.values, strict=True))

    def costs(self, found: Solution) -> list[int]:
        """Return a solution's cost at each priority, the highest first."""
        truth = self.truth(found)
        return [sum(weight * truth[literal] for weight, literal in level) for level in self.levels]

    def exclude(self, found: Solution) -> None:
        """Rule out this answer, and all that do not differ from it."""
        instances = {} if self.program.usage.projections else found.instances
        same = self.instances.fixing_all(instances)
        truth = self.truth(found)
        same += {literal if truth[literal] else -literal for _, literal in self.distinguishing}
        self.instances.session.add_clause([-literal for literal in same])


class Survey:
    """What a program says of its instances, for all rows at once. It decides the route.

    The program is grounded in the worker without the models, and with its bound rows left open. The
    solver then says which instances must be parts of a row or full, however the program spells
    that. Grounding for one row can only be smaller, so the lemma loop may do that in this process.

    If the rows are `known`, the survey is of those alone.
    """

    def __init__(
        self, program: UserProgram, deadline: Deadline, known: Mapping[str, Partial] | None = None
    ) -> None:
        self.program = program
        self.parts: dict[str, str] = {}
        """For each instance that must be a part of a full bound row, the name of that row."""
        structure = program.structure
        rows = [name for name, is_full in program.bound.items() if is_full]
        lines = [program.alone, theory_rules(structure), *Placement(known or {}, {}).facts()]
        lines += [f"xl_compared(X, {row}) :- instance(X), X != {row}." for row in rows]
        solver = structure.workspace.session_solver
        with closing(open_session("\n".join(lines), solver, deadline, untrusted=True)) as session:
            require_declared(program, session, deadline)
            self.priorities, self.projected = session.priorities(), _projected(session)
            self.route = self._route(session, rows, deadline)

    def _route(self, session: Session, rows: Sequence[str], deadline: Deadline) -> Route:
        """Find the parts of rows, and return the route that the instances allow."""
        is_full, is_part = session.atoms("full", 1), session.atoms("subsumed", 2)
        given = [is_full[row,] for row in rows]

        def is_required(literal: int) -> bool:
            """Say whether a literal holds in every answer set in which the bound rows are full."""
            return not session.solve([*given, -literal], (), deadline).satisfiable

        for name in [name for (name,) in is_full if name not in self.program.bound]:
            if above := [row for row in rows if is_required(is_part[name, row])]:
                self.parts[str(name)] = above[0]
            elif self.program.classifiers and not is_required(is_full[name,]):
                return unplaced(name)
        return PARTS if len(self.parts) + len(self.program.bound) == len(is_full) else THEORY

    def loop(self, known: Mapping[str, Partial], deadline: Deadline) -> ProgramSession:
        """Ground the program for these rows alone, on the lemma loop. The caller closes it."""
        theory = Theory(self.program.structure, [row for row in known.values() if row.full])
        placement = Placement(known, {name: known[row] for name, row in self.parts.items()})
        # A priority stays among the costs even if nothing can cost anything for these rows.
        levels = [f"#minimize {{ 0@{priority}, xl_level }}." for priority in self.priorities]
        text = "\n".join([self.program.alone, *levels])
        return ProgramSession(
            self.program, LemmaLoop(theory, text, placement, deadline), self.projected
        )


class Surveyor:
    """Surveys one program once for all rows, or for each row if that grounds too large.

    A rule that compares two instances' cells grounds to the square of their number, unless one of
    the instances is known.
    """

    def __init__(self, program: UserProgram, deadline: Deadline) -> None:
        self._program = program
        self._general: Survey | None = None
        with suppress(LimitError):
            self._general = Survey(program, deadline)

    def survey(self, known: Mapping[str, Partial], deadline: Deadline) -> Survey:
        """Return a survey that holds for these rows."""
        return self._general or Survey(self._program, deadline, known)

    def close(self) -> None:
        """Release nothing, since no solver is kept."""
