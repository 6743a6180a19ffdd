"""The paper's maths as pure JAX functions, for use in other projects. See docs/python.md."""

import jax

from saim2_jax.core import sliced_wasserstein as _distances
from saim2_jax.core.gmm import Mixture, fit_mixture, sample_gaussian, square_root, support_sets
from saim2_jax.core.pseudo_dataset import PseudoDataset, draw_pseudo_batch, draw_pseudo_dataset
from saim2_jax.core.sliced_wasserstein import random_directions
from saim2_jax.core.sorting import sort_rows_in_xla

__all__ = [
    "Mixture", "PseudoDataset", "draw_pseudo_batch", "draw_pseudo_dataset", "fit_mixture",
    "random_directions", "sample_gaussian", "sliced_wasserstein", "square_root", "support_sets",
]  # fmt: skip


def sliced_wasserstein(x: jax.Array, y: jax.Array, directions: jax.Array) -> jax.Array:
    """SWD²(x, y) = (1/L) Σ_l ∫₀¹ (Q_l^x(t) - Q_l^y(t))² dt, in operations that can be exported.

    Q_l is the quantile function of a sample projected on direction l.

    Args:
        x: `[n, p]`.
        y: `[m, p]`.
        directions: `[L, p]`, of unit length.
    """
    return _distances.sliced_wasserstein(x, y, directions, sort=sort_rows_in_xla)
