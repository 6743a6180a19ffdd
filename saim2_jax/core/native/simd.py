"""`total += scale * term` in explicit vector instructions.

Left to itself LLVM runs a loop over 50 units as 32 in vectors and 18 one by one, behind checks
for aliasing, which is several times slower.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic


def _fixed_width_step(lanes: int) -> Any:
    vector = ir.VectorType(ir.FloatType(), lanes)

    @intrinsic
    def step(typing_context: Any, total_address: Any, scale: Any, term_address: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            total, term = (builder.inttoptr(arguments[i], vector.as_pointer()) for i in (0, 2))
            scales = ir.Constant(vector, ir.Undefined)
            for lane in range(lanes):
                scales = builder.insert_element(scales, arguments[1], ir.IntType(32)(lane))
            fused = ("contract",)
            product = builder.fmul(scales, builder.load(term, align=4, typ=vector), flags=fused)
            updated = builder.fadd(builder.load(total, align=4, typ=vector), product, flags=fused)
            builder.store(updated, total, align=4)

        return numba.void(numba.int64, numba.float32, numba.int64), generate

    return step


_step_16, _step_2, _step_1 = map(_fixed_width_step, (16, 2, 1))


@numba.njit(inline="always")
def add_scaled_row(
    total: np.ndarray, total_row: int, scale: float, term: np.ndarray, term_row: int
) -> None:
    """total[total_row] += scale * term[term_row], for C-ordered float32 matrices of one width."""
    size = 4 * total.shape[1]
    to = np.int64(total.ctypes.data) + size * total_row
    source = np.int64(term.ctypes.data) + size * term_row
    done = 0
    while done + 64 <= size:
        _step_16(to + done, scale, source + done)
        done += 64
    while done + 8 <= size:
        _step_2(to + done, scale, source + done)
        done += 8
    if done < size:
        _step_1(to + done, scale, source + done)
