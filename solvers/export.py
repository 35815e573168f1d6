"""Write a logic program as a self-contained file that a stock solver runs to the same answer.

Grounding cannot be interrupted, so the public functions do their work in the worker process.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, groupby
from operator import itemgetter
from types import MappingProxyType

from xailogic.errors import LimitError, QueryError
from xailogic.solvers import cnf, competitions, smtlib
from xailogic.solvers.completion import Completion, only_clingo
from xailogic.solvers.constraints import (
    AtLeast,
    Clause,
    ClauseOrSum,
    clauses_and_sums,
    positive,
)
from xailogic.solvers.deadline import NEVER, Deadline
from xailogic.solvers.hosts import MAX_GROUNDING_MEMORY
from xailogic.solvers.interface import Term
from xailogic.solvers.isolate import run

FORMATS = ("asp", "smtlib", "dimacs", "wcnf")
_MOST_CLAUSES_FOR_SUMS = 100_000
"""In SMT-LIB, sums are written as clauses if that takes at most about this many."""


@dataclass(frozen=True)
class GroundFormula:
    """A ground program as clauses and pseudo-Boolean constraints.

    Its models, restricted to `atoms`, are the program's answer sets. The same program always gives
    the same formula, with the same versions of the libraries.

    Attributes
    ----------
    variables : int
        The number of variables. They are numbered from 1, and variable 1 is always true.
    clauses : sequence of sequence of int
        The clauses.
    constraints : sequence of AtLeast
        The pseudo-Boolean constraints. There are none in a formula from `to_cnf`.
    atoms : mapping of str to int
        The literal of each atom, by its text. An atom that is absent is false.
    shown : sequence of (str, int)
        The text and the literal of everything that the program shows.
    objective : sequence of sequence of (int, int)
        The weights and literals to minimise, for each priority from the highest.
    """

    variables: int
    clauses: Sequence[Clause]
    constraints: Sequence[AtLeast]
    atoms: Mapping[str, int]
    shown: Sequence[tuple[str, int]]
    objective: Sequence[Sequence[Term]]

    def with_at_least(self, terms: Sequence[Term], bound: int) -> "GroundFormula":
        """Return this formula with clauses which say that the true `terms` reach `bound`."""
        return self._with_clauses([AtLeast(terms, bound)])

    def as_clauses(self) -> "GroundFormula":
        """Return this formula with its pseudo-Boolean constraints encoded as clauses."""
        return replace(self, constraints=())._with_clauses(self.constraints)

    def _with_clauses(self, added: Sequence[ClauseOrSum]) -> "GroundFormula":
        """Return the formula with more clauses and sums, the sums being encoded as clauses."""
        numbers = count(self.variables + 1)
        clauses, constraints = clauses_and_sums(added, numbers.__next__)
        for constraint in constraints:
            clauses += cnf.encode(constraint, cnf.DEFAULT, numbers.__next__)
        return replace(self, variables=next(numbers) - 1, clauses=[*self.clauses, *clauses])


def to_cnf(program: str, deadline: Deadline = NEVER, *, untrusted: bool = False) -> GroundFormula:
    """Ground a logic program, and translate it into clauses alone.

    Auxiliary variables are not fixed by the atoms, so count models only projected onto atoms.

    Parameters
    ----------
    program : str
        The program, in clingo's language.
    deadline : Deadline, optional
        When to give up. By default there is no limit.
    untrusted : bool, default False
        Whether to limit the program's ground size and memory, and to check its arithmetic.

    Returns
    -------
    GroundFormula
        The clauses, with the literal of each atom.

    Raises
    ------
    QueryError
        If the program is invalid, or has a construct that only clingo can run.
    LimitError
        If an untrusted program grounds too large.
    OutOfTime
        If the deadline passes.

    Examples
    --------
    >>> from xailogic.solvers.export import to_cnf
    >>> sorted(to_cnf("{ a; b }. c :- a, not b.").atoms)
    ['a', 'b', 'c']
    """
    return run(cnf_here, program, untrusted, deadline=deadline, memory=_memory(untrusted))


def export(
    program: str,
    form: str,
    fixed: Mapping[str, bool] = MappingProxyType({}),
    comment: str = "",
    deadline: Deadline = NEVER,
    *,
    untrusted: bool = False,
    projected: Sequence[str] | None = None,
) -> str:
    """Write a logic program as the text of a file for a stock solver.

    Parameters
    ----------
    program : str
        The program, in clingo's language.
    form : {"asp", "smtlib", "dimacs", "wcnf"}
        The format of the file.
    fixed : mapping of str to bool, optional
        Truth values for some atoms, by their text, as a session would get them as assumptions.
    comment : str, optional
        A comment with which the file opens.
    deadline : Deadline, optional
        When to give up. By default there is no limit.
    untrusted : bool, default False
        Whether to limit the program's ground size and memory, and to check its arithmetic.
    projected : sequence of str, optional
        The atoms that a DIMACS file lists in its ``c p show`` line, onto which a model counter
        projects. By default that is every atom, so that it counts the answer sets.

    Returns
    -------
    str
        The file's text. Its comments name the variable of each shown atom.

    Raises
    ------
    QueryError
        If the format is unknown, or the program is invalid or cannot be stated in it.
    LimitError
        If the objective does not fit in WCNF, or an untrusted program grounds too large.
    OutOfTime
        If the deadline passes.

    Examples
    --------
    >>> from xailogic.solvers.export import export
    >>> text = export("{ a; b }. c :- a, not b.", "dimacs", fixed={"c": True})
    >>> "p cnf" in text
    True
    """
    if form not in FORMATS:
        raise QueryError(f"unknown format {form!r}: choose {', '.join(FORMATS)}")
    if fixed:
        lines = [f":- not {atom}.\n" if true else f":- {atom}.\n" for atom, true in fixed.items()]
        program = f"{program}\n#program base.\n% The atoms that are fixed.\n{''.join(lines)}"
    notes = comment.splitlines()
    memory = _memory(untrusted)
    return run(_write, program, form, notes, untrusted, projected, deadline=deadline, memory=memory)


def qdimacs(
    formula: GroundFormula,
    blocks: Sequence[Sequence[int]],
    comment: str = "",
    deadline: Deadline = NEVER,
) -> str:
    """Return a quantified formula in the QDIMACS format.

    The `blocks` of variables alternate between existential and universal, outermost first.
    """
    return run(_qdimacs, formula, blocks, comment.splitlines(), deadline=deadline)


def _qdimacs(formula: GroundFormula, blocks: Sequence[Sequence[int]], notes: list[str]) -> str:
    """Do the work of `qdimacs`. Variables that only encode sums are innermost and existential."""
    clauses = formula.as_clauses()
    marked = [
        ("a" if level % 2 else "e", variable)
        for level, block in enumerate(blocks)
        for variable in block
    ]
    marked += [("e", variable) for variable in range(formula.variables + 1, clauses.variables + 1)]
    prefix = [
        f"{mark} {' '.join(str(variable) for _, variable in block)} 0"
        for mark, block in groupby(marked, key=itemgetter(0))
    ]
    legend = _legend(clauses, [*notes, "Run with: depqbf --qdo FILE"])
    # QDIMACS has no empty clause, and variable 1 is true.
    matrix = [clause or [-1] for clause in clauses.clauses]
    header, *lines = competitions.dimacs(clauses.variables, matrix)
    return "\n".join([*legend, header, *prefix, *lines]) + "\n"


def _memory(untrusted: bool) -> int | None:
    """Return by how many bytes an export may grow the worker, or `None` for no limit."""
    return 2 * MAX_GROUNDING_MEMORY if untrusted else None


def formula_here(program: str, untrusted: bool) -> GroundFormula:
    """Return a program's completion, with its loops ranked. It runs in the calling process."""
    from xailogic.solvers.grounding import Grounding

    grounding = Grounding(program, untrusted=untrusted)
    if grounding.special:
        raise only_clingo(grounding.special)
    completion = Completion(grounding.program)
    completion.rank_loops()
    atoms, shown, objective = grounding.named(), grounding.shown(), grounding.objective()
    # Whatever a reader of the file can see must be exact, whether it is true or false.
    visible = [
        literal for _, literal in [*atoms, *shown, *(term for level in objective for term in level)]
    ]
    completion.require([sign * literal for literal in visible for sign in (1, -1)])
    clauses, constraints = clauses_and_sums(completion.take(), completion.fresh)
    renamed = completion.literal
    return GroundFormula(
        completion.variables,
        clauses,
        constraints,
        {text: renamed[literal] for text, literal in atoms},
        [(text, renamed[literal]) for text, literal in shown],
        [[(weight, renamed[literal]) for weight, literal in level] for level in objective],
    )


def cnf_here(program: str, untrusted: bool = False) -> GroundFormula:
    """Do what `to_cnf` does in the calling process, for code that already runs in the worker."""
    return formula_here(program, untrusted).as_clauses()


def _write(
    program: str, form: str, notes: list[str], untrusted: bool, projected: Sequence[str] | None
) -> str:
    """Do the work of `export`."""
    lines: Iterable[str]
    if form == "asp":
        from xailogic.solvers.grounding import Grounding

        # The text is written as it is. Grounding it only finds its errors.
        Grounding(program, untrusted=untrusted)
        lines = [*_comments("%", [*notes, "Run with: clingo --eq=0 FILE"]), program.rstrip()]
    elif form == "smtlib":
        lines = _smtlib(formula_here(program, untrusted), notes)
    elif form == "dimacs":
        lines = _dimacs(cnf_here(program, untrusted), notes, projected)
    else:
        lines = _wcnf(cnf_here(program, untrusted), notes)
    return "\n".join(lines) + "\n"


def _comments(mark: str, notes: Iterable[str]) -> Iterator[str]:
    """Yield each note as a comment line that starts with `mark`."""
    for note in notes:
        # Some readers end a line at other control characters than the newline.
        escaped = (char if char.isprintable() else ascii(char)[1:-1] for char in note)
        yield f"{mark} {''.join(escaped)}"


def _smtlib(formula: GroundFormula, notes: list[str]) -> Iterator[str]:
    """Yield the lines of an SMT-LIB script, with one `minimize` for each level of the objective.

    Objectives and large sums are in Z3's dialect. Any SMT solver reads a script without them.
    """
    clauses_for_sums = sum(map(cnf.clause_estimate, formula.constraints))
    if not formula.objective and clauses_for_sums <= _MOST_CLAUSES_FOR_SUMS:
        formula = formula.as_clauses()
    legend = [f"{smtlib.term(literal)} = {text}" for text, literal in formula.shown]
    yield from _comments(";", [*notes, "Run with: z3 -smt2 FILE", *legend])
    yield "(set-option :dump_models true)"
    yield from smtlib.declarations(range(1, formula.variables + 1))
    yield from smtlib.assertions(formula.clauses, formula.constraints)
    for number, level in enumerate(formula.objective, 1):
        costs = [
            f"(ite {smtlib.term(literal)} {smtlib.integer(weight)} 0)" for weight, literal in level
        ]
        yield f"(declare-const cost{number} Int)"
        yield f"(assert (= cost{number} (+ 0 {' '.join(costs)})))"
        yield f"(minimize cost{number})"
    yield "(check-sat)"
    if formula.objective:
        yield "(get-objectives)"


def _legend(formula: GroundFormula, notes: list[str]) -> Iterator[str]:
    """Return DIMACS comments: the notes, and then the literal of everything that is shown."""
    return _comments("c", [*notes, *(f"{literal} = {text}" for text, literal in formula.shown)])


def _dimacs(
    formula: GroundFormula, notes: list[str], projected: Sequence[str] | None
) -> Iterator[str]:
    """Yield the lines of a DIMACS file, which cannot have an objective.

    The projection is in the format of the Model Counting Competition.
    """
    if formula.objective:
        raise QueryError("DIMACS cannot state what to minimise: choose wcnf, smtlib or asp")
    yield from _legend(formula, notes)
    atoms = formula.atoms.keys() if projected is None else formula.atoms.keys() & set(projected)
    # Variable 1 is always true. It keeps the set from being empty, and changes no count.
    variables = sorted({1, *(abs(formula.atoms[atom]) for atom in atoms)})
    header, *clauses = competitions.dimacs(formula.variables, formula.clauses)
    yield from (header, "c t pmc", f"c p show {' '.join(map(str, variables))} 0", *clauses)


def _wcnf(formula: GroundFormula, notes: list[str]) -> Iterator[str]:
    """Yield the lines of a WCNF file, with the objective's levels folded into one.

    Each level is scaled by a unit that outweighs all the levels below it together.
    """
    objective: list[Term] = []
    keys: list[str] = []
    unit = 1
    for number, level in reversed(list(enumerate(formula.objective, 1))):
        terms, constant = positive(level)
        span = sum(weight for weight, _ in terms) + 1
        objective += [(weight * unit, literal) for weight, literal in terms]
        keys.insert(0, f"Level {number} costs (cost div {unit}) mod {span} + {constant}.")
        unit *= span
    if unit >= 2**63:
        raise LimitError("the levels' weights, folded into one, pass WCNF's limit of 2^63")
    yield from _legend(formula, [*notes, *keys])
    yield from competitions.wcnf(formula.variables, formula.clauses, objective)
