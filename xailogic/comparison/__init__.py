"""Compare solvers: `bench` runs the same queries on each, and records sizes, times and agreement.

A *trial* is one solver answering one query about one row. An *entrant* is a solver together with
the model and the query that it is given. A *round* is all the entrants of one model and query,
whose answers must agree.
"""

import numbers
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from xailogic.audits import read_audit
from xailogic.batch import records_of
from xailogic.comparison.benchmark import Benchmark
from xailogic.comparison.generators import generated, is_recipe, random_rows
from xailogic.comparison.trials import Entrant, Trial
from xailogic.errors import DataError, QueryError
from xailogic.explainer import Explainer
from xailogic.formats.population import read_population
from xailogic.formats.tables import Record
from xailogic.importers.load import load
from xailogic.models.alignment import MAIN_MODEL
from xailogic.models.model import Model
from xailogic.progress import Progress
from xailogic.questions import READY_MADE, Question, kind_named
from xailogic.questions.asking import waits_for_row
from xailogic.questions.query import Query, read_query
from xailogic.questions.question import Essence, same

__all__ = ["RANDOM_ROWS", "SOLVERS", "Benchmark", "Trial", "bench", "model_of_rows"]

SOLVERS = ("clingo", "z3", "pysat")
RANDOM_ROWS = 10


def bench(
    model: Any,
    query: Any,
    rows: Any = None,
    solvers: Iterable[str] = SOLVERS,
    *,
    time_limit: float | None = 60,
    assume: str | None = None,
    via: str | Iterable[str | None] | None = None,
    data: Any = None,
    fresh: bool = False,
    seed: int = 0,
    progress: bool = False,
    **bindings: Any,
) -> Benchmark:
    """Run the same queries on several solvers, and compare their sizes, times and answers.

    Each query runs on each row of each model with each solver, one trial at a time. Every solver
    has a process of its own, so a crash or a hang costs one trial.

    Parameters
    ----------
    model : object, list or dict
        Anything that `load` reads, or a recipe for random models such as
        ``"dt:features=50:nodes=500,1000"``. Give several as a list, or as a dict by name.
    query : str, Question[Any], pathlib.Path, list or dict
        A kind of question such as ``"minimum-reason"``, a formula in which ``u`` is the row, a
        `Question`, or the path of a query, a logic program or an audit file. Give several as a
        list, or as a dict by name.
    rows : table or int, optional
        The rows to ask about, or a number of random rows. The default is ten random rows. A query
        that is about no row runs once.
    solvers : str or iterable of str, default ("clingo", "z3", "pysat")
        The solvers to compare, each with any options, as in ``"pysat:cadical195"``.
    time_limit : float or None, default 60
        The seconds that each trial may take.
    assume : str, optional
        Background knowledge that every instance satisfies.
    via : str or iterable of str or None, optional
        Languages to translate the model into. Each solver runs on each translation, and ``None``
        among them means the model itself.
    data : table, optional
        The population, for questions that use one.
    fresh : bool, default False
        Whether to ground again for each row. Otherwise a solver keeps what it has learned.
    seed : int, default 0
        The seed of the random rows.
    progress : bool, default False
        Whether to show a progress bar.
    **bindings : model or row
        Other models and instances that the formulas and programs name, as in `Explainer.query`.

    Returns
    -------
    Benchmark
        Every trial. A trial that fails is recorded there with its error.

    Raises
    ------
    QueryError
        If there is no model, query or solver, a query is invalid, or no query uses a binding.
    ModelError
        If a model cannot be read or generated.
    SolverError
        If a solver's name or options are unknown.
    DataError
        If `rows` holds no row.

    Examples
    --------
    >>> import xailogic as xl
    >>> comparison = xl.bench("majority:n=5", "minimum-reason", rows=2, solvers=["clingo", "z3"])
    >>> comparison.agree, [trial.solver for trial in comparison.trials]
    (True, ['clingo', 'clingo', 'z3', 'z3'])
    """
    solvers = list(dict.fromkeys([solvers] if isinstance(solvers, str) else solvers))
    languages = list(dict.fromkeys([via] if via is None or isinstance(via, str) else via)) or [None]
    models = _models(model)
    questions = _with_bindings(list(_questions(query, assume)), bindings)
    if not (solvers and models and questions):
        raise QueryError("a comparison needs a model, a query and a solver")
    rounds = []
    for model_name, loaded in models.items():
        # The rows must travel to each entrant's process, which a plain pickle leaves out.
        population = None if data is None else read_population(data, loaded).sharing_rows()
        for solver in solvers:
            # This refuses a bad solver or assumption before any trial starts.
            Explainer(loaded, solver, time_limit, assume).close()
        for query_name, question, knowledge in questions:
            settings: dict[str, Any] = {
                "time_limit": time_limit,
                "assume": knowledge,
                "data": population,
            }
            blanks = (
                Trial(model_name, query_name, None, solver, "unknown", via=language)
                for language in languages
                for solver in solvers
            )
            entrants = [Entrant(blank, loaded, question, settings, fresh) for blank in blanks]
            rounds.append((entrants, _records(loaded, question, rows, seed)))
    total = sum(len(entrants) * len(records) for entrants, records in rounds)
    with Progress(total, "trial", progress) as bar:
        return Benchmark(tuple(trial for each in rounds for trial in _round(*each, bar)))


def _round(entrants: list[Entrant], records: Sequence[Record | None], bar: Progress) -> list[Trial]:
    """Run each entrant on every row, and mark whether those that finished a row agree on it."""
    ran: list[Trial] = []
    verdicts: dict[int | None, list[Essence]] = defaultdict(list)
    for entrant in entrants:
        with closing(entrant.trials(records)) as trials:
            for trial, verdict in trials:
                ran.append(trial)
                if verdict is not None:
                    verdicts[trial.row].append(verdict)
                bar.advance()
    agreement = {
        row: all(same(given[0], other) for other in given[1:])
        for row, given in verdicts.items()
        if len(given) > 1
    }
    return [
        replace(trial, agrees=agreement.get(trial.row)) if trial.finished else trial
        for trial in ran
    ]


def _named(given: Any, noun: str) -> dict[str, Any]:
    """Return one thing or several by name. Text and paths name themselves; others use `noun`."""
    if isinstance(given, Mapping):
        return {str(name): thing for name, thing in given.items()}
    if not isinstance(given, list | tuple):
        return {str(given) if isinstance(given, str | os.PathLike) else noun: given}
    return {
        str(thing) if isinstance(thing, str | os.PathLike) else f"{noun} {number}": thing
        for number, thing in enumerate(given)
    }


def _models(given: Any) -> dict[str, Model]:
    """Load or generate each model, and return them by name."""
    models: dict[str, Model] = {}
    for name, source in _named(given, "model").items():
        if isinstance(source, str) and is_recipe(source):
            models.update(generated(source))
        else:
            models[name] = load(source)
    return models


def _questions(queries: Any, assume: str | None) -> Iterator[tuple[str, Question[Any], str | None]]:
    """Yield each question with its name and its background knowledge. An audit file has many."""
    for name, query in _named(queries, "query").items():
        if isinstance(query, Path) and query.suffix.lower() == ".toml":
            audit = read_audit(query)
            for title, question in audit.properties:
                yield f"{name}: {title}", question, audit.assuming(assume)
        else:
            yield name, _question(query), assume


def _question(query: Any) -> Question[Any]:
    """Turn a kind's name, a formula or a file into a `Question`."""
    if isinstance(query, Path):
        kind = "run" if query.suffix.lower() == ".lp" else "query"
        query = Question(kind, {"text": read_query(query)})
    elif isinstance(query, str):
        query = (
            Question(query)
            if kind_named(query) in READY_MADE
            else Question("query", {"text": query})
        )
    if not isinstance(query, Question):
        raise QueryError(f"a query is a kind, a formula, a Path or a Question, not {query!r:.60}")
    return query


def _with_bindings(
    questions: list[tuple[str, Question[Any], str | None]], bindings: Mapping[str, Any]
) -> list[tuple[str, Question[Any], str | None]]:
    """Give the bindings to each formula and program. A question's own bindings come first."""
    if not bindings:
        return questions
    from xailogic.dtfoil.language.syntax import text_of
    from xailogic.dtfoil.solving.bindings import bound_models

    # Models are loaded here, so that no trial's time includes that.
    bindings = {**bindings, **bound_models(bindings)}
    bound, unused = [], set(bindings)
    for name, question, knowledge in questions:
        if isinstance(question, Query):
            unused -= set(re.findall(r"\w+", text_of(question.text)))
            options = {**question.options, "bindings": {**bindings, **question.bindings}}
            question = Question(question.kind, options)
        bound.append((name, question, knowledge))
    if unused:
        raise QueryError(f"{min(unused)} is no option of bench, and no formula or program names it")
    return bound


def model_of_rows(model: Model, bindings: Mapping[str, Any]) -> Model:
    """Return the model that reads a query's rows, with the features of its bound models too."""
    if not bindings:
        return model
    from xailogic.dtfoil.solving.bindings import bound_models, on_shared_features

    return on_shared_features(model, bound_models(bindings))[MAIN_MODEL]


def _records(
    model: Model, question: Question[Any], rows: Any, seed: int
) -> Sequence[Record | None]:
    """Return the rows to ask a question about, or a single `None` if it is about no row."""
    if not waits_for_row(question, model):
        return [None]
    model = model_of_rows(model, question.options.get("bindings", {}))
    rows = RANDOM_ROWS if rows is None else rows
    if isinstance(rows, numbers.Integral):
        rows = random_rows(model, int(rows), seed)
    if not (records := records_of(rows, model)):
        raise DataError("a comparison needs at least one row")
    return records
