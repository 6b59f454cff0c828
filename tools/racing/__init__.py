"""Spending labels on the candidates that show promise."""
