"""Networks over rows of token ids, in which 0 follows the end of the text."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from saim2_jax.core.networks import Params, init_linear, linear
from saim2_jax.core.sparse import Rows, to_dense


def token_ids(rows: Rows) -> jax.Array:
    """`[n, T]` as integers. Ids travel as floats, like any other features."""
    return to_dense(rows).astype(jnp.int32)


def init_lstm(key: jax.Array, words: int, word_units: int, units: int) -> Params:
    """Word vectors and one LSTM layer, whose gates are in the order input, forget, cell, output."""
    words_key, input_key, recurrent_key = jax.random.split(key, 3)
    gates = init_linear(input_key, word_units, 4 * units)
    return {
        "words": nn.initializers.normal(0.1)(words_key, (words + 1, word_units), jnp.float32),
        # The forget gate starts open.
        "gates": {**gates, "bias": gates["bias"].at[units : 2 * units].set(1)},
        "recurrent": nn.initializers.orthogonal()(recurrent_key, (units, 4 * units), jnp.float32),
    }


def lstm_states(lstm: Params, ids: jax.Array) -> jax.Array:
    """Ids `[n, T]` to the state after each word `[n, T, h]`, which is 0 after the text's end.

    What the words add to the gates is one product for all T, outside the loop. `nn.RNN` takes it,
    and its gradient, step by step.
    """

    def step(carry: tuple, from_word: jax.Array) -> tuple[tuple, jax.Array]:
        cell, state = carry
        write, keep, candidate, read = jnp.split(from_word + state @ lstm["recurrent"], 4, axis=1)
        cell = jax.nn.sigmoid(keep) * cell + jax.nn.sigmoid(write) * jnp.tanh(candidate)
        state = jax.nn.sigmoid(read) * jnp.tanh(cell)
        return (cell, state), state

    from_words = linear(lstm["gates"], lstm["words"][ids.T.ravel()]).reshape(*ids.T.shape, -1)
    zeros = jnp.zeros((len(ids), len(lstm["recurrent"])), from_words.dtype)
    _, states = jax.lax.scan(step, (zeros, zeros), from_words)
    return jnp.where(ids[:, :, None] > 0, states.swapaxes(0, 1), 0)


def convolve_and_pool(layer: Params, states: jax.Array, ids: jax.Array) -> jax.Array:
    """Each filter's largest rectified response in the text: `[n, T, h]` to `[n, filters]`.

    The layer's kernel is `[width * h, filters]`.
    """
    rows, length, units = states.shape
    width = len(layer["kernel"]) // units
    padded = jnp.pad(states, ((0, 0), (0, width - 1), (0, 0)))
    windows = jnp.concatenate([padded[:, shift : shift + length] for shift in range(width)], axis=2)
    responses = linear(layer, windows.reshape(rows * length, -1)).reshape(rows, length, -1)
    return jnp.max(responses, axis=1, where=ids[:, :, None] > 0, initial=0)
