"""What the methods that play against a domain discriminator share."""

import jax
import jax.numpy as jnp
import optax


def reverse_gradient(x: jax.Array, scale: float) -> jax.Array:
    """`x`, with its gradient multiplied by `-scale` (Ganin et al., JMLR 2016)."""
    constant = jax.lax.stop_gradient(x)
    return constant - scale * (x - constant)


def domain_losses(logits: jax.Array, source_rows: int) -> jax.Array:
    """The cross-entropy `[n]` of a discriminator's logits `[n, 1]`; source rows come first."""
    is_target = jnp.arange(len(logits)) >= source_rows
    return optax.sigmoid_binary_cross_entropy(logits[:, 0], is_target.astype(logits.dtype))
