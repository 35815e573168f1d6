"""The inputs of a search: a model as a logic program, and a question in terms of cells.

A *cut* is a threshold that a model or a constraint tests, and a *cell* is a range of one feature's
values between its cuts.

- `encoding`, `constraint_facts`, `self_composition` and `tseitin` write programs for solvers.
- `knowledge` reads constraints over cells. `linear_systems` and `projection` solve those that
  relate numbers.
- `distances`, `weights` and `domain` say what a change costs, and which values it may give.
- `float32` moves a model's cuts to where they lie for a row in float32.
"""
