"""Carrying requests to a language model, and pricing them."""
