"""`xailogic explain`."""

from typing import Any

import click

from xailogic.cli import asking, options
from xailogic.cli.batches import Batching, batching
from xailogic.cli.documents import Documents, documents
from xailogic.cli.terminal import Exit
from xailogic.questions import KINDS


@click.command("explain")
@click.argument("path", metavar="MODEL")
@click.argument("table", metavar="DATA")
@click.option(
    "--kind",
    type=click.Choice(KINDS),
    default="reason",
    show_default=True,
    metavar="KIND",
    help=f"One of {', '.join(KINDS)}.",
)
@options.as_json
@batching
@documents("html", "certificate", "plot")
@asking.details
@options.solving
@options.loading
def command(
    path: str,
    table: str,
    kind: str,
    as_json: bool,
    batching: Batching,
    documents: Documents,
    solving: options.Solving,
    loading: options.Loading,
    **details: Any,
) -> Exit:
    """Explain what MODEL predicts for each row of DATA."""
    options.keep_inputs()
    model = loading.load(path)
    (question,) = asking.questions(model, [kind], details, loading.data)
    return batching.run(solving.explainer(model), table, question, as_json, documents, loading.data)
