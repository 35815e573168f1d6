"""A feature's harm: how much a row's score would gain if that one value were a wanted row's.

This is how lenders choose the reasons for a refusal. The *reference rows* are the rows of the
population to which the model gives a wanted class. One value of the row is replaced by that of each
reference row in turn, and the harm is the mean gain in the score. The score is the *margin*, which
says how far a point is on the side of a class.

The mean needs only a *profile* of the reference rows, and never the rows themselves. For a model
with cells, that is the share of the rows in each cell. For a linear model, it is the mean of what
each feature adds to the scores. A pickle holds the profiles of a few *strata*: the rows of each
class, or of each band of a regressor's output.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from xailogic.algorithms.leverage import codes_at, margin_rises, runs_of
from xailogic.arrays import Floats, Ints
from xailogic.backends.oracle import ChangeScores, Classes, Region, SingleChanges
from xailogic.backends.workspace import Case, Workspace
from xailogic.display import counted
from xailogic.features.space import Space
from xailogic.linear.workspace import LinearCase
from xailogic.models.model import Model
from xailogic.models.sums import Ensemble
from xailogic.population.population import SMALLEST_GROUP, rounded_outwards
from xailogic.population.small_groups import pool_small_groups
from xailogic.solvers.deadline import Deadline

_BANDS = 32
"""A regressor's rows are put in at most this many bands of its output."""
_NOISE = 1e-12
"""A harm below this share of the largest is a rounding error, and counts as none."""
_KEPT_SPACES = 64


class _Values(NamedTuple):
    """One code from each cell of each feature that a model reads, missing and unseen included."""

    features: Ints
    codes: Floats


class Strata(NamedTuple):
    """The profiles of some groups of rows, none of which is small enough to identify anyone."""

    classes: tuple[object, ...]
    """The classes of the model that made the groups."""
    values: _Values
    profiles: Floats
    counts: Ints
    """How many rows of each class each stratum has."""
    outputs: Floats | None
    """For a regressor, the least and the greatest output of each stratum."""


class Reference(NamedTuple):
    """The profile of the rows that a row is compared with, and words for those rows."""

    values: _Values
    profile: Floats
    text: str
    placed: dict[Space, tuple[Floats, Ints]]
    """What `_placed` gave for some spaces."""


_references: WeakKeyDictionary[Workspace, dict[Classes, Reference | None]] = WeakKeyDictionary()


def strata_of(model: Model, points: Floats) -> Strata:
    """Divide some rows by their class, or by a regressor's output, and profile each part."""
    inner, values, ends = model.inner, _values(model), None
    if inner.is_regressor:
        outputs = inner.outputs(points)
        bands = min(_BANDS, max(1, len(points) // SMALLEST_GROUP))
        parts = np.array_split(outputs.argsort(kind="stable"), bands)
        ends = np.array([rounded_outwards(*outputs[part[[0, -1]]].tolist()) for part in parts])
        counts = np.array([[len(part)] for part in parts])
    else:
        labels, width = inner.decide(points), len(model.classes)
        pooling = pool_small_groups(np.bincount(labels, minlength=width).tolist())
        chosen = [*([label] for label in pooling.alone), pooling.pooled]
        parts = [part for own in chosen if (part := np.flatnonzero(np.isin(labels, own))).size]
        counts = np.array([np.bincount(labels[part], minlength=width) for part in parts])
    profiles = np.array([_profile(model, values, points[part]) for part in parts])
    return Strata(tuple(model.classes), values, profiles, counts, ends)


def _values(model: Model) -> _Values:
    """List the codes by which a profile counts rows. Each is a cut or a category, and no row's."""
    features, codes = [], []
    for feature in model.inner.features_read.tolist():
        axis = model.inner.space.axes[feature]
        last = [np.inf] if axis.feature.kind == "numeric" else [len(axis.cuts), len(axis.cuts) + 1]
        own = [*axis.cuts, *last, np.nan]
        codes += own
        features += [feature] * len(own)
    return _Values(np.array(features, dtype=np.int64), np.array(codes, dtype=float))


def _profile(model: Model, values: _Values, points: Floats) -> Floats:
    """Return the profile of some rows."""
    if (form := model.inner.linear) is not None:
        return np.asarray(sum(map(form.shares, points)) / len(points))
    counts = np.zeros(len(values.codes))
    for feature in model.inner.features_read.tolist():
        own = slice(*values.features.searchsorted([feature, feature + 1]))
        # NumPy sorts NaN last, which is where the code for a missing value stands.
        found = values.codes[own].searchsorted(points[:, feature])
        counts[own] = np.bincount(found, minlength=own.stop - own.start)
    return counts / len(points)


def reference(workspace: Workspace, wanted: Classes) -> Reference | None:
    """Return the profile of the population's rows of some classes, or None without a population."""
    known = _references.setdefault(workspace, {})
    if wanted not in known:
        known[wanted] = _reference(workspace, wanted)
    return known[wanted]


def _reference(workspace: Workspace, wanted: Classes) -> Reference | None:
    """Profile the wanted rows. If they are too few, all the rows stand in for them."""
    model, population = workspace.model, workspace.population
    strata = None if population is None else population.strata
    if population is None or strata is None:
        return None
    sizes = strata.counts.sum(axis=1)
    if strata.classes == tuple(model.classes):
        weights = strata.counts[:, sorted(wanted)].sum(axis=1)
    elif population.has_rows:
        points = population.points[np.isin(model.inner.decide(population.points), list(wanted))]
        if len(points) >= SMALLEST_GROUP:
            values, text = _values(model), f"the {len(points):,} rows with the wanted outcome"
            return Reference(values, _profile(model, values, points), text, {})
        weights = np.zeros(len(sizes))
    elif strata.outputs is not None and workspace.cutoff is not None:
        inside = _shares_inside(strata.outputs, workspace.cutoff.above, workspace.cutoff.below)
        weights = sizes * (inside if 1 in wanted else 1 - inside)
    else:
        weights = np.zeros(len(sizes))
    count = round(weights.sum())
    is_mixed = (weights > 0) & (weights < sizes)
    if count < SMALLEST_GROUP or is_mixed.all():
        weights, text = sizes, f"all {counted(len(population), 'row')}"
    elif is_mixed.any():
        text = f"an estimate of the {count:,} rows with the wanted outcome"
    else:
        text = f"the {count:,} rows with the wanted outcome"
    profile = np.tensordot(weights / weights.sum(), strata.profiles, axes=1)
    return Reference(strata.values, profile, text, {})


def _shares_inside(bands: Floats, above: float | None, below: float | None) -> Floats:
    """Return the share of each band that lies in a range of the output."""
    low, high = -np.inf if above is None else above, np.inf if below is None else below
    starts, ends = bands.T
    widths, overlaps = ends - starts, np.minimum(ends, high) - np.maximum(starts, low)
    shares = overlaps.clip(min=0) / np.where(widths > 0, widths, 1)
    return np.asarray(np.where(widths > 0, shares, (low < starts) & (starts < high)))


def harms(case: Case, target: int | None, rows: Reference, deadline: Deadline) -> Floats:
    """Return each feature's harm: the mean fall in the row's margin, or rise in `target`'s."""
    label, sign = (case.label, -1) if target is None else (target, 1)
    if isinstance(case, LinearCase):
        shares = case.closed_forms.shares
        scores = shares.sum(axis=0) + case.box.form.body.base
        found = _linear_margins(case, np.vstack([scores, scores + (rows.profile - shares)]), label)
        rises = found[1:] - found[0]
    else:
        wanted = case.others if target is None else frozenset({target})
        rises = _mean_rises(case, label, rows, _change_scores(case, wanted, deadline), deadline)
    return np.where(abs(rises) > _NOISE * abs(rises).max(initial=0), sign * rises, 0.0)


def _linear_margins(case: LinearCase, scores: Floats, label: int) -> Floats:
    """Return a class's lead over its nearest rival, or over a cut-off, for each row of scores."""
    ways, largest = case.box.form.ways([label]), np.finfo(float).max
    leads = [way.leads(scores).min(axis=-1, initial=largest) for way in ways]
    return np.asarray(np.max(leads, axis=0)) if ways else np.zeros(len(scores))


def _change_scores(case: Case, wanted: Classes, deadline: Deadline) -> ChangeScores | None:
    """Score every single change in the kernel, whatever the solver, so that all rank alike."""
    workspace, model = case.workspace, case.model
    if model.inner.tree_body is None:
        return None
    if workspace.solver != "auto" or case.has_knowledge or workspace.encoded is not model:
        workspace = workspace.resource("harm", lambda: Workspace(model))
    oracle = workspace.oracle(case.space)
    return oracle.shortcut(SingleChanges(), Region(case.cells), wanted, deadline)


def _mean_rises(
    case: Case, label: int, rows: Reference, changes: ChangeScores | None, deadline: Deadline
) -> Floats:
    """Return how much each feature raises a margin, on average over the reference rows' cells."""
    space, values = case.space, rows.values
    weights, outside = _placed(rows, space)

    def rises_at(places: Ints) -> tuple[Floats, Floats]:
        """Predict the rise at some places, and at the values for which the space has no cell."""
        features, codes = codes_at(case, places)
        features = np.concatenate([features, values.features[outside]])
        codes = np.concatenate([codes, values.codes[outside]])
        found = margin_rises(case, features, codes, label, deadline)
        return found[: len(places)], found[len(places) :]

    if changes is not None and isinstance(case.model.inner.body, Ensemble):
        # A class's margin is its own lead, or the opposite of the other classes' lead.
        leads = changes.leads
        rises = (leads - leads[case.cells[0]]) * (-1 if label == case.label else 1)
        beyond = rises_at(outside[:0])[1] if len(outside) else np.zeros(0)
    else:
        runs = runs_of(case) if changes is None else changes.runs
        (used,) = weights.nonzero()
        _, firsts, inverse = np.unique(runs[used], return_index=True, return_inverse=True)
        found, beyond = rises_at(used[firsts])
        rises = np.zeros(len(weights))
        rises[used] = found[inverse]
    means = np.add.reduceat(weights * rises, space.offsets[:-1])
    np.add.at(means, values.features[outside], rows.profile[outside] * beyond)
    return means


def _placed(rows: Reference, space: Space) -> tuple[Floats, Ints]:
    """Return the reference rows' share at each place, and the values for which there is none."""
    if space not in rows.placed:
        if len(rows.placed) > _KEPT_SPACES:
            rows.placed.clear()
        (features, codes), used = rows.values, rows.profile > 0
        weights, has_cell = np.zeros(space.offsets[-1]), np.zeros(len(codes), dtype=bool)
        for feature in np.unique(features).tolist():
            own, axis = (
                np.arange(*features.searchsorted([feature, feature + 1])),
                space.axes[feature],
            )
            cells = axis.cells_of(codes[own])
            fits = cells < axis.size
            has_cell[own] = fits
            np.add.at(weights, space.offsets[feature] + cells[fits], rows.profile[own[fits]])
        rows.placed[space] = weights, np.flatnonzero(used & ~has_cell)
    return rows.placed[space]
