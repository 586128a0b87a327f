"""Synthetic records with the corpus's rates and skew, for tests, demos and benchmarks."""
