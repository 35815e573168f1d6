"""Answering formulas and logic programs about a model.

A *part* of a row is a partial instance that keeps some of the row's cells and leaves the other
features undefined. A *full* instance defines every feature. An instance is *admissible* if it
satisfies the background knowledge in `assume`. The *main model* is the `Explainer`'s own, and a
*bound model* is one that a call binds to a name.
"""
