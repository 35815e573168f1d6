"""Short names for the types of numpy arrays, for use in annotations."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Array = NDArray[Any]
