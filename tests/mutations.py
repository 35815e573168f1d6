"""Seeded damage to JSON values."""

import copy

_ODD = [None, True, 0, -1, 1, 2, 10**30, 0.5, 1e308, "", "x", "NaN", [], [0], [[]], {}, {"a": 1}]


def places(value):
    """Each container in a value, with each of its keys."""
    waiting = [value]
    while waiting:
        holder = waiting.pop()
        # Long lists would otherwise take nearly all the damage.
        for key in holder if isinstance(holder, dict) else range(min(len(holder), 4)):
            yield holder, key
            if isinstance(holder[key], dict | list):
                waiting.append(holder[key])


def mutated(value, rng):
    """A copy in which one entry is removed, or replaced by a value that is not equal to it."""
    value = copy.deepcopy(value)
    holder, key = rng.choice(list(places(value)))
    if rng.random() < 0.2:
        del holder[key]
    else:
        holder[key] = copy.deepcopy(rng.choice([odd for odd in _ODD if odd != holder[key]]))
    return value
