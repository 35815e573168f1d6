"""The constructions that build each step of the map.

Nothing here is trusted: `proofs` checks every model that they build.
"""
