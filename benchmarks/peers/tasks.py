"""The questions that are timed. Every tool's environment imports this, so it needs no library."""

ENUMERATED = 100
ANYTIME = {"anytime-short": 1.0, "anytime-long": 6.0}
"""A reason under each of these time limits, in seconds."""

TASKS = {
    "minimal": "Minimal reason",
    "minimum": "Minimum reason",
    "reasons": f"{ENUMERATED} reasons",
    "l0": "Fewest changes",
    "l1": "Nearest in L1",
    **{task: f"Reason with time_limit={seconds:g}" for task, seconds in ANYTIME.items()},
}
OPTIMISING = ("minimum", "l0", "l1")
