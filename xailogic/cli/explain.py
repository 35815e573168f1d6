"""`xailogic explain`: one kind of question about each row of a data file."""

from typing import Any

import click

from xailogic.batch.journal import first_kind
from xailogic.cli import asking, options
from xailogic.cli.batches import Batching, batching
from xailogic.cli.documents import Documents, documents
from xailogic.cli.sections import SectionedCommand
from xailogic.cli.terminal import Exit
from xailogic.questions import READY_MADE

flags = asking.Flags(name for name, kind in READY_MADE.items() if kind.about_row)


@click.command("explain", cls=SectionedCommand)
@click.argument("path", metavar="MODEL")
@click.argument("table", metavar="DATA")
@click.option(
    "--kind",
    type=asking.KindChoice(flags.kinds),
    metavar="KIND",
    help=f"One of {', '.join(flags.kinds)}. [default: inflated-reason]",
)
@options.as_json
@flags
@batching
@documents("html", "certificate", "plot")
@options.solving
@options.loading
def command(
    path: str,
    table: str,
    kind: str | None,
    as_json: bool,
    batching: Batching,
    documents: Documents,
    solving: options.Solving,
    loading: options.Loading,
    **kind_options: Any,
) -> Exit:
    """Explain what MODEL predicts for each row of DATA.

    Add --kind KIND to --help to see only the options of that kind.
    """
    options.keep_inputs()
    model = loading.load(path)
    kind = kind or _default_kind(batching)
    (question,) = flags.questions(model, [kind], kind_options, loading.data)
    return batching.run(
        solving.explainer(model, loading.data), table, question, as_json, documents, loading.data
    )


def _default_kind(batching: Batching) -> str:
    """Choose the widest rule, unless a file of plain reasons is being resumed."""
    begun = first_kind(batching.output) if batching.resume and batching.output else None
    return "reason" if begun in ("reason", "minimum-reason") else "inflated-reason"
