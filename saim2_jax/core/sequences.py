"""Networks over rows of token ids, in which 0 follows the end of the text."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from saim2_jax.core.networks import FlatEncoder, Params, init_linear, linear
from saim2_jax.core.sparse import Rows, to_dense

_LONGEST_MEMORY = 100  # Words: about a review.


class LstmCnnEncoder(FlatEncoder):
    """A CNN over the states of an LSTM: token ids `[n, T]` to `[n, filters]`."""

    words: int
    word_units: int
    lstm_units: int
    filter_width: int
    filters: int

    @nn.compact
    def __call__(self, rows: Rows, train: bool = False) -> jax.Array:
        lstm = self.param("lstm", init_lstm, self.words, self.word_units, self.lstm_units)
        layer = self.param("encoder", self._first_filters)
        ids = token_ids(rows)
        return convolve_and_pool(layer, lstm_states(lstm, ids), ids)

    @nn.nowrap
    def first_params(self, key: jax.Array, features: int, classes: int) -> Params:
        lstm_key, filters_key, classifier_key = jax.random.split(key, 3)
        return {
            "lstm": init_lstm(lstm_key, self.words, self.word_units, self.lstm_units),
            "encoder": self._first_filters(filters_key),
            "classifier": init_linear(classifier_key, self.filters, classes),
        }

    @nn.nowrap
    def _first_filters(self, key: jax.Array) -> Params:
        return init_linear(key, self.filter_width * self.lstm_units, self.filters)


def token_ids(rows: Rows) -> jax.Array:
    """The `rows` `[n, T]` as integers. Token ids are stored as floats, like any other features."""
    return to_dense(rows).astype(jnp.int32)


def init_lstm(key: jax.Array, words: int, word_units: int, units: int) -> Params:
    """Word vectors and one LSTM layer, whose gates are in the order input, forget, cell, output.

    The gates' biases make each cell start as a running mean over a random span of words (chrono
    initialisation), so that sentiment can accumulate over a text.

    Args:
        key: The source of randomness.
        words: The vocabulary's size, without the id 0.
        word_units: The width of a word's vector.
        units: h, the width of the LSTM.
    """
    words_key, input_key, recurrent_key, spans_key = jax.random.split(key, 4)
    keep = jnp.log(jax.random.uniform(spans_key, (units,), jnp.float32, 1, _LONGEST_MEMORY))
    bias = jnp.concatenate([-keep, keep, jnp.zeros(2 * units, jnp.float32)])
    return {
        "words": nn.initializers.normal(0.1)(words_key, (words + 1, word_units), jnp.float32),
        "gates": {**init_linear(input_key, word_units, 4 * units), "bias": bias},
        "recurrent": nn.initializers.orthogonal()(recurrent_key, (units, 4 * units), jnp.float32),
    }


def lstm_states(lstm: Params, ids: jax.Array, dropped: jax.Array | None = None) -> jax.Array:
    """The state after each word, `[n, T, h]`.

    An id of 0 clears the state, so a row may hold several texts. The words' part of the gates is
    one product for all T, outside the loop, which `nn.RNN` would compute step by step.

    Args:
        lstm: From `init_lstm`.
        ids: `[n, T]`.
        dropped: `[n, T]`, the words whose vectors are replaced by zeros.
    """

    def step(carry: tuple, inputs: tuple) -> tuple[tuple, jax.Array]:
        (cell, state), (from_word, is_word) = carry, inputs
        write, keep, candidate, read = jnp.split(from_word + state @ lstm["recurrent"], 4, axis=1)
        cell = jax.nn.sigmoid(keep) * cell + jax.nn.sigmoid(write) * jnp.tanh(candidate)
        cell = is_word * cell
        state = jax.nn.sigmoid(read) * jnp.tanh(cell)
        return (cell, state), state

    vectors = lstm["words"][ids.T.ravel()]
    if dropped is not None:
        vectors = jnp.where(dropped.T.reshape(-1, 1), 0, vectors)
    from_words = linear(lstm["gates"], vectors).reshape(*ids.T.shape, -1)
    are_words = (ids.T[:, :, None] > 0).astype(from_words.dtype)
    zeros = jnp.zeros((len(ids), len(lstm["recurrent"])), from_words.dtype)
    _, states = jax.lax.scan(step, (zeros, zeros), (from_words, are_words))
    return states.swapaxes(0, 1)


def convolve_and_pool(layer: Params, states: jax.Array, ids: jax.Array) -> jax.Array:
    """Each filter's largest rectified response in the text, `[n, filters]`.

    Args:
        layer: The filters, with a kernel `[width * h, filters]`.
        states: `[n, T, h]`.
        ids: `[n, T]`, which show where each text ends.
    """
    rows, length, units = states.shape
    width = len(layer["kernel"]) // units
    padded = jnp.pad(states, ((0, 0), (0, width - 1), (0, 0)))
    windows = jnp.concatenate([padded[:, shift : shift + length] for shift in range(width)], axis=2)
    responses = linear(layer, windows.reshape(rows * length, -1)).reshape(rows, length, -1)
    # Only a filter's best window has a gradient. Recomputing that one response keeps the backward
    # pass from multiplying all the windows.
    places = jnp.argmax(jnp.where(ids[:, :, None] > 0, responses, -jnp.inf), axis=1)
    best = jnp.take_along_axis(windows, places[:, :, None], axis=1)
    largest = jnp.sum(best * layer["kernel"].T, axis=2) + layer["bias"]
    return jnp.where(ids.any(axis=1, keepdims=True), jax.nn.relu(largest), 0)
