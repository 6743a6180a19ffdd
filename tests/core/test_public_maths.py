import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads

from saim2_jax import maths
from saim2_jax.core.sorting import sort_rows
from tests.support import ROOT

PAGE = (ROOT / "docs" / "python.md").read_text("utf-8").partition("## The maths on its own")[2]


def test_the_page_names_all_that_is_public():
    assert [name for name in maths.__all__ if f"`{name}" not in PAGE] == []


def test_the_example_has_a_finite_gradient_though_its_covariances_are_singular():
    [code] = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    exec(code, names := {})
    assert np.linalg.matrix_rank(np.cov(names["source"].T), tol=1e-4) < names["source"].shape[1]
    for gradient in names["gradients"]:
        assert np.isfinite(gradient).all() and gradient.any()


def test_long_rows_are_sorted_with_and_without_a_gradient():
    values = np.float32(np.random.default_rng(0).normal(size=(2, 1500)))
    values[0, :3] = -np.inf, 0, np.inf
    np.testing.assert_array_equal(sort_rows(values), np.sort(values))
    gradient = jax.grad(lambda rows: sort_rows(rows)[1] @ np.arange(1500.0))(values)
    np.testing.assert_array_equal(gradient[1], values[1].argsort().argsort())


def whole_loss(source, labels, target):
    keys = jax.random.split(jax.random.key(0), 3)
    mixture = maths.fit_mixture(source, maths.support_sets(labels, source[:, :2]))
    pseudo = maths.draw_pseudo_dataset(keys[0], mixture, lambda z: z[:, :2], tau=0.6, size=20)
    samples, _ = maths.draw_pseudo_batch(keys[1], pseudo, mixture.weights, size=16)
    directions = maths.random_directions(keys[2], 4, 3)
    of_target = maths.sliced_wasserstein(target, samples, directions)
    return of_target + maths.sliced_wasserstein(source, target, directions)


def domains(n, m):
    rng, labels = np.random.default_rng(n), np.int32(np.arange(n) % 2)
    source = rng.normal(size=(n, 3)) + 3 * np.eye(3)[labels]
    return np.float32(source), labels, np.float32(rng.normal(size=(m, 3)))


@pytest.mark.parametrize("sizes", ["24, 16", pytest.param("n, m", marks=pytest.mark.slow)])
def test_the_maths_and_its_gradient_are_exported_also_with_a_symbolic_batch(sizes):
    n, m = jax.export.symbolic_shape(sizes)
    shapes = [((n, 3), "float32"), ((n,), "int32"), ((m, 3), "float32")]
    function = jax.jit(jax.value_and_grad(whole_loss))
    exported = jax.export.export(function)(*(jax.ShapeDtypeStruct(*each) for each in shapes))
    for rows in [(24, 16)] if sizes[0].isdigit() else [(30, 7), (16, 16)]:
        for found, wanted in zip(
            exported.call(*domains(*rows)), function(*domains(*rows)), strict=True
        ):
            np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("variances", [[1, 1, 1], [2, 2, 0.5], [3, 1, 0.2]])
def test_the_root_has_true_second_derivatives_also_where_variances_are_equal(variances):
    with jax.enable_x64():
        check_grads(maths.square_root, (jnp.diag(jnp.array(variances, float)),), order=2)


def test_the_whole_loss_and_a_singular_root_have_finite_hessians():
    hessian = jax.jit(jax.hessian(whole_loss))(*domains(12, 8))
    assert np.isfinite(hessian).all() and hessian.any()
    assert np.isfinite(jax.hessian(maths.square_root)(jnp.diag(jnp.array([1.0, 0, 0])))).all()
