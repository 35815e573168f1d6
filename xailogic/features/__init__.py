"""Features and their values: conditions, the cells that conditions cut, and sets of values."""
