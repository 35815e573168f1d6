"""Answering formulas and logic programs about a model."""
