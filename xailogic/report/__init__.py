"""Results for people: plots, and one self-contained HTML page.

`plots.py` chooses the picture for a result, which `ranges.py`, `bars.py`, `swarms.py`, `images.py`
or `tree_paths.py` draws. matplotlib is imported by the first plot.

`page.py` writes the page. It reads the user's results with `entries.py`, and takes its sections
from `opening.py`, `whole_model.py` and `cards.py`.
"""
