"""Rewriting a certificate of format 1 or 2 in the current format, so that it can be checked.

Those formats hold a question as the user typed it. Here it is parsed, as for a new certificate, and
its examples and proofs are carried over. Nothing in this module is trusted: what is certified is
the statement that the checker then prints.
"""

import hashlib
import json
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import partial
from typing import Any

from xailogic.certificates import verify
from xailogic.certificates.core.claims import Claim as ReadClaim
from xailogic.certificates.core.claims import Instances
from xailogic.certificates.core.parsing import (
    VERSION,
    Parts,
    Rejected,
    canonical,
    fields,
    require,
    sha256,
    typed,
)
from xailogic.features.space import mask_of
from xailogic.formats import saved
from xailogic.models.model import Model
from xailogic.models.storage import document, restored
from xailogic.prover.proofs import as_checked, proved
from xailogic.prover.statements import Asked, Statement
from xailogic.results.claims import Claim
from xailogic.solvers import NEVER

_EVIDENCE = "counterexamples", "obstacles", "moves"
_ANSWER_KEYS = (
    *("possibly missing", "prediction", "features", "cost", "rule", "instances", "values"),
    *("sets", "ranking", "no others"),
)


def migrated(old: Parts, reproved: list[str]) -> Parts:
    """Return the parts in the current format. Each claim is migrated when it is asked for.

    The names of the proofs that could not be carried over are appended to `reproved`.
    """
    with verify.blaming("the model"):
        model = saved.read(old.head["model"])
        require(_old_hash(model) == old.head["model hash"], "its hash is not the one stated")
        head = {**old.head, "version": VERSION, "model": document(model)}
        head["model hash"] = sha256(head["model"])
    with verify.blaming("the file"):
        old_digest = hashlib.sha256(canonical(old.head).encode())
        new_digest = hashlib.sha256(canonical(head).encode())

    def claims() -> Iterator[Claim]:
        """Yield each claim in the current format, and add it to the old and the new checksum."""
        for number, given in enumerate(old.claims):
            with verify.blaming(f"claim {number}"):
                old_digest.update(canonical(given).encode())
                claim, names = _with_proofs(model, _OldClaim(model, given))
                new_digest.update(canonical(claim).encode())
            reproved.extend(f"{what} in claim {number}" for what in names)
            yield claim

    def checksum() -> str:
        """Return the new checksum if the old one was right, or else one that cannot match."""
        actual = old_digest.hexdigest()
        if old.head["version"] == 1:
            whole = json.dumps({**old.head, "claims": list(old.claims)}, sort_keys=True)
            actual = hashlib.sha256(whole.encode()).hexdigest()
        return new_digest.hexdigest() if old.checksum() == actual else ""

    return Parts(head, claims(), checksum)


def _old_hash(model: Model) -> str:
    """Return the hash that these formats state, which leaves out how rows are read."""
    parts = document(model)
    for feature in parts["features"]:
        feature.pop("intake", None)
    return hashlib.sha256(json.dumps(parts, separators=(",", ":")).encode()).hexdigest()


def _with_proofs(model: Model, old: "_OldClaim") -> tuple[Claim, list[str]]:
    """Return a claim with its old proofs, or with new ones and their names if those do not fit.

    A distance or a gap is laid out in other cells or trees now, so its proof by splits may not fit.
    """
    claim = {**old.claim(), "proofs": typed(old.proofs, dict, "the proofs")}
    if claim["kind"] not in ("nearest", "robustness") and "gap" not in old.options:
        return claim, []
    if "gap" in old.options and claim["question"]["measure"] == "output":
        claim["proofs"] = {
            what: {**proof, "form": "relaxed splits"} if proof["form"] == "splits" else proof
            for what, proof in old.proofs.items()
        }
    try:
        verify.check_claim(as_checked(model), claim)
    except Rejected:
        # "Nearest" was among float32 numbers. Behind a scaler or on a grid, that skipped far.
        skipped = "domain" in old.question or any(f.float32_differs for f in model.features)
        lenient = old.answer.get("values") == "float32_safe" and skipped
        claim = proved(as_checked(model), claim, NEVER, _in_this_process, lenient)
        return claim, list(claim["proofs"])
    return claim, []


def _in_this_process(function: Callable[..., Any], *arguments: Any, deadline: Any) -> Any:
    """Call a function directly, in place of `isolate.run`, since this is already the worker."""
    return function(*arguments)


def _value(stored: Any) -> Any:
    return None if stored is None else restored(stored, Hashable, "a value")


class _OldClaim:
    """One claim of format 1 or 2."""

    def __init__(self, model: Model, given: Any) -> None:
        keys = "kind", "row", "question", "answer", "proofs"
        self.kind, row, self.question, self.answer, self.proofs = fields(
            given, "the claim", *keys, optional=_EVIDENCE
        )
        self.given, self.options = given, dict(typed(self.question, dict, "the question"))
        (holds,) = fields(self.answer, "the answer", "holds", optional=_ANSWER_KEYS)
        self.holds = typed(holds, bool, "the answer")
        ranges, choices = fields(
            self.options.pop("domain", {"numbers": {}, "codes": {}}), "a domain", "numbers", "codes"
        )
        if self.kind in ("counterfactual", "safe-radius", "robustness"):
            self.options.setdefault("distance", "l0" if self.kind == "counterfactual" else "linf")
        if "bindings" in self.options:
            self.options["bindings"] = self._partial_instances(self.options["bindings"])
        asked = Asked(
            self.options,
            row=None if row is None else list(map(_value, typed(row, list, "the row"))),
            prediction=_value(self.answer.get("prediction")),
            missing=self.answer["possibly missing"],
            ranges=ranges,
            choices=choices,
            names_widen_scope=False,
        )
        self.writer = Statement(model, asked)

    def claim(self) -> Claim:
        """Return the same statement and examples in the current format."""
        writer, answer = self.writer, self.answer
        instances = list(map(self._instance, answer.get("instances", [])))
        witnesses = None if self.holds else instances
        writers: dict[str, Callable[[], Claim]] = {
            "reason": self._reason,
            "minimum-reason": self._reason,
            "inflated-reason": self._reason,
            "reasons": lambda: writer.listing("reasons", answer["sets"]),
            "contrasts": lambda: writer.listing("contrasts", answer["sets"]),
            "principal-reasons": self._ranking,
            "counterfactual": partial(self._nearest, instances),
            "safe-radius": partial(self._nearest, instances),
            "robustness": lambda: writer.robustness(None if self.holds else instances[0]),
            "fairness": partial(writer.fairness, witnesses),
            "monotonicity": partial(writer.monotonicity, witnesses),
            "rule": partial(writer.rule, witnesses),
            "query": self._query,
        }
        require(self.kind in writers, f"a claim of kind {self.kind!r:.40} has no certificate")
        claim = writers[self.kind]()
        listed = [*self.given.get("counterexamples", []), *self.given.get("obstacles", [])]
        examples = [writer.instance(self._instance(example)) for example in listed]
        return {**claim, "examples": [*examples, *self.given.get("moves", [])]}

    def _instance(self, given: Any) -> dict[str, Any]:
        return {name: _value(stored) for name, stored in typed(given, dict, "an instance").items()}

    def _partial_instances(self, given: Mapping[str, Any]) -> dict[str, list[Any]]:
        return {name: list(map(_value, row)) for name, row in given.items()}

    def _reason(self) -> Claim:
        """Restate a claim about a reason, whose rule these formats give as numbers of cells."""
        writer = self.writer
        claim = writer.reason_question("obstacles" in self.given, self.kind == "minimum-reason")
        if not self.holds:
            return claim
        instances, cells = Instances(ReadClaim(writer.checked, claim)), {}
        for name, condition in self.answer["rule"].items():
            feature = writer.checked.places[name]
            exist = set(condition["cells"]) <= set(range(instances.space.axes[feature].size))
            require(exist, "the rule has a cell that does not exist")
            cells[feature] = mask_of(condition["cells"])
        return writer.with_rule(claim, instances, cells)

    def _ranking(self) -> Claim:
        # Each entry's witness is among the counterexamples.
        entries: list[Any] = [(e["feature"], e["contrast"], {}) for e in self.answer["ranking"]]
        return self.writer.ranking(entries, self.answer["no others"])

    def _nearest(self, instances: list[dict[str, Any]]) -> Claim:
        """Restate a counterfactual or a safe radius, whose cost is also its bound."""
        if not instances:
            return self.writer.nearest(None, None, None)
        (instance,) = instances
        claim = self.writer.nearest(instance, self.answer["cost"], self.answer["cost"])
        if claim["question"]["probability"] and "values" not in self.answer:
            # In format 1 a probability stands alone, and the class need not be the target.
            claim["question"]["classes"] = self.writer.checked.classes
        return claim

    def _query(self) -> Claim:
        values = self._partial_instances(self.answer["values"])
        return self.writer.query(self.holds, values, self.answer["cost"])
