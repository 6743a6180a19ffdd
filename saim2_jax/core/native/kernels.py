"""The kernels, and the handlers through which XLA calls them. Nothing here checks bounds."""

import numba
import numpy as np

from saim2_jax.core.native import call_frame
from saim2_jax.core.native.simd import add_scaled_row

_handler = numba.cfunc("int64(int64)", cache=True, error_model="numpy")
_SUCCESS = 0


@numba.njit
def _run_product(frame: int, transposed: bool) -> int:
    """X[rows] @ dense, or X[rows].T @ dense, for X in CSR form."""
    if call_frame.answer_metadata_query(frame):
        return _SUCCESS
    batch = call_frame.batch_shape(call_frame.result(frame))
    for item in range(batch.prod()):
        starts = call_frame.vector(call_frame.argument(frame, 0), batch, item, np.uint32)
        columns = call_frame.vector(call_frame.argument(frame, 1), batch, item, np.uint32)
        values = call_frame.vector(call_frame.argument(frame, 2), batch, item, np.float32)
        rows = call_frame.vector(call_frame.argument(frame, 3), batch, item, np.uint32)
        dense = call_frame.matrix(call_frame.argument(frame, 4), batch, item, np.float32)
        out = call_frame.matrix(call_frame.result(frame), batch, item, np.float32)
        out.reshape(-1)[:] = 0
        for i in range(len(rows)):
            for entry in range(starts[rows[i]], starts[rows[i] + 1]):
                column = np.int64(columns[entry])
                out_row, dense_row = (column, i) if transposed else (i, column)
                add_scaled_row(out, out_row, values[entry], dense, dense_row)
    return _SUCCESS


@numba.njit
def _rank(keys: np.ndarray, ranks: np.ndarray, ties: np.ndarray) -> None:
    """ranks[i] = the place of keys[i] in sorted order; equal keys keep their order."""
    ranks[:] = 0
    ties[:] = 0
    for j in range(0, len(keys) - 3, 4):  # Four keys a pass, for a quarter of the stores.
        a, b, c, d = keys[j], keys[j + 1], keys[j + 2], keys[j + 3]
        for i in range(len(keys)):
            ranks[i] += (a < keys[i]) + (b < keys[i]) + (c < keys[i]) + (d < keys[i])
    for j in range(len(keys) - len(keys) % 4, len(keys)):
        for i in range(len(keys)):
            ranks[i] += keys[j] < keys[i]
    for i in range(len(keys)):
        smaller = ranks[i]
        ranks[i] += ties[smaller]
        ties[smaller] += 1


@_handler
def _product_handler(frame: int) -> int:
    return _run_product(frame, False)


@_handler
def _transposed_product_handler(frame: int) -> int:
    return _run_product(frame, True)


@_handler
def _ranks_handler(frame: int) -> int:
    if call_frame.answer_metadata_query(frame):
        return _SUCCESS
    batch = call_frame.batch_shape(call_frame.result(frame))
    for item in range(batch.prod()):
        keys = call_frame.matrix(call_frame.argument(frame, 0), batch, item, np.float32)
        ranks = call_frame.matrix(call_frame.result(frame), batch, item, np.int32)
        ties = np.empty(keys.shape[1], np.int32)
        for row in range(len(keys)):
            _rank(keys[row], ranks[row], ties)
    return _SUCCESS


HANDLERS = {
    "product": _product_handler,
    "transposed_product": _transposed_product_handler,
    "ranks": _ranks_handler,
}
