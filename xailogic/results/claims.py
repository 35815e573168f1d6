"""What a result needs in order to write its own claim for a certificate.

A result knows what it claims, and the prover knows how to find evidence. So each result calls one
method of a `ClaimWriter`, which the prover implements.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from xailogic.features.extents import Extent

Claim = dict[str, Any]
"""One statement and its evidence, as JSON values."""


class ClaimWriter(Protocol):
    """Writes one result's claim. It already has the result's row, question and scope."""

    def reason(
        self, rule: Mapping[int, Extent] | None, *, widest: bool = False, lightest: bool = False
    ) -> Claim:
        """Claim that a rule is a minimal reason, or with `None` that there is no reason."""

    def listing(self, kind: str, sets: Sequence[Sequence[str]]) -> Claim:
        """Claim that some sets of features are all the minimal "reasons" or "contrasts"."""

    def ranking(
        self, entries: Sequence[tuple[str, Sequence[str], Sequence[Any]]], complete: bool
    ) -> Claim:
        """Claim a ranking, given each entry's feature, contrast and witness."""

    def nearest(
        self, changes: Mapping[str, Any] | None, distance: float | None, bound: float | None
    ) -> Claim:
        """Claim that a change reaches the goal and none is nearer than `bound`, or none does."""

    def robustness(self, witness: Sequence[Any] | None) -> Claim:
        """Claim that no change within the radius gives another class, or that the witness does."""

    def fairness(self, witnesses: Sequence[Sequence[Any]] | None) -> Claim:
        """Claim that the model is fair, or that the witnesses refute it."""

    def monotonicity(self, witnesses: Sequence[Sequence[Any]] | None) -> Claim:
        """Claim that the model is monotone, or that the witnesses refute it."""

    def rule(self, witnesses: Sequence[Sequence[Any]] | None) -> Claim:
        """Claim that the model obeys a rule, or that the witness refutes it."""

    def query(self, holds: bool, values: Mapping[str, Sequence[Any]], cost: float | None) -> Claim:
        """Claim a formula's truth, or values for its free variables."""
