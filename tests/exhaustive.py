"""Ground truth by enumerating every combination of cells through a `predict` function."""

import functools
import itertools
import math

import numpy as np

from tests.random_models import all_rows

SOLVERS = ("auto", "clingo", "z3", "pysat")


def stored(value):
    """What becomes of a number in float32, in a spreadsheet, in both, and as a float32's text."""
    single = np.float32(value)
    return [float(single), float(f"{value:.15g}"), float(f"{single:.15g}"), float(str(single))]


@functools.cache
def first_portable(edge, direction):
    """By bisection, the first number of 15 digits from an edge whose copies stay on that side."""
    near, far = edge - direction * (abs(edge) + 1e-44), edge + direction * (abs(edge) + 1e-44)
    for _ in range(120):
        short = float(f"{(middle := (near + far) / 2):.15g}")
        stays = all(direction * (copy - edge) >= 0 for copy in stored(short))
        near, far = (near, middle) if stays else (middle, far)
    return 0.0 if edge == 0 else float(f"{far:.15g}")


class Exhaustive:
    """All that can be said about one row. `predict` is the model's own unless given."""

    def __init__(self, model, row, predict=None):
        self.model, self.row = model, list(row)
        self.predict = predict or model.predict
        point = model.inner.columns.row(row).point
        self.space = model.inner.space.admitting(point)
        self.rows = all_rows(self.space)
        self.labels = np.asarray(self.predict(self.rows))
        self.label = self.predict([self.row])[0]
        self.cells = np.array(list(itertools.product(*map(range, self.space.sizes))))
        self.differs = self.cells != self.space.cells(point)

    def sufficient(self, indices):
        agreeing = ~self.differs[:, list(indices)].any(axis=1)
        return bool((self.labels[agreeing] == self.label).all())

    def minimal(self, indices):
        smaller = ([other for other in indices if other != index] for index in indices)
        return self.sufficient(indices) and not any(map(self.sufficient, smaller))

    def reasons(self):
        """Every subset-minimal reason."""
        features = range(len(self.row))
        subsets = (
            s for size in range(len(self.row) + 1) for s in itertools.combinations(features, size)
        )
        return [subset for subset in subsets if self.minimal(subset)]

    def moves(self, cells, portable=False):
        """How far each feature must move to reach these cells; None if a value would go missing."""
        moves = []
        point = self.model.inner.columns.row(self.row).point
        for axis, code, cell in zip(self.space.axes, point, cells, strict=True):
            if cell == axis.cell(code):
                moves.append(0)
            elif cell > len(axis.cuts):
                return None
            elif axis.feature.kind != "numeric" or math.isnan(code):
                moves.append(1)
            else:
                down = cell < axis.cell(code)
                edge = axis.cuts[cell] if down else axis.cuts[cell - 1]
                if not down:
                    edge = edge + 1 if axis.feature.integer else math.nextafter(edge, math.inf)
                if portable and not axis.feature.integer:
                    edge = first_portable(edge, -1 if down else 1)
                moves.append(abs(edge - code))
        return moves

    def nearest(self, distance="l0", weights=None, target=None, frozen=(), portable=False):
        """The least distance to another class, or to `target`; None if there is none."""
        weights = [(weights or {}).get(index, 1) for index in range(len(self.row))]
        wanted = self.labels != self.label if target is None else self.labels == target
        found = []
        for cells in self.cells[wanted & ~self.differs[:, list(frozen)].any(axis=1)]:
            if (moves := self.moves(cells, portable)) is not None:
                found.append(norm(distance, moves, weights))
        return min(found, default=None)


def norm(distance, moves, weights):
    parts = [w * (bool(m) if distance == "l0" else m) for m, w in zip(moves, weights, strict=True)]
    if distance == "l2":
        return math.sqrt(math.fsum(part * part for part in parts))
    return max(parts) if distance == "linf" else math.fsum(parts)
