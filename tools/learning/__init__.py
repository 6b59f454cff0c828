"""Fitting, cross-validating and storing the downstream model."""
