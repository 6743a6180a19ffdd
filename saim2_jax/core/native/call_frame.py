"""Reads XLA's call frame from numba. The layout is that of jaxlib's `xla/ffi/api/c_api.h`.

Structs are read as arrays of 64-bit words, and the constants below are indices into them.
"""

from typing import Any

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic

from saim2_jax.core.native.target import kernel

_FRAME_EXTENSION, _FRAME_ARGUMENTS, _FRAME_RESULTS = 1, 9, 14
_BUFFER_DATA, _BUFFER_RANK, _BUFFER_DIMS = 3, 4, 5
_EXTENSION_TYPE, _EXTENSION_METADATA = 1, 3
_METADATA_VERSION, _METADATA_TRAITS, _METADATA_STATE_TYPE = 3, 4, 5
_IS_METADATA_QUERY = 1
_VERSION = 3 << 32  # 0.3, as two little-endian 32-bit integers


@intrinsic
def _pointer(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], cgutils.voidptr_t)

    return numba.types.voidptr(address), generate


@kernel
def _words(address: int) -> np.ndarray:
    return numba.carray(_pointer(address), 64, np.int64)


@kernel
def answer_metadata_query(frame: int) -> bool:
    """XLA first calls a handler only to ask for its version. Answers, if this is that call.

    Args:
        frame: The address of the call frame.

    Returns:
        Whether it was that call, in which case there is nothing to compute.
    """
    extension = _words(frame)[_FRAME_EXTENSION]
    if extension == 0 or _words(extension)[_EXTENSION_TYPE] & 0xFFFFFFFF != _IS_METADATA_QUERY:
        return False
    metadata = _words(_words(extension)[_EXTENSION_METADATA])
    metadata[_METADATA_VERSION] = _VERSION
    metadata[_METADATA_TRAITS] = 0
    metadata[_METADATA_STATE_TYPE] = 0
    return True


@kernel
def argument(frame: int, position: int) -> int:
    """The address of an input's buffer.

    Args:
        frame: The address of the call frame.
        position: Which input, from 0.
    """
    return _words(_words(frame)[_FRAME_ARGUMENTS])[position]


@kernel
def result(frame: int, position: int) -> int:
    """The address of an output's buffer.

    Args:
        frame: The address of the call frame.
        position: Which output, from 0.
    """
    return _words(_words(frame)[_FRAME_RESULTS])[position]


@kernel
def _shape(buffer: int) -> np.ndarray:
    return _words(_words(buffer)[_BUFFER_DIMS])[: _words(buffer)[_BUFFER_RANK]]


@kernel
def batch_shape(matrices: int) -> np.ndarray:
    """The axes that vmap has put before a matrix.

    Args:
        matrices: The address of a buffer whose last two axes are the matrix.
    """
    return _shape(matrices)[:-2]


@kernel
def size(shape: np.ndarray) -> int:
    """The number of elements in a `shape`. NumPy's `prod` takes longer to compile."""
    count = 1
    for axis in range(len(shape)):
        count *= shape[axis]
    return count


@kernel
def _address(buffer: int, batch: np.ndarray, item: int) -> int:
    """Where the `item`-th array of the batch starts. Axes of length 1 are broadcast."""
    shape = _shape(buffer)
    offset, stride = 0, 4 * size(shape[len(batch) :])  # Every element has four bytes.
    for axis in range(len(batch) - 1, -1, -1):
        offset += stride * (item % batch[axis] if shape[axis] > 1 else 0)
        stride *= shape[axis]
        item //= batch[axis]
    return _words(buffer)[_BUFFER_DATA] + offset


@kernel
def vector(buffer: int, batch: np.ndarray, item: int, dtype: type) -> np.ndarray:
    """One vector of a batch, as a view of XLA's memory.

    Args:
        buffer: The buffer's address.
        batch: The lengths of vmap's axes.
        item: The flat index into those axes.
        dtype: Of the elements, which have four bytes.
    """
    return numba.carray(_pointer(_address(buffer, batch, item)), _shape(buffer)[-1], dtype)


@kernel
def matrix(buffer: int, batch: np.ndarray, item: int, dtype: type) -> np.ndarray:
    """One matrix of a batch, as a view of XLA's memory.

    Args:
        buffer: The buffer's address.
        batch: The lengths of vmap's axes.
        item: The flat index into those axes.
        dtype: Of the elements, which have four bytes.
    """
    shape = _shape(buffer)
    return numba.carray(_pointer(_address(buffer, batch, item)), (shape[-2], shape[-1]), dtype)
