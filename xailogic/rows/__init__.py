"""Reading users' rows and tables exactly as a model's source would read them.

`Columns` is the way in. It finds the features' columns (`headers`), unpacks the container
(`containers`, `frames`, `one_hot`), reads each value (`values`, `spelling`), and allows for number
types shorter than float64 (`float32`).
"""

from xailogic.rows.columns import Columns, Row

__all__ = ["Columns", "Row"]
