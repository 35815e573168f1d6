"""`xailogic query`."""

from collections.abc import Mapping
from typing import Any

import click

from xailogic.batch.jobs import check_certifiable
from xailogic.cli import options, values
from xailogic.cli.batches import Batching, batching, ending
from xailogic.cli.documents import Documents, documents
from xailogic.cli.sections import SectionedCommand
from xailogic.cli.terminal import Exit, remark, say, say_json, show
from xailogic.display import counted
from xailogic.dtfoil.solving.answers import inspect
from xailogic.errors import LimitError, QueryError
from xailogic.explainer import Explainer
from xailogic.questions import Question
from xailogic.questions.asking import finishing
from xailogic.questions.outcome import no_results, ran_out
from xailogic.questions.query import Program, Query
from xailogic.results import Result
from xailogic.solvers import Deadline, OutOfTime


@click.command("query", cls=SectionedCommand)
@click.argument("path", metavar="MODEL")
@click.argument("query")
@click.argument("table", metavar="[DATA]", required=False)
@options.let
@click.option("--all", "every", is_flag=True, help="List every answer.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="List up to this many answers.")
@click.option("--count", is_flag=True, help="Give the number of answers, or proved bounds on it.")
@options.program
@click.option("--inspect", "inspecting", is_flag=True, help="Only show its route and its cost.")
@options.as_json
@documents("html", "certificate", "plot")
@options.variable
@batching
@options.solving
@options.loading
def command(
    path: str,
    query: str,
    table: str | None,
    lets: tuple[str, ...],
    every: bool,
    limit: int | None,
    count: bool,
    program: bool,
    inspecting: bool,
    as_json: bool,
    documents: Documents,
    variable: str,
    batching: Batching,
    solving: options.Solving,
    loading: options.Loading,
) -> Exit:
    """Answer QUERY about MODEL: once, or for each row of DATA.

    QUERY is text, a .foil file, or a logic program in a .lp file. A free variable with a
    binding is a constant, and one without is solved for.
    """
    options.keep_inputs()
    model = loading.load(path)
    text, bindings = values.text_or_file(query), values.bindings(model, lets)
    kind = "run" if program or values.is_program(query) else "query"
    if inspecting:
        if table is not None:
            bindings[variable] = values.chosen_rows(table, model, batching.rows).records[0].values
        explainer = solving.explainer(model, loading.data)
        show_inspection(explainer, text, bindings, kind == "run", as_json)
        return Exit.ANSWERED
    given = {"text": text, "bindings": bindings, "variable": variable}
    question: Question[Any] = Question(
        kind, given | {"every": every, "limit": limit} | ({"count": True} if count else {})
    )
    explainer = solving.explainer(model, loading.data)
    if table is not None:
        return batching.run(explainer, table, question, as_json, documents, loading.data)
    if batching.rows or batching.output or batching.resume or batching.jobs != 1:
        raise click.UsageError("--rows, --jobs, --output and --resume need DATA.")
    if documents.certificate:
        check_certifiable(question)
    status, answer = show_answers(explainer, question, as_json)
    claims = []
    if documents.certificate and answer.final:
        from xailogic.prover import prove

        try:
            claims.append(prove(explainer.workspace, answer, explainer.time_limit))
        except OutOfTime:
            status = Exit.OUT_OF_TIME
            remark("The certificate lacks the query: time ran out.")
        except (QueryError, LimitError) as refusal:
            status = Exit.BAD_INPUT
            remark(f"The certificate lacks the query: {refusal}.")
    documents.write(model, [("Query", answer)], claims, loading.data)
    return status


def show_inspection(
    explainer: Explainer, text: str, bound: Mapping[str, Any], is_program: bool, as_json: bool
) -> None:
    """Print the route that a query or a program would take, and a query's fragment and cost."""
    report = {} if is_program else inspect(explainer.model, text, bound).to_dict()
    question = (Program if is_program else Query)(text=text, bindings=bound)
    with finishing("the route was chosen"):
        route = question.route(explainer.workspace, None, Deadline.after(explainer.time_limit))
    if as_json:
        say_json(report | {"route": route.name, "route reason": route.reason})
        return
    if report:
        say(f"fragment:   {report['fragment']}\ncost:       {report['cost']}")
        say(f"free:       {', '.join(report['free']) or 'none'}")
        say(f"simplified: {report['simplified']}")
    say(f"route:      {route}")


def show_answers(explainer: Explainer, question: Question[Any], as_json: bool) -> tuple[Exit, Any]:
    """Print each answer as it is found. Returns the Result or the Enumeration too."""
    answer = explainer.ask(question)
    if isinstance(answer, Result):
        show(answer, as_json)
        return Exit.ANSWERED if answer.final else Exit.OUT_OF_TIME, answer
    count, final = 0, True
    for count, result in enumerate(answer, 1):
        final &= result.final
        if as_json:
            show(result, as_json)
        else:
            say(f"answer {count}: {result}\n")
    late = ran_out(question, answer, count)
    end = "There are no others." if answer.complete else ending(late)
    if count:
        (remark if as_json else say)(f"{counted(count, 'answer')}. {end}")
    else:
        show(no_results(question, answer), as_json)
    return Exit.OUT_OF_TIME if late or not final else Exit.ANSWERED, answer
