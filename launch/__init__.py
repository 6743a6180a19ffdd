"""Entry points for `python -m`. They only call `saim2_jax.cli`."""
