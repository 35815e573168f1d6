"""The command `xailogic translate`, which writes a translated model and says what was proved."""

from dataclasses import replace
from pathlib import Path

import click

import xailogic as xl
from xailogic.cli import options
from xailogic.cli.sections import SectionedCommand
from xailogic.cli.terminal import Exit, complain, say, say_json
from xailogic.results import jsonable
from xailogic.scope import Scope
from xailogic.translations.map import LANGUAGES, SIZE_LIMIT


@click.command("translate", cls=SectionedCommand)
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
@click.option("--rules", metavar="FILE", help="Your own ASP rules, from MODEL's facts to to/1.")
@options.output_file("--obligations", help="Also write what Z3 proved, in SMT-LIB.")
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
    rules: str | None,
    obligations: Path | None,
    exact_sums: bool,
    size_limit: int,
    time_limit: float | None,
    as_json: bool,
    loading: options.Loading,
) -> Exit:
    """Translate MODEL into another language, and prove that the two agree on every input.

    With --label and no cut-off, the result tells that class from all the rest. The exit status is
    1, and nothing is written, if the result would differ from MODEL.
    """
    options.keep_inputs()
    cut_off = loading.above is not None or loading.below is not None
    label = None if cut_off else loading.label
    source = (loading if cut_off else replace(loading, label=None)).load(path)
    try:
        target = xl.translate(
            source,
            to,
            verify,
            exact_sums,
            label=label,
            rules=rules,
            obligations=obligations,
            time_limit=time_limit,
            size_limit=size_limit,
        )
    except xl.Mismatch as mismatch:
        complain(mismatch)
        if as_json:
            say_json({"verified": False, "witness": jsonable(mismatch.witness)})
        return Exit.REFUTED
    target.save(output)
    scope = Scope.of(source.inner.whole_space, source.inner.features_read.tolist())
    if as_json:
        ends = {"source": source, "target": target}
        sizes = {name: {"language": end.language, "size": end.size} for name, end in ends.items()}
        proof = {"verified": verify, "exact_sums": exact_sums, "scope": scope.saved}
        say_json(sizes | proof | {"output": str(output)})
        return Exit.ANSWERED
    say(f"Wrote {output}: {to} of size {target.size:,}, from size {source.size:,}.")
    claim = "Proved equivalent to the source"
    if exact_sums:
        claim += " with its sums read as exact"
    if label is not None:
        claim += f", on whether the class is {label}"
    if limits := scope.line():
        claim += f", {limits}"
    say(f"{claim}." if verify else "It was not verified.")
    return Exit.ANSWERED
