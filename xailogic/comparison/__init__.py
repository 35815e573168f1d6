"""`bench`: the same queries on several solvers, with their sizes, times and agreement."""

import numbers
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, astuple, dataclass, fields, replace
from pathlib import Path
from statistics import median
from typing import Any

from xailogic.audits import read_audit
from xailogic.batch import data_frame, records_of
from xailogic.comparison.generators import generated, is_recipe, random_rows
from xailogic.comparison.trials import Entrant, Trial
from xailogic.display import in_columns
from xailogic.errors import DataError, QueryError
from xailogic.explainer import Explainer
from xailogic.features.extents import plain
from xailogic.files import write_text
from xailogic.formats.population import read_population
from xailogic.formats.spreadsheets import MARK, csv_line
from xailogic.formats.tables import Record
from xailogic.importers.load import load
from xailogic.models.model import Model
from xailogic.progress import Progress
from xailogic.questions import READY_MADE, Question
from xailogic.questions.kind import Essence, same
from xailogic.questions.query import read_query

SOLVERS = ("clingo", "z3", "pysat")
RANDOM_ROWS = 10

_COLUMNS = tuple(field.name for field in fields(Trial))
_TIMES = ("grounding", "encoding", "solving")


@dataclass(frozen=True, repr=False)
class Benchmark:
    """Every trial. It prints as a table with a line for each model, query and solver."""

    trials: tuple[Trial, ...]

    @property
    def agree(self) -> bool:
        """Whether no two solvers that finished contradict each other."""
        return all(trial.agrees is not False for trial in self.trials)

    def times(self) -> dict[str, list[float]]:
        """For each solver, the seconds of the trials that it finished, shortest first."""
        return {
            name: sorted(t.seconds for t in self.trials if t.entrant == name and t.finished)
            for name in dict.fromkeys(trial.entrant for trial in self.trials)
        }

    def to_frame(self) -> Any:
        """A pandas DataFrame with a line for each trial."""
        return data_frame([asdict(trial) for trial in self.trials], _COLUMNS)

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        write_text(path, MARK + "".join(map(csv_line, [_COLUMNS, *map(astuple, self.trials)])))

    def __str__(self) -> str:
        groups: dict[tuple[str, str], dict[str, list[Trial]]] = defaultdict(dict)
        for trial in self.trials:
            groups[trial.model, trial.query].setdefault(trial.entrant, []).append(trial)
        return "\n\n".join(
            f"{plain(query)} on {plain(model)}{_table(by_solver)}"
            for (model, query), by_solver in groups.items()
        )

    __repr__ = __str__


def _table(by_solver: Mapping[str, Sequence[Trial]]) -> str:
    lines = [{"solver": solver} | _summary(trials) for solver, trials in by_solver.items()]
    return "\n  ".join(
        ["", *in_columns([list(lines[0]), *(list(line.values()) for line in lines)])]
    )


def _summary(trials: Sequence[Trial]) -> dict[str, str]:
    seconds = [trial.seconds for trial in trials if trial.error is None] or [0.0]
    verdicts = {trial.agrees for trial in trials}
    return {
        "done": f"{sum(trial.finished for trial in trials)}/{len(trials)}",
        "errors": str(sum(trial.error is not None for trial in trials)),
        "agree": "NO" if False in verdicts else "yes" if True in verdicts else "-",
        "total s": f"{sum(seconds):.3f}",
        "median": f"{median(seconds):.3f}",
        "worst": f"{max(seconds):.3f}",
        **{name: f"{sum(getattr(trial, name) for trial in trials):.3f}" for name in _TIMES},
        **{name: str(sum(getattr(t, name) for t in trials)) for name in ("calls", "portable")},
        **{
            name: str(max(getattr(trial, name) for trial in trials))
            for name in ("atoms", "rules", "clauses", "constraints")
        },
        "MB": f"{max(trial.megabytes for trial in trials):.0f}",
    }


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
) -> Benchmark:
    """Run each query on each row of each model with each solver, one at a time.

    `model` is anything that `load` reads, or a recipe such as "dt:features=50:nodes=500,1000".
    `query` is a kind such as "minimum-reason", a formula in which `u` is the row, a `Question`, or
    the `Path` of a query or an audit file. Either can be a list, or a dict by name. `rows` is a
    table, or a number of random rows. A solver keeps what it learns from row to row, unless
    `fresh`. With several languages in `via` each solver runs on each, and `None` is the original.
    """
    solvers = list(dict.fromkeys([solvers] if isinstance(solvers, str) else solvers))
    languages = list(dict.fromkeys([via] if via is None or isinstance(via, str) else via)) or [None]
    models = _models(model)
    questions = list(_questions(query, assume))
    if not (solvers and models and questions):
        raise QueryError("a comparison needs a model, a query and a solver")
    rounds = []
    for model_name, loaded in models.items():
        population = None if data is None else read_population(data, loaded)
        for solver in solvers:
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
    ran: list[Trial] = []
    verdicts: dict[int | None, list[Essence]] = defaultdict(list)
    for entrant in entrants:
        with closing(entrant.trials(records)) as trials:
            for trial, verdict in trials:
                ran.append(trial)
                verdicts[trial.row] += [] if verdict is None else [verdict]
                bar.advance()
    agreement = {
        row: all(same(given[0], other) for other in given[1:])
        for row, given in verdicts.items()
        if len(given) > 1
    }
    return [replace(t, agrees=agreement.get(t.row)) if t.finished else t for t in ran]


def _named(given: Any, noun: str) -> dict[str, Any]:
    """One or several things by name: text and paths are their own names."""
    if isinstance(given, Mapping):
        return {str(name): thing for name, thing in given.items()}
    if not isinstance(given, list | tuple):
        return {str(given) if isinstance(given, str | os.PathLike) else noun: given}
    return {
        str(thing) if isinstance(thing, str | os.PathLike) else f"{noun} {number}": thing
        for number, thing in enumerate(given)
    }


def _models(given: Any) -> dict[str, Model]:
    models: dict[str, Model] = {}
    for name, source in _named(given, "model").items():
        if isinstance(source, str) and is_recipe(source):
            models.update(generated(source))
        else:
            models[name] = load(source)
    return models


def _questions(queries: Any, assume: str | None) -> Iterator[tuple[str, Question, str | None]]:
    """Each question, with its name and its background knowledge."""
    for name, query in _named(queries, "query").items():
        if isinstance(query, Path) and query.suffix.lower() == ".toml":
            audit = read_audit(query)
            for title, question in audit.properties:
                yield f"{name}: {title}", question, audit.assuming(assume)
        else:
            yield name, _question(query), assume


def _question(query: Any) -> Question:
    if isinstance(query, Path):
        kind = "run" if query.suffix.lower() == ".lp" else "query"
        query = Question(kind, {"text": read_query(query)})
    elif isinstance(query, str):
        query = Question(query) if query in READY_MADE else Question("query", {"text": query})
    if not isinstance(query, Question):
        raise QueryError(f"a query is a kind, a formula, a Path or a Question, not {query!r:.60}")
    return query


def _records(model: Model, question: Question, rows: Any, seed: int) -> Sequence[Record | None]:
    """A query that is about no row runs once."""
    if not question.reads_row(model):
        return [None]
    rows = RANDOM_ROWS if rows is None else rows
    if isinstance(rows, numbers.Integral):
        rows = random_rows(model, int(rows), seed)
    if not (records := records_of(rows, model)):
        raise DataError("a comparison needs at least one row")
    return records
