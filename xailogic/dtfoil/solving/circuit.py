"""A query as a Boolean circuit whose inputs are ground atoms of the logic program.

The circuit can be sent to a solver's session as it grows (`Wiring`), or written out as rules. A
*literal* is a node's number, or minus that number for its negation.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from xailogic.encode.tseitin import gate_literal
from xailogic.models.semantics.boolean_circuit import FALSE, TRUE, BooleanCircuit, Operation
from xailogic.solvers import Arguments, Deadline, Session, Term

ON, OFF = TRUE, FALSE
"""The constant literals, renamed so as not to be confused with the formulas TRUE and FALSE."""


class Atom(NamedTuple):
    """A ground atom of the logic program, such as `defined(x,3)`."""

    predicate: str
    arguments: Arguments

    def __str__(self) -> str:
        return f"{self.predicate}({','.join(map(str, self.arguments))})"


class QueryCircuit(BooleanCircuit):
    """A circuit over atoms and free inputs, with clauses that every solution must satisfy."""

    def __init__(self) -> None:
        super().__init__()
        self.clauses: list[tuple[int, ...]] = []
        self.atoms: dict[int, Atom] = {}
        self._literals: dict[Atom, int] = {}

    def atom(self, predicate: str, *arguments: int | str) -> int:
        """Return the input that stands for a ground atom."""
        if (atom := Atom(predicate, arguments)) not in self._literals:
            self._literals[atom] = literal = self.input()
            self.atoms[literal] = atom
        return self._literals[atom]

    def input(self) -> int:
        """Return a new input, which nothing in the circuit constrains."""
        return self._intern(Operation("input", (), (self.size,)))

    def require(self, *clause: int) -> None:
        """Add a clause: at least one of these literals must hold."""
        self.clauses.append(clause)

    def rules(
        self,
        inputs: Mapping[int, bool],
        levels: Sequence[Sequence[Term]],
        notes: Mapping[int, str],
    ) -> Iterator[str]:
        """Write the circuit and its clauses as ASP rules.

        `inputs` gives the truth of the free inputs, `levels` the costs to minimise, and `notes` a
        comment for some literals.
        """
        needed = {abs(literal) for clause in self.clauses for literal in clause}
        needed.update(abs(literal) for level in levels for _, literal in level)
        yield "#defined xl_part/1."
        for node in self.cone(needed):
            if node not in self.atoms:
                yield from (f"% {self.name(b)}: {notes[b]}" for b in (node, -node) if b in notes)
            yield from [f"{self.name(node)}."] if inputs.get(node) else self.definition(node)
        for clause in self.clauses:
            yield f":- {', '.join(self.name(-literal) for literal in clause)}."
        yield from self.minimising(levels)

    def name(self, literal: int) -> str:
        """Write a literal as it stands in the body of a rule."""
        text = str(self.atoms.get(abs(literal), f"xl_part({abs(literal)})"))
        return text if literal > 0 else f"not {text}"

    def definition(self, node: int) -> Iterator[str]:
        """Yield the rule that defines a gate. An input has none."""
        kind, parts, numbers = self[node]
        if kind == "all":
            yield f"{self.name(node)} :- {', '.join(map(self.name, parts)) or '#true'}."
        elif kind == "sum":
            terms = "; ".join(f"{numbers[i]},{i} : {self.name(b)}" for i, b in enumerate(parts))
            yield f"{self.name(node)} :- #sum {{ {terms} }} >= {numbers[-1]}."

    def minimising(self, levels: Sequence[Sequence[Term]]) -> Iterator[str]:
        """Yield a `#minimize` statement for each level, from the highest priority down."""
        for priority, level in enumerate(reversed(levels)):
            terms = (f"{w}@{priority},{i} : {self.name(b)}" for i, (w, b) in enumerate(level))
            yield f"#minimize {{ {'; '.join(terms)} }}."


class Wiring:
    """Copies a circuit into a solver's session, and keeps up with it as it grows."""

    def __init__(self, circuit: QueryCircuit, session: Session) -> None:
        self._circuit, self._session = circuit, session
        self._literals = [0]
        self._sent = 0

    def __getitem__(self, literal: int) -> int:
        """Return the session's literal for one of the circuit's."""
        return self._literals[literal] if literal > 0 else -self._literals[-literal]

    def update(self, deadline: Deadline) -> None:
        """Send the gates and the clauses that the circuit has gained since the last call."""
        for number in range(len(self._literals), self._circuit.size + 1):
            deadline.check()
            self._literals.append(self._wired(number))
        for clause in self._circuit.clauses[self._sent :]:
            self._session.add_clause([self[literal] for literal in clause])
            self._sent += 1

    def _wired(self, number: int) -> int:
        """Return the session's literal for a new node. An atom that was never grounded is false."""
        session = self._session
        if atom := self._circuit.atoms.get(number):
            return session.atoms(atom.predicate, len(atom.arguments)).get(atom.arguments, self[OFF])
        kind, parts, numbers = self._circuit[number]
        return gate_literal(session, kind, [self[part] for part in parts], numbers)
