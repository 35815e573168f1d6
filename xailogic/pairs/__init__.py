"""How far a model's probability or output moves between two instances.

The *movement model* turns that into a question about a single instance. It has the source's
features, and then a copy of each feature in which the two instances may differ. Its second class
says that the output falls by more than a gap, so any oracle can look for such a pair.

`measure.py` says which outputs count, `difference_trees.py` builds the trees of the movement model,
`movement.py` is the model itself, and `relaxation.py` gives solvers inequalities that bound it.
"""

from xailogic.pairs.measure import Measure
from xailogic.pairs.movement import MOVED, Movement, movement_model

__all__ = ["MOVED", "Measure", "Movement", "movement_model"]
