"""Runs on the benchmarks, and their results."""
