"""`xailogic translate`."""

from pathlib import Path

import click

import xailogic as xl
from xailogic.cli import options
from xailogic.cli.terminal import say, say_json
from xailogic.translations.map import LANGUAGES, SIZE_LIMIT


@click.command("translate")
@click.argument("path", metavar="MODEL")
@click.option(
    "--to",
    type=click.Choice(list(LANGUAGES), case_sensitive=False),
    required=True,
    help="The target language.",
)
@options.output_file(
    "-o", "--output", required=True, help="JSON, or by its suffix .lp, .cnf, .dnf or .nnf."
)
@click.option("--verify/--no-verify", default=True, help="Prove it equivalent. [default: verify]")
@click.option("--exact-sums", is_flag=True, help="Read a float ensemble's sums as exact.")
@click.option(
    "--size-limit",
    type=click.IntRange(1),
    default=SIZE_LIMIT,
    show_default=True,
    metavar="N",
    help="Refuse to build anything larger.",
)
@options.time_limit("translating and proving")
@options.as_json
@options.loading
def command(
    path: str,
    to: str,
    output: Path,
    verify: bool,
    exact_sums: bool,
    size_limit: int,
    time_limit: float | None,
    as_json: bool,
    loading: options.Loading,
) -> None:
    """Translate MODEL into another language, and prove that the two agree on every input."""
    options.keep_inputs()
    source = loading.load(path)
    target = xl.translate(
        source, to, verify, exact_sums, time_limit=time_limit, size_limit=size_limit
    )
    target.save(output)
    if as_json:
        ends = {"source": source, "target": target}
        sizes = {name: {"language": end.language, "size": end.size} for name, end in ends.items()}
        say_json(sizes | {"verified": verify, "exact_sums": exact_sums, "output": str(output)})
        return
    say(f"Wrote {output}: {to} of size {target.size:,}, from size {source.size:,}.")
    reading = " with its sums read as exact" * exact_sums
    say(f"Proved equivalent to the source{reading}." if verify else "It was not verified.")
