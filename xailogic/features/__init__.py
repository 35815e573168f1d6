"""Features and their values, the conditions that test them, and the cells that conditions cut."""
