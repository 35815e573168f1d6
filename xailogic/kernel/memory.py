"""Everything that the kernel reads or writes.

Cells are numbered through all features, as `Space.offsets` lays them. A *slot* is one feature in
one tree, and that tree's conditions cut the feature's cells into the slot's *intervals*. The *edge*
into a node stands for the cells that its whole path leaves for the feature that its parent tests.
A *fork* is a node that can still go both ways; forks and the leaves below them are *live* nodes.
"""

from __future__ import annotations

from typing import TypeAlias

Word: TypeAlias = int
"""64 bits without a sign."""
Ints: TypeAlias = "memoryview[int]"
"""Of 32 bits."""
Longs: TypeAlias = "memoryview[int]"
Words: TypeAlias = "memoryview[Word]"
Singles: TypeAlias = "memoryview[float]"
Doubles: TypeAlias = "memoryview[float]"

NONE = -1
UNLIMITED = 1 << 62
"""The budget of a search without costs."""

STEPS, REACH = 128, 12
"""`Memory.softening` has STEPS entries for each unit of gap, and is 0 from REACH on."""

EXHAUSTED, FOUND, PAUSED, OPEN, CLOSED, REFUSED = range(6)
"""How a run of the kernel ends. The last three are for `Memory.stepping`: a box was split, or its
bound is too low, or it holds only the leaves of a refused point."""

THOROUGH, HASTY, FRUGAL = range(3)
"""Manners of search: to the end; only by local search, and then OPEN; or to the end, with the point
brought close to the anchor."""

START, RESUME, REJECT, LEAVE = range(4)
"""How one begins: on a new region, where it stopped, after a point that the model refused, or after
a box that was closed or refused."""

POOL = 4
"""How many points a goal remembers."""

MOST_CHANGES = 4
"""The largest subsets of features that are searched one by one."""

DIALS = 3
"""The temperature, the rate and the stride are saved with a box's messages."""


class Memory:
    """The state of the search over boxes."""

    features: int = 0
    slots: int = 0
    trees: int = 0
    saves: int = 0
    """How many boxes' messages fit in `saved`."""

    bound: int = 0
    sure: int = 0
    """No wanted point scores under `bound`, and from `sure` on a point needs no replay."""
    budget: int = 0
    """The most that a point may cost."""
    most_changes: int = 0
    """How many features it may change; NONE for any number."""
    effort: int = 0
    """The work before a pause."""

    glance_allowance: int = 0
    search_allowance: int = 0
    """The first allowance of work on bit vectors for each live node, before and after messages."""
    manner: int = 0
    stepping: int = 0
    """Whether to stop after each box, so that the caller can record a proof."""

    paid: int = 0
    """Whether the box's last bound came from the messages."""
    score: int = 0
    """Of `point`."""
    turns: int = 0
    floor: int = 0
    """A lower bound on the cost of every point that is wanted."""

    depth: int = 0
    """The number of decisions."""
    careful: int = 0
    muted: int = 0
    """Whether a point was refused in this search, and whether in this box."""
    live: int = 0
    live_trees: int = 0
    live_feature_count: int = 0
    constant: int = 0
    """The score of the trees without forks."""
    spare: int = 0
    """The budget above the box's cheapest point."""

    picks: int = 0
    level: int = 0
    """How many features a subset has, and how many are picked before the one at hand."""

    work: int = 0
    """What the search has done, in steps of a few nanoseconds."""
    due: int = 0
    """The work at which local search gets another turn."""
    seed: int = 0

    heap_size: int = 0
    """The length of `heap`, and of `frames`."""
    used: int = 0
    words: int = 0
    plain_words: int = 0
    """The length of a vector of bits, and of its part for the weights before payments."""
    begun: int = 0
    allowance: int = 0
    """When the search on bit vectors began, and what it may do before it shows progress."""
    glance_gap: int = 0
    search_gap: int = 0
    """The gaps under which a short and a long search on bit vectors are worth a try."""
    settled: float = 0.0
    """Its estimate of the share of its work that is done."""
    part: int = 0
    lean: float = 0.0
    """The most hopeful part of the range last tried, and its share of the work over an even one."""

    temperature: float = 0.0
    rate: float = 0.0
    stride: float = 0.0
    """The smoothing, the score that a unit of cost is worth, and its last change."""
    softening: Doubles
    """`log(1 + exp(-gap))`, tabulated."""

    # The forest.
    offsets: Longs
    unordered: Ints
    """Whether a feature's cells are categories."""
    slot: Ints
    """The slot that a node tests; NONE for a leaf."""
    feature: Ints
    """That slot's feature; `features` for a leaf."""
    test: Ints
    """The condition that a node tests. A leaf has a spare one, which never holds."""
    child: Ints
    """A node's first child, which the second follows. A leaf is its own."""
    flips: Ints
    """Where each cell's entries start in `flipped`."""
    flipped: Ints
    """The conditions whose truth in a cell differs from that in the cell before."""
    above: Ints
    """For an edge, the one before it on its path in the same slot; the spare last node if none."""
    spans: Ints
    """Where each edge's runs of cells start in the next four arrays."""
    span_first: Ints
    span_end: Ints
    span_first_cell: Ints
    span_end_cell: Ints
    slot_feature: Ints
    intervals: Ints
    """Where each slot's intervals start in the next two arrays."""
    interval_first: Ints
    interval_end: Ints

    # The comparison.
    roots: Longs
    weight: Longs
    message: Doubles
    """What a tree pays a feature for an interval. Any values give a valid bound."""
    point: Longs
    """The point offered, or the best seen. The next search starts from it, if it has no costs.
    Those that are remembered follow it, the latest first."""

    # The question.
    anchor: Longs
    kept: Words
    """Bits, 64 features to an integer, as in `changed` and `core`."""
    closed: Words
    """Bits too, for the cells that the region leaves out."""
    cost: Longs
    """Rounded down from `true_cost`."""
    true_cost: Doubles

    # The answer.
    changed: Words
    core: Words

    # The box, and the decisions that led to it.
    first: Longs
    end: Longs
    home: Longs
    """Each feature's cheapest open cell."""
    opened: Ints
    """How many cells before each one are open."""
    toll: Longs
    """For a cell, the least that it or any cell beyond it costs more than home."""
    decision_feature: Longs
    decision_first: Longs
    decision_end: Longs
    decision_cut: Longs
    """Where the box was split, or NONE once its second half is entered."""
    saved: Doubles

    # The subsets of features.
    whole_first: Longs
    whole_end: Longs
    """The region's box."""
    hopes: Longs
    listed: Longs
    """Where each level's hopes start."""
    assured: Longs
    """The sum of each tree's best leaf, with the features picked before a level."""
    promise: Longs
    """By level and feature; NONE for one that can no longer be picked."""
    best_share: Longs
    picked: Longs

    # The live nodes.
    live_roots: Ints
    live_features: Ints
    parent: Ints
    left: Ints
    edge: Ints
    tests: Ints
    outer: Ints
    """As `above`, among live nodes; NONE if there is none."""
    gain: Longs
    """A live leaf's weight."""
    next_fork: Ints
    first_fork: Ints
    next_slot: Ints
    first_slot: Ints

    # Local search.
    followed: Longs
    holds: Ints
    """The truth of each condition in the cells `followed`."""
    movable: Ints
    before: Longs
    """The point before a kick."""
    reached: Ints
    """The point's leaf in each tree."""
    walker: Ints
    mover: Ints
    arrived: Ints
    """For each of the `turns` in `placed`: its tree, its feature, and how far it has got."""

    # The search on bit vectors.
    heap: Longs
    """The ranges."""
    frames: Longs
    run: Ints
    """The number of a cell's run; or after `score_changes`, whether one starts there."""
    run_stake: Doubles
    chosen: Ints
    """The cells that stand for one feature's runs."""
    ranked: Ints
    """A bit's leaf; NONE for the last bit of a tree."""
    step: Longs
    stake: Doubles
    scales: Longs
    order: Ints
    """The live features' indices, in the order that they are tried."""
    marked: Longs
    worth: Longs
    forgone: Longs
    """How much less a feature earns in a cell than in its best, by the last `prove`."""

    # Scratch, by node.
    pending: Ints
    placed: Ints
    nearest: Ints
    edge_toll: Longs
    path_toll: Longs
    value: Doubles
    price: Doubles
    piece: Doubles
    exact_value: Longs
    exact_piece: Longs

    # Scratch, by interval and by cell.
    marginal: Doubles
    belief: Doubles
    rising: Doubles
    falling: Doubles
    sums: Longs


class Sets:
    """The state of the search for hitting sets. A set of elements is `words` words of bits."""

    words: int = 0
    count: int = 0
    blocks: int = 0
    ceiling: int = 0
    """An answer weighs less."""
    level: int = 0
    patience: int = 0
    """The work left before a pause."""
    room: int = 0
    """The length of `unhit`."""

    weight: Longs
    sets: Words
    """The `count` sets to hit."""
    blocked: Words
    """The `blocks` sets that no answer may include."""

    # By level of the search.
    chosen: Words
    banned: Words
    spent: Longs
    element: Longs
    """The element that a level chose for the next one."""
    known: Longs
    """How many sets there were when a level listed those that it leaves unhit."""
    listed: Longs
    """Where that list starts in `unhit`."""
    unhit: Longs

    # Scratch.
    sizes: Longs
    by_size: Longs
    ranked: Longs
    slack: Longs
    pull: Doubles
