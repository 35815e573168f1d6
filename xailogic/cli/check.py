"""`xailogic check`, which checks a certificate and prints what it shows."""

import click

from xailogic.checking import check
from xailogic.cli import options
from xailogic.cli.terminal import Exit, show


@click.command("check")
@click.argument("certificate")
@click.option("--model", "path", metavar="MODEL", help="Also check that it is about this model.")
@click.option("--export", metavar="FOLDER", help="Write clausal proofs as DIMACS and DRAT files.")
@options.time_limit("the whole check", default="none")
@options.as_json
@options.loading
def command(
    certificate: str,
    path: str | None,
    export: str | None,
    time_limit: float | None,
    as_json: bool,
    loading: options.Loading,
) -> Exit:
    """Check the evidence in CERTIFICATE, without the code that found it.

    Each claim is printed in full, with its scope. Nothing else in the file is certified.
    The exit status is 1 if any part of it is rejected.
    """
    # Without options, `check` loads the model itself, and can take categories from the certificate.
    is_plain = all(own is None or own is False or own == () for own in vars(loading).values())
    model = path if path is None or is_plain else loading.load(path)
    result = check(certificate, model, time_limit, export)
    show(result, as_json)
    return Exit.verdict(result)
