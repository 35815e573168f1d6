"""`xailogic report`: one page on a model, its data, its checks, its rules and its rows."""

from dataclasses import replace
from pathlib import Path

import click

import xailogic as xl
from xailogic.audits import Audit, read_audit, run_audit
from xailogic.batch import Batch, Run
from xailogic.cli import options
from xailogic.cli.audit import PropertyFlags, stated
from xailogic.cli.sections import SectionedCommand
from xailogic.cli.terminal import Exit, complain, remark
from xailogic.cli.values import chosen_rows
from xailogic.files import write_text
from xailogic.formats.tables import Table

_USUAL_ROWS = 200
"""How many rows are explained, unless `--rows` chooses them."""


@click.command("report", cls=SectionedCommand)
@click.argument("path", metavar="MODEL")
@click.argument("table", metavar="DATA")
@click.argument("file", required=False)
@options.output_file("-o", "--output", required=True, help="The HTML file to write.")
@click.option("--title", metavar="TEXT", help="The title of the page.")
@click.option(
    "-j", "--jobs", default=1, show_default=True, help="Processes to use; -1 for every core."
)
@options.progress
@stated
@options.solving
@options.loading
def command(
    path: str,
    table: str,
    file: str | None,
    output: Path,
    title: str | None,
    jobs: int,
    progress: bool | None,
    stated: PropertyFlags,
    solving: options.Solving,
    loading: options.Loading,
) -> Exit:
    """Write a report on MODEL: its checks, its rules, its features' harm, and the rows of DATA.

    The checks are the properties in FILE, a TOML file, and those that the options state. Up to 200
    evenly spaced rows get their principal reasons, unless --rows chooses others. The exit status is
    1 if a check is refuted.
    """
    options.keep_inputs()
    loading = replace(loading, data=loading.data or table)
    model = loading.load(path)
    rows = chosen_rows(table, model, stated.rows)
    if stated.rows is None:
        rows = _evenly_spaced(rows)
    # The rows to explain are also those of a check of robustness, if there is one.
    stated = stated if stated.robust else replace(stated, rows=None)
    audit = Audit(None, ()) if file is None else read_audit(file)
    audit = replace(audit, properties=(*audit.properties, *stated.properties(model, None)))
    explainer = solving.explainer(model, loading.data)
    checks = list(run_audit(explainer.workspace, audit, explainer.time_limit))
    question: xl.Question[xl.Result] = xl.Question("principal-reasons")
    run = Run(explainer, rows, question, jobs=jobs, progress=options.shows_progress(progress))
    batch = Batch(tuple(run))
    write_text(output, xl.html_report(explainer, [*checks, batch], title))
    statuses = [Exit.verdict(result) for result in checks]
    for row in batch.rows:
        if row.error:
            statuses.append(Exit.after(row.error))
            complain(f"{row.label}: {row.error}")
        elif row.timed_out:
            statuses.append(Exit.OUT_OF_TIME)
    remark(f"Wrote the report {output}.")
    return Exit.gravest(statuses)


def _evenly_spaced(table: Table) -> Table:
    """Choose rows from the whole of a table, since a file is often sorted."""
    count = min(len(table), _USUAL_ROWS)
    records = tuple(table.records[n * len(table) // count] for n in range(count))
    return replace(table, records=records)
