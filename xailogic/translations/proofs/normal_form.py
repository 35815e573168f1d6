"""Have Z3 confirm the rewrites by which two models' pieces become the same terms.

`Terms` simplifies as it builds, which is how a tree and the gates for it become one term. That is
not trusted. Here each rewrite is a proof obligation: the operation that was asked for equals the
term that came back. By induction, every term then means what the model's semantics said.

Rewrites that differ only in the names of their parts have the same *shape*, which is proved once.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import itemgetter

from xailogic.errors import SolverError
from xailogic.features.space import Space
from xailogic.models.circuits import Gate
from xailogic.models.semantics.boolean_circuit import FALSE, TRUE, Operation
from xailogic.models.semantics.terms import Terms
from xailogic.translations.proofs.obligations import SmtProof
from xailogic.translations.proofs.windows import equal_in_window

_Shape = tuple[Operation, int, tuple[tuple[int, Operation], ...]]
"""An operation, the term that it gave, and definitions of some terms, each after its parts."""


class CheckedTerms(Terms):
    """Terms that record each operation and its result, so that `confirm` can prove them equal."""

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self._rewrites: dict[Operation, int] = {}
        self._rewriting = False

    def all_of(self, parts: Iterable[int]) -> int:
        parts = tuple(sorted(parts))
        return self._noted(Operation("all", parts), super().all_of, parts)

    def decision(self, test: int, high: int, low: int) -> int:
        parts = test, high, low
        return self._noted(Operation("decision", parts), super().decision, *parts)

    def at_least(self, weighted: Iterable[tuple[int, int]], bound: int) -> int:
        weighted = sorted(weighted, key=itemgetter(1))
        weights, parts = zip(*weighted, strict=True) if weighted else ((), ())
        asked = Operation("sum", parts, (*weights, bound))
        return self._noted(asked, super().at_least, weighted, bound)

    def _noted(self, asked: Operation, build: Callable[..., int], *arguments: object) -> int:
        """Build a term and record the rewrite. Calls made inside a rewrite are part of that one."""
        if self._rewriting:
            return build(*arguments)
        if asked not in self._rewrites:
            self._rewriting = True
            self._rewrites[asked] = build(*arguments)
            self._rewriting = False
        return self._rewrites[asked]

    def confirm(self, proof: SmtProof, searched: bool) -> None:
        """Have Z3 prove every rewrite that a verdict rests on, or raise `SolverError`.

        `searched` says whether the verdict came from a search through the terms' definitions. If it
        did not, nothing has read the definition of a sum. A sum that only one operation produced is
        then just a name for that operation, and there is nothing to prove about it.
        """
        makers = Counter(
            abs(given) for asked, given in self._rewrites.items() if _is_new(asked, given)
        )
        sums = [term for term in makers if self[term].kind == "sum"]
        # The last sum is the output's, which is always compared.
        names = set() if searched else {term for term in sums[:-1] if makers[term] == 1}
        verdicts: dict[_Shape, bool] = {}
        for asked, given in self._rewrites.items():
            if asked.kind == "sum" and abs(given) in names and _is_new(asked, given):
                continue
            for shape in self._shapes(asked, given):
                if shape not in verdicts:
                    verdicts[shape] = _holds(proof, *shape)
                if verdicts[shape]:
                    break
            else:
                raise SolverError("Z3 did not confirm how the models' terms were simplified")

    def _shapes(self, asked: Operation, given: int) -> Iterator[_Shape]:
        """Yield shapes of one rewrite with ever more definitions, until one is enough to prove it.

        The rewrite may have looked inside its conjunctions, so each shape opens one more level of
        them.
        """
        opened = {abs(given)} if _is_new(asked, given) and self[given].parts else set()
        yield self._shape(asked, given, opened)
        edge: Iterable[int] = asked.parts
        while inner := [term for term in map(abs, edge) if self._is_conjunction(term)]:
            opened.update(inner)
            yield self._shape(asked, given, opened)
            edge = {part for term in inner for part in self[term].parts}

    def _is_conjunction(self, term: int) -> bool:
        return term != TRUE and self[term].kind == "all"

    def _shape(self, asked: Operation, given: int, opened: set[int]) -> _Shape:
        """Return a rewrite's shape, with the definitions of the `opened` terms.

        Terms are renumbered in the order in which they are met, and each is positive where it first
        occurs. So rewrites that differ only in their names get equal shapes.
        """
        local = {TRUE: TRUE, FALSE: FALSE}

        def renamed(terms: Sequence[int]) -> tuple[int, ...]:
            """Number the terms in the order of first use, so that equal shapes look alike."""
            for term in terms:
                if term not in local:
                    local[term] = number = len(local) // 2 + 1
                    local[-term] = -number
            return tuple(map(local.__getitem__, terms))

        renamed([term for term in asked.parts if abs(term) not in opened])
        definitions = []
        for term in sorted(opened):
            kind, parts, numbers = self[term]
            operation = Operation(kind, renamed(parts), numbers)
            definitions.append((renamed([term])[0], operation))
        operation = Operation(asked.kind, renamed(asked.parts), asked.numbers)
        return operation, renamed([given])[0], tuple(definitions)


def _is_new(asked: Operation, given: int) -> bool:
    """Return whether an operation gave a term other than one of its parts or their negations."""
    return given not in asked.parts and -given not in asked.parts


def _holds(
    proof: SmtProof, asked: Operation, given: int, definitions: Iterable[tuple[int, Operation]]
) -> bool:
    """Return whether Z3 proves one shape, which it is given as a window of threshold gates."""
    # Term T is signal 3T, which leaves room before it for the two halves of a decision.
    gates = {3 * TRUE: _conjunction(())}

    def as_gate(term: int, operation: Operation) -> Gate:
        """Return the gate for an operation. A decision first adds gates for its two halves."""
        kind, parts, numbers = operation
        signals = [3 * part for part in parts]
        if kind == "all":
            return _conjunction(signals)
        if kind == "sum":
            return _sum(signals, numbers[:-1], numbers[-1])
        test, high, low = signals
        gates[3 * term - 2] = _conjunction((test, high))
        gates[3 * term - 1] = _conjunction((-test, low))
        return _sum((3 * term - 2, 3 * term - 1), (1, 1), 1)

    for term, operation in definitions:
        gates[3 * term] = as_gate(term, operation)
    after = 1 + max([max(gates) // 3, *map(abs, asked.parts), abs(given)])
    return equal_in_window(proof, as_gate(after, asked), _conjunction([3 * given]), gates)


def _sum(signed: Sequence[int], weights: Sequence[int], bound: int) -> Gate:
    """Return the gate that fires when the weights of the true literals reach `bound`.

    A literal in `signed` is a signal, or its negative for the signal being off.
    """
    wires = zip(signed, weights, strict=True)
    turned = [weight if literal > 0 else -weight for literal, weight in wires]
    return Gate(tuple(map(abs, signed)), tuple(turned), 2 * bound - sum(weights))


def _conjunction(signed: Sequence[int]) -> Gate:
    return _sum(signed, [1] * len(signed), len(signed))
