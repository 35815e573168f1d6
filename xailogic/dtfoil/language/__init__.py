"""The query language: from text to a simplified formula over the cells of features."""
