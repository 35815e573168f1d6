"""`xailogic compile`."""

from pathlib import Path

import click

from xailogic.cli import options, values
from xailogic.cli.sections import SectionedCommand
from xailogic.cli.terminal import say_verbatim
from xailogic.errors import QueryError
from xailogic.files import write_text

_FORMATS = ("lp", "smt2", "cnf", "wcnf", "qdimacs")


@click.command("compile", cls=SectionedCommand)
@click.argument("path", metavar="MODEL")
@click.argument("query")
@click.option("--to", type=click.Choice(_FORMATS), help="[default: the output's suffix, or lp]")
@options.output_file("-o", "--output", help="[default: standard output]")
@options.let
@options.program
@options.solving
@options.loading
def command(
    path: str,
    query: str,
    to: str | None,
    output: Path | None,
    lets: tuple[str, ...],
    program: bool,
    solving: options.Solving,
    loading: options.Loading,
) -> None:
    """Write QUERY about MODEL as one file that a stock solver runs.

    The formats are ASP (lp), SMT-LIB (smt2), DIMACS (cnf), weighted DIMACS (wcnf) and QDIMACS
    (qdimacs).
    """
    options.keep_inputs()
    model = loading.load(path)
    bindings = values.bindings(model, lets)
    if taken := {"to", "program"} & bindings.keys():
        raise QueryError(f"a bound variable cannot be called {min(taken)!r}")
    suffix = output.suffix[1:].lower() if output else ""
    to = to or (suffix if suffix in _FORMATS else "lp")
    program = program or values.is_program(query)
    text = solving.explainer(model).compile(values.text_or_file(query), to, program, **bindings)
    if output is None:
        say_verbatim(text)
    else:
        write_text(output, text)
