"""`xailogic rectify`."""

from pathlib import Path

import click

from xailogic.cli import options, values
from xailogic.cli.sections import SectionedCommand
from xailogic.cli.terminal import say


@click.command("rectify", cls=SectionedCommand)
@click.argument("path", metavar="MODEL")
@click.option("--when", multiple=True, required=True, metavar="FORMULA", help="The instances x.")
@click.option("--then", required=True, metavar="CLASS", help="The class that they must have.")
@options.output_file("-o", "--output", required=True, help="The new model, as JSON or .lp.")
@options.solving
@options.loading
def command(
    path: str,
    when: tuple[str, ...],
    then: str,
    output: Path,
    solving: options.Solving,
    loading: options.Loading,
) -> None:
    """Write a model that obeys a rule, and is proved to agree with MODEL everywhere else."""
    options.keep_inputs()
    source = loading.load(path)
    rectified = solving.explainer(source).rectify(values.conjunction(when) or "", then)
    rectified.save(output)
    say(f"Wrote {output}: {rectified.language} of size {rectified.size:,}, from {source.size:,}.")
