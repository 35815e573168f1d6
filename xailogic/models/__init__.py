"""Models: features, Boolean conditions on them, and a body that reads the conditions.

Start with `model.py`, which is what users see, then `inner.py` and `body.py`. Each family of bodies
has a folder: `trees`, `sums`, `combinations`, `formulas` and `circuits`.
"""
