"""The Boolean terms in which the meaning of a model is stated for SMT solvers."""
