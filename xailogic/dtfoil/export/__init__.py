"""Writing a query or a logic program as one file for a stock solver."""
