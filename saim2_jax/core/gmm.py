"""The Gaussian mixture over the source's embeddings (Eq. 3 and 4)."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp

# Recent GPUs multiply with 10-bit mantissas by default, too coarse for nearly singular covariances.
_EXACT = jax.lax.Precision.HIGHEST


class Mixture(NamedTuple):
    """A mixture of k Gaussians in p dimensions, one for each class."""

    weights: jax.Array  # α, [k], summing to 1
    means: jax.Array  # μ, [k, p]
    covariances: jax.Array  # Σ, [k, p, p]


def support_sets(labels: jax.Array, logits: jax.Array) -> jax.Array:
    """The sets S_j as a mask `[k, n]`: the rows of class j that are classified correctly.

    A class with no such row keeps all its rows, since a Gaussian needs some.

    Args:
        labels: `[n]`, the true classes.
        logits: `[n, k]`, the classifier's.
    """
    in_class = labels == jnp.arange(logits.shape[1])[:, None]
    correct = in_class & (logits.argmax(axis=1) == labels)
    return jnp.where(correct.any(axis=1, keepdims=True), correct, in_class)


def fit_mixture(embeddings: jax.Array, support: jax.Array) -> Mixture:
    """Eq. 4: a Gaussian for each class, fitted to its support set.

        α_j ∝ |S_j|,   μ_j = mean of z over S_j,   Σ_j = mean of (z - μ_j)(z - μ_j)ᵀ over S_j

    Args:
        embeddings: `[n, p]`, the z.
        support: `[k, n]`, from `support_sets`.
    """
    chex.assert_shape(support, (None, embeddings.shape[0]))

    def moments(in_class: jax.Array) -> tuple[jax.Array, jax.Array]:
        share = in_class / jnp.maximum(in_class.sum(), 1)
        mean = jnp.dot(share, embeddings, precision=_EXACT)
        centred = embeddings - mean
        return mean, jnp.dot(share * centred.T, centred, precision=_EXACT)

    return Mixture(support.sum(axis=1) / support.sum(), *jax.lax.map(moments, support))


@jax.custom_jvp
def square_root(covariance: jax.Array) -> jax.Array:
    """The symmetric R `[p, p]` with R R = Σ. Unlike Cholesky's, it exists for a singular Σ.

    Args:
        covariance: Σ, `[p, p]`.
    """
    variances, axes = jnp.linalg.eigh(covariance)
    return jnp.dot(axes * jnp.sqrt(jnp.maximum(variances, 0)), axes.T, precision=_EXACT)


@square_root.defjvp
def _square_root_jvp(primals: tuple, tangents: tuple) -> tuple[jax.Array, jax.Array]:
    """Solves R dR + dR R = dΣ in Σ's axes.

    Where Σ has no variance the true slope is infinite, so R is held still there. Higher derivatives
    come from that equation too, since that of `eigh` is NaN where two variances are equal.
    """
    (covariance,), (change,) = primals, tangents
    root = square_root(covariance)
    variances, axes = jnp.linalg.eigh(jax.lax.stop_gradient(covariance))
    noise = variances.shape[0] * jnp.finfo(variances.dtype).eps * variances.max()
    roots = jnp.sqrt(jnp.where(variances > noise, variances, 0))
    sums = roots[:, None] + roots
    rotate = functools.partial(jnp.einsum, "ia,ij,jb->ab", precision=_EXACT)

    def left_side(slope: jax.Array) -> jax.Array:
        return jnp.dot(root, slope, precision=_EXACT) + jnp.dot(slope, root, precision=_EXACT)

    def solve(_: Callable, right_side: jax.Array) -> jax.Array:
        in_axes = rotate(axes, right_side, axes) / jnp.where(sums > 0, sums, jnp.inf)
        return rotate(axes.T, in_axes, axes.T)

    symmetric = (change + change.T) / 2
    return root, jax.lax.custom_linear_solve(left_side, symmetric, solve, symmetric=True)


def shaped_noise(noise: jax.Array, mean: jax.Array, root: jax.Array) -> jax.Array:
    """Turns draws from N(0, I) into draws `[n, p]` from N(mean, root root).

    Args:
        noise: `[n, p]`.
        mean: `[p]`.
        root: `[p, p]`, from `square_root`.
    """
    return mean + jnp.dot(noise, root, precision=_EXACT)


def sample_gaussian(key: jax.Array, mean: jax.Array, root: jax.Array, size: int) -> jax.Array:
    """`[size, p]` draws from N(mean, root root).

    Args:
        key: The source of randomness.
        mean: `[p]`.
        root: `[p, p]`, from `square_root`.
        size: The number of draws.
    """
    return shaped_noise(jax.random.normal(key, (size, len(mean)), mean.dtype), mean, root)
