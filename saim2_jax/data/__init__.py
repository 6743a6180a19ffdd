"""Benchmarks, users' files and features. Nothing here imports JAX."""
