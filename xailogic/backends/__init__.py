"""The oracle, and the back ends that answer it.

`oracle.py` is the interface, and `auto.py` chooses the fastest back end for a model. A `Workspace`
builds the oracles of one model, and keeps them from row to row.
"""
