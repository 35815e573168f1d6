"""Results for people: plots, and one self-contained HTML page."""
