"""The functions through which XLA calls the kernels. An item is one index into vmap's axes."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from saim2_jax.core.native import kernels
from saim2_jax.core.native.call_frame import (
    answer_metadata_query,
    argument,
    batch_shape,
    matrix,
    result,
    size,
    vector,
)
from saim2_jax.core.native.target import kernel, named_for_cache

_SUCCESS = 0


@kernel
def _multiply(frame: int, batch: np.ndarray, item: int, transposed: bool) -> None:
    csr = (
        vector(argument(frame, 0), batch, item, np.uint32),
        vector(argument(frame, 1), batch, item, np.uint32),
        vector(argument(frame, 2), batch, item, np.float32),
        vector(argument(frame, 3), batch, item, np.uint32),
    )
    dense = matrix(argument(frame, 4), batch, item, np.float32)
    out = matrix(result(frame, 0), batch, item, np.float32)
    kernels.multiply(csr, dense, out, transposed)


@kernel
def _batch(frame: int) -> np.ndarray:
    """The lengths of vmap's axes. If XLA only asks for the version, they hold no item."""
    return np.zeros(1, np.int64) if answer_metadata_query(frame) else batch_shape(result(frame, 0))


def _product(frame: int) -> int:
    batch = _batch(frame)
    for item in range(size(batch)):
        _multiply(frame, batch, item, np.bool_(False))
    return _SUCCESS


def _transposed_product(frame: int) -> int:
    batch = _batch(frame)
    for item in range(size(batch)):
        _multiply(frame, batch, item, np.bool_(True))
    return _SUCCESS


def _adam(frame: int) -> int:
    """The weights and both moments are results that alias the first three arguments."""
    batch = _batch(frame)
    for item in range(size(batch)):
        decays = vector(argument(frame, 4), batch, item, np.float32)
        constants = vector(argument(frame, 5), batch, item, np.float32)
        rows = len(decays)  # One, if all rows have the same decay.
        weights = matrix(result(frame, 0), batch, item, np.float32).reshape(rows, -1)
        mean = matrix(result(frame, 1), batch, item, np.float32).reshape(rows, -1)
        square = matrix(result(frame, 2), batch, item, np.float32).reshape(rows, -1)
        gradient = matrix(argument(frame, 3), batch, item, np.float32).reshape(rows, -1)
        for i in range(rows):
            kernels.adam(weights[i], mean[i], square[i], gradient[i], decays[i], constants)
    return _SUCCESS


def _ranks(frame: int) -> int:
    batch = _batch(frame)
    for item in range(size(batch)):
        keys = matrix(argument(frame, 0), batch, item, np.float32)
        ranks = matrix(result(frame, 0), batch, item, np.int32)
        ties = np.empty(keys.shape[1], np.int32)
        for row in range(len(keys)):
            kernels.rank(keys[row], ranks[row], ties)
    return _SUCCESS


def _threefry(frame: int) -> int:
    batch = _batch(frame)
    for item in range(size(batch)):
        kernels.threefry(
            vector(argument(frame, 0), batch, item, np.uint32),
            vector(argument(frame, 1), batch, item, np.uint32),
            matrix(result(frame, 0), batch, item, np.uint32),
        )
    return _SUCCESS


def _compiled(handler: Callable[[int], int]) -> Any:
    return numba.cfunc("int64(int64)", cache=True, error_model="numpy")(named_for_cache(handler))


HANDLERS = {
    "product": _compiled(_product),
    "transposed_product": _compiled(_transposed_product),
    "adam": _compiled(_adam),
    "ranks": _compiled(_ranks),
    "threefry": _compiled(_threefry),
}
