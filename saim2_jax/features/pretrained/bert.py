"""BERT and XLM-RoBERTa (Devlin et al. 2019; Conneau et al. 2020), which differ in their inputs.

A row holds several texts one after another, so that almost nothing is spent on padding.
"""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from saim2_jax.core.networks import Params


class Packed(NamedTuple):
    """A batch of rows that each hold several texts. Every field is `[rows, T]`."""

    ids: jax.Array
    positions: jax.Array  # within the token's own text
    texts: jax.Array  # the text's number within the row; -1 for padding


class BertLayer(nn.Module):
    """One transformer layer: self-attention and a feed-forward block, each with a layer norm."""

    heads: int
    inner_units: int
    epsilon: float

    @nn.compact
    def __call__(self, states: jax.Array, may_see: jax.Array) -> jax.Array:
        """The next token states, `[rows, T, h]`.

        Args:
            states: `[rows, T, h]`.
            may_see: `[rows, T, T]`, whether each token may attend to each other one.
        """
        rows, length, units = states.shape
        joined = nn.Dense(3 * units, name="query_key_value")(states)
        query, key, value = joined.reshape(rows, length, 3, self.heads, -1).transpose(2, 0, 3, 1, 4)
        scores = (query * query.shape[-1] ** -0.5) @ key.swapaxes(2, 3)
        scores += jnp.where(may_see[:, None], 0, -1e30)
        weights = jnp.exp(scores - scores.max(axis=3, keepdims=True))
        # The softmax's division comes after the product, where there is far less to divide.
        attended = weights @ value / weights.sum(axis=3, keepdims=True)
        attended = attended.swapaxes(1, 2).reshape(states.shape)
        states += nn.Dense(units, name="attention_output")(attended)
        states = nn.LayerNorm(self.epsilon, name="attention_norm", use_fast_variance=False)(states)
        inner = jax.nn.gelu(nn.Dense(self.inner_units, name="inner")(states), approximate=False)
        states += nn.Dense(units, name="output")(inner)
        return nn.LayerNorm(self.epsilon, name="output_norm", use_fast_variance=False)(states)


def embed_tokens(params: Params, packed: Packed, epsilon: float) -> jax.Array:
    """The first layer's input, `[rows, T, h]`.

    Args:
        params: The tables of `words` and `positions`, the `type` vector, and the `norm`.
        packed: The tokens.
        epsilon: Of the layer norm.
    """
    summed = params["words"][packed.ids] + params["positions"][packed.positions] + params["type"]
    return nn.LayerNorm(epsilon, use_fast_variance=False).apply({"params": params["norm"]}, summed)  # type: ignore[return-value]


def apply_layer(layer: BertLayer, params: Params, states: jax.Array, texts: jax.Array) -> jax.Array:
    """The next token states, `[rows, T, h]`. A token attends to its own text alone.

    Args:
        layer: The module.
        params: Its weights.
        states: `[rows, T, h]`.
        texts: `[rows, T]`, as in `Packed`.
    """
    return layer.apply({"params": params}, states, texts[:, :, None] == texts[:, None])  # type: ignore[return-value]


def pool(states: jax.Array, texts: jax.Array, count: int, pooling: str) -> jax.Array:
    """A vector for each of a row's texts, `[rows, count, h]`. Mean pooling gives the plain sum.

    Args:
        states: `[rows, T, h]`.
        texts: `[rows, T]`, as in `Packed`.
        count: The most texts in a row.
        pooling: "mean", "cls" or "max".
    """
    in_text = texts[:, None] == jnp.arange(count)[:, None]
    if pooling == "max":
        return jnp.where(in_text[..., None], states[:, None], -1e30).max(axis=2)
    if pooling == "cls":
        in_text &= in_text.cumsum(axis=2) == 1
    return in_text.astype(states.dtype) @ states
