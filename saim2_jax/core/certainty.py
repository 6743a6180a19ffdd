"""How sure predictions are, for the methods that weigh rows by it or that raise it."""

import jax
import jax.numpy as jnp


def entropy(logits: jax.Array) -> jax.Array:
    """H(p) = -Σ_c p_c log p_c for each row, `[n]`.

    Args:
        logits: `[n, k]`.
    """
    return -jnp.sum(jax.nn.softmax(logits) * jax.nn.log_softmax(logits), axis=-1)


def certainty_weights(logits: jax.Array) -> jax.Array:
    """w ∝ 1 + exp(-H(p)), `[n]`, summing to 1. No gradient passes through them.

    Args:
        logits: `[n, k]`.
    """
    weights = 1 + jnp.exp(-entropy(jax.lax.stop_gradient(logits)))
    return weights / weights.sum()
