"""Translations between model languages, and checks that two models are equivalent.

The translations are those of de Colnet and Marquis, "On Translations between ML Models for XAI
Purposes" (IJCAI 2023). "The paper" and numbered propositions refer to it throughout this package.

- `map` says which steps lead from one language to another.
- `constructions` builds the model of each step, and `stages` chains them.
- `proofs` has Z3 show that a step changed no prediction.
- `rounding` deals with trained ensembles, whose floating-point sums none of the languages has.
- `translate`, `equivalence` and `via` are the entry points.
"""
