"""Exact answers about classifiers, by logic."""
