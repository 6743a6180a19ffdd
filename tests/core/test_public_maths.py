import re

import jax
import numpy as np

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
