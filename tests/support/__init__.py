"""Fakes and made-up tables that the tests and the benchmarks share."""
