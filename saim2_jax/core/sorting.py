"""A differentiable sort that is fast for the short rows of a batch."""

import jax
import jax.numpy as jnp

from saim2_jax.core import native

# Counting smaller elements is quadratic but vectorises, and wins on a CPU up to about this length.
_LONGEST_COUNTED_ROW = 1024


def sort_rows(values: jax.Array) -> jax.Array:
    """`jnp.sort(values, axis=1)`, but faster. A row that holds NaN still holds one afterwards.

    Args:
        values: `[rows, n]`.
    """
    short = values.shape[1] <= _LONGEST_COUNTED_ROW
    if not (short and values.dtype == jnp.float32 and native.available()):
        return sort_rows_in_xla(values)
    ranks = native.call("ranks", values.shape, jnp.int32, jax.lax.stop_gradient(values))
    # A scatter is faster with flat indices than with pairs.
    places = ranks + values.shape[1] * jnp.arange(len(values))[:, None]
    ordered = jnp.zeros(values.size, values.dtype).at[places].add(values, mode="promise_in_bounds")
    return ordered.reshape(values.shape)


@jax.custom_jvp
def sort_rows_in_xla(values: jax.Array) -> jax.Array:
    """As `sort_rows`, with no kernel of ours. It sorts the floats as integers, which is faster.

    Args:
        values: `[rows, n]`.
    """
    if values.dtype != jnp.float32:
        return jnp.sort(values, axis=1)
    integers = _flip_negatives(values.view(jnp.int32))
    return _flip_negatives(jax.lax.sort(integers, is_stable=False)).view(jnp.float32)


def _flip_negatives(bits: jax.Array) -> jax.Array:
    """Makes floats' bit patterns sort as the floats do. It is its own inverse."""
    return bits ^ (bits >> 31 & 0x7FFFFFFF)


sort_rows_in_xla.defjvp(lambda values, changes: jax.jvp(jnp.sort, values, changes))
