"""The sliced Wasserstein distance (SWD) between two samples: the D of Eq. 2 and 6."""

from collections.abc import Callable

import chex
import jax
import jax.numpy as jnp

from saim2_jax.core.sorting import sort_rows


def random_directions(key: jax.Array, count: int, dimensions: int) -> jax.Array:
    """`[count, dimensions]`, uniform on the unit sphere.

    Args:
        key: The source of randomness.
        count: L, the number of directions.
        dimensions: p, the width of the samples.
    """
    directions = jax.random.normal(key, (count, dimensions), jnp.float32)
    return directions / jnp.linalg.norm(directions, axis=1, keepdims=True)


def sliced_wasserstein(
    x: jax.Array, y: jax.Array, directions: jax.Array, *, sort: Callable = sort_rows
) -> jax.Array:
    """The squared distance between samples `[n, p]` and `[m, p]`, along `directions` `[L, p]`.

        SWD²(x, y) = (1/L) Σ_l ∫₀¹ (Q_l^x(t) - Q_l^y(t))² dt

    Q_l is the quantile function of a sample projected on direction l. For n = m the integral is
    the mean squared difference of the sorted projections.

    Args:
        x: `[n, p]`.
        y: `[m, p]`.
        directions: `[L, p]`, of unit length.
        sort: Sorts each row. The default uses a CPU kernel, which cannot be exported.
    """
    chex.assert_shape([x, y], (None, directions.shape[1]))
    sorted_x, sorted_y = sort(directions @ x.T), sort(directions @ y.T)
    if x.shape[0] == y.shape[0]:
        return jnp.mean((sorted_x - sorted_y) ** 2)
    in_x, in_y, lengths = _common_steps(x.shape[0], y.shape[0])
    gaps = sorted_x[:, in_x] - sorted_y[:, in_y]
    return jnp.mean(jnp.sum(lengths.astype(gaps.dtype) * gaps**2, axis=1))


def _common_steps(n: int, m: int) -> tuple[jax.Array, jax.Array, jax.Array]:
    """The intervals of [0, 1] on which both quantile functions are flat: ranks, and lengths."""
    starts = jnp.sort(jnp.concatenate([jnp.arange(n) / n, jnp.arange(m) / m]))
    lengths = jnp.diff(starts, append=1.0)
    middles = starts + lengths / 2  # Rounding cannot move these into another interval.
    return (middles * n).astype(int), (middles * m).astype(int), lengths
