"""The search behind each question, written once for every oracle.

Those that take an `ExplanationProblem` work with features alone. Those that take a `Case` or a
`Workspace` need a model with cells.
"""
