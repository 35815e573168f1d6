"""Certificates and their checker, `verify`. Nothing in this package runs the search."""
