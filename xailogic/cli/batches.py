"""Asking one question about each row of a data file, for the commands `explain` and `query`."""

from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click

import xailogic as xl
from xailogic.batch import Batch, Run
from xailogic.batch.journal import json_records
from xailogic.batch.summary import Origin, summary_text
from xailogic.cli import options
from xailogic.cli.documents import Documents, save_plot
from xailogic.cli.spool import Spool
from xailogic.cli.terminal import Exit, complain, remark, say, say_json
from xailogic.cli.values import chosen_rows
from xailogic.display import counted
from xailogic.explainer import Explainer
from xailogic.questions import Outcome, Question
from xailogic.results import jsonable


@dataclass(frozen=True)
class Batching:
    """The options that choose the rows, and say where their answers go."""

    rows: str | None
    jobs: int
    output: Path | None
    resume: bool
    progress: bool | None
    summary: bool
    by: str | None
    target_column: str | None

    @property
    def _summarises(self) -> bool:
        return self.summary or self.by is not None

    def run(
        self,
        explainer: Explainer,
        table: str,
        question: Question[Any],
        as_json: bool,
        documents: Documents,
        data: str | None,
    ) -> Exit:
        """Print or save the answer for each chosen row of `table`, and write the documents.

        `data` is the file from which a plot takes its ranges.
        """
        # A document or a summary covers every row, so the rows' answers must be kept for it.
        of_all_rows = [*documents.paths, "a summary"] if self._summarises else documents.paths
        if self.resume and of_all_rows:
            raise click.UsageError(f"--resume skips rows, which {of_all_rows[0]} would lack.")
        rows = chosen_rows(table, explainer.model, self.rows)
        if len(rows) > 1 and (documents.shape or documents.tree is not None):
            raise click.UsageError("--shape and --tree draw one row: choose it with --rows.")
        origin = Origin(table, explainer.model)
        if self.by and self.by not in ("prediction", *explainer.model.inner.columns.names):
            origin.column(self.by)  # An unknown column is refused before the work.
        if self.target_column is not None:
            question = _with_targets(question, origin.column(self.target_column))
        run = Run(
            explainer,
            rows,
            question,
            jobs=self.jobs,
            output=self.output,
            resume=self.resume,
            progress=options.shows_progress(self.progress),
            certify=documents.certificate is not None,
        )
        late, statuses = sum(run.resumed.values()), set()
        kept: list[Outcome] = []
        claims = Spool()
        try:
            with closing(iter(run)) as outcomes:
                for position, outcome in enumerate(outcomes):
                    late += outcome.timed_out
                    claims.extend(outcome.claims)
                    if of_all_rows:
                        kept.append(replace(outcome, claims=()))
                    if outcome.error:
                        statuses.add(Exit.after(outcome.error))
                        complain(f"{outcome.label}: {outcome.error}")
                    elif self.output is None and not self._summarises:
                        _print(outcome, as_json, first=position == 0)
                    if outcome.uncertified:
                        statuses.add(Exit.OUT_OF_TIME if outcome.timed_out else Exit.BAD_INPUT)
                        remark(f"The certificate lacks {outcome.label}: {outcome.uncertified}.")
        except (KeyboardInterrupt, BrokenPipeError):
            # The rows that are finished still get their report and their certificate.
            replace(documents, plot=None, shape=None, tree=None).write(
                explainer.model, Batch(tuple(kept)), claims
            )
            raise
        batch = Batch(tuple(kept), origin=origin)
        if self._summarises:
            _print_summary(batch, self.by, as_json)
        if documents.plot and len(rows) > 1:
            save_plot(xl.plot(batch, by=self.by), documents.plot)
            documents = replace(documents, plot=None)
        documents.write(explainer, batch, claims, data or table)
        if self.output:
            before = f", which had {len(run.resumed):,} already" if run.resumed else ""
            remark(
                f"Wrote {counted(len(rows) - len(run.resumed), 'row')} to {self.output}{before}."
            )
        if late:
            statuses.add(Exit.OUT_OF_TIME)
            remark(f"Time ran out on {counted(late, 'row')}; --time-limit gives more.")
        return Exit.gravest(statuses)


def _with_targets(question: Question[Any], labels: list[Any]) -> Question[Any]:
    """Give a question a class for each row: the one to reach, or the one to rule out."""
    option = next((name for name in ("target", "against") if name in question.parameters()), None)
    if option is None:
        raise click.UsageError(f"The kind {question.kind} has no target, so no --target-column.")
    if option in question.options:
        raise click.UsageError(f"Give --{option} or --target-column, not both.")
    return Question(question.kind, {**question.options, option: labels})


def _print_summary(batch: Batch, by: str | None, as_json: bool) -> None:
    """Print how often each feature is in an answer, and its harm."""
    groups = batch.tallies(by)
    if not as_json:
        say(summary_text(groups, by))
        return
    for group, tally in groups.items():
        for record in tally.records():
            say_json(jsonable({"group": group, **record}))


def _print(outcome: Outcome, as_json: bool, first: bool) -> None:
    """Print a row's results, with an empty line before each but the very first."""
    if as_json:
        for record in json_records(outcome):
            say_json(record)
        return
    for answer, result in enumerate(outcome.results, 1):
        place = f", answer {answer} of {len(outcome.results)}" if len(outcome.results) > 1 else ""
        if answer > 1 or not first:
            say()
        say(f"{outcome.label}{place}: {result}")
    if not outcome.complete:
        say(f"{outcome.label}: {ending(outcome.timed_out)}")


def ending(timed_out: bool) -> str:
    """Say why an enumeration stopped before its end."""
    return f"{'Time ran out' if timed_out else 'Stopped at the limit'}; there may be more."


batching = options.group(
    "batching",
    Batching,
    "Many rows",
    options.rows,
    click.option(
        "-j", "--jobs", default=1, show_default=True, help="Processes to use; -1 for every core."
    ),
    options.output_file("-o", "--output", help="Save each row as it ends, to a .jsonl or .csv."),
    click.option("--resume", is_flag=True, help="Skip the rows that the output file has."),
    options.progress,
    click.option("--summary", is_flag=True, help="Print only each feature's count and harm."),
    click.option(
        "--by", metavar="COLUMN", help="The same for each value of a column, or prediction."
    ),
    click.option(
        "--target-column", metavar="COLUMN", help="The column with each row's own target class."
    ),
)
