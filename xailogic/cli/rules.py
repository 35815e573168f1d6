"""`xailogic rules`: a few rules for each class, fitted to the rows of a data file."""

from dataclasses import replace

import click

from xailogic.cli import options
from xailogic.cli.documents import Documents, Entry, documents
from xailogic.cli.sections import SectionedCommand
from xailogic.cli.terminal import Exit, say, show
from xailogic.features.extents import plain
from xailogic.models.regression import refuse_regressor
from xailogic.questions.rules import Rules


@click.command("rules", cls=SectionedCommand)
@click.argument("path", metavar="MODEL")
@click.argument("table", metavar="DATA", required=False)
@click.option(
    "--class", "labels", multiple=True, metavar="CLASS", help="The class. [default: each in turn]"
)
@click.option(
    "--limit", type=click.IntRange(1), default=10, metavar="N", help="The most rules. [default: 10]"
)
@click.option(
    "--precision",
    type=float,
    default=1.0,
    metavar="SHARE",
    help="The share of a rule's rows that must have the class. [default: 1, and proved]",
)
@options.as_json
@documents("html", "certificate")
@options.solving
@options.loading
def command(
    path: str,
    table: str | None,
    labels: tuple[str, ...],
    limit: int,
    precision: float,
    as_json: bool,
    documents: Documents,
    solving: options.Solving,
    loading: options.Loading,
) -> Exit:
    """Find a few short rules that cover the rows of DATA to which MODEL gives a class."""
    options.keep_inputs()
    if (table is None) == (loading.data is None):
        raise click.UsageError("Give the rows once, as DATA or as --data.")
    if documents.certificate and precision < 1:
        raise click.UsageError("Rules with a --precision below 1 have no --certificate.")
    loading = replace(loading, data=table or loading.data)
    if loading.label is not None and loading.above is None and loading.below is None:
        # With no cut-off, --label can only mean the class whose rules are wanted.
        labels, loading = (*labels, loading.label), replace(loading, label=None)
    model = loading.load(path)
    refuse_regressor(model, "a list of rules")
    chosen = [model.classes[model.inner.class_index(label)] for label in labels] or model.classes
    questions = [Rules(label=label, limit=limit, precision=precision) for label in chosen]
    explainer = solving.explainer(model, loading.data)
    entries: list[Entry] = []
    for question in questions:
        if entries and not as_json:
            say("")
        result = explainer.ask(question)
        entries.append((f"Rules for {plain(question.label)}", result))
        show(result, as_json)
    claims = []
    if documents.certificate:
        from xailogic.prover import certify

        found = [proof for _, result in entries if result.rules for proof in result.proofs()]
        claims = list(certify(explainer, found, explainer.time_limit).claims) if found else []
    documents.write(explainer, entries, claims)
    return Exit.ANSWERED if all(result.final for _, result in entries) else Exit.OUT_OF_TIME
