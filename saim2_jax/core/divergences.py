"""Distances between two samples of embeddings, for the methods that SAIM² is compared with."""

from collections.abc import Sequence

import chex
import jax
import jax.numpy as jnp
import optax


def central_moment_discrepancy(x: jax.Array, y: jax.Array, moments: int) -> jax.Array:
    """CMD between samples `[n, p]` and `[m, p]` in the unit cube (Zellinger et al., ICLR 2017).

        CMD_K(x, y) = ‖E x - E y‖ + Σ_{k=2..K} ‖E (x - E x)^k - E (y - E y)^k‖

    Powers are taken coordinate by coordinate.

    Args:
        x: `[n, p]`.
        y: `[m, p]`.
        moments: K, the highest order.
    """
    chex.assert_shape([x, y], (None, x.shape[1]))

    def moments_of(sample: jax.Array) -> jax.Array:
        mean = sample.mean(axis=0)
        central = [jnp.mean((sample - mean) ** k, axis=0) for k in range(2, moments + 1)]
        return jnp.stack([mean, *central])

    # The plain norm's gradient is NaN where two moments are equal.
    return optax.safe_norm(moments_of(x) - moments_of(y), 0.0, axis=1).sum()


def maximum_mean_discrepancy(x: jax.Array, y: jax.Array, variances: Sequence[float]) -> jax.Array:
    """The squared MMD between samples `[n, p]` and `[m, p]`, under a sum of Gaussian kernels.

        MMD²(x, y) = E κ(x, x') - 2 E κ(x, y) + E κ(y, y'),   κ(a, b) = Σ_v exp(-‖a - b‖² / 2v)

    This is the biased estimate, which is never negative.

    Args:
        x: `[n, p]`.
        y: `[m, p]`.
        variances: The kernels' variances v.
    """
    chex.assert_shape([x, y], (None, x.shape[1]))

    def mean_kernel(a: jax.Array, b: jax.Array) -> jax.Array:
        products = jnp.matmul(a, b.T, precision="highest")
        distances = jnp.sum(a**2, axis=1)[:, None] - 2 * products + jnp.sum(b**2, axis=1)
        return jnp.mean(sum(jnp.exp(distances * (-0.5 / variance)) for variance in variances))

    return mean_kernel(x, x) - 2 * mean_kernel(x, y) + mean_kernel(y, y)


def covariance_distance(x: jax.Array, y: jax.Array) -> jax.Array:
    """CORAL's loss ‖cov x - cov y‖²_F / 4p² (Sun and Saenko, ECCV Workshops 2016).

    Args:
        x: `[n, p]`.
        y: `[m, p]`.
    """
    chex.assert_shape([x, y], (None, x.shape[1]))

    def covariance(sample: jax.Array) -> jax.Array:
        centred = sample - sample.mean(axis=0)
        return centred.T @ centred / max(len(sample) - 1, 1)

    return jnp.mean((covariance(x) - covariance(y)) ** 2) / 4
