"""What the methods that play against a domain discriminator share."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from saim2_jax.core.networks import Linear, Params


class Discriminator(nn.Module):
    """Embeddings `[n, p]` to the logits `[n, 1]` of their being the target's."""

    units: int  # of its hidden layer; 0 for none

    @nn.compact
    def __call__(self, embeddings: jax.Array) -> jax.Array:
        """The logits `[n, 1]` for `embeddings` `[n, p]`."""
        inputs = embeddings - 0.5  # Centred, since sigmoid units vary little around 0.5.
        if self.units:
            inputs = jax.nn.relu(Linear(self.units, name="hidden")(inputs))
        return Linear(1, name="output")(inputs)


def reverse_gradient(x: jax.Array, scale: float | jax.Array) -> jax.Array:
    """The identity, with its gradient multiplied by `-scale` (Ganin et al., JMLR 2016).

    Args:
        x: Any array.
        scale: λ, the weight of the reversed gradient.
    """
    constant = jax.lax.stop_gradient(x)
    return constant - scale * (x - constant)


def warm_up(progress: jax.Array) -> jax.Array:
    """2 / (1 + exp(-10 p)) - 1, which rises from 0 to 1. An untrained adversary misleads.

    Args:
        progress: p, the share of the steps that are done.
    """
    return 2 * jax.nn.sigmoid(10 * progress) - 1


def two_players(rate: float, adversary: str, its_rate: float) -> optax.GradientTransformation:
    """Adam for each player. With momentum, or a slow adversary, the two oscillate.

    Args:
        rate: Adam's, for the network.
        adversary: The name of the other player's parameters.
        its_rate: Adam's, for those.
    """
    players = {"network": optax.adam(rate, b1=0), adversary: optax.adam(its_rate, b1=0)}

    def labels(params: Params) -> dict[str, str]:
        return {name: name if name == adversary else "network" for name in params}

    return optax.partition(players, labels)


def domain_losses(logits: jax.Array, source_rows: int) -> jax.Array:
    """Each row's cross-entropy `[n]` for telling the target from the source.

    Args:
        logits: `[n, 1]`, of a row's being the target's.
        source_rows: How many of the first rows are the source's.
    """
    is_target = jnp.arange(len(logits)) >= source_rows
    return optax.sigmoid_binary_cross_entropy(logits[:, 0], is_target.astype(logits.dtype))
