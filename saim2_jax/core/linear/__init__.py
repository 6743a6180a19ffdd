"""Linear models that study a problem once for all seeds, in NumPy and SciPy."""
