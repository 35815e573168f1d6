"""Relate trained ensembles, which round as they add, to the twelve languages, which do not.

A float sum and an exact sum can give different classes only in the *rounding band*, where the sum
is all but tied with its threshold. `exact_sums` makes the exact model. `meet_in_the_middle` lists
the instances in the band of a small ensemble, and `local_search` guesses some for a large one.
"""
