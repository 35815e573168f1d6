"""The compiled inner loops: prediction, branch and bound, hitting sets, and moments for counting.

Callers go through `extension.py`. `backends/branch_and_bound/` allocates the memory and drives the
two searches. Read `memory.py` first: it defines the terms, the arrays and their invariants.

The branch and bound
--------------------
It looks for a point of a box whose *score*, the sum of its leaves' weights, reaches a bound, and
whose cost may have to stay within a budget. `search.py` settles each box by the cheapest of these
steps that works, and otherwise splits it (`branching.py`):

1. `local_search.py` climbs towards the bound, one feature at a time.
2. `boxes.py` cuts the trees down to the box, and adds up each tree's best leaf. That sum is the
   *simple bound*.
3. `lookahead.py` runs a short search of its own on the simple bound, which is very cheap on the
   bit vectors of `bitvectors.py` and `ranges.py`.
4. `dual_bound.py` proves a tighter Lagrangian bound, from multipliers that `message_passing.py`
   chooses.
5. `lookahead.py` runs again, for longer.

When only a few features may change, `subsets.py` supplies one box for each subset worth trying,
and `leaf_masks.py` settles nearly all of those without the steps above. `deletion.py` guesses a
whole minimal reason by local search, so that only the guess needs a proof.

A box is discarded only on a bound computed in integers. Floats merely steer the search, so a change
to a heuristic can cost time, but cannot make an answer wrong. The kernel counts its work and never
reads a clock, so the same question always takes the same path.

Changing the kernel
-------------------
Every module but this one and `extension.py` is Python that `hatch_build.py` also compiles to C. Run
that script after any edit, since an extension built from other source is not used. The tests also
run the source uncompiled, with index checks. The modules keep to a subset of Python:

- A function takes numbers, arrays and the classes of `memory.py`, and returns numbers. It allocates
  nothing, raises nothing and touches no Python object, so it runs without the GIL.
- An `int` must fit in 64 bits with a sign, and a `Word` in 64 without. `//` and `%` take no
  negative operand, and no index is negative. A variable holds integers or floats, not both.
- The modules become one C file, so no two define the same name.
- A new array is declared in `memory.py`, and given its size in `branch_and_bound/layout.py`.
  `moments.py` shares no state with the searches, and has a table of its own.

In the hottest loops a comparison is used as a number, as in `count += is_leaf`. That is deliberate:
it spares the processor a branch that it could not predict.
"""
