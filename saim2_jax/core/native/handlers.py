"""The functions through which XLA calls the kernels. Each loops over the axes that vmap added."""

import hashlib
from collections.abc import Callable
from pathlib import Path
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
    vector,
)
from saim2_jax.processor import processor_name

_SUCCESS = 0


@numba.njit
def _multiply(frame: int, transposed: bool) -> int:
    if not answer_metadata_query(frame):
        batch = batch_shape(result(frame, 0))
        for item in range(batch.prod()):
            csr = (
                vector(argument(frame, 0), batch, item, np.uint32),
                vector(argument(frame, 1), batch, item, np.uint32),
                vector(argument(frame, 2), batch, item, np.float32),
                vector(argument(frame, 3), batch, item, np.uint32),
            )
            dense = matrix(argument(frame, 4), batch, item, np.float32)
            out = matrix(result(frame, 0), batch, item, np.float32)
            if transposed:
                kernels.transposed_product(csr, dense, out)
            else:
                kernels.product(csr, dense, out)
    return _SUCCESS


def _product(frame: int) -> int:
    return _multiply(frame, False)


def _transposed_product(frame: int) -> int:
    return _multiply(frame, True)


def _adam(frame: int) -> int:
    """The weights and both moments are results that alias the first three arguments."""
    if not answer_metadata_query(frame):
        batch = batch_shape(result(frame, 0))
        for item in range(batch.prod()):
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
    if not answer_metadata_query(frame):
        batch = batch_shape(result(frame, 0))
        for item in range(batch.prod()):
            keys = matrix(argument(frame, 0), batch, item, np.float32)
            ranks = matrix(result(frame, 0), batch, item, np.int32)
            ties = np.empty(keys.shape[1], np.int32)
            for row in range(len(keys)):
                kernels.rank(keys[row], ranks[row], ties)
    return _SUCCESS


def _threefry(frame: int) -> int:
    if not answer_metadata_query(frame):
        batch = batch_shape(result(frame, 0))
        for item in range(batch.prod()):
            kernels.threefry(
                vector(argument(frame, 0), batch, item, np.uint32),
                vector(argument(frame, 1), batch, item, np.uint32),
                matrix(result(frame, 0), batch, item, np.uint32),
            )
    return _SUCCESS


def _compiled(handler: Callable[[int], int]) -> Any:
    # numba's cache watches only the handler's own file, so the name stands for the whole folder.
    # With the processor in it too, unlike machines never write to one file.
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    handler.__qualname__ += f"_{hashlib.sha256(sources).hexdigest()[:12]}_{processor_name()}"
    return numba.cfunc("int64(int64)", cache=True, error_model="numpy")(handler)


HANDLERS = {
    handler.__name__.removeprefix("_"): _compiled(handler)
    for handler in (_product, _transposed_product, _adam, _ranks, _threefry)
}
