"""The part of the checker that is loaded only for a linear model of continuous features.

A score is an intercept plus what each feature adds. Here it is computed exactly, in fractions. The
source rounds and adds in no fixed order, so its score is only within a *band* of that. An example
must have its class *certainly*, which is by more than the band. An absence must cover every
instance that *may* have the class.

- `model` reads the model, and bounds its rounding. `curves` has steps such as a logarithm.
- `pieces` holds a set of instances.
- `multipliers` checks a proof that no instance exists, and `pairs` that no pair does.
- `gains` shows that no reason is lighter.
- `claims` puts these behind the arguments that every model shares.
"""
