import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from saim2_jax.core.sliced_wasserstein import random_directions, sliced_wasserstein
from saim2_jax.core.sorting import sort_rows

DIRECTIONS = random_directions(jax.random.key(0), 6, 4)
swd = jax.jit(sliced_wasserstein)


def samples(n, m, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, 4)).astype("f4"), rng.exponential(size=(m, 4)).astype("f4")


def pot(x, y):
    x, y, directions = (np.asarray(array, np.float64) for array in (x, y, DIRECTIONS))
    ot = pytest.importorskip("ot")
    return ot.sliced_wasserstein_distance(x, y, projections=directions.T) ** 2


@pytest.mark.parametrize(("n", "m"), [(16, 16), (7, 30), (12, 8), (1, 5), (1500, 40)])
def test_equals_pot(n, m):
    x, y = samples(n, m)
    assert swd(x, y, DIRECTIONS) == pytest.approx(pot(x, y), rel=1e-5)


@pytest.mark.parametrize(("n", "m"), [(6, 6), (5, 8)])
def test_gradient_equals_finite_differences_of_pot(n, m):
    x, y = samples(n, m)
    gradient = np.concatenate(jax.jit(jax.grad(swd, (0, 1)))(x, y, DIRECTIONS))
    both = np.concatenate([x, y]).astype(np.float64)
    for index in np.ndindex(both.shape):
        step = np.zeros_like(both)
        step[index] = 1e-6
        change = pot(*np.split(both + step, [n])) - pot(*np.split(both - step, [n]))
        assert gradient[index] == pytest.approx(change / 2e-6, abs=1e-5)


@given(st.integers(0, 2**31))
def test_is_a_squared_metric_on_distributions(seed):
    x, y = samples(7, 30, seed)
    shift = y[0]
    assert swd(x, y, DIRECTIONS) == pytest.approx(float(swd(y, x, DIRECTIONS)), rel=1e-5)
    assert swd(x, np.tile(x[::-1], (3, 1)), DIRECTIONS) == pytest.approx(0, abs=1e-10)
    expected = np.mean((np.asarray(DIRECTIONS) @ shift) ** 2)
    assert swd(x, x + shift, DIRECTIONS) == pytest.approx(expected, rel=1e-4)


def test_directions_have_unit_length():
    np.testing.assert_allclose(np.linalg.norm(DIRECTIONS, axis=1), 1, rtol=1e-6)


@given(st.lists(st.sampled_from([-np.inf, -2, -0.0, 0, 0.5, 3, np.inf]), min_size=66, max_size=66))
def test_sorting_equals_numpy_with_ties_and_under_vmap(values):
    values = np.float32(values).reshape(2, 3, 11)
    np.testing.assert_array_equal(jax.vmap(sort_rows)(values), np.sort(values))


def test_nan_is_not_lost():
    x, y = samples(16, 16)
    x[3:9, 0] = np.nan
    assert np.isnan(swd(x, y, DIRECTIONS))
