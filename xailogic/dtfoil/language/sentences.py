"""Give each sentence within a query its own models and cells, so that its truth never varies.

A *sentence* is a formula whose free variables all have bindings. Variables range over cells, and a
formula adds cells by what it names: a number to compare with, a missing value, an unseen category,
another model. If a query had one set of cells, then `A and B` could be true while `A` is false,
since the cuts of `B` let `A` tell more instances apart.

So each sentence is read alone, over the `Explainer`'s model and what the sentence itself names, and
the formula around it sees only its truth. That formula is called the *host*. Where sharing cells
provably changes nothing, as on Boolean features, the query is still read as one formula, which a
solver, an exported file or a certificate can then take whole.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

from xailogic.dtfoil.language.atomic_formulas import ModelNeeded, Setting, UnlistedCategories
from xailogic.dtfoil.language.definitions import Scope
from xailogic.dtfoil.language.queries import ParsedQuery, formula_of, read_formula
from xailogic.dtfoil.language.syntax import Node
from xailogic.errors import DataError, QueryError
from xailogic.features.space import Space
from xailogic.models.alignment import MAIN_MODEL
from xailogic.solvers import NEVER, Deadline


class Needs(NamedTuple):
    """What a formula names beyond the `Explainer`'s own model."""

    models: frozenset[str] = frozenset()
    categories: tuple[tuple[str, Hashable], ...] = ()
    """Unseen categories, each after the name of its feature."""


class Reading(NamedTuple):
    """A query that has been read, and what it needed."""

    query: ParsedQuery
    needs: Needs


def read_query(
    text: str,
    setting_for: Callable[[Needs], Setting],
    decide: Callable[[Reading], bool] | None,
    eliminating: bool = True,
    deadline: Deadline = NEVER,
) -> Reading:
    """Read a query, in which `decide` gives the truth of each sentence that needs its own cells.

    Without `decide` the whole query is read as one formula, which shows its shape and its variables
    but may not have its truth.
    """
    reader = _SentenceReader(setting_for, eliminating, deadline)
    node, scope = formula_of(text, deadline)
    return reader.together(node, scope) if decide is None else reader.read(node, scope, decide)


class _SentenceReader:
    """Reads the formulas of one query, and remembers its sentences."""

    def __init__(
        self, setting_for: Callable[[Needs], Setting], eliminating: bool, deadline: Deadline
    ) -> None:
        self._setting_for, self._eliminating, self._deadline = setting_for, eliminating, deadline
        self._sentences: dict[Hashable, Reading] = {}

    def read(self, node: Node, scope: Scope, decide: Callable[[Reading], bool]) -> Reading:
        """Read a formula whole if that keeps its meaning, or else with its sentences decided."""
        sentences: dict[Hashable, tuple[Node, Scope]] = {}

        def note(sentence: Node, inner: Scope) -> bool:
            """Record a sentence, and take it to be true for this first reading."""
            sentences[_identity(sentence, inner)] = sentence, inner
            return True

        # The first reading only finds the sentences, and the cells that the rest needs.
        host = self.together(node, scope, note)
        if not sentences:
            return host
        try:
            whole = self.together(node, scope)
        except (QueryError, DataError):
            whole = (
                None  # Each part may still be readable alone. If not, it raises the error below.
            )
        if whole is not None and _adds_no_cells(whole):
            return whole
        for key, (sentence, inner) in sentences.items():
            if key not in self._sentences:
                self._sentences[key] = self.read(sentence, inner, decide)
        parts = {key: self._sentences[key] for key in sentences}
        if whole is not None and _means_the_same(whole, [host, *parts.values()]):
            return whole
        truths = {key: decide(part) for key, part in parts.items()}
        query, needs = self.together(node, scope, lambda *part: truths[_identity(*part)])
        bound = [n for p, _ in parts.values() for n in (*p.parameters, *p.decided_parameters)]
        query = replace(
            query,
            reusable=False,
            has_decided_sentences=True,
            decided_parameters=tuple(dict.fromkeys(bound)),
            decided_spaces=tuple(
                s for p, _ in parts.values() for s in (p.space, *p.decided_spaces)
            ),
        )
        return Reading(query, needs)

    def together(
        self, node: Node, scope: Scope, truth_of: Callable[[Node, Scope], bool] | None = None
    ) -> Reading:
        """Read a formula over one set of cells, again each time that it turns out to need more."""
        needs = Needs(frozenset([scope.model] if scope.model else []))
        while True:
            setting = self._setting_for(needs)
            try:
                query = read_formula(
                    node, scope, setting, self._eliminating, self._deadline, truth_of
                )
                return Reading(query, needs)
            except ModelNeeded as lack:
                needs = needs._replace(models=needs.models.union(lack.names))
            except UnlistedCategories as lack:
                if set(lack.categories) <= set(needs.categories):
                    raise
                needs = needs._replace(categories=needs.categories + lack.categories)


def _identity(sentence: Node, scope: Scope) -> Hashable:
    """Return a key for a sentence: its node, its model, and what its variables stand for."""
    return sentence, scope.model, frozenset(scope.terms.items())


def _adds_no_cells(reading: Reading) -> bool:
    """Say whether a formula is read over just the main model and its own cells."""
    return reading.needs == Needs() and reading.query.space is reading.query.setting.space


def _means_the_same(whole: Reading, parts: Sequence[Reading]) -> bool:
    """Say whether reading the parts together gives each of them the meaning that it has alone."""
    return all(
        not part.query.has_decided_sentences and _survives_refining(part, whole) for part in parts
    )


def _survives_refining(part: Reading, whole: Reading) -> bool:
    """Say whether a part has the same answers over the cells of the whole as over its own."""
    query, finer = part.query, whole.query.space
    if part.needs == whole.needs and query.space == finer:
        return True
    same_features = query.models[MAIN_MODEL].features == whole.query.models[MAIN_MODEL].features
    if query.unknowns or query.compares_instances or not same_features:
        return False
    # What is left asks only about values and classes. More cuts change neither, but more values
    # give a quantifier or a partial instance more to range over.
    rows = [*(query.setting.rows[name] for name in query.parameters), *query.constant_rows.values()]
    about_full_rows = not query.quantifies and all(row.defined.all() for row in rows)
    return about_full_rows or _value_sets(query.space) == _value_sets(finer)


def _value_sets(space: Space) -> list[tuple[bool, int]]:
    """Return for each feature whether it can be missing, and how many categories are in scope."""
    return [(axis.missing, axis.size if axis.feature.categories else 0) for axis in space.axes]
