import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from saim2_jax.methods.dsn import difference_loss, reconstruction_loss
from saim2_jax.training.placement import place_problem, place_rows
from tests.support import loss_of, quick_method, toy_problem

PROBLEM, _ = toy_problem()


@pytest.mark.parametrize("path", ["sparse", "dense"])
def test_expanded_reconstruction_error_equals_the_plain_one(path):
    rng, rows = np.random.default_rng(0), PROBLEM.source[:10]
    decoder, codes = rng.normal(0, 0.1, (64, 6)).astype("f"), rng.random((10, 5), "f")

    def plain(decoder, codes):
        error = rows.toarray() - (codes @ decoder[:, :5].T + decoder[:, 5])
        return 64 * jnp.var(error, axis=1).mean()

    expanded = jax.jit(jax.value_and_grad(reconstruction_loss, (0, 1)))
    chex.assert_trees_all_close(
        expanded(decoder, codes, place_rows(rows, path)),
        jax.jit(jax.value_and_grad(plain, (0, 1)))(decoder, codes),
        atol=1e-5,
    )


def test_difference_loss_of_uncorrelated_and_of_equal_codes():
    shared, private = np.array([[0.0], [0], [1], [1]]), np.array([[0.0], [1], [0], [1]])
    assert difference_loss(shared, private) == 0
    assert difference_loss(shared, shared) == 16  # Each code is ±1, and their products sum to 4.


def test_each_private_encoder_learns_from_its_own_domain_alone():
    in_halves = PROBLEM.replace(
        source=PROBLEM.source.multiply(np.arange(64) < 32).tocsr(),
        target=PROBLEM.target.multiply(np.arange(64) >= 32).tocsr(),
    )
    method, key = quick_method("dsn"), jax.random.key(0)
    loss = jax.jit(jax.grad(loss_of(method.stages(in_halves)[-1])))
    gradient = loss(method.init(key, 64, 3), None, key, place_problem(in_halves, "dense"))
    assert gradient["decoder"].any()
    for name, expected in ("private_source", [True, False]), ("private_target", [False, True]):
        assert gradient[name]["kernel"].reshape(2, -1).any(axis=1).tolist() == expected
