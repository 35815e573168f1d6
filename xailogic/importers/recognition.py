"""Tell a model from a row, for the arguments that may be either."""

import os
import re
from typing import Any


def is_model(value: Any) -> bool:
    """Tell whether a value is a model or a path. Text with no suffix, such as "10_1", is a row."""
    if isinstance(value, str):
        return bool(re.search(r"\.[A-Za-z]\w*$", value))
    return isinstance(value, os.PathLike) or hasattr(type(value), "predict")
