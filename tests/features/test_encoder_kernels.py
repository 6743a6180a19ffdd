"""The native layers, beside their twin in JAX."""

import runpy

import jax
import numpy as np
import pytest

from saim2_jax.core.native.target import has_feature, named_for_cache
from saim2_jax.features.pretrained import bert, kernels
from tests.support import python

pytestmark = pytest.mark.skipif(not kernels.available(), reason="needs AVX2")
UNITS, TOKENS = 64, 50
INSTRUCTIONS = "avx2", "avx512bw", "avx512vnni"


@pytest.mark.parametrize(("heads", "in_bytes"), [(1, False), (4, False), (2, True)])
def test_it_gives_the_same_vector_but_for_rounding(heads, in_bytes):
    from saim2_jax.features.pretrained.kernels.bert import NativeBert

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


@pytest.mark.parametrize("newest", INSTRUCTIONS)
def test_every_instruction_set_gives_the_exact_product_of_the_largest_bytes(newest, monkeypatch):
    import numba

    from saim2_jax.features.pretrained.kernels import dense, tiles

    if not has_feature(newest):
        pytest.skip(f"needs {newest}")
    monkeypatch.setattr(tiles, "has_feature", INSTRUCTIONS[: INSTRUCTIONS.index(newest) + 1].count)

    @numba.njit
    def product(weights, rows, depth):
        out = np.empty(256, np.float32)
        tiles.product(weights, 0, rows, 0, depth, out, 0)
        return out.reshape(16, 16)

    rng = np.random.default_rng(0)
    kernel = rng.choice([-1, -0.99, 0.01, 0.99, 1], (32, 16)).astype("f4")
    rounded = dense.Dense.of({"kernel": kernel, "bias": kernel[0]}, in_bytes=True)
    rows = rng.choice([0, 7, 255, 255], (8, 16, 4)).astype(np.uint8)
    steps = rounded.weights.view(np.int8).reshape(8, 16, 4)
    np.testing.assert_array_equal(
        product(rounded.weights, rows.view("f4").ravel(), 8),
        np.einsum("dib,djb->ij", steps.astype(int), rows.astype(int)),
    )
    other = rng.normal(size=(32, 16)).astype("f4")
    np.testing.assert_allclose(
        product(kernel.ravel(), other.ravel(), 32), kernel.T @ other, atol=1e-5
    )


@pytest.mark.parametrize("variable", [{"NUMBA_ENABLE_AVX": "0"}, {"NUMBA_CPU_NAME": "generic"}])
def test_the_encoders_kernels_stay_off_where_numba_turns_avx_off(variable):
    script = "from saim2_jax.features.pretrained import kernels; print(kernels.available())"
    done = python("-c", script, **variable)
    assert (done.stdout, done.stderr) == ("False\n", "")


def test_a_kernels_name_in_the_cache_follows_the_files_beside_it(tmp_path):
    (tmp_path / "kernel.py").write_text("def kernel(): pass")

    def name_beside(helper):
        (tmp_path / "helper.py").write_text(helper)
        return named_for_cache(runpy.run_path(str(tmp_path / "kernel.py"))["kernel"]).__qualname__

    assert name_beside("A = 1") == name_beside("A = 1") != name_beside("A = 2")
