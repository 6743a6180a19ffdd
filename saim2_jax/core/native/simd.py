"""Vectors of floats as a numba type, with explicit loads and stores.

Left to itself LLVM runs a loop over 50 units as 32 in vectors and 18 one by one, behind checks
for aliasing, and keeps no sum in registers. That is several times slower.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES, FEW_LANES = 16, 4
# The polynomial that is nearest to 2^x from -1/2 to 1/2, its highest power first.
_POWERS_OF_TWO = 0.00957010, 0.05591786, 0.24024744, 0.69312181, 0.99999926


class _Vector(numba.types.Type):
    def __init__(self, lanes: int) -> None:
        super().__init__(f"float32x{lanes}")
        self.lanes = lanes


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(ir.FloatType(), vector.lanes))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), kind.as_pointer())


def splat(builder: Any, value: Any, lanes: int = LANES) -> Any:
    """LLVM's vector with that value in every lane."""
    number, blank = ir.IntType(32), ir.VectorType(value.type, lanes)(ir.Undefined)
    first = builder.insert_element(blank, value, number(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(number, lanes)(None))


@intrinsic(prefer_literal=True)
def zeros(typing_context: Any, lanes: Any) -> Any:
    """`lanes` must be a constant."""
    vector = _Vector(lanes.literal_value)
    return vector(lanes), lambda context, *_: ir.Constant(context.get_value_type(vector), None)


@intrinsic
def load(typing_context: Any, array: Any, start: Any, like: Any) -> Any:
    """array.flat[start : start + len(like)], of a C-ordered float32 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = arguments[2].type
        address = _address(context, builder, signature, arguments, kind)
        return builder.load(address, align=4, typ=kind)

    return like(array, numba.int64, like), generate


@intrinsic
def store(typing_context: Any, array: Any, start: Any, vector: Any) -> Any:
    """array.flat[start : start + len(vector)] = vector."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, arguments[2].type)
        builder.store(arguments[2], address, align=4)

    return numba.void(array, numba.int64, vector), generate


@intrinsic
def prefetch(typing_context: Any, array: Any, start: Any) -> Any:
    """Asks for the four vectors from array.flat[start] to be cached. They need not exist."""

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
    """total + scale * term."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        scales = splat(builder, arguments[1], total.lanes)
        product = builder.fmul(scales, arguments[2], flags=("contract",))
        return builder.fadd(arguments[0], product, flags=("contract",))

    return total(total, numba.float32, total), generate


def _lane_by_lane(function: Callable, emit: Callable) -> None:
    """Lets a function of two numbers take a vector for either or both."""

    @intrinsic
    def on_vectors(typing_context: Any, left: Any, right: Any) -> Any:
        kinds = [each if isinstance(each, _Vector) else numba.float32 for each in (left, right)]
        vector = kinds[isinstance(right, _Vector)]

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            both = zip(arguments, kinds, strict=True)
            return emit(
                builder, *(a if k == vector else splat(builder, a, vector.lanes) for a, k in both)
            )

        return vector(*kinds), generate

    def call(left: Any, right: Any) -> Any:
        return on_vectors(left, right)

    @overload(function)
    def for_types(left: Any, right: Any) -> Callable | None:
        return call if isinstance(left, _Vector) or isinstance(right, _Vector) else None


def larger(left: Any, right: Any) -> Any:
    return np.maximum(left, right)


_lane_by_lane(operator.add, ir.IRBuilder.fadd)
_lane_by_lane(operator.sub, ir.IRBuilder.fsub)
_lane_by_lane(operator.mul, ir.IRBuilder.fmul)
_lane_by_lane(operator.truediv, ir.IRBuilder.fdiv)
_lane_by_lane(larger, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


def call_llvm(builder: Any, name: str, *arguments: Any, result: Any = None) -> Any:
    """One of LLVM's own functions. By default its result is of its first argument's type."""
    kind = ir.FunctionType(result or arguments[0].type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


@intrinsic
def sqrt(typing_context: Any, vector: Any) -> Any:
    name = f"llvm.sqrt.v{vector.lanes}f32"
    return vector(vector), lambda context, builder, _, values: call_llvm(builder, name, *values)


@intrinsic
def exp2(typing_context: Any, vector: Any) -> Any:
    """2^x to within 4 parts in a million, for x from -126 to 126."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        floats, whole = arguments[0].type, ir.VectorType(ir.IntType(32), vector.lanes)
        nearest = call_llvm(builder, f"llvm.rint.v{vector.lanes}f32", *arguments)
        rest, series = builder.fsub(arguments[0], nearest), floats(_POWERS_OF_TWO[0])
        for term in _POWERS_OF_TWO[1:]:
            series = call_llvm(builder, f"llvm.fma.v{vector.lanes}f32", series, rest, floats(term))
        exponent = builder.shl(builder.fptosi(nearest, whole), whole(23))
        return builder.bitcast(builder.add(builder.bitcast(series, whole), exponent), floats)

    return vector(vector), generate
