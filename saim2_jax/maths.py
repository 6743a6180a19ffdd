"""The paper's maths as pure JAX functions, for use in other projects. See docs/python.md."""

from saim2_jax.core.gmm import Mixture, fit_mixture, sample_gaussian, square_root, support_sets
from saim2_jax.core.pseudo_dataset import PseudoDataset, draw_pseudo_batch, draw_pseudo_dataset
from saim2_jax.core.sliced_wasserstein import random_directions, sliced_wasserstein

__all__ = [
    "Mixture", "PseudoDataset", "draw_pseudo_batch", "draw_pseudo_dataset", "fit_mixture",
    "random_directions", "sample_gaussian", "sliced_wasserstein", "square_root", "support_sets",
]  # fmt: skip
