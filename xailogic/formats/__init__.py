"""One importer for each library or file format, and the reading of data."""
