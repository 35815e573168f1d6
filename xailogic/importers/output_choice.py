"""The argument `output` of `load`, which picks one of a regressor's outputs or quantiles."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from xailogic.errors import ModelError
from xailogic.importers.imported import Imported
from xailogic.models.model import Model, altered
from xailogic.models.output_names import UNNAMED, marker
from xailogic.models.outputs import REGRESSION, scored
from xailogic.models.sums import Cutoffs, Ensemble, ScoredTree
from xailogic.models.trees import Trees

UNCHOSEN = Cutoffs((), (0,))
"""The cut-offs of a regressor with several scores, which are no classes, until one is chosen."""
POINTS = "points"
"""The output of a scorecard that is the sum of its points."""


@dataclass
class OutputChoice:
    """What the user asked for, and the name of the output once an importer has found it."""

    key: int | float | str | None = None
    """A position from 0, a quantile between 0 and 1, or `POINTS`."""
    found: str | None = None
    column: int = 0
    """The position of the output that was found."""
    cutoffs: tuple[object, ...] = ()
    """The arguments `above` and `below`."""

    @property
    def has_large_cutoff(self) -> bool:
        """Whether a cut-off is given that no probability could have."""
        levels = [float(level) for level in self.cutoffs if isinstance(level, numbers.Real)]
        return any(not 0 <= level <= 1 for level in levels)

    def position(self, count: int, quantiles: Sequence[float] = ()) -> int:
        """Return the position of the wanted one among `count` outputs, or raise a ModelError."""
        key = 0 if self.key is None and count == 1 else self.key
        for position, quantile in enumerate(quantiles):
            if isinstance(key, float) and math.isclose(key, quantile, rel_tol=1e-6):
                key = position
        if isinstance(key, numbers.Integral) and not isinstance(key, bool) and key in range(count):
            position = self.column = int(key)
            self.found = f"{quantiles[position]:.6g} quantile" if quantiles else f"output {key}"
            return position
        choices = f"a position from 0 to {count - 1}"
        if quantiles:
            choices += f", or one of the quantiles {', '.join(f'{q:.6g}' for q in quantiles)}"
        wrong = "" if key is None else f", and not {self.key!r:.40}"
        raise ModelError(
            f"the model has {count} outputs; pick one with output= or --output-key:"
            f" {choices}{wrong}"
        )

    def named(self, model: Model, name: str | None) -> Model:
        """Give a loaded regressor its output's name. Refuse a choice that no importer took up."""
        if self.found is None and self.key not in (None, 0):
            raise ModelError(
                f"output={self.key!r:.40} picks one of a regressor's several outputs, and this"
                " model has no such output. To name a regressor's output, give output_name"
            )
        if name is None and self.found is None:
            return model
        if not model.inner.is_regressor:
            raise ModelError("output_name names a regressor's output, and this is a classifier")
        if name is not None and not (isinstance(name, str) and name.strip() and name.isprintable()):
            raise ModelError(f'output_name must be text such as "price", not {name!r:.40}')
        return altered(model, classes=marker(name or self.found or UNNAMED))


def one_output(
    imported: Imported, choice: OutputChoice, quantiles: Sequence[float] = ()
) -> Imported:
    """Cut a regressor with several scores down to the chosen one. Leave other models alone."""
    model, source = imported.model, imported.source
    body = scored(model.inner.body)
    if model.classes != REGRESSION or not isinstance(body, Ensemble):
        return imported
    if len(body.base) == 1:
        if quantiles and choice.key is not None:
            choice.position(1, quantiles)
        return imported
    position = choice.position(len(body.base), quantiles)
    single = _one_score(body, position)
    is_tree = isinstance(model.inner.body, ScoredTree)
    model = altered(model, body=ScoredTree.of(single) if is_tree else single)
    if source is not None:
        source = replace(source, labelling=lambda outputs: np.asarray(outputs)[:, position])
    return replace(imported, model=model, source=source)


def _one_score(body: Ensemble, score: int) -> Ensemble:
    """Keep the trees and the leaves' values that add to one score."""
    trees, values = body.trees, body.values
    if values.shape[1] > 1:
        values = values[:, [score]]
    else:
        roots = trees.roots[body.group == score]
        trees, old = Trees.build(roots, trees.test, trees.low, trees.high)
        values = values[old]
    link = replace(body.link, offsets=body.link.offsets[score : score + 1])
    return Ensemble(trees, values, np.zeros(len(trees), np.int64), body.base[[score]], link)
