"""All the state of the kernel, as numbers and flat arrays that the caller allocates.

Terms
-----
cell
    A range of one feature's values that no condition divides. Cells are numbered through all the
    features: feature `f` owns those from `offsets[f]` up to `offsets[f + 1]`. Every range in the
    kernel includes its *first* element and excludes its *end*.
node
    Nodes are numbered through all the trees. A child comes after its parent, and the two children
    of a node are adjacent.
edge
    The edge into a node, which goes by that node's number. It stands for the cells that the whole
    path down to the node leaves to the feature that its parent tests. So a path is described by its
    last edge on each feature. Those cells are stored as *spans* of adjacent cells.
slot
    One feature in one tree. That tree's conditions cut the feature's cells into *intervals*.
box
    A range of cells for each feature. A cell is *open* if it is in the box, the caller's region
    allows it, and the budget can pay for it. A feature's *home* is its cheapest open cell.
fork
    A node that points of the box can leave by either child.
live node
    A node of the trees as cut down to the box, which consist of forks and the leaves below them.
    Live nodes have their own numbering, which changes with each box.
slack
    How far an upper bound on the score lies above `Memory.bound`. If it is negative, the box holds
    no point.

For example, take a feature with cells 0 to 5. A tree tests `cell >= 2`, and below its true branch
`cell >= 4`. The slot has the intervals 0-1, 2-3 and 4-5, and the edge into the false child of the
second test has the one span 2-3. In the box 3-5 only the second test is a fork.

Layout
------
A list of lists is two arrays, as in a compressed sparse row matrix: the spans of edge `e` are the
entries from `spans[e]` up to `spans[e + 1]`. A set of features or cells is a bit vector, with
element `i` in bit `i & 63` of word `i >> 6`. Arrays by node, cell or feature have a spare last
entry, so that the inner loops need no special case for leaves and roots.

Invariants
----------
Each visit to a box brings the arrays up to date in this order, and each step needs those before it:
`find_homes`, `open_cells`, `reduce_trees`, `index_forks`. Local search needs only the first.
Message passing and the look-ahead search need all four.

Between two calls, the search is wholly described by the box, the stack of decisions and the stack
of subsets. So the caller may pause it, or lower `budget`, and resume. Messages and remembered
points are only hints: whatever their values, the answers are right.
"""

from __future__ import annotations

from typing import TypeAlias

Word: TypeAlias = int
"""An integer of 64 bits without a sign."""
Ints: TypeAlias = "memoryview[int]"
"""An array of 32-bit integers."""
Longs: TypeAlias = "memoryview[int]"
"""An array of 64-bit integers."""
Words: TypeAlias = "memoryview[Word]"
Singles: TypeAlias = "memoryview[float]"
Doubles: TypeAlias = "memoryview[float]"

NONE = -1
"""Marks the absence of a node, a cell or any other index."""
UNLIMITED = 1 << 62
"""Infinity, for integers. It is the budget of a search without costs."""

EXHAUSTED, FOUND, PAUSED, OPEN, CLOSED, REFUSED = range(6)
"""The outcomes of a call, or of one of its steps.

EXHAUSTED: there is no point, or no further one.
FOUND: `Memory.point` reaches the bound.
PAUSED: the effort is spent, and the search can be resumed.
OPEN: the box is not settled. When stepping, it has just been split.
CLOSED: only when stepping; the box's bound is too low.
REFUSED: only when stepping; all the box's points reach the leaves of a point that was rejected.
"""

START, RESUME, REJECT, LEAVE = range(4)
"""The commands with which a call begins.

START: search a new region.
RESUME: go on in the current box.
REJECT: go on, though the model refused the last point, which lay in the rounding band.
LEAVE: go on to the next box, after CLOSED or REFUSED.
"""

COMPLETE, QUICK, NEAR = range(3)
"""The modes of search.

COMPLETE: find a point, or prove that there is none.
QUICK: run only the local search, and answer OPEN if it fails.
NEAR: as COMPLETE, and then undo as many of the point's changes as is easy.
"""

STARTS_RUN, POSSIBLE, SURE = 1, 2, 4
"""The flags that `score_changes` gives a cell.

STARTS_RUN: its leaves may differ from those of the cell before.
POSSIBLE, SURE: its score reaches `Memory.bound`, and `Memory.sure`.
"""

POOL_SIZE = 4
"""How many earlier points are remembered as starts for local search."""

MOST_CHANGES = 6
"""The size of the largest subsets of features that are searched one by one."""

SOFTPLUS_STEPS, SOFTPLUS_RANGE = 128, 12
"""`Memory.softplus` has so many entries for each unit of its argument, over so many units."""

SAVED_PARAMETERS = 3
"""The temperature, the rate and the rate's step are saved after each box's messages."""


class Memory:
    """The state of the branch and bound, grouped by who writes it."""

    # The trees, written once by `layout.py`.
    features: int = 0
    slots: int = 0
    offsets: Longs
    """By feature: its first cell."""
    unordered: Ints
    """By feature: whether its cells are categories."""
    slot: Ints
    """By node: the slot that it tests, or NONE for a leaf."""
    feature: Ints
    """By node: the feature that it tests. A leaf tests the spare feature, which never moves."""
    test: Ints
    """By node: the condition that it tests. A leaf tests a spare condition, which never holds."""
    child: Ints
    """By node: the child for a false test. The true one follows it. A leaf is its own child."""
    above: Ints
    """By edge: the previous edge of its path on the same feature, or else the spare node."""
    spans: Ints
    """By edge: its first span."""
    span_first_cell: Ints
    span_end_cell: Ints
    """By span: its range of cells."""
    span_first: Ints
    span_end: Ints
    """By span: the same range, in intervals."""
    slot_feature: Ints
    """By slot: its feature."""
    intervals: Ints
    """By slot: its first interval."""
    interval_first: Ints
    interval_end: Ints
    """By interval: its range of cells."""
    flips: Ints
    """By cell: its first entry in `flipped`."""
    flipped: Ints
    """The conditions whose truth in a cell differs from their truth in the cell before."""
    softplus: Doubles
    """A table of `log(1 + exp(-x))`, whose last entry is 0."""

    # The inequality to satisfy. Each `Goal` has its own arrays, and swaps them in.
    trees: int = 0
    roots: Longs
    """The roots of the trees that take part in the sum."""
    weight: Longs
    """By node: a leaf's weight. The trees' largest weights add up to about 2**36."""
    bound: int = 0
    sure: int = 0
    """No wanted point scores under `bound`, and every point from `sure` on is wanted.

    Between the two lies the rounding band, where the caller must replay a point on the model.
    """
    message: Doubles
    """By interval: its Lagrange multiplier. See `dual_bound.py`."""
    point: Longs
    """By feature: the cell of the current point. The remembered points follow, the latest first."""

    # The same inequality as masks of leaves, if they are small enough: `leaf_masks.py`.
    mask_words: int = 0
    """The length of a mask, or 0 if there are none."""
    tree_word: Longs
    """By tree: its first word in a mask."""
    bit_weight: Longs
    """By bit of a mask: the weight of its leaf."""
    masks: Words
    """The mask of each cell, and then that of each range which has its middle at that cell."""
    alive: Words
    """The stack of the search: at each depth, the leaves that can still be reached."""

    # The question, written by the driver.
    anchor: Longs
    """By feature: the row's cell, counted from the feature's first."""
    kept: Words
    """The features that must stay in the anchor's cell."""
    closed: Words
    """The cells that the region leaves out."""
    deletion_order: Longs
    """The features in the order that `deletion.py` tries to free them."""
    true_cost: Doubles
    """By cell: its cost. The kernel uses it only to break ties."""
    cost: Longs
    """By cell: its cost, scaled and rounded down."""
    budget: int = 0
    """The most that a point may cost."""
    most_changes: int = 0
    """How many features a point may change, or NONE for any number."""
    mode: int = 0
    stepping: int = 0
    """Whether to return after each box, so that the caller can record a proof."""
    effort: int = 0
    """How much work a call does before it pauses."""
    short_allowance: int = 0
    long_allowance: int = 0
    """The work for each live node that the look-ahead search gets before and after messages."""

    # The search for the greatest sum, written by `optimum.py`.
    seeks_record: int = 0
    """Whether a point counts only if its sum, in the model's own floats, is above `record`.

    The kernel then settles the rounding band itself, and no point is ever rejected. That needs the
    weights of each tree to be in the strict order of its `addend`s. Floating-point addition is
    monotone, so a point whose every leaf weighs at least as much then has at least as great a sum.
    """
    record: float = 0.0
    first_addend: float = 0.0
    addend: Doubles
    """The number at which the sum starts, and by node what a leaf adds to it."""
    adds_singles: int = 0
    """Whether the model adds in float32."""
    single: Singles
    """One float32, through which a sum is passed to round it."""

    # The answer, beside `point`.
    score: int = 0
    """The score of `point`."""
    changed: Words
    """The features in which `point` differs from the anchor."""
    core: Words
    """The features whose limits have cut some branch off. No others matter to the proof."""
    cost_floor: int = 0
    """A lower bound on the cost of every wanted point."""
    used_messages: int = 0
    """Whether the box's last bound was the dual one."""

    # The course of the search: `search.py`.
    work: int = 0
    """What the search has done so far, in steps of a few nanoseconds."""
    any_refused: int = 0
    just_refused: int = 0
    """Whether the caller has rejected a point in this search, and whether in this very box."""
    short_slack_limit: int = 0
    long_slack_limit: int = 0
    """The short and the long look-ahead search are tried only on boxes with less slack."""

    # The box: `boxes.py`.
    first: Longs
    end: Longs
    """By feature: its range of cells."""
    home: Longs
    """By feature: its cheapest open cell."""
    spare: int = 0
    """What the budget leaves once every feature is at home."""
    opened: Ints
    """By cell: how many cells before it are open."""
    extra_cost: Longs
    """By cell: the least that it, or any cell further from home, costs more than home."""

    # The trees as cut down to the box: `boxes.py`. A tree's live nodes are adjacent, root first.
    live: int = 0
    live_trees: int = 0
    live_feature_count: int = 0
    """How many live nodes there are, and how many trees and features have a fork."""
    constant: int = 0
    """The total weight of the trees without a fork."""
    live_roots: Ints
    live_features: Ints
    parent: Ints
    """By live node: its live parent, or NONE for a root."""
    left: Ints
    """By live node: its first live child, which the second follows, or NONE for a leaf."""
    edge: Ints
    """By live node: the edge by which it leaves its live parent."""
    live_slot: Ints
    """By live node: the slot that a fork tests."""
    outer: Ints
    """By live node: the previous live node of its path on the same feature, or NONE."""
    best_weight: Longs
    """By live node: the largest weight of a live leaf at or below it."""
    first_slot: Ints
    next_slot: Ints
    """By feature and by slot: a linked list of each feature's slots that have a fork."""
    first_fork: Ints
    next_fork: Ints
    """By slot and by live node: a linked list of each slot's forks, children before parents."""
    edge_cost: Longs
    path_cost: Longs
    """By edge, under a budget: the least extra cost of taking it, and of its whole path."""
    live_edge: Ints
    """By edge: the last live node of its path on the same feature, up to itself, or NONE."""

    # The stack of decisions that led to the box: `branching.py`.
    depth: int = 0
    decision_feature: Longs
    decision_first: Longs
    decision_end: Longs
    """By depth: the feature that was split, and its range before the split."""
    decision_cut: Longs
    """By depth: the first cell of the upper half, or NONE once the second half is entered."""
    saved_boxes: int = 0
    saved: Doubles
    """The messages of the `saved_boxes` outermost boxes, as starts for their second halves."""
    tension: Doubles
    """By cell: how useful a split just before it would be."""

    # The dual bound: `dual_bound.py`.
    rate: float = 0.0
    """The Lagrange multiplier of the budget: the score that one unit of cost is worth."""
    edge_message: Longs
    """By live node: the least message among the open intervals of its edge."""
    subtree_bound: Longs
    """By live node: the most that a leaf below it is worth, less messages from this edge down."""
    regret: Longs
    """By cell: how much less its feature adds to the bound there than in its best cell."""

    # Message passing: `message_passing.py`. Its arrays are in units of the temperature.
    temperature: float = 0.0
    """How strongly each maximum is smoothed."""
    rate_step: float = 0.0
    """The last step size of the rate, with the sign of its direction."""
    soft_value: Doubles
    """By live node: the smoothed value of its subtree."""
    edge_term: Doubles
    """By live node: the smoothed maximum of the negated messages on its edge."""
    edge_penalty: Doubles
    """By live node: how much its edge adds to the messages that a path subtracts."""
    marginal: Doubles
    """By interval: its tree's value when the feature lies there."""
    belief: Doubles
    """By cell: the trees' mean value when the feature lies there."""
    prefix_max: Doubles
    suffix_max: Doubles
    """By cell: its feature's greatest belief up to it, and from it on."""
    cumulative: Doubles
    """By cell: the share of the relaxed point that lies at or below it."""

    # Local search: `local_search.py`.
    local_search_due: int = 0
    """The amount of work at which local search gets another turn."""
    seed: int = 0
    holds: Ints
    holds_at: Longs
    """By condition: its truth at the point whose cells are `holds_at`."""
    movable: Ints
    """By feature: whether the box gives it more than one cell."""
    previous_point: Longs
    reached: Ints
    """By tree: the point's leaf."""
    detours: int = 0
    """How many detours branch off the point's own paths."""
    detour_edge: Ints
    detour_tree: Ints
    detour_feature: Ints
    detour_node: Ints
    """By detour: its edge, its tree, the feature that moves, and the node that it has reached."""

    # The leaves as bits: `bitvectors.py`.
    words: int = 0
    simple_words: int = 0
    """The length of a bit vector, and of its first part, which serves the simple bound."""
    ranking_weight: Longs
    """By live node: the weight by which leaves are being ranked."""
    leaf_of_bit: Ints
    """By bit: its live leaf, or NONE for the last bit of a tree."""
    drop: Longs
    """By bit: how much less the next bit's leaf weighs."""
    importance: Doubles
    """By bit: an estimate of how much the bound depends on its leaf."""
    word_info: Longs
    """By word: a record, whose fields `bitvectors.py` lists."""

    # The features as trees of ranges: `ranges.py`.
    arena_size: int = 0
    """The length of `ranges`, and of `frames`."""
    ranges: Longs
    ranges_end: int = 0
    """The records of the ranges, and the end of those in use."""
    run: Ints
    """By cell: the number of its run."""
    run_importance: Doubles
    """By run: the total importance of the leaves that begin or end at it or before it."""
    run_cells: Ints
    """One cell for each of the runs of a feature that are worth trying."""

    # The look-ahead search: `lookahead.py`.
    frames: Longs
    """The stack of its nodes. Before it starts, `ranges.py` builds the runs' masks here."""
    order: Ints
    """The indices of the live features, in the order that they are tried."""
    lookahead_start: int = 0
    allowance: int = 0
    """The amount of work when it began, and how much it may do without showing progress."""
    progress: float = 0.0
    """Its estimate of the share of its search tree that is done."""
    best_part: int = 0
    imbalance: float = 0.0
    """The least harmful part of the range last tried, and its extra share of the work."""

    # The stack of subsets of features: `subsets.py`.
    picks: int = 0
    level: int = 0
    """The size of a subset, and how many of its features are picked, or NONE with no subsets."""
    picked: Longs
    """By level: the feature picked there."""
    region_first: Longs
    region_end: Longs
    """By feature: its range of cells in the whole region."""
    improving: Longs
    improving_start: Longs
    """The records of the improving leaves, and by level, where its records start."""
    base_score: Longs
    """By level: the simple bound, if only the features picked before it may change."""
    gain_bound: Longs
    """By level and feature: the most that it can add, or NONE if it can no longer be picked."""
    best_share: Longs
    """By feature: its largest share of a leaf's gain in the tree at hand."""

    # The search on masks: `leaf_masks.py`.
    every_leaf: Words
    """One word with all its bits set."""
    few_count: int = 0
    few_feature: Longs
    few_first: Longs
    few_end: Longs
    """The features that can move, each with its current range of cells."""
    few_spare: int = 0
    """The most extra cost that a point may have to be of use. It is negative once none is."""
    halves_left: int = 0
    few_outcome: int = 0

    # Scratch space, which several modules use and none keeps.
    pending: Ints
    pending_live: Ints
    """A stack or a list of nodes, and beside it their live numbers."""
    marked: Longs
    """By feature: a note of where it was last seen."""
    sums: Longs
    """By cell: a sum, stored as its difference from the cell before. See `add_to_cells`."""


class Sets:
    """The state of the search for hitting sets. Each set is a bit vector of `words` words."""

    # The problem, written by the caller.
    words: int = 0
    weight: Longs
    """By element: its weight."""
    count: int = 0
    sets: Words
    """The `count` sets to hit."""
    blocks: int = 0
    blocked: Words
    """The `blocks` sets that no answer may include."""
    ceiling: int = 0
    """An answer must weigh less than this."""
    effort: int = 0
    """The work that is left before a pause."""
    capacity: int = 0
    """The length of `unhit`."""

    # The stack of the search, by level. Each level starts as a copy of the one before.
    level: int = 0
    chosen: Words
    banned: Words
    """The elements that are in the hitting set, and those that may not join it."""
    spent: Longs
    """The weight of the chosen elements."""
    element: Longs
    """The element that a level branched on."""
    unhit: Longs
    unhit_start: Longs
    """Each level's list of the sets that it leaves unhit, and where that list starts."""
    known: Longs
    """How many sets there were when a level made its list."""

    # Scratch space of the lower bound.
    sizes: Longs
    """By place in the level's list: how many of that set's elements are not banned."""
    size_start: Longs
    by_size: Longs
    """The counters of a counting sort, and its result: the places, smallest set first."""
    reduced_weight: Longs
    """By element: the part of its weight that no set has claimed."""
    activity: Doubles
    """By element: how much it occurs in small unhit sets."""
