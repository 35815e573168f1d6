"""The search for two instances that differ only in some features, and that the model tells apart.

Such a *pair* refutes fairness or monotonicity, and shows that a feature matters. `search.py` leads
the search, and each of the other modules is one of its steps.
"""
