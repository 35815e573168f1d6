"""How far a model's probability moves between two instances, as one model of the pair.

That model has the source's features, and then a copy of each in which the two may differ. Its
second class says that the move passes a gap, so every oracle can look for such a pair.
"""

from xailogic.pairs.measure import Measure
from xailogic.pairs.movement import MOVED, Movement, movement_model

__all__ = ["MOVED", "Measure", "Movement", "movement_model"]
