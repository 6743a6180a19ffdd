"""The Gaussian mixture over the source's embeddings (Eq. 3 and 4)."""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp

# Recent GPUs multiply with 10-bit mantissas by default, too coarse for nearly singular covariances.
_EXACT = jax.lax.Precision.HIGHEST


class Mixture(NamedTuple):
    weights: jax.Array  # α, [k], summing to 1
    means: jax.Array  # μ, [k, p]
    covariances: jax.Array  # Σ, [k, p, p]


def support_sets(labels: jax.Array, logits: jax.Array) -> jax.Array:
    """The sets S_j as a mask `[k, n]`: the rows of class j that are classified correctly.

    A class with no such row keeps all its rows, since a Gaussian needs some.
    """
    members = labels == jnp.arange(logits.shape[1])[:, None]
    correct = members & (logits.argmax(axis=1) == labels)
    return jnp.where(correct.any(axis=1, keepdims=True), correct, members)


def fit_mixture(embeddings: jax.Array, support: jax.Array) -> Mixture:
    """Eq. 4, from embeddings `[n, p]` and the support sets `[k, n]`.

    α_j ∝ |S_j|,   μ_j = mean of z over S_j,   Σ_j = mean of (z - μ_j)(z - μ_j)ᵀ over S_j
    """
    chex.assert_shape(support, (None, len(embeddings)))

    def moments(members: jax.Array) -> tuple[jax.Array, jax.Array]:
        share = members / jnp.maximum(members.sum(), 1)
        mean = jnp.dot(share, embeddings, precision=_EXACT)
        centred = embeddings - mean
        return mean, jnp.dot(share * centred.T, centred, precision=_EXACT)

    return Mixture(support.sum(axis=1) / support.sum(), *jax.lax.map(moments, support))


def square_root(covariance: jax.Array) -> jax.Array:
    """The symmetric R `[p, p]` with R R = Σ. Unlike Cholesky's, it exists for a singular Σ."""
    variances, axes = jnp.linalg.eigh(covariance)
    return jnp.dot(axes * jnp.sqrt(jnp.maximum(variances, 0)), axes.T, precision=_EXACT)


def sample_gaussian(key: jax.Array, mean: jax.Array, root: jax.Array, size: int) -> jax.Array:
    """`[size, p]` draws from N(mean, root root)."""
    noise = jax.random.normal(key, (size, len(mean)), mean.dtype)
    return mean + jnp.dot(noise, root, precision=_EXACT)
