"""Reads XLA's call frame from numba. The layout is that of jaxlib's `xla/ffi/api/c_api.h`.

Structs are read as arrays of 64-bit words, and the constants below are indices into them.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

_FRAME_EXTENSION, _FRAME_API, _FRAME_CONTEXT, _FRAME_ARGUMENTS, _FRAME_RESULTS = 1, 2, 3, 9, 14
_API_DESTROY_ERROR, _API_SCHEDULE, _API_COUNT_THREADS = 8, 17, 18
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


@intrinsic
def _call(typing_context: Any, function: Any, struct: Any) -> Any:
    """Calls the C function at that address with a pointer to the struct, and gives its pointer."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[1])(context, builder, arguments[1]).data
        kind = ir.FunctionType(ir.IntType(64), [data.type])
        return builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), [data])

    return numba.int64(numba.int64, struct), generate


@numba.njit
def words(address: int) -> np.ndarray:
    return numba.carray(_pointer(address), 64, np.int64)


@numba.njit
def answer_metadata_query(frame: int) -> bool:
    """XLA first calls a handler only to ask for its version. True if this was that call."""
    extension = words(frame)[_FRAME_EXTENSION]
    if extension == 0 or words(extension)[_EXTENSION_TYPE] & 0xFFFFFFFF != _IS_METADATA_QUERY:
        return False
    metadata = words(words(extension)[_EXTENSION_METADATA])
    metadata[_METADATA_VERSION] = _VERSION
    metadata[_METADATA_TRAITS] = 0
    metadata[_METADATA_STATE_TYPE] = 0
    return True


@numba.njit
def _ask(frame: int, function: int, first: int, second: int) -> None:
    """Calls one of XLA's functions on this call's context. An error is dropped."""
    api, context = words(words(frame)[_FRAME_API]), words(frame)[_FRAME_CONTEXT]
    struct = np.zeros(5, np.int64)  # Its size in bytes, no extension, and the arguments.
    struct[0], struct[2], struct[3], struct[4] = struct.nbytes, context, first, second
    struct[2] = _call(api[function], struct)
    if struct[2]:
        _call(api[_API_DESTROY_ERROR], struct)


@numba.njit
def thread_count(frame: int) -> int:
    """Of XLA's pool; 0 if it has none."""
    count = np.zeros(1, np.int64)
    _ask(frame, _API_COUNT_THREADS, np.int64(count.ctypes.data), 0)
    return count[0]


@numba.njit
def schedule(frame: int, task: int, data: int) -> None:
    """Has a thread of that pool call `task(data)`, sooner or later."""
    _ask(frame, _API_SCHEDULE, task, data)


@numba.njit
def argument(frame: int, position: int) -> int:
    return words(words(frame)[_FRAME_ARGUMENTS])[position]


@numba.njit
def result(frame: int, position: int) -> int:
    return words(words(frame)[_FRAME_RESULTS])[position]


@numba.njit
def _shape(buffer: int) -> np.ndarray:
    return words(words(buffer)[_BUFFER_DIMS])[: words(buffer)[_BUFFER_RANK]]


@numba.njit
def batch_shape(matrices: int) -> np.ndarray:
    """The axes that vmap has put before a matrix."""
    return _shape(matrices)[:-2]


@numba.njit
def _address(buffer: int, batch: np.ndarray, item: int) -> int:
    """Where the `item`-th array of the batch starts. Axes of length 1 are broadcast."""
    shape = _shape(buffer)
    offset, stride = 0, 4 * shape[len(batch) :].prod()  # Every element has four bytes.
    for axis in range(len(batch) - 1, -1, -1):
        offset += stride * (item % batch[axis] if shape[axis] > 1 else 0)
        stride *= shape[axis]
        item //= batch[axis]
    return words(buffer)[_BUFFER_DATA] + offset


@numba.njit
def vector(buffer: int, batch: np.ndarray, item: int, dtype: type) -> np.ndarray:
    return numba.carray(_pointer(_address(buffer, batch, item)), _shape(buffer)[-1], dtype)


@numba.njit
def matrix(buffer: int, batch: np.ndarray, item: int, dtype: type) -> np.ndarray:
    shape = _shape(buffer)
    return numba.carray(_pointer(_address(buffer, batch, item)), (shape[-2], shape[-1]), dtype)
