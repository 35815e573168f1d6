"""Equivalence checking: Z3 proves that two models always agree, or finds where they differ.

`miter` compares any two models, and as a last resort gives them to Z3 as one problem. The other
modules cut a comparison into small lemmas, which `obligations` hands to Z3:

- `normal_form` covers pieces that simplify to the same term.
- `sweeping` finds the other equal pieces by `simulation`, and proves them through their `cones` or
  as `linear_sums` of `cubes`. Where two sums stay unequal, `close_sums` guesses a witness.
- `gate_by_gate` and `carry_chains` cover a gate that the map replaced by many, through `windows`.

A *term* is a node of the Boolean circuit in which both models are written, or its negation. A
*threshold gate* holds if a weighted sum of terms reaches its bound.
"""
