"""The search behind each question, written once for every oracle.

An *oracle* finds a point of some *wanted* classes in a region, or proves that there is none (see
`backends/oracle.py`). A *reason* for a row is a set of features whose values rule out the wanted
classes, and a *contrast* is a set whose change can reach one.

The algorithms that take an `ExplanationProblem` work with features alone. Those that take a `Case`
(one row) or a `Workspace` (a model with its oracles) need a model with *cells*, which are the
finitely many ranges of a feature's values that its conditions do not tell apart.
"""
