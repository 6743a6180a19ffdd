"""Shares a kernel's items among XLA's own threads.

The caller works too, and each thread takes the next item until none is left. So a busy pool costs
only time, and as an item is computed whole by one thread, no result depends on who took it.
"""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from saim2_jax.core.native.call_frame import schedule, thread_count, words

# What the threads share. It is on the heap, since a helper may start after the call has ended.
_FRAME, _KERNEL, _ITEMS, _TAKEN, _DONE, _USERS, _SIZE = range(7)
_malloc = numba.types.ExternalFunction("malloc", numba.int64(numba.int64))
_free = numba.types.ExternalFunction("free", numba.void(numba.int64))
# The task that a thread runs. It goes by a name, as numba caches no code that holds an address.
TASK_SYMBOL = "saim2_task"
_task = numba.types.ExternalFunction(TASK_SYMBOL, numba.void(numba.int64))


@intrinsic
def _task_address(typing_context: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [ir.IntType(64)])
        task = cgutils.get_or_insert_function(builder.module, kind, TASK_SYMBOL)
        return builder.ptrtoint(task, ir.IntType(64))

    return numba.int64(), generate


@intrinsic
def _add(typing_context: Any, shared: Any, field: Any, amount: Any) -> Any:
    """Adds to a field atomically, and gives its earlier value."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        fields = builder.inttoptr(arguments[0], ir.IntType(64).as_pointer())
        return builder.atomic_rmw(
            "add", builder.gep(fields, [arguments[1]]), arguments[2], "seq_cst"
        )

    return numba.int64(numba.int64, numba.int64, numba.int64), generate


@numba.njit
def spread(frame: int, kernel: int, items: int, in_parallel: bool) -> None:
    """Returns once the task has done every item."""
    helpers = min(items, thread_count(frame)) - 1 if in_parallel and items > 1 else 0
    shared = _malloc(8 * _SIZE)
    fields = words(shared)
    fields[_FRAME], fields[_KERNEL], fields[_ITEMS] = frame, kernel, items
    fields[_TAKEN], fields[_DONE], fields[_USERS] = 0, 0, max(helpers, 0) + 2
    for _ in range(helpers):
        schedule(frame, _task_address(), shared)
    _task(shared)
    while _add(shared, _DONE, 0) < items:  # For one item at most.
        pass
    leave(shared)


@numba.njit
def take(shared: int) -> tuple[int, int, int]:
    """The frame, the kernel's number and the next item, which is -1 if none is left."""
    fields, item = words(shared), _add(shared, _TAKEN, 1)
    return fields[_FRAME], fields[_KERNEL], item if item < fields[_ITEMS] else -1


@numba.njit
def finish_item(shared: int) -> None:
    _add(shared, _DONE, 1)


@numba.njit
def leave(shared: int) -> None:
    if _add(shared, _USERS, -1) == 1:
        _free(shared)
