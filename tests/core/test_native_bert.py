"""The native layers, beside their twin in JAX."""

import jax
import numpy as np
import pytest

from saim2_jax.core import bert, native

pytestmark = pytest.mark.skipif(not native.runs_bert(), reason="needs AVX-512 VNNI")
UNITS, TOKENS = 64, 50


@pytest.mark.parametrize(("heads", "in_bytes"), [(1, False), (4, False), (2, True)])
def test_it_gives_the_same_vector_but_for_rounding(heads, in_bytes):
    from saim2_jax.core.native.bert import NativeBert

    rng, layer = np.random.default_rng(heads), bert.BertLayer(heads, 96, 1e-12)
    shapes = jax.eval_shape(
        layer.init, jax.random.key(0), np.ones((1, 2, UNITS), "f4"), np.ones((1, 2, 2), bool)
    )["params"]

    def drawn(*shape, spread=1.0):
        return rng.normal(0, spread, shape).astype("f4")

    layers = [
        jax.tree.map(lambda leaf: drawn(*leaf.shape, spread=1 if leaf.ndim == 1 else 0.2), shapes)
        for _ in range(2)
    ]
    inputs = {"words": drawn(30, UNITS), "positions": drawn(TOKENS, UNITS), "type": drawn(UNITS)}
    inputs["norm"] = {"scale": drawn(UNITS), "bias": drawn(UNITS)}

    @jax.jit
    def in_floats(ids, texts):
        packed = bert.Packed(ids[None], np.arange(TOKENS)[None], texts[None])
        states = bert.embed_tokens(jax.device_put(inputs), packed, layer.epsilon)
        for params in layers:
            states = bert.apply_layer(layer, params, states, packed.texts)
        return bert.pool(states, packed.texts, 1, "mean")[0, 0]

    network = NativeBert(inputs, layers, heads, layer.epsilon, in_bytes)
    for length in 1, 2, 15, 16, 17, 33, TOKENS:  # About the ends of the blocks.
        ids = rng.integers(30, size=TOKENS)
        expected = in_floats(ids, np.where(np.arange(TOKENS) < length, 0, -1))
        error = np.linalg.norm(network(ids[:length].tolist()) - expected)
        assert error < (0.03 if in_bytes else 1e-5) * np.linalg.norm(expected)
