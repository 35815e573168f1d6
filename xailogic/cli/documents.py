"""The files that a command writes once, at its end: a report, a certificate and a plot."""

import io
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import xailogic as xl
from xailogic.batch import Batch
from xailogic.cli import options
from xailogic.cli.terminal import remark
from xailogic.display import counted
from xailogic.errors import XailogicError
from xailogic.explainer import Explainer
from xailogic.files import write_bytes, write_text
from xailogic.formats.tables import read_table
from xailogic.models.model import Model
from xailogic.results import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Entry = tuple[str, Any]
"""A heading, with a Result, an Enumeration or the error of a row."""


@dataclass(frozen=True)
class Documents:
    """The paths to write to, and what a plot is drawn on: an image's shape, or a tree."""

    html: Path | None = None
    certificate: Path | None = None
    plot: Path | None = None
    shape: tuple[int, int] | None = None
    tree: int | None = None

    def __post_init__(self) -> None:
        if self.plot is None and (self.shape or self.tree is not None):
            raise click.UsageError("--shape and --tree say what --plot draws.")
        check_plot(self.plot)

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.html, self.certificate, self.plot) if path is not None]

    def write(
        self,
        source: Model | Explainer,
        entries: Sequence[Entry] | Batch,
        claims: Collection[Any] = (),
        data: Any = None,
    ) -> None:
        """Write each document that was asked for. `data` is a file that gives a plot its ranges.

        With an Explainer as the `source`, a report also has the data and each class's rules.
        """
        model = source if isinstance(source, Model) else source.model
        if not entries and not claims:
            return
        if self.html and entries:
            write_text(self.html, xl.html_report(source, entries))
            remark(f"Wrote the report {self.html}.")
        if self.certificate and claims:
            from xailogic.certificates import document

            document.write(self.certificate, model, claims)
            remark(
                f"Wrote the certificate {self.certificate}, with {counted(len(claims), 'claim')}."
            )
        elif self.certificate:
            remark("Wrote no certificate, since there is no evidence to put in it.")
        if self.plot and entries:
            answer = entries.rows[0].answer if isinstance(entries, Batch) else entries[0][1]
            tree = None if self.tree is None else model
            first = next(iter(answer), None) if isinstance(answer, xl.Enumeration) else answer
            if isinstance(first, Result) and first.holds:
                rows = [r.values for r in read_table(data, model) if r.values] if data else None
                figure = xl.plot(first, rows, shape=self.shape, tree=tree, number=self.tree or 0)
                save_plot(figure, self.plot)
            else:
                remark("Wrote no plot, since there is no answer to draw.")


def check_plot(path: Path | None) -> None:
    """Refuse a plot that could not be saved, before any work is done."""
    if path is not None and path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise click.UsageError("The name after --plot must end in .png, .svg or .pdf.")
    if path is not None and find_spec("matplotlib") is None:
        raise XailogicError("--plot needs matplotlib: pip install matplotlib")


def save_plot(figure: "Figure", path: Path) -> None:
    """Save a figure in the format that the path's suffix names."""
    from matplotlib import pyplot

    picture = io.BytesIO()
    figure.savefig(picture, format=path.suffix[1:].lower(), dpi=150)
    pyplot.close(figure)
    write_bytes(path, picture.getvalue())
    remark(f"Wrote the plot {path}.")


def _shape(context: click.Context, _: click.Parameter, text: str | None) -> tuple[int, int] | None:
    """Read an image's height and width from text such as "28x28"."""
    if text is None:
        return None
    if not (sides := re.fullmatch(r"(\d{1,9})[x×,](\d{1,9})", text)):
        raise click.BadParameter(f"write it like 28x28, not {text!r}.")
    return int(sides[1]), int(sides[2])


_OPTIONS = {
    "html": [options.output_file("--html", help="Write a self-contained report.")],
    "certificate": [
        options.output_file("--certificate", help="Write the evidence, for 'xailogic check'.")
    ],
    "plot": [
        options.output_file(
            "--plot", help="Draw one row's answer, or a summary of many, as .png, .svg or .pdf."
        ),
        click.option("--shape", callback=_shape, metavar="HxW", help="Draw it over an image."),
        click.option("--tree", type=int, metavar="N", help="Draw it on this tree, from 0."),
    ],
}


def documents(*offered: str) -> options.Decorator:
    """Make the options for some of "html", "certificate" and "plot"."""
    return options.group(
        "documents",
        Documents,
        "Documents to write",
        *(o for name in offered for o in _OPTIONS[name]),
    )
