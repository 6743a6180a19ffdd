"""Linear heads, self-training and the seed examples. Nothing here imports JAX."""
