"""The oracles for sums of trees, by branch and bound with local search and Lagrangian bounds.

The inner loops are in `xailogic/kernel/`, which can search for one linear inequality on the leaves.

- `layout.py` allocates the kernel's memory, `goals.py` and `costs.py` put inequalities and costs
  into its integers, `leaf_masks.py` builds its tables for few changes, and `driver.py` runs it.
- `oracle.py` is the oracle for one sum of trees. `surrogates.py` serves it when several
  inequalities must hold at once.
- `combination_oracle.py` is the oracle for a non-linear combination of sums. Its search is in
  `spatial.py`, with `sum_boxes.py`, `separation.py` and `half_spaces.py`.
- `movement_oracle.py` extends that oracle to pairs of instances whose outputs differ.
- `refutations.py` records a search as a proof, for certificates.
- `hitting_sets.py` drives the kernel's other search, which is for minimum hitting sets.
"""
