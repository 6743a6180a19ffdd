"""Rows of a feature matrix, sparse or dense, and their product with a layer's weights."""

from typing import TypeAlias

import jax
import jax.numpy as jnp
from flax import struct

from saim2_jax.core import native

_ENTRIES_PER_PASS = 128
_MOST_DENSE_ROWS = 1024


class SparseRows(struct.PyTreeNode):
    """Chosen rows of a CSR matrix. Choosing copies nothing, so a batch needs no padding."""

    starts: jax.Array  # [matrix rows + 1] int32
    columns: jax.Array  # [entries] int32
    values: jax.Array  # [entries] float32
    chosen: jax.Array  # [rows] int32
    width: int = struct.field(pytree_node=False)

    @property
    def shape(self) -> tuple[int, int]:
        """That of the chosen rows, as a dense matrix."""
        return len(self.chosen), self.width

    def __getitem__(self, rows: jax.Array | slice) -> "SparseRows":
        return self.replace(chosen=self.chosen[rows])


Rows: TypeAlias = jax.Array | SparseRows


def matmul(rows: Rows, weights: jax.Array) -> jax.Array:
    """The product `[n, p]`. Sparse rows are constants: only the weights get a gradient.

    Args:
        rows: `[n, d]`, dense or sparse.
        weights: `[d, p]`.
    """
    if rows.shape[1] != weights.shape[0]:
        raise ValueError(f"Cannot multiply shapes {rows.shape} and {weights.shape}.")
    if not isinstance(rows, SparseRows):
        return rows @ weights
    if weights.dtype == jnp.float32 and native.available():
        return _native_matmul(rows, weights)
    if rows.shape[0] <= _MOST_DENSE_ROWS:
        return to_dense(rows) @ weights

    def one_row(row: jax.Array) -> jax.Array:
        return (to_dense(rows.replace(chosen=row[None])) @ weights)[0]

    return jax.lax.map(one_row, rows.chosen, batch_size=_MOST_DENSE_ROWS)


def row_sums(rows: Rows, power: int = 1) -> jax.Array:
    """Σ_j x_ij^power for each row, `[n]`.

    Args:
        rows: `[n, d]`, dense or sparse.
        power: A positive exponent.
    """
    if not isinstance(rows, SparseRows):
        return jnp.sum(rows**power, axis=1)
    ones = jnp.ones((rows.width, 1), rows.values.dtype)
    return matmul(rows.replace(values=rows.values**power), ones)[:, 0]


def to_dense(rows: Rows) -> jax.Array:
    """The rows as an array `[n, d]`. The cost does not depend on the rows that were not chosen.

    Args:
        rows: Dense or sparse.
    """
    if not isinstance(rows, SparseRows):
        return rows
    starts, stops = rows.starts[rows.chosen, None], rows.starts[rows.chosen + 1, None]
    row_numbers = jnp.arange(rows.shape[0])[:, None]

    def add_entries(dense: jax.Array, places: jax.Array) -> jax.Array:
        entries = starts + places
        columns = jnp.where(entries < stops, rows.columns[entries], rows.width)
        return dense.at[row_numbers, columns].add(rows.values[entries], mode="drop")

    zeros = jnp.zeros(rows.shape, rows.values.dtype)
    if jax.default_backend() != "cpu":
        # On a GPU, a loop of unknown length waits for the host in every iteration. One pass that
        # is as wide as the result needs no loop.
        return add_entries(zeros, jnp.arange(rows.width))

    def add_pass(number: jax.Array, dense: jax.Array) -> jax.Array:
        return add_entries(dense, number * _ENTRIES_PER_PASS + jnp.arange(_ENTRIES_PER_PASS))

    longest = jnp.max(stops - starts, initial=0)
    passes = (longest + _ENTRIES_PER_PASS - 1) // _ENTRIES_PER_PASS
    return jax.lax.fori_loop(0, passes, add_pass, zeros)


def _kernel(name: str, height: int, rows: SparseRows, dense: jax.Array) -> jax.Array:
    operands = rows.starts, rows.columns, rows.values, rows.chosen, dense
    return native.call(name, (height, dense.shape[1]), jnp.float32, *operands)


@jax.custom_vjp
def _native_matmul(rows: SparseRows, weights: jax.Array) -> jax.Array:
    return _kernel("product", rows.shape[0], rows, weights)


_native_matmul.defvjp(
    lambda rows, weights: (_native_matmul(rows, weights), rows),
    lambda rows, cotangent: (None, _kernel("transposed_product", rows.width, rows, cotangent)),
)
