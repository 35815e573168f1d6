"""The command `xailogic bench`, which reads its arguments and calls `xailogic.bench`."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import xailogic as xl
from xailogic.cli import asking, options, values
from xailogic.cli.documents import check_plot, save_plot
from xailogic.cli.sections import SectionedCommand
from xailogic.cli.terminal import Exit, complain, say, say_json
from xailogic.comparison import RANDOM_ROWS, SOLVERS, Benchmark, bench, model_of_rows
from xailogic.comparison.generators import generated, is_recipe
from xailogic.errors import QueryError
from xailogic.questions import READY_MADE, Question
from xailogic.results import jsonable
from xailogic.solvers import solver_names
from xailogic.solvers.registry import PROGRAMS

flags = asking.Flags(READY_MADE)


def _list_solvers(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    """Print every solver's name and exit, if --list-solvers was given."""
    if wanted:
        say("\n".join(["auto", *solver_names()]))
        context.exit()


@click.command("bench", cls=SectionedCommand)
@click.argument("path", metavar="MODEL")
@click.argument("query")
@click.argument("table", metavar="[DATA]", required=False)
@click.option(
    "--solver",
    "--solvers",
    "solvers",
    multiple=True,
    default=[",".join(SOLVERS)],
    show_default=True,
    metavar="NAMES",
    help="The solvers to compare, such as clingo:bb,clingo:--heuristic=Vsids,dimacs:cadical,auto.",
)
@click.option(
    "--list-solvers",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_list_solvers,
    help="List the solvers with their engines and options.",
)
@click.option("--also", multiple=True, metavar="QUERY", help="Another query for the suite.")
@click.option("--fresh", is_flag=True, help="Ground again for each row, and keep nothing learned.")
@click.option(
    "--random",
    "count",
    type=click.IntRange(1, 100_000),
    metavar="N",
    help=f"The number of random rows, without DATA. [default: {RANDOM_ROWS}]",
)
@click.option("--seed", default=0, show_default=True, help="The seed of the random rows.")
@options.rows
@options.let
@options.variable
@options.output_file("-o", "--csv", "csv", help="Write a line for each trial.")
@options.output_file("--plot", help="Draw a cactus plot, as .png, .svg or .pdf.")
@options.as_json
@options.progress
@options.time_limit("each trial")
@options.assume
@click.option(
    "--via",
    multiple=True,
    metavar="LANGUAGES",
    help="Compare translations of the model, such as none,th,bnn.",
)
@flags
@options.loading
def command(
    path: str,
    query: str,
    table: str | None,
    solvers: tuple[str, ...],
    also: tuple[str, ...],
    fresh: bool,
    count: int | None,
    seed: int,
    rows: str | None,
    lets: tuple[str, ...],
    variable: str,
    csv: Path | None,
    plot: Path | None,
    as_json: bool,
    progress: bool | None,
    time_limit: float | None,
    assume: tuple[str, ...],
    via: tuple[str, ...],
    loading: options.Loading,
    **details: Any,
) -> Exit:
    """Run QUERY on each solver, and compare sizes, times and answers.

    MODEL is a file, or a recipe for random models such as dt:features=50,100:nodes=500.

    QUERY is a kind of question such as minimum-reason, a formula, a .foil or .lp file, a
    folder of such files, or a .toml file of properties to audit. A question about a row runs on
    each row of DATA, or on random rows.
    """
    if (rows and not table) or (count and table):
        raise click.UsageError("--rows chooses among DATA, and --random replaces DATA.")
    options.keep_inputs()
    check_plot(plot)
    from_recipe = is_recipe(path) and not os.path.exists(path)
    models = dict(generated(path)) if from_recipe else {path: loading.load(path)}
    model = next(iter(models.values()))
    suite = list(_suite([query, *also]))
    kinds = [name for name in suite if name in READY_MADE]
    # A limit is the one option that formulas and programs share with the kinds.
    limit_is_for_kinds = kinds == suite or any(
        "limit" in READY_MADE[kind].flags() for kind in kinds
    )
    kind_options = details if limit_is_for_kinds else details | {"limit": None}
    questions = dict(zip(kinds, flags.questions(model, kinds, kind_options, None), strict=True))
    bindings = values.bindings(model, lets)
    shared = {"bindings": bindings, "variable": variable, "limit": details["limit"]}
    # A kind of question reads the rows of the first model alone.
    reader = model if kinds else model_of_rows(model, bindings)
    comparison = bench(
        models,
        {name: questions.get(name) or _formula(name, shared) for name in suite},
        values.chosen_rows(table, reader, rows) if table else count,
        [one for text in solvers for name in _names(text) for one in _expanded(name)],
        time_limit=time_limit,
        assume=values.conjunction(assume),
        via=[None if name == "none" else name for text in via for name in values.items(text)],
        data=loading.data,
        fresh=fresh,
        seed=seed,
        progress=options.shows_progress(progress),
    )
    if csv:
        comparison.to_csv(csv)
    if plot:
        save_plot(xl.cactus(comparison), plot)
    return _report(comparison, as_json)


def _names(text: str) -> list[str]:
    """Split a list of solvers at its commas.

    A comma inside a solver's own arguments, as in --restarts=L,100, starts no new name.
    """
    starts = {"auto", "all", *(solver.name for solver in PROGRAMS), *solver_names()}
    names: list[str] = []
    for part in values.items(text):
        if names and re.search(" |:-", names[-1]) and part.partition(":")[0] not in starts:
            names[-1] += f",{part}"
        else:
            names.append(part)
    return names


def _expanded(solver: str) -> Iterable[str]:
    """Return the solvers that a name means. Here "all" is the three built-in ones, each alone."""
    return SOLVERS if solver == "all" else [solver]


def _suite(queries: Iterable[str]) -> Iterator[str]:
    """Yield the queries to run, with each folder replaced by its .foil and .lp files."""
    for query in queries:
        if query in READY_MADE or not os.path.isdir(query):
            yield query
        elif files := sorted(p for p in Path(query).iterdir() if p.suffix in (".foil", ".lp")):
            yield from map(str, files)
        else:
            raise QueryError(f"the folder {query!r} has no .foil or .lp file")


def _formula(query: str, shared: dict[str, Any]) -> Question[Any] | Path:
    """Return the question for a formula or a program, or the path of an audit file."""
    if query.lower().endswith(".toml"):
        return Path(query)
    kind = "run" if values.is_program(query) else "query"
    return Question(kind, {"text": values.text_or_file(query), **shared})


def _report(comparison: Benchmark, as_json: bool) -> Exit:
    """Print the trials, their errors and any disagreement, and return the exit status."""
    trials = comparison.trials
    if as_json:
        for trial in trials:
            say_json(jsonable(asdict(trial)))
    elif any(trial.error is None for trial in trials):
        say(comparison)
    failures: dict[str, dict[str, None]] = {}
    for trial in trials:
        if trial.error is not None:
            failures.setdefault(trial.error, {})[trial.entrant] = None
    for error, solvers in failures.items():
        complain(QueryError(f"{', '.join(solvers)}: {error}"))
    disputed = [(trial.model, trial.query, trial.row) for trial in trials if trial.agrees is False]
    for model, query, row in dict.fromkeys(disputed):
        which_row = "" if row is None else f", row {row}"
        complain(f"the solvers disagree about {query} on {model}{which_row}")
    if not comparison.agree:
        return Exit.DISAGREEMENT
    if failures:
        return Exit.BAD_INPUT
    return Exit.ANSWERED if all(trial.finished for trial in trials) else Exit.OUT_OF_TIME
