"""The searches that answer questions about a linear model of continuous features.

`xailogic.models.linear` defines such a model, its ranges, and the band of rounding error within
which a class is not certain. The questions and their wording are those of every other model. Only
what searches for an instance is replaced, and here a point is an array of codes, not of cells.

- `pieces.py` holds a set of instances, and `search.py` finds one that meets some inequalities.
- `box.py` has all the instances that a question ranges over.
- `oracle.py` is the feature-level oracle, on which reasons and contrasts rest.
- `workspace.py` puts these behind the usual `Workspace` and `Case`.
- `neighbourhood.py`, `inflation.py`, `causes.py`, `completions.py` and `audits.py` serve the
  questions that would otherwise need cells.
"""
