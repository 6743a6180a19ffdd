"""The top layers of a pretrained encoder, as a function from frozen token states to features."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from flax import struct

from saim2_jax.core.modules import in_blocks
from saim2_jax.core.networks import Params, run
from saim2_jax.core.sparse import Rows, to_dense
from saim2_jax.features.pretrained import bert

TUNED = "tuned layers"  # Their name among a network's parameters.
# On a CPU so few texts stay in the cache. Elsewhere, all layers' activations must fit the memory.
_BLOCK_TEXTS, _ACCELERATOR_TEXTS = {"cpu": 2}, 32


class TopLayers(nn.Module):
    """Token states `[n, T, h]`, which are all 0 after a text's end, to pooled vectors `[n, h]`."""

    layer: bert.BertLayer
    count: int
    pooling: str

    @nn.compact
    def __call__(self, states: jax.Array) -> jax.Array:
        is_token, states = states.any(axis=2), states.astype(jnp.float32)
        for number in range(self.count):
            states = self.layer.copy(name=f"layer {number}")(states, is_token[:, None])
        return bert.pool(states, jnp.where(is_token, 0, -1), 1, self.pooling)[:, 0]


class Top(struct.PyTreeNode):
    """Those layers with their weights, and what makes features of their vectors."""

    layers: TopLayers = struct.field(pytree_node=False)
    params: Params
    mean: jax.Array  # [h], as in `CentredEmbeddings`
    radius: float | None
    factor: float  # on the result

    def __call__(self, states: jax.Array) -> jax.Array:
        vectors = run(self.layers, self.params, states)[:, : len(self.mean)]
        centred = vectors / _lengths(vectors) - self.mean
        return self.factor * centred / (_lengths(centred) if self.radius is None else self.radius)


class TunedRows(struct.PyTreeNode):
    """A feature matrix whose first columns are computed when rows are taken, with a gradient."""

    frozen: Rows  # [n, d], as the pretrained weights give it
    states: jax.Array  # [n, T, h]
    top: Top

    @property
    def shape(self) -> tuple[int, ...]:
        return self.frozen.shape

    def __getitem__(self, rows: jax.Array | slice) -> jax.Array:
        chosen = jnp.arange(self.shape[0])[rows]
        # Each block is computed again for its gradient, so a batch's size costs no memory.
        of_block = jax.checkpoint(lambda places: self.top(self.states[chosen[places]]))
        block = _BLOCK_TEXTS.get(jax.default_backend(), _ACCELERATOR_TEXTS)
        tuned = in_blocks(of_block, len(chosen), block)
        return jnp.hstack([tuned, to_dense(self.frozen[chosen])[:, tuned.shape[1] :]])


def _lengths(vectors: jax.Array) -> jax.Array:
    return optax.safe_norm(vectors, 1e-12, axis=1, keepdims=True)
