"""Models: features, Boolean conditions on them, and a body that reads the conditions."""
