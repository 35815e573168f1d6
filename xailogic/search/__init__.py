"""The oracle, and the algorithms that are written once over it."""
