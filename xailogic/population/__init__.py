"""The population: a sample of real rows, and the statistics that questions take from it."""
