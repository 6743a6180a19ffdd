import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from saim2_jax.core.sequences import convolve_and_pool, init_lstm, lstm_states

IDS = np.array([[3, 1, 4, 1, 5], [2, 5, 0, 0, 0], [0, 0, 0, 0, 0]])


def test_lstm_against_flaxs_cell():
    lstm = init_lstm(jax.random.key(0), words=5, word_units=3, units=4)
    weights = {}
    parts = lstm["gates"]["kernel"], lstm["recurrent"], lstm["gates"]["bias"]
    by_gate = zip("ifgo", *(jnp.split(part, 4, axis=-1) for part in parts), strict=True)
    for gate, from_word, from_state, bias in by_gate:
        weights[f"i{gate}"] = {"kernel": from_word}
        weights[f"h{gate}"] = {"kernel": from_state, "bias": bias}
    expected = nn.RNN(nn.LSTMCell(4)).apply({"params": {"cell": weights}}, lstm["words"][IDS])
    np.testing.assert_allclose(lstm_states(lstm, IDS), expected * (IDS > 0)[..., None], atol=1e-6)


def test_a_zero_parts_two_texts_and_a_dropped_word_is_a_blank():
    lstm = init_lstm(jax.random.key(0), words=5, word_units=3, units=4)
    lstm["words"] = lstm["words"].at[5].set(0)
    ids = np.array([[3, 1, 0, 2, 4], [2, 5, 0, 0, 0], [0, 0, 0, 0, 0]])
    states = lstm_states(lstm, ids, dropped=ids == 4)
    np.testing.assert_allclose(states[0, 3:], states[1, :2], atol=1e-6)


def test_filters_pool_over_the_text_alone():
    states = np.array([[1, 4, 2, 0, 3], [5, 7, 0, 0, 0], [0, 0, 0, 0, 0]], np.float32)[..., None]
    # The first filter is the rise to the next state, and the second is 4.5 less the state.
    layer = {"kernel": jnp.array([[-1.0, -1], [1, 0]]), "bias": jnp.array([0, 4.5])}
    np.testing.assert_allclose(convolve_and_pool(layer, states, IDS), [[3, 4.5], [2, 0], [0, 0]])
