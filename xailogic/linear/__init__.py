"""The searches that answer questions about a linear model of continuous features.

`xailogic.models.linear` defines such a model, its ranges, and the band of rounding error within
which a class is not certain. The questions and their wording are those of every other model. Only
what searches for an instance is replaced, and here a point is an array of codes, not of cells.

A *code* is a value as a float: a number itself, the position of a category, or NaN for a missing
value. Read the modules in this order:

- `pieces.py` holds a set of instances, and `problem.py` the inequalities and the cost of a search.
- `search.py` is the branch and bound that finds an instance. It bounds a node by `relaxation.py`,
  and finishes one on grids by `knapsack.py`. `pseudo_boolean.py` runs it on a named solver instead.
- `box.py` has all the instances that a question ranges over, and the two sides of the band.
- `oracle.py` is the feature-level oracle, on which reasons and contrasts rest.
- `workspace.py` puts these behind the usual `Workspace` and `Case`.

The other modules each serve questions that would otherwise need cells:

- `neighbourhood.py` and `closed_forms.py`: counterfactuals and robustness.
- `inflation.py`: the widest rule. `covering.py`: the rules for a class.
- `causes.py` and `grouped.py`: principal reasons and relevance, by features or by groups.
- `completions.py`: probable reasons.
- `audits.py` and `pairs.py`: fairness, monotonicity and rules. `extremes.py`: the output's range.
"""
