"""Equivalence checking: Z3 proves that two models always agree, or finds where they differ.

`miter` compares any two models as one problem. The other modules cut the comparison of a model with
its own translation into small lemmas, which `obligations` hands to Z3.
"""
