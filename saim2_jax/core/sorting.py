"""A differentiable sort that is fast for the short rows of a batch."""

import jax
import jax.numpy as jnp

from saim2_jax.core import native

# Counting smaller elements is quadratic but vectorises, and wins on a CPU up to about this length.
_LONGEST_COUNTED_ROW = 1024


def sort_rows(values: jax.Array) -> jax.Array:
    """`jnp.sort(values, axis=1)` for `[rows, n]`. A row that holds NaN keeps one."""
    short = values.shape[1] <= _LONGEST_COUNTED_ROW
    if not (short and values.dtype == jnp.float32 and native.available()):
        return _sort_long_rows(values)
    ranks = native.call("ranks", values.shape, jnp.int32, jax.lax.stop_gradient(values))
    places = ranks + values.shape[1] * jnp.arange(len(values))[:, None]  # Flat ones are cheaper.
    ordered = jnp.zeros(values.size, values.dtype).at[places].add(values, mode="promise_in_bounds")
    return ordered.reshape(values.shape)


@jax.custom_jvp
def _sort_long_rows(values: jax.Array) -> jax.Array:
    """XLA sorts integers four times as fast, and these flips order floats as their bits are."""
    if values.dtype != jnp.float32:
        return jnp.sort(values, axis=1)
    flipped = lambda bits: bits ^ (bits >> 31 & 0x7FFFFFFF)  # noqa: E731
    return flipped(jax.lax.sort(flipped(values.view(jnp.int32)), is_stable=False)).view(jnp.float32)


_sort_long_rows.defjvp(lambda values, changes: jax.jvp(jnp.sort, values, changes))
