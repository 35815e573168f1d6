"""Branch and bound for a hitting set that weighs less than a ceiling.

The search stops at each hitting set that it finds. The caller then adds a set that it misses, or
lowers the ceiling, and the search goes on from where it was. Both only remove solutions, so no
branch needs a second visit, and the whole proof of a minimum is one search tree.

Each level chooses an element, and bans it on coming back. It prunes by unit propagation, by a
greedy solution of the dual linear program, and by reduced-cost fixing. `Sets` in `memory.py` has
the state.
"""

from xailogic.kernel.bits import lowest_bit
from xailogic.kernel.memory import EXHAUSTED, FOUND, NONE, OPEN, PAUSED, UNLIMITED, Sets, Word

_SIZES = 64
"""Sets are sorted by size only up to this."""


def search_sets(s: Sets) -> int:
    """Search until the level's `chosen` is a hitting set (FOUND), or none is left (EXHAUSTED).

    Return PAUSED when the effort is spent, or when `unhit` may be too short for another level.
    """
    words = s.words
    while s.effort > 0 and s.unhit_start[s.level] + s.count < s.capacity:
        outcome, level = _visit_level(s), s.level
        if outcome == FOUND:
            return FOUND
        if outcome == EXHAUSTED:
            if level == 0:
                return EXHAUSTED
            s.level = level - 1
            _ban(s, s.element[level - 1])
        else:
            element, s.level = s.element[level], level + 1
            for word in range(level * words, (level + 1) * words):
                s.chosen[word + words], s.banned[word + words] = s.chosen[word], s.banned[word]
            s.chosen[(level + 1) * words + (element >> 6)] |= 1 << (element & 63)
            s.spent[level + 1] = s.spent[level] + s.weight[element]
    return PAUSED


def _visit_level(s: Sets) -> int:
    """Apply all that this level forces. If it stays OPEN, choose an `element` to branch on."""
    level = s.level
    while True:
        allowance = s.ceiling - 1 - s.spent[level]
        count = _list_unhit(s)
        s.effort -= max(count, 0) + s.blocks + 16
        if allowance < 0 or count == NONE or _is_blocked(s):
            return EXHAUSTED
        if count == 0:
            return FOUND
        if _propagate_units(s, count):
            continue
        allowance -= _lower_bound(s, count, allowance)
        if allowance < 0:
            return EXHAUSTED
        # Ban the elements that the allowance cannot pay for. Choose the most active for its weight.
        any_banned, best, s.element[level] = False, 0.0, NONE
        for element in range(s.words * 64):
            if s.activity[element] > 0 and s.reduced_weight[element] > allowance:
                _ban(s, element)
                any_banned = True
            if s.activity[element] > best * (s.weight[element] + 1e-9):
                best, s.element[level] = s.activity[element] / (s.weight[element] + 1e-9), element
        if not any_banned:
            return OPEN


def _ban(s: Sets, element: int) -> None:
    s.banned[s.level * s.words + (element >> 6)] |= 1 << (element & 63)


def _unbanned(s: Sets, number: int, word: int) -> Word:
    """Return one word of a set, without the banned elements."""
    words = s.words
    return s.sets[number * words + word] & ~s.banned[s.level * words + word]


def _list_unhit(s: Sets) -> int:
    """List the sets that this level has yet to hit, with their sizes, and return their number.

    They are among those of the level above, and those added since. Return NONE if one of them has
    only banned elements.
    """
    level, words = s.level, s.words
    start, count = s.unhit_start[level], 0
    inherited = start - s.unhit_start[level - 1] if level else 0
    known = s.known[level - 1] if level else 0
    for index in range(inherited + s.count - known):
        if index < inherited:
            number = s.unhit[start - inherited + index]
        else:
            number = known + index - inherited
        hit, size = 0, 0
        for word in range(words):
            hit |= s.sets[number * words + word] & s.chosen[level * words + word]
            size += _unbanned(s, number, word).bit_count()
        if not hit and not size:
            return NONE
        s.unhit[start + count], s.sizes[count] = number, min(size, _SIZES - 1)
        count += hit == 0
    s.known[level], s.unhit_start[level + 1] = s.count, start + count
    return count


def _is_blocked(s: Sets) -> bool:
    """Say whether the chosen elements include a blocked set."""
    words = s.words
    for number in range(s.blocks):
        unchosen = 0
        for word in range(words):
            unchosen |= s.blocked[number * words + word] & ~s.chosen[s.level * words + word]
        if not unchosen:
            return True
    return False


def _propagate_units(s: Sets, count: int) -> bool:
    """Choose the element of each unhit set that has only one left, and say if there was any."""
    level, words, any_chosen = s.level, s.words, False
    for index in range(count):
        if s.sizes[index] == 1:
            for word in range(words):
                bit = _unbanned(s, s.unhit[s.unhit_start[level] + index], word)
                if bit & ~s.chosen[level * words + word]:
                    s.chosen[level * words + word] |= bit
                    s.spent[level] += s.weight[word * 64 + lowest_bit(bit)]
                    any_chosen = True
    return any_chosen


def _sort_by_size(s: Sets, count: int) -> None:
    """Fill `by_size`, with a counting sort."""
    for size in range(_SIZES + 1):
        s.size_start[size] = 0
    for index in range(count):
        s.size_start[s.sizes[index] + 1] += 1
    for size in range(_SIZES):
        s.size_start[size + 1] += s.size_start[size]
    for index in range(count):
        s.by_size[s.size_start[s.sizes[index]]] = index
        s.size_start[s.sizes[index]] += 1


def _lower_bound(s: Sets, count: int, allowance: int) -> int:
    """Return a lower bound on the weight that the unhit sets need. Stop once past the allowance.

    Each set, smallest first, claims as much weight as all its elements have left. The claims are a
    solution of the dual linear program. This also sets each element's `activity`, by the rule of
    Jeroslow and Wang: a set of size `k` gives 2**-k to each of its elements.
    """
    words, start = s.words, s.unhit_start[s.level]
    _sort_by_size(s, count)
    for element in range(words * 64):
        s.reduced_weight[element], s.activity[element] = s.weight[element], 0.0
    bound = 0
    for rank in range(count):
        index = s.by_size[rank]
        number, claim = s.unhit[start + index], UNLIMITED
        activity = 1 / (1 << min(s.sizes[index], 50))
        for word in range(words):
            bits = _unbanned(s, number, word)
            while bits:
                element = word * 64 + lowest_bit(bits)
                claim = min(claim, s.reduced_weight[element])
                s.activity[element] += activity
                bits &= bits - 1
        if claim:
            bound += claim
            if bound > allowance:
                break
            for word in range(words):
                bits = _unbanned(s, number, word)
                while bits:
                    s.reduced_weight[word * 64 + lowest_bit(bits)] -= claim
                    bits &= bits - 1
    return bound
