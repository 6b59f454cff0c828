"""Choosing the hall of fame from a pool of labelled candidates."""
