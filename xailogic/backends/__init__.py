"""The oracle, and the back ends that answer it.

An *oracle* decides whether some set of instances holds one of a given class, and the explanation
algorithms are written in terms of it. `oracle.py` is the interface, and defines the terms of this
package. `auto.py` chooses the fastest back end for a model. A `Workspace` builds the oracles of one
model, and keeps them from row to row.
"""
