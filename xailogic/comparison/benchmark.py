"""The result of `bench`: every trial, and the table that sums them up."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, fields
from statistics import median
from typing import Any

from xailogic.batch import data_frame
from xailogic.comparison.trials import Trial
from xailogic.display import in_columns
from xailogic.features.extents import plain
from xailogic.files import write_text
from xailogic.formats.spreadsheets import MARK, csv_line

_COLUMNS = tuple(field.name for field in fields(Trial))
_TIMES = ("grounding", "encoding", "solving")
_COUNTS = ("calls", "portable")
_SIZES = ("atoms", "rules", "clauses", "constraints")


@dataclass(frozen=True, repr=False)
class Benchmark:
    """The trials of one call of `bench`.

    It prints as one table for each model and query, with a line for each solver.

    Attributes
    ----------
    trials : tuple of Trial
        One trial for each model, query, solver and row, in the order in which they ran.
    """

    trials: tuple[Trial, ...]

    @property
    def agree(self) -> bool:
        """Whether no two solvers that finished contradict each other."""
        return all(trial.agrees is not False for trial in self.trials)

    def times(self) -> dict[str, list[float]]:
        """Return the times of the trials that each solver finished, as a cactus plot shows them.

        Returns
        -------
        dict of str to list of float
            For each solver, its times in seconds, shortest first.

        Examples
        --------
        >>> import xailogic as xl
        >>> times = xl.bench("majority:n=3", "reason", rows=2, solvers="clingo").times()
        >>> len(times["clingo"])
        2
        """
        times: dict[str, list[float]] = {trial.entrant: [] for trial in self.trials}
        for trial in self.trials:
            if trial.finished:
                times[trial.entrant].append(trial.seconds)
        return {entrant: sorted(seconds) for entrant, seconds in times.items()}

    def to_frame(self) -> Any:
        """Return the trials as a table.

        Returns
        -------
        pandas.DataFrame
            A row for each trial, and a column for each field of `Trial`.

        Examples
        --------
        >>> import xailogic as xl
        >>> frame = xl.bench("majority:n=3", "reason", rows=2, solvers="clingo").to_frame()
        >>> frame["status"].tolist()
        ['solved', 'solved']
        """
        return data_frame([asdict(trial) for trial in self.trials], _COLUMNS)

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write the trials to a CSV file, with the same columns as `to_frame`.

        Parameters
        ----------
        path : str or path-like
            The file to write.

        Examples
        --------
        >>> import pathlib, tempfile
        >>> import xailogic as xl
        >>> comparison = xl.bench("majority:n=3", "reason", rows=2, solvers="clingo")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "trials.csv")
        ...     comparison.to_csv(path)
        ...     len(path.read_bytes().splitlines())
        3
        """
        lines = [_COLUMNS, *map(astuple, self.trials)]
        write_text(path, MARK + "".join(map(csv_line, lines)))

    def __str__(self) -> str:
        groups: dict[tuple[str, str], dict[str, list[Trial]]] = defaultdict(dict)
        for trial in self.trials:
            groups[trial.model, trial.query].setdefault(trial.entrant, []).append(trial)
        return "\n\n".join(
            "\n  ".join([f"{plain(query)} on {plain(model)}", *_table(by_solver)])
            for (model, query), by_solver in groups.items()
        )

    __repr__ = __str__


def _table(by_solver: Mapping[str, Sequence[Trial]]) -> list[str]:
    """Return the lines of a table with a header, and a row for each solver."""
    rows = [{"solver": solver} | _summary(trials) for solver, trials in by_solver.items()]
    header = list(rows[0])
    return list(in_columns([header, *(list(row.values()) for row in rows)]))


def _summary(trials: Sequence[Trial]) -> dict[str, str]:
    """Sum up one solver's trials. Times and counts are totals, and sizes are the largest seen."""
    seconds = [trial.seconds for trial in trials if trial.error is None] or [0.0]
    verdicts = {trial.agrees for trial in trials}

    def figures(name: str) -> list[Any]:
        return [getattr(trial, name) for trial in trials]

    return {
        "done": f"{sum(figures('finished'))}/{len(trials)}",
        "errors": str(sum(trial.error is not None for trial in trials)),
        "agree": "NO" if False in verdicts else "yes" if True in verdicts else "-",
        "total s": f"{sum(seconds):.3f}",
        "median": f"{median(seconds):.3f}",
        "worst": f"{max(seconds):.3f}",
        **{name: f"{sum(figures(name)):.3f}" for name in _TIMES},
        **{name: str(sum(figures(name))) for name in _COUNTS},
        **{name: str(max(figures(name))) for name in _SIZES},
        "MB": f"{max(figures('megabytes')):.0f}",
    }
