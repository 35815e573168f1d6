"""`Batch`: the results of one question about many rows, as a sequence and as tables."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import Any, overload

from xailogic.batch.journal import COLUMNS, flat_records
from xailogic.batch.summary import FeatureCounts, Origin, tallies
from xailogic.batch.targets import RowTargets
from xailogic.errors import XailogicError
from xailogic.questions import Outcome
from xailogic.results import PrincipalReasonsResult, Result


@dataclass(frozen=True, repr=False)
class Batch(Sequence[Result]):
    """The results of `Explainer.explain_many`, in the order of the rows.

    Each row has one result, or several if the question lists answers. A row that failed has a
    result with the status "unknown", and an entry in `errors`.

    Attributes
    ----------
    rows : tuple of Outcome
        What came of each row: its `number`, `id`, `results` and `error`.
    resumed : tuple of int
        The rows that were left out because the output file had them already.
    origin : Origin or None
        The table that the rows came from, by whose columns `summary` can group them.
    targets : RowTargets or None
        The class that each row was asked about, if each had its own.

    Examples
    --------
    >>> import xailogic as xl
    >>> from xailogic.examples import loan_applicants, loan_model
    >>> batch = xl.Explainer(loan_model()).explain_many(loan_applicants())
    >>> batch
    <batch: 200 rows, 0 failed, 0 out of time>
    >>> batch[0].kind
    'reason'
    """

    rows: tuple[Outcome, ...]
    resumed: tuple[int, ...] = ()
    origin: Origin | None = field(default=None, compare=False)
    targets: RowTargets | None = field(default=None, compare=False)

    @cached_property
    def _results(self) -> tuple[Result, ...]:
        return tuple(result for row in self.rows for result in row.results)

    @overload
    def __getitem__(self, index: int) -> Result: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Result]: ...
    def __getitem__(self, index: int | slice) -> Result | Sequence[Result]:
        return self._results[index]

    def __len__(self) -> int:
        return len(self._results)

    def __repr__(self) -> str:
        late = sum(row.timed_out for row in self.rows)
        return f"<batch: {len(self.rows)} rows, {len(self.errors)} failed, {late} out of time>"

    @property
    def errors(self) -> dict[int, XailogicError]:
        """The error of each row that failed, by the row's number."""
        return {row.number: row.error for row in self.rows if row.error is not None}

    def to_frame(self) -> Any:
        """Make a table with a line for each result.

        If the rows were a pandas frame, each line has its row's index, so the table can be joined
        to that frame.

        Returns
        -------
        pandas.DataFrame
            The columns of a batch's CSV file, such as "row_number", "status" and "explanation".
            Each principal reason adds "reason_1", "reason_1_harm", "reason_1_changes" and
            "reason_1_sentence", and so on. A class for each row adds "target" or "against".

        Raises
        ------
        XailogicError
            If pandas is not installed.

        Examples
        --------
        >>> import xailogic as xl
        >>> from xailogic.examples import loan_model
        >>> batch = xl.Explainer(loan_model()).explain_many([[30, 50, 10, 0], [30, 20, 10, 0]])
        >>> batch.to_frame()["prediction"].tolist()
        ['approve', 'refuse']
        """
        records = []
        for row in self.rows:
            target = {self.targets.option: self.targets.labels[row.number]} if self.targets else {}
            for result, record in zip(row.results, flat_records(row), strict=True):
                records.append(record | target | _reason_columns(result))
        columns = dict.fromkeys([*COLUMNS, *(name for record in records for name in record)])
        frame = data_frame(records, list(columns))
        index = self.origin and self.origin.index_at([record["row_number"] for record in records])
        return frame if index is None else frame.set_axis(index)

    def tallies(self, by: Any = None) -> dict[Hashable, FeatureCounts]:
        """Count the figures of `summary`, without pandas.

        Parameters
        ----------
        by : str or sequence, optional
            What groups the rows, as for `summary`.

        Returns
        -------
        dict
            For each group, its number of `rows` and the `counts` of its features. Without `by`, the
            one key is None.

        Raises
        ------
        DataError
            If `by` gives some row no value, or makes more than 100 groups.

        Examples
        --------
        >>> import xailogic as xl
        >>> from xailogic.examples import loan_applicants, loan_model
        >>> batch = xl.Explainer(loan_model()).explain_many(loan_applicants())
        >>> batch.tallies()[None].counts[0].feature
        'income'
        """
        return tallies({row.number: row.results for row in self.rows}, by, self.origin)

    def summary(self, by: Any = None) -> Any:
        """Count how often each feature is in an answer, the commonest first.

        Principal reasons that were found with data also give each feature's harm, and the table is
        then in the order of its size.

        Parameters
        ----------
        by : str or sequence, optional
            What groups the rows: the name of one of their columns, which the model need not read,
            or "prediction", or a value for each row. A pandas Series is matched to a frame of rows
            by its index. Groups of fewer than ten rows are pooled, except those of a prediction.

        Returns
        -------
        pandas.DataFrame
            The number of "rows" whose answer has each feature, and their "share". Principal
            reasons add the rows that rank it "first". Harm adds its mean, "harm", its mean "size",
            the share of the rows that it "hurt", and its "direction" in words. With `by`, the index
            has the group before the feature.

        Raises
        ------
        DataError
            If `by` gives some row no value, or makes more than 100 groups.
        XailogicError
            If pandas is not installed.

        Examples
        --------
        >>> import xailogic as xl
        >>> from xailogic.examples import loan_applicants, loan_model
        >>> batch = xl.Explainer(loan_model()).explain_many(loan_applicants())
        >>> float(batch.summary(by="prediction").share["approve", "income"])
        1.0
        """
        groups = self.tallies(by)
        group_name = by if isinstance(by, str) else "group"
        index = ["feature"] if by is None else [group_name, "feature"]
        records = [
            record if by is None else {group_name: group, **record}
            for group, tally in groups.items()
            for record in tally.records()
        ]
        named = (name for record in records for name in record)
        columns = list(dict.fromkeys([*index, "rows", "share", *named]))
        return data_frame(records, columns).set_index(index)


def _reason_columns(result: Result) -> dict[str, Any]:
    """Give each of a result's principal reasons its own columns, numbered from 1."""
    columns: dict[str, Any] = {}
    ranking = result.ranking if isinstance(result, PrincipalReasonsResult) else []
    for place, reason in enumerate(ranking, 1):
        columns |= {
            f"reason_{place}": reason.group or reason.feature,
            f"reason_{place}_harm": reason.harm,
            f"reason_{place}_changes": reason.changes,
            f"reason_{place}_sentence": reason.sentence,
        }
    return columns


def data_frame(records: Sequence[Mapping[str, Any]], columns: Sequence[str]) -> Any:
    """Make a pandas DataFrame, or say how to install pandas."""
    try:
        pandas = import_module("pandas")
    except ImportError:
        raise XailogicError("a DataFrame needs pandas: pip install pandas") from None
    return pandas.DataFrame(records, columns=list(columns))
