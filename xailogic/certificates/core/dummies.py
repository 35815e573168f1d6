"""The claim that a model is monotone in one 0/1 column, or *dummy*, of a one-hot group.

No instance can raise one dummy alone, so the other columns of its group make way for it. The claim
has one case for each category that the instance can come from.
"""

from collections.abc import Iterator
from typing import Any

from xailogic.certificates.core.absences import Absence, Argument, NoFall, NoPair
from xailogic.certificates.core.claims import Claim
from xailogic.certificates.core.features import Box
from xailogic.certificates.core.parsing import fields, require, typed
from xailogic.certificates.core.properties import Pairs


class _Switches(Pairs):
    """The pairs that differ only in one group, and of which just the second has a 1 in `raised`."""

    def __init__(self, claim: Claim, name: Any, group: Any, *limit: Any) -> None:
        super().__init__(claim, group, *limit)
        self.raised = claim.model.place(name)
        stated = [exact for columns, exact in claim.scope.one_hot if columns == self.features]
        require(stated and self.raised in self.features, "the scope has no such one-hot group")
        self.origins: list[int | None] = [f for f in self.features if f != self.raised]
        """The columns in which the first instance can have its 1. `None` stands for all zeros."""
        if not any(stated):
            self.origins.append(None)

    def _absences(self, name: str) -> Iterator[tuple[str, Absence]]:
        model, instances = self.model, self.instances
        shared = model, instances.space, instances.constraints, self.features, 0, self.gap
        for origin in self.origins:
            case = "from zeros" if origin is None else f"from column {origin}"
            if self.measured != "output":
                yield f"{name} {case}", NoPair(*shared, self._box(origin, self.direction))
                continue
            for output, sense in zip(model.output_names, self._senses(), strict=True):
                if sense:
                    absence = NoFall(*shared, self._box(origin, sense), output)
                    yield f"the gap of output {output} {case}", absence

    def _box(self, origin: int | None, sense: int) -> Box:
        """Fix the group in both instances. With a `sense` of -1, the raised one comes first."""
        before, after = (origin, self.raised) if sense > 0 else (self.raised, origin)
        axes, box = self.instances.space.axes, {}
        for copy, feature in enumerate(self.features, len(axes)):
            box[feature] = 1 << axes[feature].cell(float(feature == before))
            box[copy] = 1 << axes[feature].cell(float(feature == after))
        return box


def monotonicity(claim: Claim) -> Argument:
    """Argue about switching to one dummy from any other category of its group."""
    keys = "feature", "group", "increasing", "gap", "measure"
    name, group, increasing, gap, measured = fields(claim.question, "the question", *keys)
    direction = 1 if typed(increasing, bool, "increasing") else -1
    pairs, model = _Switches(claim, name, group, direction, gap, measured), claim.model
    raised, columns = model.features[pairs.raised], model.features_text(pairs.features)
    change = f"raising {raised} from 0 to 1 while changing only {columns}"
    return pairs.argument(change, "monotonicity")
