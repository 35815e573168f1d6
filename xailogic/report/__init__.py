"""Results for people: plots, and one self-contained HTML page.

`plots.py` chooses the picture for a result, which `ranges.py`, `bars.py`, `images.py` or
`tree_paths.py` draws. `page.py` writes the page. matplotlib is imported by the first plot.
"""
