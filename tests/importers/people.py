"""A small table of loan applicants, with numbers and a category."""

import numpy as np
import pandas as pd

NUMBERS = ["age", "income", "debt"]
QUIET = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
"""The settings with which CatBoost prints nothing and leaves no files."""


def people(count=300):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "age": random.integers(18, 80, count),
            "income": 5 * random.integers(4, 40, count),
            "debt": random.uniform(0, 1, count).round(2),
            "city": random.choice(["east", "north", "south", "west"], count),
        }
    )
    score = (frame.age - 45) / 15 + (frame.income - 100) / 40 - 3 * (frame.debt - 0.5)
    score += 1.5 * (frame.city == "north") + random.normal(0, 0.7, count)
    return frame, (score > 0.5).astype(int)
