"""The main loop of the branch and bound: a depth-first search over boxes, which can pause.

The package's docstring lists the steps by which a box is settled. This module decides which of them
are worth trying, and for how long.
"""

from xailogic.kernel.boxes import find_homes, index_forks, is_allowed, open_cells, reduce_trees
from xailogic.kernel.branching import backtrack, descend
from xailogic.kernel.dual_bound import MESSAGE_CAP, dual_bound
from xailogic.kernel.leaf_masks import search_by_masks
from xailogic.kernel.local_search import (
    beats_record,
    climb,
    climb_from_remembered,
    lower_cost,
    remember,
    undo_changes,
)
from xailogic.kernel.lookahead import look_ahead
from xailogic.kernel.memory import (
    CLOSED,
    EXHAUSTED,
    FOUND,
    LEAVE,
    NEAR,
    NONE,
    OPEN,
    PAUSED,
    QUICK,
    REFUSED,
    REJECT,
    START,
    UNLIMITED,
    Memory,
)
from xailogic.kernel.message_passing import set_soft_values, sweep
from xailogic.kernel.subsets import next_subset, start_subsets

_FEW_FEATURES = 20
"""With more live features than this, the look-ahead search seldom pays, and is allowed less."""
_LEAST_ALLOWANCE = 40
"""The look-ahead search is skipped if it would get less work than this for each live node."""
_HEAD_START = 50
"""The work for each live node that passes before local search gets a second turn."""
_FIRST_TEMPERATURE, _COOLING, _LEAST_TEMPERATURE = 0.025, 0.7, 1e-3
"""The temperature starts at a share of each tree's part of the excess, and falls with it."""
_FIRST_RATE, _LEAST_RATE = 1e-2, 1e-4
"""The budget's multiplier starts at, and stays above, these shares of its largest value."""
_HORIZON, _ROOT_HORIZON = 5, 8
"""A round of messages is slow if this many more like it would not remove the excess."""


def search_boxes(m: Memory, command: int) -> int:
    """Search until a point is found, no box is left, or the effort is spent.

    `memory.py` lists the commands and the outcomes.
    """
    if command == START:
        _start(m)
    elif command == REJECT:
        # The refused point stands for its whole box only if that is one combination of leaves.
        if m.any_refused and not m.live:
            if m.stepping:
                return REFUSED
            command = LEAVE
        m.any_refused = m.just_refused = 1
    if command == LEAVE and not _next_box(m):
        return EXHAUSTED
    pause = m.work + m.effort
    while True:
        outcome = _visit_box(m)
        m.just_refused = 0
        if outcome == FOUND:
            _finish_point(m)
            return FOUND
        if outcome == OPEN:
            if m.mode == QUICK:
                return OPEN
            descend(m)
        if m.stepping:
            return OPEN if outcome == OPEN else CLOSED
        if outcome != OPEN and not _next_box(m):
            return EXHAUSTED
        if m.work >= pause:
            return PAUSED


def _start(m: Memory) -> None:
    """Make the box the smallest one around the caller's region."""
    m.work = m.cost_floor = 0
    for feature in range(m.features):
        first, end = m.offsets[feature], m.offsets[feature + 1]
        if m.kept[feature >> 6] >> (feature & 63) & 1:
            first += m.anchor[feature]
            end = first + 1
        while first < end and not is_allowed(m, first):
            first += 1
        while first < end and not is_allowed(m, end - 1):
            end -= 1
        m.first[feature], m.end[feature] = first, end
        if m.budget != UNLIMITED:
            # Under a budget, local search starts from home and not from the last point.
            m.point[feature] = NONE
        m.core[feature >> 6] = 0
    m.level = NONE
    if m.most_changes != NONE:
        start_subsets(m)
    _reset_for_root(m)


def _reset_for_root(m: Memory) -> None:
    """Forget what was adapted to the last root box, which was a region or one of its subsets."""
    m.short_slack_limit = m.long_slack_limit = UNLIMITED
    m.depth = m.any_refused = m.just_refused = 0
    m.local_search_due, m.seed = UNLIMITED, 1
    m.rate = m.rate_step = 0.0


def _next_box(m: Memory) -> bool:
    """Enter the next box that is waiting, and say whether there was one."""
    if backtrack(m):
        return True
    _reset_for_root(m)
    return next_subset(m)


def _visit_box(m: Memory) -> int:
    """Try each way to settle the box, from cheap to dear. Return FOUND, EXHAUSTED or OPEN."""
    m.work += m.trees + m.features + 1
    m.used_messages = 0
    if not find_homes(m):
        return EXHAUSTED
    if _suits_masks(m):
        outcome = search_by_masks(m)
        if outcome != OPEN:
            return outcome
    # Most subsets of features hold no point, and cutting their trees down shows that sooner.
    if m.depth == 0 and not m.any_refused and m.most_changes == NONE and _climb_succeeds(m):
        return FOUND
    if m.mode == QUICK:
        return FOUND if not m.any_refused and climb_from_remembered(m) else OPEN

    open_cells(m)
    # After a refusal, leaves of equal weight stay apart: the model may round them differently.
    slack = reduce_trees(m, m.budget != UNLIMITED, not m.any_refused) - m.bound
    if slack < 0:
        return EXHAUSTED
    index_forks(m)
    m.work += 8 * (m.live + m.trees)
    if not m.live:
        # Every point of the box has the same score, which reaches the bound.
        succeeds = _rounding_succeeds(m)
        return EXHAUSTED if m.seeks_record and not succeeds else FOUND
    if m.depth == 0:
        m.local_search_due = m.work + _HEAD_START * m.live

    # The look-ahead search leaves no proof, and cannot step past a refused point.
    may_look_ahead = not (m.any_refused or m.stepping)
    if may_look_ahead and slack < m.short_slack_limit:
        # The simple bound knows nothing of a budget, so it is worth less under one.
        allowance = m.short_allowance if m.budget == UNLIMITED else m.short_allowance // 4
        outcome = _try_look_ahead(m, slack, NONE, allowance)
        m.short_slack_limit = _next_slack_limit(m.short_slack_limit, slack, outcome)
        if outcome != OPEN:
            return outcome
    else:
        m.short_slack_limit += min(slack, m.short_slack_limit) // 100

    outcome = _tighten(m)
    if outcome == OPEN and may_look_ahead:
        if slack < m.long_slack_limit:
            dual_slack = NONE if m.budget == UNLIMITED else dual_bound(m) - m.bound
            outcome = _try_look_ahead(m, slack, dual_slack, m.long_allowance)
            m.long_slack_limit = _next_slack_limit(m.long_slack_limit, slack, outcome)
        else:
            m.long_slack_limit += m.long_slack_limit // 100
    return outcome


def _suits_masks(m: Memory) -> bool:
    """Say whether to try the search on masks, which leaves neither a core nor a proof."""
    seeks_few = m.most_changes != NONE or m.budget != UNLIMITED
    return seeks_few and m.mask_words > 0 and not (m.depth or m.any_refused or m.stepping)


def _climb_succeeds(m: Memory) -> bool:
    """Climb from the current point, and say whether the result is worth returning."""
    climb(m)
    if m.seeks_record:
        return m.score >= m.bound and beats_record(m)
    # After a refusal, a point of the rounding band is returned only once its box has no forks.
    return not m.just_refused and m.score >= (m.sure if m.any_refused else m.bound)


def _rounding_succeeds(m: Memory) -> bool:
    """Round the relaxed point to the cells of greatest belief, and climb from there."""
    for feature in range(m.features):
        best = m.home[feature]
        if m.first_slot[feature] != NONE:
            for cell in range(m.first[feature], m.end[feature]):
                if m.belief[cell] > m.belief[best]:
                    best = cell
        m.point[feature] = best
    return _climb_succeeds(m)


def _try_look_ahead(m: Memory, slack: int, dual_slack: int, allowance: int) -> int:
    """Run the look-ahead search, with an allowance for each live node, unless it is hopeless."""
    crowding = max(1.0, m.live_feature_count / _FEW_FEATURES)
    allowance = int(allowance / (crowding * crowding))
    if allowance < _LEAST_ALLOWANCE:
        return OPEN
    outcome = look_ahead(m, slack, dual_slack, allowance * m.live)
    if m.seeks_record:
        # Its point beats the record, and a climb could lose that by a rounding error.
        return outcome
    return OPEN if outcome == FOUND and not _climb_succeeds(m) else outcome


def _next_slack_limit(limit: int, slack: int, outcome: int) -> int:
    """Lower the limit below a slack that was too hard, or raise it above one that was not.

    Each box that the limit skips raises it by a hundredth, so the search is soon tried again.
    """
    return slack - slack // 7 if outcome == OPEN else max(limit, slack + slack // 10)


def _tighten(m: Memory) -> int:
    """Improve the messages until they prove the box empty, or until progress is slow.

    The *excess* is how far the dual bound has yet to fall for that proof.
    """
    if m.budget != UNLIMITED:
        share = _LEAST_RATE if m.rate else _FIRST_RATE
        m.rate = max(m.rate, share * MESSAGE_CAP / max(m.spare, 1))
    is_root, m.used_messages = m.depth == 0, 1
    excess = dual_bound(m) - m.bound + 1
    if excess <= 0:
        return EXHAUSTED
    if is_root:
        above_point = excess + m.bound - m.score
        m.temperature = max(_LEAST_TEMPERATURE, _FIRST_TEMPERATURE * above_point / m.live_trees)
    slow_rounds_left, horizon = (3, _ROOT_HORIZON) if is_root else (1, _HORIZON)
    # Few rounds on a large box keep the caller's deadline in reach.
    for done in range(max(1, min(200, 500_000 // m.live))):
        set_soft_values(m)
        for _ in range(2):
            sweep(m)
        m.work += 50 * m.live
        before, excess = excess, dual_bound(m) - m.bound + 1
        if excess <= 0:
            return EXHAUSTED
        if is_root and m.rate > 0 and m.most_changes == NONE:
            # Each unit of budget that a point leaves unspent lowers its bound by the rate.
            unspent = int(min(excess / m.rate * (1 + 1e-9) + 1, UNLIMITED))
            m.cost_floor = max(m.cost_floor, m.budget - unspent)
        # The root tries a point after 1, 2, 4, 8 and so on rounds.
        if is_root and (done + 1).bit_count() == 1 and _rounding_succeeds(m):
            return FOUND
        fitting = min(m.temperature, excess / m.live_trees)
        m.temperature = max(_LEAST_TEMPERATURE, m.temperature * _COOLING, fitting)
        if (before - excess) * horizon < excess:
            slow_rounds_left -= 1
            if slow_rounds_left == 0:
                break
    return FOUND if _rounding_succeeds(m) else OPEN


def _finish_point(m: Memory) -> None:
    """Improve a point that is about to be returned, and note which features it changes."""
    if m.score >= m.sure:
        if m.budget != UNLIMITED:
            lower_cost(m)
        elif m.mode == NEAR:
            undo_changes(m)
    if m.local_search_due != UNLIMITED:
        # The first climb failed, so this point was hard to find.
        remember(m)
    for feature in range(m.features):
        if feature & 63 == 0:
            m.changed[feature >> 6] = 0
        if m.point[feature] != m.offsets[feature] + m.anchor[feature]:
            m.changed[feature >> 6] |= 1 << (feature & 63)
