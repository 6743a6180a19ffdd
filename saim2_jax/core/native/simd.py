"""Vectors of floats as a numba type, with explicit loads and stores.

Left to itself LLVM runs a loop over 50 units as 32 in vectors and 18 one by one, behind checks
for aliasing, and keeps no sum in registers. That is several times slower.
"""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES, FEW_LANES = 16, 4


class Vector(numba.types.Type):
    """The numba type of a SIMD vector of float32."""

    def __init__(self, lanes: int) -> None:
        super().__init__(f"float32x{lanes}")
        self.lanes = lanes


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(ir.FloatType(), vector.lanes))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), kind.as_pointer())


def splat(builder: Any, value: Any, lanes: int = LANES) -> Any:
    """LLVM's vector with one value in every lane.

    Args:
        builder: llvmlite's `IRBuilder`.
        value: An LLVM scalar.
        lanes: The vector's length.
    """
    number, blank = ir.IntType(32), ir.VectorType(value.type, lanes)(ir.Undefined)
    first = builder.insert_element(blank, value, number(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(number, lanes)(None))


@intrinsic(prefer_literal=True)
def zeros(typing_context: Any, lanes: Any) -> Any:
    """A vector of zeros.

    Args:
        lanes: Its length, which must be a constant.
    """
    vector = Vector(lanes.literal_value)
    return vector(lanes), lambda context, *_: ir.Constant(context.get_value_type(vector), None)


@intrinsic
def load(typing_context: Any, array: Any, start: Any, like: Any) -> Any:
    """array.flat[start : start + len(like)], as a vector.

    Args:
        array: float32, in C order.
        start: A flat index.
        like: Any vector of the wanted length.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = arguments[2].type
        address = _address(context, builder, signature, arguments, kind)
        return builder.load(address, align=4, typ=kind)

    return like(array, numba.int64, like), generate


@intrinsic
def store(typing_context: Any, array: Any, start: Any, vector: Any) -> Any:
    """array.flat[start : start + len(vector)] = vector.

    Args:
        array: float32, in C order.
        start: A flat index.
        vector: What to write.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, arguments[2].type)
        builder.store(arguments[2], address, align=4)

    return numba.void(array, numba.int64, vector), generate


@intrinsic
def prefetch(typing_context: Any, array: Any, start: Any) -> Any:
    """Asks the CPU to cache four vectors of an array.

    Args:
        array: float32, in C order.
        start: The flat index of the first. It may lie beyond the array's end.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        number = ir.IntType(32)
        first = _address(context, builder, signature, arguments, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [first.type, number, number, number])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for vector in range(4):  # To be read, into the nearest cache, as data.
            address = builder.gep(first, [number(4 * LANES * vector)])
            builder.call(fetch, [address, number(0), number(3), number(1)])

    return numba.void(array, numba.int64), generate


@intrinsic
def add_scaled(typing_context: Any, total: Any, scale: Any, term: Any) -> Any:
    """total + scale * term.

    Args:
        total: A vector.
        scale: A number.
        term: A vector of the same length.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        scales = splat(builder, arguments[1], total.lanes)
        product = builder.fmul(scales, arguments[2], flags=("contract",))
        return builder.fadd(arguments[0], product, flags=("contract",))

    return total(total, numba.float32, total), generate
