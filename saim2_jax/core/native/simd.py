"""Vectors of 16 floats as a numba type, with explicit loads and stores.

Left to itself LLVM runs a loop over 50 units as 32 in vectors and 18 one by one, behind checks
for aliasing, and keeps no sum in registers. That is several times slower.
"""

from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic, models, register_model

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _VectorType(numba.types.Type):
    def __init__(self) -> None:
        super().__init__("float32x16")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_vector = _VectorType()


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer())


@intrinsic
def load(typing_context: Any, array: Any, start: Any) -> Any:
    """array.flat[start : start + 16], of a C-ordered float32 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4, typ=_VECTOR)

    return _vector(array, numba.int64), generate


@intrinsic
def store(typing_context: Any, array: Any, start: Any, vector: Any) -> Any:
    """array.flat[start : start + 16] = vector."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return numba.void(array, numba.int64, _vector), generate


@intrinsic
def zeros(typing_context: Any) -> Any:
    return _vector(), lambda *_: ir.Constant(_VECTOR, None)


@intrinsic
def add_scaled(typing_context: Any, total: Any, scale: Any, term: Any) -> Any:
    """total + scale * term."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        scales = ir.Constant(_VECTOR, ir.Undefined)
        for lane in range(LANES):
            scales = builder.insert_element(scales, arguments[1], ir.IntType(32)(lane))
        product = builder.fmul(scales, arguments[2], flags=("contract",))
        return builder.fadd(arguments[0], product, flags=("contract",))

    return _vector(_vector, numba.float32, _vector), generate
