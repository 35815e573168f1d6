"""Writing the statement of a claim: its row, scope, question and answer, all in parsed form.

A result's options are the user's own words and shorthands. Here each is spelled out, so that the
checker needs no query parser and no defaults. An option that no method takes is refused, since it
could change what the answer means.
"""

import math
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from xailogic.certificates.core import features as core
from xailogic.certificates.core.changes import Changes
from xailogic.certificates.core.claims import Claim as ReadClaim
from xailogic.certificates.core.claims import Instances
from xailogic.certificates.core.distance import FAR
from xailogic.certificates.core.parsing import Rejected, require, typed
from xailogic.certificates.library import written_constraint
from xailogic.dtfoil.language.knowledge import constraints
from xailogic.encode.weights import feature_weights
from xailogic.features.conditions import Condition
from xailogic.features.extents import Extent
from xailogic.features.feature import locate, locate_all
from xailogic.features.space import Axis
from xailogic.models.model import Model
from xailogic.models.outputs import scored
from xailogic.pairs import Measure
from xailogic.pairs.output_order import ranked_model
from xailogic.prover.proofs import as_checked
from xailogic.results.claims import Claim
from xailogic.rows import Row
from xailogic.rows.containers import FullValues

Values = Sequence[Any] | Mapping[str, Any]
"""An instance in the user's values: all of them, or by name those that are not the row's."""

_UNSTATED = ("minimum", "limit", "smallest", "data", "population", "columns", "favourable")
"""Options that choose among answers or add to them, and that the statement says enough about."""


@dataclass(frozen=True)
class Asked:
    """What was asked, as a result or a certificate of an earlier format records it."""

    options: Mapping[str, Any]
    row: Sequence[Any] | None = None
    prediction: Hashable = None
    missing: Collection[str] = ()
    """The features that had a cell for a missing value."""
    ranges: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """The least value, greatest value and decimal places that a change may give some numbers."""
    choices: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """The codes that a change may give some other features."""
    unseen: Collection[str] = ()
    """Features that had a cell for an unseen category, although no text or instance names one."""
    names_widen_scope: bool = True
    """Whether a missing value or an unseen category that a text names is in scope."""
    placeholders: Sequence[str] = ()
    """The features in which `row` holds a placeholder, since nothing reads them."""


class Statement:
    """Writes one claim, without its evidence. Its methods are those of `ClaimWriter`."""

    def __init__(self, model: Model, asked: Asked) -> None:
        self.model, self.checked, self.asked = model, as_checked(model), asked
        self.names = model.inner.columns.names
        self.options = {key: own for key, own in asked.options.items() if key not in _UNSTATED}
        self.missing = set(locate_all(model.features, asked.missing))
        self.unseen = set(locate_all(model.features, asked.unseen))
        self.row = None
        if asked.row is not None:
            require(len(asked.row) == len(self.names), "the row has the wrong number of values")
            self.row = [self._code(index, value) for index, value in enumerate(asked.row)]

    def _code(self, index: int, value: Any) -> float:
        """Return a value's code. A column that nothing reads is "(any)", whatever it holds."""
        feature = self.model.features[index]
        is_unread = feature.is_ignored or feature.intake.dropped
        if is_unread and feature.name not in str(self.asked.options):
            return 0.0
        return feature.encode(value)

    def read_row(self) -> Row:
        """Return the row as the library holds one."""
        assert self.row is not None and self.asked.row is not None
        return Row(FullValues(self.asked.row), np.array(self.row), np.ones(len(self.row), bool))

    def value(self, index: int, code: float) -> Any:
        """Return a code as a claim writes it. A missing or unseen one thereby enters the scope."""
        feature = self.checked.features[index]
        if math.isnan(code):
            self.missing.add(index)
            return core.MISSING
        if feature.kind != "categorical":
            is_whole = code.is_integer() and (feature.integer or feature.kind == "boolean")
            return core.INFINITIES.get(code, int(code) if is_whole and abs(code) < 2**53 else code)
        if code < len(feature.categories):
            return feature.categories[int(code)]
        self.unseen.add(index)
        return core.UNSEEN

    def instance(self, values: Values) -> dict[str, Any]:
        """Return an instance as a claim writes it: by the values that are not the row's."""
        named = (
            values if isinstance(values, Mapping) else dict(zip(self.names, values, strict=True))
        )
        written = {}
        for name, value in named.items():
            index = self.checked.places[name]
            code = self._code(index, value)
            # Comparing the texts makes a missing value equal to itself.
            if self.row is None or repr(code + 0.0) != repr(self.row[index] + 0.0):
                written[name] = self.value(index, code)
        return written

    def _features(self, option: str) -> list[str]:
        return self._named(self.options.pop(option, ()))

    def _named(self, keys: Any) -> list[str]:
        return [self.names[index] for index in sorted(set(locate_all(self.model.features, keys)))]

    def _labels(self, indices: Iterable[int]) -> list[Any]:
        return [self.checked.classes[index] for index in sorted(indices)]

    def _classes(self, option: str) -> list[Any]:
        """Return the class that an option names, or else all but the row's own."""
        if option in self.options:
            return self._labels([self.model.inner.class_index(self.options.pop(option))])
        return self._labels(
            self.model.inner.classes_but(self.model.inner.class_index(self.asked.prediction))
        )

    def _weights(self) -> dict[str, float]:
        weights = feature_weights(self.model.features, self.options.pop("weights", None)).tolist()
        return {name: own for name, own in zip(self.names, weights, strict=True) if own != 1}

    def _constraints(self, option: str, widens: bool = True) -> list[dict[str, Any]]:
        """Parse an option's text or texts. With `widens`, values that they name are in scope."""
        given = self.options.pop(option, [])
        row = self.read_row() if given and option == "where" else None
        parsed = []
        for text in [given] if isinstance(given, str) else typed(given, list, f"`{option}`"):
            for stated in constraints(typed(text, str, f"`{option}`"), self.model, row):
                parsed.append(written_constraint(stated.constraint, self.names))
                if widens and self.asked.names_widen_scope:
                    self.missing.update(getattr(stated, "missing", ()))
                    self.unseen.update(getattr(stated, "unseen", ()))
        return parsed

    def claim(self, kind: str, question: Any, answer: Any, is_change: bool = False) -> Claim:
        """Put a claim together, once the question has taken all the options that it knows."""
        assumed, row = self._constraints("assume", widens=not is_change), None
        groups = self.options.pop("dummies", [])
        for option in self.options:
            raise Rejected(f"an answer with the option {option!r:.40} has no certificate")
        if self.row is not None:
            (label,) = self._labels([self.model.inner.class_index(self.asked.prediction)])
            row = {"values": list(map(self.value, range(len(self.row)), self.row)), "class": label}
            if self.asked.placeholders:
                row["placeholders"] = list(self.asked.placeholders)
        scope = {
            "missing": [self.names[index] for index in sorted(self.missing)],
            "unseen": [self.names[index] for index in sorted(self.unseen)],
            "assume": assumed,
            "one-hot": groups,
            "changes": self._allowed_changes() if is_change else {},
        }
        statement = {"row": row, "scope": scope, "question": question, "answer": answer}
        return {"kind": kind, **statement, "examples": [], "proofs": {}}

    def _allowed_changes(self) -> dict[str, Any]:
        allowed: dict[str, Any] = {
            name: dict(zip(("least", "greatest", "decimals"), limits, strict=True))
            for name, limits in self.asked.ranges.items()
        }
        for name, codes in self.asked.choices.items():
            index = self.checked.places[name]
            unseen = [len(self.model.features[index].categories)] if index in self.unseen else []
            allowed[name] = [self.value(index, float(code)) for code in sorted({*codes, *unseen})]
        return allowed

    def reason(
        self, rule: Mapping[int, Extent] | None, *, widest: bool = False, lightest: bool = False
    ) -> Claim:
        """Claim that a rule is a minimal reason, or with `None` that there is no reason."""
        claim = self.reason_question(widest, lightest)
        if rule is None:
            return claim
        instances = Instances(ReadClaim(self.checked, claim))
        cells = {}
        for index, extent in rule.items():
            own, checked = 1 << instances.row_cells[index], instances.space.axes[index]
            axis = Axis(self.model.features[index], checked.cuts, checked.missing)
            cells[index] = own if extent == axis.extent(own) else axis.touched(extent)
        return self.with_rule(claim, instances, cells)

    def reason_question(self, widest: bool, lightest: bool) -> Claim:
        """Claim that there is no reason. `with_rule` turns that into the claim of one."""
        weights = self._weights()
        question = {
            "classes": self._classes("against"),
            "exclude": self._features("exclude"),
            "rank": list(map(self._named, self.options.pop("rank", []))),
            "weights": weights if lightest else {},
        }
        return self.claim(
            "reason", question, {"rule": None, "widest": widest, "lightest": lightest}
        )

    def with_rule(self, claim: Claim, instances: Instances, cells: core.Box) -> Claim:
        """Return a claim about reasons, with the rule that some features lie in these cells."""
        conditions = (instances.space.axes[f].condition(f, own) for f, own in sorted(cells.items()))
        rule = [written_constraint(Condition(*own), self.names) for own in conditions]
        return {**claim, "answer": {**claim["answer"], "rule": rule}}

    def listing(self, kind: str, sets: Sequence[Sequence[str]]) -> Claim:
        """Claim that some sets of features are all the minimal "reasons" or "contrasts"."""
        self.options.pop("weights", None)
        classes = self._classes("against" if "against" in self.options else "target")
        question = {"classes": classes, "exclude": self._features("exclude")}
        return self.claim(kind, question, {"sets": list(map(self._named, sets))})

    def ranking(
        self, entries: Sequence[tuple[str, Sequence[str], Values]], complete: bool
    ) -> Claim:
        """Claim a ranking, given each entry's feature, contrast and witness."""
        question = {
            "classes": self._classes("target"),
            "exclude": self._features("exclude"),
            "groups": list(map(self._named, self.options.pop("groups", {}).values())),
        }
        ranking = [{"feature": name, "contrast": self._named(own)} for name, own, _ in entries]
        witnesses = [self.instance(witness) for *_, witness in entries]
        is_by_harm = self.options.pop("order", None) is not None and bool(entries)
        answer = {"ranking": ranking, "complete": None if is_by_harm else complete}
        claim = self.claim("principal-reasons", question, answer)
        return {**claim, "examples": witnesses}

    def _spell_out_actions(self) -> None:
        """Add the actions to the options `frozen` and `where`, which can say the same."""
        frozen, where = list(self.options.get("frozen", ())), self.options.get("where", [])
        where = [where] if isinstance(where, str) else list(typed(where, list, "`where`"))
        for name, action in self.options.pop("actions", {}).items():
            index = locate(self.model.features, name)
            if action == "fixed" or math.isnan(self.read_row().point[index]):
                frozen.append(name)
            else:
                where.append(f"x[{index}] {'>=' if action == 'up' else '<='} u[{index}]")
        self.options |= {"frozen": frozen, "where": where}

    def _change_question(self) -> dict[str, Any]:
        """Spell out which changes count. No value becomes missing unless `where` names that."""
        self.missing.clear()
        self._spell_out_actions()
        classes, probability = self._classes("target"), self.options.pop("probability", None)
        if probability is not None:
            (label,) = classes
            probability = {"class": label, "at least": probability}
        return {
            "classes": classes,
            "probability": probability,
            "distance": self.options.pop("distance"),
            "weights": self._weights(),
            "frozen": self._features("frozen"),
            "where": self._constraints("where"),
        }

    def nearest(
        self, changes: Mapping[str, Any] | None, distance: float | None, bound: float | None
    ) -> Claim:
        """Claim that a change reaches the goal and none under `bound` does, or that none does."""
        question = self._change_question()
        if changes is None or distance is None or bound is None:
            return self.claim("nearest", question, None, is_change=True)
        instance = self.instance(changes)
        claim = self.claim("nearest", question, None, is_change=True)
        read = Changes(ReadClaim(self.checked, claim))
        actual = read.distance.to(read.instances.read(instance, "the instance"))
        is_stated = math.isclose(actual, distance, rel_tol=1e-9, abs_tol=math.ulp(0))
        require(is_stated, f"its cost should be {actual}")
        bound = min(bound, math.nextafter(actual, math.inf))
        return {**claim, "answer": {"instance": instance, "distance": actual, "bound": bound}}

    def robustness(self, witness: Values | None) -> Claim:
        """Claim that no change within the radius gives another class, or that the witness does."""
        question = {**self._change_question(), "radius": self.options.pop("radius")}
        answer = None if witness is None else {"instance": self.instance(witness)}
        if question["radius"] in (math.inf, "Infinity"):
            # No radius in a claim is infinite. Without a witness, no change at all has to be shown.
            if witness is None:
                del question["radius"]
                return self.claim("nearest", question, None, is_change=True)
            question["radius"] = math.nextafter(FAR, 0)
        return self.claim("robustness", question, answer, is_change=True)

    def _refutation(self, witnesses: Sequence[Values] | None) -> dict[str, Any] | None:
        return None if witnesses is None else {"witnesses": list(map(self.instance, witnesses))}

    def _gap(self) -> dict[str, Any]:
        """Spell out what a gap limits: the outputs, if there are any, or places of the class."""
        if self.model.inner.is_regressor:
            self.options.setdefault("gap", 0)
        if "gap" not in self.options:
            return {"gap": 0, "measure": "class"}
        gap, measure = self.options.pop("gap"), Measure.of(self.model)
        counts_places = measure is None or (gap >= 1 and measure.is_probability)
        return {"gap": gap, "measure": "class" if counts_places else "output"}

    def fairness(self, witnesses: Sequence[Values] | None) -> Claim:
        """Claim that the model is fair, or that the witnesses refute it."""
        question = {"features": self._features("features"), **self._gap()}
        return self.claim("fairness", question, self._refutation(witnesses))

    def monotonicity(self, witnesses: Sequence[Values] | None) -> Claim:
        """Claim that the model is monotone, or that the witnesses refute it."""
        question = {
            "feature": self.names[locate(self.model.features, self.options.pop("feature"))],
            "increasing": typed(self.options.pop("increasing", True), bool, "increasing"),
            **self._gap(),
        }
        if self.options.pop("order", None) == "output" and question["measure"] == "class":
            # The checker orders the bands by the score, and the output may fall as that rises.
            ranked = ranked_model(self.model)
            body = None if ranked is None else scored(ranked.inner.body)
            if body is not None and body.cutoffs is not None and body.cutoffs.labels[0] > 0:
                question["increasing"] = not question["increasing"]
            question["measure"] = "band"
        if others := self._features("group"):
            question["group"] = group = self._named([question["feature"], *others])
            stated = self.options.get("dummies", [])
            if all(own["features"] != group for own in stated):
                self.options["dummies"] = [*stated, {"features": group, "exactly one": False}]
        kind = "dummy-monotonicity" if others else "monotonicity"
        return self.claim(kind, question, self._refutation(witnesses))

    def rule(self, witnesses: Sequence[Values] | None) -> Claim:
        """Claim that the model obeys a rule, or that the witness refutes it."""
        word = "then" if "then" in self.options else "never"
        given = self.options.pop(word)
        named = set(
            map(self.model.inner.class_index, given if isinstance(given, list) else [given])
        )
        never = named if word == "never" else self.model.inner.classes_but(*named)
        question = {"when": self._constraints("when"), "never": self._labels(never)}
        return self.claim("rule", question, self._refutation(witnesses))

    def query(self, holds: bool, values: Mapping[str, Sequence[Any]], cost: float | None) -> Claim:
        """Claim a formula's truth, or values for its free variables."""
        require("models" not in self.options, "it is about several models")
        # A query's row is among its bindings, and its scope follows from its text.
        self.row = None
        question = {
            "query": self.options.pop("query"),
            "bindings": self._partial_instances(self.options.pop("bindings", {})),
            "assume": self.options.pop("assume", ""),
        }
        answer = {"holds": holds, "values": self._partial_instances(values), "cost": cost}
        self.missing.clear()
        self.unseen.clear()
        return self.claim("query", question, answer)

    def _partial_instances(self, rows: Mapping[str, Sequence[Any]]) -> dict[str, Any]:
        """Write partial instances, in which `None` is undefined, by the values that they define."""
        return {
            variable: self.instance(
                {name: own for name, own in zip(self.names, row, strict=True) if own is not None}
            )
            for variable, row in rows.items()
        }
