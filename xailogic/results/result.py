"""What every answer has in common: its fields, its text and its saved form.

Each kind of question returns a subclass of `Result`. The subclass declares its own fields with
`detail`, and overrides the few methods that say how those fields read.
"""

import math
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import date
from enum import StrEnum
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np

from xailogic import display
from xailogic.display import Layout, Note
from xailogic.errors import DataError, ModelError, QueryError
from xailogic.features.extents import Extent, plain
from xailogic.features.feature import is_missing
from xailogic.results.claims import Claim, ClaimWriter
from xailogic.results.saving import NOT_READ, ValueReader, jsonable, restored_extent, saved_extent
from xailogic.rows.transformed import Transformed, as_answer
from xailogic.scope import Limit, LimitKind, Origin, Scope

FORMAT = 1
"""The version of `Result.to_dict()`."""

_LONG_TABLE = 12
"""In a table with more lines than this, features on which all witnesses agree are left out."""
_DAMAGE = (ArithmeticError, AttributeError, LookupError, ModelError, TypeError, ValueError)
"""What reading a damaged result can raise."""
_FLOATS = (float, np.floating)
_DATES = (date, np.datetime64)
_SAVED_AS_THEY_ARE = (
    *("kind", "status", "holds", "summary", "features", "indices", "instance", "witnesses"),
    *("values", "cost", "bound", "count", "prediction", "outcome", "row", "names"),
    *("possibly_missing", "assumptions", "details", "solver", "seconds", "question", "decimals"),
)

_SUBCLASSES: dict[str, type["Result"]] = {}
"""The subclass of `Result` for each kind of question."""


class Status(StrEnum):
    """How far the search got. Each status is equal to its text.

    Attributes
    ----------
    SOLVED : "solved"
        The answer is final.
    NO_SOLUTION : "no-solution"
        It is proved that no answer exists.
    FEASIBLE : "feasible"
        The answer is valid, but time ran out before it was proved best.
    UNKNOWN : "unknown"
        Time ran out before anything was found.

    Examples
    --------
    >>> import xailogic as xl
    >>> xl.Status.SOLVED == "solved"
    True
    """

    SOLVED = "solved"
    NO_SOLUTION = "no-solution"
    FEASIBLE = "feasible"
    UNKNOWN = "unknown"


def detail(key: str, default: Any = None, *, always: bool = False) -> Any:
    """Declare a field of a subclass of `Result`, which `details` holds under `key`.

    A default of `list` or `dict` stands for an empty one. `details` leaves out a field that has its
    default, unless `always` is set.
    """
    metadata = {"key": key, "always": always, "empty": default() if callable(default) else default}
    if callable(default):
        return field(default_factory=default, kw_only=True, metadata=metadata)
    return field(default=default, kw_only=True, metadata=metadata)


@dataclass(frozen=True, repr=False)
class Result:
    """An answer, with what is proved about it.

    A result prints as text, shows as HTML in a notebook, and saves as JSON values. Each kind of
    question returns a subclass with further fields. The fields that a kind has no use for are
    empty.

    Attributes
    ----------
    kind : str
        The question, such as "reason" or "counterfactual".
    status : Status
        Whether the answer is final.
    holds : bool or None
        Whether the property holds, or for a search whether a solution exists. It is None if time
        ran out first.
    summary : str
        The answer in a sentence, which says what is proved and what is not.
    scope : Scope
        The instances that the claim ranges over.
    features, indices : tuple
        The names and the positions of the features that a reason keeps or a change alters.
    rule : tuple of Extent
        For a reason, the exact values that each of `features` may take.
    outcome : str
        What the rule concludes, or the class of `instance`, in words.
    decimals : mapping of str to int
        The decimal places to which the text rounds the bounds of `rule`.
    instance : list or None
        The changed row, with a value for each feature.
    witnesses : list of list
        The instances that refute a property.
    values, cells : mapping of str to list
        For a query or a program, each solved variable as values, and as sets of values.
    cost, bound : float or None
        The objective's value, and the best proved bound on it.
    count : int or None
        The exact number of answers, where that was asked.
    row : list or None
        The row that the question was about.
    unread : mapping of int to object
        The positions of the features that neither the model nor the question reads. What is saved
        or certified has these placeholders there, in place of the row's own values.
    prediction : hashable
        That row's class, or a regressor's output.
    side : str or None
        Under a cut-off, the range of the output that the row is in, such as "price > 250,000".
    names : tuple of str
        All the model's features. They label `row`, `instance`, `witnesses` and `values`.
    question : mapping
        The call's other arguments, and `assume`, as JSON values.
    property_name : str or None
        In an audit, the name of the property that this answers.
    other_details : mapping
        The `details` of a saved result that no field of this release holds.
    solver : str
        What answered.
    seconds : float
        How long the answer took.

    Examples
    --------
    >>> import xailogic as xl
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> tree = DecisionTreeClassifier().fit([[20, 1], [40, 1]], ["no", "yes"])
    >>> result = xl.Explainer(tree).reason([45, 1])
    >>> result.features, result.prediction, result.final
    (('x0',), 'yes', True)
    """

    KINDS: ClassVar[tuple[str, ...]] = ()
    """The kinds of question that return this class, the usual one first."""

    kind: str
    status: Status
    holds: bool | None
    summary: str = ""
    scope: Scope = field(default=Scope(), kw_only=True)
    features: tuple[str, ...] = ()
    indices: tuple[int, ...] = ()
    rule: tuple[Extent, ...] = ()
    outcome: str = ""
    decimals: Mapping[str, int] = field(default_factory=dict)
    instance: list[Any] | None = None
    witnesses: list[list[Any]] = field(default_factory=list)
    values: Mapping[str, list[Any]] = field(default_factory=dict)
    cells: Mapping[str, list[Extent | None]] = field(default_factory=dict)
    cost: float | None = None
    bound: float | None = None
    count: int | None = field(default=None, kw_only=True)
    row: list[Any] | None = None
    unread: Mapping[int, Any] = field(default_factory=dict, kw_only=True)
    prediction: Hashable = None
    names: tuple[str, ...] = ()
    question: Mapping[str, Any] = field(default_factory=dict)
    property_name: str | None = detail("property")
    side: str | None = detail("side")
    other_details: Mapping[str, Any] = field(default_factory=dict, kw_only=True)
    solver: str = ""
    seconds: float = 0.0

    def __init_subclass__(cls) -> None:
        _SUBCLASSES.update(dict.fromkeys(vars(cls).get("KINDS", ()), cls))

    def __post_init__(self) -> None:
        if self.scope.after is not None:
            # Without this mark, an instance that is passed back would be taken for a raw row.
            vars(self).update(
                row=self.row and Transformed(self.row),
                instance=self.instance and as_answer(self.instance),
                witnesses=list(map(as_answer, self.witnesses)),
                values={name: as_answer(own) for name, own in self.values.items()},
            )

    @property
    def final(self) -> bool:
        """Whether the search ran to its end."""
        return self.status in (Status.SOLVED, Status.NO_SOLUTION)

    @property
    def is_rule(self) -> bool:
        """Whether the answer reads as "if every condition of `rule` holds, then `outcome`"."""
        return bool(self.outcome and self.holds) and self.instance is None

    @property
    def possibly_missing(self) -> tuple[str, ...]:
        """The features for which the claim covers a missing value."""
        return self.scope.possibly_missing

    @property
    def assumptions(self) -> tuple[str, ...]:
        """The background knowledge that the answer rests on."""
        return self.scope.assumptions

    @property
    def details(self) -> dict[str, Any]:
        """The fields that are particular to this kind of result, by the keys that save them."""
        details = {}
        for name, about in self._detail_fields().items():
            value = getattr(self, name)
            if about["always"] or value != about["empty"]:
                details[about["key"]] = value
        return details | dict(self.other_details)

    def conditions(self) -> list[str]:
        """Write the rule's conditions as they are printed.

        Returns
        -------
        list of str
            One condition for each of `features`. Every value that meets it is in `rule`.

        Examples
        --------
        >>> import xailogic as xl
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier().fit([[20], [41]], ["no", "yes"])
        >>> xl.Explainer(xl.load(tree, integers=["x0"])).reason([45]).conditions()
        ['x0 >= 31']
        """
        return [extent.describe(*printing) for extent, printing in self._printing()]

    def _printing(self) -> Iterator[tuple[Extent, tuple[Any, int | None]]]:
        """Pair each extent of the rule with the row's value and its decimal places."""
        for index, extent in zip(self.indices, self.rule, strict=False):
            value = self.row[index] if self.row else None
            yield extent, (value, self.decimals.get(extent.feature.name))

    def table(self) -> list[list[str]]:
        """Set the answer's instances side by side.

        Returns
        -------
        list of list of str
            A header, and then a line for each feature. It is empty if there are no instances.

        Examples
        --------
        >>> import xailogic as xl
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier().fit([[20], [41]], ["no", "yes"])
        >>> xl.Explainer(xl.load(tree, integers=["x0"])).counterfactual([45]).table()
        [['feature', 'from', 'to'], ['x0', '45', '30']]
        """
        if self.instance is not None and self.row is not None:
            changes = [(self.names[i], self.row[i], self.instance[i]) for i in self.indices]
            return [["feature", "from", "to"], *(list(map(plain, change)) for change in changes)]
        columns = self._redacted()._columns()
        for texts in columns.values():
            for index in self.unread:
                texts[index] = "_" if texts[index] == "_" else NOT_READ
        lines = [
            [plain(name), *texts]
            for name, *texts in zip(self.names, *columns.values(), strict=False)
            if any(text != "_" for text in texts)
        ]
        return [["feature", *columns], *lines] if lines else []

    def _columns(self) -> dict[str, list[str]]:
        """Write each instance of the table under its heading, with "_" for undefined."""
        columns = {}
        if self.witnesses and self.row is not None and self.row not in self.witnesses:
            columns["row"] = list(map(plain, self.row))
        for number, witness in enumerate(self.witnesses, 1):
            heading = "witness" if len(self.witnesses) == 1 else f"witness {number}"
            columns[heading] = list(map(plain, witness))
        return columns

    def _redacted(self) -> Self:
        """Return a copy that has placeholders for the row's values in the `unread` features."""
        return replace(self, **self._redacted_fields()) if self.unread else self

    def _redacted_fields(self) -> dict[str, Any]:
        """Return the fields that may repeat a row's values, with placeholders in them."""
        question = dict(self.question)
        if "bindings" in question:
            rows = question["bindings"].items()
            question["bindings"] = {name: self._with_placeholders(row) for name, row in rows}
        return {
            "row": self.row and self._with_placeholders(self.row),
            "instance": self.instance and self._with_placeholders(self.instance),
            "witnesses": list(map(self._with_placeholders, self.witnesses)),
            "values": {name: self._with_placeholders(own) for name, own in self.values.items()},
            "question": question,
        }

    def _with_placeholders(self, instance: Sequence[Any]) -> list[Any]:
        """Replace the values of the `unread` features. A missing or undefined one stays so."""
        replaced = list(instance)
        for index, placeholder in self.unread.items():
            if not (is_missing(instance[index]) or instance[index] == NOT_READ):
                replaced[index] = placeholder
        return replaced

    def remarks(self) -> list[str]:
        """Write what the text shows under the rule or the table.

        Returns
        -------
        list of str
            The lines for the details, the scope and the assumptions.

        Examples
        --------
        >>> import xailogic as xl
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier().fit([[20], [41]], ["no", "yes"])
        >>> xl.Explainer(tree, assume="x.x0 >= 18").monotonicity("x0").remarks()
        ['scope: with no value missing', 'assuming: x.x0 >= 18']
        """
        return display.note_lines(self.layout().notes)

    @property
    def scope_line(self) -> str:
        """The limits of `scope` that could matter to this answer, in words; empty if none could."""
        if not self._claims_all():
            return self.scope.columns_line
        line = self.scope.line(self._fixed_features())
        if self.is_rule and any(extent.needs_float64(*how) for extent, how in self._printing()):
            # A value on a printed bound could cross the model's threshold if it were in float32.
            return f"in float64, {line}" if line else "in float64"
        return line

    def _claims_all(self) -> bool:
        """Tell whether the answer claims something of a whole set of instances.

        A witness does not: it refutes a property in any scope that holds it.
        """
        refuted = self.holds is False and bool(self.witnesses)
        return not refuted and (self.status is not Status.UNKNOWN or bool(self.bound))

    def _fixed_features(self) -> Collection[str]:
        """List the features whose values the answer itself pins down."""
        return ()

    @property
    def meaning(self) -> list[str]:
        """Sentences that explain the answer to a reader who does not know the field's terms."""
        if self.instance is None:
            return []
        return [f"With the changes below and no others, it has {self.outcome}."]

    def layout(self) -> Layout:
        """Collect the parts that the text and the HTML show.

        Returns
        -------
        Layout
            The summary, the rule or table, and the notes.

        Examples
        --------
        >>> import xailogic as xl
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier().fit([[20], [41]], ["no", "yes"])
        >>> xl.Explainer(xl.load(tree, integers=["x0"])).reason([45]).layout().rule
        [('IF', 'x0 >= 31'), ('THEN', 'class = yes')]
        """
        rule = []
        if self.is_rule:
            first, *others = self.conditions() or ["anything"]
            rule = [("IF", first), *(("AND", text) for text in others), ("THEN", self.outcome)]
        # A rule already shows the one partial instance that it is made of.
        table = [] if self.is_rule and len(self.cells) < 2 else self.table()
        header, lines, alike = table[:1], table[1:], []
        if self.witnesses and len(lines) > _LONG_TABLE and any(map(display.differs, lines)):
            alike = [(line[0], line[1]) for line in lines if not display.differs(line)]
            lines = list(filter(display.differs, lines))
        notes = self._notes()
        if scope := self.scope_line:
            notes.append(("scope", scope))
        notes += [("assuming", plain(assumption)) for assumption in self.assumptions]
        return Layout(
            self.summary,
            rule=rule,
            ranking=self._ranking(),
            table=header + lines if lines else [],
            compares=bool(self.witnesses),
            alike=alike,
            notes=notes,
        )

    def _ranking(self) -> list[tuple[str, str]]:
        """List the items of a numbered list, each as a name and a sentence."""
        return []

    def _notes(self) -> list[Note]:
        """Write the details. A subclass overrides `_note` for those that need their own words."""
        notes = (self._note(key, value) for key, value in self.details.items())
        return [note for note in notes if note is not None]

    def _note(self, key: str, value: Any) -> Note | None:
        """Write one detail, or return None if the text shows it in some other way."""
        return None if key == "side" else display.note(plain(key), value)

    @property
    def one_line(self) -> str:
        """The answer without its summary, for a cell of a table; empty if it has no such part."""
        if self.rule and self.instance is None:
            return " AND ".join(self.conditions())
        if ranking := self._ranking():
            return " | ".join(f"{name}: {sentence}" for name, sentence in ranking)
        joint = ", " if self.instance is None else " -> "
        return " | ".join(f"{name}: {joint.join(values)}" for name, *values in self.table()[1:])

    def __str__(self) -> str:
        return display.text(self.layout())

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return display.notebook([self.layout()])

    def to_dict(self) -> dict[str, Any]:
        """Convert the result to values that strict JSON can hold.

        A missing value becomes the text "NaN", and an undefined one None. Where an instance holds
        "Infinity" or "-Infinity" for a number, the key "infinite" lists the feature. Dates are
        ISO 8601 text, and "dates" lists their features. The features that nothing reads hold
        placeholders, which "placeholders" lists by name.

        Returns
        -------
        dict
            The fields, and the version of the format under "format".

        Examples
        --------
        >>> import xailogic as xl
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier().fit([[20], [41]], ["no", "yes"])
        >>> saved = xl.Explainer(tree).reason([45]).to_dict()
        >>> saved["format"], saved["features"]
        (1, ['x0'])
        """
        redacted = self._redacted()
        saved = {name: getattr(redacted, name) for name in _SAVED_AS_THEY_ARE}
        if self.unread:
            saved["placeholders"] = {self.names[i]: value for i, value in self.unread.items()}
        saved["scope"] = self.scope.saved
        saved["rule"] = [saved_extent(extent, *printing) for extent, printing in self._printing()]
        saved["cells"] = {
            name: [
                cell and saved_extent(cell, value)
                for cell, value in zip(cells, redacted.values[name], strict=True)
            ]
            for name, cells in self.cells.items()
        }
        return {"format": FORMAT, **jsonable(saved), **redacted._features_beyond_json()}

    def _features_beyond_json(self) -> dict[str, list[str]]:
        """List the features that are infinite or a date somewhere in the answer."""
        infinite, dates = set(), set()
        for instance in (self.row, self.instance, *self.witnesses, *self.values.values()):
            for name, value in zip(self.names, instance or (), strict=False):
                if isinstance(value, _FLOATS):
                    if math.isinf(value):
                        infinite.add(name)
                elif isinstance(value, _DATES):
                    dates.add(name)
        found = {"infinite": infinite, "dates": dates}
        return {key: sorted(names) for key, names in found.items() if names}

    @staticmethod
    def from_dict(saved: Mapping[str, Any]) -> "Result":
        """Rebuild a result from what `to_dict` gave, in this release or an earlier one.

        Parameters
        ----------
        saved : mapping
            The saved values. Keys that are no part of a result are ignored.

        Returns
        -------
        Result
            An instance of the subclass for the result's kind.

        Raises
        ------
        DataError
            If the values are damaged, or have an unknown format.

        Examples
        --------
        >>> import xailogic as xl
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier().fit([[20], [41]], ["no", "yes"])
        >>> saved = xl.Explainer(tree).attribution([45]).to_dict()
        >>> xl.Result.from_dict(saved).shares
        {'x0': 1.0}
        """
        version = saved.get("format") if isinstance(saved, Mapping) else None
        if version != FORMAT:
            raise DataError(f"a saved result has format {FORMAT}, and this has {version!r:.40}")
        try:
            subclass, reader = class_for(saved["kind"]), ValueReader(saved)
            own = subclass._restored_details(saved.get("details", {}), reader)
            result = subclass(**_restored_fields(saved, reader), **own)
            # Showing it visits every field, so that damage is found here and not later.
            display.html(result.layout())
        except _DAMAGE as error:
            raise DataError(f"the saved result is damaged: {error!r:.120}") from None
        return result

    @classmethod
    @cache
    def _detail_fields(cls) -> dict[str, Mapping[str, Any]]:
        """Map the name of each field that `detail` declared to what `detail` was told."""
        return {own.name: own.metadata for own in fields(cls) if "key" in own.metadata}

    @classmethod
    def _restored_details(cls, saved: Mapping[str, Any], reader: ValueReader) -> dict[str, Any]:
        """Turn saved `details` back into fields."""
        names = {about["key"]: name for name, about in cls._detail_fields().items()}
        restored = {names[key]: value for key, value in saved.items() if key in names}
        others = {key: value for key, value in saved.items() if key not in names}
        return restored | {"other_details": others}

    def _claim(self, writer: ClaimWriter) -> Claim:
        """Write the claim that a certificate makes of this result."""
        raise QueryError(f"the kind {self.kind} has no certificate")


def class_for(kind: str) -> type[Result]:
    """Return the subclass of `Result` that a kind of question gives."""
    return _SUBCLASSES.get(kind, Result)


def _restored_fields(saved: Mapping[str, Any], reader: ValueReader) -> dict[str, Any]:
    """Give the fields that every result has their own types back."""
    given = {own.name: saved[own.name] for own in fields(Result) if own.name in saved}
    for name in ("features", "indices", "names"):
        given[name] = tuple(given.get(name, ()))
    for name in ("row", "instance"):
        if given.get(name) is not None:
            given[name] = reader.instance(given[name])
    for name in ("cost", "bound"):
        if isinstance(given.get(name), str):
            given[name] = float(given[name])
    return given | {
        "status": Status(given["status"]),
        "scope": _restored_scope(saved),
        "unread": {
            given["names"].index(name): reader.value(name, value)
            for name, value in saved.get("placeholders", {}).items()
        },
        "rule": tuple(restored_extent(extent, reader) for extent in given.get("rule", ())),
        "witnesses": list(map(reader.instance, given.get("witnesses", ()))),
        "values": {name: reader.instance(own) for name, own in given.get("values", {}).items()},
        "cells": {
            name: [cell and restored_extent(cell, reader) for cell in cells]
            for name, cells in given.get("cells", {}).items()
        },
    }


def _restored_scope(saved: Mapping[str, Any]) -> Scope:
    """Read a result's scope. Where none was saved, only its missing values are known."""
    missing, assumptions = tuple(saved.get("possibly_missing", ())), saved.get("assumptions", ())
    if "scope" in saved:
        return Scope.from_saved(saved["scope"], missing, assumptions)
    present = dict.fromkeys(name for name in saved.get("names", ()) if name not in missing)
    limit = Limit(LimitKind.PRESENT, Origin.DEFAULT, present, missing)
    return Scope((limit,) if present else (), missing, tuple(assumptions))
