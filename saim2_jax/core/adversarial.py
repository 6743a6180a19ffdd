"""What the methods that play against a domain discriminator share."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from saim2_jax.core.networks import Linear


class Discriminator(nn.Module):
    """Embeddings `[n, p]` to the logits `[n, 1]` of their being the target's."""

    units: int  # of its hidden layer; 0 for none

    @nn.compact
    def __call__(self, embeddings: jax.Array) -> jax.Array:
        inputs = embeddings - 0.5  # Sigmoids crowd around 0.5, which would drown their differences.
        if self.units:
            inputs = jax.nn.relu(Linear(self.units, name="hidden")(inputs))
        return Linear(1, name="output")(inputs)


def reverse_gradient(x: jax.Array, scale: float) -> jax.Array:
    """`x`, with its gradient multiplied by `-scale` (Ganin et al., JMLR 2016)."""
    constant = jax.lax.stop_gradient(x)
    return constant - scale * (x - constant)


def domain_losses(logits: jax.Array, source_rows: int) -> jax.Array:
    """The cross-entropy `[n]` of a discriminator's logits `[n, 1]`; source rows come first."""
    is_target = jnp.arange(len(logits)) >= source_rows
    return optax.sigmoid_binary_cross_entropy(logits[:, 0], is_target.astype(logits.dtype))
