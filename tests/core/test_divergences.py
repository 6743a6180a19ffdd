import jax
import numpy as np
import pytest
import scipy.stats
from sklearn.metrics.pairwise import rbf_kernel

from saim2_jax.core.divergences import central_moment_discrepancy, maximum_mean_discrepancy

RNG = np.random.default_rng(0)
X, Y = RNG.random((30, 4), np.float32), RNG.random((20, 4), np.float32) ** 3


@pytest.mark.parametrize(("moments", "expected"), [(1, 0), (2, 1 / 4), (3, 1 / 4), (5, 5 / 16)])
def test_cmd_of_a_coin_and_its_mean(moments, expected):
    """The coin's central moments of order 2 to 5 are 1/4, 0, 1/16 and 0."""
    coin, constant = np.array([[0.0], [1.0]]), np.array([[0.5]])
    assert central_moment_discrepancy(coin, constant, moments) == pytest.approx(expected)


def test_cmd_against_scipys_moments():
    differences = [X.mean(axis=0) - Y.mean(axis=0)]
    differences += [scipy.stats.moment(X, k) - scipy.stats.moment(Y, k) for k in range(2, 6)]
    expected = np.linalg.norm(differences, axis=1).sum()
    assert central_moment_discrepancy(X, Y, 5) == pytest.approx(expected, rel=1e-5)


def test_cmd_of_equal_samples_has_a_gradient_of_zero():
    sample = jax.numpy.asarray(X)
    np.testing.assert_array_equal(jax.grad(central_moment_discrepancy)(sample, sample, 5), 0)


def test_mmd_against_scikit_learns_kernels():
    def mean_kernel(a, b):
        return rbf_kernel(a, b, gamma=5).mean() + rbf_kernel(a, b, gamma=0.25).mean()

    expected = mean_kernel(X, X) - 2 * mean_kernel(X, Y) + mean_kernel(Y, Y)
    assert maximum_mean_discrepancy(X, Y, np.array([0.1, 2])) == pytest.approx(expected, rel=1e-4)
