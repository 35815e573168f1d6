"""Keep the queries that have been read, and their solvers, so that later rows reuse them."""

from collections.abc import Collection, Hashable, Mapping
from functools import partial
from typing import NamedTuple

from xailogic.backends.cache import ClosingCache
from xailogic.dtfoil.language.atomic_formulas import Setting
from xailogic.dtfoil.language.partials import Partial
from xailogic.dtfoil.language.queries import ParsedQuery
from xailogic.dtfoil.language.sentences import Needs, Reading, read_query
from xailogic.dtfoil.solving.axioms import require_strict_order
from xailogic.dtfoil.solving.bindings import Bindings, Models, placed, refuse_near_misses
from xailogic.dtfoil.solving.evaluation import Evaluator
from xailogic.dtfoil.solving.planner import Plan
from xailogic.dtfoil.solving.routes import route_for_query
from xailogic.dtfoil.solving.theory.loop import Theory
from xailogic.features.space import Space
from xailogic.rows import Row
from xailogic.solvers import Deadline

_KEPT_PLANS = 256
_KEPT_EVALUATORS = 4


class Prepared(NamedTuple):
    """A query that is ready to be answered."""

    plan: Plan
    evaluator: Evaluator
    rows: Mapping[str, Row]
    """Every bound row, over the features of the models that the query is about."""


class QueryCache:
    """The queries that have been read with some bound models, and the latest evaluators."""

    def __init__(self) -> None:
        self._shapes: dict[Hashable, tuple[Needs, tuple[str, ...]]] = {}
        """For each text and names of bound rows, what the query needs, and its parameters."""
        self._plans: dict[Hashable, Plan] = {}
        self._evaluators = ClosingCache(_KEPT_EVALUATORS)

    @classmethod
    def of(cls, bindings: Bindings) -> "QueryCache":
        """Return the workspace's cache for these bound models."""
        cache: QueryCache = bindings.workspace.resource(("queries", *bindings.others.items()), cls)
        return cache

    def close(self) -> None:
        self._evaluators.close()

    def prepare(self, text: str, bindings: Bindings, deadline: Deadline) -> Prepared:
        """Read a query, unless an earlier reading serves these rows too."""
        asked, plan = (str(text), *bindings.rows), None
        if asked in self._shapes:
            needs = self._shapes[asked][0]
            plan = self._plans.get(self._key(asked, bindings))
        if plan is None:
            query, needs = self._read(text, bindings, deadline)
            plan = Plan(bindings.models(needs).workspace, query)
            if len(self._plans) >= _KEPT_PLANS:
                self._plans, self._shapes = {}, {}
            if query.reusable:
                self._shapes[asked] = needs, query.parameters
                self._plans[self._key(asked, bindings)] = plan
        evaluator = self._evaluator(bindings.models(needs), plan.query.space)
        return Prepared(plan, evaluator, bindings.setting(needs).rows)

    def _key(self, asked: Hashable, bindings: Bindings) -> Hashable:
        """Return what tells readings apart: the text, and the cells and fullness of each row."""
        needs, parameters = self._shapes[asked]
        setting = bindings.setting(needs)
        rows = [setting.rows[name] for name in parameters]
        shapes = [(setting.space.admitting(row.point), bool(row.defined.all())) for row in rows]
        return asked, *shapes, *setting.unreadable

    def holds(
        self, text: str, bindings: Bindings, solved: Collection[str], deadline: Deadline
    ) -> bool:
        """Check an answer, whose variables are now bound, over the cells of the whole formula."""
        return self._decide(bindings, deadline, self._read(text, bindings, deadline, solved))

    def _read(
        self, text: str, bindings: Bindings, deadline: Deadline, solved: Collection[str] = ()
    ) -> Reading:
        """Read a query. `solved` names the variables bound to an answer that is checked."""

        def setting_for(needs: Needs) -> Setting:
            return bindings.setting(needs)._replace(solved=solved)

        decide = partial(self._decide, bindings, deadline)
        eliminating = not bindings.workspace.knowledge
        query, needs = read_query(text, setting_for, decide, eliminating, deadline)
        used = {*query.parameters, *query.decided_parameters}
        refuse_near_misses([name for name in bindings.rows if name not in used], query.unknowns)
        return Reading(query, needs)

    def _decide(self, bindings: Bindings, deadline: Deadline, reading: Reading) -> bool:
        """Return the truth of a sentence."""
        sentence, needs = reading
        evaluator = self._evaluator(bindings.models(needs), sentence.space)
        known = known_values(sentence, sentence.setting.rows, evaluator, deadline)
        return evaluator.holds(sentence.formula, known)

    def _evaluator(self, models: Models, space: Space) -> Evaluator:
        return self._evaluators.obtain((models, space), lambda: Evaluator(models.structure(space)))


def known_values(
    query: ParsedQuery, rows: Mapping[str, Row], evaluator: Evaluator, deadline: Deadline
) -> dict[str, Partial]:
    """Start a call on the evaluator, and return the cells of the query's constants and parameters.

    It also checks that each order of the query is strict and partial for those values, and puts the
    evaluator on the lemma loop if that is the query's route.
    """
    evaluator.begin(deadline)
    parameters = {name: rows[name] for name in query.parameters}
    known = {**query.constants, **placed(evaluator.structure, parameters, deadline)}
    for axioms in query.axioms:
        require_strict_order(evaluator, axioms, known)
    full_rows = {
        name: known[name] for name in (*query.parameters, *query.constants) if known[name].full
    }
    if route_for_query(query, evaluator.structure, full_rows).is_theory:
        evaluator.theory = Theory(evaluator.structure, list(full_rows.values()))
    return known
