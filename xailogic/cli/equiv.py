"""`xailogic equiv`."""

from pathlib import Path

import click

import xailogic as xl
from xailogic.cli import options
from xailogic.cli.documents import Documents, documents
from xailogic.cli.sections import SectionedCommand
from xailogic.cli.terminal import Exit, remark, show
from xailogic.files import write_text
from xailogic.translations.equivalence import smtlib


@click.command("equiv", cls=SectionedCommand)
@click.argument("first", metavar="A")
@click.argument("second", metavar="B")
@click.option(
    "--regions",
    type=click.IntRange(1),
    default=1,
    metavar="N",
    help="Find up to this many regions where they differ.",
)
@click.option(
    "--tolerance", type=float, metavar="NUMBER", help="How far two regressors' outputs may differ."
)
@click.option(
    "--precision",
    type=float,
    default=1.0,
    metavar="SHARE",
    help="Below 1, also find rules with exceptions for the rows of --data that differ.",
)
@options.output_file("--smt2", help="Also write the problem in SMT-LIB.")
@documents("html")
@options.time_limit("the proof")
@options.as_json
@options.loading
def command(
    first: str,
    second: str,
    regions: int,
    tolerance: float | None,
    precision: float,
    smt2: Path | None,
    documents: Documents,
    time_limit: float | None,
    as_json: bool,
    loading: options.Loading,
) -> Exit:
    """Prove that models A and B agree on every input, or find a row where they differ.

    The exit status is 1 if they differ. The options for loading apply to both. With --data, it
    counts the rows on which they differ, and finds rules that cover many of them.
    """
    options.keep_inputs()
    a, b = loading.load(first), loading.load(second)
    if smt2 is not None:
        text, is_relaxation = smtlib(a, b)
        write_text(smt2, text)
        if is_relaxation:
            remark(f"{smt2} is a relaxation: unsat is a proof, but sat may be due to rounding.")
    result = xl.equivalent(
        a,
        b,
        time_limit,
        regions=regions,
        data=loading.data,
        tolerance=tolerance,
        precision=precision,
    )
    show(result, as_json)
    documents.write(a, [(f"Equivalence with {second}", result)])
    return Exit.verdict(result)
