"""The top layers of a pretrained encoder, as a Flax module from token states to features."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from saim2_jax.features.pretrained import bert


class TopLayers(nn.Module):
    """Transformer layers, then pooling, then the centring that `CentredEmbeddings` does.

        features = factor · (v / ‖v‖ - mean) / radius,   v = the pooled vector

    The layers' weights are in the collection `params`. The collection `centring` has `mean` `[h]`,
    `factor` and `radius`, which are not trained. A radius of None gives every row unit length.

    Attributes:
        layer: The architecture of one layer.
        count: The number of layers.
        pooling: "mean", "cls" or "max".
    """

    layer: bert.BertLayer
    count: int
    pooling: str

    @nn.compact
    def __call__(self, states: jax.Array) -> jax.Array:
        """The features `[n, h]`.

        Args:
            states: `[n, T, h]`, the output of the frozen layers. It is all 0 after a text's end.
        """
        is_token, states = states.any(axis=2), states.astype(jnp.float32)
        for number in range(self.count):
            states = self.layer.copy(name=f"layer {number}")(states, is_token[:, None])
        pooled = bert.pool(states, jnp.where(is_token, 0, -1), 1, self.pooling)[:, 0]

        centring = self.variables["centring"]
        vectors = pooled[:, : len(centring["mean"])]  # Some models keep only the first units.
        centred = vectors / _lengths(vectors) - centring["mean"]
        radius = _lengths(centred) if centring["radius"] is None else centring["radius"]
        return centring["factor"] * centred / radius


def _lengths(vectors: jax.Array) -> jax.Array:
    return optax.safe_norm(vectors, 1e-12, axis=1, keepdims=True)
