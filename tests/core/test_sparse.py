import concurrent.futures

import jax
import numpy as np
import pytest
import scipy.sparse

from saim2_jax.core import native
from saim2_jax.core.sparse import matmul, to_dense
from saim2_jax.training.placement import place_rows
from tests.support import python

RNG = np.random.default_rng(0)
# With an empty row, and a full one that is longer than one pass of `to_dense`.
DENSE = (RNG.normal(size=(20, 300)) * (RNG.random((20, 300)) < 0.05)).astype(np.float32)
DENSE[0], DENSE[1] = 0, RNG.normal(size=300)
ROWS = place_rows(scipy.sparse.csr_matrix(DENSE), "sparse")


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="the native kernels are for CPUs")
def test_the_native_kernels_load_and_are_used():
    assert native.available()
    assert "saim2_product" in jax.jit(matmul).lower(ROWS, np.ones((300, 2), "f4")).as_text()


def test_product_and_gradient_equal_numpy(either_kernel):
    chosen = np.array([0, 1, 7, 7, 19])
    product_and_gradient = jax.jit(
        lambda weights, cotangent: (
            matmul(ROWS[chosen], weights),
            jax.grad(lambda w: (matmul(ROWS[chosen], w) * cotangent).sum())(weights),
        )
    )
    # Less than a vector, one, the default, both sides of the short last vector, and two blocks.
    for units in (1, 16, 50, 52, 53, 65, 105):
        weights, cotangent = (RNG.normal(size=(n, units)).astype("f4") for n in (300, 5))
        product, gradient = product_and_gradient(weights, cotangent)
        np.testing.assert_allclose(product, DENSE[chosen] @ weights, atol=1e-4)
        np.testing.assert_allclose(gradient, DENSE[chosen].T @ cotangent, atol=1e-4)


def test_nested_vmaps_broadcast(either_kernel):
    chosen, weights = RNG.integers(20, size=(3, 6)), RNG.normal(size=(2, 300, 5)).astype("f4")
    over_weights = jax.vmap(lambda rows, w: matmul(ROWS[rows], w), (None, 0))
    product = jax.jit(jax.vmap(over_weights, (0, None)))(chosen, weights)
    np.testing.assert_allclose(product, DENSE[chosen][:, None] @ weights, atol=1e-4)


def test_more_rows_than_are_densified_at_once(either_kernel):
    chosen, weights = RNG.integers(20, size=2500), RNG.normal(size=(300, 3)).astype("f4")
    product = jax.jit(matmul)(ROWS[chosen], weights)
    np.testing.assert_allclose(product, DENSE[chosen] @ weights, atol=1e-4)


def test_to_dense_restores_the_matrix():
    np.testing.assert_array_equal(to_dense(ROWS), DENSE)


def test_on_an_accelerator_to_dense_has_no_loop_that_the_host_must_watch(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert "while" not in str(jax.make_jaxpr(lambda rows: to_dense(rows))(ROWS))
    np.testing.assert_array_equal(to_dense(ROWS), DENSE)


def test_weights_of_the_wrong_height_never_reach_the_kernel():
    with pytest.raises(ValueError, match="shapes"):
        matmul(ROWS, np.ones((299, 2), np.float32))


@pytest.mark.slow
def test_without_numba_it_warns_and_still_multiplies():
    outcome = python(
        "-c",
        "import sys; sys.modules['numba'] = None\n"
        "import numpy as np\n"
        "from saim2_jax.core.sparse import matmul\n"
        "from saim2_jax.training.placement import place_rows\n"
        "print(matmul(place_rows(2 * np.eye(2), 'sparse'), np.ones((2, 1), 'f4')).sum())",
        JAX_PLATFORMS="cpu",
    )
    assert outcome.stdout.strip() == "4.0"
    assert "kernels cannot be loaded" in outcome.stderr


def test_a_vmap_called_from_many_threads_gives_each_item_its_own_result_every_time():
    weights = jax.random.normal(jax.random.key(0), (7, 300, 20))
    slope = jax.grad(lambda w: (matmul(ROWS, w) ** 2).mean())
    alone, together = np.stack([slope(w) for w in weights]), jax.jit(jax.vmap(slope))
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        for found in pool.map(lambda _: np.asarray(together(weights)), range(400)):
            np.testing.assert_allclose(found, alone, rtol=1e-5, atol=1e-5)
