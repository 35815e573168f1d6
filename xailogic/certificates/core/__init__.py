"""The checker's core, which imports only Python, numpy and `xailogic.errors`.

It reads a saved model and predicts with it by its own code, on purpose: a fault in the search, or
in the library's reading of models, cannot then make a false claim pass.

Read it in this order. `file` and `parsing` read the JSON. `features`, `constraints`, `forest` and
`model` say what a model is, and `claims` which instances a claim ranges over. `reasons`,
`listings`, `changes` and `properties` reduce each kind of claim to examples, which are run on the
model, and to `absences`, which need proofs. `splits` and `pairs` check those proofs, with the
allowances for rounding that `needs` works out.
"""
