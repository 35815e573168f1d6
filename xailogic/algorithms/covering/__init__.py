"""Rules for a class: a few boxes that together hold as many of some *target* rows as they can.

A *box* gives each of some features an interval or a set of categories. The problem is maximum
coverage, and it is solved greedily, with no claim that other boxes could not cover more. The
*wanted* rows of a box are the target rows that no other box holds, and its *merit* is how many of
them it holds.

- `table.py` holds the rows, placed in cells.
- `selection.py` picks the boxes one after another, and then improves each beside the others.
- `proved.py` finds one box in which every instance has the class. It asks a judge of `judges.py`,
  and shrinks its boxes by `peeling.py`.
- `coarse.py` thins out the thresholds of a model that has very many.
- `precise.py` finds one box in which a given share of the rows have the class.
- `wording.py` writes a box as text that exactly the same rows meet.
"""
