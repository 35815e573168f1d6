"""Asking about the rows of a data file, and keeping the answers as a report or a certificate."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from xailogic.batch import Run
from xailogic.cli import options
from xailogic.cli.terminal import Exit, complain, counted, remark, say, say_json
from xailogic.cli.values import chosen_rows
from xailogic.explainer import Explainer
from xailogic.files import write_text
from xailogic.journal import json_records
from xailogic.models.model import Model
from xailogic.questions import Outcome, Question


@dataclass(frozen=True)
class Documents:
    """The files that are written once, at the end."""

    html: Path | None
    certificate: Path | None

    def write(self, model: Model, entries: list[Any], claims: list[Any]) -> None:
        if self.html and entries:
            from xailogic.report.page import html_report

            write_text(self.html, html_report(model, entries))
            remark(f"Wrote the report {self.html}.")
        if self.certificate and claims:
            from xailogic.certificates import Certificate

            Certificate(model, tuple(claims)).save(self.certificate)
            remark(f"Wrote the certificate {self.certificate}: {counted(len(claims), 'claim')}.")
        elif self.certificate and entries:
            remark("Wrote no certificate: nothing was proved.")


documents = options.group(
    "documents",
    Documents,
    options.output_file("--html", help="Write a self-contained report."),
    options.output_file("--certificate", help="Write the evidence, for 'xailogic check'."),
)


@dataclass(frozen=True)
class Batching:
    rows: str | None
    jobs: int
    output: Path | None
    resume: bool
    progress: bool | None

    def run(
        self, explainer: Explainer, data: str, question: Question, as_json: bool, kept: Documents
    ) -> Exit:
        if self.resume and (kept.html or kept.certificate):
            raise click.UsageError("--resume skips rows, which --html or --certificate would lack.")
        run = Run(
            explainer,
            chosen_rows(data, explainer.model, self.rows),
            question,
            jobs=self.jobs,
            output=self.output,
            resume=self.resume,
            progress=options.shows_progress(self.progress),
            certify=kept.certificate is not None,
        )
        count, late = 0, sum(run.resumed.values())
        statuses = {Exit.OUT_OF_TIME} if late else set()
        entries: list[Any] = []
        claims: list[Any] = []
        try:
            with closing(iter(run)) as outcomes:
                for count, outcome in enumerate(outcomes, 1):
                    statuses.add(status_of(outcome))
                    late += outcome.timed_out
                    claims += outcome.claims
                    if kept.html or kept.certificate:
                        entries.append((outcome.label, _entry(outcome)))
                    if outcome.error:
                        complain(f"{outcome.label}: {outcome.error}")
                    elif self.output is None:
                        _print(outcome, as_json, first=count == 1)
        except KeyboardInterrupt:
            kept.write(explainer.model, entries, claims)
            raise
        kept.write(explainer.model, entries, claims)
        if self.output:
            before = f"; it had {len(run.resumed):,} already" * bool(run.resumed)
            remark(f"Wrote {counted(count, 'row')} to {self.output}{before}.")
        if late:
            remark(f"Time ran out on {counted(late, 'row')}; --time-limit gives more.")
        return Exit.gravest(statuses)


def status_of(outcome: Outcome) -> Exit:
    if outcome.error:
        return Exit.after(outcome.error)
    return Exit.OUT_OF_TIME if outcome.timed_out else Exit.ANSWERED


def _entry(outcome: Outcome) -> Any:
    if outcome.error or (len(outcome.results) == 1 and outcome.complete):
        return outcome.error or outcome.results[0]
    return outcome.enumeration()


def _print(outcome: Outcome, as_json: bool, first: bool) -> None:
    if as_json:
        for record in json_records(outcome):
            say_json(record)
        return
    for answer, result in enumerate(outcome.results, 1):
        place = f", answer {answer} of {len(outcome.results)}" * (len(outcome.results) > 1)
        say("\n" * (answer > 1 or not first) + f"{outcome.label}{place}: {result}")
    if not outcome.complete:
        say(f"{outcome.label}: {ending(outcome.timed_out)}")


def ending(timed_out: bool) -> str:
    return f"{'Time ran out' if timed_out else 'Stopped at the limit'}; there may be more."


batching = options.group(
    "batching",
    Batching,
    options.rows,
    click.option(
        "-j", "--jobs", default=1, show_default=True, help="Processes to use; -1 for every core."
    ),
    options.output_file("-o", "--output", help="Save each row as it ends, to a .jsonl or .csv."),
    click.option("--resume", is_flag=True, help="Skip the rows that the output file has."),
    options.progress,
)
