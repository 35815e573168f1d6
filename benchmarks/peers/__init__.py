"""xailogic beside other explainers, on the same models and rows: `python -m benchmarks.peers`."""
