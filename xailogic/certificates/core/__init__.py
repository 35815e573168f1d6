"""The checker's core, which imports only Python, numpy and `xailogic.errors`.

It reads a saved model and predicts with it by its own code, on purpose: a fault in the search, or
in the library's reading of models, cannot then make a false claim pass.

`reasons`, `listings`, `changes` and `properties` reduce each of the `claims` to examples, which are
run on the `model`, and to `absences`, most of whose proofs `splits` checks.
"""
